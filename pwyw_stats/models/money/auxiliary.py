"""The auxiliary regressions behind the observed means: a probit, and a model of the mean amount."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import ndtr

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.leave_out import (
    FEWEST_ROWS_FOR_STEPS,
    LeaveOut,
    likelihood_without_each,
    probit_without_each,
)
from pwyw_stats.estimation.mean import MeanDesign, MeanModel
from pwyw_stats.estimation.probit import Probit, fit_probit, probit_in
from pwyw_stats.inference.leverage import Leverage
from pwyw_stats.inference.scores import ScoreBlock
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.linalg.regressors import Regressors
from pwyw_stats.models.money.averaging_sample import AveragingSample
from pwyw_stats.models.money.design_matrices import DesignMatrix
from pwyw_stats.models.money.indexes import selection_index


@dataclass(frozen=True, eq=False)
class Subsample:
    """The `rows` to which an auxiliary regression is fitted, with their regressors and weights."""

    people: AveragingSample
    matrix: DesignMatrix
    rows: Integers
    weights: Floats
    _replicates: "dict[int, Subsample]" = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, people: AveragingSample, matrix: DesignMatrix, among: Mask | bool = True) -> Self:
        """Select the complete rows that have weight."""
        rows = np.flatnonzero(among & (people.weights > 0) & ~matrix.missing)
        return cls(people, matrix, rows, people.weights.take(rows))

    @cached_property
    def selected(self) -> Mask:
        return self.people.sample.selected.take(self.rows)

    @cached_property
    def regression(self) -> MeanDesign:
        return MeanDesign(self.matrix.observed(rows=self.rows), self.weights)

    def without(self, cluster: int) -> "Subsample":
        """Return the rows of a jackknife replicate."""
        if cluster not in self._replicates:
            kept = self._clusters != cluster
            self._replicates[cluster] = replace(self, rows=self.rows[kept], weights=self.weights[kept])
        return self._replicates[cluster]

    def steps(self, leave_out: LeaveOut) -> dict[int, Floats]:
        """Return a regression's coefficients without each cluster for which steps can replace a refit.

        With 100,000 rows in 12 clusters, this halves the time of `wtp` and `demand` with missing amounts.
        """
        if len(self.rows) < FEWEST_ROWS_FOR_STEPS:
            return {}
        codes, present = pd.factorize(self._clusters)
        steps = zip(present.tolist(), leave_out(codes, len(present)), strict=True)
        return {cluster: coefficients for cluster, coefficients in steps if np.isfinite(coefficients).all()}

    def fit(self, values: Floats, knee: float | None, start: Floats | None = None) -> "AuxiliaryMean":
        """Fit a model of the mean to `values`, which have an entry for each row of the whole sample."""
        model = self.regression.fit(values.take(self.rows), knee, start)
        return AuxiliaryMean(self, values, model, model.on_terms)

    def spans(self, matrix: DesignMatrix) -> Mask:
        """Return which rows have an estimable prediction: those in the row space of this subsample."""
        basis = self.regression.basis
        is_collinear = np.asarray(basis.involved.any(axis=1))
        if not is_collinear.any():
            return ~matrix.missing
        basis = replace(basis, null_space=basis.null_space[is_collinear])
        return basis.spans(matrix.columns(is_collinear)) & ~matrix.missing

    @cached_property
    def leverage(self) -> Leverage:
        return Leverage(self.regression.basis, self.people.design.domain(self.rows))

    @cached_property
    def _clusters(self) -> Integers:
        return self.people.design.units.take(self.rows)


@dataclass(frozen=True, eq=False)
class CoefficientInfluence:
    """The influence function of a regression's coefficients: the `scores` times `to_terms` transposed."""

    sample: Subsample
    scores: ScoreBlock
    to_terms: Floats

    def on(self, gradient: Floats) -> Floats:
        """Return the influence of each of the sample's rows on an estimate that has this gradient."""
        regressors, factors, _ = self.scores
        # The effect of one level of a large factor depends on few terms.
        terms = np.flatnonzero(gradient)
        stored = Regressors(regressors.dense, regressors.sparse)
        return factors * (stored @ (gradient[terms] @ self._to_stored[terms]))

    @cached_property
    def _to_stored(self) -> Floats:
        """`to_terms` with the regressors' own rotation, which would otherwise be applied for each level."""
        rotation = self.scores.regressors.rotation
        return self.to_terms if rotation is None else self.to_terms @ rotation.T


