"""Whether simulated respondents get the level right: the humans' mean amount, mean rating or shares."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pwyw_stats.agreement.contrasts import FEWEST_PEOPLE
from pwyw_stats.agreement.pricing.offers import in_money
from pwyw_stats.agreement.reasons import NOT_TYPICAL, is_atypical, with_reasons
from pwyw_stats.agreement.treatments.effects import DEFAULT_MARGIN, DIFFERENT, SAME, TOO_NOISY
from pwyw_stats.agreement.treatments.experiments import NOT_ESTIMABLE
from pwyw_stats.errors import NotEstimableError
from pwyw_stats.estimation.nonparametric.effects import holm
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.inference.gaps import gap_from_ratio, tidy_gap
from pwyw_stats.inference.intervals import TidyEstimate
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.models.nonparametric.analysis import AMOUNT, PARTICIPATION
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.phrases import Phrase
from pwyw_stats.runs.other_people import OtherPeople
from pwyw_stats.runs.run import Run, said_yes
from pwyw_stats.survey.design import scenario_design
from pwyw_stats.survey.preparation import Survey, by_product
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.scenarios import Scenario

AT_LIST_PRICE, FIRST_BID, OPTION = "at_list_price", "first_bid", "option"
MEAN_AMOUNT, MEAN_RATING, MEAN_WTP = "amount", "rating", "willingness_to_pay"
SHARES = (AT_LIST_PRICE, PARTICIPATION, FIRST_BID, OPTION)
AMOUNTS = (MEAN_AMOUNT, AMOUNT, MEAN_WTP)
# As a share of the humans' mean. The standard deviation of amounts can be many times their mean.
AMOUNT_MARGIN = 0.2
# As a share of the humans' share, so that twins who never say yes cannot pass for humans who rarely do.
_WIDEST_MARGIN_OF_YES = 0.5
# A share of 0 or 1 has no standard deviation, and no run could pass a margin of zero.
_LEAST_MARGIN_OF_SHARE = 0.01
_NO_ANSWERS = Phrase("The run has no answer for any respondent who answered this question.")
_OF_RATIO = ("estimate", "std_error", "conf_low", "conf_high")
_COLUMNS = [
    *("run", "scenario", "product", "quantity", "option", "n", "human", "simulated", "ratio"),
    *("gap", "gap_std_error", "gap_conf_low", "gap_conf_high", "gap_p_value", "margin", "reason"),
]


class _Level(NamedTuple):
    """What is averaged. Only the share of a choice has an `option`, which is its code."""

    quantity: str
    option: float = math.nan


def run_levels(survey: Survey, runs: Sequence[Run], wtp: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each run, scenario and quantity, with both sides' means and a verdict on their gap.

    The levels are the same if the gap's 95% interval lies within the margin, which is an equivalence test
    (Schuirmann 1987). They are different if the gap is beyond the margin and is significant after Holm's
    (1979) adjustment over the run's rows. A run cannot pass by answering only for humans who are not typical.
    Baselines and calibrated runs were fitted to the humans' answers, so they have no rows.
    `wtp` is `Scores.wtp`, which gives the means that bids imply.
    """
    runs = [run for run in runs if not (run.is_baseline or run.is_calibrated)]
    answered = [name for name in survey.study.scenarios if survey.surveyed(name).any()]
    rows = [row for name in answered for row in _scenario_rows(survey, name, runs)]
    sizes = {(row["run"], row["scenario"]): row.get("n") for row in rows}
    for row in _wtp_rows(survey.study, wtp[wtp.run.isin([run.name for run in runs])]):
        rows.append(row | {"n": sizes[row["run"], row["scenario"]]})
    levels = _with_verdicts([row | {"product": ""} for row in rows])
    if not survey.study.products:
        return levels
    # Errors in opposite directions cancel in the pooled mean, so a product that is clearly wrong is added.
    twins = [run for run in runs if not isinstance(run, OtherPeople)]
    of_products = _with_verdicts(
        [
            row | {"product": product}
            for product, part in by_product(survey).items()
            for name in answered
            for row in _scenario_rows(part, name, twins)
        ]
    )
    # A run cannot pass by skipping a product either.
    passes = (levels.verdict == SAME).groupby(levels.run).all()
    is_skipped = (of_products.reason == _NO_ANSWERS) & of_products.run.isin(passes.index[passes])
    wrong = of_products[(of_products.verdict == DIFFERENT) | is_skipped]
    return pd.concat([levels, wrong], ignore_index=True) if len(wrong) else levels


