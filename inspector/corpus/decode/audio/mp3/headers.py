"""The headers of MPEG audio frames, and the Xing frame that describes a stream."""

import re
from functools import cache
from struct import Struct
from typing import NamedTuple

_DECODER_DELAY = 529  # samples, which LAME's tag assumes of a decoder
MAX_FRAME = 2881  # bytes: layer II at 160 kbit/s and 8 kHz, with padding
IS_MONO = bytes(byte >= 0xC0 for byte in range(256))
_GAPLESS_ENCODERS = (b"LAME", b"Lavf", b"Lavc", b"L3.9")
_XING = Struct(">4xIII")
_XING_SIZES = [8 + 4 * (n & 11).bit_count() + 25 * (n & 4) for n in range(16)]  # by its flags
_KILOBITS = {  # by (MPEG-1?, layer)
    (True, 1): range(32, 449, 32),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (False, 3): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}


class FrameFormat(NamedTuple):
    """What the frames of one stream have in common."""

    layer: int
    rate: int
    samples: int
    sizes: list[int]  # a frame's bytes by its header's third byte; 0 for another stream's


def _kinds() -> dict[int, FrameFormat]:
    """By the header's second byte, and the rate bits of its third."""
    kinds = {}
    for version, divisor in ((3, 1), (2, 2), (0, 4)):
        for layer in (1, 2, 3):
            samples = 384 if layer == 1 else 1152 if layer == 2 or version == 3 else 576
            slot = 4 if layer == 1 else 1
            for code, full_rate in enumerate((44100, 48000, 32000)):
                rate, sizes = full_rate // divisor, [0] * 256
                for place, kilobits in enumerate(_KILOBITS[version == 3, layer], 1):
                    slots = samples * kilobits * 125 // slot // rate
                    for low in range(4):
                        sizes[place << 4 | code << 2 | low] = (slots + (low >> 1)) * slot
                second = 0xE0 | version << 3 | (4 - layer) << 1
                for unprotected in (0, 1):
                    kinds[(second | unprotected) << 8 | code << 2] = FrameFormat(
                        layer, rate, samples, sizes
                    )
    return kinds


_KINDS = _kinds()


class Info(NamedTuple):
    """A Xing, Info or VBRI frame, which holds no audio. Counts are 0 where it gives none."""

    frames: int
    size: int
    lead: int  # samples to drop at the start
    trail: int  # and at the end


def kind_at(raw: bytes, at: int) -> FrameFormat | None:
    if len(raw) < at + 4 or raw[at] != 0xFF:
        return None
    kind = _KINDS.get(raw[at + 1] << 8 | raw[at + 2] & 12)
    return kind if kind and kind.sizes[raw[at + 2]] else None


def bit_rate(header: bytes, kind: FrameFormat) -> int:
    """The bits in a second of frames with this header, which is of this kind."""
    return 1000 * _KILOBITS[header[1] >> 3 & 3 == 3, kind.layer][(header[2] >> 4) - 1]


def info_in(frame: bytes, kind: FrameFormat) -> Info | None:
    mono = frame[3] >= 0xC0
    at = (21 if mono else 36) if kind.samples == 1152 else (13 if mono else 21)
    if not frame.startswith((b"Xing", b"Info"), at):
        if frame[36:40] != b"VBRI":
            return None
        return Info(0, 0, 0, 0)  # encoders disagree on what its counts include
    flags, frames, size = _XING.unpack_from(frame, at) if len(frame) >= at + 16 else (0, 0, 0)
    if flags & 3 != 3:
        frames, size = frames if flags & 1 else 0, frames if flags & 2 else 0
    at += _XING_SIZES[flags & 15]
    lead = trail = 0
    if frame.startswith(_GAPLESS_ENCODERS, at):
        gaps = int.from_bytes(frame[at + 21 : at + 24], "big")
        lead, trail = (gaps >> 12) + _DECODER_DELAY, max(0, (gaps & 0xFFF) - _DECODER_DELAY)
    return Info(frames, size, lead, trail)


def count_clean(raw: bytes, kind: FrameFormat) -> int:
    """The number of frames, if they are all that `raw` holds; otherwise 0. No loop in Python."""
    if raw[-128:-125] == b"TAG":
        raw = raw[:-128]
    if len(raw) < 4:
        return 0
    size = kind.sizes[raw[2]]
    count, mono = len(raw) // size, raw[3] >= 0xC0
    if (  # frames of one size, as in Common Voice
        count * size == len(raw)
        and raw[2::size].count(raw[2]) == raw[1::size].count(raw[1]) == count
        and raw[::size].count(0xFF) == count
        and raw[3::size].translate(IS_MONO).count(mono) == count
    ):
        return count
    rest, count = _any_frame(raw[1] << 8 | raw[2] & 12, mono).subn(b"", raw)
    return 0 if rest else count


@cache
def _any_frame(key: int, mono: bool) -> re.Pattern[bytes]:
    mode = rb"[\xc0-\xff]" if mono else rb"[\x00-\xbf]"
    rests = [
        b"\\x%02x%s.{%d}" % (third, mode, size - 4)
        for third, size in enumerate(_KINDS[key].sizes)
        if size and not third & 1  # the private bit is as good as never set
    ]
    return re.compile(b"\\xff\\x%02x(?:%s)" % (key >> 8, b"|".join(rests)), re.DOTALL)
