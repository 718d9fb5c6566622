"""Numbers as people type them: 5,000 or ₩5,000 or 5000원 or 3,5."""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from pwyw_stats.errors import ReadError
from pwyw_stats.estimation.arrays import Floats

Decimal: TypeAlias = Literal[".", ","]
Texts: TypeAlias = "pd.Series[str]"

# What programs write for an empty numeric cell, in lower case. "None" is an answer.
EMPTY_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "#null!", ".", "<na>"})

_CURRENCIES = {
    "KRW": r"[₩￦\\원]|krw|won",
    "USD": r"us\$|\$|usd",
    "EUR": r"€|eur",
    "GBP": r"£|gbp",
    "JPY": r"[¥￥円]|jpy",
}
_WIDE_FORMS = str.maketrans("−，．－０１２３４５６７８９", "-,.-0123456789")
_GROUP_SPACE = " '’\u00a0\u202f"


def parse_numbers(text: Texts, decimal: Decimal, currency: str | None = None) -> Floats:
    """NaN where a cell is not a number.

    One currency sign is taken off: that of `currency`, or else the first that the column uses.
    An amount in any other currency is not a number.
    """
    if decimal == ".":
        try:
            plain = _floats(text.mask(text == ""))
            return np.where(np.isfinite(plain), plain, np.nan)
        except ValueError:
            pass
    if text.str.contains("[−，．－０-９]").any():
        text = text.str.translate(_WIDE_FORMS)
    bare = _without_currency(text, currency)
    group = f"[{'.' if decimal == ',' else ','}{_GROUP_SPACE}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    number = rf"[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d{{1,2}})?"
    valid = bare.str.fullmatch(number.replace(r"\d", "[0-9]"))
    digits = bare.where(valid).str.replace(group, "", regex=True).str.replace(",", ".").str.lstrip("+")
    return _floats(digits)


def _floats(text: Texts) -> Floats:
    """Arrow's parser rounds correctly; pandas' own can be off in the last digits."""
    return np.asarray(pa.array(text).cast(pa.float64()), dtype=float)


def decimal_mark(cells: pd.DataFrame, delimiter: str, file_name: str) -> Decimal:
    """The mark that a delimited file's own numbers prove, or a refusal where it matters and none does."""
    marked = {}
    for name in cells.columns:
        text = cells[name][cells[name].str.contains(r"\d[.,]\d")]
        if len(text):
            marked[name] = text.str.replace(f"(?i){currency_sign(None)}|[{_GROUP_SPACE}]", "", regex=True)

    def first(pattern: str, names: Iterable[str] = marked) -> str | None:
        for name in names:
            found = marked[name].str.fullmatch(f"[-+−]?({pattern})")
            if found.any():
                return f"{cells[name][found[found].index[0]]!r} (row {found.idxmax()}, column {name})"
        return None

    def proof(mark: str, group: str) -> str | None:
        # "1,3" may as well be two boxes ticked, so one digit each side of a comma proves nothing.
        short = r"\d+[.]\d{1,2}" if mark == "." else r"\d{2,},\d{1,2}|\d,\d\d|0,\d"
        return first(
            rf"{short}|\d+[{mark}]\d{{4,}}([eE][-+]?\d+)?|(0|\d{{4,}})[{mark}]\d{{3}}"
            rf"|\d{{1,3}}([{group}]\d{{3}})+[{mark}]\d+|\d{{1,3}}([{group}]\d{{3}}){{2,}}"
        )

    point = proof(".", ",")
    comma = None if delimiter == "," else proof(",", ".")
    advice = 'State the decimal mark: decimal="," or decimal="." (--decimal for a command).'
    either = first(r"[1-9]\d{0,2}[.,]\d{3}")
    if point and comma and either:
        raise ReadError(f"{file_name} has both {point} and {comma}, so {either} is ambiguous. {advice}")
    if comma and not point:
        return ","

    # No program writes 5.800 beside a bare 700 or a currency sign unless the dot marks thousands.
    grouped = [
        name
        for name, text in marked.items()
        if text.str.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+").all()
        and (text.ne(cells[name][text.index]).any() or cells[name].str.fullmatch(r"[1-9]\d{0,2}").any())
    ]
    doubt = first(r"\d+\.\d\d0", grouped)
    # The won has no fractions, so a won sign settles it. So do round hundreds, except with semicolons.
    has_won = any(cells[name].str.contains(r"[₩￦]\s*\d+,\d{3}|\d,\d{3}\s*원").any() for name in marked)
    if not (point or has_won or delimiter == ","):
        doubt = doubt or (either if delimiter == ";" else first(r"[1-9]\d{0,2},\d(\d[1-9]|[1-9]0)"))
    if doubt:
        raise ReadError(f"{file_name}: {doubt} could have a decimal mark or a thousands separator. {advice}")
    return "," if delimiter == ";" and not (point or has_won) and first(r"\d,\d") else "."


def currency_sign(currency: str | None) -> str:
    """A pattern for the ways that a currency, or any if None, is written in lower case."""
    if currency is None:
        return "|".join(_CURRENCIES.values())
    return _CURRENCIES.get(currency.upper(), rf"{re.escape(currency.lower())}|\$")


def _without_currency(text: Texts, currency: str | None) -> Texts:
    lowered = text.str.lower()
    for sign in [currency_sign(currency)] if currency else _CURRENCIES.values():
        bare = lowered.str.replace(rf"^(-?)\s*(?:{sign})\s*|\s*(?:{sign})$", r"\1", regex=True)
        if (bare != lowered).any():
            return bare
    return lowered
