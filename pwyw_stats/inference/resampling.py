"""Folds, and bootstrap samples that are held as the number of times that every person is drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pwyw_stats.errors import NotEstimableError, OptionError
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.phrases import Phrase
from pwyw_stats.threads import in_threads

FEWEST_REPS, MOST_REPS = 20, 100_000
N_FOLDS = 10
_BATCH_CELLS = 130_000
_FEWEST_PER_BATCH = 8


def require_seed(seed: int) -> None:
    if not (isinstance(seed, Integral) and seed >= 0):
        raise OptionError(f"seed must be a whole number, 0 or more, not {seed!r}.")


def assign_folds(n: int, seed: int) -> Integers:
    """Return a random fold of cross-validation for each of `n` units."""
    require_seed(seed)
    return np.random.default_rng(seed).permutation(n) % N_FOLDS


@dataclass(frozen=True, eq=False)
class Resamples:
    """Nonparametric bootstrap samples of `n` sampling units (Efron 1979).

    With the `strata` of the units, a stratum of m gives m - 1 draws, rescaled to m (Rao and Wu 1988).
    With `clusters`, which has each person's unit, the counts are of people. Otherwise they are of units.
    Each batch has its own random stream, so the draws do not depend on the number of processes.
    """

    n: int
    reps: int
    seed: int
    strata: Integers | None = None
    clusters: Integers | None = None

    @classmethod
    def of(cls, design: SamplingDesign, reps: int, seed: int) -> Self:
        """Resample a design's units. Those of its strata that have no rows come after the others."""
        if design.crossed:
            raise NotEstimableError(
                Phrase(
                    "The bootstrap is not available with two-way clustering. Use the fit's own standard "
                    "errors."
                )
            )
        if design.strata is None:
            return cls(design.n_units, reps, seed)
        sizes = design.strata.sizes
        if (sizes == 1).any():
            raise NotEstimableError(
                Phrase(
                    "A stratum with one sampling unit cannot be resampled. Merge it with a similar stratum."
                )
            )
        n_empty = sizes - np.bincount(design.unit_strata, minlength=len(sizes))
        strata = np.append(design.unit_strata, np.arange(len(sizes)).repeat(n_empty))
        return cls(len(strata), reps, seed, strata)

    def __post_init__(self) -> None:
        if not (isinstance(self.reps, Integral) and FEWEST_REPS <= self.reps <= MOST_REPS):
            raise OptionError(
                f"The number of draws (reps or bootstrap) must be a whole number "
                f"from {FEWEST_REPS} to {MOST_REPS:,}, not {self.reps!r}."
            )
        require_seed(self.seed)

    @property
    def n_people(self) -> int:
        return self.n if self.clusters is None else len(self.clusters)

    @property
    def batches(self) -> range:
        """The first draw of each batch."""
        return range(0, self.reps, max(_FEWEST_PER_BATCH, _BATCH_CELLS // self.n_people))

    def counts(self, first_draw: int) -> Floats:
        """Return how often each person is drawn, with a row for each draw of the batch that starts here."""
        size = min(self.batches.step, self.reps - first_draw)
        generator = np.random.default_rng([self.seed, first_draw])
        if self.strata is None:
            counts = self._tally(generator.integers(self.n, size=(size, self.n)))
        else:
            sizes = np.bincount(self.strata)
            starts = (sizes.cumsum() - sizes).repeat(sizes - 1)
            offsets = generator.integers(sizes.repeat(sizes - 1), size=(size, len(starts)))
            counts = self._tally(np.argsort(self.strata, kind="stable")[starts + offsets])
            counts *= (sizes / (sizes - 1))[self.strata]
        return counts if self.clusters is None else counts.take(self.clusters, axis=1)

    def _tally(self, drawn: Integers) -> Floats:
        drawn += self.n * np.arange(len(drawn))[:, None]
        return np.bincount(drawn.ravel(), minlength=len(drawn) * self.n).reshape(-1, self.n).astype(float)

    def totals(self, columns: Floats) -> Floats:
        """Return the sum of each column: in the sample in row 0, and in each draw after it."""
        return self.apply(lambda counts: counts @ columns)

    def apply(self, statistic: Callable[[Floats], Floats]) -> Floats:
        """Evaluate a statistic of rows of counts: on the sample in row 0, and on each draw after it."""
        batches = self._stored_counts
        with np.errstate(divide="ignore", invalid="ignore"):
            in_sample = statistic(np.ones((1, self.n_people)))
            in_draws = in_threads(lambda counts: statistic(counts.astype(float)), batches, self.n_people)
        return np.concatenate([in_sample, *in_draws])

    @cached_property
    def _stored_counts(self) -> list[NDArray[np.number]]:
        """The counts of all batches, which every statistic reuses.

        Scoring 12 runs of 5,000 people without models takes 2.2 seconds with them, and 5.8 without.
        """
        dtype = np.uint8 if self.strata is None else np.float32
        return in_threads(lambda first: self.counts(first).astype(dtype), self.batches, self.n_people)
