"""Maximum likelihood for two bids, where the second answer need not come from the WTP behind the first.

A person says yes if a standardised error exceeds a threshold. For a given Box-Cox power, both thresholds are
linear in the parameters. `arrays.y` has four columns: the bounds that the first answer gives by itself, and
those that the second gives by itself.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from pwyw_stats.errors import NotEstimableError, SeparationError
from pwyw_stats.estimation.box_cox import (
    BoxCoxLikelihood,
    box_cox_transform,
    bread_of_free,
    limits_with_power,
    starting_shape,
)
from pwyw_stats.estimation.censored import Standardised, in_bracket, one_sided
from pwyw_stats.estimation.distributions import BOX_COX, BoxCox, Curve, Distribution, Logistic
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.leave_out import climbs_without_each
from pwyw_stats.estimation.likelihood import Derivatives, Index, LikelihoodBlock, evaluate, maximize, scores
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.newton import Evaluation, Maximum, newton_raphson
from pwyw_stats.estimation.probit import probit_block
from pwyw_stats.estimation.selection.bivariate import selected_between
from pwyw_stats.estimation.selection.search import EDGE, Search
from pwyw_stats.inference.influence import Influence
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.linalg.regressors import Regressors
from pwyw_stats.phrases import Phrase

# The larger of two thresholds has a corner, which Newton's method needs rounded over this many sigmas.
_CORNER_WIDTH = 1e-4
# Information per row below which the likelihood has no maximum.
_FLAT = 1e-8
# Information in atanh(rho) below which the likelihood has levelled off, so that rho is put at its limit.
_LEVEL = 1e-6
# Two maxima that are closer than this in atanh(rho) are the same one.
_DISTINCT = 1e-3
_NO_MAXIMUM = Phrase(
    "The answers do not determine this model of the follow-up. The model needs both yes and no answers to "
    "the follow-up bid, after a first yes and after a first no. No regressor may predict an answer "
    "perfectly. Merge small categories, or fit the first answer alone."
)


class _Natural(NamedTuple):
    """The reported parameters, their Jacobian, and the names of those that follow the coefficients."""

    values: Floats
    jacobian: Floats
    terms: tuple[str, ...]


class _AnswerPattern(NamedTuple):
    """People with the same likelihood term. Both `bids` are on the model's scale, or logs for Box-Cox."""

    people: Integers
    weights: Floats
    negated_x: Regressors
    fitted: Floats
    bids: Floats
    said_yes: Mask
    has_second: bool

    def threshold(self, columns: Floats, start: int = 0) -> Index:
        """Return the index of the negated regressors and some columns, from the parameter at `start` on."""
        matrix = self.negated_x.beside(Regressors.of(columns.T))
        return Index(slice(start, start + matrix.width), matrix)

    def block(self, indexes: list[Index], function: Callable[..., Derivatives]) -> LikelihoodBlock:
        return LikelihoodBlock(self.people, self.weights, indexes, function)


@dataclass(frozen=True, eq=False)
class _WithoutPower:
    """The counterpart of `BoxCoxLikelihood` for any other distribution."""

    blocks: list[LikelihoodBlock]

    def __call__(self, point: Floats) -> Evaluation:
        return evaluate(self.blocks, point)

    def influence(self, point: Floats, bread: Floats) -> Influence:
        return Influence.of_likelihood(scores(self.blocks, point), bread)


