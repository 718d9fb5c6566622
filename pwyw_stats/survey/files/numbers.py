"""Numbers as people type them: 5,000 or ₩5,000 or 5000원 or 3,5."""

import re
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pwyw_stats.estimation.arrays import Floats

Decimal: TypeAlias = Literal[".", ","]
Texts: TypeAlias = "pd.Series[str]"

# What programs write for an empty numeric cell, in lower case. "None" is an answer.
EMPTY_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "#null!", ".", "<na>"})

_CURRENCIES = {
    "KRW": r"[₩￦\\원]|krw|won",
    "USD": r"us\$|\$|usd|dollars?",
    "EUR": r"€|euros?|eur",
    "GBP": r"£|gbp|pounds?",
    "JPY": r"[¥￥円]|jpy|yen",
}
_WIDE_FORMS = str.maketrans("−，．－０１２３４５６７８９", "-,.-0123456789")
GROUP_SPACE = " '’\u00a0\u202f"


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
    group = f"[{'.' if decimal == ',' else ','}{GROUP_SPACE}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    number = rf"[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d{{1,2}})?"
    valid = bare.str.fullmatch(number.replace(r"\d", "[0-9]"))
    digits = bare.where(valid).str.replace(group, "", regex=True).str.replace(",", ".").str.lstrip("+")
    return _floats(digits)


def integers_if_whole(numbers: Floats) -> NDArray[Any]:
    """Unless one is missing, has a fraction, or is too large for a float to hold exactly."""
    is_whole = ((numbers == numbers.round()) & (np.abs(numbers) < 2**53)).all()
    return numbers.astype(np.int64) if is_whole else numbers


def _floats(text: Texts) -> Floats:
    """Arrow's parser rounds correctly; pandas' own can be off in the last digits."""
    return np.asarray(pa.array(text).cast(pa.float64()), dtype=float)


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
