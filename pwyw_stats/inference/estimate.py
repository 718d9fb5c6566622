"""An estimate that carries its sources of sampling error through arithmetic, by the delta method."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pwyw_stats.inference.intervals import ConfidenceSet, TidyEstimate, critical_t
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Estimate:
    """A number estimated from a sample.

    `influence` is the first-order effect on the value of each row of the `design`, or of each of `rows`.
    `replicates` are the values under the design's jackknife replicates. If given, they give the variance.
    `gradient` is the derivative in a model's parameters, whose variance the model adds.
    `df` is NaN for an estimate that rests on one sampling unit, and so has no standard error.
    """

    value: float
    design: SamplingDesign
    influence: Floats
    rows: Integers | None = None
    replicates: Floats | None = None
    gradient: Floats | float = 0
    df: float = math.inf

    @classmethod
    def mean(cls, values: Floats, design: SamplingDesign) -> Self:
        """Estimate the weighted mean of values that have an entry for each row of the design.

        A row without weight may have any value, including NaN.
        """
        weights = design.weights / design.weights.sum()
        values = np.where(weights > 0, values, 0)
        mean = float(weights @ values)
        has_variance = design.count_units(weights > 0) > 1
        df = design.degrees_of_freedom(weights[:, None]).item() if has_variance else math.nan
        return cls(mean, design, weights * (values - mean), df=df)

    def __add__(self, other: Self) -> Self:
        return self._combined(other, np.add, 1, 1)

    def __sub__(self, other: Self) -> Self:
        return self._combined(other, np.subtract, 1, -1)

    def __mul__(self, other: Self) -> Self:
        return self._combined(other, np.multiply, other.value, self.value)

    def __truediv__(self, other: Self) -> Self:
        inverse = 1 / other.value if other.value else math.nan
        return self * other.transformed(inverse, -(inverse**2), np.reciprocal)

    def transformed(
        self, value: float, slope: float, function: Callable[[Floats], Floats] | None = None
    ) -> Self:
        """Return a function of the estimate with this value and slope, which is linear unless given."""
        replicates = self.replicates
        if replicates is not None:
            with np.errstate(divide="ignore"):
                replicates = function(replicates) if function else value + slope * (replicates - self.value)
        return replace(
            self,
            value=value,
            influence=slope * self.influence,
            gradient=slope * self.gradient,
            replicates=replicates,
        )

    @cached_property
    def variance(self) -> float:
        """The variance that comes from the rows or the replicates, without that of any `gradient`."""
        if self.replicates is not None:
            return self.design.jackknife_covariance(self.replicates[:, None] - self.value).item()
        design = self.design if self.rows is None else self.design.domain(self.rows)
        return design.covariance(self.influence[:, None]).item()

    @property
    def std_error(self) -> float:
        return math.nan if math.isnan(self.df) else math.sqrt(self.variance)

    def tidy(self, level: float) -> TidyEstimate:
        """Return the estimate with its t test of zero and its Wald interval."""
        std_error = np.float64(self.std_error)
        with np.errstate(divide="ignore", invalid="ignore"):
            interval = ConfidenceSet.around(self.value, std_error, critical_t(level, self.df))
        return TidyEstimate.of(self.value, std_error, interval, self.df)

    def _combined(
        self, other: Self, operation: Callable[[Any, Any], Any], slope: float, other_slope: float
    ) -> Self:
        """Combine two estimates from one design, given the derivative of the result in each."""
        if self.rows is not other.rows:
            return self._on_all_rows()._combined(other._on_all_rows(), operation, slope, other_slope)
        replicates = None
        if self.replicates is not None or other.replicates is not None:
            replicates = operation(self._replicated(), other._replicated())
        return replace(
            self,
            value=float(operation(self.value, other.value)),
            influence=slope * self.influence + other_slope * other.influence,
            gradient=slope * self.gradient + other_slope * other.gradient,
            replicates=replicates,
            df=float(np.minimum(self.df, other.df)),
        )

    def _on_all_rows(self) -> Self:
        if self.rows is None:
            return self
        influence = np.zeros(len(self.design.weights))
        influence[self.rows] = self.influence
        return replace(self, influence=influence, rows=None)

    def _replicated(self) -> Floats:
        """Return the jackknife replicates, or their first-order approximation."""
        if self.replicates is not None:
            return self.replicates
        influence = self._on_all_rows().influence
        shifts = np.array([(multipliers - 1) @ influence for multipliers in self.design.replicates()])
        return self.value + shifts * self.design.n_units / (self.design.n_units - 1)


def covariance_of(estimates: Sequence[Estimate]) -> Floats:
    """Return the covariance matrix of estimates from one design, without that of any `gradient`."""
    design = estimates[0].design
    if any(estimate.replicates is not None for estimate in estimates):
        return design.jackknife_covariance(
            np.array([each._replicated() - each.value for each in estimates]).T
        )
    return design.covariance(np.array([each._on_all_rows().influence for each in estimates]).T)


def adjusted_for_leverage(influence: Floats, leverage: Floats, design: SamplingDesign) -> Floats:
    """Scale each row's influence as HC2 does (MacKinnon and White 1985), in a simple design.

    For a mean with equal weights, this gives the divisor n - 1. Any other design has its own factor.
    """
    if not design.is_simple:
        return influence
    return np.asarray(influence / np.sqrt(np.where(leverage < 1, 1 - leverage, np.nan)))


def df_of_variance(influence: Floats) -> float:
    """Return Satterthwaite's (1946) degrees of freedom for a variance from independent rows.

    They are few if a few rows make up most of the variance, which is then poorly known.
    """
    squares = influence**2
    # Rounding error must not decide which rows count.
    squares = squares[squares > 1e-20 * squares.max()]
    dispersion = len(squares) * float((squares / squares.sum()).var()) if len(squares) else 0
    return 2 / dispersion if dispersion else math.inf
