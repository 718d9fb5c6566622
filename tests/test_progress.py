"""Slow work says that it is going on, and other work says nothing."""

import threading
import time
from contextlib import nullcontext

import pytest

import pwyw_stats as pw
from pwyw_stats import progress


def test_slow_work_shows_its_seconds_and_leaves_no_thread_when_it_fails(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    shown = ""

    def work():
        nonlocal shown
        with progress.working("Fitting"):
            for _ in range(3000):
                if "Fitting: " in (shown := shown + capsys.readouterr().err):
                    raise KeyboardInterrupt
                time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        work()
    assert not [thread for thread in threading.enumerate() if "_count_seconds" in thread.name]


def test_work_that_ends_in_time_shows_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 600)
    with progress.working("Fitting"):
        pass
    assert capsys.readouterr() == ("", "")


def test_inner_work_is_named_on_the_line_of_the_outer(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_refresh_seconds", lambda: 0.01)

    def shows(doing):
        for _ in range(3000):
            if f"{doing}: " in capsys.readouterr().err:
                return True
            time.sleep(0.01)
        return False

    with progress.working("Checking"):
        with progress.working("Fitting"):
            assert shows("Fitting")
            assert sum("_count_seconds" in thread.name for thread in threading.enumerate()) == 1
        for _ in progress.progress(["only"], "Scoring"):
            assert shows("Scoring, 1 of 1")
        assert shows("Checking")


def test_small_inputs_start_the_clock_too(monkeypatch):
    started = []
    monkeypatch.setattr(progress, "_clock", lambda doing: nullcontext(started.append(doing)))
    data = pw.synthetic_respondents()
    fit = pw.probit("I(M_Q2 == 2) ~ inc_mo", data)
    pw.table(fit)
    pw.describe(data, "inc_mo")
    pw.coefficient_plot(fit)
    assert {"Fitting", "Making the table", "Describing the data", "Drawing"} <= set(started)
