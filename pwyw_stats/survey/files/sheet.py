"""A grid of text cells as a table: where the header is, and which rows hold people."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Final

import pandas as pd

from pwyw_stats.errors import ReadError
from pwyw_stats.survey.files.decimal_mark import decimal_mark
from pwyw_stats.survey.files.footer import without_footer
from pwyw_stats.survey.files.numbers import Decimal

TEXT: Final = "string[pyarrow]"
_HEADER_SEARCH_ROWS = 30
_NUMBER = re.compile(r"[-+]?[\d.,]+")


@dataclass(frozen=True, eq=False)
class Sheet:
    """A file's cells, indexed by spreadsheet row.

    Text files and workbooks give text cells; `typed` files (SPSS, Stata, Parquet) keep their own
    types, and may bring `value_labels` for their codes.
    """

    name: str
    cells: pd.DataFrame
    typed: bool = False
    delimiter: str = ","
    stated_decimal: Decimal | None = None
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)

    def decimal(self, numeric_columns: Iterable[str]) -> Decimal:
        if self.typed:
            return "."
        return self.stated_decimal or decimal_mark(
            self.cells[list(numeric_columns)], self.delimiter, self.name
        )


def header_key(name: object) -> str:
    """What two spellings of one column name have in common."""
    return re.sub(r"[\s._-]+", "_", unicodedata.normalize("NFKC", str(name)).strip().casefold())


def matching_headers(name: str, headers: Iterable[str]) -> list[str]:
    """The header spelt exactly so, or else those that differ in case, spaces and punctuation."""
    known = list(headers)
    return [name] if name in known else [header for header in known if header_key(header) == header_key(name)]


def clean_text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    text = cells.astype(TEXT).fillna("").str.strip()
    if text.str.contains("[^ -~]").any():
        text = text.str.normalize("NFC").str.replace("[\u200b\ufeff]", "", regex=True).str.strip()
    return text


def table_from_grid(grid: pd.DataFrame, name: str) -> pd.DataFrame:
    """`grid` has one row per spreadsheet row, with NA for the cells that a short line lacks."""
    lengths = grid.notna().sum(axis=1).to_numpy()
    text = pd.DataFrame({position: clean_text(grid[position]) for position in grid})
    text.index = pd.RangeIndex(1, len(text) + 1, name="row")
    filled = text != ""
    text = text.loc[filled.any(axis=1), filled.any(axis=0)]
    if len(text) < 2:
        raise ReadError(f"{name} has no rows of data under a header.")

    top = _header_position(text.head(_HEADER_SEARCH_ROWS))
    header, body = text.iloc[top], text.iloc[top + 1 :]
    body = body.iloc[_qualtrics_rows(header, body) :]
    body = body[body.iloc[:, -1].ne(header.iloc[-1]) | body.ne(header.to_list()).any(axis=1)]
    if body.empty:
        raise ReadError(f"{name} has no rows of data under its header in row {header.name}.")
    body = without_footer(body, name)
    _require_aligned(body, header, pd.Series(lengths[body.index - 1], index=body.index), name)

    body = body.loc[:, (header != "") | (body != "").any(axis=0)]
    names = [
        re.sub(r"\s+", " ", header[position]) or f"column_{int(position) + 1}" for position in body.columns
    ]
    require_distinct(names, f"{name}, row {header.name}")
    return body.set_axis(names, axis=1)


def require_distinct(names: Iterable[str], where: str) -> None:
    for header, count in Counter(names).items():
        if count > 1:
            raise ReadError(f"{where}: {count} columns are named {header!r}. Give each its own name.")


def _header_position(top: pd.DataFrame) -> int:
    """The first row that spans most of the table, unless a wider row of words follows it."""
    rows = [[cell for cell in row if cell] for row in top.to_numpy(dtype=object)]
    width = max(map(len, rows))
    position = next(index for index, row in enumerate(rows) if 2 * len(row) > width)
    lacks_first_name_only = top.iloc[position, 0] == "" and len(rows[position]) == width - 1
    for later in range(position + 1, len(rows)):
        if lacks_first_name_only or any(_NUMBER.fullmatch(cell) for cell in rows[later]):
            break
        if len(rows[later]) > len(rows[position]):
            position = later
    return position


def _qualtrics_rows(header: "pd.Series[str]", body: pd.DataFrame) -> int:
    """Qualtrics puts the question text under the header and, in most exports, import ids under that."""
    top = body.head(2).to_numpy(dtype=object)
    for count, row in enumerate(top, start=1):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return count
    pairs = set(zip(header, top[0], strict=True)) if len(top) else set()
    return int(bool(pairs & {("StartDate", "Start Date"), ("ResponseId", "Response ID")}))


def _require_aligned(
    body: pd.DataFrame, header: "pd.Series[str]", lengths: "pd.Series[Any]", name: str
) -> None:
    """A line with a cell too many or too few has put its later answers in the wrong columns."""
    width = int(header.index[header != ""][-1]) + 1
    beyond = (body.loc[:, body.columns.astype(int) >= width] != "").any(axis=1)
    if beyond.any():
        raise ReadError(
            f"{name}, row {beyond.idxmax()}: there is a value to the right of the last header (row "
            f"{header.name}). Name that column, or put quotes around a cell that holds the separator."
        )
    short = lengths < width
    if short.any():
        raise ReadError(
            f"{name}, row {short.idxmax()}: only {lengths[short].iloc[0]} of the header's {width} cells. "
            "Delete the row if it is a note; otherwise it is unclear which answers are absent."
        )
