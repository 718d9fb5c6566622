"""The simple rules that make the absolute error small: a group's median, or a column scaled or shifted."""

from collections.abc import Iterator

import numpy as np

from pwyw_stats.inference.resampling import N_FOLDS
from pwyw_stats.linalg.arrays import Floats, Integers, row_blocks

_CELLS_AT_ONCE = 100_000
_TIE = 1e-12


def rule_blocks(n_rules: int, n_people: int) -> list[slice]:
    """Return slices of the rules that are few enough to be tried together."""
    return row_blocks(n_rules, max(1, _CELLS_AT_ONCE // n_people))


def fold_medians(values: Floats, folds: Integers, groups: Integers | None = None) -> Floats:
    """Return the median of each person's group in the other folds, or NaN if it has no value there.

    Either `values` or `groups` may have a row for each of several rules, and the result then has too.
    """
    groups = np.zeros(values.shape, dtype=np.intp) if groups is None else groups
    shape = groups.shape
    values, groups = np.atleast_2d(values, groups)
    sizes = groups.max(axis=1) + 1
    cells = groups + (sizes.cumsum() - sizes)[:, None]

    # The values of all rules are laid end to end, sorted by group and then by size.
    by_size = np.fmin(values, np.inf).argsort(axis=1)  # Without NaN, the sort is several times as fast.
    ordered = np.broadcast_to(np.take_along_axis(values, by_size, axis=1), groups.shape)
    is_known = ~np.isnan(ordered)
    known_cells = np.take_along_axis(cells, by_size, axis=1)[is_known]
    known_folds = np.broadcast_to(folds[by_size], groups.shape)[is_known]
    # numpy sorts short integers in linear time.
    by_cell = known_cells.astype(np.min_scalar_type(sizes.sum())).argsort(kind="stable")
    known, known_cells, known_folds = ordered[is_known][by_cell], known_cells[by_cell], known_folds[by_cell]

    in_all_folds = np.bincount(known_cells, minlength=sizes.sum())
    medians = np.full((N_FOLDS, sizes.sum()), np.nan)
    for fold, of_fold in enumerate(medians):
        held_out = np.flatnonzero(known_folds == fold)
        counts = in_all_folds - np.bincount(known_cells[held_out], minlength=len(in_all_folds))
        # These count only the other folds' values, so the held-out ones that come before them are added.
        middles = (counts.cumsum() - counts + [(counts - 1) // 2, counts // 2])[:, counts > 0]
        middles += np.searchsorted(held_out - np.arange(len(held_out)), middles, side="right")
        of_fold[counts > 0] = known[middles].sum(axis=0) / 2
    return np.asarray(medians.take(folds * sizes.sum() + cells).reshape(shape))


def column_medians(values: Floats, folds: Integers, groupings: Integers, numbers: Floats) -> Floats:
    """Predict each fold by the one-column rule with the smallest absolute error in the other folds."""
    overall = fold_medians(values, folds)
    guesses = overall.copy()
    least = np.full(N_FOLDS, np.inf)
    rows = np.flatnonzero(~np.isnan(values + overall))
    in_other_folds = (folds[rows, None] != np.arange(N_FOLDS)).astype(float)
    for rules in _rules(values, folds, groupings, numbers):
        np.copyto(rules, overall, where=np.isnan(rules))
        errors = np.abs(rules.take(rows, axis=1) - values[rows]) @ in_other_folds
        # Of the rules that differ only by rounding error, the first is taken.
        best = (errors <= (1 + _TIE) * errors.min(axis=0)).argmax(axis=0)
        is_better = (1 + _TIE) * errors.min(axis=0) < least
        people = np.flatnonzero(is_better[folds])
        guesses[people] = rules[best[folds[people]], people]
        least = np.minimum(least, errors.min(axis=0))
    return guesses


def _rules(values: Floats, folds: Integers, groupings: Integers, numbers: Floats) -> Iterator[Floats]:
    """Yield rows of guesses: the medians of the groupings, then each column scaled, rounded and shifted."""
    for block in rule_blocks(*groupings.shape):
        yield fold_medians(values, folds, groupings[block])
    for block in rule_blocks(*numbers.shape):
        columns = numbers[block]
        multiple = columns * fold_medians(values / columns, folds)
        shifted = columns + fold_medians(values - columns, folds)
        rules = [columns, columns.round(), multiple, multiple.round(), multiple.round(2), shifted]
        yield np.hstack(rules).reshape(-1, len(values))
