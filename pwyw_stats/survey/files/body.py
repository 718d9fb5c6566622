"""The rows under a header that hold people. Clear notes are left out; other notes and totals are refused."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pwyw_stats.errors import ReadError
from pwyw_stats.numerals import EMPTY_WORDS, Marks, numeral, proved_mark
from pwyw_stats.survey.files.arrow_numbers import byte_at
from pwyw_stats.survey.files.header import Header
from pwyw_stats.survey.files.numbers import clean, distinct_cells
from pwyw_stats.survey.files.sheet import TEXT, ReadOptions, Sheet, column_indices
from pwyw_stats.survey.files.value_labels import says_no_answer

Columns: TypeAlias = dict[int, pa.ChunkedArray]
PROOF_ROWS = 1000
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?"
    r"|count|n|sd|st(an)?d\w*\.? ?dev\w*"
    r"|합계|총계|총합|소계|계|평균|중앙값|표준 ?편차|최[대소댓솟]값?|summe|gesamt|mittelwert)[:. ]*(\(.*\))?",
    re.IGNORECASE,
)
MOST_FOOTER_ROWS = 20


def body_sheet(
    name: str,
    header: Header,
    columns: Columns,
    rows: "pd.Index[int]",
    options: ReadOptions,
    delimiter: str = ",",
    faults: Mapping[int, str] | None = None,
) -> Sheet:
    """Build a sheet from the rows that hold people.

    `rows` gives the spreadsheet row of each cell in `columns`. `columns` and `faults` are by column index.
    """
    names = header.names + [""] * (len(columns) - len(header.names))
    strays = _stray_rows(header, columns)
    if len(strays):
        is_person = np.ones(len(rows), dtype=bool)
        is_person[strays] = False
        columns = {index: column.filter(is_person) for index, column in columns.items()}
        rows = rows[is_person]
    if not len(rows):
        raise ReadError(f"{name} has no rows of data under its header in row {header.row.number}.")
    columns = _in_use(names, columns)
    if not _ends_in_a_person(columns):
        rows = rows[: _count_people(columns, rows, name)]
        columns = _in_use(names, {index: column[: len(rows)] for index, column in columns.items()})
    where = f"{name}, row {header.row.number}"
    indices, repeated = column_indices([(index, names[index]) for index in columns], where)
    labels = dict(enumerate(header.labels))
    return Sheet(
        name,
        {title: columns[index] for title, index in indices.items()},
        rows.rename("row"),
        {title: faults[index] for title, index in indices.items() if faults and index in faults} | repeated,
        marks=marks_of(options, delimiter, columns.values()),
        variable_labels={title: labels[index] for title, index in indices.items() if labels.get(index)},
    )


def marks_of(
    options: ReadOptions, delimiter: str, columns: Iterable[pa.ChunkedArray]
) -> Callable[[str], Marks]:
    """Return a function that gives the evidence on a column's decimal mark, by the column's name."""
    # Slices let the rest of a column be freed. They are parsed only if some column is ambiguous.
    samples = [] if delimiter == "," else [column[:PROOF_ROWS] for column in columns]
    proved = cache(lambda: proved_mark(distinct_cells(sample)[0] for sample in samples))
    return lambda header: Marks(options.decimal_of(header), delimiter, proved)


def has_people_only(header: Header, columns: Columns) -> bool:
    """Return whether these columns, which include the first, suffice to show that every row is a person."""
    if not len(columns[0]) or len(_stray_rows(header, columns)):
        return False
    used = _in_use(header.names, columns)
    return 0 in used and _ends_in_a_person(used)


def _in_use(names: Sequence[str], columns: Columns) -> Columns:
    """Keep the columns that have a name or a filled cell."""
    return {
        index: cells
        for index, cells in columns.items()
        if names[index] or len(_rows_matching([""], {0: cells})) < len(cells)
    }


def _stray_rows(header: Header, columns: Columns) -> NDArray[Any]:
    """Find the rows that repeat the header, or that are empty but for a remark beside the table."""
    return np.concatenate(
        [_rows_matching(cells, columns) for cells in ([""] * header.span, header.row.cells)]
    )


def _rows_matching(cells: Sequence[str], columns: Columns) -> NDArray[Any]:
    """Find the rows that begin with `cells`. Each column is searched only in the rows that still match."""
    rows = None
    for cell, column in ((cells[index], columns[index]) for index in columns if index < len(cells)):
        if rows is None:
            rows = _may_begin_like(cell, column)
        candidates = column.take(rows) if len(rows) else column[:0]
        if candidates.type == pa.string():
            is_same = pc.equal(pc.utf8_trim(candidates, " \t\r\n\u00a0\u200b\ufeff"), cell).fill_null(
                not cell
            )
        else:
            is_same = pc.and_(candidates.is_null(), not cell)
        rows = rows[np.flatnonzero(is_same.to_numpy())]
        if not len(rows):
            break
    return np.zeros(0, dtype=int) if rows is None else rows


def _may_begin_like(cell: str, column: pa.ChunkedArray) -> NDArray[Any]:
    """Find the rows whose first byte is that of `cell`, or could be padding."""
    if column.type != pa.string():
        return np.flatnonzero(column.is_null().to_numpy())
    first = byte_at(column, 0)
    return np.flatnonzero((first <= ord(" ")) | (first > 127) | (first == ord(cell.encode()[:1] or b" ")))


def _ends_in_a_person(columns: Columns) -> bool:
    def cells(row: int) -> Iterator[str]:
        values = (column[row].as_py() for column in columns.values())
        return ("" if value is None else clean(str(value)) for value in values)

    return _is_like_a_person(cells(-1), _kind(next(cells(0))))


def _kind(cell: str) -> str:
    """Class a cell as empty, a number or id, a few words, or a remark."""
    if cell.lower() in EMPTY_WORDS:
        return "empty"
    if numeral(cell) or re.fullmatch(r"[^\s*]*\d\S*(?<!:)|\d[\d\s:./T+-]*([AP]M)?", cell):
        return "number"
    return "remark" if re.search(r"^[*#※]|:(\s|$)|(\s+\S+){4}", cell[:200]) else "words"


def _is_like_a_person(cells: Iterator[str], usual_kind: str) -> bool:
    """Return whether a row begins with the usual kind of cell, and has a number and something more."""
    first = next(cells)
    if _could_head_a_summary(first) or _kind(first) != usual_kind:
        return False
    return any(cells if usual_kind == "number" else map(numeral, cells))


def _count_people(columns: Columns, rows: "pd.Index[int]", name: str) -> int:
    """Count the rows before any closing notes, and refuse a row of totals or means."""
    text = (pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("") for column in columns.values())
    body = pd.DataFrame({index: pd.array(cells, dtype=TEXT) for index, cells in enumerate(text)}, rows)
    body = body.iloc[: len(body) - _count_notes(body)]
    first_cells = body.iloc[:, 0]
    count = _count_trailing(first_cells.tail(MOST_FOOTER_ROWS).map(_could_head_a_summary))
    people = body.iloc[: len(body) - count]
    if count and len(people) > 1:
        for row, cells in body.tail(count).iterrows():
            if evidence := _summary_evidence(cells, people):
                raise ReadError(
                    f"{name}, row {row} looks like a summary of the rows above, not a respondent: "
                    f"{evidence}. Delete the row. If it is a respondent, move it up."
                )
    _refuse_notes(body, name)
    return len(body)


def _refuse_notes(body: pd.DataFrame, name: str) -> None:
    """Refuse a row under the last clear person that has little in it, and a cell unlike its column."""
    tail = body.tail(PROOF_ROWS)
    rows = tail.to_numpy(dtype=object)
    usual_kind = _kind(body.iloc[:, 0].iloc[0])
    clear = (end for end in range(len(rows), 1, -1) if _is_like_a_person(iter(rows[end - 1]), usual_kind))
    end = next(clear, len(rows))
    kinds = cache(lambda index: set(map(_kind, rows[:end, index])))
    gaps = np.diff(tail.index) > 1
    for position, cells in enumerate(rows[end:], start=end):
        filled = {index: cell for index, cell in enumerate(cells) if cell}
        texts = {index: cell for index, cell in filled.items() if _kind(cell) in ("words", "remark")}
        # A person's words are often those of someone above.
        if not texts or any(says_no_answer(cell) or cell in rows[:end, at] for at, cell in texts.items()):
            continue
        has_number = any(_kind(cell) == "number" for cell in filled.values())
        most_cells = (len(cells) + 1) // 2 if has_number else len(cells) - 1
        begins_oddly = _kind(cells[0]) not in kinds(0)
        is_among_numbers = any(kinds(index) - {"empty"} == {"number"} for index in texts)
        is_set_off = gaps[position - 1] and not gaps[: end - 1].any() and not has_number
        is_sparse = len(filled) <= most_cells or _kind(cells[0]) == "remark"
        if is_sparse and (begins_oddly or is_among_numbers or is_set_off):
            raise ReadError(
                f"{name}, row {tail.index[position]} looks like a note under the table, not a respondent: "
                f"it has {texts[min(texts)][:60]!r}. Delete the notes. If it is a respondent, move it up."
            )


def _count_trailing(holds: "pd.Series[bool]") -> int:
    return int(np.cumprod(holds.to_numpy(dtype=bool)[::-1]).sum())


def _count_notes(body: pd.DataFrame) -> int:
    """Count the closing rows with only words in the first column, under ids or after an empty row."""
    tail = body.tail(min(MOST_FOOTER_ROWS, len(body) - 1))
    is_alone = (tail.iloc[:, 1:].to_numpy(dtype=object) == "").all(axis=1)
    count = _count_trailing(tail.iloc[:, 0].str.contains(r"[^\d\s.,]") & is_alone)
    if not count or body.shape[1] < 3:
        return 0
    first_cells = body.iloc[:, 0]
    start = len(body) - count
    above = first_cells.iloc[:start]
    gaps = np.diff(body.index) > 1
    are_ids = above.is_unique and above.str.fullmatch(r"[^\s:]*\d[^\s:]*").all()
    for position in range(start, len(body)):
        text = first_cells.iloc[position]
        is_set_off = gaps[position - 1] and not gaps[: start - 1].any()
        if re.search(r"[\s:]", text) and (are_ids or is_set_off) and (first_cells == text).sum() == 1:
            return len(body) - position
    return 0


def _could_head_a_summary(cell: str) -> bool:
    return not cell or _SUMMARY.fullmatch(cell) is not None


def _summary_evidence(cells: "pd.Series[str]", people: pd.DataFrame) -> str | None:
    """Say why a row looks like a summary, or return None.

    A word such as Total is enough among ids or numbers. Among names or answers, the row must also hold a
    column's sum or mean.
    """
    filled = cells[cells != ""]
    first_cells = people.iloc[:, 0]
    word = filled.iloc[0]
    has_word = _SUMMARY.fullmatch(word) and not (people[filled.index[0]] == word).any()
    if has_word and first_cells.str.contains(r"\d|^$").all():
        return f"it begins with {word!r}"
    if not has_word and (cells.iloc[0] or (first_cells == "").any()):
        return None
    for column, text in zip(filled.index, filled, strict=True):
        statistic = re.fullmatch(r"[0-9]+([.,][0-9]+)?", text) and _statistic_of(text, people[column])
        if statistic:
            return f"{text} is the {statistic} of its column"
    return None


def _statistic_of(text: str, column: "pd.Series[str]") -> str | None:
    """Return "sum" or "mean" if the cell is that statistic of the column."""
    whole, _, decimals = text.replace(",", ".").partition(".")
    value = float(f"{whole}.{decimals}")
    above = pd.to_numeric(column.str.replace(",", "."), errors="coerce").astype(float).dropna()
    if value > 2 * above.max() and np.isclose(value, above.sum(), rtol=1e-9):
        return "sum"
    rounding = 0.5 * 10 ** -min(len(decimals), 6)
    if decimals.strip("0") and (above != value).all() and abs(value - above.mean()) <= rounding:
        return "mean"
    return None
