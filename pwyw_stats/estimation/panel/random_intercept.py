"""Maximum likelihood with a normal random intercept, as in Stata's xttobit, xtprobit and xtintreg."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.box_cox import limits_with_power
from pwyw_stats.estimation.estimates import EstimatorResult, starting_values
from pwyw_stats.estimation.leave_out import Objective, climbs_without_each
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.newton import Evaluation, newton_raphson
from pwyw_stats.estimation.panel.arrays import PanelArrays
from pwyw_stats.estimation.panel.likelihood import POWER, PRECISION, RATIO, PanelEvaluation, PanelLikelihood
from pwyw_stats.inference.influence import Influence
from pwyw_stats.inference.scores import ScoreBlock
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.linalg.orthonormal import Basis, orthonormal_basis
from pwyw_stats.linalg.regressors import Regressors
from pwyw_stats.phrases import Phrase

_ERROR_TERMS = ("sigma_u", "sigma", "icc", "sigma_total", "power", "pivot")
# A smaller loss of log likelihood may be the quadrature's error, and a smaller gain is none.
_SLACK = 1e-6
# Information per person below which the likelihood has no maximum.
_FLAT = 1e-9
_NO_MAXIMUM = Phrase(
    "The random-effects model has no estimate, because the answers vary too little within each respondent."
)
_USE_CLUSTER = "Use cluster in place of panel."


@dataclass(frozen=True, eq=False)
class RandomInterceptResult(EstimatorResult):
    """Estimates in which `sigma_total` is the standard deviation of the intercept and the error together."""

    pooled_loglik: float = field(kw_only=True)

    def basis(self, arrays: ModelArrays) -> Basis:
        """Return the regressors of the equivalent least squares, as generalised least squares makes them."""
        assert isinstance(arrays, PanelArrays)
        icc = self.errors["icc"]
        sizes = np.bincount(arrays.people)[arrays.people, None]
        share_of_mean = 1 - np.sqrt((1 - icc) / (1 - icc + sizes * icc))
        return orthonormal_basis(arrays.demeaned(arrays.x, share_of_mean))


def fit_random_intercept(
    arrays: PanelArrays, pooled: EstimatorResult, near: EstimatorResult | None = None
) -> RandomInterceptResult:
    """Add a random intercept to the `pooled` fit of a model with normal or Box-Cox normal errors.

    If the likelihood is highest without one, sigma_u is zero and has no standard error.
    """
    _require_variation_within(arrays)
    errors = pooled.errors
    likelihood_of = partial(PanelLikelihood, arrays, pooled)
    with np.errstate(all="ignore"):
        likelihood = likelihood_of(np.arange(len(arrays.y)))
        start = _start(likelihood, pooled, near if starting_values(near, arrays) is not None else None)
        limits = limits_with_power(len(start), arrays.y, start[POWER], POWER)
        for position, term in ((PRECISION, "sigma"), (POWER, "power")):
            if term not in errors:
                limits[:, position] = start[position]
        point, best = _maximize(likelihood, start, limits)
        if best.value < pooled.loglik + _SLACK:
            point = np.append(np.zeros(arrays.x.shape[1]), [1, errors.get("power", 1), 0])
            best = likelihood(point)
            limits[:, RATIO] = 0
    is_free = (point != limits).all(axis=0)
    information = best.information[np.ix_(is_free, is_free)]
    if not np.linalg.eigvalsh(information)[0] > _FLAT * arrays.n_people:
        raise NotEstimableError(_NO_MAXIMUM, _USE_CLUSTER)

    pivot = errors.get("pivot", 1)
    values, jacobian = _natural(likelihood, point, pivot)
    terms = tuple(term for term in _ERROR_TERMS if term in {*errors, "sigma_u", "icc", "sigma_total"})
    is_reported = np.append(np.ones(arrays.x.shape[1], dtype=bool), np.isin(_ERROR_TERMS, terms))
    jacobian = jacobian[np.ix_(is_reported, is_free)]
    bread = jacobian @ np.linalg.inv(information)
    in_sample_order = best.scores[np.ix_(likelihood.rows.argsort(), is_free)]
    scores = ScoreBlock(Regressors.of(in_sample_order), np.ones(len(arrays.y)))

    def natural(at: Floats) -> Floats:
        return _natural(likelihood, at, pivot)[0][is_reported]

    def objective_of(rows: Integers) -> Objective:
        # The jackknife's replicates lie so near the maximum that its orders of quadrature suit them.
        part = likelihood_of(rows, best.orders)
        return lambda at: part(at).summed()

    has_std_error = {"sigma_u": is_free[RATIO], "icc": is_free[RATIO], "power": is_free[POWER]}
    return RandomInterceptResult(
        values[is_reported],
        bread @ jacobian.T,
        terms,
        without_std_error=tuple(term for term in terms if not has_std_error.get(term, True)),
        loglik=best.value,
        pooled_loglik=pooled.loglik,
        influence=lambda: Influence([scores], bread),
        leave_out=partial(climbs_without_each, objective_of, point, best.information, limits, natural),
    )


def _require_variation_within(arrays: PanelArrays) -> None:
    """Raise an error unless someone gives answers that no single value could explain."""
    if arrays.n_people == len(arrays.y):
        raise NotEstimableError(
            Phrase("No respondent has more than one answer, so the data is not a panel."), "Remove panel."
        )
    low, high = np.broadcast_to(arrays.y.T, (2, len(arrays.y)))
    highest_low = np.full(arrays.n_people, -np.inf)
    np.maximum.at(highest_low, arrays.people, low)
    floor = highest_low[arrays.people]
    if not np.where(low == high, high < floor, high <= floor).any():
        raise NotEstimableError(_NO_MAXIMUM, _USE_CLUSTER)


def _start(likelihood: PanelLikelihood, pooled: EstimatorResult, near: EstimatorResult | None) -> Floats:
    """Return the point of a nearby fit, or else the pooled fit with some of its variance in the intercept."""
    fit = near or pooled
    power = fit.errors.get("power", 1)
    if near:
        icc = max(near.errors["icc"], 0.01)
    else:
        icc = np.nan_to_num(likelihood.rough_correlation(power), nan=0.5).clip(0.1, 0.9)
    total = fit.errors.get("sigma_total", likelihood.pooled_sigma)
    beta = fit.values[: len(likelihood.pooled_beta)]
    sigma = total * math.sqrt(1 - icc)
    if "sigma" not in fit.errors:
        beta = beta / sigma
        sigma = 1
    shift = np.linalg.solve(likelihood.to_beta, beta - likelihood.pooled_beta) / sigma
    ratio = math.sqrt(icc / (1 - icc))
    return np.append(shift, [likelihood.pooled_sigma / sigma, power, ratio])


def _maximize(likelihood: PanelLikelihood, start: Floats, limits: Floats) -> tuple[Floats, PanelEvaluation]:
    """Return the point at which the likelihood is highest, and the likelihood there."""
    latest = None
    reach = abs(start[RATIO])

    def objective(trial: Floats) -> Evaluation:
        nonlocal latest, reach
        # A much larger ratio would need many nodes, so the step to it is shortened unseen.
        if not (trial[PRECISION] > 0 and abs(trial[RATIO]) <= 1 + 2 * reach):
            return Evaluation(-math.inf, trial, np.eye(len(trial)))
        latest = likelihood(trial)
        reach = max(reach, abs(trial[RATIO]))
        return latest.summed()

    optimum = newton_raphson(objective, start, 1e-10, is_concave=False, limits=limits, noise=_SLACK)
    if not (optimum.converged and latest):
        raise NotEstimableError(_NO_MAXIMUM, _USE_CLUSTER)
    return optimum.point, latest


def _natural(likelihood: PanelLikelihood, point: Floats, pivot: float) -> tuple[Floats, Floats]:
    """Return beta and all the error terms, and their Jacobian with respect to the parameters."""
    precision, power, ratio = point[PRECISION:]
    sigma = likelihood.pooled_sigma / precision
    shift = sigma * likelihood.to_beta @ point[:PRECISION]
    inflation = math.hypot(1, ratio)
    scales = [sigma * abs(ratio), sigma, 0, sigma * inflation, 0, 0]
    others = [0, 0, (ratio / inflation) ** 2, 0, power, pivot]
    jacobian = np.pad(sigma * likelihood.to_beta, ((0, len(scales)), (0, 3)))
    jacobian[:, PRECISION] = -np.append(shift, scales) / precision
    in_ratio = [sigma * np.sign(ratio), 0, 2 * ratio / inflation**4, sigma * ratio / inflation, 0, 0]
    jacobian[len(shift) :, RATIO] = in_ratio
    jacobian[len(shift) + _ERROR_TERMS.index("power"), POWER] = 1
    return np.append(likelihood.pooled_beta + shift, np.add(scales, others)), jacobian
