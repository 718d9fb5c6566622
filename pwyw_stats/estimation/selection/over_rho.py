"""Confidence sets that hold however weakly rho is identified.

Each is the union of the usual intervals over every rho that a test does not reject.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from pwyw_stats.estimation.selection.profile import Profile
from pwyw_stats.inference.intervals import ConfidenceSet, wald_test
from pwyw_stats.linalg.arrays import Floats

_JOINT_POINTS = 40
_POINTS_PER_INTERVAL = 20


class WeakIdentificationSets(ABC):
    """Tests of each rho on a grid, from which confidence sets for the other parameters follow.

    `_statistic` tests each value in `_rho`, and its minimum is zero. A contrast is a row of weights on the
    estimates, which end with sigma and rho.
    """

    _rho: Floats
    _statistic: Floats

    @abstractmethod
    def log_sigma(self, critical: float, null: float) -> ConfidenceSet: ...

    @abstractmethod
    def contrasts(self, contrasts: Floats, critical: Floats, null: Floats) -> ConfidenceSet: ...

    @abstractmethod
    def _jointly(self, contrasts: Floats) -> tuple[Floats, Callable[[int], Floats]]:
        """Return the contrasts at each rho, and a function that gives their covariance at any one."""

    def rho(self, critical: float, null: float) -> ConfidenceSet:
        """Return the range of rho that the test accepts."""
        grid = self._rho
        root = np.sqrt(np.minimum(self._statistic, 1e6))
        passed = np.flatnonzero(root <= critical)
        below = [passed[0], max(passed[0] - 1, 0)]
        above = [passed[-1], min(passed[-1] + 1, len(grid) - 1)]
        ends = [np.interp(critical, root[pair], grid[pair]) for pair in (below, above)]
        at_null = np.interp(null, grid, root)
        sides = [root[side].min(initial=at_null) for side in (grid <= null, grid >= null)]
        return ConfidenceSet(*np.array([*ends, *sides])[:, None])

    def joint_statistic(self, contrasts: Floats, null: Floats) -> float:
        """Return the minimum over rho of its statistic plus the Wald statistic of the contrasts."""
        centre, covariance = self._jointly(contrasts)

        def statistic(at: int) -> float:
            wald = wald_test(centre[at] - null, covariance(at)).statistic
            return float(self._statistic[at] + np.fmin(wald, np.inf))

        # The covariance is singular if there are nearly as many contrasts as clusters.
        if statistic(int(self._statistic.argmin())) == np.inf:
            return np.nan
        stride = -(-len(centre) // _JOINT_POINTS)
        best = min(range(0, len(centre), stride), key=statistic)
        return min(map(statistic, range(max(best - stride, 0), min(best + stride + 1, len(centre)))))

    def _confidence_set(
        self, centre: Floats, variance: Floats, critical: Floats, null: Floats
    ) -> ConfidenceSet:
        """Return the union over rho of Wald intervals, each narrowed by the statistic of its rho."""
        statistic = self._statistic[:, None]
        variance = np.maximum(variance, np.finfo(float).tiny)
        slack = critical**2 - statistic
        half = np.where(slack >= 0, np.sqrt(variance * np.abs(slack)), -np.inf)
        with np.errstate(over="ignore"):
            below, above = (
                np.sqrt((statistic + np.maximum(gap, 0) ** 2 / variance).min(axis=0))
                for gap in (centre - null, null - centre)
            )
        return ConfidenceSet((centre - half).min(axis=0), (centre + half).max(axis=0), below, above)


class ProfileTests(WeakIdentificationSets):
    """Likelihood-ratio tests of each rho, for answers that have no two-step estimator.

    With a robust covariance, each variance is inflated as it is at the chosen maximum, and the likelihood
    ratio is divided by the inflation of the variance of rho.
    """

    def __init__(self, profile: Profile, covariance: Floats) -> None:
        self._path = path = profile.path
        self._classical = profile.covariance
        self._covariance = covariance
        self._positions = np.linspace(0, len(path.a) - 1, _POINTS_PER_INTERVAL * (len(path.a) - 1) + 1)
        a = np.interp(self._positions, np.arange(len(path.a)), path.a)
        ratio = np.maximum(2 * (profile.chosen.loglik - path.curve()(a)), 0)
        self._statistic = ratio / self._inflation(np.eye(len(covariance))[-1:])
        self._rho = np.concatenate([[-1], np.tanh(a[1:-1]), [1]])

    def log_sigma(self, critical: float, null: float) -> ConfidenceSet:
        sigma, variance = self._interpolated(np.eye(len(self._covariance))[-2:-1])
        return self._confidence_set(
            np.log(sigma), variance / sigma**2, np.array([critical]), np.array([null])
        )

    def contrasts(self, contrasts: Floats, critical: Floats, null: Floats) -> ConfidenceSet:
        return self._confidence_set(*self._interpolated(contrasts), critical, null)

    def _jointly(self, contrasts: Floats) -> tuple[Floats, Callable[[int], Floats]]:
        scaled = contrasts * np.sqrt(self._inflation(contrasts))[:, None]
        at_points = scaled @ self._path.covariances @ scaled.T
        return self._interpolated(contrasts)[0], lambda at: at_points[round(self._positions[at])]

    def _interpolated(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Return the contrasts and their variances at each rho of the grid."""
        variances = ((contrasts @ self._path.covariances) * contrasts).sum(axis=2)
        variances *= self._inflation(contrasts)
        before = np.minimum(self._positions.astype(int), len(variances) - 2)
        fraction = (self._positions - before)[:, None]
        centre, variance = (
            (1 - fraction) * at_points[before] + fraction * at_points[before + 1]
            for at_points in (self._path.values @ contrasts.T, variances)
        )
        return centre, variance

    def _inflation(self, contrasts: Floats) -> Floats:
        """Return the ratio of each contrast's reported variance to its classical one, at least 1."""
        used = ((contrasts @ self._covariance) * contrasts).sum(axis=1)
        classical = ((contrasts @ self._classical) * contrasts).sum(axis=1)
        return np.asarray(np.maximum(used / np.where(classical > 0, classical, np.inf), 1))
