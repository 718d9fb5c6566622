"""The section on what the models say in currency."""

import math
import warnings
from collections.abc import Iterator

import pandas as pd

from pwyw_stats.errors import MisfitWarning, NotEstimableError
from pwyw_stats.messages import listing
from pwyw_stats.models.fit import Fit
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.report.contents import NamedTable, Part, ReportSection
from pwyw_stats.reporting.report.methods import money_methods
from pwyw_stats.reporting.report.sections.human_models import Attempts, is_of_money, main_models, model_titles
from pwyw_stats.reporting.report.sections.prices import prices_section
from pwyw_stats.reporting.report.wording import about, currency_suffix, estimate_in_words, quoted
from pwyw_stats.reporting.tables.money import (
    QUANTITIES,
    is_filled_in,
    margins_table,
    money_note,
    quiet_wtp,
    wtp_table,
)
from pwyw_stats.reporting.tables.numbers import money_decimals
from pwyw_stats.survey.preparation import Survey

_Frames = dict[str, pd.DataFrame]
_FILLED_IN = "If a participant stated no amount, the expected amount given the regressors is used."


def money_section(survey: Survey, attempts: Attempts) -> ReportSection:
    study = survey.study
    labels = study.labels()
    fits = {name: fit for name, fit in attempts.items() if isinstance(fit, Fit) and is_of_money(study, fit)}
    titles = model_titles(study, list(fits))
    wtp = {}
    cautions: list[str] = []
    for name, fit in fits.items():
        try:
            if fit.family.has_amounts:
                wtp[name] = quiet_wtp(fit)
        except NotEstimableError as reason:
            refusal = Phrase("Willingness to pay is not estimable.")
            cautions.append(about(titles[name], refusal, reason.message))

    parts: list[Part] = list(cautions)
    if wtp:
        notes = list(dict.fromkeys(money_note(estimates, study.currency) for estimates in wtp.values()))
        if any("observed" in estimates for estimates in wtp.values()):
            notes.append("Revenue per person counts a respondent who pays nothing as zero.")
        if any(map(is_filled_in, wtp.values())):
            notes.append(_FILLED_IN)
        blocks = _distinct({titles[name]: estimates for name, estimates in wtp.items()})
        parts = [NamedTable("money", wtp_table(blocks, "Willingness to pay", notes + cautions))]
    prices = prices_section(survey, fits, wtp)
    parts += prices.parts
    with_units = {name: estimates.assign(unit=estimates.attrs["unit"]) for name, estimates in wtp.items()}
    frames: dict[str, _Frames] = {"wtp": with_units, "margins": {}, "wtp_by_group": {}}
    findings: list[str] = []
    for name, fit in fits.items():
        # A model of a yes or no has effects, though no money estimates.
        if fit.family.has_amounts and name not in wtp:
            continue
        notes = [money_note(wtp[name], study.currency)] if name in wtp else []
        if by := study.models[name].wtp_by:
            blocks, frames["wtp_by_group"][name] = _by_group(fit, by, labels)
            caption = f"{titles[name]}: willingness to pay by {quoted(labels[by])}"
            parts.append(NamedTable(f"money_{name}", wtp_table(blocks, caption, notes)))
        if name not in main_models(study):
            continue
        with warnings.catch_warnings(record=True) as misfits:
            warnings.simplefilter("always", MisfitWarning)
            effects = fit.margins()
        frames["margins"][name] = effects
        if len(effects):
            notes += [str(misfit.message) for misfit in misfits if misfit.category is MisfitWarning]
            table = margins_table(effects, labels, f"{titles[name]}: average marginal effects", notes)
            parts.append(NamedTable(f"margins_{name}", table, folded=True))
        if name in wtp:
            findings.append(about(titles[name], *_sentences(wtp[name], currency_suffix(study))))
    numbers = {stem: by_model(each) for stem, each in frames.items() if each} | prices.numbers
    methods = money_methods((fits[name], estimates) for name, estimates in wtp.items())
    title = Phrase("Willingness to pay" if wtp or cautions or prices.parts else "Marginal effects")
    return ReportSection(
        title, parts, numbers, findings + prices.findings, methods + prices.methods, cautions
    )


def _distinct(wtp: _Frames) -> _Frames:
    """Merge the blocks of models that have the same estimates, as models of the same answers do."""
    alike: dict[str, list[str]] = {}
    for title, estimates in wtp.items():
        alike.setdefault(estimates.to_csv(float_format="%.8g"), []).append(title)
    if len(alike) == 1 < len(wtp):
        return {"All models give the same estimates": next(iter(wtp.values()))}
    return {
        listing(map(quoted, titles), len(titles)) if titles[1:] else titles[0]: wtp[titles[0]]
        for titles in alike.values()
    }


def _by_group(fit: Fit, by: str, labels: dict[str, str]) -> tuple[_Frames, pd.DataFrame]:
    """Return the estimates for each group and their differences, as blocks of a table and as one frame."""
    groups = quiet_wtp(fit, by)
    names = {level: labels.get(f"{by}={level}", str(level)) for level in groups.index.unique(0)}
    blocks = {names[level]: frame.droplevel(0) for level, frame in groups.groupby(level=0, sort=False)}
    for level, frame in fit.wtp_contrasts(by).groupby(level=0, sort=False):
        blocks[f"{names[level]} minus {names[frame.reference.iloc[0]]}"] = frame.droplevel(0)
    tidy = pd.concat(blocks, names=["group"]).drop(columns="reference")
    return blocks, tidy.assign(unit=groups.attrs["unit"])


def by_model(frames: _Frames) -> pd.DataFrame:
    """Stack the models' frames, and turn every named index into a column."""
    non_empty = {name: frame for name, frame in frames.items() if len(frame)}
    stacked = pd.concat(non_empty or frames, names=["study_model"])
    return stacked.reset_index([name for name in stacked.index.names if name])


def _sentences(wtp: pd.DataFrame, unit: str) -> Iterator[str]:
    rows = wtp.dropna(subset="estimate").to_dict("index")
    leading = "revenue_per_person" if "revenue_per_person" in wtp.index else wtp.index[0]
    for quantity in dict.fromkeys([leading, "median"]):
        if row := rows.get(quantity):
            size: str = Phrase("infinite")
            if math.isfinite(row["estimate"]):
                size = estimate_in_words(row, money_decimals(row["estimate"]), unit)
            yield Phrase("The estimate of “{quantity}” is {size}.", quantity=QUANTITIES[quantity], size=size)
