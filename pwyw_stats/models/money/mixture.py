"""A group's distribution of willingness to pay, which is the mixture of those of its people."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.distributions import ErrorDistribution
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.models.money.averaging_sample import AveragingSample
from pwyw_stats.models.money.design_matrices import DesignMatrices
from pwyw_stats.models.money.expectations import Expectation
from pwyw_stats.models.money.indexes import RELATIVE_STEP, Indexes, gradient_of_total, indexes_of
from pwyw_stats.models.money.wtp import TOO_FEW_COMPLETE
from pwyw_stats.models.results.inference import Inference


@dataclass(frozen=True, eq=False)
class Mixture:
    """The `rows` of a group that have the needed regressors, with weights that sum to one."""

    people: AveragingSample
    inference: Inference
    matrices: DesignMatrices
    rows: Integers
    weights: Floats
    at: Indexes

    @classmethod
    def of(
        cls,
        people: AveragingSample,
        inference: Inference,
        matrices: DesignMatrices,
        group: Mask,
        takes_part: bool,
    ) -> Self:
        """Select a group's members. If they must take part, they need the selection regressors as well."""
        covered = group & (matrices.complete if takes_part else ~matrices.x.missing)
        is_selective = inference.estimates.probit and not people.covers_non_participants(covered, group)
        if is_selective or not covered.any():
            raise NotEstimableError(TOO_FEW_COMPLETE)
        rows = np.flatnonzero(covered)
        weights = people.weights.take(rows)
        at = indexes_of(inference, matrices).take(rows)
        return cls(people, inference, matrices, rows, weights / weights.sum(), at)

    def mean(self, expectation: Expectation, shift: float = 0) -> float:
        """Return the mean of an expectation, after adding `shift` to every location."""
        return float(self.weights @ expectation.function(self.at.shifted(shift)))

    def average(self, expectation: Expectation, shift: float = 0) -> Estimate:
        """Return the `mean`, with its gradient in the parameters and the influence of each member."""
        values, derivatives = expectation.linearised(self.at.shifted(shift), self.inference.estimates)
        mean = float(self.weights @ values)
        if math.isinf(mean):
            return Estimate(mean, self.people.design, 0 * self.weights, self.rows)
        matrices, rows = self._own_rows
        gradient = np.nan_to_num(gradient_of_total(matrices, rows, self.weights, derivatives, self.at.errors))
        return Estimate(
            mean, self.people.design, self.weights * (values - mean), self.rows, gradient=gradient
        )

    def median(self, errors: ErrorDistribution, shift: float = 0) -> tuple[float, float]:
        """Return the median on the model's scale and the density there, by safeguarded Newton steps."""
        at = self.at.shifted(shift)
        medians = at.location + at.sigma * errors.median
        low, high = float(medians.min()), float(medians.max())
        median = float(self.weights @ medians)
        for _ in range(100):
            residuals = ((median - at.location) / at.sigma).clip(-300, 300)
            excess = float(self.weights @ errors.above(residuals)) - 0.5
            densities = np.exp(errors.log_density(residuals)[0])
            density = max(float(self.weights @ densities) / at.sigma, 1e-300)
            if abs(excess) < 1e-12:
                break
            low, high = (median, high) if excess > 0 else (low, median)
            median += excess / density
            if not low < median < high:
                median = (low + high) / 2
        return median, density

    def shift_to(self, other: Self, expectation: Expectation, target: float) -> tuple[float, float]:
        """Return the shift of location that gives the other group's `target` mean, and the mean's slope.

        If the groups differ in one coefficient only, the shift is that coefficient.
        """
        from scipy.optimize import brentq

        step = RELATIVE_STEP * self.at.sigma

        @cache
        def excess(shift: float) -> float:
            return self.mean(expectation, shift) - target

        least = other.at.location.min() - self.at.location.max() - step
        most = other.at.location.max() - self.at.location.min() + step
        if not excess(least) < 0 < excess(most) < math.inf:
            return 0, 0
        shift = brentq(excess, least, most, xtol=1e-8 * step)
        return shift, (excess(shift + step) - excess(shift - step)) / (2 * step)

    @cached_property
    def _own_rows(self) -> tuple[DesignMatrices, Integers]:
        """The matrices and the members' rows in them. A minority gets a copy of its own rows.

        With 40 groups and 400,000 rows, this makes `demand` three times as fast.
        """
        if 2 * len(self.rows) > len(self.people.weights):
            return self.matrices, self.rows
        return self.matrices[self.rows], np.arange(len(self.rows))
