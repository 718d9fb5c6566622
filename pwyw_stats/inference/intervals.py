"""Tests and confidence intervals: Wald's, Wilson's, Fieller's and the bootstrap percentile interval."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dposv
from scipy.special import chdtrc, fdtrc, ndtr, ndtri, stdtr, stdtrit

from pwyw_stats.display import Display, as_in_r, p_as_in_r
from pwyw_stats.errors import OptionError
from pwyw_stats.linalg.arrays import Floats


class WaldTest(NamedTuple):
    """A joint test of linear restrictions.

    Attributes
    ----------
    statistic : float
        Wald's chi-squared.
    df : int
        The number of restrictions.
    p_value : float
        With few clusters or weak identification, it is larger than the statistic implies.
    """

    statistic: float
    df: int
    p_value: float

    @property
    def p_text(self) -> str:
        """The p-value as it is printed, with a remark if it is not that of the chi-squared distribution."""
        text = p_as_in_r(self.p_value)
        uncorrected = float(chdtrc(self.df, self.statistic))
        is_corrected = self.p_value > 1.01 * uncorrected and text != p_as_in_r(uncorrected)
        return f"{text} (corrected for a small sample or weak identification)" if is_corrected else text

    def _display(self) -> Display:
        test = f"chi-squared {as_in_r(self.statistic, 2)} on {self.df} DF, p-value: {self.p_text}"
        return Display(f"Wald test: {test}")

    # A named tuple cannot inherit these.
    def __repr__(self) -> str:
        return self._display().text()

    def _repr_html_(self) -> str:
        return self._display().html()


class ConfidenceSet(NamedTuple):
    """Confidence intervals together with their test statistics, so that the two cannot disagree.

    `to_below` is the critical value at which an interval first reaches down to the null hypothesis, and
    `to_above` the one at which it first reaches up to it. The larger of the two is the test statistic.
    """

    low: Floats
    high: Floats
    to_below: Floats
    to_above: Floats

    @classmethod
    def around(cls, values: Any, std_errors: Any, critical: Any, null: Any = 0) -> "ConfidenceSet":
        """Return Wald intervals: the estimate, plus or minus the critical value times its standard error."""
        z = (values - null) / std_errors
        margin = critical * std_errors
        return cls(values - margin, values + margin, np.maximum(z, 0), np.maximum(-z, 0))

    @classmethod
    def from_draws(cls, draws: Floats, critical: float, null: float = 0) -> "ConfidenceSet":
        """Return the bootstrap percentile interval with the coverage of this normal critical value."""
        ordered = np.sort(draws[~np.isnan(draws)])
        normal_scores = ndtri(np.linspace(0, 1, len(ordered)).clip(1e-16, 1 - 1e-16))
        low, high = np.interp([[-critical], [critical]], normal_scores, ordered)
        z = np.interp([null], ordered, normal_scores)
        return cls(low, high, np.maximum(-z, 0), np.maximum(z, 0))

    def union(self, other: "ConfidenceSet") -> "ConfidenceSet":
        """Return the shortest intervals that hold both. An interval of NaN adds nothing."""
        return ConfidenceSet(
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            np.fmin(self.to_below, other.to_below),
            np.fmin(self.to_above, other.to_above),
        )

    def holding(self, values: Floats, null: Floats | float = 0) -> "ConfidenceSet":
        """Return the intervals widened to hold these values. An interval of NaN stays NaN."""
        sides = (np.where(gap > 0, np.inf, 0) for gap in (values - null, null - values))
        points = np.where(np.isnan(self.low), np.nan, [values, values, *sides])
        return self.union(ConfidenceSet(*points))

    def either(self, other: "ConfidenceSet") -> "ConfidenceSet":
        """Return intervals that hold both, with the larger of the two p-values."""
        statistic = np.fmin(self.statistic, other.statistic)
        return self.union(other)._replace(to_below=statistic, to_above=statistic)

    @property
    def statistic(self) -> Floats:
        """The absolute value of the z or t statistic."""
        return np.maximum(self.to_below, self.to_above)

    def p_value(self, df: Floats | float) -> Floats:
        return two_sided_p(self.statistic, df)


class TidyEstimate(NamedTuple):
    """A finished estimate under the column names of `tidy`. Each field is a number, or an array of them."""

    estimate: Any = np.nan
    std_error: Any = np.nan
    p_value: Any = np.nan
    conf_low: Any = np.nan
    conf_high: Any = np.nan

    @classmethod
    def of(cls, values: Any, std_errors: Any, interval: ConfidenceSet, df: Floats | float) -> "TidyEstimate":
        """Take the test from the interval. An estimate without a standard error has no test."""
        p_values = np.where(std_errors > 0, interval.p_value(df), np.nan)[()]
        return cls(values, std_errors, p_values, interval.low, interval.high)


def wilson_interval(share: Any, count: Any, critical: Any) -> Floats:
    """Return the two ends of Wilson's (1927) interval for shares of `count` people, or effective people.

    It is written out because statsmodels' `proportion_confint` takes no t critical value.
    """
    shrinkage = critical**2 / count
    centre = share + shrinkage / 2
    margin = np.sqrt(np.maximum(shrinkage * share * (1 - share), 0) + shrinkage**2 / 4)
    low = np.minimum((centre - margin) / (1 + shrinkage), share)
    high = np.maximum((centre + margin) / (1 + shrinkage), share)
    return np.array([low, high]).clip(0, 1)


def fieller_interval(ratio: float, covariance: Floats, critical: float) -> Floats:
    """Return Fieller's (1954) interval: the ratios that a test of numerator = ratio * denominator accepts.

    `covariance` is that of the ratio and of the log of its denominator. If the denominator could be zero,
    the interval has at most one end, and only if it excludes a ratio of zero.
    """
    (ratio_variance, joint), (_, denominator_variance) = critical**2 * covariance
    leading = 1 - denominator_variance
    discriminant = joint**2 + leading * ratio_variance
    if discriminant < 0 or not leading:
        return np.array([-np.inf, np.inf])
    roots = (np.array([-1, 1]) * np.sqrt(discriminant) - joint) / leading
    low, high = np.sort(ratio + roots)
    if leading > 0:
        return np.array([low, high])
    if not low < 0 < high:
        return np.array([-np.inf, np.inf])
    return np.array([high, np.inf] if ratio > 0 else [-np.inf, low])


def hall_interval(value: float, std_error: float, skewness: float, critical: Floats) -> ConfidenceSet:
    """Return the interval from Hall's (1992) cubic transformation, which removes the skewness of t.

    `skewness` is that of the estimate, and not of single answers.
    """
    a = skewness / 3
    # This form of the inverse transformation is exact when there is no skewness.
    quantiles = np.array([critical, -critical]) - a / 2
    roots = np.cbrt(1 + 3 * a * quantiles)
    low, high = value - std_error * 3 * quantiles / (roots**2 + roots + 1)
    t = value / std_error
    statistic = np.abs(t + a * t**2 + a**2 * t**3 / 3 + a / 2)
    return ConfidenceSet(low, high, statistic, statistic)


def wald_test(values: Floats, covariance: Floats, df: float = np.inf) -> WaldTest:
    """Test that all `values` are zero. The statistic is NaN where the covariance is not positive definite."""
    std_errors = standard_errors(covariance)
    if not len(values) or not np.isfinite(std_errors).all():
        return WaldTest(np.nan, len(values), np.nan)
    z = values / std_errors
    correlation = covariance / std_errors / std_errors[:, None]
    factor, solved, singular = dposv(correlation, z)
    statistic = np.nan if singular or factor.diagonal().min() < 1e-7 else float(z @ solved)
    return WaldTest(statistic, len(values), joint_p(statistic, len(values), df))


def joint_p(statistic: float, n_restrictions: int, df: float) -> float:
    """Return the p-value of a Wald statistic: from chi-squared or, with finite `df`, from Hotelling's T²."""
    if df == np.inf:
        return float(chdtrc(n_restrictions, statistic))
    denominator_df = df - n_restrictions + 1
    if not denominator_df > 0:
        return np.nan
    return float(fdtrc(n_restrictions, denominator_df, statistic * denominator_df / n_restrictions / df))


def standard_errors(covariance: Floats) -> Floats:
    """Return the roots of the variances, and NaN for a variance that is not positive."""
    variances = covariance.diagonal()
    return np.sqrt(np.where(variances > 0, variances, np.nan))


def two_sided_p(z: Floats, df: Floats | float = np.inf) -> Floats:
    """Return p-values from the t distribution, or from the normal one where `df` is infinite."""
    is_normal = np.isinf(df)
    return 2 * np.where(is_normal, ndtr(-np.abs(z)), stdtr(np.where(is_normal, 1, df), -np.abs(z)))


def critical_value(level: float) -> float:
    """Return the two-sided critical value of the normal distribution."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise OptionError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return float(ndtri((1 + level) / 2))


def critical_t(level: float, df: ArrayLike) -> Floats:
    """Return two-sided critical values of the t distribution, or of the normal one where `df` is infinite."""
    normal = critical_value(level)
    is_normal = np.isinf(df)
    return np.where(is_normal, normal, stdtrit(np.where(is_normal, 1, df), (1 + level) / 2))
