"""Cuts: which samples of which clip make a row. Crops and windows are placed here and nowhere else.

Starts and lengths count samples at the rate of the batches. A cut plays its clip from `start`, at
`speed`, until it has `length` samples.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints
from .ruler import Ruler

# In training, no window is left shorter than this share of the hop. Models refuse slivers,
# and any share under a third leaves one of the three phases that are tried.
_SLIVER = 0.1


class StepTotals(NamedTuple):
    """What all the parts of one step hold on one rank."""

    clips: int
    positions: int
    tokens: int


class Cut(NamedTuple):
    """One row of a batch."""

    clip: int
    start: int
    length: int
    speed: float = 1.0
    repeat: int = 0
    """How many earlier clips have the same id, as after `subset([0, 0])`."""
    epoch: int = 0
    padded: int | None = None
    """The padded length of its batch in positions, if a schedule has planned it."""
    step: StepTotals | None = None
    is_filler: bool = False
    """Whether it only gives its shapes to a batch with no rows, which keeps the ranks in step."""

    @property
    def stop(self) -> int:
        """Where in the clip it ends."""
        return self.start + round(self.length * self.speed)


@dataclass(frozen=True)
class Cuts:
    """A table of cuts, with an array for each column."""

    clip: Ints
    start: Ints
    length: Ints
    speed: Floats
    repeat: Ints

    def __len__(self) -> int:
        return len(self.clip)

    def __getitem__(self, rows: slice | Ints) -> "Cuts":
        return Cuts(*(column[rows] for column in vars(self).values()))

    def to_list(
        self, epoch: int = 0, padded: int | None = None, step: StepTotals | None = None
    ) -> list[Cut]:
        """Each row as an object, to be executed."""
        rows = zip(*(column.tolist() for column in vars(self).values()), strict=True)
        return [Cut(a, b, c, d, e, epoch, padded, step) for a, b, c, d, e in rows]


def crop_starts(spare: Ints, too_long: str, draws: Floats | None) -> Ints:
    """Where crops begin in clips that are `spare` samples longer.

    `draws`, from 0 up to 1 for each clip, place random crops, which are otherwise centred.
    """
    if too_long == "random_crop" and draws is not None:
        return np.minimum((draws * (spare + 1)).astype(np.int64), spare)
    if too_long in ("keep_center", "random_crop"):
        return spare // 2
    return spare if too_long == "keep_end" else np.zeros_like(spare)


def window_count(samples: Ints, ruler: Ruler) -> Ints:
    """How many windows cover clips of so many samples."""
    size = ruler.max_samples or 1
    return 1 + -(-np.maximum(samples - size, 0) // (size - ruler.overlap))


def windows(samples: Ints, ruler: Ruler, draws: Floats | None) -> tuple[Ints, Ints, Ints]:
    """The windows over clips of so many samples: each one's clip, start and length.

    Their grid begins where the clip does, or with `draws`, at a phase before it.
    """
    size = ruler.max_samples or 1
    hop = size - ruler.overlap
    phase = np.zeros_like(samples)
    if draws is not None:
        for shift in (2 / 3, 1 / 3, 0):
            tried = ((draws + shift) % 1 * hop).astype(np.int64)
            last = samples + tried - (window_count(samples + tried, ruler) - 1) * hop
            has_sliver = np.minimum(size - tried, last) < _SLIVER * hop
            phase = np.where(has_sliver | (samples <= size), phase, tried)
    counts = window_count(samples + phase, ruler)
    clip = np.repeat(np.arange(len(samples)), counts)
    number = np.arange(len(clip)) - (np.cumsum(counts) - counts)[clip]
    start = number * hop - phase[clip]
    start, stop = np.maximum(start, 0), np.minimum(start + size, samples[clip])
    # An end window under the minimum length reaches into its neighbour, and is not dropped.
    least = np.minimum(ruler.min_samples, samples[clip])
    stop = np.maximum(stop, least)
    start = np.minimum(start, stop - least)
    return clip, start, stop - start
