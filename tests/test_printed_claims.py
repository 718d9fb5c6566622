"""Sentences and warnings that must be true of a panel, a few clusters, or a yes or no."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import pwyw_stats as pw
from pwyw_stats.cli import app
from pwyw_stats.reporting.report.methods import model_methods


@pytest.fixture
def panel():
    """Sixty synthetic people with eight answers each."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"person": np.arange(480) // 8, "round": np.arange(480) % 8})
    data[["x", "z", "noise"]] = rng.normal(size=(480, 3))
    return data.assign(y=0.2 * data.x + data.noise + rng.normal(size=60)[data.person])


def test_the_rows_of_a_panel_are_not_called_respondents(panel):
    fits = {"Pooled": pw.ols("y ~ x", panel), "Panel": pw.ols("y ~ x", panel, panel="person")}
    assert all("using all 480 answers" in paragraph for paragraph in model_methods(fits, {}))


def test_a_p_value_that_is_not_from_chi_squared_says_so(panel):
    few_clusters = pw.ols("y ~ x + z", panel, cluster="round")
    test = few_clusters.wald_test("x = 0, z = 0")
    assert test.p_value > 2 * stats.chi2.sf(test.statistic, 2)
    assert "corrected" in str(test)
    assert "corrected" in str(few_clusters.summary())
    assert "corrected" not in str(pw.ols("y ~ x + z", panel).summary())


def test_a_linear_probability_model_has_no_heaped_amounts(panel):
    def is_heaped(fit):
        return any(caution.category is pw.HeapingWarning for caution in fit.cautions)

    assert not is_heaped(pw.ols("y ~ x", panel.assign(y=1.0 * (panel.y > 0))))
    assert is_heaped(pw.ols("y ~ x", panel.assign(y=panel.y.clip(lower=1))))


def test_a_plot_of_a_model_without_rho_is_refused_in_the_commands_words(panel, tmp_path):
    panel.to_csv(tmp_path / "panel.csv", index=False)
    options = ["--family", "ols", "--outcome", "y ~ x", "--plot", str(tmp_path / "plot.png")]
    result = CliRunner().invoke(app, ["fit", str(tmp_path / "panel.csv"), *options])
    assert "--plot draws the likelihood of rho" in result.output
