"""Likelihood-ratio tests that set a model of bids or brackets against Turnbull's estimate.

They treat the amounts that were asked as independent of the regressors, as random assignment makes them.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, xlogy

from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.nonparametric.turnbull import distinct_brackets, fit_distribution
from pwyw_stats.inference.intervals import WaldTest
from pwyw_stats.linalg.arrays import Floats, Integers

# The chi-squared distribution needs about this many answers for each share that is estimated.
_ANSWERS_PER_SHARE = 10
_MOST_AMOUNTS = 60


class BidQuestion(NamedTuple):
    """One question, with each person's bid, answer (1, 0 or NaN) and the bounds known before it."""

    name: str
    bids: Floats
    accepted: Floats
    before: Floats


class _Unrestricted(NamedTuple):
    """Turnbull's log likelihood, the number of free shares, and the mean design effect on those shares."""

    loglik: float
    n_shares: int
    design_effect: float

    def test(self, gain: float, df: int) -> WaldTest:
        """Test a gain in log likelihood, with Rao and Scott's correction for weights and clusters."""
        statistic = max(2 * gain, 0) / self.design_effect
        return WaldTest(statistic, df, float(chdtrc(df, statistic)))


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
        shares = np.concatenate([[1], share_above(amounts), [0]])
        chances = shares[np.searchsorted(ends, self._low)] - shares[np.searchsorted(ends, self._high)]
        loglik = self._totals @ np.log(np.maximum(chances, 1e-300))
        return self._turnbull.test(self._turnbull.loglik - loglik, len(amounts) - n_parameters)

    def consistency(self, questions: Sequence[BidQuestion], weights: Floats) -> WaldTest | None:
        """Test that one distribution gives the answers to first and to follow-up bids.

        The alternative has its own chance of a yes for each bid after each earlier answer. There is no test
        unless some amount was asked in more than one of those ways.
        """
        loglik = 0.0
        n_cells = 0
        for question in questions:
            asked = np.flatnonzero(~np.isnan(question.accepted))
            histories = distinct_brackets(*question.before.T.take(asked, axis=1))[2]
            distinct, _, cells = distinct_brackets(histories.astype(float), question.bids[asked])
            loglik += binomial_loglik(cells, question.accepted[asked], weights[asked])
            n_cells += len(distinct)
        if not len(self._amounts) < n_cells <= len(questions) * self._most_shares:
            return None
        return self._turnbull.test(loglik - self._turnbull.loglik, int(n_cells - self._turnbull.n_shares))

    @cached_property
    def _turnbull(self) -> _Unrestricted:
        design = self._arrays.design
        weights = self._arrays.observed_weights
        fitted = fit_distribution(self._low, self._high, self._totals)
        n_shares = len(fitted.mass) - 1
        design_effect = 1.0
        if n_shares and (design.is_clustered or np.ptp(weights)):
            by_span, spans = fitted.influence(np.arange(1, n_shares + 1))
            influence = by_span[spans, :-1]
            variances = design.covariance((influence.T.take(self._brackets, axis=1) * weights).T).diagonal()
            design_effect = max(float(np.mean(variances / (self._totals @ influence**2))), 1)
        return _Unrestricted(fitted.spans.loglik(fitted.mass) * weights.sum(), n_shares, design_effect)


def binomial_loglik(cells: Floats | Integers, accepted: Floats, weights: Floats) -> float:
    """Return the log likelihood of answers of 1 and 0 that have their own chance in each cell."""
    codes = np.unique(cells).searchsorted(cells)
    totals = np.bincount(codes, weights)
    counts = np.array([np.bincount(codes, weights * (accepted == answer)) for answer in (0, 1)])
    return float(xlogy(counts, counts / totals).sum())
