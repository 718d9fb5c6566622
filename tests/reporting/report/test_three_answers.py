"""The first screen's answers on the level, the effect and the individual. All people are synthetic."""

import numpy as np
import pandas as pd
import pytest
from small_studies import prepared

import pwyw_stats as pw

pytestmark = pytest.mark.usefixtures("unwritten")
HEAD = """
format_version = 1
title = "Synthetic"
currency = "USD"
data = { file = "humans.csv", id = "id" }
[items]
arm.choices = { 0 = "A", 1 = "B" }
other_arm.choices = { 0 = "C", 1 = "D" }
price.kind = "number"
paid = { kind = "number", min = 0 }
quiz = { kind = "number", min = 0, max = 100 }
buys.choices = { 0 = "No", 1 = "Yes" }
brand.choices = { 1 = "Acme", 2 = "Bolt", 3 = "Crest" }
"""
ZOO = '[scenarios.zoo]\namount = "paid"\n'
RNG = np.random.default_rng(0)
ARM, OTHER_ARM, PRICE = np.arange(400) % 2, np.arange(400) // 2 % 2, RNG.choice([10, 20, 30, 40], 400)
PAID = np.exp(3 + 0.4 * ARM + RNG.normal(0, 0.5, 400)).round()
HUMANS = pd.DataFrame(
    {
        "id": range(400),
        "arm": ARM,
        "other_arm": OTHER_ARM,
        "price": PRICE,
        "paid": PAID,
        "quiz": RNG.choice([25, 50, 75], 400),
        "buys": 1 * (PAID >= PRICE),
        "brand": RNG.choice([1, 2, 3], 400),
    }
)


def answers(folder, study, **runs):
    survey = prepared(folder, HUMANS, HEAD + study)
    given = [pw.read_run(survey, run, name) for name, run in runs.items()]
    return pw.write_report(survey, "", runs=given, reps=40).first_screen.verdicts


def test_twins_who_offer_ten_times_as_much_get_no_plain_yes(tmp_path):
    study = ZOO + '[treatment]\nitem = "arm"\nlog = ["paid"]'
    level, effect, individual = answers(tmp_path, study, twins=HUMANS.assign(paid=10 * PAID))
    assert [level.mark, effect.mark, individual.mark] == ["No", "Yes, but", "No"]
    means = f"{10 * PAID.mean():.2f} USD for the twins and {PAID.mean():.2f} USD for the humans"
    assert f"{means}. The ratio is 10.00" in level.reason
    assert "earns 0% of the highest possible revenue" in level.reason
    on_logs = np.log(PAID[ARM == 1]).mean() - np.log(PAID[ARM == 0]).mean()
    written = f"{on_logs:+.3f} in logs ({np.exp(on_logs) - 1:+.1%})"
    assert f"{written} for the twins and {written} for the humans" in effect.reason
    assert f"by {9 * PAID.mean():.2f} USD on average" in individual.reason


def test_twins_within_a_dollar_pass_and_there_is_no_effect(tmp_path):
    level, effect, individual = answers(tmp_path, ZOO, twins=HUMANS.assign(paid=PAID + 2 * OTHER_ARM - 1))
    assert [level.tone, effect.tone, individual.tone] == ["yes", "absent", "yes"]
    assert "no effect to compare" in effect.headline
    assert "by 1.00 USD on average" in individual.reason


def test_the_weakest_scenario_is_quoted(tmp_path):
    level, *_ = answers(tmp_path, ZOO + '[scenarios.quiz]\nrating = "quiz"', twins=HUMANS.assign(quiz=100))
    assert level.tone == "no"
    assert level.reason.startswith(
        f"Scenario “quiz”: The mean rating is 100.00 for the twins and {HUMANS.quiz.mean():.2f} (scale of 0 "
        "to 100)"
    )
    assert "We made 2 comparisons, and 1 passed" in level.note


def test_the_median_run_is_quoted_and_not_the_best(tmp_path):
    runs = {name: HUMANS.assign(paid=factor * PAID) for name, factor in {"a": 3, "b": 1, "c": 2}.items()}
    level, *_ = answers(tmp_path, ZOO, **runs)
    assert (level.tone, level.headline) == (
        "unclear",
        "The twins match the humans on average in 1 of 3 runs.",
    )
    assert "The ratio is 2.00" in level.reason
    assert "shown: “c”." in level.note


def test_a_random_price_is_the_treatment_of_bids(tmp_path):
    study = '[scenarios.shop]\nbids = ["price"]\nanswers = ["buys"]'
    level, effect, _ = answers(tmp_path, study, twins=HUMANS.assign(buys=1))
    assert level.reason.startswith(f"100.0% of the twins and {HUMANS.buys.mean():.1%} of the humans accept")
    assert "first" not in level.reason
    fall = 100 * (HUMANS.buys[PRICE < 25].mean() - HUMANS.buys[PRICE > 25].mean())
    assert f"by 0.0 percentage points for the twins and by −{fall:.1f} percentage points" in effect.reason
    assert effect.tone == "no"


def test_each_scenario_is_judged_on_its_own_treatment(tmp_path):
    study = ZOO + 'treatment.item = "arm"\n[scenarios.pick]\nchoice = "brand"\ntreatment.item = "other_arm"'
    twins = HUMANS.assign(brand=np.where(OTHER_ARM, 2, HUMANS.brand))
    level, effect, _ = answers(tmp_path, study, twins=twins)
    assert (
        f"{(twins.brand == 2).mean():.1%} of the twins and {(HUMANS.brand == 2).mean():.1%}" in level.reason
    )
    rise = 100 * (1 - (HUMANS.brand[OTHER_ARM == 0] == 2).mean())
    assert f"“D” on the share who choose “Bolt” in “pick” is {rise:+.1f} percentage points" in effect.reason


def test_other_people_have_a_level_and_no_individual(tmp_path):
    others = HUMANS[["id", "paid"]].assign(run_people="other")
    level, _, individual = answers(tmp_path, ZOO, panel=others)
    assert (level.tone, individual.tone) == ("yes", "absent")
    assert "no individual to predict" in individual.headline


def test_a_run_that_fails_a_whole_scenario_does_not_pass(tmp_path):
    study = ZOO + '[scenarios.quiz]\nrating = "quiz"\n[treatment]\nitem = "arm"'
    level, effect, _ = answers(tmp_path, study, twins=HUMANS.assign(quiz=np.nan))
    assert "yes" not in (level.tone, effect.tone)
