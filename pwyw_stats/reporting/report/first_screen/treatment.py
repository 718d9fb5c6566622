"""What an experiment's treatment did, for the first screen."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from pwyw_stats.agreement.treatments.experiments import NOT_ESTIMABLE
from pwyw_stats.inference.intervals import TidyEstimate
from pwyw_stats.messages import listing
from pwyw_stats.models.nonparametric.analysis import AMOUNT, MEAN
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.figures.overview import EffectsByArm, effects_picture
from pwyw_stats.reporting.report.contents import FirstScreen, KeyEstimate, KeyRow, NamedFigure
from pwyw_stats.reporting.report.first_screen.effect_units import EffectUnit, outcome_name, with_scale
from pwyw_stats.reporting.report.first_screen.levels import MAX_SUBJECTS
from pwyw_stats.reporting.report.sections.effect_names import EffectNames, named_rows
from pwyw_stats.reporting.report.sections.effects import same_effect
from pwyw_stats.reporting.report.wording import TidyRow, from_to, scenario_heading
from pwyw_stats.reporting.tables.money import QUANTITIES
from pwyw_stats.reporting.tables.numbers import fixed
from pwyw_stats.survey.study.description import Study

_MAX_PANELS = 4
_ADJUSTED = Phrase(
    "The tests are adjusted for multiple comparisons (Holm's method), and the confidence intervals are not."
)
_OF_LOGS = Phrase("The percentage beside an effect in logs is the change in the geometric mean.")


def treatment_screen(study: Study, effects: pd.DataFrame, compared: pd.DataFrame) -> FirstScreen:
    """Summarise the effects, except on the amount among payers, which is not causal without its bounds."""
    effects = effects[effects.quantity != AMOUNT]
    if len(compared):
        compared = compared[compared.verdict != NOT_ESTIMABLE]
    rows = []
    keys = ["scenario", "arm"]
    for (scenario, arm), group in _significant_first(effects, keys).groupby(keys, sort=False):
        names = EffectNames.of(study, str(scenario))
        if study.scenarios[str(scenario)].choice:
            # A row has room for two options. The most significant comes last, beside its simulated effect.
            group = group.nsmallest(2, "p_value").iloc[::-1]
        humans = group.to_dict("records")
        estimates = [_key_estimate(names, row, is_simulated=False) for row in humans]
        runs = same_effect(compared, humans[-1]).to_dict("records")
        if len(runs) == 1:
            estimates.append(_key_estimate(names, runs[0], is_simulated=True))
        title = Phrase("Effect of {arm}", arm=names.quoted_arm(arm))
        rows.append(KeyRow(scenario_heading(study, str(scenario), title), estimates))
    sentences: list[str] = []
    treatments = effects.scenario.map(lambda name: EffectNames.of(study, name).treatment.model_dump_json())
    for _, of_treatment in effects.groupby(treatments, sort=False):
        sentences += _sentences(EffectNames.of(study, of_treatment.scenario.iloc[0]), of_treatment)
    notes = []
    if ((effects.p_value < 0.05) & (effects.p_adjusted >= 0.05)).any():
        notes.append(_ADJUSTED)
    if any(names.is_logged(row) for names, row in named_rows(study, effects)):
        notes.append(_OF_LOGS)
    return FirstScreen(sentences, rows, picture=_picture(study, effects, compared), notes=notes)


def _significant_first(effects: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Put the groups with a significant effect first, since the screen has room for only a few."""
    is_significant = effects.groupby(keys).p_adjusted.transform("min") < 0.05
    return pd.concat([effects[is_significant], effects[~is_significant]])


def _sentences(names: EffectNames, effects: pd.DataFrame) -> Iterator[str]:
    """Say what each arm does. An effect counts if it is significant after Holm's (1979) adjustment."""
    arms = list(effects.arm[effects.p_adjusted < 0.05].unique())
    for arm in arms[:MAX_SUBJECTS]:
        yield _arm_sentence(names, effects[effects.arm == arm].sort_values("p_adjusted"))
    if others := arms[MAX_SUBJECTS:]:
        yield Phrase(
            "There is also a statistically significant effect of {arms}.",
            arms=listing(map(names.quoted_arm, others), 3),
        )
    rest = effects[~effects.arm.isin(arms)]
    if len(rest):
        yield Phrase(
            "Compared with {reference}, there is no statistically significant effect of {arms} on "
            "{outcomes}.",
            reference=names.references(rest),
            arms=listing(map(names.quoted_arm, rest.arm.unique()), 3),
            outcomes=_outcomes(names, rest),
        )


