"""Demand for each of many products, and for all together at prices relative to the usual one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.agreement.pricing.offers import Offers, in_money, price_bands
from pwyw_stats.agreement.treatments.within_twin import ScenarioMeans
from pwyw_stats.errors import DataError, StudyError
from pwyw_stats.progress import working
from pwyw_stats.runs.run import Run, require_runs, said_yes, with_answers_of
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.products import USUAL_PRICE, Products
from pwyw_stats.survey.study.scenarios import Scenario

HUMANS, ALL_PRODUCTS = "Humans", ""
DEMAND, SHARE_YES, MEAN_AMOUNT, MEAN_RATING = "demand", "share_yes", "mean_amount", "mean_rating"
_MEAN = ["estimate", "std_error", "conf_low", "conf_high", "n"]
_COLUMNS = ["scenario", "source", "product", "usual_price", "quantity", "relative_price", *_MEAN, "n_people"]
# Open amounts give the demand at any price, so it is shown at these multiples of the usual one.
_MULTIPLES = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
_MOST_PRICES = 8
_ROUNDING = 1e-9


@working("Working out demand")
def product_demand(survey: Survey, runs: Sequence[Run] = (), *, level: float = 0.95) -> pd.DataFrame:
    """Estimate the demand for each product of a study, and for all products together.

    Parameters
    ----------
    survey : Survey
        The result of `prepare`, for a study with ``[products]``.
    runs : list of Run, optional
        The results of `read_run`. A twin's first draw is used. It counts only if the human answered too,
        unless the study is a pilot.
    level : float, default 0.95
        The confidence level of the intervals.

    Returns
    -------
    DataFrame
        A row per ``scenario``, ``source`` ("Humans" or a run), ``product`` (empty if pooled) and
        ``quantity``, with an ``estimate``, its ``std_error``, ``conf_low`` and ``conf_high``, and the ``n``
        answers of ``n_people``. The quantity "demand" is the share who would buy at a ``relative_price``,
        which is a multiple of the product's ``usual_price``. "share_yes", "mean_amount" and "mean_rating"
        are over all prices.

    Notes
    -----
    With bids, demand is the share who say yes to the first. More than eight relative prices are pooled into
    six bands. With an open amount, it is the share who offer at least the price, and someone who would not
    take part offers nothing. If the products have no usual price, each product's median bid or median
    positive amount is used instead. Standard errors are clustered by person, and treat these prices as fixed.

    Examples
    --------
    >>> import pandas as pd, pathlib, pwyw_stats as pw
    >>> _ = pathlib.Path("shop.toml").write_text('''format_version = 1
    ... title = "Shop"
    ... data.id = "id"
    ... products.rows = [{ product = "tea", usual_price = 2 }, { product = "jam", usual_price = 4 }]
    ... items.offer.kind = "number"
    ... scenarios.shop.amount = "offer"''')
    >>> offers = pd.DataFrame({"id": [1, 2, 3, 4], "offer_tea": [1, 2, 3, 4], "offer_jam": [1, 2, 3, 4]})
    >>> demand = pw.product_demand(pw.prepare(pw.load_study("shop.toml"), offers))
    >>> demand.query("relative_price == 1")[["product", "estimate", "n", "n_people"]].reset_index(drop=True)
      product  estimate  n  n_people
    0              0.50  8         4
    1     tea      0.75  4         4
    2     jam      0.25  4         4
    """
    require_runs(survey, *runs)
    products = survey.study.products
    if not products:
        raise StudyError(f"{survey.study.path.name} has no [products].")
    sources = answers_by_source(survey, runs)
    rows = []
    for name, scenario in survey.study.scenarios.items():
        means = ScenarioMeans(survey, scenario, level)
        usual = usual_prices(survey.study, products, scenario, next(iter(sources.values())))
        for source, data in sources.items():
            data = data if survey.is_pilot else data[survey.surveyed(name)]
            for quantity, price, values in _outcomes(survey.study, scenario, data, data[products.id], usual):
                values = values.dropna()
                groups = {ALL_PRODUCTS: values} | dict(iter(values.groupby(data[products.id])))
                for product in filter(groups.__contains__, (ALL_PRODUCTS, *products.ids)):
                    mean = means.mean(groups[product], is_share=quantity in (DEMAND, SHARE_YES))
                    n_people = survey.people[groups[product].index].nunique()
                    labels = name, source, product, usual.get(product, np.nan), quantity, price
                    rows.append((*labels, *map(mean.get, _MEAN), n_people))
    return pd.DataFrame(rows, columns=_COLUMNS)


def answers_by_source(survey: Survey, runs: Sequence[Run]) -> dict[str, pd.DataFrame]:
    """Return the survey's data as the humans answered it, unless none did, and as each run did."""
    sources = {} if survey.is_pilot else {HUMANS: survey.data}
    for run in runs:
        if run.name in sources:
            raise DataError(f"The name {run.name!r} is taken by another run. Rename one.")
        sources[run.name] = with_answers_of(survey, run.for_survey(survey))
    if not sources:
        raise DataError("No human answered any scenario. To describe a pilot, give its simulated runs.")
    return sources


