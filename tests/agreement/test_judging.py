"""Amounts and ratings are judged by their error, against regressions. All people are synthetic."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

import pwyw_stats as pw
from pwyw_stats.agreement.absolute_error import absolute_errors
from pwyw_stats.agreement.baselines.medians import fold_medians
from pwyw_stats.agreement.baselines.predictors import Predictors, cluster_folds
from pwyw_stats.agreement.baselines.regression import fit_logit, fit_median, likeliest_answers, median_answers
from pwyw_stats.agreement.baselines.runs import REGRESSION, baseline_runs
from pwyw_stats.agreement.contrasts import clear_wins
from pwyw_stats.reporting.report.sections import score_findings

pytestmark = pytest.mark.filterwarnings("ignore::pwyw_stats.PwywWarning")

TRAITS = 'items.a.kind = "number"\nitems.b.kind = "number"\nitems.c.kind = "number"\n'
KINDS = {
    "amount": 'items.y.kind = "number"\nscenarios.s.amount = "y"',
    "rating": 'items.y = { kind = "integer", min = 0, max = 8 }\nscenarios.s.rating = "y"',
    "yes": 'items.y.choices = { 0 = "No", 1 = "Yes" }\nscenarios.s.participation = "y"',
    "choice": 'items.y.choices = { 0 = "A", 1 = "B", 2 = "C" }\nscenarios.s.choice = "y"',
}
SHOP = """
items.person = { kind = "integer", persona = false }
items.product.kind = "integer"
items.price.kind = "number"
items.y.choices = { 0 = "No", 1 = "Yes" }
scenarios.s = { bids = ["price"], answers = ["y"], model = "demand" }
[models.demand]
family = "dichotomous_choice"
outcome = "~ C(product)"
bids = ["price"]
answers = ["y"]
cluster = "person"
"""


@pytest.fixture
def prepared(tmp_path):
    def prepare(text, **columns):
        path = tmp_path / "study.toml"
        path.write_text(f'format_version = 1\ntitle = "Synthetic"\ndata.id = "id"\n{text}')
        return pw.prepare(pw.load_study(path), pd.DataFrame(columns).rename_axis("id").reset_index())

    return prepare


def scored(survey, reps=200, **answers):
    runs = [pw.read_run(survey, survey.data[["id"]].assign(y=y), name) for name, y in answers.items()]
    return pw.score(survey, runs, reps=reps)


def test_only_near_misses_win_on_an_amount(prepared):
    rng = np.random.default_rng(0)
    shown, b, c = rng.uniform(5, 40, (3, 300)).round(2)
    paid = (shown * rng.lognormal(0, 0.4, 300)).round() * (rng.random(300) < 0.8)
    survey = prepared(TRAITS + KINDS["amount"], a=shown, b=b, c=c, y=paid)
    scores = scored(
        survey,
        near=paid + 1,
        noise=rng.permutation(paid),
        constant=np.median(paid),
        echo=shown,
        only_easy=np.where(np.abs(paid - 15) < 6, 15, np.nan),
        only_zeros=np.where(paid == 0, 0, np.nan),
    )
    assert list(clear_wins(scores.differences).run) == ["near"]
    (near,) = score_findings.tested_against_baselines(scores, ["near"]).to_dict("records")
    assert (near["metric"], near["value"]) == ("mae", 1)
    assert near["lead"] == pytest.approx(near["baseline_value"] - 1)


@pytest.mark.parametrize("kind", KINDS)
def test_the_regression_learns_each_kind_and_a_copy_wins_once(prepared, kind):
    a, b, c, noise = np.random.default_rng(1).normal(size=(4, 400))
    index = a + b + c + 0.3 * noise
    y = {
        "amount": np.exp(2 + index / 2).round(2),
        "rating": (4 + index).round().clip(0, 8),
        "yes": 1 * (index > 0),
        "choice": np.argmax([a, b, c + 0.3 * noise], axis=0),
    }[kind]
    scores = scored(prepared(TRAITS + KINDS[kind], a=a, b=b, c=c, y=y), copy=y)
    assert list(clear_wins(scores.differences).against) == [REGRESSION]
    assert "total" not in set(scores.differences.metric)


def test_a_twin_that_ignores_the_person_does_not_beat_a_logit(prepared):
    rng = np.random.default_rng(0)
    person, product = np.divmod(np.arange(1200), 20)
    share = rng.choice(np.arange(1, 11) / 5, 1200)
    buys = rng.normal(0, 0.3, 20)[product] + rng.normal(0, 0.6, 1200) > np.log(share)
    price = (rng.lognormal(1.7, 0.7, 20)[product] * share).round(2)
    survey = prepared(SHOP, person=person, product=product, price=price, y=1 * buys)
    assert (pd.Series(cluster_folds(survey, 0)).groupby(person).nunique() == 1).all()
    row = scored(survey, reps=20, twin=1 * (share <= 1)).differences.iloc[0]
    assert row.against == REGRESSION
    assert row.difference < 0

    flipped = prepared(SHOP, person=person, product=product, price=price, y=1 * (buys ^ (person == 7)))
    for before, after in zip(baseline_runs(survey, 0), baseline_runs(flipped, 0), strict=True):
        pd.testing.assert_frame_equal(before.answers[person == 7], after.answers[person == 7])


def test_the_regressions_match_statsmodels():
    rng = np.random.default_rng(2)
    x = sm.add_constant(rng.normal(size=(2000, 2)))
    codes = (x @ rng.normal(size=(3, 3)) + rng.gumbel(size=(2000, 3))).argmax(axis=1)
    ours = special.softmax(x @ fit_logit(x, np.eye(3)[codes], np.zeros(3)), axis=1)
    np.testing.assert_allclose(ours, sm.MNLogit(codes, x).fit(disp=0).predict(), atol=0.01)
    y = x @ [1, 2, -1] + rng.exponential(3, 2000)
    # The loss is smoothed, so the two agree to within one standard error, which is 3 / sqrt(2000).
    np.testing.assert_allclose(fit_median(x, y, np.zeros(3)), sm.QuantReg(y, x).fit().params, atol=0.067)


def test_separation_and_more_levels_than_people_give_predictions():
    folds = np.arange(60) % 10
    side = np.arange(60) // 30
    matrix = np.column_stack([2 * side - 1, np.eye(60), np.eye(60)])
    regressors = Predictors(matrix, np.zeros(121, dtype=bool))
    for predict in (likeliest_answers, median_answers):
        np.testing.assert_array_equal(predict(pd.Series(5.0 * side), regressors, folds), 5 * side)
        assert predict(pd.Series(np.full(60, np.nan)), regressors, folds).isna().all()


@pytest.mark.parametrize("seed", range(3))
def test_medians_and_errors_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    values = pd.Series(rng.integers(0, 30, 80)).where(rng.random(80) < 0.8)
    folds, groups = rng.integers(10, size=(2, 80))
    expected = [values[(folds != folds[row]) & (groups == groups[row])].median() for row in range(80)]
    np.testing.assert_array_equal(fold_medians(values.to_numpy(), folds, groups), expected)
    at_random = [(values - value).abs().mean() for value in values]
    np.testing.assert_allclose(absolute_errors(values.to_numpy(), np.full(80, np.nan)), at_random)


@pytest.mark.parametrize("unit", [1, 1000])
def test_zeros_count_in_the_distance(unit):
    found = pw.amount_agreement(unit * np.array([0, 2, 4, 8]), unit * np.array([0, 0, 0, 8]), reps=20)
    expected = stats.wasserstein_distance(np.log([1, 2, 4, 8]), np.log([1, 1, 1, 8]))
    assert found.wasserstein == pytest.approx(expected)
    assert (found.human_zero_share, found.simulated_zero_share, found.mae) == (0.25, 0.75, 1.5 * unit)


@pytest.mark.parametrize(
    "compare",
    [
        pw.amount_agreement,
        pw.combine_mean,
        pw.calibrate_amounts,
        lambda human, twin: pw.plan_study(human, twin, half_width=1, human_cost=5, call_cost=0.1),
        lambda human, twin: pw.effect_agreement(human, twin, twin.index.to_series() % 2),
    ],
)
def test_row_numbers_do_not_pair_different_people(compare):
    rng = np.random.default_rng(0)
    human, twin = pd.Series(rng.lognormal(size=60)), pd.Series(rng.lognormal(size=100))
    with pytest.raises(pw.DataError, match="row numbers"):
        compare(human, twin)
    compare(human.rename_axis("id"), twin.rename_axis("id"))
