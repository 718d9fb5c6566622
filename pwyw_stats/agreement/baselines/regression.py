"""Out-of-fold predictions from ridge regressions: a logit for categories, and a median for numbers.

The penalty gives a finite fit under separation, and with more levels than people.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.agreement.baselines.predictors import Predictors, commonest_codes
from pwyw_stats.inference.resampling import N_FOLDS
from pwyw_stats.linalg.arrays import Floats, Integers, Mask

# Each candidate has a penalty for the columns of the offer, and one for the person's traits.
_PENALTIES = ((1, 1), (1, 10), (1, 100), (1, 1e3), (1, 1e8), (30, 100), (30, 1e8))
_MOST_CATEGORIES = 20
_MOST_TRAINING_ROWS = 10_000
_STEPS = 60
# The absolute loss is rounded off within this share of the outcome's scale.
_SMOOTHING = 0.1


def likeliest_answers(answers: "pd.Series[Any]", regressors: Predictors, folds: Integers) -> "pd.Series[Any]":
    """Predict each fold's likeliest category by a multinomial logit, which for two is the binary logit."""
    codes, values = commonest_codes(answers.to_numpy(), _MOST_CATEGORIES)
    chosen = (codes[:, None] == np.arange(len(values))).astype(float)
    guesses = np.full(len(answers), np.nan, values.dtype)
    for training, held_out, x, penalty in _splits(regressors, chosen, codes >= 0, folds):
        seen = np.unique(codes[training])
        coefficients = fit_logit(x[training], chosen[training][:, seen], penalty / 2)
        guesses[held_out] = values[seen][(x[held_out] @ coefficients).argmax(axis=1)]
    return pd.Series(guesses, answers.index, answers.dtype)


def median_answers(
    answers: "pd.Series[float]", regressors: Predictors, folds: Integers
) -> "pd.Series[float]":
    """Predict each fold's conditional median, as the nearest answer that the other folds gave.

    The regression is in levels or in logs, whichever has the smaller absolute error in the other folds.
    """
    y = answers.to_numpy(dtype=float)
    guesses = np.full(len(y), np.nan)
    # The inverse hyperbolic sine keeps a few very large amounts from choosing the penalty.
    compressed = np.arcsinh(y)[:, None]
    for training, held_out, x, penalty in _splits(regressors, compressed, ~np.isnan(y), folds):
        support, codes = np.unique(y[training], return_inverse=True)
        scales = [support]
        if support[0] >= 0 and support[-1] > 0:
            scales.append(np.log(np.maximum(support, support[support > 0][0] / 2)))
        candidates = []
        for scale in scales:
            index = x @ fit_median(x[training], scale[codes], penalty)
            candidates.append(support[np.searchsorted((scale[1:] + scale[:-1]) / 2, index)])
        errors = np.abs(np.array(candidates)[:, training] - y[training]).sum(axis=1)
        guesses[held_out] = candidates[errors.argmin()][held_out]
    return pd.Series(guesses, answers.index)


def fit_logit(x: Floats, chosen: Floats, penalty: Floats) -> Floats:
    """Return a column of coefficients for each category. Böhning (1992) bounds the curvature by 1/2."""
    by_category = np.ascontiguousarray(chosen.T)

    def slope(index: Floats) -> Floats:
        odds = np.exp(index - index.max(axis=0))
        return np.asarray(odds / odds.sum(axis=0) - by_category)

    return _minimize(x, slope, 1 / 2, penalty, len(by_category)).T


def fit_median(x: Floats, y: Floats, penalty: Floats) -> Floats:
    """Return the coefficients of a median regression (Koenker and Bassett 1978), with the intercept first."""
    centre = np.median(y)
    scale = np.abs(y - centre).mean() or 1.0
    standard = (y - centre) / scale

    def slope(index: Floats) -> Floats:
        return np.asarray(((index - standard) / _SMOOTHING).clip(-1, 1))

    coefficients = scale * _minimize(x, slope, 1 / _SMOOTHING, penalty, 1)[0]
    coefficients[0] += centre
    return np.asarray(coefficients)


def _minimize(
    x: Floats, slope: Callable[[Floats], Floats], curvature: float, penalty: Floats, n_indexes: int
) -> Floats:
    """Minimise a penalised loss, given its `slope` in the linear index and a bound on its `curvature`.

    The bound takes the Hessian's place, so one inverse serves every step. The momentum is Nesterov's (1983).
    Each index has a row, of people or of coefficients.
    """
    by_term = np.ascontiguousarray(x.T)
    inverse = np.linalg.inv(curvature * by_term @ x + np.diag(penalty))
    coefficients = ahead = np.zeros((n_indexes, x.shape[1]))
    for step in range(_STEPS):
        gradient = slope(ahead @ by_term) @ by_term.T + penalty * ahead
        updated = ahead - gradient @ inverse
        ahead = updated + step / (step + 3) * (updated - coefficients)
        coefficients = updated
    return coefficients


def _splits(
    regressors: Predictors, outcomes: Floats, answered: Mask, folds: Integers
) -> Iterator[tuple[Integers, Mask, Floats, Floats]]:
    """Yield each fold's training rows and own rows, the matrix with an intercept, and the ridge penalties.

    The penalties are those with which least squares best predicts each training fold from the others.
    """
    x = np.column_stack([np.ones(len(folds)), regressors.matrix])
    penalties = np.array([[0, *np.where(regressors.is_trait, trait, offer)] for offer, trait in _PENALTIES])
    rows = np.flatnonzero(answered)
    rows = rows[:: len(rows) // _MOST_TRAINING_ROWS + 1]
    parts = {fold: rows[folds[rows] == fold] for fold in np.unique(folds[rows])}
    grams = {fold: x[part].T @ x[part] for fold, part in parts.items()}
    products = {fold: x[part].T @ outcomes[part] for fold, part in parts.items()}
    losses = np.zeros((N_FOLDS, len(penalties)))
    ridges = penalties[:, :, None] * np.eye(x.shape[1])
    for pair in combinations(parts, 2) if len(parts) > 2 else ():
        others = [fold for fold in parts if fold not in pair]
        gram = sum(grams[fold] for fold in others)
        product = np.sum([products[fold] for fold in others], axis=0)
        coefficients = np.linalg.solve(gram + ridges, product[None])
        for outer, inner in (pair, pair[::-1]):
            residuals = outcomes[parts[inner]] - x[parts[inner]] @ coefficients
            losses[outer] += (residuals**2).sum(axis=(1, 2))
    for fold in np.unique(folds):
        training = rows[folds[rows] != fold]
        if len(training):
            # A fold without answers has no loss of its own, and every other fold is in its training set.
            loss = losses[fold] if fold in parts else losses.sum(axis=0)
            yield training, folds == fold, x, penalties[loss.argmin()]
