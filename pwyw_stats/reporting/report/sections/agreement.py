"""The section that scores each run against the humans and the baselines."""

from collections.abc import Iterator, Sequence

import pandas as pd

from pwyw_stats.agreement.baselines.runs import MODELLED
from pwyw_stats.agreement.clusters import design_notes
from pwyw_stats.agreement.scoring import CEILING, Scores
from pwyw_stats.messages import listing
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.report.contents import Bullets, NamedTable, Part, ReportSection
from pwyw_stats.reporting.report.sections import grouping, score_findings, score_tables
from pwyw_stats.reporting.report.sections.baselines import baseline_rules, with_benchmarks
from pwyw_stats.reporting.report.wording import quoted
from pwyw_stats.runs.run import Run, run_table
from pwyw_stats.survey.preparation import Survey

_MAX_FAILURE_RATE = 0.05
_DIFFERENCES = {
    "baseline": "Each run minus the best baseline",
    "condition": "Each run minus the sequential run with the same settings",
    "method": "Each prompting method minus the base prompt",
    "format": "Each persona minus the survey persona, or minus the complete persona",
}


def unmatched_ids(survey: Survey, runs: Sequence[Run]) -> pd.DataFrame:
    """List each surveyed person whom a run lacks, and each id in a run that no human has."""
    rows = []
    ids = survey.only_surveyed().ids
    for run in runs:
        rows += [(run.name, person, "absent") for person in ids[~run.present[ids.index]]]
        rows += [(run.name, person, "extra") for person in run.extra_ids]
    return pd.DataFrame(rows, columns=["run", "id", "problem"])


def agreement_section(scores: Scores, unmatched: pd.DataFrame, reps: int, seed: int) -> ReportSection:
    n_people = scores.survey.people.nunique()
    parts: list[Part] = [
        "A twin is a language model that answers in the place of one respondent, and a run is one set of "
        f"answers from the twins. This section compares the answers of {n_people:,} respondents with those "
        "of their own twins.",
        *baseline_rules(scores),
    ]
    if any(scenario.quantity for scenario in scores.survey.study.scenarios.values()):
        parts.append(
            "For the mean absolute error, a run is also compared with the median of the other respondents' "
            "answers, and with a median that is predicted from one variable."
        )
    if MODELLED not in scores.measures and scores.survey.study.offers and scores.measures[CEILING]:
        parts.append(
            "The selection model is not among the baselines. It is used only if every scenario asks for "
            "participation and an amount, and has an estimable Heckman model with no other answer among its "
            "regressors."
        )
    mismatches = [
        f"{name} lacks {len(ids):,} of the humans (ids {listing(ids, 3)})."
        if problem == "absent"
        else f"{name} has ids that no human has, which are not scored: {listing(ids, 3)}."
        for (name, problem), ids in unmatched.groupby(["run", "problem"], sort=False).id
    ]
    if mismatches:
        parts.append(Bullets(mismatches))

    if rejected := [f"{run.name}: {sentence}" for run in scores.runs for sentence in run.rejected]:
        parts.append(Bullets(rejected))
    comparisons = score_findings.against_baselines(scores, score_findings.simulated_runs(scores))
    if len(comparisons):
        parts.append(NamedTable("by_question", score_tables.judged_table(scores, comparisons)))
    parts += _tables(scores)
    if details := list(score_findings.accuracy_details(scores)):
        parts.append(Bullets(details, "The best run on each question"))
    findings = list(score_findings.accuracy_findings(scores))
    cautions = list(score_findings.failure_findings(scores, _MAX_FAILURE_RATE))
    if mismatches:
        caution = Phrase(
            "The ids do not match the humans' ids in {runs}. The scores cover {n:,} respondents.",
            runs=listing(map(quoted, unmatched.run.unique()), 3),
            n=n_people,
        )
        cautions.insert(0, caution)
    methods = Phrase(
        "We compared the simulated answers with the answers of the same {n:,} respondents, and counted a "
        "failed answer as wrong. An amount or a rating is judged by its mean absolute error, and any other "
        "answer by the share of exact matches. Each run is compared with the best of several baselines. A "
        "baseline needs no language model, and predicts each respondent from other respondents only. "
        "The comparisons use {reps:,} bootstrap samples (seed {seed}), and are adjusted for multiple testing "
        "by the max-t method.",
        n=n_people,
        reps=reps,
        seed=seed,
    )
    return ReportSection(
        Phrase("Twins: individual answers"),
        parts,
        _numbers(scores, unmatched),
        findings,
        [methods, *design_notes(scores.survey)],
        cautions,
    )


def _tables(scores: Scores) -> Iterator[NamedTable]:
    conditions = with_benchmarks(scores)
    caption = "Agreement with the humans"
    if len({run.setup.condition for run in scores.runs} - {""}) > 1:
        caption += ", by condition"
    yield NamedTable("conditions", score_tables.score_table(scores, caption, conditions))
    methods = grouping.method_tables(scores.runs)
    for title, arrangement in methods.items():
        caption = f"Agreement with the humans, by method: {title}".removesuffix(": ")
        table = score_tables.score_table(scores, caption, arrangement)
        yield NamedTable(f"methods_{grouping.slug(title, methods)}".removesuffix("_"), table, folded=True)
    if forecasts := score_tables.forecast_table(scores):
        yield NamedTable("forecasts", forecasts)
    for family, caption in _DIFFERENCES.items():
        differences = scores.differences[scores.differences.family == family]
        if len(differences):
            arrangement = grouping.by_setup(run for run in scores.runs if run.name in set(differences.run))
            table = score_tables.difference_table(scores, caption, arrangement, differences)
            yield NamedTable(f"differences_{family}", table, folded=True)


def _numbers(scores: Scores, unmatched: pd.DataFrame) -> dict[str, pd.DataFrame]:
    numbers = {
        "scores": scores.tidy(),
        "differences": scores.differences,
        "terms": scores.terms,
        "unmatched_ids": unmatched,
    }
    baselines = {run.name: run for run in scores.runs if run.is_baseline}
    for name, run in baselines.items():
        numbers[f"baselines/{grouping.slug(name, baselines)}"] = run_table(scores.survey, run)
    return numbers
