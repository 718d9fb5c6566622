"""The answers as they were given, against the distribution that a model fits to them."""

from collections.abc import Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from pwyw_stats.errors import NotEstimableError, OptionError
from pwyw_stats.estimation.nonparametric.bracket_tests import BidQuestion
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.money.answers import FittedAnswers
from pwyw_stats.progress import working
from pwyw_stats.reporting.figures.panels import PAGE_WIDTH, Legend, UserAxes, panels
from pwyw_stats.reporting.figures.style import INK, PALE, PALETTE
from pwyw_stats.reporting.figures.text import number, plain_ticks, text_width, wrapped
from pwyw_stats.reporting.labels import LabelRule, given_labels, term_label

OBSERVED = "Observed"
FITTED = "Fitted"
HEAPED = "Heaping (many give one amount)"
# The share at either end that a histogram may leave out, and that an empty bracket needs to be drawn.
_NEGLIGIBLE_SHARE = 0.005
_MIN_HEAP_SHARE = 0.03
_MAX_LABELLED_HEAPS = 6
_MAX_BIDS = 12
_MAX_BRACKETS = 40
_MAX_BINS = 500
_POINTS_PER_BIN = 4


@working("Drawing")
def distribution_plot(
    fit: Fit, *, bins: int | None = None, labels: LabelRule = None, ax: UserAxes = None
) -> Figure:
    """Plot the observed answers against the distribution that the model fits to them.

    The fitted distribution is the average over the same people, each with their own regressors and weight.
    With a selection equation it is that among participants, so it allows for selection.

    - Open-ended offers give a histogram, on a log axis if the model takes logs. An amount that at least 3% of
      respondents gave is darker. The curve is the fitted share in a bin centred on each amount.
    - Tobit adds a panel for the shares at its limits.
    - A payment card gives the share in each bracket.
    - Bids give a panel per question, with the share who say yes to each bid given their earlier answers.

    Parameters
    ----------
    fit : Fit
        A model of amounts, brackets or bids.
    bins : int, optional
        The number of bins of a histogram. By default up to 40, by the size of the sample.
    labels : dict, optional
        Text for the columns of the amounts or bids, and for ``"WTP"``.
    ax : matplotlib.axes.Axes or list of them, optional
        Your own axes to draw on, one for each panel.

    Returns
    -------
    matplotlib.figure.Figure
        A notebook displays the figure. Save it with ``savefig("offers.pdf")``.

    Raises
    ------
    NotEstimableError
        For a yes-or-no outcome or an instrumented model, which fit no distribution of amounts; and for
        brackets that overlap, which have no observed shares. `demand_plot` checks the fit of those.

    Examples
    --------
    >>> import numpy as np, pandas as pd, pwyw_stats as pw
    >>> rng = np.random.default_rng(0)  # synthetic answers
    >>> data = pd.DataFrame({"age": rng.uniform(20, 70, 500), "distance": rng.normal(size=500)})
    >>> data["joins"] = data.distance + rng.normal(size=500) < 0.5
    >>> data["paid"] = rng.lognormal(1 + data.age / 50, 0.5).round(1)
    >>> formulas = "joins ~ age + distance", "log(paid) ~ age"
    >>> figure = pw.distribution_plot(pw.heckman(*formulas, data), labels={"paid": "Offer (€)"})
    >>> figure.axes[0].get_xlabel(), figure.axes[0].get_xscale()
    ('Offer (€), log scale', 'log')
    """
    if not isinstance(fit, Fit):
        raise OptionError(
            f"distribution_plot takes a model fitted by pwyw_stats, not a {type(fit).__name__}."
        )
    if bins is not None and not (isinstance(bins, Integral) and 2 <= bins <= _MAX_BINS):
        raise OptionError(f"bins must be a whole number from 2 to {_MAX_BINS}, not {bins!r}.")
    labels = given_labels(labels, [fit])
    answers = fit.family.fitted_answers(fit.source, fit.sample, fit.inference)
    is_exact = answers.bounds[:, 0] == answers.bounds[:, 1]
    if bins is not None and not is_exact.any():
        raise OptionError("bins is for exact amounts. Brackets and bids are drawn as they were asked.")
    if answers.questions:
        return _bids_plot(answers, labels, ax, fit.source.synthetic)

    xlabel = term_label(answers.name, labels)
    ylabel = "Share of participants" if fit.estimates.probit else "Share of people"
    if not is_exact.any():
        table = _by_bracket(answers)
        width = float(np.clip(0.6 * len(table) + 0.8, 4.4, PAGE_WIDTH))
        with panels(1, (width, 3.1), ax, fit.source.synthetic) as plot:
            _bars(plot.axes[0], table, plot.legend, width - 0.7)
            plot.axes[0].set(xlabel=wrapped(xlabel, 55), ylabel=ylabel)
        return plot.figure

    limits = _censoring_limits(answers)
    is_censored = not is_exact.all()
    widths = [1.0, 0.14 * (1 + np.isfinite(limits).sum())] if is_censored else [1.0]
    size = PAGE_WIDTH if is_censored else 5.2, 3.1
    if answers.is_log:
        xlabel += ", log scale"
    with panels(len(widths), size, ax, fit.source.synthetic, widths=widths) as plot:
        _histogram(plot.axes[0], answers, limits, bins, plot.legend)
        plot.axes[0].set(xlabel=wrapped(xlabel, 55), ylabel=f"{ylabel}, per bin")
        if is_censored:
            _bars(plot.axes[1], _at_the_limits(answers, limits), plot.legend, 5 * widths[1])
            plot.axes[1].set_ylabel(ylabel)
    return plot.figure


