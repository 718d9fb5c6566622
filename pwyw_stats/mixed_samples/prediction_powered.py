"""The prediction-powered estimate of a mean (PPI++), and its confidence intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pwyw_stats.inference.estimate import df_of_variance
from pwyw_stats.inference.intervals import (
    ConfidenceSet,
    TidyEstimate,
    critical_t,
    critical_value,
    wilson_interval,
)
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.threads import in_threads

_REPS = 2000
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class PredictionPowered:
    """The PPI++ estimator of a mean (Angelopoulos, Duchi and Zrnic 2023).

    It takes the humans' `answers`, the `simulated` values of the same people, and those of the `others`. With
    fewer than two others the weight is zero, and the estimate is the humans' own mean.
    """

    answers: Floats
    simulated: Floats
    others: Floats
    largest_weight: float = np.inf

    def wald(self, level: float) -> TidyEstimate:
        """Return the estimate with a Wald interval and no small-sample factors, as ppi-python does."""
        variance = (self.answers - self.weight * self.simulated).var() / len(self.answers)
        if self.weight:
            variance += self.weight**2 * self.others.var() / len(self.others)
        std_error = np.sqrt(variance)
        interval = ConfidenceSet.around(self._estimate, std_error, critical_value(level))
        return TidyEstimate.of(self._estimate, std_error, interval, np.inf)

    def reliable(self, level: float, moments: Callable[[], Floats], seed: int) -> TidyEstimate:
        """Return the estimate with Wilson's interval for a share, and otherwise a bootstrap-t interval.

        `moments` gives the `resampled_moments`, which all estimators with the same humans share.
        """
        residuals = self.answers - self.weight * self.simulated
        # Tuning the weight costs a degree of freedom.
        df = len(residuals) - 1 - (self.weight > 0)
        std_error = np.sqrt(residuals.var() / df + self.weight**2 * self._variance_of_others)
        student = float(critical_t(level, df))
        if np.isin(self.answers, (0, 1)).all():
            effective_n = self.answers.var(ddof=1) / std_error**2
            low, high = wilson_interval(np.clip(self._estimate, 0, 1), effective_n, student)
        else:
            tails = [(1 - level) / 2, (1 + level) / 2]
            quantiles = np.quantile(self._t_statistics(moments(), seed), tails, method="inverted_cdf")
            # No resample holds a larger amount than the sample, so the bootstrap understates a long tail.
            quantiles *= critical_t(level, min(df, df_of_variance(residuals - residuals.mean()))) / student
            low = self._estimate - std_error * max(quantiles[1], student)
            high = self._estimate - std_error * min(quantiles[0], -student)
        return TidyEstimate(self._estimate, std_error, conf_low=low, conf_high=high)

    @cached_property
    def _estimate(self) -> float:
        gap = self.others.mean() - self.simulated.mean() if self.weight else 0
        return float(self.answers.mean() + self.weight * gap)

    @cached_property
    def weight(self) -> float:
        """The weight on the simulated values that minimises the variance."""
        covariance = np.cov(self.answers, self.simulated, ddof=0)[0, 1]
        return float(np.clip(covariance * self._weight_per_covariance, 0, self.largest_weight))

    @cached_property
    def _weight_per_covariance(self) -> float:
        everyone = np.append(self.simulated, self.others)
        if len(self.others) < 2 or not np.ptp(everyone):
            return 0
        return float(len(self.others) / len(everyone) / everyone.var(ddof=1))

    @cached_property
    def _variance_of_others(self) -> float:
        """The variance of the others' simulated mean."""
        return float(self.others.var(ddof=1)) / len(self.others) if len(self.others) > 1 else 0

    def resampled_moments(self, seed: int) -> Floats:
        """Return the first and second moments of the humans' two centred values, with a row per resample."""
        n = len(self.answers)
        # Sorted, so that the order of the rows changes no result.
        order = np.lexsort((self.simulated, self.answers))
        y = self.answers[order] - self.answers.mean()
        x = self.simulated[order] - self.simulated.mean()
        products = np.column_stack([y, x, y * y, x * x, y * x])
        resamples = Resamples(n, _REPS, seed)
        totals = in_threads(lambda first: np.dot(resamples.counts(first), products), resamples.batches, n)
        return np.asarray(np.concatenate(totals) / n)

    def _t_statistics(self, moments: Floats, seed: int) -> Floats:
        """Return the t statistic of each resample of the humans, with the weight estimated again in each."""
        n = len(self.answers)
        mean_y, mean_x, mean_yy, mean_xx, mean_yx = moments.T
        covariance = mean_yx - mean_y * mean_x
        weight = np.maximum(0, covariance * self._weight_per_covariance)
        residual_variance = mean_yy - mean_y**2 - 2 * weight * covariance + weight**2 * (mean_xx - mean_x**2)
        variance = residual_variance / (n - 1 - (weight > 0)) + weight**2 * self._variance_of_others
        variance[variance < _ROUNDING * self.answers.var() / n] = 0
        # The others are many, so their mean is drawn from a normal distribution.
        mean_of_others = np.random.default_rng([seed, _REPS]).normal(0, self._variance_of_others**0.5, _REPS)
        deviations = mean_y + weight * (mean_of_others - mean_x)
        with np.errstate(divide="ignore"):
            return np.asarray(deviations / np.sqrt(np.where(deviations == 0, 1, variance)))
