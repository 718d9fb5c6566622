"""Whether simulated respondents get willingness to pay right, and what a price taken from them would earn."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pwyw_stats.agreement.pairing import design_arguments, lined_up
from pwyw_stats.agreement.pricing.markets import HUMANS, TWINS, Market, amount_market, fit_market
from pwyw_stats.agreement.pricing.offers import Offers
from pwyw_stats.agreement.pricing.revenue import RevenueKept, Twins
from pwyw_stats.display import Display, Displayed, format_number
from pwyw_stats.errors import NotEstimableError, OptionError
from pwyw_stats.estimation.pricing import ModelDemand
from pwyw_stats.inference.intervals import TidyEstimate, critical_value
from pwyw_stats.inference.positive import correlation, positive_ratio
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.messages import counted
from pwyw_stats.models.design_columns import DesignColumns, refuse_rows
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.formulas.columns import as_numbers
from pwyw_stats.models.samples.builder import SampleBuilder, dropped_sentences
from pwyw_stats.phrases import Phrase
from pwyw_stats.progress import working
from pwyw_stats.provenance import SYNTHETIC_NOTICE, has_synthetic_column

QUANTITIES = {
    "human_mean": "Humans' mean",
    "simulated_mean": "Simulated mean",
    "ratio": "Ratio of the simulated mean to the humans' mean",
    "revenue_kept": "Share of the best revenue kept",
    "equivalent_humans": "Equivalent number of humans",
    "human_price": "Humans' best price",
    "simulated_price": "Simulated best price",
}
ESTIMATE_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high"]
REPS = 500


@dataclass(frozen=True, eq=False, repr=False)
class WtpAgreement(Displayed):
    """Human and simulated willingness to pay, as `wtp_agreement` returns them.

    Attributes
    ----------
    cost : float
        The seller's cost of one sale.
    paired : bool
        Whether each human was matched with their own twin, which is the simulated respondent for that human.
    human_price, simulated_price : float
        The most profitable price on each side's demand curve, or NaN if no price gives a profit.
    description : str
        How the two sides were compared.
    notes : tuple of str
        What a reader must know before quoting the estimates.
    synthetic : bool
        Whether the data is marked as synthetic.
    human_market, simulated_market, kept
        The intermediate results from which `tidy`, `demand` and the plots are computed. They may change.
    """

    cost: float
    paired: bool
    human_price: float
    simulated_price: float
    description: str
    notes: tuple[str, ...]
    synthetic: bool
    human_market: Market
    simulated_market: Market
    kept: RevenueKept | NotEstimableError

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Return a table with a row for each quantity.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            ``quantity``, ``estimate``, ``std_error``, ``conf_low`` and ``conf_high``. The quantities are
            "human_mean", "simulated_mean", "ratio" (the simulated mean divided by the human mean),
            "revenue_kept", "equivalent_humans", "human_price" and "simulated_price". The two prices have no
            confidence intervals.
        """
        critical_value(level)
        humans, twins = self.human_market, self.simulated_market
        rows = dict.fromkeys(QUANTITIES, TidyEstimate())
        rows["human_mean"] = humans.mean(level)
        rows["simulated_mean"] = twins.mean(level)
        if rows["human_mean"].estimate > 0:
            dependence = 0.0
            if self.paired and humans.sample_mean and twins.sample_mean:
                dependence = correlation(humans.sample_mean, twins.sample_mean)
            rows["ratio"] = positive_ratio(rows["simulated_mean"], rows["human_mean"], dependence)
        if isinstance(self.kept, RevenueKept):
            rows["revenue_kept"] = self.kept.share(level)
            rows["equivalent_humans"] = self.kept.equivalent_humans(level)
        rows["human_price"] = TidyEstimate(self.human_price)
        rows["simulated_price"] = TidyEstimate(self.simulated_price)
        values = {name: [float(getattr(row, name)) for row in rows.values()] for name in ESTIMATE_COLUMNS}
        table = pd.DataFrame({"quantity": list(rows), **values})
        table.attrs |= {"synthetic": self.synthetic, "level": level}
        return table

    def demand(self) -> pd.DataFrame:
        """Return both demand curves.

        Returns
        -------
        DataFrame
            ``source`` ("human" or "simulated"), ``price``, the ``share`` who would buy at it, and the
            ``revenue`` per person, net of the cost.
        """
        curves = []
        for source, side in {"human": self.human_market, "simulated": self.simulated_market}.items():
            prices = side.demand.prices
            shares = side.demand.shares[0]
            columns = {"price": prices, "share": shares, "revenue": (prices - self.cost) * shares}
            curves.append(pd.DataFrame({"source": source, **columns}))
        return pd.concat(curves, ignore_index=True)

    def glance(self) -> "pd.Series[Any]":
        """Return the settings and the numbers of answers.

        Returns
        -------
        Series
            ``n_human``, ``n_simulated``, ``paired``, ``cost`` and ``synthetic``.
        """
        counts = {"n_human": self.human_market.n, "n_simulated": self.simulated_market.n}
        settings = {"paired": self.paired, "cost": self.cost, "synthetic": self.synthetic}
        return pd.Series(counts | settings, dtype=object)

    @property
    def not_estimable(self) -> dict[str, str]:
        """The reason for each quantity that has no estimate."""
        reasons: dict[str, str] = {}
        if not self.human_market.demand.shares[0] @ self.human_market.demand.prices > 0:
            reasons["ratio"] = Phrase("The humans' mean is zero.")
        if isinstance(self.kept, NotEstimableError):
            reasons |= dict.fromkeys(("revenue_kept", "equivalent_humans"), self.kept.message)
        for name, who in {"human_price": HUMANS, "simulated_price": TWINS}.items():
            if math.isnan(getattr(self, name)):
                reasons[name] = Phrase("No price gives a profit among the {who}.", who=who)
        return reasons

    @property
    def finding(self) -> str:
        """A few sentences on what a seller keeps by taking the price from the simulated respondents."""
        earnings = "profit" if self.cost else "revenue"
        if isinstance(self.kept, NotEstimableError):
            return f"The share of the best {earnings} that a seller keeps is not estimable. {self.kept}"
        share = self.kept.share(0.95)
        return (
            f"{self._pricing} This seller keeps {share.estimate:.0%} of the best {earnings} "
            f"(95% confidence interval {share.conf_low:.0%} to {share.conf_high:.0%}). "
            + _as_many_humans(self.kept)
        )

    @property
    def _pricing(self) -> str:
        choice = f"charges {format_number(self.simulated_price)}"
        if math.isnan(self.simulated_price):
            choice = "does not sell"
        return (
            f"The best price for the humans is {format_number(self.human_price)}. "
            f"A seller who follows the {TWINS} {choice}."
        )

    def _display(self) -> Display:
        facts = [
            f"There are {self.human_market.n:,} human and {self.simulated_market.n:,} simulated answers."
        ]
        if self.cost:
            facts.append(f"Each sale costs {self.cost:,.10g}, so revenue means profit.")
        tables = [("Estimates, with 95% confidence intervals:", self.tidy())]
        marks = [SYNTHETIC_NOTICE] if self.synthetic else []
        return Display(self.description, [*facts, self.finding], tables, self.notes, marks)


