"""The section that says, for each product, what a price taken from a run would earn."""

from collections.abc import Mapping

import pandas as pd

from pwyw_stats.agreement.pricing.product_demand import ALL_PRODUCTS
from pwyw_stats.agreement.pricing.products import ProductsWtp
from pwyw_stats.agreement.pricing.scenarios import wtp_frame
from pwyw_stats.agreement.scoring import Scores
from pwyw_stats.errors import PwywError
from pwyw_stats.messages import listing
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.report.contents import NamedTable, ReportSection
from pwyw_stats.reporting.report.sections.grouping import slug
from pwyw_stats.reporting.report.sections.products import POOLED
from pwyw_stats.reporting.report.tabulation import block_table
from pwyw_stats.reporting.report.wording import about, currency_notes
from pwyw_stats.reporting.tables.description import Cell, Description, Row
from pwyw_stats.reporting.tables.numbers import interval, money_decimals, number

_HEADINGS = {
    "human_mean": "Human mean",
    "simulated_mean": "Simulated mean",
    "ratio": "Ratio of the means",
    "human_price": "Best price, humans",
    "simulated_price": "Best price, twins",
    "revenue_kept": "Share kept (%)",
}
_METHOD = Phrase(
    "We chose the best price for each product separately, and evaluated it on respondents who were not used "
    "to choose it. We summed the earnings of all products at the prices chosen from the simulated answers, "
    "and divided this sum by the same sum at the prices chosen from the human answers. The confidence "
    "interval of this share is from a bootstrap of respondents, each with all of their answers."
)
_OPEN_RUNS = 2
_NAMED_PRODUCTS = 3


def product_wtp_section(scores: Scores) -> ReportSection:
    """Tabulate mean willingness to pay, the best prices and the revenue kept, for each product and pooled."""
    study = scores.survey.study
    section = ReportSection(Phrase("Twins: setting prices"))
    if not study.products:
        return section
    titles = {ALL_PRODUCTS: POOLED} | study.products.names
    runs = list(dict.fromkeys(run for run, _ in scores.wtp_agreements))
    frames = []
    for (run, name), result in scores.wtp_agreements.items():
        subject = joined([study.scenario_label(name), run if runs[1:] else ""], ", ")
        if isinstance(result, PwywError):
            refusal = Phrase("Willingness to pay cannot be compared.")
            section.findings.append(about(subject, refusal, result.message))
            continue
        assert isinstance(result, ProductsWtp)
        results = {ALL_PRODUCTS: result} | result.products
        rows = pd.concat(wtp_frame({(run, name): each}).assign(product=key) for key, each in results.items())
        frames.append(rows)
        section.findings.append(about(subject, result.finding))
        earnings = "profit" if result.cost else "revenue"
        notes = [
            f"The share kept is the humans' {earnings} at the twins' best price, as a percentage of their "
            f"{earnings} at the humans' best price. A product can earn more at the twins' price by chance. "
            "Its share is then shown as 100, but all of its earnings count in the first row.",
            "95% confidence intervals (CI), clustered by respondent, are in brackets.",
            " ".join(result.notes),
            *_reasons(rows, titles),
            *currency_notes(study),
        ]
        table = _table(rows, titles, f"{subject}: willingness to pay and prices, by product", notes)
        is_folded = runs.index(run) >= _OPEN_RUNS
        section.parts.append(NamedTable(f"products_wtp_{name}_{slug(run, runs)}", table, is_folded))
    if frames:
        section.numbers["product_wtp"] = pd.concat(frames, ignore_index=True)
        section.methods.append(_METHOD)
    return section


def _reasons(rows: pd.DataFrame, titles: Mapping[str, str]) -> list[str]:
    """Return a note for each reason why some products have no share that is kept."""
    lacking = rows[(rows.quantity == "revenue_kept") & (rows.not_estimable != "")]
    lacking = lacking[lacking["product"] != ALL_PRODUCTS]
    return [
        f"Not estimable for {listing(each['product'].map(titles), _NAMED_PRODUCTS)}: {reason}"
        for reason, each in lacking.groupby("not_estimable", sort=False)
    ]


def _table(rows: pd.DataFrame, titles: Mapping[str, str], caption: str, notes: list[str]) -> Description:
    """Return the pooled estimates with their intervals, and then one line for each product."""
    money = money_decimals(rows.estimate[rows.quantity == "human_mean"].where(lambda means: means > 0).min())
    formats = dict.fromkeys(_HEADINGS, (1, money)) | {"ratio": (1, 2), "revenue_kept": (100, 0)}
    lines = []
    for product, estimates in rows.groupby("product", sort=False):
        cells: list[Cell] = []
        intervals = {}
        for quantity, (scale, decimals) in formats.items():
            row = estimates[estimates.quantity == quantity].iloc[0]
            cells.append(number(scale * row.estimate, decimals))
            intervals[quantity] = interval(scale * row.conf_low, scale * row.conf_high, decimals)
        lines.append(Row(titles[str(product)], (*cells, intervals.pop("revenue_kept"))))
        if product == ALL_PRODUCTS:
            lines.append(Row("", (*intervals.values(), Cell(), Cell())))
    headings = [(heading,) for heading in (*_HEADINGS.values(), "95% CI of the share")]
    return block_table(caption, headings, {"": lines}, notes)
