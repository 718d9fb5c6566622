"""One checked expression of a formula, evaluated on columns."""

import ast
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import count
from types import CodeType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy

from pwyw_stats.errors import FormulaError
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.models.formulas.allowlist import CONTRASTS, MATHS, Expression, column_name
from pwyw_stats.models.formulas.columns import Column, Columns, as_column, distinct_values, is_boolean
from pwyw_stats.models.formulas.precision import LARGEST_EXACT
from pwyw_stats.models.formulas.transforms import STATEFUL_TRANSFORMS, Transform


class _Category(NamedTuple):
    """The arguments of a call to C(), which marks its values as categorical."""

    values: Any
    contrast: Any = None
    levels: Any = None


_FUNCTIONS = {
    **MATHS,
    **{name: getattr(patsy, name) for name in CONTRASTS},
    **{"np": SimpleNamespace(**MATHS), "I": lambda values: values, "C": _Category, "__builtins__": {}},
}


class Factor:
    """An expression, with the levels, centres and knots that it learned from some complete rows.

    A categorical factor has `levels` and perhaps a `contrast`. A numerical one has `width` columns.
    """

    def __init__(self, expression: Expression, training: Columns) -> None:
        self.expression = expression
        self._transforms: list[Transform] = []
        result = self._evaluate(training)
        self.levels: list[Any] = []
        self.contrast = None
        self.width = 1
        if not isinstance(result, _Category):
            self.width = math.prod(result.shape[1:])
            return
        self.contrast = result.contrast
        with formula_errors(expression.code):
            self.levels = list(_levels(result.values) if result.levels is None else result.levels)
            if result.levels is not None:
                is_unlisted = self._level_codes(result.values) < 0
                if is_unlisted.any():
                    raise ValueError(f"its levels leave out {result.values[is_unlisted.argmax()]}")

    def __call__(self, columns: Columns) -> Floats | Integers:
        """Return a matrix of numbers, or the position of each row's level, which is -1 if it is unknown."""
        result = self._evaluate(columns)
        if isinstance(result, _Category):
            return self._level_codes(result.values)
        return result.reshape(len(result), self.width)

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {level: position for position, level in enumerate(self.levels)}

    def _level_codes(self, values: Any) -> Integers:
        """Return the position of each value among the levels, or -1 if it is not among them."""
        if not isinstance(values, pd.Categorical):
            codes, distinct = pd.factorize(values)
        elif len(values) == 1:
            # For each level of a large factor, `margins` looks up one value.
            return np.array([self._positions.get(values[0], -1)])
        else:
            codes, distinct = values.codes, values.categories
        recoding = np.array([*(self._positions.get(level, -1) for level in distinct.tolist()), -1], np.intp)
        return np.asarray(recoding.take(codes))

    def _evaluate(self, columns: Columns) -> "Floats | _Category":
        if self.expression.is_column:
            column = columns[self.expression.columns[0]]
            return column if isinstance(column, np.ndarray) else _Category(column)
        calls = count()
        stateful = {name: partial(self._transform, calls, fit) for name, fit in STATEFUL_TRANSFORMS.items()}
        with formula_errors(self.expression.code):
            result = _run(self.expression, columns, stateful)
            if isinstance(result, _Category):
                return result
            return np.asarray(result, dtype=float) if result.dtype.kind in "fiu" else _Category(result)

    def _transform(
        self, calls: Iterator[int], fit: Callable[..., Transform], x: Any, *args: Any, **kwargs: Any
    ) -> Floats:
        """Apply the expression's next stateful transform, which is fitted the first time that it runs."""
        position = next(calls)
        if position == len(self._transforms):
            self._transforms.append(fit(x, *args, **kwargs))
        return self._transforms[position](x)


def evaluate(expression: Expression, columns: Columns) -> Column:
    """Evaluate an expression that has no stateful transform, such as the left side of a formula."""
    if expression.is_column:
        return columns[expression.columns[0]]
    if has_stateful_transform(expression.code):
        raise FormulaError(f"{expression.code} cannot stand on the left of a formula; make it a column.")
    with formula_errors(expression.code):
        result = _run(expression, columns, {})
        values = np.asarray(result.values if isinstance(result, _Category) else result)
        if values.dtype.kind in "fiu":
            return values.astype(float, copy=False)
        return as_column(pd.Series(values, name=expression.code), False)


def has_stateful_transform(code: str) -> bool:
    """Return whether the code calls a stateful transform, such as center() or bs()."""
    calls = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call))
    return any(ast.unparse(call.func) in STATEFUL_TRANSFORMS for call in calls)


@contextmanager
def formula_errors(text: str) -> Iterator[None]:
    """Turn any error in evaluating `text` into a FormulaError that quotes it."""
    try:
        # Callers find the rows with a non-finite value and name them.
        with np.errstate(all="ignore"):
            yield
    except (
        patsy.PatsyError,
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        NameError,
        TypeError,
        ValueError,
        NotImplementedError,
    ) as error:
        raise FormulaError(f"Cannot evaluate {text!r}: {getattr(error, 'message', error)}") from None


def _run(expression: Expression, columns: Columns, stateful: dict[str, Any]) -> Any:
    summands = {use.column for use in expression.uses if use.role == "summand"}
    # numpy would add two booleans as "or".
    values = {
        name: np.asarray(columns[name], dtype=float if name in summands else bool)
        if is_boolean(columns[name])
        else columns[name]
        for name in expression.columns
    }
    return eval(_compiled(expression), {**_FUNCTIONS, **stateful, "columns": values})


@lru_cache(maxsize=1024)
def _compiled(expression: Expression) -> CodeType:
    """Compile an expression. It is safe to run, because every expression has passed the allow-list."""
    tree = _ColumnLookup(expression.columns).visit(ast.parse(expression.code, mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


@dataclass
class _ColumnLookup(ast.NodeTransformer):
    """A rewriter that looks columns up apart from functions, so that a column may be named C or log."""

    names: tuple[str, ...]

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr) and (name := column_name(node)) in self.names:
            return ast.Subscript(ast.Name("columns", ast.Load()), ast.Constant(name), ast.Load())
        if isinstance(node, ast.Call):
            return ast.Call(node.func, [*map(self.visit, node.args)], [*map(self.visit, node.keywords)])
        return self.generic_visit(node)


def _levels(values: Any) -> list[Any]:
    if values.dtype.kind == "b" or is_boolean(values):
        return [False, True]
    distinct = distinct_values(values)
    # Whole codes give the term C(region)[T.2], not C(region)[T.2.0].
    if values.dtype.kind == "f":
        distinct = list(filter(math.isfinite, distinct))
        if any(abs(level) >= LARGEST_EXACT for level in distinct):
            raise FormulaError(
                "C() holds ids of 16 or more digits as floating-point numbers, which lose the last digits "
                "and merge different ids. Export or read the column as text."
            )
        if all(level.is_integer() for level in distinct):
            return list(map(int, distinct))
    return distinct
