"""The pandera schemas that a study implies, for its answers and for its constructed variables."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pa
from pandera.errors import SchemaErrors

from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.items import Item
from pwyw_stats.survey.study.routing import routed_past, was_asked

UNIQUE_ID = "an id that no other row has"


def answer_schema(study: Study) -> pa.DataFrameSchema:
    """Build the schema of the coded answers.

    A check's name is the column at fault, and its error message says what is allowed.
    """
    columns, row_checks = {}, []
    if study.data.id:
        has_id = _check(study.data.id, is_unique_id, UNIQUE_ID)
        if study.data.has_repeated_answers:
            has_id = _check(study.data.id, pd.notna, "the id of the person who answered")
        columns[study.data.id] = pa.Column(checks=has_id, nullable=True)
    for name, item in study.items.items():
        allowed = item.allowed(study.language)
        in_range = pa.Check(_bound(is_allowed, item), name=name, error=allowed)
        columns[name] = pa.Column(nullable=True)
        if item.is_numeric:
            columns[name] = pa.Column(float, in_range, nullable=True)
        if condition := item.asked_if:
            choices = study.items[condition.item].choices
            codes = " or ".join(
                f"{code} ({study.say(choices[code])})" if choices else str(code) for code in condition.codes
            )
            rule = f"a blank, since this is asked only if {condition.item} is {codes}"
            check = _bound(_follows_routing, study, name)
            row_checks.append(
                _check(name, check, f"{rule}. If the value means not asked, list it under skipped")
            )
        if item.required:
            check = _bound(_is_answered, study, name)
            row_checks.append(_check(name, check, f"{allowed}; an answer is required"))
    if counts := study.frequency:
        row_checks.append(_check(counts, _bound(_is_count, counts), "a count: a whole number, 0 or more"))
    return pa.DataFrameSchema(columns, checks=row_checks)


def _check(column: str, passes: Callable[[Any], Any], allowed: str) -> pa.Check:
    """Make a check that also applies to missing answers."""
    return pa.Check(passes, name=column, error=allowed, ignore_na=False)


def _bound(function: Callable[..., Any], *arguments: object) -> Callable[[Any], Any]:
    """Bind arguments as `partial` would. pandera copies each check deeply, and would copy these too."""
    return lambda data: function(*arguments, data)


def variable_schema(study: Study) -> pa.DataFrameSchema:
    """Build the schema that holds each constructed variable to the range of its definition."""
    columns = {}
    for name, variable in study.variables.items():
        low, high = variable.bounds(study.items)
        for column in variable.labels(name, study.items, study.language):
            check = pa.Check.in_range(low - 1e-9, high + 1e-9, name=column, error=f"from {low:g} to {high:g}")
            columns[column] = pa.Column(float, check, nullable=True)
    return pa.DataFrameSchema(columns)


def failures(schema: pa.DataFrameSchema, frame: pd.DataFrame) -> Iterator[tuple[str, "pd.Index[int]", str]]:
    """Yield the column, rows and rule of each failed check."""
    try:
        schema.validate(frame, lazy=True, inplace=True)
    except SchemaErrors as errors:
        for error in errors.schema_errors:
            if not isinstance(error.check_output, pd.Series):
                raise
            passed = error.check_output.to_numpy(dtype=bool)
            yield error.check.name, error.check_output.index[~passed], error.check.error


def is_unique_id(ids: "pd.Series[str]") -> "pd.Series[bool]":
    return ids.notna() & ~ids.duplicated(keep=False)


def is_allowed(item: Item, values: "pd.Series[float]") -> "pd.Series[bool]":
    numbers = values.to_numpy(float)
    low, high = item.bounds
    if item.choices:
        return pd.Series(np.isin(numbers, list(item.choices)), values.index)
    within = (numbers >= low) & (numbers <= high) & np.isfinite(numbers)
    if item.kind == "integer":
        within &= numbers == numbers.round()
    return pd.Series(within, values.index)


def _is_count(name: str, answers: pd.DataFrame) -> "pd.Series[Any]":
    return (answers[name] >= 0) & (answers[name] % 1 == 0)


def _follows_routing(study: Study, name: str, answers: pd.DataFrame) -> "pd.Series[Any]":
    return answers[name].isna() | ~routed_past(study, name, answers)


def _is_answered(study: Study, name: str, answers: pd.DataFrame) -> "pd.Series[Any]":
    return answers[name].notna() | ~was_asked(study, name, answers)
