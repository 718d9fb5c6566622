"""A run's answers as they come in, and the files they end up in."""

from collections import Counter, defaultdict
from importlib.metadata import version
from typing import Any, NamedTuple

import pandas as pd

from pwyw_simulate.grid import Grid, GridCell
from pwyw_simulate.interview import Transcript, Words
from pwyw_simulate.origin import Origin
from pwyw_stats.output import csv_bytes
from pwyw_stats.provenance import ORIGIN_COLUMN, SIMULATED, SYNTHETIC
from pwyw_stats.runs.choice_table import has_choices, long_layout
from pwyw_stats.runs.record import Record
from pwyw_stats.runs.run import CROSS_FITTED, SAME_HUMANS, Run, run_table
from pwyw_stats.runs.variants import DRAW, Variant, arm_headers

GAP_COLUMNS = ["run", "id", "question", "status", "text"]


class RunFiles(NamedTuple):
    name: str
    table: bytes
    record: Record
    gaps: bytes
    texts: bytes | None
    choices: bytes | None


class Tally:
    """The answers and totals of one run. Prompts and whole replies are not kept, to save memory."""

    def __init__(self, grid: Grid, cell: GridCell) -> None:
        self._grid = grid
        self._cell = cell
        # For each variant, each interviewed person's answers and probabilities by column.
        self._values: dict[Variant, dict[int, dict[str, Any]]] = defaultdict(dict)
        self._orders: dict[Variant, dict[int, dict[str, int | str]]] = defaultdict(dict)
        self._words: dict[int, dict[tuple[Variant, str], Words]] = {}
        self._saw_examples = False
        self._gaps: list[tuple[int, str, str, str]] = []
        self._statuses: Counter[str] = Counter()
        self._usage: Counter[str] = Counter()
        self._answered_by: Counter[str] = Counter()
        self._cost = self._prompt_sum = 0

    def add(self, person: int, transcript: Transcript) -> None:
        for variant, answers in transcript.answers.items():
            self._values[variant][person] = values = {}
            for name, answer in answers.items():
                values[name] = answer.value
                values.update(answer.forecast or {})
                self._statuses[answer.status] += 1
                if answer.value is None:
                    self._gaps.append((person, name + variant.note, answer.status, answer.raw))
        for variant, orders in transcript.orders.items():
            self._orders[variant][person] = orders
        self._words[person] = transcript.words
        self._saw_examples |= transcript.saw_examples
        for request, reply in transcript.calls.values():
            self._usage.update(reply.usage._asdict())
            model = reply.answered_by or "not stated"
            self._answered_by[f"{model} at {reply.provider}" if reply.provider else model] += 1
            # Whole numbers add up alike in any order, so the record does not depend on timing.
            self._cost += round(reply.cost * 1e12)
            self._prompt_sum += int.from_bytes(request.key)

    @property
    def answered_by(self) -> list[str]:
        return sorted(self._answered_by)

    def gaps(self) -> list[tuple[str, ...]]:
        ids = self._grid.personas.ids
        return [(self._cell.name, ids[person], *rest) for person, *rest in sorted(self._gaps)]

    def _rows(self, variant: Variant) -> pd.DataFrame:
        grid = self._grid
        survey = grid.survey
        rows = [self._values[variant].get(person) for person in grid.personas.everyone]
        present = pd.Series([row is not None for row in rows], survey.data.index, bool)
        values = pd.DataFrame([row or {} for row in rows], survey.data.index, dtype=object)
        dtypes = {question.name: float if question.item.is_numeric else object for question in grid.questions}
        answers = values.reindex(columns=list(dtypes)).astype(dtypes)
        forecasts = values[sorted(set(values.columns) - dtypes.keys())].astype(float)
        examples = ""
        if self._saw_examples:
            examples = CROSS_FITTED if grid.experiment.few_shot.cross_fitted else SAME_HUMANS
        cell = self._cell
        run = Run(cell.name, answers, present, survey.ids, forecasts, cell.setup, examples=examples)
        labels = self._labels(variant)
        for item, header in arm_headers(survey.study).items():
            labels.setdefault(header, survey.data[item].astype("Int64")[present])
        shuffled = [self._orders[variant].get(person, {}) for person in grid.personas.everyone]
        orders = pd.DataFrame(shuffled, survey.data.index).sort_index(axis=1).convert_dtypes()
        return run_table(survey, run).assign(**labels).join(orders)

    def _labels(self, variant: Variant) -> dict[str, Any]:
        """Return the columns that tell one interview of a twin from the others."""
        labels = variant.labels(self._grid.study)
        if self._grid.experiment.draws == 1:
            del labels[DRAW]
        return labels

    def _texts(self) -> bytes | None:
        """Return a table of all that the twins wrote in their own words, or None if they wrote nothing."""
        survey = self._grid.survey
        people = pd.DataFrame({"id": survey.people})
        if products := survey.study.products:
            people["product"] = survey.data[products.id]
        headers = list(people.columns)
        owners = people.to_numpy()
        rows = []
        for person, written in sorted(self._words.items()):
            for (variant, question), words in written.items():
                row = dict(zip(headers, owners[person], strict=True))
                row |= {"run": self._cell.name, **self._labels(variant)}
                # A column named "answer" would let the file pass for a run in the long layout.
                row |= {"question": question, "coded_as": self._values[variant][person][question]}
                # A spreadsheet would start a new row, with an unguarded cell, at a bare carriage return.
                row |= {name: "\n".join(text.strip().splitlines()) for name, text in words._asdict().items()}
                rows.append(row)
        if not rows:
            return None
        table = pd.DataFrame(rows).convert_dtypes()
        if survey.synthetic:
            table[ORIGIN_COLUMN] = SYNTHETIC
        return csv_bytes(table)

    def files(self, origin: Origin) -> RunFiles:
        grid = self._grid
        cell = self._cell
        table = pd.concat(map(self._rows, grid.design.all_variants)).sort_index(kind="stable")
        record = origin.of(cell.setup) | {
            "version": version("pwyw-stats"),
            "synthetic_people": grid.survey.synthetic,
            "people": grid.n_people,
            "answered_by": dict(sorted(self._answered_by.items())),
            "answers": dict(sorted(self._statuses.items())),
            "tokens": dict(self._usage),
            "cost": self._cost / 1e12 if cell.model.price or self._cost else None,
            "prompts_hash": f"{self._prompt_sum % 2**256:064x}",
        }
        if grid.survey.synthetic:
            table = table.assign(**{ORIGIN_COLUMN: SYNTHETIC})
        gaps = pd.DataFrame(self.gaps(), columns=GAP_COLUMNS)
        return RunFiles(
            cell.name, csv_bytes(table), record, csv_bytes(gaps), self._texts(), self._choices(table)
        )

    def _choices(self, table: pd.DataFrame) -> bytes | None:
        """Return the run's choices in the long layout of conjoint packages, or None if it made none."""
        survey = self._grid.survey
        if not has_choices(survey):
            return None
        interviews = table.rename(
            columns={survey.study.header(name): name for name in survey.study.questions}
        )
        return csv_bytes(long_layout(survey, interviews, SYNTHETIC if survey.synthetic else SIMULATED))