def _as_many_humans(kept: RevenueKept) -> str:
    """Say how many humans would do as well. The estimate is often very uncertain, so give its interval."""
    size = kept.equivalent_humans(0.95)
    interval = f"{size.conf_low:,.0f} to {size.conf_high:,.0f}"
    if math.isinf(size.conf_high):
        interval = f"{size.conf_low:,.0f} or more"
    estimate = f"A survey of about {size.estimate:,.0f} humans would do as well"
    if size.estimate <= 1:
        estimate = f"Asking a single human would do {'as well' if size.estimate else 'better'}"
    return f"{estimate} (95% confidence interval {interval})."


def _notes(humans: Market, twins: Market, human_price: float, twin_price: float) -> Iterator[str]:
    if humans.meaning != twins.meaning:
        yield (
            f"The two means are defined differently. The humans' mean is {humans.meaning}. "
            f"The simulated mean is {twins.meaning}."
        )
    elif humans.asked or not humans.sample_mean:
        yield f"Each mean is {humans.meaning}."
    if not humans.asked:
        yield "Respondents are assumed to buy at any price up to their stated amount, and at no higher price."
    for who, side, price in ((HUMANS, humans, human_price), (TWINS, twins, twin_price)):
        if side.asked and price in side.asked:
            yield (
                f"The best price of the {who} is the lowest or the highest price that was asked. "
                "A price outside that range may be better."
            )
    if isinstance(humans.demand, ModelDemand) and humans.asked and not math.isnan(twin_price):
        low, high = humans.asked
        if not low <= twin_price <= high:
            yield "The humans' model is extrapolated to the simulated price, which they were not asked about."


