"""Tests of what Heckman's model assumes: one spread of errors, and, for maximum likelihood, normality."""

import numpy as np

from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.selection.twostep import SecondStep
from pwyw_stats.inference.intervals import WaldTest, two_sided_p, wald_test
from pwyw_stats.linalg.orthonormal import orthonormal_basis, redundant_columns
from pwyw_stats.linalg.regressors import least_squares

_SPREAD_LEVEL = 0.01


def spread_terms(arrays: ModelArrays, step: SecondStep) -> dict[str, float]:
    """Return the exogenous regressors that explain the squared residuals, each with its mean.

    Each has a robust Breusch-Pagan score test, with Bonferroni's correction. The tests allow for the part of
    the variance that selection itself explains.
    """
    if set(arrays.selection_terms) <= set(arrays.outcome_terms):
        # Without an exclusion restriction, the interactions would only fit a curve in the regressors.
        return {}
    weights = step.weights
    null = orthonormal_basis(np.array([np.ones(len(weights)), step.derivatives[0]]).T)
    bread = np.linalg.inv(null.gram(weights))
    excess = least_squares(null.regressors, step.residuals**2, weights, bread)[1] * weights
    weighted_null = null.columns.T * weights
    design = arrays.design.domain(arrays.observed)

    def score_test(position: int) -> float:
        column = arrays.x[:, position]
        if np.ptp(column) == 0 or (arrays.instruments and arrays.instruments.endogenous[position]):
            return np.nan
        projection = bread @ np.dot(weighted_null, column)
        scores = (column - null.columns @ projection) * excess
        variance = design.covariance(scores[:, None]).item()
        return float(scores.sum() / np.sqrt(variance)) if variance else 0.0

    statistics = np.array([score_test(position) for position in range(arrays.x.shape[1])])
    p_values = two_sided_p(statistics) * np.count_nonzero(~np.isnan(statistics))
    positions = np.flatnonzero(p_values < _SPREAD_LEVEL)
    if not positions.size:
        return {}

    means = np.average(arrays.x[:, positions], axis=0, weights=weights)
    products = (arrays.x[:, positions] - means) * step.mills[:, None]
    is_new = ~redundant_columns(arrays.x, np.column_stack([step.mills, products]))[-len(positions) :]
    return {
        arrays.outcome_terms[position]: float(mean)
        for position, mean in zip(positions[is_new], means[is_new], strict=True)
    }


def hausman_test(arrays: ModelArrays, ml: EstimatorResult, two_step: EstimatorResult) -> WaldTest:
    """Return Hausman's (1978) test that both estimators have the same selection correction.

    The covariance is the sandwich of their difference. Maximum likelihood holds the two-step's interactions
    with the Mills ratio at zero.
    """
    n_rows = len(arrays.selected)
    positions = [two_step.position(term) for term in two_step.lambda_terms]
    differences = two_step.values[positions]
    differences[-1] -= ml.errors["lambda"]
    effects = two_step.influence().of_all_rows(n_rows, positions)
    effects[:, -1:] -= ml.influence().of_all_rows(n_rows, [ml.position("lambda")])
    return wald_test(differences, arrays.design.covariance(effects), ml.degrees_of_freedom[-1])
