"""Work on a thread of its own, with progress, that can be cancelled."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast
from weakref import WeakValueDictionary

from ...corpus.options import Progress

T = TypeVar("T")


class Cancelled(Exception):
    """Raised inside the work, by its progress callback, to stop it."""


class Job(Generic[T]):
    """Runs `work(progress)` after `delay` seconds, and once the job that it replaces has ended.

    So a control that is moved ten times starts the heavy work once, and never twice at a time.
    """

    def __init__(
        self,
        key: Any,
        work: Callable[[Progress], T],
        *,
        delay: float = 0,
        after: threading.Event | None = None,
    ) -> None:
        self.key = key
        self.shared = False
        """Whether several tabs wait for it, so that one losing interest must not stop it."""
        self.progress = ("", 0, 0)
        self.error: BaseException | None = None
        self.ended = threading.Event()
        self._value: T | None = None
        self._stop = threading.Event()
        threading.Thread(target=self._run, args=(work, delay, after), daemon=True).start()

    @property
    def cancelled(self) -> bool:
        return self._stop.is_set()

    @property
    def done(self) -> bool:
        """Whether there is a result, or an error."""
        return self.ended.is_set() and not self.cancelled

    def cancel(self) -> None:
        if not self.ended.is_set():
            self._stop.set()

    def result(self) -> T:
        """What the work of a `done` job returned. Raises what it raised."""
        if self.error is not None:
            raise self.error
        return cast(T, self._value)

    def _report(self, stage: str, done: int, total: int) -> None:
        if self.cancelled:
            raise Cancelled
        self.progress = (stage, done, total)

    def _run(
        self, work: Callable[[Progress], T], delay: float, after: threading.Event | None
    ) -> None:
        try:
            self._stop.wait(delay)
            if after is not None:
                after.wait()
            if not self.cancelled:
                self._value = work(self._report)
        except Cancelled:
            pass
        except Exception as error:
            self.error = error
        except BaseException as error:  # a panic in a Rust library
            self.error = RuntimeError(str(error))
        finally:
            self.ended.set()


# A job that runs is kept alive by its thread, and a finished one by its tab.
_of_tabs: WeakValueDictionary[tuple[str, str], Job[Any]] = WeakValueDictionary()
_lock = threading.Lock()


class Jobs(dict[str, Job[Any]]):
    """A tab's jobs, by name. They belong to the server, so a reloaded page finds them again."""

    def __init__(self, token: str) -> None:
        self._token = token
        with _lock:
            earlier = {name: job for (tab, name), job in _of_tabs.items() if tab == token}
        for name, job in earlier.items():
            if not (job.ended.is_set() or job.cancelled):
                self[name] = job

    def start(self, name: str, key: object, work: Callable[[Progress], T], delay: float) -> Job[T]:
        known = self.get(name)
        if known is None or known.key != key:
            self.forget(name)
            after = known.ended if known and not known.shared else None
            self._keep(name, Job(key, work, delay=delay, after=after))
        return self[name]

    def forget(self, name: str) -> None:
        if job := self.pop(name, None):
            with _lock:
                _of_tabs.pop((self._token, name), None)
            if not job.shared:
                job.cancel()

    def clear(self) -> None:
        for name in list(self):
            self.forget(name)

    def share_with(self, token: str) -> None:
        """Carry on under another token, while the tab with the old one keeps these jobs too."""
        self._token = token
        for name, job in self.items():
            job.shared = True
            self._keep(name, job)

    def _keep(self, name: str, job: Job[Any]) -> None:
        with _lock:
            self[name] = _of_tabs[self._token, name] = job
