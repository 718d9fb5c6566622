"""Mean and median willingness to pay, and demand, from a model of its distribution."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pwyw_stats import errors
from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.distributions import BOX_COX, Distribution
from pwyw_stats.estimation.nonparametric.survival import fit_curve
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.models.money.averaging_sample import AveragingSample
from pwyw_stats.models.money.design_matrices import DesignMatrices
from pwyw_stats.models.money.expectations import LOGIT, PARTICIPATION, Expectation, ModelPredictor, latent
from pwyw_stats.models.money.indexes import Indexes
from pwyw_stats.models.money.intervals import Intervals
from pwyw_stats.models.money.mixture import Mixture
from pwyw_stats.models.money.willingness import WillingnessToPay
from pwyw_stats.models.money.wtp import ESTIMATE_COLUMNS, Money, by_quantity
from pwyw_stats.models.results.diagnostics import Caution
from pwyw_stats.models.results.inference import Inference
from pwyw_stats.phrases import Phrase, joined

_USUAL_PRICES = 40
_LARGEST_LOG = 100
# A whole mean rests on the assumed tail when more than this share of it lies beyond the highest amount.
MOST_EXTRAPOLATED = 0.25


@dataclass(frozen=True, eq=False)
class Valuation(Money):
    """Estimates in money from a fitted distribution of willingness to pay."""

    inference: Inference
    willingness: WillingnessToPay

    @classmethod
    def of(cls, people: AveragingSample, inference: Inference, willingness: WillingnessToPay) -> Self:
        expectations = willingness.expectations()
        default_kind = "latent" if willingness.refusal else next(iter(expectations))
        scale = people.source.outcome.formula.response.code
        expectations["latent"] = latent(scale)
        if inference.estimates.probit:
            expectations["participation"] = PARTICIPATION
        assumed = f"{willingness.distribution.title} distribution"
        predictors = {
            kind: ModelPredictor(people, inference, each, assumed) for kind, each in expectations.items()
        }
        valuation = cls(people, predictors, default_kind, inference, willingness)
        if valuation._withholds_mean:

            def refuse(at: Indexes) -> Floats:
                raise NotEstimableError(valuation._extrapolation_message)

            predictors["mean"] = replace(
                predictors["mean"], expectation=expectations["mean"]._replace(function=refuse)
            )
        return valuation

    @property
    def unit(self) -> str:
        if self.willingness.refusal:
            raise NotEstimableError(self.willingness.refusal)
        return self.willingness.unit

    @property
    def quantities(self) -> tuple[str, ...]:
        return tuple(self.willingness.expectations())

    @property
    def highest_amount(self) -> float | None:
        return self.willingness.highest.amount if self.willingness.highest else None

    def cautions(self) -> Iterator[Caution]:
        highest = self.willingness.highest
        if not highest:
            return
        if self._share_extrapolated > MOST_EXTRAPOLATED:
            is_infinite = self._share_extrapolated == 1 and not self._withholds_mean
            category = errors.InfiniteMeanWarning if is_infinite else errors.ExtrapolationWarning
            yield Caution(category, self._extrapolation_message)
        if self._everyone.mean(self.willingness.above(highest.amount, False)) > 0.5:
            yield Caution(
                errors.ExtrapolationWarning,
                Phrase(
                    "The model estimates that more than half of the respondents would pay the highest "
                    "{noun} ({amount:,.10g}). The median is therefore an extrapolation, which depends on "
                    "the assumed distribution.",
                    noun=highest.noun,
                    amount=highest.amount,
                ),
            )

    def levels(self, group: Mask, matrices: DesignMatrices | None, level: float) -> pd.DataFrame:
        members = self._members(group, matrices)
        is_extreme = (np.abs(members.at.location) > _LARGEST_LOG).any()
        if matrices and is_extreme and not self._distribution.can_be_negative:
            raise NotEstimableError(
                Phrase(
                    "The predicted amount is too large or too small to compute. Either the values of the "
                    "regressors are in the wrong units, or sigma is very imprecise."
                )
            )
        rows = {}
        for name, expectation in self.willingness.expectations().items():
            if name != "median":
                rows[name] = self._mean_row(name, expectation, members, level)
                continue
            rows[name] = self._median_row(members, level)
            if self.willingness.highest and not matrices and not self.inference.estimates.probit:
                rows["turnbull_lower_bound"] = self._turnbull_row(members, level)
        if self.willingness.highest:
            rows["share_extrapolated"] = [self._extrapolated(members), np.nan, np.nan, np.nan]
        return by_quantity(rows, ESTIMATE_COLUMNS)

    def gaps(self, groups: Sequence[Mask], base: Mask, level: float) -> list[pd.DataFrame]:
        reference = self._members(base)
        tables = []
        for group in groups:
            members = self._members(group)
            rows = {
                name: self._gap_row(name, expectation, members, reference, level)
                for name, expectation in self.willingness.expectations().items()
            }
            tables.append(by_quantity(rows, [*ESTIMATE_COLUMNS, "p_value"]))
        return tables

    def shares(self, prices: Floats, groups: Sequence[Mask], level: float) -> Floats:
        def row(share: Estimate) -> list[float]:
            ends = self._intervals.of_estimate(LOGIT.of_estimate(share), level, is_ratio=False)
            return [share.value, *LOGIT.inverse(ends)]

        return np.array([list(map(row, self._shares_buying(prices, group))) for group in groups])

    def joint_shares(self, prices: Floats) -> tuple[Floats, Floats]:
        """Return the share of everyone who would buy at each price, and the covariance of these shares."""
        shares = list(self._shares_buying(prices, self.people.sample.eligible))
        gradients = np.array([share.gradient for share in shares])
        influence = np.column_stack([share.influence for share in shares])
        covariance = gradients @ np.nan_to_num(self.inference.estimates.covariance) @ gradients.T
        rows = shares[0].rows
        assert rows is not None
        covariance += self.people.design.domain(rows).covariance(influence)
        return np.array([share.value for share in shares]), covariance

    def usual_prices(self) -> Floats:
        amounts = self.people.sample.observed_amounts
        return np.linspace(0, amounts[np.isfinite(amounts)].max(), _USUAL_PRICES + 1)[1:]

    def _shares_buying(self, prices: Floats, group: Mask) -> Iterator[Estimate]:
        takes_part = bool(self.inference.estimates.probit) and not self.people.family.non_participants_buy
        members = self._members(group, takes_part=takes_part)
        return (members.average(self.willingness.above(price, takes_part)) for price in prices.tolist())

    @cached_property
    def _intervals(self) -> Intervals:
        return Intervals(self.inference, self.willingness.distribution.errors)

    @cached_property
    def _distribution(self) -> Distribution:
        return self.willingness.distribution.given(self.inference.estimates.errors)

    @cached_property
    def _everyone(self) -> Mixture:
        return self._members(self.people.sample.eligible)

    @cached_property
    def _share_extrapolated(self) -> float:
        return self._extrapolated(self._everyone)

    def _extrapolated(self, members: Mixture) -> float:
        """Return the share of the mean, with negative amounts as zero, beyond the highest amount."""
        assert self.willingness.highest
        capped = members.mean(self.willingness.clipped_mean(0, self.willingness.highest.amount))
        whole = members.mean(self.willingness.clipped_mean(0, np.inf))
        return max(1 - capped / whole, 0) if whole else 0

    @cached_property
    def _withholds_mean(self) -> bool:
        """Whether the mean rests on the tail of the default distribution, which the user did not choose."""
        return self.willingness.distribution is BOX_COX and self._share_extrapolated > MOST_EXTRAPOLATED

    @property
    def _extrapolation_message(self) -> str:
        assert self.willingness.highest
        noun, amount = self.willingness.highest
        share = Phrase("over 99%") if self._share_extrapolated > 0.99 else f"{self._share_extrapolated:.0%}"
        distribution = self._distribution.title
        beyond = Phrase(
            "{share} of it comes from amounts above the highest {noun} ({amount:,.10g})",
            share=share,
            noun=noun,
            amount=amount,
        )
        if self._withholds_mean:
            fault = Phrase(
                "The whole mean, with no upper limit, is not estimable, because {reason}, about which the "
                "answers give no information.",
                reason=beyond,
            )
        elif self._share_extrapolated == 1:
            fault = Phrase(
                "The whole mean, with no upper limit, is infinite under the fitted {distribution} "
                "distribution.",
                distribution=distribution,
            )
        else:
            fault = Phrase(
                "The whole mean, with no upper limit, depends on the tail of the assumed {distribution} "
                "distribution, because {reason}.",
                distribution=distribution,
                reason=beyond,
            )
        return joined([fault, Phrase("Report the mean up to the highest {noun}, and the median.", noun=noun)])

    def _mean_row(self, name: str, expectation: Expectation, members: Mixture, level: float) -> list[float]:
        if name == "mean" and self._withholds_mean:
            return [np.nan] * 4
        mean = members.average(expectation)
        if math.isinf(mean.value):
            return [np.inf, np.nan, np.nan, np.inf]
        linked = expectation.link.of_estimate(mean)
        if name == "mean" and self._distribution.is_log:
            ends = self._intervals.of_log_mean(linked, level)
        else:
            is_location = name == "mean" and self._distribution.can_be_negative
            ends = self._intervals.of_estimate(linked, level, is_ratio=is_location)
        return [mean.value, self._intervals.tidy(mean, level).std_error, *expectation.link.inverse(ends)]

    def _median_row(self, members: Mixture, level: float) -> list[float]:
        median = self._median(members)
        ends = self._in_money(self._intervals.of_estimate(median, level, is_ratio=True))
        amount = self._median_in_money(median)
        return [amount.value, self._intervals.tidy(amount, level).std_error or np.nan, *ends]

    def _turnbull_row(self, members: Mixture, level: float) -> list[float]:
        low, high = self.people.sample.amounts[members.rows].T
        design = self.people.design.domain(members.rows)
        if self.people.design.count_units(members.rows) > 1:
            with suppress(NotEstimableError):
                curve = fit_curve(low, high, design)
                return [
                    curve.distribution.lower_bound_mean,
                    curve.mean_std_error,
                    *curve.mean_interval(level),
                ]
        return [np.nan] * 4

    def _gap_row(
        self, name: str, expectation: Expectation, members: Mixture, reference: Mixture, level: float
    ) -> list[float]:
        if name == "mean" and self._withholds_mean:
            return [np.nan] * 5

        def estimator(group: Mixture, shift: float = 0) -> Estimate:
            return self._median(group, shift) if name == "median" else group.average(expectation, shift)

        first, second = estimator(members), estimator(reference)
        if math.isinf(first.value):
            return [np.nan] * 5
        if name == "median":
            gap = self._median_in_money(first) - self._median_in_money(second)
        else:
            gap = first - second
        _, std_error, p_value, low, high = self._intervals.tidy(gap, level)
        if not std_error > 0:
            # Two medians in the spike differ by nothing, which is not known exactly.
            return [gap.value, *[np.nan] * 4]
        if self.people.family.tests_over_sigma:
            if name == "median":
                shift, slope = first.value - second.value, 1.0
            else:
                shift, slope = reference.shift_to(members, expectation, first.value)
            if slope > 0:
                mismatch = first - estimator(reference, shift)
                equivalent = mismatch.transformed(shift, 1 / slope)
                p_value, low, high = self._intervals.ratio_test(gap, equivalent, level)
        return [gap.value, std_error, low, high, p_value]

    def _members(
        self, group: Mask, matrices: DesignMatrices | None = None, takes_part: bool = False
    ) -> Mixture:
        return Mixture.of(self.people, self.inference, matrices or self.people.matrices, group, takes_part)

    def _median(self, members: Mixture, shift: float = 0) -> Estimate:
        """Estimate a group's median on the model's scale, with the variance of a quantile."""
        if self.willingness.refusal:
            raise NotEstimableError(self.willingness.refusal)
        distribution = self._distribution
        median, density = members.median(distribution.errors, shift)
        # The share is held at an amount of money, because the scale itself may be estimated.
        amount = float(distribution.in_money(np.array(median)))
        if not math.isfinite(distribution.on_its_scale(np.array(amount))):
            amount = 1.0
        beyond = median - float(distribution.on_its_scale(np.array(amount)))
        share_above = members.average(self.willingness.above(amount, False, beyond), shift)
        return share_above.transformed(median, 1 / density)

    def _in_money(self, values: Floats) -> Floats:
        amounts = self._distribution.in_money(values)
        return amounts.clip(0) if self.willingness.has_spike else amounts

    def _median_in_money(self, median: Estimate) -> Estimate:
        amount = self._in_money(np.array(median.value))
        if self.willingness.is_nonnegative and not 0 < amount < math.inf:
            return median.transformed(float(amount), 0)
        return median.transformed(float(amount), float(self._distribution.money_slope(amount)))
