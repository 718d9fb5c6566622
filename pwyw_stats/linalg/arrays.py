"""Array types, and the division of long arrays into blocks of rows."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pwyw_stats.threads import Result, in_threads

Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.intp]

BLOCK_ROWS = 16_384


def row_blocks(n_rows: int, size: int = BLOCK_ROWS) -> list[slice]:
    """Split the rows into blocks, so that temporary arrays stay small however long the sample is."""
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def in_blocks(work: Callable[[slice], Result], n_rows: int, size: int = BLOCK_ROWS) -> list[Result]:
    """Return the result of the work on each block of rows. A long sample is shared among the cores."""
    return in_threads(work, row_blocks(n_rows, size), n_rows)


def take_rows(matrix: Floats, rows: Mask) -> Floats:
    """Return a column-major copy of some rows."""
    return matrix.T.compress(rows, axis=1).T
