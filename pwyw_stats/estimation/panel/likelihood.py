"""The likelihood of answers that bound a normal error, when each person has a normal intercept.

Its parameters are (beta - pooled beta)/sigma in an orthonormal basis, (pooled sigma)/sigma, the Box-Cox
power and sigma_u/sigma. It is symmetric in the last, so a sigma_u of zero is an ordinary point.
"""

import math
from typing import NamedTuple

import numpy as np

from pwyw_stats.estimation.box_cox import box_cox_transform
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.newton import Evaluation
from pwyw_stats.estimation.panel.arrays import PanelArrays
from pwyw_stats.estimation.panel.quadrature import ErrorBounds, Integral, Quadrature
from pwyw_stats.linalg.arrays import Floats, Integers

PRECISION, POWER, RATIO = -3, -2, -1


class PanelEvaluation(NamedTuple):
    """The log likelihood at one point. The weighted `scores` of a person's rows sum to that person's.

    The `information` is NaN if the quadrature is not accurate, so that Newton's method gives up there.
    """

    value: float
    scores: Floats
    information: Floats
    orders: Integers

    def summed(self) -> Evaluation:
        return Evaluation(self.value, self.scores.sum(axis=0), self.information)


class PanelLikelihood:
    """The likelihood of Butler and Moffitt (1982), for exact amounts, brackets and single bounds alike.

    It is that of some `rows`, which hold whole people. Any `orders` fix each person's quadrature.
    """

    def __init__(
        self, arrays: PanelArrays, pooled: EstimatorResult, rows: Integers, orders: Integers | None = None
    ) -> None:
        basis = arrays.outcome_basis
        self.to_beta = basis.to_terms
        self.pooled_beta = pooled.values[: arrays.x.shape[1]]
        self.pooled_sigma = pooled.errors.get("sigma", 1)
        self._pivot = pooled.errors.get("pivot")
        self.rows = order = rows[np.argsort(arrays.people[rows], kind="stable")]
        people, self._sizes = np.unique(arrays.people[order], return_counts=True)
        self._orders = None if orders is None else orders[people]
        self._x = basis.columns[order]
        self._weights = arrays.weights[order]
        self._fitted = arrays.x[order] @ self.pooled_beta
        low, high = np.broadcast_to(arrays.y.T, (2, len(arrays.y)))[:, order]
        self._is_exact = low == high
        self._open_end = np.select([np.isinf(low), np.isinf(high)], [-np.inf, np.inf], 0)
        self._ends = np.array([np.where(np.isinf(low), high, low), np.where(np.isinf(high), low, high)])
        if self._pivot:
            self._ends = np.log(self._ends / self._pivot)

    def __call__(self, point: Floats) -> PanelEvaluation:
        precision = point[PRECISION]
        bound, width = self._standardised(point[POWER])
        location = self._x @ point[:PRECISION]
        bounds = ErrorBounds(
            precision * bound[0] - location, precision * width[0] + self._open_end, self._sizes
        )
        quadrature = Quadrature(bounds, point[RATIO], self._orders)

        # These are the derivatives of each row's bound and width in the parameters, but for the ratio.
        of_bound = np.column_stack([-self._x, bound[0], precision * bound[1], 0 * location])
        of_width = np.column_stack([width[0], precision * width[1]])
        value, scores, hessian = self._jacobian_of_amounts(point)

        def of_some_people(integral: Integral) -> tuple[float, Floats]:
            rows = integral.rows
            weights = self._weights[rows]
            person_weights = integral.bounds.totals(weights) / integral.bounds.sizes
            means = _posterior_means(integral) * weights
            derivatives = of_bound.take(rows, axis=0), of_width.take(rows, axis=0)
            scores[rows] += _expected_scores(means, *derivatives)
            part = _expected_hessian(means, *derivatives)
            part += _score_covariance(integral, person_weights, *derivatives)
            # The bounds are curved in the power.
            curved = bound[1:, rows] @ means[0] + width[1:, rows] @ means[2]
            part[[PRECISION, POWER], [POWER, PRECISION]] += curved[0]
            part[POWER, POWER] += precision * curved[1]
            return float(person_weights @ integral.loglik), part

        for own_value, own_hessian in quadrature.for_each(of_some_people):
            value += own_value
            hessian += own_hessian
        information = hessian * (-1 if quadrature.is_accurate else np.nan)
        return PanelEvaluation(value, scores, information, quadrature.orders)

    def rough_correlation(self, power: float) -> float:
        """Return the intraclass correlation that the products of a person's pooled residuals suggest.

        To first order, two generalised residuals have that covariance, times both their informations.
        """
        bound, width = self._standardised(power)
        bounds = ErrorBounds(bound[0], width[0] + self._open_end, self._sizes)
        _, residuals, hessians, *_ = bounds.log_likelihood(np.zeros((len(self._sizes), 1)))
        observed, unit = (
            (1 / self._sizes) @ (bounds.totals(each) ** 2 - bounds.totals(each**2))[:, 0]
            for each in (residuals, hessians)
        )
        return float(observed / unit)

    def _standardised(self, power: float) -> tuple[Floats, Floats]:
        """Return each bound and width in the pooled fit's units, with two derivatives in the power."""
        if self._pivot:
            ends = box_cox_transform(self._ends, self._pivot, power, self._fitted, self.pooled_sigma)
        else:
            ends = np.zeros((3, *self._ends.shape))
            ends[0] = (self._ends - self._fitted) / self.pooled_sigma
        return ends[:, 0], ends[:, 1] - ends[:, 0]

    def _jacobian_of_amounts(self, point: Floats) -> tuple[float, Floats, Floats]:
        """Return the term that turns densities of errors into those of amounts, with its derivatives."""
        precision = point[PRECISION]
        weights = self._weights * self._is_exact
        value = weights.sum() * np.log(precision / self.pooled_sigma)
        scores = np.zeros((len(weights), len(point)))
        hessian = np.zeros((len(point), len(point)))
        scores[:, PRECISION] = weights / precision
        hessian[PRECISION, PRECISION] = -weights.sum() / precision**2
        if self._pivot:
            scores[:, POWER] = weights * np.where(self._is_exact, self._ends[0], 0)
            value += (point[POWER] - 1) * scores[:, POWER].sum() - weights.sum() * math.log(self._pivot)
        return float(value), scores, hessian


