"""The agreement on willingness to pay for each product, and for a seller of them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pwyw_stats.agreement.pricing.markets import HUMANS, LOWER_BOUND, TWINS, Market, amount_market
from pwyw_stats.agreement.pricing.offers import Offers
from pwyw_stats.agreement.pricing.revenue import RevenueKept
from pwyw_stats.agreement.pricing.scenarios import MOST_BIDS, scenario_market, twin_market
from pwyw_stats.agreement.pricing.wtp import REPS, WtpAgreement, agreement_of_markets
from pwyw_stats.errors import NotEstimableError, PwywError
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.phrases import Phrase
from pwyw_stats.runs.run import Run, said_yes, with_answers_of
from pwyw_stats.survey.design import scenario_design
from pwyw_stats.survey.preparation import Survey, by_product
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.products import COST, Products
from pwyw_stats.survey.study.scenarios import Scenario

_OWN_PRICES = Phrase("Each product has its own price.")
_MEANING = "the mean over all products"
_SAME_ANSWERS = "Both means include only the questions that both the human and the twin answered."
_TOO_MANY_BIDS = Phrase("A demand curve is estimated only for up to {most} different bids.", most=MOST_BIDS)
# It stands in for an infinite share, which would make every percentile undefined.
_LARGE = 1e6


@dataclass(frozen=True, eq=False, repr=False)
class ProductsWtp(WtpAgreement):
    """The agreement over all products, each of which gets its own price. `products` has each one's, by id."""

    products: dict[str, WtpAgreement | PwywError]

    @property
    def not_estimable(self) -> dict[str, str]:
        return super().not_estimable | dict.fromkeys(("human_price", "simulated_price"), _OWN_PRICES)

    @property
    def _pricing(self) -> str:
        return f"Suppose that a seller takes the price of every product from the {TWINS}."

    def demand(self) -> pd.DataFrame:
        """Return both demand curves of each ``product`` that has them."""
        curves = {
            name: each.demand() for name, each in self.products.items() if isinstance(each, WtpAgreement)
        }
        if not curves:
            raise NotEstimableError(Phrase("No product has enough answers for a demand curve."))
        return pd.concat(curves, names=["product"]).reset_index(0).reset_index(drop=True)


def products_wtp(
    survey: Survey, runs: Sequence[Run], scenario: Scenario, seed: int
) -> dict[Run, WtpAgreement | PwywError]:
    """Compare each run with the humans in one scenario, for each product and pooled."""
    results: dict[Run, WtpAgreement | PwywError] = {}
    for run in runs:
        try:
            results[run] = _compared(survey, run, scenario, seed)
        except PwywError as reason:
            results[run] = reason
    return results


def _compared(survey: Survey, run: Run, scenario: Scenario, seed: int) -> ProductsWtp:
    study = survey.study
    products = study.products
    assert products
    survey = replace(survey, data=survey.data[survey.data[scenario.opening].notna()])
    twins = with_answers_of(survey, run.for_rows(survey.data.index))
    # A human-guided run has the humans' choices even for people whom it lacks.
    twins[scenario.opening] = twins[scenario.opening].where(run.present)
    people, design = _people(survey, products, scenario)
    costs = dict.fromkeys(products.ids, scenario.cost) | products.numbers(COST)

    results: dict[str, WtpAgreement | PwywError] = {}
    for product, part in by_product(survey).items():
        # Every product has a row for each person, so that all share the same folds and bootstrap samples.
        frames = [
            side.loc[part.data.index].set_axis(part.people).reindex(people) for side in (survey.data, twins)
        ]
        try:
            if scenario.bids and frames[0][scenario.bids[0]].nunique() > MOST_BIDS:
                raise NotEstimableError(_TOO_MANY_BIDS)
            of_humans = scenario_market(study, scenario, frames[0], design, HUMANS)
            of_twins = twin_market(study, scenario, frames[1], design, of_humans)
            results[product] = agreement_of_markets(of_humans, of_twins, costs[product], True, REPS, seed)
        except PwywError as reason:
            results[product] = reason

    # Both means need the same mix of products, or a run that skips the dearest one would seem too low.
    is_lacking = twins[scenario.opening].isna()
    humans = survey.data.assign(**{scenario.opening: survey.data[scenario.opening].mask(is_lacking)})
    rows = SampleBuilder.from_frame(survey.data, scenario_design(study, survey.data, scenario))
    of_humans, of_twins = (
        _pooled_market(study, scenario, side[rows.used], products.id, rows.design(), who)
        for side, who in ((humans, HUMANS), (twins, TWINS))
    )
    return ProductsWtp(
        cost=float(np.mean(list(costs.values()))),
        paired=True,
        human_price=np.nan,
        simulated_price=np.nan,
        description="Human and simulated willingness to pay, over all products.",
        notes=(f"Each mean is {of_humans.meaning}.", _SAME_ANSWERS, _OWN_PRICES),
        synthetic=survey.synthetic or run.synthetic,
        human_market=of_humans,
        simulated_market=of_twins,
        kept=_pooled_kept(results, products),
        products=results,
    )


