"""Rows of uneven length -> one array."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from .arrays import Bools, Ints, Samples
from .config.batching import Padding
from .config.features import Output

_FROM_THE_CLIP: dict[str, Literal["wrap", "reflect", "edge"]] = {
    "repeat": "wrap",
    "reflect": "reflect",
    "edge": "edge",
}


def offsets(lengths: Ints, padded: int, side: str) -> Ints:
    """Where the real data starts in each row."""
    spare = padded - lengths
    return {"right": spare * 0, "left": spare, "both": spare // 2}[side]


def pad(
    rows: Sequence[Samples], starts: Ints, padded: int, settings: Padding, fill: float | Samples
) -> Samples:
    """[batch, padded] or [batch, padded, features], writing each cell once."""
    batch = np.empty((len(rows), padded, *rows[0].shape[1:]), dtype=np.float32)
    mode = _FROM_THE_CLIP.get(settings.mode)
    for out, row, start in zip(batch, rows, starts.tolist(), strict=True):
        stop = start + len(row)
        if mode and len(row):
            out[:] = np.pad(row, [(start, padded - stop)] + [(0, 0)] * (row.ndim - 1), mode=mode)
        else:
            out[:start] = fill
            out[start:stop] = row
            out[stop:] = fill
    return batch


def packed_offsets(lengths: Ints, padded: int, settings: Padding) -> Ints:
    """Where each clip starts in the one row of a packed batch."""
    ends = np.cumsum(lengths + settings.gap) - settings.gap
    return ends - lengths + offsets(ends[-1:], padded, settings.side)


def pack(rows: Sequence[Samples], starts: Ints, padded: int, fill: float | Samples) -> Samples:
    """[1, padded] or [1, padded, features], writing each cell once."""
    batch = np.empty((padded, *rows[0].shape[1:]), dtype=np.float32)
    done = 0
    for row, start in zip(rows, starts.tolist(), strict=True):
        batch[done:start] = fill
        done = start + len(row)
        batch[start:done] = row
    batch[done:] = fill
    return batch[None]


def segments(lengths: Ints, starts: Ints, padded: int) -> Ints:
    """[1, padded]: 0 on padding, and on each clip its number, from 1."""
    numbers = np.zeros((1, padded), dtype=np.int64)
    for number, (start, length) in enumerate(zip(starts, lengths, strict=True), 1):
        numbers[0, start : start + length] = number
    return numbers


def mask(lengths: Ints, starts: Ints, padded: int) -> Bools:
    """[batch, padded]: true on real positions."""
    real = np.zeros((len(lengths), padded), dtype=bool)
    for row, start, length in zip(real, starts.tolist(), lengths.tolist(), strict=True):
        row[start : start + length] = True
    return real


def arrange(batch: Samples, settings: Output) -> Samples:
    """[batch, time] or [batch, time, features] in the configured layout."""
    if settings.layout == "time_last" and batch.ndim == 3:
        batch = np.ascontiguousarray(batch.transpose(0, 2, 1))
    if settings.channel_axis == "none":
        return batch
    return np.expand_dims(batch, 1 if settings.channel_axis == "first" else -1)
