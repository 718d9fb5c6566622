"""The section on what the models say in currency, and how far that depends on their assumptions."""

import pandas as pd

from pwyw_stats.errors import NotEstimableError
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.money.wtp import misfit, wtp
from pwyw_stats.reporting.report.contents import NamedFigure, NamedTable, Part, Section
from pwyw_stats.reporting.report.sections.human_models import Attempts, main_models, model_titles
from pwyw_stats.reporting.sensitivity import Sensitivity, sensitivity
from pwyw_stats.reporting.tables.money import margins_table, wtp_table
from pwyw_stats.reporting.tables.numbers import fixed, money_decimals
from pwyw_stats.survey.study.description import Study

_Frames = dict[str, pd.DataFrame]
_METHOD_NOTE = (
    "Zero offers count as zero revenue. Intervals allow for the parameters and for who was sampled."
)


def money_section(study: Study, attempts: Attempts) -> Section:
    fits = {name: fit for name, fit in attempts.items() if isinstance(fit, Fit)}
    titles, labels, unit = model_titles(study, list(fits)), study.labels(), currency_notes(study)
    overall, cautions = _overall(fits, titles)
    if not overall:
        return Section("Money", list(cautions))

    blocks = {titles[name]: found for name, found in overall.items()}
    notes = [*unit, _METHOD_NOTE, *cautions]
    parts: list[Part] = [NamedTable("money", wtp_table(blocks, "Willingness to pay", notes))]
    numbers: dict[str, _Frames] = {"wtp": overall, "margins": {}, "sensitivity": {}, "wtp_by_group": {}}
    findings = []
    for name in overall:
        fit, title = fits[name], titles[name]
        if by := study.models[name].wtp_by:
            blocks, numbers["wtp_by_group"][name] = _by_group(fit, by, labels)
            caption = f"{title}: willingness to pay by {labels[by]}"
            parts.append(NamedTable(f"money_{name}", wtp_table(blocks, caption, unit)))
        if name not in main_models(study):
            continue
        numbers["margins"][name] = effects = fit.margins()
        if len(effects):
            table = margins_table(effects, labels, f"{title}: average effects", unit)
            parts.append(NamedTable(f"margins_{name}", table, folded=True))
        caption = f"{title}: the outcome under other assumptions about selection"
        found = sensitivity(fit, labels=labels, caption=caption)
        numbers["sensitivity"][name] = found.tidy()
        caption = f"{title}: the likelihood, revenue and the slopes that move most with ρ."
        parts.append(NamedFigure(f"sensitivity_{name}", caption, found.plot))
        parts.append(NamedTable(f"sensitivity_{name}", found.table.description, folded=True))
        findings.append(f"{title}: {_finding(overall[name], found, study.currency)}")
    tidy = {stem: _stacked(frames) for stem, frames in numbers.items() if frames}
    return Section("Money", parts, tidy, findings)


def currency_notes(study: Study) -> list[str]:
    return [f"Amounts are in {study.currency}."] if study.currency else []


def _overall(fits: dict[str, Fit], titles: dict[str, str]) -> tuple[_Frames, list[str]]:
    """Each model's money figures, and what a reader must be told about them or their absence."""
    figures, cautions = {}, []
    for name, fit in fits.items():
        try:
            figures[name] = wtp(fit.predictor, None, 0.95)
        except NotEstimableError as reason:
            cautions.append(f"{titles[name]}: not estimable. {reason}")
            continue
        if note := misfit(figures[name]):
            cautions.append(f"{titles[name]}: {note}")
    return figures, cautions


def _by_group(fit: Fit, by: str, labels: dict[str, str]) -> tuple[_Frames, pd.DataFrame]:
    groups, gaps = wtp(fit.predictor, by, 0.95), fit.wtp_contrasts(by)
    names = {level: labels.get(f"{by}={level}", str(level)) for level in groups.index.unique(0)}
    blocks = {names[level]: frame.droplevel(0) for level, frame in groups.groupby(level=0, sort=False)}
    for level, frame in gaps.groupby(level=0, sort=False):
        blocks[f"{names[level]} less {names[frame.reference.iloc[0]]}"] = frame.droplevel(0)
    return blocks, pd.concat(blocks, names=["group"]).drop(columns="reference")


def _stacked(frames: _Frames) -> pd.DataFrame:
    stacked = pd.concat(frames, names=["study_model"])
    return stacked.reset_index([name for name in stacked.index.names if name])


def _finding(result: pd.DataFrame, found: Sensitivity, currency: str | None) -> str:
    revenue = result.to_dict("index")["revenue_per_person"]
    others = found.tidy().query("term == 'revenue_per_person'").estimate
    figures = (
        revenue["estimate"],
        revenue["conf_low"],
        revenue["conf_high"],
        revenue["observed"],
        others.min(),
        others.max(),
    )
    estimate, low, high, observed, least, most = (
        fixed(figure, money_decimals(revenue["estimate"])) for figure in figures
    )
    unit = f" {currency}" if currency else ""
    return (
        f"expected revenue per person is {estimate}{unit} (95% interval {low} to {high}; "
        f"observed {observed}). Other assumptions about selection give {least} to {most}."
    )
