"""A thread pool for kernels and small networks. Each thread claims work until none is left."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

ROWS_PER_THREAD = 32  # fewer scenes are done before another thread has woken

_row_threads = ContextVar("row_threads", default=1)


@intrinsic
def _claim(_: Any, counter: Any, rows: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(counter)(context, builder, arguments[0])
        return builder.atomic_rmw("add", array.data, arguments[1], "monotonic")

    return types.int64(counter, types.int64), generate


# In a kernel, `claim(counter, rows)` gives the first of so many rows that no other thread has.
claim: Callable[[Any, int], int] = _claim  # type: ignore[assignment]


def share_out(kernel: Callable[..., None], given: Sequence[Any], scratch: Sequence[Any]) -> None:
    """Run a kernel or a function around one on several threads, which `claim` its rows.

    Each thread calls `kernel(*given, own, counter)` with its `own` entry of `scratch`.
    """
    counter = np.zeros(1, np.int64)
    on_threads([partial(kernel, *given, own, counter) for own in scratch])


@contextmanager
def sharing_rows(threads: int) -> Iterator[None]:
    """A context in which `over_rows` may use so many threads."""
    token = _row_threads.set(threads)
    try:
        yield
    finally:
        _row_threads.reset(token)


def over_rows(work: Callable[[slice], None], rows: int, weight: int = 1) -> None:
    """Call `work` on slices that cover the rows. Inside `sharing_rows`, threads share them.

    Each row is as much work as `weight` usual ones.
    """
    if (parts := min(_row_threads.get(), 1 + rows * weight // ROWS_PER_THREAD, rows)) <= 1:
        work(slice(0, rows))  # a single env would feel the microseconds of the general way
    else:
        bounds = [rows * n // parts for n in range(parts + 1)]
        on_threads([partial(work, slice(*part)) for part in pairwise(bounds)])


def on_threads(calls: Sequence[Callable[[], Any]], threads: int | None = None) -> list[Any]:
    """Each call's result, in order. This thread is one of the `threads`, by default one a call.

    Each takes the next call that is waiting, so none waits for a thread that is slow to wake.
    """
    results: list[Any] = [None] * len(calls)
    waiting = iter(range(len(calls)))

    def work() -> None:
        for index in waiting:
            results[index] = calls[index]()

    helpers = [_pool(os.getpid()).submit(work) for _ in calls[1:threads]]
    try:
        work()
    finally:
        failures = [helper.exception() for helper in helpers if not helper.cancel()]
    for failure in filter(None, failures):
        raise failure
    return results


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """The thread pool. There is one for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), "hrl")
