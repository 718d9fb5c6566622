"""Predictions and effects that rest on a model's own assumptions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtr

from pwyw_stats.estimation.distributions import NORMAL, ErrorDistribution
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.selection.bivariate import OPEN, log_joint_probability
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.inference.intervals import TidyEstimate
from pwyw_stats.linalg.arrays import Floats, Integers, Mask, row_blocks
from pwyw_stats.models.money.averaging_sample import AveragingSample
from pwyw_stats.models.money.changes import Averaging, Change
from pwyw_stats.models.money.design_matrices import DesignMatrices
from pwyw_stats.models.money.indexes import (
    LOCATION,
    RHO,
    SELECTION,
    Derivatives,
    Indexes,
    delta_method,
    gradient_of_total,
    indexes_of,
    numerical_derivatives,
    spread,
    without_influence,
)
from pwyw_stats.models.results.inference import Inference
from pwyw_stats.models.results.ratios import ratio_test

OUTCOME_ONLY = (False, True)
# No standard distribution has any density this far out, and an infinite index is held there.
_FAR = 300
_ROWS_AT_ONCE = 5000
# Tests that allow for weak identification need much more memory for each row.
_ROWS_AT_ONCE_IF_WEAK = 200


class Link(NamedTuple):
    """A scale on which an interval is symmetric, so that the interval stays within the possible values."""

    forward: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]

    def of_estimate(self, estimate: Estimate) -> Estimate:
        """Return an estimate on this scale."""
        value = np.array(estimate.value)
        return estimate.transformed(float(self.forward(value)), float(self.slope(value)))

    def interval(self, values: Floats, std_errors: Floats, critical: Floats) -> Floats:
        """Return the two ends of Wald intervals that are formed on this scale and transformed back."""
        margin = critical * std_errors * self.slope(values)
        ends = self.inverse(np.array([-margin, margin]) + self.forward(values))
        return np.where(std_errors == 0, values, ends)


def _exp(logs: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(logs)


IDENTITY = Link(np.asarray, np.ones_like, np.asarray)
LOG = Link(lambda v: np.log(np.maximum(v, 1e-300)), lambda v: 1 / np.maximum(v, 1e-300), _exp)
LOGIT = Link(lambda p: logit(p.clip(1e-15, 1 - 1e-15)), lambda p: 1 / np.maximum(p * (1 - p), 1e-15), expit)


class Expectation(NamedTuple):
    """A conditional expectation, as a function of the indexes.

    `reads` is whether it needs the regressors of the selection equation, and those of the outcome equation.
    `derivatives` takes the indexes, the function's values and the estimates. Without it, they are numerical.
    """

    function: Callable[[Indexes], Floats]
    reads: tuple[bool, bool]
    unit: str
    link: Link = IDENTITY
    derivatives: Callable[[Indexes, Floats, EstimatorResult], Derivatives] | None = None

    def linearised(self, at: Indexes, estimates: EstimatorResult) -> tuple[Floats, Derivatives]:
        """Return each person's expectation and its derivatives."""
        if self.derivatives is None:
            return numerical_derivatives(self.function, self.reads, at, estimates)
        values = self.function(at)
        return values, self.derivatives(at, values, estimates)


def latent(unit: str) -> Expectation:
    """Return the location of the outcome."""
    return Expectation(
        lambda at: at.location,
        OUTCOME_ONLY,
        unit,
        IDENTITY,
        lambda at, *_: {LOCATION: np.ones_like(at.location)},
    )


def mills_slope(at: Indexes) -> Floats:
    """Return the derivative of the inverse Mills ratio, which is zero for someone certain to take part."""
    return np.asarray(-at.mills * (at.mills + at.selection.clip(max=_FAR)))


def _density(errors: ErrorDistribution, values: Floats) -> Floats:
    return np.exp(errors.log_density(values)[0])


MILLS = Expectation(
    lambda at: at.mills, (True, False), "ratio", IDENTITY, lambda at, *_: {SELECTION: mills_slope(at)}
)
PARTICIPATION = Expectation(
    lambda at: ndtr(at.selection),
    (True, False),
    "share",
    LOGIT,
    lambda at, *_: {SELECTION: _density(NORMAL, at.selection)},
)


def chance_above(threshold: Callable[[Indexes], Floats], errors: ErrorDistribution = NORMAL) -> Expectation:
    """Return the probability that the standardised outcome error exceeds a threshold.

    Only the threshold is differentiated numerically, which halves the time of `demand` with 200,000 rows.
    """

    def derivatives(at: Indexes, _: Floats, estimates: EstimatorResult) -> Derivatives:
        thresholds, of_thresholds = _linearised_threshold(threshold, at, estimates)
        slope = -_density(errors, thresholds)
        return {name: slope * each for name, each in of_thresholds.items()}

    return Expectation(lambda at: errors.above(threshold(at)), OUTCOME_ONLY, "share", LOGIT, derivatives)