class FollowUpLikelihood(ABC):
    """The likelihood of both answers, with the bids on the scale of a given distribution.

    Its parameters begin with beta/sigma and 1/sigma of the first answer, as `Standardised` defines them.
    One more follows the second precision, and then any Box-Cox power.
    """

    # The parameter that follows the second precision lies within this distance of zero.
    edge = math.inf

    def __init__(self, arrays: ModelArrays, shape: Distribution) -> None:
        self.arrays = arrays
        self.shape = shape
        lower = arrays.y.T[::2]
        upper = arrays.y.T[1::2]
        self.has_second: Mask = np.isfinite(lower[1]) | np.isfinite(upper[1])
        self.said_yes = np.isfinite(lower)
        self.bids = np.where(self.said_yes, lower, upper)
        self.bids[1, ~self.has_second] = self.bids[0, ~self.has_second]
        first = arrays.y[:, :2]
        # The bounds of a model of logs are on its scale already.
        self.first = Standardised(replace(arrays, y=first if shape.is_log else shape.on_its_scale(first)))
        self.width = self.first.x.width + 1
        self.groups = self._groups(np.arange(len(first)))
        last = self.precisions[-1] + 1
        self.limits = np.full((2, last + 1), [[-np.inf], [np.inf]])
        if isinstance(shape, BoxCox):
            self.limits = limits_with_power(last + 2, self.bids[0], shape.power)
        self.limits[:, last] = -self.edge, self.edge

    @property
    @abstractmethod
    def precisions(self) -> Integers:
        """The positions of the two parameters that multiply bids."""

    @abstractmethod
    def kinds(self, first: Mask, second: Mask) -> list[Mask]:
        """Return the sets of people whose two answers have the same likelihood term."""

    @abstractmethod
    def both_answers(self, group: _AnswerPattern, bids: Floats, is_final: bool) -> LikelihoodBlock:
        """Return a group's likelihood. The axes of `bids` are their columns, the answers, and the people."""

    @abstractmethod
    def maximum(self) -> Floats:
        """Return the parameters at which the likelihood is highest."""

    @abstractmethod
    def maximum_with_power(self, power: float) -> Maximum:
        """Climb in all parameters and the Box-Cox power together, from the `power` of the shape."""

    @abstractmethod
    def natural(self, point: Floats) -> _Natural: ...

    def objective(
        self, rows: Integers | None = None, is_final: bool = False
    ) -> BoxCoxLikelihood | _WithoutPower:
        """Return the likelihood of all rows or of some. The one that `is_final` gives the covariance."""
        groups = self.groups if rows is None else self._groups(rows)
        if isinstance(self.shape, BoxCox):
            return BoxCoxLikelihood(
                partial(self._blocks, groups, n_columns=3, is_final=is_final), self.precisions
            )
        return _WithoutPower(self._blocks(groups, is_final=is_final))

    def _blocks(
        self,
        groups: list[_AnswerPattern],
        power: float | None = None,
        n_columns: int = 1,
        is_final: bool = False,
    ) -> list[LikelihoodBlock]:
        """Return the likelihood of these groups.

        A bid has one column or, with its two derivatives in the Box-Cox power, three.
        """
        errors = self.shape.errors
        blocks = []
        for group in groups:
            bids = self._standardised_bids(group, power)[:n_columns]
            if group.has_second:
                blocks.append(self.both_answers(group, bids, is_final))
            else:
                log_probability = errors.log_above if group.said_yes[0, 0] else errors.log_below
                blocks.append(group.block([group.threshold(bids[:, 0])], partial(one_sided, log_probability)))
        return blocks

    def _standardised_bids(self, group: _AnswerPattern, power: float | None = None) -> Floats:
        if isinstance(self.shape, BoxCox):
            power = self.shape.power if power is None else power
            return box_cox_transform(group.bids, self.shape.pivot, power, group.fitted, self.first.scale)
        return ((group.bids - group.fitted) / self.first.scale)[None]

    def _groups(self, rows: Integers) -> list[_AnswerPattern]:
        first, second = self.said_yes.take(rows, axis=1)
        has_second = self.has_second.take(rows)
        masks = [first & ~has_second, ~first & ~has_second]
        masks += [kind & has_second for kind in self.kinds(first, second)]
        return [self._group(rows.compress(mask)) for mask in masks if mask.any()]

    def _group(self, people: Integers) -> _AnswerPattern:
        bids = self.bids.take(people, axis=1)
        return _AnswerPattern(
            people,
            self.arrays.weights.take(people),
            self.first.x[people].times(-np.eye(self.first.x.width)),
            self.first.fitted.take(people),
            np.log(bids / self.shape.pivot) if isinstance(self.shape, BoxCox) else bids,
            self.said_yes.take(people, axis=1),
            bool(self.has_second[people[0]]),
        )

    def _concave_maximum(self, blocks: list[LikelihoodBlock], start: Floats) -> Floats:
        optimum = maximize(blocks, start)
        if not optimum.converged or np.linalg.eigvalsh(optimum.information)[0] < _FLAT * len(self.arrays.y):
            raise SeparationError(_NO_MAXIMUM)
        return optimum.point


