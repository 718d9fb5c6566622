"""The two-step's test of each rho, which needs no normal errors. docs/formulas.md has the derivation.

For a fixed rho the two-step is well identified, with one moment to spare. That moment tests the rho.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pwyw_stats.estimation.mills import inverse_mills, mills_derivatives
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.probit import Probit
from pwyw_stats.estimation.selection.instruments import first_stage
from pwyw_stats.estimation.selection.over_rho import WeakIdentificationSets
from pwyw_stats.inference.intervals import ConfidenceSet
from pwyw_stats.inference.scores import ScoreBlock
from pwyw_stats.linalg.arrays import Floats, row_by_row
from pwyw_stats.linalg.regressors import Regressors, least_squares

_GRID_POINTS = 201
_FIRST_GRID: Floats = np.sin(np.linspace(-np.pi / 2, np.pi / 2, _GRID_POINTS)).round(15)
_ZOOMS = 2
# A rho whose statistic is this far above the least is in no interval that anyone asks for.
_REJECTED = 40
# Among the products whose sums make the moments: the constant, and those that move with the probit.
_CONSTANT = 4
_WITH_PROBIT = [3, 6]


class _MomentPath(NamedTuple):
    """The solution for sigma, and the spare moment, at each rho.

    `on_sigma` and `on_moment` weight the shared influence functions into those of sigma and of that moment.
    """

    rho: Floats
    sigma: Floats
    moment: Floats
    on_sigma: Floats
    on_moment: Floats


class _ConditionalContrasts(NamedTuple):
    """Contrasts at each rho (rows), conditional on the spare moment.

    Their covariance at one rho is blocks . (1, lambda, lambda²) + left right' + right left'.
    """

    centre: Floats
    blocks: Floats
    left: Floats
    right: Floats


class RhoTests(WeakIdentificationSets):
    """Tests of each rho by the two-step's spare moment.

    At any rho, every influence function is a weighted sum of a few columns that do not depend on rho. So the
    rows are summed once, and the grid costs the same for any sample size. An influence function is held as
    its loadings on three kinds of score: the products, the probit's, and the instruments times each residual.
    """

    def __init__(self, arrays: ModelArrays, probit: Probit) -> None:
        self._arrays = arrays
        self._probit = probit
        basis = arrays.outcome_basis
        x = basis.regressors
        self._to_beta = basis.to_terms
        weights = arrays.observed_weights
        mills = probit.slopes.take(arrays.observed_rows)
        self._instruments = first_stage(arrays, arrays.instruments, mills, x) if arrays.instruments else x
        gram = self._instruments.cross(weights, x) if arrays.instruments else basis.gram(weights)
        self._bread = np.linalg.inv(gram)
        # The residual at any lambda is that of the outcome less lambda times that of the Mills ratio.
        on_y, self._y = least_squares(x, arrays.y, weights, self._bread, self._instruments)
        on_mills, self._mills = least_squares(x, mills, weights, self._bread, self._instruments)
        self._fits = np.array([on_y, on_mills]).T
        spare = mills - self._instruments @ on_mills if arrays.instruments else self._mills
        index = probit.index.take(arrays.observed_rows)
        terms = row_by_row(self._products_and_slopes, self._y, self._mills, spare, index, mills)
        products = terms[:-2].T
        slopes = terms[-2:].T
        self._products = ScoreBlock(Regressors.of(products), weights, arrays.observed_rows)
        sums = probit.regressors.cross(weights, Regressors.of(slopes), arrays.observed_rows)
        through_probit = probit.covariance @ sums
        del mills, index

        # Without instruments the last two products repeat the second and third.
        count = products.shape[1]
        positions = [0, 1, 2, 3, 4, *((5, 6) if arrays.instruments else (1, 2))]
        self._sums = (weights @ products)[positions]
        self._on_gamma = slice(count, count + len(probit.coefficients))
        self._shared = np.zeros((self._on_gamma.stop + 2 * x.width, len(positions) + 4))
        self._shared[positions, range(len(positions))] = 1
        self._shared[self._on_gamma, _WITH_PROBIT] = through_probit
        if arrays.instruments:
            # Sigma moves with beta only where regressors are endogenous.
            residual_moments = (np.array([self._y, self._mills]) * weights) @ x
            self._shared[:, len(positions) :] = np.hstack(self._on_beta(residual_moments))
            self._gram = self._shared.T @ self._of_all_scores @ self._shared
        else:
            # So otherwise two columns stand for all the regressors.
            narrow = probit.scores(arrays.weights)._replace(
                regressors=Regressors.of(probit.regressors @ through_probit)
            )
            loadings = np.concatenate([self._shared[:count], np.eye(len(positions) + 4)[_WITH_PROBIT]])
            self._gram = loadings.T @ self._covariance([self._products, narrow]) @ loadings

        rho = _FIRST_GRID
        for _ in range(_ZOOMS):
            near = np.flatnonzero(self._statistics(self._path_at(rho)) < _REJECTED)
            ends = rho[max(near[0] - 1, 0)], rho[min(near[-1] + 1, len(rho) - 1)]
            rho = np.union1d(rho, np.linspace(*ends, _GRID_POINTS))
        self._path = self._path_at(rho)
        self._rho = self._path.rho
        self._statistic = self._statistics(self._path)

    def log_sigma(self, critical: float, null: float) -> ConfidenceSet:
        path = self._path
        variance, covariance, of_moment = self._moments(path)
        centre = np.log(path.sigma) - covariance / of_moment * path.moment / path.sigma
        spread = (variance - covariance**2 / of_moment) / path.sigma**2
        return self._confidence_set(centre[:, None], spread[:, None], np.array([critical]), np.array([null]))

    def contrasts(self, contrasts: Floats, critical: Floats, null: Floats) -> ConfidenceSet:
        """Return confidence sets for contrasts, whose rows weight gamma, beta, lambda, sigma and rho."""
        centre, blocks, left, right = self._conditional(contrasts)
        variance = self._powers @ blocks.diagonal(axis1=1, axis2=2) + 2 * (left * right).sum(axis=2)
        return self._confidence_set(centre, variance, critical, null)

    def _jointly(self, contrasts: Floats) -> tuple[Floats, Callable[[int], Floats]]:
        centre, blocks, left, right = self._conditional(contrasts)
        powers = self._powers

        def covariance(at: int) -> Floats:
            half = left[at] @ right[at].T
            return np.asarray(np.tensordot(powers[at], blocks, 1) + half + half.T)

        return centre, covariance

    @property
    def _powers(self) -> Floats:
        return np.vander(self._path.rho * self._path.sigma, 3, increasing=True)

    def _products_and_slopes(
        self, y: Floats, m: Floats, spare: Floats, index: Floats, mills: Floats
    ) -> list[Floats]:
        """Return each person's products, and then the derivatives of two of them in the index.

        `y` and `m` are the residuals of the outcome and of the Mills ratio.
        """
        slope, hessian, _ = mills_derivatives(index, mills)
        products = [y * y, y * m, m * m, -slope, np.ones(len(y))]
        if self._arrays.instruments:
            products += [spare * y, spare * m]
        return [*products, -hessian, slope * spare]

    def _path_at(self, rho: Floats) -> _MomentPath:
        """Solve the moments for sigma at each rho, and leave out any rho that has no solution."""
        yy, ym, mm, delta, total, sy, sm = self._sums
        square = (rho * ym) ** 2 + (total - rho**2 * (mm + delta)) * yy
        root = rho * ym + np.sqrt(np.maximum(square, 0))
        solved = (square > 0) & (root > 0)
        rho = rho[solved]
        sigma = yy / root[solved]
        slope = rho * sigma
        one = np.ones_like(rho)
        through_beta = [-2 * one, 2 * slope, -2 * slope, 2 * slope**2]
        on_variance = np.array(
            [one, -2 * slope, slope**2, slope**2, -(sigma**2), 0 * one, 0 * one, *through_beta]
        )
        denominator = sigma * (total - rho**2 * delta) + rho * (ym - sy - slope * (mm - sm))
        on_sigma = (on_variance / (2 * denominator)).T
        on_moment = -sm * rho[:, None] * on_sigma
        on_moment[:, 5] += 1
        on_moment[:, 6] -= slope
        return _MomentPath(rho, sigma, sy - slope * sm, on_sigma, on_moment)

    def _moments(self, path: _MomentPath) -> tuple[Floats, Floats, Floats]:
        """Return the variance of sigma, its covariance with the spare moment, and the moment's variance."""
        return (
            self._product(path.on_sigma, path.on_sigma),
            self._product(path.on_sigma, path.on_moment),
            self._product(path.on_moment, path.on_moment),
        )

    def _product(self, left: Floats, right: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->j", self._gram @ left.T, right.T))

    def _statistics(self, path: _MomentPath) -> Floats:
        """Return the statistic of each rho, less the minimum so that no confidence set is empty."""
        statistic = path.moment**2 / self._product(path.on_moment, path.on_moment)
        return np.asarray(statistic - statistic.min())

    def _conditional(self, contrasts: Floats) -> _ConditionalContrasts:
        path = self._path
        probit = self._probit
        count = len(contrasts)
        on_gamma = contrasts[:, : len(probit.to_terms)] @ probit.to_terms
        on_beta = contrasts[:, len(probit.to_terms) : -3] @ self._to_beta
        constant, linear = self._on_beta(on_beta)
        constant[self._on_gamma] += probit.covariance @ on_gamma.T
        loadings = np.hstack([constant, linear, self._shared])
        gram = loadings.T @ self._of_all_scores @ loadings
        of_contrasts = gram[: 2 * count, : 2 * count].reshape(2, count, 2, count)
        blocks = np.array(
            [of_contrasts[0, :, 0], of_contrasts[0, :, 1] + of_contrasts[1, :, 0], of_contrasts[1, :, 1]]
        )

        slope = (path.rho * path.sigma)[:, None]
        with_shared = gram[2 * count :, : 2 * count]
        with_sigma, with_moment = (
            weights @ with_shared[:, :count] + slope * (weights @ with_shared[:, count:])
            for weights in (path.on_sigma, path.on_moment)
        )
        variance, covariance, of_moment = (moment[:, None] for moment in self._moments(path))
        per_lambda = contrasts[:, -3] - on_beta @ self._fits[:, 1]
        per_sigma = path.rho[:, None] * per_lambda + contrasts[:, -2]
        with_moment = with_moment + per_sigma * covariance
        values = on_gamma @ probit.coefficients + on_beta @ self._fits[:, 0] + slope * per_lambda
        values += np.array([path.sigma, path.rho]).T @ contrasts[:, -2:].T
        return _ConditionalContrasts(
            values - with_moment / of_moment * path.moment[:, None],
            blocks,
            np.stack([per_sigma, with_moment], axis=2),
            np.stack([with_sigma + per_sigma * variance / 2, -with_moment / of_moment / 2], axis=2),
        )

    def _on_beta(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Return the influence on contrasts of beta at a fixed lambda, as a constant and a slope."""
        loadings = (contrasts @ self._bread).T
        size = len(self._bread)
        constant, linear = np.zeros((2, len(self._shared), len(contrasts)))
        constant[-2 * size : -size] = loadings
        linear[-size:] = -loadings
        linear[self._on_gamma] = -self._through_probit @ loadings
        return constant, linear

    @cached_property
    def _through_probit(self) -> Floats:
        """The effect of the probit's scores on the sums of the instruments times the Mills ratio."""
        (products, weights, people) = self._products
        probit = self._probit
        slopes = -weights * products.formed()[:, _WITH_PROBIT[0]]
        return probit.covariance @ probit.regressors.cross(slopes, self._instruments, people)

    @cached_property
    def _of_all_scores(self) -> Floats:
        _, weights, people = self._products
        of_beta = [ScoreBlock(self._instruments, weights * each, people) for each in (self._y, self._mills)]
        return self._covariance([self._products, self._probit.scores(self._arrays.weights), *of_beta])

    def _covariance(self, blocks: list[ScoreBlock]) -> Floats:
        design = self._arrays.design
        covariance = design.covariance_of_scores(blocks)
        if not design.is_clustered:
            return covariance
        # Unless the scores are centred, a statistic can never exceed the number of clusters.
        totals = np.concatenate([block.factors @ block.regressors for block in blocks])
        centring = np.eye(len(totals))
        centring[:, _CONSTANT] -= totals / totals[_CONSTANT]
        return centring @ covariance @ centring.T


def shape_statistic(arrays: ModelArrays, index: Floats, values: Floats) -> float:
    """Return the Jarque-Bera (1980) statistic, net of the skewness and kurtosis due to selection.

    `values` are beta, lambda and sigma, and `index` is the selection index of the observed people.
    """
    slope, sigma = values[-2:]
    weights = arrays.observed_weights
    mills = inverse_mills(index)
    first, second, third = mills_derivatives(index, mills)
    variance = sigma**2 + slope**2 * first
    spread = np.sqrt(variance)
    residuals = (arrays.y - arrays.x @ values[:-2] - slope * mills) / spread
    squares = residuals**2
    skewness = weights @ (residuals * (squares - 3) - slope**3 * second / (variance * spread))
    kurtosis = weights @ (squares * (squares - 6) + 3 - slope**4 * third / variance**2)
    return float((skewness**2 / 6 + kurtosis**2 / 24) / (weights @ weights))
