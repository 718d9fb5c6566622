"""Whether the twins get the level right, and what a seller would keep by pricing from them."""

import math
from functools import partial

import pandas as pd

from pwyw_stats.agreement import levels
from pwyw_stats.agreement.scoring import Scores
from pwyw_stats.errors import PwywError
from pwyw_stats.inference.intervals import TidyEstimate
from pwyw_stats.models.nonparametric.analysis import AMOUNT, PARTICIPATION
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.figures.overview import MAX_RUNS_WITH_INTERVALS, PlottedLevel, levels_picture
from pwyw_stats.reporting.report.contents import NamedFigure, Verdict
from pwyw_stats.reporting.report.first_screen.effect_units import PERCENTAGE_POINTS, EffectUnit, with_scale
from pwyw_stats.reporting.report.first_screen.marks import Headlines, by_weakest, margin_rule, with_tones
from pwyw_stats.reporting.report.wording import (
    SIMULATED_RESPONDENTS,
    TidyRow,
    about_scenario,
    scenario_heading,
)
from pwyw_stats.reporting.tables.numbers import money_decimals
from pwyw_stats.survey.study.choices import option_labels
from pwyw_stats.survey.study.description import Study

_TOPIC = Phrase("Level")
_SENTENCES = {
    levels.AT_LIST_PRICE: "{simulated} of the {twins} and {human} of the humans would pay the list price.",
    PARTICIPATION: "{simulated} of the {twins} and {human} of the humans say yes.",
    levels.FIRST_BID: "{simulated} of the {twins} and {human} of the humans accept {price}.",
    levels.OPTION: "{simulated} of the {twins} and {human} of the humans choose “{option}”.",
    AMOUNT: "The mean amount among payers is {simulated} for the {twins} and {human} for the humans.",
    levels.MEAN_AMOUNT: "The mean amount is {simulated} for the {twins} and {human} for the humans.",
    levels.MEAN_WTP: (
        "Within the prices asked, mean willingness to pay is {simulated} for the {twins} and {human} for the "
        "humans."
    ),
    levels.MEAN_RATING: "The mean rating is {simulated} for the {twins} and {human} for the humans.",
}
_TITLES = {
    levels.AT_LIST_PRICE: "Percent who would pay the list price",
    PARTICIPATION: "Percent who say yes",
    levels.FIRST_BID: "Percent who accept {price}",
    levels.OPTION: "Percent who choose “{option}”",
    AMOUNT: "Mean amount among payers",
    levels.MEAN_AMOUNT: "Mean amount",
    levels.MEAN_WTP: "Mean willingness to pay, within the prices asked",
    levels.MEAN_RATING: "Mean rating",
}
_MAX_PANELS = 4


def level_verdict(scores: Scores) -> Verdict:
    study = scores.survey.study
    marked = by_weakest(with_tones(scores.levels))
    quoted = marked.quoted
    twins = SIMULATED_RESPONDENTS if scores.other_people else Phrase("twins")
    sentences = [_about(study, quoted, _sentence(study, quoted, twins))]
    # A seller wants the amounts, even where a share or a rating is further from the humans'.
    rows = marked.comparisons.reset_index(drop=True).dropna(subset="gap")
    amounts = rows[rows.quantity.isin(levels.AMOUNTS) & (rows["product"] == "")]
    for rank, money in amounts.head(1).to_dict("index").items():
        if rank != 0:
            sentence = _sentence(study, money, twins)
            is_same_subject = (money["scenario"], "") == (quoted["scenario"], quoted["product"])
            sentences.append(sentence if is_same_subject else _about(study, money, sentence))
        sentences.append(_revenue(scores, money, twins))
    rule = ""
    if pd.notna(quoted["gap"]):
        unit = _unit(study, quoted)
        low, high = (unit.signed(quoted[end]) for end in ("gap_conf_low", "gap_conf_high"))
        rule = margin_rule(low, high, unit.size(quoted["margin"]))
        if len(sentences) > 1:
            # The interval stands next to the numbers that it is about.
            sentences.insert(1, rule)
            rule = ""
    headlines = Headlines(
        yes=Phrase("The {twins} match the humans on average.", twins=twins),
        no=Phrase("The {twins} do not match the humans on average.", twins=twins),
        unclear=Phrase("It is uncertain whether the {twins} match the humans on average.", twins=twins),
        mixed=partial(
            Phrase, "The {twins} match the humans on average in {n_yes} of {n_runs} runs.", twins=twins
        ),
    )
    return marked.verdict(_TOPIC, headlines, sentences, rule)


def _about(study: Study, row: TidyRow, text: str) -> str:
    """Say which product and which scenario a sentence is about, where the study has several."""
    if study.products and row["product"]:
        text = Phrase("Product “{product}”: {text}", product=study.products.names[row["product"]], text=text)
    elif study.products:
        text = Phrase("All products together: {text}", text=text)
    return about_scenario(study, row["scenario"], text)


