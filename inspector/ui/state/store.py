"""Small JSON files in the user's data folder."""

import contextlib
import json
import os
import re
import threading
from pathlib import Path
from typing import Any

from ...collate.atomic import replacing
from ...corpus.storage.folders import make_existing_private

_NAME = re.compile(r"([a-z]+/)?[0-9a-z]{1,32}")
_MOST_TABS = 1000  # a corpus's own file is never removed


class Store:
    """JSON values by name, as files in `folder`, or in memory if there is none to write to."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._memory: dict[str, str] = {}
        self._lock = threading.Lock()
        if folder is not None:
            make_existing_private()

    @property
    def lasts(self) -> bool:
        """Whether all that was put will be there after a restart."""
        return self._folder is not None and not self._memory

    def get(self, name: str) -> Any:
        """The value, or None if there is none. Raises `ValueError` if its file is damaged."""
        if not _NAME.fullmatch(name):
            return None
        text = self._memory.get(name)
        if text is None and self._folder is not None:
            with contextlib.suppress(OSError):
                text = (self._folder / f"{name}.json").read_text("ascii")
        return None if text is None else json.loads(text)

    def put(self, name: str, value: Any) -> None:
        text = json.dumps(value)
        with self._lock:
            self._memory.pop(name, None)
            if not self._write(name, text):
                self._memory[name] = text
                for old in [each for each in self._memory if each.startswith("tabs/")][
                    :-_MOST_TABS
                ]:
                    del self._memory[old]

    def forget_old_tabs(self) -> None:
        if self._folder is not None:
            with contextlib.suppress(OSError):
                for old in sorted(self._folder.glob("tabs/*"), key=os.path.getmtime)[:-_MOST_TABS]:
                    old.unlink()

    def _write(self, name: str, text: str) -> bool:
        if self._folder is None:
            return False
        path = self._folder / f"{name}.json"
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(path, private=True) as draft:
                draft.write_text(text, "ascii")
        except OSError:
            return False
        return True
