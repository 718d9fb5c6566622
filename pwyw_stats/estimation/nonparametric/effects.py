"""The effects of randomly assigned arms on a mean."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from pwyw_stats.estimation.nonparametric.arm_regression import ROUNDING, ArmRegression, Effect
from pwyw_stats.estimation.nonparametric.randomization import Randomization
from pwyw_stats.inference.estimate import Estimate, covariance_of
from pwyw_stats.inference.grouping import selection
from pwyw_stats.inference.intervals import TidyEstimate, critical_t, fieller_interval
from pwyw_stats.linalg.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Assignment(Randomization):
    """A randomization that estimates the effects of its arms."""

    @property
    def unadjusted(self) -> Self:
        """The assignment without its covariates, or any blocks that were found among them."""
        plain = replace(self, covariates=self.covariates[:, :0], covariate_names=())
        return replace(plain, blocks=None, block_names=()) if self.blocks_are_covariates else plain

    def subgroup(self, rows: Integers) -> "Assignment":
        """Return the assignment of some people. The effects of two subgroups can be subtracted."""
        blocks = None if self.blocks is None else self.blocks[rows]
        arrays = self.arms[rows], self.design.domain(rows), self.covariates.T.take(rows, axis=1).T
        return _Subgroup(self.names, *arrays, blocks=blocks, whole=self, members=rows)

    def effects(self, y: Floats, contrasts: Floats | None = None) -> tuple[Effect, ...]:
        """Return the effect on `y`, where it is not NaN, of each arm against the reference.

        Each row of any other `contrasts` has a weight for every arm, and sums to zero.
        """
        return next(self.effects_on_each(y[:, None], contrasts))

    def effects_on_each(
        self, outcomes: Floats, contrasts: Floats | None = None
    ) -> Iterator[tuple[Effect, ...]]:
        """Yield the `effects` on each column of `outcomes`, which are all NaN in the same rows."""
        if contrasts is None:
            identity = np.eye(len(self.names))
            contrasts = identity[1:] - identity[0]
        rows = selection(~np.isnan(outcomes[:, 0]))
        regression = self._regression(rows, contrasts)
        for y in outcomes.T:
            yield regression.effects(y[rows])

    def _regression(self, rows: slice | Integers, contrasts: Floats) -> ArmRegression:
        return ArmRegression(self, rows, contrasts)


@dataclass(frozen=True, eq=False)
class _Subgroup(Assignment):
    """Some `members` of a `whole` assignment, from which they keep their weights and their design."""

    whole: Assignment = field(kw_only=True)
    members: Integers = field(kw_only=True)

    @cached_property
    def weights(self) -> Floats:
        return self.whole.weights[self.members]

    def _regression(self, rows: slice | Integers, contrasts: Floats) -> ArmRegression:
        return ArmRegression(self.whole, self.members[rows], contrasts)


def tidy_effects(effects: Sequence[Estimate], level: float) -> TidyEstimate:
    """Return the effects as arrays. One without sampling error has a p-value of 0, or 1 if it is zero."""
    tidy = TidyEstimate(*np.array([effect.tidy(level) for effect in effects]).T)
    return tidy._replace(p_value=np.where(tidy.std_error > 0, tidy.p_value, tidy.estimate == 0))


def paired_difference(effect: Estimate, other: Estimate) -> Estimate:
    """Subtract one effect from another on the same people, and treat rounding error as zero."""
    gap = effect - other
    noise = ROUNDING * (abs(other.value) + other.std_error)
    return gap.transformed(gap.value if abs(gap.value) > noise else 0.0, float(gap.std_error > noise))


def paired_ratio(effect: Estimate, other: Estimate, level: float) -> tuple[float, float, float]:
    """Return the ratio of two effects and Fieller's interval, which has no ends if `other` may be zero."""
    ratio = effect.value / (other.value or np.nan)
    critical = float(critical_t(level, min(effect.df, other.df)))
    if abs(other.value) <= critical * other.std_error:
        return ratio, -np.inf, np.inf
    # These are the linearised errors of the log denominator and of the ratio.
    in_log = other.transformed(0, 1 / other.value)
    in_ratio = effect.transformed(0, 1 / other.value) - in_log.transformed(0, ratio)
    low, high = fieller_interval(ratio, covariance_of([in_ratio, in_log]), critical)
    return ratio, low, high


def holm(p_values: Floats) -> Floats:
    """Adjust p-values for multiple testing by Holm's (1979) step-down method. A NaN is not a test."""
    n_tests = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:n_tests]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(n_tests, 0, -1))
    return adjusted.clip(max=1)
