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
    rng, epochs = np.random.default_rng(0), min(math.ceil(_ROWS_TO_AVERAGE / clips), _MOST_EPOCHS)
    runs, sizes = [], []
    for _ in range(epochs):
        for run, rows in deal(rng):
            full, rest = divmod(len(run), rows)
            runs.append(run[: full * rows] if drop_last else run)
            sizes += [rows] * full + ([rest] if rest and not drop_last else [])
    if not sizes:
        return Average(1.0, 0)
    samples = np.concatenate(runs)
    longest = np.maximum.reduceat(samples, np.cumsum(sizes) - sizes)
    padded = float(ruler.padded(longest).astype(float) @ sizes)
    real = float(ruler.positions(samples).sum(dtype=np.float64))
    return Average(1 - real / padded if padded else 0.0, round(len(sizes) / epochs))
