"""A bounded folder of what makes shuffled reading quick: unpacked shards, and seek tables.

Workers and later runs share it. An entry is written under a lock and renamed when whole, and may be
deleted at any time. Without one, reading is slower but gives the same samples.

An entry's access time says when it was last used. Its modification time is always `_SEALED`, so
that one which anything else has written to is never read.
"""

from __future__ import annotations

import errno
import hashlib
import os
import re
import shutil
import time
import warnings
from collections.abc import Callable, Hashable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ...collate.atomic import replacing
from ..problems import CorpusError, CorpusWarning
from ..storage.folders import cache_folder

LIMIT_VARIABLE = "PADWISE_UNPACKED_GB"
DEFAULT_GB = 50
"""The limit, unless half of the disk's room is less. It holds 430 hours of 16 kHz WAV,
or about twice that of FLAC."""

IN_USE_SECONDS = 3600
"""An entry used this recently never makes way for another. A corpus over the limit would otherwise
unpack a whole shard for nearly every clip."""

KEPT_SECONDS = 7 * 86_400
_REFRESH_SECONDS = 600  # how stale an entry's date, or the knowledge that there's no room, may get
_FIRST_JUMPS = 2  # reads that unpack nothing, so that a look at a clip or two writes nothing
_SEALED = 1_700_000_000  # any past time that every file system can hold
_FORMAT = 1  # to be raised when the content of any entry changes
_OWN_NAME = re.compile(r"[0-9a-f]{32}|(?P<draft>\.[0-9a-f]{32}\.\w+\.tmp)")
_MOVE = "set PADWISE_CACHE_DIR to a folder on a larger disk"


@dataclass
class _Process:
    """`credit` is the bytes that this process may add before it measures the folder again."""

    credit: int = 0
    full_until: float = 0.0
    jumps: int = 0
    waste: float = 0


class _OverLimit(OSError):
    pass


def limit_bytes() -> int:
    """The most bytes that the user lets the folder hold. Raises `CorpusError` on a bad setting."""
    text = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_GB)
    try:
        return max(0, round(float(text) * 1e9))
    except (ValueError, OverflowError):
        message = f"{LIMIT_VARIABLE} is {text!r}. Set it to a number of gigabytes, or to 0."
        raise CorpusError(message) from None


def is_worth_unpacking(passed: float) -> bool:
    """Count a read that decompresses `passed` other clips to reach its own.

    Unpacking pays once this process has passed over more clips than it has read: under shuffling,
    and also in order when each of several workers takes only some of the batches.
    """
    process = _process(_folder(), limit_bytes())
    process.jumps += passed >= 1
    process.waste += passed - 1
    return passed >= 1 and process.jumps > _FIRST_JUMPS and process.waste > 0


def find(key: Hashable) -> str | None:
    """The path of an entry, if it is there. The `repr` of `key` must be alike in all processes."""
    path = _path(key)
    try:
        status = os.stat(path)
    except OSError:
        return None
    if status.st_mtime != _SEALED:
        return None
    if time.time() - status.st_atime > _REFRESH_SECONDS:
        with suppress(OSError):  # A folder that can't be written can still be read.
            os.utime(path, (time.time(), _SEALED))
    return path


def add(
    key: Hashable, content: Callable[[], Iterable[bytes]], least: int, *, warn: bool = True
) -> str | None:
    """Write an entry of about `least` bytes or more, unless it is there already.

    Returns its path, or None if it can't be written, and then warns. It is None too while another
    process writes it: that one may be suspended, so the caller reads without the cache.
    """
    from filelock import Timeout

    path, most = Path(_path(key)), limit_bytes()
    process = _process(_folder(), most)
    if not most or time.monotonic() < process.full_until:
        return None
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)  # It holds the user's audio.
        with _lock(path):
            if find(key) is None:
                _write(path, content, least, process)
            if find(key) is None:
                raise OSError(errno.ENOTSUP, "its disk doesn't keep the dates of files")
    except Timeout:
        return None
    except (OSError, NotImplementedError) as error:  # The second: a disk that has no locks.
        process.full_until = time.monotonic() + _REFRESH_SECONDS
        if warn:
            text = f"Shuffled reading is slow, because the cache {path.parent} {_cause(error)}."
            warnings.warn(text, CorpusWarning, stacklevel=2)
        return None
    return str(path)


