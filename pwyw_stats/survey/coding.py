"""A sheet's columns as the study's items, with every cell that cannot be read."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pwyw_stats.errors import ReadError
from pwyw_stats.linalg.arrays import Mask
from pwyw_stats.messages import listing, suggestion
from pwyw_stats.models.formulas.columns import DECIMAL_COMMA_ADVICE, has_decimal_comma
from pwyw_stats.models.samples.codes import codes_in
from pwyw_stats.survey import answers as parse
from pwyw_stats.survey.boxes import box_headers, could_be_counts, ticked_by_count
from pwyw_stats.survey.files.sheet import Sheet, matching_headers
from pwyw_stats.survey.files.value_labels import bare_label, non_answers_in
from pwyw_stats.survey.problems import Problem
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.items import Item, answer_key
from pwyw_stats.survey.study.routing import was_asked

_MISSING_ADVICE = "Add it to missing, or give the item missing = [] if it is a real answer"
# Each suggestion searches every header, and a file that lacks more columns is the wrong file.
_MOST_SUGGESTIONS = 20


class Coded(NamedTuple):
    """The coded answers, the file's columns behind each item (none if absent), and the problems."""

    answers: pd.DataFrame
    headers: dict[str, list[str]]
    problems: list[Problem]


def code_sheet(study: Study, sheet: Sheet, names: Iterable[str]) -> Coded:
    """Read the id and the named items, which must come in the study's order."""
    items = {study.data.id: Item(kind="text")} if study.data.id else {}
    items |= {name: study.items[name] for name in names}
    problems: list[Problem] = []
    headers = {name: _find_headers(study, name, item, sheet, problems) for name, item in items.items()}

    answers: dict[str, pd.Series[Any]] = {}
    for name, item in items.items():
        no_answer = [] if name == study.data.id else study.missing_codes(item)
        unasked = np.zeros(len(sheet.cells), dtype=bool)
        if condition := item.asked_if:
            deciding = answers.get(condition.item, pd.Series(np.nan, sheet.cells.index))
            unasked = ~was_asked(study, name, pd.DataFrame({condition.item: deciding})).to_numpy()
        has_boxes = len(headers[name]) > 1
        counted_in = matching_headers(study.header(name), sheet.headers) if has_boxes else []
        columns = {}
        for header in headers[name] + counted_in:
            cells = sheet.cells[header]
            is_blank = parse.has_word(cells, no_answer) | (unasked & parse.has_word(cells, item.skipped))
            columns[header] = cells.mask(is_blank) if is_blank.any() else cells
        for header in counted_in:
            counts = pd.Series(sheet.numbers(columns.pop(header)), sheet.cells.index)
            columns = ticked_by_count(columns, counts)
            allowed = "a count of ticks. Add a code for no answer to missing, or make it 0 if it means none"
            is_unknown = (counts < 0) & ~counts.isin(item.choices)
            problems += cell_problems(sheet, [header], counts.index[is_unknown], allowed)
        try:
            answers[name], unreadable = _parse(study, item, columns, sheet)
        except ReadError as ambiguity:
            problems.append(Problem(None, headers[name].pop(), "", str(ambiguity)))
            answers[name], unreadable = _parse(study, item, {}, sheet)
        if item.kind == "multi":
            answers[name] = answers[name].mask(unasked & answers[name].isin([parse.NONE_TICKED]))
        for header, rows in unreadable.items():
            allowed = "1 or 0, for ticked or not" if len(columns) > 1 else item.allowed(study.language)
            faulty = cell_problems(sheet, [header], sheet.cells.index[rows], allowed)
            if item.is_numeric and any(has_decimal_comma(problem.value) for problem in faulty):
                allowed = f"{allowed}. {DECIMAL_COMMA_ADVICE}"
                faulty = [problem._replace(allowed=allowed) for problem in faulty]
            problems += faulty
            problems += _label_conflicts(item, header, sheet)
            problems += _undeclared_non_answers(item, columns[header], sheet)
    return Coded(pd.DataFrame(answers), headers, problems)


def undeclared_codes(study: Study, sheet: Sheet, coded: Coded) -> list[Problem]:
    """Return the cells that look like codes for no answer, in columns of numbers with no other problem."""
    faulty = {problem.column for problem in coded.problems}
    questions = set(study.questions)
    problems = []
    for name, item in study.items.items():
        headers = coded.headers[name]
        if item.kind not in ("integer", "number") or item.missing == [] or faulty.intersection(headers):
            continue
        values = coded.answers[name]
        codes = codes_in(values.to_numpy(dtype=float), "money" if name in questions else "any")
        # A range that ends at the code, or that reaches below zero, says that it is real.
        codes = [code for code in codes if code != item.max and not (code < 0 and item.min is not None)]
        if codes:
            allowed = f"an answer, but this looks like a code for no answer. {_MISSING_ADVICE}"
            problems += cell_problems(sheet, headers, values.index[values.isin(codes)], allowed)
    return problems


