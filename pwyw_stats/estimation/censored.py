"""One likelihood for every response that is an exact amount or lies between two bounds.

Its parameters are (beta/sigma, 1/sigma), in which it is concave (Olsen 1978).
"""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.distributions import Curve, ErrorDistribution
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.leave_out import likelihood_without_each
from pwyw_stats.estimation.likelihood import (
    Derivatives,
    Index,
    LikelihoodBlock,
    maximize,
    require_a_maximum,
    scores,
)
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.newton import Maximum
from pwyw_stats.inference.influence import Influence
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.linalg.orthonormal import orthonormal_basis, require_full_rank
from pwyw_stats.linalg.regressors import Regressors, least_squares
from pwyw_stats.phrases import Phrase


class Standardised:
    """The bounds, centred and scaled by a rough least-squares fit so that `start` suits any units.

    A yes or no at a threshold of zero has no scale to estimate. Its bounds are left as they are, and its
    parameters are beta alone.
    """

    def __init__(self, arrays: ModelArrays, has_scale: bool = True) -> None:
        basis = arrays.outcome_basis
        require_full_rank(basis, arrays.outcome_terms, "outcome")
        self.x = basis.regressors
        self.to_beta = basis.to_terms
        self.weights = weights = arrays.observed_weights
        low, high = (arrays.y, arrays.y) if arrays.y.ndim == 1 else arrays.y.T
        self.is_exact: Mask = low == high
        self.has_low = np.isfinite(low)
        self.has_high = np.isfinite(high)
        self.is_bracket = self.has_low & self.has_high & ~self.is_exact
        self.has_scale = has_scale
        self.start = np.append(np.zeros(self.x.width), [1] if has_scale else [])
        self.least_squares: Floats = np.zeros(self.x.width)
        self.scale = 1.0
        if has_scale:
            guess = self._guess(arrays.x, low, high)
            bread = np.linalg.inv(basis.gram(weights))
            self.least_squares, residuals = least_squares(self.x, guess, weights, bread)
            spread = math.sqrt(weights @ residuals**2 / weights.sum())
            # An extreme-value density underflows some way above its location.
            self.scale = spread if self.is_exact.all() else max(spread, np.abs(residuals).max() / 30)
            if self.scale <= 1e-12 * np.abs(guess).max():
                raise NotEstimableError(
                    Phrase("The regressors fit the outcome exactly, which leaves no error term.")
                )
        self.fitted = self.x @ self.least_squares
        self.low = (low - self.fitted) / self.scale
        self.high = (high - self.fitted) / self.scale

    def matrix(self, bound: Floats, rows: Mask) -> Regressors:
        """Return the matrix that turns the parameters into (bound - location) / sigma for some rows."""
        negated = self.x.where(rows).times(-np.eye(self.x.width))
        return negated.beside(Regressors.of(self.columns(bound, rows))) if self.has_scale else negated

    def columns(self, bound: Floats, rows: Mask) -> Floats:
        """Return the columns of that matrix that follow the regressors."""
        return bound.compress(rows)

    def natural(self, point: Floats) -> tuple[Floats, Floats]:
        """Return beta and sigma, and their Jacobian with respect to the parameters."""
        if not self.has_scale:
            return np.append(self.to_beta @ point, 1), np.pad(self.to_beta, ((0, 1), (0, 0)))
        shift = point[:-1]
        sigma = self.scale / point[-1]
        values = np.append(self.to_beta @ (self.least_squares + sigma * shift), sigma)
        jacobian = np.zeros((len(values), len(point)))
        jacobian[:-1, :-1] = sigma * self.to_beta
        jacobian[:, -1] = np.append(self.to_beta @ shift, 1) * -sigma / point[-1]
        return values, jacobian

    def point_of(self, beta: Floats, sigma: float) -> Floats:
        """Return the parameters whose `natural` values are these."""
        shift = np.linalg.solve(self.to_beta, beta) - self.least_squares
        return np.append(shift / sigma, self.scale / sigma) if self.has_scale else shift

    def _guess(self, x: Floats, low: Floats, high: Floats) -> Floats:
        """Return a rough amount for each row: a bracket's middle, or a value beyond a single bound."""
        middle = (np.where(self.has_low, low, high) + np.where(self.has_high, high, low)) / 2
        is_closed = self.has_low & self.has_high
        if not is_closed.any() and orthonormal_basis(x, middle).redundant[-1]:
            raise NotEstimableError(
                Phrase(
                    "The variance of willingness to pay cannot be estimated, because the bid is the same "
                    "for everyone or is determined by the regressors."
                )
            )
        return np.asarray(middle + (self.has_low * 1.0 - self.has_high) * middle.std())


