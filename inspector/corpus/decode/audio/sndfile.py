"""Formats that libsndfile reads well: AIFF, SPHERE, AU, W64, compressed WAV, Vorbis and Opus.

It only ever sees bytes that we have recognised, and never MPEG audio, which it misreads and
complains of on stderr. It shortens a cut file without a word, so we check the header ourselves.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from ....collate.arrays import Samples
from . import ogg, wav
from .base import (
    BLOCK_SAMPLES,
    MAX_RATE,
    SEEK_AFTER_SECONDS,
    TO_THE_END,
    Blocks,
    Cursor,
    Data,
    Probe,
    Unsupported,
    truncated,
)
from .seeking import warn_if_far

_PLAIN = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")
_SEEKABLE = (*_PLAIN, "IMA_ADPCM", "MS_ADPCM")
_SPHERE_COUNT = re.compile(rb"sample_count -i (\d{1,18})")


def probe(data: Data) -> Probe:
    cut, patch = _ending(data)
    with _opened(data, patch) as file:
        frames, rate = file.frames, file.samplerate
        # Nothing packs more than a few thousand frames into a byte.
        trusted = file.subtype.startswith(_PLAIN) or not (cut or frames > data.size * 4096)
        if not trusted:
            frames = sum(len(block) for block in _blocks(file, frames))
        claim = _SPHERE_COUNT.search(data.head) if file.format == "NIST" else None
        promised = int(claim[1]) if claim else 0
        damage = truncated(frames / rate, promised / rate) if cut or frames < promised else None
        return Probe(frames, rate, file.channels, damage)


def read(data: Data, start: int, stop: int) -> Blocks:
    with _opened(data, _ending(data).patch) as file:
        stop = min(stop, file.frames)
        if start >= stop:
            return
        rate, position = file.samplerate, 0
        if start and file.subtype.startswith(_SEEKABLE):
            position = file.seek(start)
        elif file.format == "OGG" and start > SEEK_AFTER_SECONDS * rate:
            position = file.seek(start - rate)  # a second for the decoder to settle
        else:
            warn_if_far(start / rate, file.subtype)
        for block in _blocks(file, stop - position):
            yield block[max(0, start - position) :], rate
            position += len(block)


def _blocks(file: Any, count: int) -> Iterator[Samples]:
    while count > 0:
        wanted = min(count, BLOCK_SAMPLES // file.channels)
        block = file.read(wanted, out=np.empty((wanted, file.channels), np.float32))
        if not len(block):
            return
        count -= len(block)
        yield block


@cache
def _file_class() -> Any:
    import soundfile

    class Forward(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            """Stops soundfile from seeking after each read, which upsets lossy decoders."""
            return False

    return Forward


@contextmanager
def _opened(data: Data, patch: tuple[int, bytes] | None) -> Iterator[Any]:
    import soundfile

    cursor = Cursor(data, patch)
    try:
        with _file_class()(cursor) as file:
            if not (0 < file.samplerate <= MAX_RATE and 0 < file.frames < TO_THE_END):
                raise Unsupported
            yield file
    except soundfile.SoundFileError:
        raise Unsupported from None
    finally:
        cursor.check()


def _ending(data: Data) -> ogg.Ending:
    """Raises `Unsupported` for what libsndfile would misread."""
    return ogg.ending(data) if data.head[:4] == b"OggS" else ogg.Ending(_is_cut(data))


def _is_cut(data: Data) -> bool:
    """Whether the container promises more bytes than there are."""
    head = data.head
    magic = head[:4]
    if magic in (b"RIFF", b"RF64", b"BW64"):
        is_mpeg, share = wav.describe(data)
        if is_mpeg:
            raise Unsupported
        return share is not None
    if magic == b"RIFX" and head[20:22] not in (b"\0\1", b"\0\3", b"\0\6", b"\0\7"):
        raise Unsupported
    if magic == b"riff":
        promised = int.from_bytes(head[16:24], "little")
        return data.size + 8 < promised < TO_THE_END
    if magic == b".snd":
        promised = int.from_bytes(head[4:8], "big") + int.from_bytes(head[8:12], "big")
    elif magic in (b"FORM", b"RIFX"):
        promised = int.from_bytes(head[4:8], "big")
    else:
        return False
    return data.size < promised < 0x7F000000  # larger sizes are a pipe's placeholders
