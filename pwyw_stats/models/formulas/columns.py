"""Columns of a frame in the forms that a model understands: numbers, categories and booleans."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types

from pwyw_stats.errors import DataError, FormulaError
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.messages import suggestion
from pwyw_stats.models.formulas.precision import LARGEST_EXACT, as_entered, column_as_entered
from pwyw_stats.numerals import BARE_POWER, AmbiguousNumberError, Marks, numeral, read_numbers
from pwyw_stats.phrases import Phrase

# Booleans are categoricals here, since they may be missing.
Column: TypeAlias = "Floats | pd.Categorical[Any]"
Columns: TypeAlias = Mapping[str, Column]

_BOOLEAN = pd.CategoricalDtype([False, True])
_LOOKS_NUMERIC = re.compile(r"[-+−]?[.,' ]*\d[\d.,' ]*(e[-+]?\d+)? ?[%?]?", re.IGNORECASE)
_WITH_UNIT = re.compile(r"\d[\d.,]* ?[^\W\d]+\.?")
# A currency or unit that `numeral` does not know, as in "R 20" and "500 Ft".
_WITH_SIGN = re.compile(r"[^\d\s]{1,2}\.? \d[\d.,]+|\d[\d.,]* [^\d\s]{1,3}")
# More levels than this, such as "62 years" and "23 years", are a quantity and not a set of bands.
_MOST_BANDS = 12
DECIMAL_COMMA_ADVICE = (
    'If its comma is a decimal mark, read the file with decimal="," (--decimal for a command)'
)


def has_decimal_comma(text: str) -> bool:
    return re.fullmatch(r"\D{0,4}\d[\d. ]*,\d\d?\D{0,6}", text) is not None


def row_label(index: "pd.Index[Any]", position: int | np.integer[Any]) -> str:
    """Name a row as the user knows it: by its spreadsheet row, or else by its index label."""
    label = str(index[int(position)])
    return Phrase("row {label}", label=label) if index.name == "row" else Phrase("index {label}", label=label)


def find_column(data: pd.DataFrame, name: str) -> "pd.Series[Any]":
    # Python normalises identifiers, so a formula may spell a name differently from the frame.
    matches = (
        [name]
        if name in data.columns
        else [label for label in data.columns if unicodedata.normalize("NFKC", str(label)) == name]
    )
    if not matches:
        raise FormulaError(f"The data has no column {name!r}.{suggestion(name, data.columns)}")
    series = data[matches[0]]
    if len(matches) > 1 or series.ndim > 1:
        raise DataError(f"The data has more than one column named {name!r}. Rename one of them.")
    return column_as_entered(series)


def take_columns(data: pd.DataFrame, names: Iterable[str], quantities: Collection[str]) -> dict[str, Column]:
    columns = {name: as_column(find_column(data, name), name in quantities) for name in names}
    for name, column in columns.items():
        if name in quantities and _is_tick_box(column):
            raise DataError(
                f"Column {name!r} holds only one value and blanks, as a tick box does. A blank counts as "
                "missing. If a blank means not ticked, recode the column as 1 and 0: "
                f"data[{name!r}].notna()."
            )
    return columns


def _is_tick_box(column: Column) -> bool:
    if not isinstance(column, np.ndarray):
        return len(column.categories) == 1 and bool(is_missing(column).any())
    return bool(np.fmax.reduce(column, initial=0) == 1 == np.fmin.reduce(column) and np.isnan(column).any())


def as_column(series: "pd.Series[Any]", as_quantity: bool) -> Column:
    """Convert numbers to floats and anything else to categories. A quantity may not mix the two."""
    values = series.values
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return values.astype(float, order="C")
    if isinstance(values, pd.Categorical):
        return values.copy()
    kind = types.infer_dtype(series, skipna=True)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "empty"):
        numbers = series.to_numpy(dtype=float, na_value=np.nan, copy=True)
        # As floats, long ids would merge.
        if not as_quantity and kind != "floating" and (np.abs(numbers) >= LARGEST_EXACT).any():
            return pd.Categorical(series)
        return as_entered(numbers) if series.dtype == object else numbers
    if kind == "boolean":
        codes = np.fmax(series.to_numpy(dtype=float, na_value=np.nan), -1).astype(np.int8)
        return pd.Categorical.from_codes(codes, dtype=_BOOLEAN, validate=False)
    if kind.startswith(("date", "time", "period", "complex")) and as_quantity:
        raise DataError(
            f"Column {series.name!r} holds {kind} values. Convert it to numbers or wrap it in C()."
        )
    # 1, 1.0 and True are equal, but not as text.
    codes, distinct = (series if kind == "string" else series.astype("string")).array.factorize()
    return _from_text(codes, distinct.tolist(), series.name, series.index, as_quantity)


def _from_text(
    codes: Integers, texts: list[str], name: object, index: "pd.Index[Any]", as_quantity: bool
) -> Column:
    stripped = [text.strip() for text in texts]
    levels = sorted(set(stripped) - {""})
    positions = {level: position for position, level in enumerate(levels)}
    recoding = np.array([*(positions.get(text, -1) for text in stripped), -1], np.int32)
    kind = pd.CategoricalDtype(pd.Index(levels, dtype=object))
    categories = pd.Categorical.from_codes(recoding.take(codes), dtype=kind, validate=False)
    if as_quantity and _look_numeric(levels):
        return _numbers_from_text(categories, name, index)
    return categories


def _look_numeric(levels: Collection[str]) -> bool:
    if all(map(BARE_POWER.fullmatch, levels)):
        return False
    if any(_LOOKS_NUMERIC.fullmatch(level) or numeral(level) for level in levels):
        return True
    with_units = sum(_WITH_UNIT.fullmatch(level) is not None for level in levels)
    signed = [level.strip("0123456789., ") for level in levels if _WITH_SIGN.fullmatch(level)]
    return with_units > _MOST_BANDS or (len(set(signed)) == 1 and 2 * len(signed) > len(levels))


def _numbers_from_text(text: "pd.Categorical[Any]", name: object, index: "pd.Index[Any]") -> Floats:
    levels = pd.Series(text.categories.tolist())
    numbers = pd.to_numeric(levels.mask(levels.str.match(r"0\d")), errors="coerce").to_numpy(dtype=float)
    unreadable = np.append(np.isnan(numbers), False)[text.codes]
    if unreadable.any():
        # A cell such as $5 is at fault only if no other keeps the column from being read as amounts.
        is_word = np.array([*(not numeral(level) for level in levels), False])[text.codes] & unreadable
        unreadable = is_word if is_word.any() else unreadable
        first = int(unreadable.argmax())
        advice = f"Correct or blank such cells; if it is a regressor with categories, write C({name})"
        if any(map(has_decimal_comma, levels)):
            advice = f"{DECIMAL_COMMA_ADVICE}. {advice}"
        raise DataError(
            f"Column {name!r} looks numeric but holds {text[first]!r} at {row_label(index, first)} "
            f"({unreadable.sum():,} in all). {advice}."
        )
    try:
        # Only a dot before three digits can separate thousands.
        if levels.str.contains(r"\.\d{3}(?:\D|$)").any():
            read_numbers(levels.tolist(), Marks())
    except AmbiguousNumberError as error:
        raise DataError(
            f"Column {name!r} holds the text {str(error)!r}, whose dot could be a decimal mark or a "
            "thousands separator. Convert the column to numbers."
        ) from None
    return np.asarray(np.append(numbers, np.nan)[text.codes])


def is_boolean(column: Column) -> bool:
    return not isinstance(column, np.ndarray) and column.categories.inferred_type == "boolean"


def is_missing(column: Column) -> Mask:
    return np.isnan(column) if isinstance(column, np.ndarray) else column.codes < 0


def levels_in_use(column: "pd.Categorical[Any]", rows: Mask | None = None) -> Mask:
    """Return which of a column's categories occur, in all rows or in some."""
    codes = column.codes if rows is None else column.codes.compress(rows)
    is_used = np.zeros(len(column.categories) + 1, dtype=bool)
    is_used[codes.astype(np.intp)] = True
    return is_used[:-1]