def fit_censored(
    arrays: ModelArrays, errors: ErrorDistribution, near: Floats | None = None
) -> EstimatorResult:
    """Fit a censored regression (Tobin 1958; Stewart 1983). `near` holds a beta and sigma to start from."""
    bounds = Standardised(arrays)
    point = None if near is None else bounds.point_of(near[:-1], near[-1])
    blocks, optimum = maximize_censored(arrays, bounds, errors, point)
    values, jacobian = bounds.natural(optimum.point)
    bread = jacobian @ np.linalg.inv(optimum.information)
    influence = cache(lambda: Influence.of_likelihood(scores(blocks, optimum.point), bread))
    covariance = bread @ jacobian.T
    loglik = optimum.value - bounds.weights[bounds.is_exact].sum() * math.log(bounds.scale)
    leave_out = partial(likelihood_without_each, blocks, optimum.point, lambda at: bounds.natural(at)[0])
    return EstimatorResult(
        values, covariance, ("sigma",), loglik=float(loglik), influence=influence, leave_out=leave_out
    )


def maximize_censored(
    arrays: ModelArrays, bounds: Standardised, errors: ErrorDistribution, near: Floats | None = None
) -> tuple[list[LikelihoodBlock], Maximum]:
    """Return the likelihood of the outcome equation by itself, and its maximum."""
    blocks = _censored_blocks(bounds, errors)
    start = bounds.start.copy()
    if bounds.has_scale:
        # One extreme-value outlier, far above its location, would swamp the information of all other rows.
        start[-1] = 10 / bounds.low.max(initial=10, where=bounds.has_low)
    optimum = maximize(blocks, start, near=near)
    if bounds.has_scale and optimum.point[-1] <= 0:
        raise NotEstimableError(
            Phrase(
                "More respondents say yes at higher amounts than at lower amounts, which no distribution "
                "of willingness to pay allows. Check how the answers are coded."
            )
        )
    require_a_maximum(optimum, len(arrays.y), bounds.to_beta, arrays.x, arrays.outcome_terms)
    return blocks, optimum


def _censored_blocks(bounds: Standardised, errors: ErrorDistribution) -> list[LikelihoodBlock]:
    kinds: list[tuple[Mask, Floats, Callable[..., Derivatives]]] = [
        (bounds.is_exact, bounds.low, partial(_exact, errors)),
        (~bounds.has_low, bounds.high, partial(one_sided, errors.log_below)),
        (~bounds.has_high, bounds.low, partial(one_sided, errors.log_above)),
        (bounds.is_bracket, bounds.low, partial(in_bracket, errors)),
    ]
    blocks = []
    for mask, end, function in kinds:
        rows = np.flatnonzero(mask)
        if not len(rows):
            continue
        indexes = [Index(slice(len(bounds.start)), bounds.matrix(end, mask))]
        if mask is bounds.is_exact:
            indexes.append(Index.scalar(bounds.x.width, len(rows)))
        if mask is bounds.is_bracket:
            widths = Regressors.of(bounds.columns(bounds.high, mask) - bounds.columns(bounds.low, mask))
            indexes.append(Index(slice(bounds.x.width, len(bounds.start)), widths))
        blocks.append(LikelihoodBlock(rows, bounds.weights.take(rows), indexes, function))
    return blocks


def one_sided(log_probability: Callable[[Floats], Curve], bound: Floats) -> Derivatives:
    """Return the log likelihood of rows that have a single standardised bound."""
    value, slope, hessian = log_probability(bound)
    return Derivatives(value, [slope], [[hessian]])


def _exact(errors: ErrorDistribution, residual: Floats, precision: Floats) -> Derivatives:
    value, slope, hessian = errors.log_density(residual)
    value = value + np.log(precision[0])
    return Derivatives(value, [slope, 1 / precision], [[hessian], [None, -1 / precision**2]])


def in_bracket(errors: ErrorDistribution, low: Floats, width: Floats) -> Derivatives:
    """Return the log likelihood of a standardised bracket. Only its lower bound has the regressors."""
    high = low + width
    value = errors.log_between(low, high)
    at_low, low_slope, _ = errors.log_density(low)
    at_high, high_slope, _ = errors.log_density(np.minimum(high, 700))
    # These are the densities at the two ends, over the probability.
    at_low = np.exp(at_low - value)
    at_high = np.exp(at_high - value)
    slope = at_high - at_low
    mixed = at_high * (high_slope - slope)
    hessian = [[mixed - at_low * (low_slope - slope)], [mixed, at_high * (high_slope - at_high)]]
    return Derivatives(value, [slope, at_high], hessian)
