"""Adaptive Gauss-Hermite quadrature over each person's normal intercept (Liu and Pierce 1994).

The usual rule scales the nodes by the curvature at the mode. That fails for someone who always says yes,
whose integrand ends in a cliff. Here the nodes span the range in which the integrand is not negligible, which
is the same rule if the integrand is normal. Each person gets more nodes until their integral is accurate.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

from pwyw_stats.estimation.censored import in_bracket
from pwyw_stats.estimation.distributions import NORMAL
from pwyw_stats.linalg.arrays import Floats, Integers, Mask, row_blocks
from pwyw_stats.threads import Result, in_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ORDERS = (16, 24, 48, 96, 192, 768, 3072, 12_288)
# Exact amounts make the integrand normal and the scores quadratic, so three nodes make no error.
_ORDER_IF_EXACT = 3
# A rule is accurate if the next one changes a person's log likelihood by less than this.
_TOLERANCE = 1e-7
# The log of a normal integrand falls by this much between its mode and the last of 16 nodes.
_NEGLIGIBLE = 21.98
_MOST_STEPS = 60
_CELLS_AT_ONCE = 60_000


@dataclass(frozen=True, eq=False)
class ErrorBounds:
    """What each answer says about a standard normal error, when the person's intercept is zero.

    The error lies between `bound` and `bound + width`. A width of zero is an exact amount, and one of plus or
    minus infinity is an open end. The rows are sorted by person, and `sizes` counts those of each.
    """

    bound: Floats
    width: Floats
    sizes: Integers

    @cached_property
    def _starts(self) -> Integers:
        return np.append(0, self.sizes.cumsum())

    @cached_property
    def _membership(self) -> "csr_array[Any]":
        from scipy.sparse import csr_array

        n_rows = len(self.bound)
        return csr_array((np.ones(n_rows), np.arange(n_rows), self._starts), shape=(len(self.sizes), n_rows))

    def of_people(self, people: Integers) -> tuple["ErrorBounds", Integers]:
        """Return the bounds of some people, and the positions of their rows."""
        sizes = self.sizes[people]
        rows = (self._starts[people + 1] - sizes.cumsum()).repeat(sizes) + np.arange(sizes.sum())
        return ErrorBounds(self.bound[rows], self.width[rows], sizes), rows

    def totals(self, values: Floats) -> Floats:
        """Sum the rows of each person."""
        return np.asarray(self._membership @ values)

    def log_likelihood(self, intercepts: Floats) -> Sequence[Floats]:
        """Return each row's log likelihood at each of its person's intercepts, with its derivatives.

        They are in the bound and twice in the bound. If any row is a bracket, those in the width, in both,
        and twice in the width follow.
        """
        bounds = self.bound[:, None] - intercepts.repeat(self.sizes, axis=0)
        is_open = np.isinf(self.width)
        is_exact = self.width == 0
        is_bracket = ~(is_open | is_exact)
        terms = np.zeros((6 if is_bracket.any() else 3, *bounds.shape))
        for mask, function in ((is_open, _open_ended), (is_exact, _exact), (is_bracket, _bracketed)):
            if mask.all():
                return function(bounds, self.width[:, None])
            if len(rows := np.flatnonzero(mask)):
                for term, values in zip(
                    terms, function(bounds.take(rows, axis=0), self.width[rows, None]), strict=False
                ):
                    term[rows] = values
        return list(terms)


def _open_ended(bounds: Floats, widths: Floats) -> Sequence[Floats]:
    signs = -np.sign(widths)
    value, slope, hessian = NORMAL.log_below(signs * bounds)
    return value, signs * slope, hessian


def _exact(bounds: Floats, _: Floats) -> Sequence[Floats]:
    return NORMAL.log_density(bounds)


def _bracketed(bounds: Floats, widths: Floats) -> Sequence[Floats]:
    value, (in_bound, in_width), second = in_bracket(NORMAL, bounds, widths)
    return [np.asarray(term) for term in (value, in_bound, *second[0], in_width, *second[1])]


class Integral(NamedTuple):
    """The integrals of some people, who have the same number of nodes.

    `nodes` are standard normal values of the intercept, and `posterior` their probabilities given the
    person's answers. `terms` are those of `ErrorBounds.log_likelihood`, for these people's `rows`.
    """

    rows: Integers
    bounds: ErrorBounds
    nodes: Floats
    posterior: Floats
    terms: Sequence[Floats]
    loglik: Floats


class Quadrature:
    """The nodes for integrating out an intercept that has `ratio` times the error's standard deviation.

    Unless each person's `orders` are given, they are chosen to be accurate.
    """

    def __init__(self, bounds: ErrorBounds, ratio: float, orders: Integers | None = None) -> None:
        self._bounds = bounds
        self._ratio = ratio
        low, high = self._range()
        self._centre = (low + high) / 2
        self._radius = (high - low) / 2
        self.orders, self.is_accurate = self._choose_orders() if orders is None else (orders, True)

    def for_each(self, work: Callable[[Integral], Result]) -> list[Result]:
        """Return the work on everyone's integrals, which come a few people at a time to limit the memory."""
        batches = [
            (some, order)
            for order in np.unique(self.orders).tolist()
            for some in self._batches(np.flatnonzero(self.orders == order), order)
        ]
        return in_threads(lambda batch: work(self._integral(*batch)), batches, len(self._bounds.bound))

    def _choose_orders(self) -> tuple[Integers, bool]:
        """Return the lowest order that is accurate for each person, and whether everyone has one."""
        orders = np.full(len(self._centre), _ORDER_IF_EXACT)
        pending = np.flatnonzero(self._bounds.totals(1.0 * (self._bounds.width != 0)))
        previous = np.full(len(pending), np.inf)
        accepted = _ORDERS[0]
        for order in _ORDERS:
            if not len(pending):
                break
            loglik = self._logliks(pending, order)
            orders[pending] = accepted
            is_pending: Mask = np.abs(loglik - previous) > _TOLERANCE
            pending = pending[is_pending]
            previous = loglik[is_pending]
            accepted = order
        return orders, not len(pending)

    def _logliks(self, people: Integers, order: int) -> Floats:
        batches = self._batches(people, order)
        return np.concatenate(
            in_threads(lambda some: self._integral(some, order).loglik, batches, len(self._bounds.bound))
        )

    def _batches(self, people: Integers, order: int) -> list[Integers]:
        cells_each = len(_rule(order)[0]) * self._bounds.sizes[people].mean()
        return [people[block] for block in row_blocks(len(people), math.ceil(_CELLS_AT_ONCE / cells_each))]

    def _integral(self, people: Integers, order: int) -> Integral:
        unit_nodes, log_weights = _rule(order)
        bounds, rows = self._bounds.of_people(people)
        radius = self._radius[people, None]
        nodes = self._centre[people, None] + radius * unit_nodes
        terms = bounds.log_likelihood(self._ratio * nodes)
        logs = bounds.totals(terms[0]) - nodes**2 / 2 + np.log(radius) + log_weights
        peak = logs.max(axis=1, keepdims=True)
        masses = np.exp(logs - peak)
        total = masses.sum(axis=1, keepdims=True)
        return Integral(rows, bounds, nodes, masses / total, terms, (peak + np.log(total))[:, 0])

    def _log_integrand(self, nodes: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the log of each person's integrand at some nodes, its slope, and minus its curvature."""
        terms = self._bounds.log_likelihood(self._ratio * nodes)
        value, slope, hessian = map(self._bounds.totals, terms[:3])
        return value - nodes**2 / 2, -self._ratio * slope - nodes, 1 - self._ratio**2 * hessian.clip(max=0)

    def _range(self) -> Floats:
        """Return the two ends of each person's range, by Newton's method on the concave log integrand."""
        mode = np.zeros((len(self._bounds.sizes), 1))
        low, high = mode - np.inf, mode + np.inf
        for _ in range(_MOST_STEPS):
            peak, slope, information = self._log_integrand(mode)
            step = slope / information
            is_far = step * slope > 1e-4
            if not is_far.any():
                break
            low = np.where(slope > 0, mode, low)
            high = np.where(slope > 0, high, mode)
            # A step that crosses most of the known bracket may be a cycle, so bisection replaces it.
            is_safe = np.abs(step) < 0.7 * (high - low)
            mode = np.where(is_far, np.where(is_safe, mode + step, (low + high) / 2), mode)

        ends = mode + step + np.sqrt(2 * _NEGLIGIBLE / information) * [-1, 1]
        for _ in range(_MOST_STEPS):
            value, slope, _ = self._log_integrand(ends)
            excess = value - peak + _NEGLIGIBLE
            if not (np.abs(excess) > 1).any():
                break
            ends = ends - excess / slope
        return np.asarray(ends.T)


@cache
def _rule(order: int) -> tuple[Floats, Floats]:
    """Return Gauss-Hermite nodes scaled into -1 to 1, and the logs of their weights over sqrt(2 pi)."""
    nodes, weights = roots_hermitenorm(order)
    # The outer weights of a high order underflow.
    is_kept = weights > 1e-200
    nodes = nodes[is_kept]
    radius = max(nodes[-1], math.sqrt(2 * _NEGLIGIBLE))
    return nodes / radius, np.log(weights[is_kept] / radius / math.sqrt(2 * math.pi)) + nodes**2 / 2