def _lock(entry: Path) -> AbstractContextManager[object]:
    """Raises `Timeout` if it is held. Entries share 256 locks, which are never removed."""
    from filelock import FileLock

    return FileLock(entry.with_name(f"{entry.name[:2]}.lock"), timeout=0)


def _cause(error: Exception) -> str:
    """What is wrong with the folder, and the remedy."""
    if isinstance(error, _OverLimit):
        gigabytes = limit_bytes() / 1e9
        return f"is full. Raise {LIMIT_VARIABLE} (now {gigabytes:g}) to hold the whole corpus"
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return f"may take only half of the room on its disk. Free some, or {_MOVE}"
    reason = getattr(error, "strerror", None) or "it can't be locked"
    return f"can't be written ({reason}). Set PADWISE_CACHE_DIR to a folder on a local disk"


def _write(
    path: Path, content: Callable[[], Iterable[bytes]], least: int, process: _Process
) -> None:
    with replacing(path, private=True) as draft:
        if least > process.credit:
            process.credit = _make_room(draft, least)
        with draft.open("wb") as file:
            for chunk in content():
                if len(chunk) > process.credit:
                    file.flush()
                    process.credit = _make_room(draft, len(chunk))
                process.credit -= file.write(chunk)
            file.flush()
            os.fsync(file.fileno())  # After a power cut, zeros would otherwise be read as silence.
        os.utime(draft, (time.time(), _SEALED))


def _make_room(own_draft: Path, needed: int) -> int:
    """Remove old entries, and give the bytes that this process may now add. Raises `OSError`."""
    folder, entries = own_draft.parent, []
    for entry in os.scandir(folder):
        if name := _OWN_NAME.fullmatch(entry.name):  # Anything else is a lock, or the user's.
            if name["draft"] and entry.name != own_draft.name:
                _remove_if_abandoned(Path(entry.path), own_draft)
            with suppress(OSError):
                status = entry.stat()  # A draft's last use is its last write.
                entries.append((max(status.st_atime, status.st_mtime), status.st_size, entry.path))
    used, now = sum(size for _, size, _ in entries), time.time()
    most = min(limit_bytes(), (used + shutil.disk_usage(folder).free) // 2)
    for date, size, path in sorted(entries):
        if now - date > (IN_USE_SECONDS if used + needed > most else KEPT_SECONDS):
            with suppress(OSError):
                os.unlink(path)
                used -= size
    if used + needed > most:
        raise _OverLimit if most == limit_bytes() else OSError(errno.ENOSPC, "")
    # Other workers write too, so each takes only a small share of the room at a time.
    return max(needed, (most - used) // 256)


def _remove_if_abandoned(draft: Path, own_draft: Path) -> None:
    """Whoever writes a draft holds its lock, which the system frees when a run is killed."""
    is_locked_here = draft.name[:3] == own_draft.name[:3]
    lock = nullcontext() if is_locked_here else _lock(draft.with_name(draft.name[1:]))
    with suppress(OSError), lock:
        draft.unlink()


def _path(key: Hashable) -> str:
    name = hashlib.blake2b(ascii((_FORMAT, key)).encode(), digest_size=16).hexdigest()
    return os.path.join(_folder(), name)


def _folder() -> str:
    return _folder_for(os.environ.get("PADWISE_CACHE_DIR"))


@lru_cache(maxsize=1)
def _folder_for(setting: str | None) -> str:
    """Remembered, since asking the platform takes a tenth as long as reading a clip."""
    return os.path.join(cache_folder(), "unpacked")


@lru_cache(maxsize=1)
def _process(folder: str, limit: int) -> _Process:
    """This process's account, which starts afresh when the settings change."""
    return _Process()
