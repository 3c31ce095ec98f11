"""What a scan learns of one series, or why it can't."""

from __future__ import annotations

from typing import NamedTuple

from ...problems import Unreadable

MAX_COLUMNS = 65_535  # four times a spreadsheet's


class SeriesSize(NamedTuple):
    """`channels` of a row's `width` cells are read: those at the places in `kept`.

    `line` is the first row's line (0 in a `.npy`), and `names` is the header, if there is one.
    `others` has the kind of each other column, as `channels.choose` gives it, and its value if that
    never changes. `guess` is the encoding of its words, if that was guessed. `damage` is the kind
    and message of a problem that leaves the series usable.
    """

    steps: int
    channels: int
    width: int
    kept: tuple[int, ...]
    line: int = 0
    names: tuple[str, ...] = ()
    others: tuple[tuple[int, str, str | None], ...] = ()
    guess: str | None = None
    damage: tuple[str, str] | None = None


def require_columns(kept: tuple[int, ...] | None, width: int) -> None:
    if kept and max(kept) >= width:
        raise Unreadable("wrong_width", "It has changed since it was scanned. Scan again.")
