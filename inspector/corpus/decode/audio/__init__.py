"""True lengths and samples of audio files, whatever their names say.

`probe` and `decode` pass a file along the same readers, so they agree on its length and rate.
"""

from collections.abc import Iterator

import numpy as np

from ....collate.arrays import Samples
from ...problems import Unreadable
from .base import (
    TO_THE_END,
    AudioInput,
    Blocks,
    Data,
    Embedded,
    Probe,
    Span,
    Unsupported,
    from_os_error,
    name_of,
    watching_gaps,
)
from .formats import readers, refusal
from .seeking import sharing_seek_tables

__all__ = [
    "AUDIO_EXTENSIONS",
    "AudioInput",
    "Embedded",
    "Probe",
    "Span",
    "Unreadable",
    "decode",
    "probe",
    "sharing_seek_tables",
    "stream",
    "watching_gaps",
]

AUDIO_EXTENSIONS = frozenset(
    ".3gp .aac .ac3 .afc .aif .aifc .aiff .amr .ape .au .awb .bwf .caf .flac .m4a .m4b .mka .mkv "  # noqa: SIM905
    ".mov .mp2 .mp3 .mp4 .mpga .nist .oga .ogg .opus .rf64 .shn .snd .sph .spx .tta .w64 .wav "
    ".wave .weba .webm .wma .wv .wv1 .wv2".split()
)


def probe(source: AudioInput) -> Probe:
    """The frames, rate and channels that `decode` will return, from headers where they hold.

    Raises:
        Unreadable: if the source yields no audio at all.
    """
    try:
        return probe_and_close(Data(source))
    except Unreadable as error:
        raise Unreadable(error.kind, error.reason, name_of(source)) from None
    except OSError as error:
        raise from_os_error(error, source) from None


def probe_and_close(data: Data) -> Probe:
    """`probe` of an open source. It lets an `OSError` escape, and its errors name no file."""
    try:
        for reader in readers(data):
            try:
                found = reader.probe(data)
            except Unsupported:
                continue
            if found[0]:
                return found
            raise Unreadable("no_audio", "The file has a header but no audio. Copy it again.")
        raise refusal(data)
    finally:
        data.close()


def decode(source: AudioInput, start: int = 0, frames: int | None = None) -> tuple[Samples, int]:
    """float32 [frames, channels] from frame `start`, and the sample rate.

    A window that runs past the end comes back short.

    Raises:
        Unreadable: if the source yields no audio at all.
        ValueError: if `start` or `frames` is negative.
    """
    blocks = list(_blocks(source, start, frames))
    if len(blocks) == 1:
        return blocks[0]
    if blocks:
        return np.concatenate([block for block, _ in blocks]), blocks[0][1]
    found = probe(source)
    return np.zeros((0, found.channels), np.float32), found.sample_rate


def stream(
    source: AudioInput, block_frames: int, start: int = 0, frames: int | None = None
) -> Iterator[Samples]:
    """What `decode` returns, in bounded memory: blocks of `block_frames`, the last one shorter."""
    if block_frames < 1:
        raise ValueError(f"block_frames must be at least 1, not {block_frames}")
    held: list[Samples] = []
    count, silent = 0, True
    for block, _ in _blocks(source, start, frames):
        held.append(block)
        count += len(block)
        silent = False
        if count >= block_frames:
            joined = held[0] if len(held) == 1 else np.concatenate(held)
            count %= block_frames
            whole = len(joined) - count
            for first in range(0, whole, block_frames):
                yield joined[first : first + block_frames]
            held = [joined[whole:]] if count else []
    if held:
        yield held[0] if len(held) == 1 else np.concatenate(held)
    if silent:
        probe(source)  # raises the reason, unless the window merely lies past the end


def _blocks(source: AudioInput, start: int, frames: int | None) -> Blocks:
    if start < 0 or (frames is not None and frames < 0):
        raise ValueError(f"start and frames can't be negative, but are {start} and {frames}")
    start = int(start)
    stop = TO_THE_END if frames is None else start + int(frames)
    shape = None
    try:
        data = Data(source)
        try:
            for reader in readers(data):
                try:  # a reader that gives up midway hands over at the frame it reached
                    for block, rate in reader.read(data, start, stop):
                        if shape not in (None, (rate, block.shape[1])):
                            raise Unreadable("corrupt", "The audio is damaged. Copy it again.")
                        if len(block):
                            shape = rate, block.shape[1]
                            start += len(block)
                            yield block, rate
                except Unsupported:
                    continue
                return
            raise refusal(data)
        finally:
            data.close()
    except Unreadable as error:
        raise Unreadable(error.kind, error.reason, name_of(source)) from None
    except OSError as error:
        raise from_os_error(error, source) from None
