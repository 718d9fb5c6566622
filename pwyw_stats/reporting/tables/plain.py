"""A table as text for a terminal."""

import textwrap

from pwyw_stats.reporting.tables.description import Description, text_width


def text(table: Description) -> str:
    suffixes = table.suffix_widths()
    heading = ["", *(name + " " * room for name, room in zip(table.headings, suffixes, strict=True))]
    blocks = [
        [
            [
                row.label,
                *(
                    cell.text + cell.suffix.ljust(room)
                    for cell, room in zip(row.cells, suffixes, strict=True)
                ),
            ]
            for row in block.rows
        ]
        for block in table.blocks
    ]
    widths = [
        max(map(text_width, column)) + 2
        for column in zip(heading, *(row for rows in blocks for row in rows), strict=True)
    ]

    def line(cells: list[str], room: list[int]) -> str:
        gaps = [" " * (width - text_width(cell)) for cell, width in zip(cells, room, strict=True)]
        return (cells[0] + gaps[0] + "".join(map(str.__add__, gaps[1:], cells[1:]))).rstrip()

    rule = "-" * sum(widths)
    lines = ([table.caption] if table.caption else []) + [rule]
    if any(group.title for group in table.groups):
        titles = (group.title.center(sum(widths[1:][span])) for group, span in table.spans())
        lines.append((" " * widths[0] + "".join(titles)).rstrip())
    lines.append(line(heading, widths))
    for block, rows in zip(table.blocks, blocks, strict=True):
        lines += [rule, *([block.title] if block.title else []), *(line(row, widths) for row in rows)]
    lines += [rule, *(textwrap.fill(note, max(len(rule), 60)) for note in table.footer)]
    return "\n".join(lines)
