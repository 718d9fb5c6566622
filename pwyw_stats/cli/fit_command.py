"""`pwyw fit`: a model of any family, straight from a data file."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

import pwyw_stats as pw
from pwyw_stats.cli.fit_output import (
    OUT_SUFFIXES,
    comparison,
    money,
    plot_file,
    require_plot_suffix,
    saved,
    table_choices,
    tests,
)
from pwyw_stats.cli.flags import command_with, flag, python_value
from pwyw_stats.cli.options import (
    DataPath,
    DecimalMark,
    Encoding,
    HeaderRow,
    Missing,
    Sheet,
    given,
    reading_options,
)
from pwyw_stats.errors import OptionError
from pwyw_stats.models.families import FAMILIES, family_named, option_types
from pwyw_stats.models.fitting import fit_frame
from pwyw_stats.output import write_files
from pwyw_stats.progress import working
from pwyw_stats.reporting.tables.text import text as table_text
from pwyw_stats.survey.files.reading import read_columns

# Each of these may be given several times, for a column of the table each.
_COMPARED_OPTIONS = ("distribution", "amounts")


def fit(
    file: DataPath,
    family: Annotated[str, Option(help=f"One of {', '.join(FAMILIES)}.")] = "heckman",
    bootstrap: Annotated[int | None, Option(help="The number of bootstrap replications.")] = None,
    seed: Annotated[int | None, Option(help="The seed of the bootstrap. Default: 0.")] = None,
    wtp: Annotated[bool, Option("--wtp", help="Print and tabulate willingness to pay.")] = False,
    by: Annotated[
        str | None,
        Option(help="Give willingness to pay, demand and effects for each value of this regressor."),
    ] = None,
    price: Annotated[list[float] | None, Option(help="Print demand at this price. Repeatable.")] = None,
    margins: Annotated[bool, Option("--margins", help="Print average marginal effects.")] = False,
    test: Annotated[
        list[str] | None, Option(help="Test 'outcome.age = 0', or all terms of a variable. Repeatable.")
    ] = None,
    estimate: Annotated[
        list[str] | None,
        Option(help="Estimate a function such as 'outcome.age / outcome.income'. Repeatable."),
    ] = None,
    sensitivity: Annotated[
        bool, Option("--sensitivity", help="Refit the model under other assumptions about selection.")
    ] = False,
    out: Annotated[
        list[Path] | None,
        Option(help=f"Save the table, and all that is printed: {', '.join(OUT_SUFFIXES)}. Repeatable."),
    ] = None,
    layout: Annotated[Literal["journal", "appendix"] | None, Option(help="The layout of the table.")] = None,
    keep: Annotated[
        list[str] | None, Option(help="Show only this variable, term or pattern in the table. Repeatable.")
    ] = None,
    drop: Annotated[list[str] | None, Option(help="Hide this variable or term. Repeatable.")] = None,
    order: Annotated[list[str] | None, Option(help="Put this variable or term first. Repeatable.")] = None,
    indicate: Annotated[
        list[str] | None,
        Option(help="Replace terms by Yes or No, as in 'Region effects=region'. Repeatable."),
    ] = None,
    statistic: Annotated[
        list[str] | None, Option(help="A statistic for the table, such as n_obs or aic. Repeatable.")
    ] = None,
    beneath: Annotated[
        list[str] | None, Option(help="What to print with each estimate: se, ci, z or p. Repeatable.")
    ] = None,
    side_by_side: Annotated[bool, Option("--side-by-side", help="Give each equation a column.")] = False,
    automatic_notes: Annotated[
        Literal["full", "short", "none"] | None, Option(help="The notes under the table.")
    ] = None,
    plot: Annotated[Path | None, Option(help="Save the plot, as .png or .pdf.")] = None,
    no_labels: Annotated[
        bool, Option("--no-labels", help="Show the names and codes, not the data file's labels.")
    ] = False,
    missing: Missing = None,
    header: HeaderRow = None,
    sheet: Sheet = None,
    decimal: DecimalMark = None,
    encoding: Encoding = None,
    non_answers: Annotated[
        Literal["missing", "keep"] | None,
        Option(help="Treat codes labelled 'Refused' as missing, or keep all codes such as 999."),
    ] = None,
    **options: Any,
) -> str:
    """Fit a model to a data file, and print its summary.

    --plot draws the profile likelihood of rho. With --sensitivity, it draws the estimates against rho.
    """
    choices = table_choices(
        out,
        layout=layout,
        keep=keep,
        drop=drop,
        order=order,
        indicate=indicate,
        statistic=statistic,
        beneath=beneath,
        side_by_side=side_by_side,
        automatic_notes=automatic_notes,
    )
    if seed is not None and bootstrap is None:
        raise OptionError("--seed needs --bootstrap.")
    require_plot_suffix(plot)
    variants = _variants(given(**options))
    families = {title: family_named(family, variant) for title, variant in variants.items()}
    if len(families) > 1 and (sensitivity or plot):
        raise OptionError("--sensitivity and --plot take one model, not several.")
    reading = reading_options(
        missing, header, no_labels, sheet=sheet, decimal=decimal, encoding=encoding, non_answers=non_answers
    )
    model = next(iter(families.values()))
    formulas = [formula.text for formula in model.formulas()]
    with working("Reading"):
        # The last fit takes the only reference to the data, whose memory is then free for its estimator.
        frames = [read_columns(file, model.columns, formulas, **reading)] * len(families)
    fits = {}
    results = {}
    printed = []
    for title, chosen in families.items():
        fitted = fit_frame(chosen, frames.pop())
        fits[title] = fitted if bootstrap is None else fitted.bootstrap(bootstrap, seed or 0)
        results[title] = [*money(fits[title], wtp, by, price, margins), *tests(fits[title], test, estimate)]
        printed += [fits[title].summary(), *(each.text for each in results[title])]
    if len(fits) > 1:
        results[""] = [comparison(fits)]
        printed.append(results[""][0].text)

    first = next(iter(fits.values()))
    others = pw.sensitivity(first) if sensitivity else None
    if plot and not others and first.estimates.profile is None:
        raise OptionError(
            "--plot draws the likelihood of rho, which only a selection model has, if it is fitted by "
            "maximum likelihood and rho is not fixed. With the two-step method, add --sensitivity."
        )
    other_tables = [others.table] if others else []
    files = {}
    if out:
        main_table = pw.table(fits if len(fits) > 1 else first, money=wtp, **choices)
        # A file is in UTF-8, so it keeps the characters that the console lacks.
        text = "\n\n".join([*printed, *(table_text(each.description) for each in other_tables)])
        files = saved(out, text, [main_table, *other_tables], fits, results)
    if plot:
        draw = others.plot if others else lambda: pw.profile_plot(first)
        files[plot] = plot_file(plot, draw, first.source.synthetic)
    write_files(files, inputs=[file])
    return "\n\n".join([*printed, *map(str, other_tables)])


def _variants(options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the options of each model to fit, by the title of its column."""
    options = {name: python_value(name, option_types()[name], value) for name, value in options.items()}
    for name in _COMPARED_OPTIONS:
        if options.get(name):
            if len({value.lower() for value in options[name]}) < len(options[name]):
                raise OptionError(f"--{name} is given the same value twice.")
            return {value.capitalize(): options | {name: value} for value in options[name]}
    return {"(1)": options}


def _family_flags() -> Iterator[inspect.Parameter]:
    """Yield a flag for each option of any family. Its help names the families that take it."""
    options = [(title, option) for title, family in FAMILIES.items() for option in family.options()]
    for name, hint in option_types().items():
        owners = {title: option for title, option in options if option.name == name}
        if text := next(iter(owners.values())).metadata.get("help"):
            if len(owners) < len(FAMILIES):
                text += f" For {', '.join(owners)}."
            yield flag(name, hint, text, repeatable=name in _COMPARED_OPTIONS)


def fit_app() -> typer.Typer:
    """Build the command, with the families' flags in place of the `**options` of `fit`."""
    _, family, *others, _ = inspect.signature(fit).parameters.values()
    return command_with(fit, [family, *_family_flags(), *others], str(fit.__doc__))
