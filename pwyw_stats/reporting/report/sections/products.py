"""The section on a study of products: the demand for each, and for all together."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from pwyw_stats.agreement.pricing.product_demand import (
    ALL_PRODUCTS,
    DEMAND,
    HUMANS,
    MEAN_AMOUNT,
    MEAN_RATING,
    SHARE_YES,
    price_ranges,
    product_demand,
)
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.figures.products import product_curves
from pwyw_stats.reporting.figures.style import PALETTE
from pwyw_stats.reporting.report.contents import NamedFigure, NamedTable, Part, ReportSection
from pwyw_stats.reporting.report.sections.grouping import in_order
from pwyw_stats.reporting.report.sections.sample import scale_notes
from pwyw_stats.reporting.report.tabulation import block_table
from pwyw_stats.reporting.report.wording import currency_notes, quoted
from pwyw_stats.reporting.tables.description import Cell, Description, Row, simple_table
from pwyw_stats.reporting.tables.numbers import interval, money_decimals, number
from pwyw_stats.runs.run import Run
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.products import USUAL_PRICE, Products

POOLED = "All products"
_MOST_PANELS = 40
_TITLES = {
    SHARE_YES: "percentage who say yes",
    MEAN_AMOUNT: "mean of the amounts that were given",
    MEAN_RATING: "mean rating",
}
_CLUSTERED = "95% confidence intervals, clustered by respondent, are in brackets."


def products_section(survey: Survey, runs: Sequence[Run]) -> ReportSection:
    """Report the answers about each product, and demand at prices relative to the usual ones."""
    study = survey.study
    products = study.products
    section = ReportSection(Phrase("Products"))
    if not products or not study.scenarios:
        return section
    demand = section.numbers["product_demand"] = product_demand(survey, in_order(runs))
    for name in study.scenarios:
        rows = demand[demand.scenario == name]
        curves = rows[rows.quantity == DEMAND]
        if len(curves):
            section.parts.extend(
                _demand_parts(study, products, name, curves, price_ranges(survey, runs, name))
            )
        for quantity, means in rows[rows.quantity != DEMAND].groupby("quantity", sort=False):
            caption = f"{study.scenario_label(name)}: {_TITLES[str(quantity)]}, by product"
            table = _means_table(study, products, means, caption)
            section.parts.append(NamedTable(f"products_{quantity}_{name}", table))
    if (demand.quantity == DEMAND).any():
        section.methods.append(
            Phrase(
                "To pool the demand for the products, we divided each price by {reference}. Each answer is "
                "one observation, and standard errors are clustered by respondent.",
                reference=_reference(products),
            )
        )
    return section


def _reference(products: Products) -> str:
    if USUAL_PRICE in products.columns:
        return Phrase("the product's usual price")
    return Phrase("the product's typical price, which is the median of its bids or of its positive amounts")


def _demand_parts(
    study: Study,
    products: Products,
    name: str,
    curves: pd.DataFrame,
    ranges: Mapping[float, tuple[float, float]],
) -> Iterator[Part]:
    label = study.scenario_label(name)
    axis = f"Price, as a percentage of the {'usual' if USUAL_PRICE in products.columns else 'typical'} price"
    meaning = "says yes to the first bid" if study.scenarios[name].bids else "offers at least the price"
    notes = [f"Prices are percentages of {_reference(products)}. A buyer is a respondent who {meaning}."]
    prices = {price: _price_label(*ranges.get(price, (price, price))) for price in curves.relative_price}
    banded = ""
    if any(" to " in text for text in prices.values()):
        banded = " Similar prices are grouped, and each group is drawn at its mean price."
    pooled = curves[curves["product"] == ALL_PRODUCTS]
    caption = f"{label}: percentage who would buy, all products together"
    yield NamedTable(f"products_pooled_{name}", _pooled_table(pooled, prices, caption, notes))

    sources = list(curves.source.unique())
    drawn = sources[: len(PALETTE) + (HUMANS in sources)]
    rest = " The tables also have the other runs." if len(drawn) < len(sources) else ""
    curves_drawn = curves[curves.source.isin(drawn)]
    caption = f"{label}: demand for all products together, with 95% confidence intervals.{banded}{rest}"
    draw = partial(product_curves, curves_drawn, {ALL_PRODUCTS: POOLED}, axis)
    yield NamedFigure(f"products_pooled_{name}", caption, draw)
    titles = [
        (product, title) for product, title in products.names.items() if product in set(curves["product"])
    ]
    for page, start in enumerate(range(0, len(titles), _MOST_PANELS), 1):
        draw = partial(product_curves, curves_drawn, dict(titles[start : start + _MOST_PANELS]), axis)
        caption = f"{label}: demand for each product.{banded}{rest}"
        yield NamedFigure(f"products_demand_{name}_{page}", caption, draw, folded=page > 1)
    caption = f"{label}: percentage who would buy each product, by price"
    yield NamedTable(
        f"products_demand_{name}", _demand_table(curves, dict(titles), prices, caption, notes), folded=True
    )


def _price_label(low: float, high: float) -> str:
    """Label a relative price, or a band of them by its range. Rounding to cents does not make a band."""
    return f"{low:.0%} to {high:.0%}" if high - low > 0.01 else f"{(low + high) / 2:.0%}"


def _pooled_table(
    pooled: pd.DataFrame, prices: Mapping[Any, str], caption: str, notes: list[str]
) -> Description:
    sources = list(pooled.source.unique())
    rows = []
    for price, points in pooled.groupby("relative_price"):
        points = points.set_index("source").reindex(sources)
        shares = (number(100 * share, 1) for share in points.estimate)
        ends = (interval(low, high, 1) for low, high in 100 * points[["conf_low", "conf_high"]].to_numpy())
        rows.append(Row(f"{prices[price]} of the price", (number(points.n.iloc[0], 0), *shares)))
        rows.append(Row("", (Cell(), *ends)))
    return simple_table(caption, ["Answers", *sources], rows, [*notes, _CLUSTERED, *_counts_notes(sources)])


def _demand_table(
    curves: pd.DataFrame, titles: dict[str, str], prices: Mapping[Any, str], caption: str, notes: list[str]
) -> Description:
    shares = 100 * curves.pivot(index=["product", "source"], columns="relative_price", values="estimate")
    blocks = {
        str(source): [
            Row(title, tuple(number(share, 0) for share in shares.loc[product, source]))
            for product, title in titles.items()
            if (product, source) in shares.index
        ]
        for source in curves.source.unique()
    }
    return block_table(caption, [(prices[price],) for price in shares.columns], blocks, notes)


def _means_table(study: Study, products: Products, means: pd.DataFrame, caption: str) -> Description:
    """Return a row for each product, and the pooled means with their intervals."""
    sources = list(means.source.unique())
    quantity = means.quantity.iloc[0]
    scale, decimals = (
        (100, 1) if quantity == SHARE_YES else (1, money_decimals(means.estimate[means.estimate > 0].min()))
    )
    by_product = dict(iter(means.groupby("product")))
    rows = []
    for product, title in ({ALL_PRODUCTS: POOLED} | products.names).items():
        if product not in by_product:
            continue
        points = by_product[product].set_index("source").reindex(sources)
        estimates = (number(scale * estimate, decimals) for estimate in points.estimate)
        rows.append(Row(title, (number(points.n.iloc[0], 0), *estimates)))
        if product == ALL_PRODUCTS:
            ends = scale * points[["conf_low", "conf_high"]].to_numpy()
            rows.append(Row("", (Cell(), *(interval(low, high, decimals) for low, high in ends))))
    notes = [_CLUSTERED, *_counts_notes(sources), *(currency_notes(study) if quantity == MEAN_AMOUNT else [])]
    if quantity == MEAN_RATING:
        notes += scale_notes(study, means.scenario.unique())
    return simple_table(caption, ["Answers", *sources], rows, notes)


def _counts_notes(sources: list[str]) -> Iterator[str]:
    if sources[1:]:
        counted = "the humans" if sources[0] == HUMANS else f"the run {quoted(sources[0])}"
        yield f"The first column counts the answers of {counted}."
    if sources != [HUMANS]:
        yield "Failed simulated answers are left out."