def cell_problems(sheet: Sheet, headers: list[str], rows: "pd.Index[int]", allowed: str) -> list[Problem]:
    if not len(rows) or not headers:
        return []
    shown = zip(*(parse.as_text(sheet.cells.loc[rows, header]) for header in headers), strict=True)
    column = headers[0] if len(headers) == 1 else f"{headers[0]} to {headers[-1]}"
    return [
        Problem(
            sheet.row_in_file(headers[0], row), sheet.header_in_file(column, row), ", ".join(cells), allowed
        )
        for row, cells in zip(rows, shown, strict=True)
    ]


def _find_headers(study: Study, name: str, item: Item, sheet: Sheet, problems: list[Problem]) -> list[str]:
    """Return an item's columns in the file. If there are none to use, add the reason to `problems`."""
    wanted = item.column or name
    known = sheet.headers
    headers = matching_headers(wanted, known)
    fault = f"it could be {listing(map(repr, headers))}" if len(headers) > 1 else ""
    if item.kind == "multi" and not fault and all(could_be_counts(sheet.cells[each]) for each in headers):
        # Beside its own column, an item leaves to other items the columns that they name.
        taken = set(map(study.header, study.items)) if headers else set()
        boxes = box_headers(wanted, item, [header for header in known if header not in taken])
        absent = [code for code in item.choices if code not in boxes]
        if len(boxes) > len(headers) and not absent:
            headers = list(boxes.values())
        elif len(boxes) > 1:
            fault = (
                f"the file has the boxes {listing(boxes.values())}, but none for choice {listing(absent)}. "
                "Correct the choices, or rename those columns if they belong to another question"
            )
    if fault or not headers:
        advice = suggestion(wanted, known) if len(problems) < _MOST_SUGGESTIONS else ""
        problems.append(Problem(None, wanted, "", fault or f"not in the file.{advice}"))
        return []
    faulty = [header for header in headers if header in sheet.faults]
    problems += [Problem(None, header, "", sheet.faults[header]) for header in faulty]
    return [] if faulty else headers


def _parse(
    study: Study, item: Item, columns: dict[str, "pd.Series[Any]"], sheet: Sheet
) -> tuple["pd.Series[Any]", dict[str, Mask]]:
    if not columns:
        return pd.Series(np.nan, index=sheet.cells.index), {}
    if len(columns) > 1:
        values, unreadable = parse.parse_boxes(dict(zip(item.choices, columns.values(), strict=True)), item)
        return values, {header: unreadable[code] for code, header in zip(item.choices, columns, strict=True)}
    ((header, cells),) = columns.items()
    if item.is_numeric:
        parsed = parse.parse_number(cells, item, sheet, study.currency)
    else:
        parsed = parse.parse_ticks(cells, item) if item.kind == "multi" else parse.parse_text(cells)
    return parsed.values, {header: parsed.unreadable}


def _label_conflicts(item: Item, header: str, sheet: Sheet) -> Iterator[Problem]:
    """Yield a problem if an SPSS or Stata file codes "Yes" as 1, say, and the study codes it as 2."""
    if item.kind != "choice":
        return
    for code, label in sheet.value_labels.get(header, {}).items():
        declared = item.code_of_label.get(answer_key(bare_label(code, label)))
        written = str(code).removesuffix(".0")
        if declared is not None and written.lstrip("-").isdigit() and declared != int(written):
            fault = f"the file codes {label!r} as {written}, but the study codes it as {declared}"
            yield Problem(None, header, "", fault)


def _undeclared_non_answers(item: Item, cells: "pd.Series[Any]", sheet: Sheet) -> Iterator[Problem]:
    """Yield the labelled non-answers among numbers. A choice item refuses unlisted codes anyway."""
    if item.kind not in ("integer", "number") or item.missing == []:
        return
    for header, code, label in non_answers_in(cells, sheet.value_labels.get(str(cells.name), {})):
        fault = f"the file labels {str(code).removesuffix('.0')} as {label!r}. {_MISSING_ADVICE}"
        yield Problem(None, header, "", fault)
