"""The paper's individual-level accuracies, with the absolute error, Cohen's kappa and failed answers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pwyw_stats.agreement.absolute_error import absolute_errors, mean_errors
from pwyw_stats.agreement.measure import Measure
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.runs.run import Run
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.routing import follow_ups_due
from pwyw_stats.survey.study.scenarios import Scenario

ALL_SCENARIOS = ""
ACCURACY_METRICS = ("q1", "q2", "q2_1", "q3", "rating", "choice", "first_bid", "tf_total", "total", "overall")
FOLLOW_UPS = ("q2_1", "q3")
TOTALS = ("tf_total", "total", "overall")
ERROR = "mae"
# Each question is judged on one of these: an amount or a rating on its error, and the rest on accuracy.
JUDGING_METRICS = ("q1", "q2", ERROR, "q3", "choice", "first_bid")


class Key(NamedTuple):
    scenario: str
    metric: str


class _HitCounts(NamedTuple):
    """Each person's number of hits, and the number of trials that they are out of."""

    hits: Mask | Floats
    trials: Mask | Floats


def accuracy_measures(survey: Survey, run: Run, resamples: Resamples) -> dict[Key, Measure]:
    tallies: dict[Key, _HitCounts] = {}
    others = {}
    for name, scenario in survey.study.scenarios.items():
        for metric, tally in _tallies(survey.data, run.answers, scenario).items():
            tallies[Key(name, metric)] = tally
        for metric, question in roles(scenario).items():
            if question in (*scenario.yes_or_no, scenario.choice):
                answers = survey.data[question].to_numpy(), run.answers[question].to_numpy()
                others[Key(name, f"kappa_{metric}")] = _kappa(*answers, resamples)
        if number := scenario.quantity:
            errors = absolute_errors(survey.data[number].to_numpy(), run.answers[number].to_numpy())
            (others[Key(name, ERROR)],) = mean_errors([errors], resamples)
    totals = [tally for key, tally in tallies.items() if key.metric == "total"]
    if len(totals) > 1:
        tallies[Key(ALL_SCENARIOS, "overall")] = _all_of(totals)
    *shares, failed = Measure.ratios([*tallies.values(), _failures(survey, run)], resamples)
    measures = {key: share.as_share(resamples) for key, share in zip(tallies, shares, strict=True)}
    # One person's failures are correlated, so Wilson's interval does not apply.
    measures[Key(ALL_SCENARIOS, "failed")] = failed
    return measures | others


def matches(human: "pd.Series[float]", simulated: "pd.Series[float]") -> Mask:
    """Return whether the run gives each human's answer to one question."""
    return np.asarray(human.to_numpy(na_value=np.nan) == simulated.to_numpy(na_value=np.nan))


def roles(scenario: Scenario) -> dict[str, str]:
    """Map each accuracy metric of a scenario to its question."""
    questions = {
        "q1": scenario.at_list_price,
        "q2": scenario.participation,
        "q2_1": scenario.amount,
        "q3": scenario.reasons,
        "rating": scenario.rating,
        "choice": scenario.choice,
        "first_bid": scenario.opening if scenario.bids else None,
    }
    return {metric: question for metric, question in questions.items() if question}


def _tallies(humans: pd.DataFrame, answers: pd.DataFrame, scenario: Scenario) -> dict[str, _HitCounts]:
    """Count the hits of each metric. A question counts for every human who answered it."""
    tallies = {metric: _hit_counts(humans[name], answers[name]) for metric, name in roles(scenario).items()}
    choices = [tallies[metric] for metric in ("q1", "q2") if metric in tallies]
    if len(choices) > 1:
        tallies["tf_total"] = _all_of(choices)
    if not scenario.participation:
        # A follow-up is the same question only after the same first answer, so it has no score of its own.
        (first,) = tallies.values()
        later = [_hit_counts(humans[name], answers[name]) for name in scenario.answers[1:]]
        is_right = [np.where(tally.trials, tally.hits, True) for tally in later]
        return tallies | {"total": _HitCounts(np.all([first.hits, *is_right], axis=0), first.trials)}
    said_yes = humans[scenario.participation].to_numpy() == scenario.yes
    unasked = np.ones((2, len(humans)), dtype=bool)
    follow_up = np.where(said_yes, tallies.get("q2_1", unasked), tallies.get("q3", unasked))
    return tallies | {"total": _all_of([*choices, _HitCounts(*follow_up)])}


def _hit_counts(human: "pd.Series[float]", simulated: "pd.Series[float]") -> _HitCounts:
    return _HitCounts(matches(human, simulated), human.notna().to_numpy())


def _all_of(tallies: list[_HitCounts]) -> _HitCounts:
    return _HitCounts(*(np.all(side, axis=0) for side in zip(*tallies, strict=True)))


def _failures(survey: Survey, run: Run) -> _HitCounts:
    """Count the missing answers among the questions due. No follow-up is due after a failed choice."""
    due: dict[str, Mask] = {}
    choices = survey.data if run.is_guided else run.answers
    follow_ups = follow_ups_due(survey.study, choices)
    for name, scenario in survey.study.scenarios.items():
        surveyed = survey.surveyed(name).to_numpy()
        due |= dict.fromkeys(scenario.questions, surveyed)
        due |= {question: surveyed & follow_ups[question].to_numpy() for question in scenario.answers[1:]}
        if not scenario.participation:
            continue
        branch = np.where(surveyed, choices[scenario.participation].to_numpy(), np.nan)
        takes_part = branch == scenario.yes
        if scenario.amount:
            due[scenario.amount] = takes_part
        if scenario.reasons:
            due[scenario.reasons] = ~np.isnan(branch) & ~takes_part
    failed = [rows & run.answers[question].isna().to_numpy() for question, rows in due.items()]
    return _HitCounts(np.sum(failed, axis=0), np.sum(list(due.values()), axis=0))


def _kappa(human: Floats, simulated: Floats, resamples: Resamples) -> Measure:
    """Return Cohen's (1960) kappa, with a failed answer as a category that no human is in."""
    answered = ~np.isnan(human)
    categories = np.unique(human[answered])[:, None]
    columns = np.vstack([human == simulated, human == categories, (simulated == categories) & answered])
    totals = resamples.totals(columns.astype(float).T)
    agreeing, human_totals, run_totals = np.hsplit(totals, [1, 1 + len(categories)])
    total = human_totals.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        by_chance = np.vecdot(human_totals, run_totals) / total**2
        kappa = (agreeing[:, 0] / total - by_chance) / (1 - by_chance)
    return Measure.from_resamples(kappa, int(answered.sum()))
