"""The section on choices among options: each option's share, among the humans and in every run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from pwyw_stats.agreement.accuracy import Key
from pwyw_stats.agreement.choices import DISTANCE, choice_shares
from pwyw_stats.agreement.pricing.product_demand import HUMANS
from pwyw_stats.agreement.scoring import Scores
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.figures.shares import shares_picture
from pwyw_stats.reporting.report.contents import (
    FirstScreen,
    KeyEstimate,
    KeyRow,
    NamedFigure,
    NamedTable,
    ReportSection,
)
from pwyw_stats.reporting.report.sections.grouping import in_order, slug
from pwyw_stats.reporting.report.tabulation import stacked
from pwyw_stats.reporting.report.wording import IN_BRACKETS, about, from_to, quoted
from pwyw_stats.reporting.tables.description import Description, Row, simple_table
from pwyw_stats.reporting.tables.numbers import interval, number
from pwyw_stats.runs.choice_table import choice_table, has_choices
from pwyw_stats.runs.run import Run, with_answers_of
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study

_MAX_DRAWN = 4
_MAX_KEY_OPTIONS = 3
_METHOD = Phrase(
    "The share of each option is estimated with the study's weights, strata and clusters, if it has any. The "
    "confidence interval is Wilson's in a simple random sample, and otherwise that of Korn and Graubard "
    "(1998)."
)
_DISTANCE = Phrase(
    "The total variation distance is half the sum of the absolute differences between the simulated shares "
    "and the human shares. It is the smallest share of the twins who would have to change their choice for "
    "all shares to match."
)


def choices_section(survey: Survey, runs: Sequence[Run], scores: Scores | None = None) -> ReportSection:
    """Report the humans' shares beside those of the runs. In a pilot there are only the runs'."""
    study = survey.study
    section = ReportSection(Phrase("Choices among options"))
    if not has_choices(survey):
        return section
    runs = in_order(run.for_survey(survey) for run in runs)
    sources = {} if survey.is_pilot else {HUMANS: choice_shares(survey)}
    sources |= {run.name: choice_shares(_twins(survey, run)) for run in runs}
    shares = stacked(sources, "source")
    section.numbers["choice_shares"] = shares
    section.methods.append(_METHOD)
    for name, rows in shares.groupby("scenario", sort=False):
        label = study.scenario_label(str(name))
        by_source = {str(key): part for key, part in rows.groupby("source", sort=False)}
        section.parts.append(NamedTable(f"shares_{name}", _shares_table(label, by_source)))
        draw = partial(shares_picture, dict(list(by_source.items())[:_MAX_DRAWN]), label)
        caption = Phrase("{label}: the share of each option, with 95% confidence intervals.", label=label)
        if len(by_source) > _MAX_DRAWN:
            caption = joined([caption, Phrase("The table also has the other runs.")])
        section.parts.append(NamedFigure(f"shares_{name}", caption, draw))
        if scores:
            _add_distances(section, scores, str(name))
    _add_long_layouts(section, survey, runs)
    return section


def with_shares(screen: FirstScreen, study: Study, section: ReportSection) -> FirstScreen:
    """Add the leading options of each choice to a first screen, for the humans or for a pilot's first run."""
    shares = section.numbers.get("choice_shares")
    if shares is None:
        return screen
    source = shares.source.iloc[0]
    estimated = shares[(shares.source == source) & shares.estimate.notna()]
    rows = []
    for name, options in estimated.groupby("scenario", sort=False):
        leading = options.nlargest(_MAX_KEY_OPTIONS, "estimate").to_dict("records")
        estimates = [
            KeyEstimate(
                row["label"],
                f"{row['estimate']:.1%}",
                "",
                from_to(f"{row['conf_low']:.1%}", f"{row['conf_high']:.1%}"),
            )
            for row in leading
        ]
        title = [study.scenario_label(str(name))]
        if len(options) > len(leading):
            title.append(Phrase("the {shown} most chosen of {n} options", shown=len(leading), n=len(options)))
        if study.treatment_of(str(name)):
            title.append(Phrase("all arms together"))
        if source != HUMANS:
            title.append(Phrase("simulated"))
        rows.append(KeyRow(joined(title, ", "), estimates))
    picture = screen.picture
    if picture is None:
        # A figure appears once on the page, so it moves up from its section.
        picture = next(part for part in section.parts if isinstance(part, NamedFigure))
        section.parts.remove(picture)
    return screen._replace(rows=[*screen.rows, *rows], picture=picture)


