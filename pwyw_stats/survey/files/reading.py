"""Opening a data file of any supported kind."""

import os
import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from pwyw_stats.errors import OptionError, PwywError, ReadError, UnsettledColumnWarning
from pwyw_stats.messages import listing, require_choice, require_kind, suggestion
from pwyw_stats.models.formulas.formula import require_whole_names
from pwyw_stats.models.samples.codes import REAL_VALUES
from pwyw_stats.models.samples.file_labels import UNCHECKED_LABELS, FileLabels
from pwyw_stats.numerals import AmbiguousNumberError
from pwyw_stats.progress import working
from pwyw_stats.provenance import ORIGIN_COLUMN, SYNTHETIC, is_synthetic
from pwyw_stats.survey.files.archive import MOST_BYTES
from pwyw_stats.survey.files.delimited import open_delimited
from pwyw_stats.survey.files.missing import (
    MissingRule,
    codes_by_column,
    named_columns,
    text_without,
    values_without,
)
from pwyw_stats.survey.files.numbers import typed
from pwyw_stats.survey.files.sheet import DecimalRule, HeaderRule, ReadOptions, Sheet, matching_headers
from pwyw_stats.survey.files.typed import open_labelled, open_parquet
from pwyw_stats.survey.files.unsettled import Unsettled
from pwyw_stats.survey.files.value_labels import NonAnswerRule, bare_label, settled
from pwyw_stats.survey.files.workbook import open_workbook
from pwyw_stats.threads import in_threads

_DELIMITED = (".csv", ".tsv", ".txt", ".tab")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_LABELLED = (".sav", ".zsav", ".dta")
SUFFIXES = (*_DELIMITED, *_WORKBOOKS, *_LABELLED, ".parquet")
_APPLIES_TO = {
    "sheet": (_WORKBOOKS, "workbooks"),
    "decimal": (_DELIMITED + _WORKBOOKS, "text files and workbooks"),
    "header": (_DELIMITED + _WORKBOOKS, "text files and workbooks"),
    "encoding": (_DELIMITED + _LABELLED, "text, SPSS and Stata files"),
}


