"""The sampling design, which turns any estimator's scores into a covariance matrix.

Every standard error that allows for weights, clusters or strata is made here. Estimators only supply scores.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from pwyw_stats.inference.influence import Influence
from pwyw_stats.inference.scores import ScoreBlock, outer_product_sum, totals_by_cluster
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.linalg.regressors import Regressors

FEWEST_CLUSTERS = 4
# The sandwich is too small with fewer clusters than this, or with sizes so unequal that they count for fewer.
_MANY_CLUSTERS = 40
_MANY_EFFECTIVE_CLUSTERS = 20
_MOST_REPLICATES = 200
# From this many effective units, the t distribution is replaced by the normal one, as in other programs.
MANY_UNITS = 50
# The degrees of freedom assume this correlation within clusters, so that large clusters count for more.
_WORKING_CORRELATION = 0.1
# A two-way variance that would be negative is raised to this share of the sum of the one-way variances.
_TWO_WAY_FLOOR = 0.25

# A function that sums the scores in groups, given each row's group and the number of groups.
_Totals = Callable[[Integers, int], Floats]


class Strata(NamedTuple):
    """Each row's stratum, and the number of sampling units that were drawn in each stratum."""

    codes: Integers
    sizes: Integers


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """How the rows of a sample were drawn.

    The sampling units are the clusters or, without clusters, the rows. `clusters` has a code for each row,
    from 0 to `n_clusters` - 1. In a `domain`, some of those clusters may have no rows.
    Each unit lies in one of the `strata`. With two-way clusters, `crossed` is the design of the second way.
    """

    weights: Floats
    clusters: Integers | None = None
    n_clusters: int = 0
    strata: Strata | None = None
    crossed: "SamplingDesign | None" = None

    @classmethod
    def of(cls, weights: Floats, clusters: Integers | None = None) -> Self:
        """Build a design from whole-number cluster codes, which are renumbered so that none is skipped."""
        if clusters is None:
            return cls(weights)
        is_present = np.bincount(clusters) > 0
        codes = np.cumsum(is_present) - 1
        return cls(weights, codes.take(clusters), int(is_present.sum()))

    @property
    def is_clustered(self) -> bool:
        return self.clusters is not None

    @property
    def is_simple(self) -> bool:
        """Whether the rows were drawn independently, with neither clusters nor strata."""
        return self.clusters is None and self.strata is None

    @property
    def has_jackknife(self) -> bool:
        """Whether leaving out each sampling unit in turn estimates the variance under this design."""
        return self.strata is None and self.crossed is None

    @property
    def ways(self) -> tuple["SamplingDesign", ...]:
        """The design of each way of clustering."""
        return (self,) if self.crossed is None else (replace(self, crossed=None), self.crossed)

    @cached_property
    def units(self) -> Integers:
        """The sampling unit of each row."""
        return np.arange(len(self.weights)) if self.clusters is None else self.clusters

    @property
    def n_units(self) -> int:
        return len(self.weights) if self.clusters is None else self.n_clusters

    @property
    def unit_strata(self) -> Integers:
        """The stratum of each sampling unit. A unit without rows is put in the first."""
        codes = np.zeros(self.n_units, np.intp)
        codes[self.units] = self.strata.codes if self.strata else 0
        return codes

    def count_units(self, rows: Mask | Integers) -> int:
        """Return the number of sampling units that hold any of these rows; of two ways, the smaller."""
        return min(int(np.count_nonzero(np.bincount(way.units[rows]))) for way in self.ways)

    def domain(self, rows: Mask | Integers) -> Self:
        """Return the design of a subpopulation, in which clusters without any of these rows still count."""
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return replace(
            self,
            weights=self.weights[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
            strata=self.strata and Strata(self.strata.codes[rows], self.strata.sizes),
            crossed=self.crossed and self.crossed.domain(rows),
        )

    def subset(self, rows: Mask | Integers) -> Self:
        """Return the design of a sample that consists of these rows alone. Strata keep their sizes."""
        domain = self.domain(rows)
        crossed = self.crossed and self.crossed.subset(rows)
        return replace(self.of(domain.weights, domain.clusters), strata=domain.strata, crossed=crossed)

    def totals(self, values: Floats) -> Floats:
        """Sum a matrix with a row for each row of the sample within each sampling unit."""
        return values if self.clusters is None else _group_totals(values, self.clusters, self.n_clusters)

    def covariance(self, influence: Floats) -> Floats:
        """Return the covariance of the column sums of `influence`, which has a row for each row.

        This is the sandwich estimator (White 1980; Liang and Zeger 1986). Its small-sample factor is
        G / (G - 1) with G clusters, and 1 in a simple design.
        """
        if self.clusters is not None:
            return self._between_units(partial(_group_totals, influence))
        return _within_strata(influence, *self.strata) if self.strata else influence.T @ influence

    def covariance_of_scores(self, blocks: Sequence[ScoreBlock]) -> Floats:
        """Return the `covariance` of blocks of scores, without forming a matrix of the scores."""
        if self.is_simple:
            return outer_product_sum(blocks)
        return self._between_units(partial(totals_by_cluster, blocks))

    def sandwich(self, influence: Influence) -> Floats:
        """Return the robust covariance matrix of an estimator's parameters."""
        if self.crossed is None:
            return influence.loadings @ self.covariance_of_scores(influence.scores) @ influence.loadings.T
        # A repair of the two-way covariance must not depend on how the estimator splits its scores.
        to_axes, loadings = influence.axes()
        meat = self._between_units(lambda *groups: totals_by_cluster(influence.scores, *groups) @ to_axes)
        return loadings @ meat @ loadings.T

    def degrees_of_freedom(self, loadings: Floats) -> Floats:
        """Return the degrees of freedom of estimates that weight the rows by each column of `loadings`.

        They are the effective number of units, less one (Carter, Schnepel and Steigerwald 2017).
        Strata use up a share of them, and of two ways of clustering the one with fewer decides.
        """
        if self.crossed:
            return np.minimum(*(way.degrees_of_freedom(loadings) for way in self.ways))
        effective = np.empty(loadings.shape[1])
        # A column at a time stays in the processor's cache.
        for position, column in enumerate(loadings.T[:, :, None]):
            variances = self.totals(column**2) + _WORKING_CORRELATION * self.totals(column) ** 2
            effective[position] = _effective_number(variances)[0]
        if self.strata:
            n_drawn = self.strata.sizes.sum()
            n_means = max(np.count_nonzero(self.strata.sizes > 1), 1)
            effective = 1 + (effective - 1) * (n_drawn - n_means) / max(n_drawn - 1, 1)
        return degrees_of_freedom_of(effective)

    def needs_jackknife(self, observed: Mask) -> bool:
        """Return whether the clusters, or those with `observed` rows, are too few for the sandwich."""
        if not (self.has_jackknife and 0 < self.n_clusters <= _MOST_REPLICATES):
            return False
        sizes = self.totals(np.array([self.weights, self.weights * observed]).T)
        if np.count_nonzero(sizes[:, 1]) < _MANY_CLUSTERS:
            return True
        return bool(_effective_number(sizes).min() < _MANY_EFFECTIVE_CLUSTERS)

    def replicates(self) -> Iterator[Floats]:
        """Yield the jackknife's multipliers of the weights. Each replicate leaves out one sampling unit."""
        for unit in range(self.n_units):
            yield (self.units != unit).astype(float)

    def jackknife_covariance(self, deviations: Floats) -> Floats:
        """Return the CV3 covariance (MacKinnon, Nielsen and Webb 2023).

        `deviations` has a row for each of the `replicates`: its estimates, less those of the whole sample.
        """
        return deviations.T @ deviations * (self.n_units - 1) / self.n_units

    def _between_units(self, totals_by: _Totals) -> Floats:
        if self.crossed:
            return self._two_way(totals_by, self.crossed)
        totals = totals_by(self.units, self.n_units)
        if self.strata:
            return _within_strata(totals, self.unit_strata, self.strata.sizes)
        return totals.T @ totals * self.n_units / (self.n_units - 1)

    def _two_way(self, totals_by: _Totals, crossed: "SamplingDesign") -> Floats:
        """Add the two one-way covariances, less their overlap (Cameron, Gelbach and Miller 2011)."""
        _, cells = np.unique(self.units * crossed.n_units + crossed.units, return_inverse=True)
        one_way = np.add(*(way._between_units(totals_by) for way in self.ways))
        in_cells = totals_by(cells, int(cells.max()) + 1)
        overlap = in_cells.T @ in_cells * len(in_cells) / max(len(in_cells) - 1, 1)
        return _positive_semidefinite(one_way - overlap, one_way)


def _within_strata(totals: Floats, strata: Integers, sizes: Integers) -> Floats:
    """Return the covariance of a sum of units' totals, drawn with replacement in each stratum (Binder 1983).

    A stratum of one unit is centred at zero, the mean score of the whole sample, which is conservative.
    """
    has_several = sizes > 1
    factors = np.where(has_several, sizes / np.maximum(sizes - 1, 1), 1)
    sums = _group_totals(totals, strata, len(sizes))[has_several]
    squares = Regressors.of(totals).cross(factors[strata])
    covariance = squares - sums.T / (sizes[has_several] - 1) @ sums
    # Rounding error must not leave a negative variance where the strata explain everything.
    varies = covariance.diagonal() > 1e-12 * squares.diagonal()
    return np.asarray(covariance * np.outer(varies, varies))


def _positive_semidefinite(two_way: Floats, one_way: Floats) -> Floats:
    """Repair a two-way covariance that has a negative variance in some direction.

    The directions are measured against the sum of the `one_way` covariances, so units do not matter.
    """
    if not np.isfinite(one_way).all():
        return two_way
    scale = np.sqrt(np.where(one_way.diagonal() > 0, one_way.diagonal(), 1))
    variances, axes = np.linalg.eigh(one_way / np.outer(scale, scale))
    kept = variances > 1e-10
    whitening = axes[:, kept] / np.sqrt(variances[kept]) / scale[:, None]
    shares, directions = np.linalg.eigh(whitening.T @ two_way @ whitening)
    if (shares >= _TWO_WAY_FLOOR).all():
        return two_way
    root = one_way @ whitening @ directions
    return np.asarray(root * np.maximum(shares, _TWO_WAY_FLOOR) @ root.T)


def _group_totals(values: Floats, groups: Integers, n_groups: int) -> Floats:
    return np.column_stack([np.bincount(groups, column, n_groups) for column in values.T])


def degrees_of_freedom_of(effective_units: Floats) -> Floats:
    """Return one fewer than the effective number of units, or infinity if the units are many."""
    # Rounding error must not turn 50 equal units into 49.99.
    is_few = effective_units.round(9) < MANY_UNITS
    return np.where(is_few, np.maximum(effective_units - 1, 1), np.inf)


def _effective_number(sizes: Floats) -> Floats:
    """Return, for each column, the number of equal units that would be as concentrated (Kish 1965)."""
    return np.asarray(sizes.sum(axis=0) ** 2 / (sizes**2).sum(axis=0)).round(9)
