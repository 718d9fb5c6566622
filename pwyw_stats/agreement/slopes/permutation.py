"""CSA, SSA and Jaccard under chance: the model refitted to permutations of the humans' answers."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from pwyw_stats.agreement.slopes.coefficients import agreement_of_z
from pwyw_stats.agreement.slopes.refits import Refits
from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.linalg.arrays import Floats, Mask, take_rows
from pwyw_stats.linalg.orthonormal import orthonormal_basis
from pwyw_stats.models.fit import Fit
from pwyw_stats.progress import progress

_MOST_SHUFFLES = 200
# A part of a sample has at least this many people, and this many rare answers in its smallest group.
_FEWEST_PEOPLE, _FEWEST_RARE_ANSWERS = 2000, 10
# A column sets some people apart, as a dummy does, if this share of all have its median.
_SHARE_AT_ONE_VALUE = 0.1


def shuffled_z(humans: Refits, resamples: Resamples, amounts_only: bool) -> pd.DataFrame | None:
    """Return a row like those of `humans.z` for each permutation, of all answers or of the amounts only."""
    if humans.z is None:
        return None
    rng = np.random.default_rng([resamples.seed, 2, 1])
    count = min(resamples.reps, _MOST_SHUFFLES)
    z = {name: _shuffles(fit, rng, count, amounts_only) for name, fit in humans.fitted.items()}
    return pd.concat(z, axis=1).reindex(columns=humans.z.columns)


def share_as_good(
    human: "pd.Series[float]", run: "pd.Series[float]", shuffles: pd.DataFrame, alpha: float
) -> float:
    """Return the permutation p-value of the sum of CSA, SSA and Jaccard, on the slopes of `run`."""
    of_run = run.reindex(human.index).to_numpy()
    terms = ~np.isnan(of_run)
    shuffled = shuffles.to_numpy()[:, terms]
    rows = np.vstack([of_run[terms], shuffled[~np.isnan(shuffled).all(axis=1)]])
    sums = np.nansum(agreement_of_z(human.to_numpy()[terms], rows, alpha), axis=1)
    return float(np.mean(sums[1:] >= sums[0] - 1e-12)) if 2 * (len(sums) - 1) > len(shuffles) else 1.0


def without_strongest(z: "pd.Series[float]") -> "pd.Series[float]":
    """Drop each scenario's regressor with the largest z, since a run could repeat that column alone."""
    slopes = z.dropna().abs().rename_axis(["scenario", "equation", "term"]).reset_index(name="size")
    columns = slopes.term.str.replace(r"\[.*", "", regex=True)
    strongest = slopes["size"].groupby([slopes.scenario, columns]).transform("max")
    return z.dropna()[(strongest < strongest.groupby(slopes.scenario).transform("max")).to_numpy()]


def _shuffles(fit: Fit, rng: np.random.Generator, count: int, amounts_only: bool) -> pd.DataFrame:
    terms = fit.tidy().query("equation != 'error'")
    sample = fit.sample
    x = sample.outcome_design.matrix_where_complete(fit.source.outcome.regressors, len(sample.used))
    x = x[sample.used]
    people = _enough_people(sample.arrays, x, rng)
    arrays, x = sample.arrays.resampled(people.astype(float)), x[people]
    complete = ~np.isnan(x).any(axis=1)
    z: Floats = np.full((count, len(terms)), np.nan)
    near = fit.estimates
    for row in progress(list(z), "Shuffling the answers"):
        order = np.arange(len(x)) if amounts_only else rng.permutation(len(x))
        observed = arrays.observed[order] & complete
        y = arrays.y.take(rng.permutation(len(arrays.y))[: observed.sum()], axis=0)
        permuted = replace(
            arrays, selected=arrays.selected[order], observed=observed, y=y, x=take_rows(x, observed)
        )
        if permuted.why_not_estimable():
            continue
        with suppress(NotEstimableError), np.errstate(divide="ignore", invalid="ignore"):
            result = fit.family.estimate(permuted, near)
            std_errors = np.sqrt(result.covariance.diagonal())
            row[:] = np.where(result.separating, np.nan, result.values / std_errors)[: len(terms)]
            # Shuffles are nearer to each other than to the sample, so the first is the start for the rest.
            near = result if near is fit.estimates else near
    if amounts_only and not people.all():
        # The choices stay in place, so their statistics grow with the sample.
        is_copied = (terms.equation == "selection").to_numpy()
        z[np.ix_(~np.isnan(z).all(axis=1), is_copied)] = terms.statistic[is_copied]
    return pd.DataFrame(z, columns=pd.MultiIndex.from_frame(terms[["equation", "term"]]))


def _enough_people(arrays: ModelArrays, x: Floats, rng: np.random.Generator) -> Mask:
    """Mark a random part of a large sample, whose shuffles have the same distribution of z statistics.

    Under a permutation, that distribution hardly depends on the size of the sample once no group is too
    small for its rarest answer. With 20,000 people, the part cuts the shuffles from 1.3 seconds to 0.3.
    """
    n = len(x)
    if n <= _FEWEST_PEOPLE:
        return np.ones(n, dtype=bool)
    is_usual = _at_median(np.column_stack([arrays.z, np.nan_to_num(x)]))
    groups = np.column_stack([np.ones(n), is_usual[:, is_usual.mean(axis=0) > _SHARE_AT_ONE_VALUE]])
    # A person's leverage is about one over the size of their group.
    leverage = (orthonormal_basis(groups).columns ** 2).sum(axis=1).max() / n
    sides = [arrays.selected, ~arrays.selected, *np.atleast_2d(~_at_median(arrays.y).T)]
    rarest_share = min(side.sum() for side in sides if side.any()) / n
    size = max(_FEWEST_PEOPLE, math.ceil(n * _FEWEST_RARE_ANSWERS * leverage / rarest_share))
    return np.ones(n, dtype=bool) if size >= n else rng.permutation(n) < size


def _at_median(columns: Floats) -> Mask:
    return np.asarray(columns == np.sort(columns, axis=0)[len(columns) // 2])
