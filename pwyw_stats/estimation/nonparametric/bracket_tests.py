"""Likelihood-ratio tests that set a model of bids or brackets against Turnbull's estimate.

They treat the amounts that were asked as independent of the regressors, as random assignment makes them.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.special import chdtrc, fdtrc, ndtri, xlogy

from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.nonparametric.turnbull import StepDistribution, distinct_brackets, fit_distribution
from pwyw_stats.inference.grouping import first_rows
from pwyw_stats.inference.intervals import WaldTest
from pwyw_stats.linalg.arrays import Floats, Integers

# The chi-squared distribution needs about this many answers for each share that is estimated.
_ANSWERS_PER_SHARE = 10
_MOST_AMOUNTS = 60
_LEAST_CHANCE = 1e-300


class BidQuestion(NamedTuple):
    """One question, with each person's bid, answer (1, 0 or NaN) and the bounds known before it."""

    name: str
    bids: Floats
    accepted: Floats
    before: Floats


class BracketTests:
    """The tests of one sample's answers, which share Turnbull's estimate.

    `firsts` has one row for each distinct bracket, and `brackets` the position of every row's among them.
    """

    def __init__(self, arrays: ModelArrays, firsts: Integers, brackets: Integers) -> None:
        self._arrays = arrays
        self._low, self._high = arrays.y[firsts].T
        self._brackets = brackets
        ends = np.union1d(self._low, self._high)
        self._amounts = ends[np.isfinite(ends)]
        self._totals = np.bincount(self._brackets, arrays.observed_weights).astype(float)
        self._most_shares = min(len(arrays.y) // _ANSWERS_PER_SHARE, _MOST_AMOUNTS)

    def shape(self, share_above: Callable[[Floats], Floats], n_parameters: int) -> WaldTest | None:
        """Test a fitted distribution against Turnbull's, if the amounts are neither too few nor too many."""
        amounts = self._amounts
        if (self._low == self._high).any() or not n_parameters < len(amounts) <= self._most_shares:
            return None
        ends = np.concatenate([[-np.inf], amounts, [np.inf]])
        low, high = ends.searchsorted([self._low, self._high])
        shares = np.concatenate([[1], share_above(amounts), [0]])
        chances = np.maximum(shares[low] - shares[high], _LEAST_CHANCE)
        # A change of location, scale or skewness moves the shares nearly as it would move normal ones.
        z = ndtri(shares.clip(_LEAST_CHANCE, 1 - 1e-16))[:, None]
        changes = np.exp(-z * z / 2) * z ** np.arange(n_parameters)
        scores = (changes[low] - changes[high]) / np.maximum(chances, 1 / len(self._brackets))[:, None]
        design_effect = self._design_effect(self._brackets, lambda: (self._influence, scores))
        gain = self._loglik - self._totals @ np.log(chances)
        return self._test(gain / design_effect, len(amounts) - n_parameters)

    def consistency(self, questions: Sequence[BidQuestion], ways: Integers) -> WaldTest | None:
        """Test that one distribution gives the answers to first and to follow-up bids.

        The questions have a row for each way of answering, and `ways` has each person's row. The alternative
        has its own chance of a yes for each bid after each earlier answer. There is no test unless some
        amount was asked in more than one of those ways.
        """
        weights = np.asarray(np.bincount(ways, self._arrays.observed_weights), float)
        cells = [_cells(question) for question in questions]
        n_cells = sum(int(each.max()) + 1 for each in cells)
        if not len(self._amounts) < n_cells <= len(questions) * self._most_shares:
            return None
        loglik = 0.0
        for question, cell in zip(questions, cells, strict=True):
            asked = cell >= 0
            loglik += binomial_loglik(cell[asked], question.accepted[asked], weights[asked])

        def scores() -> tuple[Floats, Floats]:
            residuals = [_residuals(*each, weights) for each in zip(questions, cells, strict=True)]
            brackets = self._brackets.take(first_rows(ways))
            return np.hstack(residuals), self._influence[brackets]

        design_effect = self._design_effect(ways, scores)
        return self._test((loglik - self._loglik) / design_effect, n_cells - len(self._turnbull.mass) + 1)

    def _test(self, gain: float, df: int) -> WaldTest:
        """Test a gain in log likelihood. Few clusters leave the design effect uncertain, as F allows for."""
        statistic = max(2 * float(gain), 0)
        design = self._arrays.design
        design_df = (
            design.degrees_of_freedom(design.weights[:, None]).item() if design.is_clustered else np.inf
        )
        if design_df == np.inf:
            return WaldTest(statistic, df, float(chdtrc(df, statistic)))
        return WaldTest(statistic, df, float(fdtrc(df, df * design_df, statistic / df)))

    def _design_effect(self, patterns: Integers, scores: Callable[[], tuple[Floats, Floats]]) -> float:
        """Return the mean design effect on what a test compares (Rao and Scott 1984), and at least one.

        `scores` gives those of the alternative and of the null model, with a row for each of the `patterns`.
        Clusters mostly differ in ways that both models fit, and those have no bearing on the test.
        """
        design = self._arrays.design
        weights = self._arrays.observed_weights
        if not (design.is_clustered or np.ptp(weights)):
            return 1.0
        roots = np.sqrt(np.bincount(patterns, weights))[:, None]
        alternative, null = (orth(each * roots) for each in scores())
        if not alternative.size:
            return 1.0
        by_overlap = np.linalg.svd(alternative.T @ null).U
        n_tested = max(alternative.shape[1] - null.shape[1], 1)
        tested = alternative @ by_overlap[:, -n_tested:] / roots
        variances = design.covariance((tested.T.take(patterns, axis=1) * weights).T).diagonal()
        return max(float(variances.mean()), 1)

    @cached_property
    def _turnbull(self) -> StepDistribution:
        return fit_distribution(self._low, self._high, self._totals)

    @property
    def _loglik(self) -> float:
        return float(self._turnbull.spans.loglik(self._turnbull.mass) * self._totals.sum())

    @cached_property
    def _influence(self) -> Floats:
        """Each bracket's influence on Turnbull's shares, whose columns span the same space as his scores."""
        by_span, spans = self._turnbull.influence(np.arange(1, len(self._turnbull.mass)))
        return by_span[spans, :-1]


def _cells(question: BidQuestion) -> Integers:
    """Return a code for each bid after each earlier answer, or -1 where the question was not answered."""
    asked = np.flatnonzero(~np.isnan(question.accepted))
    histories = distinct_brackets(*question.before.T.take(asked, axis=1))[2]
    cells = np.full(len(question.bids), -1)
    cells[asked] = distinct_brackets(histories.astype(float), question.bids[asked])[2]
    return cells


def _residuals(question: BidQuestion, cells: Integers, weights: Floats) -> Floats:
    """Return each answer less its cell's share of yes answers, with a column for each cell."""
    is_in_cell = cells[:, None] == np.arange(cells.max() + 1)
    accepted = np.nan_to_num(question.accepted)
    shares = (weights * accepted) @ is_in_cell / (weights @ is_in_cell)
    return np.asarray(is_in_cell * (accepted[:, None] - shares))


def binomial_loglik(cells: Floats | Integers, accepted: Floats, weights: Floats) -> float:
    """Return the log likelihood of answers of 1 and 0 that have their own chance in each cell."""
    codes = np.unique(cells).searchsorted(cells)
    totals = np.bincount(codes, weights)
    counts = np.array([np.bincount(codes, weights * (accepted == answer)) for answer in (0, 1)])
    return float(xlogy(counts, counts / totals).sum())
