"""Every figure of a report draws the numbers of its table. All people are synthetic."""

import re
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PolyCollection
from numpy.testing import assert_allclose
from small_studies import prepared

import pwyw_stats as pw
from pwyw_stats.inference.intervals import TidyEstimate
from pwyw_stats.reporting.figures.amounts import PriceBands, distributions, heatmaps
from pwyw_stats.reporting.figures.overview import PlottedLevel, levels_picture

pytestmark = pytest.mark.filterwarnings("ignore::pwyw_stats.PwywWarning")
INTERVAL = ["estimate", "conf_low", "conf_high"]
ITEMS = """
format_version = 1
title = "Synthetic"
data = { file = "humans.csv", id = "id" }
[items]
arm.choices = { 1 = "A", 2 = "B", 3 = "C" }
age.kind = "number"
income.kind = "number"
distance.kind = "number"
price.kind = "number"
listed = { choices = { 0 = "No", 1 = "Yes" }, text = "Would you pay {list_price}?" }
joins.choices = { 0 = "No", 1 = "Yes" }
paid = { kind = "number", min = 0, asked_if = { item = "joins", codes = [1] } }
buys.choices = { 0 = "No", 1 = "Yes" }
brand.choices = { 1 = "Acme", 2 = "Bolt", 3 = "Crest" }
"""
ZOO = """
[scenarios.zoo]
at_list_price = "listed"
participation = "joins"
amount = "paid"
list_price = 20
model = "zoo"
[models.zoo]
selection = "joins ~ age + income + distance"
outcome = "log(paid) ~ age + income"
"""
SHOP = """
[models.shop]
family = "dichotomous_choice"
outcome = "~ 1"
bids = "price"
answers = "buys"
distribution = "lognormal"
"""
PICK = '[scenarios.pick]\nchoice = "brand"\n'
PRODUCTS = """
format_version = 1
title = "Synthetic"
data = { file = "humans.csv", id = "id" }
products.rows = [{ product = "tea", usual_price = 20 }, { product = "wine", usual_price = 20 }]
items = { price.kind = "number", buys.choices = { 0 = "No", 1 = "Yes" } }
scenarios.shop = { bids = ["price"], answers = ["buys"] }
"""


def people(seed, shift=0.0, n=240):
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    age, income, distance = fixed.normal(size=(3, n))
    arm, price = 1 + np.arange(n) % 3, fixed.choice([10, 20, 30, 40], n)
    wish = np.exp(2.5 + shift + 0.3 * arm + 0.2 * age + rng.normal(0, 0.4, n)).round()
    joins = distance + rng.normal(size=n) < 1
    given = {"arm": arm, "age": age, "income": income, "distance": distance, "price": price}
    said = {"listed": 1 * (wish > 20), "joins": 1 * joins, "paid": np.where(joins, wish, np.nan)}
    chosen = {"buys": 1 * (wish > price), "brand": rng.choice([1, 2, 3], n)}
    return pd.DataFrame({"id": range(n), **given, **said, **chosen})


class Drawn:
    """A report's numbers by file stem, and the panels of its figures by name."""

    def __init__(self, folder, study, humans, **runs):
        self.survey = prepared(folder, humans, study)
        given = [pw.read_run(self.survey, run, name) for name, run in runs.items()]
        with patch("pwyw_stats.reporting.report.assembly.write_folder", lambda report, *_: report):
            report = pw.write_report(self.survey, "", runs=given, reps=20)
        self.numbers = {stem: frame for part in report.sections for stem, frame in part.numbers.items()}
        self.verdicts = report.first_screen.verdicts
        self.figures = {figure.name: figure for figure in report.figures}

    def __getitem__(self, name):
        return self.figures[name].draw().axes


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    twins = people(2, 0.3)
    sweep = {"run_sweep": "zoo", "run_sweep_item": "list_price"}
    swept = [twins.assign(**sweep, run_price=price, listed=1 * (twins.paid > price)) for price in (15, 30)]
    study = ITEMS + ZOO + '[treatment]\nitem = "arm"'
    return Drawn(
        tmp_path_factory.mktemp("a"),
        study,
        people(1),
        twins=pd.concat([twins.iloc[9:], *swept]).query("id > 8"),
    )


