"""The section that scores each run against the humans and the baselines."""

from collections.abc import Sequence

import pandas as pd

from pwyw_stats.agreement.baselines import MODELLED
from pwyw_stats.agreement.scoring import CEILING, Scores
from pwyw_stats.reporting.report.contents import Bullets, NamedTable, Part, Section
from pwyw_stats.reporting.report.sections import grouping, score_findings, score_tables
from pwyw_stats.runs.run import Run, run_table
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.wording import counted, listing

_DIFFERENCES = {
    "baseline": "Each run less the best baseline",
    "condition": "Each run less its sequential counterpart",
    "method": "Each method less the base prompt",
    "format": "Each persona less the survey one, or less the whole one",
}


def unmatched_ids(survey: Survey, runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each id that a run lacks or that no human has."""
    rows = []
    for run in runs:
        rows += [(run.name, person, "absent") for person in survey.ids[~run.present]]
        rows += [(run.name, person, "extra") for person in run.extra_ids]
    return pd.DataFrame(rows, columns=["run", "id", "problem"])


def agreement_section(scores: Scores, unmatched: pd.DataFrame) -> Section:
    parts: list[Part] = [
        f"{len(scores.survey.data):,} people are scored. Three baselines need no language model, and "
        "predict each person "
        "from other people only. Resampling the humans shows how far their own model agrees with itself."
    ]
    if MODELLED not in scores.measures:
        parts.append(
            "The selection-model baseline is left out: it needs an estimable model, free of other "
            "answers, for every scenario."
        )
    mismatches = [
        f"{name} lacks {len(ids):,} of the humans ({listing(ids, 3)})."
        if problem == "absent"
        else f"{name} has ids that no human has, which are not scored: {listing(ids, 3)}."
        for (name, problem), ids in unmatched.groupby(["run", "problem"], sort=False).id
    ]
    parts += [Bullets(mismatches)] * bool(mismatches)

    conditions = grouping.condition_table(scores.runs)
    if scores.measures[CEILING]:
        conditions["Ceiling"] = {CEILING: CEILING}
    parts.append(
        NamedTable(
            "conditions",
            score_tables.score_table(scores, "Agreement with the humans, by condition", conditions),
        )
    )
    for title, arrangement in grouping.method_tables(scores.runs).items():
        caption = f"Agreement with the humans, by method: {title}".removesuffix(": ")
        parts.append(
            NamedTable(
                grouping.slug(f"methods {title}"), score_tables.score_table(scores, caption, arrangement)
            )
        )
    if forecasts := score_tables.forecast_table(scores):
        parts.append(NamedTable("forecasts", forecasts))
    for family, caption in _DIFFERENCES.items():
        found = scores.differences[scores.differences.family == family]
        if len(found):
            arrangement = grouping.by_setup(run for run in scores.runs if run.name in set(found.run))
            made = score_tables.difference_table(scores, caption, arrangement, found)
            parts.append(NamedTable(f"differences_{family}", made, folded=True))

    numbers = {
        "scores": scores.tidy(),
        "differences": scores.differences,
        "terms": scores.terms,
        "unmatched_ids": unmatched,
    }
    numbers |= {
        f"baselines/{grouping.slug(run.name)}": run_table(scores.survey, run)
        for run in scores.runs
        if run.is_baseline
    }
    numbers |= {
        f"calibrated/{grouping.slug(run.name)}": run_table(scores.survey, run)
        for run in scores.runs
        if run.is_calibrated and not run.file
    }
    scored = (
        f"Ids do not match in {counted(unmatched.run.nunique(), 'run')}; "
        f"{len(scores.survey.data):,} people are scored."
    )
    findings = [*[scored] * bool(mismatches), *score_findings.accuracy_findings(scores)]
    return Section("Agreement", parts, numbers, findings)
