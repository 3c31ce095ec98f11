"""Keeping every read inside one folder, for a server that other people use."""

from __future__ import annotations

import os

from ..problems import WIDEN_ROOT, CorpusError

OUTSIDE_MESSAGE = "This leads outside the allowed folder, so it was not read."


class Fence:
    """Tells whether a path, with its links followed, lies in `folder`. None allows everything."""

    def __init__(self, folder: str | None) -> None:
        self.folder = None if folder is None else os.path.realpath(os.path.expanduser(folder))

    def allows(self, path: str) -> bool:
        if self.folder is None:
            return True
        try:
            real = os.path.realpath(path)
        except (OSError, ValueError):
            return False
        inside = os.path.join(os.path.normcase(self.folder), "")
        return os.path.join(os.path.normcase(real), "").startswith(inside)

    def require(self, path: str) -> None:
        """Raise `CorpusError` for a path outside, in the same words whether or not it exists."""
        if not self.allows(path):
            raise CorpusError(f"{path} is outside {self.folder}, the allowed folder.", WIDEN_ROOT)
