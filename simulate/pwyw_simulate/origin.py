"""What a run's answers depend on, which tells a current run from one of an earlier experiment."""

import hashlib
import json
from functools import cached_property
from typing import Any

from pwyw_simulate.experiment import Experiment, model_named
from pwyw_simulate.grid import Grid
from pwyw_simulate.prompts.phrases import ASK_WORDS, WORDLESS
from pwyw_simulate.prompts.pieces import may_use_similarity
from pwyw_simulate.service.privacy import masked
from pwyw_stats.errors import OptionError
from pwyw_stats.runs.record import Record, questions_hash
from pwyw_stats.runs.run import Setup


class Origin:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def of(self, setup: Setup) -> Record:
        """Return the part of a run's record that is known before any call."""
        return self._described(self._grid.experiment, setup)

    def is_current(self, record: Record) -> bool:
        """Return whether the experiment makes this run, possibly under another --model or --base-url."""
        setup = Setup(**record["setup"])
        whole = self._grid.experiment.whole
        experiment = self._grid.experiment
        if setup not in experiment.setups:
            if experiment.language != whole.language and record["language"] != experiment.language:
                return self._in_original_language.is_current(record)
            # Records of release 0.1 do not say whether --base-url was given.
            is_redirected = record.get("redirected", setup.model not in whole.models)
            try:
                experiment = whole.with_model(setup.model, record["endpoint"] if is_redirected else None)
            except OptionError:
                return False
        return setup in experiment.setups and _agree(record, self._described(experiment, setup))

    def _described(self, experiment: Experiment, setup: Setup) -> Record:
        model = model_named(experiment, setup.model)
        return {
            "setup": setup._asdict(),
            "language": self._grid.study.language,
            "endpoint": model.endpoint.base_url,
            "redirected": experiment.is_redirected,
            "parameters": masked(model.parameters, model.keys),
            "settings": model.settings.model_dump(exclude={"endpoint", "name", "parameters"})
            | experiment.model_dump(include={"stories", "retrieval", "few_shot", "seed", "prices"})
            | self._optional_settings(experiment, setup),
            "questions_hash": questions_hash(self._grid.study),
            "study_hash": self._study_hash,
        }

    def _optional_settings(self, experiment: Experiment, setup: Setup) -> Record:
        """Return the settings of shuffling and of semantic similarity, where the run may use them."""
        settings: Record = {}
        if experiment.shuffle.is_on:
            settings["shuffle"] = experiment.shuffle.model_dump()
        if may_use_similarity(setup.method) and experiment.rating_embeddings:
            embedder = model_named(experiment, experiment.rating_embeddings)
            settings["similarity"] = experiment.similarity.model_dump(mode="json") | {
                "embeddings": embedder.settings.name,
                "endpoint": embedder.endpoint.base_url,
                "parameters": masked(embedder.settings.parameters, embedder.keys),
                "instruction": self._grid.phrases.get(ASK_WORDS),
            }
        return settings

    @cached_property
    def _in_original_language(self) -> "Origin":
        """The origin without --language, so that a trial in another language outdates no other run."""
        experiment = self._grid.experiment
        as_written = experiment.model_copy(update={"language": experiment.whole.language})
        return Origin(Grid(as_written, None, self._grid.pieces))

    @cached_property
    def _study_hash(self) -> str:
        """A hash of all that prompts are made from. It covers everyone, whatever the limit."""
        grid = self._grid
        forms = [(question.schema(False), repr(question.item.asked_if)) for question in grid.questions]
        # Images that vary between people are in the fingerprints.
        fixed = [] if grid.stimuli.varying else grid.questions
        images = {question.scenario: grid.stimuli.images(question) for question in fixed}
        # Records hold this hash, so wording that they do not know counts only where a file gives it.
        unknown = WORDLESS.keys() - grid.experiment.phrases.keys() | {ASK_WORDS}
        phrases = {name: text for name, text in grid.phrases.items() if name not in unknown}
        if focus := grid.study.story_focus:
            phrases["story_focus"] = grid.study.say(focus)
        digest = hashlib.sha256(json.dumps([phrases, images, forms], sort_keys=True).encode())
        for person, name in enumerate(grid.personas.ids):
            answers = [grid.personas.answer(person, question.name) for question in grid.questions]
            digest.update(json.dumps([name, list(grid.personas.facts(person, None)), answers]).encode())
        digest.update("".join(grid.design.fingerprints).encode())
        if settings := grid.design.settings:
            digest.update(json.dumps(settings, sort_keys=True).encode())
        if grid.experiment.shuffle.is_on:
            # An older record has no such setting to disagree with.
            digest.update(b"shuffled")
        for arms in grid.design.own_arms.values():
            digest.update(repr(arms).encode())
        return digest.hexdigest()


def _agree(old: Record, new: Record) -> bool:
    """Return whether two records agree on all that the old one states and that can change an answer."""

    def determinants(record: Record) -> dict[str, Any]:
        facts = record | record["settings"] | {"parameters": masked(record["parameters"], ())}
        ignored = ("setup", "settings", "price", "redirected")
        return {name: value for name, value in facts.items() if name not in ignored}

    before = determinants(old)
    return all(before.get(name, value) == value for name, value in determinants(new).items())
