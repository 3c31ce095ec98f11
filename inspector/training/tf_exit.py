"""Lets Python exit while a tf.data iterator is still reading ahead.

Python stops any thread that enters it during shutdown, and TensorFlow then waits for that thread
for ever. So shutdown refuses further calls, and waits until the process is at rest.

TensorFlow has no call that joins an iterator's threads, and no sign that the last has left for
Python, so rest is judged by CPU use. Dropping the open iterators at exit is no sure way either: it
stalls now and then while one is reading ahead.
"""

import atexit
import functools
import threading
import time
from collections.abc import Callable
from typing import Any

_PAUSE = 0.2  # seconds: long beside a time slice and short beside an exit
_MOST_PAUSES = 150  # in case a daemon thread never rests
_IDLE = 0.005  # CPU seconds in a pause; a later stage that is busy will ask for more batches

_running: list[None] = []  # a counter that needs no lock
_started = 0
_exiting = threading.Event()


def awaited_at_exit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, for TensorFlow's threads to call."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        global _started
        _started += 1
        if _exiting.is_set():
            raise StopIteration  # the one error that TensorFlow doesn't log
        _running.append(None)
        try:
            return function(*arguments)
        finally:
            _running.pop()

    return call


@atexit.register
def _wait() -> None:
    _exiting.set()
    for _ in range(_MOST_PAUSES if _started else 0):
        started, cpu = _started, time.process_time()
        time.sleep(_PAUSE)
        if not _running and _started == started and time.process_time() - cpu < _IDLE:
            break
    _exiting.clear()  # a later exit handler may still make a pass of its own
