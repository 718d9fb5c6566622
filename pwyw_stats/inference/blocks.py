"""The sampling error of an experiment whose arms were assigned within blocks."""

import numpy as np

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.inference.grouping import Grouping, crossed, first_rows, group_totals
from pwyw_stats.inference.leverage import FULL_LEVERAGE
from pwyw_stats.inference.sampling import SamplingDesign, degrees_of_freedom_of
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.phrases import Phrase

_MOST_LEVERAGE = 0.99


class BlockedSample:
    """The `rows` of a blocked experiment that enter an estimate, and the `leverage` that covariates add.

    A cell is one arm of one block, and a piece is the part of a sampling unit that lies in one cell.
    A block is large if each of its cells has two or more pieces. Its variance is then Neyman's,
    from the spread within cells. A small block, such as a matched pair, is one unit of its own, and the
    variance comes from the spread between blocks. Pashley and Miratrix (2021) discuss both.
    """

    def __init__(
        self,
        design: SamplingDesign,
        blocks: Integers,
        arms: Integers,
        rows: slice | Integers = slice(None),
        leverage: Floats | float = 0,
    ) -> None:
        self._design = design
        self._covariate_leverage = leverage
        cells = blocks[rows] * (arms.max() + 1) + arms[rows]
        self._pieces = pieces = Grouping(crossed(design.units[rows], cells))
        self._cells = pieces.first(cells)
        piece_blocks = pieces.first(blocks[rows])
        is_small = np.bincount(piece_blocks, np.bincount(self._cells)[self._cells] == 1) > 0
        self._is_large = ~is_small[piece_blocks]
        # Each row carries its own influence, except that a small block's first row carries all of it.
        self._carriers = np.arange(len(blocks))[rows]
        self._in_small = np.flatnonzero(pieces.spread(~self._is_large))
        if is_small.any():
            self._carriers[self._in_small] = first_rows(blocks)[blocks[rows][self._in_small]]
        self._units = design.units[pieces.first(self._carriers)]
        self._small_leverage = self._leverage_of_blocks(design.weights[rows], piece_blocks)

    def inflation(self, loadings: Floats) -> Floats:
        """Return the factor that makes up for the variance that each row's residual lacks, as in CR2."""
        sizes = self._pieces.totals(np.abs(loadings))
        variances = self._pieces.totals(loadings**2)
        share = _ratio(sizes, group_totals(sizes, self._cells))
        share_of_variance = _ratio(variances, group_totals(variances, self._cells))
        in_cell = 2 * share - _ratio(share**2, share_of_variance)
        remaining = self._pieces.spread(1 - in_cell) * (1 - self._covariate_leverage)
        remaining[self._in_small] = 1 - self._small_leverage
        return np.asarray(1 / remaining.clip(1 - _MOST_LEVERAGE, 1))

    def influence(self, scores: Floats, loadings: Floats, inflation: Floats) -> Floats:
        """Turn the scores of the `rows` into an influence on all rows, whose covariance allows for blocks.

        A row's score responds to the mean of its cell in proportion to its loading.
        """
        sizes = np.abs(loadings)
        cell_scores = group_totals(self._pieces.totals(scores), self._cells)
        cell_sizes = group_totals(self._pieces.totals(sizes), self._cells)
        means = _ratio(cell_scores, cell_sizes) * self._is_large
        scaled = (scores - sizes * self._pieces.spread(means)) * np.sqrt(inflation)
        if self._design.is_clustered and self._design.has_jackknife:
            # The leverage takes the place of the design's own small-sample factor.
            scaled *= np.sqrt(1 - 1 / self._design.n_clusters)
        return np.asarray(np.bincount(self._carriers, scaled, len(self._design.weights)), float)

    def degrees_of_freedom(self, loadings: Floats, inflation: Floats) -> float:
        """Return Satterthwaite's degrees of freedom for an estimate that weights the rows by `loadings`."""
        squares = loadings**2
        variances = np.bincount(self._units, self._pieces.totals(squares))
        inflated = np.bincount(self._units, self._pieces.totals(squares * inflation))
        return float(degrees_of_freedom_of(variances.sum() ** 2 / (variances @ inflated) + 1))

    def _leverage_of_blocks(self, row_weights: Floats, blocks: Integers) -> Floats:
        """Return the leverage of each row's small block: for pairs, that in a regression of differences."""
        weights = self._pieces.totals(row_weights)
        block_weights = group_totals(weights, blocks)
        # A block with answers from one arm says nothing about an effect.
        compared = weights * (group_totals(weights, self._cells) < block_weights)
        share = group_totals(compared, self._units) / compared.sum()
        if share.max() > FULL_LEVERAGE:
            raise NotEstimableError(Phrase("One block determines an effect, so it has no standard error."))
        others = np.maximum(1 - weights / block_weights, 0.5)
        of_covariates = self._pieces.totals(row_weights * self._covariate_leverage) / block_weights / others
        leverage = share + group_totals(of_covariates, blocks)
        return np.asarray(leverage[self._pieces.codes[self._in_small]])


def _ratio(numerators: Floats, denominators: Floats) -> Floats:
    """Divide, where zero over zero is zero."""
    return numerators / np.where(denominators, denominators, 1)
