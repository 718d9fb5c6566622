"""Lee's bounds on the effect of a treatment, among those who would take part in either arm."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from pwyw_stats.inference.blocks import BlockedSample
from pwyw_stats.inference.intervals import critical_t, two_sided_p
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Integers, Mask


@dataclass(frozen=True, eq=False)
class Bounds:
    """The lower and the upper bound on an effect, as `values`.

    `rates` are the shares who take part, and `trimmed` the shares of the amounts that are cut. Each has the
    control arm first, and then the treated arm.
    """

    values: Floats
    std_errors: Floats
    df: float
    rates: Floats
    trimmed: Floats
    jackknifed: bool

    def interval(self, level: float) -> tuple[float, float]:
        """Return the interval of Imbens and Manski (2004) for the effect itself.

        Its critical value is two-sided if the bounds meet, and one-sided if they are far apart.
        """
        two_sided = float(critical_t(level, self.df))
        if not self.std_errors.any():
            return np.nan, np.nan
        critical = brentq(lambda z: self._noncoverage(z) - (1 - level), -two_sided - 40, two_sided + 1)
        low, high = self.values + max(critical, 0) * self.std_errors * [-1, 1]
        return float(low), float(high)

    @property
    def p_value(self) -> float:
        """The p-value of no effect: one less the level at which the interval first holds zero."""
        if not self.std_errors.any():
            return np.nan
        if self.values[0] <= 0 <= self.values[1]:
            return 1.0
        nearer = int(self.values[1] < 0)
        std_error = self.std_errors[nearer]
        return self._noncoverage(abs(self.values[nearer]) / std_error) if std_error else 0.0

    def _noncoverage(self, critical: float) -> float:
        """Return the chance that the interval misses an effect that lies at one of the bounds."""
        z = critical + np.array([0, np.ptp(self.values) / self.std_errors.max()])
        tails = two_sided_p(z, self.df) / 2
        return float(np.where(z < 0, 1 - tails, tails).sum())


class _CellArm(NamedTuple):
    """The `rows` of one arm in one cell, which of them are `selected`, and the `payers` sorted by amount."""

    rows: Integers
    selected: Mask
    payers: Integers
    amounts: Floats


class _Trimming(NamedTuple):
    """The two bounds, with each person's weighted influence on them and loading in them."""

    values: Floats
    trimmed: Floats
    influence: Floats
    loadings: Floats


def fit_bounds(
    y: Floats,
    treated: Mask,
    selected: Mask,
    design: SamplingDesign,
    cells: Integers,
    blocks: Integers | None = None,
) -> Bounds:
    """Estimate Lee's (2009) bounds in each cell, and average them over those who always take part.

    Each array has an entry per person, and each arm needs amounts in every cell where it takes part.
    `y` is read for the `selected`. One whose `y` is NaN counts towards the arm's rate, and is taken to be
    like its other participants. With `blocks`, the weights must undo any unequal chances of treatment.
    """
    arms = ~treated, treated
    observed = selected & ~np.isnan(y)
    pairs = [
        [_cell_arm(arm & (cells == cell), selected, observed, y) for arm in arms] for cell in np.unique(cells)
    ]
    whole = _trim(pairs, design.weights)
    # An arm in a handful of clusters makes the sandwich too small, however many the other has.
    both_arms = design.subset(design.weights > 0)
    jackknifed = blocks is None and any(both_arms.needs_jackknife(observed & arm) for arm in arms)
    df = float(design.degrees_of_freedom(whole.loadings.T).min())
    if blocks is not None:
        sample = BlockedSample(design, blocks, treated.astype(np.intp))
        inflation = sample.inflation(design.weights)
        influence = [sample.influence(row, design.weights, inflation) for row in whole.influence]
        covariance = design.covariance(np.column_stack(influence))
        df = min(df, *(sample.degrees_of_freedom(row, sample.inflation(row)) for row in whole.loadings))
    elif jackknifed:
        refits = [_trim(pairs, design.weights * multipliers).values for multipliers in design.replicates()]
        covariance = design.jackknife_covariance(np.array(refits) - whole.values)
    else:
        covariance = design.covariance(whole.influence.T)
    rates = np.array([np.average(selected, weights=design.weights * arm) for arm in arms])
    return Bounds(whole.values, np.sqrt(covariance.diagonal()), df, rates, whole.trimmed, jackknifed)


