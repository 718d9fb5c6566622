"""Which rows are in a sample, why the others are not, and the sampling design of those that are."""

from collections.abc import Iterable
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from pwyw_stats.errors import NotEstimableError, OptionError
from pwyw_stats.inference.sampling import FEWEST_CLUSTERS, SamplingDesign
from pwyw_stats.linalg.arrays import Mask
from pwyw_stats.messages import listing
from pwyw_stats.models.design_columns import DesignColumns, DesignData, refuse_rows, require_frame
from pwyw_stats.models.formulas.columns import Columns, is_missing, take_columns
from pwyw_stats.models.samples.codes import Content, RealColumns, real_columns, refuse_codes
from pwyw_stats.phrases import Phrase, joined


class SampleBuilder:
    """The rows that are still `used`. A row that leaves is counted in `dropped`, under its first reason."""

    def __init__(self, index: "pd.Index[Any]", design_data: DesignData, real: RealColumns) -> None:
        self.index = index
        self.used: Mask = np.ones(len(index), dtype=bool)
        self.dropped: list[tuple[str, int]] = []
        self.design_columns = design_data.names
        self._design_data = design_data
        self._weights = design_data.weights
        self._real = real

    @classmethod
    def from_frame(cls, data: pd.DataFrame, design: DesignColumns, **groups: str | None) -> Self:
        """Start with the rows that have a place in the design, and a value in each column of `groups`."""
        require_frame(data)
        require_names(**groups)
        for fault in design.faults():
            raise OptionError(fault)
        builder = cls(data.index, DesignData.from_frame(data, design), real_columns(data))
        for name in groups.values():
            if name is not None:
                builder.require(take_columns(data, [name], ()))
        builder.require_design()
        return builder

    def drop(self, rows: Mask, reason: str) -> None:
        if count := int((rows & self.used).sum()):
            self.dropped.append((reason, count))
            self.used = self.used & ~rows

    def require(self, columns: Columns) -> None:
        """Drop the rows in which any of these columns is missing."""
        self.used = keep_complete(self.used, columns, self.dropped)

    def require_design(self) -> None:
        """Drop the rows that lack a cluster, a stratum, or a weight above zero."""
        names = self.design_columns
        weights = {names.weights: self._weights} if names.weights else {}
        self.require(weights | self._design_data.labels)
        is_faulty = self.used & ((self._weights < 0) | np.isinf(self._weights))
        refuse_rows(is_faulty, self.index, f"The weight {names.weights} is negative or infinite")
        self.drop(self._weights == 0, Phrase("a weight of zero"))

    def refuse_codes(self, columns: Columns, rows: Mask | bool = True, content: Content = "any") -> None:
        """Raise an error if a column holds a code for no answer in any of these rows that is used."""
        refuse_codes(columns, self.used & rows, self.index, self._real, content)

    def not_estimable(self, fault: str) -> NotEstimableError:
        """Return an error that states the fault, and then which rows were dropped."""
        return NotEstimableError(joined([fault, *dropped_sentences(self.dropped)]))

    def design(self) -> SamplingDesign:
        """Return the design of the rows that are used, provided that it can give standard errors."""
        if not self.used.any():
            raise self.not_estimable(Phrase("No row can be used."))
        design = self.design_of_all_rows(self.used).subset(self.used)
        n_clusters = min(way.n_clusters for way in design.ways)
        if 0 < n_clusters < FEWEST_CLUSTERS:
            raise self.not_estimable(
                Phrase(
                    "Clustered standard errors need at least {minimum} clusters, but {column} has only "
                    "{number}.",
                    minimum=FEWEST_CLUSTERS,
                    column=listing(self.design_columns.clusters, alternatives=True),
                    number=n_clusters,
                )
            )
        return design

    def design_of_all_rows(self, eligible: Mask) -> SamplingDesign:
        """Return a design with an entry for every row read, in which only `eligible` rows have weight.

        The weights have a mean of one among the rows that are used.
        """
        weights = np.where(eligible, self._weights / self._weights[self.used].mean(), 0)
        return self._design_data.design(weights, eligible)


def keep_complete(rows: Mask, columns: Columns, reasons: list[tuple[str, int]]) -> Mask:
    """Return those of `rows` that have a value in every column, and count the others in `reasons`."""
    gaps = {name: rows & is_missing(column) for name, column in columns.items()}
    gaps = {name: is_gap for name, is_gap in gaps.items() if is_gap.any()}
    is_incomplete = reduce(np.logical_or, gaps.values(), np.zeros_like(rows))
    if gaps:
        reason = Phrase("missing {columns}", columns=listing(gaps, alternatives=True))
        reasons.append((reason, int(np.count_nonzero(is_incomplete))))
    return np.asarray(rows & ~is_incomplete)


def dropped_sentences(dropped: Iterable[tuple[str, int]]) -> list[str]:
    return [
        Phrase("1 row was dropped ({reason}).", reason=reason)
        if count == 1
        else Phrase("{number:,} rows were dropped ({reason}).", number=count, reason=reason)
        for reason, count in dropped
    ]


def require_names(**options: object) -> None:
    """Raise an error unless each option is the name of a column, or None."""
    for option, name in options.items():
        if not isinstance(name, str | None):
            raise OptionError(f"{option} must be the name of one column, not {type(name).__name__}.")
