"""Runs that skip some answers, and amounts that are stored in another form. All people are synthetic."""

import numpy as np
import pandas as pd
import pytest
from product_studies import AMOUNTS, BIDS, answers, survey_of

import pwyw_stats as pw
from pwyw_stats.phrases import Phrase

pytestmark = pytest.mark.filterwarnings("ignore::pwyw_stats.PwywWarning")

HEAD = """format_version = 1
title = "Synthetic shop"
data.id = "id"
[items]
arm.choices = { 0 = "Plain", 1 = "Label" }
buys.choices = { 0 = "No", 1 = "Yes" }
price.kind = "number"
paid.kind = "number"
"""
OPEN = '[scenarios.shop]\namount = "paid"\ntreatment.item = "arm"'
BID = '[scenarios.shop]\nbids = ["price"]\nanswers = ["buys"]'
LOGS = """[models.m]
family = "two_part"
selection = "buys ~ arm"
outcome = "paid ~ arm"
outcome_scale = "log"
[scenarios.shop]
amount = "paid"
"""


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    arm = np.arange(300) % 2
    paid = rng.lognormal(2 + 0.5 * arm, 0.4)
    price = rng.choice([5, 10, 20], 300)
    return pd.DataFrame(
        {"id": range(300), "arm": arm, "paid": paid, "price": price, "buys": 1 * (paid > price)}
    )


def scored(folder, scenario, humans, twins):
    (folder / "study.toml").write_text(HEAD + scenario)
    survey = pw.prepare(pw.load_study(folder / "study.toml"), humans)
    return pw.score(survey, [pw.read_run(survey, twins, "twins")], reps=20)


def test_a_run_that_answers_only_for_low_payers_does_not_pass(tmp_path, people):
    scores = scored(tmp_path, OPEN, people, people[people.paid < 9])
    for table in (scores.levels, scores.effects):
        assert list(table.verdict) == ["not estimable"]
        assert "not typical" in table.reason[0]
        assert isinstance(table.reason[0], Phrase)
    assert "Some twins gave no answer" in str(scores.wtp_agreements["twins", "shop"])


def test_a_copy_of_a_random_part_still_passes(tmp_path, people):
    scores = scored(tmp_path, OPEN, people, people[:60])
    assert {*scores.levels.verdict, *scores.effects.verdict} == {"the same within a margin"}


def test_a_run_that_answers_only_where_the_price_matters_does_not_pass(tmp_path, people):
    scores = scored(tmp_path, BID, people, people[people.paid.between(5, 9) & (people.price != 20)])
    assert list(scores.price_effects.verdict) == ["not estimable"]
    assert isinstance(scores.wtp.not_estimable[0], Phrase)


def test_twins_who_never_buy_have_a_different_willingness_to_pay(tmp_path, people):
    levels = scored(tmp_path, BID, people, people.assign(buys=0)).levels.set_index("quantity")
    row = levels.loc["willingness_to_pay"]
    assert row.verdict == "different"
    assert row.gap_conf_low < -row.human < row.gap_conf_high < 0


def test_a_column_of_logs_is_compared_in_money(tmp_path, people):
    logs = np.log(people.paid)
    scores = scored(tmp_path, LOGS, people.assign(paid=logs), people.assign(paid=logs + np.log(10)))
    wtp = scores.wtp.set_index("quantity").estimate
    assert wtp[["human_mean", "ratio"]].tolist() == pytest.approx([people.paid.mean(), 10])
    metrics = scores.tidy().query("run == 'twins'").set_index("metric").estimate
    assert metrics["log_bias"] == pytest.approx(np.log(10))


@pytest.mark.parametrize("scenario", [BIDS, AMOUNTS], ids=["bids", "amounts"])
def test_a_copy_that_skips_the_dearest_product_has_the_humans_mean(tmp_path, scenario):
    rows = answers()
    survey = survey_of(tmp_path, rows, scenario)
    run = pw.read_run(survey, rows[rows["product"] < 3], "twins")
    scores = pw.score(survey, [run], reps=20)
    assert "not estimable" in set(scores.levels.verdict)
    wtp = scores.wtp.set_index("quantity")
    assert wtp.estimate["ratio"] == pytest.approx(1)
    assert "Pan has none" in wtp.not_estimable["revenue_kept"]


def test_rounding_error_loses_no_buyer():
    tenths = np.resize([1, 3, 3, 3], 100)
    tidy = pw.wtp_agreement(tenths / 10, tenths * 0.1, paired=True).tidy().set_index("quantity")
    assert tidy.estimate[["revenue_kept", "equivalent_humans"]].tolist() == [1, 100]


def test_series_with_consecutive_ids_may_differ_in_length(people):
    paid = people.paid.rename_axis("id")
    assert pw.wtp_agreement(paid, paid[:200], paired=True).glance().n_simulated == 200


def test_a_ragged_list_is_refused():
    with pytest.raises(pw.DataError):
        pw.wtp_agreement([[1, 2], [3]], np.arange(20))


def test_amounts_that_are_stored_as_logs_are_combined_in_money(tmp_path, people):
    logs = people.assign(paid=np.log(people.paid))
    (tmp_path / "study.toml").write_text(HEAD + LOGS)
    survey = pw.prepare(pw.load_study(tmp_path / "study.toml"), logs.assign(paid=logs.paid[:100]))
    mean = pw.combine(survey, pw.read_run(survey, logs), "shop", reps=20).means["mean_amount"]
    assert mean.human_estimate == pytest.approx(people.paid[:100].mean())
    assert mean.estimate == pytest.approx(people.paid.mean(), rel=0.01)
