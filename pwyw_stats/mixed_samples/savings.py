"""The share of the humans that a run could save, beyond what a free predictor saves."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
import pandas as pd

from pwyw_stats.mixed_samples.free_predictor import FreePredictor
from pwyw_stats.mixed_samples.means import FEWEST_HUMANS, mean_imputed
from pwyw_stats.mixed_samples.outcomes import paired_outcomes
from pwyw_stats.mixed_samples.planning import partial_correlation
from pwyw_stats.runs.run import Run
from pwyw_stats.survey.preparation import Survey

_COLUMNS = [
    *("run", "scenario", "quantity", "n"),
    *("correlation", "conf_low", "conf_high", "saving", "saving_low", "saving_high", "clear"),
]
# More people than this add little to a correlation, and the free predictor's terms would fill memory.
_MOST_PEOPLE = 20_000
_LEAST_SAVING = 0.01


def credit(table: pd.DataFrame) -> str:
    """Say how much one run saves in one scenario, given its table of `savings`."""
    if table.clear.any():
        return (
            f"Compared with a regression on the study's own variables, the run could replace at most "
            f"{table.saving.max():.0%} of the interviews."
        )
    return (
        "The run adds no statistically significant information to a regression on the study's own variables. "
        "Such a regression could give the same gain in effective sample size."
    )


def savings(survey: Survey, runs: Sequence[Run], scenarios: Iterable[str]) -> pd.DataFrame:
    """Tabulate each run's largest saving: the squared partial correlation, given the free predictor.

    A saving is `clear` if it is at least 1% at the lower end of Bonferroni intervals over all rows.
    """
    survey = survey.only_surveyed().in_id_order()
    survey = Survey(survey.study, survey.data[:: 1 + len(survey.data) // _MOST_PEOPLE])
    if not runs or len(survey.data) < FEWEST_HUMANS:
        return pd.DataFrame(columns=_COLUMNS)
    free = FreePredictor.of(survey)
    residuals = {}
    for name, run in product(scenarios, [run.for_survey(survey) for run in runs]):
        for quantity, (human, guess) in paired_outcomes(survey, run, survey.study.scenarios[name]).items():
            people = ~np.isnan(human) & run.present.to_numpy()
            if people.sum() >= FEWEST_HUMANS:
                residuals[run.name, name, quantity] = free.unexplained(human, mean_imputed(guess), people)
    rows = []
    for key, pair in residuals.items():
        tidy = partial_correlation(pair)
        correlations = np.array([tidy.estimate, tidy.conf_low, tidy.conf_high])
        is_clear = partial_correlation(pair, 1 - 0.05 / len(residuals)).conf_low >= _LEAST_SAVING**0.5
        rows.append((*key, len(pair.human), *correlations, *correlations.clip(0) ** 2, is_clear))
    return pd.DataFrame(rows, columns=_COLUMNS)
