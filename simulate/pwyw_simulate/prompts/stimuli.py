"""What one person is shown: their arm's text and images, with their own values filled in."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial

from pwyw_simulate.errors import ExperimentError
from pwyw_simulate.prompts.images import image_part
from pwyw_simulate.prompts.personas import Overrides, Personas
from pwyw_simulate.prompts.questions import Question, Value, answer_text
from pwyw_simulate.service.request import Message
from pwyw_stats.messages import suggestion
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.placeholders import LIST_PRICE, NUMBER_FORMAT, Placeholder, filled, placeholders
from pwyw_stats.survey.study.scenarios import Shown

_RECENT_WORDINGS = 1024


class Stimuli:
    """The texts and images of all questions. A placeholder that could never be filled is refused."""

    def __init__(self, study: Study, personas: Personas, questions: list[Question]) -> None:
        self.study = study
        self.personas = personas
        self.questions = questions
        self._known = {*study.items, *personas.variables, LIST_PRICE}
        self._arms: dict[str, list[int | None]] = {
            name: [*study.arms_of(name)] or [None] for name in study.scenarios
        }
        self._image = cache(lambda file: image_part(study.beside(file)))
        self._image_hash = cache(lambda file: hashlib.sha256(repr(self._image(file)).encode()).hexdigest())
        self._templates = {
            (question, arm): study.shown(question.scenario, question.name, arm)
            for question in questions
            for arm in (None, *study.arms_of(question.scenario))
        }
        self._names = {key: self._checked_names(key[0], shown) for key, shown in self._templates.items()}
        self._require_plain_elsewhere()
        self._require_bids_shown()
        # The scenarios that differ between arms, or have a placeholder.
        self.varying = {
            name
            for name, scenario in study.scenarios.items()
            if scenario.arms or any(self.shown_in(name, arm) for arm in self._arms[name])
        }
        # People who see the same prices share a question, which halves the time to check a sweep.
        self._worded = lru_cache(_RECENT_WORDINGS)(self._with_values)
        if not self.varying:
            for question in questions:
                self.images(self.personalize(question, 0, {}))

    def shown_in(self, scenario: str, arm: int | None) -> list[str]:
        questions = (question for question in self.questions if question.scenario == scenario)
        return [name for question in questions for name in self._names[question, arm]]

    def columns(self, question: Question) -> list[str]:
        """Return the columns that fill a question, or its scenario's description and images, in any arm."""
        arms = self._arms[question.scenario]
        return list(dict.fromkeys(name for arm in arms for name in self._names[question, arm]))

    def arm(self, scenario: str, person: int, overrides: Overrides) -> int | None:
        """Return a person's arm in a scenario, or None if it is blank or the scenario has no treatment."""
        treatment = self.study.treatment_of(scenario)
        code = self.personas.answer(person, treatment.item, overrides) if treatment else None
        return None if code is None else int(code)

    def personalize(self, question: Question, person: int, overrides: Overrides) -> Question:
        """Return a question in a person's arm, with their values filled in."""
        treatment = self.study.treatment_of(question.scenario)
        arm = self.arm(question.scenario, person, overrides)
        if treatment and arm is None and question.settings.arms:
            raise self._blank_error(question, person, treatment.item)
        values = []
        for name in self._names[question, arm]:
            if name == LIST_PRICE and name not in self.study.items:
                value = overrides.get(f"{question.scenario}.{name}", question.settings.list_price)
            else:
                value = self.personas.answer(person, name, overrides)
            if value is None:
                raise self._blank_error(question, person, name)
            values.append(value)
        # Zero and minus zero are equal, but are written differently.
        word = self._with_values if 0 in values else self._worded
        return word(question, arm, *values)

    def images(self, question: Question) -> list[Message]:
        """Return a question's images as parts of a message, each followed by its caption if it has one."""
        parts = []
        for file, caption in zip(question.shown.images, question.shown.captions, strict=True):
            parts.append(self._image(file))
            if caption:
                parts.append({"type": "text", "text": caption})
        return parts

    def fingerprint(self, person: int, overrides: Overrides) -> str:
        """Return a hash of all that a person may be shown. This raises if a value or an image is missing."""
        parts = []
        for question in self._open_to(person, overrides):
            for branch in self._branches(question):
                shown = self.personalize(question, person, {**overrides, **branch}).shown
                images = map(self._image_hash, shown.images)
                captions = filter(None, shown.captions)
                parts.append((shown.description, shown.text, *captions, *images, *shown.options))
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def _branches(self, question: Question) -> list[Overrides]:
        """Return each answer to the first bid that leads to this question, since a twin may give any."""
        first = question.follows
        if not first:
            return [{}]
        gate = question.item.asked_if
        return [{first: code} for code in (gate.codes if gate else self.study.items[first].choices)]

    def _open_to(self, person: int, overrides: Overrides) -> Iterator[Question]:
        is_open: dict[str, bool] = {}
        for question in self.questions:
            gate = question.item.asked_if
            if gate is None or gate.item in is_open:
                is_open[question.name] = gate is None or is_open[gate.item]
            else:
                is_open[question.name] = gate.holds(self.personas.answer(person, gate.item, overrides))
            if is_open[question.name]:
                yield question

    def _with_values(self, question: Question, arm: int | None, *values: Value) -> Question:
        value_of = dict(zip(self._names[question, arm], values, strict=True))

        def written(in_path: bool, placeholder: Placeholder) -> str:
            value = value_of[placeholder.name]
            item = self.study.items.get(placeholder.name)
            if item and item.choices and not in_path:
                return answer_text(self.study, item, value)
            if not isinstance(value, str):
                form = placeholder.number_format
                return format(value, form if "f" in form else f"{form}.12g")
            if in_path and (value == ".." or {"/", "\\", ":"} & set(value)):
                raise ExperimentError(f"{placeholder.name} names an image, so it cannot hold a folder.")
            return value

        description, text, images, captions, options = self._templates[question, arm]
        description, text, *worded = (
            filled(part, self._known, partial(written, False)) for part in (description, text, *captions)
        )
        images = tuple(filled(file, self._known, partial(written, True)) for file in images)
        options = tuple(filled(option, self._known, partial(written, False)) for option in options)
        if len(set(options)) < len(options):
            raise ExperimentError(
                f"Two options of {question.name} read the same for someone, so a reply could mean either. "
                "Give each option a name of its own."
            )
        return replace(question, filled=Shown(description, text, images, tuple(worded), options))

    def _checked_names(self, question: Question, shown: Shown) -> list[str]:
        study = self.study
        names = []
        scenario = f"scenarios.{question.scenario}"
        texts = [(scenario, part) for part in (shown.description, *shown.images, *shown.captions)]
        texts += [(f"An option of {question.name}", option) for option in shown.options]
        for where, text in [*texts, (f"The text of {question.name}", shown.text)]:
            for name, form in placeholders(text, self._known):
                item = study.items.get(name)
                is_words = item and (item.choices or item.kind == "text")
                if name not in self._known:
                    problem = (
                        f"is no item or variable.{suggestion(name, self._known)} "
                        f"To send the braces as they are, write {{{{{name}}}}}"
                    )
                elif name in study.answers and (name != question.bid or where == scenario):
                    problem = "would reveal the human's answer"
                elif name == LIST_PRICE and not item and not question.settings.list_price:
                    problem = "needs the scenario's list_price"
                elif not NUMBER_FORMAT.fullmatch(form) or (form and is_words):
                    problem = f"cannot be written as {form!r}. A number takes , or .2f or ,.2f"
                else:
                    names.append(name)
                    continue
                raise ExperimentError(f"{where}: the placeholder {{{name}}} {problem}.")
        return list(dict.fromkeys(names))

    def _require_bids_shown(self) -> None:
        for question in self.questions:
            arms = self._arms[question.scenario]
            if question.bid and any(question.bid not in self._names[question, arm] for arm in arms):
                raise ExperimentError(
                    f"The text of {question.name} must show its bid: write {{{question.bid}}}."
                )

    def _require_plain_elsewhere(self) -> None:
        study = self.study
        for key, wording in (("introduction", study.introduction), ("story_focus", study.story_focus)):
            for column, _ in placeholders(study.say(wording), self._known):
                raise ExperimentError(f"{key} is the same for everyone, so it cannot hold {{{column}}}.")
        asked = {question.name: question.item for question in self.questions if not question.shown.options}
        for name, item in (self.personas.persona_items | asked).items():
            texts = [*item.choices.values(), *([] if name in asked else [item.text or item.label])]
            for text in texts:
                for column, _ in placeholders(study.say(text), self._known):
                    if column in self._known:
                        raise ExperimentError(
                            f"items.{name}: {{{column}}} would be sent as typed. Placeholders are "
                            "filled only in a scenario's description, images, questions and options."
                        )

    def _blank_error(self, question: Question, person: int, column: str) -> ExperimentError:
        row = self.personas.rows[person]
        return ExperimentError(
            f"{column} is blank in row {row}, but {question.name} cannot be put to that person without it."
        )
