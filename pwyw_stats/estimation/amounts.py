"""Regressions of exact amounts: least squares, gamma with a log link, and the truncated normal."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.linalg import block_diag
from scipy.special import digamma, gammaln, polygamma

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.leave_out import least_squares_without_each, likelihood_without_each
from pwyw_stats.estimation.likelihood import Derivatives, Index, LikelihoodBlock, maximize, scores
from pwyw_stats.estimation.mills import mills_and_log_cdf
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.newton import Maximum
from pwyw_stats.estimation.selection.twostep import require_residuals
from pwyw_stats.inference.influence import Influence
from pwyw_stats.inference.leverage import FULL_LEVERAGE
from pwyw_stats.inference.scores import ScoreBlock
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.linalg.orthonormal import Basis, require_full_rank
from pwyw_stats.linalg.regressors import Regressors, least_squares
from pwyw_stats.linalg.row_forms import squared_lengths
from pwyw_stats.phrases import Phrase


def fit_least_squares(arrays: ModelArrays, adjust_for_leverage: bool = False) -> EstimatorResult:
    """Fit weighted least squares. Sigma has the usual degrees of freedom; the likelihood is at its maximum.

    With `adjust_for_leverage`, the scores give HC2 standard errors (MacKinnon and White 1985).
    """
    weights = arrays.observed_weights
    basis, coefficients, residuals, root_mean_square = _regression(arrays, arrays.y)
    bread = np.linalg.inv(basis.gram(weights))
    df = len(weights) - len(coefficients)
    sigma = root_mean_square * math.sqrt(len(weights) / df)
    to_terms = block_diag(basis.to_terms, np.ones((1, 1)))

    @cache
    def influence() -> Influence:
        factors = weights * residuals
        if adjust_for_leverage:
            leverage = squared_lengths(basis.regressors, np.linalg.cholesky(bread)) * weights
            factors /= np.sqrt(np.where(leverage < FULL_LEVERAGE, 1 - leverage, 1))
        excess = Regressors.of(residuals**2 - root_mean_square**2)
        rows = arrays.observed_rows
        scores = [ScoreBlock(basis.regressors, factors, rows), ScoreBlock(excess, weights, rows)]
        sigma_loading = np.array([[1 / (2 * sigma * df * weights.mean())]])
        return Influence(scores, to_terms @ block_diag(bread, sigma_loading))

    def leave_out(clusters: Integers, n_clusters: int) -> Floats:
        clusters = clusters.take(arrays.observed_rows)
        steps, spreads = least_squares_without_each(
            basis.regressors, residuals, weights, clusters, n_clusters
        )
        n_left = len(clusters) - np.bincount(clusters, minlength=n_clusters)
        sigmas = spreads * np.sqrt(n_left / np.where(n_left > len(bread) + 1, n_left - len(bread), np.nan))
        return np.column_stack([coefficients + steps, sigmas]) @ to_terms.T

    covariance = sigma**2 * block_diag(bread * weights.mean(), np.array([[1 / (2 * df)]]))
    return EstimatorResult(
        to_terms @ np.append(coefficients, sigma),
        to_terms @ covariance @ to_terms.T,
        ("sigma",),
        loglik=float(-weights.sum() * (math.log(2 * math.pi * root_mean_square**2) + 1) / 2),
        influence=influence,
        leave_out=leave_out,
    )


def fit_gamma(arrays: ModelArrays) -> EstimatorResult:
    """Maximize the gamma likelihood in the coefficients of the log mean, and the log of the shape."""
    logs = np.log(arrays.y)
    basis, start, _, spread = _regression(arrays, logs)
    block = _likelihood(arrays, basis, _gamma_derivatives, logs)
    means = np.full(len(logs), 1 / len(logs)) @ basis.regressors
    optimum = maximize(
        [block], np.append(start + spread**2 / 2 * means, math.log(0.5 + 1 / spread**2)), False
    )

    def natural(point: Floats) -> Floats:
        return np.append(basis.to_terms @ point[:-1], np.exp(point[-1]))

    jacobian = block_diag(basis.to_terms, np.exp(optimum.point[-1:]))
    return _result(block, optimum, natural, jacobian, "shape")


def _gamma_derivatives(log_mean: Floats, log_shape: Floats, logs: Floats) -> Derivatives:
    shape = np.exp(log_shape[0])
    ratio = np.exp(logs - log_mean)
    kernel = shape * (log_shape[0] + logs - log_mean - ratio)
    in_mean = shape * (ratio - 1)
    in_shape = kernel + shape * (1 - digamma(shape))
    hessian = [[-shape * ratio], [in_mean, in_shape + shape - shape**2 * polygamma(1, shape)]]
    return Derivatives(kernel - logs - gammaln(shape), [in_mean, in_shape], hessian)


def fit_truncated(arrays: ModelArrays) -> EstimatorResult:
    """Maximize Cragg's (1971) likelihood in beta/sigma² and 1/sigma², in which it is concave."""
    basis, start, _, spread = _regression(arrays, arrays.y)
    block = _likelihood(arrays, basis, _truncated_derivatives, arrays.y / spread)
    optimum = maximize([block], np.append(start / spread, 1))
    precision = optimum.point[-1]
    if not optimum.converged or precision < 1e-4:
        raise NotEstimableError(
            Phrase(
                "The amounts are too skewed for a truncated normal distribution, so the likelihood has no "
                "maximum."
            ),
            'Use amounts="gamma", or model the log of the amounts.',
        )

    def natural(point: Floats) -> Floats:
        return np.append(spread * basis.to_terms @ point[:-1] / point[-1], spread / np.sqrt(point[-1]))

    jacobian = block_diag(basis.to_terms * spread / precision, np.ones((1, 1)))
    jacobian[:, -1] = -natural(optimum.point) / precision
    jacobian[-1, -1] /= 2
    result = _result(block, optimum, natural, jacobian, "sigma")
    return replace(result, loglik=result.loglik - block.weights.sum() * math.log(spread))


