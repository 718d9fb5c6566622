"""Who was assigned to which arm, in which block, and how much each person weighs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from pwyw_stats.estimation.nonparametric.imputation import imputed
from pwyw_stats.inference.grouping import crossed, is_nested, selection
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Integers

InferenceChoice: TypeAlias = Literal["reliable", "permutation", "wald"]


@dataclass(frozen=True, eq=False)
class Randomization:
    """Each person's arm, covariates and block. `arms` are positions in `names`, whose first is the reference.

    `blocks` has codes from zero, and is made of the columns `block_names`. `cautions` are about the blocks.
    """

    names: tuple[str, ...]
    arms: Integers
    design: SamplingDesign
    covariates: Floats
    covariate_names: tuple[str, ...] = ()
    blocks: Integers | None = None
    block_names: tuple[str, ...] = ()
    inference: InferenceChoice = "wald"
    seed: int = 0
    blocks_are_covariates: bool = False
    cautions: tuple[str, ...] = ()

    @cached_property
    def weights(self) -> Floats:
        """The sampling weights over the chance of each person's arm in their block."""
        return self.balancing_weights(slice(None))

    def balancing_weights(self, rows: slice | Integers) -> Floats:
        """Return weights for these rows, under which each arm of a block weighs as much as the block."""
        weights = self.design.weights[rows]
        if self.blocks is None:
            return weights
        n_arms = len(self.names)
        cells = self.blocks[rows] * n_arms + self.arms[rows]
        totals = np.bincount(cells, weights, (self.blocks.max() + 1) * n_arms).reshape(-1, n_arms)
        factors = totals.sum(axis=1, keepdims=True) / np.where(totals, totals, 1)
        return np.asarray(weights * factors.take(cells))

    def means(self, y: Floats) -> Floats:
        """Return the weighted mean of `y` in each arm, without covariates."""
        rows = selection(~np.isnan(y))
        return self.means_among(rows, y[rows])

    def means_among(self, rows: slice | Integers, y: Floats) -> Floats:
        """Return the `means` of an outcome that has a value for each of these rows."""
        arms, weights = self.arms[rows], self.weights[rows]
        totals = np.bincount(arms, weights, len(self.names))
        sums = np.bincount(arms, weights * y, len(self.names))
        return sums / np.where(totals, totals, np.nan)

    def within_arm_sd(self, y: Floats) -> float:
        """Return the standard deviation of `y` within arms."""
        rows = selection(~np.isnan(y))
        deviations = y[rows] - self.means(y).take(self.arms[rows])
        return float(np.sqrt(np.average(deviations**2, weights=self.weights[rows])))

    def revenue(self, joins: Floats, paid: Floats) -> Floats:
        """Return the revenue from each person, where `joins` is 1, 0 or NaN.

        A participant's missing amount is predicted within their arm, from the covariates and the block.
        Revenue is unknown for a whole arm if none of its participants gave an amount.
        """
        participates = joins == 1
        revenue = np.where(participates, paid, joins)
        for arm in np.unique(self.arms[participates & np.isnan(paid)]):
            rows = participates & (self.arms == arm)
            if np.isnan(paid[rows]).all():
                revenue[self.arms == arm] = np.nan
            else:
                blocks = self.block_codes[rows]
                revenue[rows] = imputed(paid[rows], self.covariates[rows], blocks, self.weights[rows])
        return revenue

    @cached_property
    def units(self) -> Integers:
        """What was assigned to an arm: the cluster if each lies in one arm, and otherwise the row."""
        clusters = self.design.units
        is_split = self.design.is_clustered and not is_nested(clusters, self.arms)
        return np.arange(len(clusters)) if is_split else clusters

    @cached_property
    def units_in_blocks(self) -> Integers:
        """The part of each of the `units` that lies in one block."""
        return self.units if self.blocks is None else crossed(self.units, self.blocks)

    @cached_property
    def block_codes(self) -> Integers:
        """The `blocks`, or else a single block."""
        return np.zeros(len(self.arms), np.intp) if self.blocks is None else self.blocks
