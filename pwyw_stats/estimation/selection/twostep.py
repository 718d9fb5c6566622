"""Heckman's two-step estimator, with or without instruments. docs/formulas.md has the derivations."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import block_diag

from pwyw_stats.errors import CollinearityError, NotEstimableError
from pwyw_stats.estimation.estimates import SELECTION_ERROR_TERMS, EstimatorResult
from pwyw_stats.estimation.leave_out import probit_without_each
from pwyw_stats.estimation.mills import inverse_mills, mills_derivatives
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.probit import Probit
from pwyw_stats.estimation.selection.instruments import first_stage, first_stage_strength
from pwyw_stats.inference.influence import Influence
from pwyw_stats.inference.scores import ScoreBlock
from pwyw_stats.linalg.arrays import Floats, Integers, row_by_row, take_rows
from pwyw_stats.linalg.orthonormal import Basis, orthonormal_basis, require_full_rank
from pwyw_stats.linalg.regressors import Regressors, least_squares
from pwyw_stats.phrases import Phrase

RhoRule: TypeAlias = Literal["clip", "raw"]
# With less than this share of the information left in some direction, a term may be unidentified.
_LEAST_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class SecondStep:
    """The regression of the observed amounts on the outcome regressors and the inverse Mills ratio.

    `instruments` are the regressors, or their first-stage predictions. The ratio enters times each column of
    `multipliers`: any interacted regressors, and then a constant. `lambdas` are each person's coefficient of
    the ratio, and `slope` is their mean.
    """

    basis: Basis
    instruments: Regressors
    bread: Floats
    weights: Floats
    residuals: Floats
    derivatives: Floats
    beta: Floats
    sigma: float
    mills_vif: float
    mills: Floats
    multipliers: Floats
    lambdas: Floats
    interactions: Mapping[str, float]

    @property
    def slope(self) -> float:
        return float(self.beta[-1])

    @property
    def rho(self) -> float:
        return self.slope / self.sigma


def second_step(
    arrays: ModelArrays, probit: Probit, interactions: Mapping[str, float] | None = None
) -> SecondStep:
    """Fit the second step of Heckman (1979).

    `interactions` are the outcome terms that multiply the Mills ratio, each less the mean given here.
    """
    rows = arrays.observed_rows
    index, mills = probit.index.take(rows), probit.slopes.take(rows)
    return _regression(arrays, arrays.observed_weights, index, mills, interactions or {})


def _regression(
    arrays: ModelArrays, weights: Floats, index: Floats, mills: Floats, interactions: Mapping[str, float]
) -> SecondStep:
    if not set(interactions) <= set(arrays.outcome_terms):
        raise CollinearityError(
            "A regressor that changes the variance of the outcome is collinear with the others."
        )
    centred = [arrays.x[:, arrays.outcome_terms.index(term)] - mean for term, mean in interactions.items()]
    multipliers = np.array([*centred, np.ones(len(mills))]).T
    if interactions:
        arrays = _with_regressors(arrays, multipliers[:, :-1] * mills[:, None], _lambda_names(interactions))
    basis, mills_vif = with_mills_ratio(arrays, mills)
    instruments = basis.regressors
    if arrays.instruments:
        instruments = first_stage(arrays, arrays.instruments, mills, basis.regressors)
    bread = np.linalg.inv(instruments.cross(weights) if arrays.instruments else basis.gram(weights))
    coefficients, residuals = least_squares(basis.regressors, arrays.y, weights, bread, instruments)
    require_residuals(arrays.y, residuals)

    beta = basis.to_terms @ coefficients
    derivatives = row_by_row(mills_derivatives, index, mills)
    lambdas = multipliers @ beta[-multipliers.shape[1] :]
    sigma = math.sqrt(weights @ (residuals**2 - lambdas**2 * derivatives[0]) / weights.sum())
    return SecondStep(
        basis,
        instruments,
        bread,
        weights,
        residuals,
        derivatives,
        beta,
        sigma,
        mills_vif,
        mills,
        multipliers,
        lambdas,
        interactions,
    )


def _lambda_names(interactions: Mapping[str, float]) -> tuple[str, ...]:
    return tuple(f"lambda:{term}" for term in interactions)


def _with_regressors(arrays: ModelArrays, columns: Floats, terms: tuple[str, ...]) -> ModelArrays:
    instruments = arrays.instruments
    if instruments:
        instruments = instruments._replace(endogenous=np.append(instruments.endogenous, [False] * len(terms)))
    x = np.vstack([arrays.x.T, columns.T]).T
    return replace(arrays, x=x, outcome_terms=arrays.outcome_terms + terms, instruments=instruments)


def fit_twostep(arrays: ModelArrays, probit: Probit, step: SecondStep, rho_rule: RhoRule) -> EstimatorResult:
    """Return the estimates with Heckman's covariance, which assumes one spread and no instruments."""
    slope = step.slope
    rho_raw = step.rho
    first_stage_f = tuple[float, ...]()
    is_clipped = abs(rho_raw) > 1 and rho_rule == "clip"
    if is_clipped:
        step = replace(step, sigma=abs(slope))
    if arrays.instruments:
        first_stage_f = first_stage_strength(arrays, arrays.instruments, step.multipliers.T * step.mills)

    through_probit = _through_probit(arrays, probit, step)

    def jacobian_of(is_robust: bool) -> Floats:
        jacobian = _jacobian(arrays, probit, step, through_probit, is_robust)
        if is_clipped:
            jacobian[-2:] = np.outer([math.copysign(1, slope), 0], jacobian[-3])
        return jacobian

    influence = cache(lambda: _influence(arrays, probit, step, jacobian_of(True)))
    jacobian = jacobian_of(False)
    covariance = jacobian @ _normal_meat(probit, step) @ jacobian.T
    return EstimatorResult(
        np.concatenate([probit.to_terms @ probit.coefficients, step.beta, [step.sigma, step.rho]]),
        covariance,
        _lambda_names(step.interactions) + SELECTION_ERROR_TERMS,
        probit,
        # Outside [-1, 1] no bivariate normal has the moments that the standard error of sigma needs.
        without_std_error=() if abs(rho_raw) < 1 else ("sigma", "rho"),
        rho_raw=rho_raw,
        mills_vif=step.mills_vif,
        first_stage_f=first_stage_f,
        influence=influence,
        leave_out=None if arrays.instruments else partial(_without_each, arrays, probit, step.interactions),
        interactions=step.interactions,
    )


