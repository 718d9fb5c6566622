"""Cluster inference that holds in small samples."""

from dataclasses import replace

import numpy as np

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.leave_out import FEWEST_ROWS_FOR_STEPS
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.resampling.estimator import Estimator
from pwyw_stats.inference.intervals import WaldTest, wald_test
from pwyw_stats.inference.leverage import Leverage
from pwyw_stats.inference.sampling import FEWEST_CLUSTERS
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.linalg.orthonormal import orthonormal_basis
from pwyw_stats.phrases import Phrase


def for_clusters(arrays: ModelArrays, estimator: Estimator, estimates: EstimatorResult) -> EstimatorResult:
    """Add degrees of freedom and, where the clusters are few, the jackknife's covariance."""
    design = arrays.design
    n_clusters = design.count_units(arrays.observed)
    if n_clusters < FEWEST_CLUSTERS:
        raise NotEstimableError(
            Phrase(
                "Clustered standard errors need at least {minimum} clusters, but the answers come from "
                "only {number}.",
                minimum=FEWEST_CLUSTERS,
                number=n_clusters,
            ),
            "Remove cluster, and add a dummy variable for each cluster instead.",
        )
    observed = design.domain(arrays.observed)
    selection_df: Floats = np.empty(0)
    if arrays.z.size:
        selection_df = Leverage(arrays.selection_basis, design).degrees_of_freedom()
    outcome_df = Leverage(estimates.basis(arrays), observed).degrees_of_freedom()
    error_df = observed.degrees_of_freedom(observed.weights[:, None]).repeat(len(estimates.error_terms))
    df = np.concatenate([selection_df, outcome_df, error_df])
    if not design.needs_jackknife(arrays.observed):
        return replace(estimates, df=df)

    try:
        refits = _without_each_cluster(arrays, estimator, estimates)
    except NotEstimableError as reason:
        raise NotEstimableError(
            Phrase(
                "There are no clustered standard errors, because the model cannot be estimated when one of "
                "the clusters is left out. {reason}",
                reason=reason.message,
            )
        ) from None
    deviations = refits - estimates.values
    lost = np.isnan(deviations.sum(axis=0))
    deviations[:, lost] = 0
    # A term that separates in the whole sample is already reported as such.
    lost &= ~estimates.separating
    covariance = design.jackknife_covariance(deviations)
    return replace(estimates, covariance=covariance, jackknife=covariance, df=np.where(lost, np.nan, df))


def added_regressors_test(
    arrays: ModelArrays, estimator: Estimator, regressors: Floats, name: str
) -> WaldTest | None:
    """Test more regressors of a model with one equation. Return None if they have no standard errors."""
    added = arrays.x.shape[1] + np.arange(regressors.shape[1])
    x = np.asfortranarray(np.hstack([arrays.x, regressors]))
    extended = replace(arrays, x=x, outcome_terms=arrays.outcome_terms + (name,) * len(added))
    try:
        estimates = estimator.estimate(extended).with_sandwich(arrays.design)
        if arrays.design.is_clustered:
            estimates = for_clusters(extended, estimator, estimates)
    except NotEstimableError:
        return None
    df = estimates.degrees_of_freedom[added].min()
    if np.isnan(df) or estimates.separating[added].any():
        return None
    return wald_test(estimates.values[added], estimates.covariance[np.ix_(added, added)], df)


def _without_each_cluster(arrays: ModelArrays, estimator: Estimator, whole: EstimatorResult) -> Floats:
    """Return each replicate's estimates: from the estimator's own steps where they settle, or by a refit."""
    design = arrays.design
    values = np.full((design.n_units, len(whole.values)), np.nan)
    # The steps can leave a limit of the Box-Cox power, but no other boundary.
    is_regular = not whole.separating.any() and set(whole.without_std_error) <= {"power"}
    if whole.leave_out and is_regular and len(design.units) >= FEWEST_ROWS_FOR_STEPS:
        values = whole.leave_out(design.units, design.n_units)
    for unit in np.flatnonzero(~np.isfinite(values).all(axis=1)):
        values[unit] = _refit(arrays, 1.0 * (design.units != unit), estimator, whole)
    return values


def _refit(arrays: ModelArrays, multipliers: Floats, estimator: Estimator, whole: EstimatorResult) -> Floats:
    """Return a replicate's estimates, with NaN for a term that it does not identify, such as a dummy."""
    replicate = arrays.resampled(multipliers)
    if fault := replicate.why_not_estimable():
        raise NotEstimableError(fault)
    z_redundant, z_unidentified = _collinear_terms(replicate.z)
    x_redundant, x_unidentified = _collinear_terms(replicate.x)
    refit = estimator.estimate(replicate.with_terms(~z_redundant, ~x_redundant), whole)
    error_terms = np.zeros(len(whole.error_terms), dtype=bool)
    is_fitted = ~np.concatenate([z_redundant, x_redundant, error_terms])
    values = np.full(len(whole.values), np.nan)
    values[is_fitted] = np.where(refit.separating, np.nan, refit.values)
    values[np.concatenate([z_unidentified, x_unidentified, error_terms])] = np.nan
    return values


def _collinear_terms(matrix: Floats) -> tuple[Mask, Mask]:
    """Return the terms that repeat earlier ones, and all the terms that take part in a collinearity."""
    if not matrix.size:
        return np.zeros(0, dtype=bool), np.zeros(0, dtype=bool)
    basis = orthonormal_basis(matrix)
    return basis.redundant, np.asarray(basis.involved.any(axis=1))
