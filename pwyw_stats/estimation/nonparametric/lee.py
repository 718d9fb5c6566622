"""Lee's bounds on the effect of a treatment, among those who would take part in either arm."""

from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy.optimize import brentq

from pwyw_stats.inference.blocks import BlockedSample
from pwyw_stats.inference.grouping import rows_by_code
from pwyw_stats.inference.intervals import critical_t, two_sided_p
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Integers, Mask

# The signs of the control arm and the treated arm in an effect.
_SIGNS = -1, 1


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

    @classmethod
    def of(cls, rows: Integers, selected: Mask, y: Floats) -> Self:
        payers = rows[selected[rows] & ~np.isnan(y[rows])]
        payers = payers[y[payers].argsort()]
        return cls(rows, selected[rows], payers, y[payers])


# A cell's control arm and its treated arm.
_Pair: TypeAlias = tuple[_CellArm, _CellArm]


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
    by_cell = rows_by_code(2 * cells + treated, 2 * cells.max() + 2)
    cell_arms = [_CellArm.of(rows, selected, y) for rows in by_cell]
    pairs = list(zip(cell_arms[::2], cell_arms[1::2], strict=True))
    whole = _Trimming(pairs, design.weights)
    influence, loadings = whole.linearised()
    # An arm in a handful of clusters makes the sandwich too small, however many the other has.
    both_arms = design.subset(design.weights > 0)
    jackknifed = blocks is None and any(both_arms.needs_jackknife(observed & arm) for arm in arms)
    df = float(design.degrees_of_freedom(loadings.T).min())
    if blocks is not None:
        sample = BlockedSample(design, blocks, treated.astype(np.intp))
        inflation = sample.inflation(design.weights)
        blocked = [sample.influence(row, design.weights, inflation) for row in influence]
        covariance = design.covariance(np.column_stack(blocked))
        df = min(df, *(sample.degrees_of_freedom(row, sample.inflation(row)) for row in loadings))
    elif jackknifed:
        refits = [
            _Trimming(pairs, design.weights * multipliers).values for multipliers in design.replicates()
        ]
        covariance = design.jackknife_covariance(np.array(refits) - whole.values)
    else:
        covariance = design.covariance(influence.T)
    rates = np.array([np.average(selected, weights=design.weights * arm) for arm in arms])
    return Bounds(whole.values, np.sqrt(covariance.diagonal()), df, rates, whole.trimmed, jackknifed)


class _Trimming:
    """The two bounds as `values`, averaged over the cells in which both arms have amounts."""

    def __init__(self, pairs: list[_Pair], weights: Floats) -> None:
        self._weights = weights
        self._cells = [
            _TrimmedCell(pair, weights) for pair in pairs if all(weights[arm.payers].any() for arm in pair)
        ]
        self._size = sum(cell.size for cell in self._cells) or np.nan
        self._average = sum((cell.size * cell.values for cell in self._cells), np.zeros(2)) / self._size
        self.values = np.sort(self._average)
        participants = sum((cell.asked.sum() * cell.rates for cell in self._cells), np.zeros(2))
        self.trimmed = (1 - self._size / participants).round(12)

    def linearised(self) -> tuple[Floats, Floats]:
        """Return each person's weighted influence on the two bounds, and their loading in them."""
        influence, loadings = np.zeros((2, 2, len(self._weights)))
        for cell in self._cells:
            # These are the derivatives of the lower log rate, and of each bound, in each arm's log rate.
            lowest_slopes = cell.is_lowest / cell.is_lowest.sum()
            slopes = np.zeros((2, 2))
            for (side, bound), (payers, mean) in cell.means.items():
                scale = _SIGNS[side] * cell.size
                slopes[bound] -= scale * mean.gap * (lowest_slopes - (np.arange(2) == side))
                influence[bound, payers] = scale * mean.influence()
                loadings[bound, payers] = scale * mean.loadings()
            for side, arm in enumerate(cell.pair):
                weights = self._weights[arm.rows]
                on_rate = weights * (arm.selected / cell.rates[side] - 1) / cell.asked[side]
                on_size = weights * cell.rates.min() + cell.size * lowest_slopes[side] * on_rate
                for bound, excess in enumerate(cell.values - self._average):
                    influence[bound, arm.rows] += slopes[bound, side] * on_rate + excess * on_size
        return influence / (self._size if self._cells else 1), loadings


class _TrimmedCell:
    """The bounds in one cell, from trimming the arm with the higher participation.

    Its `size` is the number of its people who would take part in either arm.
    """

    def __init__(self, pair: _Pair, weights: Floats) -> None:
        self.pair = pair
        by_arm = [weights.take(arm.rows) for arm in pair]
        self.asked = np.array([each.sum() for each in by_arm])
        joined = [(each * arm.selected).sum() for each, arm in zip(by_arm, pair, strict=True)]
        self.rates = np.array(joined) / self.asked
        self.size = self.asked.sum() * self.rates.min()
        self.is_lowest = self.rates <= self.rates.min() * (1 + 1e-12)
        self.values = np.zeros(2)
        self.means: dict[tuple[int, int], tuple[Integers, _TrimmedMean]] = {}
        for side, (arm, sign) in enumerate(zip(pair, _SIGNS, strict=True)):
            keep = 1.0 if self.is_lowest[side] else self.rates.min() / self.rates[side]
            shares = weights.take(arm.payers)
            shares /= shares.sum()
            # The lower bound takes the lowest of the treated amounts and the highest of the control's.
            for bound, direction in enumerate((sign, -sign)):
                mean = _TrimmedMean(arm.amounts[::direction], shares[::direction], keep)
                self.values[bound] += sign * mean.value
                self.means[side, bound] = arm.payers[::direction], mean


class _TrimmedMean:
    """The mean of the first share `keep` of weights that sum to one, which splits one person if need be.

    `gap` is its distance from the amount at the cut.
    """

    def __init__(self, y: Floats, weights: Floats, keep: float) -> None:
        self._weights = weights
        self._keep = keep
        # A cut that falls exactly between two people takes the earlier, whatever the rounding.
        last = min(int(np.searchsorted(weights.cumsum(), keep * (1 - 1e-10))), len(y) - 1)
        self._excess = y[:last] - y[last]
        self.gap = float(np.sum(weights[:last] * self._excess)) / keep
        self.value = y[last] + self.gap

    def influence(self) -> Floats:
        """Return each payer's weighted influence on the mean, which allows for the estimated cut."""
        excess = np.pad(self._excess, (0, len(self._weights) - len(self._excess)))
        return np.asarray(self._weights * (excess / self._keep - self.gap))

    def loadings(self) -> Floats:
        """Return each payer's weight in the mean."""
        before = self._weights.cumsum() - self._weights
        return np.asarray((self._keep - before).clip(0, self._weights) / self._keep)
