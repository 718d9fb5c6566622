"""How the first screen names the outcome of an experiment, and writes an effect on it."""

import math
from typing import NamedTuple

from pwyw_stats.models.nonparametric.analysis import AMOUNT, MEAN, PARTICIPATION
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.report.sections.effect_names import EffectNames, effect_decimals, scale_range
from pwyw_stats.reporting.report.wording import TidyRow, quoted
from pwyw_stats.reporting.tables.numbers import fixed
from pwyw_stats.survey.study.description import Study

_IN_SENTENCE = {
    PARTICIPATION: Phrase("participation"),
    AMOUNT: Phrase("the amount among payers"),
    "revenue_per_person": Phrase("revenue per person"),
}
_IN_LOGS = Phrase("in logs")


class EffectUnit(NamedTuple):
    """The factor, the decimals and the unit with which an effect is written."""

    factor: int
    decimals: int
    name: str

    @staticmethod
    def of(names: EffectNames, row: TidyRow, std_error: float) -> "EffectUnit":
        scenario = names.study.scenarios[row["scenario"]]
        if row["quantity"] == PARTICIPATION or not scenario.quantity:
            return PERCENTAGE_POINTS
        name = Phrase("points") if scenario.rating else names.study.currency or ""
        return EffectUnit(1, effect_decimals(row, std_error), _IN_LOGS if names.is_logged(row) else name)

    def signed(self, effect: float) -> str:
        return _signed(self.factor * effect, self.decimals)

    def size(self, value: float) -> str:
        return joined([fixed(self.factor * value, self.decimals), self.name])

    def after(self, effect: float) -> str:
        """Return the text that follows the number. An effect on a log is also given as a percentage."""
        if self.name is not _IN_LOGS:
            return self.name
        return Phrase("in logs ({percent}%)", percent=_signed(100 * math.expm1(effect), 1))

    def effect(self, effect: float) -> str:
        return joined([self.signed(effect), self.after(effect)])


PERCENTAGE_POINTS = EffectUnit(100, 1, Phrase("percentage points"))


def outcome_name(names: EffectNames, row: TidyRow) -> str:
    """Name the outcome of an effect for use within a sentence."""
    study = names.study
    scenario = study.scenarios[row["scenario"]]
    label = quoted(study.scenario_label(row["scenario"]))
    if scenario.choice:
        outcome = Phrase("the share who choose “{option}”", option=study.labels()[row["quantity"]])
    elif not scenario.quantity:
        outcome = Phrase("the share who say yes")
    elif row["quantity"] != MEAN:
        outcome = _IN_SENTENCE[row["quantity"]]
    elif scenario.label:
        return label
    else:
        outcome = Phrase("the rating") if scenario.rating else Phrase("the amount")
    # Only the label says what a yes is to.
    if len(study.scenarios) == 1 and (scenario.quantity or scenario.choice or not scenario.label):
        return outcome
    return Phrase("{outcome} in {scenario}", outcome=outcome, scenario=label)


def with_scale(study: Study, name: str, text: str) -> str:
    """Add the range of a scenario's rating scale to a text, if the study file gives the range."""
    rating = study.scenarios[name].rating
    ends = scale_range(study, rating) if rating else None
    if ends is None:
        return text
    return Phrase("{text} (scale of {low:,g} to {high:,g})", text=text, low=ends[0], high=ends[1])


def _signed(value: float, decimals: int) -> str:
    return ("+" if round(value, decimals) > 0 else "") + fixed(value, decimals)
