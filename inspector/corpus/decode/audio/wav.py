"""PCM and floating-point WAV, RF64 and BW64, read straight from the bytes."""

import re
from struct import Struct

import numpy as np

from ....collate.arrays import Samples
from .base import (
    BLOCK_SAMPLES,
    MAX_CHANNELS,
    MAX_RATE,
    Blocks,
    Damage,
    Data,
    Probe,
    Unsupported,
    truncated,
)

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_MPEG = (0x50, 0x55)
_WIDTHS = {(_PCM, 1), (_PCM, 2), (_PCM, 3), (_PCM, 4), (_FLOAT, 4), (_FLOAT, 8)}
_GUID_TAILS = (
    bytes.fromhex("000000001000800000aa00389b71"),
    bytes.fromhex("00002107d3118644c8c1ca000000"),  # ambisonic B-format
)
_MAX_CHUNKS = 1000  # files have under ten
_PLAIN = Struct("<8x12sHHI4xHH4sI")
_FORMAT = Struct("<HHI4xHH")
_CHUNK = Struct("<4sI")
_CHUNK_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}")

# Where the samples start, their bytes, the bytes declared, format tag, channels, rate, frame bytes
_Layout = tuple[int, int, int, int, int, int, int]


def probe(data: Data) -> Probe:
    offset, size, declared, _, channels, rate, align = _checked(data)
    damage: Damage | None = None
    if size // align < declared // align:
        damage = truncated(size // align / rate, declared // align / rate)
    elif (rest := data.size - offset - size) > align * rate // 10 + 256:
        damage = _stray_bytes(data, offset + size, rest / align / rate)
    return Probe(size // align, rate, channels, damage)


def read(data: Data, start: int, stop: int) -> Blocks:
    offset, size, _, tag, channels, rate, align = _checked(data)
    stop = min(stop, size // align)
    step = BLOCK_SAMPLES // channels
    for first in range(start, stop, step):
        raw = data.read(offset + first * align, min(step, stop - first) * align)
        count = len(raw) // align * channels
        yield _to_float(raw, count, tag, align // channels).reshape(-1, channels), rate


def describe(data: Data) -> tuple[bool, float | None]:
    """For a compressed WAV: whether it holds MPEG audio, and the share of it that is there."""
    _, size, declared, tag, *_ = _layout(data)
    return tag in _MPEG, size / declared if size < declared else None


def _checked(data: Data) -> _Layout:
    layout = _layout(data)
    _, _, _, tag, channels, rate, align = layout
    if not (0 < channels <= MAX_CHANNELS and 0 < rate <= MAX_RATE):
        raise Unsupported
    if align % channels or (tag, align // channels) not in _WIDTHS:
        raise Unsupported
    return layout


def _layout(data: Data) -> _Layout:
    if len(data.head) >= 44:
        form, tag, channels, rate, align, bits, name, size = _PLAIN.unpack_from(data.head)
        if (
            form == b"WAVEfmt \x10\0\0\0"
            and name == b"data"
            and size == data.size - 44
            and align * 8 == bits * channels
        ):
            return 44, size, size, tag, channels, rate, align
    if data.head[8:12] != b"WAVE":
        raise Unsupported
    fields = None
    position, long_size = 12, 0
    for _ in range(_MAX_CHUNKS):
        chunk = data.read(position, 48)
        if len(chunk) < 8:
            break
        name, size = _CHUNK.unpack_from(chunk)
        position += 8
        if name == b"fmt " and size >= 16 and len(chunk) >= 24:
            tag, channels, rate, align, bits = _FORMAT.unpack_from(chunk, 8)
            if tag == _EXTENSIBLE and size >= 40 and chunk[34:48] in _GUID_TAILS:
                tag = chunk[32] | chunk[33] << 8
            if tag in (_PCM, _FLOAT) and align != (bits + 7) // 8 * channels:
                raise Unsupported
            fields = tag, channels, rate, align
        elif name == b"ds64":
            long_size = int.from_bytes(chunk[16:24], "little")
        elif name == b"data" and fields:
            declared = _data_size(data, position, long_size or size, exact=bool(long_size))
            return position, min(declared, data.size - position), declared, *fields
        position += size + (size & 1)
    raise Unsupported


def _data_size(data: Data, offset: int, size: int, *, exact: bool) -> int:
    """The size that the data chunk declares, or the rest of the file if it declares none."""
    rest = data.size - offset
    if exact:
        return rest if size >= 1 << 62 else size
    if size == 0:
        return 0 if _is_chunk(data, offset) else rest
    # Programs that write to a pipe leave a size at, or just under, 2 GiB or 4 GiB.
    if size >= 0xFFFF0000 or 0x7FFF0000 <= size <= 0x80000000:
        return size if size < rest and _is_chunk(data, offset + size) else rest
    return size + ((rest - size) >> 32 << 32) if rest > size else size  # sizes wrap at 4 GiB


def _is_chunk(data: Data, position: int) -> bool:
    chunk = data.read(position, 8)
    if len(chunk) < 8 or not _CHUNK_NAME.match(chunk):
        return False
    return _CHUNK.unpack(chunk)[1] <= data.size - position


def _stray_bytes(data: Data, position: int, seconds: float) -> Damage | None:
    """Tags may follow the samples. Anything else is audio that no decoder will play."""
    for start in (position, position + 1):
        name = data.read(start, 4)
        if name != b"RIFF" and (name[:3] in (b"ID3", b"APE") or _is_chunk(data, start)):
            return None
    return "bad_header", (
        f"Bytes worth {seconds:.3f} s follow the audio that the header declares, and are not read."
        " The recording was interrupted or files were joined; write it again with a sound editor."
    )


def _to_float(raw: bytes, count: int, tag: int, width: int) -> Samples:
    if tag == _FLOAT:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.frombuffer(raw, f"<f{width}", count).astype(np.float32)
    if width == 1:
        samples = np.frombuffer(raw, np.uint8, count).astype(np.float32)
        samples -= 128
    elif width == 3:  # each sample as the top of a 32-bit word that overlaps the one before
        words = np.ndarray((count,), "<i4", b"\0" + raw, strides=(3,))
        samples = (words >> 8).astype(np.float32)
    else:
        samples = np.frombuffer(raw, f"<i{width}", count).astype(np.float32)
    samples *= np.float32(2.0 ** (1 - 8 * width))
    return samples
