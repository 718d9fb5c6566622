"""The mean absolute error of amounts and ratings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pwyw_stats.agreement.measure import Measure
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.linalg.arrays import Floats

# Rounding keeps floating-point noise from deciding between two equal predictions.
_DECIMALS = 8


def absolute_errors(human: Floats, simulated: Floats) -> Floats:
    """Return each human's absolute error. A missing answer gets the error of a random human's answer."""
    errors = np.abs(simulated - human)
    is_missing = np.isnan(simulated)
    errors[is_missing] = mean_distances(human[~np.isnan(human)], human[is_missing])
    return np.asarray(errors.round(_DECIMALS))


def mean_errors(errors: Sequence[Floats], resamples: Resamples) -> list[Measure]:
    """Return the mean of each array of errors, which are NaN where the human gave no answer."""
    pairs = []
    for each in errors:
        answered = ~np.isnan(each)
        filled = np.where(answered, each, 0)
        mean = filled.sum() / max(answered.sum(), 1)
        pairs += [(filled, answered), (answered * (filled - mean) ** 2, answered)]
    moments = Measure.ratios(pairs, resamples)
    return list(map(_with_bootstrap_t, moments[::2], moments[1::2]))


def _with_bootstrap_t(mean: Measure, squares: Measure) -> Measure:
    """Give a mean the bootstrap-t interval (Hall 1988), because errors in money are skewed.

    Its upper end is that of the symmetric or of the equal-tailed one, whichever is higher, as a sample may
    lack large errors. `squares` is the mean squared deviation from the sample's mean.
    """
    deviations = mean.draws - mean.estimate
    variances = squares.draws - deviations**2
    # A resample whose errors are all equal has no t statistic.
    varies = variances > 1e-9 * squares.estimate
    if not varies.any():
        return mean
    studentised = deviations[varies] * np.sqrt(squares.estimate / variances[varies])
    low, high = mean.symmetric(studentised).interval
    return replace(mean, bounds=(low, max(high, mean.estimate - np.quantile(studentised, 0.025))))


def mean_distances(sample: Floats, points: Floats) -> Floats:
    """Return the mean absolute difference between each point and the values of a sample."""
    if not len(sample):
        return points * np.nan
    ordered = np.sort(sample)
    sums = np.append(0, ordered.cumsum())
    below = np.searchsorted(ordered, points)
    return np.asarray((points * (2 * below - len(sample)) + sums[-1] - 2 * sums[below]) / len(sample))