def _arm_sentence(names: EffectNames, effects: pd.DataFrame) -> str:
    is_significant = effects.p_adjusted < 0.05
    raised = _outcomes(names, effects[is_significant & (effects.estimate > 0)])
    lowered = _outcomes(names, effects[is_significant & (effects.estimate <= 0)])
    if raised and lowered:
        template = "Compared with {reference}, {arm} raises {raised}, and lowers {lowered}."
    elif raised:
        template = "Compared with {reference}, {arm} raises {raised}."
    else:
        template = "Compared with {reference}, {arm} lowers {lowered}."
    arm = names.quoted_arm(effects.arm.iloc[0])
    sentence = Phrase(template, reference=names.references(effects), arm=arm, raised=raised, lowered=lowered)
    if is_significant.all():
        return sentence
    others = _outcomes(names, effects[~is_significant])
    caveat = Phrase("It has no statistically significant effect on {outcomes}.", outcomes=others)
    return joined([sentence, caveat])


def _outcomes(names: EffectNames, effects: pd.DataFrame) -> str:
    return listing(dict.fromkeys(outcome_name(names, row) for row in effects.to_dict("records")), 3)


def _label(names: EffectNames, row: TidyRow) -> str:
    """Name the outcome of an effect for a key estimate or a panel."""
    study = names.study
    scenario = study.scenarios[row["scenario"]]
    if scenario.choice:
        return Phrase("Share who choose “{option}”", option=study.labels()[row["quantity"]])
    if not scenario.quantity:
        return Phrase("Share who say yes")
    if scenario.rating:
        return with_scale(study, row["scenario"], Phrase("Rating"))
    return Phrase("Amount") if row["quantity"] == MEAN else QUANTITIES[row["quantity"]]


def _effect(row: TidyRow, factor: int, is_simulated: bool) -> TidyEstimate:
    """Return the humans' effect or a run's, multiplied by the factor of its unit."""
    prefix = "simulated_" if is_simulated else ""
    estimate = row["simulated" if is_simulated else "estimate"]
    others = {key: factor * row[prefix + key] for key in ("std_error", "conf_low", "conf_high")}
    return TidyEstimate(factor * estimate, **others)


def _key_estimate(names: EffectNames, row: TidyRow, is_simulated: bool) -> KeyEstimate:
    effect = _effect(row, 1, is_simulated)
    unit = EffectUnit.of(names, row, effect.std_error)
    label = _label(names, row)
    if is_simulated:
        label = Phrase("{label}, simulated", label=label)
    interval = ""
    if pd.notna(effect.conf_low):
        interval = from_to(
            *(fixed(unit.factor * end, unit.decimals) for end in (effect.conf_low, effect.conf_high))
        )
    return KeyEstimate(
        label, unit.signed(effect.estimate), unit.after(effect.estimate), interval, is_simulated
    )


def _picture(study: Study, effects: pd.DataFrame, compared: pd.DataFrame) -> NamedFigure:
    panels: dict[str, EffectsByArm] = {}
    references = []
    for names, row in named_rows(study, _significant_first(effects, ["scenario"])):
        unit = EffectUnit.of(names, row, row["std_error"])
        human = _effect(row, unit.factor, is_simulated=False)
        runs = same_effect(compared, row).to_dict("records")
        simulated = [_effect(run, unit.factor, is_simulated=True) for run in runs]
        title = scenario_heading(study, row["scenario"], _label(names, row))
        if unit.name and not study.scenarios[row["scenario"]].rating:
            title = Phrase("{title} ({unit})", title=title, unit=unit.name)
        panels.setdefault(title, {})[names.arm(row["arm"])] = human, simulated
        references.append(names.quoted_arm(row["reference"]))
    caption = Phrase(
        "Effects compared with {reference}. The lines are 95% confidence intervals.",
        reference=listing(dict.fromkeys(references)),
    )
    if len(panels) > _MAX_PANELS:
        caption = joined([caption, Phrase("The other outcomes are shown further down the page.")])
    return NamedFigure(
        "overview", caption, partial(effects_picture, dict(list(panels.items())[:_MAX_PANELS]))
    )
