"""Figures that misbehave, in a module that another process can import."""

import os
import warnings

import pwyw_stats as pw
from pwyw_stats.reporting.figures.style import HouseFigure


def signed(path, draw):
    """Write down which process draws."""
    path.write_text(str(os.getpid()))
    return draw()


def blank():
    return HouseFigure((1, 1))


def warning():
    warnings.warn("Read with care.", pw.PwywWarning, stacklevel=1)
    figure = blank()
    figure.suptitle("\U0010fffd")
    return figure


def refusing():
    raise pw.OptionError("Nothing to plot.")


def dying(parent):
    return blank() if os.getpid() == parent else os._exit(1)
