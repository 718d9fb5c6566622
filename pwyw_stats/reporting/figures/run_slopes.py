"""The humans' slopes, with those of simulated respondents beside them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pwyw_stats.models.fit import Fit
from pwyw_stats.reporting.figures.intervals import forest_rows, limits, points
from pwyw_stats.reporting.figures.panels import panels
from pwyw_stats.reporting.figures.style import INK, series_style
from pwyw_stats.reporting.figures.text import row_inches, wrapped
from pwyw_stats.reporting.labels import term_label


def run_slopes_plot(human: Fit, runs: pd.DataFrame, labels: Mapping[str, str]) -> Figure:
    """Draw the humans' slopes with intervals, and a point for each of the `runs`, coloured by `series`."""
    keys = ["equation", "term"]
    tidy = human.tidy().query("term != 'Intercept'").set_index(keys)
    equations = [name for name in ("selection", "outcome") if name in tidy.index] or ["outcome"]
    terms = tidy.query("equation != 'error'").index.unique("term")
    names = [wrapped(term_label(term, labels), 32) for term in terms]
    series_names = runs.series.unique()
    row_height = max(0.18 + 0.06 * len(series_names), row_inches(names))
    size = 3 + 2.5 * len(equations), 0.9 + row_height * max(len(terms), 2)
    offsets = np.linspace(0, 0.36, len(series_names))
    with panels(len(equations), size, None, synthetic=False) as plot:
        for axes, equation in zip(plot.axes, equations, strict=True):
            slopes = tidy.query("equation == @equation")
            rows = terms.get_indexer(slopes.index.get_level_values("term"))
            simulated = runs.merge(slopes.index.to_frame(index=False), on=keys)
            forest_rows(axes, names, limits(slopes, [0, *simulated.estimate]))
            axes.tick_params(labelleft=axes is plot.axes[0])
            points(
                axes, rows - 0.25, slopes, 0, "Humans, with 95% confidence interval", plot.legend, colour=INK
            )
            for series, name in enumerate(series_names):
                colour, marker, _ = series_style(series)
                in_series = simulated[simulated.series == name]
                heights = terms.get_indexer(pd.Index(in_series.term)) + offsets[series]
                lines = axes.plot(in_series.estimate, heights, marker, color=colour, ms=2.6, alpha=0.75)
                plot.legend[name] = lines[0]
            response = term_label(getattr(human, equation).response, labels)
            axes.set_title(wrapped(f"{equation.capitalize()}: {response}", 36), y=1)
            axes.set_xlabel("Coefficient")
    return plot.figure
