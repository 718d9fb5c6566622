"""Work shared among the processor's cores.

Only numpy, scipy and Arrow run in parallel, and only on long arrays. `np.dot` does, but `@` with a small
result does not.
"""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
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


def in_threads(
    work: Callable[[Part], Result], parts: Sequence[Part], n_rows: float = math.inf
) -> list[Result]:
    """Return the result of the work on each part, in order, so that no sum depends on the threads.

    `n_rows` is the length of the sample that the work reads.
    """
    if len(parts) < 2 or n_rows < _FEWEST_ROWS or thread_count() == 1 or not _CORES.acquire(blocking=False):
        return [work(part) for part in parts]
    # The context holds numpy's rules for floating-point errors.
    context = copy_context()
    try:
        with _blas().limit(limits=1), ThreadPoolExecutor(thread_count()) as pool:
            return list(pool.map(lambda part: context.copy().run(work, part), parts))
    finally:
        _CORES.release()


@cache
def thread_count() -> int:
    """Return as many threads as matrix products may use, which OMP_NUM_THREADS and joblib can limit."""
    allowed = [library["num_threads"] for library in _blas().info()]
    return min(_MOST_THREADS, os.cpu_count() or 1, *allowed)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
