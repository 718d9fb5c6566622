"""Turnbull's survival curve, with intervals for it, its lower-bound mean and a difference of means."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pwyw_stats.estimation.nonparametric.turnbull import StepDistribution, distinct_brackets, fit_distribution
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.inference.intervals import TidyEstimate, critical_t, two_sided_p, wilson_interval
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Integers

# Variances are computed at some steps, the anchors, and the effective sample size is interpolated between.
_FEWEST_ANCHORS = 24
_MOST_ANCHORS = 200
_ANCHOR_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Curve:
    """The share who would pay at least each price, and the lower bound on the mean.

    `sizes` are effective sample sizes: a plain share of so many people would be as precise as each
    `survival`. `correlation` is between the anchors, and `anchors` has the nearest to each price, or -1
    where the share is 0 or 1. `mean_error` is the standard error of the `mean`, except that it ignores the
    clusters if they all agree exactly.
    """

    distribution: StepDistribution
    loglik: float
    prices: Floats
    survival: Floats
    sizes: Floats
    df: Floats
    anchors: Integers
    correlation: Floats
    mean: Estimate
    mean_std_error: float

    @property
    def std_errors(self) -> Floats:
        return np.sqrt(self.survival * (1 - self.survival) / self.sizes)

    def intervals(self, level: float) -> Floats:
        """Return the two ends of Wilson's interval for the share at each price."""
        return wilson_interval(self.survival, self.sizes, critical_t(level, self.df))

    def mean_interval(self, level: float) -> tuple[float, float]:
        """Return an interval for the mean, which is a weighted sum of the shares.

        The asymmetric margins of their Wilson intervals are added as correlated standard errors would be.
        """
        widths = np.diff(self.prices, prepend=0)
        inner = self.anchors >= 0

        def total(margins: Floats) -> float:
            by_anchor = np.bincount(self.anchors[inner], (widths * margins)[inner], len(self.correlation))
            return float(np.sqrt(np.abs(by_anchor @ self.correlation @ by_anchor)))

        interpolated = total(self.std_errors)
        scale = self.mean_std_error / interpolated if interpolated else 1.0
        ends = wilson_interval(self.survival, self.sizes, critical_t(level, self.mean.df))
        down, up = (
            float(np.hypot(scale * total(margins), widths[~inner] @ margins[~inner]))
            for margins in np.abs(ends - self.survival)
        )
        return max(self.mean.value - down, 0.0), self.mean.value + up

    def within(self, design: SamplingDesign, rows: Integers) -> Self:
        """Return the curve of `design.domain(rows)` in a form that can be compared with another domain's."""
        return replace(self, mean=replace(self.mean, design=design, rows=rows))


def fit_curve(low: Floats, high: Floats, design: SamplingDesign) -> Curve:
    """Estimate Turnbull's (1976) curve from each person's bracket.

    Every weight is above zero, and no end is negative except minus infinity. An upper end of zero means
    nothing at all, so the share at a price of zero is of those who would pay anything.
    """
    ends = np.unique(np.concatenate([low, high]))
    asks_zero = ((high == 0) & (low < 0)).any()
    prices = ends[np.isfinite(ends) & ((ends > 0) | asks_zero)]
    low, high, brackets = distinct_brackets(np.where(high == 0, -np.inf, low), high)
    weights = design.weights / design.weights.sum()
    fitted = fit_distribution(low, high, np.bincount(brackets, design.weights).astype(float))
    survival = fitted.survival(prices)
    steps = fitted.steps(prices)
    anchored = _anchored_steps(len(fitted.mass), len(low) + design.n_clusters)
    # A step that pools several prices is represented by the middle one.
    middles = (np.searchsorted(steps, anchored) + np.searchsorted(steps, anchored, "right") - 1) // 2

    # The estimates are the share at each anchor and, last, the mean.
    influence, spans = fitted.influence(anchored)
    spans = spans.take(brackets)
    replicates = None
    if design.subset(weights > 0).needs_jackknife(weights > 0):
        refits = _refits(low, high, brackets, design, fitted)
        estimates = np.array([[*each.survival(prices[middles]), each.lower_bound_mean] for each in refits])
        covariance = design.jackknife_covariance(estimates - [*survival[middles], fitted.lower_bound_mean])
        replicates = estimates[:, -1]
    else:
        by_person = influence.T.take(spans, axis=1).T
        by_person *= weights[:, None]
        covariance = design.covariance(by_person)
    # Clusters that happen to agree exactly do not make a share certain.
    unclustered = np.einsum("i,ij,ij->j", np.bincount(spans, weights**2), influence, influence)
    variances = np.where(covariance.diagonal() > 1e-12 * unclustered, covariance.diagonal(), unclustered)
    df = _degrees_of_freedom(influence, spans, design)

    sizes = _sizes_at_the_ends(fitted, low, high, prices) / (weights @ weights)
    sizes /= max(variances[-1] / unclustered[-1], 1) if unclustered[-1] else 1
    anchors = np.full(len(prices), -1)
    inner = (steps > 0) & (steps < len(fitted.mass))
    if inner.any():
        shares = survival[middles]
        sizes[inner] = np.interp(steps[inner], anchored, shares * (1 - shares) / variances[:-1])
        anchors[inner] = np.interp(steps[inner], anchored, np.arange(len(anchored))).round()
    std_errors = np.sqrt(variances)
    correlation = covariance[:-1, :-1] / np.outer(std_errors[:-1], std_errors[:-1])
    np.fill_diagonal(correlation, 1)
    loglik = fitted.spans.loglik(fitted.mass) * float(design.weights.sum())
    mean = Estimate(
        fitted.lower_bound_mean, design, influence[spans, -1] * weights, None, replicates, df=df[-1]
    )
    return Curve(
        fitted,
        loglik,
        prices,
        survival,
        sizes,
        df[anchors],
        anchors,
        correlation,
        mean,
        float(std_errors[-1]),
    )


