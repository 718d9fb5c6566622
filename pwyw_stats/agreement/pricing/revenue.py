"""The share of the best profit that a seller keeps by taking the price from simulated respondents."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pwyw_stats.agreement.pricing.markets import Market
from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.pricing import SampleDemand
from pwyw_stats.inference.curves import expanded_percentiles
from pwyw_stats.inference.intervals import TidyEstimate
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.phrases import Phrase

_SURVEY_SIZES = (1, 2, 3, 5, 8, 13, 20, 35, 60, 100, 200, 400)
# The simulated surveys of each size have about this many people in all, but they are never fewer than 100.
_SURVEYED = 5000
_FEWEST_SURVEYS = 100


class Twins(NamedTuple):
    """The market of some simulated respondents, and whether each is `paired` with a human."""

    market: Market
    paired: bool


@dataclass(frozen=True, eq=False)
class RevenueKept:
    """The humans' profit at the twins' price, as a share of their profit at their own best price.

    The estimate is cross-validated (Stone 1974). The best profit in a sample is too high, because the price
    is fitted to that sample, and the cross-validated one is too low, because the price is estimated. So the
    `low_draws` of the bootstrap divide by the first, and the `high_draws` by the second.
    `kept_by_size` is the share that a survey of each of these `sizes` of humans keeps on average.
    The `ratio` to the humans' own `benchmark` and the draws may exceed 1, so that they can be averaged.
    """

    ratio: float
    benchmark: float
    low_draws: Floats
    high_draws: Floats
    n_units: int
    sizes: Floats
    kept_by_size: Floats

    @classmethod
    def of_each(cls, humans: Market, runs: Sequence[Twins], cost: float, reps: int, seed: int) -> list[Self]:
        """Judge the prices of several runs, on the same folds and resamples of the humans."""
        demand = humans.demand
        best_price = demand.best_prices(demand.shares, cost)
        if np.isnan(best_price).all():
            if not cost:
                raise NotEstimableError(Phrase("No human would pay anything."))
            raise NotEstimableError(
                Phrase("No human would pay more than the cost of {cost:,.10g}.", cost=cost)
            )
        *at_twins_price, benchmark = _cross_validated(humans, runs, cost, seed)
        if not benchmark > 0:
            raise NotEstimableError(
                Phrase("Too few humans would buy, so a price cannot be evaluated by cross-validation.")
            )
        optimism = demand.profit(demand.shares, best_price, cost).item() / benchmark

        # With the same seed, a twin is drawn whenever its human is.
        twin_prices = np.array(
            [
                _best_prices(twins, twins.curves.draws(reps, 2 * seed + (not paired)), cost)
                for twins, paired in runs
            ]
        )
        profits = []
        first = 0
        for shares in humans.curves.draws(reps, 2 * seed):
            own_prices = demand.best_prices(shares, cost), best_price.repeat(len(shares))
            prices = np.vstack([twin_prices[:, first : first + len(shares)], *own_prices])
            profits.append(demand.profit(shares, prices, cost))
            first += len(shares)
        earned, (highest, at_best_price) = np.split(np.hstack(profits), [-2])

        rng = np.random.default_rng(seed)
        unseen = 0
        if isinstance(demand, SampleDemand):
            # One more buyer, as in Clopper and Pearson's upper limit, stands for any that were missed.
            unseen = (
                np.nan_to_num(twin_prices - cost) * rng.exponential(size=reps) / _answers_per_price(humans)
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            low_draws = earned / highest
            high_draws = max(optimism, 1) * (earned + unseen) / at_best_price
        n_units = [min(humans.curves.n_units, twins.curves.n_units) for twins, _ in runs]
        sizes, profit_by_size = _learning_curve(humans, cost, rng)
        kept_by_size = np.maximum.accumulate(np.append(profit_by_size / benchmark, 1).clip(0, 1))
        return [
            cls(profit / benchmark, benchmark, low, high, n, sizes, kept_by_size)
            for profit, low, high, n in zip(at_twins_price, low_draws, high_draws, n_units, strict=True)
        ]

    def share(self, level: float) -> TidyEstimate:
        estimate = float(np.clip(round(self.ratio, 12), 0, 1))
        low, _ = expanded_percentiles(self.low_draws.clip(0, 1), level, self.n_units)
        _, high = expanded_percentiles(self.high_draws.clip(0, 1), level, self.n_units)
        std_error = np.nanstd(self.low_draws.clip(0, 1), ddof=1)
        return TidyEstimate(estimate, std_error, np.nan, min(low, estimate), max(high, estimate))

    def equivalent_humans(self, level: float) -> TidyEstimate:
        """Return the largest survey of humans that keeps no more than the twins do, on average."""
        share = self.share(level)
        high = np.ceil(self._size(share.conf_high)) if share.conf_high < 1 else np.inf
        low = np.floor(self._size(share.conf_low))
        return TidyEstimate(np.floor(self._size(share.estimate)), np.nan, np.nan, low, high)

    def _size(self, kept: float) -> float:
        return float(np.exp(np.interp(kept, self.kept_by_size, np.log(self.sizes), left=-np.inf)).round(9))


def _best_prices(market: Market, curves: Iterable[Floats], cost: float) -> Floats:
    return np.concatenate([market.demand.best_prices(batch, cost) for batch in curves])


def _cross_validated(humans: Market, runs: Sequence[Twins], cost: float, seed: int) -> Floats:
    """Return the mean profit among held-out humans, at each run's price and then at the other humans'."""
    twin_prices = [
        _best_prices(twins, (training for training, _ in twins.curves.splits(seed)), cost)
        for twins, _ in runs
    ]
    profits = []
    first = 0
    for training, test in humans.curves.splits(seed):
        # Samples of different people may have different numbers of folds.
        prices = [each.take(first + np.arange(len(test)), mode="wrap") for each in twin_prices]
        prices.append(humans.demand.best_prices(training, cost))
        profits.append(humans.demand.profit(test, np.array(prices), cost))
        first += len(test)
    # A fold in which nobody was asked about a price cannot judge it.
    return np.asarray(np.ma.masked_invalid(np.hstack(profits)).mean(axis=1).filled(0))


def _answers_per_price(market: Market) -> float:
    return market.n / len(market.demand.prices) if market.asked else market.n


def _learning_curve(humans: Market, cost: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return sizes of a survey, up to the whole sample, and the mean profit of each but the last."""
    demand = humans.demand
    sizes = [size for size in _SURVEY_SIZES if 2 * size <= humans.n]
    profits = []
    for size in sizes:
        prices, own_shares = demand.survey(size, max(_SURVEYED // size, _FEWEST_SURVEYS), cost, rng)
        shares = demand.at(demand.shares, prices)
        if isinstance(demand, SampleDemand):
            # The people who chose the price are taken out of those on whom it is judged.
            shares -= size / humans.n * (own_shares - shares)
        profits.append(np.mean(np.nan_to_num(prices - cost) * shares))
    return np.array([*sizes, humans.n], dtype=float), np.array(profits)
