"""Rows in groups, which whole numbers from zero label."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pwyw_stats.linalg.arrays import Floats, Integers, Mask


class Grouping:
    """Rows in groups that are numbered in the order of their `codes`."""

    def __init__(self, codes: Integers) -> None:
        self.codes = renumbered(codes)

    def totals(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.codes, values), float)

    def first(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the value of each group's first row."""
        return values.take(self._firsts)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Give each row the value of its group."""
        return values.take(self.codes)

    @cached_property
    def _firsts(self) -> Integers:
        return first_rows(self.codes)


def selection(rows: Mask) -> slice | Integers:
    """Return an index of these rows, which copies nothing if it takes them all."""
    return slice(None) if rows.all() else np.flatnonzero(rows)


def crossed(first: Integers, second: Integers) -> Integers:
    """Return a code, counted from zero, for each combination of two codes that occurs."""
    if is_nested(first, second):
        return renumbered(first)
    return renumbered(first * (second.max() + 1) + second)


def renumbered(codes: Integers) -> Integers:
    """Return the rank of each code among those that occur."""
    if codes.max(initial=0) > 4 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    occurs = np.bincount(codes) > 0
    return codes if occurs.all() else (np.cumsum(occurs) - 1).take(codes)


def first_rows(codes: Integers) -> Integers:
    """Return the first row that has each code, where no code is skipped."""
    firsts = np.full(codes.max(initial=-1) + 1, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return firsts


def sorted_by_code(codes: Integers, n_codes: int = 0) -> tuple[Integers, list[slice]]:
    """Return the order that sorts the rows by code, and each code's span in that order."""
    ends = np.bincount(codes, minlength=n_codes).cumsum()
    # Short integers are sorted in linear time.
    order = codes.astype(np.min_scalar_type(len(ends))).argsort(kind="stable")
    return order, [slice(*pair) for pair in pairwise([0, *ends])]


def rows_by_code(codes: Integers, n_codes: int = 0) -> list[Integers]:
    """Return the rows that have each code, in order."""
    order, spans = sorted_by_code(codes, n_codes)
    return [order[span] for span in spans]


def is_nested(inner: Integers, outer: Integers) -> bool:
    """Return whether all rows with the same `inner` code have the same `outer` code."""
    parents = np.zeros(inner.max(initial=0) + 1, np.intp)
    parents[inner] = outer
    return bool((parents.take(inner) == outer).all())


def table_of(blocks: Integers, arms: Integers, weights: ArrayLike | None = None) -> Floats:
    """Count the rows, or sum their weights, into a row for each block and a column for each arm."""
    width = arms.max() + 1
    totals = np.bincount(blocks * width + arms, weights, (blocks.max() + 1) * width)
    return np.asarray(totals, float).reshape(-1, width)


def group_totals(values: Floats, groups: Integers) -> Floats:
    """Return, for each row, the total of the values in its group."""
    return np.asarray(np.bincount(groups, values), float).take(groups)


def within(matrix: Floats, groups: Integers, weights: Floats, overwrite: bool = False) -> Floats:
    """Subtract each group's weighted mean from each column. A column that the groups explain becomes zero."""
    totals = np.bincount(groups, weights)
    totals[totals == 0] = 1
    centred = matrix if overwrite else np.array(matrix, dtype=float, order="F")
    for column in centred.T:
        means = np.bincount(groups, weights * column) / totals
        column -= means.take(groups)
        if weights @ column**2 <= 1e-24 * (totals @ means**2):
            column[weights > 0] = 0
    return centred