@pytest.fixture(scope="module")
def choices(tmp_path_factory):
    return Drawn(tmp_path_factory.mktemp("b"), ITEMS + PICK, people(1), one=people(2), two=people(3)[20:])


def bars(axes, label):
    """Return the height and the two ends of each horizontal bar with this label."""
    found = [each for each in axes.collections if isinstance(each, LineCollection)]
    segments = [ends for each in found if each.get_label() == label for ends in each.get_segments()]
    return np.array([[ends[0, 1], *ends[:, 0]] for ends in segments]).reshape(-1, 3)


def forest(axes, label="_estimate"):
    """Return each point's estimate and interval, by the name of its row."""
    points = np.concatenate([line.get_xydata() for line in axes.lines if line.get_label() == label])
    intervals = bars(axes, label)
    assert_allclose(points[:, 1], intervals[:, 0])
    values = np.column_stack([points[:, 0], intervals[:, 1:]])
    return dict(zip(row_names(axes, points[:, 1]), values, strict=True))


def row_names(axes, heights):
    ticks = axes.get_yticks()
    names = axes.yaxis.get_major_formatter().format_ticks(ticks)
    return [" ".join(names[np.abs(ticks - height).argmin()].split()) for height in heights]


def has_points(axes, x, y):
    """Return whether some line passes through all of these points."""
    wanted = np.column_stack([x, y]).astype(float)
    lines = (np.isclose(line.get_xydata()[:, None], wanted).all(axis=2) for line in axes.lines)
    return len(wanted) > 0 and any(matches.any(axis=0).all() for matches in lines)


def has_band(axes, x, low, high):
    wanted = np.column_stack([np.tile(x, 2), np.append(low, high)]).astype(float)
    bands = (each.get_paths()[0].vertices for each in axes.collections if isinstance(each, PolyCollection))
    return any(np.isclose(corners[:, None], wanted).all(axis=2).any(axis=0).all() for corners in bands)


def written(axes, side):
    groups = (each.points for each in axes.artists if each.side == side)
    return {point: text for group in groups for text, points in group.items() for point in points}


def cells(axes):
    (mesh,) = axes.collections
    values = np.asarray(mesh.get_array())
    assert written(axes, "centre") == {
        (column, row): f"{values[row, column]:.0f}" for row, column in np.argwhere(values >= 0.5)
    }
    return values


def test_no_figure_is_left_without_a_test(experiment, choices):
    kinds = {
        re.sub(r"_(zoo|pick).*|(?<=heatmap).*", "", name) for name in experiment.figures | choices.figures
    }
    assert kinds == {
        *("overview", "treatment_effects", "posted_prices", "slopes", "sensitivity", "price_curves"),
        *("demand", "amounts", "heatmap", "coefficients", "shares"),
    }


def test_the_margin_of_agreement_surrounds_the_humans_effect(experiment):
    humans, compared = (experiment.numbers[stem] for stem in ("treatment_effects", "effect_agreement"))
    for axes, quantity in zip(experiment["treatment_effects"], humans.quantity.unique(), strict=True):
        drawn = forest(axes)
        for arm, row in zip("BC", humans[humans.quantity == quantity].itertuples(), strict=True):
            assert_allclose(drawn[f"{arm}: Humans"], [row.estimate, row.conf_low, row.conf_high])
        runs = compared[compared.quantity == quantity]
        labels = [f"{arm}: twins (simulated)" for arm in "BC"]
        assert_allclose(
            [drawn[label] for label in labels],
            runs[["simulated", "simulated_conf_low", "simulated_conf_high"]],
        )
        margins = bars(axes, "Margin of agreement")
        assert row_names(axes, margins[:, 0]) == labels
        assert_allclose(margins[:, 1:].T, [runs.human - runs.margin, runs.human + runs.margin])
        bounds = experiment.numbers["lee_bounds"][["lower_bound", "upper_bound"]]
        assert_allclose(bars(axes, "Lee's bounds")[:, 1:], bounds[: 2 * (quantity == "amount_among_payers")])


