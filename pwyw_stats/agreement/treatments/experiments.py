"""A study's experiments: their effects on each scenario among the humans, and in every run."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.agreement.reasons import NOT_TYPICAL, is_atypical, with_reasons
from pwyw_stats.agreement.treatments.choices import option_indicators, shares_test
from pwyw_stats.agreement.treatments.effects import SAME, EffectPair
from pwyw_stats.errors import NotEstimableError, PwywWarning
from pwyw_stats.estimation.nonparametric.effects import Assignment, paired_difference
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.inference.joint import JointTest
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.models.design_columns import DesignColumns
from pwyw_stats.models.nonparametric.analysis import AMOUNT, MEAN, PARTICIPATION, REVENUE
from pwyw_stats.models.nonparametric.experiment import Covariates, assign
from pwyw_stats.models.nonparametric.groups import Groups
from pwyw_stats.models.nonparametric.treatment_effects import treatment_effects
from pwyw_stats.models.nonparametric.treatment_result import TreatmentEffects
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.phrases import Phrase
from pwyw_stats.runs.run import Run, said_yes
from pwyw_stats.runs.variants import draws_of
from pwyw_stats.survey.design import scenario_design
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.scenarios import Scenario
from pwyw_stats.survey.study.treatment import Treatment

SIDES = ("human", "simulated", "gap")
UNCERTAINTY_COLUMNS = ("std_error", "conf_low", "conf_high")
EFFECT_COLUMNS = [
    *(name for side in SIDES for name in (side, *(f"{side}_{column}" for column in UNCERTAINTY_COLUMNS))),
    *("ratio", "ratio_low", "ratio_high", "p_adjusted", "margin", "verdict", "reason"),
]
_COLUMNS = [
    *("run", "scenario", "quantity", "arm", "n"),
    *EFFECT_COLUMNS,
    *(f"{side}_joint_p_value" for side in SIDES),
]
NOT_ESTIMABLE = "not estimable"
_ECHOED_SHARE = 0.9


def human_effects(survey: Survey, treatment: Treatment, name: str, by: str | None = None) -> TreatmentEffects:
    """Estimate the humans' effects in one scenario. Warnings stay on the result, for a table to print."""
    scenario = survey.study.scenarios[name]
    data = survey.data[survey.surveyed(name)]
    design = scenario_design(survey.study, survey.data, scenario)
    _require_amounts(survey.study, scenario)
    if scenario.yes_or_no:
        data = data.assign(**{scenario.opening: said_yes(data[scenario.opening], scenario.yes)})
    asked = scenario.quantity or scenario.opening
    is_logged = asked in treatment.log
    selection = scenario.participation if scenario.quantity else None
    if is_logged and not selection and (data[asked] <= 0).any():
        raise NotEstimableError(
            Phrase("The log of {item} is undefined, because some answers are not above zero.", item=asked),
            f"Remove {asked} from the treatment's log in the study file.",
        )
    term = asked if asked.isidentifier() else f"Q({asked!r})"
    outcomes = [f"log({term})" if is_logged else asked]
    if scenario.choice:
        chosen = {name: y for name, y in option_indicators(survey.study, scenario, data).items() if y.any()}
        if len(chosen) < 2:
            raise NotEstimableError(Phrase("Fewer than two of the options were chosen."))
        data = data.assign(**chosen)
        outcomes = list(chosen)
    with warnings.catch_warnings(action="ignore", category=PwywWarning):
        return treatment_effects(
            data,
            outcomes,
            treatment.factors,
            selection,
            reference=treatment.reference_label,
            covariates=treatment.covariates,
            balance=treatment.balance,
            zeros="drop" if is_logged and selection else None,
            outcome_scale="level",
            blocks=treatment.blocks,
            by=by,
            inference=treatment.inference,
            **design._asdict(),
        )


def human_shares_test(survey: Survey, treatment: Treatment, name: str) -> JointTest:
    """Test that the treatment changes the share of no option in a choice scenario."""
    scenario = survey.study.scenarios[name]
    used, _, assignment = _assigned(survey, treatment, scenario, survey.data)
    indicators = option_indicators(survey.study, scenario, survey.data[used])
    return shares_test([assignment.effects(y) for y in indicators.values()])


def run_effects(survey: Survey, runs: Sequence[Run]) -> pd.DataFrame:
    """Return a row for each run, scenario, quantity and arm, among the people who have both answers.

    Baselines and calibrated runs have none, since they were fitted to the humans' answers.
    """
    rows = []
    runs = [run for run in runs if not (run.is_baseline or run.is_calibrated)]
    for name in survey.study.scenarios:
        treatment = survey.study.treatment_of(name)
        for run in runs:
            compared = _compared(survey, treatment, name, run) if treatment else ()
            rows += [{"run": run.name, "scenario": name, **row} for row in compared]
    return with_reasons(rows, _COLUMNS)


