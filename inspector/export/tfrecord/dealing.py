"""Dealing clips to shards of like size, and cutting a shard into parts of bounded size."""

import heapq

import numpy as np
import polars as pl

from ...collate.arrays import Ints
from ...collate.notices import Fix
from ..errors import ExportError
from .contents import Contents

PART_BYTES = 128 << 20  # About one default shard, and seconds of work for one core.
MAX_SHARDS = 99_999  # The names have five digits.

# TensorFlow's guide to TFRecord suggests files of 100 MB or more, and enough to read in parallel.
_DEFAULT_SHARD_BYTES = 120 << 20
_FEWEST_BY_DEFAULT = 8


def deal(contents: Contents, shards: int | None) -> list[Ints]:
    """Each shard's rows, in the order to write them. Raises `ExportError` on a bad count."""
    sizes = contents.sizes
    most = min(len(sizes), MAX_SHARDS)
    if shards is None:
        shards = min(most, max(_FEWEST_BY_DEFAULT, -(-int(sizes.sum()) // _DEFAULT_SHARD_BYTES)))
    if not 1 <= shards <= most:
        raise ExportError(
            f"{len(sizes):,} clips can't be dealt to {shards:,} shards.",
            Fix(f"Give a number from 1 to {most:,}", "shards"),
        )
    if _slow_to_seek(contents.corpus.clips):
        return _in_order(sizes, shards)
    # The largest clip left goes to the lightest shard. Each shard then spans the corpus, and is
    # shuffled too, since a reader's shuffle buffer can't undo an order by class or speaker.
    owner = np.empty(len(sizes), np.int64)
    loads = [(0, shard) for shard in range(shards)]
    for row in np.argsort(-sizes, kind="stable"):
        load, owner[row] = loads[0]
        heapq.heapreplace(loads, (load + sizes.item(row), loads[0][1]))
    rows = np.random.RandomState(0).permutation(len(sizes))  # RandomState's stream never changes
    rows = rows[np.argsort(owner[rows], kind="stable")]
    return np.split(rows, np.cumsum(np.bincount(owner))[:-1])


def parts(sizes: Ints) -> list[slice]:
    """Runs of one shard's clips, of at most about `PART_BYTES` each."""
    count = min(len(sizes), -(-int(sizes.sum()) // PART_BYTES))
    return [slice(int(run[0]), int(run[-1]) + 1) for run in _in_order(sizes, count)]


def _in_order(sizes: Ints, count: int) -> list[Ints]:
    """`count` runs of like size, none empty."""
    middles = np.cumsum(sizes) - sizes / 2
    steps = np.arange(1, count)
    cuts = np.searchsorted(middles, sizes.sum() * steps / count)
    cuts = np.maximum.accumulate(np.clip(cuts - steps, 0, len(sizes) - count)) + steps
    return np.split(np.arange(len(sizes)), cuts)


def _slow_to_seek(clips: pl.DataFrame) -> bool:
    """Whether the clips lie in compressed containers, which are best read from end to end."""
    if "at_packed" not in clips.columns:
        return False
    return bool(clips["at_packed"].any() or (clips["at_coding"] == "cell").any())
