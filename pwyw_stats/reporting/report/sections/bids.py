"""The section on scenarios of bids: who says yes at each, and the willingness to pay that follows."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from pwyw_stats.agreement.baselines.predictors import cluster_codes
from pwyw_stats.agreement.pricing.product_demand import HUMANS
from pwyw_stats.agreement.scoring import CEILING, Scores
from pwyw_stats.errors import NotEstimableError
from pwyw_stats.models.fit import Fit
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.report.contents import NamedTable, ReportSection
from pwyw_stats.reporting.report.sections.grouping import in_order
from pwyw_stats.reporting.report.wording import currency_notes
from pwyw_stats.reporting.tables.description import Cell, Row, simple_table
from pwyw_stats.reporting.tables.money import quiet_wtp, wtp_table
from pwyw_stats.reporting.tables.numbers import number
from pwyw_stats.runs.run import Run
from pwyw_stats.survey.preparation import Survey

_MAX_BIDS = 12
_N_BANDS = 6


def bids_section(scores: Scores) -> ReportSection:
    study = scores.survey.study
    runs = [run for run in in_order(scores.runs) if not (run.is_baseline or run.is_calibrated)]
    section = acceptance_section(scores.survey, runs)
    wtp = {}
    for name in (name for name, scenario in study.scenarios.items() if scenario.bids and runs):
        blocks = {}
        for title, source in ({HUMANS: CEILING} | {run.name: run.name for run in runs}).items():
            fit = scores.fits[source].get(name)
            if isinstance(fit, Fit):
                with suppress(NotEstimableError):
                    blocks[title] = quiet_wtp(fit)
                    wtp[name, title] = blocks[title]
        if blocks:
            caption = f"{study.scenario_label(name)}: human and simulated willingness to pay"
            notes = [
                *currency_notes(study),
                "The estimates use no sampling weights.",
            ]
            if len(blocks) <= len(runs):
                notes.append("A model that is not estimable is left out. The appendix gives the reason.")
            if not study.products and cluster_codes(scores.survey).max() + 1 < len(scores.survey.data):
                notes.append("These standard errors ignore the study's clusters, so they may be too small.")
            section.parts.append(NamedTable(f"bids_wtp_{name}", wtp_table(blocks, caption, notes)))
    if wtp:
        section.numbers["run_wtp"] = pd.concat(wtp, names=["scenario", "source"]).reset_index()
    return section


def acceptance_section(survey: Survey, runs: list[Run]) -> ReportSection:
    """Tabulate who says yes to each first bid. If humans answered, the runs are limited to those people."""
    study = survey.study
    section = ReportSection(Phrase("Bids"))
    frames = {}
    for name, scenario in study.scenarios.items():
        if not scenario.bids or study.products:
            continue
        human = survey.data[scenario.opening]
        sources = {run.name: run.answers[scenario.opening] for run in runs}
        if human.notna().any():
            sources = {HUMANS: human} | {run: each.where(human.notna()) for run, each in sources.items()}
        frames[name] = _by_bid(survey.data[scenario.bids[0]], sources, scenario.yes)
        rows = []
        for source, shares in frames[name].groupby("source", sort=False):
            rows.append(Row(str(source), tuple(number(percent, 1) for percent in shares.yes_percent)))
            rows.append(Row("", tuple(Cell(f"({n:,}", ")") for n in shares.n)))
        if rows:
            caption = f"{study.scenario_label(name)}: percentage who say yes, by first bid"
            notes = ["The number of answers is in parentheses.", *currency_notes(study)]
            table = simple_table(caption, list(frames[name].bid.unique()), rows, notes)
            section.parts.append(NamedTable(f"bids_{name}", table))
    if frames:
        section.numbers["bids"] = pd.concat(frames, names=["scenario"]).reset_index(0)
    return section


def _by_bid(bids: "pd.Series[float]", sources: Mapping[str, "pd.Series[float]"], yes: int) -> pd.DataFrame:
    groups = bids if bids.nunique() <= _MAX_BIDS else np.ceil(_N_BANDS * bids.rank(pct=True))
    rows = []
    for source, source_answers in sources.items():
        for _, group in bids.groupby(groups):
            label = " to ".join(dict.fromkeys(f"{bid:,.10g}" for bid in (group.min(), group.max())))
            answers = source_answers[group.index].dropna()
            rows.append((source, label, 100 * (answers == yes).mean(), len(answers)))
    return pd.DataFrame(rows, columns=["source", "bid", "yes_percent", "n"])
