"""What may be known about a respondent: their persona, apart from their scenario answers."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pwyw_simulate.prompts.questions import Question, Value, answer_text
from pwyw_simulate.prompts.retrieval import INCOME
from pwyw_simulate.prompts.scores import score_text
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.runs.similarity import nearest_others, trait_names, traits
from pwyw_stats.survey.preparation import Survey, construct
from pwyw_stats.survey.study.placeholders import LIST_PRICE, Placeholder, filled

# Values that stand in for a person's own, by column. The treatment's item sets the arm.
Overrides: TypeAlias = Mapping[str, Value]


class Fact(NamedTuple):
    """One persona answer. `line` has the question and the answer; `section` is the section's title."""

    section: str
    line: str


class Example(NamedTuple):
    """Another person, in brief, and what they answered."""

    sketch: str
    answer: str


class Personas:
    """The respondents, by their position in the data file. Ids never enter a prompt.

    In a study of products, a position is one person with one product. With `folds`, nobody gets an example
    from their own fold.
    """

    def __init__(self, survey: Survey, folds: Integers | None, phrases: Mapping[str, str]) -> None:
        self._folds = folds
        self._phrases = phrases
        self.ids: list[str] = survey.ids.tolist()
        self.people: list[str] = survey.people.tolist()
        products = survey.study.products
        self.rows = [f"of {name}" for name in self.ids] if products else list(map(str, survey.data.index))
        self._products = survey.data[products.id].factorize()[0] if products else np.zeros(len(self.ids))
        self._survey = survey
        self._study = survey.study
        self._columns = _by_column(survey.data)
        self.everyone = range(len(self.ids))
        self.variables = {
            column: variable
            for name, variable in self._study.variables.items()
            for column in variable.labels(name, self._study.items, self._study.language)
        }
        self._assigned = self._study.assigned
        self._rebuilt = cache(self._construct_with)
        self._firsts = cache(self._first_with_each_persona)
        self._neighbours = cache(self._nearest_who_answered)
        self._searching = threading.Lock()
        hidden = self._study.revealing | self._assigned
        self.persona_items = {
            name: item
            for name, item in self._study.items.items()
            if (item.text or item.label) and name not in hidden
        }

    def answer(self, person: int, column: str, overrides: Overrides | None = None) -> Value | None:
        if overrides and column in overrides:
            return overrides[column]
        columns = self._columns
        if overrides and column not in self._study.items:
            # A constructed variable may depend on an overridden item.
            columns = self._rebuilt(tuple(overrides.items()))
        value: Value | None = columns[column][person]
        return value

    def is_first_with_persona(self, person: int, without: str | None) -> bool:
        return self.people[person] in self._firsts(without)

    def _first_with_each_persona(self, without: str | None) -> set[str]:
        a_row_of = dict(zip(self.people, self.everyone, strict=True))
        first_with = {tuple(self.facts(row, without)): name for name, row in reversed(a_row_of.items())}
        return set(first_with.values())

    def _construct_with(self, overrides: tuple[tuple[str, Value], ...]) -> dict[str, list[Any]]:
        return _by_column(construct(self._study, self._survey.data.assign(**dict(overrides))))

    def facts(self, person: int, without: str | None) -> Iterator[Fact]:
        for name, item in self.persona_items.items():
            value = self.answer(person, name)
            if value is not None and not (without and item.section == without):
                yield self._fact(name, value)

    def income(self, person: int) -> list[str]:
        """Return a person's answers to the items named or labelled as income, in any language."""
        values = {name: self.answer(person, name) for name in self._income_items}
        return [self._fact(name, value).line for name, value in values.items() if value is not None]

    @cached_property
    def _income_items(self) -> list[str]:
        return [
            name
            for name, item in self.persona_items.items()
            if INCOME.search(" ".join([name, *(item.label or {}).values()]))
        ]

    def _fact(self, name: str, value: Value) -> Fact:
        study = self._study
        item = self.persona_items[name]
        section = study.say(study.sections[item.section].title) if item.section else ""
        return Fact(section, f"{study.say(item.text or item.label)} → {answer_text(study, item, value)}")

    def examples(
        self, person: int, question: Question, count: int, arm: int | None, shown: Sequence[str]
    ) -> list[Example]:
        """Return the most similar other people who answered this question in this arm, about this product.

        Nobody has two rows for a product, so no example is the person's own. Each example also states
        the values of the `shown` columns.
        """
        study = self._study
        # The examples are about the same product and arm, which the question itself describes.
        shared = {*study.arm_items, *(study.products.columns if study.products else ())}
        known = dict.fromkeys([*self._trait_names, *(name for name in shown if name in self._labels)])
        columns = [name for name in known if name not in shared]
        ending = ""
        if LIST_PRICE in shown and LIST_PRICE not in columns:
            ending = f"; {LIST_PRICE}: {question.settings.list_price:.12g}"
        examples = []
        # One search serves everyone, so the other threads wait for it.
        with self._searching:
            nearest = self._neighbours(question.scenario, question.name, count, arm)[person]
        for other in nearest[nearest >= 0].tolist():
            answer = answer_text(study, question.item, self._columns[question.name][other])
            if question.shown.options:
                answer = self._option_as_shown(answer, other)
            examples.append(Example(self._sketch(other, columns) + ending, answer))
        return examples

    def _nearest_who_answered(self, scenario: str, question: str, count: int, arm: int | None) -> Integers:
        """Return the positions of everyone's examples, with -1 where there are too few."""
        treatment = self._study.treatment_of(scenario)
        in_arm = [not treatment or self.answer(other, treatment.item) == arm for other in self.everyone]
        answered = self._survey.data[question].notna().to_numpy() & in_arm
        positions = np.empty((len(answered), count), dtype=np.intp)
        for product in np.unique(self._products):
            rows = np.flatnonzero(self._products == product)
            folds = None if self._folds is None else self._folds[rows]
            nearest = nearest_others(self._traits[rows], answered[rows], count, folds)
            positions[rows] = np.where(nearest >= 0, rows[nearest], -1)
        return positions

    @cached_property
    def _traits(self) -> Floats:
        return traits(self._survey, self._assigned)

    @cached_property
    def _labels(self) -> dict[str, str]:
        return self._study.labels()

    @cached_property
    def _trait_names(self) -> list[str]:
        return list(trait_names(self._study, self._assigned))

    def _option_as_shown(self, option: str, person: int) -> str:
        def written(placeholder: Placeholder) -> str:
            value = self.answer(person, placeholder.name)
            return "?" if value is None else self._meaning(placeholder.name, value)

        return filled(option, self._columns, written)

    def _sketch(self, person: int, columns: Sequence[str]) -> str:
        values = {name: self._columns[name][person] for name in columns}
        meanings = {name: self._meaning(name, value) for name, value in values.items() if value is not None}
        return "; ".join(f"{self._labels[name]}: {meaning}" for name, meaning in meanings.items())

    def _meaning(self, column: str, value: Value) -> str:
        if item := self._study.items.get(column):
            return answer_text(self._study, item, value)
        if column in self._assigned:
            # Its meaning could name the arm, which respondents were not told.
            return f"{value:.12g}"
        return score_text(self._study, self.variables[column], float(value), self._phrases)


def _by_column(data: pd.DataFrame) -> dict[str, list[Any]]:
    return {
        str(name): column.astype(object).where(column.notna(), None).tolist() for name, column in data.items()
    }
