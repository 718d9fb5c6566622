"""A scenario's shares, means and revenue per person, from the humans and from a run."""

import numpy as np

from pwyw_stats.agreement.forecasts import expected_amounts
from pwyw_stats.agreement.pricing.offers import in_money
from pwyw_stats.agreement.treatments.choices import option_codes
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.mixed_samples.means import mean_imputed
from pwyw_stats.runs.run import CROSS_FITTED, FEW_SHOT, SEQUENTIAL, Run, probability_column, said_yes
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.scenarios import Scenario


def leak(run: Run) -> str | None:
    """Return the reason why a run may have seen the answers that it predicts, or None."""
    if run.setup.condition not in ("", SEQUENTIAL):
        return (
            f"it is {run.setup.condition}, not sequential, so its prompts may contain each person's answers"
        )
    has_examples = run.examples or FEW_SHOT in run.setup.method.replace("fewshot", FEW_SHOT)
    if has_examples and run.examples != CROSS_FITTED:
        return "its examples came from the same humans. Set few_shot.cross_fitted = true and run it again"
    return None


def paired_outcomes(survey: Survey, run: Run, scenario: Scenario) -> dict[str, tuple[Floats, Floats]]:
    """Return each outcome's human values (NaN if not surveyed) and the run's predictions of them."""
    outcomes = {}
    for option, code in option_codes(survey.study, scenario).items():
        chosen = said_yes(survey.data[scenario.opening], code)
        # An option that no human chose has no sampling variance to reduce.
        if (chosen == 1).any():
            outcomes[option] = chosen, _chance(run, scenario.opening, code, code)
    if scenario.yes_or_no:
        joins = said_yes(survey.data[scenario.opening], scenario.yes)
        guessed = _chance(run, scenario.opening, scenario.yes)
        outcomes["first_bid" if scenario.bids else "participation"] = joins, guessed
    if scenario.quantity:
        paid = in_money(survey.study, scenario.quantity, survey.data)
        amounts = expected_amounts(run, scenario)
        if amounts is None:
            amounts = in_money(survey.study, scenario.quantity, run.answers)
        if scenario.participation:
            outcomes["revenue_per_person"] = _revenue(joins, paid), guessed * mean_imputed(amounts)
        else:
            outcomes["mean_rating" if scenario.rating else "mean_amount"] = paid, amounts
    return outcomes


def _chance(run: Run, question: str, code: int, option: int | None = None) -> Floats:
    """Return the run's guess that a person gives this code, which is a yes unless it is an `option`."""
    # A stated probability is a better guess than an answer drawn from it.
    if (column := probability_column(question, option)) in run.forecasts:
        return run.forecasts[column].to_numpy(dtype=float)
    return said_yes(run.answers[question], code)


def _revenue(joins: Floats, paid: Floats) -> Floats:
    """Return each person's payment. A participant without an amount counts at the mean.

    The other participants' deviations from the mean are scaled up, so that the variance stays right.
    """
    stated = (joins == 1) & ~np.isnan(paid)
    if not stated.any():
        return joins * 0
    mean = paid[stated].mean()
    return np.asarray(joins * (mean + np.where(stated, paid - mean, 0) * (joins == 1).sum() / stated.sum()))
