"""The section on how simulated amounts are spread, beside those of the humans."""

from functools import partial
from itertools import product

import pandas as pd

from pwyw_stats.agreement.pricing.offers import in_money
from pwyw_stats.agreement.pricing.product_demand import HUMANS
from pwyw_stats.agreement.scoring import Scores
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.figures.amounts import PriceBands, distributions, heatmaps
from pwyw_stats.reporting.report.contents import NamedFigure, NamedTable, Part, ReportSection
from pwyw_stats.reporting.report.sections import grouping, score_findings, score_tables
from pwyw_stats.reporting.report.wording import axis_unit


def amounts_section(scores: Scores) -> ReportSection:
    study = scores.survey.study
    unit = axis_unit(study)
    parts: list[Part] = []
    percentages = []
    answers = {HUMANS: scores.survey.data} | {run.name: run.answers for run in grouping.in_order(scores.runs)}
    amounts = {}
    bands = {}
    for name, scenario in study.scenarios.items():
        label = study.scenario_label(name)
        if scenario.amount:
            amounts[name] = {
                source: in_money(study, scenario.amount, each) for source, each in answers.items()
            }
            bands[name] = PriceBands.covering(amounts[name][HUMANS])
            for source, values in amounts[name].items():
                by_band = zip(bands[name].labels[:-1], bands[name].percentages(values), strict=True)
                percentages += [(source, name, band, percent) for band, percent in by_band]
            draw = partial(distributions, bands[name], amounts[name], label, unit)
            caption = f"{label}: the percentage of the amounts that fall in each range."
            parts.append(NamedFigure(f"amounts_{name}", caption, draw))
        table = score_tables.closeness_table(scores, name)
        parts.append(NamedTable(f"closeness_{name}", table, folded=len(scores.runs) > 8))
    if not bands:
        return ReportSection(Phrase("Twins: other measures of agreement"), parts)

    counts = {}
    cells = []
    for run, name in product(scores.runs, bands):
        crossed = bands[name].crossed(amounts[name][HUMANS], amounts[name][run.name])
        counts[run.name, name] = crossed
        pairs = product(bands[name].labels[:-1], bands[name].labels)
        cells += [(run.name, name, *pair, int(n)) for pair, n in zip(pairs, crossed.flat, strict=True)]
    setups = grouping.by_setup(scores.runs)
    for title, columns in setups.items():
        panels = {
            f"{study.scenario_label(name)}: {heading}": (bands[name], counts[run, name])
            for name in bands
            for heading, run in columns.items()
        }
        caption = f"The number of respondents by their own amount and the predicted amount ({title})."
        draw = partial(heatmaps, panels, len(columns), unit)
        parts.append(NamedFigure(f"heatmap_{grouping.slug(title, setups)}", caption, draw, folded=True))
    cell_columns = ["run", "scenario", "human_band", "simulated_band", "people"]
    numbers = {
        "heatmaps": pd.DataFrame(cells, columns=cell_columns),
        "distributions": pd.DataFrame(percentages, columns=["run", "scenario", "band", "percent"]),
    }
    return ReportSection(
        Phrase("Twins: amounts"), parts, numbers, list(score_findings.amount_findings(scores))
    )
