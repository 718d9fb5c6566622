"""Effects and demand curves from twins who answer more than once. The twin is the sampling unit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pwyw_stats.agreement.pricing.offers import in_money, price_bands
from pwyw_stats.agreement.treatments.choices import option_indicators
from pwyw_stats.errors import DataError, NotEstimableError
from pwyw_stats.estimation.nonparametric.effects import Assignment
from pwyw_stats.inference.estimate import Estimate
from pwyw_stats.inference.intervals import TidyEstimate, critical_t, critical_value, wilson_interval
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.nonparametric.analysis import AMOUNT, PARTICIPATION, REVENUE
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.progress import working
from pwyw_stats.runs.run import Run, by_person, require_runs, said_yes
from pwyw_stats.runs.variants import (
    ARM,
    DRAW,
    PRICE,
    SWEEP,
    SWEPT_ITEM,
    arms_shown,
    in_own_arm,
    swept_questions,
)
from pwyw_stats.survey.design import scenario_design
from pwyw_stats.survey.preparation import Survey, expanded
from pwyw_stats.survey.study.description import Study
from pwyw_stats.survey.study.scenarios import Scenario

SHARES = ("at_list_price", PARTICIPATION)
SIMULATED, HUMANS, MODEL = "simulated", "humans", "humans' model"
_MOST_HUMAN_PRICES = 12
_ROUNDING = 1e-11
_MEAN_COLUMNS = ["estimate", "std_error", "conf_low", "conf_high", "p_value", "n"]
_DEMAND_COLUMNS = ["estimate", "conf_low", "conf_high", "n"]


@working("Estimating the effects")
def within_twin_effects(survey: Survey, run: Run, *, level: float = 0.95) -> pd.DataFrame:
    """Estimate each arm's effect from twins who answered both in that arm and in the reference arm.

    Parameters
    ----------
    survey : Survey
        The humans, of a study with a treatment.
    run : Run
        A sequential run with ``every_arm = true``, or any file with a column ``run_arm``. With several
        treatments, the column of each is ``run_arm_ITEM``.
    level : float, default 0.95
        The confidence level of the intervals.

    Returns
    -------
    DataFrame
        A row per ``scenario``, ``arm`` and ``quantity``, with the mean change as ``estimate``, its
        ``std_error``, ``conf_low``, ``conf_high`` and ``p_value``, and the number ``n`` of twins. The
        treatment's weights and clusters are used. ``in_logs`` marks an effect on the log of the outcome.

    See Also
    --------
    effect_agreement : Twins in their human's arm only, beside the humans.

    Notes
    -----
    A twin's draws are averaged, so that it counts once. The amount among payers uses the twins who pay in
    both arms. The standard error is from the jackknife over twins or their clusters. Without weights or
    clusters, it equals the standard error of the paired t test.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pandas as pd
    >>> import pwyw_stats as pw
    >>> _ = Path("zoo.toml").write_text('''format_version = 1
    ... title = "An invented zoo"
    ... data.id = "id"
    ... treatment.item = "arm"
    ... items.arm.choices = { 1 = "Plain", 2 = "Suggested price" }
    ... items.paid.kind = "number"
    ... scenarios.zoo.amount = "paid"
    ... ''')
    >>> humans = pd.DataFrame({"id": [1, 2, 3], "arm": [1, 2, 1], "paid": [4, 9, 6]})
    >>> twins = pd.DataFrame({"id": [1, 2, 3] * 2, "run_arm": [1, 1, 1, 2, 2, 2], "paid": [5, 6, 5, 7, 9, 9]})
    >>> survey = pw.prepare(pw.load_study("zoo.toml"), humans)
    >>> pw.within_twin_effects(survey, pw.read_run(survey, twins))[["arm", "quantity", "estimate", "n"]]
       arm quantity  estimate  n
    0    2   amount       3.0  3
    """
    require_runs(survey, run)
    run = by_person(survey, run)
    survey = expanded(survey)
    study = survey.study
    interviews = _interviews(survey, run)
    if not has_every_arm(run) or run.is_guided:
        raise DataError(f"{run.name} is not a sequential run in every arm. Simulate with every_arm = true.")
    effects = []
    for name, scenario in study.scenarios.items():
        treatment = study.treatment_of(name)
        if not treatment:
            continue
        # Any other treatment stays the human's, so that only this one differs between a twin's interviews.
        rows = interviews[in_own_arm(survey, interviews, [treatment.item])]
        arms = arms_shown(survey, rows, treatment.item)
        sampling = ScenarioMeans(survey, scenario, level)
        answers = sampling.with_revenue(rows, arms)
        is_logged = scenario.quantity in treatment.log
        logged = [column for column in answers.columns if is_logged and column not in (*SHARES, REVENUE)]
        answers[logged] = np.log(answers[logged].where(answers[logged] > 0))
        means = {arm: answers[arms == arm].groupby(level=0).mean() for arm in study.arms_of(name)}
        reference = means.pop(study.arms_of(name)[0])
        for arm, of_arm in means.items():
            for quantity, changes in (of_arm - reference).items():
                effects.append((name, arm, quantity, quantity in logged, *sampling.mean(changes).values()))
    return pd.DataFrame(effects, columns=["scenario", "arm", "quantity", "in_logs", *_MEAN_COLUMNS])


@working("Working out demand")
def swept_demand(survey: Survey, run: Run, *, level: float = 0.95) -> pd.DataFrame:
    """Estimate the twins' demand at each price of a sweep, and the humans' at the prices that they saw.

    Parameters
    ----------
    survey : Survey
        The humans, from `prepare`.
    run : Run
        From an experiment with a ``[sweep]``, or any file with the columns of the example.
    level : float, default 0.95
        The confidence level of the intervals.

    Returns
    -------
    DataFrame
        A row per ``scenario``, swept ``item``, ``quantity``, ``source`` and ``price``, with an ``estimate``,
        ``conf_low``, ``conf_high`` and ``n`` people or twins. The source is "simulated", "humans", or
        "humans' model" for `Fit.demand`.

    Notes
    -----
    The humans' points are a demand curve only if their prices were random. More than 12 prices are pooled
    into six groups.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pandas as pd
    >>> import pwyw_stats as pw
    >>> _ = Path("zoo.toml").write_text('''format_version = 1
    ... title = "An invented zoo"
    ... data.id = "id"
    ... items.buys = { text = "Would you pay {list_price}?", choices = { 0 = "No", 1 = "Yes" } }
    ... scenarios.zoo = { participation = "buys", list_price = 10 }
    ... ''')
    >>> humans = pd.DataFrame({"id": [1, 2], "buys": [1, 0]})
    >>> swept = pd.DataFrame({"id": [1, 2, 1, 2], "buys": [1, 1, 0, 0], "run_price": [5, 5, 20, 20]})
    >>> twins = pd.concat([humans, swept.assign(run_sweep="zoo", run_sweep_item="list_price")])
    >>> survey = pw.prepare(pw.load_study("zoo.toml"), humans)
    >>> pw.swept_demand(survey, pw.read_run(survey, twins))[["source", "price", "estimate", "n"]]
          source  price  estimate  n
    0  simulated    5.0       1.0  2
    1  simulated   20.0       0.0  2
    2     humans   10.0       0.5  2
    """
    require_runs(survey, run)
    run = by_person(survey, run)
    survey = expanded(survey)
    study = survey.study
    rows = _interviews(survey, run)
    if not has_sweep(run):
        raise DataError(f"{run.name} has no sweep of prices. Add a [sweep] to the experiment.")
    points: list[tuple[Any, ...]] = []
    for (name, item), swept in rows.groupby([SWEEP, SWEPT_ITEM], sort=False):
        name, item = str(name), str(item)
        scenario = study.scenarios[name]
        humans = survey.data
        arms: list[int | None] = [*study.arms_of(name)] or [None]
        asked = {arm: swept_questions(study, name, item, arm) for arm in arms}
        if treatment := study.treatment_of(name):
            humans = humans[humans[treatment.item].isin([arm for arm in asked if asked[arm]])]
        shown = humans[item] if item in humans else pd.Series(scenario.list_price, humans.index)
        sampling = ScenarioMeans(survey, scenario, level)
        groups = price_bands(shown.astype(float), _MOST_HUMAN_PRICES)
        sides = {
            SIMULATED: (sampling.with_revenue(swept, swept[PRICE]), swept[PRICE]),
            HUMANS: (sampling.with_revenue(humans, groups), groups),
        }
        for quantity in sides[SIMULATED][0].columns:
            question = _shares(scenario).get(quantity, scenario.quantity or scenario.choice)
            if not any(question in questions for questions in asked.values()):
                continue
            for source, (answers, prices) in sides.items():
                for price, values in answers[quantity].groupby(prices.to_numpy()):
                    mean = sampling.mean(values, is_share=is_share(quantity))
                    if mean["n"]:
                        points.append((name, item, quantity, source, price, *map(mean.get, _DEMAND_COLUMNS)))
            if all(asked.values()):
                curve = _modelled(survey, scenario, item, quantity, swept[PRICE], level)
                points += [(name, item, quantity, MODEL, *point) for point in curve]
    return pd.DataFrame(points, columns=["scenario", "item", "quantity", "source", "price", *_DEMAND_COLUMNS])


def draw_spread(survey: Survey, run: Run) -> pd.DataFrame:
    """Tabulate how far each twin's draws in its human's arm agree, and what averaging them gains."""
    rows = _interviews(survey, run)
    rows = rows[in_own_arm(survey, rows)]
    table = []
    for name, scenario in survey.study.scenarios.items():
        humans = _quantities(survey.study, scenario, survey.data, survey.data)
        choices = survey.data if run.is_guided else rows
        for quantity, values in _quantities(survey.study, scenario, rows, choices).items():
            values = values.dropna()
            draws = values[values.index.duplicated(keep=False)]
            errors = draws - humans[str(quantity)].reindex(draws.index)
            rmse_one = np.sqrt((errors**2).groupby(level=0).mean().mean())
            rmse_mean = np.sqrt((errors.groupby(level=0).mean() ** 2).mean())
            is_unanimous = draws.groupby(level=0).nunique() == 1
            table.append((name, quantity, len(is_unanimous), is_unanimous.mean(), rmse_one, rmse_mean))
    return pd.DataFrame(table, columns=["scenario", "quantity", "n", "unanimous", "rmse_one", "rmse_mean"])


def is_share(quantity: str) -> bool:
    """Return whether a quantity is the share who say yes, or who choose an option such as "brand=2"."""
    return quantity in SHARES or "=" in quantity


def has_every_arm(run: Run) -> bool:
    if (rows := run.interviews) is None:
        return False
    arms = rows[rows[PRICE].isna()].filter(regex=f"^{ARM}")
    return bool(arms.groupby(level=0).nunique(dropna=False).gt(1).any(axis=None))


def has_sweep(run: Run) -> bool:
    return run.interviews is not None and bool(run.interviews[PRICE].notna().any())


def has_draws(run: Run) -> bool:
    return run.interviews is not None and run.interviews[DRAW].nunique() > 1


def _interviews(survey: Survey, run: Run) -> pd.DataFrame:
    if (rows := run.for_survey(survey).interviews) is None:
        raise DataError(f"{run.name} asked each twin once, in one arm and at one price.")
    return rows


def _shares(scenario: Scenario) -> dict[str, str]:
    questions = scenario.at_list_price, scenario.opening if scenario.yes_or_no else None
    return {name: question for name, question in zip(SHARES, questions, strict=True) if question}


def _quantities(
    study: Study, scenario: Scenario, answers: pd.DataFrame, choices: pd.DataFrame
) -> pd.DataFrame:
    """Return a column for each of the scenario's quantities. An amount counts where `choices` has a yes."""
    columns: dict[str, Any] = {
        name: said_yes(answers[question], scenario.yes) for name, question in _shares(scenario).items()
    }
    columns |= option_indicators(study, scenario, answers)
    if scenario.participation and scenario.amount:
        pays = choices[scenario.participation].reindex(answers.index) == scenario.yes
        columns[AMOUNT] = np.where(pays, in_money(study, scenario.amount, answers), np.nan)
    elif scenario.quantity:
        columns["rating" if scenario.rating else "amount"] = in_money(study, scenario.quantity, answers)
    return pd.DataFrame(columns, answers.index)


