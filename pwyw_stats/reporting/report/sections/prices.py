"""What a posted price would bring: answers at the list price, and the demand curves of the models."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pwyw_stats.agreement.treatments.within_twin import ScenarioMeans
from pwyw_stats.errors import NotEstimableError
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.money.wtp import ESTIMATE_COLUMNS, OFFERS_ARE_A_BOUND, asked_prices
from pwyw_stats.models.nonparametric.analysis import REVENUE
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.figures.list_price import list_price_figure
from pwyw_stats.reporting.figures.prices import demand_plot
from pwyw_stats.reporting.figures.style import PALETTE
from pwyw_stats.reporting.report.contents import NamedFigure, NamedTable, ReportSection
from pwyw_stats.reporting.report.sections.human_models import main_models, model_titles, stated_amounts
from pwyw_stats.reporting.report.tabulation import block_table, estimate_cells
from pwyw_stats.reporting.report.wording import (
    CI_NOTE,
    SIMULATED_RESPONDENTS,
    about,
    axis_unit,
    currency_notes,
    currency_suffix,
    estimate_in_words,
    quoted,
)
from pwyw_stats.reporting.tables import numbers
from pwyw_stats.reporting.tables.description import Description, Row
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.placeholders import LIST_PRICE, placeholders
from pwyw_stats.survey.study.scenarios import Scenario

_SHARE = "share_at_list_price"
_LISTED = "revenue_at_list_price"
_OFFERED = "pay_what_you_want_revenue"
_DIFFERENCE = "difference"
_LABELS = {
    _SHARE: "Share who would buy at the list price",
    _LISTED: "Revenue per person at the list price",
    _OFFERED: "Revenue per person with pay what you want",
    _DIFFERENCE: "List price minus pay what you want",
}
_METHOD = Phrase(
    "Revenue at the list price is that price times the share who said that they would pay it. We compare it "
    "with the revenue under pay what you want within each respondent. Shares have "
    "Wilson confidence intervals and differences have t intervals, with any weights, strata and clusters of "
    "the scenario."
)
_FILLED_IN = (
    "A participant who stated no amount is taken to pay the mean of the participants who gave the same "
    "answer at the list price."
)
_EstimatesAndNote = tuple[pd.DataFrame, str]
_SAME_SAMPLE = "The rows of a scenario describe the same {noun}. The answers are statements, not purchases."


def prices_section(
    survey: Survey, fits: Mapping[str, Fit], wtp: Mapping[str, pd.DataFrame], simulated_by: str = ""
) -> ReportSection:
    """Compare the list price with offers, and draw demand. `wtp` has each fit's estimates, if it has any."""
    study = survey.study
    source = f", simulated in the run {quoted(simulated_by)}" if simulated_by else ""
    noun = SIMULATED_RESPONDENTS if simulated_by else study.data.rows
    section = ReportSection(Phrase("Posted prices"))
    results = {}
    figures = []
    drawn_units = []
    for name, scenario in study.scenarios.items():
        if not scenario.at_list_price:
            continue
        title = study.scenario_label(name)
        model = scenario.model or _model_of_amounts(study, scenario)
        try:
            results[name] = _at_list_price(survey, name, model, wtp.get(model or ""))
        except NotEstimableError as reason:
            refusal = Phrase("Demand at the list price is not estimable.")
            section.findings.append(about(title, refusal, reason.message))
            continue
        estimates, _ = results[name]
        section.findings.append(_finding(study, name, estimates))
        if scenario.list_price and _LISTED in estimates.index:
            caption = f"{title}{source}: the list price and pay what you want, with 95% confidence intervals."
            offers = None
            if model and model in wtp and not len(asked_prices(fits[model].sample)):
                offers = fits[model]
                caption += f" {OFFERS_ARE_A_BOUND}"
                drawn_units.append(wtp[model].attrs["unit"])
            draw = partial(list_price_figure, estimates, scenario.list_price, offers, axis_unit(study))
            figures.append(NamedFigure(f"posted_prices_{name}", caption, draw))
    undrawn = {name: each for name, each in wtp.items() if each.attrs["unit"] not in drawn_units}
    taken = [figure.name for figure in figures]
    # One curve for all products would suggest one price for all of them.
    for figure in () if study.products else _demand_figures(study, fits, undrawn):
        figures.append(figure._replace(name=f"{figure.name}_model") if figure.name in taken else figure)
    if results:
        table = _table(study, results, f"Answers at the list price{source}", noun)
        section.parts.append(NamedTable("list_price", table))
        frames = {name: estimates for name, (estimates, _) in results.items()}
        section.numbers["list_price"] = pd.concat(frames, names=["scenario", "quantity"]).reset_index()
        section.methods.append(_METHOD)
    section.parts.extend(figures)
    return section


