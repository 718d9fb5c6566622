"""Parts of sentences that several sections of a report share."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.tables.numbers import fixed
from pwyw_stats.survey.study.description import Study

# One row of a tidy table, by column name.
TidyRow: TypeAlias = Mapping[Any, Any]
# A pilot's sentences use this noun in place of "people".
SIMULATED_RESPONDENTS = Phrase("simulated respondents")
CI_NOTE = "CI is the confidence interval."
IN_BRACKETS = "95% confidence intervals are in brackets."


def currency_notes(study: Study) -> list[str]:
    return [f"Amounts are in {study.currency}."] if study.currency else []


def currency_suffix(study: Study) -> str:
    """Return the text that follows an amount in a sentence, such as " EUR"."""
    return f" {study.currency}" if study.currency else ""


def axis_unit(study: Study) -> str:
    """Return the text that follows the label of an axis of amounts, such as " (EUR)"."""
    return f" ({study.currency})" if study.currency else ""


def from_to(low: str, high: str) -> str:
    return Phrase("{low} to {high}", low=low, high=high)


def about(subject: str, *sentences: str) -> Phrase:
    """Put the name of a scenario, model or run before the sentences that are about it."""
    return joined([subject, joined(sentences)], ": ")


def about_scenario(study: Study, name: str, text: str) -> str:
    """Say which scenario a sentence is about, unless the study has only one."""
    if len(study.scenarios) == 1:
        return text
    return Phrase("Scenario “{scenario}”: {text}", scenario=study.scenario_label(name), text=text)


def scenario_heading(study: Study, name: str, heading: str) -> str:
    return about(study.scenario_label(name), heading) if len(study.scenarios) > 1 else heading


def quoted(label: str) -> Phrase:
    return Phrase("“{label}”", label=label)


def estimate_in_words(row: TidyRow, decimals: int, unit: str = "") -> str:
    """Write an estimate, with its confidence interval if it has one."""
    estimate, low, high = (fixed(row[key], decimals) for key in ("estimate", "conf_low", "conf_high"))
    if np.isnan(row["conf_low"]):
        return estimate + unit
    if unit == "%":
        low, high = low + unit, high + unit
    return Phrase(
        "{estimate} (95% confidence interval {low} to {high})", estimate=estimate + unit, low=low, high=high
    )


def percent_change(effect_on_log: float) -> float:
    """Return the percentage by which an effect on a log changes the geometric mean."""
    return float(100 * np.expm1(effect_on_log))


def split_sentences(text: str) -> list[str]:
    """Split a paragraph into its sentences. Phrases that were joined come back as phrases."""
    if not isinstance(text, Phrase):
        return re.split(r"(?<=\.) (?=[A-Z])", text)
    if re.fullmatch(r"(\{part_\d+\} ?)*", text.template):
        return [
            each for part in text.fields.values() if isinstance(part, str) for each in split_sentences(part)
        ]
    return [text]
