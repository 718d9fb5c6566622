"""Effects from differences of predictions, and standard errors from refits with slightly changed weights.

The derivative of an estimate in a cluster's weight is that cluster's influence (the infinitesimal jackknife).
"""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import pwyw_stats as pw

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N_TOWNS = 10
RIGHT = "cr(income, df=3, constraints='center') + age * C(region, Sum) + I(age**2)"
JOINS = f"joins ~ {RIGHT} + far + far:age"
BIDS = {"bids": "bid", "answers": "yes"}
FAMILIES = {
    "two-step": partial(pw.heckman, JOINS, f"log(paid) ~ {RIGHT}"),
    "ml": partial(pw.heckman, JOINS, f"log(paid) ~ {RIGHT}", method="ml"),
    "tobit": partial(pw.tobit, f"gift ~ {RIGHT}"),
    "bids": partial(pw.dichotomous_choice, f"~ {RIGHT}", **BIDS, distribution="loglogistic"),
    "two probits": partial(pw.heckman_probit, JOINS, f"stated_yes ~ {RIGHT}"),
}
SAMPLE_THE_REGRESSORS = "amount_among_payers", "revenue_per_person", "mean_censored"


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 1500
    income, far, u, e = rng.normal(size=(4, n))
    age, region = rng.uniform(2, 7, n), rng.integers(3, size=n)
    wish = np.exp(1 + 0.2 * np.sin(income) + 0.05 * age * (1 + region / 3) + 0.15 * u + 0.3 * e)
    joins, bid = 0.1 * age + 0.2 * income - far + u > 0, rng.choice([2, 3, 4, 6, 12], n)
    frame = pd.DataFrame({"income": income, "far": far, "age": age, "region": region, "bid": bid})
    frame = frame.assign(joins=1 * joins, yes=1 * (wish > bid), gift=np.maximum(wish - 2.5, 0))
    frame = frame.assign(paid=np.where(joins & (rng.random(n) > 0.2), wish, np.nan))
    frame = frame.assign(stated_yes=np.where(joins, wish > 4, np.nan))
    return frame.assign(weight=rng.uniform(0.5, 2, n), town=rng.integers(N_TOWNS, size=n))


def fitted(family, data):
    return FAMILIES[family](data, weights="weight", cluster="town", inference="wald")


def std_errors_of(estimator, data):
    def reweighted(town, step):
        return estimator(data.assign(weight=data.weight * (1 + step * (data.town == town))))

    influence = np.array(
        [(reweighted(town, 0.01) - reweighted(town, -0.01)) / 0.02 for town in range(N_TOWNS)]
    )
    return np.sqrt((influence**2).sum(axis=0) * N_TOWNS / (N_TOWNS - 1))


@pytest.mark.parametrize("family", FAMILIES)
def test_effects_are_differences_of_predictions(family, data):
    ends = [{"age": data.age + 1e-4}, {"age": data.age - 1e-4}]
    ends += [{"income": data.income + 1e-4}, {"income": data.income - 1e-4}]
    ends += [{"region": 1}, {"region": 0}, {"region": 2}, {"region": 0}]
    changed = pd.concat([data.assign(**end) for end in ends], ignore_index=True)
    sizes = np.array([2e-4, 2e-4, 1, 1])

    def effects(sample):
        fit = fitted(family, sample)
        columns = []
        for kind in fit.kinds:
            predictions = fit.predict(changed, kind).to_numpy().reshape(4, 2, -1)
            weights = sample.weight if kind in SAMPLE_THE_REGRESSORS else data.weight
            means = np.average(predictions, axis=2, weights=weights)
            columns.append((means[:, 0] - means[:, 1]) / sizes)
        return np.column_stack(columns).ravel()

    table = fitted(family, data).margins(["age", "income", "region"])
    np.testing.assert_allclose(table.estimate, effects(data), rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(table.std_error, std_errors_of(effects, data), rtol=1e-3)


@pytest.mark.parametrize("family", ["two-step", "bids"])
def test_standard_errors_of_money_are_those_of_reweighted_fits(family, data):
    def table(sample):
        fit = fitted(family, sample)
        if family == "bids":
            # A model's own error is taken to be independent of the regressors' sampling, so these are fixed.
            return fit.wtp("region", at={"age": 3, "income": 1})
        return pd.concat([fit.wtp("region"), fit.wtp_contrasts("region"), fit.wtp("region", at={"age": 3})])

    found = table(data).std_error
    expected = std_errors_of(lambda sample: table(sample).estimate.to_numpy(), data)
    np.testing.assert_allclose(found.dropna(), expected[found.notna()], rtol=1e-3)