def mean_difference(curve: Curve, reference: Curve, level: float) -> TidyEstimate:
    """Compare the lower-bound means of two curves that are `within` one design.

    The interval allows for prices that only one of the groups was asked.
    """
    gap = curve.mean - reference.mean
    variances = np.array([curve.mean_std_error, reference.mean_std_error]) ** 2
    if not variances.any():
        return TidyEstimate(gap.value)
    covariance = (curve.mean.variance + reference.mean.variance - gap.variance) / 2
    df = gap.df
    # Satterthwaite's (1946) degrees of freedom hold only for groups that are independent.
    if abs(covariance) <= 1e-9 * variances.sum():
        dispersion = variances**2 @ (1 / np.array([curve.mean.df, reference.mean.df]))
        df = variances.sum() ** 2 / dispersion if dispersion else np.inf
    std_error = float(np.sqrt(max(variances.sum() - 2 * covariance, 0)))
    least = gap.value - reference.distribution.unseen_gain(curve.prices)
    most = gap.value + curve.distribution.unseen_gain(reference.prices)
    margin = float(critical_t(level, df)) * std_error
    p_value = float(two_sided_p(np.array(max(least, -most, 0) / std_error), df)) if std_error else np.nan
    return TidyEstimate(gap.value, std_error, p_value, least - margin, most + margin)


def _anchored_steps(n_cells: int, n_rows: int) -> Integers:
    most = min(max(_ANCHOR_CELLS // n_rows, _FEWEST_ANCHORS), _MOST_ANCHORS)
    return np.linspace(1, n_cells - 1, min(n_cells - 1, most)).round().astype(np.intp)


def _refits(
    low: Floats, high: Floats, brackets: Integers, design: SamplingDesign, whole: StepDistribution
) -> Iterator[StepDistribution]:
    """Yield the distribution under each replicate. One that touches none of these rows needs no fit."""
    for multipliers in design.replicates():
        totals = np.bincount(brackets, design.weights * multipliers).astype(float)
        kept = totals > 0
        yield whole if (multipliers == 1).all() else fit_distribution(low[kept], high[kept], totals[kept])


def _degrees_of_freedom(influence: Floats, spans: Integers, design: SamplingDesign) -> Floats:
    """Return the degrees of freedom of each column of `influence`, from the people who bear on it.

    A bid may have been asked in only a few clusters. In a simple design, Wilson's interval needs no t.
    """
    if design.is_simple:
        return np.full(influence.shape[1], np.inf)
    df = []
    for sizes in map(np.abs, influence.T):
        bears = (sizes >= 1e-9 * sizes.max()).take(spans)
        df.append(design.degrees_of_freedom((design.weights * bears)[:, None]).item())
    return np.array(df)


def _sizes_at_the_ends(fitted: StepDistribution, low: Floats, high: Floats, prices: Floats) -> Floats:
    """Return how fast the mean log likelihood falls as mass crosses each price whose share is 0 or 1."""
    spans = fitted.spans
    ratio = spans.weights / spans.probabilities(fitted.mass)
    has_last = spans.stop == len(fitted.mass)
    has_first = spans.start == 0
    refused = np.bincount(np.searchsorted(prices, high[has_last]), ratio[has_last], len(prices) + 1)
    accepted = np.bincount(
        np.searchsorted(prices, low[has_first], "right"), ratio[has_first], len(prices) + 1
    )
    return np.where(fitted.steps(prices) == 0, accepted[::-1].cumsum()[::-1][1:], refused.cumsum()[:-1])