def _with_verdicts(rows: list[dict[str, Any]]) -> pd.DataFrame:
    levels = with_reasons(rows, _COLUMNS)
    p_values = levels.pop("gap_p_value").astype(float)
    levels["p_adjusted"] = p_values.groupby(levels.run).transform(lambda each: holm(each.to_numpy()))
    farthest = levels[["gap_conf_low", "gap_conf_high"]].abs().max(axis=1)
    cases = {
        NOT_ESTIMABLE: levels.gap.isna(),
        SAME: (farthest <= levels.margin) & (levels.n >= FEWEST_PEOPLE),
        DIFFERENT: (levels.gap.abs() > levels.margin) & (levels.p_adjusted < 0.05),
    }
    levels["verdict"] = np.select([each.to_numpy(bool) for each in cases.values()], list(cases), TOO_NOISY)
    return levels


def _scenario_rows(survey: Survey, name: str, runs: list[Run]) -> Iterator[dict[str, Any]]:
    study = survey.study
    scenario = study.scenarios[name]
    people = SampleBuilder.from_frame(survey.data, scenario_design(study, survey.data, scenario))
    people.drop(~survey.surveyed(name).to_numpy(), Phrase("no human answer"))
    humans = survey.data.loc[people.used, scenario.questions]
    try:
        design = people.design()
    except NotEstimableError as reason:
        for run in runs:
            yield {"run": run.name, "scenario": name, "quantity": "", "reason": reason.message}
        return
    of_humans = _values(study, scenario, humans, humans)
    for run in runs:
        twin_design = run.design if isinstance(run, OtherPeople) else design
        for level, (human, twin) in _samples(study, scenario, humans, of_humans, run).items():
            row = {"run": run.name, "scenario": name, **level._asdict()}
            try:
                yield row | _compared(level.quantity, of_humans[level], human, twin, design, twin_design)
            except NotEstimableError as reason:
                yield row | {"reason": reason.message}


def _samples(
    study: Study, scenario: Scenario, humans: pd.DataFrame, of_humans: dict[_Level, Floats], run: Run
) -> dict[_Level, tuple[Floats, Floats]]:
    """Return the humans' values and the run's for each level. Twins count only where both sides answered."""
    if isinstance(run, OtherPeople):
        of_others = _values(study, scenario, run.own_answers, run.own_answers)
        return {level: (human, of_others[level]) for level, human in of_humans.items()}
    answers = run.answers.loc[humans.index]
    of_twins = _values(study, scenario, answers, humans if run.is_guided else answers)
    samples = {}
    for level, human in of_humans.items():
        twin = of_twins[level]
        is_lacking = np.isnan(human) | np.isnan(twin)
        if level.quantity == AMOUNT and not run.is_guided:
            # Each side has its own payers, unless the run was told who paid.
            is_lacking = (humans[scenario.opening].isna() | answers[scenario.opening].isna()).to_numpy()
        samples[level] = np.where(is_lacking, np.nan, human), np.where(is_lacking, np.nan, twin)
    return samples


