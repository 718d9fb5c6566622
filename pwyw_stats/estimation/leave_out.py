"""The estimates without each cluster, by steps from the whole sample's fit and without refitting.

A cluster's score and information are terms of a sum, so one pass over the rows gives the first Newton step of
every replicate (Pregibon 1981). With 200,000 rows in 12 clusters, a card takes a quarter of the time.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import combinations_with_replacement
from operator import sub
from typing import TypeAlias

import numpy as np

from pwyw_stats.estimation.likelihood import LikelihoodBlock, evaluate
from pwyw_stats.estimation.newton import Evaluation, newton_raphson
from pwyw_stats.estimation.probit import Probit, probit_block
from pwyw_stats.inference.grouping import sorted_by_code
from pwyw_stats.linalg.arrays import Floats, Integers, Mask, row_blocks
from pwyw_stats.linalg.regressors import Regressors
from pwyw_stats.threads import in_threads

# A function from each row's cluster, and the number of clusters, to a row of estimates without each cluster.
# A row with NaN needs a refit.
LeaveOut: TypeAlias = Callable[[Integers, int], Floats]
Objective: TypeAlias = Callable[[Floats], Evaluation]

# With fewer rows, refits are quick, and a step from the whole sample's fit is less exact.
FEWEST_ROWS_FOR_STEPS = 20_000
# A replicate is settled by a correction that moves no estimate by more than this share of its standard error.
_SETTLED = 0.005
# Newton's last step is shorter than this, in squared standard errors, and leaves a far smaller error.
_TOLERANCE = 1e-5
# With less than this share of the information left in some direction, a term may be unidentified.
_LEAST_SHARE = 0.05
_DIFFERENCE = 1e-6
_CACHED_CELLS = 50_000


def likelihood_without_each(
    blocks: Sequence[LikelihoodBlock],
    point: Floats,
    natural: Callable[[Floats], Floats],
    clusters: Integers,
    n_clusters: int,
) -> Floats:
    """Return the `natural` estimates without each cluster, for a likelihood whose maximum is at `point`.

    The first Newton step is corrected for the third derivatives, which is Chebyshev's method. The correction
    measures the error of that step. Where it is not slight, Newton's method goes on with all the other rows.
    """
    parts = _by_cluster(blocks, clusters, n_clusters)
    by_cluster = in_threads(partial(evaluate, point=point), parts, len(clusters))
    _, own_gradients, own_information = map(np.array, zip(*by_cluster, strict=True))
    inverses = _inverses_without_each(own_information)
    steps = np.einsum("gij,gj->gi", inverses, own_gradients.sum(axis=0) - own_gradients)
    points = point + steps + np.einsum("gij,gj->gi", inverses, _second_order_terms(parts, point, steps))

    with np.errstate(all="ignore"):
        first = np.array([natural(point + step) for step in steps])
        values = np.array([natural(each) for each in points])
        # A wild correction must not widen the tolerance of the other replicates.
        squares = np.minimum((first - natural(point)) ** 2, (values - natural(point)) ** 2)
        slight = _SETTLED * np.sqrt(np.nansum(squares, axis=0))
        whole = partial(evaluate, blocks)
        information = own_information.sum(axis=0)
        for cluster in np.flatnonzero((np.abs(values - first) > slight).any(axis=1)):
            part = partial(evaluate, parts[cluster])
            values[cluster] = natural(_maximum_without(whole, part, points[cluster], information))
    return values


def climbs_without_each(
    likelihood_of: Callable[[Integers], Objective],
    point: Floats,
    information: Floats,
    limits: Floats,
    natural: Callable[[Floats], Floats],
    clusters: Integers,
    n_clusters: int,
) -> Floats:
    """Return the `natural` estimates without each cluster, given the likelihood of any rows and its maximum.

    A replicate takes a pass or two over the rows, which about halves the time of a fit with 12 clusters.
    """
    order, spans = sorted_by_code(clusters, n_clusters)
    with np.errstate(all="ignore"):
        likelihood = likelihood_of(np.arange(len(clusters)))
        at_maximum = likelihood(point)

        def whole(trial: Floats) -> Evaluation:
            return at_maximum if trial is point else likelihood(trial)

        parts = (likelihood_of(order[span]) for span in spans)
        maxima = [_maximum_without(whole, part, point, information, limits) for part in parts]
        return np.array(list(map(natural, maxima)))


def probit_without_each(
    probit: Probit, said_yes: Mask, weights: Floats, clusters: Integers, n_clusters: int
) -> Floats:
    """Return a probit's coefficients without each cluster."""
    blocks = [probit_block(probit.regressors, 2.0 * said_yes - 1, weights)]
    return likelihood_without_each(blocks, probit.coefficients, probit.to_terms.dot, clusters, n_clusters)


