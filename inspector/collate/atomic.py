"""Writing a file so that a reader sees the old one or the whole new one.

It is in this package because the PyTorch bundle saves configs too.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[Path]:
    """Give a temporary path to write, which replaces `path` if the block ends without an error.

    The file keeps its permissions, or if it is `private`, only its owner can read it. A link is
    followed, and a pipe or a device is written in place. To replace several files only once all
    are written, enter this for each in an `ExitStack`.
    """
    if Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir():
        yield Path(path)
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
    try:
        draft.touch(0o600 if private or target.exists() else 0o666, exist_ok=False)
        yield draft
        if not private:
            copy_permissions(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the owner, group, mode and access list of `old`, as far as the system allows."""
    with suppress(OSError):  # There is no `old`, or the disk has no permissions.
        status = old.stat()
        for owner in (-1, status.st_uid) if hasattr(os, "chown") else ():
            with suppress(OSError):  # Only root can give a file away.
                os.chown(new, owner, status.st_gid)
        shutil.copystat(old, new)  # Unlike copymode, this copies the access list, and the date.
        os.utime(new)
        if new.stat().st_gid != status.st_gid:  # Another group gets only what everyone has.
            new.chmod(stat.S_IMODE(status.st_mode) & (0o707 | status.st_mode << 3 & 0o070))
