"""Sentences that sum up the measures of agreement."""

import math
from collections.abc import Iterator

import pandas as pd

from pwyw_stats.agreement.accuracy import ALL_SCENARIOS, ERROR, JUDGING_METRICS, Key
from pwyw_stats.agreement.contrasts import FEWEST_PEOPLE, by_question, clear_losses, clear_wins
from pwyw_stats.agreement.scoring import CEILING, FLOORS, Scores
from pwyw_stats.agreement.slopes.coefficients import METRICS
from pwyw_stats.messages import counted, listing
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.report.sections.score_tables import (
    SLOPE_MEASURES,
    error_unit,
    judged_value,
    own_label,
    question_label,
)
from pwyw_stats.reporting.report.wording import about, quoted


def accuracy_findings(scores: Scores) -> Iterator[str]:
    survey = scores.survey
    names = simulated_runs(scores)
    if names:
        yield comparison_finding(scores, names)
    for scenario in survey.study.scenarios:
        if not survey.surveyed(scenario).any():
            reason = Phrase("No human answered this scenario, so it is not scored.")
            yield about(survey.study.scenario_label(scenario), reason)
    yield from _above_chance(scores, names)
    yield from failure_findings(scores, 0)


def baseline_findings(scores: Scores) -> Iterator[str]:
    """Give the best score of a baseline on each question, and name the baselines without a model."""
    names = [run.name for run in scores.runs]
    for scenario in scores.survey.study.scenarios:
        sentences = []
        for key in (Key(scenario, metric) for metric in JUDGING_METRICS):
            values = _estimates(scores, names, key) if key in scores.measures[names[0]] else []
            question = quoted(own_label(scores, key)) if values else ""
            if values and key.metric == ERROR:
                error = f"{judged_value(ERROR, min(values)).text} {error_unit(scores, scenario)}".rstrip()
                sentences.append(
                    Phrase(
                        "On {question}, the lowest mean absolute error in the table is {error}.",
                        question=question,
                        error=error,
                    )
                )
            elif values:
                sentences.append(
                    Phrase(
                        "On {question}, the highest accuracy in the table is {share:.1%}.",
                        question=question,
                        share=max(values),
                    )
                )
        if sentences:
            yield about(scores.survey.study.scenario_label(scenario), *sentences)
    yield from _without_coefficients(scores, names)


def accuracy_details(scores: Scores) -> Iterator[str]:
    """Name the best run on each question, and set the slopes' agreement beside its benchmarks."""
    names = simulated_runs(scores)
    for _, rows in against_baselines(scores, names).groupby("question", sort=False):
        yield _best_run(scores, rows)
    for guided, runs in _runs_with_slopes(scores, names):
        yield _beside_chance(scores, runs, guided)


def failure_findings(scores: Scores, above: float) -> Iterator[str]:
    names = simulated_runs(scores)
    rates = {name: scores.measures[name][Key(ALL_SCENARIOS, "failed")].estimate for name in names}
    failing = [name for name in names if rates[name] > 0]
    if max(rates.values(), default=0) > above:
        worst = max(failing, key=rates.__getitem__)
        yield Phrase(
            "A failed or missing simulated answer counts as wrong. The share of such answers is highest in "
            "the run {run}, at {share:.1%}."
            if failing[1:]
            else "In the run {run}, {share:.1%} of the answers failed or are missing. They count as wrong.",
            run=quoted(worst),
            share=rates[worst],
        )


def amount_findings(scores: Scores) -> Iterator[str]:
    for name, scenario in scores.survey.study.scenarios.items():
        if not scenario.amount:
            continue
        names = simulated_runs(scores)
        label = scores.survey.study.scenario_label(name)
        shares = _estimates(scores, names, Key(name, "simulated_modal_share"))
        if not shares:
            continue
        paid = scores.survey.data[scenario.amount].dropna()
        yield (
            f"{label}: {paid.value_counts(normalize=True).max():.0%} of the {len(paid):,} scored human "
            f"amounts are equal to the most common one. Among the simulated amounts, this share is "
            f"{_span(shares, '.0%')}."
        )
        human, simulated = (
            _estimates(scores, names, Key(name, f"{side}_zero_share")) for side in ("human", "simulated")
        )
        if any(human + simulated):
            yield (
                f"{label}: {_span(human, '.0%')} of the human amounts are zero. Among the simulated "
                f"amounts, this share is {_span(simulated, '.0%')}. Zeros are left out of the error in "
                "logs and the ratio of standard deviations."
            )


def against_baselines(scores: Scores, names: list[str]) -> pd.DataFrame:
    """Return a row of `Scores.differences` for each run and question, on the question's judging metric.

    It adds the `question` in words, the run's `value` and the `baseline_value`. The `lead` is positive when
    the run is better, which for the mean absolute error means a negative `difference`.
    """
    rows = by_question(scores.differences)
    rows = rows[rows.run.isin(names) & rows.difference.notna()]
    keys = list(map(Key, rows.scenario, rows.metric))
    values = [scores.measures[run][key].estimate for run, key in zip(rows.run, keys, strict=True)]
    rows = rows.assign(question=[question_label(scores, key) for key in keys], value=values)
    return rows.assign(baseline_value=rows.value - rows.difference)


