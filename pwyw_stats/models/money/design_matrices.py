"""Design matrices in which some columns can be replaced without copying the others."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.linalg.dummies import with_sparse_dummies
from pwyw_stats.linalg.regressors import Regressors, dense_first
from pwyw_stats.linalg.row_forms import row_forms
from pwyw_stats.models.formulas.design import Replacement

_Result = TypeVar("_Result")
_ALL = slice(None)
_UNCHANGED = Replacement.of(np.empty(0, dtype=np.intp), np.empty((1, 0)))


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """A matrix whose columns are at some `places` of the `stored` one, with a `replacement` for some of them.

    A `missing` row lacks some regressor, and holds any finite numbers. With 100,000 rows and a factor of 100
    levels, a copy for each level would make `margins` several times slower.
    """

    stored: Regressors
    places: Integers
    missing: Mask
    replacement: Replacement = _UNCHANGED

    @classmethod
    def of(cls, array: Floats) -> Self:
        """Wrap a matrix whose missing rows are all NaN. Those are overwritten, which saves a copy."""
        missing = np.asarray(np.isnan(array[:, :1]).any(axis=1))
        array[np.flatnonzero(missing)] = 0
        stored, is_sparse = with_sparse_dummies(array)
        return cls(stored, dense_first(is_sparse), missing)

    def __getitem__(self, rows: slice | Integers) -> Self:
        values = self.replacement.values
        replacement = self.replacement._replace(values=values[rows] if len(values) > 1 else values)
        return replace(self, stored=self.stored[rows], missing=self.missing[rows], replacement=replacement)

    @property
    def width(self) -> int:
        return len(self.places)

    def beside(self, other: Self) -> Self:
        """Return these columns followed by those of another matrix, without copying the dense ones."""
        stored, places = self.stored.stored_beside(other.stored)
        places = places[np.append(self.places, self.stored.width + other.places)]
        return replace(self, stored=stored, places=places, missing=self.missing | other.missing)

    def with_columns(self, replacement: Replacement) -> Self:
        """Return the matrix with some columns replaced. A row of NaN among the new values becomes missing."""
        missing = self.missing
        if (is_undefined := np.isnan(replacement.values[:, :1])).any():
            missing = missing | is_undefined[:, 0]
            replacement = replacement._replace(values=np.where(is_undefined, 0, replacement.values))
        return replace(self, missing=missing, replacement=replacement)

    def linear_index(self, coefficients: Floats) -> Floats:
        """Return the matrix times the coefficients, with NaN for a missing row."""
        of_kept_columns = np.zeros(self.stored.width)
        of_kept_columns[self.places] = coefficients
        of_kept_columns[self.places[self.replacement.positions]] = 0
        index = self.stored @ of_kept_columns
        index += self.replaced_index(coefficients)
        index[self.missing] = np.nan
        return index

    def replaced_index(self, coefficients: Floats) -> Floats:
        """Return the part of the linear index that comes from the replaced columns."""
        positions, values, sources, multipliers = self.replacement
        return np.asarray(
            values.dot(np.bincount(sources, multipliers * coefficients[positions], values.shape[1]))
        )

    def totals(self, weights: Floats) -> Floats:
        """Return the weighted sum of each column. A missing row must have no weight."""
        positions, values, sources, multipliers = self.replacement
        totals = (weights @ self.stored)[self.places]
        totals[positions] = _column_totals(values, weights)[sources] * multipliers
        return totals

    def total_change_from(self, before: Self, weights: Floats) -> Floats:
        """Return the weighted sum of each column's change, where both matrices replace the same columns."""
        new, old = self.replacement, before.replacement
        of_values = _column_totals(new.values - old.values, weights)[new.sources] * new.multipliers
        of_multipliers = _column_totals(old.values, weights)[old.sources] * (
            new.multipliers - old.multipliers
        )
        totals = np.zeros(self.width)
        totals[new.positions] = of_values + of_multipliers
        return totals

    def differs_from(self, before: Self) -> Mask:
        """Return which columns differ in any complete row, where both matrices replace the same columns."""
        new, old = self.replacement, before.replacement
        complete = ~(self.missing | before.missing)
        rows = complete if len(new.values) > 1 else complete.any(keepdims=True)

        def is_nonzero(values: Floats, multipliers: Floats) -> Mask:
            return np.asarray(((values.T != 0) & rows).any(axis=1)[new.sources] & (multipliers != 0))

        differs = np.zeros(self.width, dtype=bool)
        differs[new.positions] = np.where(
            new.multipliers == old.multipliers,
            is_nonzero(new.values - old.values, new.multipliers),
            is_nonzero(new.values, new.multipliers) | is_nonzero(old.values, old.multipliers),
        )
        return differs

    def columns(self, chosen: Mask) -> Floats:
        """Return a copy of the chosen columns, with finite numbers in the missing rows."""
        columns = self.observed(chosen)
        replacement = self.replacement.among(chosen)
        columns[:, replacement.positions] = replacement.formed()
        return columns

    def observed(self, chosen: Mask | Integers | slice = _ALL, rows: Integers | slice = _ALL) -> Floats:
        """Return a copy of some columns and rows as they were before any replacement."""
        places = self.places[chosen]
        dense = self.stored.dense_columns
        is_dense = places < len(dense)
        columns = np.zeros((len(self.missing[rows]), len(places)), order="F")
        for position in np.flatnonzero(is_dense):
            columns[:, position] = dense[places[position]][rows]
        if self.stored.sparse is not None and not is_dense.all():
            cells = self.stored.sparse[rows][:, places[~is_dense] - len(dense)].tocoo()
            columns[cells.row, np.flatnonzero(~is_dense)[cells.col]] = cells.data
        return columns

    def forms(self, matrix: Floats, other: Self) -> Floats:
        """Return each row times a matrix times that row of `other`. No columns may be replaced."""
        in_places = np.zeros((self.stored.width, other.stored.width))
        in_places[np.ix_(self.places, other.places)] = matrix
        return row_forms(self.stored, in_places, other.stored)


@dataclass(frozen=True, eq=False)
class DesignMatrices:
    """The design matrices of the selection equation (`z`) and of the outcome equation (`x`).

    If any columns are replaced, `original` holds the same rows as they were.
    """

    z: DesignMatrix
    x: DesignMatrix
    original: "DesignMatrices | None" = None
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, z: Floats, x: Floats) -> Self:
        return cls(DesignMatrix.of(z), DesignMatrix.of(x))

    def __getitem__(self, rows: slice | Integers) -> "DesignMatrices":
        return DesignMatrices(self.z[rows], self.x[rows])

    def __iter__(self) -> Iterator[DesignMatrix]:
        return iter((self.z, self.x))

    @cached_property
    def complete(self) -> Mask:
        """The rows that have every regressor of both equations."""
        return ~(self.z.missing | self.x.missing)

    def cached(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        """Compute a result for these matrices once, so that all levels and kinds of prediction share it.

        This halves the time of `margins` with 100,000 rows and a factor of 100 levels.
        """
        if key not in self._cache:
            self._cache[key] = compute()
        result: _Result = self._cache[key]
        return result


def weighted(weights: Floats, values: Floats | float) -> Floats:
    """Multiply values by weights, with zero where the weight is zero, even if the value is NaN."""
    with np.errstate(invalid="ignore"):
        products = weights * values
    if np.isnan(products).any():
        products[weights == 0] = 0
    return products


def _column_totals(values: Floats, weights: Floats) -> Floats:
    return weights @ values if len(values) > 1 else weights.sum() * values[0]
