"""Running a function over many files: in this thread on a fast disk, in many on a slow one.

Threads slow a local scan down, since its work holds the interpreter's lock. On a network disk the
work is waiting, and they hide it. So the files themselves decide.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

THREADS = 48
"""Enough to hide the 5 ms that a network disk may take to open a file."""
SLOW_SECONDS = 0.0003
"""A file is slow if the thread spends this long on it, and most of that waiting. It is
about ten times what a header takes on a local disk, and less than a network's delay."""

_BATCH_SECONDS = 0.05  # so that progress and Cancel feel prompt
_SLOW_BATCHES = 3  # in a row, so that one stall starts no threads
_FILES_PER_TASK = 8  # few enough to keep the threads' shares even


def map_files(function: Callable[[T], R], items: Sequence[T]) -> Generator[list[R], None, None]:
    """Yield `function` of each item, in order, in batches that take a fraction of a second."""
    done, size, slow = 0, 2, 0
    while done < len(items) and slow < _SLOW_BATCHES:
        wall, busy = time.perf_counter(), time.thread_time()
        batch = list(map(function, items[done : done + size]))
        wall, busy = time.perf_counter() - wall, time.thread_time() - busy
        done += len(batch)
        waited = wall - busy > max(SLOW_SECONDS * len(batch), 2 * busy)
        slow = slow + 1 if waited else 0
        size = 2 if waited else min(2 * size, 512) if wall < _BATCH_SECONDS else max(size // 2, 1)
        yield batch
    if done < len(items):
        yield from _threaded(function, items, done)


def _threaded(
    function: Callable[[T], R], items: Sequence[T], done: int
) -> Generator[list[R], None, None]:
    size = max(1, min(_FILES_PER_TASK, (len(items) - done) // THREADS))
    pool = ThreadPoolExecutor(THREADS, thread_name_prefix="padwise-scan")
    pending: deque[Future[list[R]]] = deque()
    try:
        for first in range(done, len(items), size):
            pending.append(pool.submit(list, map(function, items[first : first + size])))
            if len(pending) >= 4 * THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