def _bids_plot(answers: FittedAnswers, labels: Mapping[str, str], ax: UserAxes, synthetic: bool) -> Figure:
    questions = [question for question in answers.questions if not np.isnan(question.accepted).all()]
    tables = [_by_bid(answers, question) for question in questions]
    widths = [len(table) + 1.0 for table in tables]
    total_width = float(np.clip(0.6 * sum(widths) + 1, 4.4, PAGE_WIDTH + 1))
    with panels(len(tables), (total_width, 3.0), ax, synthetic, widths=widths) as plot:
        for axes, question, table, width in zip(plot.axes, questions, tables, widths, strict=True):
            inches = (total_width - 0.7) * width / sum(widths)
            _bars(axes, table, plot.legend, inches)
            axes.set(ylim=(0, 1.04), xlabel=wrapped(term_label(question.name, labels), int(13 * inches) + 2))
            axes.tick_params(labelleft=axes is plot.axes[0])
        plot.axes[0].set_ylabel("Share who say yes")
    return plot.figure


def _amount_label(answers: FittedAnswers, value: float) -> str:
    return number(np.exp(value) if answers.is_log else value, 7 if answers.is_log else 9)


def _overlapping() -> NotEstimableError:
    return NotEstimableError(
        "The brackets overlap, or are mixed with exact amounts, so there is no observed share in each. "
        "demand_plot compares the fitted curve with Turnbull's estimate, which allows for that."
    )


def _censoring_limits(answers: FittedAnswers) -> Floats:
    """Return the lower and upper censoring limits, which are infinite where there is none."""
    low, high = answers.bounds.T
    left = np.unique(high[low == -np.inf])
    right = np.unique(low[high == np.inf])
    exact = low[low == high]
    limits = np.array([left.max(initial=-np.inf), right.min(initial=np.inf)])
    has_brackets = (np.isfinite(high - low) & (low < high)).any()
    if has_brackets or len(left) > 1 or len(right) > 1 or exact.min() < limits[0] or exact.max() > limits[1]:
        raise _overlapping()
    return limits


def _share_table(names: list[str], observed: Floats, fitted: Floats) -> pd.DataFrame:
    return pd.DataFrame({"observed": observed, "fitted": fitted}, names)


def _at_the_limits(answers: FittedAnswers, limits: Floats) -> pd.DataFrame:
    low, high = answers.bounds.T
    lower, upper = (_amount_label(answers, limit) for limit in limits)
    names = [f"{lower}\nor less", "The\nrest", f"{upper}\nor more"]
    observed = np.array([low == -np.inf, low == high, high == np.inf]) @ answers.weights
    return _share_table(names, observed, -np.diff([1, *answers.share_above(limits), 0])).query("observed > 0")


