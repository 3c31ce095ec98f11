"""Bucket edges that pad little and leave no bucket with a batch of a few leftover clips.

Such a batch takes a whole optimiser step on a noisy gradient, and that is the main reason why
batching by length trains worse; see docs/training-time.md.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...collate.arrays import Ints
from ...collate.batching.partition import Caps
from ...collate.ruler import Ruler
from ..limits import round_up, tidy

_CANDIDATES = 600  # edges tried; one more bucket then takes a millisecond or two
# These are in units of padded length. A batch of a tenth of the usual clips adds the gradient
# noise of nine full ones, and is charged a quarter of that. A clip that `drop_last` must move or
# leave out is charged four times its length.
_NOISE_COST = 0.25
_LEFTOVER_COST = 4
FULL_ENOUGH = 0.6
"""The share of a full step's clips that every step has, where steps must be even."""


@dataclass(frozen=True)
class FittedBuckets:
    """Each array has an entry for each bucket, from the shortest clips to the longest."""

    edges: tuple[float, ...]
    """In seconds."""
    counts: Ints
    padded: Ints
    rows: Ints
    """The clips in a full batch."""
    cost: float

    @property
    def area(self) -> float:
        """Rows × padded positions, over an epoch."""
        return float(np.dot(self.counts, self.padded.astype(float)))

    @property
    def repeat_rate(self) -> float:
        """On average. A bucket's clip meets each mate again with the odds of rows to clips."""
        return float((np.minimum(self.rows, self.counts) - 1).sum() / self.counts.sum())

    def left_out(self) -> tuple[int, int]:
        """The clips that `drop_last` leaves out, and the most padded positions that they hold."""
        lengths, ends = self.padded[::-1].tolist(), np.cumsum(self.counts[::-1]).tolist()
        taken = 0
        for length, rows, end in zip(lengths, self.rows[::-1].tolist(), ends, strict=True):
            wanted = max(-(-(end - taken) // rows), 0)
            batches = min(wanted, (ends[-1] - taken) // rows)
            taken += batches * rows
            if batches < wanted:
                return ends[-1] - taken, (ends[-1] - taken) * length
        return 0, 0


def fit_buckets(
    samples: Ints, longest: int, ruler: Ruler, full: bool, even: bool, variety: float = 0
) -> Iterator[FittedBuckets]:
    """The best buckets of each count from one up, for as long as one more is any better.

    Args:
        samples: The rows' lengths, in rising order.
        longest: The last edge must hold this many samples.
        ruler: Of a config with the caps to fill, which does not pad to buckets itself.
        full: Whether `drop_last` will be set.
        even: Whether each bucket's last batch must be `FULL_ENOUGH`.
        variety: How many median clips' work is worth one clip less in a bucket's batches.
    """
    caps = Caps.of(ruler)
    edges = _candidates(samples, longest, ruler, caps)
    # Place j lies after the clips up to edge j, and place 0 before all of them.
    limits = ruler.samples(edges)
    below = np.r_[0, np.searchsorted(samples, limits, "right")]
    padded = ruler.padded(np.r_[limits[0], ruler.cropped(limits)])
    rows = np.maximum(caps.rows_at(padded), 1)
    per_row = np.maximum(padded, 1.0)
    if caps.positions and not full:  # half of the budget that whole rows can't use counts too
        per_row *= (
            1 + caps.positions / np.maximum(caps.fitting(padded) * caps.cost(per_row), 1)
        ) / 2
    costs = _costs(below[:, None] - below, rows[:, None], full, even) * per_row[:, None]
    costs += (variety * float(ruler.positions(samples[len(samples) // 2])) * rows)[:, None]

    least = costs[:, 0]
    starts: list[Ints] = []
    while True:
        places = [len(edges)]
        for start in reversed(starts):
            places.insert(0, int(start[places[0]]))
        yield FittedBuckets(
            tuple(edges[place - 1] for place in places),
            np.diff(below[places], prepend=0),
            padded[places],
            rows[places],
            float(least[-1]),
        )
        tried = costs + least
        if not tried[-1].min() < least[-1]:
            return
        starts.append(tried.argmin(axis=1))
        least = tried.min(axis=1)


def _costs(counts: Ints, rows: Ints, full: bool, even: bool) -> np.ndarray:
    """`[end, start]`: the cost, in rows, of the bucket between two places."""
    empty = -counts % rows  # the free rows in its last batch
    if full:  # shorter clips fill them, but for the first bucket, whose last clips are left out
        empty[:, 0] = counts[:, 0] % rows[:, 0]
        extra = _LEFTOVER_COST * empty.astype(float)
    else:
        extra = empty * (0.5 + _NOISE_COST * rows / (rows - empty))
        is_too_small = rows - empty < np.minimum(rows, np.maximum(even * FULL_ENOUGH * rows, 2))
        extra += is_too_small * counts.max()  # as much again as all the clips, so a last resort
    return np.where(counts > 0, counts + extra, np.inf)


def _candidates(samples: Ints, longest: int, ruler: Ruler, caps: Caps) -> list[float]:
    """Round lengths in seconds, spread over the clips by rank and by value."""
    by_rank = samples[np.linspace(0, len(samples) - 1, _CANDIDATES * 3 // 4).astype(int)]
    spaced = np.linspace(samples[0], samples[-1], _CANDIDATES // 4).astype(np.int64)
    marks = np.union1d(by_rank, samples[np.searchsorted(samples, spaced, "right") - 1])

    def rounded(length: int) -> float:
        seconds = round_up(max(length, 1) / ruler.rate)
        return seconds if ruler.rate > 1 else float(math.ceil(seconds))  # series have whole steps

    last = min(rounded(longest), ruler.config.length.max_seconds or np.inf)
    if not caps.fitting(ruler.padded(ruler.samples([last])))[0]:
        last = tidy(longest, ruler.rate)
    lower = np.unique([rounded(mark) for mark in marks.tolist()])
    return [*lower[ruler.samples(lower) < samples[-1]].tolist(), last]
