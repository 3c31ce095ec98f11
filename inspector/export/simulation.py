"""The padding and steps of batchers that are not ours, which shuffle in their own way."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..collate.arrays import Ints
from ..collate.ruler import Ruler

_ROWS_TO_AVERAGE = 20_000  # a small corpus is simulated for several epochs
_MOST_EPOCHS = 50

Dealer = Callable[[np.random.Generator], Iterable[tuple[Ints, int]]]
"""Draws an epoch: runs of the clips' lengths, each with the rows that it is cut into."""


class Average(NamedTuple):
    """The figures of an average epoch."""

    padding: float
    steps: int


def bucket_dealer(samples: Ints, edges: Ints, rows: list[int]) -> Dealer:
    """Shuffles within buckets, given each one's inclusive upper end and its rows in a batch."""
    bucket = np.searchsorted(edges, samples)
    runs = np.split(samples[np.argsort(bucket, kind="stable")], np.cumsum(np.bincount(bucket))[:-1])
    return lambda rng: zip(map(rng.permutation, runs), rows, strict=False)


def simulate(deal: Dealer, clips: int, ruler: Ruler, drop_last: bool) -> Average:
    """Average some epochs of so many clips. The padding is 1 if none has a batch."""
    rng = np.random.default_rng(0)
    real = padded = 0.0
    batches = 0
    epochs = min(math.ceil(_ROWS_TO_AVERAGE / clips), _MOST_EPOCHS)
    for _ in range(epochs):
        for dealt, rows in deal(rng):
            run = dealt[: len(dealt) - len(dealt) % rows] if drop_last else dealt
            if len(run):
                starts = np.arange(0, len(run), min(rows, len(run)))
                lengths = ruler.padded(np.maximum.reduceat(run, starts)).astype(float)
                padded += float(lengths @ np.diff(starts, append=len(run)))
                real += float(ruler.positions(run).sum(dtype=np.float64))
                batches += len(starts)
    return Average(1 - real / padded if padded else float(not batches), round(batches / epochs))
