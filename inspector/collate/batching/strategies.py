"""The batching strategies. Each groups the kept clips of one epoch into batches."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..ruler import Ruler
from .edges import best_edges
from .partition import Caps, cheapest_cuts, fill, fill_while

Grouping = tuple[Ints, Ints]
"""Clips in batch order, and the size of each batch."""

# The sharing of pools; see `Rows.pools_open`. The first three were searched for the least padding
# at a given repeat rate on the six lists of lengths in docs/benchmarks.md, where the optimum is
# flat.
_NEIGHBOURS = 0.01  # the share of clips on each side over which crowding is measured
_CROWDED = 0.77  # all pools are open from this share of the median crowding upward
_FEWEST_POOLS = 0.125  # the share of pools that stays open to the rarest lengths
_FEWEST_TIED_BATCHES = 16  # so that a tie's last, partly filled batch adds at most 1 step in 16
_OF_THE_SPACING = 0.9  # as copies are only about evenly far apart
_CLIPS_AT_ONCE = 1 << 20  # working arrays then take tens of megabytes


@dataclass(frozen=True)
class Rows:
    """The lengths to batch. Without speeds or windows, every epoch shares one of these."""

    samples: Ints
    """Each clip's length after cropping."""
    padded: Ints
    """The padded length of a batch in which that clip is the longest."""
    ruler: Ruler
    caps: Caps
    full_batches: bool
    timeline: Ints | None = None
    """Where clips are repeated: a random order in which their copies lie far apart."""
    copies: Ints | None = None
    """With it, how many times each row's clip comes."""

    def shuffled(self, rng: np.random.Generator) -> Ints:
        return rng.permutation(len(self.samples)) if self.timeline is None else self.timeline

    def stretches(self, most: int) -> list[Ints]:
        """The timeline in sorted runs of whole batches, too short for two copies of a clip."""
        assert self.timeline is not None and self.copies is not None
        spacing = len(self.copies) / self.copies.max()
        rows = min(int(self.caps.rows_at(np.median(self.padded, keepdims=True))[0]), most)
        size = max(min(most, int(_OF_THE_SPACING * spacing)) // rows, 1) * rows
        runs = np.split(self.timeline, range(size, len(self.timeline), size))
        return [run[np.argsort(self.samples[run], kind="stable")] for run in runs]

    @cached_property
    def edges(self) -> Ints:
        """Bucket edges in samples: the config's, or the best for these clips."""
        if self.ruler.edges.size:
            return self.ruler.edges
        floor = self.ruler.min_samples
        return best_edges(np.maximum(self.samples, floor), self.ruler.config.batching.num_buckets)

    @cached_property
    def _sort_keys(self) -> Ints:
        """The lengths, or their ranks where a length × the number of clips would overflow."""
        if (int(self.samples.max()) + 1) * len(self.samples) < 2**63:
            return self.samples
        return np.unique(self.samples, return_inverse=True)[1]

    @cached_property
    def pools_open(self) -> Ints:
        """For each clip, from the shortest to the longest, how many pools it may be dealt to.

        A rare length dealt over every pool finds no close neighbour in any, and drags a whole
        batch's padding with it. So rare lengths share the first few pools. For a given repeat
        rate, padding is least when the count follows √(clips per second of length ÷ batch rows).
        """
        count = len(self.samples)
        pools = count / self.ruler.config.batching.pool_size
        share = self._crowding()
        share /= _CROWDED * np.median(share)
        np.clip(share, _FEWEST_POOLS, 1, out=share)
        share *= pools
        return np.maximum(np.rint(share, out=share).astype(np.int32), 1)

    def _crowding(self) -> Floats:
        """√(clips per sample of length ÷ batch rows), from the shortest clip to the longest."""
        count, lengths = len(self.samples), np.sort(self.samples)
        reach, crowding = max(8, int(count * _NEIGHBOURS)), np.empty(count)
        for start in range(0, count, _CLIPS_AT_ONCE):
            at = np.arange(start, min(start + _CLIPS_AT_ONCE, count))
            low, high = np.maximum(at - reach, 0), np.minimum(at + reach, count - 1)
            density = (high - low + 1) / (lengths[high] - lengths[low] + 1)
            crowding[at] = np.sqrt(density / self.caps.rows_at(self.ruler.padded(lengths[at])))
        return crowding

    @cached_property
    def large_ties(self) -> list[Ints]:
        """Each group of clips of one padded length that would fill a batch in every pool.

        Such as the one-second clips of a keyword corpus, or all those cropped to the maximum. At
        random among themselves they pad nothing and repeat no more than in pools, where each
        pool's share of them would end in a partly filled batch.
        """
        pools = len(self.samples) / self.ruler.config.batching.pool_size
        if pools < 2 or self.full_batches or self.timeline is not None:
            return []
        lengths, counts = np.unique(self.padded, return_counts=True)
        is_large = counts >= max(pools, _FEWEST_TIED_BATCHES) * self.caps.rows_at(lengths)
        return [np.flatnonzero(self.padded == length) for length in lengths[is_large]]

    @cached_property
    def untied(self) -> tuple[Ints, "Rows"]:
        """The clips outside `large_ties`, and those alone as `Rows`."""
        clips = np.delete(np.arange(len(self.samples)), np.concatenate(self.large_ties))
        return clips, replace(self, samples=self.samples[clips], padded=self.padded[clips])

    def by_length(self, rng: np.random.Generator) -> Ints:
        """The clips from shortest to longest, with equal lengths in random order."""
        count = len(self.samples)
        shuffled = rng.permutation(count)
        keys = self._sort_keys[shuffled]  # worked on in place, as there may be many millions
        keys *= count
        keys += np.arange(count, dtype=np.min_scalar_type(-count))
        keys.sort()
        keys %= count
        return shuffled[keys]

    def filled(self, runs: list[Ints]) -> Grouping:
        """Fill batches from each run in turn. Full batches leave out the end of each run."""
        if self.full_batches and self.caps.rows:
            runs = [run[: len(run) - len(run) % self.caps.rows] for run in runs]
        return np.concatenate(runs), np.concatenate([self._sizes(run) for run in runs])

    def _sizes(self, run: Ints) -> Ints:
        if not self.ruler.packed or self.caps.positions is None:
            return fill(self.padded[run], self.caps)
        gap, longest = self.ruler.config.padding.gap, self._longest_packed
        ends = np.r_[0, np.cumsum(self.ruler.positions(self.samples[run]) + gap)].tolist()
        return fill_while(len(run), self.caps.rows, lambda a, b: ends[b] - ends[a] - gap <= longest)

    @cached_property
    def _longest_packed(self) -> int:
        """The longest row that the budget allows, once it is rounded up."""
        multiple, budget = self.ruler.config.padding.multiple_of, self.caps.positions or 0
        lengths = range(0, budget + 1, multiple)
        over = bisect_right(
            lengths, False, key=lambda n: bool(self.caps.cost(np.array(n)) > budget)
        )
        return lengths[over - 1]


def _split_by(clips: Ints, groups: np.ndarray) -> list[Ints]:
    """The clips of each group that has any, in their given order."""
    narrow = groups.astype(np.min_scalar_type(int(groups.max())))  # small integers sort in O(n)
    runs = np.split(clips[np.argsort(narrow, kind="stable")], np.cumsum(np.bincount(groups))[:-1])
    return [run for run in runs if len(run)]


def _set_aside(run: Ints, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Split a run into whole batches' worth and a random rest, both in order."""
    rest = np.zeros(len(run), dtype=bool)
    rest[rng.choice(len(run), len(run) % size, replace=False)] = True
    return run[~rest], run[rest]


def _random(rows: Rows, rng: np.random.Generator) -> Grouping:
    return rows.filled([rows.shuffled(rng)])


def _sorted(rows: Rows, rng: np.random.Generator) -> Grouping:
    if rows.timeline is not None:
        runs = rows.stretches(len(rows.samples))
        is_full = rows.caps.positions is None and not rows.full_batches
        return rows.filled(runs) if is_full else _cut_pools(rows, runs, rng, _step_cost(rows))
    run = rows.by_length(rng)
    if rows.full_batches and rows.caps.rows:
        run, _ = _set_aside(run, rows.caps.rows, rng)
    return rows.filled([run])


def _buckets(rows: Rows, rng: np.random.Generator) -> Grouping:
    clips = rows.shuffled(rng)
    buckets = np.searchsorted(rows.edges, rows.samples)
    if rows.copies is not None:
        buckets = _join_buckets_for_copies(buckets, rows.copies, 1 / rows.caps.rows_at(rows.padded))
    return rows.filled(_split_by(clips, buckets[clips]))


def _join_buckets_for_copies(buckets: Ints, copies: Ints, batch_shares: Floats) -> Ints:
    """Join neighbouring buckets until each has a batch for every copy of any of its clips."""
    batches, most = np.bincount(buckets, batch_shares), np.ones(buckets.max() + 1, np.int64)
    np.maximum.at(most, buckets, copies)
    joined, first = np.arange(len(most)), 0
    for bucket in range(len(most)):
        joined[bucket], run = first, slice(first, bucket + 1)
        if most[run].max() == 1 or batches[run].sum() >= most[run].max():
            first = bucket + 1
    joined[first:] = joined[max(first - 1, 0)]
    return joined[buckets]


def _step_cost(rows: Rows) -> float:
    caps = rows.caps
    by_rows = caps.rows * float(rows.padded.mean()) if caps.rows else np.inf
    return rows.ruler.config.batching.step_cost * min(by_rows, caps.positions or np.inf)


def _pools(rows: Rows, rng: np.random.Generator) -> Grouping:
    step_cost = _step_cost(rows)
    if not rows.large_ties:
        return _cut_pools(rows, _deal_pools(rows, rng), rng, step_cost)
    tied, tied_sizes = rows.filled([rng.permutation(tie) for tie in rows.large_ties])
    others, rest = rows.untied
    if not len(others):
        return tied, tied_sizes
    clips, sizes = _cut_pools(rest, _deal_pools(rest, rng), rng, step_cost)
    return np.concatenate([tied, others[clips]]), np.concatenate([tied_sizes, sizes])


def _deal_pools(rows: Rows, rng: np.random.Generator) -> list[Ints]:
    """The pools, each from its shortest clip to its longest."""
    if rows.timeline is not None:
        return rows.stretches(rows.ruler.config.batching.pool_size)
    pool = (rows.pools_open * rng.random(len(rows.samples))).astype(np.int32)
    return _split_by(rows.by_length(rng), pool)


def _cut_pools(
    rows: Rows, runs: list[Ints], rng: np.random.Generator, step_cost: float
) -> Grouping:
    caps = rows.caps
    if rows.full_batches and caps.rows:
        parts = [_set_aside(run, caps.rows, rng) for run in runs]
        rest = np.concatenate([rest for _, rest in parts])
        rest, _ = _set_aside(rest[np.argsort(rows.samples[rest], kind="stable")], caps.rows, rng)
        return rows.filled([*(whole for whole, _ in parts), rest])
    if rows.ruler.packed:
        return rows.filled(runs)
    sizes, at_once = [], max(1, _CLIPS_AT_ONCE // len(runs[0]))
    for first in range(0, len(runs), at_once):
        padded = [rows.padded[run] for run in runs[first : first + at_once]]
        sizes += cheapest_cuts(padded, caps, step_cost)
    return np.concatenate(runs), np.concatenate(sizes)


def fixed_shapes(rows: Rows, rng: np.random.Generator) -> Grouping:
    """Full batches under a budget, so that each padded length has one shape.

    A length's last batch is filled with random clips of the next shorter one. Only the last
    remainder is left out, which is under one batch of the shortest clips.
    """
    clips = rows.shuffled(rng)
    clips = clips[np.argsort(-rows.padded[clips], kind="stable")]
    room, sizes, taken = rows.caps.rows_at(rows.padded[clips]), [], 0
    while taken < len(clips) and taken + room[taken] <= len(clips):
        sizes.append(room[taken])
        taken += room[taken]
    return clips[:taken], np.array(sizes, np.int64)


STRATEGIES: dict[str, Callable[[Rows, np.random.Generator], Grouping]] = {
    "random": _random,
    "sorted": _sorted,
    "buckets": _buckets,
    "pools": _pools,
}
