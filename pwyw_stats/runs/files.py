"""Reading runs from any simulator, and matching their people to the humans by id."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pwyw_stats.errors import DataError, FailedAnswersWarning, OutdatedRunWarning, ReadError, StudyError
from pwyw_stats.messages import listing
from pwyw_stats.phrases import Phrase
from pwyw_stats.runs.branches import on_its_branches, require_own_bids
from pwyw_stats.runs.codes import require_study_codes
from pwyw_stats.runs.ids import share_alike
from pwyw_stats.runs.long_format import in_survey_layout, matched_ids
from pwyw_stats.runs.other_people import OTHER, PEOPLE_COLUMN, OtherPeople, OtherPeopleWarning
from pwyw_stats.runs.record import answers_other_questions, read_record
from pwyw_stats.runs.run import (
    EXAMPLES_COLUMN,
    GUIDED,
    Run,
    Setup,
    probability_column,
    require_one_row_each,
    require_runs,
)
from pwyw_stats.runs.variants import DRAW, PRICE, read_variants, scored_rows
from pwyw_stats.survey.answers import as_text, has_word
from pwyw_stats.survey.coding import cell_problems, code_sheet
from pwyw_stats.survey.files.reading import SUFFIXES
from pwyw_stats.survey.files.sheet import DecimalRule, ReadOptions, Sheet, header_key, matching_headers
from pwyw_stats.survey.preparation import DataSource, Survey, as_sheet, holds_synthetic
from pwyw_stats.survey.problems import Problem, ValidationError
from pwyw_stats.survey.schemas import UNIQUE_ID, is_allowed, is_unique_id
from pwyw_stats.survey.study.description import Study

_FEWEST_OTHER_PEOPLE = 10
# If more than this share of a run's ids resemble the humans', they are taken to be mistyped.
_MOST_ALIKE = 0.9


def read_runs(survey: Survey, paths: Iterable[str | os.PathLike[str]]) -> list[Run]:
    """Read each file, and every data file in each folder (or in its runs/ folder, if it has one)."""
    files: list[Path] = []
    for path in map(Path, paths):
        folder = path / "runs" if (path / "runs").is_dir() else path
        run_files = sorted(filter(_is_data_file, folder.iterdir())) if folder.is_dir() else [path]
        if not run_files:
            raise ReadError(f"{folder} holds no run files.")
        outdated = [file.stem for file in run_files if answers_other_questions(survey.study, file)]
        if outdated and folder.is_dir():
            raise DataError(
                f"{folder} holds runs that were made before the wording in {survey.study.path.name} changed: "
                f"{listing(outdated, 3)}. Run the experiment again, or name each file to score it anyway."
            )
        files += run_files
    for name, count in Counter(file.stem for file in files).items():
        if count > 1:
            raise DataError(f"Two runs are named {name}. A run takes its name from its file, so rename one.")
    return [read_run(survey, file) for file in files]


def read_run(
    survey: Survey,
    data: DataSource,
    name: str | None = None,
    *,
    sheet: str | None = None,
    decimal: DecimalRule | None = None,
    encoding: str | None = None,
) -> Run:
    """Read a simulator's answers, and match them to the humans by id.

    Parameters
    ----------
    survey : Survey
        The humans, from `prepare`.
    data : DataFrame or path
        A table with the study's id and scenario columns, or a long one of id, question and answer.
    name : str, optional
        The run's name. The default is the name of the file, or "run" for a DataFrame.
    sheet, decimal, encoding : optional
        For a file: its sheet, decimal mark and encoding, as in `read`.

    Returns
    -------
    Run
        The matched answers. An unreadable or out-of-range answer gives a warning, and is scored as wrong.
        If no id matches a human, or a column ``run_people`` says "other", the simulated people are not twins.
        The run is then scored only on its distributions and on willingness to pay.

    Raises
    ------
    DataError
        A column is missing, ids are repeated or mistyped, or yes and no have other codes than in the study.

    See Also
    --------
    score, calibrate, combine

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> survey = pw.prepare(pw.bundled_study(), pw.synthetic_respondents())
    >>> pw.read_run(survey, pw.synthetic_respondents(500, seed=1), "strangers")
    Run strangers: 500 of 522 people
    Simulated answers: the real respondents did not give these answers.
    Synthetic data: these results describe no real people.
    <BLANKLINE>
    question  answers  distinct
    A_Q1          500         2
    A_Q2          500         2
    A_Q2_1        391        13
    A_Q3          109        19
    M_Q1          500         2
    M_Q2          500         2
    M_Q2_1        294        15
    M_Q3          206        23
    """
    require_runs(survey)
    return _run(survey, data, name, ReadOptions(sheet, decimal, encoding))


def _run(survey: Survey, data: DataSource, name: str | None, reading: ReadOptions) -> Run:
    study = survey.study
    key = study.data.id
    if not key or not study.scenarios:
        raise StudyError(f"To score a run, {study.path.name} needs an id under [data], and a scenario.")
    file = None if isinstance(data, pd.DataFrame) else Path(data)
    if file and survey.file and file.is_file() and file.samefile(survey.file) and reading.sheet is None:
        raise DataError(
            f"{file.name} is the humans' own data file, so it would be compared with itself. Save the id and "
            "the simulated answers in a file of their own, with the same column names as the humans' answers."
        )
    sheet = in_survey_layout(survey, as_sheet(data, list(map(study.header, study.questions)), reading))
    answers, headers, problems = code_sheet(study, sheet, study.questions)
    owners = matched_ids(survey, sheet, answers.pop(key))
    variants = read_variants(study, sheet)
    # An id may come again only for another draw, arm or price.
    ids = (
        owners if owners.is_unique else owners[~owners.duplicated() | variants.assign(id=owners).duplicated()]
    )
    _require_sound(study, sheet, answers, ids, problems)
    for question in study.questions:
        item = study.items[question]
        if item.is_numeric:
            is_out_of_range = answers[question].notna() & ~is_allowed(item, answers[question])
            if is_out_of_range.any():
                rows = answers.index[is_out_of_range]
                problems += cell_problems(sheet, headers[question], rows, item.allowed(study.language))
                answers[question] = answers[question].mask(is_out_of_range)

    positions = pd.Index(ids).get_indexer(pd.Index(survey.ids))
    is_of_others = _is_of_other_people(survey, sheet, ids, bool((positions >= 0).any()))
    if is_of_others:
        require_one_row_each(survey, f"{sheet.name} is of other people than the humans. Such a run")
        positions[:] = -1

    people = np.append(np.flatnonzero(positions >= 0), -1)
    people = people[pd.Index(ids).take(positions[positions >= 0]).get_indexer(pd.Index(owners))]
    scored = scored_rows(survey, variants, people, sheet.name)
    interviewed = survey.data.index[people[people >= 0]]
    interviews = None if interviewed.is_unique else variants.join(answers)[people >= 0].set_axis(interviewed)

    def lined_up(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.reset_index(drop=True).reindex(scored).set_axis(survey.data.index)

    run = Run(
        name=name or (file.stem if file else "run"),
        answers=lined_up(answers),
        present=pd.Series(positions >= 0, survey.data.index),
        ids=survey.ids,
        forecasts=lined_up(_forecasts(study, sheet)),
        examples=_constant(sheet, EXAMPLES_COLUMN).lower(),
        setup=_setup(sheet),
        extra_ids=tuple(np.delete(ids.to_numpy(), positions[positions >= 0])),
        rejected=tuple(_by_column(problems)),
        synthetic=holds_synthetic(sheet),
        file=file,
        interviews=interviews,
    )
    if file and answers_other_questions(study, file):
        message = f"{run.name} was made before the wording in {study.path.name} changed."
        warnings.warn(message, OutdatedRunWarning, stacklevel=3)
    for sentence in run.rejected:
        warnings.warn(f"{run.name}: {sentence}", FailedAnswersWarning, stacklevel=3)
    if not (file and read_record(file)):
        numbered = [
            question
            for scenario in study.scenarios.values()
            for question in scenario.yes_or_no
            if has_word(sheet.cells[headers[question][0]], study.items[question].choices).any()
        ]
        require_study_codes(study, replace(run, answers=answers) if is_of_others else run, numbered)
    stated = {
        bid: sheet.numbers(sheet.cells[header], study.currency)
        for scenario in study.scenarios.values()
        for bid in scenario.bids
        for header in matching_headers(study.header(bid) if bid in study.items else bid, sheet.cells.columns)
    }
    bids = pd.DataFrame(stated, sheet.cells.index)
    if is_of_others:
        if run.is_guided:
            raise DataError(f"{sheet.name} cannot be {GUIDED}, because its people are not the humans.")
        is_scored = variants[PRICE].isna() & (variants[DRAW] == variants[DRAW].min())
        own_answers = answers.assign(**bids).set_axis(pd.Index(owners))[is_scored.to_numpy()]
        return OtherPeople(**vars(replace(run, extra_ids=(), interviews=None)), own_answers=own_answers)
    run = on_its_branches(survey, run)
    require_own_bids(survey, run, lined_up(bids))
    return run


def _is_of_other_people(survey: Survey, sheet: Sheet, ids: "pd.Series[str]", has_match: bool) -> bool:
    """Return whether the run's people are not the humans. Ids that only seem mistyped raise an error."""
    declared = _constant(sheet, PEOPLE_COLUMN).lower()
    if declared not in ("", OTHER):
        raise DataError(f"{sheet.name}: {PEOPLE_COLUMN} is {declared[:40]!r}, but must be {OTHER} or blank.")
    if declared and survey.is_pilot:
        raise DataError(
            f"{sheet.name} is of other people, but a pilot has no human answers to compare it with."
        )
    if declared or has_match:
        return bool(declared)
    fault = f"No id in {sheet.name} ({listing(ids, 3)}) is among the humans' ({listing(survey.ids, 3)})."
    if survey.is_pilot or len(ids) < _FEWEST_OTHER_PEOPLE:
        raise DataError(fault)
    advice = f'If they are other people, add a column {PEOPLE_COLUMN} that says "{OTHER}".'
    if share_alike(ids, survey.ids) > _MOST_ALIKE:
        raise DataError(
            f"{fault} They look like the humans' ids, written in another way. Correct them. {advice}"
        )
    message = (
        f"{fault} The run is therefore compared with the humans only as a group. "
        f"If the simulated people are twins of the humans, correct the ids. {advice}"
    )
    warnings.warn(message, OtherPeopleWarning, stacklevel=4)
    return True


