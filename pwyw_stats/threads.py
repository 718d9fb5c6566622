"""Work shared among the processor's cores.

Only numpy, scipy and Arrow run in parallel, and only on long arrays. `np.dot` does, but `@` with a small
result does not.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Result = TypeVar("Result")
# Beyond this, threads mostly wait for memory and for the interpreter.
_MOST_THREADS = 4
# Work on fewer rows is over before another thread has woken up.
_FEWEST_ROWS = 50_000
# One task at a time has the cores. Any other, such as a part of that task, stays in its own thread.
_CORES = Lock()
# One task at a time changes the threads of BLAS, so that the user's setting is the one restored.
_BLAS_SETTING = Lock()


def in_threads(
    work: Callable[[Part], Result], parts: Sequence[Part], n_rows: float = math.inf
) -> list[Result]:
    """Return the result of the work on each part, in order, so that no sum depends on the threads.

    `n_rows` is the length of the sample that the work reads.
    """
    if len(parts) < 2 or n_rows < _FEWEST_ROWS or thread_count() == 1 or not _CORES.acquire(blocking=False):
        return [work(part) for part in parts]
    size = math.ceil(len(parts) / thread_count())
    first, *others = (map(work, parts[start : start + size]) for start in range(0, len(parts), size))
    tasks = []
    try:
        with single_threaded_blas():
            # The context holds numpy's rules for floating-point errors.
            tasks = [_pool(os.getpid()).submit(copy_context().run, list, share) for share in others]
            return [*first, *(result for task in tasks for result in task.result())]
    finally:
        wait(tasks)
        _CORES.release()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep each matrix product to one thread. Between products, the threads of BLAS spin and block ours."""
    if thread_count() == 1 or not _BLAS_SETTING.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _BLAS_SETTING.release()


@cache
def thread_count() -> int:
    """Return as many threads as matrix products may use, which OMP_NUM_THREADS and joblib can limit."""
    allowed = [library["num_threads"] for library in _blas().info()]
    return min(_MOST_THREADS, os.cpu_count() or 1, *allowed)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Return the threads of a process. A forked one does not inherit those of its parent."""
    return ThreadPoolExecutor(_MOST_THREADS - 1, f"pwyw-{process_id}")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
