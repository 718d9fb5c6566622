"""One opener for each file format."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice, zip_longest
from pathlib import Path

import pandas as pd

from pwyw_stats.errors import ReadError
from pwyw_stats.survey.files.numbers import Decimal
from pwyw_stats.survey.files.sheet import TEXT, Sheet, header_key, require_distinct, table_from_grid
from pwyw_stats.wording import listing, suggestion

MOST_COLUMNS = 20_000
_DELIMITERS = (",", "\t", ";", "|")
_ENCODINGS = ["utf_8", "utf_16", "cp949", "cp1252"]
_BATCH_ROWS = 20_000


def open_delimited(path: Path, decimal: Decimal | None) -> Sheet:
    from charset_normalizer import from_bytes

    # Left to guess among all encodings, the library misreads most short Korean files.
    readings = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1)
    # Its ranking can put cp1252 above valid UTF-8, which other encodings do not produce by chance.
    decoded = max(readings, key=lambda reading: reading.encoding == "utf_8", default=None)
    if decoded is None:
        raise ReadError(f"{path.name} is not text in UTF-8, UTF-16, cp949 or cp1252. Save it as CSV UTF-8.")
    text = str(decoded)
    if "\0" in text[:2]:
        raise ReadError(f"{path.name} looks like UTF-16 without a byte-order mark. Save it as CSV UTF-8.")
    if hint := re.match(r'"?sep=(.)"?[\r\n]', text):
        delimiter, text = hint[1], text[hint.end() - 1 :]
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _regularity(text[:200_000], candidate))
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    batches = [pd.DataFrame()]
    try:
        while batch := list(islice(reader, _BATCH_ROWS)):
            if max(map(len, batch)) > MOST_COLUMNS:
                raise ReadError(f"{path.name} has more than {MOST_COLUMNS:,} columns.")
            batches.append(pd.DataFrame(dict(enumerate(zip_longest(*batch))), range(len(batch)), dtype=TEXT))
    except csv.Error as error:
        raise ReadError(
            f"{path.name}, line {reader.line_num}: {error}. Look for a stray quotation mark."
        ) from None
    grid = pd.concat(batches[1:] or batches, ignore_index=True)
    return Sheet(path.name, table_from_grid(grid, path.name), delimiter=delimiter, stated_decimal=decimal)


def _regularity(sample: str, delimiter: str) -> tuple[int, int]:
    """How many of the first lines share one width, and that width."""
    try:
        rows = list(islice(csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter), 100))
    except csv.Error:
        return 0, 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def open_workbook(path: Path, sheet: str | None, expected: Collection[str], decimal: Decimal | None) -> Sheet:
    """Of several sheets, take the one named, or the only one that has most `expected` columns."""
    with pd.ExcelFile(path, engine="calamine") as book:
        names = [str(name) for name in book.sheet_names]
        if sheet is not None and sheet not in names:
            raise ReadError(
                f"{path.name} has no sheet {sheet!r}, only {listing(names)}.{suggestion(sheet, names)}"
            )
        grids = {
            name: _as_shown(pd.read_excel(book, name, header=None, dtype=object, na_filter=False), decimal)
            for name in ([sheet] if sheet else names)
        }
    grids = {name: grid for name, grid in grids.items() if len(grid) > 1 and grid.shape[1] > 1} or grids
    wanted = set(map(header_key, expected))
    fitting = [
        name
        for name, grid in grids.items()
        if len(grids) == 1
        or any(2 * len(wanted & set(map(header_key, row))) > len(wanted) for row in grid.head(30).to_numpy())
    ]
    if len(fitting) != 1:
        raise ReadError(
            f"{path.name} has several sheets: {listing(map(repr, fitting or grids))}. "
            'Choose one with sheet="name" (--sheet for a command).'
        )
    where = path.name if len(names) == 1 else f"{path.name}, sheet {fitting[0]}"
    return Sheet(where, table_from_grid(grids[fitting[0]], where), stated_decimal=decimal)


def _as_shown(grid: pd.DataFrame, decimal: Decimal | None) -> pd.DataFrame:
    """Number cells as text, with the same mark as the numbers that were typed as text."""
    if decimal == ",":
        grid = grid.map(lambda cell: repr(cell).replace(".", ",") if isinstance(cell, float) else cell)
    return grid.astype(TEXT).fillna("")


def open_labelled(path: Path) -> Sheet:
    """SPSS and Stata files keep their codes; user-missing values become missing."""
    import pyreadstat

    reader = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    frame, about = reader(str(path))
    return Sheet(
        path.name, numbered(frame, path.name, 1), typed=True, value_labels=about.variable_value_labels
    )


def open_parquet(path: Path) -> Sheet:
    return Sheet(path.name, numbered(pd.read_parquet(path), path.name, 1), typed=True)


def numbered(frame: pd.DataFrame, name: str, first_row: int) -> pd.DataFrame:
    """The frame with a named index as a column, and with row numbers as its index."""
    is_data = all(label is not None and label not in frame.columns for label in frame.index.names)
    frame = frame.reset_index(drop=not is_data).rename(columns=str)
    require_distinct(frame.columns, name)
    return frame.set_axis(pd.RangeIndex(first_row, first_row + len(frame), name="row"))
