"""Average marginal effects of each variable, through every term of both equations that it enters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pwyw_stats.errors import NotEstimableError, OptionError
from pwyw_stats.inference.intervals import critical_value
from pwyw_stats.linalg.arrays import Mask
from pwyw_stats.messages import suggestion
from pwyw_stats.models.money.averaging_sample import At, AveragingSample, Setting
from pwyw_stats.models.money.changes import Averaging, Change, changes
from pwyw_stats.models.money.prediction import Predictor

_NUMBERS = ["n", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
_COLUMNS = ["variable", "contrast", "quantity", *_NUMBERS, "unit", "rests_on", "not_estimable"]


@dataclass(frozen=True, eq=False)
class Margins:
    """The effects on each of the `predictors`. `separating` marks the terms that have no estimate."""

    people: AveragingSample
    predictors: Mapping[str, Predictor]
    separating: Mask
    level: float

    def table(
        self, variables: Sequence[str] | str | None, step: float | None, at: At | None, by: str | None
    ) -> pd.DataFrame:
        """Return a row for each setting, variable, contrast, group and kind of prediction."""
        names = self._variable_names(variables)
        if step is not None and not (isinstance(step, Real) and np.isfinite(step) and step != 0):
            raise OptionError(f"step must be a number other than 0, not {step!r}.")
        if isinstance(at, str):
            raise OptionError('For margins, at must give values of regressors, such as at={"age": 30}.')
        critical_value(self.level)
        groups = self.people.groups(by)
        keys = [*(at or ())] if by is None else [*(at or ()), by]
        # A regressor may be called n or unit, or be in both at and by.
        headers = [f"{key}_" if key in _COLUMNS or (key == by and key in (at or ())) else key for key in keys]

        rows = []
        for setting in self.people.settings(at):
            predicted = {kind: self._predicted_rows(kind, setting) for kind in self.predictors}
            for name in names:
                for label, row in self._variable_rows(setting, name, step, groups, predicted):
                    rows.append(row | dict(zip(headers, [*setting.values.values(), label], strict=False)))
        table = pd.DataFrame(rows, columns=[*_COLUMNS[:2], *headers, *_COLUMNS[2:]])
        return table.fillna({"unit": "", "rests_on": ""}).assign(statistic=self._statistics(table))

    def _variable_rows(
        self,
        setting: Setting,
        name: str,
        step: float | None,
        groups: Mapping[object, Mask],
        predicted: Mapping[str, Mask | NotEstimableError],
    ) -> Iterator[tuple[object, dict[str, object]]]:
        """Yield the rows of one variable, each with the label of its group."""
        for change in changes(setting, name, step):
            for (label, group), (kind, has_prediction) in product(groups.items(), predicted.items()):
                row: dict[str, object] = {"variable": name, "contrast": change.contrast, "quantity": kind}
                if isinstance(has_prediction, NotEstimableError):
                    yield label, row | {"n": 0, "not_estimable": has_prediction.message}
                    continue
                among = group if change.among is None else group & change.among
                averaging = Averaging(self.people.weights, among, has_prediction & among, change.size)
                yield label, row | self._effect_row(kind, name, change, averaging)

    def _variable_names(self, variables: Sequence[str] | str | None) -> list[str]:
        regressors = self.people.source.regressors
        if variables is None:
            return list(regressors)
        names = [variables] if isinstance(variables, str) else list(variables)
        for name in names:
            if name not in regressors:
                raise OptionError(f"{name!r} is not a regressor.{suggestion(str(name), regressors)}")
        return names

    def _statistics(self, table: pd.DataFrame) -> "pd.Series[float]":
        statistic = table["estimate"] / table["std_error"].where(table["std_error"] > 0)
        if not self.people.family.tests_over_sigma:
            return statistic
        # The test may be that of a coefficient, so its z is not the estimate over the standard error.
        implied = -ndtri(table["p_value"].astype(float) / 2) * np.sign(statistic.astype(float))
        return statistic.mask(np.isfinite(implied), implied)

    def _predicted_rows(self, kind: str, setting: Setting) -> Mask | NotEstimableError:
        """Return which rows have a prediction, or why none has. The reason is raised if no kind is left."""
        try:
            values = self.predictors[kind].expected(setting.rows)
            if np.isinf(values).any():
                raise NotEstimableError("This mean is infinite.")
        except NotEstimableError as reason:
            if len(self.predictors) == 1:
                raise
            return reason
        return np.asarray(self.people.sample.eligible & ~np.isnan(values))

    def _effect_row(self, kind: str, name: str, change: Change, averaging: Averaging) -> dict[str, object]:
        """Return an effect with its test, or the reason why it is not estimable."""
        predictor = self.predictors[kind]
        row = {"unit": predictor.unit, "rests_on": predictor.rests_on}
        try:
            self._require_estimable(predictor, name, change, averaging.covered)
            effect = predictor.effect(change, averaging, self.level)
        except NotEstimableError as reason:
            return {**row, "n": 0, "not_estimable": reason.message}
        unit = "cluster" if self.people.design.is_clustered else "person"
        note = (
            f"no standard error, because a single {unit} determines the effect"
            if math.isnan(effect.std_error)
            else ""
        )
        return {**row, **effect._asdict(), "n": np.count_nonzero(averaging.covered), "not_estimable": note}

    def _require_estimable(self, predictor: Predictor, name: str, change: Change, covered: Mask) -> None:
        is_read = np.repeat(predictor.reads, [matrix.width for matrix in change.before])
        moved = change.moved & is_read
        # A separating term of the outcome does not affect the observed mean, so each predictor judges those.
        n_selection_terms = change.before.z.width
        if (moved[:n_selection_terms] & self.separating[:n_selection_terms]).any():
            raise NotEstimableError("the variable predicts participation perfectly")
        undefined = predictor.is_undefined(change.after) | predictor.is_undefined(change.before)
        if n_undefined := np.count_nonzero(covered & undefined):
            raise NotEstimableError(f"this change leaves a term undefined for {n_undefined:,} people")
        if not covered.any():
            raise NotEstimableError("too few people have every regressor")
        if change.contrast.startswith(("+", "-")) and not moved.any():
            designs = self.people.formula_designs
            has_name = [name in reads for design in designs for reads in design.columns_by_term]
            if (is_read & has_name).any():
                raise NotEstimableError("the step is too small to cross any threshold of the variable")
