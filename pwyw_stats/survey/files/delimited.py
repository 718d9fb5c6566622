"""CSV files, and other text files with a delimiter between cells."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, tee
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from pwyw_stats.errors import ReadError
from pwyw_stats.survey.files import body
from pwyw_stats.survey.files.arrow_csv import suits_arrow, text_columns
from pwyw_stats.survey.files.decoding import utf8_text
from pwyw_stats.survey.files.header import ID_NAME, Header, find_header, is_person, top_rows
from pwyw_stats.survey.files.quoting import is_plainly_quoted, with_strays_quoted
from pwyw_stats.survey.files.sheet import ReadOptions, Sheet, wanted_headers
from pwyw_stats.survey.files.text import Text

_DELIMITERS = (",", "\t", ";", "|")
_SAMPLE_BYTES = 200_000


def open_delimited(path: Path, options: ReadOptions, only: Collection[str]) -> Sheet:
    """Read a text file. See `open_sheet` for `only`."""
    with pa.OSFile(os.fsencode(path.absolute())) as file:
        return _sheet(path.name, utf8_text(file, path.name, options.encoding), options, only)


def _sheet(name: str, content: Text, options: ReadOptions, only: Collection[str]) -> Sheet:
    if hint := re.match(rb'"?sep=([ -~\t])"?[\r\n]', bytes(content[:10])):
        delimiter = hint[1].decode()
        content = content[hint.end() - 1 :]
    else:
        delimiter = _delimiter(content[:_SAMPLE_BYTES])
    _, width = _regularity(content[:_SAMPLE_BYTES], delimiter)
    is_plain = is_plainly_quoted(content, delimiter, width)
    if not is_plain:
        # A lone quotation mark, as in 5" disk, can put the cuts inside quoted cells.
        content = content.uncut()
        is_plain = is_plainly_quoted(content, delimiter, width)
    if not is_plain:
        content = with_strays_quoted(content, delimiter, width, name)
    if options.header in ("auto", 1) and _has_row_names(content, delimiter, name):
        content = Text.in_memory(delimiter + str(content)).uncut()
    header = find_header(_rows(content, delimiter, name), name, options.header)
    below = content[_size_of_rows(content, header.last_row, delimiter) :]
    if is_plain and suits_arrow(below, len(header.names)):
        with suppress(pa.ArrowInvalid):
            return _regular_sheet(name, header, below, options, delimiter, only)

    columns, rows, short_rows = _padded_columns(_rows(content, delimiter, name), header, name)
    sheet = body.body_sheet(name, header, columns, rows, options, delimiter)
    for row, fault in short_rows.items():
        if row in sheet.rows:
            raise ReadError(fault)
    return sheet


def _regular_sheet(
    name: str,
    header: Header,
    content: Text,
    options: ReadOptions,
    delimiter: str,
    only: Collection[str],
) -> Sheet:
    """Parse the rows under the header with Arrow, which needs them all to be as wide as the header."""
    width = len(header.names)
    wanted = {"", *(wanted_headers(header.names, only) or header.names)}
    indices = [index for index in range(width) if index == 0 or header.names[index] in wanted]
    columns = text_columns(content, delimiter, width, indices)
    if len(columns) < width and not body.has_people_only(header, columns):
        columns = text_columns(content, delimiter, width, range(width))
    rows = pd.RangeIndex(len(columns[0])) + header.last_row + 1
    sheet = body.body_sheet(name, header, columns, rows, options, delimiter)
    if len(columns) == width or delimiter == ",":
        return sheet
    # The unread columns may still prove the decimal mark.
    first_rows = islice(_rows(content, delimiter, name), body.PROOF_ROWS)
    samples = [pa.chunked_array([cells]) for cells in zip(*first_rows, strict=True)]
    return replace(sheet, marks=body.marks_of(options, delimiter, samples))


def _delimiter(sample: Text) -> str:
    present = [mark for mark in _DELIMITERS if mark == "," or mark.encode() in bytes(sample)]
    return max(present, key=partial(_regularity, sample))


def _lines(content: Text) -> Iterable[str]:
    # A sample may end within a character.
    return io.TextIOWrapper(content.stream(), "utf-8", "ignore", newline="")


def _regularity(sample: Text, delimiter: str) -> tuple[int, int]:
    """Return how many of the first lines share one width, and that width."""
    readers = [csv.reader(_lines(sample), delimiter=delimiter)]
    if delimiter == "\t":
        readers.append(csv.reader(_lines(sample), delimiter=delimiter, quoting=csv.QUOTE_NONE))
    widths: Counter[int] = Counter()
    for reader in readers:
        with suppress(csv.Error):
            widths |= Counter(map(len, islice(reader, 100)))
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))


def _has_row_names(content: Text, delimiter: str, name: str) -> bool:
    """Return whether each row begins with a name that has no header, as R's write.table writes it.

    Only R's quotation marks tell this from a header that lacks its last name, or from rows that end in a
    delimiter. Without them, a file that could be either is refused.
    """
    top = top_rows(_rows(content, delimiter, name))
    rows = [row.cells for row in top[1:]]
    if not rows or top[0].number > 1 or {len(row) for row in rows} != {len(top[0].cells) + 1}:
        return False
    first, second = ([row[index] for row in rows] for index in (0, 1))
    if len(set(first) - {""}) < len(rows) or not is_person(rows[0], rows[:2][-1]):
        return False
    start, end = (_size_of_rows(content, row, delimiter) for row in (top[1].number - 1, top[1].number))
    line = str(content[start:end]).rstrip("\r\n ")
    is_quoted = line.startswith('"') and bytes(content[:1]) == b'"'
    has_last_cell = any(row[-1] for row in rows) or not line.endswith(delimiter)
    if is_quoted and has_last_cell:
        return True
    is_id = ID_NAME.fullmatch(top[0].cells[0]) and not is_quoted and not _counts_rows(second)
    if has_last_cell or (_counts_rows(first) and not is_id):
        raise ReadError(
            f"{name}, row {top[1].number}: there is a value to the right of the last header, or an empty "
            "cell, as in the rows below. If the rows begin with R's row names, add a name at the start of "
            "the header. If not, add one at its end, or quote the cells that hold the separator."
        )
    return False


def _counts_rows(cells: list[str]) -> bool:
    """Return whether the cells are whole numbers that rise, mostly by one."""
    if not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in cells):
        return False
    steps = np.diff(list(map(int, cells)))
    return bool((steps > 0).all() and 4 * (steps == 1).sum() >= len(steps))


def _size_of_rows(content: Text, rows: int, delimiter: str) -> int:
    """Count the bytes of the first `rows`, whose cells may hold line breaks."""
    parsed, counted = tee(_lines(content))
    reader = csv.reader(parsed, delimiter=delimiter, skipinitialspace=True)
    list(islice(reader, rows))
    return len("".join(islice(counted, reader.line_num)).encode())


def _rows(content: Text, delimiter: str, name: str) -> Iterator[list[str]]:
    reader = csv.reader(_lines(content), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        raise ReadError(
            f"{name}, line {reader.line_num}: {error}. Look for a stray quotation mark."
        ) from None


def _padded_columns(
    lines: Iterable[list[str]], header: Header, name: str
) -> tuple[body.Columns, "pd.Index[int]", dict[int, str]]:
    """Parse lines of uneven length into columns, and return these, their row numbers and any faults.

    A line with too many or too few cells has its later answers in the wrong columns. A short line may still
    prove to be a note, so its fault is returned by row number and not raised.
    """
    width = len(header.names)
    # Mechanical Turk adds two headers for the requester to fill in, and no cells under them.
    needed = header.span - 2 * (header.names[-2:] == ["Approve", "Reject"])
    rows, short_rows = [], {}
    padded = io.StringIO()
    writer = csv.writer(padded)
    for row, cells in islice(enumerate(lines, start=1), header.last_row, None):
        if not any(map(str.strip, cells)):
            continue
        if len(cells) > width and any(map(str.strip, cells[header.span :])):
            raise ReadError(
                f"{name}, row {row}: there is a value to the right of the last header (row "
                f"{header.row.number}). Name that column, or quote a cell that holds the separator. If "
                "the names are in another row, pass its number as header (--header for a command)."
            )
        if len(cells) < needed:
            short_rows[row] = (
                f"{name}, row {row}: only {len(cells)} of the header's {header.span} cells are there, so it "
                "is unclear which answers are absent. Add the empty cells. If the row is a note, delete it. "
                "If no row has the last columns, delete their names from the header."
            )
            if len(short_rows) > body.MOST_FOOTER_ROWS:
                raise ReadError(short_rows[min(short_rows)])
        writer.writerow(cells[:width] + [""] * (width - len(cells)))
        rows.append(row)
    if not rows:
        raise ReadError(f"{name} has no rows of data under its header in row {header.row.number}.")
    content = Text.in_memory(padded.getvalue())
    return text_columns(content, ",", width, range(width)), pd.Index(rows), short_rows
