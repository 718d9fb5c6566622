"""A study and its data, validated and ready to fit."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pwyw_stats.display import Display, Displayed
from pwyw_stats.errors import NotEstimableError, OptionError, PwywError, StudyError
from pwyw_stats.messages import counted, listing, require_choice, require_kind, suggestion
from pwyw_stats.models.api import with_warnings
from pwyw_stats.models.design_columns import DesignColumns
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.fitting import fit_frame
from pwyw_stats.models.samples.codes import REAL_VALUES
from pwyw_stats.phrases import Phrase
from pwyw_stats.progress import working
from pwyw_stats.provenance import ORIGIN_COLUMN, SYNTHETIC, SYNTHETIC_NOTICE, is_synthetic
from pwyw_stats.survey import schemas
from pwyw_stats.survey.design import model_with_design
from pwyw_stats.survey.files.reading import open_sheet
from pwyw_stats.survey.files.sheet import (
    DecimalRule,
    HeaderRule,
    ReadOptions,
    Sheet,
    frame_sheet,
    matching_headers,
)
from pwyw_stats.survey.product_rows import answer_ids, lengthened
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.routing import routed_past, was_asked
from pwyw_stats.survey.study.variables import Mean
from pwyw_stats.survey.validation import checked_answers

DataSource: TypeAlias = pd.DataFrame | str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Survey(Displayed):
    """A study with its validated data, as `prepare` returns it.

    Attributes
    ----------
    study : Study
        The description of the questions and the models.
    data : DataFrame
        The id, the coded items and the constructed variables, indexed by spreadsheet row. With products, it
        has a row for each person and product; those from a wide file are numbered from 1.
    file : Path or None
        The file that the data was read from.
    """

    study: Study
    data: pd.DataFrame
    file: Path | None = None

    @property
    def inputs(self) -> list[Path]:
        """The files that the survey was read from."""
        products = self.study.products
        table = self.study.beside(products.file) if products and products.file else None
        return [path for path in (self.study.path, self.file, table) if path and path.is_file()]

    @property
    def protected(self) -> list[Path]:
        """The files that no output may replace, which are `inputs` and the study's own data file."""
        return [*self.inputs, *filter(None, [self.study.data_path])]

    @property
    def synthetic(self) -> bool:
        """Whether the data is marked as synthetic."""
        return is_synthetic(self.data)

    @property
    def size(self) -> str:
        """The number of people in words, such as "522 respondents" or "90 respondents with 360 answers"."""
        ids = expanded(self).people
        products = self.study.products
        has_repeats = self.study.data.has_repeated_answers
        people = _people(ids.nunique() if has_repeats else len(ids), self.is_pilot, self.synthetic)
        if not has_repeats:
            return people
        n_answers = len(self.only_surveyed().data) if products else len(ids)
        answers = Phrase("1 answer") if n_answers == 1 else Phrase("{n:,} answers", n=n_answers)
        if not products:
            return Phrase("{people} with {answers}", people=people, answers=answers)
        n_products = self.data[products.id].nunique()
        about = Phrase("1 product") if n_products == 1 else Phrase("{n:,} products", n=n_products)
        if self.is_pilot:
            return Phrase("{people} to be asked about {products}", people=people, products=about)
        return Phrase(
            "{people} with {answers} about {products}", people=people, answers=answers, products=about
        )

    @property
    def is_pilot(self) -> bool:
        """Whether the data has personas only, because nobody answered any scenario."""
        scenarios = self.study.scenarios
        return bool(scenarios) and not any(self.surveyed(name).any() for name in scenarios)

    @property
    def people(self) -> "pd.Series[Any]":
        """The id of the person in each row, or the row's number if the study has no id."""
        return self.data[self.study.data.id] if self.study.data.id else self.data.index.to_series()

    @property
    def ids(self) -> "pd.Series[Any]":
        """The key that matches a simulated answer to a row: the person's id, and the product if any."""
        products = self.study.products
        return answer_ids(self.people, self.data[products.id]) if products else self.people

    def in_id_order(self) -> "Survey":
        """Sort the people by id, so that the order of the file's rows changes no fold or resample.

        Returns
        -------
        Survey
        """
        return replace(self, data=self.data.loc[self.ids.sort_values().index])

    def surveyed(self, scenario: str) -> "pd.Series[bool]":
        """Mark the respondents who answered at least one of a scenario's questions.

        Parameters
        ----------
        scenario : str
            Its name in the study.

        Returns
        -------
        Series of bool
        """
        require_choice("scenario", scenario, self.study.scenarios)
        return self.data[self.study.scenarios[scenario].questions].notna().any(axis=1)

    def only_surveyed(self) -> "Survey":
        """Keep the respondents who answered at least one scenario.

        Returns
        -------
        Survey
        """
        rows = np.any([self.surveyed(scenario) for scenario in self.study.scenarios], axis=0)
        return replace(self, data=self.data[rows])

    def fit(self, model: str) -> Fit:
        """Fit one of the study's models.

        Parameters
        ----------
        model : str
            Its name under ``[models]``.

        Returns
        -------
        Fit
            The fitted model. It is bootstrapped if the study file sets ``bootstrap``.

        Raises
        ------
        NotEstimableError
            The data does not identify the model. `attempt` returns this error instead of raising it.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> survey = pw.prepare(pw.bundled_study(), pw.synthetic_respondents())
        >>> survey.fit("art").outcome.params[["inc_mo", "moral_n_ave"]].round(3)
        inc_mo         0.019
        moral_n_ave    0.128
        dtype: float64
        """
        return with_warnings(self._fit(model))

    def attempt(self, model: str) -> Fit | NotEstimableError:
        """Fit one of the study's models without warnings, or say why there is no fit.

        Parameters
        ----------
        model : str
            Its name under ``[models]``.

        Returns
        -------
        Fit or NotEstimableError
            You can pass either one to `table`. The warnings are kept in the fit's ``cautions``.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> print(pw.prepare(pw.bundled_study(), pw.synthetic_respondents(8)).attempt("art"))
        The model needs at least 10 usable rows, but the data has only 8.
        """
        try:
            return self._fit(model)
        except NotEstimableError as reason:
            return reason
        except PwywError as error:
            raise type(error)(f"Model {model}: {error}") from None

    def reliability(self) -> pd.DataFrame:
        """Compute Cronbach's (1951) alpha of each scale mean, among those who answered all its items.

        Returns
        -------
        DataFrame
            A row per ``variable``, with its number of ``items``, the ``n`` people and ``alpha``.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> survey = pw.prepare(pw.bundled_study(), pw.synthetic_respondents())
        >>> survey.reliability().round(2)
               variable  items    n  alpha
        0   art_att_ave      9  522   0.89
        1   mus_att_ave     15  522   0.93
        2   moral_n_ave      3  522   0.75
        3  social_n_ave      4  522   0.82
        """
        data = expanded(self).data
        rows = []
        for name, scale in self.study.variables.items():
            if isinstance(scale, Mean):
                n_complete = len(data[scale.items].dropna())
                rows.append((name, len(scale.items), n_complete, scale.alpha(data, self.study.items)))
        return pd.DataFrame(rows, columns=["variable", "items", "n", "alpha"])

    def unanswered(self) -> "pd.Series[int]":
        """Count the people who were asked an item and gave no answer.

        Returns
        -------
        Series
            The count for each item that has a missing answer.
        """
        data = expanded(self).data
        asked = {name: was_asked(self.study, name, data) for name in self.study.items}
        blanks = pd.Series({name: (data[name].isna() & rows).sum() for name, rows in asked.items()})
        return blanks[blanks > 0]

    def _display(self) -> Display:
        study = self.study
        table: dict[str, list[object]] = {
            "scenario": list(study.scenarios),
            "surveyed": [expanded(self).surveyed(name).sum() for name in study.scenarios],
        }
        unanswered = listing(f"{item} ({count:,})" for item, count in self.unanswered().items())
        return Display(
            f"Survey of {self.size}: {study.say(study.title)}",
            [f"{counted(self.data.shape[1], 'column')} in .data. Models: {listing(study.models) or 'none'}."],
            [("", table)],
            [f"Asked and not answered: {unanswered}."] if unanswered else [],
            [SYNTHETIC_NOTICE] if self.synthetic else [],
        )

    def _fit(self, model: str) -> Fit:
        if model not in self.study.models:
            raise OptionError(f"The study has no model {model!r}.{suggestion(model, self.study.models)}")
        declared = self.study.models[model]
        fit = fit_frame(model_with_design(self.study, self.data, model), self.data)
        return fit.bootstrap(declared.bootstrap, declared.seed or 0) if declared.bootstrap else fit