def _require_sound(
    study: Study, sheet: Sheet, answers: pd.DataFrame, ids: "pd.Series[str]", problems: list[Problem]
) -> None:
    """Raise an error for faults of a whole column or of the ids, which are the file's and not the run's."""
    faults = [problem for problem in problems if problem.row is None]
    for question in study.questions:
        item = study.items[question]
        is_two_way = item.kind == "choice" and len(item.choices) == 2
        if is_two_way and 0 not in item.choices and set(answers[question].dropna()) == {0, 1}:
            fault = f"it is coded 0 and 1, but must be {item.allowed(study.language)}"
            faults.append(Problem(None, study.header(question), "", fault))
    if not faults:
        unusable = ids[~is_unique_id(ids)].fillna("")
        faults = [Problem(row, str(ids.name), unusable[row], UNIQUE_ID) for row in unusable.index]
    if faults:
        raise ValidationError(sheet.name, faults)


def _by_column(problems: list[Problem]) -> Iterator[str]:
    columns: dict[str, list[Problem]] = {}
    for problem in problems:
        columns.setdefault(problem.column, []).append(problem)
    for column, faults in columns.items():
        value, _ = Counter(problem.value for problem in faults).most_common(1)[0]
        first = next(problem for problem in faults if problem.value == value)
        yield Phrase(
            "Column {column} has an invalid answer in {number:,} of its rows, such as {value} in row {row}. "
            "Such answers are counted as failed. An answer must be {allowed}.",
            column=column,
            number=len(faults),
            value=repr(value[:40]),
            row=first.row,
            allowed=first.allowed,
        )