def _model_of_amounts(study: Study, scenario: Scenario) -> str | None:
    """Find the first model of the scenario's amount, whose weights and clusters then apply."""
    for name in study.models:
        if scenario.amount in study.family(name).formulas()[1].response.columns:
            return name
    return None


def _at_list_price(
    survey: Survey, name: str, model: str | None, wtp: pd.DataFrame | None
) -> _EstimatesAndNote:
    """Estimate demand and revenue at the list price, with a note on what is missing or filled in."""
    study = survey.study
    scenario = study.scenarios[name]
    if routing := _routing(study, scenario, scenario.at_list_price):
        raise NotEstimableError(routing)
    rows = survey.data.dropna(subset=scenario.at_list_price)
    if rows.empty:
        raise NotEstimableError(Phrase("Nobody answered the question about the list price."))
    price = _list_price(study, name)
    routing = _routing(study, scenario, scenario.participation)
    if price and scenario.amount and not routing and rows[str(scenario.participation)].notna().any():
        rows = rows.dropna(subset=scenario.participation)
    sampling = ScenarioMeans(replace(survey, data=rows), scenario.model_copy(update={"model": model}), 0.95)
    buys = (rows[str(scenario.at_list_price)] == scenario.yes).astype(float)
    estimates = pd.DataFrame([sampling.mean(buys, is_share=True)], [_SHARE]).assign(p_value=np.nan)
    if not price:
        return estimates, "The study gives no single list price, so revenue is not estimable."
    estimates.loc[_LISTED] = estimates.loc[_SHARE]
    estimates.loc[_LISTED, ESTIMATE_COLUMNS] *= price
    if routing or not scenario.amount:
        return estimates, routing

    amounts = stated_amounts(study, rows, scenario.amount)
    offered = sampling.with_revenue(rows.assign(**{scenario.amount: amounts}), buys)[REVENUE]
    if (amounts < 0).any() or offered.isna().any():
        fault = "negative" if (amounts < 0).any() else "missing"
        return estimates, f"Pay-what-you-want revenue is not estimable, because amounts are {fault}."
    estimates.loc[_OFFERED] = sampling.mean(offered) | {"p_value": np.nan}
    estimates.loc[_DIFFERENCE] = sampling.mean(price * buys - offered)
    # An estimate that the table of money has too keeps its interval from there.
    if wtp is not None and "revenue_per_person" in wtp.index:
        published = wtp.loc[["revenue_per_person"], ESTIMATE_COLUMNS].iloc[0]
        if np.isclose(published.estimate, estimates.estimate[_OFFERED]):
            estimates.loc[_OFFERED, ESTIMATE_COLUMNS] = published
    is_unstated = (rows[str(scenario.participation)] == scenario.yes) & rows[scenario.amount].isna()
    return estimates, _FILLED_IN if is_unstated.any() else ""


def _routing(study: Study, scenario: Scenario, question: str | None) -> str:
    """Return a sentence if another answer in the scenario decided who was asked, which selects the sample."""
    condition = study.items[str(question)].asked_if
    if condition and condition.item in scenario.questions:
        labels = study.labels()
        return Phrase(
            "Whether {question} was asked depends on the answer to {earlier}.",
            question=quoted(labels[str(question)]),
            earlier=quoted(labels[condition.item]),
        )
    return ""


def _list_price(study: Study, name: str) -> float | None:
    """Return the scenario's list price, unless its question shows each person a number of their own."""
    scenario = study.scenarios[name]
    arms: list[int | None] = [*study.arms_of(name)] or [None]
    for arm in arms:
        text = study.shown(name, str(scenario.at_list_price), arm).text
        shown = {placeholder.name for placeholder in placeholders(text, study.items)}
        numeric = [
            item for item in shown & set(study.items) if study.items[item].kind in ("integer", "number")
        ]
        if LIST_PRICE in study.items or (numeric and LIST_PRICE not in shown):
            return None
    return scenario.list_price


