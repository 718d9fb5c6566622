"""What people add under the last respondent: notes, which are left out, and totals, which are refused."""

import re

import numpy as np
import pandas as pd

from pwyw_stats.errors import ReadError

_SUMMARY = re.compile(
    r"(grand |sub)?totals?|sum|mean|average|avg|median|minimum|maximum|st(an)?d\w*\.? ?dev\w*"
    r"|합계|총계|총합|소계|평균|중앙값|표준 ?편차|최[대소댓솟]값?|summe|gesamt|mittelwert"
)
# These may be a name or a state, so they count in the very last row only.
_MAYBE_SUMMARY = re.compile("min|max|count|sd|계")
_MOST_FOOTER_ROWS = 20


def without_footer(body: pd.DataFrame, name: str) -> pd.DataFrame:
    """`body` holds text, has no empty rows, and is indexed by spreadsheet row."""
    body = body.iloc[: len(body) - _count_notes(body)]
    if len(body) > 2 and (found := _summary_word(body) or _summary_figure(body)):
        row, evidence = found
        raise ReadError(
            f"{name}, row {row} looks like a summary of the rows above, not a person: {evidence}. "
            "Delete the row, or move it to the top if it is a person."
        )
    return body


def _count_notes(body: pd.DataFrame) -> int:
    """Words alone in the first column. Where that column holds names, an empty row must set them off."""
    tail = body.tail(min(_MOST_FOOTER_ROWS, len(body) - 1))
    is_lone_text = tail.iloc[:, 0].str.contains(r"[^\d\s.,]") & (tail.iloc[:, 1:] == "").all(axis=1)
    count = int(np.cumprod(is_lone_text.to_numpy(dtype=bool)[::-1]).sum())
    if not count or body.shape[1] < 3:
        return 0
    first_column = body.iloc[:, 0]
    for position in range(len(body) - count, len(body)):
        is_set_off = body.index[position] > body.index[position - 1] + 1
        if re.search(r"[\s:]", first_column.iloc[position]) and (
            is_set_off or not first_column.iloc[: len(body) - count].str.contains(r"[\s:]").any()
        ):
            return len(body) - position
    return 0


def _summary_word(body: pd.DataFrame) -> tuple[int, str] | None:
    """A late row whose first cell is such a word, and no answer that others gave too."""
    tail = body.tail(min(_MOST_FOOTER_ROWS, len(body) // 2))
    for row, cells in zip(tail.index, tail.to_numpy(dtype=object), strict=True):
        position = int((cells != "").argmax())
        word = cells[position].casefold().rstrip(":. ")
        is_summary = _SUMMARY.fullmatch(word) or (row == tail.index[-1] and _MAYBE_SUMMARY.fullmatch(word))
        if is_summary and (body.iloc[:, position] == cells[position]).sum() == 1:
            return row, f"it begins with {cells[position]!r}"
    return None


def _summary_figure(body: pd.DataFrame) -> tuple[int, str] | None:
    """A column's own sum or mean, in a last row that lacks the id which all others have."""
    last = body.iloc[-1]
    if last.iloc[0] or (body.iloc[:-1, 0] == "").any():
        return None
    for column in last.index[last != ""]:
        text = body[column].str.replace(",", ".")
        numbers = pd.to_numeric(text, errors="coerce").astype(float)
        figure, above = numbers.iloc[-1], numbers.iloc[:-1].dropna()
        if figure > 2 * above.max() and np.isclose(figure, above.sum(), rtol=1e-9):
            return body.index[-1], f"{last[column]} is the sum of its column"
        decimals = min(len(text.iloc[-1].partition(".")[2]), 6)
        if decimals and (above != figure).all() and abs(figure - above.mean()) <= 0.5 * 10**-decimals:
            return body.index[-1], f"{last[column]} is the mean of its column"
    return None
