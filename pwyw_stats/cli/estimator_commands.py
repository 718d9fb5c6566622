"""`pwyw turnbull`, `pwyw lee-bounds` and `pwyw treatment-effects`: the estimators without a distribution."""

import inspect
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

import typer

import pwyw_stats as pw
from pwyw_stats.cli.fit_command import fit
from pwyw_stats.cli.fit_output import TABLE_FLAGS, plot_file, require_plot_suffix, saved, table_choices
from pwyw_stats.cli.flags import command_with, flag, python_value
from pwyw_stats.cli.options import DataPath, given, reading_options
from pwyw_stats.output import write_files

_READING_FLAGS = ("no_labels", "missing", "header", "sheet", "decimal", "encoding", "non_answers")
_PLOTS = {"turnbull": "demand_plot", "treatment_effects": "treatment_plot"}


def estimator_app(name: str) -> typer.Typer:
    """Build the command of a public function, with its options and the outputs of `pwyw fit`."""
    estimator = getattr(pw, name)
    hints = get_type_hints(estimator)

    def command(file: DataPath, out: list[Path] | None = None, plot: Path | None = None, **flags: Any) -> str:
        choices = table_choices(out, **{key: flags.pop(key) for key in TABLE_FLAGS})
        require_plot_suffix(plot)
        data = pw.read(file, **reading_options(**{key: flags.pop(key) for key in _READING_FLAGS}))
        options = {key: python_value(key, hints[key], value) for key, value in given(**flags).items()}
        # The summary prints every caution.
        with warnings.catch_warnings(action="ignore", category=pw.PwywWarning):
            result = estimator(data, **options)
        text: str = result.summary()
        files = saved(out, text, [pw.table(result, **choices)], {}, {}) if out else {}
        if plot:
            files[plot] = plot_file(plot, partial(getattr(pw, _PLOTS[name]), result), result.synthetic)
        write_files(files, inputs=[file])
        return text

    shared = inspect.signature(fit).parameters
    flags = [*_option_flags(estimator), *(shared[key] for key in ("out", *TABLE_FLAGS, *_READING_FLAGS))]
    if name in _PLOTS:
        flags.append(shared["plot"])
    return command_with(command, flags, estimator.__doc__.splitlines()[0])


def _option_flags(estimator: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    """Yield a flag for each argument after the data, with the help that the docstring gives it."""
    section = str(inspect.getdoc(estimator)).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    helps: dict[str, str] = {}
    for names, text in re.findall(r"^(\w[\w, ]*\w)(?: :.*)?\n((?: .*\n?)+)", section, re.MULTILINE):
        helps |= dict.fromkeys(names.split(", "), " ".join(text.split()))
    hints = get_type_hints(estimator)
    _, *options = inspect.signature(estimator).parameters.values()
    for option in options:
        default = option.empty if option.default is option.empty else None
        yield flag(option.name, hints[option.name], helps[option.name], default)
