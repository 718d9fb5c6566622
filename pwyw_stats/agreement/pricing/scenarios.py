"""The agreement on willingness to pay in each of a study's scenarios that asks about money."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.agreement.pricing.markets import HUMANS, TWINS, Market, amount_market, bid_market
from pwyw_stats.agreement.pricing.offers import Offers
from pwyw_stats.agreement.pricing.revenue import Twins
from pwyw_stats.agreement.pricing.wtp import (
    ESTIMATE_COLUMNS,
    QUANTITIES,
    REPS,
    WtpAgreement,
    agreement_of_fits,
    agreements_of_markets,
)
from pwyw_stats.agreement.reasons import with_reasons
from pwyw_stats.errors import NotEstimableError, PwywError
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.models.fitting import fit_frame
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.progress import working
from pwyw_stats.runs.other_people import OtherPeople
from pwyw_stats.runs.run import Run, said_yes, with_answers_of
from pwyw_stats.survey.design import model_with_design, scenario_design
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.scenarios import Scenario

WtpResults = Mapping[tuple[str, str], WtpAgreement | PwywError]
WTP_COLUMNS = ["run", "scenario", "quantity", *ESTIMATE_COLUMNS, "not_estimable"]
# With more different bids than this, the share who accept each of them is too noisy to be a demand curve.
MOST_BIDS = 20
_CALIBRATED = Phrase(
    "A calibrated run takes its amounts from the humans, so it cannot be tested against them."
)
_NEEDS_MODEL = Phrase(
    "With more than {most} different bids, demand is estimated from the scenario's model.", most=MOST_BIDS
)


def run_wtp(
    survey: Survey,
    runs: Sequence[Run],
    seed: int,
    compare: Callable[[Survey, Sequence[Run], Scenario, int], Mapping[Run, WtpAgreement | PwywError]],
) -> WtpResults:
    """Return the agreement of each run in each scenario with money, or the reason why there is none."""
    with working("Comparing willingness to pay"):
        results = {
            name: compare(survey, runs, scenario, seed)
            for name, scenario in survey.study.scenarios.items()
            if runs and (scenario.amount or scenario.bids)
        }
    return {(run.name, name): results[name][run] for run in runs for name in results}


def wtp_frame(results: WtpResults) -> pd.DataFrame:
    """Lay out the results with a row for each run, scenario and quantity."""
    rows = []
    for (run, scenario), result in results.items():
        if isinstance(result, PwywError):
            estimates = pd.DataFrame({"quantity": list(QUANTITIES)})
            reasons = dict.fromkeys(QUANTITIES, result.message)
        else:
            estimates = result.tidy()
            reasons = result.not_estimable
        for values in estimates.to_numpy():
            row = dict(zip(estimates.columns, values, strict=True), run=run, scenario=scenario)
            rows.append(row | {"not_estimable": reasons.get(row["quantity"], "")})
    return with_reasons(rows, WTP_COLUMNS, "not_estimable")


def scenario_wtp(
    survey: Survey, runs: Sequence[Run], scenario: Scenario, seed: int
) -> dict[Run, WtpAgreement | PwywError]:
    """Compare each run with the humans in one scenario, under the study's weights, strata and clusters.

    The survey is `expanded`, and the runs are lined up with it.
    """
    results: dict[Run, WtpAgreement | PwywError] = dict.fromkeys(runs, NotEstimableError(_CALIBRATED))
    runs = [run for run in runs if not run.is_calibrated]
    answered = survey.data[survey.data[scenario.opening].notna()]
    try:
        people = SampleBuilder.from_frame(answered, scenario_design(survey.study, survey.data, scenario))
        human_data, design = answered[people.used], people.design()
        needs_model = scenario.bids and human_data[scenario.bids[0]].nunique() > MOST_BIDS
        humans = None if needs_model else scenario_market(survey.study, scenario, human_data, design, HUMANS)
    except PwywError as reason:
        return results | dict.fromkeys(runs, reason)

    sides = {}
    for run in runs:
        data = _answers_of(survey, run, scenario, human_data.index)
        try:
            if humans is None:
                results[run] = _from_models(survey, run, scenario, (human_data, data), seed)
            else:
                own_design = run.design if isinstance(run, OtherPeople) else design
                twins = twin_market(survey.study, scenario, data, own_design, humans)
                sides[run] = Twins(twins, paired=not isinstance(run, OtherPeople))
        except PwywError as reason:
            results[run] = reason
    if humans and sides:
        agreements = agreements_of_markets(humans, list(sides.values()), scenario.cost, REPS, seed)
        results.update(zip(sides, agreements, strict=True))
    return {
        run: result if isinstance(result, PwywError) else _with_notes(result, survey, run, scenario)
        for run, result in results.items()
    }


def _answers_of(survey: Survey, run: Run, scenario: Scenario, humans: "pd.Index[Any]") -> pd.DataFrame:
    """Return the rows of a run's own people, or of the twins of these humans."""
    if isinstance(run, OtherPeople):
        return run.own_answers
    data = with_answers_of(survey, run)
    if run.is_guided and scenario.participation:
        # A human-guided run has the humans' choices even for people whom it lacks.
        data[scenario.opening] = data[scenario.opening].where(run.present)
    return data.loc[humans]


