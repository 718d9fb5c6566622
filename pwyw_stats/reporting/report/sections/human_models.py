"""The section on the study's own models."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, TypeAlias

import pandas as pd

from pwyw_stats.agreement.pricing.offers import in_money
from pwyw_stats.errors import OptionError, PwywError, StudyError
from pwyw_stats.messages import listing
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.fitting import ML, TWO_STEP, preferred_two_step
from pwyw_stats.models.results.summary import is_ratio_overruled
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.figures.estimates import coefficient_plot
from pwyw_stats.reporting.labels import term_label
from pwyw_stats.reporting.report.contents import NamedFigure, NamedTable, Part, Printout, ReportSection
from pwyw_stats.reporting.report.tabulation import stacked
from pwyw_stats.reporting.report.wording import about, quoted
from pwyw_stats.reporting.tables.description import Description
from pwyw_stats.reporting.tables.numbers import p_in_words
from pwyw_stats.reporting.tables.regression import table
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.models import TableOfModels

Attempts: TypeAlias = Mapping[str, Fit | PwywError]
_SLOPES = "equation != 'error' and term != 'Intercept'"
_MAX_PLOTTED_TERMS = 30
_MAX_NAMED_TERMS = 12
_AS_APPENDIX = {"layout": "appendix", "beneath": None, "level": None, "stars": None}


def models_section(study: Study, fits: Attempts) -> ReportSection:
    labels = study.labels()
    fitted = {name: fit for name, fit in fits.items() if isinstance(fit, Fit)}
    two_steps = {name: preferred_two_step(fit) for name, fit in fitted.items()}
    first_answers = {name: fit.first_answer for name, fit in fitted.items() if fit.first_answer}
    to_report = {name: first_answers.get(name) or two_steps.get(name) or fit for name, fit in fits.items()}
    parts: list[Part] = list(_figures(study, fits, to_report))
    if first_answers:
        titles = model_titles(study, list(first_answers))
        columns = {titles[name]: fit for name, fit in first_answers.items()}
        caption = "Models of the first answer only (report these estimates)"
        parts.append(NamedTable("first_answers", table(columns, labels=labels, caption=caption).description))
    for name, title in model_titles(study, list(fits)).items():
        if two_steps.get(name):
            caption = f"{title}: two-step estimates (report these) and maximum likelihood estimates"
            estimators = {TWO_STEP: to_report[name], ML: fits[name]}
            both = table(estimators, labels=labels, equations=["outcome"], caption=caption)
            parts.append(NamedTable(f"hausman_{name}", both.description))
    for name, declared in _tables(study).items():
        parts.append(NamedTable(name, _declared_table(study, name, declared, fits)))
        if declared.layout is None:
            as_appendix = declared.model_copy(update=_AS_APPENDIX)
            appendix = _declared_table(study, name, as_appendix, fits, ", with z statistics and p-values")
            parts.append(NamedTable(f"{name}_appendix", appendix, folded=True))
        for model, title in model_titles(study, declared.models).items():
            if model in fitted:
                parts.append(Printout(f"Full summary: {title}", fitted[model].summary()))
    numbers = tidy_fits({(name,): fit for name, fit in fits.items()}, ["model"])
    return ReportSection(Phrase("Models"), parts, numbers, _findings(study, fits, to_report))


def _figures(study: Study, fits: Attempts, to_report: Attempts) -> Iterator[NamedFigure]:
    """Yield a plot of each scenario's model, or else of the first model: others may be in other units."""
    has_scenario_models = any(scenario.model for scenario in study.scenarios.values())
    names = main_models(study) if has_scenario_models else main_models(study)[:1]
    for name, title in model_titles(study, names).items():
        fit = to_report[name]
        if isinstance(fit, Fit) and 1 < fit.tidy().query(_SLOPES).term.nunique() <= _MAX_PLOTTED_TERMS:
            draw = partial(coefficient_plot, fit, labels=study.labels())
            caption = f"{title}: the coefficients, with 95% confidence intervals."
            source = "" if fit is fits[name] else _replacement(fit)
            yield NamedFigure(f"slopes_{name}", joined([caption, source]), draw)


def _declared_table(
    study: Study, name: str, declared: TableOfModels, fits: Attempts, suffix: str = ""
) -> Description:
    titles = model_titles(study, declared.models)
    options: dict[str, Any] = declared.model_dump(exclude_none=True, exclude={"models"}) | {
        "labels": study.labels() | {key: study.say(text) for key, text in declared.labels.items()},
        "spanners": {over: [titles[model] for model in models] for over, models in declared.spanners.items()},
        "caption": study.say(declared.caption or study.title) + suffix,
        "notes": [study.say(note) for note in declared.notes],
    }
    try:
        return table({title: fits[model] for model, title in titles.items()}, **options).description
    except OptionError as fault:
        # A message about an option begins with its name.
        raise StudyError(f"{study.path.name} cannot be used:\n  tables.{name}.{fault}") from None


