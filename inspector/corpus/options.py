"""The options of a scan."""

from __future__ import annotations

import codecs
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ..collate.notices import Fix
from .pattern import compile_pattern
from .problems import CorpusError

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the work done and the total (0 while it is unknown)."""

ROLES = (
    "path",
    "duration",
    "offset",
    "end",
    "frames",
    "sample_rate",
    "text",
    "label",
    "speaker",
    "split",
    "target",
    "prediction",
    "id",
)
"""What a manifest's column can stand for. An `id` names a row's clip, or its series."""

TIME_AXES = ("first", "last")

OF_THIS_MACHINE = ("cache", "confine", "ray")
"""The options that say nothing of a corpus, and so are neither saved nor put in a snippet."""


@dataclass(frozen=True)
class ScanOptions:
    """How to open a corpus; see `open_corpus`. Hashable. Raises `CorpusError` on a bad value.

    `columns` is given as a mapping from role to column name, and kept as sorted pairs.
    `series_channels` is kept as a tuple.
    """

    split: str | None = None
    layout: str | None = None
    audio_root: str | None = None
    columns: Mapping[str, str] | tuple[tuple[str, str], ...] | None = ()
    series_columns: int | None = None
    series_rate: float | None = None
    verify: bool = False
    cache: bool = True
    confine: str | None = None
    ray: str | None = None
    text_encoding: str | None = None
    series_channels: Sequence[str | int] | None = None
    pattern: str | None = None
    join: str | None = None
    series_time_axis: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", tuple(sorted(self.column_map.items())))
        for name in ("audio_root", "confine"):
            if (folder := getattr(self, name)) is not None:
                object.__setattr__(self, name, os.fspath(folder))
        if self.join is not None:
            object.__setattr__(self, "join", os.path.abspath(os.path.expanduser(self.join)))
        if self.pattern is not None:
            compile_pattern(self.pattern)
        for role in self.column_map:
            if role not in ROLES:
                raise CorpusError(f"{role!r} is not a column role. Use one of: {', '.join(ROLES)}.")
        if self.series_columns is not None and self.series_columns < 1:
            text = f"The number of series columns must be 1 or more, not {self.series_columns}."
            raise CorpusError(text, Fix("Set it", "series_columns"))
        if self.series_rate is not None and not 0 < self.series_rate < math.inf:
            text = f"A series' rate must be above 0 steps a second, not {self.series_rate}."
            raise CorpusError(text, Fix("Set it", "series_rate"))
        if self.series_time_axis not in (None, *TIME_AXES):
            text = f"An array's time axis is first or last, not {self.series_time_axis!r}."
            raise CorpusError(text, Fix("Set it", "series_time_axis"))
        if (channels := self.series_channels) is not None:
            channels = channels.split(",") if isinstance(channels, str) else channels
            object.__setattr__(self, "series_channels", tuple(channels) or None)
        if (encoding := self.text_encoding) is not None:
            try:
                "a".encode(encoding)
            except (LookupError, ValueError):
                fix = Fix("Name one such as cp1252, cp1251 or shift_jis", "text_encoding")
                raise CorpusError(f"There is no text encoding {encoding!r}.", fix) from None
            name = codecs.lookup(encoding).name  # UTF-16 with no byte-order mark is Windows'.
            name += "-le" * (name in ("utf-16", "utf-32"))
            object.__setattr__(self, "text_encoding", name)

    @property
    def column_map(self) -> dict[str, str]:
        """Role -> column name. An empty name means that no column has the role."""
        return dict(self.columns or ())

    def as_keywords(self) -> dict[str, Any]:
        """The options that differ from their defaults, as keywords for `open_corpus`."""
        return {
            field.name: self.column_map if field.name == "columns" else getattr(self, field.name)
            for field in fields(self)
            if getattr(self, field.name) != field.default
        }
