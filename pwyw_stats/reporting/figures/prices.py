"""Who would buy at each price, and the revenue, from models and from Turnbull's estimate."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pwyw_stats.errors import OptionError
from pwyw_stats.estimation.nonparametric.survival import fit_curve
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.messages import require_choice
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.money.wtp import asked_prices, best_price
from pwyw_stats.models.nonparametric.turnbull import Turnbull
from pwyw_stats.phrases import Phrase
from pwyw_stats.progress import working
from pwyw_stats.reporting.figures.intervals import ESTIMATE_COLUMNS, band, limits
from pwyw_stats.reporting.figures.panels import PAGE_WIDTH, Handle, Legend, UserAxes, named, panels
from pwyw_stats.reporting.figures.style import INK, series_style
from pwyw_stats.reporting.figures.text import level_label, percent, plain_ticks, wrapped
from pwyw_stats.reporting.labels import LabelRule, given_labels, term_label
from pwyw_stats.reporting.tables import numbers

TURNBULL = Phrase("Turnbull's estimate")
BEST = "Best price"
LOWER_BOUND = "Lower bound on demand, from the stated amounts"
_TITLES = {"share": "Share who would buy", "revenue": "Revenue per person"}
# A few very high offers would squeeze the rest of the curve into a corner.
_THIN_TAIL = 0.005
_MAX_MARKERS = 30


class _DemandCurve(NamedTuple):
    """The estimated share who buy, and in `steps` Turnbull's estimate of it, both indexed by price."""

    name: str
    shares: pd.DataFrame
    is_step_function: bool
    best_price: float
    steps: "pd.Series[float] | None" = None
    is_lower_bound: bool = False


@working("Drawing")
def demand_plot(
    fits: Mapping[str, Fit | Turnbull] | Sequence[Fit | Turnbull] | Fit | Turnbull,
    prices: Sequence[float] | None = None,
    *,
    by: str | None = None,
    show: Literal["both", "share", "revenue"] = "both",
    turnbull: bool = True,
    currency: str = "",
    labels: LabelRule = None,
    level: float = 0.95,
    ax: UserAxes = None,
) -> Figure:
    """Plot the share who would buy at each price, and the revenue per person that it would bring.

    The curves and bands are those of `Fit.demand`, and a star marks ``best_price`` if it is estimable.
    Open-ended offers give only a lower bound on demand, so their curves are labelled so and have no star.

    Parameters
    ----------
    fits : Fit, Turnbull, list or dict
        One fit or result of `turnbull`, a list of them, or several by name. They must share a currency.
    prices : list of float, optional
        The prices at which a fit's curve is computed. By default they span the amounts in the data, and the
        axis stops where fewer than 0.5% would buy.
    by : str, optional
        A regressor. Each of its groups gets a curve. A result of `turnbull` keeps its own groups.
    show : {"both", "share", "revenue"}
        Which panels to draw.
    turnbull : bool
        For a fit of bids or brackets, draw Turnbull's estimate from the same answers and weights. It assumes
        no distribution, so a curve far from its points is a poor fit. Its steps are a lower bound.
    currency : str
        Such as ``"€"`` or ``"KRW"``, for the axes.
    labels : dict, optional
        Text for the column of groups, and for its levels as ``"column=level"``.
    level : float
        The confidence level of the bands, which are pointwise.
    ax : matplotlib.axes.Axes or list of them, optional
        Your own axes to draw on, one for each panel.

    Returns
    -------
    matplotlib.figure.Figure
        A notebook displays the figure. Save it with ``savefig("demand.pdf")``.

    Examples
    --------
    >>> import numpy as np, pandas as pd, pwyw_stats as pw
    >>> rng = np.random.default_rng(0)  # synthetic answers
    >>> data = pd.DataFrame({"bid": rng.choice([5, 10, 20, 40], 500)})
    >>> data["yes"] = rng.lognormal(2.5, 1, 500) > data.bid
    >>> fit = pw.dichotomous_choice("~ 1", data, bids="bid", answers="yes")
    >>> [axes.get_title("left") for axes in pw.demand_plot(fit, currency="€").axes]
    ['Share who would buy', 'Revenue per person (€)']
    >>> figure = pw.demand_plot(pw.turnbull(data, "bid", "yes"), show="share")
    """
    require_choice("show", show, ("both", *_TITLES))
    results = named(fits, "fit")
    labels = given_labels(labels, results.values())
    curves: list[_DemandCurve] = []
    for name, result in results.items():
        if isinstance(result, Fit):
            curves += _fitted_curves(name, result, prices, by, turnbull, labels, level)
        elif not isinstance(result, Turnbull):
            kind = type(result).__name__
            raise OptionError(f"demand_plot takes fitted models and results of turnbull, not a {kind}.")
        elif by not in (None, result.by):
            raise OptionError(f"For Turnbull's curves by {by}, pass by={by!r} to turnbull.")
        else:
            curves += _turnbull_curves(name, result, labels, level)
    if prices is not None and all(isinstance(result, Turnbull) for result in results.values()):
        raise OptionError(
            "Turnbull's estimate is known only at the prices that were asked, so it takes no prices."
        )
    synthetic = any(
        each.source.synthetic if isinstance(each, Fit) else each.synthetic for each in results.values()
    )
    shown = list(_TITLES) if show == "both" else [show]
    unit = f" ({currency})" if currency else ""
    at_least = ", lower bound" if all(curve.is_lower_bound for curve in curves) else ""
    max_price = max(_last_price(curve, prices is None) for curve in curves)
    with panels(len(shown), (PAGE_WIDTH if show == "both" else 4.4, 3.0), ax, synthetic) as plot:
        for axes, quantity in zip(plot.axes, shown, strict=True):
            is_share = quantity == "share"
            _draw_curves(axes, curves, is_share, max_price, level, plot.legend)
            _add_turnbull(axes, curves, is_share, plot.legend)
            if not is_share:
                _add_best_prices(axes, curves, plot.legend)
            title = _TITLES[quantity] if is_share else _TITLES[quantity] + unit
            axes.set_title(title + at_least, loc="left")
            axes.set_xlabel(wrapped(f"Price{unit}", 40))
            plain_ticks(axes.xaxis)
            plain_ticks(axes.yaxis, is_share)
        if curves[0].name not in ("", TURNBULL):
            plot.legend[f"Bands are {percent(level)} confidence intervals"] = Line2D([], [], linestyle="")
    return plot.figure


