"""Average effects of each variable, through every term of both equations that it enters."""

import re
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from pwyw_stats.errors import NotEstimableError, OptionError
from pwyw_stats.estimation.arrays import Floats
from pwyw_stats.models.formulas.columns import Column, Columns
from pwyw_stats.models.money.prediction import KINDS, Expected, Kind, PayingShare, Predictor, Rows
from pwyw_stats.models.money.wtp import Linearised
from pwyw_stats.models.results.inference import critical_value, two_sided_p
from pwyw_stats.wording import require_choice, suggestion

# A variable inside one of these moves the prediction in jumps, and has no useful derivative.
_JUMPS = re.compile(r"[<>%]|[=!]=|//|\b(floor|ceil|sign)\(")


class _Change(NamedTuple):
    contrast: str
    before: Column
    after: Column
    size: Floats | float = 1.0


def margins(
    predictor: Predictor,
    variables: Sequence[str] | str | None,
    kind: Kind | None,
    step: float | None,
    level: float,
) -> pd.DataFrame:
    source = predictor.source
    regressors = source.regressors
    if variables is None:
        variables = list(regressors)
    names = [variables] if isinstance(variables, str) else list(variables)
    for name in names:
        if name not in regressors:
            raise OptionError(f"{name!r} is not a regressor.{suggestion(name, regressors)}")
    if step is not None and not (isinstance(step, Real) and np.isfinite(step) and step != 0):
        raise OptionError(f"step must be a number other than 0, not {step!r}.")
    require_choice("kind", kind, [*KINDS, None])
    kinds = [kind] if kind else [each for each in KINDS if _is_available(predictor, each)]

    rows = []
    for name in names:
        for change in _changes(predictor, name, regressors[name], step):
            before, after = (_rows_with(predictor, name, values) for values in (change.before, change.after))
            rows += [
                (name, change.contrast, each, *_effect(predictor, name, each, before, after, change.size))
                for each in kinds
            ]
    table = pd.DataFrame(
        rows, columns=["variable", "contrast", "quantity", "n", "estimate", "std_error", "not_estimable"]
    )
    statistic = (table.estimate / table.std_error.where(table.std_error > 0)).to_numpy(dtype=float)
    reach = critical_value(level) * table.std_error
    return table.assign(
        statistic=statistic,
        p_value=two_sided_p(statistic),
        conf_low=table.estimate - reach,
        conf_high=table.estimate + reach,
        not_estimable=table.pop("not_estimable"),
    )


def _is_available(predictor: Predictor, kind: Kind) -> bool:
    try:
        predictor.expected(kind, Rows(*(matrix[:1] for matrix in predictor.own_rows)))
    except NotEstimableError:
        return False
    return True


def _changes(predictor: Predictor, name: str, column: Column, step: float | None) -> Iterator[_Change]:
    formulas = predictor.source.selection.formula, predictor.source.outcome.formula
    factors = [
        part for formula in formulas for term in formula.terms for part in term if name in part.columns
    ]
    seen = pd.Series(column[predictor.sample.used]).dropna()
    is_category = isinstance(column, pd.Categorical) or any(name not in part.quantities for part in factors)
    if is_category or seen.isin([0, 1]).all():
        levels = seen.drop_duplicates().sort_values().tolist()
        stated = [
            use.level
            for part in factors
            for use in part.uses
            if use.column == name and use.role == "reference"
        ]
        base = stated[0] if stated else levels[0]
        for other in (other for other in levels if other != base):
            contrast = " vs ".join(str(level).removesuffix(".0") for level in (other, base))
            yield _Change(contrast, _constant(column, base), _constant(column, other))
        return
    values = np.asarray(column, dtype=float)
    codes = " ".join(part.code for part in factors)
    if step is not None or _JUMPS.search(codes) or ("sqrt(" in codes and seen.min() == 0):
        yield _Change(f"{step or 1:+g}", values, values + (step or 1))
        return
    # A log or a root bends sharply near zero, so there the step shrinks with the value.
    nearness = (
        np.where(values == 0, 1, np.abs(values)) if re.search(r"(log\w*|sqrt|arcsinh)\(|/", codes) else np.inf
    )
    half = 1e-4 * np.minimum(nearness, seen.std())
    yield _Change("dy/dx", values - half, values + half, 2 * half)


def _constant(column: Column, level: object) -> Column:
    filled = column.copy()
    filled[:] = level  # type: ignore[call-overload]
    return filled


def _rows_with(predictor: Predictor, name: str, values: Column) -> Rows:
    def changed(columns: Columns) -> Columns:
        return {**columns, name: values} if name in columns else columns

    source = predictor.source
    return predictor.rows(
        changed(source.selection.regressors), changed(source.outcome.regressors), len(source.index)
    )


def _effect(
    predictor: Predictor, name: str, kind: Kind, before: Rows, after: Rows, size: Floats | float
) -> tuple[int, float, float, str]:
    sample = predictor.sample
    first, second = predictor.expected(kind, before), predictor.expected(kind, after)
    covered = sample.used & ~np.isnan(
        predictor.expected(kind, predictor.own_rows).values + first.values + second.values + size
    )
    terms = zip(
        sample.selection_design.columns_by_term, predictor.estimates.first_step.estimable, strict=True
    )
    if kind != "latent" and any(name in reads and not estimable for reads, estimable in terms):
        return 0, np.nan, np.nan, "it separates the answers"
    if not covered.any() or (
        kind == "revenue_per_person" and covered[sample.used & ~sample.selected].mean() < 0.5
    ):
        return 0, np.nan, np.nan, "too few people have every regressor"

    shares = np.zeros(len(covered))
    shares[covered] = (sample.weights / size)[covered] / sample.weights[covered].sum()
    paying = predictor.paying_share if kind == "revenue_per_person" else None
    effect = _total(second, shares, paying).plus(_total(first, shares, paying), -1)
    return int(covered.sum()), effect.value, effect.standard_error(predictor), ""


def _total(expected: Expected, shares: Floats, paying: PayingShare | None) -> Linearised:
    counted, influence = shares != 0, np.zeros(len(shares))
    if paying:
        regressors = np.nan_to_num(expected.rows.together())
        influence = paying.influence @ ((shares * expected.values)[counted] @ regressors[counted])
        shares = shares * (regressors @ paying.coefficients)
    return Linearised(float(shares[counted] @ expected.values[counted]), expected.gradient(shares), influence)
