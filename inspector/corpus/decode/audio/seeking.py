"""Seek tables, which spare each segment of a long recording a walk through all of it."""

import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import numpy as np
import numpy.typing as npt

from ...problems import CorpusWarning
from .. import disk_cache
from ..cache import Cache
from .base import Data

SeekTable = npt.NDArray[np.int64]

LONG_BYTES = 1 << 18
"""A smaller file is walked for each read. It is about 30 s of MP3, which takes well under 1 ms."""

_SLOW_SECONDS = 120  # by here, a short segment costs tens of times what it should
_TABLES: Cache[SeekTable] = Cache(1 << 26)  # 64 MB: 60 hours of MP3 at 44.1 kHz
_DISK_KEYS: Cache[Hashable] = Cache(1 << 16)
_on_disk: ContextVar[bool] = ContextVar("on_disk", default=False)


@contextmanager
def sharing_seek_tables(allowed: bool) -> Iterator[None]:
    """Let this thread's reads keep their tables in the disk cache, for other workers and runs."""
    token = _on_disk.set(allowed)
    try:
        yield
    finally:
        _on_disk.reset(token)


def seek_table(data: Data, walk: Callable[[Data], SeekTable]) -> SeekTable:
    """`walk(data)`, which is kept if the file is long."""
    if data.size <= LONG_BYTES or (key := data.identity()) is None:
        return walk(data)
    if (table := _TABLES.get(key)) is not None:
        return table
    if not _on_disk.get():
        return _TABLES.put(key, table := walk(data), table.nbytes + 500)
    disk_key = _DISK_KEYS.get(key) or _DISK_KEYS.put(key, data.lasting_identity())
    if path := disk_cache.find(disk_key):
        with suppress(OSError):  # It may be deleted at any time.
            return np.memmap(path, np.int64, "r").view(np.ndarray)
    table = walk(data)
    if len(table):
        crowded = _TABLES.size + table.nbytes > _TABLES.limit  # Until then, memory serves as well.
        disk_cache.add(disk_key, lambda: [table.tobytes()], table.nbytes, warn=crowded)
    return _TABLES.put(key, table, table.nbytes + 500)


def warn_if_far(seconds: float, form: str) -> None:
    """Say so if a window this far in is about to be reached by decoding all before it."""
    if seconds > _SLOW_SECONDS:
        warnings.warn(
            f"Long {form} recordings can't be read from the middle, so each segment or crop "
            "decodes all before it, which is slow. Convert them to FLAC.",
            CorpusWarning,
            stacklevel=2,
        )