class Anchored(FollowUpLikelihood):
    """The second answer comes from (1 - anchoring) * WTP + anchoring * first bid + shift (Whitehead 2002).

    The likelihood is concave in its further parameters, 1 and the shift over (1 - anchoring) * sigma.
    """

    @property
    def precisions(self) -> Integers:
        return np.array([self.width - 1, self.width])

    def kinds(self, first: Mask, second: Mask) -> list[Mask]:
        return [first & second, ~first & ~second, first & ~second, ~first & second]

    def both_answers(self, group: _AnswerPattern, bids: Floats, is_final: bool) -> LikelihoodBlock:
        errors = self.shape.errors
        first_yes, second_yes = group.said_yes[:, 0]
        sign = 1 if first_yes else -1
        change = np.vstack([bids[:, 1] - bids[:, 0], np.full(bids.shape[2], -1.0)])
        # This index is how far the second threshold lies beyond the first, and it has no regressors.
        start = group.negated_x.width + len(bids)
        gap = Index(slice(start, start + len(change)), Regressors.of(sign * change.T))
        if first_yes == second_yes:
            log_probability = errors.log_above if first_yes else errors.log_below
            function = partial(_same_answer_twice, log_probability, sign, is_final)
            return group.block([group.threshold(bids[:, 0]), gap], function)
        low = group.threshold(bids[:, 0] if first_yes else np.vstack([bids[:, 0], change]))
        return group.block([low, gap], partial(in_bracket, errors))

    def maximum(self) -> Floats:
        return self._concave_maximum(self._blocks(self.groups), np.append(self.first.start, [1, 0]))

    def maximum_with_power(self, power: float) -> Maximum:
        start = np.append(self.maximum(), power)
        return newton_raphson(self.objective(), start, is_concave=False, limits=self.limits)

    def natural(self, point: Floats) -> _Natural:
        precision, second_precision, offset = point[-3:]
        _require_falling_demand(precision, second_precision)
        values, jacobian = self.first.natural(point[:-2])
        shift = self.first.scale * offset / second_precision
        anchoring = 1 - precision / second_precision
        jacobian = np.pad(jacobian, (0, 2))
        jacobian[-2, -2:] = np.array([-shift, self.first.scale]) / second_precision
        jacobian[-1, -3:-1] = np.array([-1, 1 - anchoring]) / second_precision
        return _Natural(np.append(values, [shift, anchoring]), jacobian, ("sigma", "shift", "anchoring"))


