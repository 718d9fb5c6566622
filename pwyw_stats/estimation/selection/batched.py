"""The two-step estimator under many weightings of one sample at once.

A bootstrap draw or a cross-validation fold is a row of weights. Solving all rows together turns
thousands of small fits into a few matrix products: 2,000 draws of 522 rows take 0.2 seconds instead of 2.
"""

from typing import NamedTuple

import numpy as np

from pwyw_stats.estimation.mills import inverse_mills
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.selection.twostep import RhoRule
from pwyw_stats.linalg.arrays import Floats, Mask, take_rows
from pwyw_stats.linalg.orthonormal import orthonormal_basis

_MOST_STEPS = 60
_TOLERANCE = 1e-9
# Keeps a step finite along a separating direction, where the information vanishes.
_REGULARIZER = 1e-10
# A variance, in orthonormal coordinates, that only such a direction reaches.
_UNBOUNDED_VARIANCE = 1e3
_MOST_CACHED_CELLS = 20_000_000


class CrossProducts:
    """The cross products left' diag(w) right, for every row w of a matrix of weights.

    With the products of the columns stored, 1,000 draws of 5,000 rows take 0.6 seconds instead of 1.2.
    """

    def __init__(self, left: Floats, right: Floats) -> None:
        self._left = left
        self._right = right
        self._shape = left.shape[1], right.shape[1]
        rows, columns = np.indices(self._shape).reshape(2, -1)
        if left is right:
            rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
        distinct, self._positions = np.unique(rows * self._shape[1] + columns, return_inverse=True)
        fits = len(left) * len(distinct) <= _MOST_CACHED_CELLS
        self._products = (
            left[:, distinct // self._shape[1]] * right[:, distinct % self._shape[1]] if fits else None
        )

    def __call__(self, weights: Floats) -> Floats:
        if self._products is None:
            return np.array([(self._left.T * row) @ self._right for row in weights])
        return (weights @ self._products).take(self._positions, axis=1).reshape(-1, *self._shape)


class ProbitDraws(NamedTuple):
    """A probit for each draw, in orthonormal coordinates.

    A draw that is not `fitted` did not converge or is completely separated.
    """

    coefficients: Floats
    covariance: Floats
    fitted: Mask


class BatchedProbit:
    """A probit under many weightings at once.

    Under quasi-separation, Newton's method continues until the other coefficients reach their limit.
    """

    def __init__(self, z: Floats, selected: Mask) -> None:
        basis = orthonormal_basis(z)
        self.columns = basis.columns
        self.to_terms = basis.to_terms
        self._signed = self.columns * np.where(selected, 1.0, -1.0)[:, None]
        self._cross = CrossProducts(self.columns, self.columns)

    def warm_start(self, weights: Floats) -> Floats:
        """Return the coefficients under one row of weights, from which nearby weightings converge quickly."""
        return np.asarray(self.fit(weights[None]).coefficients[0])

    def fit(self, weights: Floats, start: Floats | None = None) -> ProbitDraws:
        n_draws = len(weights)
        size = self.columns.shape[1]
        coefficients = np.zeros((n_draws, size)) + (0 if start is None else start)
        information = np.tile(np.eye(size), (n_draws, 1, 1))
        fitted = np.zeros(n_draws, dtype=bool)
        active = np.arange(n_draws)
        for number in range(_MOST_STEPS):
            # Every draw starts at one point, so the first step needs the ratio only once.
            margin = coefficients[active if number else [0]] @ self._signed.T
            counts = weights[active]
            mills = inverse_mills(margin)
            weighted_mills = counts * mills
            gradient = weighted_mills @ self._signed
            information[active] = self._cross(weighted_mills * (mills + margin)) + _REGULARIZER * np.eye(size)
            step = np.linalg.solve(information[active], gradient[..., None])[..., 0]
            decrement = (step * gradient).sum(axis=1)
            # Coefficients that get every answer right prove complete separation, so that draw stops there.
            overlaps = ((margin <= 0) & (counts > 0)).any(axis=1)
            is_sound = overlaps & np.isfinite(decrement) & (np.abs(step).max(axis=1) < 1e4)
            coefficients[active[is_sound]] += step[is_sound]
            fitted[active] = is_sound & (decrement < _TOLERANCE) & (weighted_mills.sum(axis=1) > 1e-3)
            active = active[is_sound & (decrement >= _TOLERANCE)]
            if not active.size:
                break
        information[~fitted] = np.eye(size)
        return ProbitDraws(coefficients, np.linalg.inv(information), fitted)


class TwoStepDraws(NamedTuple):
    """The estimates and standard errors of each draw, which are NaN if it could not be fitted.

    `values` run over gamma, beta, lambda, sigma and rho, and `errors` over all but the last two.
    A separating term has a large finite value, which predicts rightly, and no standard error.
    """

    values: Floats
    errors: Floats


class BatchedTwoStep:
    """Heckman's (1979) two-step estimator under many weightings at once."""

    def __init__(self, arrays: ModelArrays, rho_rule: RhoRule) -> None:
        self._arrays = arrays
        self._rho_rule = rho_rule
        self.probit = BatchedProbit(arrays.z, arrays.selected)
        self._z = take_rows(self.probit.columns, arrays.observed)
        basis = orthonormal_basis(arrays.x)
        self._x = basis.columns
        self._to_terms = basis.to_terms
        self._xx = CrossProducts(self._x, self._x)
        self._xz = CrossProducts(self._x, self._z)

    def fit(self, weights: Floats, probit: ProbitDraws) -> TwoStepDraws:
        """Fit the second step under each row of weights, given the `probit` under the same weights."""
        x = self._x
        y = self._arrays.y
        counts = weights[:, self._arrays.observed]
        index = np.where(probit.fitted[:, None], probit.coefficients, 0) @ self._z.T
        mills = inverse_mills(index)
        weighted_delta = counts * mills * (mills + index)
        total = np.maximum(counts.sum(axis=1), _REGULARIZER)

        gram = self._gram(counts, mills)
        bread = np.linalg.inv(gram + np.eye(gram.shape[1]) * (1e-14 * total)[:, None, None])
        moments = np.column_stack([(counts * y) @ x, (counts * mills) @ y])
        beta = (bread @ moments[..., None])[..., 0]
        slope = beta[:, -1]
        residual = (counts * (y - beta[:, :-1] @ x.T - slope[:, None] * mills) ** 2).sum(axis=1) / total
        has_full_rank = np.abs(bread).max(axis=(1, 2)) * total < 1e10
        fitted = probit.fitted & has_full_rank & (residual > 1e-12 * y.var())
        sigma = np.sqrt(np.where(fitted, residual + slope**2 * weighted_delta.sum(axis=1) / total, np.nan))
        if self._rho_rule == "clip":
            sigma = np.maximum(sigma, np.abs(slope))

        cross = np.concatenate(
            [self._xz(weighted_delta), ((weighted_delta * mills) @ self._z)[:, None]], axis=1
        )
        first_step = cross @ probit.covariance @ cross.mT - self._gram(weighted_delta, mills)
        correction = bread @ first_step @ bread
        covariance = sigma[:, None, None] ** 2 * bread + slope[:, None, None] ** 2 * correction
        to_gamma = self.probit.to_terms
        gamma_variance = _variances(to_gamma, probit.covariance)
        gamma_variance[gamma_variance > _UNBOUNDED_VARIANCE * (to_gamma**2).sum(axis=1)] = np.nan
        variances = np.column_stack(
            [gamma_variance, _variances(self._to_terms, covariance[:, :-1, :-1]), covariance[:, -1, -1]]
        )
        values = np.column_stack(
            [probit.coefficients @ to_gamma.T, beta[:, :-1] @ self._to_terms.T, slope, sigma, slope / sigma]
        )
        values[~fitted] = variances[~fitted] = np.nan
        return TwoStepDraws(values, np.sqrt(np.where(variances > 0, variances, np.nan)))

    def _gram(self, weights: Floats, mills: Floats) -> Floats:
        """Return the weighted Gram matrix of the outcome regressors and each draw's Mills ratio."""
        size = self._x.shape[1]
        weighted = weights * mills
        gram = np.empty((len(weights), size + 1, size + 1))
        gram[:, :-1, :-1] = self._xx(weights)
        gram[:, -1, :-1] = gram[:, :-1, -1] = weighted @ self._x
        gram[:, -1, -1] = (weighted * mills).sum(axis=1)
        return gram


def _variances(to_terms: Floats, covariance: Floats) -> Floats:
    return np.asarray(((to_terms @ covariance) * to_terms).sum(axis=2))
