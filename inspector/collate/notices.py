"""What padwise has to tell its user, as data: each front end words the remedy in its own terms."""

import shlex
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .errors import CollateWarning


@dataclass(frozen=True)
class Fix:
    """An option that would settle a notice."""

    action: str
    """The start of a sentence that ends "with OPTION", such as "Say where the audio is"."""
    option: str
    """The option's keyword in Python, such as `audio_root`."""
    value: str | None = None
    """The value to give it, if that is known."""


Naming = Callable[[Fix], str]
"""How a front end refers to a fix's option: by a flag, a keyword or a control."""


def as_flag(fix: Fix) -> str:
    """Such as `--layout folder`."""
    flag = {"columns": "column", "confine": "root"}.get(fix.option, fix.option).replace("_", "-")
    return f"--{flag} {shlex.quote(fix.value)}" if fix.value else f"--{flag}"


def as_keyword(fix: Fix) -> str:
    """Such as `layout="folder"`, for `open_corpus`."""
    if fix.option == "columns":
        role, _, name = (fix.value or "ROLE=NAME").partition("=")
        return f"columns={{{role!r}: {name!r}}}"
    value = {"verify": True}.get(fix.option, fix.value)
    if value is None:
        return f"{fix.option}="
    return f"{fix.option}={value if str(value).replace('.', '', 1).isdigit() else repr(value)}"


@dataclass(frozen=True)
class Notice:
    """One message. Code decides by `kind` and `fix`, and never by the words of `text`."""

    kind: str
    text: str
    """Whole sentences that name no flag and no control."""
    fix: Fix | None = None
    remedy: str = ""
    """A title for the change to the config that settles it, where one change does."""
    changes: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """That change, for `config.updated`."""
    category: type[Warning] = CollateWarning

    def warn(self) -> None:
        """Word it for a Python program."""
        warnings.warn(self.worded(as_keyword), self.category, stacklevel=4)

    def worded(self, naming: Naming = as_flag) -> str:
        """The text, followed by the remedy."""
        if self.fix is None:
            return self.text
        return f"{self.text} {self.fix.action} with {naming(self.fix)}."


class Notices:
    """The first notice of each kind, for causes that would otherwise come with every batch."""

    def __init__(self) -> None:
        self._found: dict[str, Notice] = {}
        self._told = 0

    def __iter__(self) -> Iterator[Notice]:
        return iter(list(self._found.values()))

    def add(self, kind: str, text: str) -> None:
        self.extend([Notice(kind, text)])

    def extend(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            self._found.setdefault(notice.kind, notice)

    def pending(self) -> list[Notice]:
        """Those that have come since the last call."""
        new, self._told = list(self)[self._told :], len(self._found)
        return new

    def warn(self) -> None:
        for notice in self.pending():
            notice.warn()


class NoticeError(ValueError):
    """A user's mistake. Its message is `notice`, in the terminal's words."""

    def __init__(self, text: str, fix: Fix | None = None) -> None:
        self.notice = Notice("error", text, fix)
        super().__init__(self.notice.worded())
