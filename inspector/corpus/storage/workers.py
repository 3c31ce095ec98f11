"""One function over many chunks of work: on this machine's cores, or on a Ray cluster."""

from __future__ import annotations

import logging
import os
import pickle
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ..problems import CorpusError

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

RETRIES = 3
"""How often a chunk is run again after its worker dies. It is Ray's own default."""

CONNECT_SECONDS = 5.0  # a head that is up answers in far less

_AHEAD = 2  # chunks in flight for each worker
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
_START_ONE = "Start one with `ray start --head`, or give no address, to work on this machine."


def map_chunks(
    function: Callable[[Chunk], Result],
    chunks: Iterable[Chunk],
    *,
    ray: str | None = None,
    workers: int | None = None,
) -> Iterator[Result]:
    """`function(chunk)` for each chunk, in order.

    Chunks are drawn only a few ahead of the results taken, so memory stays flat. A chunk whose
    worker dies is run again, so `function` must be safe to repeat. What it raises is raised here,
    and closing the iterator stops the work. The caller's script needs no `__main__` guard.

    Args:
        ray: a cluster's address (`host:port`, `ray://host:port` or `auto`), or None for this
            machine.
        workers: how many chunks run at once; by default, one for each core. Locally, one worker
            or one chunk runs in the calling process.

    Raises:
        CorpusError: if Ray is missing or can't be reached, or workers keep dying.
    """
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be 1 or more, not {workers}")
    if ray is not None:
        return _on_ray(function, iter(chunks), ray, workers)
    return _on_this_machine(function, iter(chunks), workers)


def _on_this_machine(
    function: Callable[[Chunk], Result], chunks: Iterator[Chunk], workers: int | None
) -> Iterator[Result]:
    import multiprocessing

    import loky

    if multiprocessing.current_process().daemon:  # a DataLoader worker may have no children
        workers = 1
    waiting = deque(islice(chunks, workers or loky.cpu_count()))
    workers = len(waiting)
    if workers < 2:
        yield from map(function, chain(waiting, chunks))
        return
    deaths = 0
    while waiting:
        pool = loky.ProcessPoolExecutor(
            workers, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        futures: deque[Any] = deque()
        try:
            while True:
                waiting.extend(islice(chunks, _AHEAD * workers - len(waiting)))
                if not waiting:
                    break
                for chunk in list(waiting)[len(futures) :]:
                    futures.append(pool.submit(function, chunk))
                result = futures.popleft().result()
                waiting.popleft()
                deaths = 0
                yield result
        except loky.process_executor.TerminatedWorkerError as error:
            deaths += 1
            if deaths > RETRIES:
                raise CorpusError(
                    f"A worker process died {deaths} times on the same work. "
                    "The machine may be out of memory."
                ) from error
        finally:
            pool.shutdown(kill_workers=bool(waiting))


def _serve(parent: int) -> None:
    """Leave Ctrl+C to the parent, and don't outlive it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if os.name == "posix":  # on Windows, a launcher stands between the two
        threading.Thread(target=watch, daemon=True).start()


def _on_ray(
    function: Callable[[Chunk], Result], chunks: Iterator[Chunk], address: str, workers: int | None
) -> Iterator[Result]:
    # A local function travels whole. As it unpickles the work itself, a node that lacks a module,
    # even padwise, raises a plain ModuleNotFoundError.
    def call(function: bytes, chunk: bytes) -> Any:
        return pickle.loads(function)(pickle.loads(chunk))

    with _connected(address) as ray:
        task = ray.remote(num_cpus=1, max_retries=RETRIES)(call)
        shared = ray.put(ray.cloudpickle.dumps(function))
        running: deque[Any] = deque()
        try:
            while True:
                # Asked each time, since a cluster may grow.
                room = workers or _AHEAD * max(1, int(ray.cluster_resources().get("CPU", 1)))
                for chunk in islice(chunks, max(0, room - len(running))):
                    running.append(task.remote(shared, ray.cloudpickle.dumps(chunk)))
                if not running:
                    return
                result = ray.get(running[0])
                running.popleft()
                yield result
        except ray.exceptions.RayError as error:
            raise _cluster_error(error, address) from error
        finally:
            # Cancelling a task whose result has just come can make Ray abort this process.
            for reference in running:
                if not ray.wait([reference], timeout=0, fetch_local=False)[0]:
                    ray.cancel(reference, force=True)


def _cluster_error(error: Exception, address: str) -> BaseException:
    """What the task itself raised, or else what went wrong with the cluster."""
    cause = getattr(error, "cause", None)
    if isinstance(cause, ModuleNotFoundError):
        return CorpusError(
            f"A worker of the Ray cluster at {address} can't import {cause.name!r}. "
            "Install the same version of padwise on every node."
        )
    if isinstance(cause, Exception) and not type(cause).__module__.startswith("ray."):
        return cause
    first_line = str(error).strip().partition("\n")[0]
    return CorpusError(f"The Ray cluster at {address} could not finish the work: {first_line}")


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Ray, connected. A connection that the caller's program has made is used and left open."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise CorpusError(
            "A cluster needs Ray, which is not installed. Run: pip install 'ray>=2.61'"
        ) from None
    if ray.is_initialized():
        yield ray
        return
    if address != "auto":
        _require_listening(address)
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, ImportError) as error:
        ray.shutdown()
        reason = " ".join(str(error).split())
        raise CorpusError(
            f"Can't join the Ray cluster at {address}: {reason} {_START_ONE}"
        ) from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _require_listening(address: str) -> None:
    """Fail at once where nothing listens: Ray itself would keep trying for many minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port or (10001 if parts.scheme == "ray" else None)
        if not host or not port or parts.scheme not in ("", "ray"):
            raise ValueError(address)
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except ValueError:
        raise CorpusError(
            f"{address!r} is not a Ray address. Give HOST:PORT as `ray start` prints it, "
            "ray://HOST:PORT, or auto."
        ) from None
    except OSError as error:
        raise CorpusError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). {_START_ONE}"
        ) from None
