"""The people over whom predictions, effects and estimates in money are averaged."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pwyw_stats.errors import DataError, OptionError
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.messages import suggestion
from pwyw_stats.models.formulas.columns import Column, Columns
from pwyw_stats.models.formulas.design import FormulaDesign, Replacement, repeated
from pwyw_stats.models.money.design_matrices import DesignMatrices, DesignMatrix
from pwyw_stats.models.options import ModelOptions
from pwyw_stats.models.samples.model_frame import ModelFrame
from pwyw_stats.models.samples.sample import Sample

At: TypeAlias = Mapping[str, Any] | Literal["means"]
_MOST_GROUPS = 50
_MOST_SETTINGS = 500
_MOST_UNGROUPED_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class AveragingSample:
    """Every row that was read, with its regressors. A row that is not eligible has no weight."""

    source: ModelFrame
    sample: Sample
    family: ModelOptions

    @property
    def design(self) -> SamplingDesign:
        """The sampling design, from which every variance and all degrees of freedom come."""
        return self.sample.design

    @property
    def weights(self) -> Floats:
        return self.design.weights

    def normalised_weights(self, members: Mask) -> Floats:
        """Return weights that sum to one over the members, and are zero for everyone else."""
        weights = self.weights * members
        return np.asarray(weights / (weights.sum() or np.nan))

    @property
    def formula_designs(self) -> tuple[FormulaDesign, FormulaDesign]:
        """The formulas of the selection and outcome equations, with their fitted codings."""
        return self.sample.selection_design, self.sample.outcome_design

    @cached_property
    def matrices(self) -> DesignMatrices:
        """The design matrices of everyone, with the regressors as observed."""
        n_rows = len(self.source.index)
        equations = zip(self.formula_designs, (self.source.selection, self.source.outcome), strict=True)
        arrays = (design.matrix_where_complete(data.regressors, n_rows) for design, data in equations)
        # Each array is released before the next is built.
        z, x = map(DesignMatrix.of, arrays)
        return DesignMatrices(z, x)

    @property
    def rows(self) -> tuple[Floats, Floats]:
        """The `matrices` as plain arrays, with a row of NaN for anyone who lacks a regressor."""
        z, x = (np.where(matrix.missing, np.nan, matrix.observed().T).T for matrix in self.matrices)
        return z, x

    def matrices_with(self, changes: Columns) -> DesignMatrices:
        """Return the design matrices after changing some regressors, each for every person or for all."""
        if not changes:
            return self.matrices

        z = self.sample.selection_design.touched(changes, {**self.source.selection.regressors, **changes})
        x = self.sample.outcome_design.touched(changes, {**self.source.outcome.regressors, **changes})
        return DesignMatrices(self.matrices.z.with_columns(z), self.matrices.x.with_columns(x), self.matrices)

    def matrices_of(self, new: pd.DataFrame, needed: tuple[bool, bool]) -> DesignMatrices:
        """Return the design matrices of new data, which may lack the columns of an equation not `needed`."""
        if not isinstance(new, pd.DataFrame):
            raise DataError(f"New data must be a pandas DataFrame, not {type(new).__name__}.")

        def array(design: FormulaDesign, is_needed: bool) -> Floats:
            if not is_needed:
                return np.full((len(new), len(design.terms)), np.nan)
            columns = self._within_splines(design, design.columns_of(new))
            return design.matrix_where_complete(columns, len(new))

        return DesignMatrices.of(*map(array, self.formula_designs, needed))

    def average_person(self, group: Mask) -> DesignMatrices:
        """Give everyone the group's mean of every term, including dummies, as Stata's atmeans does."""

        def averaged(matrix: DesignMatrix) -> DesignMatrix:
            means = matrix.totals(self.normalised_weights(group & ~matrix.missing))
            complete = replace(matrix, missing=np.zeros_like(group))
            return complete.with_columns(Replacement.of(np.arange(matrix.width), means[None]))

        return DesignMatrices(averaged(self.matrices.z), averaged(self.matrices.x), self.matrices)

    def settings(self, at: Mapping[str, Any] | None) -> Iterator["Setting"]:
        """Yield a setting for each combination of the values in `at`."""
        if not isinstance(at or {}, Mapping):
            raise OptionError(f'at must give values of regressors, such as {{"age": 30}}, not {at!r}.')
        values = {}
        for name, given in (at or {}).items():
            is_several = isinstance(given, Iterable) and not isinstance(given, str)
            values[self._regressor(name, "at")] = list(given) if is_several else [given]
        if not 0 < math.prod(map(len, values.values())) <= _MOST_SETTINGS:
            raise OptionError(f"at must give from 1 to {_MOST_SETTINGS} combinations of values.")
        for combination in product(*values.values()):
            yield Setting(self, dict(zip(values, combination, strict=True)))

    def as_column(self, name: str, value: object) -> Column:
        """Return one value of a regressor as a column of the type that the model was fitted to."""
        design = next(design for design in reversed(self.formula_designs) if name in design.training)
        column = design.column_like(pd.Series([value], name=name), name)
        column = self._within_splines(design, {name: column})[name]
        if pd.isna(column[0]):
            raise OptionError(
                f"at cannot set {name} to {value!r}, which is missing or outside the range of its spline."
            )
        return column

    def groups(self, by: str | None) -> dict[Any, Mask]:
        """Return the eligible rows at each level of `by`. Without `by`, they form one group, called None."""
        eligible = self.sample.eligible
        if by is None:
            return {None: eligible}
        codes, levels = pd.factorize(self.source.regressors[self._regressor(by, "by")], sort=True)
        if (codes < 0)[eligible].mean() > _MOST_UNGROUPED_SHARE:
            raise OptionError(
                f"{by} is missing for too many people to give estimates by group. "
                "Give the missing values a level of their own."
            )
        if len(levels) > _MOST_GROUPS:
            raise OptionError(f"{by} has more than {_MOST_GROUPS} values. For a continuous variable, use at.")
        groups = {as_label(level): eligible & (codes == code) for code, level in enumerate(levels.tolist())}
        return {label: members for label, members in groups.items() if members.any()}

    def covers_non_participants(self, rows: Mask, among: Mask | bool = True) -> bool:
        """Return whether the rows include at least half of the non-participants `among` a group."""
        non_participants = self.sample.eligible & ~self.sample.selected & among
        return bool(2 * np.count_nonzero(rows & non_participants) >= np.count_nonzero(non_participants))

    def _regressor(self, name: object, option: str) -> str:
        regressors = self.source.regressors
        if not isinstance(name, str) or name not in regressors:
            raise OptionError(
                f"{option} must name a regressor, since a fit keeps no other columns."
                + suggestion(str(name)[:99], regressors)
            )
        return name

    def _within_splines(self, design: FormulaDesign, columns: Columns) -> Columns:
        """Replace by NaN any value of a B-spline's variable that is outside the range of the sample."""
        kept = dict(columns)
        splines = [factor for code, factor in design.formula.factors.items() if "bs(" in code]
        for name in kept.keys() & {name for spline in splines for name in spline.quantities}:
            observed = self.source.regressors[name]
            if isinstance(observed, np.ndarray):
                values = np.asarray(kept[name])
                is_inside = (values >= np.nanmin(observed)) & (values <= np.nanmax(observed))
                kept[name] = np.where(is_inside, values, np.nan)
        return kept


@dataclass(frozen=True, eq=False)
class Setting:
    """The averaging sample, with some regressors set to the same `values` for everyone."""

    people: AveragingSample
    values: Mapping[str, Any]

    @cached_property
    def rows(self) -> DesignMatrices:
        """The design matrices under this setting."""
        return self.people.matrices_with(self._fixed_columns)

    @cached_property
    def centre(self) -> DesignMatrices:
        """The `rows` with a cache of their own, so that what all derivatives share is released afterwards."""
        return replace(self.rows)

    def column(self, name: str) -> Column:
        """Return each person's value of a regressor under this setting."""
        column = self._fixed_columns.get(name, self.people.source.regressors[name])
        return repeated(column, len(self.people.weights))

    def matrices_with(self, name: str, values: Column) -> DesignMatrices:
        """Return the design matrices under this setting, after changing one more regressor."""
        return self.people.matrices_with({**self._fixed_columns, name: values})

    @cached_property
    def _fixed_columns(self) -> dict[str, Column]:
        return {name: self.people.as_column(name, value) for name, value in self.values.items()}


def as_label(level: object) -> object:
    """Return a level as it is shown, in which a whole number has no decimal point."""
    return int(level) if isinstance(level, float) and level.is_integer() else level
