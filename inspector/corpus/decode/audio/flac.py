"""FLAC (RFC 9639): the length from the last whole frame, and windows found by searching frames.

A frame ends in a CRC-16 that leaves a remainder of zero, so one CRC over any run of frames shows
that the run is whole and undamaged.
"""

import os
from collections.abc import Callable
from struct import Struct
from typing import NamedTuple

from fastcrc import crc8, crc16

from .base import (
    BLOCK_SAMPLES,
    HEAD_BYTES,
    OPEN_FLAGS,
    Blocks,
    Data,
    Probe,
    Unsupported,
    end_before_tags,
    pread,
    truncated,
)
from .codec import Decoder

_INFO = Struct(">4sI2xHBHBHQ")
_WORD = Struct(">I")
_BLOCK_SIZES = (0, 192, 576, 1152, 2304, 4608, 0, 0, *(256 << n for n in range(8)))
_RATES = (0, 88200, 176400, 192000, 8000, 16000, 22050, 24000, 32000, 44100, 48000, 96000, *[0] * 4)
_CHANNELS = (*range(1, 9), 2, 2, 2, *[0] * 5)
_MAX_HEADER = 16  # bytes, by RFC 9639
_MAX_METADATA_BLOCKS = 10_000  # files have a handful
_MAX_CANDIDATES = 16  # chance sync codes tried; random bytes hold one in every 64 KB
_frame_crc, _header_crc = crc16.umts, crc8.smbus

# Whether a whole frame ends both the file and the samples in its header; those samples, or 0 if
# unknown; rate; channels; block size; the most bytes in a frame; and where the first frame starts
_Layout = tuple[bool, int, int, int, int, int, int]


class _Frame(NamedTuple):
    offset: int
    first: int  # samples before it
    samples: int


def probe(data: Data) -> Probe:
    layout = _layout_of(data)
    is_whole, total, rate, channels, *_ = layout
    if is_whole:
        return Probe(total, rate, channels, None)
    end, whole = _Stream(data, layout).end()
    damage = None
    if end.first < total or not whole:
        damage = truncated(end.first / rate, total / rate)
    return Probe(end.first, rate, channels, damage)


def probe_whole_file(path: str) -> tuple[os.stat_result, int, int, int] | None:
    """A sound file's status, frames, rate and channels, or None if it needs `probe`.

    A scan reads both ends of each file, and `Data` and the choice of reader would add a seventh.
    """
    try:
        descriptor = os.open(path, OPEN_FLAGS)
        try:
            status = os.fstat(descriptor)
            head = pread(descriptor, HEAD_BYTES, 0)
            layout = _layout(head, status.st_size, pread, descriptor)
        finally:
            os.close(descriptor)
    except (OSError, ValueError, Unsupported):
        return None
    return (status, layout[1], layout[2], layout[3]) if layout[0] else None


