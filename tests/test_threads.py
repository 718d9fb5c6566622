import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import OUTCOME, SELECTION, visitors

import pwyw_stats as pw
from pwyw_stats import threads


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 3)


def test_parts_run_together_and_come_back_in_order():
    all_started = threading.Barrier(3, timeout=30)

    def square(number):
        all_started.wait()
        return number**2

    assert threads.in_threads(square, [3, 1, 2]) == [9, 1, 4]


def test_the_callers_rules_for_floating_point_errors_hold():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        threads.in_threads(np.log, [np.ones(3), np.zeros(3)])


def test_the_error_is_that_of_the_earliest_part():
    second_has_failed = threading.Event()

    def fail(position):
        if position:
            second_has_failed.set()
        second_has_failed.wait(30)
        raise IndexError(f"part {position}")

    with pytest.raises(IndexError, match="part 0"):
        threads.in_threads(fail, range(5))


def test_shared_work_starts_no_threads_of_its_own():
    def threads_used(_):
        return {threading.get_ident(), *threads.in_threads(lambda _: threading.get_ident(), range(4))}

    assert [len(used) for used in threads.in_threads(threads_used, range(3))] == [1, 1, 1]


@pytest.mark.filterwarnings("ignore::pwyw_stats.PwywWarning")
@pytest.mark.parametrize("options", [{}, {"method": "ml", "cluster": "town"}])
def test_a_long_fit_is_the_same_in_one_thread_and_in_three(monkeypatch, options):
    data = visitors(90_000).assign(town=np.arange(90_000) % 8)
    shared = pw.heckman(SELECTION, f"{OUTCOME} + bs(age, df=4) - age", data, **options).tidy()
    monkeypatch.setattr(threads, "thread_count", lambda: 1)
    alone = pw.heckman(SELECTION, f"{OUTCOME} + bs(age, df=4) - age", data, **options).tidy()
    pd.testing.assert_frame_equal(shared, alone, rtol=1e-9, atol=0)


def test_the_caller_does_all_the_work_once_the_pool_is_shut_down(monkeypatch):
    pool = ThreadPoolExecutor()
    pool.shutdown()
    monkeypatch.setattr(threads, "_pool", lambda _: pool)
    assert threads.in_threads(abs, [-1, -2, -3]) == [1, 2, 3]
