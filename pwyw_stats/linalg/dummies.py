"""Sparse storage for the dummies of a large factor.

With 100 levels or more in a long sample, it halves the time of a fit and of its marginal effects.
"""

import numpy as np

from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.linalg.regressors import Regressors

# So many columns and cells, in columns that are zero in all but this share of the rows, are worth it.
_FEWEST_COLUMNS = 16
_FEWEST_CELLS = 250_000
_DUMMY_SHARE = 0.1
_SAMPLED_ROWS = 500


def with_sparse_dummies(matrix: Floats) -> tuple[Regressors, Mask]:
    """Return the matrix with its dummies last and sparse, if they are many, and which columns those are."""
    sample = matrix[:: max(len(matrix) // _SAMPLED_ROWS, 1)]
    is_sparse = np.count_nonzero(sample, axis=0) < _DUMMY_SHARE * len(sample)
    # One column stays dense in any case.
    is_sparse[:1] = False
    dummies = np.flatnonzero(is_sparse)
    if len(dummies) < _FEWEST_COLUMNS or len(matrix) * len(dummies) < _FEWEST_CELLS:
        return Regressors.of(matrix), np.zeros_like(is_sparse)

    from scipy.sparse import csc_array

    rows = [np.flatnonzero(matrix[:, column] != 0) for column in dummies]
    cells = np.concatenate([matrix[nonzero, column] for nonzero, column in zip(rows, dummies, strict=True)])
    starts = np.cumsum([0, *map(len, rows)])
    sparse = csc_array((cells, np.concatenate(rows), starts), shape=(len(matrix), len(dummies)))
    return Regressors((matrix.T[~is_sparse].T,), sparse.tocsr()), is_sparse
