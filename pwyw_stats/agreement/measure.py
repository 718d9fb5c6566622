"""An agreement metric with its bootstrap draws."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pwyw_stats.inference.intervals import ConfidenceSet, critical_t, critical_value, wilson_interval
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.linalg.arrays import Floats, Mask

_CRITICAL = critical_value(0.95)


@dataclass(frozen=True, eq=False)
class Measure:
    """An estimate with the bootstrap draws by which two runs are compared in pairs.

    `n` is the denominator, and `reason` says why there is no estimate. A failed draw is NaN. `bounds` replace
    the percentile interval for a metric that resampling biases.
    """

    estimate: float
    draws: Floats = field(default_factory=lambda: np.empty(0))
    n: int = 0
    reason: str = ""
    bounds: tuple[float, float] | None = None

    @classmethod
    def from_resamples(cls, values: Floats, n: int) -> "Measure":
        """Build a measure from a column of `Resamples.apply`."""
        finite = np.where(np.isfinite(values), values, np.nan)
        return cls(float(finite[0]), finite[1:], n)

    @classmethod
    def ratios(
        cls, pairs: Sequence[tuple[Floats | Mask, Floats | Mask]], resamples: Resamples
    ) -> list["Measure"]:
        """Estimate several ratios of two totals over people, in one pass over the resamples."""
        if not pairs:
            return []
        totals = resamples.totals(np.array([column for pair in pairs for column in pair], dtype=float).T).T
        with np.errstate(divide="ignore", invalid="ignore"):
            values = totals[::2] / totals[1::2]
        return [cls.from_resamples(row, int(n)) for row, n in zip(values, totals[1::2, 0], strict=True)]

    @property
    def failed_draws(self) -> int:
        return int(np.isnan(self.draws).sum())

    @property
    def has_interval(self) -> bool:
        """Whether most draws succeeded. If they did not, the rest describe another population."""
        return not np.isnan(self.estimate) and 2 * self.failed_draws < len(self.draws)

    @property
    def interval(self) -> tuple[float, float]:
        """The `bounds` or the 95% percentile interval, widened if necessary to hold the estimate."""
        if not self.has_interval:
            return np.nan, np.nan
        low, high = self.bounds or np.ravel(ConfidenceSet.from_draws(self.draws, _CRITICAL)[:2])
        return min(float(low), self.estimate), max(float(high), self.estimate)

    def as_share(self, resamples: Resamples) -> "Measure":
        """Use Wilson's interval for a share of `n` people, which has a width at 0 and at 1 too.

        Under clusters, `n` is replaced by the effective sample size (Korn and Graubard 1998).
        """
        if not self.n:
            return self
        n: float = self.n
        critical = _CRITICAL
        if resamples.clusters is not None and self.has_interval:
            df = resamples.n - 1
            critical = float(critical_t(0.95, df))
            if variance := np.nanvar(self.draws) * (df + 1) / df:
                n = min(n, self.estimate * (1 - self.estimate) / variance)
        low, high = wilson_interval(self.estimate, n, critical)
        return replace(self, bounds=(low, high))

    def symmetric(self, deviations: Floats, upper_limit: float = np.inf) -> "Measure":
        """Use the symmetric interval that holds 95% of these deviations, cut at 0 and `upper_limit`."""
        if not self.has_interval:
            return self
        margin = float(np.quantile(np.abs(deviations[~np.isnan(deviations)]), 0.95))
        return replace(
            self, bounds=(max(self.estimate - margin, 0), min(self.estimate + margin, upper_limit))
        )

    def centred(self) -> "Measure":
        """Centre the draws of an agreement between two fits on its estimate, and widen them.

        A resample adds noise to both fits, so only the spread of the draws is informative, and it is too
        small. A sign that is a coin toss between samples has variance 1/4. Its probability among the
        resamples of one sample is uniform, which gives a variance of 1/6 on average.
        """
        if not self.has_interval:
            return self
        deviations = np.sqrt(6 / 4) * (self.draws - np.nanmean(self.draws))
        return replace(self, draws=self.estimate + deviations).symmetric(deviations, 1)
