"""Large samples, sparse dummies, and the numerical accuracy of derivatives and intervals."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from scipy import integrate, sparse, stats

import pwyw_stats as pw
from pwyw_stats.estimation.distributions import DISTRIBUTIONS
from pwyw_stats.linalg.regressors import Regressors
from pwyw_stats.linalg.row_forms import row_forms, squared_lengths
from pwyw_stats.models.formulas.design import Replacement
from pwyw_stats.models.money.design_matrices import DesignMatrix
from pwyw_stats.models.money.expectations import (
    MILLS,
    PARTICIPATION,
    chance_above,
    chance_selected_and_above,
    zero_threshold,
)
from pwyw_stats.models.money.indexes import Indexes, numerical_derivatives


def synthetic(n, levels, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"age": rng.uniform(2, 7, n), "far": rng.normal(size=n)})
    data["region"] = rng.integers(levels, size=n)
    u, lean = rng.normal(size=n), rng.normal(0, 0.2, levels)[data.region]
    data["joins"] = (0.1 * data.age - data.far + lean + u > 0).astype(int)
    data["gift"] = np.maximum(data.age - 4 + lean + rng.normal(size=n), 0)
    data["paid"] = (20 + data.age + lean + u + rng.normal(size=n)).where(data.joins == 1)
    return data


@pytest.mark.parametrize("density", [1, 0.02])
@pytest.mark.parametrize("is_same_for_all", [False, True])
def test_replacing_columns_acts_as_the_formed_matrix(density, is_same_for_all):
    rng, n, k = np.random.default_rng(0), 50_000, 45
    array = np.asfortranarray(rng.normal(size=(n, k)) * (rng.random((n, k)) < density))
    array[:, 7] = rng.normal(size=n)
    array[::11] = np.nan
    values = rng.normal(size=(1 if is_same_for_all else n, 2))
    values[1::13] = np.nan
    matrix = DesignMatrix.of(array.copy("F")).with_columns(Replacement.of(np.array([3, 9]), values))
    assert (matrix.stored.sparse is None) == (density == 1)
    formed = array.copy()
    formed[:, [3, 9]] = values
    coefficients = rng.normal(size=k)
    known = ~np.isnan(formed).any(axis=1)
    weights = rng.random(n) * known
    chosen = np.arange(k) > 5
    np.testing.assert_allclose(matrix.linear_index(coefficients), formed @ coefficients, atol=1e-12)
    np.testing.assert_allclose(matrix.totals(weights), weights[known] @ formed[known], atol=1e-8)
    np.testing.assert_allclose(matrix.columns(chosen)[known], formed[known][:, chosen], atol=1e-12)


@pytest.mark.parametrize(("left", "right"), [(0, 0), (0, 9), (9, 0), (9, 7)])
def test_row_forms_are_those_of_the_formed_matrices(left, right):
    rng, n = np.random.default_rng(left + right), 5000

    def regressors(width):
        cells = rng.normal(size=(n, width)) * (rng.random((n, width)) < 0.2)
        dense, rotation = rng.normal(size=(n, 3)), rng.normal(size=(3 + width, 4))
        formed = np.hstack([dense, cells]) @ rotation
        return Regressors((dense,), sparse.csr_array(cells) if width else None, rotation), formed

    (first, a), (second, b), matrix = regressors(left), regressors(right), rng.normal(size=(4, 4))
    np.testing.assert_allclose(row_forms(first, matrix, second), ((a @ matrix) * b).sum(axis=1), atol=1e-10)
    np.testing.assert_allclose(squared_lengths(first, matrix), ((a @ matrix) ** 2).sum(axis=1), atol=1e-10)


def test_tobit_effects_and_demand_of_many_people_are_the_textbook_ones():
    data = synthetic(12_000, 3)
    fit = pw.tobit("gift ~ age + I(age**2) + C(region)", data, inference="wald")
    values, covariance = fit.estimates.values, fit.estimates.covariance

    def effects(point):
        def standardised(region):
            return (
                np.append(0, point[1:3])[region] + point[0] + point[3] * data.age + point[4] * data.age**2
            ) / point[5]

        def mean(u):
            return point[5] * np.mean(u * stats.norm.cdf(u) + stats.norm.pdf(u))

        observed = standardised(data.region)
        slope = np.mean(stats.norm.cdf(observed) * (point[3] + 2 * point[4] * data.age))
        levels = [mean(standardised(region)) - mean(standardised(0)) for region in (1, 2)]
        return np.array([slope, *levels])

    slopes = np.array([(effects(values + step) - effects(values - step)) / 2e-6 for step in 1e-6 * np.eye(6)])
    table = fit.margins(["age", "region"], kind="model_mean_censored")
    np.testing.assert_allclose(table.estimate, effects(values)[:3], rtol=1e-7)
    np.testing.assert_allclose(
        table.std_error, np.sqrt(np.diag(slopes.T @ covariance @ slopes))[:3], rtol=1e-6
    )
    np.testing.assert_allclose(
        fit.demand([1, 9]).share, [(data.gift >= 1).mean(), (data.gift >= 9).mean()], rtol=1e-7
    )


def test_with_many_dummies_the_amounts_effects_and_errors_are_hc2():
    data = synthetic(48_000, 48)
    fit = pw.heckman("joins ~ age + far + C(region)", "paid ~ age + C(region)", data)
    assert fit.people.matrices.z.stored.sparse is not None
    payers = data.dropna()
    theirs = sm.OLS.from_formula("paid ~ age + far + C(region)", payers).fit()
    # HC2, from the leverages alone.
    x, bread = theirs.model.exog, np.asarray(theirs.normalized_cov_params)
    scores = x @ bread * (theirs.resid.to_numpy() / np.sqrt(1 - ((x @ bread) * x).sum(axis=1)))[:, None]
    table = fit.margins("region", kind="amount_among_payers")
    np.testing.assert_allclose(table.estimate, theirs.params.iloc[1:48], atol=1e-9)
    np.testing.assert_allclose(table.std_error, np.linalg.norm(scores, axis=0)[1:48], rtol=1e-7)
    errors = fit.predict(kind="amount_among_payers", errors=True).std_error[payers.index]
    np.testing.assert_allclose(errors, np.sqrt(((x @ (scores.T @ scores)) * x).sum(axis=1)), rtol=1e-7)


def test_rounding_does_not_move_the_interval_of_the_average_person():
    data = synthetic(300, 3)
    data["paid"] = np.exp(data.paid / 2 - 10)

    def interval(unit):
        fit = pw.heckman(
            "joins ~ age + far + C(region)", "log(paid) ~ age", data.assign(paid=data.paid * unit)
        )
        return fit.wtp(by="region", at="means").xs("amount_among_payers", level="quantity").conf_low / unit

    for unit in (3, 7, 1100):
        np.testing.assert_allclose(interval(unit), interval(1), rtol=1e-8)


def test_a_prediction_needs_no_selection_regressor_for_its_error_if_it_needs_none_itself():
    data = synthetic(300, 3)
    fit = pw.two_part("joins ~ age + far", "paid ~ age", data)
    new = pd.DataFrame({"age": [3.0, 3.0], "far": [0, np.nan]})
    table = fit.predict(new, "conditional", errors=True)
    np.testing.assert_allclose(table.iloc[1], table.iloc[0])


@pytest.mark.parametrize(("value", "variance"), [(0.0, 0.04), (1e-15, 0.04), (0.0, 0.0), (0.0, np.nan)])
def test_a_parameter_at_zero_has_a_derivative(value, variance):
    estimates = SimpleNamespace(covariance=np.array([[variance]]), position=lambda term: 0)
    at = Indexes(np.zeros(2), np.array([1.0, 2.0]), {"cut": value})
    _, derivatives = numerical_derivatives(
        lambda at: stats.norm.cdf(at.location - at.errors["cut"]), (False, True), at, estimates
    )
    density = stats.norm.pdf(at.location)
    assert list(derivatives) == ["location", "cut"]
    np.testing.assert_allclose(list(derivatives.values()), [density, -density], rtol=1e-7)


@pytest.mark.parametrize("rho", [-0.9, 0, 0.5])
@pytest.mark.parametrize(
    "expectation",
    [
        MILLS,
        PARTICIPATION,
        chance_above(zero_threshold),
        chance_selected_and_above(zero_threshold),
        chance_selected_and_above(zero_threshold, given_selected=True),
    ],
)
def test_analytic_derivatives_are_the_numerical_ones(expectation, rho):
    estimates = SimpleNamespace(covariance=np.eye(1), position=lambda term: 0)
    at = Indexes(np.array([-3, -0.5, 1, 4, 50]), np.array([0.4, 2, -1, 0, 1]), {"sigma": 1.5, "rho": rho})
    _, analytic = expectation.linearised(at, estimates)
    _, numerical = numerical_derivatives(expectation.function, expectation.reads, at, estimates)
    assert analytic.keys() == numerical.keys()
    for name, derivatives in numerical.items():
        np.testing.assert_allclose(analytic[name], derivatives, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("coding", ["Treatment", "Sum", "Helmert"])
def test_effects_of_a_factor_that_multiplies_a_number_are_contrasts_of_the_rebuilt_matrix(coding):
    data = synthetic(2000, 6)
    right = f"far + age * C(region, {coding})"
    table = pw.ols(f"gift ~ {right}", data, cov_type="nonrobust").margins("region")
    theirs = sm.OLS.from_formula(f"gift ~ {right}", data).fit()
    layout = patsy.dmatrix(right, data).design_info
    base, *others = (np.asarray(patsy.dmatrix(layout, data.assign(region=level))) for level in range(6))
    contrasts = theirs.t_test(np.array([(matrix - base).mean(axis=0) for matrix in others]))
    np.testing.assert_allclose(table.estimate, contrasts.effect, rtol=1e-8)
    np.testing.assert_allclose(table.std_error, contrasts.sd, rtol=1e-8)


def test_an_outcome_that_is_called_share_is_not_taken_for_a_probability():
    data = synthetic(300, 3).eval("share = paid")
    paid, share = (
        pw.heckman("joins ~ age + far", f"{name} ~ age", data).predict(kind="latent", errors=True)
        for name in ("paid", "share")
    )
    np.testing.assert_allclose(share, paid)


def test_the_jackknife_of_a_long_sample_is_that_of_refits():
    data = synthetic(54_000, 3).assign(town=lambda frame: frame.index % 6)
    data["paid"] = np.exp(data.paid / 2 - 10).where((data.index % 7 > 0) & (data.town != 3))
    # Without the first town, this dummy has no coefficient.
    data["local"] = (data.town == 0) & (data.index % 5 == 0)

    def figures(sample, right, **options):
        fit = pw.heckman(f"joins ~ {right} + far", f"log(paid) ~ {right}", sample, **options)
        return pd.concat([fit.wtp(), fit.margins("age").head(3)])

    for right in ("age", "age + local"):
        whole = figures(data, right, cluster="town")
        others = [figures(data[data.town != town], right if town else "age") for town in range(6)]
        deviations = np.array([other.estimate for other in others]) - whole.estimate.to_numpy()
        np.testing.assert_allclose(whole.std_error, np.sqrt((deviations**2).sum(axis=0) * 5 / 6), rtol=1e-4)


@pytest.mark.parametrize("name", ["boxcox", "lognormal", "loglogistic", "weibull"])
def test_an_outlier_does_not_spoil_the_capped_means_of_the_others(name):
    distribution = DISTRIBUTIONS[name].given({"power": 0.3, "pivot": 8})
    location = np.append(np.linspace(1, 3, 3000), 300)
    means = distribution.clipped_mean(location, 0.4, 0, 20)
    for row in (0, 1234, 2999):
        area, _ = integrate.quad(distribution.share_above, 0, 20, args=(location[row], 0.4), epsrel=1e-10)
        assert means[row] == pytest.approx(area, rel=1e-8)
