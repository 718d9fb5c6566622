"""Who takes part and what they pay, for the first screen."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from pwyw_stats.agreement.treatments.experiments import columns_of_logs
from pwyw_stats.errors import NotEstimableError
from pwyw_stats.messages import listing
from pwyw_stats.models.families.two_part import TwoPart
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.fitting import fit_frame
from pwyw_stats.phrases import Phrase
from pwyw_stats.reporting.figures.overview import PlottedOffers, buyers_picture, offers_picture
from pwyw_stats.reporting.labels import term_label
from pwyw_stats.reporting.report.contents import FirstScreen, KeyEstimate, KeyRow, NamedFigure
from pwyw_stats.reporting.report.sections.human_models import (
    Attempts,
    clear_slopes,
    is_of_money,
    model_titles,
    stated_amounts,
)
from pwyw_stats.reporting.report.sections.sample import answer_findings, answer_statistics, has_weights
from pwyw_stats.reporting.report.wording import about_scenario, axis_unit, currency_suffix, from_to, quoted
from pwyw_stats.reporting.tables.money import QUANTITIES, SHARES, leaves_out_zeros, quiet_wtp
from pwyw_stats.reporting.tables.numbers import fixed, money_decimals
from pwyw_stats.survey.design import scenario_design
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.scenarios import Scenario

MAX_SUBJECTS = 3


class WtpEstimates(NamedTuple):
    """The result of `Fit.wtp` for a scenario, or for a model that no scenario names."""

    title: str
    fit: Fit
    estimates: pd.DataFrame
    scenario: Scenario | None


def study_wtp(survey: Survey, fits: Attempts) -> list[WtpEstimates]:
    """Return the estimates of each scenario, or else of each model whose estimates differ from the rest."""
    study = survey.study
    subjects = [
        (_title(study, name), fits[each.model] if each.model else _means_only(survey, name), each)
        for name, each in study.scenarios.items()
    ]
    models = [(title, fits[name], None) for name, title in model_titles(study, list(fits)).items()]
    candidates = list(_estimable(survey, subjects)) or _best_fit_first(list(_estimable(survey, models)))
    distinct: dict[str, WtpEstimates] = {}
    for each in candidates:
        key = each.title if each.scenario else each.estimates.to_csv(float_format="%.8g")
        distinct.setdefault(key, each)
    return list(distinct.values())


def levels_screen(survey: Survey, wtp: list[WtpEstimates]) -> FirstScreen:
    study = survey.study
    # Rival models of one question would only repeat the sentence.
    described = wtp[: MAX_SUBJECTS if wtp and wtp[0].scenario else 1]
    finding = [_finding(study, each, len(wtp) > 1) for each in described]
    notes = list(_what_to_report(described[0], _rivals(wtp))) if described else []
    if len(described) == 1:
        finding += _drivers(
            described[0].fit.first_answer or described[0].fit, study.labels(), study.scoring.alpha
        )
    if not finding:
        finding = answer_findings(study, answer_statistics(survey))[:MAX_SUBJECTS]
    rows = [key_row(study, each.title, each.estimates) for each in wtp]
    return FirstScreen(finding, rows, picture=_picture(survey, wtp), notes=notes)


def key_row(study: Study, title: str, wtp: pd.DataFrame) -> KeyRow:
    shown = []
    for quantity, row in wtp.head(3).dropna(subset="estimate").to_dict("index").items():
        estimate, low, high = _written(str(quantity), row)
        unit = "" if quantity in SHARES or math.isinf(row["estimate"]) else study.currency or ""
        interval = from_to(low, high) if math.isfinite(row["estimate"] + row["conf_low"]) else ""
        shown.append(KeyEstimate(QUANTITIES[str(quantity)], estimate, unit, interval))
    if study.treatments:
        title = Phrase("{title}, all treatment groups together", title=title)
    return KeyRow(title, shown)


def _title(study: Study, name: str) -> str:
    """Return a scenario's label. The name of an only scenario would tell the reader nothing."""
    is_nameless = len(study.scenarios) == 1 and not study.scenarios[name].label
    return Phrase("Main estimates") if is_nameless else study.scenario_label(name)