class Bivariate(FollowUpLikelihood):
    """Each answer has its own coefficients and sigma, and the errors are bivariate normal.

    This is the model of Cameron and Quiggin (1994). Its last parameter is atanh(rho).
    """

    edge = EDGE

    @property
    def precisions(self) -> Integers:
        return np.array([self.width - 1, 2 * self.width - 1])

    def kinds(self, first: Mask, second: Mask) -> list[Mask]:
        return [first == second, first != second]

    def both_answers(self, group: _AnswerPattern, bids: Floats, is_final: bool) -> LikelihoodBlock:
        first = group.threshold(bids[:, 0])
        second = group.threshold(bids[:, 1], first.span.stop)
        indexes = [first, second, Index.scalar(second.span.stop, len(group.people))]
        side = -1 if group.said_yes[0, 0] == group.said_yes[1, 0] else 1
        signs = 2.0 * group.said_yes[0] - 1
        return group.block(indexes, partial(_correlated_answers, side))._replace(data=[signs])

    def maximum(self) -> Floats:
        return self._maxima(self._uncorrelated())[0]

    def maximum_with_power(self, power: float) -> Maximum:
        """Climb roughly to find the power, and then again from each maximum in rho."""

        def climb(point: Floats, is_at_edge: bool = False, tolerance: float = 1e-13) -> Maximum:
            held = self.limits.copy()
            if is_at_edge:
                held[:, -2] = math.copysign(EDGE, point[-2])
            return newton_raphson(self.objective(), point.clip(*held), tolerance, False, held)

        start = self._uncorrelated()
        first = climb(np.append(start, power), tolerance=1e-3)
        power = first.point[-1] if first.converged else power
        rivals = [climb(np.append(each, power), abs(each[-1]) >= EDGE) for each in self._maxima(start, power)]
        best = max([first, *rivals], key=lambda each: each.value)
        # The likelihood can level off as rho nears its limit, so that Newton's method stops short of it.
        return climb(best.point, abs(best.information[-2, -2]) < _LEVEL)

    def _maxima(self, start: Floats, power: float | None = None) -> list[Floats]:
        """Return the local maxima at any Box-Cox power, best first."""
        search = Search(self._blocks(self.groups, power), start)
        maxima = sorted(search.maxima(), key=lambda each: -each.loglik)
        best = search.maximize_from(max(search.points, key=lambda each: each.loglik))
        if abs(best.information[-1, -1]) < _LEVEL:
            best = search.at(math.copysign(EDGE, best.a))
        return [best.point] + [each.point for each in maxima if abs(each.a - best.a) > _DISTINCT]

    def natural(self, point: Floats) -> _Natural:
        _require_falling_demand(point[self.width - 1], point[-2])
        first, first_jacobian = self.first.natural(point[: self.width])
        second, second_jacobian = self.first.natural(point[self.width : -1])
        rho = math.tanh(point[-1])
        values = np.concatenate([first, second, [rho]])
        jacobian = block_diag(first_jacobian, second_jacobian, np.array([[1 - rho**2]]))
        # Both sets of coefficients come before the sigmas.
        order = np.insert(np.delete(np.arange(len(values)), self.width - 1), -2, self.width - 1)
        coefficients = (f"follow_up:{term}" for term in self.arrays.outcome_terms)
        return _Natural(values[order], jacobian[order], (*coefficients, "sigma", "follow_up_sigma", "rho"))

    def _uncorrelated(self) -> Floats:
        """Return the maximum at rho = 0, which exists only if each answer determines its own equation."""
        equations: list[list[LikelihoodBlock]] = [[], []]
        for group in self.groups:
            bids = self._standardised_bids(group)[:1]
            for answer, blocks in enumerate(equations[: 1 + group.has_second]):
                threshold = group.threshold(bids[:, answer]).matrix
                blocks.append(probit_block(threshold, 1 - 2.0 * group.said_yes[answer], group.weights))
        maxima = [self._concave_maximum(blocks, np.zeros(self.width)) for blocks in equations]
        return np.concatenate([*maxima, [0]])


def fit_follow_up(
    arrays: ModelArrays, model: type[FollowUpLikelihood], shape: Distribution, near: EstimatorResult | None
) -> EstimatorResult:
    """Fit a model of both answers. A refit of the Box-Cox distribution keeps the pivot of `near`."""
    first_yes, first_no, second_yes, second_no = np.isfinite(arrays.y).T
    if not ((first_yes & second_no) | (first_no & second_yes)).any():
        raise NotEstimableError(
            Phrase("Nobody said yes to one bid and no to the other. Fit the first answer alone.")
        )
    if shape is BOX_COX:
        shape = starting_shape(arrays.y[:, :2], arrays.weights, near)
    likelihood = model(arrays, shape)
    if isinstance(shape, BoxCox):
        point, _, _, converged = likelihood.maximum_with_power(shape.power)
        natural: Callable[[Floats], _Natural] = partial(_with_shape, likelihood, shape.pivot)
    else:
        point, converged = likelihood.maximum(), True
        natural = likelihood.natural
    values, jacobian, terms = natural(point)
    final = likelihood.objective(is_final=True)
    loglik, _, information = final(point)
    is_free = (point != likelihood.limits).all(axis=0)
    if not (converged and np.linalg.eigvalsh(np.nan_to_num(information[np.ix_(is_free, is_free)]))[0] > 0):
        raise NotEstimableError(_NO_MAXIMUM)
    bread = bread_of_free(jacobian, information, is_free)
    limited = (terms[-1], "power") if "power" in terms else terms[-1:]
    climbs = partial(climbs_without_each, likelihood.objective, point, information, likelihood.limits)
    result = EstimatorResult(
        values,
        bread @ jacobian.T,
        terms,
        without_std_error=tuple(compress(limited, ~is_free[-len(limited) :])),
        loglik=loglik,
        influence=cache(partial(final.influence, point, bread)),
        leave_out=partial(climbs, lambda at: natural(at).values),
    )
    return _laid_out_like(near, result)


