"""Whether the twins predict each person's answer better than a baseline does."""

from functools import partial

import numpy as np
import pandas as pd

from pwyw_stats.agreement.accuracy import ALL_SCENARIOS, ERROR, Key
from pwyw_stats.agreement.baselines import runs as baselines
from pwyw_stats.agreement.baselines.best import COLUMN_MEDIAN, ECHO, MEDIAN
from pwyw_stats.agreement.baselines.products import POOLED_REGRESSION
from pwyw_stats.agreement.contrasts import FEWEST_PEOPLE
from pwyw_stats.agreement.scoring import Scores
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.reporting.report.contents import Verdict
from pwyw_stats.reporting.report.first_screen.effect_units import with_scale
from pwyw_stats.reporting.report.first_screen.marks import Headlines, Marked
from pwyw_stats.reporting.report.sections.score_findings import against_baselines, simulated_runs
from pwyw_stats.reporting.report.sections.score_tables import error_unit
from pwyw_stats.reporting.report.wording import TidyRow, about_scenario
from pwyw_stats.reporting.tables.numbers import fixed, money_decimals

_TOPIC = Phrase("Individual")
_HEADLINES = Headlines(
    yes=Phrase("The twins predict individuals better than simple rules."),
    no=Phrase("The twins predict individuals no better than simple rules."),
    unclear=Phrase("The twins predict only some answers better than simple rules."),
    mixed=partial(
        Phrase, "In {n_yes} of {n_runs} runs, the twins predict individuals better than simple rules."
    ),
)
_TOO_FEW = Phrase("There are too few respondents to judge the twins one by one.")
_NOT_PAIRED = Phrase(
    "No simulated respondent stands for a given human, so there is no individual to predict."
)
_SOME_NOT_PAIRED = Phrase("Runs that simulate people outside the survey are left out here.")
_RULES = {
    baselines.COMMONEST: Phrase("the most common answer"),
    baselines.NEAREST: Phrase("the answer of the most similar respondent"),
    baselines.ONE_COLUMN: Phrase("a prediction from one variable"),
    baselines.REGRESSION: Phrase("a regression"),
    baselines.MODELLED: Phrase("the study's own model"),
    POOLED_REGRESSION: Phrase("a regression on all products"),
    MEDIAN: Phrase("the median answer"),
    COLUMN_MEDIAN: Phrase("the median within groups of one variable"),
    ECHO: Phrase("a rule that imitates the twins with one variable"),
}
_QUESTIONS = {
    "q1": Phrase("the question about the list price"),
    "q2": Phrase("the question about taking part"),
    "q3": Phrase("the question about reasons"),
    "choice": Phrase("the choice"),
    "first_bid": Phrase("the first question about a price"),
}
_NOT_SIGNIFICANT = Phrase("The difference is not statistically significant.")
_FAILED = "Of the twins' answers, {share:.0%} are missing or invalid, which counts against the twins."
_NOTABLE_FAILURES = 0.05
_RULE = Phrase(
    "To pass, the twins must be significantly better on most questions, and significantly worse on none."
)
_RULE_OF_ONE = Phrase("To pass, the twins must beat that rule by a statistically significant difference.")
_RULE_OF_SIZE = Phrase("The test needs at least {fewest} respondents.", fewest=FEWEST_PEOPLE)


def individual_verdict(scores: Scores) -> Verdict:
    names = simulated_runs(scores)
    if not names:
        return Verdict("absent", _NOT_PAIRED, "", _TOPIC)
    rows = against_baselines(scores, names)
    tested = rows.dropna(subset="p_adjusted")
    if tested.empty:
        reason = _sentence(scores, rows.to_dict("records")[0]) if len(rows) else ""
        return Verdict("unclear", _TOO_FEW, reason, _TOPIC, _RULE_OF_SIZE)
    is_significant = tested.p_adjusted < 0.05
    # As a share of the baseline's own error, leads in money and in accuracy can be ranked together.
    baseline_error = tested.baseline_value.where(tested.metric == ERROR, 1 - tested.baseline_value)
    tested = tested.assign(
        tone=np.select([is_significant & (tested.lead > 0), is_significant], ["yes", "no"], "unclear"),
        shortfall=(-tested.lead / baseline_error).fillna(0),
    )
    marked = Marked.of(tested, tested.groupby("run").tone.agg(_tone_of_run))
    rule = _RULE if len(marked.comparisons) > 1 else _RULE_OF_ONE
    quoted = marked.quoted
    failed = scores.measures[quoted["run"]][Key(ALL_SCENARIOS, "failed")].estimate
    # The weakest comparison alone would seem to contradict a headline that speaks of some wins.
    wins = marked.comparisons[(marked.comparisons.tone == "yes") & (quoted["tone"] != "yes")]
    sentences = [
        _sentence(scores, quoted),
        _NOT_SIGNIFICANT if quoted["lead"] > 0 and quoted["tone"] != "yes" else "",
        *(_sentence(scores, best) for best in wins.tail(1).to_dict("records")),
        Phrase(_FAILED, share=failed) if failed >= _NOTABLE_FAILURES else "",
        _SOME_NOT_PAIRED if scores.other_people else "",
    ]
    return marked.verdict(_TOPIC, _HEADLINES, sentences, rule)


def _tone_of_run(tones: "pd.Series[str]") -> str:
    wins = tones == "yes"
    if not wins.any():
        return "no"
    return "yes" if wins.mean() > 0.5 and not (tones == "no").any() else "unclear"


def _sentence(scores: Scores, row: TidyRow) -> str:
    study = scores.survey.study
    name = row["scenario"]
    rule = _RULES.get(row["against"], row["against"])
    values = {"twins": row["value"], "baseline": row["baseline_value"]}
    if row["metric"] != ERROR:
        sentence = Phrase(
            "On {question}, {twins:.1%} of the twins give the same answer as their human. The best simple "
            "rule ({rule}) is right for {baseline:.1%}."
            if len(study.scenarios[name].questions) > 1
            else "Of the twins' answers, {twins:.1%} are the same as their human's. The best simple rule "
            "({rule}) is right for {baseline:.1%}.",
            question=_QUESTIONS.get(row["metric"], ""),
            rule=rule,
            **values,
        )
        return about_scenario(study, name, sentence)
    is_rating = study.scenarios[name].rating
    unit = error_unit(scores, name)
    decimals = money_decimals(row["baseline_value"])
    errors = {side: joined([fixed(value, decimals), unit]) for side, value in values.items()}
    template = (
        "A twin's rating differs from its human's by {twins} on average. The best simple rule ({rule}) is "
        "wrong by {baseline}."
        if is_rating
        else "A twin's amount differs from its human's by {twins} on average. The best simple rule ({rule}) "
        "is wrong by {baseline}."
    )
    twins = with_scale(study, name, errors["twins"])
    return about_scenario(study, name, Phrase(template, twins=twins, rule=rule, baseline=errors["baseline"]))
