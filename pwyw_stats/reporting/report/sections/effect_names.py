"""The labels and decimals with which a report writes an experiment's effects."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self, cast

import pandas as pd

from pwyw_stats.messages import listing
from pwyw_stats.models.nonparametric.analysis import AMOUNT, MEAN, PARTICIPATION, REVENUE
from pwyw_stats.models.nonparametric.groups import cell_label
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.report.tabulation import stacked
from pwyw_stats.reporting.report.wording import (
    TidyRow,
    currency_suffix,
    estimate_in_words,
    percent_change,
    quoted,
)
from pwyw_stats.reporting.tables import numbers
from pwyw_stats.reporting.tables.description import Cell, Row
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.treatment import Treatment

HOLM_NOTE = "The adjusted p-values allow for multiple testing by Holm's method."
PERCENT_NOTE = "An effect b on the log changes the geometric mean by 100 × (exp(b) − 1) percent."
_QUANTITIES = {
    PARTICIPATION: Phrase("Participation"),
    AMOUNT: Phrase("Amount among payers"),
    REVENUE: Phrase("Revenue per person"),
    "": Phrase("Any effect"),
}


@dataclass(frozen=True)
class EffectNames:
    """The study's labels for the arms and outcomes of one treatment."""

    study: Study
    treatment: Treatment

    @classmethod
    def of(cls, study: Study, scenario: str) -> Self:
        """Return the names for a scenario, which must have a treatment."""
        return cls(study, cast(Treatment, study.treatment_of(scenario)))

    @cached_property
    def arms(self) -> dict[Any, str]:
        """The label of each arm by its code or, in a factorial design, of each cell by its name."""
        factors = tuple(self.treatment.factors)
        choices = [self.study.items[factor].choices for factor in factors]
        labels = {}
        for cell in product(*choices):
            levels = (self.study.say(texts[code]) for texts, code in zip(choices, cell, strict=True))
            labels[cell_label(factors, cell) if self.treatment.is_factorial else cell[0]] = " + ".join(levels)
        return labels

    def arm(self, code: Any) -> str:
        return self.arms[code]

    def quoted_arm(self, code: Any) -> str:
        return quoted(self.arm(code))

    def references(self, effects: pd.DataFrame) -> str:
        """List the arms that the effects are measured against."""
        return listing(map(self.quoted_arm, effects.reference.unique()))

    def is_logged(self, row: TidyRow) -> bool:
        asked = self.study.scenarios[row["scenario"]].quantity
        return row["quantity"] in (AMOUNT, MEAN) and asked in self.treatment.log

    def quantity(self, row: TidyRow) -> str:
        scenario = self.study.scenarios[row["scenario"]]
        label = _QUANTITIES.get(row["quantity"])
        if row["quantity"] == MEAN and scenario.rating:
            return rating_title(self.study, scenario.rating)
        if row["quantity"] == MEAN:
            label = Phrase("Amount") if scenario.quantity else Phrase("Share saying yes")
        if label is None:
            return option_title(self.study, row["quantity"])
        return Phrase("{quantity}, in logs", quantity=label) if self.is_logged(row) else label

    def outcome(self, row: TidyRow, separator: str = ": ") -> str:
        return joined([self.study.scenario_label(row["scenario"]), self.quantity(row)], separator)

    def subject(self, row: TidyRow) -> str:
        """Name a row's scenario and quantity at the start of a finding."""
        quantity = self.quantity(row)
        return f"{self.study.scenario_label(row['scenario'])} ({quantity[0].lower()}{quantity[1:]})"

    def size(self, row: TidyRow, effect: float) -> str:
        """Write an effect on the row's quantity without an interval."""
        return self.effect({**row, "estimate": effect, "conf_low": math.nan, "conf_high": math.nan})

    def effect(self, row: TidyRow) -> str:
        """Write an effect and its interval in their unit. An effect on a log is also given in percent."""
        scenario = self.study.scenarios[row["scenario"]]
        decimals = effect_decimals(row, row["std_error"])
        keys = ("estimate", "conf_low", "conf_high")
        if row["quantity"] == PARTICIPATION or not scenario.quantity:
            return estimate_in_words({key: 100 * row[key] for key in keys}, 1, " percentage points")
        if self.is_logged(row):
            percent = estimate_in_words({key: percent_change(row[key]) for key in keys}, 1, "%")
            return f"{numbers.fixed(row['estimate'], decimals)} in logs, which is a change of {percent}"
        return estimate_in_words(row, decimals, " points" if scenario.rating else currency_suffix(self.study))

    def source_label(self, row: TidyRow) -> str:
        """Name a row's run, and its arm if several arms are treated."""
        has_several = len(self.arms) > 2 and pd.notna(row["arm"])
        return f"{self.arm(row['arm'])}: {row['run']}" if has_several else str(row["run"])


def option_title(study: Study, quantity: str) -> str:
    """Return the title of the share of an option, which is named like "brand=2"."""
    return Phrase("Share choosing “{option}”", option=study.labels()[quantity])


def scale_range(study: Study, rating: str) -> tuple[float, float] | None:
    """Return the lowest and the highest value of a rating's scale, if the study states them."""
    item = study.items[rating]
    if item.choices:
        return min(item.choices), max(item.choices)
    return None if item.min is None or item.max is None else (item.min, item.max)


def rating_title(study: Study, rating: str) -> str:
    ends = scale_range(study, rating)
    return Phrase("Rating from {low:g} to {high:g}", low=ends[0], high=ends[1]) if ends else Phrase("Rating")


def percent_row(row: TidyRow, n_cells: int) -> Row:
    """Return the row of a table that restates an effect on a log, and its interval, in percent."""
    estimate, low, high = (percent_change(row[key]) for key in ("estimate", "conf_low", "conf_high"))
    cells = (numbers.number(estimate, 1), numbers.interval(low, high, 1))
    return Row("Change in percent", cells + (Cell(),) * (n_cells - len(cells)))


def named_rows(study: Study, effects: pd.DataFrame) -> Iterator[tuple[EffectNames, TidyRow]]:
    """Yield each row of a table of effects, with the names of its scenario's treatment."""
    names = {name: EffectNames.of(study, name) for name in effects.scenario.unique()}
    return ((names[row["scenario"]], row) for row in effects.to_dict("records"))


def by_scenario(study: Study, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Stack the scenarios' tables of effects. Each option of a choice is one of its scenario's quantities."""
    named = {
        name: table.assign(quantity=table.outcome).drop(columns="outcome")
        if study.scenarios[name].choice
        else table
        for name, table in tables.items()
    }
    return stacked(named, "scenario")


def effect_decimals(row: TidyRow, std_error: float) -> int:
    """Return the decimals that the standard error supports, and at most two for an amount."""
    decimals = numbers.decimals_for(std_error, None)
    is_money = row["quantity"] != PARTICIPATION and std_error >= 0.1
    return min(decimals, 2) if is_money else decimals