class ScenarioMeans:
    """The estimator of a scenario's means under the humans' design. The survey must be `expanded`."""

    def __init__(self, survey: Survey, scenario: Scenario, level: float) -> None:
        critical_value(level)
        self._study = survey.study
        self._scenario = scenario
        self._level = level
        design = scenario_design(survey.study, survey.data, scenario)
        people = SampleBuilder.from_frame(survey.data, design)
        self._design = people.design()
        self._weights = pd.Series(self._design.weights, survey.data.index[people.used])

    def with_revenue(self, rows: pd.DataFrame, groups: "pd.Series[float]") -> pd.DataFrame:
        """Return the quantities and revenue. A participant without an amount pays their group's mean."""
        quantities = _quantities(self._study, self._scenario, rows, rows)
        if AMOUNT in quantities:
            codes, labels = pd.factorize(groups, use_na_sentinel=False)
            weights = self._weights.reindex(rows.index, fill_value=0).to_numpy()
            by_group = Assignment(
                tuple(map(str, labels)), codes, SamplingDesign(weights), np.empty((len(rows), 0))
            )
            quantities[REVENUE] = by_group.revenue(
                quantities[PARTICIPATION].to_numpy(), quantities[AMOUNT].to_numpy()
            )
        return quantities

    def mean(self, values: "pd.Series[float]", is_share: bool = False) -> dict[str, Any]:
        """Return a table's row for the mean of values that are indexed by person, with any draws repeated."""
        draws = values[values.index.isin(self._weights.index)].dropna().groupby(level=0)
        means = draws.mean()
        tidy = TidyEstimate()
        if len(means):
            design = self._design.subset(self._weights.index.get_indexer(means.index))
            design = replace(design, weights=design.weights * draws.size().to_numpy())
            estimate = _jackknifed_mean(means.to_numpy(dtype=float), design)
            tidy = _tidy_share(estimate, self._level) if is_share else estimate.tidy(self._level)
        row = tidy._asdict() | {"n": len(means)}
        return {column: row[column] for column in _MEAN_COLUMNS}


