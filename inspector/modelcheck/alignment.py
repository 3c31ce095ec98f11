"""Find one clip's real part in an array of a batch, whatever its axes mean.

The clip's own array, from a run alone, gives the part's shape. An axis that is longer in the batch
holds rows, time or both, so the part can lie at only a few places along it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import numpy as np

Index = tuple[slice | int, ...]
Known = dict[tuple[int, int], slice | int]
"""By an axis's size alone and in the batch: where the clip lies along it."""
_MOST_PLACES = 300  # attention's rows × time × time has up to 150
_MASK_VALUE = 1e4  # attention masks add -1e4 or less, which says nothing of the other values' size


@dataclass(frozen=True)
class Place:
    """Where a clip lies in its batch."""

    row: int
    rows: int
    start: float = 0.0
    """The share of its row that comes before it."""


def _spans(own: int, full: int, place: Place) -> list[slice]:
    """Where `own` entries may lie along an axis of `full`, the likeliest first."""
    row, rows, (each, rest) = place.row, place.rows, divmod(full, place.rows)
    if own >= full:
        return [slice(None)] * (own == full)
    if own == 1 and full == rows:
        return [slice(row, row + 1)]
    first = round(place.start * full)
    near = (first + 1, first - 1) if place.start else ()
    starts = (first, *near, 0, full - own, (full - own) // 2)  # the last two: flipped, or centred
    spans = [(start, 1) for start in starts if 0 <= start <= full - own]
    if not rest and own <= each:  # rows merged with heads or time, in either order
        within = min(round(place.start * each), each - own)
        merged = [(row * each + within, 1), (within * rows + row, rows)]
        spans += merged
    return [slice(start, start + own * step, step) for start, step in dict.fromkeys(spans)]


def _indices(own: tuple[int, ...], full: tuple[int, ...], place: Place) -> Iterator[Index]:
    if len(own) == len(full):
        spans = (_spans(a, b, place) for a, b in zip(own, full, strict=True))
        yield from islice(product(*spans), _MOST_PLACES)
    elif len(own) + 1 == len(full):  # squeeze() took the axis of rows from the lone clip
        for axis in (axis for axis, size in enumerate(full) if size == place.rows):
            for index in _indices(own, full[:axis] + full[axis + 1 :], place):
                yield (*index[:axis], place.row, *index[axis:])


def distance(own: Any, other: Any) -> float:
    """The norm of the difference as a share of the norm of `own`. Like infinities don't differ."""
    same = (own == other) | (np.isnan(own) & np.isnan(other))
    with np.errstate(all="ignore"):
        moved = np.linalg.norm(np.where(same, 0, np.subtract(own, other, dtype=complex)))
    size = np.linalg.norm(np.where(np.isfinite(own), own, 0))
    return float(moved / (size or 1)) if np.isfinite(moved) else np.inf


def closest(
    own: np.ndarray, batch: np.ndarray, place: Place, known: Known | None = None
) -> Index | None:
    """The part of `batch` that stands for `own`, or None if no part has its shape.

    Values may vary little along time, so `known` spans hold, and otherwise a less likely place must
    be clearly closer to be chosen.
    """
    indices = list(_indices(own.shape, batch.shape, place))
    if known and own.ndim == batch.ndim:
        usual = [known.get(sizes) for sizes in zip(own.shape, batch.shape, strict=True)]
        fitting = (i for i in indices if all(b in (None, a) for a, b in zip(i, usual, strict=True)))
        indices = list(fitting) or indices
    distances = [distance(own, batch[index]) * (3 if n else 1) for n, index in enumerate(indices)]
    return indices[int(np.argmin(distances))] if indices else None


def agrees(
    own: np.ndarray, batch: np.ndarray, place: Place, tolerance: float, known: Known | None = None
) -> bool | None:
    """Whether `batch` holds `own`, in any row since a model may sort them. None if it can't.

    Where it does, the spans are added to `known`.
    """
    if not own.size or next(_indices(own.shape, batch.shape, place), None) is None:
        return None
    sizes = np.abs(own[np.abs(own) < _MASK_VALUE])
    floor = tolerance * float(sizes.mean()) if sizes.size else 0.0
    last = own.flat[-1].item()
    for row in dict.fromkeys([place.row, *range(place.rows)]):
        for index in _indices(own.shape, batch.shape, replace(place, row=row)):
            part = np.asarray(batch[index])
            if abs(part.flat[-1].item() - last) > floor + tolerance * abs(last):
                continue  # one value rules out most places, at a hundredth of the cost
            if np.isclose(part, own, tolerance, floor, equal_nan=True).all():
                if known is not None and own.ndim == batch.ndim:
                    known.update(zip(zip(own.shape, batch.shape, strict=True), index, strict=True))
                return True
    return False


def real_parts(
    alone: list[np.ndarray], batch: np.ndarray, places: list[Place], tolerance: float
) -> list[Index] | None:
    """Each clip's part of an output, or None where the output is not made of such parts."""
    if not batch.ndim or batch.size < sum(own.size for own in alone):
        return None
    ends = np.cumsum([own.shape[0] if own.ndim else 0 for own in alone]).tolist()
    is_joined = ends[-1] == len(batch) and all(own.shape[1:] == batch.shape[1:] for own in alone)
    parts = []
    for own, place, end in zip(alone, places, ends, strict=True):
        if is_joined and len(batch) > len(alone):  # as values[mask] gives
            parts.append((slice(end - len(own), end),))
            continue
        rows = dict.fromkeys([place.row, *range(place.rows)])
        found = (closest(own, batch, replace(place, row=row)) for row in rows)
        if (index := next(found)) is None:
            return None
        if distance(own, batch[index]) > tolerance and agrees(own, batch, place, tolerance):
            index = min(filter(None, found), key=lambda i: distance(own, batch[i]), default=index)
        parts.append(index)  # type: ignore[arg-type]
    return parts  # type: ignore[return-value]
