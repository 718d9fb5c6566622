"""Tests and intervals for averages over a fitted distribution, whose sigma may be poorly determined."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pwyw_stats.estimation.distributions import ErrorDistribution
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.inference.intervals import TidyEstimate, critical_t, fieller_interval
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.models.money.indexes import delta_method, scale_term, without_influence
from pwyw_stats.models.results.inference import Inference
from pwyw_stats.models.results.ratios import ratio_test


@dataclass(frozen=True, eq=False)
class Intervals:
    """Inference that allows both for the parameters and for the sampling of the regressors."""

    inference: Inference
    errors: ErrorDistribution

    def tidy(self, estimate: Estimate, level: float) -> TidyEstimate:
        gradient = np.zeros(len(self.inference.estimates.values)) + estimate.gradient
        return delta_method(self.inference, estimate.value, gradient, level, True, estimate.variance)

    def ratio_test(self, gap: Estimate, shift: Estimate, level: float) -> tuple[float, float, float]:
        """Test a difference in money by the shift of location that is equivalent to it."""
        covariance = ((gap + shift).variance - gap.variance - shift.variance) / 2
        sampling = np.array([[gap.variance, covariance], [covariance, shift.variance]])
        values = np.array([gap.value, shift.value])
        gradients = np.array([gap.gradient, shift.gradient])
        return ratio_test(self.inference, values, gradients, level, sampling)

    def of_estimate(self, estimate: Estimate, level: float, is_ratio: bool) -> Floats:
        if is_ratio and self._uses_fieller(estimate, level):
            return estimate.value + self._fieller_margins(estimate, level)
        tidy = self.tidy(estimate, level)
        return np.array([tidy.conf_low, tidy.conf_high])

    def of_log_mean(self, log_mean: Estimate, level: float) -> Floats:
        """Return the interval for the log of a whole mean, in a model of logs."""
        if self._uses_fieller(log_mean, level):
            return log_mean.value + self._log_mean_margins(log_mean, level)
        return self.of_estimate(log_mean, level, is_ratio=False)

    def _uses_fieller(self, location: Estimate, level: float) -> bool:
        """Return whether a location gets Fieller's interval, as a ratio to 1/sigma."""
        if self.inference.estimates.probit or self.inference.is_plain:
            return False
        return bool(self.tidy(location, level).std_error > 0)

    def _fieller_margins(self, ratio: Estimate, level: float) -> Floats:
        """Return the distances to the ends of Fieller's interval. Single bids determine 1/sigma poorly."""
        covariance = self.inference.estimates.covariance
        of_log_denominator = -np.asarray(self._sigma.gradient) / self._sigma.value
        gradients = np.array([ratio.gradient, of_log_denominator])
        joint = gradients @ covariance @ gradients.T
        joint[0, 0] = self.tidy(ratio, level).std_error ** 2
        return fieller_interval(
            0, joint, critical_t(level, self.inference.degrees_of_freedom(gradients[:1])).item()
        )

    def _log_mean_margins(self, log_mean: Estimate, level: float) -> Floats:
        """Return the distances to the ends of the interval of a log mean, by MOVER (Zou and Donner 2008).

        The log mean is a location plus a steep function of sigma, and each part has its own interval.
        """
        sigma = self._sigma
        location = replace(log_mean, gradient=log_mean.gradient * (1 - sigma.gradient))
        of_location = self._fieller_margins(location, level)
        if np.isinf(of_location).any():
            return of_location
        log_mean_of_exp = self.errors.log_mean_of_exp
        sigma_ends = sigma.value + self._fieller_margins(sigma, level)
        of_sigma = np.array([log_mean_of_exp(end) for end in sigma_ends]) - log_mean_of_exp(sigma.value)
        covariance = np.asarray(location.gradient) @ self.inference.estimates.covariance @ sigma.gradient
        correlation = covariance / math.prod(self.tidy(part, level).std_error for part in (location, sigma))
        finite = np.where(np.isinf(of_sigma), 0, of_sigma)
        margins = np.sqrt(of_location**2 + finite**2 + 2 * correlation * of_location * finite)
        return np.where(np.isinf(of_sigma), np.inf, margins * [-1, 1])

    @cached_property
    def _sigma(self) -> Estimate:
        estimates = self.inference.estimates
        term = scale_term(estimates.errors)
        gradient = np.eye(len(estimates.values))[estimates.position(term)]
        return without_influence(estimates.errors[term], self.inference.arrays.design, gradient)
