"""Repetitions of an estimated curve: for cross-validation, and for bootstrap intervals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.special import expit, logit

from pwyw_stats.inference.intervals import ConfidenceSet, critical_t
from pwyw_stats.inference.resampling import N_FOLDS, Resamples
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats

_N_REPEATS = 5
_SMALLEST_SHARE = 1e-9
_WIDEST_CRITICAL = 8


@dataclass(frozen=True, eq=False)
class ResampledCurves:
    """The curves that a sample gives when its rows are taken other numbers of times."""

    reweighted: Callable[[Floats], Floats]
    design: SamplingDesign

    @property
    def n_units(self) -> int:
        return self.design.n_units

    def splits(self, seed: int) -> Iterator[tuple[Floats, Floats]]:
        """Yield curves of training sets, and of their test sets, from repeated ten-fold cross-validation.

        The two sets never share a cluster. With the same seed, two samples of one design get the same folds.
        """
        rng = np.random.default_rng(seed)
        n_folds = min(N_FOLDS, *(way.n_units for way in self.design.ways))
        for _ in range(_N_REPEATS):
            folds = np.array([rng.permutation(way.n_units)[way.units] % n_folds for way in self.design.ways])
            in_fold = folds == np.arange(n_folds)[:, None, None]
            training = ~in_fold.any(axis=1)
            test = in_fold.all(axis=1)
            yield self.reweighted(training.astype(float)), self.reweighted(test.astype(float))

    def draws(self, reps: int, seed: int) -> Iterator[Floats]:
        """Yield batches of bootstrap curves. Two ways of clustering are resampled apart (Owen 2007)."""
        ways = [
            replace(Resamples.of(way, reps, 2 * seed + index), clusters=None if way.is_simple else way.units)
            for index, way in enumerate(self.design.ways)
        ]
        for first in ways[0].batches:
            yield self.reweighted(reduce(np.multiply, (way.counts(first) for way in ways)))


@dataclass(frozen=True, eq=False)
class NormalCurves:
    """The curves that a model's estimated shares give, when normal errors with their covariance are added."""

    shares: Floats
    covariance: Floats
    n_units: int

    def splits(self, seed: int) -> Iterator[tuple[Floats, Floats]]:
        """Yield independent curves with the information of nine folds and of one (Rasines and Young 2023)."""
        errors = self._errors(N_FOLDS * _N_REPEATS, seed)
        errors = np.vstack([errors, -errors])
        scale = np.sqrt(N_FOLDS - 1)
        yield self.shares + errors / scale, self.shares - errors * scale

    def draws(self, reps: int, seed: int) -> Iterator[Floats]:
        """Yield curves that are normal on the logit scale, so that every share stays between 0 and 1."""
        shares = self.shares.clip(_SMALLEST_SHARE, 1 - _SMALLEST_SHARE)
        yield expit(logit(shares) + self._errors(reps, seed + 1) / (shares * (1 - shares)))

    def _errors(self, size: int, seed: int) -> Floats:
        variances, axes = np.linalg.eigh(self.covariance)
        root = axes * np.sqrt(variances.clip(0))
        return np.asarray(np.random.default_rng(seed).standard_normal((size, len(root))) @ root.T)


def expanded_percentiles(draws: Floats, level: float, n_units: int) -> tuple[float, float]:
    """Return the percentile interval, expanded for a small number of sampling units (Hesterberg 2015)."""
    critical = critical_t(level, n_units - 1) * np.sqrt(n_units / (n_units - 1))
    interval = ConfidenceSet.from_draws(draws, min(float(critical), _WIDEST_CRITICAL))
    return interval.low.item(), interval.high.item()
