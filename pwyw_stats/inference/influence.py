"""Influence functions: each row's first-order effect on the estimates."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from pwyw_stats.inference.scores import ScoreBlock, outer_product_sum
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.linalg.row_forms import squared_lengths

_LONGEST_SCORES = 50


class Influence(NamedTuple):
    """An estimator's scores, and the matrix that turns their sum into a change in the estimates.

    `loadings` has a row for each estimate, and a column for each of the scores. For maximum likelihood it is
    the inverse of the information matrix.
    """

    scores: Sequence[ScoreBlock]
    loadings: Floats

    @classmethod
    def of_likelihood(cls, scores: Sequence[tuple[slice, ScoreBlock]], bread: Floats) -> "Influence":
        """Build it from `likelihood.scores`, where `bread` turns their sum into a change in the estimates."""
        return cls([block for _, block in scores], np.hstack([bread[:, span] for span, _ in scores]))

    def embedded(self, is_fitted: Mask, rows: Integers | None = None) -> "Influence":
        """Return the influence in a larger model, of which only some parameters and `rows` were fitted."""
        loadings = np.zeros((len(is_fitted), self.loadings.shape[1]))
        loadings[is_fitted] = self.loadings
        if rows is None:
            return Influence(self.scores, loadings)
        # Blocks that shared an array of rows must still share one.
        mapped = {id(block.rows): rows if block.rows is None else rows[block.rows] for block in self.scores}
        return Influence([block._replace(rows=mapped[id(block.rows)]) for block in self.scores], loadings)

    def axes(self) -> tuple[Floats, Floats]:
        """Return a map to the combinations of the scores that move an estimate, and their loadings."""
        sizes = np.sqrt(outer_product_sum(self.scores).diagonal())
        sizes[sizes == 0] = 1
        loadings = self.loadings * sizes
        with np.errstate(invalid="ignore"):
            directions = np.nan_to_num(loadings / np.linalg.norm(loadings, axis=1, keepdims=True))
        axes = orth(directions.T, rcond=1e-11)
        return axes / sizes[:, None], loadings @ axes

    def of_rows(self, rows: Integers, parameters: Sequence[int]) -> Floats:
        """Return the effect of each of these rows on each of these parameters."""
        effects = np.zeros((len(rows), len(parameters)))
        for (regressors, factors, members), loadings in self._blocks():
            if members is None:
                members = np.arange(len(factors))
            places = members.searchsorted(rows)
            is_member = members.searchsorted(rows, side="right") > places
            indices = places[is_member]
            effects[is_member] += (regressors[indices] @ loadings[parameters].T) * factors[indices, None]
        return effects

    def of_all_rows(self, n_rows: int, parameters: Sequence[int]) -> Floats:
        """Return `of_rows` for the whole sample, without copying the regressors."""
        effects = np.zeros((len(parameters), n_rows))
        for (regressors, factors, members), loadings in self._blocks():
            for total, loading in zip(effects, loadings[parameters], strict=True):
                total[slice(None) if members is None else members] += (regressors @ loading) * factors
        return effects.T

    def largest(self) -> Integers:
        """Return the rows with the longest scores, which include any row that dominates an estimate."""
        rows = []
        for regressors, factors, members in self.scores:
            sizes = squared_lengths(regressors, np.eye(regressors.width)) * factors**2
            indices = np.arange(len(sizes))
            if len(sizes) > _LONGEST_SCORES:
                indices = np.argpartition(sizes, -_LONGEST_SCORES)[-_LONGEST_SCORES:]
            rows.append(indices if members is None else members[indices])
        return np.unique(np.concatenate(rows))

    def _blocks(self) -> Iterator[tuple[ScoreBlock, Floats]]:
        ends = np.cumsum([block.regressors.width for block in self.scores])
        return zip(self.scores, np.split(self.loadings, ends[:-1], axis=1), strict=True)
