"""The distributions that willingness to pay, or its log, may have: a location plus sigma times an error."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import betainc, boxcox, expit, gammainc, gammaln, log_expit, log_ndtr, ndtr

from pwyw_stats.estimation.mills import mills_and_log_cdf
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.phrases import Phrase

# A function, with its first two derivatives.
Curve: TypeAlias = tuple[Floats, Floats, Floats]
DistributionName: TypeAlias = Literal["boxcox", "normal", "logistic", "lognormal", "loglogistic", "weibull"]
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(96)
_MOST_EXACT_ROWS = 400
# A grid that spans so many sigmas is accurate to about eight digits.
_WIDEST_GRID = 20
_WIDE_SIGMA = 20
# A standard normal variable lies beyond this with a chance of 1e-15.
_NORMAL_RANGE = 8


class ErrorDistribution(ABC):
    """A standard distribution whose density is log-concave, which makes a censored likelihood concave."""

    median = 0.0
    # From this sigma up, exp(sigma * error) has no mean.
    largest_sigma = math.inf

    @abstractmethod
    def log_density(self, u: Floats) -> Curve: ...

    @abstractmethod
    def log_below(self, u: Floats) -> Curve: ...

    def log_above(self, u: Floats) -> Curve:
        value, slope, hessian = self.log_below(-u)
        return value, -slope, hessian

    @abstractmethod
    def log_between(self, low: Floats, high: Floats) -> Floats: ...

    @abstractmethod
    def above(self, u: Floats) -> Floats: ...

    @abstractmethod
    def log_mean_of_exp(self, sigma: float) -> float: ...

    @abstractmethod
    def log_part_of_mean(self, u: Floats, sigma: float) -> Floats:
        """Return the log of the share of E[exp(sigma * error)] that comes from errors below u."""

    def mean_excess(self, u: Floats) -> Floats:
        """Return the mean of max(error - u, 0)."""
        raise NotImplementedError


class Normal(ErrorDistribution):
    def log_density(self, u: Floats) -> Curve:
        return u * u * -0.5 - math.log(2 * math.pi) / 2, -u, np.full(u.shape, -1.0)

    def log_below(self, u: Floats) -> Curve:
        mills, value = mills_and_log_cdf(u)
        return value, mills, -mills * (mills + u)

    def log_between(self, low: Floats, high: Floats) -> Floats:
        # Mirrored into the lower tail, where the distribution function keeps its digits.
        near = np.minimum(high, -low)
        far = np.minimum(low, -high)
        log_probability = np.log(ndtr(near) - ndtr(far))
        tail = near < -8
        if tail.any():
            inner = log_ndtr(near[tail])
            log_probability[tail] = inner + np.log(-np.expm1(log_ndtr(far[tail]) - inner))
        return np.asarray(log_probability)

    def above(self, u: Floats) -> Floats:
        return np.asarray(ndtr(-u))

    def log_mean_of_exp(self, sigma: float) -> float:
        return sigma**2 / 2

    def log_part_of_mean(self, u: Floats, sigma: float) -> Floats:
        return np.asarray(log_ndtr(u - sigma))

    def mean_excess(self, u: Floats) -> Floats:
        return np.asarray(np.exp(-u * u / 2) / math.sqrt(2 * math.pi) - u * ndtr(-u))


class Logistic(ErrorDistribution):
    largest_sigma = 1.0

    def log_density(self, u: Floats) -> Curve:
        value, above, hessian = self.log_below(u)
        return 2 * value - u, 2 * above - 1, 2 * hessian

    def log_below(self, u: Floats) -> Curve:
        small = np.exp(-np.abs(u))
        larger = 1 / (1 + small)
        return np.minimum(u, 0) - np.log1p(small), np.maximum(small, u <= 0) * larger, -small * larger**2

    def log_between(self, low: Floats, high: Floats) -> Floats:
        scale = (1 + np.exp(-np.abs(low))) * (1 + np.exp(-np.abs(high)))
        return np.asarray(np.log(-np.expm1(low - high) / scale) + np.minimum(high, 0) - np.maximum(low, 0))

    def above(self, u: Floats) -> Floats:
        return np.asarray(expit(-u))

    def log_mean_of_exp(self, sigma: float) -> float:
        return math.log(math.pi * sigma / math.sin(math.pi * sigma)) if sigma < 1 else math.inf

    def log_part_of_mean(self, u: Floats, sigma: float) -> Floats:
        return np.asarray(np.log(betainc(1 + sigma, 1 - sigma, expit(u))))

    def mean_excess(self, u: Floats) -> Floats:
        return np.asarray(-log_expit(u))


class SmallestExtreme(ErrorDistribution):
    """The log of a standard exponential variable."""

    median = math.log(math.log(2))

    def log_density(self, u: Floats) -> Curve:
        hazard = np.exp(u)
        return u - hazard, 1 - hazard, -hazard

    def log_below(self, u: Floats) -> Curve:
        hazard = np.exp(u.clip(-600, 6))
        ratio = hazard / np.expm1(hazard)
        return np.log(-np.expm1(-hazard)) + np.minimum(u + 600, 0), ratio, ratio * (1 - hazard - ratio)

    def log_above(self, u: Floats) -> Curve:
        value = -np.exp(u)
        return value, value, value

    def log_between(self, low: Floats, high: Floats) -> Floats:
        hazard = np.exp(low)
        return np.asarray(np.log(-np.expm1(hazard - np.exp(high))) - hazard)

    def above(self, u: Floats) -> Floats:
        return np.exp(-np.exp(np.minimum(u, 10)))

    def log_mean_of_exp(self, sigma: float) -> float:
        return float(gammaln(1 + sigma))

    def log_part_of_mean(self, u: Floats, sigma: float) -> Floats:
        return np.asarray(np.log(gammainc(1 + sigma, np.exp(np.minimum(u, 700)))))


@dataclass(frozen=True)
class Distribution:
    """A distribution of willingness to pay, whose methods take each person's location and return money."""

    title: str
    errors: ErrorDistribution
    is_log: bool = False

    @property
    def scale_name(self) -> str:
        """The name of what the coefficients explain."""
        return "log(WTP)" if self.is_log else "WTP"

    @property
    def can_be_negative(self) -> bool:
        return not self.is_log

    def given(self, error_terms: Mapping[str, float]) -> "Distribution":
        """Return the distribution with any parameters of its shape set to these estimates."""
        return self

    def logged(self, amounts: Floats) -> Floats:
        """Return the logs of amounts if the model is one of logs, and otherwise the amounts."""
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(amounts, 0)) if self.is_log else amounts

    def on_its_scale(self, amounts: Floats) -> Floats:
        return self.logged(amounts)

    def money_slope(self, amounts: Floats) -> Floats:
        """Return the derivative of each positive amount in its value on the model's scale."""
        return amounts if self.is_log else np.ones_like(amounts)

    def in_money(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(values) if self.is_log else values

    def share_above(self, price: Floats | float, location: Floats, sigma: float) -> Floats:
        return self.errors.above((self.on_its_scale(np.array(price)) - location) / sigma)

    def median(self, location: Floats, sigma: float) -> Floats:
        return self.in_money(location + sigma * self.errors.median)

    def mean(self, location: Floats, sigma: float) -> Floats:
        return self.in_money(location + self.errors.log_mean_of_exp(sigma)) if self.is_log else location

    def clipped_mean(self, location: Floats, sigma: float, low: float, high: float) -> Floats:
        """Return the mean of the amount, censored at two limits that may be infinite."""
        if self.is_log:
            low = max(low, 0)
            return self._mean_up_to(high, location, sigma) - self._mean_up_to(low, location, sigma) + low
        over = 0 if high == np.inf else sigma * self.errors.mean_excess((high - location) / sigma)
        if low == -np.inf:
            return location - over
        return low + sigma * self.errors.mean_excess((low - location) / sigma) - over

    def _mean_up_to(self, limit: float, location: Floats, sigma: float) -> Floats:
        """Return the mean of min(amount, limit), in closed form or, for a large sigma, by quadrature."""
        if limit in (0, np.inf):
            return self.mean(location, sigma) if limit else 0 * location
        has_closed_form = sigma < min(self.errors.largest_sigma, _WIDE_SIGMA)
        mean = self._closed_form_up_to if has_closed_form else self._integral_up_to
        return _by_interpolation(partial(mean, limit, sigma), location, sigma)

    def _closed_form_up_to(self, limit: float, sigma: float, location: Floats) -> Floats:
        u = (math.log(limit) - location) / sigma
        with np.errstate(divide="ignore"):
            below = self.errors.log_mean_of_exp(sigma) + self.errors.log_part_of_mean(u, sigma)
        return np.asarray(np.exp(location + below) + limit * self.errors.above(u))

    def _integral_up_to(self, limit: float, sigma: float, location: Floats) -> Floats:
        nodes = (_NODES + 1) / 2
        survival = self.errors.above((np.log(limit * nodes**4) - location[:, None]) / sigma)
        return np.asarray(survival @ (2 * limit * nodes**3 * _NODE_WEIGHTS))


@dataclass(frozen=True)
class BoxCox(Distribution):
    """A distribution in which log(pivot) + ((amount / pivot)**power - 1) / power is normal.

    A power of 0 gives the log-normal distribution. With a positive power, everyone whose value lies below
    that of a zero amount would pay nothing. Near the pivot, the transformation rises as the log does.
    """

    power: float = 0
    pivot: float = 1

    @property
    def scale_name(self) -> str:
        return "Box-Cox WTP"

    @property
    def can_be_negative(self) -> bool:
        return False

    def given(self, error_terms: Mapping[str, float]) -> "BoxCox":
        return replace(self, power=error_terms["power"], pivot=error_terms["pivot"])

    def on_its_scale(self, amounts: Floats) -> Floats:
        values = math.log(self.pivot) + boxcox(np.maximum(amounts, 0) / self.pivot, self.power)
        return np.where(np.isinf(amounts), amounts, np.where(amounts < 0, -np.inf, values))

    def money_slope(self, amounts: Floats) -> Floats:
        return self.pivot * (amounts / self.pivot) ** (1 - self.power)

    def in_money(self, values: Floats) -> Floats:
        logs = values - math.log(self.pivot)
        with np.errstate(divide="ignore", over="ignore"):
            if self.power:
                logs = np.log1p(np.maximum(self.power * logs, -1)) / self.power
            return np.asarray(self.pivot * np.exp(logs))

    def mean(self, location: Floats, sigma: float) -> Floats:
        return self.clipped_mean(location, sigma, 0, np.inf)

    def clipped_mean(self, location: Floats, sigma: float, low: float, high: float) -> Floats:
        """Return the mean of the amount, capped at `high`. No amount is below zero."""
        return _by_interpolation(partial(self._integral_up_to, high, sigma), location, sigma)

    def _integral_up_to(self, limit: float, sigma: float, location: Floats) -> Floats:
        """Integrate the amount over the normal error, between the errors that give zero and the limit."""
        at_zero, at_limit = (self.on_its_scale(np.array([[0], [limit]])) - location) / sigma
        start = at_zero.clip(-_NORMAL_RANGE)
        stop = np.minimum(at_limit, start.clip(0) + _NORMAL_RANGE + min(sigma, _WIDE_SIGMA))
        width = (stop - start).clip(0)[:, None]
        # Squared nodes crowd where the amount rises from zero, which it may do steeply.
        nodes = (_NODES + 1) / 2
        errors = start[:, None] + width * nodes**2
        amounts = np.minimum(self.in_money(location[:, None] + sigma * errors), limit)
        densities = np.exp(-(errors**2) / 2) / math.sqrt(2 * math.pi)
        below = (amounts * densities * width) @ (nodes * _NODE_WEIGHTS)
        return np.asarray(below if limit == np.inf else below + limit * ndtr(-at_limit))


def _by_interpolation(function: Callable[[Floats], Floats], location: Floats, sigma: float) -> Floats:
    """Evaluate a positive function, smooth on the scale of sigma, from a grid if the locations are many."""
    known = location[~np.isnan(location)]
    if len(known) <= _MOST_EXACT_ROWS or not np.ptp(known):
        distinct, positions = np.unique(location, return_inverse=True)
        return function(distinct)[positions]
    if _WIDEST_GRID * sigma < np.ptp(known) < np.inf:
        # One outlier would make the grid too coarse for everyone.
        is_low = location < (known.min() + known.max()) / 2
        by_halves = np.empty(len(location))
        for half in (is_low, ~is_low):
            by_halves[half] = _by_interpolation(function, location[half], sigma)
        return by_halves

    from scipy.interpolate import CubicSpline

    grid = np.linspace(known.min(), known.max(), _MOST_EXACT_ROWS)
    values = function(grid)
    if np.isinf(values).any():
        return np.where(np.isnan(location), np.nan, np.inf)
    pieces = CubicSpline(np.arange(len(grid)), np.log(values + 1e-300)).c
    # The grid is even, so division finds each piece, in a third of the time of the spline's own search.
    position = (location - grid[0]) * ((len(grid) - 1) / (grid[-1] - grid[0]))
    piece = np.fmin(position, len(grid) - 2).astype(np.intp)
    position -= piece
    logs = pieces[0].take(piece)
    for coefficients in pieces[1:]:
        logs *= position
        logs += coefficients.take(piece)
    return np.asarray(np.exp(logs, out=logs))


NORMAL = Normal()
BOX_COX = BoxCox(Phrase("Box-Cox normal"), NORMAL)
DISTRIBUTIONS: dict[DistributionName, Distribution] = {
    "boxcox": BOX_COX,
    "normal": Distribution(Phrase("normal"), NORMAL),
    "logistic": Distribution(Phrase("logistic"), Logistic()),
    "lognormal": Distribution(Phrase("log-normal"), NORMAL, is_log=True),
    "loglogistic": Distribution(Phrase("log-logistic"), Logistic(), is_log=True),
    "weibull": Distribution(Phrase("Weibull"), SmallestExtreme(), is_log=True),
}
