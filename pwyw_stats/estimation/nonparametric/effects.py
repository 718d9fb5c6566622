"""Who was assigned to which arm, and the effects of the arms on a mean."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from pwyw_stats.estimation.nonparametric.arm_regression import ROUNDING, ArmRegression, Effect
from pwyw_stats.estimation.nonparametric.imputation import imputed
from pwyw_stats.inference.estimate import Estimate, covariance_of
from pwyw_stats.inference.grouping import crossed, is_nested, selection
from pwyw_stats.inference.intervals import TidyEstimate, critical_t, fieller_interval
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Integers

InferenceChoice: TypeAlias = Literal["reliable", "permutation", "wald"]


@dataclass(frozen=True, eq=False)
class Assignment:
    """Each person's arm, covariates and block. `arms` are positions in `names`, whose first is the reference.

    `blocks` has codes from zero, and is made of the columns `block_names`. `cautions` are about the blocks.
    """

    names: tuple[str, ...]
    arms: Integers
    design: SamplingDesign
    covariates: Floats
    covariate_names: tuple[str, ...] = ()
    blocks: Integers | None = None
    block_names: tuple[str, ...] = ()
    inference: InferenceChoice = "wald"
    seed: int = 0
    blocks_are_covariates: bool = False
    cautions: tuple[str, ...] = ()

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

    @cached_property
    def weights(self) -> Floats:
        """The sampling weights over the chance of each person's arm in their block."""
        return self.balancing_weights(slice(None))

    def balancing_weights(self, rows: slice | Integers) -> Floats:
        """Return weights for these rows, under which each arm of a block weighs as much as the block."""
        weights = self.design.weights[rows]
        if self.blocks is None:
            return weights
        n_arms = len(self.names)
        cells = self.blocks[rows] * n_arms + self.arms[rows]
        totals = np.bincount(cells, weights, (self.blocks.max() + 1) * n_arms).reshape(-1, n_arms)
        factors = totals.sum(axis=1, keepdims=True) / np.where(totals, totals, 1)
        return np.asarray(weights * factors.take(cells))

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

    def means(self, y: Floats) -> Floats:
        """Return the weighted mean of `y` in each arm, without covariates."""
        rows = selection(~np.isnan(y))
        return self.means_among(rows, y[rows])

    def means_among(self, rows: slice | Integers, y: Floats) -> Floats:
        """Return the `means` of an outcome that has a value for each of these rows."""
        arms, weights = self.arms[rows], self.weights[rows]
        totals = np.bincount(arms, weights, len(self.names))
        sums = np.bincount(arms, weights * y, len(self.names))
        return sums / np.where(totals, totals, np.nan)

    def within_arm_sd(self, y: Floats) -> float:
        """Return the standard deviation of `y` within arms."""
        rows = selection(~np.isnan(y))
        deviations = y[rows] - self.means(y).take(self.arms[rows])
        return float(np.sqrt(np.average(deviations**2, weights=self.weights[rows])))

    def revenue(self, joins: Floats, paid: Floats) -> Floats:
        """Return the revenue from each person, where `joins` is 1, 0 or NaN.

        A participant's missing amount is predicted within their arm, from the covariates and the block.
        Revenue is unknown for a whole arm if none of its participants gave an amount.
        """
        participates = joins == 1
        revenue = np.where(participates, paid, joins)
        for arm in np.unique(self.arms[participates & np.isnan(paid)]):
            rows = participates & (self.arms == arm)
            if np.isnan(paid[rows]).all():
                revenue[self.arms == arm] = np.nan
            else:
                blocks = self.block_codes[rows]
                revenue[rows] = imputed(paid[rows], self.covariates[rows], blocks, self.weights[rows])
        return revenue

    @cached_property
    def units(self) -> Integers:
        """What was assigned to an arm: the cluster if each lies in one arm, and otherwise the row."""
        clusters = self.design.units
        is_split = self.design.is_clustered and not is_nested(clusters, self.arms)
        return np.arange(len(clusters)) if is_split else clusters

    @cached_property
    def units_in_blocks(self) -> Integers:
        """The part of each of the `units` that lies in one block."""
        return self.units if self.blocks is None else crossed(self.units, self.blocks)

    @cached_property
    def block_codes(self) -> Integers:
        """The `blocks`, or else a single block."""
        return np.zeros(len(self.arms), np.intp) if self.blocks is None else self.blocks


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