def _posterior_means(integral: Integral) -> Floats:
    """Average over the intercept each row's five derivatives, and then the four that involve the ratio."""
    in_ratio = -integral.nodes
    plain, once, twice = (
        each.repeat(integral.bounds.sizes, axis=0)
        for each in (integral.posterior, integral.posterior * in_ratio, integral.posterior * in_ratio**2)
    )
    factors = [
        (1, plain),
        (2, plain),
        (3, plain),
        (4, plain),
        (5, plain),
        (1, once),
        (2, once),
        (4, once),
        (2, twice),
    ]
    means = np.zeros((len(factors), len(integral.rows)))
    for mean, (term, factor) in zip(means, factors, strict=True):
        if term < len(integral.terms):
            np.einsum("rk,rk->r", integral.terms[term], factor, out=mean)
    return means


def _expected_scores(means: Floats, of_bound: Floats, of_width: Floats) -> Floats:
    in_bound, _, in_width, _, _, in_ratio, *_ = means
    scores = in_bound[:, None] * of_bound
    scores[:, PRECISION:RATIO] += in_width[:, None] * of_width
    scores[:, RATIO] = in_ratio
    return np.asarray(scores)


def _expected_hessian(means: Floats, of_bound: Floats, of_width: Floats) -> Floats:
    """Return the posterior mean of the Hessian that the answers would have if the intercepts were known."""
    _, bound_bound, _, bound_width, width_width, _, ratio_bound, ratio_width, ratio_ratio = means
    # The Hessian is this matrix plus its transpose.
    half = (of_bound.T * bound_bound) @ of_bound / 2
    half[PRECISION:RATIO] += (of_width.T * bound_width) @ of_bound
    half[PRECISION:RATIO, PRECISION:RATIO] += (of_width.T * width_width) @ of_width / 2
    half[RATIO] += ratio_bound @ of_bound
    half[RATIO, PRECISION:RATIO] += ratio_width @ of_width
    half[RATIO, RATIO] += ratio_ratio.sum() / 2
    return np.asarray(half + half.T)


def _score_covariance(integral: Integral, weights: Floats, of_bound: Floats, of_width: Floats) -> Floats:
    """Return the information that is lost because the intercepts are unknown (Louis 1982)."""
    _, in_bound, _, *in_width = integral.terms
    scores = _products_by_person(integral.bounds, of_bound, in_bound)
    if in_width:
        scores[PRECISION:RATIO] += _products_by_person(integral.bounds, of_width, in_width[0])
    scores[RATIO] = -integral.nodes * integral.bounds.totals(in_bound)
    scores -= np.einsum("jpk,pk->jp", scores, integral.posterior)[:, :, None]
    scores *= np.sqrt(weights[:, None] * integral.posterior)
    by_parameter = scores.reshape(len(scores), -1)
    return np.asarray(by_parameter @ by_parameter.T)


def _products_by_person(bounds: ErrorBounds, left: Floats, right: Floats) -> Floats:
    """Return the cross product of each person's rows of two matrices, with people on the middle axis."""
    from scipy.sparse import csc_array

    n_rows, width = left.shape
    cells = np.arange(len(bounds.sizes) * width).reshape(width, -1).T.repeat(bounds.sizes, axis=0)
    blocks = csc_array((left.ravel(), cells.ravel(), width * np.arange(n_rows + 1)))
    return np.asarray(blocks @ right).reshape(width, len(bounds.sizes), -1)
