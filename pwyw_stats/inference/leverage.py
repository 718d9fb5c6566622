"""Degrees of freedom of regression coefficients, from the leverage of each sampling unit."""

import numpy as np

from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, row_blocks
from pwyw_stats.linalg.orthonormal import Basis
from pwyw_stats.linalg.row_forms import squared_lengths
from pwyw_stats.threads import in_threads

FULL_LEVERAGE = 1 - 1e-7
_MOST_CELLS = 400_000
_MOST_PASSES = 16


class Leverage:
    """How much a weighted regression on a `basis` depends on each unit of the design."""

    def __init__(self, basis: Basis, design: SamplingDesign) -> None:
        self._design = design
        weights = design.weights
        whitening = np.linalg.inv(np.linalg.cholesky(basis.gram(weights))).T
        self._columns = basis.regressors.times(whitening)
        self._to_terms = basis.to_terms @ whitening

        # A direction in which one unit has all the leverage leaves no residual to estimate its variance.
        leverage = squared_lengths(basis.regressors, whitening) * weights
        directions = [np.empty((0, len(whitening)))]
        for way in design.ways:
            for unit in np.flatnonzero(np.bincount(way.units, leverage) > FULL_LEVERAGE):
                rows = np.flatnonzero(way.units == unit)
                condensed = self._columns[rows].condensed(weights[rows])
                _, sizes, axes = np.linalg.svd(condensed, full_matrices=False)
                directions.append(axes[sizes**2 > FULL_LEVERAGE])
        self._single_unit_directions = np.concatenate(directions)

    def degrees_of_freedom(self, contrasts: Floats | None = None) -> Floats:
        """Return those of each coefficient or each contrast, and NaN where a single unit determines it."""
        directions = self._to_terms
        if contrasts is not None:
            # The effect of one level of a large factor depends on few terms.
            terms = contrasts.any(axis=0)
            directions = contrasts[:, terms] @ directions[terms]
        lengths = np.linalg.norm(directions, axis=1)
        df = np.full(len(directions), np.inf)
        is_nonzero = lengths > 0
        if not is_nonzero.any():
            return df
        directions = directions[is_nonzero] / lengths[is_nonzero, None]
        effective = self._effective(directions)
        overlap = np.linalg.norm(directions @ self._single_unit_directions.T, axis=1)
        df[is_nonzero] = np.where(overlap > 1e-6, np.nan, effective)
        return df

    def _effective(self, directions: Floats) -> Floats:
        """Return the degrees of freedom in each direction. A few at a time limit the memory."""
        weights = self._design.weights
        size = max(_MOST_CELLS // len(weights), self._columns.width // _MOST_PASSES, 1)

        def of_some(some: slice) -> Floats:
            loadings = self._columns @ directions[some].T
            loadings *= weights[:, None]
            return self._design.degrees_of_freedom(loadings)

        return np.concatenate(in_threads(of_some, row_blocks(len(directions), size), len(weights)))
