"""How the arms of an experiment differed before the treatment."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.nonparametric.effects import Assignment, holm, tidy_effects
from pwyw_stats.inference.grouping import selection
from pwyw_stats.inference.joint import JointTest, balance_test
from pwyw_stats.linalg.arrays import Floats

_COLUMNS = ["term", "arm", "mean", "reference_mean", "std_difference", "p_value"]


@dataclass(frozen=True, eq=False)
class Balance:
    """The comparison of `arms` with the reference on each column of `matrix`. A row is complete or all NaN.

    Its tests are made when they are first needed, since each term may take a permutation test.
    """

    assignment: Assignment
    arms: tuple[Any, ...]
    matrix: Floats
    terms: tuple[str, ...]

    @classmethod
    def of(
        cls, assignment: Assignment, arms: tuple[Any, ...], matrix: Floats, terms: tuple[str, ...]
    ) -> Self:
        """Set the covariates aside, and raise an error if too few people have the terms."""
        unadjusted = assignment.unadjusted
        if np.isnan(matrix[:, :1]).any():
            try:
                unadjusted.effects(matrix[:, 0])
            except NotEstimableError as reason:
                raise NotEstimableError(
                    f"The balance of {terms[0]} cannot be tested. {reason.message}", reason.advice
                ) from None
        return cls(unadjusted, arms, matrix, terms)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each term and arm."""
        rows = []
        by_term = self.assignment.effects_on_each(self.matrix)
        for term, values, effects in zip(self.terms, self.matrix.T, by_term, strict=False):
            gaps = tidy_effects(effects, 0.95)
            reference_mean, *means = self.assignment.means(values)
            standardised = gaps.estimate / (self.assignment.within_arm_sd(values) or np.nan)
            for arm, mean, difference, p_value in zip(
                self.arms, means, standardised, gaps.p_value, strict=True
            ):
                rows.append((term, arm, mean, reference_mean, difference, p_value))
        table = pd.DataFrame(rows, columns=_COLUMNS)
        return table.assign(p_adjusted=holm(table.p_value.to_numpy(dtype=float)))

    @cached_property
    def joint(self) -> JointTest | None:
        """The test of all terms at once, if there are any."""
        if not self.terms:
            return None
        assignment = self.assignment
        complete = ~np.isnan(self.matrix[:, 0])
        rows = selection(complete)
        design = assignment.design.domain(complete)
        return balance_test(self.matrix[rows], assignment.arms[rows], assignment.block_codes[rows], design)
