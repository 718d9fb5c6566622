"""Conversion of cells to answers: labels become codes, and typed amounts become numbers."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pwyw_stats.linalg.arrays import Mask
from pwyw_stats.models.samples.participation import NO_WORDS, YES_WORDS
from pwyw_stats.numerals import EMPTY_WORDS
from pwyw_stats.survey.files.numbers import cleaned, distinct_cells
from pwyw_stats.survey.files.sheet import TEXT, Sheet, arrow_text
from pwyw_stats.survey.study.items import Item, answer_key

NONE_TICKED = "none"
PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_UNTICKED = NO_WORDS | EMPTY_WORDS | {"off", "unchecked", "not selected"}
_TICKED = YES_WORDS | {"on", "checked", "selected", "x"}


class ParsedAnswers(NamedTuple):
    """An item's answers, missing where a cell is blank or `unreadable`."""

    values: "pd.Series[Any]"
    unreadable: Mask


def as_text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    """Return the cells as a spreadsheet shows them, where 7.0 is 7."""
    if pd.api.types.is_numeric_dtype(cells):
        words, indices = _distinct(cells)
        text = pa.array(words, pa.string()).take(indices)
    else:
        text = cleaned(arrow_text(cells)).fill_null("")
    return pd.Series(pd.array(text, dtype=TEXT), cells.index, name=cells.name)


def _distinct(cells: "pd.Series[Any]") -> tuple[list[str], NDArray[np.integer]]:
    """Return the distinct cells as text, and the index of each row among them."""
    if not pd.api.types.is_numeric_dtype(cells):
        return distinct_cells(arrow_text(cells))
    indices, numbers = pd.factorize(cells)
    words = [word.removesuffix(".0") for word in numbers.to_numpy().astype(str).tolist()]
    # A missing cell has the index -1.
    return ["", *words], indices + 1


def has_word(cells: "pd.Series[Any]", words: Iterable[float | str]) -> Mask:
    """Mark the cells that match one of `words`, whatever their case and spacing."""
    keys = {_plain(answer_key(word)) for word in words}
    if not keys:
        return np.zeros(len(cells), dtype=bool)
    distinct, indices = _distinct(cells)
    # Plain numbers are many, and need no normalising.
    numbers = {key + zeros for key in keys for zeros in ("", ".0", ".00")}
    matches = [
        word in numbers if PLAIN_NUMBER.fullmatch(word) else _plain(answer_key(word)) in keys
        for word in distinct
    ]
    return np.array(matches, dtype=bool).take(indices)


def parse_number(cells: "pd.Series[Any]", item: Item, sheet: Sheet, currency: str | None) -> ParsedAnswers:
    """Parse the answers to a choice, integer or number item."""
    values = np.full(len(cells), np.nan) if item.given_as == "labels" else sheet.numbers(cells, currency)
    # A number that is no code may be a label, as on a scale whose points are called 10, 20 and 30.
    unmatched = ~np.isin(values, list(item.choices)) if item.choices else np.isnan(values)
    distinct, indices = _distinct(cells[unmatched])
    keys = [answer_key(word) for word in distinct]
    labels = {} if item.given_as == "codes" else item.code_of_label
    coded = np.array([labels.get(key, np.nan) for key in keys], dtype=float)[indices]
    values[unmatched] = np.where(np.isnan(coded), values[unmatched], coded)
    unreadable = np.isnan(values)
    unreadable[unmatched] &= np.array([key not in EMPTY_WORDS for key in keys], dtype=bool)[indices]
    return ParsedAnswers(pd.Series(values, cells.index), unreadable)


def parse_text(cells: "pd.Series[Any]") -> ParsedAnswers:
    text = as_text(cells)
    return ParsedAnswers(text.mask(text == ""), np.zeros(len(cells), dtype=bool))


def read_ticks(key: str, item: Item) -> str | None:
    """Return a multi-select answer as sorted codes, such as "1;3": "" if blank, None if unreadable."""
    one_tick, codes = item.ticks
    ticked = set()
    position = 0
    while position < len(key):
        match = one_tick.match(key, position)
        if not match:
            if key in EMPTY_WORDS:
                return ""
            return key if key == NONE_TICKED else None
        ticked.add(codes[match[1]])
        position = match.end()
    return ";".join(map(str, sorted(ticked)))


def parse_ticks(cells: "pd.Series[Any]", item: Item) -> ParsedAnswers:
    """Parse the answers to a multi-select item that has one column."""
    distinct, indices = _distinct(cells)
    # Our CSV files have an apostrophe before a negative code, so that a spreadsheet does not run it.
    keys = (re.sub(r"'(?=-\d)", "", answer_key(word)).strip("[]") for word in distinct)
    read = [read_ticks(key, item) for key in keys]
    values = pd.array([ticks or None for ticks in read], dtype=TEXT).take(indices)
    unreadable = np.array([ticks is None for ticks in read], bool)[indices]
    return ParsedAnswers(pd.Series(values, cells.index), unreadable)


def parse_boxes(
    boxes: Mapping[int, "pd.Series[Any]"], item: Item
) -> tuple["pd.Series[str]", dict[int, Mask]]:
    """Parse a multi-select item with a column per choice, and mark each column's unreadable cells."""
    ticked, unreadable = {}, {}
    for code, cells in sorted(boxes.items()):
        names = [str(code), *(label for label, owner in item.code_of_label.items() if owner == code)]
        ticked[code] = has_word(cells, [*_TICKED, *names])
        unreadable[code] = ~ticked[code] & ~has_word(cells, _UNTICKED)
    # Zeros in every box are an answer; blanks in every box are not.
    is_filled = np.any([~has_word(cells, EMPTY_WORDS) for cells in boxes.values()], axis=0)
    ticks = (pc.if_else(rows, f";{code}", "") for code, rows in ticked.items())
    joined = pc.ascii_ltrim(pc.binary_join_element_wise(*ticks, ""), ";")
    answers = pc.if_else(pc.equal(joined, ""), pc.if_else(is_filled, NONE_TICKED, None), joined)
    return pd.Series(pd.array(answers, dtype=TEXT), cells.index), unreadable


def _plain(key: str) -> str:
    return re.sub(r"(?<=\d)[.,]0{1,2}$", "", key)