def _without_each(
    arrays: ModelArrays,
    probit: Probit,
    interactions: Mapping[str, float],
    clusters: Integers,
    n_clusters: int,
) -> Floats:
    """Return the estimates without each cluster, or NaN where they need a refit.

    The probit takes steps from the whole sample's, and the second step gives the cluster no weight. With
    200,000 rows in 12 clusters, that takes a third of the time of refits.
    """
    gammas = probit_without_each(probit, arrays.selected, arrays.weights, clusters, n_clusters)
    z = take_rows(arrays.z, arrays.observed)
    weights = arrays.observed_weights
    members = clusters.take(arrays.observed_rows)
    values = np.full((n_clusters, z.shape[1] + arrays.x.shape[1] + len(interactions) + 3), np.nan)
    for cluster in np.flatnonzero(np.isfinite(gammas).all(axis=1)):
        index = z @ gammas[cluster]
        with suppress(NotEstimableError, np.linalg.LinAlgError):
            step = _regression(
                arrays, weights * (members != cluster), index, inverse_mills(index), interactions
            )
            if np.linalg.norm(step.bread, 2) * _LEAST_SHARE * len(z) < 1 and abs(step.rho) < 1:
                values[cluster] = np.concatenate([gammas[cluster], step.beta, [step.sigma, step.rho]])
    return values


def require_residuals(y: Floats, residuals: Floats) -> None:
    if residuals @ residuals <= 1e-24 * (y @ y):
        raise NotEstimableError(Phrase("The regressors fit the outcome exactly, which leaves no error term."))


def with_mills_ratio(arrays: ModelArrays, mills: Floats) -> tuple[Basis, float]:
    """Return the basis of the outcome regressors and the Mills ratio, and the ratio's variance inflation."""
    basis = orthonormal_basis(arrays.x, mills)
    if basis.redundant[-1] and not basis.redundant[:-1].any():
        raise CollinearityError(
            Phrase(
                "The inverse Mills ratio is a linear combination of the outcome regressors, so the "
                "correction for selection is not identified. The selection equation needs a variable that "
                "is not in the outcome equation."
            )
        )
    require_full_rank(basis, (*arrays.outcome_terms, Phrase("the inverse Mills ratio")), "outcome")
    deviations = mills - mills.sum() / len(mills) if any(map(_is_constant, (*arrays.x.T, mills))) else mills
    return basis, max(
        float(deviations @ deviations / len(deviations) * (basis.to_terms[-1] @ basis.to_terms[-1])), 1.0
    )


