"""Work shared among the processor's cores.

Only numpy, scipy and Arrow run in parallel, and only on long arrays. `np.dot` does, but `@` with a small
result does not.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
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
_FEWEST_ROWS = 30_000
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
    try:
        with single_threaded_blas():
            return _shared(work, parts)
    finally:
        _CORES.release()


def _shared(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """Let this thread and the others take parts until none is left. Raise the error of the earliest part."""
    waiting = deque(enumerate(parts))
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def take_parts() -> None:
        with suppress(IndexError):
            while not errors:
                position, part = waiting.popleft()
                try:
                    results[position] = work(part)
                except Exception as error:
                    errors[position] = error

    pool = _pool(os.getpid())
    others = []
    # Once the main script has ended, a pool takes no more work.
    with suppress(RuntimeError):
        for _ in range(thread_count() - 1):
            # The context holds numpy's rules for floating-point errors.
            others.append(pool.submit(copy_context().run, take_parts))
    try:
        take_parts()
    finally:
        # After Ctrl-C, the others finish only the parts that they have begun.
        waiting.clear()
        wait(others)
    if errors:
        raise errors[min(errors)]
    return [results[position] for position in range(len(parts))]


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
