"""Degrees of freedom for robust standard errors, which are noisy where a coefficient rests on few people."""

from dataclasses import replace

import numpy as np

from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.inference.leverage import FULL_LEVERAGE
from pwyw_stats.inference.sampling import MANY_UNITS, degrees_of_freedom_of
from pwyw_stats.linalg.row_forms import squared_lengths

# Rows with less leverage hardly change a small effective number, so a long sample need not sum them.
_SLIGHT_LEVERAGE = 1e-3


def for_few_observations(arrays: ModelArrays, estimates: EstimatorResult) -> EstimatorResult:
    """Give each outcome coefficient its effective number of observations, less one, as degrees of freedom.

    A row that has a term to itself leaves no residual, so it is given the model's error variance.
    """
    basis = arrays.outcome_basis
    weights = arrays.observed_weights
    bread = np.linalg.inv(basis.gram(weights))
    leverage = squared_lengths(basis.regressors, np.linalg.cholesky(bread)) * weights
    rows = np.flatnonzero(leverage > _SLIGHT_LEVERAGE)
    if not rows.size:
        return estimates

    to_terms = basis.to_terms @ bread
    loadings = (basis.regressors[rows] @ to_terms.T) * weights[rows, None]
    totals = ((to_terms @ basis.gram(weights**2)) * to_terms).sum(axis=1)
    concentration = ((loadings**2 / totals) ** 2).sum(axis=0)
    effective = 1 / np.maximum(concentration, 0.5 / MANY_UNITS)
    outcome = slice(len(arrays.selection_terms), len(arrays.selection_terms) + len(totals))
    df = estimates.degrees_of_freedom.copy()
    df[outcome] = degrees_of_freedom_of(effective)

    alone = loadings[leverage[rows] > FULL_LEVERAGE]
    # The gamma model has a shape in place of sigma.
    variance = estimates.errors.get("sigma", 1) ** 2 / estimates.errors.get("shape", 1)
    covariance = estimates.covariance.copy()
    covariance[outcome, outcome] += variance * alone.T @ alone
    return replace(estimates, covariance=covariance, df=df)
