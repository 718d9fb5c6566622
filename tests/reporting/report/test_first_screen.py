"""What a report says first, and its methods, are true of the data and of the fit."""

import numpy as np
import pandas as pd
import pytest
from helpers import visitors

import pwyw_stats as pw
from pwyw_stats.reporting.report.first_screen.cautions import model_cautions
from pwyw_stats.reporting.report.first_screen.levels import WtpEstimates

pytestmark = pytest.mark.usefixtures("unwritten")
ITEMS = """
format_version = 1
title = "Synthetic visitors"
currency = "EUR"

[items]
age = { kind = "number", label = "Age" }
income.kind = "number"
distance = { kind = "number", label = "Distance" }
weight.kind = "number"
town.kind = "integer"
joins.choices = { 0 = "No", 1 = "Yes" }
paid = { kind = "number", asked_if = { item = "joins", codes = [1] } }
spent.kind = "number"
low.kind = "number"
high.kind = "number"
bid.kind = "number"
accepts.choices = { 0 = "No", 1 = "Yes" }

[models.main]
"""
HECKMAN = 'selection = "joins ~ age + distance"\noutcome = "log(paid) ~ age"\n'


def people():
    data, rng = visitors(), np.random.default_rng(1)
    wish, bid = np.exp(data.wish), rng.choice([4, 8, 16], len(data))
    return data.assign(
        paid=np.exp(data.paid),
        spent=(wish - 6).clip(0),
        low=wish // 4 * 4,
        high=wish // 4 * 4 + 4,
        bid=bid,
        accepts=1 * (wish > bid),
        weight=0.5 + data.coin,
        town=np.arange(len(data)) % 10,
    )


def reported(folder, model, data=None):
    (folder / "study.toml").write_text(ITEMS + model, encoding="utf-8")
    return pw.write_report(
        pw.prepare(pw.load_study(folder / "study.toml"), people() if data is None else data), ""
    )


def test_key_figures_are_the_weighted_means(tmp_path):
    data, screen = people(), reported(tmp_path, HECKMAN + 'weights = "weight"').first_screen
    share, revenue = (np.average(column, weights=data.weight) for column in (data.joins, data.paid.fillna(0)))
    assert [each.value for each in screen.rows[0].estimates] == [
        f"{share:.1%}",
        f"{revenue / share:.2f}",
        f"{revenue:.2f}",
    ]
    assert screen.finding == [
        f"{share:.0%} of respondents take part, and they pay {revenue / share:.2f} EUR on average.",
        "Other things equal, the amount, corrected for selection, is positively related to “Age”.",
    ]


@pytest.mark.parametrize("terms", ["age + I(age**2)", "age * income", "bs(age, df=3)", "I(-age)"])
def test_a_sign_is_told_only_where_it_is_the_variables(tmp_path, terms):
    report = reported(tmp_path, HECKMAN.replace("(paid) ~ age", f"(paid) ~ {terms}"))
    assert len(report.first_screen.finding) == 1


@pytest.mark.parametrize(
    ("model", "phrases", "untrue"),
    [
        (HECKMAN, ["two-step method, using all 600", "exclude “Distance”", "sample means"], "normality"),
        (HECKMAN.replace(" + distance", ""), ["the same regressors", "normality alone"], "we exclude"),
        (HECKMAN + 'method = "ml"\nrho_fixed = 0.3', ["maximum likelihood", "0.3"], "two-step"),
        (HECKMAN + "bootstrap = 50", ["from 50 bootstrap samples"], "first step"),
        (
            HECKMAN + 'cluster = "town"\nweights = "weight"',
            ["weighted by weight", "clustered by town, using the jackknife", "weighted means"],
            "sample means",
        ),
        (HECKMAN + 'family = "two_part"', ["a two-part model with independent parts"], "exclu"),
        (
            'family = "tobit"\noutcome = "spent ~ age"',
            ["a Tobit model (censored from below at 0)", "delta method"],
            "probit",
        ),
        (
            'family = "interval_regression"\noutcome = "~ C(town)"\nlower = "low"\nupper = "high"',
            ["interval regression (with", "Box-Cox normal", "on dummies for “town”"],
            "selection",
        ),
        (
            'family = "dichotomous_choice"\noutcome = "~ 1"\nbids = "bid"\nanswers = "accepts"',
            ["single-bounded dichotomous choice model", "Box-Cox normal", "on a constant"],
            "selection",
        ),
    ],
)
def test_methods_follow_the_fit(tmp_path, model, phrases, untrue):
    methods = " ".join(reported(tmp_path, model).methods)
    assert [phrase for phrase in phrases if phrase not in methods] == []
    assert untrue not in methods


def test_rows_left_out_are_told_in_the_methods_and_come_first_among_cautions_if_many(tmp_path):
    data, model = people(), HECKMAN.replace(" + distance", "")
    few, many = (reported(tmp_path, model, data.assign(age=data.age[count:])) for count in (3, 60))
    assert "597 of the 600 respondents. 3 rows were dropped" in few.methods[0]
    assert few.cautions[0].startswith("There is no exclusion restriction")
    assert many.cautions[0].startswith("60 rows were dropped")


def test_a_model_that_is_not_estimable_is_the_first_caution(tmp_path):
    report = reported(tmp_path, HECKMAN, people().assign(paid=lambda data: 5 + 0 * data.paid))
    assert "not estimable" in report.cautions[0]
    assert not report.first_screen.rows


