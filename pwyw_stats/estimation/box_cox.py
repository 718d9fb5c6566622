"""Maximum likelihood for bounds on an amount whose Box-Cox transformation is normal.

For a given power this is the censored normal model, which is concave in (beta/sigma, 1/sigma). From its
maximum, Newton's method moves those and the power together. docs/formulas.md gives the transformation.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.linalg import block_diag

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.censored import Standardised, in_bracket, maximize_censored, one_sided
from pwyw_stats.estimation.distributions import BOX_COX, NORMAL, BoxCox
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.leave_out import climbs_without_each
from pwyw_stats.estimation.likelihood import Derivatives, Index, LikelihoodBlock, evaluate, scores
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.newton import Evaluation, newton_raphson
from pwyw_stats.inference.influence import Influence
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.linalg.regressors import Regressors
from pwyw_stats.phrases import Phrase

# Below zero the mean would be infinite, and above this the answers hardly tell one power from another.
LARGEST_POWER = 3.0
_FIRST_POWER = 0.5
# Zero amounts have no probability at a power of zero.
_SMALLEST_POWER_WITH_ZEROS = 0.01
# Below this power, a series keeps more digits than the closed forms do.
_NEARLY_ZERO = 1e-4
# This stands for the log of a zero amount, which any power that allows zeros takes to zero.
_LOG_OF_ZERO = -1e5


def box_cox_bounds(bounds: Floats) -> Floats:
    """Return bounds in money, with an open lower end wherever it does not rule out paying nothing.

    A lower end of zero rules that out only if paying nothing was an answer of its own.
    """
    low, high = bounds.T
    is_nothing = high == 0
    is_open = is_nothing | (low < 0) | ((low == 0) & ~is_nothing.any())
    return np.array([np.where(is_open, -np.inf, low), high]).T


@dataclass(frozen=True, eq=False)
class BoxCoxLikelihood:
    """A likelihood whose last parameter is the power, and whose `precisions` multiply transformed amounts.

    Near a given power, the first two derivatives of those amounts in the power act as further regressors
    (Box and Tidwell 1962). `blocks_at` a power has their two coefficients after each precision.
    """

    blocks_at: Callable[[float], list[LikelihoodBlock]]
    precisions: Integers

    def __call__(self, point: Floats) -> Evaluation:
        extended, jacobian = self._extended(point)
        value, gradient, information = evaluate(self.blocks_at(point[-1]), extended)
        information = jacobian.T @ information @ jacobian
        # The two coefficients are precision * change and precision * change**2 / 2, which are not linear.
        information[-1, self.precisions] -= gradient[self._slopes]
        information[self.precisions, -1] -= gradient[self._slopes]
        information[-1, -1] -= gradient[self._slopes + 1] @ point[self.precisions]
        return Evaluation(value, gradient @ jacobian, information)

    def influence(self, point: Floats, bread: Floats) -> Influence:
        extended, jacobian = self._extended(point)
        return Influence.of_likelihood(scores(self.blocks_at(point[-1]), extended), bread @ jacobian.T)

    @property
    def _slopes(self) -> Integers:
        """The positions of the coefficients of the first derivatives."""
        return self.precisions + 1 + 2 * np.arange(len(self.precisions))

    def _extended(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the parameters of the blocks, in which the further ones are zero, and their Jacobian."""
        jacobian = np.insert(np.eye(len(point)), self.precisions.repeat(2) + 1, 0, axis=0)
        extended = jacobian @ point
        jacobian[self._slopes, -1] = point[self.precisions]
        return extended, jacobian


def fit_box_cox(arrays: ModelArrays, near: EstimatorResult | None = None) -> EstimatorResult:
    """Fit the model of Box and Cox (1964) to `box_cox_bounds`. A refit keeps the pivot of `near`."""
    shape = starting_shape(arrays.y, arrays.observed_weights, near)
    bounds = Standardised(replace(arrays, y=shape.on_its_scale(arrays.y)))
    limits = limits_with_power(len(bounds.start) + 1, arrays.y, shape.power)
    likelihood_of = partial(_likelihood, arrays.y, bounds, shape.pivot)
    likelihood = likelihood_of(np.arange(len(arrays.y)))
    # This fit makes the checks of identification, and gives the start.
    _, first = maximize_censored(arrays, bounds, NORMAL)
    start = np.append(first.point, shape.power)
    point, loglik, information, converged = newton_raphson(likelihood, start, is_concave=False, limits=limits)
    if not converged or point[-2] <= 0:
        raise NotEstimableError(
            Phrase("The answers do not determine the shape of a Box-Cox distribution."),
            'Choose a distribution, such as distribution="lognormal".',
        )
    is_free = (point != limits).all(axis=0)
    jacobian = block_diag(bounds.natural(point[:-1])[1], np.array([[1], [0]]))
    bread = bread_of_free(jacobian, information, is_free)

    def natural(at: Floats) -> Floats:
        return np.append(bounds.natural(at[:-1])[0], [at[-1], shape.pivot])

    return EstimatorResult(
        natural(point),
        bread @ jacobian.T,
        ("sigma", "power", "pivot"),
        without_std_error=() if is_free[-1] else ("power",),
        loglik=loglik,
        influence=cache(partial(likelihood.influence, point, bread)),
        leave_out=partial(climbs_without_each, likelihood_of, point, information, limits, natural),
    )


