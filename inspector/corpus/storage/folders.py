"""The folders of padwise's own files. These hold transcripts and paths, so they are private."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Where padwise keeps its own files: `PADWISE_CACHE_DIR`, or the user's cache folder.

    >>> cache_folder().is_absolute()
    True
    """
    chosen = os.environ.get("PADWISE_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("padwise", False)


def data_folder() -> Path:
    """`PADWISE_DATA_DIR`, or the user's data folder.

    Whoever moves only the cache is keeping a run apart from the others, so each such cache has a
    data folder of its own. It lies outside the cache, which may be emptied at any time.
    """
    if chosen := os.environ.get("PADWISE_DATA_DIR"):
        return Path(chosen).expanduser()
    usual = platformdirs.user_data_path("padwise", False)
    if os.environ.get("PADWISE_CACHE_DIR"):
        return usual / "by-cache" / name_for(str(cache_folder()))
    return usual


def name_for(path: str) -> str:
    """A file name that stands for a path."""
    with suppress(ValueError):  # what was typed may be no path at all
        path = os.path.realpath(path)
    return hashlib.blake2b(path.encode(errors="backslashreplace"), digest_size=16).hexdigest()


def make_existing_private() -> None:
    """Let only their owner read the caches and the saved work that are already there.

    The two folders themselves are left alone, since the user may have named shared ones.
    """
    cache, usual = cache_folder(), platformdirs.user_data_path("padwise", False)
    _make_private([cache / "index", cache / "unpacked", *cache.glob("app/*.json")])
    for data in {data_folder(), usual}:
        _make_private(data / name for name in ("recent.json", "tabs", "corpora", "by-cache"))


def _make_private(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):  # It is absent, or another user's.
            if (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)
