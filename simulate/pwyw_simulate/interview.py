"""One model answering every scenario question as one person."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json

from pwyw_simulate.errors import CallError, ExperimentError
from pwyw_simulate.grid import Grid, GridCell
from pwyw_simulate.prompts import retrieval
from pwyw_simulate.prompts.forecasts import Forecast, uniform_draw
from pwyw_simulate.prompts.personas import Example, Fact, Overrides
from pwyw_simulate.prompts.phrases import ASK_WORDS
from pwyw_simulate.prompts.pieces import Persona, Prompting
from pwyw_simulate.prompts.questions import Answer, Question, Value
from pwyw_simulate.prompts.similarity import OpenQuestion, drawn_rating
from pwyw_simulate.prompts.thinking import reasons_in, without_thinking
from pwyw_simulate.service.request import Call, Message, Reply, Request
from pwyw_simulate.service.responses import cut_prompt
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.runs.variants import Variant

_ANSWER_TOKENS, _REASONING_TOKENS = 300, 1500
_MAX_WORDS = 100_000
_NOT_YET_KNOWN = "<the model's answer>"
# A plan counts this many words for an answer in free text.
_TYPICAL_WORDS = 30


class Words(NamedTuple):
    """What a model wrote in its own words: its reasons for an answer, or the answer itself."""

    reasoning: str = ""
    free_text: str = ""


@dataclass
class Transcript:
    """Each interview's answer to each question on its path, and the calls to the answering model.

    `orders` has what was shuffled, by the run's column for it.
    """

    answers: dict[Variant, dict[str, Answer]] = field(default_factory=dict)
    calls: dict[bytes, tuple[Request, Reply]] = field(default_factory=dict)
    words: dict[tuple[Variant, str], Words] = field(default_factory=dict)
    orders: dict[Variant, dict[str, int | str]] = field(default_factory=lambda: defaultdict(dict))
    saw_examples: bool = False


@dataclass(eq=False)
class _Interviewee:
    """One person, as formats and methods see them. It implements `Subject`."""

    _grid: Grid
    _cell: GridCell
    _person: int
    _call: Call
    _transcript: Transcript
    _vectors: dict[tuple[str, str], Floats] = field(default_factory=dict)
    awaits_vectors: bool = False
    overrides: Overrides = field(default_factory=dict)

    @property
    def facts(self) -> list[Fact]:
        return list(self._grid.personas.facts(self._person, self._cell.without))

    @property
    def phrases(self) -> Mapping[str, str]:
        return self._grid.phrases

    def story(self, profile: str) -> str:
        settings = self._grid.experiment.stories
        if settings.words > _MAX_WORDS:
            raise ExperimentError(f"stories.words: the limit is {_MAX_WORDS:,}.")
        task = self.phrases["story"].replace("{words}", str(settings.words))
        if self._grid.study.story_focus:
            task += f" {self._grid.study.say(self._grid.study.story_focus)}"
        writer = self._grid.models[settings.model] if settings.model else self._cell.model
        draw = self._grid.draw_name(self._cell, self._person, 1) if writer.is_sampled else ""
        message = {"role": "user", "content": f"{task}\n\n{profile}"}
        request = writer.chat([message], settings.max_tokens, draw=draw)
        reply = without_thinking(self._call(request, _is_complete))
        if reply.status == "cut_off":
            advice = "the story was cut off; raise stories.max_tokens or lower stories.words"
            raise CallError(cut_prompt(request, reply) or advice, "cut_off")
        if not _is_complete(reply):
            raise CallError("the story was refused or empty", "refusal")
        return reply.text

    def relevant(self, persona: Persona, question: Question) -> list[str]:
        settings = self._grid.experiment.retrieval
        query = f"{question.description}\n{question.text}"
        if settings.embeddings and persona.passages:
            vectors = [self.embedded(settings.embeddings, text) for text in (*persona.passages, query)]
            # A plan's placeholders are shorter than the stored vectors.
            length = min(map(len, vectors))
            matrix = np.array([vector[:length] for vector in vectors])
            scores = retrieval.cosine_scores(matrix[:-1], matrix[-1])
        else:
            scores = retrieval.lexical_scores(persona.passages, query)
        retrieved = retrieval.best(persona.passages, scores, settings.passages)
        if not question.is_about_paying:
            return retrieved
        return retrieval.with_income(retrieved, persona.passages, self._grid.personas.income(self._person))

    def examples(self, question: Question) -> list[Example]:
        self._transcript.saw_examples = True
        grid = self._grid
        arm = grid.stimuli.arm(question.scenario, self._person, self.overrides)
        shown = grid.stimuli.shown_in(question.scenario, arm)
        return grid.personas.examples(self._person, question, grid.experiment.few_shot.examples, arm, shown)

    def embedded(self, model: str, text: str) -> Floats:
        if (model, text) not in self._vectors:
            reply = self._call(self._grid.models[model].embedding(text), _is_complete)
            if reply.status == "refusal":
                raise CallError(reply.text, "refusal")
            self.awaits_vectors |= reply.status == "planned"
            self._vectors[model, text] = np.array(from_json(reply.text))
        return self._vectors[model, text]


def _is_complete(reply: Reply) -> bool:
    status, text = without_thinking(reply)[:2]
    return status in ("ok", "planned") and bool(text.strip())


class Interview:
    """The conversations of one model, under one setup, as one person."""

    def __init__(self, grid: Grid, cell: GridCell, person: int, call: Call) -> None:
        self._grid = grid
        self._cell = cell
        self._person = person
        self._call = call
        self._as_json = cell.model.settings.answers == "json"
        self._transcript = Transcript()
        self._subject = _Interviewee(grid, cell, person, call, self._transcript)
        self._cached_persona: Persona | None = None
        self._history: list[Message] = []
        self._remembered: dict[str, Value | None] = {}
        self._introduced: set[str] = set()

    def conduct(self) -> Transcript:
        """Ask the questions in each draw, arm and price, each time with no memory of the others."""
        for variant in self._grid.design.variants(self._person):
            self._history = []
            self._remembered = {}
            self._introduced = set()
            self._subject.overrides = self._grid.design.overrides(variant)
            self._transcript.answers[variant] = dict(self._answers(variant))
        return self._transcript

    def _answers(self, variant: Variant) -> Iterator[tuple[str, Answer]]:
        blocking_error = None
        for due in filter(self._is_due, self._sequence(variant)):
            overrides = {**self._subject.overrides, **self._branch(due)}
            question = self._grid.stimuli.personalize(due, self._person, overrides)
            question = self._grid.experiment.shuffle.arranged(question, partial(self._lottery, variant.draw))
            answer = blocking_error or self._ask(question, variant)
            yield question.name, answer
            human = self._grid.personas.answer(self._person, question.name)
            simulated = _NOT_YET_KNOWN if answer.status == "planned" else answer.value
            self._remember(question, self._cell.condition(simulated, human))
            # Once a retry brings this answer, later prompts will differ, so they are not paid for now.
            if answer.status == "error" and self._cell.condition(_NOT_YET_KNOWN, human) == _NOT_YET_KNOWN:
                blocking_error = answer

    def _sequence(self, variant: Variant) -> list[Question]:
        """Return the questions in the order of asking, which all arms and prices of one draw share."""
        shuffle = self._grid.experiment.shuffle
        questions = self._grid.design.questions(self._person, variant)
        if not shuffle.scenarios:
            return questions
        lottery = partial(self._lottery, variant.draw)
        sequence = shuffle.sequence(self._grid.questions if variant.sweep else questions, lottery)
        if variant.sweep:
            # A sweep ends with the last question about its price, wherever that now stands.
            sequence = sequence[: sequence.index(questions[-1]) + 1]
        for position, scenario in enumerate(dict.fromkeys(each.scenario for each in sequence), start=1):
            self._transcript.orders[variant][f"run_position_{scenario}"] = position
        return sequence

    def _lottery(self, draw: int, name: str) -> float:
        """Return a uniform number that depends only on the seed, the person, the draw and the name."""
        grid = self._grid
        return uniform_draw(grid.experiment.seed, grid.personas.ids[self._person], f"{name}\n{draw}")

    @property
    def _persona(self) -> Persona:
        # Python 3.11's cached_property has one lock for all instances, which would queue the stories.
        self._cached_persona = self._cached_persona or self._cell.format(self._subject)
        return self._cached_persona

    def _branch(self, question: Question) -> Overrides:
        """Return the remembered answer that sets a follow-up question's bid, if there is one."""
        first_answer = self._remembered.get(question.follows or "")
        return {} if first_answer is None or not question.follows else {question.follows: first_answer}

    def _is_due(self, question: Question) -> bool:
        """Apply the survey's skip logic to the answers that this condition remembers."""
        if question.follows and not self._branch(question):
            return False
        gate = question.item.asked_if
        if gate is None:
            return True
        if any(gate.item == other.name for other in self._grid.questions):
            return gate.holds(self._remembered.get(gate.item))
        return gate.holds(self._grid.personas.answer(self._person, gate.item, self._subject.overrides))

    def _ask(self, question: Question, variant: Variant) -> Answer:
        try:
            prompting = Prompting(*self._cell.method(self._subject, self._persona, question))
            form = self._form(question, prompting, variant.draw)
            is_open = isinstance(form, OpenQuestion)
            if self._grid.experiment.shuffle.moves_options_of(question) and not is_open:
                order = ";".join(map(str, question.labels))
                self._transcript.orders[variant][f"run_order_{question.name}"] = order
            request = self._request(question, form, prompting, variant.draw)
            reply = self._call(request, lambda stored: form.read(stored).status == "ok")
            self._transcript.calls[request.key] = request, reply
            answer = form.read(reply)
            if is_open and answer.status in ("ok", "planned"):
                placeholder = f"<answer {request.key.hex()[:8]}, not yet given>" + " word" * _TYPICAL_WORDS
                text = str(answer.value or placeholder)
                self._transcript.words[variant, question.name] = Words(free_text=text)
                return self._rated(question, text, answer, variant.draw)
        except CallError as error:
            return Answer(error.status, raw=str(error))
        if prompting.reasoning and answer.status == "ok":
            self._transcript.words[variant, question.name] = Words(reasoning=reasons_in(reply))
        return answer

    def _form(
        self, question: Question, prompting: Prompting, draw: int
    ) -> Question | Forecast | OpenQuestion:
        """Return the form in which a method wants the answer."""
        if prompting.similarity and question.name == question.settings.rating:
            if prompting.reasoning or prompting.distribution:
                raise ExperimentError(
                    f"{self._cell.name}: a similarity rating cannot be used with reasoning or a distribution."
                )
            if not self._grid.experiment.rating_embeddings or ASK_WORDS not in self._grid.phrases:
                raise ExperimentError(
                    f"{self._cell.name}: a rating by similarity needs similarity.embeddings, and the phrase "
                    f"{ASK_WORDS} in the experiment's language."
                )
            return OpenQuestion(question)
        if prompting.distribution:
            return self._grid.forecast(self._cell, question, self._person, draw)
        return question

    def _request(
        self, question: Question, form: Question | Forecast | OpenQuestion, prompting: Prompting, draw: int
    ) -> Request:
        model = self._cell.model
        reasoning = prompting.reasoning
        instruction = form.instruction(self._grid.phrases, self._as_json, reasoning)
        turn = self._turn(question, instruction, prompting.before, not isinstance(form, OpenQuestion))
        messages = [{"role": "system", "content": self._persona.text}, *self._history, turn]
        max_tokens = model.settings.max_tokens or (_REASONING_TOKENS if reasoning else _ANSWER_TOKENS)
        name = self._grid.draw_name(self._cell, self._person, draw) if model.is_sampled else ""
        return model.chat(messages, max_tokens, form.schema(reasoning) if self._as_json else None, name)

    def _rated(self, question: Question, text: str, answer: Answer, draw: int) -> Answer:
        """Turn an answer in free text into probabilities, and draw the rating from them."""
        experiment = self._grid.experiment
        embedded = partial(self._subject.embedded, experiment.rating_embeddings or "")
        sets = experiment.similarity.anchors_of(question)
        anchors = [[embedded(statement) for statement in each.values()] for each in sets]
        vector = embedded(text)
        if answer.status == "planned" or self._subject.awaits_vectors:
            return Answer("planned")
        if any(len(anchor) != len(vector) for each in anchors for anchor in each):
            raise CallError("the embeddings differ in length, so one model cannot have made them all")
        probabilities = experiment.similarity.probabilities(vector, [np.array(each) for each in anchors])
        if probabilities is None:
            return Answer("ambiguous", raw=answer.raw)
        uniform = self._lottery(draw, f"rating {question.name}")
        return drawn_rating(question.name, list(sets[0]), probabilities, uniform, answer.raw)

    def _turn(self, question: Question, instruction: str, before: str = "", options: bool = True) -> Message:
        grid = self._grid
        paragraphs = [before, question.text if options else question.shown.text, instruction]
        images = []
        if question.scenario not in self._introduced:
            randomized = grid.experiment.say_random if question.scenario in grid.stimuli.varying else []
            notices = [grid.phrases[f"random_{what}"] for what in dict.fromkeys(randomized)]
            paragraphs = [question.description, *notices, *paragraphs]
            images = grid.stimuli.images(question) if self._cell.model.settings.images else []
        text = "\n\n".join(filter(None, paragraphs))
        study = grid.study
        opening = [study.say(study.introduction)] if study.introduction and not self._history else []
        if not images:
            return {"role": "user", "content": "\n\n".join([*opening, text])}
        *first, last = ({"type": "text", "text": part} for part in (*opening, text))
        return {"role": "user", "content": [*first, *images, last]}

    def _remember(self, question: Question, value: Value | None) -> None:
        """Add the plain question and its bare answer to the history, which all methods then share."""
        is_unknown = value == _NOT_YET_KNOWN
        self._remembered[question.name] = question.settings.yes if is_unknown else value
        if value is not None:
            reply = _NOT_YET_KNOWN if is_unknown else question.as_reply(value, self._as_json)
            instruction = question.instruction(self._grid.phrases, self._as_json, reasoning=False)
            self._history += [self._turn(question, instruction), {"role": "assistant", "content": reply}]
            self._introduced.add(question.scenario)
