"""Bucket edges that waste the least padding."""

import numpy as np

from ..arrays import Ints

MAX_CANDIDATES = 8192  # it bounds the search, and is far finer than any buckets


def best_edges(lengths: Ints, buckets: int) -> Ints:
    """The upper ends of at most `buckets` buckets that minimise the sum of each clip's edge.

    The last edge is the longest length. The answer is exact up to `MAX_CANDIDATES` distinct
    lengths; beyond that, edges are chosen among that many, spread by both rank and value.
    """
    values, counts = np.unique(lengths, return_counts=True)
    below = np.cumsum(counts)
    if len(values) <= buckets:
        return values
    if len(values) > MAX_CANDIDATES:
        half = MAX_CANDIDATES // 2
        by_rank = np.searchsorted(below, np.linspace(1, below[-1], half))
        by_value = np.searchsorted(values, np.linspace(values[0], values[-1], half), "right") - 1
        chosen = np.union1d(by_rank, by_value)
        values, below = values[chosen], below[chosen]

    # Cut j lies after the first j values. cost[j] is the least cost of the clips before it.
    edge = np.concatenate([[0.0], values])
    clips = np.concatenate([[0.0], below])
    cost = edge * clips
    earlier_cuts = []
    for _ in range(buckets - 1):
        cost, earlier = _add_bucket(cost, edge, clips)
        earlier_cuts.append(earlier)
    cuts = [len(values)]
    for earlier in reversed(earlier_cuts):
        cuts.append(int(earlier[cuts[-1]]))
    return values[np.setdiff1d(cuts, [0]) - 1]


def _add_bucket(cost: np.ndarray, edge: np.ndarray, clips: np.ndarray) -> tuple[np.ndarray, Ints]:
    """`min over i ≤ j of cost[i] + edge[j] × (clips[j] − clips[i])` for every j, with the best i.

    The best i never falls as j rises, so each solved j narrows the search for its neighbours.
    Halving the stride solves them all in O(n log n).
    """
    last = len(cost) - 1
    least = np.zeros(last + 1)
    best = np.zeros(last + 1, dtype=np.int64)
    stride = 1 << (last.bit_length() - 1)
    while stride:
        ends = np.arange(stride, last + 1, 2 * stride)
        low = best[ends - stride]
        high = np.where(ends + stride <= last, best[np.minimum(ends + stride, last)], last)
        spans = np.maximum(np.minimum(high, ends) - low, 0) + 1
        firsts = np.cumsum(spans) - spans
        i = np.arange(spans.sum()) + np.repeat(low - firsts, spans)
        j = np.repeat(ends, spans)
        tried = cost[i] + edge[j] * (clips[j] - clips[i])
        least[ends] = np.minimum.reduceat(tried, firsts)
        best[ends] = np.minimum.reduceat(np.where(tried == least[j], i, last), firsts)
        stride //= 2
    return least, best
