"""The section on the twins' levels, and on their reaction to a randomly assigned price."""

from collections import defaultdict

import pandas as pd

from pwyw_stats.agreement import levels
from pwyw_stats.agreement.scoring import Scores
from pwyw_stats.agreement.treatments.effects import SAME, TOO_NOISY
from pwyw_stats.agreement.treatments.experiments import NOT_ESTIMABLE, SIDES
from pwyw_stats.messages import listing
from pwyw_stats.models.nonparametric.analysis import AMOUNT, PARTICIPATION
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.report.contents import NamedTable, ReportSection
from pwyw_stats.reporting.report.sections.sample import scale_notes
from pwyw_stats.reporting.report.tabulation import block_table
from pwyw_stats.reporting.report.wording import TidyRow, about, currency_notes
from pwyw_stats.reporting.tables import numbers
from pwyw_stats.reporting.tables.description import Cell, Description, Row
from pwyw_stats.survey.study.choices import option_labels
from pwyw_stats.survey.study.description import Study

_TITLES = {
    levels.AT_LIST_PRICE: Phrase("percentage who would pay the list price"),
    PARTICIPATION: Phrase("percentage who say yes"),
    levels.FIRST_BID: Phrase("percentage who accept the price"),
    AMOUNT: Phrase("mean amount among payers"),
    levels.MEAN_AMOUNT: Phrase("mean amount"),
    levels.MEAN_WTP: Phrase("mean willingness to pay, within the prices asked"),
    levels.MEAN_RATING: Phrase("mean rating"),
}
_PRODUCTS_NOTE = "A single product is listed only if its verdict is “different”."
_DIFFERENCE_NOTE = (
    "The difference is the simulated value minus the human value, among the respondents who have both "
    "answers. CI is its confidence interval. The margin of agreement is the largest difference that is "
    "treated as unimportant."
)
_LEVEL_VERDICTS = (
    "The verdict is “the same” if the confidence interval lies within the margin, and there are at least 30 "
    "answers. It is “different” if the difference is larger than the margin, and is statistically "
    f"significant after Holm's adjustment for the run's rows. Otherwise it is “{TOO_NOISY}”."
)
_PRICE_NOTES = (
    "The first prices asked for a product are split into a higher and a lower half. The effect is the share "
    "who accept a higher price minus the share who accept a lower one. It is causal if the prices were "
    "assigned at random.",
    _DIFFERENCE_NOTE,
    "The verdict is “the same” if the confidence interval lies within the margin, and the two effects are of "
    "about the same size. Otherwise it is “different” if the difference is statistically significant, and "
    f"“{TOO_NOISY}” if it is not.",
)
_METHOD = Phrase(
    "We compared simulated and human means by an equivalence test (Schuirmann 1987). They count as the same "
    "if the 95% confidence interval of their difference lies within a margin of agreement."
)
_MARGINS = (
    (levels.AMOUNTS, Phrase("For an amount, the margin is 20% of the human mean.")),
    (
        [levels.MEAN_RATING],
        Phrase("For a rating, the margin is 0.2 standard deviations of the human answers."),
    ),
    (
        levels.SHARES,
        Phrase(
            "For a share, the margin is 0.2 standard deviations of the human answers, and at least one "
            "percentage point. For a share who say yes, it is at most half of the human share."
        ),
    ),
)
_MOST_UNFOLDED_ROWS = 24


def levels_section(scores: Scores) -> ReportSection:
    study = scores.survey.study
    section = ReportSection(Phrase("Twins: averages"))
    if len(scores.levels):
        is_long = len(scores.levels) > _MOST_UNFOLDED_ROWS
        section.parts.append(NamedTable("level_agreement", _level_table(study, scores.levels), is_long))
        section.methods.append(joined([_METHOD, *_margin_rules(scores.levels)]))
    if len(scores.price_effects):
        section.parts.append(NamedTable("price_effects", _price_table(study, scores.price_effects)))
    section.numbers.update(level_agreement=scores.levels, price_effects=scores.price_effects)
    return section


def level_names(study: Study, row: TidyRow) -> dict[str, str]:
    """Return the label of a row's scenario, with any product, and for a choice that of its option."""
    choice = study.scenarios[row["scenario"]].choice
    option = option_labels(study, choice).get(row["option"], "") if choice else ""
    label = study.scenario_label(row["scenario"])
    if study.products:
        product = study.products.names[row["product"]] if row["product"] else Phrase("all products")
        label = joined([label, product], ", ")
    return {"scenario": label, "option": option}


def level_title(study: Study, row: TidyRow) -> str:
    names = level_names(study, row)
    title = _TITLES.get(row["quantity"], "")
    if row["quantity"] == levels.OPTION:
        title = Phrase("percentage who choose “{option}”", option=names["option"])
    return about(names["scenario"], title)


def _margin_rules(rows: pd.DataFrame) -> list[str]:
    return [rule for quantities, rule in _MARGINS if rows.quantity.isin(quantities).any()]


def _level_table(study: Study, rows: pd.DataFrame) -> Description:
    blocks = defaultdict(list)
    for row in rows.to_dict("records"):
        is_share = row["quantity"] in levels.SHARES
        scale, decimals = (100, 1) if is_share else (1, numbers.money_decimals(row["human"]))
        blocks[level_title(study, row)].append(_row(row, scale, decimals))
    notes = [joined([_DIFFERENCE_NOTE, *_margin_rules(rows)]), _LEVEL_VERDICTS]
    if (rows.quantity == AMOUNT).any():
        notes.append("The human amount is among the humans who pay, and the simulated one among such twins.")
    notes += scale_notes(study, rows.scenario.unique())
    if study.products:
        notes.append(_PRODUCTS_NOTE)
    if rows.quantity.isin(levels.AMOUNTS).any():
        notes += currency_notes(study)
    return _table("Human and simulated averages", blocks, rows, notes)


def _price_table(study: Study, rows: pd.DataFrame) -> Description:
    blocks = defaultdict(list)
    for row in rows.to_dict("records"):
        blocks[study.scenario_label(row["scenario"])].append(_row(row, 100, 1))
    caption = "The effect of a higher price on demand, in percentage points"
    return _table(caption, blocks, rows, list(_PRICE_NOTES))


def _row(row: TidyRow, scale: float, decimals: int) -> Row:
    cells = (
        *(numbers.number(scale * row[side], decimals) for side in SIDES),
        numbers.interval(scale * row["gap_conf_low"], scale * row["gap_conf_high"], decimals),
        numbers.number(scale * row["margin"], decimals),
        numbers.number(row["n"], 0),
        Cell("the same" if row["verdict"] == SAME else row["verdict"]),
    )
    return Row(row["run"], cells)


def _table(caption: str, blocks: dict[str, list[Row]], rows: pd.DataFrame, notes: list[str]) -> Description:
    failures = rows[rows.verdict == NOT_ESTIMABLE].groupby("reason").run
    reasons = [f"{listing(runs.unique())}: {reason}" for reason, runs in failures]
    headings = ("Human", "Simulated", "Difference", "95% CI", "Margin", "N", "Verdict")
    return block_table(caption, [(heading,) for heading in headings], blocks, [*notes, *reasons])