def read(data: Data, start: int, stop: int) -> Blocks:
    stream = _Stream(data, _layout_of(data))
    end = _Frame(data.size, stream.total, 0) if stream.is_whole else stream.end()[0]
    stop = min(stop, end.first)
    if start >= stop:
        return
    decoder = Decoder("flac", data.head[8:42])
    low = stream.find(start, stream.opening, end)
    while low.first < stop:
        last = min(stop, low.first + BLOCK_SAMPLES // stream.channels) - 1
        high = end
        if last + stream.block < end.first or last + 1 < stop:
            holder = stream.find(last, low, end)
            high = stream.find(holder.first + holder.samples, holder, end)
        count = high.first - low.first
        if high.offset - low.offset > 9 * count * stream.channels + 64:
            raise Unsupported
        encoded = data.read(low.offset, high.offset - low.offset)
        samples = None
        if encoded and not _frame_crc(encoded):
            samples = decoder.decode(encoded, count, stream.channels)
        if samples is None:
            raise Unsupported
        yield samples[max(0, start - low.first) : stop - low.first], stream.rate
        low = high


def _layout_of(data: Data) -> _Layout:
    return _layout(data.head, data.size, lambda _, count, offset: data.read(offset, count), -1)


def _layout(head: bytes, size: int, read: Callable[[int, int, int], bytes], file: int) -> _Layout:
    """What the two ends of a file say. `read` takes what `os.pread` takes."""
    if len(head) < 42:
        raise Unsupported
    magic, word, block, least_high, least_low, most_high, most_low, packed = _INFO.unpack_from(head)
    total, rate, channels = packed & 0xFFFFFFFFF, packed >> 44, (packed >> 41 & 7) + 1
    if magic != b"fLaC" or word & 0x7FFFFFFF != 34 or not rate or block < 16:
        raise Unsupported
    verbatim = block * channels * ((packed >> 36 & 31) + 2) // 8 + 64
    smallest, largest = least_high << 16 | least_low, most_high << 16 | most_low
    if not 0 < largest < verbatim:
        largest = verbatim

    # Each block of metadata opens with a word: a bit that marks the last, its type and its size.
    first, blocks, is_last = 4, _MAX_METADATA_BLOCKS, False
    while blocks and not is_last:
        first, blocks, is_last = first + 4 + (word & 0xFFFFFF), blocks - 1, word > 0x7FFFFFFF
        if first + 4 <= len(head):
            (word,) = _WORD.unpack_from(head, first)
        else:
            word = int.from_bytes(read(file, 4, first).ljust(4, b"\xff"))

    # Files joined end to end look whole, but for their size.
    if word >> 16 == 0xFFF8 and size - first <= (total // block + 1) * largest:
        tail = read(file, largest, size - largest if size > largest else 0)
        # The last frame is often the smallest, and then there is nothing to search.
        at, tries = tail.rfind(b"\xff\xf8", 0, len(tail) - smallest + 2), _MAX_CANDIDATES
        while at >= 0 and tries:
            frame = tail[at:]
            found = _header(frame, block)
            if found and found[0] + found[1] == total and found[0] < size * block:
                is_whole = not _frame_crc(frame) and _agrees(frame, rate, channels)
                if not frame[-1] and frame[-3:] == b"\0\0\0":  # zeros leave a CRC at zero
                    break
                return is_whole, total, rate, channels, block, largest, first
            at, tries = tail.rfind(b"\xff\xf8", 0, at), tries - 1
    return False, total, rate, channels, block, largest, first


def _agrees(header: bytes, rate: int, channels: int) -> bool:
    """Whether a frame has the rate and channels that the file's header gives."""
    return _RATES[header[2] & 15] in (0, rate) and _CHANNELS[header[3] >> 4] == channels


def _header(header: bytes, block: int) -> tuple[int, int] | None:
    """The first sample and the sample count of the frame that starts here, if one does."""
    try:
        code, number = header[2], header[4]
        at = 5
        if number > 0x7F:  # coded as UTF-8 codes a character
            extra = 7 - (number ^ 0xFF).bit_length()
            if not 0 < extra < 7:
                return None
            number &= 0x3F >> extra
            for byte in header[5 : 5 + extra]:
                number = number << 6 | byte & 0x3F
            at += extra
        size_code, rate_code = code >> 4, code & 15
        if size_code == 7:
            samples = (header[at] << 8 | header[at + 1]) + 1
            at += 2
        elif size_code == 6:
            samples = header[at] + 1
            at += 1
        else:
            samples = _BLOCK_SIZES[size_code]
        if rate_code > 11:
            at += 1 if rate_code == 12 else 2
        if not 0 < samples <= block or _header_crc(header[:at]) != header[at]:
            return None
    except IndexError:
        return None
    return number if header[1] & 1 else number * block, samples


class _Stream:
    """The frames of one file."""

    def __init__(self, data: Data, layout: _Layout) -> None:
        self.data = data
        self.is_whole, self.total, self.rate, self.channels, self.block, self.largest = layout[:6]
        position = layout[6]
        self._model = data.read(position, _MAX_HEADER)
        self._sync = self._model[:2]
        found = _header(self._model, self.block)
        if self._sync not in (b"\xff\xf8", b"\xff\xf9") or not found or found[0]:
            raise Unsupported
        if not _agrees(self._model, self.rate, self.channels):
            raise Unsupported
        self.opening = _Frame(position, *found)

    def _frames(self, offset: int, count: int, above: int, below: int) -> list[_Frame]:
        """The frames that start in these bytes, at a sample strictly between the two given."""
        raw = self.data.read(offset, count + _MAX_HEADER)
        frames = []
        at = raw.find(self._sync, 0, count + 1)
        while at >= 0:
            header = raw[at : at + _MAX_HEADER]
            found = _header(header, self.block)
            if (
                found
                and above < found[0] < below
                and (header[2] ^ self._model[2]) & 15 == 0  # the same rate
                and (header[3] ^ self._model[3]) & 15 == 0  # and depth
            ):
                frames.append(_Frame(offset + at, *found))
            at = raw.find(self._sync, at + 2, count + 1)
        return frames

    def end(self) -> tuple[_Frame, bool]:
        """The place after the last whole frame, and whether nothing is left over."""
        stop = end_before_tags(self.data)
        start = max(self.opening.offset, stop - 2 * self.largest)
        frames = self._frames(start, max(0, stop - start), -1, self.data.size * self.block)
        for frame in reversed(frames[-_MAX_CANDIDATES:]):
            encoded = self.data.read(frame.offset, stop - frame.offset)
            after = frame.first + frame.samples
            if frame.first and self._sync == b"\xff\xf8" and self.opening.samples != self.block:
                break  # frames are numbered in blocks, whose size the header has wrong
            if after // self.block * self.largest + self.largest < stop - self.opening.offset:
                break  # too many bytes for so few samples: files joined end to end
            if not _frame_crc(encoded):
                if (encoded[-3:] == b"\0\0\0" and len(encoded) > 32) or self.total not in (
                    0,
                    after,
                ):
                    break  # padded or joined, perhaps: only decoding will tell
                return _Frame(stop, after, 0), True
            for other in frames:
                if other.first == after and other.offset > frame.offset:
                    if not _frame_crc(encoded[: other.offset - frame.offset]):
                        return self._cut_at(other, stop), False
                    break
        raise Unsupported

    def _cut_at(self, frame: _Frame, stop: int) -> _Frame:
        """End before `frame`, unless it is whole and only something after it is amiss."""
        encoded = self.data.read(frame.offset, stop - frame.offset)
        if (
            Decoder("flac", self.data.head[8:42]).decode(encoded, frame.samples, self.channels)
            is None
        ):
            return _Frame(frame.offset, frame.first, 0)
        raise Unsupported

    def find(self, sample: int, low: _Frame, high: _Frame) -> _Frame:
        """The frame that holds `sample`, from `low` up to `high`; `high` if it lies beyond."""
        limit = high.offset  # the frame starts before this byte
        turn = 0
        while sample >= low.first + low.samples and sample < high.first:
            room = limit - low.offset - 1
            if room <= 0:
                raise Unsupported
            turn += 1
            share = (sample - low.first) / (high.first - low.first) if turn % 4 else 0.5
            guess = low.offset + 1 + max(0, int(room * share) - self.largest)
            count = min(2 * self.largest, limit - guess)
            frames = self._frames(guess, count, low.first, high.first)
            if not frames or frames[0].first > sample:
                limit = guess
            for frame in frames:
                if frame.first > sample:
                    high, limit = frame, min(limit, frame.offset)
                    break
                low = frame
        return high if sample >= high.first else low
