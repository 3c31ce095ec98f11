"""The alphabet of transcripts. Characters are composed (NFC), as the label encoder takes them."""

import sys
from collections.abc import Iterable

import numpy as np
import polars as pl

from ....collate.labels import kinds

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""The scripts that put no spaces between words, for a character class."""
_TEXTS_AT_ONCE = 2000  # their code points then fit the processor's cache


def character_counts(texts: pl.Series) -> dict[str, int]:
    """How often each character occurs, in the order of their code points."""
    counts = np.zeros(sys.maxunicode + 1, np.int64)
    texts = texts.drop_nulls()
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        part = texts.slice(first, _TEXTS_AT_ONCE)
        # A line break combines with nothing, so the texts are composed as each would be alone.
        joined = kinds.composed(part.str.join("\n").item())
        found = np.bincount(np.frombuffer(joined.encode("utf-32-le"), "<u4"))
        counts[: len(found)] += found
        counts[ord("\n")] -= len(part) - 1
    return {chr(code): int(counts[code]) for code in np.flatnonzero(counts)}


def any_of(characters: Iterable[str]) -> str:
    """A Polars pattern that matches any one of these."""
    return "[" + "".join(f"\\x{{{ord(character):x}}}" for character in characters) + "]"


def spelled_out(character: str) -> str:
    """The character, or its code point if it can't be seen."""
    if character == " ":
        return "space"
    return character if character.isprintable() else f"U+{ord(character):04X}"