def draw_shares(axes: Axes, fits: Mapping[str, Fit]) -> Legend:
    """Draw the share who would buy at each price for each fit, and return the entries of the legend."""
    curves = [
        curve for name, fit in fits.items() for curve in _fitted_curves(name, fit, None, None, True, {}, 0.95)
    ]
    legend: Legend = {}
    _draw_curves(
        axes, curves, True, max(_last_price(curve, drop_tail=True) for curve in curves), 0.95, legend
    )
    _add_turnbull(axes, curves, True, legend)
    plain_ticks(axes.xaxis)
    plain_ticks(axes.yaxis, as_percent=True)
    return legend


def draw_lower_bound(axes: Axes, fit: Fit) -> Handle:
    """Draw the share who offer at least each price, and extend the axis to show it."""
    (curve,) = _fitted_curves("", fit, None, None, False, {}, 0.95)
    axes.set_xlim(0, max(axes.get_xlim()[1], 1.03 * _last_price(curve, drop_tail=True)))
    corners = _corners(curve.shares, curve.is_step_function, as_revenue=False)
    return band(axes, corners.index.to_numpy(), corners, 0, LOWER_BOUND, alone=True)


def _draw_curves(
    axes: Axes, curves: list[_DemandCurve], is_share: bool, max_price: float, level: float, legend: Legend
) -> None:
    """Draw demand or revenue with its bands, on limits that also hold Turnbull's estimates."""
    tables = [_corners(curve.shares, curve.is_step_function, not is_share) for curve in curves]
    visible = pd.concat(table[table.index <= max_price] for table in tables)
    turnbull = [curve.steps.loc[:max_price] for curve in curves if curve.steps is not None]
    heights = [(steps if is_share else steps * steps.index).max() for steps in turnbull]
    y_max = limits(visible, [0, *heights])[1] * (1 if is_share else 1.08)
    axes.set(xlim=(0, 1.03 * max_price or 1), ylim=(0, 1.02 if is_share and y_max > 0.7 else y_max))
    for series, (curve, table) in enumerate(zip(curves, tables, strict=True)):
        name = curve.name or "Estimate"
        if curve.name in ("", TURNBULL):
            name += f", with {percent(level)} confidence band"
        label = (
            Phrase("{name}: lower bound, from the stated amounts", name=name)
            if curve.is_lower_bound
            else name
        )
        legend[label] = band(axes, table.index.to_numpy(), table, series, name, len(curves) == 1)


def _title(name: str, by: str | None, group: object, labels: Mapping[str, str]) -> str:
    within = "" if by is None else f"{term_label(by, labels)}: {level_label(by, group, labels)}"
    return ", ".join(filter(None, [name, within]))


def _fitted_curves(
    name: str,
    fit: Fit,
    prices: Sequence[float] | None,
    by: str | None,
    with_steps: bool,
    labels: Mapping[str, str],
    level: float,
) -> Iterator[_DemandCurve]:
    """Yield the demand curve of a fit, or of each of its groups."""
    table = fit.demand(prices, by=by, level=level)
    groups: dict[Any, Mask] = {None: fit.people.sample.eligible} if by is None else fit.people.groups(by)
    for index, (group, members) in enumerate(groups.items()):
        size = len(table) // len(groups)
        rows = table.iloc[index * size : (index + 1) * size]
        shares = rows.set_index("price")[["share", "share_low", "share_high"]]
        shares = shares.set_axis(ESTIMATE_COLUMNS, axis=1).sort_index()
        if len(shares) < 2 and prices is not None:
            raise OptionError("A curve needs at least two prices. Add one to prices, or leave it out.")
        steps = _turnbull_shares(fit, members) if with_steps and fit.people.sample.amounts.ndim == 2 else None
        is_step_function = prices is None and "pay_what_you_want_revenue" in rows
        is_lower_bound = not len(asked_prices(fit.people.sample, members))
        title = _title(name, by, group, labels)
        yield _DemandCurve(title, shares, is_step_function, rows.best_price.iloc[0], steps, is_lower_bound)


