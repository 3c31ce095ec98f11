"""Bytes to text, for manifests, series and tar members alike."""

from __future__ import annotations

import re
from contextlib import suppress

from ...collate.notices import Fix, Notice

_UNICODE = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")

_CODE_PAGES = (*(f"cp{page}" for page in range(1250, 1258)), "cp874", "cp932", "cp949", "cp950")
_CANDIDATES = (*_UNICODE, *_CODE_PAGES, "gb18030")
_MARKS = {name: "\ufeff".encode(name) for name in _UNICODE}


def encoding_of(data: bytes, named: str | None = None) -> str:
    """The codec that a byte-order mark names, or the user, or else chardet."""
    marked = (name for name, mark in _MARKS.items() if data.startswith(mark))
    if known := next(marked, named):
        return known
    if data.isascii() and 0 not in data:
        return "utf-8"
    # chardet takes a stray NUL for a sign of UTF-16, which has many, or else other controls.
    if 4 * data.rstrip(b"\0").count(0) < len(data) and not re.search(b"[\1-\10\16-\31]", data):
        with suppress(UnicodeDecodeError):
            data.decode()
            return "utf-8"
    import chardet

    found = chardet.detect(
        data, include_encodings=_CANDIDATES, compat_names=False, max_bytes=len(data) + 1
    )["encoding"]
    return found or "utf-8"


def is_guess(encoding: str, named: str | None) -> bool:
    return named is None and encoding not in _UNICODE


def guess_notice(what: str, guess: str) -> Notice:
    """The notice that `what` (a file's name, say) was read in a guessed encoding."""
    text = f"{what} is not UTF-8, so was read as {guess}, which is a guess."
    return Notice("guess", text, Fix("Confirm or change the encoding", "text_encoding"))