def _people(n: int, is_pilot: bool, synthetic: bool) -> str:
    if is_pilot and synthetic:
        return Phrase("1 synthetic persona") if n == 1 else Phrase("{n:,} synthetic personas", n=n)
    if is_pilot:
        return Phrase("1 persona") if n == 1 else Phrase("{n:,} personas", n=n)
    if synthetic:
        return Phrase("1 synthetic respondent") if n == 1 else Phrase("{n:,} synthetic respondents", n=n)
    return Phrase("1 respondent") if n == 1 else Phrase("{n:,} respondents", n=n)


def by_product(survey: Survey) -> dict[str, Survey]:
    """Return the rows of each product that anyone was shown, by its id. In each, a row is one person."""
    products = survey.study.products
    if not products:
        return {}
    rows = dict(iter(survey.data.groupby(products.id)))
    return {product: replace(survey, data=rows[product]) for product in products.ids if product in rows}


def has_counts(survey: Survey) -> bool:
    """Return whether any row stands for some number of people other than one."""
    counts = survey.study.frequency
    return counts is not None and bool((survey.data[counts] != 1).any())


def repeated_rows(survey: Survey) -> "pd.Index[Any]":
    """Return the label of each row, as many times as its count."""
    counts = survey.data[[str(survey.study.frequency)]]
    return DesignColumns(frequency=survey.study.frequency).expanded(counts).index


