"""The studentised permutation test of a contrast of arms, and an interval that agrees with it.

The test is exact if the arms change nobody's answer. Because it is studentised, it also holds in large
samples if they change the spread but not the mean (Janssen 1997; Chung and Romano 2013; Wu and Ding 2021).

The draws cross 100 orders of the units with 100 assignments of arms to their places, so that matrix products
give the arms' totals. Any two draws are independent, so the p-value has the variance that wholly independent
draws would give it. The sample itself is one of the pairs, and all pairs are exchangeable under the null
hypothesis, so the test stays exact.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from pwyw_stats.inference.grouping import crossed, first_rows, renumbered
from pwyw_stats.inference.intervals import critical_t, two_sided_p
from pwyw_stats.linalg.arrays import Floats, Integers, Mask, row_blocks

_MOST_ORDERS, _FEWEST_ORDERS = 100, 40
# Large designs get fewer draws, so that the totals of all draws stay near this number.
_MOST_COST = 30_000_000
_UNITS_PER_TOTAL = 10
# A batch has about so many totals, and so many places of each block, which keeps it in the cache.
_BATCH_COST, _BATCH_PLACES = 40_000, 256
# With shared clusters, a batch has at most so many totals, and so many places.
_MOST_CLUSTERED, _CLUSTERED_PLACES = 200_000, 2048
_TIE = 1e-8
# The t test is unsafe with fewer degrees of freedom, or if the estimate has more skewness or excess kurtosis.
_FEWEST_DF = 29
_MOST_SKEWNESS = 0.1
_MOST_KURTOSIS = 0.05
# With fewer possible assignments, the permutation test is too coarse to serve as a default.
_FEWEST_ASSIGNMENTS = 200

_Arms = NDArray[np.int8]
# Some blocks, the means of their cells, and the variance that the spread within cells gives the contrast.
_Moments = Iterator[tuple[slice, Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Reassignment:
    """The units that were assigned to arms, in blocks that are numbered by their size.

    Every block holds every arm of the `contrast`. `clusters` is given if some hold several units.
    A draw puts the units in places, which are sorted by block.
    """

    contrast: Floats
    arms: _Arms
    blocks: Integers
    weights: Floats
    clusters: Integers | None

    @classmethod
    def of(
        cls, contrast: Floats, arms: Integers, blocks: Integers, weights: Floats, clusters: Integers | None
    ) -> Self:
        """Return the shuffle of units with these arms, blocks, weights and clusters."""
        arms = (np.cumsum(contrast != 0) - 1).astype(np.int8).take(arms)
        sizes = np.bincount(blocks)
        ranks = sizes.argsort(kind="stable").argsort() - np.count_nonzero(sizes == 0)
        shared = renumbered(clusters) if clusters is not None and np.bincount(clusters).max() > 1 else None
        return cls(contrast[contrast != 0], arms, ranks.take(blocks), weights, shared)

    @cached_property
    def own_order(self) -> Integers:
        """The units in their own places, by block and then by arm."""
        return np.lexsort((self.arms, self.blocks))

    @cached_property
    def counts(self) -> Integers:
        """The number of units, with a row for each block and a column for each arm."""
        n_arms = len(self.contrast)
        return np.bincount(self.blocks * n_arms + self.arms).reshape(-1, n_arms)

    @cached_property
    def n_assignments(self) -> int:
        """The number of ways to assign the arms, up to a billion."""
        logs = gammaln(self.counts.sum(axis=1) + 1).sum() - gammaln(self.counts + 1).sum()
        return round(math.exp(min(logs, math.log(1e9))))

    @cached_property
    def shares(self) -> Floats:
        """The share of each block in the estimate."""
        totals = np.bincount(self.blocks, self.weights)
        return np.asarray(totals / totals.sum())

    def loading_moment(self, power: int) -> float:
        """Return the sum of a power of the units' weights in the estimate, whose squares sum to one."""
        loadings = np.outer(self.shares, self.contrast) / self.counts
        loadings /= np.sqrt(np.sum(self.counts * loadings**2))
        return float(np.sum(self.counts * loadings**power))

    def draws(self, outcomes: Floats, seed: int) -> Iterator[tuple[Floats, Floats]]:
        """Yield batches of the `estimates` under random assignment, starting with the sample's own."""
        n_units = len(self.arms)
        n_totals = len(self._pieces[1]) * len(self.contrast)
        affordable = math.sqrt(_MOST_COST / max(n_totals, n_units / _UNITS_PER_TOTAL))
        # A multiple of 20 puts a whole number of draws in each tail of the usual levels.
        count = min(max(20 * math.ceil(affordable / 20), _FEWEST_ORDERS), _MOST_ORDERS)
        rng = np.random.default_rng(seed)
        assignments = self.arms.take(self._orders(rng, count))
        orders = self._orders(rng, count)
        # Clusters tie the blocks together, so that only the draws can be split to limit the memory.
        fitting = math.isqrt(_MOST_CLUSTERED // n_totals)
        batches = row_blocks(count, count if self.clusters is None else max(fitting, 2))
        for some, others in product(batches, batches):
            yield self.estimates(outcomes, assignments[some], orders[others])

    def estimates(self, outcomes: Floats, assignments: _Arms, orders: Integers) -> tuple[Floats, Floats]:
        """Return the contrast and its standard error, with a row for each row of `outcomes`.

        There is a column for each pair of an assignment of arms to places, and an order of units in them.
        """
        moments = self._independent_moments if self.clusters is None else self._clustered_moments
        # The variance of small blocks is their weighted sum of squares about the estimate.
        factors = np.divide(self.shares**2, 1 - self.shares, out=0 * self.shares, where=self._is_small)
        estimates, sums, squares = np.zeros((3, len(outcomes), len(assignments) * len(orders)))
        for blocks, means, within in moments(outcomes, assignments, orders):
            by_block = self.contrast @ means
            estimates += self.shares[blocks] @ by_block
            squares += within
            if factors[blocks].any():
                sums += factors[blocks] @ by_block
                squares += factors[blocks] @ by_block**2
        variances = squares - estimates * (2 * sums - estimates * factors.sum())
        return estimates, np.sqrt(np.maximum(variances, 0))

    def _independent_moments(self, outcomes: Floats, assignments: _Arms, orders: Integers) -> _Moments:
        """Yield the moments of a few blocks at a time, if no units share a cluster.

        This takes a quarter of the time of `_clustered_moments`, and with blocks half of that again if the
        weights are equal.
        """
        is_weighted = np.ptp(self.weights) > 0
        values = np.array([outcomes, outcomes**2])
        if is_weighted:
            powers = np.concatenate([np.ones_like(values[:1]), values])
            values = np.concatenate([self.weights * powers[:2], self.weights**2 * powers])
        for blocks, totals in self._cell_totals(values, assignments, orders):
            factors = self._cell_factors[blocks] ** 2
            if is_weighted:
                weights, sums, *squared = totals
                means = sums / weights
                squares = (squared[2] - means * (2 * squared[1] - means * squared[0])) / weights**2
            else:
                means = totals[0] * (1 / self.counts[blocks, :, None])
                squares = totals[1] - totals[0] * means
                factors /= self.counts[blocks] ** 2
            yield blocks, means, factors.ravel() @ squares.reshape(len(outcomes), factors.size, -1)

    def _clustered_moments(self, outcomes: Floats, assignments: _Arms, orders: Integers) -> _Moments:
        """Yield the moments of all blocks, where each cluster's scores are summed before they are squared."""
        assert self.clusters is not None
        firsts = self._pieces[1]
        values = self.weights * np.vstack([np.ones(len(self.arms)), outcomes])
        by_piece = self._piece_totals(values, assignments, orders)
        blocks = self.blocks[firsts]
        by_block = _totals(by_piece, blocks)
        means = by_block[:, 1:] / by_block[:, :1]
        factors = self._cell_factors[:, None, :, None] / by_block[:, :1]
        scores = factors[blocks] * (by_piece[:, 1:] - means[blocks] * by_piece[:, :1])
        by_cluster = _totals(scores.sum(axis=2), self.clusters[firsts])
        yield slice(None), means.swapaxes(0, 1), np.sum(by_cluster**2, axis=0)

    def _orders(self, rng: np.random.Generator, count: int) -> Integers:
        """Return the units' own order, and then random permutations within blocks, one to a row."""
        orders = np.tile(self.own_order, (count, 1))
        for _, in_blocks in self._in_blocks(orders[1:], len(self.counts)):
            rng.permuted(in_blocks, axis=-1, out=in_blocks)
        return orders

    def _cell_totals(
        self, values: Floats, assignments: _Arms, orders: Integers
    ) -> Iterator[tuple[slice, Floats]]:
        """Yield some blocks, and the totals of the units' `values` in them by block, arm and draw."""
        arms = np.arange(1, len(self.contrast), dtype=np.int8)[:, None, None, None]
        n_draws = len(assignments) * len(orders)
        most = max(_BATCH_COST // (len(self.contrast) * n_draws), 1)
        batches = zip(self._in_blocks(assignments, most), self._in_blocks(orders, most), strict=True)
        for (blocks, assigned), (_, units) in batches:
            by_block = values.take(units[:, 0], axis=-1).sum(axis=-1)
            totals = np.empty((*by_block.shape, len(self.contrast) * len(assignments), len(orders)))
            others = totals[..., len(assignments) :, :]
            for places in row_blocks(units.shape[-1], _BATCH_PLACES):
                indicators = np.concatenate(assigned[..., places] == arms, axis=1, dtype=float)
                placed = values.take(units[..., places], axis=-1).mT
                if places.start:
                    others += indicators @ placed
                else:
                    np.matmul(indicators, placed, out=others)
            # The first arm has what the others leave.
            by_arm = totals.reshape(*by_block.shape, -1, n_draws)
            first, *rest = np.moveaxis(by_arm, -2, 0)
            np.subtract(by_block[..., None], reduce(np.add, rest), out=first)
            yield blocks, by_arm

    def _piece_totals(self, values: Floats, assignments: _Arms, orders: Integers) -> Floats:
        """Sum the rows of `values` into an array that is indexed by piece, row, arm and draw."""
        from scipy.sparse import csc_array

        pieces, firsts = self._pieces
        width = len(values)
        by_unit = values.T.copy()
        arms = np.arange(len(self.contrast))[:, None]
        shape = len(orders), len(firsts), width, len(arms), len(assignments)
        # The sparse matrix has a column for each place, and a row for each order, piece and row of values.
        targets = width * pieces[:, None] + np.arange(width)
        offsets = width * len(firsts) * np.arange(len(orders))[:, None]
        totals = np.zeros((math.prod(shape[:3]), math.prod(shape[3:])))
        for places in row_blocks(len(pieces), _CLUSTERED_PLACES):
            units = orders[:, places].T
            rows = targets.take(units, axis=0) + offsets
            starts = np.arange(0, rows.size + 1, rows[0].size)
            entries = by_unit.take(units, axis=0).ravel(), rows.ravel(), starts
            indicators = (assignments[:, places].T[:, None] == arms).reshape(len(units), -1).astype(float)
            totals += csc_array(entries, shape=(len(totals), len(units))) @ indicators
        return np.moveaxis(totals.reshape(shape), 0, -1).reshape(*shape[1:4], -1)

    @cached_property
    def _pieces(self) -> tuple[Integers, Integers]:
        """A code for each part of a cluster that lies in one block, and the first unit of each part."""
        pieces = self.blocks if self.clusters is None else crossed(self.clusters, self.blocks)
        return pieces, first_rows(pieces)

    def _in_blocks(self, rows: NDArray[Any], most: int) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Yield up to `most` blocks of one size, and a view of the `rows` by block, row and place in it."""
        sizes = self.counts.sum(axis=1)
        block = place = 0
        while block < len(sizes):
            size = sizes[block]
            count = min(int(sizes.searchsorted(size, "right")) - block, most)
            view = rows[:, place : place + count * size].reshape(-1, count, size).swapaxes(0, 1)
            yield slice(block, block + count), view
            block += count
            place += count * size

    @cached_property
    def _is_small(self) -> Mask:
        return np.asarray(self.counts.min(axis=1) < 2)

    @cached_property
    def _cell_factors(self) -> Floats:
        """The weight of each cell's mean in the estimate, with Bessel's correction, or 0 in a small block."""
        bessel = np.sqrt(self.counts / np.maximum(self.counts - 1, 1)) * ~self._is_small[:, None]
        return np.asarray(np.outer(self.shares, self.contrast) * bessel)


def _totals(values: Floats, groups: Integers) -> Floats:
    """Sum an array along its first axis within each group."""
    from scipy.sparse import csc_array

    members = csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)))
    return np.asarray(members @ values.reshape(len(groups), -1)).reshape(-1, *values.shape[1:])


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """A test that a contrast is zero, given each unit's `residuals`.

    `least_error` is the estimate's own standard error where that allows for more than the shuffle does,
    such as the slopes of covariates. Otherwise it is negligible.
    `rates` are the arms' means of a 0/1 outcome.
    """

    shuffle: Reassignment
    estimate: float
    residuals: Floats
    least_error: float
    df: float
    rates: Floats | None
    seed: int

    def is_needed(self) -> bool:
        """Return whether the t test is unsafe, by the leading terms of the estimate's Edgeworth expansion."""
        deviations = self.residuals * self.shuffle.weights
        if self.shuffle.n_assignments < _FEWEST_ASSIGNMENTS or not deviations.any():
            return False
        squares = deviations**2
        variance = squares.mean()
        skewness = squares @ deviations / len(squares) / variance**1.5 * self.shuffle.loading_moment(3)
        concentration = self.shuffle.loading_moment(4)
        fourth_moment = squares @ squares / len(squares) / variance**2 * concentration
        if abs(skewness) > _MOST_SKEWNESS or fourth_moment - 3 * concentration > _MOST_KURTOSIS:
            return True
        # Shuffles among large clusters give each a normal total, which the t test assumes anyway.
        clusters = self.shuffle.clusters
        has_normal_totals = clusters is not None and (clusters.max() + 1) * fourth_moment < _MOST_KURTOSIS
        return bool(self.df < _FEWEST_DF and not has_normal_totals)

    @property
    def _needs_t_test(self) -> bool:
        """Whether the t test must reject too.

        Shuffles that split clusters spread each arm over them all, and so cannot show that few hold it.
        """
        return self.shuffle.clusters is not None

    @property
    def p_value(self) -> float:
        """Twice the smaller tail, in which the sample itself counts as one draw."""
        draws = self._draws[0]
        statistic = self.estimate / self._std_error
        tail = min(np.sum(draws >= statistic - _TIE), np.sum(draws <= statistic + _TIE))
        p_value = min(2 * max(float(tail + 1) / (len(draws) + 1), 1 / self.shuffle.n_assignments), 1.0)
        if self._needs_t_test:
            return max(p_value, float(two_sided_p(np.array(statistic), self.df)))
        return p_value

    def interval(self, level: float) -> tuple[float, float]:
        """Return an interval that holds zero exactly if the test accepts it.

        Shuffles show neither an effect on the spread, nor what an arm without events might have held.
        So the interval spans those from the shuffles, the t distribution, and Agresti and Caffo's method.
        """
        critical = float(critical_t(level, self.df))
        tail = (1 - level) / 2 + 1e-12
        rank = int(tail * (self._draws.shape[1] + 1))
        if not rank or tail * self.shuffle.n_assignments < 1:
            return -math.inf, math.inf
        quantiles = self._draws[:, [-rank, rank - 1]] + [_TIE, -_TIE]
        under_null, under_estimate = self.estimate - quantiles * self._std_error
        margins = critical * np.array([-1, 1])
        by_t = self.estimate + margins * self._std_error
        if self._needs_t_test:
            under_null = np.array([min(under_null[0], by_t[0]), max(under_null[1], by_t[1])])
        added = self._added_answers()
        limits = [self.estimate + added.sum() + margins * np.sqrt(self._std_error**2 + np.sum(added**2))]
        if self.rates is None:
            limits += [under_null, under_estimate, by_t]
        low = min(np.min(limits), self.estimate)
        high = max(np.max(limits), self.estimate)
        # Zero has an exact test, which has the last word on it.
        if (low > 0) != (under_null[0] > 0):
            low = under_null[0]
        if (high < 0) != (under_null[1] < 0):
            high = under_null[1]
        return float(low), float(high)

    def _added_answers(self) -> Floats:
        """Return how far a failure and a success in each arm move the estimate (Agresti and Caffo 2000).

        For amounts, these are the two values of the distribution with the residuals' variance and skewness.
        """
        arms, weights = self.shuffle.arms, self.shuffle.weights
        sizes = np.bincount(arms, weights) ** 2 / np.bincount(arms, weights**2)
        if self.rates is None:
            variance = np.mean(self.residuals**2)
            midpoint = np.mean(self.residuals**2 * self.residuals) / (2 * variance or 1)
            deviations = midpoint + np.sqrt(midpoint**2 + variance) * np.array([[-1], [1]])
        else:
            deviations = np.array([-self.rates, 1 - self.rates])
        return np.asarray(deviations * self.shuffle.contrast / (sizes + 2))

    @cached_property
    def _under_null(self) -> Floats:
        """The answers with this contrast's effect left in, and all other differences of arms taken out."""
        contrast = self.shuffle.contrast
        return self.residuals + self.estimate * contrast[self.shuffle.arms] / (contrast @ contrast)

    @cached_property
    def _std_error(self) -> float:
        order = self.shuffle.own_order[None]
        _, std_error = self.shuffle.estimates(self.residuals[None], self.shuffle.arms[order], order)
        return max(std_error.item(), self.least_error)

    @cached_property
    def _draws(self) -> Floats:
        """The sorted t statistics of the shuffles: of the answers in row 0, and of the residuals in row 1."""
        outcomes = np.array([self._under_null, self.residuals])
        estimates, std_errors = np.concatenate(list(self.shuffle.draws(outcomes, self.seed)), axis=-1)
        statistics = estimates / np.maximum(std_errors, _TIE * self._std_error)
        return np.sort(statistics[:, 1:])
