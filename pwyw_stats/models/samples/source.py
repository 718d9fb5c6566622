"""Everything that a fit reads from the user's data, for every row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pwyw_stats.errors import DataError
from pwyw_stats.estimation.arrays import Floats
from pwyw_stats.models.formulas.columns import Columns, as_numbers
from pwyw_stats.models.formulas.formula import Formula


@dataclass(frozen=True, eq=False)
class EquationData:
    """A formula and the columns of its two sides.

    `matrix` is the design matrix of every row, if the regressors are stored as views of it.
    """

    formula: Formula
    response: Columns
    regressors: Columns
    matrix: Floats | None = None


@dataclass(frozen=True, eq=False)
class Source:
    """`clusters` are codes, NaN where missing."""

    selection: EquationData
    outcome: EquationData
    index: "pd.Index[Any]"
    synthetic: bool
    weights: Floats | None = None
    clusters: Floats | None = None

    @property
    def regressors(self) -> Columns:
        """Of both equations, those of the selection first."""
        return {**self.selection.regressors, **self.outcome.regressors, **self.selection.regressors}


def with_sampling(source: Source, weights: ArrayLike | None, clusters: ArrayLike | None) -> Source:
    """Add sampling weights and cluster labels, each one per row."""
    for name, values in (("weights", weights), ("cluster", clusters)):
        if values is not None and np.shape(values) != (len(source.index),):
            raise DataError(
                f"{name} needs one value per person ({len(source.index):,}), but has shape "
                f"{np.shape(values)}."
            )
    if weights is not None:
        source = replace(source, weights=as_numbers(weights, "The weights").copy())
    if clusters is not None:
        labels = pd.Series(np.asarray(clusters))
        codes = pd.factorize(labels.mask(labels.isin([""])), sort=True)[0]
        source = replace(source, clusters=np.where(codes < 0, np.nan, codes))
    return source