def _turnbull_shares(fit: Fit, members: Mask) -> "pd.Series[float] | None":
    """Return Turnbull's (1976) estimate of a group's demand. Non-participants buy at no price."""
    if fit.family.selection and fit.family.non_participants_buy:
        # The demand of protesters is known from the model only.
        return None
    sample = fit.people.sample
    answered = members & sample.selected & ~np.isnan(sample.amounts[:, 0])
    if answered.sum() < 2:
        return None
    low, high = sample.amounts[answered].T
    curve = fit_curve(
        np.where(low < 0, -np.inf, low), high.clip(0), SamplingDesign(sample.design.weights[answered])
    )
    taking_part = np.average(sample.selected[members], weights=sample.design.weights[members])
    return pd.Series(taking_part * curve.survival, curve.prices)


def _turnbull_curves(
    name: str, result: Turnbull, labels: Mapping[str, str], level: float
) -> Iterator[_DemandCurve]:
    table = result.tidy(level)
    for group in result.groups:
        rows = table if result.by is None else table[table.group == group]
        shares = rows.set_index("price")[ESTIMATE_COLUMNS]
        asked = rows[rows.price > 0]
        best = np.nan
        if len(asked) and not result.has_exact_amounts:
            prices = asked.price.to_numpy()
            revenue, revenue_low = prices * asked[["estimate", "conf_low"]].to_numpy().T
            best = best_price(prices, revenue, revenue_low, prices[[0, -1]], revenue[[0, -1]])
        title = _title(name, result.by, group, labels) or TURNBULL
        yield _DemandCurve(title, shares, True, best, is_lower_bound=result.has_exact_amounts)


def _last_price(curve: _DemandCurve, drop_tail: bool) -> float:
    """Return the highest price that the axis must show for this curve."""
    n_shown = (curve.shares.estimate >= _THIN_TAIL).sum() if drop_tail else len(curve.shares)
    return float(np.fmax(curve.shares.index[n_shown - 1], curve.best_price))


def _corners(shares: pd.DataFrame, is_step_function: bool, as_revenue: bool) -> pd.DataFrame:
    """Return the points to join by lines. Between two prices, a step has the share at the higher one."""
    prices: Floats = shares.index.to_numpy(float)
    if is_step_function:
        prices = np.append(0, prices.repeat(2)[:-1])
        shares = shares.iloc[np.arange(len(shares)).repeat(2)]
    return pd.DataFrame(shares.to_numpy() * (prices[:, None] if as_revenue else 1), prices, shares.columns)


def _add_turnbull(axes: Axes, curves: list[_DemandCurve], is_share: bool, legend: Legend) -> None:
    """Draw Turnbull's estimate for each curve, or once in black if it is the same for all."""
    by_series = {series: curve.steps for series, curve in enumerate(curves) if curve.steps is not None}
    has_all = len(by_series) == len(curves)
    is_shared = has_all and all(steps.equals(by_series[0]) for steps in by_series.values())
    for series, steps in list(by_series.items())[: 1 if is_shared else None]:
        colour, marker, _ = (INK, "o", "") if is_shared else series_style(series)
        marker_size = 3.8 if len(steps) <= _MAX_MARKERS else 0
        prices = steps.index.to_numpy()
        if is_share or not marker_size:
            corners = _corners(steps.to_frame(), True, not is_share)
            axes.plot(corners.index, corners.iloc[:, 0], color=colour, linewidth=0.7)
        heights = steps.to_numpy() * (1 if is_share else prices)
        axes.plot(prices, heights, marker, color=colour, mfc="white", ms=marker_size, label=TURNBULL)
        legend[TURNBULL] = Line2D([], [], color=INK, linewidth=0.7, marker="o", mfc="white", ms=marker_size)


def _add_best_prices(axes: Axes, curves: list[_DemandCurve], legend: Legend) -> None:
    for series, curve in enumerate(curves):
        if np.isnan(curve.best_price):
            continue
        colour = series_style(series)[0]
        revenue = curve.best_price * curve.shares.estimate.loc[[curve.best_price]].iloc[0]
        axes.plot(curve.best_price, revenue, "*", color=colour, mec=INK, mew=0.5, ms=9, zorder=4, label=BEST)
        label = f"{BEST}: {numbers.price(curve.best_price)}" if len(curves) == 1 else BEST
        face = colour if len(curves) == 1 else "white"
        legend[label] = Line2D([], [], linestyle="", marker="*", mfc=face, mec=INK, mew=0.5, ms=9)
    if any(np.isnan(curve.best_price) and not curve.is_lower_bound for curve in curves):
        legend["No star: the data do not locate a revenue maximum"] = Line2D([], [], linestyle="")
