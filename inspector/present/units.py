"""Lengths and sizes in words."""

from dataclasses import dataclass
from typing import Self

from ..collate.clips import Source, clips_of
from ..wording import content_noun, step_noun


@dataclass(frozen=True)
class Units:
    name: str
    """What lengths are counted in: "s", or "steps" for series with no rate."""
    content_noun: str
    """What the corpus holds: "audio" or "signal"."""

    @classmethod
    def of(cls, source: Source) -> Self:
        clips = clips_of(source)
        noun = content_noun(not clips.is_audio)
        return cls("steps" if clips.in_steps else "s", noun)

    @property
    def in_steps(self) -> bool:
        return self.name == "steps"

    @property
    def steps_title(self) -> str:
        return "Batches" if self.in_steps else "Steps"

    @property
    def step_noun(self) -> str:
        return step_noun(self.in_steps)

    def number(self, seconds: float) -> str:
        """The length of one clip or batch, to three figures."""
        return f"{seconds:,.0f}" if seconds >= 99.95 or self.in_steps else f"{seconds:.3g}"

    def length(self, seconds: float) -> str:
        return f"{self.number(seconds)} {self.name}"

    def total(self, seconds: float) -> str:
        """Many clips together."""
        if self.in_steps or seconds < 120:
            return self.length(seconds)
        return f"{seconds / 60:.1f} min" if seconds < 3600 else f"{seconds / 3600:,.1f} h"


def size(count: float) -> str:
    """A number of bytes."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"
