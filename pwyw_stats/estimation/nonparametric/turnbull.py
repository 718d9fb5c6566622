"""Turnbull's maximum likelihood distribution, for amounts that are known only to lie in brackets.

A bracket holds its lower end and not its upper, and equal ends are an exact amount. The maximum puts mass
only on cells: stretches from a lower end to an upper end with no other end between them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.inference.grouping import crossed, first_rows
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.phrases import Phrase

# Brackets that overlap at more steps than this make the information matrix large and dense.
MOST_OVERLAPS = 2_000
_TOLERANCE = 1e-10
_MOST_ROUNDS = 500
_ROUNDS_BEFORE_NEWTON = 4


class Spans(NamedTuple):
    """Brackets as ranges of cells, from `start` up to but not including `stop`. Weights sum to one."""

    start: Integers
    stop: Integers
    weights: Floats

    def probabilities(self, mass: Floats) -> Floats:
        below = np.append(0, mass.cumsum())
        # The mass of a lone cell may be too small to survive the subtraction.
        differences = below.take(self.stop) - below.take(self.start)
        return np.where(self.stop - self.start == 1, mass.take(self.start), differences)

    def loglik(self, mass: Floats) -> float:
        probabilities = self.probabilities(mass)
        return float(self.weights @ np.log(probabilities)) if probabilities.min() > 0 else -np.inf

    def scores(self, mass: Floats) -> Floats:
        """Return the gradient of the log likelihood in the distribution function at each edge of a cell."""
        ratio = self.weights / self.probabilities(mass)
        size = len(mass) + 1
        return np.asarray(np.bincount(self.stop, ratio, size) - np.bincount(self.start, ratio, size), float)

    def gains(self, mass: Floats) -> Floats:
        """Return the gradient of the log likelihood in each mass. At the maximum none is above one."""
        return -self.scores(mass).cumsum()[:-1]

    def merged(self) -> tuple["Spans", Integers]:
        """Return the distinct spans, and the position of each of these among them."""
        positions = crossed(self.start, self.stop)
        firsts = first_rows(positions)
        weights = np.asarray(np.bincount(positions, self.weights), float)
        return Spans(self.start[firsts], self.stop[firsts], weights), positions

    def on_support(self, mass: Floats) -> "Spans":
        """Return the same brackets, with only the cells that have mass numbered."""
        ranks = np.append(0, (mass > 0).cumsum())
        return Spans(ranks[self.start], ranks[self.stop], self.weights)

    def solve(self, mass: Floats, gradients: Iterable[Floats]) -> Iterator[Floats]:
        """Yield the distribution function's inverse information times each gradient, by edge of a cell."""
        from scipy.sparse import csc_array
        from scipy.sparse.linalg import splu

        start, stop, _ = self
        size = len(mass) + 1
        overlapping = (stop - start > 1) & (start > 0) & (stop < size - 1)
        if np.count_nonzero(np.bincount(start[overlapping])) > MOST_OVERLAPS:
            raise NotEstimableError(
                Phrase(
                    "The brackets overlap at more than {most:,} steps of the curve. Round the amounts.",
                    most=MOST_OVERLAPS,
                )
            )
        curvature = self.weights / self.probabilities(mass) ** 2
        indices = np.concatenate([start, stop, start, stop]), np.concatenate([start, stop, stop, start])
        entries = np.concatenate([curvature, curvature, -curvature, -curvature])
        information = csc_array((entries, indices), shape=(size, size))[1:-1, 1:-1]
        factors = splu(information, diag_pivot_thresh=0) if size > 2 else None
        for gradient in gradients:
            solved = np.zeros(size)
            if factors is not None:
                solved[1:-1] = factors.solve(gradient[1:-1])
            yield solved


@dataclass(frozen=True, eq=False)
class StepDistribution:
    """The cells that have mass, in order, by their `low` and `high` ends."""

    low: Floats
    high: Floats
    mass: Floats
    spans: Spans

    def steps(self, prices: Floats) -> Integers:
        """Return how many cells lie below each price."""
        return np.searchsorted(self.low, prices)

    def survival(self, prices: Floats) -> Floats:
        """Return the share at or above each price, with each mass at the bottom of its cell."""
        above = np.append(self.mass[::-1].cumsum()[::-1], 0)
        return np.asarray(above[self.steps(prices)] / above[0])

    @property
    def lower_bound_mean(self) -> float:
        return float(self.mass @ np.maximum(self.low, 0))

    @property
    def median(self) -> tuple[float, float]:
        """The ends of the cell that holds the median, or of two cells if each side has exactly half."""
        first, last = np.searchsorted(self.mass.cumsum(), [0.5 - 1e-9, 0.5 + 1e-9])
        return max(float(self.low[first]), 0.0), float(self.high[last])

    def unseen_gain(self, prices: Floats) -> float:
        """Return the most that the lower-bound mean could rise, had these sorted prices been asked too."""
        highest_inside = np.append(0, prices)[np.searchsorted(prices, self.high)]
        return float(self.mass @ np.maximum(highest_inside - np.maximum(self.low, 0), 0))

    def influence(self, steps: Integers) -> tuple[Floats, Integers]:
        """Return the influence on the survival at each of `steps` and, last, on the mean.

        Brackets that span the same cells share a row of it, so each bracket's row is returned too.
        """
        of_shares = (np.eye(1, len(self.mass) + 1, step)[0] for step in steps)
        of_mean = np.pad(np.diff(np.maximum(self.low, 0)), 1)
        spans, positions = self.spans.merged()
        probabilities = spans.probabilities(self.mass)
        influence = np.empty((len(probabilities), len(steps) + 1), order="F")
        gradients = chain(of_shares, [of_mean])
        for column, solved in zip(influence.T, spans.solve(self.mass, gradients), strict=True):
            column[:] = (solved.take(spans.start) - solved.take(spans.stop)) / probabilities
        return influence, positions


