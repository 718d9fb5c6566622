"""Tables in currency."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from pwyw_stats.reporting.labels import term_label
from pwyw_stats.reporting.tables import numbers
from pwyw_stats.reporting.tables.description import Block, Cell, Description, Group, Row

QUANTITIES = {
    "participation": "Participation",
    "amount_among_payers": "Amount among payers",
    "revenue_per_person": "Revenue per person",
}


def wtp_table(results: Mapping[str, pd.DataFrame], caption: str, notes: list[str]) -> Description:
    """A block for each result of `Fit.wtp`, or each group of one."""
    blocks = []
    for title, result in results.items():
        rows = []
        for quantity, label in QUANTITIES.items():
            found = result.to_dict("index")[quantity]
            decimals = (
                3
                if quantity == "participation"
                else numbers.money_decimals(max(abs(found["estimate"]), 20 * found["std_error"]))
            )
            cells = (
                numbers.number(found["estimate"], decimals),
                numbers.interval(found["conf_low"], found["conf_high"], decimals),
            )
            rows.append(Row(label, (*cells, numbers.number(found["observed"], decimals))))
        blocks.append(Block(title, tuple(rows)))
    return Description(
        (Group("", ("Model", "95% interval", "Observed")),), tuple(blocks), caption, notes=tuple(notes)
    )


def margins_table(
    margins: pd.DataFrame, labels: Mapping[str, str], caption: str, notes: list[str]
) -> Description:
    shown = [quantity for quantity in QUANTITIES if quantity in set(margins.quantity)]
    rows = []
    for (variable, contrast), effects in margins.groupby(["variable", "contrast"], sort=False):
        found = effects.set_index("quantity").to_dict("index")
        upper, lower = zip(*(_effect(found[quantity]) for quantity in shown), strict=True)
        levels = " vs. ".join(
            labels.get(f"{variable}={level}", level) for level in str(contrast).split(" vs ")
        )
        rows += [
            Row(term_label(str(variable), labels) + (f" ({levels})" if contrast != "dy/dx" else ""), upper),
            Row("", lower),
        ]
    groups = tuple(Group("", (QUANTITIES[quantity],)) for quantity in shown)
    key = "Average derivatives, or changes between levels. Delta-method standard errors in parentheses."
    return Description(groups, (Block("", tuple(rows)),), caption, notes=(key, *notes))


def _effect(found: Mapping[Any, float]) -> tuple[Cell, Cell]:
    if math.isnan(found["estimate"]):
        return numbers.NOT_ESTIMABLE, Cell()
    decimals = numbers.decimals_for(found["std_error"], None)
    return numbers.number(found["estimate"], decimals), numbers.bracketed(found["std_error"], decimals)