def _forecasts(study: Study, sheet: Sheet) -> pd.DataFrame:
    """Read the stated probabilities. An impossible one, or a set that does not sum to one, becomes NaN."""
    parts = [sheet.cells[[]]]
    spellings = {_signed_key(header): header for header in sheet.cells.columns}
    for scenario in study.scenarios.values():
        choices = map(probability_column, scenario.yes_or_no)
        headers = {name: spellings[header_key(name)] for name in choices if header_key(name) in spellings}
        prices = []
        for key, header in spellings.items():
            price = re.fullmatch(rf"{re.escape(header_key(scenario.quantity or ''))}_p_(-?\d+(_\d+)?)", key)
            if price and scenario.quantity:
                prices.append(probability_column(scenario.quantity, float(price[1].replace("_", "."))))
                headers[prices[-1]] = header
        if scenario.choice:
            options = [
                probability_column(scenario.choice, code) for code in study.items[scenario.choice].choices
            ]
            lacking = [name for name in options if header_key(name) not in spellings]
            if not lacking:
                prices = options
                headers = {name: spellings[header_key(name)] for name in options}
            elif lacking != options:
                raise DataError(
                    f"{sheet.name} has the probabilities of some options, but no {listing(lacking)}."
                )
        if not headers:
            continue
        numbers = {name: sheet.numbers(sheet.cells[header]) for name, header in headers.items()}
        stated = pd.DataFrame(numbers, sheet.cells.index)
        stated = stated.where((stated >= 0) & (stated <= 1))
        totals = stated[prices].sum(axis=1, skipna=False)
        stated[prices] = stated[prices].div(totals.where((totals - 1).abs() < 0.051), axis=0)
        parts.append(stated)
    return pd.concat(parts, axis=1)


def _signed_key(header: str) -> str:
    """Normalise a header, but keep the minus sign of a point below zero, as in stars_p_-2."""
    name, sign, point = header.rpartition("_p_-")
    return f"{header_key(name)}{sign}{header_key(point)}"


def _is_data_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith((".", "~$"))


def _constant(sheet: Sheet, column: str) -> str:
    headers = matching_headers(column, sheet.cells.columns)
    values = {value for header in headers for value in as_text(sheet.cells[header]).unique()} - {""}
    if len(values) > 1:
        raise DataError(
            f"{sheet.name} mixes runs: {column} is {listing(sorted(values))}. Give each its own file."
        )
    return values.pop() if values else ""


def _setup(sheet: Sheet) -> Setup:
    model, *labels = (_constant(sheet, column) for column in Setup().columns())
    setup = Setup(model, *(re.sub(r"[\s_]+", "-", label.lower()) for label in labels))
    return setup._replace(condition=GUIDED) if setup.condition == "guided" else setup