def tidy_fits(fits: Mapping[tuple[str, ...], Fit | PwywError], keys: list[str]) -> dict[str, pd.DataFrame]:
    """Stack the coefficients and the statistics of fits, with their keys in the columns `keys`."""
    statistics = [
        dict(zip(keys, name, strict=True))
        | (fit.glance().to_dict() if isinstance(fit, Fit) else {"not_estimable": fit.message})
        for name, fit in fits.items()
    ]
    numbers = {"model_statistics": pd.DataFrame(statistics)}
    if coefficients := {name: fit.tidy() for name, fit in fits.items() if isinstance(fit, Fit)}:
        numbers["coefficients"] = stacked(coefficients, *keys)
    return numbers


def _findings(study: Study, fits: Attempts, to_report: Attempts) -> list[str]:
    findings: list[str] = []
    labels = study.labels()
    alpha = study.scoring.alpha
    for name, title in model_titles(study, main_models(study)).items():
        fit = to_report[name]
        if not isinstance(fit, Fit):
            findings.append(about(title, Phrase("The model is not estimable."), fit.message))
            continue
        if not fit.source.regressors:
            continue
        sentences = ["" if fit is fits[name] else _replacement(fit), *_about_slopes(fit, labels, alpha)]
        findings.append(about(title, *sentences, _about_selection(fit, alpha)))
    return findings


def _about_slopes(fit: Fit, labels: Mapping[str, str], alpha: float) -> Iterator[str]:
    slopes = clear_slopes(fit, alpha)
    level = f"{100 * alpha:g}%"
    if fit.family.selection:
        yield Phrase("The following results are for the outcome equation.")
    if slopes.empty:
        yield Phrase("No regressor is statistically significant at the {level} level.", level=level)
    positive, negative = (
        listing((quoted(term_label(term, labels)) for term in terms), _MAX_NAMED_TERMS)
        for terms in (slopes.term[slopes.estimate > 0], slopes.term[slopes.estimate < 0])
    )
    if positive:
        yield Phrase(
            "The coefficient is positive and statistically significant at the {level} level for {terms}.",
            level=level,
            terms=positive,
        )
    if negative:
        yield Phrase(
            "The coefficient is negative and statistically significant at the {level} level for {terms}.",
            level=level,
            terms=negative,
        )


def _about_selection(fit: Fit, alpha: float) -> str:
    glance = fit.glance()
    p_value = glance.get("independence_p_value", math.nan)
    if math.isnan(p_value):
        return ""
    p = p_in_words(p_value)
    if is_ratio_overruled(glance):
        return Phrase("The test for selection bias is inconclusive ({p}).", p=p)
    result = Phrase("The test for selection bias is statistically significant ({p}).", p=p)
    if p_value >= alpha:
        result = Phrase("The test for selection bias is not statistically significant ({p}).", p=p)
    if fit.diagnostics.excluded_terms:
        return result
    return joined([result, Phrase("With no exclusion restriction, this test depends on normality alone.")])


def _replacement(fit: Fit) -> str:
    if fit.family.selection:
        return Phrase(
            "These are the two-step estimates, which should be reported instead of maximum likelihood."
        )
    return Phrase("These estimates use the first answer only.")


def clear_slopes(fit: Fit, alpha: float) -> pd.DataFrame:
    return fit.tidy().query("equation == 'outcome' and term != 'Intercept' and p_value < @alpha")


def is_of_money(study: Study, fit: Fit) -> bool:
    """Say whether a fit explains an amount, and not a scenario's rating or yes-or-no answer."""
    others = {name for each in study.scenarios.values() for name in (*each.yes_or_no, each.rating) if name}
    explained = fit.family.formulas()[1].response.columns
    if fit.family.takes_any_outcome:
        amounts = {each.amount for each in study.scenarios.values() if each.amount}
        return not study.built_on(amounts).isdisjoint(explained)
    return study.built_on(others).isdisjoint(explained)


def stated_amounts(study: Study, data: pd.DataFrame, column: str) -> "pd.Series[float]":
    """Return the amounts in currency, also where the column holds logs, without missing values."""
    return pd.Series(in_money(study, column, data), data.index).dropna()


def main_models(study: Study) -> list[str]:
    """Return the models that scenarios name, or all models if they name none."""
    return [scenario.model for scenario in study.scenarios.values() if scenario.model] or list(study.models)


def model_titles(study: Study, names: list[str]) -> dict[str, str]:
    """Return each model's label, or the models' names if two share a label."""
    titles = {name: study.say(study.models[name].label, name) for name in names}
    return titles if len(set(titles.values())) == len(titles) else {name: name for name in names}


def _tables(study: Study) -> dict[str, TableOfModels]:
    """Return the declared tables, and one more for any models that they leave out."""
    shown = {model for declared in study.tables.values() for model in declared.models}
    rest = [model for model in study.models if model not in shown]
    name = "other_models" if study.tables else "models"
    return {**study.tables, name: TableOfModels(models=rest)} if rest else dict(study.tables)