@working("Comparing willingness to pay")
def wtp_agreement(
    human: ArrayLike | Fit,
    simulated: ArrayLike | Fit,
    *,
    cost: float = 0,
    paired: bool | None = None,
    weights: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    frequency: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    reps: int = REPS,
    seed: int = 0,
) -> WtpAgreement:
    """Compare human and simulated willingness to pay, and estimate what the simulated price would earn.

    Parameters
    ----------
    human, simulated : array-like or Fit
        Two samples of amounts, with zero for a refusal and NaN for no answer. You may instead pass two fitted
        models of amounts, bids, cards or price lists. Each model keeps its own weights and clusters, and the
        two are treated as independent.
    cost : float, default 0
        The seller's cost of one sale. With a cost, revenue means profit.
    paired : bool, optional
        Whether each simulated amount belongs to the twin of one of the humans. Series are then matched by
        index, and other arrays by position. By default, only two columns of one frame are paired.
    weights, strata, frequency : array-like, optional
        The sampling weight and the stratum of each human, and the number of people that each row stands for.
        If the samples are paired, these apply to both. Otherwise, the simulated respondents are treated as a
        simple random sample.
    cluster : array-like, optional
        The cluster of each human. If the samples are paired, it applies to both. For two-way clusters, pass a
        frame of two columns.
    reps, seed : int, default 500 and 0
        The number of bootstrap samples, and the seed for the bootstrap and the cross-validation.

    Returns
    -------
    WtpAgreement
        Its ``tidy()`` has the estimates, and its ``demand()`` has both demand curves.

    See Also
    --------
    wtp_plot, amount_agreement, score

    Notes
    -----
    Let R(p) be (p - cost) times the share of the human population who would pay at least p. The estimand of
    "revenue_kept" is R at the simulated population's best price, divided by the maximum of R. Both prices are
    chosen on nine tenths of the people and judged on the other humans, and the estimate is at most 1.
    In a small sample the estimate can be too high or too low, so report its confidence interval.
    "equivalent_humans" is the size of a random sample of humans whose best price keeps as much on average.
    It is 0 if one human does better, and never more than the number of humans.

    Examples
    --------
    >>> import numpy as np
    >>> import pwyw_stats as pw
    >>> human = np.random.default_rng(0).lognormal(3, 0.5, 500).round()  # synthetic
    >>> agreement = pw.wtp_agreement(human, 2 * human, paired=True)
    >>> agreement.tidy().set_index("quantity").estimate[["ratio", "revenue_kept"]].round(1)
    quantity
    ratio           2.0
    revenue_kept    0.7
    Name: estimate, dtype: float64
    """
    if isinstance(cost, bool) or not (isinstance(cost, Real) and 0 <= cost < math.inf):
        raise OptionError(f"cost must be an amount of 0 or more, not {cost!r}.")
    if not isinstance(paired, bool | np.bool_ | None):
        raise OptionError(f"paired must be True, False or None, not {paired!r}.")
    Resamples(1, reps, seed)
    columns, names = design_arguments(weights, frequency, strata, cluster)
    if isinstance(human, Fit) and isinstance(simulated, Fit):
        if paired or columns:
            raise OptionError(
                "Two fitted models cannot be paired, and each has its own weights and clusters. "
                "Remove paired, weights, strata, frequency and cluster."
            )
        return agreement_of_fits(human, simulated, cost, reps, seed)
    if isinstance(human, Fit) or isinstance(simulated, Fit):
        raise OptionError(
            "human and simulated must both be amounts, or both be results of a model such as tobit."
        )

    notes = []
    if paired is None:
        paired = (
            isinstance(human, pd.Series)
            and isinstance(simulated, pd.Series)
            and _share_rows(human, simulated)
        )
        if not paired and np.asarray(human, dtype=object).shape == np.asarray(simulated, dtype=object).shape:
            advice = "If each row is a human and their own twin, pass paired=True."
            if columns:
                raise OptionError(
                    f"The weights, strata, frequencies or clusters may describe one sample or both. {advice} "
                    "Otherwise, pass paired=False."
                )
            notes.append(advice)
    both = {"human": human, "simulated": simulated}
    data, design, dropped = _sample((both if paired else {"human": human}) | columns, names)
    twin_data, twin_design = data, design
    if not paired:
        twin_data, twin_design, _ = _sample({"simulated": simulated}, DesignColumns())
    humans = amount_market(Offers(_amounts(data, "human")), design, HUMANS)
    twins = amount_market(Offers(_amounts(twin_data, "simulated")), twin_design, TWINS)
    for who, side, n_rows in (("human", humans, len(data)), ("simulated", twins, len(twin_data))):
        if side.n < n_rows:
            notes.append(f"The {who} amount is missing in {counted(n_rows - side.n, 'row')}.")
    result = agreement_of_markets(humans, twins, cost, bool(paired), reps, seed)
    description = result.description
    if names.names:
        whom = "both samples" if paired else "the humans only"
        description += f" The sampling design ({', '.join(columns)}) applies to {whom}."
    synthetic = has_synthetic_column(human, simulated)
    return replace(
        result, description=description, notes=(*result.notes, *dropped, *notes), synthetic=synthetic
    )


