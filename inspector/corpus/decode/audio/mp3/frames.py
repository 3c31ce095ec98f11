"""Finding the frames of an MPEG audio stream: by walking them, or at a constant rate by sums."""

import re
from array import array
from typing import NamedTuple

import numpy as np

from ..base import Damage, Data, Unsupported, end_before_tags, id3_size, truncated
from ..seeking import LONG_BYTES, SeekTable, seek_table
from .headers import IS_MONO, MAX_FRAME, FrameFormat, Info, bit_rate, info_in, kind_at

READ_BYTES = 1 << 20  # a minute at 128 kbit/s, so an utterance is one read
_ZEROS = bytes(64)
_SYNC = re.compile(rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff][\x10-\xeb]|ID3[\x02-\x04]")


class Stream(NamedTuple):
    """`offsets` has the start of each frame of audio, and then the end of the last."""

    kind: FrameFormat
    channels: int
    offsets: "SeekTable | _EvenOffsets"
    lead: int  # samples to drop at the start
    frames: int  # samples in each channel after that


class _EvenOffsets:
    """The offsets of frames at a constant bit rate, whose sizes differ only by a padding byte."""

    def __init__(self, data: Data, first: int, end: int, count: int) -> None:
        self._data, self._first, self._end, self._count = data, first, end, count

    def __len__(self) -> int:
        return self._count + 1

    def __getitem__(self, wanted: slice) -> SeekTable:
        frames = np.arange(*wanted.indices(len(self)))
        guesses: SeekTable = self._first + frames * (self._end - self._first) // self._count
        if not (self._end - self._first) % self._count:
            return guesses
        base, sync = int(guesses[0]) - 2, self._data.read(self._first, 3)
        raw = self._data.read(base, int(guesses[-1]) + 5 - base)
        header = re.compile(b"\\xff\\x%02x[\\x%02x\\x%02x]" % (sync[1], sync[2] | 2, sync[2] & ~2))
        found = (header.search(raw, at - 2, at + 5) for at in (guesses - base).tolist())
        return np.array([base + m.start() if m else g for m, g in zip(found, guesses, strict=True)])


def stream_for(data: Data, start: int, stop: int) -> Stream:
    """The stream, found in the quickest way for a read of these samples."""
    kind = kind_at(data.head, 0) if data.size > LONG_BYTES else None
    if kind and b"Info" in data.head[:40] and (info := info_in(data.head, kind)):
        first, frames = (
            kind.sizes[data.head[2]],
            info.frames * kind.samples - info.lead - info.trail,
        )
        if (start or stop < frames) and fits(data, kind, info) and _is_even(data, kind, info):
            offsets = _EvenOffsets(data, first, info.size, info.frames)
            return Stream(kind, 2 - IS_MONO[data.head[3]], offsets, info.lead, frames)
    return as_stream(seek_table(data, lambda data: survey(data)[0]))


def as_stream(table: SeekTable) -> Stream:
    """The stream that `survey` found."""
    header, lead, frames = table[:3].tolist()
    kind = kind_at(header.to_bytes(4), 0)
    assert kind is not None
    return Stream(kind, 2 - IS_MONO[header & 255], table[3:], lead, frames)


def _is_even(data: Data, kind: FrameFormat, info: Info) -> bool:
    """Whether the audio has, to a byte or two, the size that its first frame's bit rate gives."""
    first = kind.sizes[data.head[2]]
    bits = bit_rate(data.read(first, 3), kind)
    return abs(info.size - first - info.frames * kind.samples * bits / 8 / kind.rate) < 2


def fits(data: Data, kind: FrameFormat, info: Info) -> bool:
    """Whether the Xing frame at the start describes the rest of the file."""
    frames, size, _, _ = info
    if not len(_ZEROS) < frames * 24 <= size <= (frames + 1) * MAX_FRAME:
        return False
    second = data.read(kind.sizes[data.head[2]], 4)
    return (
        (size == data.size or size == end_before_tags(data))
        and kind_at(second, 0) == kind
        and IS_MONO[second[3]] == IS_MONO[data.head[3]]
        # A download that stopped may have its full size, but ends in zeros.
        and data.read(size - len(_ZEROS), len(_ZEROS)) != _ZEROS
    )