def chance_selected_and_above(
    threshold: Callable[[Indexes], Floats], given_selected: bool = False
) -> Expectation:
    """Return the probability of taking part and exceeding a threshold, or of the second given the first."""

    def log_condition(at: Indexes) -> Floats | float:
        return np.asarray(log_ndtr(at.selection)) if given_selected else 0

    def chance(at: Indexes) -> Floats:
        return np.asarray(np.exp(selected_and_above(at, threshold(at)) - log_condition(at)))

    def derivatives(at: Indexes, values: Floats, estimates: EstimatorResult) -> Derivatives:
        thresholds, of_thresholds = _linearised_threshold(threshold, at, estimates)
        index, rho = at.selection.clip(-_FAR, _FAR), at.errors[RHO]
        residual_sd = math.sqrt(1 - rho**2)
        # The bivariate normal's slope in one limit is its density there, times the chance of the other event.
        selected_at_threshold = (index + rho * thresholds) / residual_sd
        above_at_index = ndtr(-(thresholds + rho * index) / residual_sd)
        log_density = NORMAL.log_density(thresholds)[0] - log_condition(at)
        slope = -np.exp(log_density + log_ndtr(selected_at_threshold))
        return {
            SELECTION: at.mills * (above_at_index - values)
            if given_selected
            else _density(NORMAL, index) * above_at_index,
            RHO: np.exp(log_density + NORMAL.log_density(selected_at_threshold)[0]) / residual_sd,
            **{name: slope * each for name, each in of_thresholds.items()},
        }

    return Expectation(chance, (True, True), "share", LOGIT, derivatives)


def zero_threshold(at: Indexes) -> Floats:
    """Return the standardised error above which the outcome is positive, or the answer is yes."""
    return at.location / -at.sigma


def _linearised_threshold(
    threshold: Callable[[Indexes], Floats], at: Indexes, estimates: EstimatorResult
) -> tuple[Floats, Derivatives]:
    return numerical_derivatives(lambda at: threshold(at).clip(-_FAR, _FAR), OUTCOME_ONLY, at, estimates)


def selected_and_above(at: Indexes, threshold: Floats) -> Floats:
    """Return the log probability of taking part with a standardised outcome error above `threshold`."""
    known = ~np.isnan(at.selection + threshold)
    low = threshold[known].clip(-OPEN, 40)
    log_probability = np.full(len(threshold), np.nan)
    log_probability[known] = log_joint_probability(
        at.selection[known], low, np.full(len(low), OPEN), at.errors[RHO]
    )
    return log_probability