def _by_bracket(answers: FittedAnswers) -> pd.DataFrame:
    """Return the observed and fitted share in each bracket, and in gaps where the model expects people."""
    edges = np.unique(np.append(answers.bounds, [-np.inf, np.inf]))
    first, last = np.searchsorted(edges, answers.bounds).T
    if (last - first > 1).any():
        raise _overlapping()
    observed = np.bincount(first, answers.weights, len(edges) - 1).astype(float)
    amounts = [_amount_label(answers, edge) for edge in edges[1:-1]]
    names = [f"< {amounts[0]}", *map("–".join, pairwise(amounts)), f"{amounts[-1]}+"]
    table = _share_table(names, observed, -np.diff([1, *answers.share_above(edges[1:-1]), 0]))
    table = table[(table.observed > 0) | (table.fitted >= _NEGLIGIBLE_SHARE)]
    if len(table) > _MAX_BRACKETS:
        raise NotEstimableError(f"{len(table):,} brackets are too many to draw one by one. Use demand_plot.")
    return table


def _by_bid(answers: FittedAnswers, question: BidQuestion) -> pd.DataFrame:
    """Return the observed and fitted share of yes at each bid. Many different bids are pooled into ranges."""
    asked = ~np.isnan(question.accepted)
    bids = question.bids[asked]
    weights = answers.weights[asked]
    starts = np.unique(bids)
    if len(starts) > _MAX_BIDS:
        starts = np.unique(np.quantile(bids, np.arange(8) / 8, method="lower"))
    cells = np.searchsorted(starts, bids, side="right") - 1
    names = [
        "–".join(dict.fromkeys(_amount_label(answers, end) for end in (start, bids[cells == cell].max())))
        for cell, start in enumerate(starts)
    ]
    observed, fitted = (
        np.bincount(cells, weights * yes[asked]) / np.bincount(cells, weights)
        for yes in (question.accepted, answers.chance_of_yes(question))
    )
    return _share_table(names, observed, fitted)


def _bars(axes: Axes, table: pd.DataFrame, legend: Legend, inches: float) -> None:
    """Draw observed shares as bars and fitted shares as diamonds, on a panel that is `inches` wide."""
    positions = np.arange(len(table))
    legend[OBSERVED] = axes.bar(positions, table.observed, 0.7, color=PALE, label=OBSERVED)[0]
    (marks,) = axes.plot(positions, table.fitted, "D", color=PALETTE[0], ms=4.5, label=FITTED, clip_on=False)
    earlier = legend.get(FITTED, marks)
    legend[FITTED] = marks if earlier is marks or isinstance(earlier, tuple) else (earlier, marks)
    is_crowded = (max(map(text_width, table.index)) + 1) * len(table) > 15 * inches
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(positions, list(table.index), **slant)  # type: ignore[arg-type]
    axes.tick_params(axis="x", length=0)
    axes.set(xlim=(-0.6, len(table) - 0.4), ylim=(0, 1.08 * table.to_numpy().max()))
    plain_ticks(axes.yaxis, as_percent=True)


def _bin_edges(answers: FittedAnswers, values: Floats, limits: Floats, bins: int | None) -> Floats:
    """Return even bins that cover nearly all answers, and as much of the fitted tails as is visible."""
    start, stop = np.quantile(values, [_NEGLIGIBLE_SHARE, 1 - _NEGLIGIBLE_SHARE])
    if start == stop:
        start, stop = values.min(), values.max() + (np.ptp(values) == 0)
    extensions = np.linspace(0, (stop - start) / 2, 11)
    start -= extensions[
        np.count_nonzero(1 - answers.share_above(start - extensions[:-1]) > _NEGLIGIBLE_SHARE)
    ]
    stop += extensions[np.count_nonzero(answers.share_above(stop + extensions[:-1]) > _NEGLIGIBLE_SHARE)]
    start = max(start, limits[0])
    stop = min(stop, limits[1])
    if bins is not None or answers.is_log:
        return np.linspace(start, stop, (bins or _default_bins(len(values))) + 1)
    # Each bin is centred on a round amount, where answers heap, and so holds as many of them as the next.
    rounded = MaxNLocator(_default_bins(len(values)) + 10, steps=[1, 2, 5, 10]).tick_values(start, stop)
    half = (rounded[1] - rounded[0]) / 2
    return np.append(np.asarray(rounded) - half, rounded[-1] + half).round(12)