def usual_prices(
    study: Study, products: Products, scenario: Scenario, data: pd.DataFrame
) -> dict[Any, float]:
    """Return each product's usual price, or else the median of its first bids or of its positive amounts."""
    column = scenario.bids[0] if scenario.bids else scenario.amount
    if USUAL_PRICE in products.columns or not column:
        return products.numbers(USUAL_PRICE)
    prices = pd.Series(in_money(study, column, data), data.index)
    return prices.where(prices > 0).groupby(data[products.id]).median().to_dict()


def _outcomes(
    study: Study,
    scenario: Scenario,
    data: pd.DataFrame,
    products: "pd.Series[str]",
    usual_prices: dict[Any, float],
) -> Iterator[tuple[str, float, "pd.Series[float]"]]:
    """Yield each quantity with its relative price, and the values whose mean it is."""
    usual = products.map(usual_prices).astype(float)
    says_yes = pd.Series(1.0, data.index)
    if scenario.yes_or_no:
        says_yes = pd.Series(said_yes(data[scenario.opening], scenario.yes), data.index)
        yield SHARE_YES, np.nan, says_yes
    if scenario.bids:
        for price, answers in says_yes.groupby(_bands(data[scenario.bids[0]] / usual)):
            yield DEMAND, float(str(price)), answers
    if scenario.rating:
        yield MEAN_RATING, np.nan, data[scenario.rating]
    if scenario.amount:
        offers = Offers.of(study, scenario, data)
        yield MEAN_AMOUNT, np.nan, pd.Series(offers.of_payers, data.index)
        relative = pd.Series(offers.amounts, data.index) / usual
        for price in _MULTIPLES:
            buys = (relative >= price - _ROUNDING).astype(float).where(relative.notna())
            if scenario.participation:
                # Leaving out a participant without an amount would give the others' noes too much weight.
                among_participants = buys.where(says_yes == 1).groupby(products).transform("mean")
                buys = buys.fillna(among_participants.where(says_yes == 1))
            yield DEMAND, price, buys


def price_ranges(survey: Survey, runs: Sequence[Run], name: str) -> dict[float, tuple[float, float]]:
    """Return the lowest and highest relative bid that each ``relative_price`` of `product_demand` pools."""
    products, scenario = survey.study.products, survey.study.scenarios[name]
    if not (products and scenario.bids):
        return {}
    data = next(iter(answers_by_source(survey, runs).values()))
    usual = data[products.id].map(usual_prices(survey.study, products, scenario, data)).astype(float)
    prices = data[scenario.bids[0]] / usual
    prices = prices if survey.is_pilot else prices[survey.surveyed(name)]
    return {float(str(mean)): (band.min(), band.max()) for mean, band in prices.groupby(_bands(prices))}


def _bands(relative_prices: "pd.Series[float]") -> "pd.Series[float]":
    """Return the relative prices or, if they are too many, the mean of each one's quantile band."""
    # A multiple of the usual price is seldom exact, because the price was rounded to whole cents.
    return price_bands(relative_prices.round(2), _MOST_PRICES)
