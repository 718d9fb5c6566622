"""The three independent pieces of a run: its condition, persona format and prompting method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple, Protocol, TypeAlias

from pwyw_simulate.prompts.people import Example, Fact
from pwyw_simulate.prompts.questions import Question, Value
from pwyw_stats.runs.run import BASE, FEW_SHOT, GUIDED, SEQUENTIAL, SURVEY_FORMAT

STORY, RAG, DISTRIBUTION = "story", "rag", "distribution"


class Persona(NamedTuple):
    """The system prompt, and the passages that retrieval may choose from."""

    text: str
    passages: tuple[str, ...] = ()


class Prompting(NamedTuple):
    """Text to put before the question, and whether the model reasons first or gives probabilities."""

    before: str = ""
    reasoning: bool = False
    distribution: bool = False


class Subject(Protocol):
    """All that a format or a method can learn of one person. Their own scenario answers are not in it."""

    @property
    def facts(self) -> Sequence[Fact]: ...

    @property
    def phrases(self) -> Mapping[str, str]: ...

    def story(self, profile: str) -> str:
        """Have the story model write this person up."""

    def relevant(self, persona: Persona, question: Question) -> list[str]: ...

    def examples(self, question: Question) -> list[Example]: ...


# Given the model's answer and the human's, the one that later questions see.
Condition: TypeAlias = Callable[[Value | None, Value | None], Value | None]
Format: TypeAlias = Callable[[Subject], Persona]
Method: TypeAlias = Callable[[Subject, Persona, Question], Prompting]


@dataclass(frozen=True)
class Pieces:
    """Pieces by the names that a grid uses."""

    conditions: Mapping[str, Condition] = field(default_factory=dict)
    formats: Mapping[str, Format] = field(default_factory=dict)
    methods: Mapping[str, Method] = field(default_factory=dict)


def _profile(facts: Sequence[Fact]) -> str:
    sections = groupby(facts, key=lambda fact: fact.section)
    return "\n\n".join(
        "\n".join(([f"[{title}]"] if title else []) + [fact.line for fact in members])
        for title, members in sections
    )


def _survey(subject: Subject) -> Persona:
    facts = subject.facts
    return Persona(f"{subject.phrases['role']}\n\n{_profile(facts)}", tuple(fact.line for fact in facts))


def _story(subject: Subject) -> Persona:
    story = subject.story(_profile(subject.facts))
    return Persona(
        f"{subject.phrases['role']}\n\n{story}", tuple(filter(None, map(str.strip, story.splitlines())))
    )


def _retrieved(subject: Subject, persona: Persona, question: Question) -> Prompting:
    return _introduced(subject.phrases["passages"], subject.relevant(persona, question))


def _few_shot(subject: Subject, persona: Persona, question: Question) -> Prompting:
    lines = [
        f"{sketch}\n  {subject.phrases['example_answer']}: {answer}"
        for sketch, answer in subject.examples(question)
    ]
    return _introduced(subject.phrases["examples"], lines)


def _introduced(introduction: str, points: list[str]) -> Prompting:
    return Prompting("\n- ".join([introduction, *points]) if points else "")


BUILT_IN = Pieces(
    conditions={SEQUENTIAL: lambda own, human: own, GUIDED: lambda own, human: human},
    formats={
        SURVEY_FORMAT: _survey,
        STORY: _story,
        "none": lambda subject: Persona(subject.phrases["anyone"]),
    },
    methods={
        BASE: lambda *_: Prompting(),
        "cot": lambda *_: Prompting(reasoning=True),
        RAG: _retrieved,
        FEW_SHOT: _few_shot,
        DISTRIBUTION: lambda *_: Prompting(distribution=True),
    },
)