def starting_shape(amounts: Floats, weights: Floats, near: EstimatorResult | None) -> BoxCox:
    """Return the shape of `near`, or else one whose pivot is the geometric mean of the positive amounts.

    At that pivot the estimates depend least on the power.
    """
    if near:
        return BOX_COX.given(near.errors)
    is_positive = np.isfinite(amounts) & (amounts > 0)
    logs = np.log(np.where(is_positive, amounts, 1))
    pivot = math.exp((weights @ logs).sum() / ((weights @ is_positive).sum() or 1))
    return replace(BOX_COX, power=_FIRST_POWER, pivot=pivot)


def limits_with_power(n_parameters: int, amounts: Floats, power: float, position: int = -1) -> Floats:
    """Return the lower and the upper limits of parameters of which only the power has any."""
    limits = np.full((2, n_parameters), [[-np.inf], [np.inf]])
    ends = amounts[np.isfinite(amounts)]
    # Every power fits two amounts equally well, so it then stays where it is.
    has_three = ((ends > ends.min()) & (ends < ends.max())).any()
    smallest = _SMALLEST_POWER_WITH_ZEROS if (ends == 0).any() else 0
    limits[:, position] = (smallest, LARGEST_POWER) if has_three else power
    return limits


def bread_of_free(jacobian: Floats, information: Floats, is_free: Mask) -> Floats:
    """Return the Jacobian times the inverse information, treating a parameter at a limit as known."""
    bread = np.zeros_like(jacobian)
    bread[:, is_free] = jacobian[:, is_free] @ np.linalg.inv(information[np.ix_(is_free, is_free)])
    return bread


def box_cox_transform(logs: Floats, pivot: float, power: float, centre: Floats, scale: float) -> Floats:
    """Return the transformed amounts less `centre` over `scale`, and their two derivatives in the power.

    `logs` are those of the amounts over the pivot.
    """
    if power < _NEARLY_ZERO:
        scaled = power * logs
        series = (1 / k + scaled * (1 / (k + 1) + scaled / (2 * k + 4)) for k in (1, 2, 3))
        squares = logs * logs
        value, first, second = map(np.multiply, (logs, squares, squares * logs), series)
    else:
        logs = np.maximum(logs, _LOG_OF_ZERO)
        value = np.expm1(power * logs)
        slope = logs * (value + 1)
        value *= 1 / power
        first = (slope - value) * (1 / power)
        second = (logs * slope - 2 * first) * (1 / power)
    columns = np.array([value + math.log(pivot) - centre, first, second])
    columns *= 1 / scale
    return columns


def _likelihood(amounts: Floats, bounds: Standardised, pivot: float, among: Integers) -> BoxCoxLikelihood:
    """Return the likelihood of some rows. Its parameters are those of `bounds`, and the power."""
    width = bounds.x.width

    def of_kind(
        mask: Mask, ends: Sequence[Floats], function: Callable[..., Derivatives]
    ) -> Callable[[float], LikelihoodBlock]:
        rows = among.compress(mask.take(among))
        negated = bounds.x[rows].times(-np.eye(width))
        centre, weights = bounds.fitted[rows], bounds.weights[rows]
        with np.errstate(divide="ignore"):
            logs = [np.log(end[rows] / pivot) for end in ends]
        is_exact = mask is bounds.is_exact
        scalars = [Index.scalar(position, len(rows)) for position in (width, width + 3) if is_exact]

        def block_at(power: float) -> LikelihoodBlock:
            first, *others = (box_cox_transform(end, pivot, power, centre, bounds.scale) for end in logs)
            indexes = [Index(slice(width + 3), negated.beside(Regressors.of(first.T)))]
            # A bracket's second index is its width.
            indexes += [Index(slice(width, width + 3), Regressors.of((each - first).T)) for each in others]
            return LikelihoodBlock(rows, weights, indexes + scalars, function, logs if is_exact else ())

        return block_at

    low, high = amounts.T
    kinds: list[tuple[Mask, list[Floats], Callable[..., Derivatives]]] = [
        (bounds.is_exact, [low], partial(_exact, pivot * bounds.scale)),
        (~bounds.has_low, [high], partial(one_sided, NORMAL.log_below)),
        (~bounds.has_high, [low], partial(one_sided, NORMAL.log_above)),
        (bounds.is_bracket, [low, high], partial(in_bracket, NORMAL)),
    ]
    blocks = [of_kind(*kind) for kind in kinds if kind[0].take(among).any()]
    return BoxCoxLikelihood(lambda power: [block_at(power) for block_at in blocks], np.array([width]))


def _exact(unit: float, residual: Floats, precision: Floats, power: Floats, logs: Floats) -> Derivatives:
    """Return the log density of an amount: that of its error, times the derivative of the error in it."""
    value, slope, hessian = NORMAL.log_density(residual)
    value = value + np.log(precision[0] / unit) + (power - 1) * logs
    second: list[list[Floats | None]] = [[hessian], [None, -1 / precision**2], [None, None, None]]
    return Derivatives(value, [slope, 1 / precision, logs], second)
