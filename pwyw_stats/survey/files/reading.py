"""Opening a data file of any supported kind."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.errors import OptionError, PwywError, ReadError
from pwyw_stats.models.formulas.formula import parse_formula
from pwyw_stats.provenance import ORIGIN_COLUMN
from pwyw_stats.survey.files import formats
from pwyw_stats.survey.files.numbers import EMPTY_WORDS, Decimal, integers_if_whole, parse_numbers
from pwyw_stats.survey.files.sheet import Sheet, matching_headers
from pwyw_stats.survey.files.value_labels import NonAnswerRule, coded_frame
from pwyw_stats.wording import listing, require_choice, suggestion

MOST_BYTES = 2 * 1024**3
_DELIMITED = (".csv", ".tsv", ".txt", ".tab")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_LABELLED = (".sav", ".zsav", ".dta")
SUFFIXES = (*_DELIMITED, *_WORKBOOKS, *_LABELLED, ".parquet")


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: Decimal | None = None,
    non_answers: NonAnswerRule | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, SPSS, Stata or Parquet file, keeping its answer codes.

    Parameters
    ----------
    sheet
        The sheet of a workbook that has several.
    decimal
        ``"."`` or ``","``, for a file whose own numbers leave it open.
    non_answers
        For codes that an SPSS or Stata file labels like "Refused" without declaring them missing: make them
        ``"missing"``, ``"keep"`` them, or list the columns to blank them in. Required if there are any.
    """
    opened = open_sheet(Path(path), sheet=sheet, decimal=decimal)
    return _typed_frame(opened, non_answers).reset_index(drop=True)


def read_for_formulas(
    path: Path,
    formulas: Iterable[str],
    others: Iterable[str],
    *,
    sheet: str | None = None,
    decimal: Decimal | None = None,
    non_answers: NonAnswerRule | None = None,
) -> pd.DataFrame:
    """The columns that some formulas read, and `others`, spelt as asked and indexed by spreadsheet row."""
    names = [
        name
        for formula in map(parse_formula, formulas)
        for name in formula.response.columns + formula.columns
    ]
    names += others
    opened = open_sheet(path, sheet=sheet, decimal=decimal, expected=names)
    headers = {}
    for name in (*names, ORIGIN_COLUMN):
        found = matching_headers(name, opened.cells.columns)
        if len(found) == 1:
            headers[name] = found[0]
        elif found:
            raise ReadError(f"In {opened.name}, {name!r} could be {listing(map(repr, found))}.")
        elif name != ORIGIN_COLUMN:
            raise ReadError(f"{opened.name} has no column {name!r}.{suggestion(name, opened.cells.columns)}")
    mark = opened.decimal(opened.cells.columns)
    cells = pd.DataFrame({name: opened.cells[header] for name, header in headers.items()})
    labels = {name: opened.value_labels.get(header, {}) for name, header in headers.items()}
    return _typed_frame(replace(opened, cells=cells, stated_decimal=mark, value_labels=labels), non_answers)


def open_sheet(
    path: Path, *, sheet: str | None = None, decimal: Decimal | None = None, expected: Collection[str] = ()
) -> Sheet:
    suffix = path.suffix.lower()
    require_choice("decimal", decimal, [".", ",", None])
    if not path.is_file():
        raise ReadError(f"There is no file {path}.")
    if suffix not in SUFFIXES:
        raise ReadError(f"Cannot read {path.name}: the known endings are {listing(SUFFIXES, 20)}.")
    if sheet is not None and suffix not in _WORKBOOKS:
        raise OptionError(f"sheet applies to workbooks, not to {path.name}.")
    if decimal is not None and suffix not in _DELIMITED + _WORKBOOKS:
        raise OptionError(f"decimal applies to text files and workbooks, not to {path.name}.")
    if path.stat().st_size > MOST_BYTES:
        raise ReadError(f"{path.name} is larger than the limit of {MOST_BYTES // 1024**3} GiB.")
    try:
        if suffix in _DELIMITED:
            return formats.open_delimited(path, decimal)
        if suffix in _WORKBOOKS:
            return formats.open_workbook(path, sheet, expected, decimal)
        return formats.open_labelled(path) if suffix in _LABELLED else formats.open_parquet(path)
    except PwywError:
        raise
    except Exception as error:  # Each format's library has its own classes for a damaged file.
        raise ReadError(f"Cannot read {path.name} as a {suffix} file: {error}") from error


def _typed_frame(sheet: Sheet, non_answers: NonAnswerRule | None) -> pd.DataFrame:
    """Make numbers of every column that holds nothing else."""
    if non_answers is not None and not sheet.name.lower().endswith(_LABELLED):
        raise OptionError(f"non_answers applies to SPSS and Stata files, not to {sheet.name}.")
    if sheet.typed:
        return coded_frame(sheet, non_answers)
    decimal = sheet.decimal(sheet.cells.columns)
    return pd.DataFrame({name: _typed(sheet.cells[name], decimal) for name in sheet.cells.columns})


def _typed(text: "pd.Series[str]", decimal: Decimal) -> "pd.Series[Any]":
    numbers = parse_numbers(text, decimal)
    gaps = np.isnan(numbers)
    # Leading zeros and more digits than a float holds are the marks of an id.
    is_id = text.str.fullmatch(r"(0\d+|\d{16,})").any()
    if not is_id and text[gaps].str.lower().isin(EMPTY_WORDS).all():
        return pd.Series(integers_if_whole(numbers), index=text.index)
    words = text.mask(text.isin(["", "NA"]))
    if words.dropna().str.lower().isin(["true", "false"]).all():
        return words.str.lower().eq("true").astype("boolean" if words.hasnans else bool)
    return pd.Series(words.to_numpy(dtype=object, na_value=np.nan), index=text.index)
