"""The subcommands that write or read a study file: `init`, `check`, `report` and `example`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pwyw_stats.cli.options import DecimalMark, Encoding, HeaderRow, Sheet, reading_options
from pwyw_stats.errors import NotEstimableError, OptionError, OutputError
from pwyw_stats.messages import counted
from pwyw_stats.progress import working

if TYPE_CHECKING:
    from pwyw_stats.survey.preparation import Survey

Data = Annotated[
    Path | None, typer.Option(help="A data file to use in place of the one that the study names.")
]


def init(
    file: Annotated[
        Path, typer.Argument(help="A CSV, Excel, SPSS, Stata or Parquet file, or a Qualtrics .qsf file.")
    ],
    out: Annotated[Path, typer.Option(help="The study file to write. It must not exist.")] = Path(
        "study.toml"
    ),
    qsf: Annotated[
        Path | None,
        typer.Option(help="The Qualtrics .qsf file of an export. Default: one in its folder that fits it."),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(help="The export of a .qsf file. Default: the file in its folder that fits it."),
    ] = None,
    sheet: Sheet = None,
    decimal: DecimalMark = None,
    encoding: Encoding = None,
    header: HeaderRow = None,
) -> None:
    """Write a study file that describes each column of your data.

    The study file lists the questions, with their labels, choices, ranges and codes for no answer. You then
    add a scenario (what respondents were asked about) and a model, by uncommenting an example.
    """
    from pwyw_stats.survey.drafting.draft import write_draft
    from pwyw_stats.survey.drafting.sources import QSF
    from pwyw_stats.survey.files.sheet import ReadOptions

    if data and (qsf or file.suffix.lower() != QSF):
        raise OptionError(
            "--data names the export of a .qsf file, as in: pwyw init survey.qsf --data export.csv"
        )
    options = ReadOptions(**reading_options(None, header, sheet=sheet, decimal=decimal, encoding=encoding))
    with working("Drafting the study"):
        draft = write_draft(data or file, out, file if data else qsf, options)
    typer.echo("\n".join(draft.summary))
    if draft.guesses:
        typer.echo("\nPlease check these guesses. Each is marked CHECK in the study file.")
        for guess in draft.guesses:
            typer.echo(f"  {guess}")
    typer.echo(f"\nNext, uncomment and adapt the example scenario and model at the end of {out}. Then run:")
    path = f'"{out}"' if " " in str(out) else out
    typer.echo(f"  pwyw check {path}\n  pwyw report {path} --out out")


def report(
    out: Annotated[Path, typer.Option(help="The folder to write the report to.")],
    study: Annotated[
        Path | None, typer.Argument(help="A study file. Default: the study of arXiv 2508.03262.")
    ] = None,
    data: Data = None,
    runs: Annotated[
        list[Path] | None,
        typer.Option(
            "--runs",
            "--run",
            help="A run (a file of simulated answers) to compare with the humans, or a folder of runs. "
            "You may repeat this option.",
        ),
    ] = None,
    absent: Annotated[
        Literal["wrong", "omit"],
        typer.Option(help="Whether respondents who are not in a run count as wrong answers, or are omitted."),
    ] = "wrong",
    reps: Annotated[
        int, typer.Option(help="The number of resamples for the confidence intervals of a run's scores.")
    ] = 1000,
    seed: Annotated[int, typer.Option(help="The random seed for resampling and cross-validation.")] = 0,
    language: Annotated[
        str | None, typer.Option(help="The language, such as ko. Default: the study file's language.")
    ] = None,
    sheet: Sheet = None,
    decimal: DecimalMark = None,
    encoding: Encoding = None,
    header: HeaderRow = None,
) -> None:
    """Fit a study's models, and write a report with tables and plots.

    Without a study file, the report is an example: the study of arXiv 2508.03262, with synthetic respondents
    unless you give --data.
    """
    from pwyw_stats.reporting.report.assembly import write_report

    with working("Writing the report"):
        survey = _prepared(study, data, language, header, sheet=sheet, decimal=decimal, encoding=encoding)
        page = write_report(survey, out, runs=runs or (), absent=absent, reps=reps, seed=seed)
    synthetic = " (synthetic data)" if survey.synthetic else ""
    pilot = " (simulated pilot)" if survey.is_pilot else ""
    typer.echo(f"Wrote {page}{synthetic}{pilot}")


def example(folder: Annotated[Path, typer.Argument(help="The folder to write to.")]) -> None:
    """Write an example study, with synthetic answers, for you to edit.

    The folder gets the study file and the experiment file of arXiv 2508.03262, and a data file.
    """
    from pwyw_stats.output import write_files
    from pwyw_stats.studies.example import example_files

    files = {folder / name: content for name, content in example_files().items()}
    for path in files:
        if path.exists():
            raise OutputError(f"{path} exists and may hold your edits. Choose another folder.")
    write_files(files)
    typer.echo(f"Wrote {', '.join(path.name for path in files)} to {folder}. The answers are synthetic.")
    typer.echo(f"Next: pwyw report {folder / 'study.toml'} --out {folder / 'out'}")


def check(
    study: Annotated[Path, typer.Argument(help="A study file.")],
    data: Data = None,
    out: Annotated[Path | None, typer.Option(help="A CSV file in which to save the coded data.")] = None,
    sheet: Sheet = None,
    decimal: DecimalMark = None,
    encoding: Encoding = None,
    header: HeaderRow = None,
) -> None:
    """Check the data against a study file, and list every problem."""
    from pwyw_stats.output import csv_bytes, write_files

    if out and out.suffix.lower() != ".csv":
        raise OptionError(f"--out writes CSV, so {out.name} should end in .csv.")
    with working("Checking"):
        survey = _prepared(study, data, None, header, sheet=sheet, decimal=decimal, encoding=encoding)
        lines = list(_findings(survey))
        if out:
            write_files({out: csv_bytes(survey.data)}, inputs=survey.protected)
            lines.append(f"Wrote {out}")
    typer.echo("\n".join(lines))


def _findings(survey: "Survey") -> Iterator[str]:
    """Yield the lines that `check` prints about data that has no problems."""
    from pwyw_stats.survey.builders import NEGATIVE_ALPHA
    from pwyw_stats.survey.study.scenarios import WHAT_TO_ADD

    study = survey.study
    yield f"No problems: {survey.size}, {counted(len(study.items), 'item')}."
    unanswered = survey.unanswered()
    if survey.is_pilot:
        yield "  Nobody answered any scenario, so this is a pilot. You can simulate it, but not score it."
        unanswered = unanswered.drop(study.questions, errors="ignore")
    for name, count in unanswered.items():
        yield f"  {name}: {count:,} asked but did not answer"
    for scale in survey.reliability().dropna().to_dict("records"):
        line = "  {variable}: Cronbach's alpha {alpha:.3f} ({items} items, n = {n})".format_map(scale)
        yield f"{line}. {NEGATIVE_ALPHA}" if scale["alpha"] < 0 else line
    for name in () if survey.is_pilot else study.models:
        if isinstance(reason := survey.attempt(name), NotEstimableError):
            yield f"  model {name} is not estimable: {reason}"
    if not study.scenarios and not study.models:
        yield f"The study has nothing to report yet. {WHAT_TO_ADD}"


def _prepared(
    study_file: Path | None, data: Path | None, language: str | None, header: str | None, **flags: str | None
) -> "Survey":
    from pwyw_stats.studies.korea import bundled_study
    from pwyw_stats.studies.synthetic import synthetic_respondents
    from pwyw_stats.survey.preparation import prepare
    from pwyw_stats.survey.study.loading import load_study

    study = load_study(study_file) if study_file else bundled_study()
    if language:
        from pwyw_stats.reporting.report.language import languages

        # If the report has its own sentences in this language, the study needs no labels in it.
        study = study.in_language(language, strict=language not in languages())
    reading: dict[str, Any] = reading_options(None, header, False, **flags)
    if not study_file and not data:
        if reading:
            raise OptionError("--sheet, --decimal, --encoding and --header need --data.")
        return prepare(study, synthetic_respondents())
    return prepare(study, data, **reading)
