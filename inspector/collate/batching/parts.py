"""Cut each step into parts by length, for gradient accumulation.

Every step has exactly as many parts as the config says, so a loop can count them.
"""

import numpy as np

from ..arrays import Ints
from .partition import CELLS_AT_ONCE, Caps

# Up to this many rows the cheapest cuts are exact. A larger step is cut at this many evenly spaced
# places, which keeps the time near linear and puts each cut within 0.2% of the step of its best.
_MOST_PLACES = 256
# Where lengths are rounded so that shapes recur, the rows must recur too. On FSDD, cutting only at
# eighths of a step leaves a third of the shapes and saves a quarter of the time, for 3 points of
# padding.
_ROUNDED_PLACES = 8


def regroup_small_steps(rows: Ints, sizes: Ints, parts: int) -> tuple[Ints, Ints]:
    """Join the steps that have fewer rows than parts. Any `parts` rows fit, one to a part."""
    is_small = np.repeat(sizes < parts, sizes)
    full, rest = divmod(int(is_small.sum()), parts)
    joined = np.array([parts] * full + [rest] * (rest > 0), np.int64)
    return np.r_[rows[~is_small], rows[is_small]], np.r_[sizes[sizes >= parts], joined]


def top_up(rows: Ints, sizes: Ints, parts: int) -> tuple[Ints, Ints]:
    """Give every step a row for each part, from the largest steps, or else by repeating rows."""
    if sizes.min() >= parts:
        return rows, sizes
    steps, sizes, repeated = np.split(rows, np.cumsum(sizes)[:-1]), sizes.copy(), 0
    for step in np.repeat(np.arange(len(sizes)), np.maximum(parts - sizes, 0)):
        donor = sizes.argmax()
        if sizes[donor] > parts:
            row, steps[donor] = steps[donor][-1], steps[donor][:-1]
            sizes[donor] -= 1
        else:
            row = rows[repeated % len(rows)]
            repeated += 1
        steps[step] = np.append(steps[step], row)
        sizes[step] += 1
    return np.concatenate(steps), sizes


def cheapest_parts(padded: Ints, sizes: Ints, caps: Caps, parts: int, rounded: bool) -> Ints:
    """`[steps, parts]`: the sizes of the parts that pad least and keep the budget.

    `padded` runs step after step, and rises within each. With `rounded`, cuts fall at few places.
    """
    most = min(max(_ROUNDED_PLACES, 2 * parts), _MOST_PLACES) if rounded else _MOST_PLACES
    result = np.empty((len(sizes), parts), np.int64)
    room, firsts = caps.fitting(padded), np.cumsum(sizes) - sizes
    by_size = np.argsort(-sizes, kind="stable")
    done = 0
    while done < len(sizes):
        count = min(int(sizes[by_size[done]]), most)
        steps = by_size[done : done + max(1, CELLS_AT_ONCE // count**2)]
        size, first = sizes[steps, None], firsts[steps, None]
        places = np.arange(count + 1) * size // count
        if count == most:  # the fullest parts, from the longest down, are sure to fit
            fullest = [size]
            for _ in range(parts - 1):
                end = fullest[-1]
                fullest.append(np.maximum(end - room[first + np.maximum(end - 1, 0)], 0))
            places = np.sort(np.hstack([places, *fullest]))
        last = first + np.maximum(places - 1, 0)
        result[steps] = _best_places(places, padded[last], room[last], parts)
        done += len(steps)
    return result


def _best_places(places: Ints, padded: Ints, room: Ints, parts: int) -> Ints:
    """Dynamic programming over `[steps, places]`, where a part ends at each place."""
    rows = places[:, :, None] - places[:, None, :]  # [step, end, start]
    costs = rows * padded[:, :, None].astype(float)
    costs[(rows <= 0) | (rows > room[:, :, None])] = np.inf
    least, starts = costs[:, :, 0], []
    for _ in range(parts - 1):
        tried = costs + least[:, None, :]
        starts.append(tried.argmin(axis=2))
        least = np.take_along_axis(tried, starts[-1][:, :, None], 2)[:, :, 0]
    steps, ends = np.arange(len(places)), [np.full(len(places), places.shape[1] - 1)]
    for start in reversed(starts):
        ends.append(start[steps, ends[-1]])
    return np.diff(np.take_along_axis(places, np.stack(ends[::-1], 1), 1), prepend=0)
