"""Participation, the amount among payers, revenue and demand, from open-ended offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.inference.estimate import Estimate, df_of_variance
from pwyw_stats.inference.intervals import TidyEstimate, critical_t, wilson_interval
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.models.money.auxiliary import AuxiliaryMean
from pwyw_stats.models.money.changes import Averaging, Change
from pwyw_stats.models.money.design_matrices import DesignMatrices, weighted
from pwyw_stats.models.money.expectations import IDENTITY, LOG, LOGIT, Link
from pwyw_stats.models.money.groups import GroupMeans
from pwyw_stats.models.money.means import MONEY_KINDS, Means, MoneyKind, Payers
from pwyw_stats.models.money.wtp import ESTIMATE_COLUMNS, TOO_FEW_COMPLETE, Money, by_quantity

_LARGEST_MISFIT = 0.1
_MOST_UNPREDICTED_SHARE = 0.02
_MOST_USUAL_PRICES = 40
_MEAN_AMOUNT: dict[MoneyKind, str] = {"amount_among_payers": "mean_amount"}
# A group's means in the full sample, or in any jackknife replicate.
_Replicable: TypeAlias = Callable[[Means], GroupMeans]


@dataclass(frozen=True, eq=False)
class MeanPredictor:
    """A `Predictor` from the auxiliary regressions."""

    means: Means
    kind: MoneyKind
    rests_on = "observed means"

    @property
    def reads(self) -> tuple[bool, bool]:
        return True, self.kind != "participation"

    @property
    def unit(self) -> str:
        return "share" if self.kind == "participation" else self.means.people.currency.unit

    @cached_property
    def misfit(self) -> str | None:
        if self.kind != "revenue_per_person":
            return None
        people = self.means.people
        predictions = self.expected(people.matrices)
        known = people.sample.eligible & ~np.isnan(predictions)
        if not people.covers_non_participants(known) or not known.any():
            return None
        predicted = weighted(people.normalised_weights(known), predictions).sum()
        observed = GroupMeans(self.means, known).estimate(self.kind).value
        if abs(predicted - observed) <= _LARGEST_MISFIT * abs(observed):
            return None
        return (
            f"The model predicts a mean revenue per person of {predicted:,.6g}, but the observed mean is "
            f"{observed:,.6g}. Its predictions and marginal effects are therefore unreliable. Take the log "
            "of any regressor with a long tail."
        )

    def expected(self, matrices: DesignMatrices) -> Floats:
        return self.means.expected(self.kind, matrices)

    def with_intervals(self, matrices: DesignMatrices, level: float) -> TidyEstimate:
        people = self.means.people
        values = self.expected(matrices)
        std_errors = np.sqrt(self.means.prediction_variances(self.kind, matrices))
        everyone = people.sample.eligible
        df = np.inf if people.is_wald else _degrees_of_freedom(people, "participation", everyone)
        low, high = _link(people, self.kind).interval(values, std_errors, critical_t(level, df))
        return TidyEstimate(values, std_errors, conf_low=low, conf_high=high)

    def is_undefined(self, matrices: DesignMatrices) -> Mask:
        return np.isnan(self.expected(matrices))

    def effect(self, change: Change, averaging: Averaging, level: float) -> TidyEstimate:
        people = self.means.people
        if self.kind == "revenue_per_person":
            complete = averaging.among & change.before.complete
            n_unpredicted = np.count_nonzero(complete & ~averaging.covered)
            if n_unpredicted > _MOST_UNPREDICTED_SHARE * np.count_nonzero(complete):
                raise NotEstimableError(
                    f"for {n_unpredicted:,} respondents, no similar respondent stated an amount"
                )
            if not people.covers_non_participants(averaging.covered, averaging.among):
                raise NotEstimableError("too few people have every regressor")

        df = self.means.df_of_change(self.kind, change, averaging)
        return self.means.estimate(lambda means: means.effect(self.kind, change, averaging), df).tidy(level)


@dataclass(frozen=True, eq=False)
class OfferMoney(Money):
    """Estimates in money from the observed means of open-ended offers."""

    means: Means

    @property
    def unit(self) -> str:
        return self.means.people.currency.unit

    @property
    def quantities(self) -> tuple[str, ...]:
        return MONEY_KINDS

    def levels(
        self,
        group: Mask,
        matrices: DesignMatrices | None,
        level: float,
        kinds: Sequence[MoneyKind] = MONEY_KINDS,
    ) -> pd.DataFrame:
        people = self.means.people
        members = _replicable(group)

        def estimator(kind: MoneyKind, means: Means) -> Estimate:
            if matrices:
                return _mean_prediction(means, kind, group, matrices)
            return members(means).estimate(kind)

        rows = {}
        for kind in kinds:
            estimate = self.means.estimate(partial(estimator, kind), _degrees_of_freedom(people, kind, group))
            if kind == "participation":
                interval = _share_interval(people, estimate, group, level)
            else:
                interval = _amount_interval(people, estimate, level)
            observed = np.nan if matrices else _observed(people, kind, group)
            rows[kind] = [estimate.value, estimate.std_error, *interval, observed]
        return by_quantity(rows, [*ESTIMATE_COLUMNS, "observed"])

    def gaps(
        self, groups: Sequence[Mask], base: Mask, level: float, kinds: Sequence[MoneyKind] = MONEY_KINDS
    ) -> list[pd.DataFrame]:
        people = self.means.people
        reference = _replicable(base)

        def difference(kind: MoneyKind, members: _Replicable, means: Means) -> Estimate:
            return members(means).estimate(kind) - reference(means).estimate(kind)

        tables = []
        for group in groups:
            members = _replicable(group)
            rows = {}
            for kind in kinds:
                df = _degrees_of_freedom(people, kind, group, base)
                gap = self.means.estimate(partial(difference, kind, members), df).tidy(level)
                observed = _observed(people, kind, group) - _observed(people, kind, base)
                rows[kind] = [gap.estimate, gap.std_error, gap.conf_low, gap.conf_high, observed, gap.p_value]
            tables.append(by_quantity(rows, [*ESTIMATE_COLUMNS, "observed", "p_value"]))
        return tables

    def shares(self, prices: Floats, groups: Sequence[Mask], level: float) -> Floats:
        people = self.means.people
        replicables = [_replicable(group) for group in groups]
        dfs = [_degrees_of_freedom(people, "participation", group) for group in groups]

        def at_price(price: float) -> list[list[float]]:
            # An amount that was stored as a log comes back slightly too small.
            buys = people.paid >= price - 1e-6 * abs(price)

            @cache
            def model(means: Means) -> AuxiliaryMean:
                if means.full_sample:
                    return model(means.full_sample).without(means.cluster)
                return means.buying_model(buys)

            def estimator(members: _Replicable, means: Means) -> Estimate:
                return members(means).share_buying(buys, partial(model, means))

            rows = []
            for group, members, df in zip(groups, replicables, dfs, strict=True):
                share = self.means.estimate(partial(estimator, members), df)
                rows.append([share.value, *_share_interval(people, share, group, level)])
            return rows

        return np.array([at_price(price) for price in prices.tolist()]).swapaxes(0, 1)

    def usual_prices(self) -> Floats:
        """Return the amounts offered, or their quantiles if they are many. Revenue peaks at an offer."""
        paid = self.means.people.paid
        offers = paid[paid > 0]
        distinct = np.unique(offers)
        if len(distinct) <= _MOST_USUAL_PRICES:
            return distinct
        return np.unique(np.quantile(offers, np.linspace(0, 0.99, _MOST_USUAL_PRICES), method="lower"))

    def beside_demand(self, group: Mask) -> dict[str, float]:
        revenue = GroupMeans(self.means, group).estimate("revenue_per_person")
        return {"pay_what_you_want_revenue": revenue.value}


@dataclass(frozen=True, eq=False)
class MeanAmountMoney(OfferMoney):
    """The observed mean and demand of an amount that everyone states."""

    @property
    def quantities(self) -> tuple[str, ...]:
        return tuple(_MEAN_AMOUNT.values())

    def levels(
        self, group: Mask, matrices: DesignMatrices | None, level: float, kinds: object = ()
    ) -> pd.DataFrame:
        return super().levels(group, matrices, level, list(_MEAN_AMOUNT)).rename(_MEAN_AMOUNT)

    def gaps(
        self, groups: Sequence[Mask], base: Mask, level: float, kinds: object = ()
    ) -> list[pd.DataFrame]:
        return [table.rename(_MEAN_AMOUNT) for table in super().gaps(groups, base, level, list(_MEAN_AMOUNT))]

    def beside_demand(self, group: Mask) -> dict[str, float]:
        return {}


def _replicable(members: Mask) -> _Replicable:
    return cache(lambda means: GroupMeans(means, members))


def _mean_prediction(means: Means, kind: MoneyKind, group: Mask, matrices: DesignMatrices) -> Estimate:
    """Estimate what a group's mean would be if it had these regressors."""
    covered = group & matrices.complete
    if not covered.any() or not means.people.covers_non_participants(covered, group):
        raise NotEstimableError(TOO_FEW_COMPLETE)
    weights = means.weights * covered
    if kind == "amount_among_payers" and means.people.family.selection:
        return means.average_among_payers(matrices, weights)
    return means.average(kind, matrices, weights / weights.sum())


