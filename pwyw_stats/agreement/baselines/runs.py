"""Predictors that need no language model. Each answers every question, out of fold."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pwyw_stats.agreement.baselines.column_rule import ColumnRules
from pwyw_stats.agreement.baselines.predictors import (
    Predictors,
    cluster_codes,
    cluster_folds,
    scenario_regressors,
)
from pwyw_stats.agreement.baselines.regression import likeliest_answers, median_answers
from pwyw_stats.agreement.slopes.refits import fit_scenario
from pwyw_stats.estimation.mills import inverse_mills
from pwyw_stats.estimation.selection.batched import BatchedProbit, BatchedTwoStep
from pwyw_stats.inference.resampling import N_FOLDS
from pwyw_stats.linalg.arrays import Floats, Integers, Mask, row_blocks
from pwyw_stats.models.fit import Fit
from pwyw_stats.runs.branches import on_bid_paths
from pwyw_stats.runs.run import Run
from pwyw_stats.runs.similarity import nearest_others, traits
from pwyw_stats.survey.preparation import Survey

COMMONEST, NEAREST, MODELLED = "Commonest answer", "Nearest respondent", "Selection model"
ONE_COLUMN = "Best single column"
REGRESSION = "Regression"
_MOST_PRICES = 200
# In standard deviations of a trait, how far apart two neighbouring bids are held.
_BID_STEP = 100
_Rule: TypeAlias = Callable[[pd.DataFrame], pd.DataFrame]


def baseline_runs(survey: Survey, seed: int) -> list[Run]:
    """Return the baselines. The selection model is among them only if every scenario has one."""
    study = survey.study
    humans = survey.data[study.questions]
    folds = cluster_folds(survey, seed)
    regressors = {name: scenario_regressors(survey, scenario) for name, scenario in study.scenarios.items()}
    rules: dict[str, _Rule] = {
        COMMONEST: partial(pd.DataFrame.apply, func=_commonest, folds=folds),
        NEAREST: partial(_nearest, survey, traits(survey)),
        ONE_COLUMN: partial(pd.DataFrame.apply, func=ColumnRules(survey, seed).guesses),
        REGRESSION: partial(_regression, survey, regressors, folds),
    }
    answers = {name: _following_its_own_bids(survey, rule) for name, rule in rules.items()}

    modelled = [_modelled(survey, name, folds) for name in study.scenarios]
    if all(frame is not None for frame in modelled):
        answers[MODELLED] = pd.concat(modelled, axis=1).combine_first(answers[COMMONEST])[humans.columns]
    everyone = pd.Series(True, humans.index)
    ids, forecasts = survey.ids, humans[[]]
    return [Run(name, frame, everyone, ids, forecasts, is_baseline=True) for name, frame in answers.items()]


def _following_its_own_bids(survey: Survey, rule: _Rule) -> pd.DataFrame:
    """Apply a rule, predicting each follow-up bid from those who gave the predicted first answer."""
    humans = survey.data[survey.study.questions]
    guesses = rule(humans)
    for scenario in (each for each in survey.study.scenarios.values() if each.answers[1:]):
        first, *later = scenario.answers
        for code in survey.study.items[first].choices:
            on_branch = rule(humans[later].where(humans[first] == code, axis=0))
            guesses[later] = on_branch.where(guesses[first] == code, guesses[later], axis=0)
    return on_bid_paths(survey, guesses, guesses)


def _commonest(answers: "pd.Series[Any]", folds: Integers) -> "pd.Series[Any]":
    """Predict the commonest answer in the other folds, or the first in order of several."""
    codes, values = pd.factorize(answers, sort=True)
    counts = np.zeros((N_FOLDS, len(values) + 1), dtype=int)
    np.add.at(counts, (folds[codes >= 0], codes[codes >= 0] + 1), 1)
    modes = (counts.sum(axis=0) - counts).argmax(axis=1) - 1
    return pd.Series(values.array.take(modes[folds], allow_fill=True), answers.index)


def _regression(
    survey: Survey, regressors: dict[str, Predictors], folds: Integers, humans: pd.DataFrame
) -> pd.DataFrame:
    """Predict the median of an amount or a rating, and the likeliest answer to any other question."""
    guesses = {}
    for name, scenario in survey.study.scenarios.items():
        for question in humans.columns.intersection(scenario.questions):
            predict = median_answers if question == scenario.quantity else likeliest_answers
            guesses[question] = predict(humans[question], regressors[name], folds)
    return pd.DataFrame(guesses)[humans.columns]


def _nearest(survey: Survey, points: Floats, humans: pd.DataFrame) -> pd.DataFrame:
    """Copy the nearest answer from another cluster. For a bid, prefer someone with the same first bid."""
    clusters = cluster_codes(survey)
    bids = {name: each.bids[0] for each in survey.study.scenarios.values() for name in each.answers}

    def copied(answers: "pd.Series[float]") -> "pd.Series[float]":
        coordinates = points
        if bid := bids.get(str(answers.name)):
            coordinates = np.column_stack(
                [points, _BID_STEP * survey.data[bid].rank(method="dense").fillna(0)]
            )
        donors = nearest_others(coordinates, answers.notna().to_numpy(), 1, clusters)[:, 0]
        return answers.reset_index(drop=True).reindex(donors).set_axis(humans.index)

    return pd.DataFrame({name: copied(humans[name]) for name in humans.columns})


def _modelled(survey: Survey, name: str, folds: Integers) -> pd.DataFrame | None:
    """Predict the likelier answer under a probit, and a common price near the two-step's expected amount."""
    humans = survey.data
    scenario = survey.study.scenarios[name]
    if not (scenario.model and scenario.participation and scenario.amount):
        return None
    fit = fit_scenario(survey.study, name, humans)
    if not (isinstance(fit, Fit) and fit.family.batched(fit.sample.arrays, fit.estimates)):
        return None
    if not survey.study.revealing.isdisjoint(fit.source.regressors):
        return None
    z, x = fit.people.rows
    training = folds != np.arange(N_FOLDS)[:, None]
    guesses = {
        question: _likelier(humans[question].to_numpy(), scenario.yes, z, training, folds)
        for question in scenario.yes_or_no
    }
    arrays = fit.sample.arrays
    used = fit.sample.used
    batched = BatchedTwoStep(arrays, "clip")
    weights = training[:, used].astype(float)
    values = batched.fit(weights, batched.probit.fit(weights)).values[folds]
    gamma, beta = np.hsplit(values[:, :-3], [z.shape[1]])
    lambda_, sigma, _ = values[:, -3:].T
    expected = (x * beta).sum(axis=1) + lambda_ * inverse_mills((z * gamma).sum(axis=1))

    paid = fit.sample.observed_amounts
    fold_of_payer = folds[used][arrays.observed]
    amounts = np.full(len(humans), np.nan)
    for fold in np.unique(folds[~np.isnan(expected)]):
        known = fold_of_payer != fold
        people = np.flatnonzero((folds == fold) & ~np.isnan(expected))
        amounts[people] = _common_price_near(expected[people], sigma[people[0]], paid[known], arrays.y[known])
    return pd.DataFrame(guesses | {str(scenario.amount): amounts}, index=humans.index)


def _likelier(answers: Floats, yes: int, z: Floats, training: Mask, folds: Integers) -> Floats:
    rows = ~np.isnan(answers + z.sum(axis=1))
    others = np.setdiff1d(answers[rows], [yes])
    if not others.size:
        return np.full(len(answers), np.nan)
    probit = BatchedProbit(z[rows], answers[rows] == yes)
    draws = probit.fit(training[:, rows].astype(float))
    index = (z * (draws.coefficients @ probit.to_terms.T)[folds]).sum(axis=1)
    likelier = np.where(index > 0, yes, others[0])
    return np.where(draws.fitted[folds] & ~np.isnan(index), likelier, np.nan)


def _common_price_near(expected: Floats, sigma: float, paid: Floats, outcomes: Floats) -> Floats:
    """Return the price with the greatest frequency times normal density around each prediction."""
    prices, first, counts = np.unique(paid, return_index=True, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_PRICES]
    chosen = []
    for rows in row_blocks(len(expected)):
        z = (expected[rows, None] - outcomes[first[common]]) / sigma
        chosen.append((np.log(counts[common]) - z**2 / 2).argmax(axis=1))
    return np.asarray(prices[common][np.concatenate(chosen)])