def _compared(survey: Survey, treatment: Treatment, name: str, run: Run) -> Iterator[dict[Any, Any]]:
    scenario = survey.study.scenarios[name]
    # A guided run was told who took part, so only its amounts are compared.
    is_guided = run.is_guided and bool(scenario.participation)
    opening = scenario.opening
    draws = draws_of(survey, run)
    if is_guided:
        draws = [draw.assign(**{opening: survey.data[opening]}) for draw in draws]
    answers = draws[0]
    try:
        _require_amounts(survey.study, scenario)
        used, arms, assignment = _assigned(survey, treatment, scenario, answers)
    except NotEstimableError as reason:
        yield {"quantity": "", "verdict": NOT_ESTIMABLE, "reason": reason.message}
        return
    human, *drawn = (
        _outcomes(survey.study, scenario, treatment, assignment, frame[used])
        for frame in (survey.data, *draws)
    )
    simulated = {quantity: _pooled([each[quantity] for each in drawn], assignment) for quantity in human}
    is_echo = _is_echo(survey, answers[used], scenario.quantity)
    pairs = {}
    counts = {}
    for quantity in human:
        if is_guided and quantity != AMOUNT:
            continue
        item = opening if quantity == PARTICIPATION else scenario.quantity or opening
        # A logged item's margin is in logs, and revenue is not.
        margin = None if quantity == REVENUE and item in treatment.log else treatment.margin.get(item)
        values = np.array([human[quantity], simulated[quantity]])
        if is_guided or quantity == MEAN:
            values[:, np.isnan(values).any(axis=0)] = np.nan
        counts[quantity] = np.count_nonzero(~np.isnan(values[0]))
        try:
            pairs[quantity] = EffectPair.fit(arms, assignment, values[0], values[1], margin)
        except NotEstimableError as reason:
            yield {"quantity": quantity, "verdict": NOT_ESTIMABLE, "reason": reason.message}
    joint = _joint_p_values(assignment, human, simulated) if scenario.choice and pairs else {}
    for quantity, pair in pairs.items():
        # The options of a choice are one family of tests.
        others = [gap for each in pairs.values() if scenario.choice and each is not pair for gap in each.gap]
        rows = effect_rows(pair, is_echo and quantity != PARTICIPATION, others)
        if counts[quantity] < survey.data[opening].count() and any(row["verdict"] == SAME for row in rows):
            rows = unless_atypical(rows, pair, _among_all_humans(survey, treatment, scenario, quantity))
        yield from (row | joint | {"quantity": quantity, "n": counts[quantity]} for row in rows)


def effect_rows(
    pair: EffectPair, is_echo: bool = False, other_gaps: Sequence[Estimate] = ()
) -> list[dict[Any, Any]]:
    """Return a row for each arm, with its verdict, both effects and their gap, at the 95% level."""
    rows = pair.verdicts(0.95, is_echo, other_gaps)
    for side, table in pair.tidy(0.95).groupby("quantity"):
        rows[side] = table.estimate.to_numpy()
        for column in UNCERTAINTY_COLUMNS:
            rows[f"{side}_{column}"] = table[column].to_numpy()
    return rows.to_dict("records")


def unless_atypical(
    rows: list[dict[Any, Any]], pair: EffectPair, of_all: Mapping[Any, Estimate]
) -> list[dict[Any, Any]]:
    """Withdraw an arm's pass if the humans whom the run answered for have another effect than all do."""
    withdrawn = {"verdict": NOT_ESTIMABLE, "reason": NOT_TYPICAL}
    return [
        row | withdrawn if row["verdict"] == SAME and is_atypical(effect, of_all[arm], pair.margin) else row
        for row, arm, effect in zip(rows, pair.arms, pair.human, strict=True)
    ]


def _among_all_humans(
    survey: Survey, treatment: Treatment, scenario: Scenario, quantity: str
) -> dict[Any, Estimate]:
    """Return each arm's effect among the humans, whether or not a run answered for them."""
    used, arms, assignment = _assigned(survey, treatment, scenario, survey.data)
    outcomes = _outcomes(survey.study, scenario, treatment, assignment, survey.data[used])
    return dict(zip(arms, assignment.effects(outcomes[quantity]), strict=True))


