"""Proper scores for runs that state probabilities. Lower is better.

Such a run has a column QUESTION_p with the probability of yes, and AMOUNT_p_PRICE for each price.
"""

import numpy as np
import pandas as pd

from pwyw_stats.agreement.absolute_error import mean_distances
from pwyw_stats.agreement.accuracy import Key
from pwyw_stats.agreement.baselines.predictors import cluster_folds
from pwyw_stats.agreement.measure import Measure
from pwyw_stats.inference.resampling import N_FOLDS, Resamples
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.runs.run import Run, price_columns, probability_column, said_yes
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.scenarios import Scenario

# Probabilities are stated in whole percent, so 0 and 100 stand for anything within half a point.
_SMALLEST_PROBABILITY = 0.005


def expected_amounts(run: Run, scenario: Scenario) -> Floats | None:
    prices = price_columns(scenario.quantity or "", run.forecasts.columns)
    return run.forecasts[list(prices)].to_numpy() @ np.array(list(prices.values())) if prices else None


def forecast_measures(survey: Survey, run: Run, resamples: Resamples) -> dict[Key, Measure]:
    """Return each score and, as "<score>_others", that of the other folds' answers used as a forecast."""
    if run.forecasts.empty:
        return {}
    folds = cluster_folds(survey, resamples.seed)
    measures = {}
    for name, scenario in survey.study.scenarios.items():
        for metric, losses in _losses(survey, run, scenario, folds).items():
            scored = ~np.isnan(losses.sum(axis=0))
            means = Measure.ratios([(np.where(scored, loss, 0), scored) for loss in losses], resamples)
            measures[Key(name, metric)], measures[Key(name, f"{metric}_others")] = means
    return measures


def _losses(survey: Survey, run: Run, scenario: Scenario, folds: Integers) -> dict[str, Floats]:
    """Return each person's loss under each score: of the run in row 0, and of the other folds in row 1."""
    losses = {}
    if (column := probability_column(scenario.opening)) in run.forecasts:
        joins = said_yes(survey.data[scenario.opening], scenario.yes)
        shares = np.array([pd.Series(joins[folds != fold]).mean() for fold in range(N_FOLDS)])
        likelihoods = np.abs(1 - joins - np.array([run.forecasts[column], shares[folds]]))
        losses["brier"] = (1 - likelihoods) ** 2
        losses["log_score"] = -np.log(likelihoods.clip(_SMALLEST_PROBABILITY))
    if options := price_columns(scenario.choice or "", run.forecasts.columns):
        answers = survey.data[scenario.opening]
        chosen = pd.DataFrame({column: said_yes(answers, int(code)) for column, code in options.items()})
        shares = np.array([chosen[folds != fold].mean() for fold in range(N_FOLDS)])
        stated = np.array([run.forecasts[list(options)], shares[folds]])
        # Halving makes this the score above when there are two options.
        losses["brier"] = ((stated - chosen.to_numpy()) ** 2).sum(axis=2) / 2
        losses["log_score"] = -np.log((stated * chosen.to_numpy()).sum(axis=2).clip(_SMALLEST_PROBABILITY))
    if prices := price_columns(scenario.quantity or "", run.forecasts.columns):
        paid = survey.data[scenario.quantity].to_numpy()
        of_run = _crps(np.array(list(prices.values())), run.forecasts[list(prices)].to_numpy(), paid)
        of_others = np.full(len(folds), np.nan)
        for fold in range(N_FOLDS):
            training = paid[(folds != fold) & ~np.isnan(paid)]
            of_others[folds == fold] = _crps_of_sample(training, paid[folds == fold])
        losses["crps"] = np.array([of_run, of_others])
    return losses


def _crps(prices: Floats, probabilities: Floats, paid: Floats) -> Floats:
    """Return the continuous ranked probability score (Gneiting and Raftery 2007).

    It is E|X - y| - E|X - X'| / 2, which is the absolute error for a forecast of one price.
    """
    spread = ((probabilities @ np.abs(prices[:, None] - prices)) * probabilities).sum(axis=1)
    return np.asarray((probabilities * np.abs(prices - paid[:, None])).sum(axis=1) - spread / 2)


def _crps_of_sample(sample: Floats, paid: Floats) -> Floats:
    """Return the continuous ranked probability score of a sample's empirical distribution."""
    if not len(sample):
        return paid * np.nan
    return np.asarray(mean_distances(sample, paid) - mean_distances(sample, sample).mean() / 2)
