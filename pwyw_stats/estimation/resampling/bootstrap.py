"""Both steps refitted to resamples of people, or of clusters."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.arrays import Floats, Mask
from pwyw_stats.estimation.estimates import ERROR_TERMS
from pwyw_stats.estimation.estimator import Estimator
from pwyw_stats.estimation.problem import Problem
from pwyw_stats.estimation.resampling.batched import BatchedTwoStep
from pwyw_stats.estimation.resampling.resamples import Resamples


def bootstrap_draws(
    problem: Problem, estimator: Estimator, estimable: Mask, reps: int, seed: int, n_jobs: int | None
) -> Floats:
    """A row of estimates per draw, the same for any `n_jobs`.

    A draw fails, and is NaN, if it has no fit or loses a selection term that is `estimable` in the sample.
    """
    n_units = len(problem.selected) if problem.clusters is None else int(problem.clusters.max()) + 1
    resamples = Resamples(n_units, reps, seed)
    if n_jobs is None:
        # Starting workers takes longer than a batched bootstrap of a survey.
        n_jobs = 1 if _is_batched(problem, estimator) and reps * len(problem.selected) < 3e7 else -1
    if n_jobs == 1:
        return _draws_of_batches(problem, estimator, estimable, resamples, resamples.batches)

    from joblib import Parallel, delayed, effective_n_jobs

    shares = np.array_split(resamples.batches, min(effective_n_jobs(n_jobs), len(resamples.batches)))
    tasks = (
        delayed(_draws_of_batches)(problem, estimator, estimable, resamples, share.tolist())
        for share in shares
    )
    return np.concatenate(Parallel(n_jobs)(tasks))


def _draws_of_batches(
    problem: Problem, estimator: Estimator, estimable: Mask, resamples: Resamples, batches: Iterable[int]
) -> Floats:
    refit = Refitter(problem, estimator, estimable)
    units = slice(None) if problem.clusters is None else problem.clusters
    return np.concatenate([refit(resamples.counts(first)[:, units]) for first in batches])


class Refitter:
    """The estimates under each row of counts."""

    def __init__(self, problem: Problem, estimator: Estimator, estimable: Mask) -> None:
        self._problem = problem
        self._estimator = replace(estimator, robust=False)
        self._estimable = estimable
        self._batched = (
            BatchedTwoStep(problem, estimator.rho_rule) if _is_batched(problem, estimator) else None
        )
        self._start = self._batched.probit.warm_start(problem.weights) if self._batched else None

    def __call__(self, counts: Floats) -> Floats:
        if self._batched is None:
            return np.array([self._one(row) for row in counts])
        weights = counts * self._problem.weights
        values, errors = self._batched.fit(weights, self._batched.probit.fit(weights, self._start))
        values[np.isnan(errors[:, : len(self._estimable)][:, self._estimable]).any(axis=1)] = np.nan
        return values

    def _one(self, counts: Floats) -> Floats:
        problem = self._problem.resampled(counts)
        if len(problem.y) > len(problem.outcome_terms) + 1 and not problem.selected.all():
            with suppress(NotEstimableError):
                estimates = self._estimator.fit(problem)
                if estimates.first_step.estimable[self._estimable].all():
                    return estimates.values
        return np.full(len(problem.selection_terms) + len(problem.outcome_terms) + len(ERROR_TERMS), np.nan)


def _is_batched(problem: Problem, estimator: Estimator) -> bool:
    return estimator.method == "twostep" and problem.instruments is None
