"""The selection equation: a probit that recognises separation."""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from pwyw_stats.errors import NotEstimableError, SeparationError
from pwyw_stats.estimation.likelihood import Derivatives, Index, LikelihoodBlock, maximize
from pwyw_stats.estimation.mills import CERTAIN_INDEX, inverse_mills, mills_and_log_cdf
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.newton import Maximum
from pwyw_stats.estimation.separation import Limit, separated_rows
from pwyw_stats.inference.scores import ScoreBlock
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.linalg.orthonormal import Basis, orthonormal_basis, require_full_rank
from pwyw_stats.linalg.regressors import Regressors
from pwyw_stats.phrases import Phrase

# Information per row, in orthonormal coordinates, below which some direction may be separating.
_FLAT_INFORMATION = 1e-8


@dataclass(frozen=True, eq=False)
class Probit:
    """A probit in orthonormal coordinates; `to_terms @ coefficients` are the usual ones.

    Under quasi-separation this is the limit that the likelihood approaches: `separated` rows are
    predicted with certainty, and the rest is fitted to the other rows. Terms that only separated rows
    could determine are not `estimable`.

    `regressors` are everyone's in these coordinates, and zero for a separated row. `slopes` are the
    derivatives of each row's log likelihood in its index: for a participant, the inverse Mills ratio.
    """

    regressors: Regressors
    slopes: Floats
    coefficients: Floats
    covariance: Floats
    to_terms: Floats
    index: Floats
    separated: Mask
    estimable: Mask
    limit: Limit | None
    loglik: float
    loglik_null: float

    def index_of(self, z: Floats, gamma: Floats | None = None) -> Floats:
        """Return the index of any rows: certain if they are separated, and NaN if that is undetermined."""
        index = z @ (self.to_terms @ self.coefficients if gamma is None else gamma)
        return self.limit.apply(z, index) if self.limit else index

    def scores(self, weights: Floats) -> ScoreBlock:
        return ScoreBlock(self.regressors, weights * self.slopes)

    def residuals(self, selected: Mask) -> Floats:
        """Return the generalised residuals (Gourieroux et al. 1987), signed by these answers."""
        return np.asarray(np.copysign(self.slopes, selected - 0.5))


# Maximum likelihood, the two-step that checks it and the two-part model all begin with the same probit.
_FITTED: WeakKeyDictionary[ModelArrays, Probit] = WeakKeyDictionary()


def fit_probit(arrays: ModelArrays, near: Floats | None = None) -> Probit:
    """Fit the selection equation, once for any arrays. `near` begins with coefficients to start from."""
    if arrays not in _FITTED:
        basis = arrays.selection_basis
        require_full_rank(basis, arrays.selection_terms, "selection")
        start = None if near is None else np.linalg.solve(basis.to_terms, near[: len(basis.to_terms)])
        _FITTED[arrays] = probit_in(basis, arrays.z, arrays.selected, arrays.weights, start)
    return _FITTED[arrays]


def probit_in(
    basis: Basis, z: Floats, selected: Mask, weights: Floats, start: Floats | None = None
) -> Probit:
    """Fit a probit in the orthonormal `basis` of `z`, whose redundant terms are left out."""
    sign = 2.0 * selected - 1
    optimum = _maximize(basis.regressors, sign, weights, start)

    separated = np.zeros(len(sign), dtype=bool)
    limit = None
    if not optimum.converged or np.linalg.eigvalsh(optimum.information)[0] <= _FLAT_INFORMATION * len(sign):
        separated = separated_rows(basis.regressors, sign, optimum.point)
    n_separated = int(np.count_nonzero(separated))
    if n_separated == len(sign):
        raise SeparationError(
            Phrase(
                "The regressors of the selection equation predict participation perfectly (complete "
                "separation), so the probit has no finite estimates."
            )
        )
    if n_separated:
        basis = orthonormal_basis(z, among=~separated)
        if basis.redundant.all():
            raise SeparationError(
                Phrase(
                    "Every term of the selection equation predicts participation perfectly for some "
                    "observations, so no term has a finite estimate."
                )
            )
        optimum = _maximize(basis.regressors, sign[~separated], weights[~separated])
        limit = Limit.of(basis.null_space, z[separated] * sign[separated, None])
    if not optimum.converged:
        raise NotEstimableError(
            Phrase(
                "The probit did not converge, because the regressors predict the answers almost perfectly."
            )
        )

    regressors = basis.regressors.spread(~separated) if n_separated else basis.regressors
    index = regressors @ optimum.point
    index[separated] = CERTAIN_INDEX * sign[separated]
    slopes = inverse_mills(sign * index)
    slopes *= sign
    total = float(weights.sum())
    yes = float(weights @ selected)
    loglik_null = yes * math.log(yes / total) + (total - yes) * math.log1p(-yes / total)
    return Probit(
        regressors,
        slopes,
        optimum.point,
        np.linalg.inv(optimum.information),
        basis.to_terms,
        index,
        separated,
        ~np.asarray(basis.involved.any(axis=1)),
        limit,
        optimum.value,
        loglik_null,
    )


def probit_block(regressors: Regressors, sign: Floats, weights: Floats) -> LikelihoodBlock:
    """Return a probit's likelihood, whose coefficients come first. `sign` is 1 for a yes and -1 for a no."""
    index = Index(slice(regressors.width), regressors)
    return LikelihoodBlock(np.arange(len(sign)), weights, [index], _log_probability, [sign])


def _log_probability(index: Floats, sign: Floats) -> Derivatives:
    margin = sign * index
    mills, log_cdf = mills_and_log_cdf(margin)
    # Only rounding can make the second derivative positive.
    return Derivatives(log_cdf, [sign * mills], [[-np.abs(mills * (mills + margin))]])


def _maximize(regressors: Regressors, sign: Floats, weights: Floats, near: Floats | None = None) -> Maximum:
    # The start is the linear probability model, rescaled as it would be for normal regressors.
    linear = (sign @ regressors) / len(sign)
    start = linear * math.sqrt(math.pi / 2 / max(1 - 1.4 * float(linear @ linear), 0.3))
    return maximize([probit_block(regressors, sign, weights)], start, near=near)
