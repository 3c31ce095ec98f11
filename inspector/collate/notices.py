"""What padwise has to tell its user, as data: each front end words the remedy in its own terms."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass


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

    def worded(self, naming: Naming = as_flag) -> str:
        """The text, followed by the remedy."""
        if self.fix is None:
            return self.text
        return f"{self.text} {self.fix.action} with {naming(self.fix)}."


class NoticeError(ValueError):
    """A user's mistake. Its message is `notice`, in the terminal's words."""

    def __init__(self, text: str, fix: Fix | None = None) -> None:
        self.notice = Notice("error", text, fix)
        super().__init__(self.notice.worded())