def _is_constant(column: Floats) -> bool:
    return bool(column.max() - column.min() <= 1e-14 * abs(column[0]))


class _ThroughProbit(NamedTuple):
    """Derivatives, in the probit's coefficients, of the sums that the second step sets to zero.

    `fitted` is that of the fitted side of the normal equations, and `variance` that of the correction to
    sigma. `residuals` has a row for the residuals times each multiplier of the Mills ratio.
    """

    fitted: Floats
    variance: Floats
    residuals: Floats


def _through_probit(arrays: ModelArrays, probit: Probit, step: SecondStep) -> _ThroughProbit:
    first, second, _ = step.derivatives
    rows = arrays.observed_rows
    weighted_first = step.weights * first
    fitted = probit.regressors.cross(weighted_first * step.lambdas, step.instruments, rows).T
    residual_terms = step.multipliers.T * (step.residuals * weighted_first)
    terms = np.vstack([step.weights * second * step.lambdas**2, residual_terms])
    sums = probit.regressors.cross(None, Regressors.of(terms.T), rows).T
    return _ThroughProbit(fitted, sums[0], sums[1:])


def _jacobian(
    arrays: ModelArrays, probit: Probit, step: SecondStep, through: _ThroughProbit, robust: bool
) -> Floats:
    """Return the derivatives of the estimates in the probit, the normal equations and the variance's moment.

    The terms in the residuals have mean zero under the model, so Heckman's covariance omits them.
    """
    slope = step.slope
    sigma = step.sigma
    n_gamma = len(probit.coefficients)
    n_beta = len(step.bread)
    d_equations = np.eye(n_gamma + n_beta + 1)[n_gamma:]
    d_normal = d_equations[:-1]
    d_variance = d_equations[-1]
    d_normal[:, :n_gamma] = -through.fitted
    d_variance[:n_gamma] = -through.variance
    of_mills = slice(-step.multipliers.shape[1], None)
    if robust:
        d_normal[:, :n_gamma] += step.basis.to_terms[of_mills].T @ through.residuals
        d_variance[:n_gamma] -= 2 * step.beta[of_mills] @ through.residuals

    d_coefficients = step.bread @ d_normal
    d_beta = step.basis.to_terms @ d_coefficients
    on_lambdas = step.weights * step.derivatives[0] * step.lambdas
    d_variance -= 2 * (on_lambdas @ step.multipliers) @ d_beta[of_mills]
    if arrays.instruments:
        d_variance -= 2 * (step.weights * step.residuals) @ step.basis.regressors @ d_coefficients
    d_sigma = d_variance / (2 * sigma * step.weights.sum())

    n_terms = len(probit.to_terms)
    jacobian = np.zeros((n_terms + n_beta + 2, len(d_sigma)))
    jacobian[:n_terms, :n_gamma] = probit.to_terms
    jacobian[n_terms:-2] = d_beta
    jacobian[-2] = d_sigma
    jacobian[-1] = (d_beta[-1] - slope / sigma * d_sigma) / sigma
    return jacobian


def _normal_meat(probit: Probit, step: SecondStep) -> Floats:
    """Return the covariance of the probit and the second step's moments, under joint normality."""
    first, second, third = step.derivatives
    variance = step.sigma**2 + step.slope**2 * first
    moments = np.empty((len(step.bread) + 1, len(step.bread) + 1))
    moments[:-1, :-1] = step.instruments.cross(variance)
    moments[-1, :-1] = moments[:-1, -1] = step.slope**3 * (second @ step.instruments)
    moments[-1, -1] = step.slope**4 * third.sum() + 2 * (variance @ variance)
    return block_diag(probit.covariance, moments)


def _influence(arrays: ModelArrays, probit: Probit, step: SecondStep, jacobian: Floats) -> Influence:
    excess = step.residuals**2 - step.lambdas**2 * step.derivatives[0] - step.sigma**2
    blocks = [
        probit.scores(arrays.weights),
        ScoreBlock(step.instruments, step.weights * step.residuals, arrays.observed_rows),
        ScoreBlock(Regressors.of(excess), step.weights, arrays.observed_rows),
    ]
    return Influence(blocks, jacobian @ block_diag(probit.covariance, np.eye(len(step.bread) + 1)))
