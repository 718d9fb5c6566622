"""Reading runs from any simulator, and matching their people to the humans by id."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.errors import DataError, ReadError, StudyError
from pwyw_stats.runs.run import EXAMPLES_COLUMN, GUIDED, Run, Setup, probability_column
from pwyw_stats.survey.answers import as_text
from pwyw_stats.survey.coding import code_sheet
from pwyw_stats.survey.files.numbers import parse_numbers
from pwyw_stats.survey.files.reading import SUFFIXES
from pwyw_stats.survey.files.sheet import Sheet, header_key, matching_headers
from pwyw_stats.survey.preparation import DataSource, Survey, as_sheet, holds_synthetic
from pwyw_stats.survey.problems import Problem, ValidationError
from pwyw_stats.survey.schemas import is_allowed
from pwyw_stats.survey.study.description import Study
from pwyw_stats.wording import listing


def read_runs(survey: Survey, paths: Iterable[str | os.PathLike[str]]) -> list[Run]:
    """Each file, and every data file in each folder (or in its runs/ folder, if it has one)."""
    files: list[Path] = []
    for path in map(Path, paths):
        folder = path / "runs" if (path / "runs").is_dir() else path
        found = sorted(filter(_is_data_file, folder.iterdir())) if folder.is_dir() else [path]
        if not found:
            raise ReadError(f"{folder} holds no run files.")
        files += found
    for name, count in Counter(file.stem for file in files).items():
        if count > 1:
            raise DataError(f"Two runs are named {name}. A run takes its name from its file; rename one.")
    return [read_run(survey, file) for file in files]


def read_run(survey: Survey, data: DataSource, name: str | None = None) -> Run:
    """Read a table with the study's id and answer columns.

    A cell that is unreadable or out of range is a failed answer, not an error.
    """
    study, key = survey.study, survey.study.data.id
    if not key or not study.scenarios:
        raise StudyError(f"To score a run, {study.path.name} needs an id under [data], and a scenario.")
    file = None if isinstance(data, pd.DataFrame) else Path(data)
    sheet = as_sheet(data, list(map(study.header, study.questions)))
    answers, _, problems = code_sheet(study, sheet, study.questions)
    ids = answers.pop(key)
    faults = [problem for problem in problems if problem.row is None]
    if not faults:
        unusable = ids[ids.isna() | ids.duplicated(keep=False)].fillna("")
        faults = [
            Problem(row, key, value, "an id that no other row has")
            for row, value in zip(unusable.index, unusable, strict=True)
        ]
    if faults:
        raise ValidationError(sheet.name, faults)
    for question in study.questions:
        if study.items[question].is_numeric:
            answers[question] = answers[question].where(is_allowed(study.items[question], answers[question]))

    positions = _match(survey.data[key], ids)
    if (positions < 0).all():
        raise DataError(
            f"No id in {sheet.name} ({listing(ids, 3)}) is among the humans' "
            f"({listing(survey.data[key], 3)})."
        )
    run = Run(
        name=name or (file.stem if file else "run"),
        answers=answers.reset_index(drop=True).reindex(positions).set_axis(survey.data.index),
        present=pd.Series(positions >= 0, survey.data.index),
        ids=survey.ids,
        forecasts=_forecasts(study, sheet)
        .reset_index(drop=True)
        .reindex(positions)
        .set_axis(survey.data.index),
        examples=_constant(sheet, EXAMPLES_COLUMN).lower(),
        setup=_setup(sheet),
        extra_ids=tuple(np.delete(ids.to_numpy(), positions[positions >= 0])),
        synthetic=holds_synthetic(sheet),
        file=file,
    )
    if not run.setup.condition and _follows_human_branches(survey, run):
        return replace(run, setup=run.setup._replace(condition=GUIDED))
    return run


def _forecasts(study: Study, sheet: Sheet) -> pd.DataFrame:
    """An impossible probability, or a set of them that does not sum to one, is a failed forecast."""
    parts = [sheet.cells[[]]]
    spellings = {header_key(header): header for header in sheet.cells.columns}
    for scenario in study.scenarios.values():
        choices = (
            probability_column(name) for name in (scenario.at_list_price, scenario.participation) if name
        )
        headers = {
            column: spellings[header_key(column)] for column in choices if header_key(column) in spellings
        }
        prices = []
        for key, header in spellings.items():
            if price := re.fullmatch(rf"{re.escape(header_key(scenario.amount))}_p_(\d+(?:_\d+)?)", key):
                prices.append(probability_column(scenario.amount, float(price[1].replace("_", "."))))
                headers[prices[-1]] = header
        decimal = sheet.decimal(headers.values())
        stated = pd.DataFrame(
            {name: parse_numbers(as_text(sheet.cells[header]), decimal) for name, header in headers.items()},
            sheet.cells.index,
        )
        stated = stated.where((stated >= 0) & (stated <= 1))
        totals = stated[prices].sum(axis=1, skipna=False)
        stated[prices] = stated[prices].div(totals.where((totals - 1).abs() < 0.051), axis=0)
        parts.append(stated)
    return pd.concat(parts, axis=1)


def _is_data_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith((".", "~$"))


def _match(humans: "pd.Series[str]", ids: "pd.Series[str]") -> np.ndarray[Any, np.dtype[np.intp]]:
    """Each human's position among `ids`, or -1. Excel's 7 matches 007, unless that is ambiguous."""
    loose = [
        pd.Index(side.str.removeprefix("'").str.replace(r"^0+(\d+)$", r"\1", regex=True))
        for side in (humans, ids)
    ]
    if loose[0].is_unique and loose[1].is_unique:
        return loose[1].get_indexer(loose[0])
    return pd.Index(ids).get_indexer(pd.Index(humans))


def _constant(sheet: Sheet, column: str) -> str:
    values = {
        value
        for header in matching_headers(column, sheet.cells.columns)
        for value in as_text(sheet.cells[header])
    } - {""}
    if len(values) > 1:
        raise DataError(
            f"{sheet.name} mixes runs: {column} is {listing(sorted(values))}. Give each its own file."
        )
    return values.pop() if values else ""


def _setup(sheet: Sheet) -> Setup:
    model, *labels = (_constant(sheet, column) for column in Setup().columns())
    setup = Setup(model, *(re.sub(r"[\s_]+", "-", label.lower()) for label in labels))
    return setup._replace(condition=GUIDED) if setup.condition == "guided" else setup


def _follows_human_branches(survey: Survey, run: Run) -> bool:
    """Whether the run prices only those whose human said yes, even where it said no itself."""
    contradicts_itself = False
    for scenario in survey.study.scenarios.values():
        priced = run.answers[scenario.amount].notna()
        if (survey.data[scenario.participation][priced] != scenario.yes).any():
            return False
        contradicts_itself |= bool(
            (run.answers[scenario.participation][priced].dropna() != scenario.yes).any()
        )
    return contradicts_itself
