"""Listing a folder: every file once, without the litter that operating systems leave."""

from __future__ import annotations

import os
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path

from ..options import Progress
from ..problems import CorpusError
from .confine import OUTSIDE_MESSAGE, Fence
from .threads import map_files

MAX_DEPTH = 64  # corpora nest under ten folders deep
MAX_FILES = 50_000_000  # several times the largest public corpora of loose files

_LITTER_FILES = frozenset({"Thumbs.db", "thumbs.db", "ehthumbs.db", "desktop.ini", "Icon\r"})
_LITTER_FOLDERS = frozenset(
    {"__macosx", "$recycle.bin", "system volume information", "@eadir", "__pycache__", "lost+found"}
)
_LITTER = "hidden or system files"


@dataclass
class Listing:
    """Sorted POSIX paths from a root, and the rest as `(path, kind, message)` or as counts."""

    files: list[str] = field(default_factory=list)
    problems: list[tuple[str, str, str]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def walk(root: str, fence: Fence, progress: Progress, limit: int = MAX_FILES) -> Listing:
    """List `root` at any depth. Links to folders are followed last, and no folder twice.

    Raises `CorpusError` if the root can't be listed or holds more than `limit` files.
    """
    listing = Listing()
    # A link to a folder above the root is a loop too, and would bring in the root's neighbours.
    seen = {identity_of(str(above)) for above in Path(os.path.realpath(root)).parents}
    level, links = [""], deque[str]()
    while level or links:
        folders, level = level or [links.popleft()], []
        found = (x for batch in map_files(lambda f: _open(root, f, fence), folders) for x in batch)
        for folder, (identity, own, children, linked) in zip(folders, found, strict=True):
            if identity in seen:
                listing.skipped["links to folders already listed"] += 1
                continue
            seen.add(identity)
            listing.files += own.files
            listing.problems += own.problems
            listing.skipped += own.skipped
            if folder.count("/") < MAX_DEPTH:
                level += children
                links += linked
            elif children or linked:
                message = f"Folders more than {MAX_DEPTH} deep are not read. Open this one itself."
                listing.problems.append((folder[:-1], "too_deep", message))
            if len(listing.files) > limit:
                raise CorpusError(f"{root} holds over {limit:,} files. Open a part of it.")
            progress("Listing files", len(listing.files), 0)
    listing.files.sort()
    return listing


def _open(
    root: str, folder: str, fence: Fence
) -> tuple[tuple[int, int] | str, Listing, list[str], list[str]]:
    """One folder's identity, files, subfolders and links to folders. Folders end in a slash."""
    path = os.path.join(root, folder)
    own, children, linked = Listing(), list[str](), list[str]()
    add = own.files.append
    try:
        with os.scandir(path) as entries:
            for entry in entries:
                name = entry.name
                if name[0] == "." or name in _LITTER_FILES:
                    own.skipped[_LITTER] += 1
                elif not name.isascii() and (shown := printable(name)) != name:
                    message = "The name is not valid UTF-8. Rename it, for example with convmv."
                    own.problems.append((folder + shown, "bad_name", message))
                elif entry.is_file(follow_symlinks=False):
                    add(folder + name)
                elif name.lower() in _LITTER_FOLDERS:
                    own.skipped[_LITTER] += 1
                elif not fence.allows(entry.path):
                    own.problems.append((folder + name, "outside_root", OUTSIDE_MESSAGE))
                elif entry.is_dir(follow_symlinks=False):
                    children.append(f"{folder}{name}/")
                elif os.path.isfile(entry.path):
                    add(folder + name)
                elif os.path.isdir(entry.path):
                    linked.append(f"{folder}{name}/")
                elif os.path.exists(entry.path):
                    own.skipped["pipes, sockets and devices"] += 1
                else:
                    message = "This link leads nowhere. Restore what it points to, or remove it."
                    own.problems.append((folder + name, "broken_link", message))
    except OSError as error:
        message = f"can't be listed: {error.strerror}. Check its permissions."
        if not folder:
            raise CorpusError(f"{root} {message}") from None
        own.problems.append((folder[:-1], "unreadable_folder", f"The folder {message}"))
        return path, own, [], []
    return identity_of(path), own, sorted(children), sorted(linked)


def identity_of(path: str | Path) -> tuple[int, int] | str:
    """A value that is equal for all paths to one file or folder."""
    try:
        status = os.stat(path)
    except OSError:
        return str(path)
    # Some network and FUSE disks number every file 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def printable(name: str) -> str:
    """The name, with any bytes that aren't UTF-8 escaped."""
    return name.encode(errors="backslashreplace").decode()
