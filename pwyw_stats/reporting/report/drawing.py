"""Figures drawn by other processes, while this one goes on with the report.

The workers are plain subprocesses. Those of multiprocessing would run a user's script again, and joblib can
neither run a single worker beside its caller nor give back a task that no worker has begun.
"""

import gc
import pickle
import subprocess
import sys
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, NamedTuple, Self, cast

from pwyw_stats.progress import progress
from pwyw_stats.reporting.figures.style import rendered
from pwyw_stats.reporting.report.contents import NamedFigure, Part

# A worker leaves Ctrl-C to its parent, and imports from the same places.
_PROGRAM = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[1:]
from {__name__} import serve
serve()
"""
# A pipe that holds a whole figure is read in one step, without a wait for the interpreter between steps.
_PIPE_BYTES = 2**20


class _Drawing(NamedTuple):
    files: dict[str, bytes]
    warned: list[tuple[str, type[Warning]]]


class DrawingPool:
    """Up to `n_workers` processes, which end with the `with` block. One halves the wait for 23 figures.

    This process draws every figure that no worker has begun, and every figure on which one fails. So an error
    is raised here, and the files are the same with any number of workers.
    """

    def __init__(self, n_workers: int = 0) -> None:
        self._replies: dict[NamedFigure, Future[_Drawing | None] | None] = {}
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        self._threads = ThreadPoolExecutor(max(n_workers, 1))
        self._workers: list[subprocess.Popen[bytes]] = []
        # In a frozen program, the executable is not Python.
        if sys.executable and not hasattr(sys, "frozen"):
            with suppress(OSError):
                for _ in range(n_workers):
                    self._hire()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.communicate()

    def begin(self, parts: Iterable[Part], notice: str) -> None:
        """Offer the workers those of the parts that are figures, unless they were offered before."""
        for part in parts:
            if isinstance(part, NamedFigure) and part not in self._replies:
                self._replies[part] = self._offered(part, notice)

    def finish(self, figures: Sequence[NamedFigure], notice: str) -> dict[str, dict[str, bytes]]:
        """Return the files of each figure, by its name and their ending."""
        self.begin(figures, notice)
        files = {}
        # The workers take the figures from the front of the queue, and this process from the back.
        for figure in progress(list(reversed(self._replies)), "Drawing figures"):
            offer = self._replies[figure]
            reply = None if offer is None or offer.cancel() else offer.result()
            if reply is None:
                files[figure.name] = rendered(figure.draw, notice)
                continue
            files[figure.name] = reply.files
            for message, category in reply.warned:
                warnings.warn(message, category, stacklevel=2)
        return {figure.name: files[figure.name] for figure in figures}

    def _hire(self) -> None:
        command = [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)]
        worker = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pipesize=_PIPE_BYTES
        )
        self._workers.append(worker)
        self._idle.put(worker)

    def _offered(self, figure: NamedFigure, notice: str) -> Future[_Drawing | None] | None:
        if self._workers:
            with suppress(pickle.PicklingError, AttributeError, TypeError):
                return self._threads.submit(self._ask, pickle.dumps((figure.draw, notice)))
        return None

    def _ask(self, request: bytes) -> _Drawing | None:
        worker = self._idle.get()
        try:
            _send(request, cast(IO[bytes], worker.stdin))
            return _Drawing(*pickle.load(cast(IO[bytes], worker.stdout)))
        except Exception:
            worker.kill()
            return None
        finally:
            self._idle.put(worker)


def serve() -> None:
    """Draw the figures that arrive on standard input, until it ends or one of them fails."""
    # As in the command, searching the many imported objects for garbage would only cost time.
    gc.set_threshold(50_000)
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(Exception):
        while True:
            draw, notice = pickle.load(sys.stdin.buffer)
            with warnings.catch_warnings(record=True, action="always") as caught:
                files = rendered(draw, notice)
            warned = [(str(each.message), each.category) for each in caught]
            _send(pickle.dumps((files, warned)), replies)


def _send(message: bytes, pipe: IO[bytes]) -> None:
    pipe.write(message)
    pipe.flush()