def test_a_report_of_bids_opens_with_the_best_model_and_says_what_to_quote(tmp_path):
    model = 'family = "dichotomous_choice"\noutcome = "~ 1"\nbids = "bid"\nanswers = "accepts"\n'
    report = reported(
        tmp_path, f'{model}distribution = "loglogistic"\n[models.other]\n{model}distribution = "normal"'
    )
    (models,) = (section for section in report.sections if "model_statistics" in section.numbers)
    statistics = models.numbers["model_statistics"].reset_index().set_index("model")
    (first,) = report.first_screen.finding
    assert first.startswith(f"Model “{statistics.aic.idxmin()}”: Mean willingness to pay is")
    assert "up to the highest amount asked (16 EUR)" in first
    assert "Report it" in report.first_screen.notes[0]


SCENARIO = '\n[scenarios.zoo]\nparticipation = "joins"\namount = "paid"\nmodel = "main"\n'
LEVELS = HECKMAN.replace("log(paid)", "paid")
ARMS = """
[items.arm]
choices = { 1 = "A", 2 = "B", 3 = "C", 4 = "D", 5 = "E", 6 = "Unused" }

[treatment]
item = "arm"
reference = 1
"""


def with_arms():
    data = people().assign(arm=lambda data: 1 + np.arange(len(data)) % 5)
    return data.assign(paid=data.paid + 40 * (data.arm == 5))


@pytest.mark.parametrize(
    ("model", "verb", "has_zeros"),
    [
        (HECKMAN + 'zeros = "drop"', ". Those who offer more than zero pay", False),
        (HECKMAN + 'zeros = "unselected"', ", and they pay", False),
        (LEVELS, ", and they pay", True),
    ],
)
def test_the_mean_offer_is_that_of_the_people_it_is_told_of(tmp_path, model, verb, has_zeros):
    data = people()
    data["paid"] *= data.town > 2
    report = reported(tmp_path, model, data)
    share = (data.paid > 0).mean() if "unselected" in model else data.joins.mean()
    mean = data.paid.mean() if has_zeros else data.paid[data.paid > 0].mean()
    assert (
        report.first_screen.finding[0]
        == f"{share:.0%} of respondents take part{verb} {mean:.2f} EUR on average."
    )
    assert ("but not as payers" in " ".join(report.methods)) == ("drop" in model)


def test_a_column_of_logs_is_never_shown_as_currency(tmp_path):
    data, model = with_arms(), LEVELS + 'outcome_scale = "log"' + SCENARIO
    logged = data.assign(paid=np.log(data.paid))
    report = reported(tmp_path, model, logged)
    (sample,) = (section for section in report.sections if section.title == "Sample")
    assert sample.findings[0].endswith(f"median amount is {data.paid.median():.2f} EUR.")
    np.testing.assert_allclose(report.first_screen.picture.draw.args[0][0].amounts, data.paid.dropna())
    treated = reported(tmp_path, model + ARMS, logged)
    assert "paid holds logs" in treated.cautions[0]
    assert not any("effect" in row.title for row in treated.first_screen.rows)


def test_a_probit_with_selection_is_not_called_not_estimable(tmp_path):
    model = 'family = "heckman_probit"\nselection = "joins ~ age + distance"\noutcome = "accepts ~ age"'
    data = people()
    report = reported(tmp_path, model, data.assign(accepts=data.accepts.where(data.joins == 1)))
    assert not any("not estimable" in caution for caution in report.cautions)


def test_money_without_a_model_has_its_methods(tmp_path):
    study = tmp_path / "study.toml"
    study.write_text(ITEMS.replace("[models.main]", "") + SCENARIO.replace('model = "main"', ""))
    assert "are sample means" in pw.write_report(pw.prepare(pw.load_study(study), people()), "").methods[0]


def test_the_arm_with_an_effect_is_on_the_screen_and_an_empty_one_is_named(tmp_path):
    data = with_arms()
    report = reported(tmp_path, HECKMAN + SCENARIO + ARMS, data)
    assert report.first_screen.rows[0].title == "Effect of “E”"
    assert "Nobody is in “Unused”, which is left out." in report.cautions
    shares, panels = data.groupby("arm").joins.mean(), report.first_screen.picture.draw.args[0]
    drawn, _ = panels["Participation (percentage points)"]["E"]
    assert drawn.estimate == pytest.approx(100 * (shares[5] - shares[1]))


def test_two_meanings_of_participation_on_one_screen_are_a_caution(tmp_path):
    data = with_arms()
    data["paid"] *= data.town > 4
    for policy, is_told in (("unselected", True), ("drop", False)):
        report = reported(tmp_path, f'{HECKMAN}zeros = "{policy}"{SCENARIO}{ARMS}', data)
        assert any("counts as taking part in the treatment" in text for text in report.cautions) == is_told


def test_a_mean_without_an_interval_is_not_said_to_depend_on_the_model(survey):
    def cautions(*means):
        columns = ["estimate", "conf_low", "conf_high"]
        tables = [pd.DataFrame([mean, mean], ["mean", "median"], columns) for mean in means]
        no_models = survey.study.model_copy(update={"models": {}, "scenarios": {}})
        return model_cautions(no_models, {}, [WtpEstimates("", None, table, None) for table in tables])

    assert cautions((5, np.nan, np.nan)) == cautions((5, np.nan, np.nan), (5, 4, 6)) == []
    assert "from 5.00 to 7.00" in cautions((7, np.nan, np.nan), (5, 4, 6))[0]
