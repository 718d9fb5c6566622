"""Likelihood-ratio tests that set a model of bids or brackets against Turnbull's estimate.

They treat the amounts that were asked as independent of the regressors, as random assignment makes them.
"""

from collections.abc import Callable, Sequence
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


def shape_test(
    arrays: ModelArrays, share_above: Callable[[Floats], Floats], n_parameters: int
) -> WaldTest | None:
    """Test a fitted distribution against Turnbull's, if the amounts are neither too few nor too many."""
    low, high, brackets = distinct_brackets(*arrays.y.T)
    amounts = _amounts(low, high)
    if (low == high).any() or not n_parameters < len(amounts) <= _most_shares(arrays):
        return None
    ends = np.concatenate([[-np.inf], amounts, [np.inf]])
    shares = np.concatenate([[1], share_above(amounts), [0]])
    chances = shares[np.searchsorted(ends, low)] - shares[np.searchsorted(ends, high)]
    loglik = np.bincount(brackets, arrays.observed_weights) @ np.log(np.maximum(chances, 1e-300))
    turnbull = _turnbull(arrays, low, high, brackets)
    return turnbull.test(turnbull.loglik - loglik, len(amounts) - n_parameters)


def consistency_test(arrays: ModelArrays, questions: Sequence[BidQuestion]) -> WaldTest | None:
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
        loglik += binomial_loglik(cells, question.accepted[asked], arrays.observed_weights[asked])
        n_cells += len(distinct)
    low, high, brackets = distinct_brackets(*arrays.y.T)
    if not len(_amounts(low, high)) < n_cells <= len(questions) * _most_shares(arrays):
        return None
    turnbull = _turnbull(arrays, low, high, brackets)
    return turnbull.test(loglik - turnbull.loglik, int(n_cells - turnbull.n_shares))


def binomial_loglik(cells: Floats | Integers, accepted: Floats, weights: Floats) -> float:
    """Return the log likelihood of answers of 1 and 0 that have their own chance in each cell."""
    codes = np.unique(cells).searchsorted(cells)
    totals = np.bincount(codes, weights)
    counts = np.array([np.bincount(codes, weights * (accepted == answer)) for answer in (0, 1)])
    return float(xlogy(counts, counts / totals).sum())


def _amounts(low: Floats, high: Floats) -> Floats:
    return np.union1d(low[np.isfinite(low)], high[np.isfinite(high)])


def _most_shares(arrays: ModelArrays) -> int:
    return min(len(arrays.y) // _ANSWERS_PER_SHARE, _MOST_AMOUNTS)


def _turnbull(arrays: ModelArrays, low: Floats, high: Floats, brackets: Integers) -> _Unrestricted:
    weights = arrays.observed_weights
    fitted = fit_distribution(low, high, np.bincount(brackets, weights).astype(float))
    n_shares = len(fitted.mass) - 1
    design_effect = 1.0
    if n_shares and (arrays.design.is_clustered or np.ptp(weights)):
        by_span, spans = fitted.influence(np.arange(1, n_shares + 1))
        influence = by_span[spans, :-1]
        variances = arrays.design.covariance((influence.T.take(brackets, axis=1) * weights).T).diagonal()
        design_effect = max(float(np.mean(variances / (np.bincount(brackets, weights) @ influence**2))), 1)
    return _Unrestricted(fitted.spans.loglik(fitted.mass) * weights.sum(), n_shares, design_effect)
