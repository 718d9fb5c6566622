"""The changes in a variable that define its effects: between levels, across a threshold, or by a step."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.models.formulas.allowlist import Expression, check_expression
from pwyw_stats.models.formulas.columns import Column
from pwyw_stats.models.formulas.design import Replacement
from pwyw_stats.models.formulas.factors import evaluate, has_stateful_transform
from pwyw_stats.models.money.averaging_sample import AveragingSample, Setting
from pwyw_stats.models.money.design_matrices import DesignMatrices, DesignMatrix, weighted

# A variable inside one of these moves the prediction in jumps, and has no useful derivative.
_JUMPS = re.compile(r"[<>%]|[=!]=|//|\b(floor|ceil|sign)\(")
_STEEP_AT_ZERO = re.compile(r"(log\w*|sqrt|arcsinh)\(|/")


@dataclass(frozen=True, eq=False)
class Change:
    """A change in the regressors of everyone, or of those whom `among` marks.

    Its effect is the prediction `after` less that `before`, over `size`. Both replace the same columns.
    For a derivative, they lie a tiny step to each side of the `centre`.
    """

    contrast: str
    before: DesignMatrices
    after: DesignMatrices
    size: Floats | float = 1.0
    among: Mask | None = None
    centre: DesignMatrices | None = None

    @cached_property
    def moved(self) -> Mask:
        """The terms that change: those of the selection equation, then those of the outcome equation."""
        return np.append(self.after.z.differs_from(self.before.z), self.after.x.differs_from(self.before.x))


@dataclass(frozen=True, eq=False)
class Averaging:
    """The average of a change's effect over those `among` a group who are `covered` by a prediction."""

    sampling_weights: Floats
    among: Mask
    covered: Mask
    size: Floats | float

    @cached_property
    def weights(self) -> Floats:
        """The weights of the covered people, which sum to one."""
        weights = self.sampling_weights * self.covered
        weights /= weights.sum() or np.nan
        return weights

    @cached_property
    def difference_weights(self) -> Floats:
        """The weight of each person's difference in predictions, which allows for the size of the change."""
        return weighted(self.weights, 1 / np.asarray(self.size))

    @cached_property
    def rows(self) -> Integers:
        """The positions of the covered people."""
        return np.flatnonzero(self.covered)

    @cached_property
    def weights_of_rows(self) -> Floats:
        """The `difference_weights` of the covered people alone."""
        weights = self.sampling_weights.take(self.rows)
        weights /= weights.sum() * (np.take(self.size, self.rows) if np.ndim(self.size) else self.size)
        return weights

    @cached_property
    def key(self) -> bytes:
        """The name of the covered people, under which results for them are cached."""
        return np.packbits(self.covered).tobytes()


def seen_values(people: AveragingSample, name: str) -> "pd.Series[Any]":
    """Return the distinct values of a regressor in the estimation sample, in order."""
    column = people.source.regressors[name]
    used = people.sample.used
    if isinstance(column, np.ndarray):
        values = np.unique(column.compress(used))
        return pd.Series(values[~np.isnan(values)])
    counts = np.bincount(column.codes.compress(used).astype(np.intp) + 1)[1:]
    return pd.Series(pd.Categorical.from_codes(np.flatnonzero(counts), dtype=column.dtype))


def reference_level(people: AveragingSample, name: str) -> object:
    """Return the reference level that a formula states, or else the lowest level."""
    stated = [
        design.reference_levels[name] for design in people.formula_designs if name in design.reference_levels
    ]
    lowest = seen_values(people, name).iloc[0]
    return next((level for level in reversed(stated) if level != lowest), lowest)


def has_levels(people: AveragingSample, name: str) -> bool:
    """Return whether a regressor is a category or a dummy."""
    column = people.source.regressors[name]
    return (
        isinstance(column, pd.Categorical)
        or any(name not in factor.quantities for factor in _factors(people, name))
        or bool(((column == 0) | (column == 1) | np.isnan(column) | ~people.sample.used).all())
    )


