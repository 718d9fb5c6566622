"""The share of people who choose each option, and how far a run's shares are from the humans'."""

import numpy as np
import pandas as pd

from pwyw_stats.agreement.accuracy import Key
from pwyw_stats.agreement.measure import Measure
from pwyw_stats.errors import NotEstimableError
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.inference.shares import distance_errors, share_interval
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.phrases import Phrase
from pwyw_stats.runs.run import Run
from pwyw_stats.survey.design import scenario_design
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.choices import option_labels

DISTANCE = "total_variation"
_COLUMNS = [
    "scenario",
    "option",
    "label",
    "estimate",
    "std_error",
    "conf_low",
    "conf_high",
    "n",
    "not_estimable",
]


def choice_shares(survey: Survey) -> pd.DataFrame:
    """Estimate each option's share under the study's design, with a 95% interval.

    The survey must have a row for each person who is counted.
    """
    study = survey.study
    rows = []
    for name, scenario in study.scenarios.items():
        if not scenario.choice:
            continue
        answers = survey.data[scenario.opening].to_numpy(dtype=float)
        people = SampleBuilder.from_frame(survey.data, scenario_design(study, survey.data, scenario))
        people.drop(np.isnan(answers), Phrase("no answer"))
        for code, label in option_labels(study, scenario.choice).items():
            row = {"scenario": name, "option": code, "label": label, "n": people.used.sum()}
            rows.append(row | _share(answers == code, people))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _share(chose: Mask, people: SampleBuilder) -> dict[str, float | str]:
    try:
        share = Estimate.mean(chose[people.used].astype(float), people.design())
    except NotEstimableError as reason:
        return {"not_estimable": reason.message}
    low, high = share_interval(share, 0.95)
    estimates = {"estimate": share.value, "std_error": share.std_error, "conf_low": low, "conf_high": high}
    return {**estimates, "not_estimable": ""}


def choice_measures(survey: Survey, run: Run, resamples: Resamples) -> dict[Key, Measure]:
    """Compare the shares of each choice scenario, among the people for whom both sides chose."""
    measures = {}
    for name, scenario in survey.study.scenarios.items():
        if scenario.choice:
            codes = list(survey.study.items[scenario.choice].choices)
            human = survey.data[scenario.choice].to_numpy(dtype=float)
            simulated = run.answers[scenario.choice].to_numpy(dtype=float)
            for metric, measure in share_measures(human, simulated, codes, resamples).items():
                measures[Key(name, metric)] = measure
    return measures


def share_measures(
    human: Floats, simulated: Floats, codes: list[int], resamples: Resamples
) -> dict[str, Measure]:
    """Return both sides' share of each option, and the total variation distance between them.

    The distance is half the sum of the absolute gaps in the shares.
    """
    has_both = ~np.isnan(human + simulated)
    of_humans: Mask = (human[:, None] == codes) & has_both[:, None]
    of_run: Mask = (simulated[:, None] == codes) & has_both[:, None]
    totals = resamples.totals(np.column_stack([of_humans, of_run, has_both]).astype(float))
    with np.errstate(invalid="ignore"):
        human_shares, run_shares = np.hsplit(totals[:, :-1] / totals[:, -1:], 2)
    gaps = run_shares - human_shares
    n = int(has_both.sum())
    distance = Measure.from_resamples(np.abs(gaps).sum(axis=1) / 2, n)
    measures = {DISTANCE: distance.symmetric(distance_errors(gaps, n), 1)}
    for side, of_side in (("human", human_shares), ("simulated", run_shares)):
        for code, draws in zip(codes, of_side.T, strict=True):
            measures[f"{side}_share_{code}"] = Measure.from_resamples(draws, n).as_share(resamples)
    if not n:
        return dict.fromkeys(
            measures, Measure(np.nan, reason="No respondent has both a human and a simulated choice.")
        )
    return measures
