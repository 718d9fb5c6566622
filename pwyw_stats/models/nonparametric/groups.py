"""The groups that a column defines, such as the arms of an experiment."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pwyw_stats.errors import DataError, OptionError
from pwyw_stats.inference.grouping import selection
from pwyw_stats.linalg.arrays import Integers, Mask
from pwyw_stats.messages import listing
from pwyw_stats.models.formulas.columns import as_column, find_column

MOST_GROUPS = 50


class Groups(NamedTuple):
    """The `labels` of a column in their order, and the position of each row's label among them.

    Groups that cross several `factors` have text labels, and their `cells` give the level of each factor.
    """

    name: str | None
    labels: tuple[Any, ...]
    codes: Integers
    factors: tuple[str, ...] = ()
    cells: tuple[tuple[Any, ...], ...] = ()

    @classmethod
    def read(cls, data: pd.DataFrame, name: str | Sequence[str] | None, rows: Mask) -> Self:
        """Group these rows by a column, or by several. Without a column, they form one group."""
        if name is None:
            return cls(None, (None,), np.zeros(np.count_nonzero(rows), np.intp))
        if not isinstance(name, str):
            return cls._crossed(data, tuple(name), rows) if name[1:] else cls.read(data, name[0], rows)
        column = as_column(find_column(data, name), False)[selection(rows)]
        codes, values = pd.factorize(column, sort=True, size_hint=MOST_GROUPS)
        if len(values) > MOST_GROUPS:
            raise DataError(
                f"{name} has {len(values):,} values, but at most {MOST_GROUPS} groups are allowed. "
                "Recode it into fewer categories."
            )
        labels = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values.tolist()]
        return cls(name, tuple(labels), codes)

    @classmethod
    def _crossed(cls, data: pd.DataFrame, factors: tuple[str, ...], rows: Mask) -> Self:
        """Form a group for each combination of levels that occurs."""
        columns = [cls.read(data, factor, rows) for factor in factors]
        shape = [len(column.labels) for column in columns]
        combined = np.ravel_multi_index([column.codes for column in columns], shape)
        codes, present = pd.factorize(combined, sort=True, size_hint=MOST_GROUPS)
        name = " × ".join(factors)
        if len(present) > MOST_GROUPS:
            raise DataError(
                f"{name} has {len(present):,} combinations, but at most {MOST_GROUPS} are allowed."
            )
        cells = tuple(
            tuple(column.labels[code] for column, code in zip(columns, cell, strict=True))
            for cell in np.transpose(np.unravel_index(present, shape))
        )
        return cls(name, tuple(cell_label(factors, cell) for cell in cells), codes, factors, cells)

    def position(self, reference: object) -> int:
        """Return the position of the reference group, which is the first unless one is named.

        A cell is named by its label, or by its levels in a list or a dict.
        """
        if reference is None:
            return 0
        if isinstance(reference, Mapping) and set(reference) == set(self.factors):
            reference = [reference[factor] for factor in self.factors]
        if isinstance(reference, list | tuple) and tuple(reference) in self.cells:
            return self.cells.index(tuple(reference))
        if not np.isscalar(reference) or reference not in self.labels:
            labels = listing(map(repr, self.labels))
            raise OptionError(f"reference={reference!r} is not in {self.name}, which holds {labels}.")
        return self.labels.index(reference)

    def named(self, position: int) -> str:
        label = self.labels[position]
        return f"({label})" if self.factors else f"{self.name} = {label!r}"


def cell_label(factors: Sequence[str], levels: Sequence[Any]) -> str:
    """Return the label of a cell of a factorial design, such as "price=5, frame=gain"."""
    return ", ".join(f"{factor}={level}" for factor, level in zip(factors, levels, strict=True))