def _with_shape(likelihood: FollowUpLikelihood, pivot: float, point: Floats) -> _Natural:
    """Return the reported parameters, in which the power and the pivot follow sigma."""
    values, jacobian, terms = likelihood.natural(point[:-1])
    after_sigma = terms.index("sigma") + 1
    position = len(values) - len(terms) + after_sigma
    return _Natural(
        np.insert(values, position, [point[-1], pivot]),
        np.insert(np.pad(jacobian, ((0, 0), (0, 1))), position, np.outer([1, 0], np.eye(len(point))[-1]), 0),
        (*terms[:after_sigma], "power", "pivot", *terms[after_sigma:]),
    )


def _laid_out_like(near: EstimatorResult | None, refit: EstimatorResult) -> EstimatorResult:
    """Give a refit that has lost a regressor the error terms of the whole fit, as the jackknife needs.

    The follow-up coefficients then mean something else, so they are NaN.
    """
    if near is None or near.error_terms == refit.error_terms:
        return refit
    errors = [np.nan if term.startswith("follow_up:") else refit.errors[term] for term in near.error_terms]
    values = np.append(refit.values[: -len(refit.error_terms)], errors)
    unknown = np.full((len(values), len(values)), np.nan)
    return replace(refit, values=values, covariance=unknown, error_terms=near.error_terms)


def _require_falling_demand(*precisions: float) -> None:
    for answer, precision in zip((Phrase("first"), Phrase("follow-up")), precisions, strict=True):
        if precision <= 0:
            raise NotEstimableError(
                Phrase(
                    "More people say yes at higher {answer} bids than at lower ones, which no distribution "
                    "of willingness to pay allows. Check how the answers are coded, or fit the first answer "
                    "alone.",
                    answer=answer,
                )
            )


def _correlated_answers(side: int, first: Floats, second: Floats, a: Floats, signs: Floats) -> Derivatives:
    """Return the log probability of two answers. `signs` is -1 after a first no, and 1 after a yes.

    After a no, both errors change sign. The first answer is then a yes, like taking part.
    """
    mirrored = selected_between((side,), -signs * first, signs * second, a, np.zeros(len(a)))
    on_first, on_second, on_a = mirrored.first
    first_first, mixed, second_second, a_first, a_second, a_a = (
        np.asarray(each) for row in mirrored.second for each in row
    )
    hessian = [[first_first], [-mixed, second_second], [-signs * a_first, signs * a_second, a_a]]
    return Derivatives(mirrored.value, [-signs * on_first, signs * on_second, on_a], hessian)


def _same_answer_twice(
    log_probability: Callable[[Floats], Curve], sign: int, is_final: bool, first: Floats, gap: Floats
) -> Derivatives:
    """Return the log probability of an error above both thresholds (`sign` 1) or below both (`sign` -1).

    A large shift can put the second threshold behind the first, so that the `gap` is negative. The curvature
    of that corner says nothing about precision, so the final information leaves it out.
    """
    # The log of the logistic survival function is minus the larger of zero and its argument, rounded off.
    rounded, rounded_slope, rounded_hessian = Logistic().log_above(gap / _CORNER_WIDTH)
    value, slope, hessian = log_probability(first - sign * _CORNER_WIDTH * rounded)
    on_gap = -sign * rounded_slope
    corner = 0 if is_final else slope * rounded_hessian * (-sign / _CORNER_WIDTH)
    mixed = hessian * on_gap
    return Derivatives(value, [slope, slope * on_gap], [[hessian], [mixed, mixed * on_gap + corner]])