def _truncated_derivatives(natural: Floats, precisions: Floats, y: Floats) -> Derivatives:
    """Return the derivatives of an exponential family in y and -y²/2, which are their moments."""
    sigma = 1 / np.sqrt(precisions[0])
    index = natural * sigma
    mills, log_cdf = mills_and_log_cdf(index)
    mean = index + mills
    square = 1 + index * mean
    cube = 2 * mean + index * square
    fourth = 3 * square + index * cube
    value = -((y / sigma - index) ** 2) / 2 - np.log(sigma * math.sqrt(2 * math.pi)) - log_cdf
    hessian = [
        [sigma**2 * (mean**2 - square)],
        [sigma**3 * (cube - mean * square) / 2, sigma**4 * (square**2 - fourth) / 4],
    ]
    return Derivatives(value, [y - sigma * mean, (sigma**2 * square - y**2) / 2], hessian)


def _regression(arrays: ModelArrays, y: Floats) -> tuple[Basis, Floats, Floats, float]:
    """Return an orthonormal basis, the coefficients in it, the residuals and their root mean square."""
    weights = arrays.observed_weights
    basis = arrays.outcome_basis
    require_full_rank(basis, arrays.outcome_terms, "outcome")
    coefficients, residuals = least_squares(basis.regressors, y, weights, np.linalg.inv(basis.gram(weights)))
    require_residuals(y, residuals)
    return basis, coefficients, residuals, math.sqrt(weights @ residuals**2 / weights.sum())


def _likelihood(
    arrays: ModelArrays, basis: Basis, derivatives: Callable[..., Derivatives], y: Floats
) -> LikelihoodBlock:
    x = basis.regressors
    indexes = [Index(slice(x.width), x), Index.scalar(x.width, len(y))]
    return LikelihoodBlock(arrays.observed_rows, arrays.observed_weights, indexes, derivatives, [y])


def _result(
    block: LikelihoodBlock,
    optimum: Maximum,
    natural: Callable[[Floats], Floats],
    jacobian: Floats,
    error_term: str,
) -> EstimatorResult:
    if not optimum.converged:
        raise NotEstimableError(Phrase("The model of the amounts did not converge."))
    bread = jacobian @ np.linalg.inv(optimum.information)
    influence = cache(lambda: Influence.of_likelihood(scores([block], optimum.point), bread))
    return EstimatorResult(
        natural(optimum.point),
        bread @ jacobian.T,
        (error_term,),
        loglik=optimum.value,
        influence=influence,
        leave_out=partial(likelihood_without_each, [block], optimum.point, natural),
    )