def _with_notes(result: WtpAgreement, survey: Survey, run: Run, scenario: Scenario) -> WtpAgreement:
    notes = result.notes
    if run.is_guided and scenario.participation:
        notes += ("A human-guided run states only the amounts. Who takes part is copied from the humans.",)
    if not isinstance(run, OtherPeople) and result.simulated_market.n < result.human_market.n:
        notes += ("Some twins gave no answer. The humans' mean and demand still include their humans.",)
    return replace(result, notes=notes, synthetic=survey.synthetic or run.synthetic)


def twin_market(
    study: Study, scenario: Scenario, data: pd.DataFrame, design: SamplingDesign, humans: Market
) -> Market:
    """Return the demand of simulated respondents, who must have answered the same bids as the `humans`."""
    twins = scenario_market(study, scenario, data, design, TWINS)
    if scenario.bids and not np.array_equal(humans.demand.prices, twins.demand.prices):
        raise NotEstimableError(Phrase("The run did not answer the same set of bids as the humans."))
    return twins


def scenario_market(
    study: Study, scenario: Scenario, data: pd.DataFrame, design: SamplingDesign, who: str
) -> Market:
    """Return one side's demand, from its bids or its amounts."""
    if scenario.bids:
        if scenario.bids[0] not in data:
            raise NotEstimableError(
                Phrase("The run has no column {column} with the bids.", column=scenario.bids[0])
            )
        accepts = said_yes(data[scenario.opening], scenario.yes)
        return bid_market(data[scenario.bids[0]].to_numpy(dtype=float), accepts, design, who)
    return amount_market(Offers.of(study, scenario, data), design, who)


def _from_models(
    survey: Survey,
    run: Run,
    scenario: Scenario,
    frames: tuple[pd.DataFrame, pd.DataFrame],
    seed: int,
) -> WtpAgreement:
    """Compare the two sides through the scenario's model, where the different bids are many."""
    if not scenario.model:
        raise NotEstimableError(joined([_NEEDS_MODEL, Phrase("The scenario has no model.")]))
    if isinstance(run, OtherPeople) or (run.is_guided and scenario.answers[1:]):
        unfitted = Phrase("No model is fitted to a run of other people, or to human-guided follow-up bids.")
        raise NotEstimableError(joined([_NEEDS_MODEL, unfitted]))
    family = model_with_design(survey.study, survey.data, scenario.model)
    fits = []
    for who, data in zip((HUMANS, TWINS), frames, strict=True):
        try:
            fits.append(fit_frame(family, data))
        except PwywError as reason:
            unfitted = Phrase("The model cannot be fitted to the {who}.", who=who)
            raise NotEstimableError(joined([_NEEDS_MODEL, unfitted, reason.message])) from None
    return agreement_of_fits(fits[0], fits[1], scenario.cost, REPS, seed)
