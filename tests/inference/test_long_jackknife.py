"""The jackknife of a long sample, which steps to each replicate, against fits without each cluster."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import pwyw_stats as pw
from pwyw_stats.estimation.resampling import jackknife

pytestmark = pytest.mark.filterwarnings("ignore::pwyw_stats.PwywWarning")
N_ROWS, N_TOWNS = 20_000, 6
JOINS = "joins ~ age + distance"
CARD = {"lower": "low", "upper": "high"}
MODELS = {
    "ols": partial(pw.ols, "gift ~ age"),
    "probit": partial(pw.probit, JOINS),
    "tobit": partial(pw.tobit, "gift ~ age + I(distance > 3)"),
    "card": partial(pw.interval_regression, "~ age", **CARD, distribution="weibull"),
    "gamma": partial(pw.two_part, JOINS, "paid ~ age", amounts="gamma"),
    "truncated": partial(pw.two_part, JOINS, "paid ~ age", amounts="truncated"),
    "twostep": partial(pw.heckman, JOINS, "log(paid) ~ 1"),
    "ml": partial(pw.heckman, JOINS, "log(paid) ~ age", method="ml"),
}


def residents(town_effect):
    """Synthetic people with unequal weights, in towns of unequal sizes."""
    rng = np.random.default_rng(0)
    age, distance, shock, noise = rng.normal(size=(4, N_ROWS))
    town = rng.choice(N_TOWNS, N_ROWS, p=[0.1, 0.1, 0.1, 0.2, 0.2, 0.3])
    local = town_effect * rng.normal(size=N_TOWNS)[town]
    wish = np.exp(2 + 0.1 * age + 0.4 * (local + 0.4 * shock + noise))
    joins = 0.3 + 0.2 * age - distance + local + shock > 0
    card = np.array([np.nan, 4, 6, 9, 14, np.nan])
    step = np.searchsorted(card[1:-1], wish)
    frame = pd.DataFrame({"age": age, "distance": distance, "town": town, "joins": 1 * joins})
    frame = frame.assign(paid=np.where(joins, wish, np.nan), gift=(wish - 6).clip(0))
    return frame.assign(low=card[step], high=card[step + 1], weight=rng.uniform(0.5, 2, N_ROWS))


@pytest.mark.parametrize("town_effect", [0.2, 1])
@pytest.mark.parametrize("model", MODELS)
def test_standard_errors_are_those_of_refits(model, town_effect):
    data = residents(town_effect)
    fit = partial(MODELS[model], weights="weight", inference="wald")
    whole = fit(data, cluster="town", inference="reliable").estimates
    others = np.array([fit(data[data.town != town]).estimates.values for town in range(N_TOWNS)])
    squares = ((others - whole.values) ** 2).sum(axis=0)
    std_errors = np.sqrt(whole.covariance.diagonal())
    np.testing.assert_allclose(std_errors, np.sqrt(squares * (N_TOWNS - 1) / N_TOWNS), rtol=1e-3)


def test_a_cluster_in_which_nobody_pays_is_left_out_like_any_other(monkeypatch):
    data = residents(0)
    data.loc[data.town == 0, ["joins", "paid"]] = 0, np.nan
    assert_steps_match_refits(partial(MODELS["gamma"], data), monkeypatch)


def bidders(shift=0.0):
    """The residents, who answer two bids. The second answer comes from a shifted or from a noisy value."""
    rng = np.random.default_rng(1)
    data = residents(0.3)
    data = data.assign(person=data.groupby("town").cumcount() // 4 * N_TOWNS + data.town)
    wish = (3 + 0.2 * data.age + 0.1 * data.town + rng.normal(0, 0.5, N_ROWS)) ** 2
    first = rng.choice([6.0, 9, 12, 16], N_ROWS)
    second = first + np.where(wish > first, 1, -1) * rng.choice([1, 2, 4], N_ROWS)
    data = data.assign(first=first, second=second, yes=wish > first, shifted=wish + shift > second)
    taste = rng.normal(size=N_ROWS)[data.person]
    return data.assign(noisy=wish + rng.normal(0, 3, N_ROWS) > second, gift=(data.gift + 2 * taste).clip(0))


BIDS = partial(pw.dichotomous_choice, "~ age", bids=["first", "second"], answers=["yes", "shifted"])
CLIMBED = {
    "a power at its limit": partial(pw.interval_regression, "~ age", **CARD, weights="weight"),
    "double-bounded": BIDS,
    "anchored": partial(BIDS, follow_up="anchored"),
    "bivariate": partial(BIDS, answers=["yes", "noisy"], follow_up="bivariate", distribution="normal"),
    "protests": partial(BIDS, selection=JOINS),
    "panel": partial(pw.tobit, "gift ~ age", panel="person"),
}


def assert_steps_match_refits(fit, monkeypatch):
    stepped = fit(cluster="town").estimates.covariance.diagonal()
    monkeypatch.setattr(jackknife, "FEWEST_ROWS_FOR_STEPS", np.inf)
    np.testing.assert_allclose(stepped, fit(cluster="town").estimates.covariance.diagonal(), rtol=1e-3)


@pytest.mark.parametrize("model", CLIMBED)
def test_box_cox_follow_up_and_panel_errors_are_those_of_refits(model, monkeypatch):
    assert_steps_match_refits(partial(CLIMBED[model], bidders()), monkeypatch)


@pytest.mark.parametrize("shift", [0.93, 0.97])
def test_steps_do_not_stop_at_the_corner_of_the_anchored_likelihood(shift, monkeypatch):
    data = bidders(shift)
    # Nobody refuses the smallest rise, so the likelihood peaks where the shift just cancels that rise.
    data.loc[data.second - data["first"] == 1, "shifted"] = True
    fit = partial(BIDS, data, follow_up="anchored", distribution="normal")
    assert_steps_match_refits(fit, monkeypatch)


@pytest.mark.parametrize("model", [pw.ols, pw.probit, pw.tobit])
def test_a_dummy_of_one_cluster_has_no_standard_error(model):
    data = residents(0).assign(capital=lambda frame: 1 * (frame.town == 0))
    outcome = "joins" if model is pw.probit else "gift"
    std_errors = model(f"{outcome} ~ age + capital", data, cluster="town").tidy().set_index("term").std_error
    assert np.isnan(std_errors.capital)
    assert std_errors.age > 0


def test_a_term_that_separates_without_one_cluster_has_no_standard_error():
    data = residents(0).assign(rare=lambda frame: 1 * (frame.index < 60))
    data.loc[:59, "joins"] = 1
    data.loc[0, "joins"] = 0
    std_errors = pw.probit("joins ~ age + rare", data, cluster="town").tidy().set_index("term").std_error
    assert np.isnan(std_errors.rare)
