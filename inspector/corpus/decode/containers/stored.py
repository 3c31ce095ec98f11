"""The decoder of clips whose bytes lie verbatim in a shard: an audio file, or bare samples.

`clip.at` holds `offset`, `size`, `packed` and `coding`, which is "file" or a NumPy type; the
shard's `version`; and for a segment of an audio file, its `start`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

import numpy as np
import numpy.typing as npt

from ....collate.arrays import Samples
from ...reader import Location
from .. import audio, disk_cache, files
from .shard_file import DamagedShard, PackedFile, changed_error, open_shard, require_unchanged

Value = TypeVar("Value")

_LEAST_BYTES = 1 << 14  # room for the headers and texts between two very short clips
_SEEKS = 16  # that a decoder makes to find a window, at most: FLAC searches by halves


def read(clip: Location, start: int, frames: int) -> Samples:
    """Up to `frames` frames from `start`, as float32 `[frames, channels]`."""
    return from_best_place(clip, lambda place: read_unchecked(place, start, frames), frames)


def from_best_place(clip: Location, read: Callable[[Location], Value], frames: int) -> Value:
    """`read` of some frames, in an unpacked copy of the shard if there is one or one would pay.

    Raises `CorpusError` if the shard has changed.
    """
    key = "inflated", require_unchanged(clip)
    if clip.at["packed"] and not clip.at.get("no_cache"):
        if (copy := disk_cache.find(key)) is None:
            with PackedFile(clip.path) as file:
                passed = file.distance_to(clip.at["offset"]) / max(clip.at["size"], _LEAST_BYTES)
            if disk_cache.is_worth_unpacking(passed + windows_passed(clip, frames)):
                copy = disk_cache.add(key, partial(_inflated, clip.path), file.size)
        if copy is not None:
            with suppress(OSError, audio.Unreadable):  # The copy may be deleted at any time.
                return read(clip._replace(path=copy, at={**clip.at, "packed": False}))
    return read(clip)


def windows_passed(clip: Location, frames: int) -> float:
    """How many other stretches of its own size lie in the recording from which a read is cut."""
    whole = (clip.at.get("start") or 0) + clip.frames
    return max(0, whole / max(min(frames, clip.frames), _LEAST_BYTES // 2) - 1)


def _inflated(path: str) -> Iterator[bytes]:
    """All that can be inflated: the scan found no clip past any damage."""
    with PackedFile(path) as file, suppress(DamagedShard):
        yield from file.pieces()


def read_unchecked(clip: Location, start: int, frames: int) -> Samples:
    """As `read`, for a clip whose place is known to be right."""
    if (first := clip.at.get("start")) is not None:
        start, frames = first + start, max(0, min(frames, clip.frames - start))
    if clip.at["coding"] == "file":
        with _source(clip, is_whole=first is None and frames >= clip.frames) as source:
            return decode(clip, source, start, frames)
    dtype = np.dtype(clip.at["coding"])
    width = dtype.itemsize * clip.channels
    size = min(frames * width, clip.at["size"] - start * width)
    with open_shard(clip.path, clip.at["packed"]) as file:
        data = file.read_at(clip.at["offset"] + start * width, size)
    samples = np.frombuffer(data, dtype, len(data) // width * clip.channels)
    return as_signal(samples, clip.channels)


def stream(clip: Location, block_frames: int) -> Iterator[Samples]:
    """The whole clip, in blocks."""
    require_unchanged(clip)
    if clip.at["coding"] == "file":
        first = clip.at.get("start")
        frames = None if first is None else clip.frames
        with _source(clip, is_whole=first is None) as source:
            yield from audio.stream(source, block_frames, first or 0, frames)
    else:
        for start in range(0, clip.frames, block_frames):
            yield read_unchecked(clip, start, block_frames)


def in_blocks(signal: Samples, block_frames: int) -> Iterator[Samples]:
    return (signal[first : first + block_frames] for first in range(0, len(signal), block_frames))


def decode(clip: Location, source: audio.AudioInput, start: int, frames: int) -> Samples:
    """A window of an embedded audio file. Raises `CorpusError` if it isn't the one scanned."""
    signal, rate = files.window(clip, source, start, frames)
    if rate != clip.sample_rate or signal.shape[1] != clip.channels:
        raise changed_error(clip)
    return signal


def as_signal(samples: npt.NDArray[np.number], channels: int) -> Samples:
    """Interleaved samples as float32 `[frames, channels]`. Integers are 16-bit PCM."""
    signal = samples.astype(np.float32).reshape(-1, channels)
    if samples.dtype.kind == "i":
        signal *= np.float32(1 / 32768)
    return signal


@contextmanager
def _source(clip: Location, *, is_whole: bool) -> Iterator[audio.AudioInput]:
    """The clip's audio file. Of a long one in a compressed shard, a window inflates only a part."""
    offset, size = clip.at["offset"], clip.at["size"]
    if offset is None:
        yield clip.path
    elif not clip.at["packed"]:
        yield audio.Span(clip.path, offset, size)
    else:
        with PackedFile(clip.path) as file:
            if is_whole or size < _SEEKS * file.spacing:
                yield file.read_at(offset, size)
            else:
                key = require_unchanged(clip), offset
                yield audio.Embedded(key, size, lambda at, count: file.read_at(offset + at, count))


def read_bytes(clip: Location) -> bytes:
    """The clip's bytes."""
    with open_shard(clip.path, clip.at["packed"]) as file:
        return file.read_at(clip.at["offset"], clip.at["size"])