def _wtp_rows(study: Study, wtp: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield the mean willingness to pay in each scenario of bids, with the inference of the means' ratio."""
    for (run, scenario), rows in wtp.groupby(["run", "scenario"], sort=False):
        estimates = rows.set_index("quantity").to_dict("index")
        human = estimates["human_mean"]["estimate"]
        ratio = estimates["ratio"]
        if study.scenarios[str(scenario)].bids and human > 0 and math.isfinite(ratio["estimate"]):
            gap = gap_from_ratio(TidyEstimate(**{key: ratio[key] for key in _OF_RATIO}), human)
            if ratio["estimate"] == 0:
                # The ratio has no interval if no twin accepts a bid. The gap is then minus the humans' mean.
                _, std_error, low, high = (estimates["human_mean"][key] for key in _OF_RATIO)
                gap = gap_from_ratio(
                    TidyEstimate(0, std_error / human, conf_low=1 - high / human, conf_high=1 - low / human),
                    human,
                )
            row = {"run": run, "scenario": scenario, "quantity": MEAN_WTP}
            yield row | _row(human, gap, AMOUNT_MARGIN * human) | {"ratio": ratio["estimate"]}


def _values(
    study: Study, scenario: Scenario, answers: pd.DataFrame, choices: pd.DataFrame
) -> dict[_Level, Floats]:
    """Return each person's value of each level. An amount counts where `choices` has a yes."""
    first_answer = scenario.opening if scenario.bids else None
    questions = {
        AT_LIST_PRICE: scenario.at_list_price,
        PARTICIPATION: scenario.participation,
        FIRST_BID: first_answer,
    }
    values = {_Level(name): said_yes(answers[item], scenario.yes) for name, item in questions.items() if item}
    if scenario.choice:
        for code in study.items[scenario.choice].choices:
            values[_Level(OPTION, code)] = said_yes(answers[scenario.choice], code)
    if scenario.rating:
        values[_Level(MEAN_RATING)] = answers[scenario.rating].to_numpy(float)
    if scenario.amount:
        amounts = in_money(study, scenario.amount, answers)
        if scenario.participation:
            pays = said_yes(choices[scenario.participation], scenario.yes) == 1
            values[_Level(AMOUNT)] = np.where(pays, amounts, np.nan)
        else:
            values[_Level(MEAN_AMOUNT)] = amounts
    return values


def _compared(
    quantity: str,
    all_humans: Floats,
    humans: Floats,
    twins: Floats,
    design: SamplingDesign,
    twin_design: SamplingDesign,
) -> dict[str, Any]:
    """Compare two means. They are paired by person if they have the very same design."""
    everyone = _mean(all_humans, design)
    if np.isnan(humans).all():
        raise NotEstimableError(_NO_ANSWERS)
    human = _mean(humans, design)
    simulated = _mean(twins, twin_design)
    parts = [simulated - human] if twin_design is design else [simulated, human.transformed(-human.value, -1)]
    gap = tidy_gap(parts, quantity in SHARES, 0.95)
    margin = _margin(quantity, humans, human)
    if abs(gap.estimate) <= margin and is_atypical(human, everyone, _margin(quantity, all_humans, everyone)):
        raise NotEstimableError(NOT_TYPICAL)
    return _row(human.value, gap, margin) | {
        "n": min(np.count_nonzero(each.design.weights) for each in (human, simulated)),
        "ratio": simulated.value / human.value if quantity in AMOUNTS and human.value > 0 else math.nan,
    }


def _row(human: float, gap: TidyEstimate, margin: float) -> dict[str, Any]:
    columns = {f"gap_{name}": float(value) for name, value in gap._asdict().items()}
    return columns | {
        "human": human,
        "simulated": human + gap.estimate,
        "gap": gap.estimate,
        "margin": margin,
    }


def _mean(values: Floats, design: SamplingDesign) -> Estimate:
    """Estimate the mean of the values that are not missing."""
    has_value = ~np.isnan(values)
    if design.count_units(has_value) < 2:
        raise NotEstimableError(Phrase("There are fewer than two answers to compare."))
    return Estimate.mean(values, replace(design, weights=design.weights * has_value))


def _margin(quantity: str, values: Floats, mean: Estimate) -> float:
    """Return the largest gap that would not matter, given the humans' values and their mean."""
    if quantity in AMOUNTS:
        return AMOUNT_MARGIN * abs(mean.value)
    squares = np.nan_to_num(values - mean.value) ** 2
    margin = DEFAULT_MARGIN * math.sqrt(np.average(squares, weights=mean.design.weights))
    if quantity == MEAN_RATING:
        return margin
    margin = max(margin, _LEAST_MARGIN_OF_SHARE)
    return margin if quantity == OPTION else min(margin, _WIDEST_MARGIN_OF_YES * mean.value)
