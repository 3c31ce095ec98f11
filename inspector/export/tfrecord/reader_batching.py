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
from ..simulation import bucket_dealer, simulate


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
    deal = bucket_dealer(samples, edges, sizes.tolist())
    average = simulate(deal, len(samples), ruler, batching.drop_last)
    return ReaderBuckets(edges, sizes, average.padding, notices)
