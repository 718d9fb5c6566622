"""The accuracy and the error that a run must beat: the best that need no language model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pwyw_stats.agreement.absolute_error import absolute_errors, mean_errors
from pwyw_stats.agreement.accuracy import ACCURACY_METRICS, ERROR, Key, matches, roles
from pwyw_stats.agreement.baselines.column_rule import ColumnRules
from pwyw_stats.agreement.baselines.medians import fold_medians
from pwyw_stats.agreement.baselines.predictors import cluster_folds
from pwyw_stats.agreement.measure import Measure
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.runs.run import Run
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.scenarios import Scenario

ECHO = "The run's echo of one column"
MEDIAN = "Median answer"
COLUMN_MEDIAN = "Median by one column"
Measures = Mapping[str, Mapping[Key, Measure]]


class Benchmark(NamedTuple):
    name: str
    measure: Measure


def best_baselines(baselines: Measures) -> dict[Key, Benchmark]:
    keys = [key for key in next(iter(baselines.values())) if key.metric in ACCURACY_METRICS]
    return {key: _best({name: baselines[name][key] for name in baselines}) for key in keys}


def benchmarks_of_runs(
    survey: Survey, runs: Sequence[Run], measures: Measures, resamples: Resamples
) -> dict[str, dict[Key, Benchmark]]:
    common = best_baselines({run.name: measures[run.name] for run in runs if run.is_baseline})
    rules = ColumnRules(survey, resamples.seed)
    for name, scenario in survey.study.scenarios.items():
        # The total of a single question is that question's accuracy again.
        if len(scenario.questions) == 1:
            del common[Key(name, "total")]
    benchmarks = {run.name: dict(common) for run in runs if not run.is_baseline}
    for name, scenario in survey.study.scenarios.items():
        for metric, question in roles(scenario).items():
            for run_name, best in _most_matches(survey, runs, scenario, question, rules, resamples).items():
                benchmarks[run_name][Key(name, metric)] = best
        if scenario.quantity:
            for run_name, best in _least_errors(survey, runs, scenario.quantity, rules, resamples).items():
                benchmarks[run_name][Key(name, ERROR)] = best
    return benchmarks


def _most_matches(
    survey: Survey,
    runs: Sequence[Run],
    scenario: Scenario,
    question: str,
    rules: ColumnRules,
    resamples: Resamples,
) -> dict[str, Benchmark]:
    """Return, for each run, the baseline that matches the most answers to one question."""
    human = survey.data[question]
    answered = human.notna().to_numpy()
    hits = {run.name: matches(human, run.answers[question]) for run in runs if run.is_baseline}
    names, counts = {}, []
    for run in (run for run in runs if not run.is_baseline):
        is_asked = ~_routed_past(run, scenario, question)
        candidates = {name: each & is_asked for name, each in hits.items()}
        # With few humans to learn from, a baseline can lose to a run that only repeats one column.
        if matches(human, run.answers[question]).sum() > max(map(np.sum, candidates.values())):
            candidates[ECHO] = matches(human, rules.guesses(run.answers[question])) & is_asked
        names[run.name] = best = max(candidates, key=lambda rule: candidates[rule].sum())
        counts.append((candidates[best], answered))
    shares = [share.as_share(resamples) for share in Measure.ratios(counts, resamples)]
    return dict(zip(names, map(Benchmark, names.values(), shares), strict=True))


def _least_errors(
    survey: Survey, runs: Sequence[Run], question: str, rules: ColumnRules, resamples: Resamples
) -> dict[str, Benchmark]:
    """Return, for each run, the baseline with the smallest mean absolute error on one question."""
    human = survey.data[question].to_numpy()
    simulated = {run.name: run.answers[question].to_numpy() for run in runs if not run.is_baseline}
    if not simulated:
        return {}
    guesses = {MEDIAN: fold_medians(human, cluster_folds(survey, resamples.seed))}
    guesses |= {run.name: run.answers[question].to_numpy() for run in runs if run.is_baseline}
    guesses[COLUMN_MEDIAN] = rules.medians(human)
    errors = {name: absolute_errors(human, each) for name, each in guesses.items()}
    names, least = {}, []
    for name, answers in simulated.items():
        run_errors = absolute_errors(human, answers)
        # Where the run has no answer, no baseline does worse than it does, so a blank never gains.
        limit = np.where(np.isnan(answers), run_errors, np.inf)
        candidates: dict[str, Floats] = {rule: np.minimum(each, limit) for rule, each in errors.items()}
        if np.nansum(run_errors) < min(map(np.nansum, candidates.values())):
            candidates[ECHO] = np.minimum(absolute_errors(human, rules.medians(answers)), limit)
        names[name] = best = min(candidates, key=lambda rule: np.nansum(candidates[rule]))
        least.append(candidates[best])
    return dict(zip(names, map(Benchmark, names.values(), mean_errors(least, resamples)), strict=True))


def _best(measures: Mapping[str, Measure]) -> Benchmark:
    return Benchmark(*max(measures.items(), key=lambda pair: pair[1].estimate))


def _routed_past(run: Run, scenario: Scenario, question: str) -> Mask:
    """Mark the people whom the run's own choice kept from a follow-up question."""
    if run.is_guided or not scenario.participation or question not in (scenario.amount, scenario.reasons):
        return np.zeros(len(run.answers), dtype=bool)
    choice = run.answers[scenario.participation].to_numpy()
    elsewhere = (choice == scenario.yes) != (question == scenario.amount)
    return np.asarray(~np.isnan(choice) & elsewhere & run.answers[question].isna().to_numpy())
