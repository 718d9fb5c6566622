"""Many short labels as one artist."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath, text_to_path
from matplotlib.transforms import Affine2D, IdentityTransform

from pwyw_stats.reporting.figures.style import INK

# In ems.
_DIGIT_HEIGHT = 0.73
# In points, as between an axis and the label of a tick.
_GAP = 3.5


class Inscriptions(Artist):
    """Labels of one line of digits or Latin letters, each given as x, y and its text.

    They are centred on their points, or stand to the left of them, or below them and turned upright.
    With a `Text` for each, the labels of ten pages of heat maps take nearly three times as long.
    """

    zorder = 3

    def __init__(
        self,
        labels: Iterable[tuple[float, float, str]],
        size: float,
        colour: str = INK,
        side: Literal["centre", "left", "below"] = "centre",
    ) -> None:
        super().__init__()
        self.set_in_layout(False)
        self.size = size
        self.colour = colour
        self.side = side
        self.points: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for x, y, text in labels:
            self.points[text].append((x, y))

    def draw(self, renderer: RendererBase) -> None:
        font = _font(self.size)
        angle = 90 if self.side == "below" else 0
        to_pixels = Affine2D().scale(np.asarray(renderer.points_to_pixels(1)).item()).rotate_deg(angle)
        pen = renderer.new_gc()
        pen.set_foreground(self.colour)
        pen.set_linewidth(0)
        pen.set_snap(False)
        for text, points in self.points.items():
            outline, width = _outline(text, self.size)
            start = -width / 2 if self.side == "centre" else -width - _GAP
            offset = to_pixels.transform((start, -_DIGIT_HEIGHT * self.size / 2))
            origins = self.get_transform().transform(np.array(points)) + offset
            if isinstance(renderer, RendererAgg):
                # Stamping copies of one outline is over twice as fast as text, which a PDF needs.
                places = Path(origins)
                renderer.draw_markers(
                    pen, outline, to_pixels, places, IdentityTransform(), to_rgba(self.colour)
                )
                continue
            if renderer.flipy():
                origins[:, 1] = renderer.get_canvas_width_height()[1] - origins[:, 1]
            for x, y in origins.tolist():
                renderer.draw_text(pen, x, y, text, font, angle)
        pen.restore()


def _font(size: float) -> FontProperties:
    return FontProperties(family=["DejaVu Sans"], size=size)


@lru_cache(maxsize=4096)
def _outline(text: str, size: float) -> tuple[Path, float]:
    """Return the outline of a text and its width, in points."""
    width, _, _ = text_to_path.get_text_width_height_descent(text, _font(size), ismath=False)
    return TextPath((0, 0), text, prop=_font(size)), width
