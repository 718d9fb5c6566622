"""Runs that interview a twin more than once: in several draws, in every arm, or at a sweep of prices."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pwyw_stats.errors import DataError
from pwyw_stats.linalg.arrays import Integers
from pwyw_stats.messages import listing
from pwyw_stats.runs.run import Run
from pwyw_stats.survey.answers import as_text
from pwyw_stats.survey.files.sheet import Sheet, matching_headers
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.placeholders import LIST_PRICE

COLUMNS = ("run_draw", "run_arm", "run_sweep", "run_sweep_item", "run_price")
DRAW, ARM, SWEEP, SWEPT_ITEM, PRICE = COLUMNS


class Variant(NamedTuple):
    """One interview of a twin. Without an `arm` it is in the human's arm of every treatment.

    In a `sweep` of a scenario, `price` stands in for the person's `item`. An `arm` names its `item` only if
    the study has several that hold arms.
    """

    draw: int = 1
    arm: int | None = None
    sweep: str | None = None
    item: str | None = None
    price: float | None = None

    @property
    def note(self) -> str:
        """The text that follows a question's name in a message, such as " (arm 2, draw 3)"."""
        numbers = {
            self.item or "arm": self.arm,
            "price": self.price,
            "draw": self.draw if self.draw > 1 else None,
        }
        parts = [f"{name} {value:.12g}" for name, value in numbers.items() if value is not None]
        return f" ({', '.join(parts)})" if parts else ""

    def labels(self, study: Study) -> dict[str, Any]:
        """Return the cells that mark this interview in a run's file, by column."""
        if self.sweep:
            return {DRAW: self.draw, SWEEP: self.sweep, SWEPT_ITEM: self.item, PRICE: self.price}
        if self.arm is None:
            return {DRAW: self.draw}
        return {DRAW: self.draw, arm_headers(study)[self.item] if self.item else ARM: self.arm}


def arm_headers(study: Study) -> dict[str, str]:
    """Map each item that holds arms to its column in a run: run_arm, or run_arm_ITEM if there are several."""
    items = study.arm_items
    return {item: f"{ARM}_{item}" if items[1:] else ARM for item in items}


def swept_questions(study: Study, scenario: str, item: str, arm: int | None) -> list[str]:
    """Return the questions that this arm answers after seeing the item, without reasons or later bids."""
    declared = study.scenarios[scenario]
    asked = [
        name
        for name in study.questions
        if name in (declared.at_list_price, declared.opening, declared.quantity)
    ]
    shows = [item in study.placeholder_names(scenario, name, arm) for name in asked]
    return asked[shows.index(True) :] if any(shows) else []


def read_variants(study: Study, sheet: Sheet) -> pd.DataFrame:
    """Read the columns that say which interview each row is. A missing column is blank, or draw 1."""
    codes = {header: list(study.items[item].choices) for item, header in arm_headers(study).items()}
    columns = list(dict.fromkeys([*COLUMNS, *codes]))
    labels = pd.DataFrame(np.nan, sheet.cells.index, columns)
    for column in columns:
        for header in matching_headers(column, sheet.cells.columns):
            text = as_text(sheet.cells[header])
            if column in (SWEEP, SWEPT_ITEM):
                labels[column] = text.astype(object).mask(text == "")
                known = [*study.scenarios] if column == SWEEP else [*study.items, LIST_PRICE]
                is_sound = labels[column].isin(known)
                allowed = f"one of {listing(known)}"
            else:
                labels[column] = values = pd.Series(sheet.numbers(sheet.cells[header]), labels.index)
                is_sound = (values >= 0) & np.isfinite(values)
                allowed = "a number from 0"
                if column in (ARM, *codes):
                    is_sound = values.isin(codes.get(column, []))
                    allowed = "a code of the study's [treatment]"
                if column == ARM and len(codes) > 1:
                    allowed = f"blank. With several treatments, the arms belong in {listing(codes)}"
            faulty = text[~is_sound & (text != "")]
            if len(faulty):
                raise DataError(
                    f"{sheet.name}, row {faulty.index[0]}: {column} is {faulty.iloc[0][:40]!r}, but "
                    f"must be {allowed}."
                )
    is_stated = np.array([labels[column].notna() for column in (SWEEP, SWEPT_ITEM, PRICE)])
    if (is_stated != is_stated[0]).any():
        raise DataError(f"{sheet.name}: a row of a sweep needs all of {SWEEP}, {SWEPT_ITEM} and {PRICE}.")
    return labels.fillna({DRAW: 1})


def arms_shown(survey: Survey, interviews: pd.DataFrame, item: str) -> "pd.Series[float]":
    """Return the code of `item` in each interview, which is the human's unless the run states it."""
    stated = interviews[arm_headers(survey.study)[item]]
    return stated.where(stated.notna(), survey.data[item].astype(float).reindex(interviews.index))


def in_own_arm(
    survey: Survey, interviews: pd.DataFrame, apart_from: Collection[str] = ()
) -> "pd.Series[bool]":
    """Mark the interviews in which a twin saw the same arms and price as its human.

    The arms of the items `apart_from` may differ.
    """
    is_same = interviews[PRICE].isna()
    for item, header in arm_headers(survey.study).items():
        if item not in apart_from:
            human_arms = survey.data[item].reindex(interviews.index).to_numpy()
            is_same &= interviews[header].isna() | (interviews[header] == human_arms)
    return is_same


def draws_of(survey: Survey, run: Run) -> list[pd.DataFrame]:
    """Return a frame like `run.answers` for each draw in the human's arm."""
    if run.interviews is None:
        return [run.answers]
    rows = run.interviews[in_own_arm(survey, run.interviews)].sort_values(DRAW, kind="stable")
    ranks = rows.groupby(level=0).cumcount().to_numpy()
    later = (rows[ranks == rank] for rank in range(1, ranks.max(initial=0) + 1))
    return [run.answers, *(each.reindex_like(run.answers) for each in later)]


def scored_rows(survey: Survey, labels: pd.DataFrame, people: Integers, name: str) -> Integers:
    """Return the row of each human's first draw in their arm, or -1. `people` has each row's human, or -1."""
    rows = np.flatnonzero(people >= 0)
    is_in_arm = in_own_arm(survey, labels.take(rows).set_axis(survey.data.index[people[rows]])).to_numpy()
    draws = labels[DRAW].to_numpy()
    in_arm = rows[is_in_arm]
    in_arm = in_arm[np.lexsort((draws[in_arm], people[in_arm]))]
    is_first = np.diff(people[in_arm], prepend=-1) > 0
    repeated = people[in_arm[~is_first & (np.diff(draws[in_arm], prepend=-1) == 0)]]
    if len(repeated):
        raise DataError(
            f"{name} has two rows in the human's arm for {listing(survey.ids.iloc[repeated], 3)}."
        )
    lacking = np.setdiff1d(people[rows], people[in_arm])
    if len(lacking):
        raise DataError(
            f"{name} has no answers in the human's own arm, outside a sweep, for "
            f"{listing(survey.ids.iloc[lacking], 3)}. If the arms have changed, run the simulation again."
        )
    scored = np.full(len(survey.data), -1)
    scored[people[in_arm[is_first]]] = in_arm[is_first]
    return scored