def _assigned(
    survey: Survey, treatment: Treatment, scenario: Scenario, answers: pd.DataFrame
) -> tuple[Mask, tuple[Any, ...], Assignment]:
    """Return who answered both in the survey and in `answers`, the treated arms, and their assignment."""
    people = people_in_arms(survey, treatment, scenario_design(survey.study, survey.data, scenario))
    people.drop(survey.data[scenario.opening].isna().to_numpy(), Phrase("no human answer"))
    # Settled among the humans, so that a run without the control arm is not compared with another.
    arms = Groups.read(survey.data, treatment.factors, people.used).labels
    reference = next(iter(arms), None) if treatment.reference is None else treatment.reference_label
    people.drop(answers[scenario.opening].isna().to_numpy(), Phrase("no simulated answer"))
    if not people.used.any():
        raise people.not_estimable(Phrase("No respondent has both a human and a simulated answer."))
    controls = Covariates.read(survey.data, treatment.covariates, "covariates")
    if reference not in Groups.read(survey.data, treatment.factors, people.used).labels:
        raise people.not_estimable(
            Phrase("No respondent in the reference arm has both a human and a simulated answer.")
        )
    labels, assignment = assign(
        survey.data,
        people,
        treatment.factors,
        reference,
        controls,
        blocks=treatment.blocks,
        inference=treatment.inference,
    )
    return people.used, labels[1:], assignment


def _joint_p_values(
    assignment: Assignment, human: dict[str, Floats], simulated: dict[str, Floats]
) -> dict[str, Any]:
    """Test, over all options of a choice, that each side has no effect, and that there is no gap."""
    of_humans = list(map(assignment.effects, human.values()))
    of_run = list(map(assignment.effects, simulated.values()))
    gaps = [list(map(paired_difference, *pair)) for pair in zip(of_run, of_humans, strict=True)]
    tests = [shares_test(of_humans), shares_test(of_run), shares_test(gaps)]
    return {f"{side}_joint_p_value": test.p_value for side, test in zip(SIDES, tests, strict=True)}


def people_in_arms(survey: Survey, treatment: Treatment, design: DesignColumns) -> SampleBuilder:
    """Start a sample with those who have a place in the design, and a level of every factor."""
    factors = {f"treatment {name}": name for name in treatment.factors}
    return SampleBuilder.from_frame(survey.data, design, **factors)


def columns_of_logs(study: Study) -> set[str]:
    """Return the columns that a model declares to hold the logs of amounts."""
    return {
        column
        for family in map(study.family, study.models)
        if getattr(family, "outcome_scale", None) == "log"
        for column in family.formulas()[1].response.columns
    }


def _require_amounts(study: Study, scenario: Scenario) -> None:
    if scenario.amount in columns_of_logs(study):
        raise NotEstimableError(
            Phrase("{item} holds logs, but the effects need the amounts.", item=scenario.amount),
            "Name a column of amounts as the scenario's amount.",
        )


def _outcomes(
    study: Study, scenario: Scenario, treatment: Treatment, assignment: Assignment, answers: pd.DataFrame
) -> dict[str, Floats]:
    if scenario.choice:
        return option_indicators(study, scenario, answers)
    if not scenario.quantity:
        return {MEAN: said_yes(answers[scenario.opening], scenario.yes)}
    y = paid = answers[scenario.quantity].to_numpy(dtype=float)
    if scenario.quantity in treatment.log:
        y = np.log(np.where(paid > 0, paid, np.nan))
    if not scenario.participation:
        return {MEAN: y}
    joins = said_yes(answers[scenario.opening], scenario.yes)
    return {
        PARTICIPATION: joins,
        REVENUE: assignment.revenue(joins, paid),
        AMOUNT: np.where(joins == 1, y, np.nan),
    }


def _pooled(draws: list[Floats], assignment: Assignment) -> Floats:
    """Return one value for each twin, such that an arm's mean is the mean of all its draws.

    A twin that pays in one draw of five counts a fifth as much among payers, by a smaller deviation.
    """
    if len(draws) == 1:
        return draws[0]
    counts = np.sum(~np.isnan(draws), axis=0, dtype=float)
    totals = np.nansum(draws, axis=0)
    counts, totals = np.where(counts > 0, [counts, totals], np.nan)
    usual_count, usual_total = (assignment.means(each)[assignment.arms] for each in (counts, totals))
    mean = usual_total / usual_count
    return np.asarray(mean + (totals - counts * mean) / usual_count)


def _is_echo(survey: Survey, answers: pd.DataFrame, item: str | None) -> bool:
    """Return whether nearly all answers repeat another column, and more often than they match the humans'."""
    if not item:
        return False
    given = answers[item].dropna()
    columns = survey.data.loc[given.index].select_dtypes("number")
    shares = columns.eq(given, axis=0).mean()
    repeated = shares.drop(list(survey.study.questions), errors="ignore").max()
    return bool(repeated >= _ECHOED_SHARE and repeated > shares[item])