def _rivals(wtp: list[WtpEstimates]) -> list[WtpEstimates]:
    """Return the models of bids or a card that fit the same answers as the first, if no scenario names it."""

    def answers(each: WtpEstimates) -> tuple[object, ...]:
        fit = each.fit.first_answer or each.fit
        # Two rules for inconsistent price lists give different bounds, so their AICs do not compare.
        rows = fit.rows.used, fit.rows.switching
        return fit.family.answer_columns, rows, bool(fit.family.selection), fit.family.weights

    if not wtp or wtp[0].scenario or not wtp[0].fit.family.answer_columns:
        return []
    return [each for each in wtp if answers(each) == answers(wtp[0])]


def _best_fit_first(wtp: list[WtpEstimates]) -> list[WtpEstimates]:
    rivals = sorted(_rivals(wtp), key=lambda each: (each.fit.first_answer or each.fit).glance().aic)
    return rivals + [each for each in wtp if not any(each is rival for rival in rivals)]


def _what_to_report(wtp: WtpEstimates, rivals: list[WtpEstimates]) -> Iterator[str]:
    """Explain a mean that stops at the highest amount asked, and the choice of the answers and the model."""
    if not wtp.estimates.index[0].startswith("mean_to_highest"):
        return
    yield Phrase(
        "This mean counts any willingness to pay (WTP) above the highest amount asked as equal to that "
        "amount. Report it, because the unrestricted mean depends on an assumption about higher amounts."
    )
    if wtp.fit.first_answer:
        yield Phrase("Only the first answer is used, because the follow-up answers are inconsistent with it.")
    if rivals[1:]:
        yield Phrase(
            "Of the {count} models, “{title}” fits best (it has the lowest AIC).",
            count=len(rivals),
            title=wtp.title,
        )


def _estimable(
    survey: Survey, subjects: Iterable[tuple[str, object, Scenario | None]]
) -> Iterator[WtpEstimates]:
    for title, fit, scenario in subjects:
        if isinstance(fit, Fit) and is_of_money(survey.study, fit):
            with suppress(NotEstimableError):
                yield WtpEstimates(title, fit, quiet_wtp(fit), scenario)


def _means_only(survey: Survey, name: str) -> Fit | None:
    """Fit constants only, since participation and revenue are means and need no model in the study."""
    scenario = survey.study.scenarios[name]
    if not (scenario.participation and scenario.amount):
        return None
    family = TwoPart(
        selection=f"Q({scenario.participation!r}) ~ 1",
        outcome=f"Q({scenario.amount!r}) ~ 1",
        selected=scenario.yes,
        outcome_scale="log" if scenario.amount in columns_of_logs(survey.study) else "level",
        **scenario_design(survey.study, survey.data, scenario.model_copy(update={"model": None}))._asdict(),
    )
    with suppress(NotEstimableError):
        return fit_frame(family, survey.data[survey.surveyed(name)])
    return None


def _written(quantity: str, row: Mapping[Any, float]) -> list[str]:
    """Return the estimate and the two ends of its interval as text."""
    values = [row[key] for key in ("estimate", "conf_low", "conf_high")]
    if quantity in SHARES:
        return [f"{value:.1%}" for value in values]
    return ["–" if math.isnan(value) else fixed(value, money_decimals(values[0])) for value in values]


def _finding(study: Study, wtp: WtpEstimates, has_others: bool) -> str:
    """State the main estimates, and say which scenario or model they are from if there are others."""
    sentence = _sentence(wtp, currency_suffix(study))
    for name, scenario in study.scenarios.items():
        if scenario is wtp.scenario:
            return about_scenario(study, name, sentence)
    return Phrase("Model “{title}”: {text}", title=wtp.title, text=sentence) if has_others else sentence


