"""What a large sample does instead of refitting everyone. All the data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pwyw_stats as pw
from pwyw_stats.agreement.slopes.permutation import shuffled_z
from pwyw_stats.agreement.slopes.refits import refit
from pwyw_stats.inference.resampling import Resamples
from pwyw_stats.mixed_samples import coefficients

STUDY = """
format_version = 1
title = "Synthetic"
data.id = "id"
items.age.kind = "number"
items.distance.kind = "number"
items.region.choices = { 1 = "Island", 2 = "North", 3 = "South" }
items.joins.choices = { 0 = "No", 1 = "Yes" }
items.paid = { kind = "number", asked_if = { item = "joins", codes = [1] } }
scenarios.park = { participation = "joins", amount = "paid", model = "m" }
models.m = { selection = "joins ~ age + distance", outcome = "log(paid) ~ age" }
"""


def visitors(n, seed=0):
    age, distance, shock, noise = np.random.default_rng(0).normal(size=(4, n))
    shock, noise = 0.8 * np.array([shock, noise]) + 0.6 * np.random.default_rng([1, seed]).normal(size=(2, n))
    joins = 0.4 * age + distance + shock > 0
    paid = np.where(joins, np.exp(2 + 0.3 * age + 0.5 * noise), np.nan)
    region = np.where(np.arange(n) < 12, 1, 2 + np.arange(n) % 2)
    traits = {"age": age, "distance": distance, "region": region}
    return pd.DataFrame({"id": range(n), **traits, "joins": 1.0 * joins, "paid": paid})


def prepared(folder, data, study=STUDY):
    (folder / "study.toml").write_text(study)
    return pw.prepare(pw.load_study(folder / "study.toml"), data)


def shuffles(survey, amounts_only):
    resamples = Resamples(len(survey.data), 200, 0)
    humans = refit(survey.study, survey.data, resamples)
    return humans.z.iloc[0], shuffled_z(humans, resamples, amounts_only)


def test_shuffled_choices_have_standard_normal_statistics(tmp_path):
    _, z = shuffles(prepared(tmp_path, visitors(8000)), False)
    for term in ("age", "distance"):
        assert stats.kstest(z["park", "selection", term], "norm").pvalue > 0.01


def test_shuffled_amounts_keep_the_whole_samples_selection_equation(tmp_path):
    in_sample, z = shuffles(prepared(tmp_path, visitors(8000)), True)
    np.testing.assert_allclose(z["park", "selection", "age"], in_sample["park", "selection", "age"])
    assert stats.kstest(z["park", "outcome", "age"], "norm").pvalue > 0.01


def test_a_small_reference_group_is_in_every_shuffle(tmp_path):
    survey = prepared(tmp_path, visitors(8000), STUDY.replace("age + distance", "distance + C(region)"))
    assert shuffles(survey, False)[1].notna().mean().min() > 0.98


def test_influences_give_the_combined_coefficients_of_refits(tmp_path, monkeypatch):
    people = visitors(12_000)
    survey = prepared(tmp_path, people.assign(joins=people.joins[:6000], paid=people.paid[:6000]))
    run = pw.read_run(survey, visitors(12_000, 1))
    found = pw.combine(survey, run, "park", reps=200).coefficients
    monkeypatch.setattr(coefficients, "_LARGEST_ERROR", 0)
    expected = pw.combine(survey, run, "park", reps=200).coefficients
    assert not found.equals(expected)
    assert list(found.std_error) == pytest.approx(list(expected.std_error), rel=0.02)
    assert ((found.estimate - expected.estimate).abs() < 0.03 * expected.std_error).all()
