"""What brackets, or yes and no at bids, say about willingness to pay: a lower and an upper bound."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.errors import DataError, OptionError
from pwyw_stats.inference.grouping import first_rows
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.models.design_columns import refuse_rows
from pwyw_stats.models.formulas.columns import Column, Columns, as_column, is_missing, row_label
from pwyw_stats.models.samples.codes import Content, RealColumns, refuse_codes
from pwyw_stats.models.samples.participation import took_part


@dataclass(frozen=True, eq=False)
class Answers:
    """The columns that hold the answers, the rows that were asked, and the index that names them.

    Columns that are not among the `real` ones are checked for codes for no answer.
    """

    columns: Columns
    asked: Mask
    index: "pd.Index[Any]"
    real: RealColumns = True

    def amounts(self, name: str) -> Floats:
        """Return a column as numbers, with NaN for a blank and for anyone who was not asked."""
        column = self.columns[name]
        if isinstance(column, pd.Categorical):
            cells = pd.Series(np.asarray(column), self.index, name=name).where(self.asked)
            column = as_column(cells, as_quantity=True)
        if not isinstance(column, np.ndarray):
            row = int((column.codes >= 0).argmax())
            raise DataError(
                f"{name} must be numeric, but holds {column[row]!r} at {row_label(self.index, row)}."
            )
        return np.where(self.asked, column, np.nan)

    def yes_or_no(self, name: str, yes: object) -> Floats:
        """Return a column as 1 for yes, 0 for no and NaN for no answer."""
        column: Column = self.columns[name]
        given = self.asked & ~is_missing(column)
        coded = np.full(len(given), np.nan)
        if given.any():
            coded[given] = took_part(column[np.flatnonzero(given)], name, yes, option="yes")
        return coded

    def distinct(self) -> tuple["Answers", Integers]:
        """Return one row for each way of answering, and the position of every row's way among them."""
        firsts, ways = distinct_rows([self.asked * 1.0, *self.columns.values()])
        columns = {name: column[firsts] for name, column in self.columns.items()}
        return Answers(columns, self.asked[firsts], self.index[firsts], self.real), ways

    def refuse_codes(self, amounts: Columns, rows: Mask, content: Content = "money") -> None:
        refuse_codes(amounts, rows, self.index, self.real, content)

    def refuse(self, rows: Mask, fault: str) -> None:
        refuse_rows(rows, self.index, fault)


def distinct_rows(columns: Iterable[Column]) -> tuple[Integers, Integers]:
    """Return the first row with each combination of values, and the position of every row's among them."""
    codes = np.zeros(1, dtype=np.intp)
    for column in columns:
        digits, values = pd.factorize(column)
        # Renumbering keeps the codes of many columns from overflowing.
        if codes.max(initial=0) > len(digits):
            codes = pd.factorize(codes)[0]
        codes = codes * (len(values) + 1) + (digits + 1)
    codes = pd.factorize(codes)[0]
    return first_rows(codes), codes


def bracket_bounds(answers: Answers, lower: str, upper: str) -> Floats:
    """Return the lower and upper bounds as two columns. A blank is an open end, and two blanks give NaN."""
    low, high = answers.amounts(lower), answers.amounts(upper)
    # A negative amount that ends one bracket and begins another is real.
    edges = np.intersect1d(low[(low < 0) & (low != high)], high[(high < 0) & (low != high)])
    for name, ends in {lower: low, upper: high}.items():
        answers.refuse_codes({name: ends}, answers.asked & ~np.isin(ends, edges))
    if (np.isfinite(high) | np.isnan(low)).all():
        answers.refuse_codes({upper: high}, low != high, "closed top")
    answers.refuse(low > high, f"{lower} is above {upper}")
    answers.refuse((low == np.inf) | (high == -np.inf), f"{lower} and {upper} leave no possible amount")
    return _with_open_ends(low, high)


def bid_bounds(
    answers: Answers, bids: Sequence[str], said: Sequence[str], yes: object = None, spike: str | None = None
) -> Floats:
    """Return two columns: the highest bid accepted and the lowest refused, or NaN without any answer.

    Someone who says no to the `spike` question has an upper bound of zero, and a yes gives a lower one.
    """
    low, high = np.full((2, len(answers.asked)), [[-np.inf], [np.inf]])
    unwilling = np.zeros(len(low), dtype=bool)
    if spike:
        willing = answers.yes_or_no(spike, yes)
        unwilling = willing == 0
        low[willing == 1] = 0
        high[unwilling] = 0
    for name, answer in zip(bids, said, strict=True):
        bid = answers.amounts(name)
        accepted = answers.yes_or_no(answer, yes)
        answers.refuse((accepted == 1) & unwilling, f"{answer} is yes although {spike} is no")
        valid = ~np.isnan(accepted + bid) & ~unwilling
        answers.refuse_codes({name: bid}, valid)
        answers.refuse(valid & ((bid < 0) | np.isinf(bid)), f"The bid {name} is negative or infinite")
        answers.refuse(
            valid & bool(spike) & (bid == 0),
            f"The bid {name} must be above zero because {spike} asks about zero, but is zero",
        )
        answers.refuse(
            valid & ((bid <= low) | (bid >= high)),
            f"The follow-up bid {name} must be higher after a yes and lower after a no, but is not",
        )
        low = np.where(valid & (accepted == 1), bid, low)
        high = np.where(valid & (accepted == 0), bid, high)
    return _with_open_ends(low, high)


def paired_names(bids: Sequence[str] | str, answers: Sequence[str] | str) -> tuple[tuple[str, ...], ...]:
    """Return the names of the bids and of their answers, each of which may be given as a single name."""
    pair: tuple[tuple[Any, ...], ...] = tuple(
        tuple(names) if np.ndim(names) else (names,) for names in (bids, answers)
    )
    are_names = all(isinstance(name, str) for name in sum(pair, ()))
    if not (are_names and len(pair[0]) == len(pair[1]) > 0):
        raise OptionError("bids and answers must name the same number of columns, and at least one each.")
    return pair


def _with_open_ends(low: Floats, high: Floats) -> Floats:
    bounds = np.array([np.fmax(low, -np.inf), np.fmin(high, np.inf)]).T
    bounds[np.isinf(bounds).all(axis=1)] = np.nan
    return bounds
