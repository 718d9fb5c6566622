"""The outcome on the left of a formula: its values, whether it is money, and in what units."""

import re
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pwyw_stats.errors import DataError, NotEstimableError
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.messages import counted
from pwyw_stats.models.formulas.allowlist import Expression, check_expression
from pwyw_stats.models.formulas.columns import Columns, as_column, is_boolean, row_label, subset
from pwyw_stats.models.formulas.factors import evaluate
from pwyw_stats.phrases import Phrase

OutcomeScale: TypeAlias = Literal["level", "log"]
_AMOUNT_WORDS = (
    "paid|pay|price|amount|amt|wtp|offer|gift|donation|wage|income|cost|spend|(exp|tip|bid|fee|y)$"
)
_SAYS_LOG = re.compile(rf"(log|ln)(10|2|1p)?($|{_AMOUNT_WORDS})|ln(?!g$)[a-z]")
_NONLINEAR = re.compile(r"(log\w*|sqrt|exp|square|arcsinh)\(|\*\*|\+ \d|\b\d+ \+")


class Currency(NamedTuple):
    """The column in whose `unit` the amounts are, and whether the model takes their log."""

    unit: str
    is_log: bool


def currency_of(response: Expression, y: Floats, amounts: Floats, stated: OutcomeScale | None) -> Currency:
    """Return the unit of the `amounts` that the formula turned into `y`, or raise if they are not money."""
    unit = amount_name(response)
    if stated == "log":
        if re.search(r"log_?(10|2)(?!\d)", unit, re.IGNORECASE) or amounts.max() > 100:
            raise NotEstimableError(
                f"{unit} is declared to be a natural log, but does not look like one.",
                'Check outcome_scale="log".',
            )
        return Currency(f"exp({unit})", is_log=True)
    if response.is_column and stated is None and is_named_as_a_log(unit):
        raise NotEstimableError(
            f"The name of {unit} suggests a log, so it is unclear whether the column holds amounts of money.",
            'Set outcome_scale="log" or "level".',
        )
    for pair in ((0, 1), (1, 2)):
        if np.isin(amounts, pair).all():
            raise NotEstimableError(
                Phrase(
                    "{unit} holds only {first} and {second}, which is a yes or no and not an amount of "
                    "money.",
                    unit=unit,
                    first=pair[0],
                    second=pair[1],
                )
            )
    if response.is_column:
        return Currency(unit, is_log=False)
    # With several columns the amount is the expression less an outer log, so the rest must be linear.
    if len(response.columns) > 1 and _NONLINEAR.search(response.logged or response.code):
        raise NotEstimableError(
            Phrase(
                "{outcome} cannot be converted back into money. Make the amount one column.",
                outcome=response.code,
            )
        )
    # Only the amounts themselves are used, so any transformation will do that keeps them in order.
    distinct = np.unique(amounts, return_index=True)[1]
    keeps_order = not (np.diff(y[distinct]) < 0).any() and len(np.unique(y)) >= 0.999 * len(distinct)
    if not keeps_order or "exp(" in response.code:
        raise NotEstimableError(
            Phrase(
                "{outcome} cannot be converted back into money. Use the amount or its log.",
                outcome=response.code,
            )
        )
    return Currency(unit, takes_a_log(response))


def amount_name(response: Expression) -> str:
    return response.columns[0] if len(response.columns) == 1 else response.logged or response.code


def log_slopes(response: Expression, y: Floats, amounts: Floats, stated: OutcomeScale | None) -> Floats:
    """Return the log Jacobian of each amount, which turns the outcome's density into a density of money."""
    if stated == "log" or (response.logged and response.logged == amount_name(response)):
        return -y
    if response.is_column or len(response.columns) > 1:
        return np.zeros(len(y))
    step = 1e-6 * np.where(amounts == 0, 1e-3, np.abs(amounts))
    low, high = (evaluate(response, {response.columns[0]: amounts + shift}) for shift in (-step, step))
    with np.errstate(all="ignore"):
        return np.asarray(np.log(np.abs(np.subtract(high, low)) / (2 * step)))


def takes_a_log(response: Expression) -> bool:
    return re.search(r"\b(log\w*|arcsinh)\(", response.code) is not None


def is_named_as_a_log(column: str) -> bool:
    """Return whether a name suggests a log, as log_paid and lnPaid do, but not logo_price or lpaid."""
    words = re.findall(r"[a-z]+(?:10|2|1p)?", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower())
    return any(_SAYS_LOG.match(word) for word in words)


def refuse_zero_offers(undefined: Mask, response: Expression, index: "pd.Index[Any]") -> None:
    if undefined.any():
        raise DataError(
            f"{counted(int(undefined.sum()), 'participant')} offered zero (the first at "
            f"{row_label(index, undefined.argmax())}), where the model of {response.code} is "
            'undefined. Choose a rule: zeros="drop" leaves them out of the outcome equation, and '
            'zeros="unselected" counts them as not taking part.'
        )


def outcome_values(
    response: Expression, answers: Columns, index: "pd.Index[Any]", rows: Mask
) -> tuple[Floats, Floats]:
    """Return the left side of the outcome equation, and the amount that it transforms, for these rows.

    The amount is the outcome's column if it has one. With several, it is the whole expression, less an
    outer log. Both are NaN in the other rows.
    """
    y, amounts = np.full((2, len(rows)), np.nan)
    if not rows.any():
        return y, amounts
    columns = dict(subset(answers, rows))
    for name, column in columns.items():
        if isinstance(column, pd.Categorical) and name in response.quantities:
            columns[name] = as_column(pd.Series(np.asarray(column), index[rows], name=name), True)
            if isinstance(columns[name], pd.Categorical) and not is_boolean(columns[name]):
                where = row_label(index, rows.argmax())
                raise DataError(f"The outcome {name} must be numeric, but holds {column[0]!r} at {where}.")
    values = raw = evaluate(response, columns)
    if len(columns) == 1:
        raw = columns[response.columns[0]]
    elif response.logged:
        raw = evaluate(check_expression(response.logged), columns)
    if not isinstance(values, np.ndarray):
        raise DataError(f"The outcome {response.code} must be numeric, but holds {values[0]!r}.")
    positions = np.flatnonzero(rows)
    y[positions] = values
    amounts[positions] = raw if isinstance(raw, np.ndarray) else values
    return y, amounts
