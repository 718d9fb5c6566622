"""Figures of the likelihood and the estimates as functions of rho."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pwyw_stats.errors import OptionError
from pwyw_stats.inference.intervals import critical_value
from pwyw_stats.models.fit import Fit
from pwyw_stats.progress import working
from pwyw_stats.provenance import SYNTHETIC_NOTICE
from pwyw_stats.reporting.figures.intervals import ESTIMATE_COLUMNS
from pwyw_stats.reporting.figures.panels import Legend, panels
from pwyw_stats.reporting.figures.style import INK, MUTED, PALETTE, add_notice, house_style, panel_grid
from pwyw_stats.reporting.figures.text import plain_ticks, wrapped

_MAX_COLUMNS = 3


@working("Drawing")
def profile_plot(fit: Fit, *, ax: Axes | None = None) -> Figure:
    """Plot the profile log likelihood of rho, with every local maximum marked.

    The profile is the highest log likelihood at each value of rho. A filled point is the maximum that the fit
    reports. If the likelihood-ratio test is valid for the fit, a dashed line shows its critical value. The
    test rejects, at the 5% level, each rho at which the curve is below that line.

    Parameters
    ----------
    fit : Fit
        A selection model fitted by maximum likelihood, with a free rho.
    ax : matplotlib.axes.Axes, optional
        Your own axes to draw on.

    Returns
    -------
    matplotlib.figure.Figure
        A notebook displays the figure. Save it with ``savefig("profile.pdf")``.

    Examples
    --------
    >>> import numpy as np, pandas as pd, pwyw_stats as pw
    >>> rng = np.random.default_rng(0)  # synthetic answers
    >>> data = pd.DataFrame(rng.normal(size=(500, 3)), columns=["distance", "taste", "noise"])
    >>> data = data.assign(joins=data.taste > data.distance, paid=10 + data.taste + data.noise)
    >>> figure = pw.profile_plot(pw.heckman("joins ~ distance", "paid ~ 1", data, method="ml"))
    >>> figure.axes[0].get_xlabel()
    'ρ'
    """
    if not isinstance(fit, Fit):
        raise OptionError(f"profile_plot takes a model fitted by pwyw_stats, not a {type(fit).__name__}.")
    with panels(1, (4.8, 3.0), ax, fit.source.synthetic) as plot:
        _draw_profile(plot.axes[0], fit, plot.legend)
    return plot.figure


def sensitivity_plot(
    estimates: pd.DataFrame, titles: Mapping[str, str], ml: Fit | None, synthetic: bool
) -> Figure:
    """Draw each term in `titles` against rho, from `Sensitivity.tidy`, after the profile of `ml`."""
    n_panels = len(titles) + (ml is not None)
    n_columns = min(n_panels, _MAX_COLUMNS)
    n_rows = math.ceil(n_panels / n_columns)
    with house_style():
        figure = panel_grid(max(3.4 * n_columns, 4), 2.6 * n_rows + 0.8, wspace=0.35, hspace=0.42)
        grid = [figure.add_subplot(n_rows, n_columns, index + 1) for index in range(n_panels)]
        if ml is not None:
            _draw_profile(grid.pop(0), ml, {})
        for axes, (term, title) in zip(grid, titles.items(), strict=True):
            _draw_term(axes, estimates[estimates.term == term])
            _finish_panel(axes, wrapped(title, 36))
            if axes is grid[0]:
                figure.legend(loc="lower center", ncols=4 if n_columns > 1 else 2)
        return add_notice(figure, SYNTHETIC_NOTICE if synthetic else "")


def _draw_term(axes: Axes, rows: pd.DataFrame) -> None:
    """Draw a band for the fits that hold rho fixed, and a point for each of the other fits."""
    fixed = rows[rows.rho_is_held]
    axes.fill_between(fixed.rho, fixed.conf_low, fixed.conf_high, color=PALETTE[0], alpha=0.18, linewidth=0)
    axes.plot(fixed.rho, fixed.estimate, color=PALETTE[0], label="ρ held fixed, with 95% CI")
    others = rows.loc[~rows.rho_is_held, ["model", "rho", *ESTIMATE_COLUMNS]].to_numpy()
    for (model, rho, estimate, low, high), colour, marker in zip(others, PALETTE[1:], "so^", strict=False):
        # If the two-step rejects ML's rho, ML's estimate can lie outside its own confidence interval.
        axes.vlines(rho, low, high, color=colour, lw=1)
        axes.plot(rho, estimate, marker, color=colour, ms=4, label=model)


def _draw_profile(axes: Axes, fit: Fit, legend: Legend) -> None:
    profile = fit.profile()
    maxima = fit.maxima()
    axes.plot(profile.rho, profile.loglik, color=INK, linewidth=1.2)
    if (fit.inference.tests_rho_by_ratio or not fit.family.is_robust) and not fit.inference.reasons_for_doubt:
        cutoff = maxima.loglik[maxima.chosen].item() - critical_value(0.95) ** 2 / 2
        legend["Critical value of the LR test (5%)"] = axes.axhline(
            cutoff, color=MUTED, lw=0.8, linestyle="--"
        )
    for rho, loglik, is_reported in zip(maxima.rho, maxima.loglik, maxima.chosen, strict=True):
        label = "Reported maximum" if is_reported else "Other local maximum"
        face = PALETTE[0] if is_reported else "white"
        (legend[label],) = axes.plot(rho, loglik, "o", color=PALETTE[0], ms=5, mfc=face)
        inward = "right" if rho > 0 else "left"
        alignment = inward if abs(rho) > 0.8 else "center"
        text = f"{rho:z.2f}".replace("-", "−")
        axes.annotate(text, (rho, loglik), (0, 5), textcoords="offset points", ha=alignment)
    # The profile can fall by thousands near -1 and 1, so the axis shows only the maxima and rho = 0.
    highest = maxima.loglik.max()
    lowest = min(maxima.loglik.min(), np.interp(0, profile.rho, profile.loglik))
    depth = max(1.6 * (highest - lowest), 8)
    axes.set_ylim(highest - depth, highest + 0.14 * depth)
    _finish_panel(axes, "Profile log likelihood")


def _finish_panel(axes: Axes, title: str) -> None:
    axes.set(xlabel="ρ", xlim=(-1.05, 1.05))
    axes.set_title(title, loc="left", y=1)
    plain_ticks(axes.xaxis)
    plain_ticks(axes.yaxis)
