"""Columns of plain numbers, such as 12 or -3,5, converted by Arrow instead of cell by cell."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.numerals import EMPTY_WORDS, AmbiguousNumberError, Decimal, Marks, Readings, decimal_mark

_EMPTY_WORDS = pa.array(EMPTY_WORDS)


def plain_numbers(column: pa.ChunkedArray, marks: Marks) -> Floats | None:
    """Convert a column by the rules of `decimal_mark`, many times faster than `read_numbers` does.

    Return None if it has a word, a currency sign, a thousands separator, an id or an ambiguous number.
    The array may be read-only.
    """
    mark: Decimal = "," if _contains(column[:1000], ",") else "."
    numbers = _cast(column, mark)
    if numbers is None:
        column = pc.ascii_trim_whitespace(column)
        column = pc.if_else(pc.is_in(pc.ascii_lower(column), _EMPTY_WORDS), None, column)
        numbers = _cast(column, mark)
    if numbers is None or _may_have_ids(column, numbers, mark):
        return None
    if mark == "." and not _could_be_thousands(column, numbers, mark).any():
        return numbers
    readings = _readings(column, numbers, mark)
    if mark == "," and readings.is_ambiguous.any():
        # Commas often separate thousands, so repeats of a cell must not hide that it is an outlier.
        distinct = pa.chunked_array([column.unique()])
        readings = _readings(distinct, np.asarray(_cast(distinct, mark)), mark)
    with suppress(AmbiguousNumberError):
        if decimal_mark(readings, marks) == mark:
            return numbers
    return None


def byte_at(column: pa.ChunkedArray, place: int) -> NDArray[np.uint8]:
    """Return one byte of each cell, from its end if `place` is negative, and 0 if there is none."""
    parts = [np.zeros(0, np.uint8)]
    for text, bounds in _chunks(column):
        positions = np.add(bounds[1:] if place < 0 else bounds[:-1], place, dtype=np.intp)
        is_within = bounds[1:] - bounds[:-1] >= max(place + 1, -place)
        parts.append(text.take(positions, mode="clip") * is_within)
    return np.concatenate(parts) * (column.is_valid().to_numpy() if column.null_count else True)


def _chunks(column: pa.ChunkedArray) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.int32]]]:
    """Yield the bytes of each chunk, and where each of its cells begins and the last one ends."""
    # Older versions of Arrow may give large strings, whose offsets are twice as wide.
    for chunk in filter(len, column.cast(pa.string()).chunks):
        _, offsets, text = chunk.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
        yield np.frombuffer(text, np.uint8, bounds[-1]) if bounds[-1] else np.zeros(1, np.uint8), bounds


def _contains(column: pa.ChunkedArray, character: str) -> bool:
    return bool(pc.any(pc.match_substring(column, character)).as_py())


def _cast(column: pa.ChunkedArray, mark: Decimal) -> Floats | None:
    """Return the numbers if `mark` is the decimal mark, or None if some cell is then not a number."""
    if mark == ",":
        if _contains(column, "."):
            return None
        column = pc.replace_substring(column, ",", ".")
    try:
        # Arrow is slow to refuse many cells, so the first are tried alone.
        if len(column) > 5000:
            column[:500].cast(pa.float64())
        numbers: Floats = column.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    # Arrow also takes words such as inf and nan(1), which are not for it to judge.
    if np.count_nonzero(np.isfinite(numbers)) + column.null_count < len(numbers):
        return None
    return numbers


def _may_have_ids(column: pa.ChunkedArray, numbers: Floats, mark: Decimal) -> bool:
    """Return whether a cell is like 007 or 1E2, or has more digits than a float holds."""
    if max(np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0)) >= 1e15:
        return True
    second = byte_at(column, 1)
    if ((second != 0) & (second != ord(mark)) & (byte_at(column, 0) == ord("0"))).any():
        return True
    if not (numbers == np.floor(numbers)).any() or all(text.max() <= ord("9") for text, _ in _chunks(column)):
        return False
    return bool(pc.any(pc.and_not(pc.ascii_is_alnum(column), pc.ascii_is_decimal(column))).as_py())


def _could_be_thousands(column: pa.ChunkedArray, numbers: Floats, mark: Decimal) -> Mask:
    """Return which cells have up to three digits before `mark`, and three after it."""
    rows: Mask = byte_at(column, -4) == ord(mark)
    sizes = np.abs(numbers[rows])
    rows[rows.copy()] = (sizes >= 1) & (sizes < 1000)
    return rows


def _readings(column: pa.ChunkedArray, numbers: Floats, mark: Decimal) -> Readings:
    """Pair the `numbers`, in which `mark` is decimal, with their values if it separates thousands."""
    has_mark = pc.match_substring(column, mark).fill_null(False).to_numpy()
    grouped = 1000 * np.where(_could_be_thousands(column, numbers, mark), numbers, np.nan)
    grouped = np.where(has_mark, grouped, numbers)
    return Readings(column, numbers, grouped) if mark == "." else Readings(column, grouped, numbers)