def _twins(survey: Survey, run: Run) -> Survey:
    """Return the run's answers as a survey. Beside humans, it keeps only the questions that they answered."""
    data = with_answers_of(survey, run)
    if not survey.is_pilot:
        questions = survey.study.questions
        data[questions] = data[questions].where(survey.data[questions].notna())
    return replace(survey, data=data)


def _shares_table(label: str, by_source: Mapping[str, pd.DataFrame]) -> Description:
    rows = []
    for option in zip(*(shares.to_dict("records") for shares in by_source.values()), strict=True):
        ends = (interval(100 * each["conf_low"], 100 * each["conf_high"], 1) for each in option)
        rows.append(Row(option[0]["label"], tuple(number(100 * each["estimate"], 1) for each in option)))
        rows.append(Row("", tuple(ends)))
    rows.append(Row("Number of choices", tuple(number(shares.n.iloc[0], 0) for shares in by_source.values())))
    note = IN_BRACKETS
    if HUMANS in by_source and len(by_source) > 1:
        note += " A run's shares use the twins of the humans who made a choice. Failed answers are left out."
    reasons = {source: shares.not_estimable.iloc[0] for source, shares in by_source.items()}
    notes = [note, *(f"{source}: not estimable. {reason}" for source, reason in reasons.items() if reason)]
    return simple_table(f"{label}: the share of each option (%)", list(by_source), rows, notes)


def _add_distances(section: ReportSection, scores: Scores, scenario: str) -> None:
    label = scores.survey.study.scenario_label(scenario)
    rows = []
    distances = {}
    for run in in_order(scores.runs):
        measures = scores.measures[run.name]
        distance, same, kappa = (
            measures[Key(scenario, name)] for name in (DISTANCE, "choice", "kappa_choice")
        )
        columns = ((distance, 100, 1), (same, 100, 1), (kappa, 1, 2))
        upper = [number(scale * each.estimate, decimals) for each, scale, decimals in columns]
        lower = [
            interval(scale * each.interval[0], scale * each.interval[1], decimals)
            for each, scale, decimals in columns
        ]
        rows += [Row(run.name, tuple(upper)), Row("", tuple(lower))]
        if distance.has_interval and not (run.is_baseline or run.is_calibrated):
            distances[run.name] = distance
    headings = ["Total variation distance (%)", "Same choice (%)", "Cohen's κ"]
    note = (
        f"{IN_BRACKETS} No sampling weights are used. {_DISTANCE} It uses the "
        "respondents for whom both the human and the twin made a choice. In the other columns, a failed "
        "answer counts as wrong. Cohen's κ is 0 for agreement by chance alone, and 1 for perfect agreement."
    )
    table = simple_table(f"{label}: agreement of the choices", headings, rows, [note])
    section.parts.append(NamedTable(f"choice_agreement_{scenario}", table))
    if _DISTANCE not in section.methods:
        section.methods.append(_DISTANCE)
    if distances:
        closest = min(distances, key=lambda name: distances[name].estimate)
        low, high = distances[closest].interval
        finding = Phrase(
            "In the run {run}, {share:.0%} of the twins would have to change their choice to match the human "
            "shares (95% confidence interval {low:.0%} to {high:.0%}).",
            run=quoted(closest),
            share=distances[closest].estimate,
            low=low,
            high=high,
        )
        is_closest = Phrase("No other run is closer to the humans.") if len(distances) > 1 else ""
        section.findings.append(about(label, finding, is_closest))


def _add_long_layouts(section: ReportSection, survey: Survey, runs: Sequence[Run]) -> None:
    names = [run.name for run in runs]
    if not survey.is_pilot:
        section.numbers["choices/humans"] = choice_table(survey)
    for run in runs:
        section.numbers[f"choices/runs/{slug(run.name, names)}"] = choice_table(survey, run)
    section.parts.append(
        "The folder csv/choices has these choices in the long layout that conjoint packages read, with a row "
        "for each person, task and alternative."
    )