def _sentence(study: Study, row: TidyRow, twins: str) -> str:
    if math.isnan(row["gap"]):
        return Phrase("The averages cannot be compared. {reason}", reason=row["reason"])
    unit = _unit(study, row)
    write = "{:.1%}".format if unit is PERCENTAGE_POINTS else unit.size
    human = write(row["human"])
    if row["quantity"] == levels.MEAN_RATING:
        human = with_scale(study, row["scenario"], human)
    fields = {"twins": twins, "human": human, "simulated": write(row["simulated"])}
    sentence = Phrase(_SENTENCES[row["quantity"]], **fields, **_question(study, row))
    if row["quantity"] not in levels.AMOUNTS or math.isnan(row["ratio"]):
        return sentence
    return joined([sentence, Phrase("The ratio is {ratio:,.2f}.", ratio=row["ratio"])])


def _question(study: Study, row: TidyRow) -> dict[str, str]:
    """Return the words for the price that a row's share accepts, and for the option that it chooses."""
    scenario = study.scenarios[row["scenario"]]
    options = option_labels(study, scenario.choice) if scenario.choice else {}
    price = Phrase("the first price") if len(scenario.bids) > 1 else Phrase("the price")
    return {"price": price, "option": options.get(row["option"], "")}


def _unit(study: Study, row: TidyRow) -> EffectUnit:
    if row["quantity"] in levels.SHARES:
        return PERCENTAGE_POINTS
    currency = study.currency if row["quantity"] in levels.AMOUNTS else ""
    return EffectUnit(1, money_decimals(row["human"]), currency or "")


def _revenue(scores: Scores, money: TidyRow, twins: str) -> str:
    """Say what a seller keeps in the run and scenario of a row, and how many humans would do as well."""
    rows = scores.wtp[(scores.wtp.run == money["run"]) & (scores.wtp.scenario == money["scenario"])]
    estimates = rows.set_index("quantity").to_dict("index")
    kept: TidyRow = estimates["revenue_kept"]
    agreement = scores.wtp_agreements[money["run"], money["scenario"]]
    if isinstance(agreement, PwywError) or math.isnan(kept["estimate"]):
        return Phrase(
            "The revenue from a price chosen with the {twins} is not estimable. {reason}",
            twins=twins,
            reason=kept["not_estimable"],
        )
    template = (
        "A seller who sets the price from the {twins}' answers earns {share:.0%} of the highest possible "
        "profit (95% confidence interval {low:.0%} to {high:.0%})."
        if agreement.cost
        else "A seller who sets the price from the {twins}' answers earns {share:.0%} of the highest "
        "possible revenue (95% confidence interval {low:.0%} to {high:.0%})."
    )
    sentence = Phrase(
        template, twins=twins, share=kept["estimate"], low=kept["conf_low"], high=kept["conf_high"]
    )
    n_humans = estimates["equivalent_humans"]["estimate"]
    if n_humans > 1:
        survey = Phrase("A survey of about {n_humans:,.0f} humans would do as well.", n_humans=n_humans)
    else:
        survey = Phrase("Asking just one randomly chosen human would earn about as much, or more.")
    return joined([sentence, survey])


def level_picture(scores: Scores) -> NamedFigure | None:
    study = scores.survey.study
    rows = with_tones(scores.levels.dropna(subset="gap"))
    groups = [
        group
        for _, group in rows.groupby(["scenario", "product", "quantity", "option"], sort=False, dropna=False)
    ]
    caption = Phrase(
        "Each diamond is a simulated average. Its line is the 95% confidence interval of its difference from "
        "the humans. To pass, the line must lie within the green margin."
        if scores.levels.run.nunique() <= MAX_RUNS_WITH_INTERVALS
        else "Each diamond is the average of one run. A run outside the green margin cannot pass."
    )
    if len(groups) > _MAX_PANELS:
        of_some = Phrase(
            "The {n_shown} largest of {total} differences are shown.", n_shown=_MAX_PANELS, total=len(groups)
        )
        caption = joined([caption, of_some])
        groups = sorted(groups, key=lambda group: -group.shortfall.median())[:_MAX_PANELS]
    panels = dict(_panel(study, group) for group in groups)
    return NamedFigure("overview", caption, partial(levels_picture, panels)) if panels else None


def _panel(study: Study, runs: pd.DataFrame) -> tuple[str, PlottedLevel]:
    """Return a level's title and numbers. A run's interval is that of its gap, around the run's level."""
    first = runs.head(1).to_dict("records")[0]
    unit = _unit(study, first)
    columns = ["human", "margin", "simulated", "gap_conf_low", "gap_conf_high"]
    human, margin, simulated, low, high = unit.factor * runs[columns].to_numpy(float).T
    points = [
        TidyEstimate(estimate, conf_low=start, conf_high=stop)
        for estimate, start, stop in zip(simulated, human + low, human + high, strict=True)
    ]
    title: str = Phrase(_TITLES[first["quantity"]], **_question(study, first))
    if first["quantity"] == levels.MEAN_RATING:
        title = with_scale(study, first["scenario"], title)
    elif unit.name and unit is not PERCENTAGE_POINTS:
        title = Phrase("{title} ({unit})", title=title, unit=unit.name)
    if study.products:
        product = study.products.names.get(first["product"], Phrase("All products"))
        title = joined([product, title], ": ")
    bounds = (0, 100) if unit is PERCENTAGE_POINTS else (-math.inf, math.inf)
    return scenario_heading(study, first["scenario"], title), PlottedLevel(human, margin, points, bounds)
