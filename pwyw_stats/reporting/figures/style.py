"""The look of every figure, and its files."""

import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.style
from matplotlib import font_manager
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.typing import LineStyleType
from PIL import Image

from pwyw_stats.errors import MissingFontWarning

INK = "#1c2430"
MUTED = "#8a93a0"
PALE = "#c3cad4"
PALE_GREEN = "#bfe3d3"
FAINT = "#f1f3f6"
AMBER = "#9a6700"
# Okabe and Ito's colours, which stay distinct under colour blindness.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "osD^vPX"
_DASHES: tuple[LineStyleType, ...] = (
    "-",
    (0, (4, 1.5)),
    (0, (1, 1.2)),
    (0, (5, 1.2, 1, 1.2)),
    (0, (8, 2)),
    (0, (3, 1, 1, 1, 1, 1)),
    (0, (2, 2.5)),
)
NOTICE_INCHES = 0.2
_NOTICE = "notice"
# In square inches.
_SMALL_AREA = 30
_KOREAN_FONT_FILE = (
    r"malgun\.|applesdgothic|applegothic|nanumgothic\.|notosans(cjk|kr)[-\w]*regular|undotum\."
)


class HouseFigure(Figure):
    """A figure that keeps the house style wherever it is drawn, and shows itself in a notebook."""

    def draw(self, renderer: RendererBase) -> None:
        with matplotlib.rc_context(_settings()):
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context(_settings()), _one_font_warning():
            super().savefig(*args, **kwargs)

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window. Nothing else imports pyplot."""
        from matplotlib import pyplot

        if self.canvas.manager is None:
            pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=200)
        return buffer.getvalue(), {"width": round(100 * self.get_figwidth())}


@contextmanager
def house_style() -> Iterator[None]:
    """Replace the user's matplotlib theme by the house style, and restore it afterwards."""
    with matplotlib.style.context(["default", _settings()]):
        yield


def series_style(index: int) -> tuple[str, str, LineStyleType]:
    """Return the colour, marker and dashes of a series. Each alone tells it from its neighbours."""
    return PALETTE[index % len(PALETTE)], _MARKERS[index % len(_MARKERS)], _DASHES[index % len(_DASHES)]


def new_figure(width: float, height: float) -> HouseFigure:
    return HouseFigure((width, height), layout="constrained")


def panel_grid(width: float, height: float, wspace: float, hspace: float) -> Figure:
    """Return a figure with fixed margins, for a grid of panels of equal size."""
    figure = HouseFigure((width, height))
    figure.subplots_adjust(1.3 / width, 1.25 / height, 1 - 0.1 / width, 1 - 0.6 / height, wspace, hspace)
    return figure


def add_notice(figure: Figure, notice: str) -> Figure:
    """Write the notice in a strip at the top of a figure, where a user's title cannot replace it."""
    if not notice:
        return figure
    for earlier in [text for text in figure.texts if text.get_gid() == _NOTICE]:
        earlier.remove()
    height = figure.get_figheight()
    figure.text(0.995, 1 - 0.04 / height, notice, ha="right", va="top", size=7.5, color=AMBER, gid=_NOTICE)
    engine = figure.get_layout_engine()
    if isinstance(engine, ConstrainedLayoutEngine):
        engine.set(rect=(0, 0, 1, 1 - NOTICE_INCHES / height))
    return figure


def rendered(draw: Callable[[], Figure], notice: str) -> dict[str, bytes]:
    """Return the figure as PNG and PDF, by file ending. The same figure gives the same bytes."""
    png = io.BytesIO()
    pdf = io.BytesIO()
    with house_style(), _one_font_warning():
        figure = add_notice(draw(), notice)
        # A small figure can afford the pixels of a sharp screen.
        dpi = 200 if figure.get_figwidth() * figure.get_figheight() < _SMALL_AREA else 140
        figure.set_dpi(dpi)
        canvas = FigureCanvasAgg(figure)
        # The layout is fixed once, so that the two files show the same picture.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        pixels, size = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
        # Without its unused transparency, the picture is smaller and quicker to compress.
        Image.frombytes("RGB", size, pixels, "raw", "RGBX").save(png, "png", dpi=(dpi, dpi))
        figure.savefig(pdf, format="pdf", dpi=dpi, metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


@contextmanager
def _one_font_warning() -> Iterator[None]:
    """Give one warning about missing characters, in place of matplotlib's warning for each."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    missing = "A figure has characters that no installed font can draw. For Korean, install Nanum Gothic."
    messages = [
        (missing, MissingFontWarning)
        if "missing from font" in str(each.message)
        else (str(each.message), each.category)
        for each in caught
    ]
    for message, category in dict.fromkeys(messages):
        warnings.warn(message, category, stacklevel=4)


@cache
def _settings() -> dict[Any, Any]:
    # Embedding a Korean font in a PDF logs each editor's table that is left out.
    logging.getLogger("fontTools.subset").setLevel(logging.ERROR)
    return {
        "font.family": ["DejaVu Sans", *korean_font()],
        "font.size": 8.5,
        "axes.titlesize": 9.5,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": MUTED,
        "axes.linewidth": 0.7,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
        **dict.fromkeys(("xtick.color", "ytick.color"), MUTED),
        **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), 8),
        "legend.frameon": False,
        # A label with two dollar signs is not mathematics.
        "text.parse_math": False,
        "text.usetex": False,
        # Hinting changes a label's width with the resolution, so one layout would not fit every file.
        "text.hinting": "no_hinting",
        # Journals refuse Type 3 fonts.
        "pdf.fonttype": 42,
        "ps.fonttype": 42,
        "savefig.dpi": 300,
    }


@cache
def korean_font() -> list[str]:
    """Return the name of an installed Korean font in a list, which is empty if there is none."""
    # matplotlib's own list is a cache, which misses a font installed since.
    for path in sorted(font_manager.findSystemFonts()):
        if re.match(_KOREAN_FONT_FILE, Path(path).name.lower()):
            font_manager.fontManager.addfont(path)
            return [font_manager.FontProperties(fname=path).get_name()]
    return []
