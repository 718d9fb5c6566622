"""Codes such as 999 that a file labels "Refused", and that must not be taken for numbers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

from pwyw_stats.errors import DataError
from pwyw_stats.estimation.arrays import Floats
from pwyw_stats.models.formulas.columns import place

# Where a frame from `read` lists them. pandas carries `attrs` through selections and assignments.
NON_ANSWERS = "non_answers"


class NonAnswer(NamedTuple):
    column: str
    code: float
    label: str


def non_answers_of(data: pd.DataFrame) -> tuple[NonAnswer, ...]:
    return tuple(NonAnswer(*entry) for entry in data.attrs.get(NON_ANSWERS, ()))


def require_answers(
    column: str, values: Floats, index: "pd.Index[Any]", non_answers: Iterable[NonAnswer]
) -> None:
    for name, code, label in non_answers:
        if name == column and (found := values == code).any():
            where = f"{place(index, found.argmax())} ({found.sum():,} in all)"
            raise DataError(
                f"{name} is {code:.12g} at {where}, which the file labels {label!r}. "
                'Read it with non_answers="missing" to blank such codes, or "keep" to take them as numbers '
                "(--non-answers for a command)."
            )
