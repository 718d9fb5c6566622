"""The right side of a formula as a matrix, for the rows that it was fitted on or for new ones.

patsy decides how each term is coded and named, from one stand-in row. The columns are filled here, because
patsy takes four to six times as long, which would slow a two-step fit of a million rows by over a tenth.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from pwyw_stats.errors import DataError, FormulaError, NotEstimableError
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.messages import listing
from pwyw_stats.models.formulas.columns import (
    Column,
    Columns,
    as_column,
    complete_rows,
    distinct_values,
    find_column,
)
from pwyw_stats.models.formulas.factors import Factor, formula_errors
from pwyw_stats.models.formulas.formula import Formula
from pwyw_stats.models.formulas.precision import column_as_entered
from pwyw_stats.phrases import Phrase

MOST_COLUMNS = 1_000
MOST_CELLS = 200_000_000
# The parts of each factor of a term: the positions of a number's columns, or a row for each coding of levels.
_Choices: TypeAlias = dict[Factor, range | Floats]


class _MatrixColumn(NamedTuple):
    """A column of the design matrix, which is the product of one part of each of some factors.

    The part of a numerical factor is the position of one of its columns. That of a categorical factor is
    an array with a value for each level, and then NaN for an unknown level.
    """

    name: str
    parts: dict[Factor, int | Floats]

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(name for factor in self.parts for name in factor.expression.columns)


class Replacement(NamedTuple):
    """New columns for some `positions` of a matrix. Each is its `source` among the `values`, times a number.

    `values` has a row for each person, or one row for all. With everyone at one level, a number times a
    factor thus takes one column of values, however many levels there are.
    """

    positions: Integers
    values: Floats
    sources: Integers
    multipliers: Floats

    @classmethod
    def of(cls, positions: Integers, values: Floats) -> "Replacement":
        """Wrap columns that are given in full."""
        return cls(positions, values, np.arange(len(positions)), np.ones(len(positions)))

    def formed(self) -> Floats:
        return self.values[:, self.sources] * self.multipliers

    def among(self, chosen: Mask) -> "Replacement":
        """Return the replacement in a matrix that has only the chosen columns."""
        kept = chosen[self.positions]
        needed, sources = np.unique(self.sources[kept], return_inverse=True)
        positions = chosen.cumsum()[self.positions[kept]] - 1
        return Replacement(positions, self.values[:, needed], sources, self.multipliers[kept])


@dataclass(frozen=True, eq=False)
class FormulaDesign:
    """A formula, with the complete `training` rows that fix its levels, centres and knots.

    A column that the formula uses only as it stands needs just one row there.
    """

    formula: Formula
    training: Columns

    @classmethod
    def fitted(cls, formula: Formula, columns: Columns, rows: Mask) -> tuple["FormulaDesign", Floats]:
        """Return the design of some complete rows, and their matrix. Neither is a view of `columns`."""
        training: dict[str, Column] = dict.fromkeys(formula.columns, np.ones(1))
        positions = np.flatnonzero(rows)
        for expression in formula.factors.values():
            for name in expression.columns:
                if not (expression.is_column and isinstance(columns[name], np.ndarray)):
                    training[name] = columns[name].take(positions)
        design = cls(formula, training)
        return design, design.matrix(columns, rows)

    def __getstate__(self) -> dict[str, object]:
        # patsy's transforms do not pickle; they are rebuilt from these two on demand.
        return {"formula": self.formula, "training": self.training}

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return tuple(column.name for column in self._layout)

    @cached_property
    def columns_by_term(self) -> tuple[tuple[str, ...], ...]:
        """The data columns that each matrix column depends on."""
        return tuple(column.reads for column in self._layout)

    @cached_property
    def reference_levels(self) -> dict[str, object]:
        """The level that has no dummy, for each data column that is coded as dummies."""
        return {
            factor.expression.columns[0]: factor.levels[position]
            for subterm in self._subterms
            for (factor,), contrast in subterm.contrast_matrices.items()
            if factor.expression.is_column or factor.expression.uses[0].role == "category"
            for position in np.flatnonzero(~contrast.matrix.any(axis=1))[:1]
        }

    def matrix(self, columns: Columns, rows: Mask) -> Floats:
        """Return the matrix of some complete rows. An unknown level gives NaN."""
        positions = np.flatnonzero(rows)
        return self._build(self._layout, columns, len(positions), None if rows.all() else positions)

    def matrix_where_complete(self, columns: Columns, n_rows: int) -> Floats:
        """Return the matrix, with a row of NaN for a missing value, an unknown level or an undefined term."""
        return self._build_where_complete(self._layout, columns, n_rows)

    def touched(self, names: Collection[str], columns: Columns) -> Replacement:
        """Return the matrix columns that read any of `names`. A data column of one row holds for everyone.

        Only the data columns that they read are used, and a row is NaN where those give no value.
        """
        layout: list[_MatrixColumn] = []
        is_touched = np.zeros(len(self.terms), dtype=bool)
        sources = np.zeros(len(self.terms), dtype=np.intp)
        multipliers = np.ones(len(self.terms))
        span = slice(0)
        for choices in self._choices:
            span = slice(span.stop, span.stop + math.prod(map(len, choices.values())))
            if any(name in names for factor in choices for name in factor.expression.columns):
                varying, own_sources, multipliers[span] = _without_constants(choices, columns)
                is_touched[span] = True
                sources[span] = len(layout) + own_sources
                layout += [_MatrixColumn("", parts) for parts in _parts_by_column(varying)]
        needed = {name: columns[name] for column in layout for name in column.reads}
        n_rows = max(map(len, needed.values()), default=1)
        needed = {name: repeated(column, n_rows) for name, column in needed.items()}
        values = self._build_where_complete(layout, needed, n_rows)
        if not np.isfinite(multipliers).all():
            values[:], multipliers[:] = np.nan, 1
        return Replacement(np.flatnonzero(is_touched), values, sources[is_touched], multipliers[is_touched])

    def columns_of(self, new: pd.DataFrame) -> Columns:
        """Convert new data to columns of the same kinds as those that were fitted."""
        return {name: self.column_like(find_column(new, name), name) for name in self.training}

    def column_like(self, series: "pd.Series[Any]", name: str) -> Column:
        """Convert a series to the kind of the fitted column `name`, and refuse unknown levels."""
        fitted = self.training[name]
        series = column_as_entered(series)
        if isinstance(fitted, np.ndarray):
            column = as_column(series.astype(float) if series.dtype == bool else series, as_quantity=True)
            if not isinstance(column, np.ndarray):
                raise DataError(f"{name} was numeric when the model was fitted, but is not in the new data.")
            if name in self.formula.quantities:
                return column
        known = distinct_values(fitted)
        codes, distinct = pd.factorize(series)
        values = [value.strip() if isinstance(value, str) else value for value in distinct.tolist()]
        if unseen := [value for value in values if value not in known]:
            raise DataError(
                f"{name} is {listing(map(repr, unseen))} in the new data, but the model knows "
                f"only {listing(map(repr, known))}."
            )
        if isinstance(fitted, np.ndarray):
            return column
        positions = np.array([*(fitted.categories.tolist().index(value) for value in values), -1])
        return pd.Categorical.from_codes(positions[codes], dtype=fitted.dtype)

    @cached_property
    def _info(self) -> patsy.DesignInfo:
        return _design_info(self.formula, self.training)

    @property
    def _subterms(self) -> list[patsy.SubtermInfo]:
        return [subterm for subterms in self._info.term_codings.values() for subterm in subterms]

    @cached_property
    def _choices(self) -> list[_Choices]:
        return list(map(_choices_of, self._subterms))

    @cached_property
    def _layout(self) -> list[_MatrixColumn]:
        parts = [each for choices in self._choices for each in _parts_by_column(choices)]
        return list(map(_MatrixColumn, self._info.column_names, parts))

    def _build_where_complete(self, layout: Sequence[_MatrixColumn], columns: Columns, n_rows: int) -> Floats:
        complete, incomplete_names = complete_rows(columns, n_rows)
        if not complete.any():
            return np.full((n_rows, len(layout)), np.nan, order="F")
        # A spline cannot take a missing value, so a complete row stands in.
        if incomplete_names:
            stand_ins = np.where(complete, np.arange(n_rows), complete.argmax())
            columns = {**columns, **{name: columns[name].take(stand_ins) for name in incomplete_names}}
        matrix = self._build(layout, columns, n_rows)
        matrix[~(complete & np.isfinite(matrix).all(axis=1))] = np.nan
        return matrix

    def _build(
        self, layout: Sequence[_MatrixColumn], columns: Columns, n_rows: int, rows: Integers | None = None
    ) -> Floats:
        if n_rows * len(layout) > MOST_CELLS:
            raise FormulaError(
                f"{self.formula.text!r} has {len(layout):,} columns; for {n_rows:,} rows the limit is "
                f"{MOST_CELLS // n_rows:,}. Merge levels, or leave terms out."
            )

        def evaluated(factor: Factor) -> Floats | Integers:
            names = factor.expression.columns
            return factor(columns if rows is None else {name: columns[name].take(rows) for name in names})

        values: dict[Factor, Any] = {}
        matrix = np.empty((n_rows, len(layout)), order="F")
        for position, column in enumerate(layout):
            # Only the factors of one term are held at a time, so that the data is not in memory twice.
            values = {each: values[each] if each in values else evaluated(each) for each in column.parts}
            parts = [
                values[factor][:, part] if isinstance(part, int) else part.take(values[factor])
                for factor, part in column.parts.items()
            ]
            # Callers find the rows with a non-finite value and name them.
            with np.errstate(all="ignore"):
                matrix[:, position] = reduce(np.multiply, parts) if parts else 1
        return matrix


class _StandIn(NamedTuple):
    """A factor in patsy's factor protocol, which evaluates to a single row of the right shape."""

    factor: Factor

    @property
    def origin(self) -> None:
        return None

    def name(self) -> str:
        return self.factor.expression.code

    def memorize_passes_needed(self, *_: object) -> int:
        return 0

    def eval(self, *_: object) -> Any:
        levels = self.factor.levels
        if not levels:
            return np.zeros((1, self.factor.width))
        return patsy.builtins.C(pd.Categorical(levels[:1], levels), self.factor.contrast, levels)


