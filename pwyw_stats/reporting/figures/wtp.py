"""Human and simulated demand, with the price that a seller would choose from each."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pwyw_stats.agreement.pricing.wtp import WtpAgreement
from pwyw_stats.errors import OptionError
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.messages import require_kind
from pwyw_stats.progress import working
from pwyw_stats.reporting.figures.panels import PAGE_WIDTH, UserAxes, named, panels
from pwyw_stats.reporting.figures.style import INK, series_style
from pwyw_stats.reporting.figures.text import plain_ticks
from pwyw_stats.reporting.tables.numbers import price

# The axis ends where fewer than this share of the humans would buy, unless a chosen price lies beyond.
_SMALLEST_SHARE = 0.03


@working("Drawing")
def wtp_plot(
    results: WtpAgreement | Mapping[str, WtpAgreement], *, xlabel: str = "Price", ax: UserAxes = None
) -> Figure:
    """Plot human and simulated demand, and the revenue that each side's best price earns from the humans.

    Parameters
    ----------
    results : WtpAgreement, or a dict of them by name
        The results of `wtp_agreement`. They must have the same humans and the same cost.
    xlabel : str, default "Price"
        The label of the horizontal axes.
    ax : list of two matplotlib Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> import pwyw_stats as pw
    >>> human = np.random.default_rng(0).lognormal(3, 0.5, 500).round()  # synthetic
    >>> figure = pw.wtp_plot(pw.wtp_agreement(human, 2 * human, paired=True))
    >>> len(figure.axes)
    2
    """
    by_name = named(results, "result")
    for result in by_name.values():
        require_kind("Each result", result, WtpAgreement, "what wtp_agreement returns")
    first = next(iter(by_name.values()))
    if any(
        each.cost != first.cost or each.human_market.n != first.human_market.n for each in by_name.values()
    ):
        raise OptionError("The results have different humans or costs. Plot each by itself.")
    humans = _curve(first, "human")
    chosen = [first.human_price, *(each.simulated_price for each in by_name.values())]
    end = np.nanmax([humans.price[humans.share >= _SMALLEST_SHARE].max(), *np.multiply(chosen, 1.25), 1e-9])

    with panels(2, (PAGE_WIDTH, 2.8), ax, any(each.synthetic for each in by_name.values())) as plot:
        demand, revenue = plot.axes
        prices, shares = _line(first, "human", end)
        (line,) = demand.plot(prices, shares, color=INK, linewidth=1.4)
        revenue.plot(prices, (prices - first.cost) * shares, color=INK, linewidth=1.4)
        plot.legend[_label("Humans", first.human_price)] = line
        marks = [(first.human_price, INK, "o")]
        for index, (name, result) in enumerate(by_name.items()):
            colour, _, _ = series_style(index)
            _, marker, dashes = series_style(index + 1)
            (line,) = demand.plot(*_line(result, "simulated", end), color=colour, linestyle=dashes)
            plot.legend[_label(name or "Simulated", result.simulated_price)] = line
            marks.append((result.simulated_price, colour, marker))
        for chosen_price, colour, marker in marks:
            curve = first.human_market.demand
            earned = curve.profit(curve.shares, np.array([chosen_price]), first.cost)
            revenue.plot(chosen_price, earned, marker, color=colour, mfc="none", mew=1.3, clip_on=False)
            for axes in plot.axes:
                axes.axvline(chosen_price, color=colour, linewidth=0.7, alpha=0.6)
        demand.set(title="Share who would buy", ylim=(0, 1.02))
        revenue.set(
            title=f"{'Profit' if first.cost else 'Revenue'} per person among the humans", ylim=(0, None)
        )
        for axes in plot.axes:
            axes.set(xlabel=xlabel, xlim=(0, end))
            plain_ticks(axes.xaxis)
            plain_ticks(axes.yaxis, axes is demand)
    return plot.figure


def _curve(result: WtpAgreement, source: str) -> pd.DataFrame:
    curves = result.demand()
    return curves[curves.source == source]


def _line(result: WtpAgreement, source: str, end: float) -> tuple[Floats, Floats]:
    """Return the points of a curve. Amounts give steps, and bids give straight lines."""
    side = result.human_market if source == "human" else result.simulated_market
    prices = side.demand.prices
    if side.asked:
        return prices, side.demand.shares[0]
    corners = np.concatenate([[0], prices.repeat(2), [max(end, prices[-1])]])
    return corners, np.append(side.demand.shares[0], 0).repeat(2)


def _label(name: str, chosen: float) -> str:
    return f"{name} ({'no profitable price' if np.isnan(chosen) else f'best price {price(chosen)}'})"
