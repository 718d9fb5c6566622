"""A file's table, whatever its format, and the names of its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Final, Literal, NamedTuple, TypeAlias

import pandas as pd
import pyarrow as pa

from pwyw_stats.errors import ReadError
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.messages import listing
from pwyw_stats.models.formulas.precision import column_as_entered
from pwyw_stats.numerals import AmbiguousNumberError, Decimal, Marks
from pwyw_stats.provenance import ORIGIN_COLUMN
from pwyw_stats.survey.files.numbers import distinct_cells, parse_numbers

TEXT: Final = "string[pyarrow]"
DecimalRule: TypeAlias = Decimal | Mapping[str, Decimal]
# The row that holds the names, counted from 1. None or False says that no row does.
HeaderRule: TypeAlias = int | Literal["auto"] | None


class ReadOptions(NamedTuple):
    """The options that the user has stated for a file."""

    sheet: str | None = None
    decimal: DecimalRule | None = None
    encoding: str | None = None
    header: HeaderRule = "auto"

    def decimal_of(self, header: str) -> Decimal | None:
        return self.decimal.get(header) if isinstance(self.decimal, Mapping) else self.decimal


@dataclass(frozen=True, eq=False)
class Sheet:
    """A file's table: Arrow columns from text files and workbooks, or else a typed frame.

    `rows` are spreadsheet row numbers. `faults` says why a column cannot be used. A table that was reshaped
    has `cell_rows`, the row in the file for each cell of some columns, and perhaps their `cell_headers`.
    """

    name: str
    columns: dict[str, pa.ChunkedArray] | pd.DataFrame
    rows: "pd.Index[int]"
    faults: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    marks: Callable[[str], Marks] = lambda header: Marks()
    cell_rows: Mapping[str, "pd.Series[int]"] = field(default_factory=dict)
    cell_headers: Mapping[str, "pd.Series[str]"] = field(default_factory=dict)
    variable_labels: Mapping[str, str] = field(default_factory=dict)

    def header_in_file(self, header: str, row: int) -> str:
        return self.cell_headers[header][row] if header in self.cell_headers else header

    def row_in_file(self, header: str, row: int) -> int:
        return int(self.cell_rows[header].get(row, row) if header in self.cell_rows else row)

    @cached_property
    def headers(self) -> tuple[str, ...]:
        return tuple(map(str, self.columns))

    @cached_property
    def cells(self) -> pd.DataFrame:
        if isinstance(self.columns, pd.DataFrame):
            return self.columns
        table = pa.table(dict(self.columns))
        frame: pd.DataFrame = table.to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)
        return frame.set_axis(self.rows)

    def numbers(self, cells: "pd.Series[Any]", currency: str | None = None) -> Floats:
        """Convert a column, perhaps with some cells blanked, to numbers. Other cells become NaN."""
        if cells.name in self.faults:
            raise ReadError(self.faults[str(cells.name)])
        if pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells):
            return cells.to_numpy(float, na_value=float("nan"), copy=True)
        header = str(cells.name)
        text = arrow_text(cells)
        try:
            return parse_numbers(text, self.marks(header), currency)
        except AmbiguousNumberError as error:
            raise ReadError(self.ambiguity(header, text, error)) from None

    def ambiguity(self, header: str, column: pa.ChunkedArray, error: AmbiguousNumberError) -> str:
        """Write the message for a cell that can be read in two ways."""
        cells, indices = distinct_cells(column)
        row = self.row_in_file(header, self.rows[(indices == cells.index(str(error))).argmax()])
        advice = 'State the decimal mark: decimal="," or decimal="." (--decimal for a command)'
        if isinstance(self.columns, pd.DataFrame):
            advice = "Store the column as numbers"
        return (
            f"{self.name}: {str(error)!r} (row {row}, column {header}) could have a decimal mark or a "
            f"thousands separator. {advice}, or correct the cells if the column mixes the two."
        )


def frame_sheet(frame: pd.DataFrame, name: str, first_row: int) -> Sheet:
    """Wrap a frame as a sheet. A named index becomes a column."""
    if all(label is not None and label not in frame.columns for label in frame.index.names):
        frame = frame.reset_index()
    indices, faults = column_indices(list(enumerate(map(str, frame.columns))), name)
    rows = pd.RangeIndex(first_row, first_row + len(frame), name="row")
    frame = (frame.iloc[:, list(indices.values())] if faults else frame).copy(deep=False)
    frame.columns = pd.Index(indices)
    frame.index = rows
    for header, stored in frame.items():
        if (entered := column_as_entered(stored)) is not stored:
            frame[header] = entered
    return Sheet(name, frame, rows, faults)


def column_indices(headers: Sequence[tuple[int, str]], where: str) -> tuple[dict[str, int], dict[str, str]]:
    """Return each column's index by name, and a fault for each repeated name.

    A column with a blank or repeated header is also named after its position.
    """
    counts = Counter(header for _, header in headers)
    indices: dict[str, int] = {}
    renamed: dict[str, list[str]] = {}
    for index, header in headers:
        if header:
            indices.setdefault(header, index)
        if not header or counts[header] > 1:
            name = f"{header}_column_{index + 1}" if header else f"column_{index + 1}"
            while name in counts:
                name += "_"
            indices[name] = index
            renamed.setdefault(header, []).append(name)
    return indices, {
        header: f"{where}: {len(names)} columns are named {header!r}. Use {listing(map(repr, names))} "
        "to tell them apart, or rename them in the file."
        for header, names in renamed.items()
        if header
    }


@lru_cache(maxsize=2**15)
def header_key(name: str) -> str:
    """Normalise a column's name, so that case, spaces and punctuation do not matter."""
    return re.sub(r"[\s._-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def matching_headers(name: str, headers: Iterable[str]) -> list[str]:
    """Find the header spelt exactly as `name`, or else those that differ in case, spaces or punctuation."""
    alike = _headers_by_key(tuple(headers)).get(header_key(name), [])
    return [name] if name in alike else list(alike)


@lru_cache(maxsize=8)
def _headers_by_key(headers: tuple[str, ...]) -> dict[str, list[str]]:
    by_key: dict[str, list[str]] = {}
    for header in headers:
        by_key.setdefault(header_key(header), []).append(header)
    return by_key


def wanted_headers(headers: Iterable[str], only: Collection[str]) -> list[str] | None:
    """Return the headers to read for the names in `only`, or None to read all.

    All are read if a name is absent, so that the error message can suggest another. Q3-1 is read with Q3,
    since a formula may have taken it apart.
    """
    keys = set(map(header_key, only))
    wanted = keys | {header_key(ORIGIN_COLUMN)}
    parts = set(only)
    matches = [
        header for header in headers if header_key(header) in wanted or parts & set(re.split(r"\W+", header))
    ]
    return matches if keys and keys <= set(map(header_key, matches)) else None


def arrow_text(cells: "pd.Series[Any]") -> pa.ChunkedArray:
    text = pa.array(cells.array.astype(TEXT, copy=False), pa.string())
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])