def _design_info(formula: Formula, training: Columns) -> patsy.DesignInfo:
    """Let patsy code and name the terms, unless they would have too many columns."""
    factors = {code: Factor(expression, training) for code, expression in formula.factors.items()}
    for code, factor in factors.items():
        if len(factor.levels) == 1:
            raise NotEstimableError(
                Phrase(
                    "{term} does not vary among the rows used in {formula!r}.",
                    term=code,
                    formula=formula.text,
                )
            )
    terms = [[factors[expression.code] for expression in term] for term in formula.terms]
    # Columns are counted first, since patsy builds a square matrix for each category and names every column.
    cells = [math.prod(len(factor.levels) or factor.width for factor in term) for term in terms]
    fewest = sum(math.prod(len(factor.levels[1:]) or factor.width for factor in term) for term in terms)
    _require_few_columns(formula, max([fewest, *cells]))
    patsy_terms = [patsy.INTERCEPT] if formula.intercept else []
    patsy_terms += [patsy.Term(map(_StandIn, term)) for term in terms]
    with formula_errors(formula.text):
        (info,) = patsy.design_matrix_builders([patsy_terms], lambda: iter([{}]), patsy.EvalEnvironment([]))
    _require_few_columns(formula, len(info.column_names))
    return info


def _choices_of(subterm: patsy.SubtermInfo) -> _Choices:
    choices: _Choices = {}
    for stand_in in subterm.factors:
        if contrast := subterm.contrast_matrices.get(stand_in):
            choices[stand_in.factor] = np.array([np.append(coding, np.nan) for coding in contrast.matrix.T])
        else:
            choices[stand_in.factor] = range(stand_in.factor.width)
    return choices


