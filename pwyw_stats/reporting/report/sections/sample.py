"""The section on who answered, and what they said."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from pwyw_stats.models.design_columns import DesignColumns
from pwyw_stats.models.fit import Fit
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.report.contents import NamedTable, Part, ReportSection
from pwyw_stats.reporting.report.sections.effect_names import scale_range
from pwyw_stats.reporting.report.sections.human_models import Attempts, model_titles, stated_amounts
from pwyw_stats.reporting.report.wording import (
    TidyRow,
    about_scenario,
    currency_notes,
    currency_suffix,
    quoted,
)
from pwyw_stats.reporting.tables.description import Row, simple_table
from pwyw_stats.reporting.tables.numbers import money_decimals, number, price
from pwyw_stats.survey.builders import NEGATIVE_ALPHA
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.choices import option_labels
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.scenarios import Scenario

_FLOW = {
    "n_read": "Rows read",
    "n_dropped": "Rows dropped",
    "n_nonselected": "Non-participants",
    "n_selection_only": "Participants in the selection equation only",
    "n_selected": "Participants in both equations",
}
_ANSWERS = {
    "answered": "Answered yes or no",
    "at_list_price_percent": "Would pay the list price (%)",
    "participation_percent": "Said yes, or would take part (%)",
    "amounts": "Gave an amount",
    "zero_offers": "Offered zero",
    "mean": "Mean amount",
    "median": "Median amount",
    "list_price": "List price",
    "ratings": "Gave a rating",
    "mean_rating": "Mean rating",
    "choices": "Chose an option",
    "commonest_percent": "Chose the most common option (%)",
    "first_bids": "Answered the first bid",
    "first_bid_percent": "Said yes to the first bid (%)",
}


def sample_section(survey: Survey, fits: Attempts) -> ReportSection:
    study = survey.study
    labels = study.labels()
    parts: list[Part] = []
    unweighted = ["These statistics use no sampling weights."] if has_weights(study) else []
    if study.data.has_repeated_answers:
        parts.append(f"The sample has {survey.size}. The tables count answers, not people.")
    answers = answer_statistics(survey)
    if len(answers):
        rows = answer_rows(answers)
        has_money = answers[["mean", "list_price"]].notna().any(axis=None)
        notes = [
            *(currency_notes(study) if has_money else []),
            *scale_notes(study, study.scenarios),
            *unweighted,
        ]
        headings = [study.scenario_label(name) for name in study.scenarios]
        parts.append(NamedTable("answers", simple_table("Answers to the scenarios", headings, rows, notes)))

    titles = model_titles(study, list(fits))
    if glances := {titles[name]: fit.glance() for name, fit in fits.items() if isinstance(fit, Fit)}:
        rows = [
            Row(label, tuple(number(glance.get(key, np.nan), 0) for glance in glances.values()))
            for key, label in _FLOW.items()
            if any(key in glance for glance in glances.values())
        ]
        parts.append(
            NamedTable("sample_flow", simple_table("Observations used by each model", list(glances), rows))
        )

    descriptives = _descriptives(survey)
    reliability = survey.reliability()
    if len(descriptives):
        rows = _rows(descriptives, labels, [0, 2, 2, 2, 2])
        notes = [
            "Each row uses all observations that have a value. Categorical regressors are not listed.",
            *unweighted,
        ]
        table = simple_table(
            "Descriptive statistics of the regressors",
            ["N", "Mean", "Std. dev.", "Min.", "Max."],
            rows,
            notes,
        )
        parts.append(NamedTable("descriptives", table, folded=True))
    if len(reliability):
        notes = [NEGATIVE_ALPHA] if (reliability.alpha < 0).any() else []
        rows = _rows(reliability, labels, [0, 0, 3])
        table = simple_table("Scale reliability", ["Items", "N", "Cronbach's α"], rows, notes)
        parts.append(NamedTable("reliability", table, folded=True))
    numbers = {"answers": answers, "descriptives": descriptives, "reliability": reliability}
    return ReportSection(Phrase("Sample"), parts, numbers, answer_findings(study, answers))


def scale_notes(study: Study, scenarios: Iterable[str]) -> list[str]:
    """Name the ends of each rating scale, so that a reader sees what its mean assumes."""
    notes = []
    for name in scenarios:
        rating = study.scenarios[name].rating
        if rating and (ends := scale_range(study, rating)):
            labels = option_labels(study, rating)
            low, high = (f"{end:g} ({labels[int(end)]})" if labels else f"{end:g}" for end in ends)
            notes.append(f"{study.scenario_label(name)}: The rating is a scale from {low} to {high}.")
    return notes


def has_weights(study: Study) -> bool:
    parts = [*map(study.family, study.models), *study.treatments.values()]
    return any(DesignColumns.of(part).weights for part in parts)


def answer_rows(answers: pd.DataFrame) -> list[Row]:
    """Turn `answer_statistics` into rows of a table, with a column for each of its rows."""
    decimals = {key: 1 if "percent" in key else 0 for key in _ANSWERS} | {"mean_rating": 2}
    decimals |= dict.fromkeys(["mean", "median", "list_price"], money_decimals(answers["mean"].max()))
    return [
        Row(label, tuple(number(value, decimals[key]) for value in answers[key]))
        for key, label in _ANSWERS.items()
        if answers[key].notna().any()
    ]


def answer_statistics(survey: Survey) -> pd.DataFrame:
    rows = [
        {"scenario": name, **_summary(survey.study, survey.data, scenario)}
        for name, scenario in survey.study.scenarios.items()
    ]
    return pd.DataFrame(rows, columns=["scenario", *_ANSWERS, "commonest_option"])


def _summary(study: Study, data: pd.DataFrame, scenario: Scenario) -> dict[str, float]:
    """Return the statistics of `_ANSWERS` for the questions that the scenario asks."""

    def percent_yes(question: str) -> float:
        return 100 * (data[question].dropna() == scenario.yes).mean()

    summary = {"list_price": scenario.list_price or np.nan}
    if scenario.at_list_price:
        summary["at_list_price_percent"] = percent_yes(scenario.at_list_price)
    if scenario.participation:
        summary["participation_percent"] = percent_yes(scenario.participation)
        summary["answered"] = data[scenario.participation].count()
    if scenario.amount:
        amounts = stated_amounts(study, data, scenario.amount)
        summary.update(amounts=len(amounts), zero_offers=(amounts == 0).sum())
        summary.update(mean=amounts.mean(), median=amounts.median())
    if scenario.choice:
        counts = data[scenario.opening].value_counts().sort_index()
        summary["choices"] = counts.sum()
        if len(counts):
            is_tied = (counts == counts.max()).sum() > 1
            summary["commonest_option"] = np.nan if is_tied else counts.index[int(counts.argmax())]
            summary["commonest_percent"] = 100 * counts.max() / counts.sum()
    if scenario.rating:
        summary.update(ratings=data[scenario.rating].count(), mean_rating=data[scenario.rating].mean())
    if scenario.bids:
        summary["first_bids"] = data[scenario.opening].count()
        summary["first_bid_percent"] = percent_yes(scenario.opening)
    return summary


def _descriptives(survey: Survey) -> pd.DataFrame:
    """Summarise the columns that a model uses as numbers, and not as categories."""
    formulas = [formula for name in survey.study.models for formula in survey.study.family(name).formulas()]
    names = dict.fromkeys(
        name for formula in formulas for name in formula.columns if name in formula.quantities
    )
    columns = survey.data[list(names)].select_dtypes("number")
    rows = [
        (name, values.count(), values.mean(), values.std(), values.min(), values.max())
        for name, values in columns.items()
    ]
    return pd.DataFrame(rows, columns=["variable", "n", "mean", "sd", "min", "max"])


def _rows(frame: pd.DataFrame, labels: dict[str, str], decimals: Sequence[int]) -> list[Row]:
    return [
        Row(labels[name], tuple(map(number, values, decimals)))
        for name, *values in frame.itertuples(index=False)
    ]


def answer_findings(study: Study, answers: pd.DataFrame, noun: str = "") -> list[str]:
    """Summarise the answers to each scenario. `noun` says what the rows are, if not the humans."""
    noun = noun or (Phrase("answers") if study.data.has_repeated_answers else Phrase("respondents"))
    basis = Phrase("These numbers are unweighted.") if has_weights(study) else ""
    return [
        about_scenario(study, row["scenario"], joined([*sentences, basis]))
        for row in answers.to_dict("records")
        if (sentences := list(_sentences(study, row, noun)))
    ]


def _sentences(study: Study, row: TidyRow, noun: str) -> Iterator[str]:
    scenario = study.scenarios[row["scenario"]]
    unit = currency_suffix(study)

    def sample(count: str) -> str:
        return Phrase("{n:,.0f} {rows}", n=row[count], rows=noun)

    if row["answered"] > 0:
        yield Phrase(
            "Among {sample}, the answer to {question} is yes for {percent:.1f}%.",
            sample=sample("answered"),
            question=quoted(study.labels()[str(scenario.participation)]),
            percent=row["participation_percent"],
        )
    if row["amounts"] > 0:
        yield Phrase(
            "Among the {sample} with an amount, the median amount is {median}.",
            sample=sample("amounts"),
            median=price(row["median"]) + unit,
        )
        if row["list_price"] > 0:
            yield Phrase("The list price is {price}.", price=price(row["list_price"]) + unit)
    if row["ratings"] > 0:
        yield Phrase(
            "Among {sample}, the mean rating is {mean:.2f}.",
            sample=sample("ratings"),
            mean=row["mean_rating"],
        )
        if ends := scale_range(study, str(scenario.rating)):
            yield Phrase("The scale runs from {low:g} to {high:g}.", low=ends[0], high=ends[1])
    if row["choices"] > 0:
        share = {"sample": sample("choices"), "percent": row["commonest_percent"]}
        if option := option_labels(study, scenario.opening).get(row["commonest_option"]):
            yield Phrase(
                "Among {sample}, the most common choice is “{option}”, with {percent:.1f}%.",
                option=option,
                **share,
            )
        else:
            yield Phrase("Among {sample}, the most common choices each have {percent:.1f}%.", **share)
    if row["first_bids"] > 0:
        yield Phrase(
            "Of {sample}, {percent:.1f}% accept the first price."
            if len(scenario.bids) > 1
            else "Of {sample}, {percent:.1f}% accept the price.",
            sample=sample("first_bids"),
            percent=row["first_bid_percent"],
        )
