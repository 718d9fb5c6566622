"""Maximum likelihood for any model in which each row depends on a few linear indexes.

A model gives each row's log likelihood and its derivatives in those indexes; the chain rule is done here.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import compress
from operator import add
from typing import NamedTuple

import numpy as np

from pwyw_stats.errors import SeparationError
from pwyw_stats.estimation.newton import Evaluation, Maximum, newton_raphson
from pwyw_stats.inference.scores import ScoreBlock
from pwyw_stats.linalg.arrays import Floats, Integers, row_blocks
from pwyw_stats.linalg.regressors import Regressors
from pwyw_stats.messages import listing
from pwyw_stats.phrases import Phrase
from pwyw_stats.threads import in_threads

_WARM_START_ROWS = 20_000
_WARM_ROWS_PER_TERM = 200
# Information per row, in orthonormal coordinates, below which the likelihood has no maximum.
_FLAT = 1e-8


class Derivatives(NamedTuple):
    """Each row's log likelihood, with its first and second derivatives in the indexes.

    `second` is the lower triangle of the Hessian, with None for zero.
    """

    value: Floats
    first: Sequence[Floats]
    second: Sequence[Sequence[Floats | None]]


class Index(NamedTuple):
    """A linear index: `matrix` times the parameters in `span`."""

    span: slice
    matrix: Regressors

    @classmethod
    def scalar(cls, position: int, n_rows: int) -> "Index":
        """Return the index that equals one parameter in every row."""
        return cls(slice(position, position + 1), Regressors.of(np.ones(n_rows)))


class LikelihoodBlock(NamedTuple):
    """Observations with the same likelihood term, such as all left-censored ones.

    `people` are their rows in the sample. `function` takes their indexes, and then their `data`.
    """

    people: Integers
    weights: Floats
    indexes: Sequence[Index]
    function: Callable[..., Derivatives]
    data: Sequence[Floats] = ()

    def rows(self, rows: slice | Integers) -> "LikelihoodBlock":
        indexes = [Index(span, matrix[rows]) for span, matrix in self.indexes]
        data = [values[rows] for values in self.data]
        return LikelihoodBlock(self.people[rows], self.weights[rows], indexes, self.function, data)

    def chunks(self) -> list["LikelihoodBlock"]:
        """Split a long block, so that its temporary arrays stay small."""
        size = max(matrix.block_rows for _, matrix in self.indexes)
        if len(self.people) <= size:
            return [self]
        return [self.rows(rows) for rows in row_blocks(len(self.people), size)]

    def at(self, point: Floats) -> Derivatives:
        return self.function(*(matrix @ point[span] for span, matrix in self.indexes), *self.data)


def evaluate(blocks: Sequence[LikelihoodBlock], point: Floats) -> Evaluation:
    """Return the log likelihood and its derivatives. The value is NaN or -inf at an impossible point."""
    chunks = [chunk for block in blocks for chunk in block.chunks()]
    n_rows = sum(len(block.people) for block in blocks)
    with np.errstate(all="ignore"):
        parts = in_threads(partial(_evaluate_chunk, point), chunks, n_rows)
    # A cluster can have no rows in an equation.
    nothing = Evaluation(0.0, np.zeros(len(point)), np.zeros((len(point), len(point))))
    return Evaluation(*(reduce(add, terms) for terms in zip(nothing, *parts, strict=True)))


def _evaluate_chunk(point: Floats, chunk: LikelihoodBlock) -> Evaluation:
    gradient = np.zeros(len(point))
    # The information is this matrix plus its transpose, so its diagonal blocks are halved.
    half = np.zeros((len(point), len(point)))
    logliks, first, second = chunk.at(point)
    for index, slope, hessians in zip(chunk.indexes, first, second, strict=True):
        gradient[index.span] += (chunk.weights * slope) @ index.matrix
        for other, hessian in zip(chunk.indexes, hessians, strict=False):
            if hessian is not None:
                cross = index.matrix.cross(-chunk.weights * hessian, other.matrix)
                half[index.span, other.span] += cross / 2 if other is index else cross
    return Evaluation(float(chunk.weights @ logliks), gradient, half + half.T)


def scores(blocks: Sequence[LikelihoodBlock], point: Floats) -> list[tuple[slice, ScoreBlock]]:
    """Return each row's weighted score, in blocks that each add to a span of the gradient."""
    score_blocks = []
    with np.errstate(all="ignore"):
        for block in blocks:
            parts = in_threads(partial(_weighted_slopes, point), block.chunks(), len(block.people))
            slopes = np.hstack(parts)
            for (span, matrix), slope in zip(block.indexes, slopes, strict=True):
                score_blocks.append((span, ScoreBlock(matrix, slope, block.people)))
    return score_blocks


def _weighted_slopes(point: Floats, chunk: LikelihoodBlock) -> Floats:
    return np.asarray(chunk.at(point).first) * chunk.weights


def maximize(
    blocks: Sequence[LikelihoodBlock], start: Floats, is_concave: bool = True, near: Floats | None = None
) -> Maximum:
    """Maximize a likelihood from a point `near` its optimum or, failing that, from `start`.

    A long sample starts near the optimum of a subsample, which saves a quarter of the time of a two-step fit
    with a million rows and 40 dummies.
    """
    n_rows = sum(len(block.people) for block in blocks)
    stride = n_rows // max(_WARM_START_ROWS, _WARM_ROWS_PER_TERM * len(start))
    if near is None and stride > 2:
        subsample = [block.rows(np.arange(0, len(block.people), stride)) for block in blocks]
        rough = newton_raphson(partial(evaluate, subsample), start, 1e-3, is_concave)
        if rough.converged and np.linalg.eigvalsh(rough.information)[0] > 1:
            near = rough.point
    objective = partial(evaluate, blocks)
    # Another sample's optimum can be a hopeless start for an outlier in this one.
    if near is not None:
        optimum = newton_raphson(objective, near, is_concave=is_concave)
        if optimum.converged:
            return optimum
    return newton_raphson(objective, start, is_concave=is_concave)


def require_a_maximum(
    optimum: Maximum, n_rows: int, to_terms: Floats, x: Floats, terms: Sequence[str]
) -> None:
    """Raise a SeparationError, which names the terms at fault, if the likelihood has no maximum.

    The parameters begin with the coefficients of `x`, in the coordinates that `to_terms` undoes.
    """
    eigenvalues, directions = np.linalg.eigh(np.nan_to_num(optimum.information))
    if optimum.converged and eigenvalues[0] > _FLAT * n_rows:
        return
    flat = directions[:, 0]
    n_terms = to_terms.shape[1]
    loadings = np.abs(to_terms @ flat[:n_terms]) * x.std(axis=0)
    blamed = list(compress(terms, loadings > max(0.05 * loadings.max(), 1e-3)))
    if blamed and np.abs(flat[n_terms:]).max(initial=0) < 1e-3:
        raise SeparationError(
            Phrase(
                "Some answers are predicted perfectly by {terms}, so there is no finite estimate. Merge "
                "the category with another one, or leave the term out.",
                terms=listing(blamed),
            )
        )
    raise SeparationError(
        Phrase(
            "The likelihood has no maximum. Either the regressors and the amounts in the questions predict "
            "the answers perfectly, or all answers fall in two neighbouring intervals."
        )
    )
