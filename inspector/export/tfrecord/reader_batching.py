"""The buckets of the shards' reader, and the padding that they give."""

import math
from typing import NamedTuple

import numpy as np

from ...collate.arrays import Ints
from ...collate.batching.edges import best_edges
from ...collate.batching.partition import Caps
from ...collate.notices import Notice
from ...collate.ruler import Ruler
from ...wording import counted


class ReaderBuckets(NamedTuple):
    edges: Ints
    """Each bucket's upper end in samples, inclusive."""
    sizes: Ints
    """The batch size of each bucket, and of the one beyond the last edge."""
    padding: float
    notices: list[Notice]


def reader_buckets(samples: Ints, ruler: Ruler, has_config: bool) -> ReaderBuckets:
    """The config's buckets for rows of so many samples, or the nearest thing to its strategy."""
    batching = ruler.config.batching
    caps = Caps.of(ruler)
    edges = np.zeros(0, np.int64)
    if batching.strategy != "random":
        edges = np.unique(ruler.edges)
        if not edges.size:
            count = batching.num_buckets
            if not (has_config and batching.strategy == "buckets"):  # no more than can be filled
                count = min(count, math.ceil((1 / caps.rows_at(ruler.padded(samples))).sum()))
            edges = best_edges(np.maximum(samples, ruler.min_samples), count)
        edges = edges[edges < samples.max()]
    sizes = np.maximum(caps.rows_at(ruler.padded(np.append(edges, samples.max()))), 1)
    texts = []
    if batching.strategy in ("sorted", "pools"):
        texts.append(
            f'batching.strategy "{batching.strategy}" needs every length in advance, which a '
            f"stream can't give. The reader uses {counted(len(sizes), 'bucket')} instead."
        )
    elif batching.strategy == "random" and ruler.budget is not None:
        texts.append(
            f"To keep batching.batch_seconds with random batches, the reader gives each {sizes[0]} "
            'clips, as many as fit at the longest length. Strategy "buckets" fills them better.'
        )
    notices = [Notice("strategy", text) for text in texts]
    return ReaderBuckets(edges, sizes, _padding(samples, edges, sizes, ruler), notices)


def _padding(samples: Ints, edges: Ints, sizes: Ints, ruler: Ruler) -> float:
    """The padding of one epoch of the reader's batches, were its shuffle perfect."""
    samples = np.random.default_rng(0).permutation(samples)
    bucket = np.searchsorted(edges, samples)
    real = padded = 0
    for number, size in enumerate(sizes.tolist()):
        run = samples[bucket == number]
        if ruler.config.batching.drop_last:
            run = run[: len(run) - len(run) % size]
        if run.size:
            starts = np.arange(0, len(run), size)
            rows = np.diff(starts, append=len(run))
            real += int(ruler.positions(run).sum())
            padded += int((ruler.padded(np.maximum.reduceat(run, starts)) * rows).sum())
    return 1 - real / padded if padded else 0.0