def _finding(study: Study, name: str, estimates: pd.DataFrame) -> str:
    arms = Phrase("all arms together") if study.treatment_of(name) else ""
    return about(joined([study.scenario_label(name), arms], ", "), *_sentences(study, name, estimates))


def _sentences(study: Study, name: str, estimates: pd.DataFrame) -> Iterator[str]:
    unit = currency_suffix(study)
    rows = estimates.to_dict("index")
    share = estimate_in_words({key: 100 * rows[_SHARE][key] for key in ESTIMATE_COLUMNS}, 0, "%")
    yield Phrase("The share who say that they would buy at the list price is {share}.", share=share)
    if _LISTED in rows:
        yield Phrase(
            "At this price of {price}, revenue would be {revenue} per person.",
            price=numbers.price(study.scenarios[name].list_price or np.nan) + unit,
            revenue=numbers.money(rows[_LISTED]["estimate"]) + unit,
        )
    if _DIFFERENCE not in rows:
        return
    offered = rows[_OFFERED]["estimate"]
    yield Phrase(
        "If the same respondents paid what they want, revenue would be {revenue} per person.",
        revenue=numbers.money(offered) + unit,
    )
    row = rows[_DIFFERENCE]
    if np.isnan(row["conf_low"]):
        return
    decimals = numbers.money_decimals(offered)
    if row["conf_low"] > 0:
        yield Phrase("The list price earns more, by {amount}.", amount=estimate_in_words(row, decimals, unit))
    elif row["conf_high"] < 0:
        gain = {"estimate": -row["estimate"], "conf_low": -row["conf_high"], "conf_high": -row["conf_low"]}
        amount = estimate_in_words(gain, decimals, unit)
        yield Phrase("Pay what you want earns more, by {amount}.", amount=amount)
    else:
        amount = estimate_in_words(row, decimals, unit)
        yield Phrase("The difference of {amount} is not statistically significant.", amount=amount)


def _table(study: Study, results: Mapping[str, _EstimatesAndNote], caption: str, noun: str) -> Description:
    blocks = defaultdict(list)
    notes = [CI_NOTE, _SAME_SAMPLE.format(noun=noun), *currency_notes(study)]
    for name, (estimates, note) in results.items():
        title = study.scenario_label(name)
        for quantity, row in estimates.to_dict("index").items():
            decimals = 3 if quantity == _SHARE else numbers.money_decimals(estimates.estimate.iloc[1:].max())
            blocks[title].append(Row(_LABELS[str(quantity)], estimate_cells(row, decimals)))
        if note:
            notes.append(f"{title}: {note}")
    return block_table(caption, [("Estimate", "95% CI", "N")], blocks, notes)


def _demand_figures(
    study: Study, fits: Mapping[str, Fit], wtp: Mapping[str, pd.DataFrame]
) -> Iterator[NamedFigure]:
    """Yield a figure for each question, with a curve for each of its main models."""
    by_question: dict[str, list[str]] = {}
    for name in dict.fromkeys(main_models(study)):
        if name in wtp:
            by_question.setdefault(wtp[name].attrs["unit"], []).append(name)
    for names in by_question.values():
        is_posted = len(asked_prices(fits[names[0]].sample)) > 0
        # Open-ended offers have one curve, whatever the model.
        drawn = names[: len(PALETTE) if is_posted else 1]
        curves = {title: fits[name] for name, title in model_titles(study, drawn).items()}
        draw = partial(demand_plot, curves, currency=study.currency or "")
        if is_posted:
            caption = "Demand and revenue if the seller sets a price, with 95% confidence bands."
        else:
            caption = "The share who offer at least each price, with a 95% confidence band."
            caption += f" {OFFERS_ARE_A_BOUND}"
            # The peak of a lower bound on revenue would be read as a best price.
            draw = partial(draw, show="share")
        caption = (
            f"{caption} Each curve is from one model." if drawn[1:] else about(next(iter(curves)), caption)
        )
        yield NamedFigure(f"posted_prices_{names[0]}", caption, draw)
