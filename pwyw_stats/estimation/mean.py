"""The mean of an amount given regressors, with no assumption about its distribution."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.likelihood import Derivatives, Index, LikelihoodBlock, evaluate
from pwyw_stats.estimation.newton import newton_raphson
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.linalg.orthonormal import Basis, orthonormal_basis
from pwyw_stats.linalg.row_forms import squared_lengths
from pwyw_stats.phrases import Phrase

# A group that offers only zeros has its mean at an index of minus infinity; this stops on the way there.
_TOLERANCE = 1e-9
_CRITICAL_Z = 2.5
_FULL_LEVERAGE = 1 - 1e-6


@dataclass(frozen=True, eq=False)
class MeanModel:
    """A fitted mean that is exponential in the index up to the amount `knee`, and linear above it.

    Whatever the link, the residuals are made orthogonal to the regressors, so that the fit reproduces
    the mean of every group that has a dummy. Below the knee that is Poisson quasi-likelihood, and above
    it least squares. With no knee it is least squares throughout.
    """

    design: "MeanDesign"
    coefficients: Floats
    knee: float | None
    y: Floats

    def at(self, index: Floats) -> tuple[Floats, Floats]:
        """Return the mean at each index, and its derivative in the index."""
        return _link(index, self.knee)

    @property
    def on_terms(self) -> Floats:
        """The coefficients of the original terms."""
        return self.design.basis.to_terms @ self.coefficients

    def score_factors(self, allow_for_leverage: bool) -> Floats:
        """Return the weighted residuals, which multiply the rows of the basis to give the scores."""
        mean, slope = self.fitted
        factors = self.design.weights * (self.y - mean)
        if allow_for_leverage:
            # As in HC2.
            leverage = squared_lengths(self.design.basis.regressors, self._root) * self.design.weights * slope
            factors /= np.sqrt(1 - np.minimum(leverage, _FULL_LEVERAGE))
        return factors

    @cached_property
    def fitted(self) -> tuple[Floats, Floats]:
        """The mean of each fitted row, and its slope in the index."""
        return _link(self.design.basis.regressors @ self.coefficients, self.knee)

    @cached_property
    def bread(self) -> Floats:
        return self._root @ self._root.T

    @cached_property
    def _root(self) -> Floats:
        """A square root of `bread`, kept finite when a group offers only zeros."""
        information = self.design.basis.regressors.cross(self.design.weights * self.fitted[1])
        eigenvalues, eigenvectors = np.linalg.eigh(information)
        return np.asarray(eigenvectors / np.sqrt(np.maximum(eigenvalues, 1e-16 * eigenvalues[-1])))


@dataclass(frozen=True, eq=False)
class MeanDesign:
    """The regressors and weights that models of different amounts share.

    `matrix` holds a constant. A column that repeats earlier ones is passed over.
    """

    matrix: Floats
    weights: Floats

    @cached_property
    def basis(self) -> Basis:
        return orthonormal_basis(self.matrix)

    def start_from(self, near: Floats | None) -> Floats | None:
        """Convert coefficients of the terms to those of the basis, unless a term is redundant."""
        if near is None or self.basis.redundant.any():
            return None
        return np.linalg.solve(self.basis.to_terms, near)

    def fit(self, y: Floats, knee: float | None, near: Floats | None = None) -> MeanModel:
        """Fit the mean by quasi-likelihood (Wedderburn 1974). `near` holds coefficients to start from."""
        if len(y) < 2 or not y.any():
            raise NotEstimableError(Phrase("Too few people stated an amount for a model of its mean."))
        if len(y) <= self.basis.regressors.width:
            raise NotEstimableError(
                Phrase(
                    "There are too few amounts ({number:,}) for a model of their mean, which uses the "
                    "regressors of both equations.",
                    number=len(y),
                )
            )
        start = self.start_from(near)
        if start is None:
            start = self._first_step(y, knee)
        optimum = newton_raphson(partial(evaluate, [self.quasi_likelihood(y, knee)]), start, _TOLERANCE)
        if not optimum.converged:
            raise NotEstimableError(Phrase("The model of the mean amount did not converge."))
        return MeanModel(self, optimum.point, knee, y)

    def quasi_likelihood(self, y: Floats, knee: float | None) -> LikelihoodBlock:
        """Return the objective, in units in which its curvature is about that of a log likelihood."""
        mean = float(np.average(y, weights=self.weights))
        unit = float(np.average(y**2, weights=self.weights)) if knee is None else max(mean, mean**2 / knee)
        index = Index(slice(self.basis.regressors.width), self.basis.regressors)
        function = partial(_quasi_likelihood, knee)
        return LikelihoodBlock(np.arange(len(y)), self.weights / unit, [index], function, [y])

    def _first_step(self, y: Floats, knee: float | None) -> Floats:
        """Return Newton's step from a constant mean, which is a least-squares fit to the working response."""
        mean = float(np.average(y, weights=self.weights))
        working = y if knee is None else _index_of(mean, knee) + (y - mean) / min(mean, knee)
        return np.linalg.solve(self._gram, (self.weights * working) @ self.basis.regressors)

    @cached_property
    def _gram(self) -> Floats:
        return self.basis.gram(self.weights)


def _quasi_likelihood(knee: float | None, index: Floats, y: Floats) -> Derivatives:
    mean, slopes = _link(index, knee)
    integral = index**2 / 2 if knee is None else mean + (mean - slopes) ** 2 / (2 * knee)
    return Derivatives(y * index - integral, [y - mean], [[-slopes]])


def fits_clearly_better(rival: MeanModel, model: MeanModel) -> bool:
    """Return whether Vuong's (1989) test prefers the rival.

    The test uses the gamma quasi-likelihood, whose errors are relative, so no single large amount decides it.
    """
    fitted = np.array([model.fitted[0], rival.fitted[0]]).clip(1e-6 * model.y.mean())
    losses = np.log(fitted) + model.y / fitted
    gains = losses[0] - losses[1]
    weights = model.design.weights
    mean_gain = np.average(gains, weights=weights)
    standard_error = np.linalg.norm(weights * (gains - mean_gain)) / weights.sum()
    return bool(mean_gain > _CRITICAL_Z * standard_error + 1e-6)


def _index_of(mean: float, knee: float) -> float:
    return math.log(mean / knee) if mean < knee else mean / knee - 1


def _link(index: Floats, knee: float | None) -> tuple[Floats, Floats]:
    if knee is None:
        return index, 1 + 0 * index
    slope = knee * np.exp(np.minimum(index, 0))
    return slope + knee * np.maximum(index, 0), slope
