"""Cut a run of clips into batches, under the caps."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Ints
from ..ruler import Ruler

CELLS_AT_ONCE = 1 << 17  # of a cost table: a megabyte, which stays in the processor's cache
# Past this many rows in a batch, trying every cut takes seconds per 100,000 clips. Cuts are then
# tried at every 64th of a batch, which costs under 2% of its fill.
_MOST_ROWS_EXACTLY = 4096
_PLACES_IN_A_BATCH = 64
_UNLIMITED = 1 << 48


@dataclass(frozen=True)
class Caps:
    """The most that one step may hold: rows, and in each of its parts, rows × padded length."""

    rows: int | None
    positions: int | None
    quadratic: float | None = None
    """The length at which a row counts twice."""
    parts: int = 1

    @classmethod
    def of(cls, ruler: Ruler) -> Self:
        batching = ruler.config.batching
        quadratic = (
            batching.quadratic_seconds and batching.quadratic_seconds * ruler.rate / ruler.hop
        )
        # Without a batch size, the budget alone sizes a step, and parts only divide it.
        parts = batching.parts if batching.batch_size else 1
        return cls(batching.batch_size, ruler.budget, quadratic, parts)

    def cost(self, padded: np.ndarray) -> np.ndarray:
        """What one row of each padded length takes of `positions`."""
        return padded if self.quadratic is None else padded * (1 + padded / self.quadratic)

    def fitting(self, padded: Ints) -> Ints:
        """The most rows that the budget allows in one tensor of each padded length."""
        if self.positions is None:
            return np.full(len(padded), _UNLIMITED)
        return (self.positions // np.maximum(self.cost(padded), 1)).astype(np.int64, copy=False)

    def longest_row(self, ruler: Ruler, most: int) -> int:
        """The most samples, up to `most`, that fit the budget alone once padded; 0 if none do."""

        def overruns(samples: int) -> bool:
            return not self.fitting(ruler.padded([samples]))[0]

        return bisect_left(range(1, most + 1), True, key=overruns) if overruns(most) else most

    def rows_at(self, padded: Ints) -> Ints:
        """The most rows in a step whose rows all have each padded length."""
        return np.minimum(self.fitting(padded) * self.parts, self.rows or _UNLIMITED)


def fill(padded: Ints, caps: Caps) -> Ints:
    """The sizes of batches that each take clips, in the given order, until a cap is reached."""
    if caps.positions is None and caps.rows is not None:
        full, rest = divmod(len(padded), caps.rows)
        return np.array([caps.rows] * full + [rest] * (rest > 0), dtype=np.int64)
    if caps.parts > 1:
        room = caps.fitting(padded)
        return fill_while(len(padded), caps.rows, lambda a, b: _fit(room[a:b], caps.parts))
    sizes = []
    rows = most = 0
    for limit in caps.rows_at(padded).tolist():
        if rows == 0 or limit < most:
            most = limit
        if rows >= most:
            sizes.append(rows)
            rows, most = 0, limit
        rows += 1
    return np.array(sizes + [rows] * (rows > 0), dtype=np.int64)


def _fit(room: Ints, parts: int) -> bool:
    """Whether rows fit so many parts, given how many fit a part in which each is the longest."""
    room, placed = np.sort(room), 0
    for _ in range(parts):
        placed += room[min(placed, len(room) - 1)]
    return placed >= len(room)


def fill_while(count: int, most: int | None, fits: Callable[[int, int], bool]) -> Ints:
    """Sizes of batches that each take rows in order, up to `most`, while `fits(start, stop)`."""
    sizes, start, size = [], 0, 1
    while start < count:
        limit = min(most or count, count - start)
        low, high = 1, min(2 * size, limit)
        while low < limit and fits(start, start + high):
            low, high = high, min(2 * high, limit)
        stops = range(start + low + 1, start + high)
        size = low + bisect_left(stops, True, key=lambda stop: not fits(start, stop))
        sizes.append(size)
        start += size
    return np.array(sizes, dtype=np.int64)


def cheapest_cuts(runs: Sequence[Ints], caps: Caps, step_cost: float) -> list[Ints]:
    """For each ascending run of padded lengths, the batch sizes of least total cost.

    A batch costs rows × padded length + `step_cost`. With `best[j]` the cost of the first j clips,
    `best[j] = min(best[j - rows] + rows × padded[j - 1] + step_cost)` over the rows that fit. All
    runs advance together, one clip a turn, so that NumPy does the inner loops.
    """
    counts = np.array([len(run) for run in runs])
    longest = int(counts.max())
    padded = np.zeros((longest, len(runs)))
    room = np.ones((longest, len(runs)), dtype=np.int64)
    for lane, run in enumerate(runs):
        padded[: len(run), lane] = run
        room[: len(run), lane] = np.minimum(caps.rows_at(run), np.arange(1, len(run) + 1))

    margin = int(room.max())
    if margin > _MOST_ROWS_EXACTLY:
        return [_coarse_cuts(run, caps, step_cost) for run in runs]
    best = np.zeros((len(runs), margin + longest + 1))  # best[:, margin + j] is for j clips
    start = 0
    while start < longest:
        turns = max(1, CELLS_AT_ONCE // (margin * len(runs)))
        stop = min(longest, start + turns)
        lanes = int(np.flatnonzero(counts > start)[-1]) + 1
        width = int(room[start:stop, :lanes].max())
        rows = np.arange(width, 0, -1)
        costs = padded[start:stop, :lanes, None] * rows + step_cost
        costs[rows > room[start:stop, :lanes, None]] = np.inf
        live = best[:lanes]
        for end, cost in enumerate(costs, margin + start + 1):
            cost += live[:, end - width : end]
            np.minimum.reduce(cost, axis=1, out=live[:, end])
        start = stop
    return _trace_back(best, padded, room, counts, margin)


def _coarse_cuts(run: Ints, caps: Caps, step_cost: float) -> Ints:
    """The same recurrence for one run, over a few places in each batch."""
    room, found = np.minimum(caps.rows_at(run), len(run)), [len(run)]
    while found[-1]:
        found.append(max(found[-1] - max(int(room[found[-1] - 1]) // _PLACES_IN_A_BATCH, 1), 0))
    places = np.array(found[::-1])
    best, before = np.zeros(len(places)), np.zeros(len(places), np.int64)
    for at, end in enumerate(places[1:].tolist(), 1):
        first = np.searchsorted(places, end - room[end - 1])
        costs = best[first:at] + (end - places[first:at]) * float(run[end - 1])
        best[at], before[at] = costs.min() + step_cost, first + costs.argmin()
    cuts = [len(places) - 1]
    while cuts[-1]:
        cuts.append(before[cuts[-1]])
    return np.diff(places[cuts[::-1]])


def _trace_back(
    best: np.ndarray, padded: np.ndarray, room: Ints, counts: Ints, margin: int
) -> list[Ints]:
    """Walk each run from its end, taking at each cut the batch that gave the least cost."""
    lanes, ends = np.arange(len(counts)), counts.copy()
    taken = []
    while (live := lanes[ends > 0]).size:
        end = ends[live]
        fitting = room[end - 1, live]
        rows = np.arange(fitting.max(), 0, -1)  # of equally good batches, the fullest
        costs = best[live[:, None], (margin + end)[:, None] - rows]
        costs += padded[end - 1, live][:, None] * rows
        costs[rows > fitting[:, None]] = np.inf
        sizes = np.zeros(len(counts), dtype=np.int64)
        sizes[live] = rows[costs.argmin(axis=1)]
        ends -= sizes
        taken.append(sizes)
    return [sizes[sizes > 0] for sizes in np.array(taken[::-1]).T]