def read(
    path: str | os.PathLike[str],
    *,
    missing: MissingRule | None = None,
    header: HeaderRule = "auto",
    sheet: str | None = None,
    decimal: DecimalRule | None = None,
    encoding: str | None = None,
    non_answers: NonAnswerRule | None = None,
    labels: bool = True,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, ODS, SPSS, Stata or Parquet file, keeping its answer codes.

    Parameters
    ----------
    path : str or Path
        The data file. Its ending, such as ``.sav``, gives its format.
    missing : list or dict, optional
        The codes that mean no answer, such as ``[-99, "refused"]``. They become missing values in every
        column. A dict gives a list for each column, as in ``{"age": [999], "*": [-99]}``, where ``"*"``
        stands for every column.
    header : int or None, default "auto"
        The row that holds the names of the columns. The first row is 1, as in a spreadsheet (pandas calls
        it 0). Pass None if the file has no names, and the columns are called ``column_1``, ``column_2``,
        and so on. By default the row is detected.
    sheet : str, optional
        The sheet to read, if the workbook has several.
    decimal : {".", ","} or dict, optional
        The decimal mark of the columns whose numbers are ambiguous. A dict gives a mark for each column.
    encoding : str, optional
        The encoding of a text, SPSS or Stata file, such as ``"shift_jis"``. By default it is detected.
    non_answers : {"missing", "keep"} or list of str, optional
        What to do with codes that an SPSS or Stata file labels as "Refused" or the like, but does not
        declare missing. "missing" makes them missing values, and a list does so in those columns only.
        "keep" takes them as answers. For a file of any format, "keep" also declares that every number is
        real, so that no model refuses a 999 or -99.
    labels : bool, default True
        Keep the variable labels and value labels of an SPSS or Stata file, and the questions of a Qualtrics
        export. Tables and plots then show them in place of the names and codes.

    Returns
    -------
    DataFrame
        It has one row for each respondent. A column is numeric if it holds only numbers.

    Raises
    ------
    ReadError
        The file cannot be read as a table.

    See Also
    --------
    prepare : Checks a file against a study.

    Notes
    -----
    If a column can be read in more than one way, `read` does not guess. A warning names the column, and any
    use of the column raises `ReadError` until you pass the option that the message names.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pwyw_stats as pw
    >>> _ = Path("offers.csv").write_text('''id;paid
    ... 1;12,50
    ... 2;1.200,00
    ... ''')
    >>> pw.read("offers.csv")
       id    paid
    0   1    12.5
    1   2  1200.0
    """
    require_kind("labels", labels, bool, "True or False")
    require_kind("path", path, str | os.PathLike, "a file's name")
    with working("Reading"):
        opened = open_sheet(Path(path), ReadOptions(sheet, decimal, encoding, header))
        frame, faults = _typed_frame(opened, codes_by_column(missing, opened.headers), non_answers)
    frame.index = pd.RangeIndex(len(frame))
    if labels:
        _attach_labels(frame, opened, {name: name for name in frame.columns})
    for name, fault in faults.items():
        frame[name] = Unsettled.of(frame[name], fault)
    if faults:
        message = f"These columns cannot be used yet: {listing(faults, 40)}. {next(iter(faults.values()))}"
        warnings.warn(message, UnsettledColumnWarning, stacklevel=2)
    if ORIGIN_COLUMN not in faults and is_synthetic(frame):
        # pandas passes attrs on to single columns, which have no data_origin beside them.
        frame.attrs[SYNTHETIC] = True
    return _with_kept_codes(frame, non_answers)


def read_columns(
    path: Path,
    names: Collection[str],
    formulas: Collection[str] = (),
    *,
    missing: MissingRule | None = None,
    non_answers: NonAnswerRule | None = None,
    labels: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Read only the named columns, spelt as in `names` and indexed by spreadsheet row."""
    opened = open_sheet(path, ReadOptions(**options), names, [*names, *named_columns(missing)])
    known = opened.headers
    codes = codes_by_column(missing, known)
    for formula in formulas:
        require_whole_names(formula, known)
    headers = {}
    for name in (*names, ORIGIN_COLUMN):
        matches = matching_headers(name, known)
        if len(matches) == 1:
            headers[name] = matches[0]
        elif matches:
            raise ReadError(
                f"In {opened.name}, {name!r} could be {listing(map(repr, matches))}. Use the exact name."
            )
        elif name != ORIGIN_COLUMN:
            advice = suggestion(name, known) or _header_advice(path, known)
            raise ReadError(f"{opened.name} has no column {name!r}.{advice}")
    for header in set(known) - set(headers.values()):
        del opened.columns[header]
    frame, faults = _typed_frame(opened, codes, non_answers)
    pa.default_memory_pool().release_unused()
    if stopping := [faults[header] for header in dict.fromkeys(headers.values()) if header in faults]:
        raise ReadError("\n".join(stopping))
    frame = pd.DataFrame({name: frame[header] for name, header in headers.items()}, copy=False)
    if labels:
        _attach_labels(frame, opened, headers)
    return _with_kept_codes(frame, non_answers)


def _header_advice(path: Path, known: Collection[str]) -> str:
    if path.suffix.lower() not in _APPLIES_TO["header"][0]:
        return ""
    return (
        f" Its columns were read as {listing(known)}. If the names are in another row, pass --header with "
        "the number of that row. If the file has no names, pass --header none."
    )


def _attach_labels(frame: pd.DataFrame, sheet: Sheet, headers: Mapping[str, str]) -> None:
    """Record the file's labels in the frame. `headers` gives the name that each column has in the file."""
    variables = {name: sheet.variable_labels.get(header, "") for name, header in headers.items()}
    values = {
        name: {code: bare_label(code, label) for code, label in sheet.value_labels.get(header, {}).items()}
        for name, header in headers.items()
    }
    if any(variables.values()) or any(values.values()):
        frame.attrs[UNCHECKED_LABELS] = FileLabels(frame, variables, values)


def _with_kept_codes(frame: pd.DataFrame, non_answers: NonAnswerRule | None) -> pd.DataFrame:
    if non_answers == "keep":
        frame.attrs[REAL_VALUES] = True
    return frame


def open_sheet(
    path: Path, options: ReadOptions, expected: Collection[str] = (), only: Collection[str] = ()
) -> Sheet:
    """Open a file of any supported kind as a table.

    The `expected` columns tell a workbook's sheets apart. If `only` names some columns, the others may be
    left unread.
    """
    suffix = path.suffix.lower()
    by_column = options.decimal if isinstance(options.decimal, Mapping) else {}
    for mark in by_column.values() if by_column else [options.decimal]:
        require_choice("decimal", mark, [".", ",", None])
    _require_header_rule(options.header)
    only = [*only, *by_column] if only else []
    try:
        "".encode("utf-8" if options.encoding is None else options.encoding)
    except (LookupError, TypeError, ValueError):
        raise OptionError(f"encoding must be a name such as 'shift_jis', not {options.encoding!r}.") from None
    try:
        if not path.is_file():
            raise ReadError(f"There is no file {path}.")
        if suffix not in SUFFIXES:
            raise ReadError(f"Cannot read {path.name}: the known endings are {listing(SUFFIXES, 20)}.")
        for option, (suffixes, kinds) in _APPLIES_TO.items():
            if getattr(options, option) != ReadOptions._field_defaults[option] and suffix not in suffixes:
                raise OptionError(f"{option} applies to {kinds}, not to {path.name}.")
        if path.stat().st_size > MOST_BYTES:
            raise ReadError(f"{path.name} is larger than the limit of {MOST_BYTES // 1024**3} GiB.")
        if suffix in _DELIMITED:
            sheet = open_delimited(path, options, only)
        elif suffix in _WORKBOOKS:
            sheet = open_workbook(path, options, expected)
        elif suffix in _LABELLED:
            sheet = open_labelled(path, options.encoding, only)
        else:
            sheet = open_parquet(path, only)
    except PwywError:
        raise
    except MemoryError:
        raise ReadError(f"{path.name} does not fit in memory. Save a copy with fewer columns.") from None
    except Exception as error:  # Each format's library has its own classes for a damaged file.
        raise ReadError(f"Cannot read {path.name} as a {suffix} file: {error}") from error
    for name in by_column:
        if name not in sheet.columns:
            raise OptionError(f"decimal names no column: {name!r}.{suggestion(str(name), sheet.columns)}")
    return sheet


def _require_header_rule(rule: object) -> None:
    if not (
        rule is None
        or isinstance(rule, bool)
        or rule == "auto"
        or (isinstance(rule, Integral) and int(rule) > 0)
    ):
        raise OptionError(
            f"header must be the number of the row that holds the names, not {rule!r}. The first row is 1. "
            "If the file has no names, pass header=None (--header none for a command)."
        )


def _typed_frame(
    sheet: Sheet, codes: Mapping[str, list[str]], non_answers: NonAnswerRule | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Convert each column to its type, and return the frame with the faults of its unusable columns.

    Each column of text is removed from the sheet as it is converted, to save memory.
    """
    if non_answers not in (None, "keep") and not sheet.name.lower().endswith(_LABELLED):
        raise OptionError(
            f"non_answers blanks labelled codes in SPSS and Stata files, not in {sheet.name}. "
            "List the codes instead, as in missing=[-99] (--missing -99 for a command)."
        )
    # Arrow would keep the memory that its parser used.
    pa.default_memory_pool().release_unused()
    if isinstance(sheet.columns, pd.DataFrame):
        sheet = settled(replace(sheet, columns=_without_codes(sheet.cells, codes)), non_answers)
        return sheet.cells, dict(sheet.faults)

    columns = sheet.columns
    headers = list(columns)
    ambiguities: dict[str, str] = {}

    def convert(header: str) -> Any:
        column = text_without(columns.pop(header), codes.get(header, []))
        try:
            return typed(header, column, sheet.marks(header))
        except AmbiguousNumberError as error:
            ambiguities[header] = sheet.ambiguity(header, column, error)
            return column.to_numpy()

    # Arrow and numpy let other threads run, which pays only for long columns.
    converted = in_threads(convert, headers, len(sheet.rows))
    arrays = dict(zip(headers, converted, strict=True))
    faults = dict(sheet.faults)
    for header in filter(ambiguities.get, headers):
        faults.setdefault(header, ambiguities[header])
    # One block per column suits a long table, but pandas is slow with thousands of blocks.
    return _without_codes(pd.DataFrame(arrays, sheet.rows, copy=len(arrays) > 100), codes), faults


def _without_codes(frame: pd.DataFrame, codes: Mapping[str, list[str]]) -> pd.DataFrame:
    for name in frame.columns.intersection(list(codes)):
        column = frame[name]
        blanked = values_without(column, codes[name])
        if blanked is not column:
            frame[name] = blanked
    return frame
