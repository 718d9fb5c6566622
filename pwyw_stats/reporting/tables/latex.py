"""A table as booktabs LaTeX. One that outgrows a page goes on in further floats under the same number."""

import re
from collections.abc import Iterator
from dataclasses import replace

from pwyw_stats.errors import OptionError
from pwyw_stats.reporting.tables.description import (
    HEADING_WIDTH,
    LABEL_WIDTH,
    Block,
    Cell,
    Description,
    text_width,
    wrapped,
)
from pwyw_stats.reporting.tables.latex_text import escape, has_hangul

# What a page with one-inch margins holds, in digits and lines, at each size.
_SIZES = (("small", 96, 50), ("footnotesize", 106, 58), ("scriptsize", 116, 70))
_NOTE_LINE = 110


def floats(table: Description) -> str:
    if not re.fullmatch(r"[\w:.\-/]*", table.label):
        raise OptionError(f"A LaTeX label may hold letters, digits and : . - / _ only, not {table.label!r}.")
    is_narrow = table.label_width() + sum(table.column_widths()) < 55
    splits = {
        size: [page for panel in table.panels(width) for page in _pages(panel, lines)]
        for size, width, lines in _SIZES
    }
    size, parts = min(splits.items(), key=lambda split: len(split[1]))
    body = "\n".join(_float(part, size, 9 if is_narrow else 3, is_first=part is parts[0]) for part in parts)
    needs = r"\usepackage{booktabs}" + (r" and \usepackage{kotex}, with xelatex" if has_hangul(body) else "")
    return f"% Needs {needs}\n{body}"


def document(table: Description) -> str:
    body = floats(table)
    preamble = [r"\documentclass{article}", r"\usepackage[margin=1in]{geometry}", r"\usepackage{booktabs}"]
    if has_hangul(body):
        preamble.append(r"\usepackage{kotex}")
    return "\n".join([*preamble, r"\begin{document}", body, r"\end{document}", ""])


def _lines(table: Description) -> int:
    rows = sum(1 + text_width(row.label) // (LABEL_WIDTH + 1) for row in table.rows)
    return rows + 2 * len(table.blocks) + sum(1 + len(note) // _NOTE_LINE for note in table.footer)


def _pages(table: Description, most_lines: int) -> Iterator[Description]:
    """Break between blocks where that is enough, and never between an estimate and its error."""
    if _lines(table) <= most_lines:
        yield table
        return
    pieces = []
    for block in table.blocks:
        starts = [0]
        for position, row in enumerate(block.rows):
            piece = Block("", block.rows[starts[-1] : position + 2])
            if (
                row.label
                and position > starts[-1]
                and _lines(replace(table, blocks=(piece,), notes=())) > most_lines
            ):
                starts.append(position)
        pieces += [
            Block(block.title, block.rows[a:b]) for a, b in zip(starts, [*starts[1:], None], strict=True)
        ]
    page: tuple[Block, ...] = ()
    for piece in pieces:
        notes = table.notes if piece is pieces[-1] else ()
        if page and _lines(replace(table, blocks=(*page, piece), notes=notes)) > most_lines:
            yield replace(table, blocks=page, notes=())
            page = ()
        page += (piece,)
    yield replace(table, blocks=page)


def _float(table: Description, size: str, gap: int, is_first: bool) -> str:
    lines = [r"\begin{table}[htbp]"]
    if (table.caption or table.label) and is_first:
        lines.append(
            rf"\caption{{{escape(table.caption)}}}" + (rf"\label{{{table.label}}}" if table.label else "")
        )
    elif table.caption or table.label:
        lines.append(r"{\centering\tablename~\thetable{} (continued)\par}")
    # The box is measured so that the notes can be as wide as the table, without threeparttable.
    lines += [rf"\smallskip\{size}\setlength{{\tabcolsep}}{{{gap}pt}}", r"\sbox0{%", *_tabular(table), "}%"]
    lines.append(r"\edef\pwywwidth{\ifdim\wd0<0.55\linewidth 0.55\linewidth\else\the\wd0\fi}%")
    lines.append(r"\noindent\makebox[\linewidth]{\usebox0}\par\smallskip")
    if table.footer:
        notes = "\\par\n".join(map(escape, table.footer))
        lines.append(
            rf"\noindent\makebox[\linewidth]{{\parbox{{\pwywwidth}}{{\scriptsize\raggedright {notes}}}}}"
        )
    return "\n".join([*lines, r"\end{table}", ""])


def _tabular(table: Description) -> Iterator[str]:
    suffixes = table.suffix_widths()
    columns = "".join(rf"r@{{\hspace{{{0.5 * room + 1:g}em}}}}" if room else "r" for room in suffixes)
    yield rf"\begin{{tabular}}{{l{columns}}}"
    yield r"\toprule"
    if any(group.title for group in table.groups):
        widths = table.column_widths()
        titles = (
            rf"\multicolumn{{{len(group.headings)}}}{{c}}{{{_stacked(group.title, sum(widths[span]), 'c')}}}"
            for group, span in table.spans()
        )
        yield " & ".join(["", *titles]) + r" \\"
        yield "".join(
            rf"\cmidrule(lr){{{span.start + 2}-{span.stop + 1}}}"
            for group, span in table.spans()
            if group.title
        )
    yield " & ".join(["", *(_stacked(heading, HEADING_WIDTH, "r") for heading in table.headings)]) + r" \\"
    for block in table.blocks:
        yield r"\midrule"
        if block.title:
            yield rf"\multicolumn{{{len(suffixes) + 1}}}{{l}}{{\itshape {_stacked(block.title, 80, 'l')}}} \\"
        for row in block.rows:
            label = _stacked(row.label, LABEL_WIDTH, "l")
            yield (
                " & ".join([("{}" if label.startswith("(") else "") + label, *map(_cell, row.cells)]) + r" \\"
            )
    yield r"\bottomrule"
    yield r"\end{tabular}%"


def _stacked(text: str, width: float, alignment: str) -> str:
    lines = wrapped(text, width)
    if len(lines) < 2:
        return escape(text)
    return (
        rf"\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}" + r"\\".join(map(escape, lines)) + r"\end{tabular}"
    )


def _cell(cell: Cell) -> str:
    suffix = f"$^{{{cell.suffix}}}$" if set(cell.suffix) == {"*"} else escape(cell.suffix)
    return escape(cell.text) + (rf"\rlap{{{suffix}}}" if suffix else "")
