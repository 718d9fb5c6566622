"""The section on the scenarios' models, fitted to each run."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from pwyw_stats.agreement.scoring import CEILING, Scores
from pwyw_stats.errors import PwywError
from pwyw_stats.models.fit import Fit
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.figures.run_slopes import run_slopes_plot
from pwyw_stats.reporting.figures.style import PALETTE
from pwyw_stats.reporting.report.contents import NamedFigure, NamedTable, Part, ReportSection
from pwyw_stats.reporting.report.sections import grouping
from pwyw_stats.reporting.report.sections.human_models import tidy_fits
from pwyw_stats.reporting.tables.regression import table
from pwyw_stats.runs.run import Run

_PLOTTED = ["run", "scenario", "equation", "term", "estimate"]
_REFITTED = (
    "The human model is refitted in the same way as the others, so its confidence intervals may differ from "
    "those in the section on models."
)


def run_models_section(scores: Scores) -> ReportSection:
    study = scores.survey.study
    parts: list[Part] = []
    if scores.fits[CEILING]:
        parts.append(
            "Each scenario's model is fitted to the human answers and to the answers of each run, without "
            "weights or clusters."
        )
    if any(
        isinstance(fit, Fit) and fit.family.corrects_for_selection for fit in scores.fits[CEILING].values()
    ):
        parts.append("A Heckman model of open-ended amounts is fitted by the two-step estimator.")
    every_fit: dict[tuple[str, ...], Fit | PwywError] = {
        (run.name, name): fit for run in scores.runs for name, fit in scores.fits[run.name].items()
    }
    numbers = tidy_fits(every_fit, ["run", "scenario"])
    simulated = numbers.get("coefficients", pd.DataFrame(columns=_PLOTTED))
    simulated = simulated.assign(series=simulated.run.map(_series(scores.runs))).dropna(subset="series")
    for name, human in scores.fits[CEILING].items():
        if isinstance(human, Fit):
            runs = simulated[simulated.scenario == name]
            shown = "the human coefficients" + (", and a point for each run" if len(runs) else "")
            caption = f"{study.scenario_label(name)}: {shown}. {_REFITTED}"
            draw = partial(run_slopes_plot, human, runs, study.labels())
            parts.append(NamedFigure(f"coefficients_{name}", caption, draw))
    parts += refit_tables(scores)
    return ReportSection(
        Phrase("Twins: models"), parts, {f"run_{name}": frame for name, frame in numbers.items()}
    )


def refit_tables(scores: Scores) -> Iterator[NamedTable]:
    """Tabulate each scenario's model for every run and baseline, as the paper's Tables 3 to 18 do."""
    study = scores.survey.study
    setups = grouping.by_setup(scores.runs)
    for title, columns in setups.items():
        for name in scores.fits[CEILING]:
            fits = {heading: scores.fits[run][name] for heading, run in columns.items()}
            caption = f"{study.scenario_label(name)}: the model fitted to predicted answers ({title})"
            description = table(fits, layout="appendix", labels=study.labels(), caption=caption).description
            yield NamedTable(f"runs_{name}_{grouping.slug(title, setups)}", description, folded=True)


def _series(runs: list[Run]) -> dict[str, str]:
    """Return each simulated run's legend entry: its model, or its setup if a few runs share one model."""
    shown = [run for run in runs if not (run.is_baseline or run.is_calibrated)]
    models = {run.name: run.setup.model or run.name for run in shown}
    if len(set(models.values())) == 1 and 1 < len(shown) <= len(PALETTE):
        return {run.name: grouping.setup_label(*run.setup[1:]) or run.name for run in shown}
    return models