def test_the_first_picture_of_an_experiment_has_both_effects(experiment):
    humans, compared = (experiment.numbers[stem] for stem in ("treatment_effects", "effect_agreement"))
    scales = {"participation": 100, "revenue_per_person": 1}
    for axes, (quantity, scale) in zip(experiment["overview"], scales.items(), strict=True):
        lines = [line.get_xdata() for line in axes.lines[1:]]
        drawn = np.column_stack([lines[1::2], lines[::2]]) / scale
        assert_allclose(drawn[::2], humans[humans.quantity == quantity][INTERVAL])
        runs = compared[compared.quantity == quantity]
        assert_allclose(drawn[1::2], runs[["simulated", "simulated_conf_low", "simulated_conf_high"]])


def test_the_first_picture_of_levels_shows_the_verdicts(choices):
    table = choices.numbers["level_agreement"]
    for axes, (_, rows) in zip(choices["overview"], table.groupby("option"), strict=True):
        bands = np.array([[bar.get_x(), bar.get_x() + bar.get_width()] for bar in axes.patches]) / 100
        assert_allclose(bands.T, [rows.human - rows.margin, rows.human + rows.margin])
        assert_allclose([line.get_xdata()[0] for line in axes.lines[1::2]], 100 * rows.simulated)
        ends = np.array([line.get_xdata() for line in axes.lines[::2]]) / 100
        is_inside = (bands[:, 0] <= ends[:, 0]) & (ends[:, 1] <= bands[:, 1])
        assert list(is_inside) == list(rows.verdict == "the same within a margin")


def test_the_interval_of_a_share_is_not_drawn_past_100_percent():
    run = TidyEstimate(100, conf_low=83, conf_high=118)
    level = PlottedLevel(np.array([95]), np.array([10]), [run], (0, 100))
    (axes,) = levels_picture({"Percent": level}).axes
    assert axes.dataLim.x1 == 100


def test_shares_of_options(choices):
    (axes,) = choices["shares_pick"]
    for source, rows in choices.numbers["choice_shares"].groupby("source"):
        drawn = forest(axes, source)
        assert_allclose([drawn[label] for label in rows.label], rows[INTERVAL])


def test_slopes_of_the_humans_and_of_a_run(experiment):
    humans = experiment.survey.fit("zoo").tidy().query("term != 'Intercept'")
    # Beside the runs, the humans' model has the classical standard errors that the paper uses.
    formulas = "joins ~ age + income + distance", "log(paid) ~ age + income"
    refit = (
        pw.heckman(*formulas, experiment.survey.data, cov_type="nonrobust")
        .tidy()
        .query("term != 'Intercept'")
    )
    runs = experiment.numbers["run_coefficients"].query("run == 'twins' and term != 'Intercept'")
    panels = zip(
        ("selection", "outcome"), experiment["slopes_zoo"], experiment["coefficients_zoo"], strict=True
    )
    for equation, alone, beside in panels:
        for fit, drawn in (
            (humans, forest(alone)),
            (refit, forest(beside, "Humans, with 95% confidence interval")),
        ):
            rows = fit[fit.equation == equation]
            assert_allclose([drawn[term] for term in rows.term], rows[INTERVAL])
        estimates, heights = beside.lines[-1].get_data()
        expected = runs[runs.equation == equation].set_index("term").estimate
        assert_allclose(estimates, expected[row_names(beside, heights)])


def test_slopes_as_rho_moves(experiment):
    table = experiment.numbers["sensitivity"]
    profile, *panels = experiment["sensitivity_zoo"]
    assert profile.get_title("left") == "Profile log likelihood"
    assert panels
    for axes in panels:
        rows = table[table.term == axes.get_title("left")]
        held, free = rows[rows.rho_is_held], rows[~rows.rho_is_held]
        assert has_points(axes, held.rho, held.estimate)
        assert has_band(axes, held.rho, held.conf_low, held.conf_high)
        assert all(has_points(axes, [row.rho], [row.estimate]) for row in free.itertuples())