def _parts_by_column(choices: _Choices) -> list[dict[Factor, int | Floats]]:
    """Return the parts of each column of a subterm. As in patsy, the first factor varies fastest."""
    combinations = product(*reversed(choices.values()))
    return [dict(zip(choices, reversed(parts), strict=True)) for parts in combinations]


def _without_constants(choices: _Choices, columns: Columns) -> tuple[_Choices, Integers, Floats]:
    """Return the factors of a subterm that vary by person, with each column's source and multiplier."""
    varying: _Choices = {}
    sources, multipliers = np.zeros(1, dtype=np.intp), np.ones(1)
    for factor, parts in choices.items():
        if all(len(columns[name]) == 1 for name in factor.expression.columns):
            value = factor(columns)[0]
            offsets = np.zeros(len(parts), dtype=np.intp)
            constants = value if isinstance(parts, range) else parts[:, value]
        else:
            offsets = np.arange(len(parts)) * math.prod(map(len, varying.values()))
            constants = np.ones(len(parts))
            varying[factor] = parts
        sources = np.add.outer(offsets, sources).ravel()
        with np.errstate(invalid="ignore"):
            multipliers = np.outer(constants, multipliers).ravel()
    return varying, sources, multipliers


def repeated(column: Column, size: int) -> Column:
    """Return a column of this size, from itself or from its single value."""
    return column if len(column) == size else column.take(np.zeros(size, dtype=np.intp))


def _require_few_columns(formula: Formula, n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise FormulaError(
            f"{formula.text!r} expands to {n_columns:,} columns or more; the limit is {MOST_COLUMNS:,}. "
            "Is an id or a free-text column among the regressors?"
        )
