"""Least squares on the arms, covariates and blocks of an experiment, with the error of each contrast."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pwyw_stats.errors import CollinearityError, NotEstimableError
from pwyw_stats.estimation.nonparametric.randomization import Randomization
from pwyw_stats.inference.blocks import BlockedSample
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.inference.grouping import Grouping, rows_by_code, selection, table_of, within
from pwyw_stats.inference.intervals import TidyEstimate
from pwyw_stats.inference.permutation import PermutationTest, Reassignment
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.linalg.orthonormal import orthonormal_basis
from pwyw_stats.linalg.regressors import Regressors, least_squares
from pwyw_stats.linalg.row_forms import squared_lengths
from pwyw_stats.phrases import Phrase

ROUNDING = 1e-11
_SLIGHT_LEVERAGE = 0.05
_FEWEST_RESIDUALS = 10
# An arm in fewer clusters needs the jackknife, however many the other arms have.
_FEWEST_CLUSTERS_IN_AN_ARM = 10


@dataclass(frozen=True, eq=False)
class Effect(Estimate):
    """An effect, which a `permutation` test may judge. A function of effects has the t test."""

    permutation: PermutationTest | None = None

    @property
    def test(self) -> str:
        """The test that gives the p-value and the interval: "t" or "permutation"."""
        return "t" if self.permutation is None else "permutation"

    def tidy(self, level: float) -> TidyEstimate:
        if self.permutation is None:
            return super().tidy(level)
        return TidyEstimate(
            self.value, self.std_error, self.permutation.p_value, *self.permutation.interval(level)
        )

    def transformed(self, *args: Any, **kwargs: Any) -> Self:
        return replace(super().transformed(*args, **kwargs), permutation=None)

    def _combined(self, *args: Any, **kwargs: Any) -> Self:
        return replace(super()._combined(*args, **kwargs), permutation=None)


class ArmRegression:
    """The part of estimating contrasts that is the same for every outcome of some `rows`.

    Each row of `contrasts` has a weight for every arm, and sums to zero. Each block counts by its size,
    whatever its chance of treatment, so the effects are averages over people.
    """

    def __init__(self, assignment: Randomization, rows: slice | Integers, contrasts: Floats) -> None:
        self._assignment = assignment
        self._rows = rows
        self._contrasts = contrasts
        self._positions = None if isinstance(rows, slice) else rows
        self._design = assignment.design if isinstance(rows, slice) else assignment.design.domain(rows)
        self._arms = assignment.arms[rows]
        self._blocks = assignment.block_codes[rows]
        self._units = Grouping(assignment.units_in_blocks[rows])
        self._unit_arms = self._units.first(self._arms)
        self._unit_blocks = self._units.first(self._blocks)
        self._needs_jackknife = self._has_few_clusters()
        self._weights = assignment.weights if isinstance(rows, slice) else assignment.balancing_weights(rows)
        self._columns, to_arms = self._orthonormal_regressors()
        self._to_effects = to_arms @ contrasts[:, 1:].T
        self._loadings = self._columns @ self._to_effects
        self._loadings *= self._weights[:, None]

    def effects(self, y: Floats) -> tuple[Effect, ...]:
        """Estimate the contrasts of an outcome that has a value for each of the rows."""
        shifted = y - y[0]
        noise = ROUNDING * max(shifted.max(), -shifted.min())
        if self._assignment.blocks is not None:
            within(shifted[:, None], self._blocks, self._weights, overwrite=True)
        bread = np.eye(self._columns.width)
        coefficients, residuals = least_squares(self._columns, shifted, self._weights, bread)
        values = coefficients @ self._to_effects
        for array in (values, residuals):
            array[np.abs(array) <= noise] = 0
        with_errors = self._unblocked if self._assignment.blocks is None else self._blocked
        effects = with_errors(values, residuals)
        return tuple(effects if self._assignment.inference == "wald" else self._tested(effects, y, residuals))

    def _has_few_clusters(self) -> bool:
        """Return whether any arm has few clusters. Raise an error if one can have no standard error."""
        design = self._assignment.design
        has_few = False
        for arm, name in enumerate(self._assignment.names):
            is_in_arm = self._arms == arm
            if np.count_nonzero(is_in_arm) < 2:
                raise NotEstimableError(Phrase("There are fewer than 2 answers where {name}.", name=name))
            if not design.is_clustered:
                continue
            n_clusters = self._design.count_units(np.flatnonzero(is_in_arm))
            if n_clusters == 1:
                raise NotEstimableError(
                    Phrase("Every answer where {name} comes from one cluster.", name=name)
                )
            observed = np.zeros(len(design.weights), dtype=bool)
            observed[self._rows] = is_in_arm
            has_few = has_few or n_clusters < _FEWEST_CLUSTERS_IN_AN_ARM or design.needs_jackknife(observed)
        return has_few and design.has_jackknife

    def _dummies(self, arms: Integers) -> Floats:
        """Return a column of indicators for each arm but the reference."""
        return np.asarray(arms == np.arange(1, len(self._assignment.names))[:, None], float).T

    def _orthonormal_regressors(self) -> tuple[Regressors, Floats]:
        """Return orthonormal regressors, and the matrix that turns their coefficients into the effects."""
        assignment = self._assignment
        n_rows = len(self._arms)
        n_effects = len(assignment.names) - 1
        matrix = np.empty((n_rows, 1 + assignment.covariates.shape[1] + n_effects), order="F")
        matrix[:, 0] = 1
        for column, values in zip(matrix.T[1:], assignment.covariates.T, strict=False):
            column[:] = values[self._rows]
        matrix[:, -n_effects:] = self._dummies(self._arms)
        n_blocks = 1
        if assignment.blocks is not None:
            within(matrix[:, 1:], self._blocks, self._weights, overwrite=True)
            n_blocks = int(np.count_nonzero(np.bincount(self._unit_blocks)))
        basis = orthonormal_basis(matrix)
        if basis.redundant[-n_effects:].any():
            causes = "covariates" if assignment.blocks is None else "blocks and covariates"
            raise CollinearityError(
                f"The {causes} determine the treatment arm, so the treatment effect cannot be estimated."
            )
        n_coefficients = basis.regressors.width + n_blocks - 1
        if n_rows - n_coefficients < min(basis.regressors.width, _FEWEST_RESIDUALS):
            raise NotEstimableError(
                Phrase(
                    "There are too few answers ({number:,}) to estimate {n_coefficients:,} coefficients.",
                    number=n_rows,
                    n_coefficients=n_coefficients,
                )
            )
        whitening = np.linalg.inv(np.linalg.cholesky(basis.gram(self._weights))).T
        return basis.regressors.times(whitening), (basis.to_terms[-n_effects:] @ whitening).T

    def _unblocked(self, values: Floats, residuals: Floats) -> Iterator[Effect]:
        """Yield the effects with the sampling error of a design without blocks."""
        replicates: Any = [None] * len(values)
        if self._needs_jackknife:
            scores = self._columns.totals(self._weights * residuals, self._design.units, self._design.n_units)
            replicates = (values - np.einsum("gj,gjk->gk", scores, self._deletions)).T
        scaled = residuals * self._residual_factors
        for value, loading, refits, df in zip(values, self._loadings.T, replicates, self._df, strict=True):
            yield Effect(value, self._assignment.design, loading * scaled, self._positions, refits, df=df)

    @cached_property
    def _residual_factors(self) -> Floats | float:
        """The factors that scale the residuals for leverage, as in HC2 (MacKinnon and White 1985)."""
        width = self._columns.width
        # The small-sample factor of clusters or strata is enough unless the coefficients are many.
        is_slight = width / len(self._arms) <= max(_SLIGHT_LEVERAGE, 2 / self._design.n_units)
        if is_slight and not self._design.is_simple:
            return 1.0
        leverage = squared_lengths(self._columns, np.eye(width)) * self._weights
        return np.asarray(1 / np.sqrt(np.maximum(1 - leverage, ROUNDING)))

    @cached_property
    def _df(self) -> Floats:
        df = self._design.degrees_of_freedom(self._loadings)
        n_residuals = len(self._arms) - self._columns.width
        return np.minimum(df, n_residuals) if n_residuals < self._columns.width else df

    @cached_property
    def _deletions(self) -> Floats:
        """The matrix, for each cluster, that turns its scores into the fall in the effects without it."""
        matrices = []
        for rows in rows_by_code(self._design.units, self._design.n_units):
            gram = np.eye(self._columns.width) - self._columns[rows].cross(self._weights[rows])
            eigenvalues, axes = np.linalg.eigh(gram)
            # A direction that only this cluster determines, such as its own dummy, is omitted with it.
            remains = eigenvalues > 1e-7
            rotated = axes.T @ self._to_effects
            if np.abs(rotated[~remains]).max(initial=0) > 1e-6 * np.abs(self._to_effects).max():
                raise NotEstimableError(
                    Phrase(
                        "After adjusting for the covariates, a single cluster determines an effect, so that "
                        "effect has no standard error."
                    )
                )
            matrices.append(axes[:, remains] / eigenvalues[remains] @ rotated[remains])
        return np.array(matrices)

    def _blocked(self, values: Floats, residuals: Floats) -> Iterator[Effect]:
        """Yield the effects with the sampling error of a blocked design."""
        for value, loading, (inflation, df) in zip(values, self._loadings.T, self._corrections, strict=True):
            scores = loading * residuals
            influence = self._blocked_sample.influence(scores, loading, inflation)
            influence[np.abs(influence) <= ROUNDING * np.abs(scores).max()] = 0
            yield Effect(value, self._assignment.design, influence, df=df)

    @cached_property
    def _blocked_sample(self) -> BlockedSample:
        assignment = self._assignment
        leverage = self._covariate_leverage() if assignment.covariates.size else 0
        return BlockedSample(assignment.design, assignment.block_codes, assignment.arms, self._rows, leverage)

    @cached_property
    def _corrections(self) -> list[tuple[Floats, float]]:
        """Each contrast's inflation of the squared residuals in blocks, and its degrees of freedom."""
        corrections = []
        for loading in self._loadings.T:
            inflation = self._blocked_sample.inflation(loading)
            corrections.append((inflation, self._blocked_sample.degrees_of_freedom(loading, inflation)))
        return corrections

    def _covariate_leverage(self) -> Floats:
        """Return, for each row, what the covariates add to the leverage of its unit's mean."""
        totals = self._units.totals(self._weights)
        sums = Regressors.of(self._columns.totals(self._weights, self._units.codes, len(totals)))
        leverage = squared_lengths(sums, np.eye(sums.width)) / totals
        dummies = within(self._dummies(self._unit_arms), self._unit_blocks, totals)
        arms_alone = np.linalg.qr(np.sqrt(totals)[:, None] * dummies)[0]
        return self._units.spread(leverage - totals / totals.sum() - np.sum(arms_alone**2, axis=1))

    def _tested(self, effects: Iterator[Effect], y: Floats, residuals: Floats) -> Iterator[Effect]:
        """Give each effect a permutation test, if that was asked for or the t test is unsafe."""
        assignment = self._assignment
        is_forced = assignment.inference == "permutation"
        unit_residuals = self._units.totals(self._design.weights * residuals) / self._unit_weights
        is_complete = self._counts[self._counts.any(axis=1)].all()
        is_plain = is_complete and not assignment.covariates.size and self._design.has_jackknife
        for effect, contrast, reassigned in zip(effects, self._contrasts, self._shuffles, strict=True):
            if reassigned is None or not effect.std_error > 0:
                if is_forced and effect.std_error > 0:
                    raise NotEstimableError(
                        Phrase("Too few blocks have answers from each arm for a permutation test.")
                    )
                yield effect
                continue
            kept, shuffle = reassigned
            least_error = effect.std_error * (ROUNDING if is_plain and shuffle.clusters is None else 1)
            test = PermutationTest(
                shuffle, effect.value, unit_residuals[kept], least_error, effect.df, None, assignment.seed
            )
            if not (is_forced or test.is_needed()):
                yield effect
                continue
            if ((y == 0) | (y == 1)).all() and self._unit_sizes[kept].max() == 1:
                test = replace(test, rates=assignment.means_among(self._rows, y)[contrast != 0])
            yield replace(effect, permutation=test)

    @cached_property
    def _shuffles(self) -> list[tuple[slice | Integers, Reassignment] | None]:
        return list(map(self._shuffle, self._contrasts))

    def _shuffle(self, contrast: Floats) -> tuple[slice | Integers, Reassignment] | None:
        """Return the units that trade places and their shuffle, or None if there are too few.

        They are those of the contrast's arms, in the blocks that have answers from all of these arms.
        """
        involved = contrast != 0
        is_complete = np.asarray(self._counts[:, involved].all(axis=1))
        if self._counts[is_complete][:, involved].sum(axis=0).min() < 2:
            return None
        kept = selection(is_complete.take(self._unit_blocks) & involved.take(self._unit_arms))
        arms, blocks, weights = self._unit_arms[kept], self._unit_blocks[kept], self._unit_weights[kept]
        clusters = self._units.first(self._design.units)[kept] if self._design.is_clustered else None
        return kept, Reassignment.of(contrast, arms, blocks, weights, clusters)

    @cached_property
    def _unit_weights(self) -> Floats:
        return self._units.totals(self._design.weights)

    @cached_property
    def _unit_sizes(self) -> Integers:
        return np.bincount(self._units.codes)

    @cached_property
    def _counts(self) -> Floats:
        """The number of answers, with a row for each block and a column for each arm."""
        return table_of(self._unit_blocks, self._unit_arms, self._unit_sizes)
