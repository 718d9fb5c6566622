"""The effects on one quantity, their comparisons across arms and subgroups, and the tests that suit them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from pwyw_stats.estimation.nonparametric.arm_regression import Effect
from pwyw_stats.estimation.nonparametric.effects import Assignment
from pwyw_stats.estimation.nonparametric.lee import Bounds
from pwyw_stats.inference.difference import RecoveredDifference
from pwyw_stats.inference.estimate import Estimate, adjusted_for_leverage
from pwyw_stats.inference.grouping import selection
from pwyw_stats.inference.joint import JointTest, bonferroni_test, hotelling_test
from pwyw_stats.linalg.arrays import Floats, Integers

Comparison: TypeAlias = Estimate | RecoveredDifference


@dataclass(frozen=True, eq=False)
class QuantityEffects:
    """The effects on one quantity in one subgroup. `values` is NaN for those who have no part in them."""

    outcome: str
    quantity: str
    subgroup: Any
    assignment: Assignment
    values: Floats
    effects: tuple[Effect, ...]
    bounds: tuple[Bounds, ...]

    @property
    def counts(self) -> Integers:
        """The number of answers in each arm, starting with the reference."""
        return np.bincount(self.assignment.arms[selection(~np.isnan(self.values))])

    def means(self) -> list[Estimate]:
        """Estimate each arm's mean, with each block weighted by its size."""
        weighted = replace(self.assignment.design, weights=self.assignment.weights)
        means = []
        for arm in range(len(self.assignment.names)):
            rows = np.flatnonzero(~np.isnan(self.values) & (self.assignment.arms == arm))
            design = weighted.domain(rows)
            mean = Estimate.mean(self.values[rows], design)
            leverage = design.weights / design.weights.sum()
            means.append(replace(mean, influence=adjusted_for_leverage(mean.influence, leverage, design)))
        return means

    def contrasts(self, weights: Floats) -> tuple[Effect, ...]:
        """Estimate contrasts of the arms. Each row has a weight for every arm, and sums to zero."""
        return self.assignment.effects(self.values, weights)

    def minus(self, other: "QuantityEffects") -> list[Comparison]:
        """Subtract another subgroup's effects, with a t test only where both effects have one."""
        differences: list[Comparison] = []
        for first, second in zip(self.effects, other.effects, strict=True):
            if not (first.std_error > 0 and second.std_error > 0):
                # An effect without a standard error leaves the difference without one.
                differences.append(replace(first - second, df=np.nan))
            elif first.test == second.test == "t":
                differences.append(first - second)
            else:
                differences.append(RecoveredDifference(first, second))
        return differences


def name_of_test(comparison: Comparison) -> str:
    """Return the name of the test that gives a comparison its p-value and its interval."""
    if isinstance(comparison, RecoveredDifference):
        return "MOVER"
    return comparison.test if isinstance(comparison, Effect) else "t"


def joint_test(comparisons: Sequence[Comparison]) -> JointTest:
    """Test that all comparisons are zero. The F test is no safer than their t tests, so it needs them all."""
    with_t_tests = [each for each in comparisons if isinstance(each, Estimate) and name_of_test(each) == "t"]
    if len(with_t_tests) == len(comparisons):
        return hotelling_test(with_t_tests)
    rows = [comparison.tidy(0.95) for comparison in comparisons]
    return bonferroni_test(np.array([row.p_value for row in rows if row.std_error > 0]), len(comparisons))
