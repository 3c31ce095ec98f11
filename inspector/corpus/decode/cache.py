"""What decoders remember in memory between reads, in a form that threads and forks can share."""

from __future__ import annotations

import os
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")

_PIECES, _PIECE_BYTES = 16, 1 << 12

# A fork waits for the lock, so that the child inherits every cache whole and unlocked.
_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )


class Cache(Generic[Value]):
    """Keeps the most recently used values whose sizes add up to `limit`, and always the last."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.size = 0
        self._values: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        with _LOCK:
            if key not in self._values:
                return None
            self._values.move_to_end(key)
            return self._values[key][0]

    def pop(self, key: Hashable) -> Value | None:
        """Take a value out, so that no other thread uses it meanwhile."""
        with _LOCK:
            value, size = self._values.pop(key, (None, 0))
            self.size -= size
            return value

    def put(self, key: Hashable, value: Value, size: int = 1) -> Value:
        with _LOCK:
            self.pop(key)
            self._values[key] = value, size
            self.size += size
            while self.size > self.limit and len(self._values) > 1:
                self.pop(next(iter(self._values)))
        return value


def file_state(status: os.stat_result) -> tuple[int, ...]:
    """A part of a cache's key that changes when a file does, even if its date was kept."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def sampled_checksum(size: int, date: int, read_at: Callable[[int, int], bytes]) -> int:
    """A number that changes with a file's size, its date, its end, or 16 pieces spread through it.

    The pieces show a copy that kept the date, and gzip ends in a checksum of all that it holds.
    A change of owner, mode or links shows in nothing.
    """
    checksum = zlib.crc32(f"{size} {date}".encode())
    step = max(_PIECE_BYTES, size // _PIECES)
    for offset in (*range(0, size, step), max(0, size - _PIECE_BYTES)):
        checksum = zlib.crc32(read_at(offset, _PIECE_BYTES), checksum)
    return checksum
