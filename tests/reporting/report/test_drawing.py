"""Workers draw the same files as this process, and lose no warning or error."""

import os
import subprocess
import sys
import threading
import time
from functools import partial

import pytest
from odd_figures import blank, dying, refusing, signed, warning

import pwyw_stats as pw
from pwyw_stats.errors import MissingFontWarning
from pwyw_stats.reporting.figures.style import rendered
from pwyw_stats.reporting.report.contents import NamedFigure
from pwyw_stats.reporting.report.drawing import DrawingPool

UNGUARDED_SCRIPT = """
from matplotlib.figure import Figure
from pwyw_stats.reporting.report.contents import NamedFigure
from pwyw_stats.reporting.report.drawing import DrawingPool

print("ran")
with DrawingPool(1) as pool:
    print(*pool.finish([NamedFigure(name, "", Figure) for name in "abc"], ""))
"""


def begun_by_a_worker(pool, path, draw):
    figure = NamedFigure(path.name, "", partial(signed, path, draw))
    pool.begin([figure], "Synthetic")
    deadline = time.monotonic() + 300
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    return figure


def test_a_worker_draws_the_same_bytes_and_passes_its_warnings_on(fit, tmp_path):
    draw = partial(pw.coefficient_plot, fit)
    with DrawingPool(1) as pool:
        figures = [
            begun_by_a_worker(pool, tmp_path / "slopes", draw),
            begun_by_a_worker(pool, tmp_path / "warns", warning),
            NamedFigure("unpicklable", "", partial(lambda lock: draw(), threading.Lock())),
        ]
        with pytest.warns(pw.PwywWarning) as caught:
            files = pool.finish(figures, "Synthetic")
    assert list(files) == ["slopes", "warns", "unpicklable"]
    assert files["slopes"] == files["unpicklable"] == rendered(draw, "Synthetic")
    assert os.getpid() not in [int((tmp_path / name).read_text()) for name in ("slopes", "warns")]
    assert [each.category for each in caught] == [pw.PwywWarning, MissingFontWarning]


def test_an_error_in_a_worker_is_raised_here(tmp_path):
    with pytest.raises(pw.OptionError, match="Nothing to plot"), DrawingPool(1) as pool:
        pool.finish([begun_by_a_worker(pool, tmp_path / "refused", refusing)], "Synthetic")


def test_the_figures_of_a_worker_that_dies_are_drawn_here(tmp_path):
    with DrawingPool(1) as pool:
        first = begun_by_a_worker(pool, tmp_path / "first", partial(dying, os.getpid()))
        files = pool.finish([first, NamedFigure("second", "", blank)], "Synthetic")
    assert files["first"] == files["second"] == rendered(blank, "Synthetic")


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    result = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (result.stdout.splitlines(), result.stderr) == (["ran", "a b c"], "")
