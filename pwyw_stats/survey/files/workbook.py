"""Excel and OpenDocument workbooks."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pwyw_stats.errors import ReadError
from pwyw_stats.messages import listing, suggestion
from pwyw_stats.survey.files.archive import SheetLayout, cell_name, unpacked
from pwyw_stats.survey.files.body import body_sheet
from pwyw_stats.survey.files.header import find_header, top_rows
from pwyw_stats.survey.files.sheet import ReadOptions, Sheet, header_key


def open_workbook(path: Path, options: ReadOptions, expected: Collection[str]) -> Sheet:
    source, layouts = unpacked(path)
    with CalamineWorkbook.from_object(source) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        if options.sheet is not None and options.sheet not in names:
            raise ReadError(
                f"{path.name} has no sheet {options.sheet!r}, only {listing(names)}."
                + suggestion(str(options.sheet), names)
            )
        where = {name: path.name if len(names) == 1 else f"{path.name}, sheet {name}" for name in names}
        grids = {}
        for name in [options.sheet] if options.sheet else names:
            layouts.get(name, SheetLayout()).require_compact(where[name])
            grids[name] = book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
    hidden = {sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible}
    tables = [name for name, grid in grids.items() if grid.height > 1 and grid.width > 1]
    tables = tables or [name for name in grids if grids[name].height] or list(grids)[:1]
    keys = set(map(header_key, expected))
    fitting = [name for name in tables if len(tables) == 1 or not keys or _has_most(grids[name], keys)]
    fitting = [name for name in fitting if name not in hidden] or fitting
    if len(fitting) != 1:
        raise ReadError(
            f"{path.name} has several sheets: {listing(map(repr, fitting or tables))}. "
            'Choose one with sheet="name" (--sheet for a command).'
        )
    (name,) = fitting
    layout = layouts.get(name, SheetLayout())
    if path.suffix.lower() != ".ods":
        layout.merged = grids[name].merged_cell_ranges
    cells = grids[name].to_python(skip_empty_area=False, empty_as_none=True)
    return _sheet(cells, layout, where[name], options)


def _has_most(grid: CalamineSheet, keys: set[str]) -> bool:
    """Return whether one of a sheet's first rows holds most of the expected headers."""
    rows = top_rows(_as_text(grid.to_python(nrows=30)))
    return any(2 * len(keys & set(map(header_key, row.cells))) > len(keys) for row in rows)


def _sheet(grid: list[list[Any]], layout: SheetLayout, name: str, options: ReadOptions) -> Sheet:
    merged = [
        (start, end) for start, end in layout.merged if start[0] < len(grid) and start[1] < len(grid[0])
    ]
    for (first_row, left), (last_row, _) in merged:
        for row in grid[first_row : last_row + 1]:
            row[left] = grid[first_row][left]
    header = find_header(_as_text(grid), name, options.header)
    first = next(index for index, title in enumerate(header.names) if title)
    for (first_row, left), (last_row, right) in merged:
        # A title or a note is merged across the table for its looks only.
        for row in grid[first_row : last_row + 1] if first_row >= header.last_row and left > first else ():
            row[left : right + 1] = [row[left]] * len(row[left : right + 1])

    body = grid[header.last_row :]
    rows = [index for index, row in enumerate(body) if row.count(None) < len(row)]
    columns = list(zip(*(body[index] for index in rows), strict=True)) or [()] * len(header.names)
    arrays = [
        _array(cells, options.decimal_of(title) or ".")
        for cells, title in zip(columns, header.names, strict=True)
    ]
    faults = {
        column: f"{name}: the formula in {cell_name((row, column))} (column {header.names[column]}) has no "
        "saved value. Open the workbook in a spreadsheet program and save it."
        for column, row in layout.unsaved.items()
        if column < len(columns) and row >= header.row.number - 1
    }
    by_index = {index: pa.chunked_array([array]) for index, array in enumerate(arrays)}
    row_numbers = pd.Index(np.array(rows, np.int64) + header.last_row + 1)
    return body_sheet(name, header, by_index, row_numbers, options, faults=faults)


def _as_text(grid: list[list[Any]]) -> Iterator[list[str]]:
    return (list(map(_shown, row)) if any(row) else [] for row in grid)


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    return "" if cell is None else str(cell)


def _array(cells: Sequence[Any], mark: str) -> pa.Array:
    """Return an array of numbers if all the cells are numbers, or else of text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int, float}:
        return pa.array(cells, pa.float64())
    return pa.array(cells if kinds == {str} else [_unambiguous(cell, mark) for cell in cells], pa.string())


def _unambiguous(cell: object, mark: str) -> str | None:
    """Write a cell as text. The number 5.125 becomes 5.1250, so that it cannot be read as thousands."""
    if isinstance(cell, float):
        return re.sub(r"^-?[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", _shown(cell)).replace(".", mark)
    return _shown(cell) or None
