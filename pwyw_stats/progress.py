"""Progress on standard error, for work that turns out to take a while."""

import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from pwyw_stats.threads import single_threaded_blas

Step = TypeVar("Step")
_DELAY_SECONDS = 2.0
# What is being done, from the outermost work to the innermost.
_DOING: ContextVar[list[str]] = ContextVar("doing")


def progress(steps: Collection[Step], doing: str) -> Iterable[Step]:
    """Show a progress bar while the steps are iterated. Within other work, they are counted on its line."""
    if _DOING.get(None):
        return _counted(steps, doing)

    from tqdm import tqdm

    return tqdm(steps, desc=doing, delay=_DELAY_SECONDS, leave=False, mininterval=_refresh_seconds())


def _counted(steps: Collection[Step], doing: str) -> Iterator[Step]:
    for number, step in enumerate(steps, start=1):
        with working(f"{doing}, {number:,} of {len(steps):,}"):
            yield step


@contextmanager
def working(doing: str) -> Iterator[None]:
    """Show the seconds elapsed for long work that has no steps to count, and leave it the cores.

    Work within other work shares its line and its clock.
    """
    tasks = _DOING.get(None)
    if not tasks:
        with _clock(doing), single_threaded_blas():
            yield
        return
    tasks.append(doing)
    try:
        yield
    finally:
        tasks.pop()


@contextmanager
def _clock(doing: str) -> Iterator[None]:
    tasks = [doing]
    done = threading.Event()
    counter = threading.Thread(target=_count_seconds, args=(tasks, done), daemon=True)
    counter.start()
    token = _DOING.set(tasks)
    try:
        yield
    finally:
        _DOING.reset(token)
        done.set()
        counter.join()


def _count_seconds(tasks: list[str], done: threading.Event) -> None:
    start = time.monotonic()
    if done.wait(_DELAY_SECONDS):
        return
    from tqdm import tqdm

    with tqdm(bar_format="{desc}", leave=False) as line:
        while not done.is_set():
            line.set_description_str(f"{tasks[-1]}: {time.monotonic() - start:.0f} s")
            done.wait(_refresh_seconds())


def _refresh_seconds() -> float:
    # A log file gets a line now and then, not five a second.
    return 0.2 if sys.stderr.isatty() else 5
