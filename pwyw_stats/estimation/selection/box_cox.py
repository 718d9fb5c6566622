"""The selection model for bounds on an amount whose Box-Cox transformation is normal.

Near a given power, a change of power acts as one more regressor (Box and Tidwell 1962). The likelihood with
that regressor is an ordinary one, so its standard errors and its profile of rho allow for the power.
"""

import math
from copy import copy
from dataclasses import replace

import numpy as np

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.box_cox import (
    BoxCoxLikelihood,
    box_cox_transform,
    limits_with_power,
    starting_shape,
)
from pwyw_stats.estimation.censored import Standardised
from pwyw_stats.estimation.distributions import BoxCox
from pwyw_stats.estimation.estimates import SELECTION_ERROR_TERMS, EstimatorResult
from pwyw_stats.estimation.leave_out import climbs_without_each
from pwyw_stats.estimation.likelihood import LikelihoodBlock
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.newton import newton_raphson
from pwyw_stats.estimation.selection.likelihood import SelectionLikelihood
from pwyw_stats.estimation.selection.ml import RhoChoice, fit_ml
from pwyw_stats.estimation.selection.search import EDGE
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.phrases import Phrase

_MOST_SEARCHES = 3
_TOLERANCE = 1e-4


class _BoxCoxBounds(Standardised):
    """Transformed bounds. If the power `is_free`, its change over sigma comes just before 1/sigma."""

    def __init__(self, arrays: ModelArrays, shape: BoxCox, is_free: bool) -> None:
        super().__init__(replace(arrays, y=shape.on_its_scale(arrays.y)))
        self._shape = shape
        self._is_free = is_free
        self._amounts = arrays.y
        self._fitted = self.x @ self.least_squares
        # Each column after the regressors is this derivative of the bound in the power.
        self._derivatives = [1, 0] if is_free else [0]
        self.start = np.insert(self.start, -1, [0] * is_free)

    def columns(self, bound: Floats, rows: Mask) -> Floats:
        pivot = self._shape.pivot
        with np.errstate(divide="ignore"):
            logs = np.log(self._amounts[rows, int(bound is self.high)] / pivot)
        columns = box_cox_transform(logs, pivot, self._shape.power, self._fitted[rows], self.scale)
        return columns[self._derivatives].T

    def extended(self, power: float) -> "_BoxCoxBounds":
        """Return the bounds at another power, with the columns that `BoxCoxLikelihood` takes."""
        bounds = copy(self)
        bounds._shape = replace(self._shape, power=power)
        bounds._derivatives = [0, 1, 2]
        bounds.start = np.zeros(self.x.width + 3)
        return bounds

    def natural(self, point: Floats) -> tuple[Floats, Floats]:
        """Return beta, the power, the pivot and sigma, and their Jacobian."""
        values, jacobian = super().natural(np.delete(point, -2) if self._is_free else point)
        values = np.insert(values, -1, [self._shape.power, self._shape.pivot])
        jacobian = np.insert(jacobian, [-1, -1], 0, axis=0)
        if self._is_free:
            change = point[-2] / point[-1]
            values[-3] += change
            jacobian = np.insert(jacobian, -1, 0, axis=1)
            jacobian[-3, -2:] = np.array([1, -change]) / point[-1]
        return values, jacobian

    def point_of(self, beta: Floats, sigma: float) -> Floats:
        return np.insert(super().point_of(beta[: self.x.width], sigma), -1, [0] * self._is_free)


def fit_box_cox_ml(arrays: ModelArrays, choice: RhoChoice) -> EstimatorResult:
    """Fit the selection model to `box_cox_bounds`. A refit keeps the pivot of the fit that it is near."""
    shape = starting_shape(arrays.y, arrays.observed_weights, choice.near)
    smallest, largest = limits_with_power(1, arrays.y, shape.power).ravel().tolist()

    def fit_at(power: float, is_free: bool, choice: RhoChoice) -> EstimatorResult:
        bounds = _BoxCoxBounds(arrays, replace(shape, power=power), is_free)
        fit = fit_ml(arrays, choice, bounds=bounds)
        held = () if is_free else ("power",)
        terms = ("power", "pivot", *fit.error_terms)
        fit = replace(fit, error_terms=terms, without_std_error=held + fit.without_std_error)
        # The likelihood of this fit is right only near its power, so the jackknife needs the whole one.
        return replace(fit, leave_out=lambda *clusters: with_power(power, fit).without_each(*clusters))

    def with_power(power: float, fit: EstimatorResult) -> _WithPower:
        return _WithPower(arrays, replace(shape, power=power), fit, choice.fixed is not None)

    power = shape.power
    latest = fit_at(power, False, choice)
    if smallest == largest:
        return latest
    # The search for the power follows one maximum in rho. If another is then higher, it starts again there.
    for _ in range(_MOST_SEARCHES):
        power = with_power(power, latest).best_power()
        latest = fit_at(power, smallest < power < largest, choice)
        if abs(latest.errors["power"] - power) < _TOLERANCE:
            return latest
    raise NotEstimableError(
        Phrase("The answers do not determine both rho and the shape of a Box-Cox distribution."),
        'Choose a distribution, such as distribution="lognormal".',
    )


class _WithPower:
    """The likelihood of all parameters and the power together. `start` is the point of a `fit` at `shape`."""

    def __init__(self, arrays: ModelArrays, shape: BoxCox, fit: EstimatorResult, is_rho_fixed: bool) -> None:
        assert fit.probit
        self._arrays = arrays
        self._probit = fit.probit
        self._bounds = _BoxCoxBounds(arrays, shape, is_free=False)
        n_gamma = len(arrays.selection_terms)
        outcome = self._bounds.point_of(fit.values[n_gamma:], fit.errors["sigma"])
        a = math.atanh(fit.errors["rho"])
        gamma = np.linalg.lstsq(fit.probit.to_terms, fit.values[:n_gamma], rcond=None)[0]
        start = np.concatenate([gamma, outcome, [a, shape.power]])
        self.limits = limits_with_power(len(start), arrays.y, shape.power)
        self.limits[:, -2] = a if is_rho_fixed else (-EDGE, EDGE)
        self.start = start.clip(*self.limits)

    def best_power(self) -> float:
        optimum = newton_raphson(self._likelihood(), self.start, is_concave=False, limits=self.limits)
        return float(optimum.point[-1])

    def without_each(self, clusters: Integers, n_clusters: int) -> Floats:
        """Return the estimates without each cluster, given that `start` is the maximum."""
        information = self._likelihood()(self.start).information
        at_one_power = SelectionLikelihood(self._arrays, self._probit, bounds=self._bounds)

        def natural(point: Floats) -> Floats:
            values = at_one_power.natural(point[:-1])[0]
            values[-len(SELECTION_ERROR_TERMS) - 2] = point[-1]
            return values

        return climbs_without_each(
            self._likelihood, self.start, information, self.limits, natural, clusters, n_clusters
        )

    def _likelihood(self, rows: Integers | None = None) -> BoxCoxLikelihood:
        """Return the likelihood of all rows or of some."""

        def blocks_at(power: float) -> list[LikelihoodBlock]:
            bounds = self._bounds.extended(power)
            # The last block keeps the last of the bounds' parameters positive, which here is not 1/sigma.
            blocks = SelectionLikelihood(self._arrays, self._probit, bounds=bounds).blocks[:-1]
            if rows is None:
                return blocks
            parts = [block.rows(np.flatnonzero(np.isin(block.people, rows))) for block in blocks]
            return [part for part in parts if len(part.people)]

        return BoxCoxLikelihood(blocks_at, np.array([len(self.start) - 3]))