def agreement_of_markets(
    humans: Market, twins: Market, cost: float, paired: bool, reps: int, seed: int
) -> WtpAgreement:
    """Compare two sides, each with its mean and its demand curve."""
    return agreements_of_markets(humans, [Twins(twins, paired)], cost, reps, seed)[0]


def agreements_of_markets(
    humans: Market, runs: Sequence[Twins], cost: float, reps: int, seed: int
) -> list[WtpAgreement]:
    """Compare several runs with the same humans."""
    shares_kept: list[RevenueKept | NotEstimableError]
    try:
        shares_kept = [*RevenueKept.of_each(humans, runs, cost, reps, seed)]
    except NotEstimableError as reason:
        shares_kept = [reason] * len(runs)
    human_price = humans.demand.best_prices(humans.demand.shares, cost).item()
    agreements = []
    for (twins, paired), kept in zip(runs, shares_kept, strict=True):
        twin_price = twins.demand.best_prices(twins.demand.shares, cost).item()
        people = "are paired by person" if paired else "are treated as independent"
        description = f"Human and simulated willingness to pay. The two samples {people}."
        notes = tuple(_notes(humans, twins, human_price, twin_price))
        agreements.append(
            WtpAgreement(
                cost, paired, human_price, twin_price, description, notes, False, humans, twins, kept
            )
        )
    return agreements


def agreement_of_fits(human: Fit, simulated: Fit, cost: float, reps: int, seed: int) -> WtpAgreement:
    """Compare two fits as independent estimates."""
    twins = fit_market(simulated, TWINS)
    humans = fit_market(human, HUMANS, twins)
    result = agreement_of_markets(humans, twins, cost, False, reps, seed)
    return replace(result, synthetic=human.source.synthetic or simulated.source.synthetic)


def _share_rows(human: "pd.Series[Any]", simulated: "pd.Series[Any]") -> bool:
    """Return whether the two have the very same index, as two columns of one frame do."""
    return bool(human.index.is_(simulated.index))


def _sample(given: dict[str, Any], names: DesignColumns) -> tuple[pd.DataFrame, SamplingDesign, list[str]]:
    """Return the rows that have a place in the design, that design, and sentences about the other rows."""
    data = lined_up(given)
    data = names.expanded(data)
    people = SampleBuilder.from_frame(data, names)
    return data[people.used], people.design(), dropped_sentences(people.dropped)


def _amounts(data: pd.DataFrame, name: str) -> Floats:
    amounts = as_numbers(data[name], name)
    is_faulty = (amounts < 0) | np.isinf(amounts)
    refuse_rows(is_faulty, data.index, f"{name} must be 0 or more, or NaN for no answer, but is not")
    return amounts
