"""Degrees of freedom for robust standard errors, which are noisy where a coefficient rests on few people."""

from dataclasses import replace

import numpy as np

from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.inference.leverage import FULL_LEVERAGE
from pwyw_stats.inference.sampling import MANY_UNITS, degrees_of_freedom_of
from pwyw_stats.linalg.arrays import Floats, Integers, in_blocks
from pwyw_stats.linalg.row_forms import squared_lengths

# Rows with less leverage hardly change a small effective number, so a long sample need not sum them.
_SLIGHT_LEVERAGE = 1e-3
# With a large factor, every row has that much, and a loading for each level.
_BLOCK_ROWS = 2048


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
    totals = ((to_terms @ basis.gram(weights**2)) * to_terms).sum(axis=1)

    def loadings(some: Integers) -> Floats:
        return np.asarray((basis.regressors[some] @ to_terms.T) * weights[some, None])

    def fourth_powers(block: slice) -> Floats:
        shares = loadings(rows[block]) ** 2 / totals
        return np.asarray(np.einsum("ij,ij->j", shares, shares))

    concentration = np.sum(in_blocks(fourth_powers, len(rows), _BLOCK_ROWS), axis=0)
    effective = 1 / np.maximum(concentration, 0.5 / MANY_UNITS)
    outcome = slice(len(arrays.selection_terms), len(arrays.selection_terms) + len(totals))
    df = estimates.degrees_of_freedom.copy()
    df[outcome] = degrees_of_freedom_of(effective)

    alone = loadings(np.flatnonzero(leverage > FULL_LEVERAGE))
    # The gamma model has a shape in place of sigma.
    variance = estimates.errors.get("sigma", 1) ** 2 / estimates.errors.get("shape", 1)
    covariance = estimates.covariance.copy()
    covariance[outcome, outcome] += variance * alone.T @ alone
    return replace(estimates, covariance=covariance, df=df)