def _link(people: Payers, kind: MoneyKind) -> Link:
    """Choose the scale of an interval. A mean of skewed amounts is more often too low, so it takes logs."""
    if kind == "participation":
        return LOGIT
    return IDENTITY if people.has_negative_amounts else LOG


def _amount_interval(people: Payers, amount: Estimate, level: float) -> Floats:
    """Return an interval for a mean amount, which is wider if a few rows make up most of the variance."""
    df = amount.df
    if not (people.design.is_clustered or people.is_wald):
        df = min(df, df_of_variance(amount.influence))
    link = _link(people, "amount_among_payers")
    return link.interval(np.array(amount.value), np.array(amount.std_error), critical_t(level, df))


def _share_interval(people: Payers, share: Estimate, group: Mask, level: float) -> Floats:
    """Return Wilson's interval at the effective sample size. If all agree, that size is Kish's (1965)."""
    if 1e-12 < share.value < 1 - 1e-12 and share.std_error != 0:
        size = share.value * (1 - share.value) / share.std_error**2
    else:
        weights = people.weights[group]
        size = weights.sum() ** 2 / (weights @ weights)
    return wilson_interval(share.value, size, critical_t(level, np.inf if people.is_wald else share.df))


def _degrees_of_freedom(people: Payers, kind: MoneyKind, group: Mask, base: Mask | None = None) -> float:
    """Return the degrees of freedom of a group's mean, or of its difference from a disjoint `base` group.

    They are NaN if either group lies within one sampling unit.
    """
    groups = [group] if base is None else [group, base]
    if kind == "amount_among_payers":
        groups = [members & people.stated & ~people.sample.zero_offers for members in groups]
    if min(map(people.design.count_units, groups)) < 2:
        return np.nan
    loadings = people.normalised_weights(groups[0])
    if base is not None:
        loadings -= people.normalised_weights(groups[1])
    rows = np.flatnonzero(loadings)
    return people.design.domain(rows).degrees_of_freedom(loadings[rows, None]).item()


def _observed(people: Payers, kind: MoneyKind, group: Mask) -> float:
    """Return a group's mean from the stated amounts alone, without imputation."""

    def mean(values: Floats | Mask, rows: Mask) -> float:
        return float(np.average(values[rows], weights=people.weights[rows])) if rows.any() else np.nan

    stated = group & people.stated
    if kind == "amount_among_payers":
        return mean(people.paid, stated & ~people.sample.zero_offers)
    share = mean(people.sample.selected, group)
    return share if kind == "participation" or not share else share * mean(people.paid, stated)
