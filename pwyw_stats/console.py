"""Plain help for the commands, and error messages without a traceback."""

import io
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

import typer

from pwyw_stats.errors import NotEstimableError, PwywError
from pwyw_stats.legacy_text import SPELL_OUT

Arguments = ParamSpec("Arguments")


def command_app(description: str) -> typer.Typer:
    # typer's own tracebacks would print local variables, which hold answers and keys.
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def _message(error: Exception) -> str:
    match error:
        case NotEstimableError():
            return f"Not estimable: {error}"
        case OSError(filename=name, strerror=cause) if name and cause:
            return f"Error: Cannot use {name}: {cause}."
        case MemoryError():
            return "Error: This needs more memory than the computer has. Use fewer rows or terms."
        case UnicodeError():
            return f"Error: An argument or file name is not valid text: {error}."
    return f"Error: {error}"


def plain_errors(command: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Wrap a command so that an expected error prints one message and exits with status 1."""

    @wraps(command)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors=SPELL_OUT)
        # On a terminal, a warning takes the place of any line of progress.
        start = "\r" if sys.stderr.isatty() else ""
        warnings.formatwarning = lambda message, *_, **__: f"{start}Warning: {message}\n"
        try:
            command(*args, **kwargs)
        except BrokenPipeError:
            # The reader, such as `head`, has seen enough. typer ends the command quietly.
            raise
        except (PwywError, OSError, MemoryError, UnicodeError) as error:
            typer.echo(_message(error), err=True)
            raise typer.Exit(1) from None

    return run
