"""Figures of human and simulated amounts."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.reporting.figures.inscriptions import Inscriptions
from pwyw_stats.reporting.figures.style import INK, MUTED, new_figure, panel_grid
from pwyw_stats.reporting.figures.text import label_inches, line_count, number, wrapped

_MAX_EDGES = 10
_MAX_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class PriceBands:
    """Bands of amounts that each start at a round price. An extra, last band holds missing amounts."""

    edges: Floats

    @classmethod
    def covering(cls, amounts: Floats) -> "PriceBands":
        """Choose the finest round bands that span the 2nd to the 99th percentile."""
        positive = amounts[amounts > 0]
        low, high = np.quantile(positive, [0.02, 0.99]) if positive.size else (1, 1)
        decades = 10.0 ** np.arange(np.floor(np.log10(low)) - 1, np.ceil(np.log10(high)) + 1)
        for steps in ((1, 1.5, 2, 3, 4, 5, 6, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 3, 5), (1, 2, 5), (1,)):
            edges = np.outer(decades, steps).ravel().round(10)
            first, last = np.searchsorted(edges, [low, high], side="right")
            edges = edges[first - 1 : last]
            if len(edges) <= _MAX_EDGES:
                break
        return cls(edges)

    @property
    def labels(self) -> list[str]:
        return [*self.ranges(number), "none"]

    def ranges(self, write: Callable[[float], str]) -> list[str]:
        """Label each band of amounts by its range, which includes its lower end only."""
        edges = list(map(write, self.edges))
        return [f"<{edges[0]}", *(f"{low}–{high}" for low, high in pairwise(edges)), f"{edges[-1]}+"]

    def of(self, amounts: Floats) -> Integers:
        """Return the index of each amount's band."""
        # A round price that comes back from its log can be a rounding error too low.
        indices = np.searchsorted(self.edges, amounts * (1 + 1e-12), side="right")
        return np.where(np.isnan(amounts), len(self.edges) + 1, indices)

    def crossed(self, human: Floats, simulated: Floats) -> Floats:
        """Count people by the band of their human amount (rows) and simulated amount (columns)."""
        size = len(self.labels)
        answered = ~np.isnan(human)
        cells = self.of(human[answered]) * size + self.of(simulated[answered])
        return np.bincount(cells, minlength=size * size).reshape(size, size)[:-1].astype(float)

    def percentages(self, amounts: Floats) -> Floats:
        counts = np.bincount(self.of(amounts), minlength=len(self.labels))[:-1]
        return np.asarray(100 * counts / max(counts.sum(), 1))


def heatmaps(tables: Mapping[str, tuple[PriceBands, Floats]], n_columns: int, unit: str) -> Figure:
    """Draw each table of `PriceBands.crossed` as a heat map under its title."""
    n_columns = min(n_columns, _MAX_COLUMNS)
    n_rows = math.ceil(len(tables) / n_columns)
    titles = {title: wrapped(title, 34) for title in tables}
    # The grid has room for titles of two lines.
    extra = 0.17 * max(line_count(titles.values()) - 2, 0)
    height = (3.4 + extra) * n_rows + 0.8
    figure = panel_grid(3.4 * n_columns + 1, height, wspace=0.45, hspace=0.62 + extra / 2)
    figure.subplots_adjust(top=figure.subplotpars.top - extra / height)
    for index, (title, (bands, counts)) in enumerate(tables.items(), start=1):
        axes = figure.add_subplot(n_rows, n_columns, index)
        _heatmap(axes, counts, max(counts.max(), 1))
        diagonal = np.arange(len(counts) + 1) - 0.5
        for steps in ("steps-pre", "steps-post"):
            axes.plot(diagonal, diagonal, drawstyle=steps, color=MUTED, linewidth=0.6, clip_on=False)
        columns = [(column, -0.5, label) for column, label in enumerate(bands.labels)]
        rows = [(-0.5, row, label) for row, label in enumerate(bands.labels[:-1])]
        axes.add_artist(Inscriptions(columns, 7, side="below"))
        axes.add_artist(Inscriptions(rows, 7, side="left"))
        axes.set_axis_off()
        axes.set_title(titles[title], y=1)
    figure.supxlabel(f"Simulated amount{unit}", size=8.5)
    figure.supylabel(f"Human amount{unit}", size=8.5)
    return figure


def _heatmap(axes: Axes, values: Floats, maximum: float) -> None:
    """Shade each cell by its value, and write the value in it unless it rounds to zero."""
    y_edges, x_edges = (np.arange(size + 1) - 0.5 for size in values.shape)
    axes.pcolormesh(x_edges, y_edges, values, cmap="Blues", norm=PowerNorm(0.6, 0, maximum))
    is_dark = values > 0.45 * maximum
    for colour, cells in (("white", is_dark), (INK, ~is_dark & (values >= 0.5))):
        labels = [(column, row, f"{values[row, column]:.0f}") for row, column in np.argwhere(cells).tolist()]
        axes.add_artist(Inscriptions(labels, 6.5, colour))


def distributions(bands: PriceBands, amounts: Mapping[str, Floats], title: str, unit: str) -> Figure:
    """Draw a row of percentages for each source of amounts, with a rule under the first."""
    percentages = np.array([bands.percentages(values) for values in amounts.values()])
    names = [f"{name} (n = {np.count_nonzero(~np.isnan(values)):,})" for name, values in amounts.items()]
    figure = new_figure(max(8.5, 5 + label_inches(names)), 1.35 + 0.22 * len(amounts))
    axes = figure.add_subplot()
    _heatmap(axes, percentages, 100)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    axes.axhline(0.5, color=INK, linewidth=1)
    labels = [label.replace("–", "–\n") for label in bands.labels[:-1]]
    axes.set_xticks(range(len(labels)), labels, size=7.5)
    axes.set_yticks(range(len(amounts)), names, size=7.5)
    axes.set_title(title, y=1)
    axes.set_xlabel(f"Amount{unit}. A band such as 5–6 means at least 5 and less than 6.")
    return figure