def _factors(people: AveragingSample, name: str) -> list[Expression]:
    terms = [term for design in people.formula_designs for term in design.formula.terms]
    return [factor for term in terms for factor in term if name in factor.columns]


def changes(setting: Setting, name: str, step: float | None) -> Iterator[Change]:
    """Yield the changes whose effects are reported for a variable, according to how the formulas use it."""
    people = setting.people
    if has_levels(people, name):
        levels = {level: level for level in seen_values(people, name).tolist()}
        yield from _level_by_level(setting, name, levels, reference_level(people, name))
        return

    factors = _factors(people, name)
    codes = " ".join(factor.code for factor in factors)
    values = np.asarray(setting.column(name), dtype=float)

    def between(low: Floats, high: Floats) -> tuple[DesignMatrices, DesignMatrices]:
        return setting.matrices_with(name, low), setting.matrices_with(name, high)

    if step is not None:
        yield Change(f"{step:+g}", *between(values, values + step))
    elif bands := _bands(people, factors, name):
        yield from _level_by_level(setting, name, bands, next(iter(bands)))
    elif _JUMPS.search(codes) or ("sqrt(" in codes and seen_values(people, name).min() == 0):
        crossings = list(_crossings(setting, name, factors, seen_values(people, name).to_numpy()))
        if not crossings or any(_moves_between_thresholds(factor, name) for factor in factors):
            among = np.ones(len(values), dtype=bool)
            for _, can_step in crossings:
                among &= can_step
            contrast = "+1" if among.all() else "+1, within a band"
            yield Change(contrast, *between(values, values + 1), among=among)
        yield from (crossing for crossing, _ in crossings)
    else:
        observed = np.asarray(people.source.regressors[name])
        scale = observed.compress(people.sample.used & ~np.isnan(observed)).std()
        if _STEEP_AT_ZERO.search(codes):
            # A log or a root curves sharply near zero, so there the step shrinks with the value.
            scale = np.minimum(scale, np.where(values == 0, 1, np.abs(values)))
        half_step = 1e-4 * scale
        yield Change(
            "dy/dx", *between(values - half_step, values + half_step), 2 * half_step, centre=setting.centre
        )


def _level_by_level(setting: Setting, name: str, levels: dict[Any, Any], base: object) -> Iterator[Change]:
    """Yield the change from the base to each other level. `levels` maps each to a value of the variable."""
    before = _everyone_at(setting, name, levels[base])
    for level, value in levels.items():
        if level != base:
            contrast = " vs ".join(str(shown).removesuffix(".0") for shown in (level, base))
            yield Change(contrast, before, _everyone_at(setting, name, value))


def _bands(people: AveragingSample, factors: list[Expression], name: str) -> dict[Any, float]:
    """Return a value in each band, if the variable enters only through a category such as C(age // 10)."""
    match [ast.parse(code, mode="eval").body for code in {factor.code for factor in factors}]:
        case [ast.Call(ast.Name(id="C"), [inner, *_])] if factors[0].columns == (name,):
            if not _conditions(factors[0], name) and not has_stateful_transform(factors[0].code):
                seen = seen_values(people, name).to_numpy()
                levels = np.asarray(evaluate(check_expression(ast.unparse(inner)), {name: seen}))
                return dict(sorted(zip(levels.tolist(), seen.tolist(), strict=True)))
    return {}


def _everyone_at(setting: Setting, name: str, level: object) -> DesignMatrices:
    column: Column = setting.people.source.regressors[name][:1].copy()
    column[:] = level  # type: ignore[call-overload]
    return setting.matrices_with(name, column)