def test_the_list_price_beside_the_offers(experiment):
    table = experiment.numbers["list_price"].set_index("quantity")
    demand, revenue = experiment["posted_prices_zoo"]
    assert has_points(demand, [20], [table.estimate["share_at_list_price"]])
    offers = experiment.survey.fit("zoo").demand()
    assert has_points(
        demand, offers.price, [(experiment.survey.data.paid >= each).mean() for each in offers.price]
    )
    assert has_band(demand, offers.price, offers.share_low, offers.share_high)
    for place, name in enumerate(("revenue_at_list_price", "pay_what_you_want_revenue")):
        assert has_points(revenue, [place], [table.estimate[name]])
        assert_allclose(
            revenue.collections[place].get_segments()[0][:, 1], list(table.loc[name, INTERVAL[1:]])
        )


def test_the_price_taken_from_a_run(experiment):
    table = experiment.numbers["wtp_agreement"].query("run == 'twins'").set_index("quantity").estimate
    demand, revenue = experiment["price_curves_zoo"]
    paid = experiment.survey.data.paid
    for price in table[["human_price", "simulated_price"]]:
        assert has_points(demand, [price, price], [0, 1])
        assert has_points(revenue, [price], [price * (paid >= price).mean()])


def test_demand_at_swept_prices(experiment):
    table = experiment.numbers["swept_demand"]
    for axes, (_, panel) in zip(
        experiment["demand_zoo_1_1"], table.groupby("quantity", sort=False), strict=True
    ):
        for source, rows in panel.groupby("source"):
            assert has_points(axes, rows.price, rows.estimate)
            if source != "humans" and (rows.conf_low.notna()).all():
                assert has_band(axes, rows.price, rows.conf_low, rows.conf_high)


def test_amounts_by_band(experiment):
    table = experiment.numbers["distributions"]
    (axes,) = experiment["amounts_zoo"]
    names = [label.get_text().rpartition(" (n")[0] for label in axes.get_yticklabels()]
    assert_allclose(cells(axes), [table.percent[table.run == name] for name in names])
    assert [label.get_text().replace("\n", "") for label in axes.get_xticklabels()] == list(
        table.band.unique()
    )
    name = next(name for name in experiment.figures if name.startswith("heatmap"))
    crossed = experiment.numbers["heatmaps"].query("run == 'twins'")
    counts = crossed.people.to_numpy().reshape(crossed.human_band.nunique(), -1)
    axes = experiment[name][0]
    assert_allclose(cells(axes), counts)
    assert written(axes, "left") == {(-0.5, i): band for i, band in enumerate(crossed.human_band.unique())}
    bands = crossed.simulated_band.unique()
    assert written(axes, "below") == {(i, -0.5): band for i, band in enumerate(bands)}


def test_a_long_name_stays_within_the_figures_of_amounts():
    name, amounts = "a long name " * 14, np.arange(1.0, 30)
    bands = PriceBands.covering(amounts)
    by_band = distributions(bands, {name: amounts}, "Zoo", "")
    crossed = heatmaps({name: (bands, bands.crossed(amounts, amounts))}, 1, "")
    for figure, text in ((by_band, by_band.axes[0].get_yticklabels()[0]), (crossed, crossed.axes[0].title)):
        figure.draw_without_rendering()
        assert all(figure.bbox.contains(*corner) for corner in text.get_window_extent().corners())


def test_the_first_picture_of_offers(tmp_path):
    study = ITEMS + '[scenarios.zoo]\nparticipation = "joins"\namount = "paid"'
    (axes,) = Drawn(tmp_path, study, people(1))["overview"]
    labels = [label.get_text() for label in axes.get_xticklabels()]
    starts = [0 if label.startswith("<") else float(label.rstrip("+").split("–")[0]) for label in labels]
    counts, _ = np.histogram(people(1).paid.dropna(), [*starts, np.inf])
    assert_allclose([bar.get_height() for bar in axes.patches], 100 * counts / people(1).paid.count())