def joint_covariance(influences: Sequence[CoefficientInfluence]) -> Floats:
    """Return the covariance of the coefficients of regressions whose rows are all among the first one's."""
    first, *others = influences
    rows = first.sample.rows
    scores = [other.scores._replace(rows=rows.searchsorted(other.sample.rows)) for other in others]
    meat = first.sample.people.design.domain(rows).covariance_of_scores([first.scores, *scores])
    to_terms = block_diag(*(influence.to_terms for influence in influences))
    return to_terms @ meat @ to_terms.T


@dataclass(frozen=True, eq=False)
class AuxiliaryProbit:
    """A probit for taking part, fitted to everyone who has its regressors."""

    sample: Subsample
    probit: Probit
    coefficients: Floats

    @classmethod
    def of(cls, people: AveragingSample) -> Self:
        """Return the model's own probit if it has the same rows, and otherwise fit one."""
        sample = Subsample.of(people, people.matrices.z)
        if not np.array_equal(sample.rows, np.flatnonzero(people.sample.used)):
            return cls._fit(sample, None)
        probit = fit_probit(people.sample.arrays)
        return cls(sample, probit, probit.to_terms @ probit.coefficients)

    def without(self, cluster: int) -> Self:
        """Return the probit of a jackknife replicate, which serves only to predict."""
        if cluster in self._steps:
            return replace(self, coefficients=self._steps[cluster])
        return self._fit(self.sample.without(cluster), None if self.probit.limit else self.coefficients)

    @classmethod
    def _fit(cls, sample: Subsample, near: Floats | None) -> Self:
        if sample.selected.all() or not sample.selected.any():
            raise NotEstimableError("Everyone gives the same answer.")
        regression = sample.regression
        start = regression.start_from(near)
        probit = probit_in(regression.basis, regression.matrix, sample.selected, sample.weights, start)
        return cls(sample, probit, probit.to_terms @ probit.coefficients)

    @cached_property
    def _steps(self) -> dict[int, Floats]:
        if self.probit.limit:
            return {}
        sample = self.sample
        return sample.steps(partial(probit_without_each, self.probit, sample.selected, sample.weights))

    def predict(self, z: DesignMatrix) -> Iterator[Floats]:
        """Yield the probability of taking part and then its slope in the index, or NaN if not estimable."""
        index = selection_index(self.probit, z, self.coefficients)
        if not self.probit.estimable.all():
            index[~self.sample.spans(z)] = np.nan
        yield ndtr(index)
        yield np.exp(index * index * -0.5) / np.sqrt(2 * np.pi)

    @cached_property
    def influence(self) -> CoefficientInfluence:
        return self._influence(self.probit.slopes)

    @cached_property
    def nonrobust_influence(self) -> CoefficientInfluence:
        """The root of each row's information in place of its score, which gives the inverse Hessian."""
        slopes = self.probit.slopes
        return self._influence(np.sqrt(np.abs(slopes * (slopes + self.probit.index))))

    def _influence(self, residuals: Floats) -> CoefficientInfluence:
        scores = ScoreBlock(self.probit.regressors, self.sample.weights * residuals)
        return CoefficientInfluence(self.sample, scores, self.probit.to_terms @ self.probit.covariance)


@dataclass(frozen=True, eq=False)
class AuxiliaryMean:
    """A quasi-likelihood model of a mean, fitted to participants who stated an amount."""

    sample: Subsample
    values: Floats
    model: MeanModel
    coefficients: Floats

    def without(self, cluster: int) -> "AuxiliaryMean":
        """Return the same form of model for a jackknife replicate, which serves only to predict."""
        if cluster in self._steps:
            return replace(self, coefficients=self._steps[cluster])
        return self.sample.without(cluster).fit(self.values, self.model.knee, self.coefficients)

    @cached_property
    def _steps(self) -> dict[int, Floats]:
        design, model = self.sample.regression, self.model
        blocks = [design.quasi_likelihood(model.y, model.knee)]
        to_terms = design.basis.to_terms.dot
        return self.sample.steps(partial(likelihood_without_each, blocks, model.coefficients, to_terms))

    def predict(self, matrix: DesignMatrix) -> tuple[Floats, Floats]:
        """Return the mean and its slope in the index, or NaN if not estimable."""
        index = matrix.linear_index(self.coefficients)
        index[~self.sample.spans(matrix)] = np.nan
        return self.model.at(index)

    @cached_property
    def influence(self) -> CoefficientInfluence:
        basis = self.sample.regression.basis
        factors = self.model.score_factors(self.sample.people.design.is_simple)
        scores = ScoreBlock(basis.regressors, factors)
        return CoefficientInfluence(self.sample, scores, basis.to_terms @ self.model.bread)
