"""Flags that are built from the library's own options, so that each option is written once."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import typer
from typer.core import TyperCommand

from pwyw_stats.console import command_app, plain_errors
from pwyw_stats.errors import OptionError
from pwyw_stats.models.options import choices_of
from pwyw_stats.progress import working


def flag(name: str, hint: Any, text: str, default: Any = None, repeatable: bool = False) -> inspect.Parameter:
    """Return the flag of an option that has this type in Python, and this help."""
    kind: Any = hint if hint in (bool, int, float, int | None, float | None) else str
    if choices := [str(choice) for choice in choices_of(hint) if choice]:
        text += f" One of {', '.join(choices)}."
    if _allows(hint, Mapping):
        text += " Give each as COLUMN=VALUE."
    if repeatable or _allows(hint, Mapping, Sequence):
        kind = list[str]
        text += " Repeatable."
    annotation = Annotated[kind | None, typer.Option(help=text)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def python_value(name: str, hint: Any, value: Any) -> Any:
    """Turn what a flag was given into the value that its option takes in Python."""
    if isinstance(value, list) and _allows(hint, Mapping) and not _allows(hint, Sequence):
        return _mapping(name, value)
    if isinstance(value, list):
        return value[0] if len(value) == 1 and str in _alternatives(hint) else tuple(value)
    return _code(value) if hint is object else value


def command_with(function: Callable[..., str], flags: Iterable[inspect.Parameter], text: str) -> typer.Typer:
    """Build a command that takes the function's first argument and these flags, and prints its result."""

    def run(**arguments: Any) -> None:
        with working("Working"):
            printed = function(**arguments)
        typer.echo(printed)

    file = next(iter(inspect.signature(function).parameters.values()))
    parameters = [file, *(each.replace(kind=each.KEYWORD_ONLY) for each in flags)]
    command: Any = plain_errors(run)
    command.__signature__ = inspect.Signature(parameters)
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    app = command_app("")
    app.command(cls=_EachFlagOnce, help=text)(command)
    return app


def _alternatives(hint: Any) -> Iterator[Any]:
    """Yield the classes that a type annotation allows."""
    for part in get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,):
        yield get_origin(part) or part


def _allows(hint: Any, *containers: type) -> bool:
    classes = [part for part in _alternatives(hint) if isinstance(part, type) and part is not str]
    return any(issubclass(part, containers) for part in classes)


def _mapping(name: str, pairs: list[str]) -> dict[str, object]:
    mapping = {}
    for pair in pairs:
        column, _, value = map(str.strip, pair.rpartition("="))
        if not (column and value):
            raise OptionError(f"--{name} takes a column and its value, such as 'buy_1=2.5', not {pair!r}.")
        if column in mapping:
            raise OptionError(f"--{name} is given {column} twice.")
        mapping[column] = _code(value)
    return mapping


def _code(text: str) -> object:
    """Return the number that a text spells, or else the text, as a cell of a data file is read."""
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


class _EachFlagOnce(TyperCommand):
    """A command that refuses a repeated flag, of which Typer would silently use only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        counts = Counter(word.partition("=")[0] for word in args if word.startswith("--"))
        for parameter in self.params:
            if not parameter.multiple and counts[parameter.opts[0]] > 1:
                ctx.fail(f"{parameter.opts[0]} can be given only once.")
        return super().parse_args(ctx, args)
