"""The best prediction of an answer from any single column, chosen by cross-validation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pwyw_stats.agreement.baselines.medians import column_medians, rule_blocks
from pwyw_stats.agreement.baselines.predictors import cluster_folds, commonest_codes, predictor_columns
from pwyw_stats.inference.resampling import N_FOLDS
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.survey.preparation import Survey

_MOST_GROUPS, _MOST_ANSWERS = 50, 100
_BANDS = (4, 20)
# A rule is chosen without one fold, and is judged on each of the others in turn.
_PAIRS_OF_FOLDS = np.triu_indices(N_FOLDS, 1)


class ColumnRules:
    """Rules that predict the typical answer in a person's group, or an amount as a multiple of a column."""

    def __init__(self, survey: Survey, seed: int) -> None:
        columns = predictor_columns(survey)
        self._folds = cluster_folds(survey, seed)
        self._groupings = np.array(list(_groupings(columns)))
        numbers = columns.select_dtypes("number").to_numpy(dtype=float, na_value=np.nan).T
        self._scales = np.where(numbers > 0, numbers, np.nan)
        # The medians of its two groups already fit a dummy.
        self._quantities = self._scales[[len(np.unique(each[each > 0])) > 2 for each in numbers]]
        self._amounts = {scenario.amount for scenario in survey.study.scenarios.values()}

    def guesses(self, answers: "pd.Series[Any]") -> "pd.Series[Any]":
        """Predict each fold's answers by the rule that does best in the other folds."""
        guesses = np.full(len(answers), np.nan, answers.to_numpy().dtype)
        most = np.full(N_FOLDS, -1)
        for hits, guessed in self._rules(answers) if answers.notna().any() else ():
            people = np.flatnonzero((hits.max(axis=0) > most)[self._folds])
            guesses[people] = guessed[hits.argmax(axis=0)[self._folds[people]], people]
            most = np.maximum(most, hits.max(axis=0))
        return pd.Series(guesses, answers.index, answers.dtype)

    def medians(self, answers: Floats) -> Floats:
        """Predict numbers as `guesses` does, but for the smallest absolute error."""
        return column_medians(answers, self._folds, self._groupings, self._quantities)

    def _rules(self, answers: "pd.Series[Any]") -> Iterator[tuple[Integers, NDArray[Any]]]:
        """Yield, for a block of rules, the cross-validated hits by fold and every person's prediction."""
        given = answers.to_numpy()
        codes, values = commonest_codes(given, _MOST_ANSWERS)
        for block in rule_blocks(*self._groupings.shape):
            hits, modes = _modes(codes, self._groupings[block], self._folds)
            yield hits, values[modes]
        if answers.name not in self._amounts:
            return
        usable = self._scales[~np.isnan(given / self._scales).all(axis=1)]
        for block in rule_blocks(*usable.shape):
            scales = usable[block]
            coded = [commonest_codes(ratios, _MOST_ANSWERS) for ratios in (given / scales).round(10)]
            codes = np.array([each for each, _ in coded])
            hits, modes = _modes(codes, np.zeros_like(codes), self._folds)
            multiples = np.array([ratios[each] for (_, ratios), each in zip(coded, modes, strict=True)])
            yield hits, (multiples * scales).round(4)


def _groupings(columns: pd.DataFrame) -> Iterator[Integers]:
    """Yield group codes: one group of everyone, then each column's values or bands. Blanks form a group."""
    yield np.zeros(len(columns), dtype=np.intp)
    for _, column in columns.items():
        codes, levels = pd.factorize(column, sort=True)
        if len(levels) <= _MOST_GROUPS:
            yield codes + 1
        for bands in _BANDS:
            if pd.api.types.is_numeric_dtype(column) and len(levels) > 2 * bands:
                yield np.ceil(bands * column.rank(pct=True).fillna(0).to_numpy()).astype(np.intp)


def _modes(codes: Integers, groupings: Integers, folds: Integers) -> tuple[Integers, Integers]:
    """Return each grouping's cross-validated hits outside each fold, and its prediction for each person.

    The `codes` of the answers are the same for all groupings, or have a row for each.
    """
    sizes = groupings.max(axis=1) + 1
    starts = sizes.cumsum() - sizes
    n_codes, n_groups = int(codes.max()) + 1, int(sizes.sum())
    n_cells = N_FOLDS * n_groups
    cells = groupings + starts[:, None] + folds * n_groups
    counts = np.bincount((cells + (codes + 1) * n_cells).ravel(), minlength=(n_codes + 1) * n_cells)
    counts = counts[n_cells:].reshape(n_codes, N_FOLDS, n_groups)
    # The answers of everyone break ties, and fill an empty group.
    of_everyone = np.add.reduceat(counts, starts, axis=2).repeat(sizes, axis=2)
    votes = (counts * (len(folds) + 1) + of_everyone) * n_codes

    # A score's remainder holds the code, so the highest score names the winner: the lowest code of a tie.
    first, second = _PAIRS_OF_FOLDS
    outer, inner = np.zeros((N_FOLDS, n_groups), dtype=int), np.zeros((len(first), n_groups), dtype=int)
    for code, by_fold in enumerate(votes):
        outside = by_fold.sum(axis=0) + (n_codes - 1 - code) - by_fold
        np.maximum(outer, outside, out=outer)
        np.maximum(inner, outside[first] - by_fold[second], out=inner)
    outer, inner = (n_codes - 1 - scores % n_codes for scores in (outer, inner))

    hits = np.zeros((N_FOLDS, N_FOLDS, len(sizes)), dtype=int)
    for left_out, judged in ((first, second), (second, first)):
        by_group = counts.take(inner * n_cells + judged[:, None] * n_groups + np.arange(n_groups))
        hits[left_out, judged] = np.add.reduceat(by_group, starts, axis=1)
    return hits.sum(axis=1).T, outer.take(cells)
