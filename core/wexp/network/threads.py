"""Work on several cores, with results that do not depend on how many there are.

Kernels release the GIL, so plain threads serve. Numba's own pools would kill a forked child, or
abort when two threads call in at once.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

# Work is counted in float32 multiply-adds. A core does some 4e10 of them a second.
_WORTH_A_THREAD = 6e6
LONGEST_CALL = 1e9


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


# joblib and cluster schedulers say through this variable how many cores are ours.
_allowed = os.environ.get("OMP_NUM_THREADS", "")
_threads = max(1, min(usable_cores(), int(_allowed))) if _allowed.isdecimal() else usable_cores()


def set_threads(count: int) -> None:
    """Use at most this many cores in this process."""
    global _threads
    _threads = max(1, count)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="wexp-kernel")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def cut(items: int, work: float, overhead: float = 0) -> list[slice]:
    """Blocks of `items` that are worth a thread each, and short enough to stop between.

    They depend on the work alone, so sums over them have the same order on any number of threads.
    """
    worth = work / (2 * max(_WORTH_A_THREAD, 10 * overhead))
    count = 1 if worth < 1 else 2 * math.ceil(math.sqrt(worth) / 4)
    count = max(1, min(items, max(count, math.ceil(work / max(LONGEST_CALL, 10 * overhead)))))
    return [slice(*ends) for ends in pairwise(items * k // count for k in range(count + 1))]


def spread(task: Callable[[slice], Result], blocks: Sequence[slice]) -> Iterator[Result]:
    """Yield `task(block)` in order, running one block on each core at a time."""
    done = 0
    while done < len(blocks):
        own, *others = blocks[done : done + _threads]
        futures = [_pool().submit(task, block) for block in others]
        yield task(own)
        for future in futures:
            yield future.result()
        done += 1 + len(others)


class _BlasLimit:
    """The limit is the whole process's, so the last of several trainings lifts it."""

    lock = threading.Lock()
    users = 0
    limiter: Any = None


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401 - it brings a BLAS of its own, and is slow to load

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS sums in an order that depends on its thread count, so hold that at one."""
    with _BlasLimit.lock:
        if _BlasLimit.users == 0:
            _BlasLimit.limiter = _blas_libraries().limit(limits=1, user_api="blas")
        _BlasLimit.users += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.users -= 1
            if _BlasLimit.users == 0:
                _BlasLimit.limiter.restore_original_limits()