def _jackknifed_mean(values: Floats, design: SamplingDesign) -> Estimate:
    """Estimate a mean with its jackknife replicates and G - 1 degrees of freedom, for G sampling units.

    This follows MacKinnon, Nielsen and Webb (2023), and gives the usual t test if the units are equal. Values
    that do not vary have no standard error. Strata and two-way clusters have the sandwich instead.
    """
    mean = Estimate.mean(values, design)
    influence, weights = design.totals(np.column_stack([mean.influence, design.weights])).T
    if design.n_units < 2 or np.abs(influence).max() <= _ROUNDING * np.abs(values).max():
        return replace(mean, df=np.nan)
    if not design.has_jackknife:
        return mean
    replicates = mean.value - influence / (1 - weights / weights.sum())
    return replace(mean, replicates=replicates, df=design.n_units - 1)


def _tidy_share(share: Estimate, level: float) -> TidyEstimate:
    """Give a share Wilson's interval at its effective sample size."""
    design = share.design
    effective_n: float = design.n_units
    df = design.n_units - 1
    if share.std_error > 0:
        effective_n *= share.value * (1 - share.value) / share.variance / df
    critical = critical_t(level, df if design.is_clustered and df else np.inf)
    low, high = wilson_interval(share.value, min(effective_n, len(design.weights)), critical)
    return share.tidy(level)._replace(conf_low=low, conf_high=high)


def _modelled(
    survey: Survey, scenario: Scenario, item: str, quantity: str, prices: "pd.Series[float]", level: float
) -> Iterator[tuple[float, ...]]:
    """Yield the points of the humans' fitted demand curve, if the quantity is a share at a posted price."""
    if not scenario.model:
        return
    bids = survey.study.models[scenario.model].options.get("bids") or ()
    is_posted = quantity == "at_list_price" or (quantity == PARTICIPATION and item in bids)
    fit = survey.attempt(scenario.model) if is_posted else None
    if not isinstance(fit, Fit):
        return
    grid = np.union1d(prices, np.linspace(prices.min(), prices.max(), 21))
    with suppress(NotEstimableError):
        curve = fit.demand(grid.tolist(), level=level)
        yield from curve[["share", "share_low", "share_high"]].assign(n=np.nan).itertuples(name=None)
