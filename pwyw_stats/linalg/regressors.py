"""A tall matrix that is used through its products, so that it need not be copied or even formed.

Together with sparse storage of dummies, this halves the time of a fit with 50,000 rows and 200 levels.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import block_diag

from pwyw_stats.linalg.arrays import BLOCK_ROWS, Floats, Integers, Mask, in_blocks
from pwyw_stats.threads import in_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Rotating a block's products costs as much as a few rows for each column, so wide blocks must be long.
_ROWS_PER_COLUMN = 400
# A cross product scales so many cells at a time, which fit in the cache.
_CROSS_CELLS = 16 * BLOCK_ROWS


class Regressors:
    """A matrix stored as column-major `dense` pieces and a `sparse` one, times an optional `rotation`.

    `@` works on either side, with a vector or a matrix.
    """

    # This makes numpy leave `array @ regressors` to us.
    __array_ufunc__ = None

    def __init__(
        self,
        dense: tuple[Floats, ...],
        sparse: "csr_array[Any] | None" = None,
        rotation: Floats | None = None,
    ) -> None:
        self.dense = dense
        self.sparse = sparse
        self.rotation = rotation
        self._pieces: tuple[Any, ...] = dense if sparse is None else (*dense, sparse)
        self._dense_width = sum([piece.shape[1] for piece in dense])
        self._stored_width = self._dense_width + (0 if sparse is None else int(sparse.shape[1]))
        self.width: int = self._stored_width if rotation is None else rotation.shape[1]

    @classmethod
    def of(cls, values: Floats) -> "Regressors":
        """Wrap a matrix as it stands, or a vector as a single column."""
        return cls((values[:, None] if values.ndim == 1 else np.asfortranarray(values),))

    def __len__(self) -> int:
        return len(self.dense[0])

    def __getitem__(self, rows: slice | Integers) -> "Regressors":
        """Return a view of a slice of rows, or a copy of the rows at some positions."""
        sparse = None if self.sparse is None else self.sparse[rows]
        return Regressors(tuple(_rows(piece, rows) for piece in self.dense), sparse, self.rotation)

    @property
    def block_rows(self) -> int:
        return max(BLOCK_ROWS, _ROWS_PER_COLUMN * self.width)

    @property
    def dense_columns(self) -> list[Floats]:
        return [column for piece in self.dense for column in piece.T]

    def where(self, rows: Mask) -> "Regressors":
        return self if rows.all() else self[np.flatnonzero(rows)]

    def spread(self, rows: Mask) -> "Regressors":
        """Return a longer matrix that has these rows where `rows` is true, and zeros elsewhere."""
        dense = tuple(np.zeros((len(rows), piece.shape[1]), order="F") for piece in self.dense)
        for padded, piece in zip(dense, self.dense, strict=True):
            padded[rows] = piece
        sparse = None if self.sparse is None else _scaled_sparse(self.sparse[rows.cumsum() - 1], rows * 1.0)
        return Regressors(dense, sparse, self.rotation)

    def times(self, matrix: Floats) -> "Regressors":
        """Return the product with a matrix, which a long matrix leaves unformed."""
        if self._is_small:
            return Regressors.of(self @ matrix)
        return Regressors(self.dense, self.sparse, self._to_stored(matrix))

    def beside(self, other: "Regressors") -> "Regressors":
        """Return the columns of this matrix followed by those of another."""
        if self._is_small and other._is_small:
            return Regressors.of(np.concatenate([self.formed().T, other.formed().T]).T)
        stored, places = self.stored_beside(other)
        rotation = block_diag(*(each._to_stored(np.eye(each.width)) for each in (self, other)))
        return Regressors(stored.dense, stored.sparse, rotation[places.argsort()])

    def stored_beside(self, other: "Regressors") -> tuple["Regressors", Integers]:
        """Return the stored columns of both matrices, and the place of each among them."""
        sparse = other.sparse if self.sparse is None else self.sparse
        if self.sparse is not None and other.sparse is not None:
            from scipy.sparse import hstack

            sparse = hstack([self.sparse, other.sparse], format="csr")
        is_sparse = [np.arange(each._stored_width) >= each._dense_width for each in (self, other)]
        return Regressors(self.dense + other.dense, sparse), dense_first(np.concatenate(is_sparse))

    def formed(self) -> Floats:
        """Return the matrix as an ordinary array."""
        if len(self._pieces) == 1 and self.rotation is None:
            return self.dense[0]
        return self @ np.eye(self.width)

    def __matmul__(self, coefficients: Floats) -> Floats:
        stored = self._to_stored(coefficients)
        start = self.dense[0].shape[1]
        # Transposing twice keeps the product column-major.
        product = (stored[:start].T @ self.dense[0].T).T
        for piece in self._pieces[1:]:
            part = stored[start : start + piece.shape[1]]
            product += np.dot(part.T, piece.T).T if isinstance(piece, np.ndarray) else piece @ part
            start += piece.shape[1]
        return product

    def __rmatmul__(self, values: Floats) -> Floats:
        return self._from_stored(self._premultiplied(values))

    def cross(
        self, weights: Floats | None, other: "Regressors | None" = None, among: Integers | None = None
    ) -> Floats:
        """Return self' diag(weights) other, where `other` is by default this matrix.

        If `other` is shorter, `among` holds the positions of its rows in this matrix.
        """
        other = self if other is None else other
        # A matrix times its own transpose takes half the work.
        is_square = other is self and (weights is None or weights.min(initial=0) >= 0)
        height = self._dense_width
        width = other._dense_width

        def product(rows: slice) -> Floats:
            factors = None if weights is None else weights[rows]
            if is_square and factors is not None:
                factors = np.sqrt(factors)
            left = self.columns_of(rows if among is None else among[rows], factors)
            right = left if is_square else other.columns_of(rows)
            return np.asarray(np.dot(left, right.T))

        size = max(_CROSS_CELLS // max(height, width, 1), BLOCK_ROWS // 4)
        stored = np.zeros((self._stored_width, other._stored_width))
        stored[:height, :width] = sum(in_blocks(product, len(other), size))
        if self.sparse is not None or other.sparse is not None:
            matching = self if among is None else self[among]
            if matching.sparse is not None:
                stored[height:] = other._premultiplied(_scaled_sparse(matching.sparse, weights).T)
            if other is self:
                stored[:height, width:] = stored[height:, :width].T
            elif other.sparse is not None:
                stored[:, width:] = matching._premultiplied(_scaled_sparse(other.sparse, weights).T).T
        return other._from_stored(self._from_stored(stored.T).T)

    def condensed(self, weights: Floats) -> Floats:
        """Return a short matrix with the same weighted cross product, from a QR decomposition."""
        pieces = list(self.dense)
        used = np.arange(self._dense_width)
        if self.sparse is not None:
            present = np.unique(self.sparse.indices)
            pieces.append(self.sparse[:, present].toarray())
            used = np.append(used, self._dense_width + present)
        factor = np.linalg.qr(np.hstack(pieces) * np.sqrt(weights)[:, None], mode="r")
        stored = np.zeros((len(factor), self._stored_width))
        stored[:, used] = factor
        return self._from_stored(stored)

    def totals(self, factors: Floats, groups: Integers, n_groups: int) -> Floats:
        """Return the sum within each group of the rows, each times its factor."""
        stored = np.zeros((self._stored_width, n_groups))
        columns = self.dense_columns
        sums = in_threads(lambda column: np.bincount(groups, column * factors, n_groups), columns, len(self))
        stored[: len(columns)] = np.reshape(sums, (len(columns), n_groups))
        if self.sparse is not None:
            cells = _scaled_sparse(self.sparse, factors).tocoo()
            np.add.at(stored[self._dense_width :], (cells.col, groups[cells.row]), cells.data)
        return self._from_stored(stored.T)

    @property
    def _is_small(self) -> bool:
        """A matrix is small if forming it once costs less than rotating each of its products."""
        return self.sparse is None and len(self) <= BLOCK_ROWS

    def _to_stored(self, coefficients: Floats) -> Floats:
        return coefficients if self.rotation is None else self.rotation @ coefficients

    def _from_stored(self, sums: Floats) -> Floats:
        return sums if self.rotation is None else sums @ self.rotation

    def _premultiplied(self, values: Any) -> Floats:
        if len(self._pieces) == 1:
            return np.asarray(values @ self.dense[0])
        products = [values @ piece for piece in self._pieces]
        return _joined([each if isinstance(each, np.ndarray) else each.toarray() for each in products])

    def columns_of(self, rows: slice | Integers, factors: Floats | None = None) -> Floats:
        """Return some rows of the dense pieces, each times its factor, as contiguous columns."""
        pieces = [_rows(piece, rows).T for piece in self.dense]
        if factors is None:
            return np.ascontiguousarray(pieces[0]) if len(pieces) == 1 else np.concatenate(pieces)
        scaled = np.empty((self._dense_width, len(factors)))
        start = 0
        for piece in pieces:
            np.multiply(piece, factors, out=scaled[start : start + len(piece)])
            start += len(piece)
        return scaled


def dense_first(is_sparse: Mask) -> Integers:
    """Return the place of each column when the sparse ones come last."""
    return is_sparse.argsort(kind="stable").argsort()


def least_squares(
    x: Regressors, y: Floats, weights: Floats, bread: Floats, instruments: Regressors | None = None
) -> tuple[Floats, Floats]:
    """Return the coefficients and residuals of weighted least squares, or of instrumental variables.

    `bread` is the inverse of instruments' diag(weights) x.
    """
    coefficients = np.zeros(x.width)
    residuals = y
    # A close fit is repeated on its residuals, which would otherwise be mostly rounding error.
    for _ in range(2):
        step = bread @ ((weights * residuals) @ (x if instruments is None else instruments))
        coefficients = coefficients + step
        residuals = residuals - x @ step
        if residuals @ residuals > 1e-6 * (y @ y):
            break
    return coefficients, residuals


def _rows(piece: Floats, rows: slice | Integers) -> Floats:
    return piece[rows] if isinstance(rows, slice) else piece.T.take(rows, axis=1).T


def _joined(products: list[Floats]) -> Floats:
    return products[0] if len(products) == 1 else np.concatenate(products, axis=-1)


def _scaled_sparse(matrix: "csr_array[Any]", factors: Floats | None) -> "csr_array[Any]":
    if factors is None:
        return matrix
    scaled = matrix.copy()
    scaled.data *= factors.repeat(np.diff(matrix.indptr))
    return scaled
