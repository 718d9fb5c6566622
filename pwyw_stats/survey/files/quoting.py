"""Telling the quotation marks that enclose a cell from those that a person typed."""

import re
from bisect import bisect_left

import pyarrow.compute as pc

from pwyw_stats.errors import ReadError
from pwyw_stats.numerals import numeral
from pwyw_stats.survey.files.text import Text
from pwyw_stats.threads import in_threads


def is_plainly_quoted(content: Text, delimiter: str, width: int) -> bool:
    """Return whether every quoted cell is well formed, and none could hide a row of this `width`."""
    if not content.has_quotes:
        return True
    mark = rf"\x{ord(delimiter):02x}"
    text = rf'(?:[^"{mark}]|"")*'
    few_delimiters = rf"{text}(?:{mark}{text}){{0,{min(max(width - 2, 0), 30)}}}"
    quoted = text if delimiter == "\t" else rf'(?:[^"\r\n]|"")*|{few_delimiters}'
    cell = rf'(?:"(?:{quoted})"| *(?:[^" {mark}\r\n][^{mark}\r\n]*)?)'
    whole = rf"\A{cell}(?:[{mark}\r\n]{cell})*\z"
    matches = in_threads(lambda block: pc.match_substring_regex(block.as_one_cell(), whole), content.blocks())
    return all(match.true_count for match in matches)


def with_strays_quoted(content: Text, delimiter: str, width: int, name: str) -> Text:
    """Quote the cells of a tab file that only begin with a quotation mark, which many programs leave bare.

    Other delimiters occur in answers, so there a pair of marks that seems to enclose people is refused.
    """
    text = str(content)
    ends = re.escape(delimiter) + r"\r\n"
    opening = re.compile(rf'(?<![^{ends}]) *("[^{ends}]*)')
    enclosed = re.compile(rf'"[^"]*(?:""[^"]*)*"(?![^{ends}])')
    breaks = [-1, *(ending.start() for ending in re.finditer(r"[\r\n]", text)), len(text)]
    pieces, copied, position = [], 0, 0
    while bare := opening.search(text, position):
        cell = enclosed.match(text, bare.start(1))
        rows = _hidden_rows(cell, breaks, delimiter, width) if cell else []
        if delimiter == "\t" and (rows or not cell):
            pieces += [text[copied : bare.start()], '"', bare[1].replace('"', '""'), '"']
            position = copied = bare.end()
        elif len(rows) > 1 and any(all(map(numeral, column)) for column in zip(*rows, strict=False)):
            line = len(re.findall(r"\r\n?|\n", text[: bare.start()])) + 1
            raise ReadError(
                f"{name}, line {line}: a quotation mark opens a cell whose {len(rows)} lines look like rows "
                "of the table. If the mark is a typo, delete it. Otherwise remove the cell's line breaks."
            )
        else:
            position = (cell or bare).end()
    return Text.in_memory("".join([*pieces, text[copied:]]))


def _hidden_rows(cell: re.Match[str], breaks: list[int], delimiter: str, width: int) -> list[list[str]]:
    """Split the lines that a quoted cell touches, if the first and the last are whole rows by themselves."""
    if delimiter not in cell[0]:
        return []
    start = breaks[bisect_left(breaks, cell.start()) - 1] + 1
    end = breaks[bisect_left(breaks, cell.end())]
    rows = [line.split(delimiter) for line in re.split(r"[\r\n]+", cell.string[start:end])]
    return rows if len(rows[0]) == len(rows[-1]) == width else []