def _people(survey: Survey, products: Products, scenario: Scenario) -> tuple["pd.Index[str]", SamplingDesign]:
    """Return the ids of the people, and the design of a table that has one row for each."""
    names = scenario_design(survey.study, survey.data, scenario)
    clusters = [name for name in names.clusters if name not in (survey.study.data.id, *products.columns)]
    names = names._replace(cluster=tuple(clusters) or None)
    for name in names.names:
        if survey.data[name].groupby(survey.people).nunique().max() > 1:
            template = "{column} is part of the sampling design, but it varies within a respondent."
            raise NotEstimableError(Phrase(template, column=name))
    first_rows = survey.data[~survey.people.duplicated()]
    sample = SampleBuilder.from_frame(first_rows, names)
    return pd.Index(survey.people[first_rows.index][sample.used]), sample.design()


def _pooled_market(
    study: Study, scenario: Scenario, data: pd.DataFrame, product: str, design: SamplingDesign, who: str
) -> Market:
    """Return a market for its mean only, which averages the products' means by their numbers of answers."""
    if not scenario.bids:
        return replace(amount_market(Offers.of(study, scenario, data), design, who), meaning=_MEANING)
    accepts = pd.Series(said_yes(data[scenario.opening], scenario.yes), data.index)
    areas = _areas(accepts, data[scenario.bids[0]], data[product], pd.Series(design.weights, data.index))
    return replace(amount_market(Offers(areas), design, who), meaning=LOWER_BOUND)


def _areas(
    accepts: "pd.Series[float]",
    bids: "pd.Series[float]",
    product: "pd.Series[str]",
    weights: "pd.Series[float]",
) -> Floats:
    """Return values whose mean, within each product, is the area under its step curve of demand.

    A yes counts for the distance from the next lower bid, divided by the share of answers at its own bid.
    """
    rows = pd.DataFrame({"product": product, "bid": bids, "weight": weights})[accepts.notna() & bids.notna()]
    cells = rows.groupby(["product", "bid"]).weight.sum().reset_index()
    widths = cells.groupby("product").bid.diff().fillna(cells.bid)
    shares = cells.weight / cells.groupby("product").weight.transform("sum")
    worth = (widths / shares).set_axis(pd.MultiIndex.from_frame(cells[["product", "bid"]]))
    return np.asarray(accepts * worth.reindex(pd.MultiIndex.from_arrays([product, bids])).to_numpy())


def _pooled_kept(
    results: dict[str, WtpAgreement | PwywError], products: Products
) -> RevenueKept | NotEstimableError:
    """Pool the shares of all products. Leaving out those that have none could flatter the run."""
    shares = []
    for product, result in results.items():
        kept = result.kept if isinstance(result, WtpAgreement) else result
        if isinstance(kept, PwywError):
            template = "The estimate needs a price for every product, and {product} has none. {reason}"
            return NotEstimableError(Phrase(template, product=products.names[product], reason=kept.message))
        shares.append(kept)
    weights = np.array([each.benchmark for each in shares]) / sum(each.benchmark for each in shares)
    sizes = min((each.sizes for each in shares), key=lambda sizes: sizes[-1])
    kept_by_size = [np.interp(np.log(sizes), np.log(each.sizes), each.kept_by_size) for each in shares]
    return replace(
        shares[0],
        ratio=float(weights @ [each.ratio for each in shares]),
        benchmark=sum(each.benchmark for each in shares),
        # A bootstrap sample without a buyer says nothing of the product's share, so it widens the interval.
        low_draws=weights @ np.nan_to_num([each.low_draws for each in shares], nan=0),
        high_draws=weights @ np.nan_to_num([each.high_draws for each in shares], nan=_LARGE, posinf=_LARGE),
        sizes=sizes,
        kept_by_size=np.append((weights @ kept_by_size)[:-1], 1),
    )
