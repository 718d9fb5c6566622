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
    titles, labels = model_titles(study, list(fits)), study.labels()
    unit = [f"Amounts are in {study.currency}."] * bool(study.currency)
    overall: _Frames = {}
    cautions: list[str] = []
    for name, fit in fits.items():
        try:
            overall[name] = wtp(fit.predictor, None, 0.95)
            cautions += [f"{titles[name]}: {note}" for note in [misfit(overall[name])] if note]
        except NotEstimableError as reason:
            cautions.append(f"{titles[name]}: not estimable. {reason}")
    parts: list[Part] = list(cautions)
    if overall:
        notes = [*unit, _METHOD_NOTE, *cautions]
        parts = [
            NamedTable(
                "money",
                wtp_table(
                    {titles[name]: found for name, found in overall.items()}, "Willingness to pay", notes
                ),
            )
        ]

    numbers: dict[str, _Frames] = {"wtp": overall, "margins": {}, "sensitivity": {}, "wtp_by_group": {}}
    findings = []
    for name in overall:
        fit, title = fits[name], titles[name]
        if by := study.models[name].wtp_by:
            blocks, numbers["wtp_by_group"][name] = _by_group(fit, by, labels)
            parts.append(
                NamedTable(
                    f"money_{name}", wtp_table(blocks, f"{title}: willingness to pay by {labels[by]}", unit)
                )
            )
        if name in main_models(study):
            numbers["margins"][name] = effects = fit.margins()
            if len(effects):
                parts.append(
                    NamedTable(
                        f"margins_{name}",
                        margins_table(effects, labels, f"{title}: average effects", unit),
                        folded=True,
                    )
                )
            found = sensitivity(
                fit, labels=labels, caption=f"{title}: the outcome under other assumptions about selection"
            )
            numbers["sensitivity"][name] = found.tidy()
            parts.append(
                NamedFigure(
                    f"sensitivity_{name}",
                    f"{title}: the likelihood, revenue and the slopes that move most with ρ.",
                    found.plot,
                )
            )
            parts.append(NamedTable(f"sensitivity_{name}", found.table.description, folded=True))
            findings.append(f"{title}: {_finding(overall[name], found, study.currency)}")
    tidy = {stem: _stacked(frames) for stem, frames in numbers.items() if frames}
    return Section("Money", parts, tidy, findings)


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
    return (
        f"expected revenue per person is {estimate}{f' {currency}' * bool(currency)} (95% interval "
        f"{low} to {high}; "
        f"observed {observed}). Other assumptions about selection give {least} to {most}."
    )
