"""How runs are arranged into the paper's tables, by the setup that each declares."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from pwyw_stats.runs.run import BASE, SURVEY_FORMAT, WITHOUT, Run

# Group title, then column heading, then the name of the run in that column.
Arrangement: TypeAlias = dict[str, dict[str, str]]
BASELINES = "Baselines"
_ORDER = (
    "sequential",
    "human-guided",
    SURVEY_FORMAT,
    "story",
    "storytelling",
    BASE,
    "cot",
    "rag",
    "few-shot",
)
_SPELLINGS = {"cot": "CoT", "rag": "RAG", "story": "Storytelling", "none": "No persona"}


def spelt(*words: str) -> str:
    return ", ".join(
        _SPELLINGS.get(word, word.replace(WITHOUT, " without ").capitalize()) for word in words if word
    )


def slug(text: str) -> str:
    return re.sub(r"\W+", "_", text.lower()).strip("_")


def in_order(runs: Iterable[Run]) -> list[Run]:
    """The paper's order of conditions, formats and methods, with the baselines last."""

    def place(run: Run) -> tuple[object, ...]:
        ranks = [(_ORDER.index(word) if word in _ORDER else len(_ORDER), word) for word in run.setup[1:]]
        return run.is_baseline, *ranks, run.setup.model

    return sorted(runs, key=place)


def arranged(runs: Iterable[Run], title: Callable[[Run], str]) -> Arrangement:
    """Columns are headed by the model, or by the run's name where that does not tell them apart."""
    groups: dict[str, list[Run]] = {}
    for run in in_order(runs):
        groups.setdefault(BASELINES if run.is_baseline else title(run) or "Runs", []).append(run)
    return {
        name: {
            run.setup.model
            if len({run.setup.model for run in members} - {""}) == len(members)
            else run.name: run.name
            for run in members
        }
        for name, members in groups.items()
    }


def by_setup(runs: Iterable[Run]) -> Arrangement:
    return arranged(runs, lambda run: spelt(*run.setup[1:]))


def condition_table(runs: Sequence[Run]) -> Arrangement:
    """The paper's Table 1: plain prompts under each condition, beside the baselines."""
    return arranged(filter(_is_plain, runs), lambda run: spelt(run.setup.condition))


def method_tables(runs: Sequence[Run]) -> dict[str, Arrangement]:
    """The paper's Table 2: by method, for each format under a condition that has more than plain prompts."""
    varied = {run.setup.condition for run in runs if not _is_plain(run)}
    panels: dict[str, list[Run]] = {}
    for run in in_order(runs):
        if run.setup.condition in varied and not run.is_baseline:
            panels.setdefault(spelt(run.setup.condition, run.setup.format), []).append(run)
    tables, personas = {}, []
    for title, members in panels.items():
        if all(run.setup.method in ("", BASE) for run in members):
            personas += members
        else:
            tables[title] = arranged(members, lambda run: spelt(run.setup.method))
    if not all(map(_is_plain, personas)):
        tables["base prompts, by persona"] = arranged(
            personas, lambda run: spelt(run.setup.condition, run.setup.format)
        )
    return tables


def _is_plain(run: Run) -> bool:
    return run.setup.format in ("", SURVEY_FORMAT) and run.setup.method in ("", BASE)
