"""A model's coefficients from few humans and many simulated respondents, by a paired bootstrap."""

import numpy as np
import pandas as pd

from pwyw_stats.errors import NotEstimableError, PwywError
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.resampling.bootstrap import Refitter
from pwyw_stats.inference.intervals import ConfidenceSet, critical_value
from pwyw_stats.inference.resampling import FEWEST_REPS, Resamples
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.linalg.orthonormal import redundant_columns
from pwyw_stats.models.fit import Fit

_MOST_FAILED_SHARE = 0.1
# In standard errors. An error of this size changes a variance by about 1%.
_LARGEST_ERROR = 0.1
_HUMANS_ALONE = "the coefficients use only the humans' answers"


def combine_coefficients(
    human: Fit, simulated: Fit | PwywError, is_human: Mask, resamples: Resamples, level: float
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table of combined coefficients, and notes on it.

    Each is the humans' estimate, plus a weight times the run's estimate on everyone less its estimate on the
    humans. The weight minimises the bootstrap variance.
    """
    of_humans = _draws(human, np.ones_like(is_human), resamples)
    of_humans.iloc[0] = human.tidy().set_index(["equation", "term"]).estimate.reindex(of_humans.columns)
    fitted = of_humans.notna().any(axis=1).to_numpy()
    if 2 * fitted.sum() < len(fitted):
        raise NotEstimableError("The humans' model could not be fitted to most bootstrap samples.")
    notes = []
    if not fitted.all():
        notes.append(
            f"The humans' model failed in {(~fitted).sum():,} bootstrap samples, which are left out."
        )
    gaps = np.zeros(of_humans.shape)
    if isinstance(simulated, Fit):
        everyone, humans = (_draws(simulated, rows, resamples) for rows in (np.ones_like(is_human), is_human))
        gaps = (everyone - humans).reindex(columns=of_humans.columns).to_numpy()
    else:
        notes.append(f"The run's model is not estimable, so {_HUMANS_ALONE}. {simulated}")
    values = of_humans.to_numpy()[fitted]
    gaps = gaps[fitted]
    usable = ~np.isnan(gaps[0]) & (np.isnan(gaps).mean(axis=0) <= _MOST_FAILED_SHARE)
    # Where the run's model fails, the estimator is the humans' alone; so it is in each draw.
    gaps = np.where(usable, np.nan_to_num(gaps), 0)
    if not usable.any():
        notes.append(f"The run's model fails too often among the surveyed people, so {_HUMANS_ALONE}.")

    variance = gaps[1:].var(axis=0)
    covariance = np.mean((values[1:] - values[1:].mean(axis=0)) * (gaps[1:] - gaps[1:].mean(axis=0)), axis=0)
    variance = np.where(variance > 1e-12 * values[1:].var(axis=0), variance, np.inf)
    weight = np.maximum(0, -covariance / variance)
    combined = values + weight * gaps
    std_error = combined[1:].std(axis=0, ddof=1)
    human_std_error = values[1:].std(axis=0, ddof=1)
    interval = ConfidenceSet.around(combined[0], std_error, critical_value(level))
    columns = {
        "estimate": combined[0],
        "std_error": std_error,
        "conf_low": interval.low,
        "conf_high": interval.high,
        "human_estimate": values[0],
        "human_std_error": human_std_error,
        "weight": weight,
        "effective_n": human.rows.used * (human_std_error / std_error) ** 2,
    }
    return pd.DataFrame(columns, index=of_humans.columns).reset_index(), notes


def _draws(fit: Fit, people: Mask, resamples: Resamples) -> pd.DataFrame:
    """Return the coefficients among `people`: in the sample in row 0, and in each resample after it."""
    arrays = fit.sample.arrays
    used = fit.sample.used
    rows = people[used]
    names = [("selection", term) for term in arrays.selection_terms]
    names += [("outcome", term) for term in arrays.outcome_terms]
    indices = list(range(len(names)))
    # The coefficient of the Mills ratio comes after those of its interactions.
    for term in fit.estimates.lambda_terms[-1:]:
        indices.append(fit.estimates.position(term))
        names.append(("error", term))
    values: Floats = np.full((resamples.reps + 1, len(names)), np.nan)
    part = arrays.resampled(rows.astype(float)) if rows[arrays.observed].sum() > len(names) else None
    if part and not part.why_not_estimable() and _has_full_rank(part):
        members = np.flatnonzero(used & people)
        refit = Refitter(part, fit.family, fit.estimates)
        trials = Resamples(len(members), FEWEST_REPS, resamples.seed)
        refits = trials.apply(refit)[:, indices]
        influence = _influence_if_linear(fit, part, indices, trials, refits)
        if influence is None:
            values = resamples.apply(lambda counts: refit(counts.take(members, axis=1)))[:, indices]
        else:
            totals = resamples.apply(lambda counts: counts.take(members, axis=1) @ influence)
            values = refits[0] + totals - totals[0]
    values[:, np.flatnonzero(fit.estimates.separating)] = np.nan
    return pd.DataFrame(values, columns=pd.MultiIndex.from_tuples(names, names=["equation", "term"]))


def _has_full_rank(arrays: ModelArrays) -> bool:
    return not any(redundant_columns(matrix).any() for matrix in (arrays.z, arrays.x) if matrix.size)


def _influence_if_linear(
    fit: Fit, part: ModelArrays, indices: list[int], trials: Resamples, refits: Floats
) -> Floats | None:
    """Return each person's influence on the coefficients, if it predicts their `refits` to some `trials`.

    A resample's coefficients are then sums of influences, as they tend to be in a large sample. For a model
    of bids with 5,000 humans among 20,000 people, that takes 0.4 seconds instead of 6.
    """
    if np.isnan(refits).any():
        return None
    estimates = fit.family.estimate(part, near=fit.estimates)
    influence = estimates.influence().of_rows(np.arange(trials.n), indices)
    totals = trials.totals(influence)
    errors = (refits[1:] - refits[0]) - (totals[1:] - totals[0])
    is_linear = (errors**2).mean(axis=0) < _LARGEST_ERROR**2 * (influence**2).sum(axis=0)
    return influence if is_linear.all() else None
