"""Multichannel time series: rows of text, or arrays.

This module is also the decoder of the series layout. It uses no Polars and starts no threads, so
it is safe in forked workers.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ....collate.arrays import Samples
from ...problems import Unreadable
from ...reader import Location
from ..containers.shard_file import require_unchanged
from . import arrays, text


def resembles(path: str) -> bool:
    """Whether a file starts like a series, even a damaged one. Quick."""
    if is_array(path):
        return True
    try:
        return text.starts_with_numbers(path)
    except Unreadable as error:
        return error.kind not in ("not_series", "empty")
    except OSError:
        return False


def read(clip: Location, start: int, frames: int) -> Samples:
    """Up to `frames` steps from `start`, as float32 `[steps, channels]`."""
    parts = list(_windows(clip, start, frames))
    if not parts:
        return np.zeros((0, clip.channels), np.float32)
    return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)


def stream(clip: Location, block_frames: int) -> Iterator[Samples]:
    """Every step of the file, in blocks of at most `block_frames`."""
    for part in _windows(clip, 0, 1 << 62):
        for first in range(0, len(part), block_frames):
            yield np.ascontiguousarray(part[first : first + block_frames])


def _windows(clip: Location, start: int, frames: int) -> Iterator[Samples]:
    """`clip.at` may hold `columns`, the channels' places ("3,1,2"), the file's `encoding`,
    and the `ranges` of one series in a long table.
    """
    kept = tuple(map(int, clip.at["columns"].split(","))) if clip.at.get("columns") else None
    if is_array(clip.path):
        parts = arrays.window(clip, start, frames, kept)
    elif ranges := clip.at.get("ranges"):
        require_unchanged(clip)
        parts = text.window_of_ranges(clip.path, ranges, start, frames, kept, clip.at["encoding"])
    else:
        parts = text.window(clip.path, start, frames, kept, clip.at.get("encoding"))
    for part in parts:
        if part.shape[1] != clip.channels:
            raise Unreadable(
                "wrong_width",
                f"It has {part.shape[1]} columns, but had {clip.channels} when it was scanned. "
                "Scan again.",
            )
        yield part


def is_array(path: str) -> bool:
    return path.lower().endswith(arrays.SUFFIXES)