def _cell_arm(members: Mask, selected: Mask, observed: Mask, y: Floats) -> _CellArm:
    payers = np.flatnonzero(members & observed)
    payers = payers[y[payers].argsort()]
    return _CellArm(np.flatnonzero(members), selected[members], payers, y[payers])


def _trim(pairs: list[list[_CellArm]], weights: Floats) -> _Trimming:
    """Trim the arm with the higher participation in each cell. A pair is a cell's control and treated arm."""
    influence, loadings = np.zeros((2, 2, len(weights)))
    pairs = [pair for pair in pairs if all(weights[arm.payers].any() for arm in pair)]
    if not pairs:
        return _Trimming(np.full(2, np.nan), np.full(2, np.nan), influence, loadings)
    # A cell's size is the number of its people who would take part in either arm.
    sizes = np.zeros(len(pairs))
    size_influence = np.zeros(len(weights))
    values = np.zeros((len(pairs), 2))
    participants = np.zeros(2)
    for cell, pair in enumerate(pairs):
        asked = np.array([weights[arm.rows].sum() for arm in pair])
        rates = np.array([(weights[arm.rows] * arm.selected).sum() for arm in pair]) / asked
        participants += asked.sum() * rates
        size = sizes[cell] = asked.sum() * rates.min()
        is_lowest = rates <= rates.min() * (1 + 1e-12)
        # These are the derivatives of the lower log rate, and of each bound, in each arm's log rate.
        lowest_slopes = is_lowest / is_lowest.sum()
        slopes = np.zeros((2, 2))
        for side, (arm, sign) in enumerate(zip(pair, (-1, 1), strict=True)):
            keep = 1.0 if is_lowest[side] else rates.min() / rates[side]
            # The lower bound takes the lowest of the treated amounts and the highest of the control's.
            for bound, direction in enumerate((sign, -sign)):
                payers = arm.payers[::direction]
                mean = _trimmed_mean(arm.amounts[::direction], weights[payers], keep)
                values[cell, bound] += sign * mean.value
                slopes[bound] -= sign * size * mean.gap * (lowest_slopes - (np.arange(2) == side))
                influence[bound, payers] = sign * size * mean.influence
                loadings[bound, payers] = sign * size * mean.loadings
        for side, arm in enumerate(pair):
            rate_influence = weights[arm.rows] * (arm.selected / rates[side] - 1) / asked[side]
            influence[:, arm.rows] += slopes[:, [side]] * rate_influence
            size_influence[arm.rows] = (
                weights[arm.rows] * rates.min() + size * lowest_slopes[side] * rate_influence
            )
    average = sizes / sizes.sum() @ values
    for pair, cell_values in zip(pairs, values, strict=True):
        for arm in pair:
            influence[:, arm.rows] += np.outer(cell_values - average, size_influence[arm.rows])
    trimmed = (1 - sizes.sum() / participants).round(12)
    return _Trimming(np.sort(average), trimmed, influence / sizes.sum(), loadings)


class _TrimmedMean(NamedTuple):
    """A trimmed mean, its `gap` from the amount at the cut, and each payer's influence and loading."""

    value: float
    gap: float
    influence: Floats
    loadings: Floats


def _trimmed_mean(y: Floats, weights: Floats, keep: float) -> _TrimmedMean:
    """Return the mean of the first share `keep` of the weight, splitting one person if need be."""
    weights = weights / weights.sum()
    cumulative = weights.cumsum()
    loadings = (keep - (cumulative - weights)).clip(0, weights) / keep
    # A cut that falls exactly between two people takes the earlier, whatever the rounding.
    last = min(int(np.searchsorted(cumulative, keep * (1 - 1e-10))), len(y) - 1)
    excess = y - y[last]
    gap = float(loadings @ excess)
    excess[last:] = 0
    return _TrimmedMean(y[last] + gap, gap, weights * (excess / keep - gap), loadings)