def _sentence(wtp: WtpEstimates, unit: str) -> str:
    table = wtp.estimates
    amounts = {name: _written(str(name), row)[0] + unit for name, row in table.to_dict("index").items()}
    if "amount_among_payers" in amounts:
        mean = amounts["amount_among_payers"]
        if wtp.scenario and wtp.scenario.list_price:
            share = table.estimate["amount_among_payers"] / wtp.scenario.list_price
            mean = Phrase("{mean} ({share:.0%} of the list price)", mean=mean, share=share)
        return Phrase(
            "{share:.0%} of respondents take part. Those who offer more than zero pay {mean} on average."
            if leaves_out_zeros(table)
            else "{share:.0%} of respondents take part, and they pay {mean} on average.",
            share=table.estimate["participation"],
            mean=mean,
        )
    mean = amounts[table.index[0]]
    if table.index[0] in ("mean_censored", "mean_amount"):
        return Phrase("The mean amount is {mean}.", mean=mean)
    if "highest_amount" not in table.attrs:
        return Phrase(
            "Mean willingness to pay is {mean}, and the median is {median}.",
            mean=mean,
            median=amounts["median"],
        )
    return Phrase(
        "Mean willingness to pay is {mean}, counted up to the highest amount asked ({highest}). The median "
        "is {median}.",
        mean=mean,
        highest=f"{table.attrs['highest_amount']:,.10g}{unit}",
        median=amounts["median"],
    )


def _drivers(fit: Fit, labels: Mapping[str, str], alpha: float) -> list[str]:
    """Name the regressors with significant slopes, if the sign of a slope is the sign of its effect."""
    # The sign of a square, a spline or an interaction says nothing by itself.
    formula = fit.family.formulas()[1]
    is_additive = len(formula.terms) == len(formula.columns) and all(
        len(term) == 1 and (term[0].is_column or re.fullmatch(r"(np\.)?(log|C)\(\w+\)", term[0].code))
        for term in formula.terms
    )
    slopes = clear_slopes(fit, alpha).sort_values("p_value")
    higher, lower = (
        listing((quoted(term_label(term, labels)) for term in terms), 3)
        for terms in (slopes.term[slopes.estimate > 0], slopes.term[slopes.estimate < 0])
    )
    if slopes.empty or not is_additive:
        return []
    if higher and lower:
        template = (
            "Other things equal, {amount} is positively related to {higher}, and negatively to {lower}."
        )
    elif higher:
        template = "Other things equal, {amount} is positively related to {higher}."
    else:
        template = "Other things equal, {amount} is negatively related to {lower}."
    amount = Phrase("the latent amount") if "latent_mean" in fit.kinds else Phrase("the amount")
    if fit.family.corrects_for_selection:
        amount = Phrase("the amount, corrected for selection,")
    if fit.family.answer_columns:
        amount = Phrase("willingness to pay")
    return [Phrase(template, amount=amount, higher=higher, lower=lower)]


def offers_figure(study: Study, answers: pd.DataFrame, caption: str) -> NamedFigure | None:
    offers = []
    for name, scenario in study.scenarios.items():
        if scenario.amount and answers[scenario.amount].notna().any():
            amounts = stated_amounts(study, answers, scenario.amount).to_numpy()
            offers.append(PlottedOffers(_title(study, name), amounts, scenario.list_price))
    draw = partial(offers_picture, offers[:MAX_SUBJECTS], axis_unit(study))
    return NamedFigure("overview", caption, draw) if offers else None


def _picture(survey: Survey, wtp: list[WtpEstimates]) -> NamedFigure | None:
    study = survey.study
    caption = Phrase(
        "The distribution of the stated amounts, without weights."
        if has_weights(study)
        else "The distribution of the stated amounts."
    )
    if offers := offers_figure(study, survey.data, caption):
        return offers
    alike = [each for each in wtp if each.estimates.attrs["unit"] == wtp[0].estimates.attrs["unit"]]
    fits = {each.title: each.fit for each in alike[: MAX_SUBJECTS + 1]}
    draw = partial(buyers_picture, fits, axis_unit(study))
    caption = Phrase("The share who would buy at each price. Shaded bands are 95% confidence intervals.")
    return NamedFigure("overview", caption, draw) if fits else None
