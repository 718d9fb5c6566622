"""A quadratic form of each row, such as its leverage, at a cost that many dummies do not raise."""

from collections.abc import Iterator

import numpy as np

from pwyw_stats.linalg.arrays import Floats, Integers, in_blocks, row_blocks
from pwyw_stats.linalg.regressors import Regressors

_BLOCK_ROWS = 4096


def squared_lengths(rows: Regressors, matrix: Floats) -> Floats:
    """Return the squared length of each row of `rows @ matrix`."""
    if rows.sparse is not None:
        return row_forms(rows, matrix @ matrix.T, rows)
    to_columns = (matrix if rows.rotation is None else rows.rotation @ matrix).T
    squares = np.empty(len(rows))

    def measure(block: slice) -> None:
        columns = to_columns @ rows.columns_of(block)
        np.einsum("ij,ij->j", columns, columns, out=squares[block])

    in_blocks(measure, len(rows), 2 * _BLOCK_ROWS)
    return squares


def row_forms(left: Regressors, matrix: Floats, right: Regressors) -> Floats:
    """Return the diagonal of `left @ matrix @ right.T`."""
    matrix = matrix if left.rotation is None else left.rotation @ matrix
    matrix = matrix if right.rotation is None else matrix @ right.rotation.T
    stored = Regressors(left.dense, left.sparse)
    dense = Regressors(right.dense)
    forms = np.empty(len(left))
    for block in row_blocks(len(left), _BLOCK_ROWS if left.sparse is None else 8 * _BLOCK_ROWS):
        forms[block] = np.einsum("ij,ij->i", stored[block] @ matrix[:, : dense.width], dense[block].formed())
    if right.sparse is not None:
        columns = left.dense_columns
        cells = list(_cells(left))
        for positions, values in _cells(right):
            for row, column in zip(matrix, columns, strict=False):
                forms += row.take(positions) * column * values
            for left_positions, left_values in cells:
                forms += matrix[left_positions, positions] * left_values * values
    return forms


def _cells(rows: Regressors) -> Iterator[tuple[Integers, Floats]]:
    """Yield the stored column and value of each row's first sparse cell, then its second, and so on.

    A row that has no more cells has the value zero.
    """
    if (sparse := rows.sparse) is not None:
        counts = np.diff(sparse.indptr)
        start = sum(piece.shape[1] for piece in rows.dense)
        for rank in range(counts.max(initial=0)):
            at = np.minimum(sparse.indptr[:-1] + rank, sparse.nnz - 1)
            yield start + sparse.indices.take(at).astype(np.intp), sparse.data.take(at) * (counts > rank)