def _default_bins(count: int) -> int:
    return int(np.clip(1.5 * count**0.5, 10, 40))


def _histogram(axes: Axes, answers: FittedAnswers, limits: Floats, bins: int | None, legend: Legend) -> None:
    """Draw the exact amounts, with heaps darker, under the fitted share in a bin centred on each amount."""
    is_exact = answers.bounds[:, 0] == answers.bounds[:, 1]
    values = answers.bounds[is_exact, 0]
    weights = answers.weights[is_exact]
    even_edges = _bin_edges(answers, values, limits, bins)
    edges = np.unique(even_edges.clip(*limits))
    to_amount = np.exp if answers.is_log else np.asarray
    style: dict[str, Any] = {"width": np.diff(to_amount(edges)), "align": "edge", "ec": "white", "lw": 0.4}
    heights = np.histogram(values, edges, weights=weights)[0]
    legend[OBSERVED] = axes.bar(to_amount(edges[:-1]), heights, color=PALE, label=OBSERVED, **style)[0]

    by_amount = pd.Series(weights).groupby(values).agg(["sum", "size"])
    is_heap = (by_amount["sum"] >= _MIN_HEAP_SHARE * weights.sum()) & (by_amount["size"] >= 5)
    heaps = by_amount["sum"][is_heap]
    if len(heaps):
        heaped = np.histogram(heaps.index, edges, weights=heaps)[0]
        legend[HEAPED] = axes.bar(to_amount(edges[:-1]), heaped, color="#8792a2", label=HEAPED, **style)[0]
    labelled_bins: list[int] = []
    for amount in heaps.nlargest(_MAX_LABELLED_HEAPS).index:
        index = min(int(np.searchsorted(edges, amount, side="right")), len(heights)) - 1
        label = _amount_label(answers, amount)
        has_room = all(abs(index - other) > len(label) * len(heights) / 75 for other in labelled_bins)
        if edges[0] <= amount <= edges[-1] and has_room:
            labelled_bins.append(index)
            xy = float(to_amount(edges[index : index + 2].mean())), heights[index]
            axes.annotate(label, xy, (0, 2), textcoords="offset points", ha="center", size=7)

    step = (even_edges[1] - even_edges[0]) / _POINTS_PER_BIN
    grid = edges[0] + step * np.arange(round((edges[-1] - edges[0]) / step - 0.49) + 1)
    survival = answers.share_above(grid)
    centres = (grid[_POINTS_PER_BIN:] + grid[:-_POINTS_PER_BIN]) / 2
    fitted = survival[:-_POINTS_PER_BIN] - survival[_POINTS_PER_BIN:]
    (legend[FITTED],) = axes.plot(to_amount(centres), fitted, color=PALETTE[0], linewidth=1.6, label=FITTED)
    if outside := weights[(values < edges[0]) | (values > edges[-1])].sum():
        note = f"{number(100 * outside, 1)}% of answers lie beyond this axis"
        style = {"ha": "right", "va": "bottom", "size": 7, "style": "italic", "color": INK}
        axes.text(1, 1.01, note, transform=axes.transAxes, **style)
    axes.set_ylim(0, 1.1 * max(heights.max(), fitted.max(initial=0)))
    plain_ticks(axes.yaxis, as_percent=True)
    low, high = to_amount(edges[[0, -1]])
    _amount_axis(axes, low, high, answers.is_log)


def _amount_axis(axes: Axes, low: float, high: float, is_log: bool) -> None:
    """Set the scale and ticks of the horizontal axis. A wide log axis has as many ticks as have room."""
    axes.set_xscale("log" if is_log else "linear")
    axes.set_xlim(low, high)
    axes.xaxis.set_minor_locator(NullLocator())
    plain_ticks(axes.xaxis, max_intervals=7)
    if is_log and high > 10 * low:
        n_letters = np.log10(high / low) * max(len(number(high, 1)), 3)
        multiples = [(1, 2, 5), (1, 3), (1,)][np.digitize(n_letters, [14, 22])]
        axes.xaxis.set_major_locator(LogLocator(subs=multiples))