def distinct_brackets(low: Floats, high: Floats) -> tuple[Floats, Floats, Integers]:
    """Return the two ends of the distinct brackets, and the position of each row's among them."""
    brackets = crossed(*(np.unique(ends, return_inverse=True)[1] for ends in (low, high)))
    firsts = first_rows(brackets)
    return low[firsts], high[firsts], brackets


def fit_distribution(low: Floats, high: Floats, weights: Floats) -> StepDistribution:
    """Maximise Turnbull's (1976) likelihood. Weights are positive, and open ends are infinite."""
    ends, ranks = np.unique(np.concatenate([low, high]), return_inverse=True)
    # Three slots for each amount put upper ends first, then lower ends, then the ends of exact amounts.
    opens = 3 * ranks[: len(low)] + 1
    closes = 3 * ranks[len(low) :] + 2 * (low == high)
    kind = np.zeros(3 * len(ends), dtype=np.int8)
    kind[opens], kind[closes] = 1, -1
    slots = np.flatnonzero(kind)
    cells = np.flatnonzero(np.diff(kind[slots]) == -2)
    starts, stops = slots[cells], slots[cells + 1]
    cells_below = np.bincount(starts + 1, minlength=len(kind)).cumsum()
    spans = Spans(cells_below[opens], cells_below[closes], weights / weights.sum())
    mass = _maximise(spans.merged()[0], len(cells), 1e-7 * spans.weights.min())
    held = mass > 0
    return StepDistribution(
        ends[starts[held] // 3], ends[stops[held] // 3], mass[held], spans.on_support(mass)
    )


def _maximise(spans: Spans, n_cells: int, least_mass: float) -> Floats:
    """Return the masses that maximise the likelihood, by the hybrid algorithm of Wellner and Zhan (1997).

    EM alone converges slowly. Isotonic steps find which cells have mass, and Newton's steps finish.
    """
    mass: Floats = np.full(n_cells, 1 / n_cells)
    for round_ in range(_MOST_ROUNDS):
        mass = mass * spans.gains(mass)
        # Where two prices tie exactly, rounding must not decide whether they are pooled.
        mass[mass < least_mass] = 0
        mass /= mass.sum()
        if spans.gains(mass).max() < 1 + _TOLERANCE * max(1, n_cells / 1000):
            return mass
        mass = _line_search(spans, mass, _isotonic_step(spans, mass))
        if round_ >= _ROUNDS_BEFORE_NEWTON:
            mass = _line_search(spans, mass, _newton_step(spans, mass))
    raise NotEstimableError(
        Phrase("Turnbull's estimate did not converge. Round the amounts, or trim the weights.")
    )


def _isotonic_step(spans: Spans, mass: Floats) -> Floats:
    """Return Newton's step with a diagonal Hessian, projected so that no mass is negative."""
    from scipy.optimize import isotonic_regression

    terms = spans.weights / spans.probabilities(mass) ** 2
    size = len(mass) + 1
    curvature = (np.bincount(spans.start, terms, size) + np.bincount(spans.stop, terms, size))[1:-1]
    target = mass.cumsum()[:-1] + spans.scores(mass)[1:-1] / curvature
    below = isotonic_regression(target, weights=curvature).x.clip(0, 1)
    return np.diff(below, prepend=0, append=1) - mass


def _newton_step(spans: Spans, mass: Floats) -> Floats:
    held = mass > 0
    reduced, _ = spans.on_support(mass).merged()
    step = np.zeros(len(mass))
    step[held] = np.diff(next(reduced.solve(mass[held], [reduced.scores(mass[held])])))
    return step


def _line_search(spans: Spans, mass: Floats, step: Floats) -> Floats:
    """Halve the step until the likelihood does not fall, and return the new masses."""
    least = spans.loglik(mass) - 1e-14
    for halvings in range(20):
        moved: Floats = np.maximum(mass + step / 2**halvings, 0)
        moved /= moved.sum()
        if spans.loglik(moved) >= least:
            return moved
    return mass
