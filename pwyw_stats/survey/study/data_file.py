"""A study's data file, and how to read it."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pwyw_stats.numerals import Decimal
from pwyw_stats.survey.study.settings import Settings


class DataFile(Settings):
    file: str | None = None
    id: str | None = None
    rows: Literal["people", "answers"] = "people"
    frequency: str | None = None
    sheet: str | None = None
    decimal: Decimal | dict[str, Decimal] | None = None
    encoding: str | None = None
    header: Any = "auto"
    missing: list[float | str] = Field(default_factory=list)

    @property
    def has_repeated_answers(self) -> bool:
        """Whether a person may have several rows."""
        return self.rows == "answers"

    @model_validator(mode="after")
    def _people_are_identified(self) -> Self:
        if self.has_repeated_answers and not self.id:
            raise ValueError('rows = "answers" needs id, the column that says who gave each answer')
        return self

    @model_validator(mode="after")
    def _header_is_a_row(self) -> Self:
        if self.header != "auto" and not (
            self.header is False or (type(self.header) is int and self.header > 0)
        ):
            raise ValueError(
                "header must be the number of the row that holds the names (the first row is 1), "
                "or false if the file has no names"
            )
        return self
