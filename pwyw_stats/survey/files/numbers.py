"""Conversion of a column of text to numbers, truth values or clean text."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.numerals import BARE_POWER, EMPTY_WORDS, Marks, numbers_of, numeral, read_numbers
from pwyw_stats.survey.files.arrow_numbers import plain_numbers

_PADDING = " \t\r\n\v\f\0"
# An id has leading zeros, or more digits than a float holds.
_ID = re.compile(r"0\d+|[-+]?\d{16,}(\.0+)?")
_VALUE_WORDS = EMPTY_WORDS | {"true", "false", "y"}
_MISSING_TEXT = pa.array(["", "NA"])
_LIMESURVEY_BOX = re.compile(r".+\[\w+\]")


def clean(text: str) -> str:
    """Trim a cell, drop its invisible characters, and compose its accents and Hangul."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").strip()
    return text.strip(_PADDING)


def cleaned(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Apply `clean` to every cell of a column."""
    if pc.all(pc.string_is_ascii(column)).as_py():
        return pc.ascii_trim(column, _PADDING)
    cells, indices = distinct_cells(column)
    return pa.chunked_array([cells], pa.string()).take(indices)


def distinct_cells(column: pa.ChunkedArray) -> tuple[list[str], NDArray[np.int32]]:
    """Return a column's distinct cells, cleaned, and the index of each row among them."""
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    cells = coded.dictionary.to_numpy(zero_copy_only=False)
    return [clean(cell) if cell else "" for cell in cells], coded.indices.to_numpy()


def parse_numbers(column: pa.ChunkedArray, marks: Marks, currency: str | None) -> Floats:
    """Convert a column to numbers, with NaN where a cell is not one."""
    numbers = None if begins_with_text(column) else plain_numbers(column, marks)
    if numbers is not None:
        return np.require(numbers, requirements="W")
    cells, indices = distinct_cells(column)
    return read_numbers(cells, marks, currency)[indices]


def integers_if_whole(numbers: NDArray[Any]) -> NDArray[Any]:
    """Convert floats to integers, unless one is missing, has a fraction, or is too large to be exact."""
    if numbers.dtype != float or not len(numbers) or not numbers[0].is_integer():
        return numbers
    if not -(2**53) < numbers.min() <= numbers.max() < 2**53:
        return numbers
    integers = numbers.astype(np.int64)
    return integers if (integers == numbers).all() else numbers


def typed(header: str, column: pa.ChunkedArray, marks: Marks) -> Any:
    """Return an array of numbers if the column holds nothing else, or else of truth values or text."""
    if column.type != pa.string():
        return integers_if_whole(np.concatenate([part.to_numpy(False) for part in column.chunks]))
    if not begins_with_text(column):
        numbers = plain_numbers(column, marks)
        if numbers is not None:
            return np.require(integers_if_whole(numbers), requirements="W")
        cells, indices = distinct_cells(column)
        values = _values(header, cells, marks)
        if values is not None:
            return values.take(indices)
    text = cleaned(column)
    return pc.if_else(pc.is_in(text, _MISSING_TEXT), None, text).to_pandas().array


def begins_with_text(column: pa.ChunkedArray) -> bool:
    """Recognise ids and free text by their first cells, since they have too many distinct cells to list."""
    cells = map(clean, column[:100].drop_null()[:5].to_pylist())
    return any(_ID.fullmatch(cell) or not (numeral(cell) or cell.lower() in _VALUE_WORDS) for cell in cells)


def _values(header: str, cells: list[str], marks: Marks) -> Any:
    """Convert distinct cells to numbers or truth values, or return None if they are text."""
    numerals = []
    for cell in cells:
        numerals.append(numeral(cell))
        if _ID.fullmatch(cell) or not (numerals[-1] or cell.lower() in EMPTY_WORDS):
            break
    else:
        numbers = numbers_of(cells, numerals, marks)
        if _are_codes(cells, numbers):
            return None
        if all(cells[index].lower() in EMPTY_WORDS for index in np.flatnonzero(np.isnan(numbers))):
            return integers_if_whole(numbers)
    if _LIMESURVEY_BOX.fullmatch(header) and set(cells) <= {"Y", "", "N/A"}:
        return integers_if_whole(np.array([{"Y": 1.0, "": 0.0}.get(cell, np.nan) for cell in cells]))
    if all(cell.lower() in ("true", "false") or cell in ("", "NA") for cell in cells):
        truths = [{"true": True, "false": False}.get(cell.lower()) for cell in cells]
        return pd.array(truths, dtype="boolean" if None in truths else bool)
    return None


def _are_codes(cells: list[str], numbers: Floats) -> bool:
    """Return whether cells such as 1E2 fill the column, or would merge with another such as 10E1 or 100."""
    powers = {cell for cell in cells if BARE_POWER.fullmatch(cell)}
    if not powers:
        return False
    values = {cell: number for cell, number in zip(cells, numbers, strict=True) if not np.isnan(number)}
    return values.keys() == powers or len(set(values.values())) < len(values)