def test_demand_from_a_model_of_bids(tmp_path):
    drawn = Drawn(tmp_path, ITEMS + SHOP, people(1))
    table = drawn.survey.fit("shop").demand()
    share, revenue = drawn["posted_prices_shop"]
    for axes, scale in ((drawn["overview"][0], 1), (share, 1), (revenue, table.price)):
        assert has_points(axes, table.price, scale * table.share)
        assert has_band(axes, table.price, scale * table.share_low, scale * table.share_high)


def test_demand_for_products(tmp_path):
    humans, twins = (
        people(seed).assign(id=np.arange(240) // 2, product=["tea", "wine"] * 120) for seed in (1, 2)
    )
    drawn = Drawn(tmp_path, PRODUCTS, humans, twins=twins)
    panels = {axes.get_title("left") or axes.get_title(): axes for axes in drawn["products_demand_shop_1"]}
    (pooled,) = drawn["products_pooled_shop"]
    for (product, _), rows in (
        drawn.numbers["product_demand"].dropna(subset="relative_price").groupby(["product", "source"])
    ):
        assert has_points(panels.get(product, pooled), rows.relative_price, rows.estimate)
        assert product in panels or has_band(pooled, rows.relative_price, rows.conf_low, rows.conf_high)


def test_a_pilots_amounts_by_band(tmp_path):
    study = ITEMS + '[scenarios.zoo]\nparticipation = "joins"\namount = "paid"'
    drawn = Drawn(tmp_path, study, people(1).assign(joins=np.nan, paid=np.nan), twins=people(2))
    (axes,) = drawn["simulated_amounts_zoo"]
    starts = [float(label.get_text().rstrip("+").split("–")[0]) for label in axes.get_xticklabels()[1:]]
    counts, _ = np.histogram(people(2).paid.dropna(), [0, *starts, np.inf])
    assert_allclose(cells(axes), [100 * counts / counts.sum()])


def test_a_run_that_is_named_humans_does_not_replace_them(tmp_path):
    study = ITEMS + '[scenarios.zoo]\nparticipation = "joins"\namount = "paid"\n'
    study += '[scenarios.shop]\nbids = ["price"]\nanswers = ["buys"]'
    drawn = Drawn(tmp_path, study, people(1), Humans=people(2, 1))
    bids = drawn.numbers["bids"].query("source == 'Humans'")
    assert_allclose(bids.yes_percent, 100 * people(1).groupby("price").buys.mean())
    highest = drawn.numbers["distributions"].query("run == 'Humans'").iloc[-1]
    assert_allclose(highest.percent, 100 * (people(1).paid.dropna() >= float(highest.band[:-1])).mean())


@pytest.mark.parametrize("is_pilot", [False, True])
def test_a_column_of_logs_is_put_in_bands_of_money(tmp_path, is_pilot):
    study = ITEMS + ZOO.replace('"log(paid) ~ age + income"', '"paid ~ age"\noutcome_scale = "log"')
    humans, twins = (people(seed).assign(paid=lambda data: np.log(data.paid.round())) for seed in (1, 2))
    if is_pilot:
        humans[["listed", "joins", "paid"]] = np.nan
    drawn = Drawn(tmp_path, study, humans, twins=twins)
    (axes,) = drawn["simulated_amounts_zoo" if is_pilot else "amounts_zoo"]
    starts = [float(label.get_text().rstrip("+").split("–")[0]) for label in axes.get_xticklabels()[1:]]
    counts, _ = np.histogram(people(2).paid.round().dropna(), [0, *starts, np.inf])
    assert_allclose(cells(axes)[0 if is_pilot else 1], 100 * counts / counts.sum())


def test_an_error_in_a_column_of_logs_is_not_said_to_be_in_currency(tmp_path):
    study = 'currency = "EUR"' + ITEMS + '[scenarios.zoo]\namount = "age"\n'
    study += '[models.zoo]\nfamily = "two_part"\nselection = "joins ~ 1"\n'
    study += 'outcome = "age ~ 1"\noutcome_scale = "log"'
    drawn = Drawn(tmp_path, study, people(1), twins=people(1).assign(age=lambda data: data.age + 0.25))
    assert "differs from its human's by 0.25 log units" in drawn.verdicts[-1].reason
