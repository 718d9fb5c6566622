"""Orthonormal coordinates for a design matrix, which make every estimator independent of units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.lapack import dpotrf, dtrtri

from pwyw_stats.errors import CollinearityError
from pwyw_stats.linalg.arrays import BLOCK_ROWS, Floats, Mask, row_blocks, take_rows
from pwyw_stats.linalg.dummies import with_sparse_dummies
from pwyw_stats.linalg.regressors import Regressors, dense_first
from pwyw_stats.messages import listing
from pwyw_stats.phrases import Phrase

# A column is redundant when earlier ones leave less than this share of its variance. The bound is
# wide enough to catch a sum that was stored in single precision, as Stata does by default.
_REDUNDANT_SHARE = 1e-11
_ROUNDING_SPREAD = 1e-14
# A share of a column's raw sum of squares that neither centring nor rounding can bring down to that bound.
_AMPLE_SHARE = 1e-5
# Rounding in a sum over raw columns grows with its length and their collinearity. Up to this product of
# the two, it stays far below the information of one row, by which separation is judged.
_MOST_ROWS_TIMES_INFLATION = 2e10
_MOST_CELLS_TO_COPY = 1_000_000


@dataclass(frozen=True, eq=False)
class Basis:
    """Orthonormal `regressors`, equal to `matrix @ to_terms`, whose mean squares are one.

    `null_space` has one column for each redundant term, and `involved` marks the terms in it.
    """

    regressors: Regressors
    to_terms: Floats
    redundant: Mask
    null_space: Floats
    involved: Mask

    @cached_property
    def columns(self) -> Floats:
        return self.regressors.formed()

    def gram(self, weights: Floats) -> Floats:
        """Return the weighted cross product of the regressors."""
        # Only columns that are far from collinear are left unformed, and theirs is known to ten digits.
        if self.regressors.rotation is not None and (weights == 1).all():
            return np.eye(self.regressors.width) * len(weights)
        return self.regressors.cross(weights)

    def spans(self, rows: Floats) -> Mask:
        """Return which new rows satisfy the relations that make terms redundant, and so can be predicted."""
        sizes = np.abs(rows) @ np.abs(self.null_space)
        return np.asarray((np.abs(rows @ self.null_space) <= 1e-4 * sizes).all(axis=1))


def orthonormal_basis(matrix: Floats, last: Floats | None = None, among: Mask | None = None) -> Basis:
    """Return the basis of a matrix, or of the rows that `among` marks, and of any `last` columns.

    The basis of a long matrix may refer to that matrix instead of copying it.
    """
    if basis := _without_a_copy(matrix, last, among):
        return basis
    if among is not None:
        matrix = take_rows(matrix, among)
    if last is not None:
        matrix = np.vstack([matrix.T, last.T]).T
    n_terms = matrix.shape[1]
    columns, centring, gram, size = _centred(matrix, overwrite=last is not None)
    correlation, scale = _correlation(gram)
    factor, unexplained = _cholesky_in_order(correlation)
    kept = unexplained > _REDUNDANT_SHARE
    if np.count_nonzero(kept) == n_terms:
        inverse = dtrtri(factor)[0]
        null_space = np.empty((n_terms, 0))
    else:
        inverse = np.zeros((n_terms, int(kept.sum())))
        if kept.any():
            inverse[kept] = dtrtri(factor[kept][:, kept])[0]
        relations = np.eye(n_terms)[:, ~kept] - inverse @ (inverse.T @ correlation[:, ~kept])
        null_space = centring @ (relations / scale[:, None])
        loadings = np.abs(null_space) * np.where(size > 0, size, 1)[:, None]
        null_space *= loadings > 1e-7 * loadings.max(axis=0)
    rotation = inverse / scale[:, None]
    for rows in row_blocks(len(columns)):
        columns.T[: rotation.shape[1], rows] = rotation.T @ columns.T[:, rows]
    regressors = Regressors.of(columns[:, : rotation.shape[1]])
    return Basis(regressors, centring @ rotation, ~kept, null_space, null_space != 0)


def _without_a_copy(matrix: Floats, last: Floats | None = None, among: Mask | None = None) -> Basis | None:
    """Return a basis that refers to a long matrix, or None if the matrix is small or nearly collinear.

    Products of the raw columns are rotated afterwards, which is accurate only far from collinearity.
    """
    if len(matrix) <= BLOCK_ROWS and matrix.size <= _MOST_CELLS_TO_COPY:
        return None
    stored, to_terms = _stored(matrix)
    if among is not None:
        stored = stored.where(among)
    if last is not None:
        stored = stored.beside(Regressors.of(last))
        to_terms = block_diag(to_terms, np.eye(stored.width - len(to_terms)))
    correlation, scale = _correlation(stored.cross(None) / len(stored))
    kept = correlation.diagonal() != 0
    if not kept.any() or len(kept) < len(to_terms):
        return None
    factor, failed = dpotrf(correlation[kept][:, kept])
    if failed:
        return None
    inverse = np.zeros((len(kept), len(factor)))
    inverse[kept] = dtrtri(factor)[0]
    inflation = (inverse * inverse).sum(axis=1).max()
    if not inflation <= min(1 / _AMPLE_SHARE, _MOST_ROWS_TIMES_INFLATION / len(stored)):
        return None
    rotation = inverse / scale[:, None]
    null_space = to_terms[:, ~kept]
    involved = null_space != 0
    return Basis(stored.times(rotation), to_terms @ rotation, involved.any(axis=1), null_space, involved)


def _stored(matrix: Floats) -> tuple[Regressors, Floats]:
    """Return regressors that hold any large set of dummies sparsely, and their map to the terms."""
    stored, is_sparse = with_sparse_dummies(matrix)
    if stored.sparse is None:
        return stored, np.eye(stored.width)
    others = orthonormal_basis(stored.dense[0])
    to_terms = block_diag(others.to_terms, np.eye(int(is_sparse.sum())))
    return Regressors((others.columns,), stored.sparse), to_terms[dense_first(is_sparse)]


def redundant_columns(matrix: Floats, last: Floats | None = None) -> Mask:
    """Return which columns of a matrix, and of any `last` ones, are linear combinations of earlier ones."""
    return orthonormal_basis(matrix, last).redundant


def require_full_rank(basis: Basis, terms: Sequence[str], equation: str) -> None:
    """Raise a CollinearityError that names the first redundant term, if there is one."""
    if not np.count_nonzero(basis.redundant):
        return
    first_redundant = int(basis.redundant.argmax())
    partners = [
        terms[index] for index in np.flatnonzero(basis.involved[:, 0]).tolist() if index != first_redundant
    ]
    term = terms[first_redundant]
    where = Phrase("the selection equation") if equation == "selection" else Phrase("the outcome equation")
    if partners in ([], ["Intercept"]):
        raise CollinearityError(
            Phrase(
                "{term} does not vary among the observations in {equation}. Leave it out.",
                term=term,
                equation=where,
            )
        )
    raise CollinearityError(
        Phrase(
            "{term} is a linear combination of {others} among the observations in {equation}. Leave it out.",
            term=term,
            others=listing(partners),
            equation=where,
        )
    )


def _centred(matrix: Floats, overwrite: bool) -> tuple[Floats, Floats, Floats, Floats]:
    """Centre the columns if one of them is constant.

    Return the columns, the linear map that centres them, their Gram matrix and their raw root mean squares.
    """
    n_rows, n_terms = matrix.shape
    # Taking the first row off first leaves a constant column exactly zero.
    first_row = matrix[0].copy()
    columns = np.subtract(matrix, first_row, out=matrix if overwrite else None, order="F")
    shift = np.add.reduce(columns) / n_rows
    columns -= shift
    mean = first_row + shift
    gram = columns.T @ columns / n_rows
    squares = gram.diagonal() + mean * mean
    flat = (gram.diagonal() <= _ROUNDING_SPREAD**2 * squares).nonzero()[0].tolist()
    for column in flat:
        gram[column] = gram[:, column] = 0
    centring = np.eye(n_terms)
    size = np.sqrt(squares)
    intercept = next((column for column in flat if mean[column]), None)
    if intercept is None:
        columns += mean
        return columns, centring, gram + np.outer(mean, mean), size
    columns[:, intercept] = gram[intercept, intercept] = 1
    centring[intercept] = mean / -mean[intercept]
    centring[intercept, intercept] = 1 / mean[intercept]
    return columns, centring, gram, size


def _correlation(gram: Floats) -> tuple[Floats, Floats]:
    scale = np.sqrt(gram.diagonal())
    scale[scale == 0] = 1
    return gram / scale / scale[:, None], scale


def _cholesky_in_order(correlation: Floats) -> tuple[Floats, Floats]:
    """Return the upper Cholesky factor and its squared pivots.

    There is no pivoting, so that the later of two collinear terms is the redundant one.
    """
    factor, failed = dpotrf(correlation)
    pivots = factor.diagonal() ** 2
    if not failed and pivots.min() > _REDUNDANT_SHARE:
        return factor, pivots
    factor = np.zeros_like(correlation)
    pivots = np.zeros(len(correlation))
    for term in range(len(correlation)):
        remainder = correlation[term, term:] - factor[:term, term] @ factor[:term, term:]
        if remainder[0] > _REDUNDANT_SHARE:
            pivots[term] = remainder[0]
            factor[term, term:] = remainder / np.sqrt(remainder[0])
    return factor, pivots
