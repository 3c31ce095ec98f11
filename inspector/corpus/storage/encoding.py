"""Bytes to text, for manifests, series and tar members alike."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ...collate.notices import Fix, Notice

_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_CODE_PAGES = (*(f"cp{page}" for page in range(1250, 1258)), "cp874", "cp932", "cp949", "cp950")
_CANDIDATES = (*_WIDE, *_CODE_PAGES, "gb18030")
_INSIDE_CHARACTERS = bytes(range(0x30, 0x100))

_LEAST_CONFIDENCE = 0.07
"""Below this, text is taken for Western Windows text. On 568 tables of 1 to 100 lines in 17
languages, that raised the number read rightly from 509 to 560; 0.1 lost 8 more short non-Western
ones. charset-normalizer read 376."""


class Decoded(NamedTuple):
    text: str
    guess: str | None
    """The encoding, if it had to be guessed."""


def encoding_of(data: bytes, chosen: str | None = None) -> str:
    """The codec of text that starts with `data`. That of UTF-16 or UTF-32 names its byte order.

    A byte-order mark decides. Otherwise valid UTF-8 is UTF-8, and `chosen` replaces any guess.
    """
    if marked := next((name for name in _WIDE if data.startswith("\ufeff".encode(name))), None):
        return marked
    if _is_utf8(data) and 8 * data.count(0, 0, 512) <= min(len(data), 512):
        return "utf-8"
    if chosen is not None:
        return {"utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(chosen, chosen)
    import chardet

    found = chardet.detect(data, include_encodings=_CANDIDATES, compat_names=False)
    sure = found["confidence"] >= _LEAST_CONFIDENCE and found["encoding"]
    return sure or ("utf-8" if _is_utf8(data) else "cp1252")


def decode_blocks(
    blocks: Iterable[bytes], chosen: str | None, on_guess: Callable[[str], None]
) -> Iterator[str]:
    """The text of one file, block by block, without byte-order marks or NULs.

    `on_guess` is told of a guessed encoding. Raises `UnicodeError` if the text is not in the
    encoding that was chosen, or that its byte-order mark names.
    """
    blocks, guess = iter(blocks), None
    block = next(blocks, b"")
    first = encoding_of(block, chosen) if 0 in block[:512] or block[:1] > b"\xfd" else "utf-8"
    wide = codecs.getincrementaldecoder(first)() if first in _WIDE else None
    while block:
        following = next(blocks, b"")
        if wide:
            text = wide.decode(block, final=not following)
        else:
            if following:  # Cut between characters, whatever the encoding.
                cut = len(block.rstrip(_INSIDE_CHARACTERS)) or len(block)
                block, following = block[:cut], block[cut:] + following
            try:
                text = block.decode()
            except UnicodeError:
                text, guess = _legacy(block, chosen, guess)
                if guess:
                    on_guess(guess)
        yield text.replace("\ufeff", "").replace("\0", "")
        block = following


def decode(data: bytes, chosen: str | None = None) -> Decoded:
    """All of a file's bytes as text; see `decode_blocks`."""
    guesses: list[str] = []
    text = "".join(decode_blocks([data], chosen, guesses.append))
    return Decoded(text, guesses[0] if guesses else None)


def guess_notice(what: str, guess: str) -> Notice:
    """The notice that `what` (a file's name, say) was read in a guessed encoding."""
    text = f"{what} is not UTF-8, so was read as {guess}, which is a guess."
    return Notice("guess", text, Fix("Confirm or change the encoding", "text_encoding"))


def _legacy(block: bytes, chosen: str | None, guess: str | None) -> tuple[str, str | None]:
    """A block that is not UTF-8, and the guess. A few such lines leave the others UTF-8."""
    lines = block.splitlines(keepends=True)
    foreign = [line for line in lines if not _is_utf8(line)]
    name = guess or encoding_of(b"".join(foreign), chosen)
    # A quarter is a judgement: short lines of a code page are valid UTF-8 by chance, but rarely.
    mixed = 4 * len(foreign) <= 3 * sum(not line.isascii() for line in lines)
    errors = "strict" if chosen else "replace"
    parts = lines if mixed else [block]
    text = "".join(part.decode("utf-8" if _is_utf8(part) else name, errors) for part in parts)
    return text, None if chosen else name


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeError:
        return False
    return True