def expanded(survey: Survey) -> Survey:
    """Return the survey with a row for each person who is counted, so that every count is one."""
    if not has_counts(survey):
        return survey
    data = survey.data.loc[repeated_rows(survey)].reset_index(drop=True)
    return replace(survey, data=data.assign(**{str(survey.study.frequency): 1.0}))


def prepare(
    study: Study,
    data: DataSource | None = None,
    *,
    sheet: str | None = None,
    decimal: DecimalRule | None = None,
    encoding: str | None = None,
    header: HeaderRule = "auto",
) -> Survey:
    """Check a data file or DataFrame against a study, and build the study's variables.

    Parameters
    ----------
    study : Study
        The result of `load_study` or `bundled_study`.
    data : DataFrame or path, optional
        The answers. By default, the file that the study names is read. The rows of a DataFrame are numbered
        from 2, as in a spreadsheet with one header row.
    sheet, decimal, encoding, header : optional
        How to read the file, as in `read`. The settings under ``[data]`` apply only if `data` is omitted.

    Returns
    -------
    Survey
        Its ``data`` holds the coded answers, and its ``fit`` estimates the study's models.

    Raises
    ------
    ValidationError
        The data contradicts the study. The error lists every problem.

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> pw.prepare(pw.bundled_study(), pw.synthetic_respondents())
    Survey of 522 synthetic respondents: Pay what you want for an exhibition and a
    recital
    Synthetic data: these results describe no real people.
    95 columns in .data. Models: art, music, art_short and music_short.
    <BLANKLINE>
    scenario  surveyed
    art            522
    music          522
    """
    require_kind("study", study, Study, "what load_study returns")
    if data is None:
        data = study.data_path
        sheet = sheet or study.data.sheet
        decimal = decimal or study.data.decimal
        encoding = encoding or study.data.encoding
        header = study.data.header if header == "auto" else header
    if data is None:
        raise StudyError(
            f"{study.path.name} names no data file. Set file under [data], or pass one (--data)."
        )
    expected = list(map(study.header, study.items))
    with working("Checking the answers"):
        frame = _validated(study, as_sheet(data, expected, ReadOptions(sheet, decimal, encoding, header)))
    return Survey(study, frame, None if isinstance(data, pd.DataFrame) else Path(data))


def _validated(study: Study, sheet: Sheet) -> pd.DataFrame:
    sheet = lengthened(study, sheet)
    answers = checked_answers(study, sheet)
    variables = schemas.variable_schema(study).validate(construct(study, answers), inplace=True)
    frame = pd.concat([answers, variables], axis=1)
    # Every item is checked by now, and a part of the sample or a run must not be judged again.
    frame.attrs[REAL_VALUES] = True
    return frame.assign(**{ORIGIN_COLUMN: SYNTHETIC}) if holds_synthetic(sheet) else frame


def construct(study: Study, answers: pd.DataFrame) -> pd.DataFrame:
    """Build the study's constructed variables from coded answers."""
    built = [answers[[]]]
    for name, variable in study.variables.items():
        skipped = pd.DataFrame({source: routed_past(study, source, answers) for source in variable.sources})
        columns = list(variable.labels(name, study.items, study.language))
        built.append(variable.values(answers, skipped, study.items).set_axis(columns, axis=1))
    return pd.concat(built, axis=1)


def as_sheet(data: DataSource, expected: Collection[str], options: ReadOptions) -> Sheet:
    if not isinstance(data, pd.DataFrame):
        return open_sheet(Path(data), options, expected)
    if options != ReadOptions():
        raise OptionError("sheet, decimal, encoding and header apply to files, not to a DataFrame.")
    return frame_sheet(data, "The data", 2)


def holds_synthetic(sheet: Sheet) -> bool:
    origins = matching_headers(ORIGIN_COLUMN, sheet.headers)
    return any(is_synthetic(sheet.cells[[header]].set_axis([ORIGIN_COLUMN], axis=1)) for header in origins)