def _crossings(
    setting: Setting, name: str, factors: list[Expression], seen: Floats
) -> Iterator[tuple[Change, Mask | bool]]:
    """Yield the change from just failing to just meeting each condition on this variable alone.

    With each change come the people who can take a step of 1 without landing where the model has no data.
    """
    observed = setting.people.matrices
    for code in dict.fromkeys(ast.unparse(node) for factor in factors for node in _conditions(factor, name)):
        condition = check_expression(code)
        holds = _holds(condition, seen)
        switches = np.flatnonzero(np.diff(holds))
        if not switches.size:
            continue
        low, high = seen[switches[0]], seen[switches[0] + 1]
        failing, meeting = (high, low) if holds[switches[0]] else (low, high)
        before, after = (_everyone_at(setting, name, end) for end in _threshold(condition, failing, meeting))
        if any(map(_leaves_the_data, [*observed, *observed], [*before, *after])):
            # The log in log(where(gift > 0, gift, 1)) does so next to zero.
            before, after = (_everyone_at(setting, name, end) for end in (failing, meeting))
            stepped = np.asarray(setting.column(name)) + 1
            yield Change(f"{meeting:g} vs {failing:g}", before, after), ~((stepped > low) & (stepped < high))
            continue
        # Only the terms that jump may move; at a kink, such as (x > 40) * (x - 40), none does.
        (z_before, z_after), (x_before, x_after) = map(_jumps_alone, before, after)
        jump = Change(
            code, DesignMatrices(z_before, x_before, observed), DesignMatrices(z_after, x_after, observed)
        )
        if jump.moved.any():
            yield jump, True


def _jumps_alone(before: DesignMatrix, after: DesignMatrix) -> list[DesignMatrix]:
    """Return the matrices before and after a change, without the differences that are only rounding error."""
    positions = before.replacement.positions
    old, new = before.replacement.formed(), after.replacement.formed()
    sizes = np.abs(before.observed(positions)).max(axis=0)
    jumps = np.abs(new - old) > 1e-9 * sizes
    if len(jumps) > 1:
        jumps[after.missing] = False
    ends = old, np.where(jumps, new, old)
    return [replace(before, replacement=Replacement.of(positions, values)) for values in ends]


def _leaves_the_data(original: DesignMatrix, changed: DesignMatrix) -> bool:
    """Return whether some changed term is, for everyone, well outside its range in the sample."""
    seen = original.observed(changed.replacement.positions, np.flatnonzero(~original.missing))
    low, high = seen.min(axis=0), seen.max(axis=0)
    slack = (high - low) / 10
    values = changed.replacement.formed()
    is_outside = (values < low - slack) | (values > high + slack)
    return bool((is_outside | changed.missing[:, None]).all(axis=0).any())


def _threshold(condition: Expression, failing: float, meeting: float) -> tuple[float, float]:
    """Narrow a value that fails a condition and one that meets it, until they are neighbouring numbers."""
    for _ in range(7):
        points = np.linspace(failing, meeting, 257)
        holds = _holds(condition, points)
        switch = int((holds != holds[0]).argmax())
        failing, meeting = points[switch - 1 : switch + 1]
    return failing, meeting


def _holds(condition: Expression, values: Floats) -> Floats:
    return np.asarray(evaluate(condition, {condition.columns[0]: values}), dtype=float)


def _conditions(factor: Expression, name: str) -> list[ast.Compare]:
    """Return the comparisons in a factor that depend on this variable alone, and not on the sample."""
    comparisons = [node for node in ast.walk(ast.parse(factor.code)) if isinstance(node, ast.Compare)]
    of_variable = [node for node in comparisons if check_expression(ast.unparse(node)).columns == (name,)]
    return [node for node in of_variable if not has_stateful_transform(ast.unparse(node))]


def _moves_between_thresholds(factor: Expression, name: str) -> bool:
    """Return whether a factor also uses the variable outside its conditions."""
    inside = [check_expression(ast.unparse(node)).uses for node in _conditions(factor, name)]
    return sum(use.column == name for use in factor.uses) > sum(map(len, inside))
