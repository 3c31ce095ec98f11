"""What a scan learns of one series, or why it can't."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...problems import Unreadable

MAX_COLUMNS = 65_535  # four times a spreadsheet's


class SeriesSize(NamedTuple):
    """`channels` of a row's `width` cells are read: those at the places in `kept`.

    `line` is the first row's line (0 in an array), and `names` is the header, if there is one.
    `others` has the kind of each other column, as `channels.choose` gives it, and its value if that
    never changes. `guess` is the encoding of its words, if that was guessed. `ids_repeat` says that
    a column of ids may part the file into several series.
    """

    steps: int
    channels: int
    width: int
    kept: tuple[int, ...]
    line: int = 0
    names: tuple[str, ...] = ()
    others: tuple[tuple[int, str, str | None], ...] = ()
    guess: str | None = None
    ids_repeat: bool = False

    def name_of(self, place: int) -> str:
        return (self.names and self.names[place]) or f"column {place + 1}"

    @property
    def form(self) -> tuple[Any, ...]:
        """The header, the width, the channels, and the name and kind of each other column."""
        others = tuple(
            (self.name_of(place), kind)
            for place, kind, value in self.others
            if value != "" or (self.names and self.names[place])
        )
        return self.names, self.width, self.kept, others


def require_columns(kept: tuple[int, ...] | None, width: int) -> None:
    if kept and max(kept) >= width:
        raise Unreadable("wrong_width", "It has changed since it was scanned. Scan again.")
