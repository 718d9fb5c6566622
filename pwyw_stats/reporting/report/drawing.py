"""Figures drawn by other processes, while this one goes on with the report.

The workers are those of loky, because those of multiprocessing would run a user's script again.
"""

import gc
import signal
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, Self

from joblib.externals.loky import ProcessPoolExecutor

from pwyw_stats.progress import progress
from pwyw_stats.reporting.figures.style import rendered
from pwyw_stats.reporting.report.contents import NamedFigure, Part

# A worker ends after so long without a figure, as it must if this process is killed.
_IDLE_SECONDS = 60


class _Drawing(NamedTuple):
    files: dict[str, bytes]
    warned: list[tuple[str, type[Warning]]]


class DrawingPool:
    """Up to `n_workers` processes, which end with the `with` block. One halves the wait for 23 figures.

    This process draws every figure that no worker has begun, and every figure on which one fails. So an error
    is raised here, and the files are the same with any number of workers.
    """

    def __init__(self, n_workers: int = 0) -> None:
        self._offers: dict[NamedFigure, Future[_Drawing | None]] = {}
        # Each thread hands over one figure at a time, so that those that wait can still be taken back.
        self._threads = ThreadPoolExecutor(max(n_workers, 1))
        self._workers = None
        # The pool refuses zero workers, and some systems allow no other processes.
        with suppress(Exception):
            ignore_ctrl_c = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
            workers = ProcessPoolExecutor(n_workers, timeout=_IDLE_SECONDS, **ignore_ctrl_c)
            for _ in range(n_workers):
                workers.submit(_prepare)
            self._workers = workers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        if self._workers:
            self._workers.shutdown()

    def begin(self, parts: Iterable[Part], notice: str) -> None:
        """Offer the workers those of the parts that are figures, unless they were offered before."""
        for part in parts:
            if isinstance(part, NamedFigure) and part not in self._offers:
                self._offers[part] = self._threads.submit(self._by_a_worker, part, notice)

    def finish(self, figures: Sequence[NamedFigure], notice: str) -> dict[str, dict[str, bytes]]:
        """Return the files of each figure, by its name and their ending."""
        self.begin(figures, notice)
        files = {}
        # The workers take the figures from the front of the queue, and this process from the back.
        for figure, offer in progress(list(reversed(self._offers.items())), "Drawing figures"):
            drawing = None if offer.cancel() else offer.result()
            files[figure.name], warned = drawing or _drawn(figure, notice)
            for message, category in warned:
                warnings.warn(message, category, stacklevel=2)
        return {figure.name: files[figure.name] for figure in figures}

    def _by_a_worker(self, figure: NamedFigure, notice: str) -> _Drawing | None:
        if self._workers:
            with suppress(Exception):
                return _Drawing(*self._workers.submit(_drawn, figure, notice).result())
        return None


def _prepare() -> None:
    """Make a worker import this module early, and spare it from searching those objects for garbage."""
    gc.freeze()
    gc.set_threshold(50_000)


def _drawn(figure: NamedFigure, notice: str) -> _Drawing:
    with warnings.catch_warnings(record=True, action="always") as caught:
        files = rendered(figure.draw, notice)
    return _Drawing(files, [(str(each.message), each.category) for each in caught])