def _next_frame(data: Data, position: int, end: int) -> tuple[int, int]:
    """Where frames resume (`end` if nowhere), and the bytes of tags and zeros on the way."""
    harmless, size = 0, 1 << 13
    while position < end:
        raw = data.read(position, min(size + 4 * MAX_FRAME, end - position))
        skip = min(size, len(raw))
        for match in _SYNC.finditer(raw, 0, size + 3):
            at = match.start()
            if _is_run(raw, at, end - position):
                return position + at, harmless + raw.count(0, 0, at)
            tag = id3_size(raw[at : at + 10])
            if tag and position + at + tag <= end:
                harmless += tag + raw.count(0, 0, at)
                skip = at + tag
                break
        else:
            harmless += raw.count(0, 0, skip)
            size = min(4 * size, READ_BYTES)
        if not skip:
            break
        position += skip
    return end, harmless


def _is_run(raw: bytes, at: int, end: int) -> bool:
    """Whether four frames of one kind start here, or fewer that end with the file."""
    kind = kind_at(raw, at)
    for _ in range(4):
        if kind is None or kind_at(raw, at) != kind:
            return False
        at += kind.sizes[raw[at + 2]]
        if at == end:
            break
    return True


def _walk(data: Data, kind: FrameFormat, position: int, end: int, offsets: "array[int]") -> int:
    """Add the whole frames that follow one another from `position`; return where they stop."""
    sizes, add = kind.sizes, offsets.append
    header = data.read(position, 4)
    seconds, mono = (header[1] | 1, header[1] & 0xFE), header[3] >= 0xC0
    reach = 1 << 16
    while True:
        raw = data.read(position, min(reach, end - position))
        at, limit = 0, len(raw)
        try:
            while raw[at] == 0xFF and raw[at + 1] in seconds and (raw[at + 3] >= 0xC0) is mono:
                after = at + sizes[raw[at + 2]]
                if not at < after <= limit:
                    break
                add(position + at)
                at = after
        except IndexError:
            pass
        position += at
        if not at or limit - at > MAX_FRAME or position >= end:
            return position
        reach = READ_BYTES


def survey(data: Data) -> tuple[SeekTable, Damage | None]:
    """The first header, the lead, the samples and the offsets, as in `Stream`; and any damage."""
    end = end_before_tags(data)
    position, _ = _next_frame(data, 0, min(end, READ_BYTES))
    header = data.read(position, 200)
    kind = kind_at(header, 0)
    if kind is None or position >= min(end, READ_BYTES):
        raise Unsupported
    mono, info, opening = header[3] >= 0xC0, info_in(header, kind), int.from_bytes(header[:4])
    offsets = array("q")
    lost, last, cut = 0, position, False
    while position < end:
        header = data.read(position, 200)
        if kind_at(header, 0) != kind or (header[3] >= 0xC0) != mono:
            raise Unsupported  # joined to audio of another rate or width, which needs resampling
        before = len(offsets)
        last = _walk(data, kind, position, end, offsets)
        if last == position:
            break
        if info_in(header, kind):
            del offsets[before]
        if last == end:
            break
        header = data.read(last, 4)
        position, harmless = _next_frame(data, last, end)
        if position < end:
            lost += max(0, position - last - harmless - 128)  # 128: an ID3v1 tag
        else:
            cut = header[:1] == b"\xff" and end - last < MAX_FRAME
    if not offsets:
        raise Unsupported
    if info and info.size == last and abs(info.frames - len(offsets)) == 1 < info.frames:
        offsets.append(last)  # an encoder miscounted by one frame; keep to what `probe` says
        del offsets[info.frames + 1 :]
        last = offsets.pop() if len(offsets) > info.frames else last
    frames = len(offsets) * kind.samples
    lead = info.lead if info else 0
    frames -= lead + (info.trail if info and info.frames == len(offsets) else 0)
    seconds = max(0, frames) / kind.rate
    damage = None
    if lost:
        damage = "corrupt", f"{lost} bytes inside the file are not audio. Copy it again."
    elif info and info.frames > len(offsets) + 1:  # some encoders count the Xing frame itself
        damage = truncated(seconds, (info.frames * kind.samples - lead - info.trail) / kind.rate)
    elif cut:
        damage = truncated(seconds)
    elif info and 0 < info.frames < len(offsets) - 1:
        claimed = info.frames * kind.samples / kind.rate
        damage = (
            "bad_header",
            f"The header gives {claimed:.3f} s but the file holds {seconds:.3f} s, as when MP3s"
            " are joined. Many decoders stop early; encode it again.",
        )
    return np.concatenate([[opening, lead, max(0, frames)], offsets, [last]]), damage