@dataclass(frozen=True, eq=False)
class ModelPredictor:
    """A `Predictor` by the delta method. Averages treat the regressors as fixed, as Stata's margins does."""

    people: AveragingSample
    inference: Inference
    expectation: Expectation
    rests_on: str
    misfit = None

    @property
    def reads(self) -> tuple[bool, bool]:
        return self.expectation.reads

    @property
    def unit(self) -> str:
        return self.expectation.unit

    def expected(self, matrices: DesignMatrices) -> Floats:
        return self.expectation.function(indexes_of(self.inference, matrices))

    def with_intervals(self, matrices: DesignMatrices, level: float) -> TidyEstimate:
        link = self.expectation.link
        values = self.expected(matrices)
        std_errors, low, high = np.full((3, len(values)), np.nan)
        known = np.flatnonzero(np.isfinite(values))
        block_size = _ROWS_AT_ONCE_IF_WEAK if self.inference.reasons_for_doubt else _ROWS_AT_ONCE
        _, derivatives = self._linearise(matrices, known, indexes_of(self.inference, matrices).take(known))
        for block in row_blocks(len(known), block_size):
            rows = known[block]
            z, x = (matrix.observed(rows=rows).T for matrix in matrices)
            in_selection, in_location, *in_errors = (
                derivatives[name][block] if name in derivatives else np.zeros(len(rows))
                for name in (SELECTION, LOCATION, *self.inference.estimates.error_terms)
            )
            gradients = np.vstack([z * in_selection, x * in_location, *in_errors])
            slopes = link.slope(values[rows])
            linked = self.inference.delta_method(link.forward(values[rows]), (gradients * slopes).T, level)
            std_errors[rows] = linked.std_error / slopes
            low[rows], high[rows] = link.inverse(linked.conf_low), link.inverse(linked.conf_high)
        return TidyEstimate(values, std_errors, conf_low=low, conf_high=high)

    def average(self, matrices: DesignMatrices, group: Mask, level: float) -> list[float]:
        """Return a group's mean prediction and the two ends of its interval."""
        covered = group & ~self.is_undefined(matrices)
        if not covered.any():
            return [np.nan] * 3
        link = self.expectation.link
        mean = self._total(matrices, Averaging(self.people.weights, group, covered, 1.0))
        linked = link.of_estimate(mean)
        tidy = delta_method(self.inference, linked.value, np.nan_to_num(linked.gradient), level)
        return [mean.value, *link.inverse(np.array([tidy.conf_low, tidy.conf_high]))]

    def is_undefined(self, matrices: DesignMatrices) -> Mask:
        probit = self.inference.estimates.probit
        if self.reads[0] and probit and probit.limit:
            return np.isnan(self.expected(matrices))
        return np.asarray(np.any([matrix.missing for matrix in compress(matrices, self.reads)], axis=0))

    def effect(self, change: Change, averaging: Averaging, level: float) -> TidyEstimate:
        estimates = self.inference.estimates
        # A separated selection index does not follow the regressors, and interactions make a third index.
        has_plain_indexes = not (estimates.interactions or (estimates.probit and estimates.probit.limit))
        if change.centre and has_plain_indexes:
            effect = self._by_chain_rule(change, change.centre, averaging)
        else:
            # Every level of a category is compared with the same reference level.
            before = change.before.cached(
                (self, averaging.key), lambda: self._total(change.before, averaging)
            )
            effect = self._total(change.after, averaging) - before
        gradient = np.asarray(effect.gradient)
        moved = np.append(change.moved, np.ones(len(estimates.error_terms), dtype=bool))
        tidy = delta_method(self.inference, effect.value, gradient, level, moved)
        if not (self.people.family.tests_over_sigma and tidy.std_error > 0 and change.moved.sum() == 1):
            return tidy
        # An effect that moves one term is zero exactly when that term's coefficient is.
        selector = np.pad(change.moved, (0, len(estimates.error_terms))).astype(float)
        values = np.array([effect.value, estimates.values @ selector])
        test = ratio_test(self.inference, values, np.array([gradient, selector]), level)
        return TidyEstimate(effect.value, tidy.std_error, *test)

    def _by_chain_rule(self, change: Change, centre: DesignMatrices, averaging: Averaging) -> Estimate:
        """Return an average derivative from the slopes in the indexes, which all variables share.

        With six numbers among the regressors, this makes `margins` of bids over three times as fast.
        """
        rows, weights, n_rows = averaging.rows, averaging.weights_of_rows, len(averaging.covered)
        estimates = self.inference.estimates
        slopes = centre.cached((self, averaging.key), lambda: self._slopes(centre, rows))
        value, gradient = 0.0, np.zeros(len(estimates.values))
        spans = slice(centre.z.width), slice(centre.z.width, centre.z.width + centre.x.width)
        for index, span, before, after in zip(
            (SELECTION, LOCATION), spans, change.before, change.after, strict=True
        ):
            if index not in slopes or not change.moved[span].any():
                continue
            slope, derivatives = slopes[index]
            shifts = after.replaced_index(estimates.values[span]) - before.replaced_index(
                estimates.values[span]
            )
            weighted_shifts = weights * shifts.take(rows)
            value += float(weighted_shifts @ slope)
            # The parameters move both each person's slope and the shift of their index.
            gradient += gradient_of_total(centre, rows, weighted_shifts, derivatives, estimates.error_terms)
            gradient[span] += after.total_change_from(before, spread(weights * slope, rows, n_rows))
        return without_influence(value, self.people.design, gradient)

    def _slopes(self, matrices: DesignMatrices, rows: Integers) -> dict[str, tuple[Floats, Derivatives]]:
        """Return the slope of some rows' predictions in each index, with that slope's derivatives."""
        at = indexes_of(self.inference, matrices).take(rows)
        slopes: dict[str, tuple[Floats, Derivatives]] = {}
        for index, step in at.steps(self.reads).items():
            (high, of_high), (low, of_low) = (
                self._linearise(matrices, rows, at.shifted(each, index)) for each in (step, -step)
            )
            derivatives: Derivatives = {name: (of_high[name] - of_low[name]) / (2 * step) for name in of_high}
            slopes[index] = (high - low) / (2 * step), derivatives
        return slopes

    def _total(self, matrices: DesignMatrices, averaging: Averaging) -> Estimate:
        """Return the weighted sum of the predictions, whose only source of variance is the parameters."""
        rows = averaging.rows
        weights = averaging.weights_of_rows
        everyone = indexes_of(self.inference, matrices)
        at = matrices.cached((self.inference, averaging.key), lambda: everyone.take(rows))
        values, derivatives = self._linearise(matrices, rows, at)
        gradient = gradient_of_total(matrices, rows, weights, derivatives, at.errors)
        return without_influence(float(weights @ values), self.people.design, gradient)

    def _linearise(self, matrices: DesignMatrices, rows: Integers, at: Indexes) -> tuple[Floats, Derivatives]:
        """Return the predictions and their derivatives for some rows, whose indexes are `at`."""
        return self.expectation.linearised(at, self.inference.estimates)
