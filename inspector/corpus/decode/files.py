"""The decoder of clips that are audio files, or segments or single channels of them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...collate.arrays import Samples
from ..problems import CorpusError
from ..reader import Location
from . import audio


def read(clip: Location, start: int, frames: int) -> Samples:
    """Up to `frames` frames from `start`, as float32 `[frames, channels]`."""
    if (first := clip.at.get("start")) is not None:
        start, frames = first + start, min(frames, clip.frames - start)
    if frames <= 0:
        return np.zeros((0, clip.channels), np.float32)
    signal, rate = window(clip, clip.path, start, frames)
    if rate != clip.sample_rate:
        raise CorpusError(
            f"{clip.path} is at {rate} Hz, but was scanned at {clip.sample_rate} Hz. Scan again."
        )
    return _own_channels(clip, signal)


def stream(clip: Location, block_frames: int) -> Iterator[Samples]:
    """A whole file to its real end, or a segment's range, in blocks."""
    first = clip.at.get("start")
    frames = None if first is None else clip.frames
    for block in audio.stream(clip.path, block_frames, first or 0, frames):
        yield _own_channels(clip, block)


def window(
    clip: Location, source: audio.AudioInput, start: int, frames: int
) -> tuple[Samples, int]:
    """`audio.decode`, keeping a long recording's seek table on disk if only a part is wanted."""
    if not start and clip.at.get("start") is None and frames >= clip.frames:
        return audio.decode(source, start, frames)
    with audio.sharing_seek_tables(not clip.at.get("no_cache")):
        return audio.decode(source, start, frames)


def _own_channels(clip: Location, signal: Samples) -> Samples:
    if (channels := clip.at.get("channels")) is None:
        return signal
    chosen = [int(channel) for channel in channels.split(",")]
    if max(chosen) >= signal.shape[1]:
        raise CorpusError(f"{clip.path} has no channel {max(chosen)}. Scan again.")
    return np.ascontiguousarray(signal[:, chosen])