def least_squares_without_each(
    x: Regressors, residuals: Floats, weights: Floats, clusters: Integers, n_clusters: int
) -> tuple[Floats, Floats]:
    """Return the change in the coefficients, and the root mean square residual, without each cluster.

    One Newton step is exact here.
    """
    order, spans = sorted_by_code(clusters, n_clusters)
    both = x.beside(Regressors.of(residuals))[order]
    by_cluster = np.array([both[span].cross(weights[order[span]]) for span in spans])
    others = by_cluster.sum(axis=0) - by_cluster
    steps = np.einsum("gij,gj->gi", _inverses_without_each(by_cluster[:, :-1, :-1]), others[:, -1, :-1])
    squares = others[:, -1, -1] - (steps * others[:, -1, :-1]).sum(axis=1)
    # Where one cluster holds nearly all the residual variance, the rest is lost in rounding.
    squares[squares < 1e-6 * by_cluster[:, -1, -1]] = np.nan
    return steps, np.sqrt(squares / (weights.sum() - np.bincount(clusters, weights, n_clusters)))


def _maximum_without(
    whole: Objective, own: Objective, start: Floats, information: Floats, limits: Floats | None = None
) -> Floats:
    """Return the maximum without a cluster's `own` likelihood, if its information resembles the whole's."""

    def others(trial: Floats) -> Evaluation:
        return Evaluation(*map(sub, whole(trial), own(trial)))

    optimum = newton_raphson(others, start, _TOLERANCE, limits=limits)
    is_free = np.full(len(start), True) if limits is None else (optimum.point != limits).all(axis=0)
    # Much more information means a corner in the likelihood, where Newton's method can stop short.
    margins = [optimum.information - _LEAST_SHARE * information, 2 * information - optimum.information]
    free = np.ix_(is_free, is_free)
    is_regular = optimum.converged and all(np.linalg.eigvalsh(each[free])[0] > 0 for each in margins)
    return optimum.point if is_regular else start * np.nan


def _by_cluster(
    blocks: Sequence[LikelihoodBlock], clusters: Integers, n_clusters: int
) -> list[list[LikelihoodBlock]]:
    """Return the likelihood of each cluster."""
    parts: list[list[LikelihoodBlock]] = [[] for _ in range(n_clusters)]
    for block in blocks:
        order, spans = sorted_by_code(clusters.take(block.people), n_clusters)
        in_order = block.rows(order)
        for part, span in zip(parts, spans, strict=True):
            part += in_order.rows(span).chunks() if span.start < span.stop else []
    return parts


def _inverses_without_each(information: Floats) -> Floats:
    """Return the inverse of the information of all clusters but each one, or NaN if too little is left."""
    total = information.sum(axis=0)
    others = total - information
    is_ample = np.linalg.eigvalsh(others - _LEAST_SHARE * total)[:, 0] > 0
    inverses: Floats = np.full_like(others, np.nan)
    inverses[is_ample] = np.linalg.inv(others[is_ample])
    return inverses


def _second_order_terms(parts: Sequence[Sequence[LikelihoodBlock]], point: Floats, steps: Floats) -> Floats:
    """Return, for each cluster's step, the quadratic term in the gradient of all the other clusters."""
    if np.isnan(steps).all():
        return steps

    def in_cluster(cluster: int) -> Floats:
        terms = np.zeros_like(steps)
        others = np.arange(len(steps)) != cluster
        for chunk in parts[cluster]:
            terms[others] += _second_order_term(chunk, point, steps[others])
        return terms

    n_rows = sum(len(chunk.people) for part in parts for chunk in part)
    return reduce(np.add, in_threads(in_cluster, range(len(parts)), n_rows))


def _second_order_term(block: LikelihoodBlock, point: Floats, steps: Floats) -> Floats:
    """Return half the third derivative of the block's log likelihood, applied twice to each step."""
    third = _third_derivatives(block, point)
    term = np.zeros_like(steps)
    if not third[0]:
        return term
    for rows in row_blocks(len(block.people), _CACHED_CELLS // len(steps)):
        indexes = [(span, matrix[rows]) for span, matrix in block.indexes]
        shifts = [(matrix @ steps[:, span].T).T for span, matrix in indexes]
        products = {(row, column): shifts[row] * shifts[column] for row, column in third[0]}
        for (span, matrix), derivatives in zip(indexes, third, strict=True):
            slopes = reduce(np.add, (products[pair] * each[rows] for pair, each in derivatives.items()))
            term[:, span] += Regressors.of(slopes.T).cross(None, matrix)
    return term


def _third_derivatives(block: LikelihoodBlock, point: Floats) -> list[dict[tuple[int, int], Floats]]:
    """Return the derivative in each index of the weighted Hessian's lower triangle, its diagonal halved."""
    indexes = [matrix @ point[span] for span, matrix in block.indexes]
    third: list[dict[tuple[int, int], Floats]] = [{} for _ in indexes]
    with np.errstate(all="ignore"):
        before = block.function(*indexes, *block.data).second
        for index, derivatives in zip(indexes, third, strict=True):
            moved = [each + _DIFFERENCE if each is index else each for each in indexes]
            after = block.function(*moved, *block.data).second
            for column, row in combinations_with_replacement(range(len(indexes)), 2):
                if (old := before[row][column]) is not None and (new := after[row][column]) is not None:
                    scale = (0.5 if row == column else 1) / _DIFFERENCE
                    derivatives[row, column] = (new - old) * block.weights * scale
    return third