def distinct_values(column: Column) -> list[Any]:
    """Return the distinct values of a column in order, without the missing value."""
    if isinstance(column, np.ndarray):
        distinct = np.sort(pd.unique(column))
        return list(distinct[~pd.isna(distinct)].tolist())
    return list(compress(column.categories.tolist(), levels_in_use(column).tolist()))


def complete_rows(columns: Columns, n_rows: int) -> tuple[Mask, list[str]]:
    """Return the rows that have no missing value, and the names of the columns that have one."""
    complete = np.ones(n_rows, dtype=bool)
    incomplete_names = []
    for name, column in columns.items():
        missing = is_missing(column)
        if np.count_nonzero(missing):
            complete &= ~missing
            incomplete_names.append(name)
    return complete, incomplete_names


def subset(columns: Columns, rows: Mask) -> Columns:
    if rows.all():
        return columns
    positions = rows.nonzero()[0]
    return {name: column.take(positions) for name, column in columns.items()}


def as_numbers(values: ArrayLike, name: str) -> Floats:
    try:
        if isinstance(values, pd.Series | pd.DataFrame):
            values = values.to_numpy(dtype=float, na_value=np.nan)
        elif isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers: {error}.") from None
    return as_entered(numbers) if numbers.ndim == 1 else numbers