def tested_against_baselines(scores: Scores, names: list[str]) -> pd.DataFrame:
    """Return the rows of `against_baselines` that have enough people for a test."""
    return against_baselines(scores, names).dropna(subset="p_adjusted")


def _best_run(scores: Scores, rows: pd.DataFrame) -> str:
    """Describe the run with the greatest lead, given the rows of one question."""
    best = rows.nlargest(1, "lead")
    (row,) = best.to_dict("records")
    value, baseline = (judged_value(row["metric"], row[name]).text for name in ("value", "baseline_value"))
    if row["metric"] == ERROR:
        result = f"has a mean absolute error of {value} {error_unit(scores, row['scenario'])}".rstrip()
    else:
        result = f"matches {value}% of the answers"
        baseline += "%"
    caveat = ""
    if row["lead"] > 0 and clear_wins(best).empty:
        caveat = " The difference is not statistically significant."
    subject = f"The best run, {quoted(row['run'])}," if len(rows) > 1 else "The run"
    return (
        f"{row['question']}: {subject} {result}, against {baseline} for the best baseline "
        f"({row['against'].lower()}).{caveat}"
    )


def comparison_finding(scores: Scores, names: list[str]) -> str:
    """Say on which questions the named runs are significantly better or worse than the best baseline."""
    tested = tested_against_baselines(scores, names)
    if tested.empty:
        return Phrase(
            "No question has {n} human answers, so no run is tested against the baselines.", n=FEWEST_PEOPLE
        )
    wins, losses = clear_wins(tested), clear_losses(tested)
    better, worse = (listing(map(quoted, rows.question.unique())) for rows in (wins, losses))
    if len(names) == 1:
        verdict = Phrase("The run is not significantly better than the best baseline on any question.")
        if better:
            verdict = Phrase("The run is significantly better than the best baseline on {on}.", on=better)
        return joined([verdict, Phrase("It is significantly worse on {on}.", on=worse) if worse else ""])
    verdict = Phrase("No run is significantly better than the best baseline on any question.")
    if better:
        verdict = Phrase(
            "In {n_better} of the {n_runs} runs, the twins are significantly better than the best baseline "
            "on at least one question ({questions}).",
            n_better=wins.run.nunique(),
            n_runs=len(names),
            questions=better,
        )
    counts = Phrase(
        "There are {n:,} comparisons, one for each run and question. The run is significantly better in "
        "{wins:,} of them, and significantly worse in {losses:,}.",
        n=len(tested),
        wins=len(wins),
        losses=len(losses),
    )
    return joined([verdict, counts])


def _runs_with_slopes(scores: Scores, names: list[str]) -> Iterator[tuple[bool, list[str]]]:
    """Yield the runs that are human-guided and those that are not, where their slopes have a chance floor."""
    for guided, floor in FLOORS.items():
        runs = [run.name for run in scores.runs if run.name in names and run.is_guided == guided]
        if runs and scores.measures.get(floor):
            yield guided, runs


def _above_chance(scores: Scores, names: list[str]) -> Iterator[str]:
    for guided, runs in _runs_with_slopes(scores, names):
        kind = "human-guided run" if guided else "run"
        if above := [name for name in runs if name in scores.above_chance]:
            share = f"{len(above)} of {counted(len(runs), kind)}"
            named = listing(map(quoted, above), 3)
            yield f"The coefficients agree with the human ones better than chance in {share}: {named}."
        else:
            yield f"In no {kind} do the coefficients agree significantly more than by chance."
    yield from _without_coefficients(scores, names)


def _without_coefficients(scores: Scores, names: list[str]) -> Iterator[str]:
    jaccard = {name: scores.measures[name].get(Key(ALL_SCENARIOS, "jaccard_outcome")) for name in names}
    if unfitted := [name for name, measure in jaccard.items() if measure and measure.reason]:
        yield Phrase(
            "The agreement of the coefficients is not estimable for {names}. The notes of the table give the "
            "reasons.",
            names=listing(map(quoted, unfitted)),
        )


def _beside_chance(scores: Scores, names: list[str], guided: bool) -> str:
    clauses = []
    for metric in METRICS:
        key = Key(ALL_SCENARIOS, f"{metric}_outcome" if guided else metric)
        sides = {"by chance": [FLOORS[guided]], "for resampled humans": [CEILING], "for the runs": names}
        estimates = {label: _estimates(scores, side, key) for label, side in sides.items()}
        spans = [f"{_span(values, '.2f')} {label}" for label, values in estimates.items() if values]
        if spans:
            clauses.append(f"{SLOPE_MEASURES[metric]} is {listing(spans)}.")
    scope = "Coefficients of the outcome equation, in human-guided runs" if guided else "All coefficients"
    return about(scope, *clauses)


def simulated_runs(scores: Scores) -> list[str]:
    return [run.name for run in scores.runs if not run.is_baseline and not run.is_calibrated]


def _estimates(scores: Scores, names: list[str], key: Key) -> list[float]:
    values = [scores.measures[name][key].estimate for name in names]
    return [value for value in values if not math.isnan(value)]


def _span(values: list[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(bound, style) for bound in (min(values), max(values))))
