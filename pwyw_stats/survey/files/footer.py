"""What people add under the last respondent: notes, which are left out, and totals, which are refused."""

import re

import numpy as np
import pandas as pd

from pwyw_stats.errors import ReadError

_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?"
    r"|count|n|sd|st(an)?d\w*\.? ?dev\w*"
    r"|합계|총계|총합|소계|계|평균|중앙값|표준 ?편차|최[대소댓솟]값?|summe|gesamt|mittelwert)[:. ]*(\(.*\))?",
    re.IGNORECASE,
)
_MOST_FOOTER_ROWS = 20


def without_footer(body: pd.DataFrame, name: str) -> pd.DataFrame:
    """`body` holds text, has no empty rows, and is indexed by spreadsheet row."""
    body = body.iloc[: len(body) - _count_notes(body)]
    first_cells = body.iloc[:, 0]
    count = _last_run(first_cells.tail(_MOST_FOOTER_ROWS).map(_could_head_a_summary))
    people = body.iloc[: len(body) - count]
    if count and len(people) > 1:
        for row, cells in body.tail(count).iterrows():
            if evidence := _summary_evidence(cells, people):
                raise ReadError(
                    f"{name}, row {row} looks like a summary of the rows above, not a person: {evidence}. "
                    "Delete the row, or move it up if it is a person."
                )
    return body


def _last_run(holds: "pd.Series[bool]") -> int:
    return int(np.cumprod(holds.to_numpy(dtype=bool)[::-1]).sum())


def _count_notes(body: pd.DataFrame) -> int:
    """Rows with only words in the first column, under a column of ids or set off by an empty row."""
    tail = body.tail(min(_MOST_FOOTER_ROWS, len(body) - 1))
    count = _last_run(tail.iloc[:, 0].str.contains(r"[^\d\s.,]") & (tail.iloc[:, 1:] == "").all(axis=1))
    if not count or body.shape[1] < 3:
        return 0
    first_cells, start = body.iloc[:, 0], len(body) - count
    above, gaps = first_cells.iloc[:start], np.diff(body.index) > 1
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
    """A word such as Total among ids or numbers. Among names or answers, only the figures can tell."""
    filled, first_cells = cells[cells != ""], people.iloc[:, 0]
    word = filled.iloc[0]
    has_word = _SUMMARY.fullmatch(word) and not (people[filled.index[0]] == word).any()
    if has_word and first_cells.str.contains(r"\d|^$").all():
        return f"it begins with {word!r}"
    if not has_word and (cells.iloc[0] or (first_cells == "").any()):
        return None
    for column, text in zip(filled.index, filled, strict=True):
        if re.fullmatch(r"\d+([.,]\d+)?", text) and (kind := _figure_of(text, people[column])):
            return f"{text} is the {kind} of its column"
    return None


def _figure_of(text: str, column: "pd.Series[str]") -> str | None:
    whole, _, decimals = text.replace(",", ".").partition(".")
    figure = float(f"{whole}.{decimals}")
    above = pd.to_numeric(column.str.replace(",", "."), errors="coerce").astype(float).dropna()
    if figure > 2 * above.max() and np.isclose(figure, above.sum(), rtol=1e-9):
        return "sum"
    rounding = 0.5 * 10 ** -min(len(decimals), 6)
    if decimals.strip("0") and (above != figure).all() and abs(figure - above.mean()) <= rounding:
        return "mean"
    return None
