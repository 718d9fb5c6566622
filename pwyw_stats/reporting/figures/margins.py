"""A model's predictions, or a marginal effect, over the values of one variable."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pwyw_stats.errors import NotEstimableError, OptionError
from pwyw_stats.inference.intervals import critical_value
from pwyw_stats.messages import listing, require_choice, suggestion
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.money.changes import has_levels, seen_values
from pwyw_stats.models.money.expectations import ModelPredictor
from pwyw_stats.models.money.means import MONEY_KINDS
from pwyw_stats.models.money.wtp import Money
from pwyw_stats.progress import working
from pwyw_stats.reporting.figures.intervals import ESTIMATE_COLUMNS, band, dodged, forest_rows, limits, points
from pwyw_stats.reporting.figures.panels import PAGE_WIDTH, Legend, UserAxes, panels
from pwyw_stats.reporting.figures.style import MUTED
from pwyw_stats.reporting.figures.text import (
    label_inches,
    level_label,
    percent,
    plain_ticks,
    row_inches,
    wrapped,
)
from pwyw_stats.reporting.labels import LabelRule, given_labels, term_label
from pwyw_stats.reporting.tables.money import QUANTITIES

_GRID_SIZE = 25
_MAX_RUG_TICKS = 300
# A plot shows the first of these sets that the fit has.
_DEFAULT_KINDS = (
    MONEY_KINDS,
    ("mean_censored",),
    *((f"mean_to_highest_{noun}", "median") for noun in ("bid", "bound", "price")),
    ("mean", "median"),
    ("participation", "probability"),
    ("probability",),
    ("linear",),
)
_TITLES = QUANTITIES | {
    "model_mean_censored": "Mean amount under Tobit's model",
    "latent": "Linear index",
    "conditional": "Outcome among participants",
    "mills": "Inverse Mills ratio",
}


@working("Drawing")
def margins_plot(
    fit: Fit,
    variable: str,
    *,
    kind: Sequence[str] | str | None = None,
    by: str | None = None,
    values: Sequence[Any] | None = None,
    effect: bool | str = False,
    currency: str = "",
    labels: LabelRule = None,
    level: float = 0.95,
    ax: UserAxes = None,
) -> Figure:
    """Plot predictive margins: the average prediction if everyone had a given value of a variable.

    The estimates are those of ``fit.wtp(at=...)``, or with `effect` those of ``fit.margins(at=...)``. A
    continuous variable gives a curve with a confidence band, above ticks that mark the observed values. A
    categorical variable gives a point and a confidence interval for each level.

    Parameters
    ----------
    fit : Fit
        A fit of any family.
    variable : str
        A column that the model uses as a regressor.
    kind : str or list of str, optional
        Any of ``fit.kinds``, each in its own panel.
        By default participation, the amount among payers and revenue per person for open-ended offers; the
        mean within the limits for Tobit; the mean and median for brackets and bids; and both probabilities
        for a probit with selection.
    by : str, optional
        Another regressor. Each of its groups gets a curve, averaged over that group's own people.
    values : list, optional
        The variable's values. By default every level, or up to 25 from the 1st to the 99th percentile.
    effect : bool or str
        True plots the marginal effect of the variable in place of the prediction. The name of another
        regressor plots the effect of that one, which is how to show an interaction.
    currency : str
        Such as ``"€"`` or ``"KRW"``, for the axes. By default they name the column of the amounts.
    labels : dict, optional
        Text for columns, for kinds, and for levels as ``"column=level"``.
    level : float
        The confidence level of the intervals, which are pointwise.
    ax : matplotlib.axes.Axes or list of them, optional
        Your own axes to draw on, one for each panel.

    Returns
    -------
    matplotlib.figure.Figure
        A notebook displays the figure. Save it with ``savefig("margins.pdf")``.

    Examples
    --------
    >>> import numpy as np, pandas as pd, pwyw_stats as pw
    >>> rng = np.random.default_rng(0)  # synthetic answers
    >>> data = pd.DataFrame({"age": rng.uniform(20, 70, 500), "distance": rng.normal(size=500)})
    >>> data["joins"] = data.distance + rng.normal(size=500) < 0.5
    >>> data["paid"] = rng.lognormal(1 + data.age / 50, 0.5).round(1)
    >>> formulas = "joins ~ age + distance", "log(paid) ~ age"
    >>> fit = pw.heckman(*formulas, data)
    >>> [axes.get_title("left") for axes in pw.margins_plot(fit, "age").axes]
    ['Participation', 'Amount among payers', 'Revenue per person']
    >>> figure = pw.margins_plot(fit, "age", kind="revenue_per_person", effect=True)
    """
    critical_value(level)
    if not isinstance(fit, Fit):
        raise OptionError(f"margins_plot takes a model fitted by pwyw_stats, not a {type(fit).__name__}.")
    regressors = fit.source.regressors
    labels = given_labels(labels, [fit])
    if not isinstance(variable, str) or variable not in regressors:
        raise OptionError(f"{variable!r} is not a regressor.{suggestion(str(variable), regressors)}")
    if by == variable:
        raise OptionError(f"{by} cannot be both the variable and by.")
    if kind is None:
        kind = next(kinds for kinds in _DEFAULT_KINDS if set(kinds) <= set(fit.kinds))
    kinds = [kind] if isinstance(kind, str) else list(kind)
    for each in kinds or [""]:
        require_choice("kind", each, fit.kinds)
    is_discrete = has_levels(fit.people, variable)
    effect_of = variable if effect is True else effect or ""
    is_contrast = is_discrete and effect_of == variable
    if is_contrast and values is not None:
        raise OptionError(
            f"The effect of {variable} compares each level with the reference, so it takes no values."
        )
    observed = np.asarray(regressors[variable])[fit.sample.used]
    if values is None:
        values = _default_values(seen_values(fit.people, variable), observed, is_discrete)
    at = {variable: pd.unique(np.ravel(np.array(values, dtype=object))).tolist()}
    if effect_of:
        table = _effects(fit, effect_of, None if is_contrast else at, kinds, by, level, labels)
    else:
        table = _predictions(fit, at, kinds, by, level)
    if by is not None:
        groups = [f"{term_label(by, labels)}: {level_label(by, group, labels)}" for group in table.group]
        table["series"] = [", ".join(filter(None, pair)) for pair in zip(table.series, groups, strict=True)]

    levels = pd.Index(table.x.unique())
    series = list(table.series.unique())
    names = [wrapped(level_label(variable, value, labels), 24) for value in levels]
    n_columns = 2 if len(kinds) == 4 else min(len(kinds), 3)
    width, panel_height = {1: (4.4, 3.0), 2: (PAGE_WIDTH, 2.6), 3: (PAGE_WIDTH + 0.5, 2.6)}[n_columns]
    if is_discrete:
        width = max(width, label_inches(names) + 2 * n_columns + 0.3)
        panel_height = 1.05 + len(names) * max(0.18 + 0.1 * len(series), row_inches(names))
    size = width, panel_height * math.ceil(len(kinds) / n_columns)
    title_width = int(12 * width / n_columns) - 4
    variable_label = term_label(variable, labels)
    with panels(len(kinds), size, ax, fit.source.synthetic, n_columns) as plot:
        for index, (axes, quantity) in enumerate(zip(plot.axes, kinds, strict=True)):
            rows = table[table.quantity == quantity].copy()
            is_share = fit.money.predictors[quantity].unit == "share"
            if is_share and effect_of:
                rows[ESTIMATE_COLUMNS] *= 100
            span = limits(rows, [0] if effect_of else [])
            axis_label = _axis_label(fit.money, quantity, effect_of, currency, labels)
            if is_discrete:
                forest_rows(axes, names, span)
                for order, name in enumerate(series):
                    series_rows = rows[rows.series == name]
                    heights = levels.get_indexer(pd.Index(series_rows.x)) + dodged(len(series), order)
                    points(axes, heights, series_rows, order, name, plot.legend)
                is_leftmost = index % n_columns == 0
                axes.tick_params(labelleft=is_leftmost)
                axes.set_xlabel(wrapped(axis_label, 28))
                axes.set_ylabel(wrapped(variable_label, int(12 * panel_height) - 8) if is_leftmost else "")
                plain_ticks(axes.xaxis, is_share and not effect_of, max_intervals=4)
            else:
                axes.set_ylim(span)
                _curves(axes, rows, series, plot.legend, observed)
                if effect_of:
                    axes.axhline(0, color=MUTED, linewidth=0.7, zorder=1)
                axes.set(xlabel=wrapped(variable_label, title_width), ylabel=wrapped(axis_label, 30))
                plain_ticks(axes.yaxis, is_share and not effect_of)
            axes.set_title(wrapped(labels.get(quantity, _TITLES[quantity]), title_width), loc="left")
        note = f"{'Lines' if is_discrete else 'Bands'} are {percent(level)} confidence intervals"
        plot.legend[note] = Line2D([], [], linestyle="")
    return plot.figure


def _axis_label(money: Money, quantity: str, effect_of: str, currency: str, labels: Mapping[str, str]) -> str:
    """Name what the axis of a prediction or an effect measures, with its unit."""
    unit = money.predictors[quantity].unit
    effect = f"Effect of {term_label(effect_of, labels)}"
    if unit == "share":
        return f"{effect}, in points" if effect_of else "Share of people"
    if quantity not in (*money.quantities, "model_mean_censored"):
        return effect if effect_of else term_label(unit, labels)
    if currency:
        return f"{effect if effect_of else 'Amount'} ({currency})"
    return effect if effect_of else labels.get(unit, f"Units of {term_label(unit, labels)}")


def _default_values(distinct: Any, observed: Any, is_discrete: bool) -> list[Any]:
    """Choose among the observed values only, since a band or a spline may be undefined at others."""
    if is_discrete or len(distinct) <= _GRID_SIZE:
        return list(distinct.tolist())
    distinct = distinct.to_numpy()
    low, high = np.nanquantile(observed, [0.01, 0.99])
    if low == high:
        low, high = distinct.min(), distinct.max()
    nearest = np.abs(distinct - np.linspace(low, high, _GRID_SIZE)[:, None]).argmin(axis=1)
    return list(np.unique(distinct[nearest]).tolist())


def _predictions(
    fit: Fit, at: dict[str, list[Any]], kinds: list[str], by: str | None, level: float
) -> pd.DataFrame:
    """Return the average prediction and its interval for each value `x`, `group` and `quantity`."""
    groups = {None: fit.sample.eligible} if by is None else fit.people.groups(by)
    money = fit.money
    rows = []
    for setting in fit.people.settings(at):
        (value,) = setting.values.values()
        for group, members in groups.items():
            wtp = None
            for kind in kinds:
                predictor = money.predictors[kind]
                if isinstance(predictor, ModelPredictor) and kind not in money.quantities:
                    estimate = predictor.average(setting.rows, members, level)
                else:
                    wtp = money.levels(members, setting.rows, level) if wtp is None else wtp
                    estimate = wtp[ESTIMATE_COLUMNS].to_numpy()[wtp.index.get_loc(kind)].tolist()
                rows.append([value, group, kind, "", *estimate])
    return pd.DataFrame(rows, columns=["x", "group", "quantity", "series", *ESTIMATE_COLUMNS])


def _effects(
    fit: Fit,
    variable: str,
    at: dict[str, list[Any]] | None,
    kinds: list[str],
    by: str | None,
    level: float,
    labels: Mapping[str, str],
) -> pd.DataFrame:
    """Return marginal effects in the columns of `_predictions`. Without `at`, each contrast is an `x`."""
    tables = [fit.margins(variable, kind=kind, at=at, by=by, level=level) for kind in kinds]
    effects = pd.concat(tables, ignore_index=True)
    if effects.estimate.isna().all():
        reasons = listing(effects.not_estimable.unique())
        raise NotEstimableError(f"The effect of {variable} is not estimable: {reasons}.")
    contrasts = []
    for contrast in effects.contrast:
        levels = [] if contrast == "dy/dx" else contrast.split(" vs ")
        contrasts.append(" vs. ".join(level_label(variable, each, labels) for each in levels))
    # The columns of at and by come after the first two, under names that may have been changed.
    keys = effects.iloc[:, 2 : list(effects).index("quantity")]
    return effects[["quantity", *ESTIMATE_COLUMNS]].assign(
        x=keys.iloc[:, 0] if at else contrasts,
        group=keys.iloc[:, -1] if by else "",
        series=contrasts if at else "",
    )


def _curves(axes: Axes, rows: pd.DataFrame, series: list[str], legend: Legend, observed: Any) -> None:
    """Draw a curve for each series, over a rug of the observed values."""
    for order, name in enumerate(series):
        curve = rows[rows.series == name].sort_values("x")
        if len(curve) == 1:
            points(axes, curve.x.to_numpy(float), curve, order, name, legend, vertical=True)
            continue
        handle = band(axes, curve.x.to_numpy(float), curve, order, name, len(series) == 1)
        if name:
            legend[name] = handle
    is_unbounded = np.isinf(rows.conf_low) | np.isinf(rows.conf_high)
    remarks = {
        "No curve where the estimate is infinite": np.isinf(rows.estimate),
        "No curve where it is not estimable": rows.estimate.isna(),
        "A band that reaches the edge is unbounded": np.isfinite(rows.estimate) & is_unbounded,
    }
    if text := "\n".join(remark for remark, applies in remarks.items() if applies.any()):
        axes.text(0.03, 0.97, wrapped(text, 28), transform=axes.transAxes, va="top", size=7, style="italic")
    inside = observed[(observed >= rows.x.min()) & (observed <= rows.x.max())]
    if inside.size:
        rug = np.unique(np.quantile(inside, np.linspace(0, 1, _MAX_RUG_TICKS), method="nearest"))
        axes.vlines(rug, 0, 0.025, transform=axes.get_xaxis_transform(), color=MUTED, linewidth=0.5)
    plain_ticks(axes.xaxis, max_intervals=4)
