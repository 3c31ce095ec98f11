"""FLAC (RFC 9639): the length from the last whole frame, and windows found by searching frames.

A frame ends in a CRC-16 that leaves a remainder of zero, so one CRC over any run of frames shows
that the run is whole and undamaged.
"""

from struct import Struct
from typing import NamedTuple

from fastcrc import crc8, crc16

from .base import BLOCK_SAMPLES, Blocks, Data, Probe, Unsupported, end_before_tags, truncated
from .codec import Decoder

_INFO = Struct(">4xIHH2xIQ")
_BLOCK_SIZES = (0, 192, 576, 1152, 2304, 4608, 0, 0, *(256 << n for n in range(8)))
_RATES = (0, 88200, 176400, 192000, 8000, 16000, 22050, 24000, 32000, 44100, 48000, 96000, *[0] * 4)
_CHANNELS = (*range(1, 9), 2, 2, 2, *[0] * 5)
_MAX_HEADER = 16  # bytes, by RFC 9639
_MAX_METADATA_BLOCKS = 10_000  # files have a handful
_MAX_CANDIDATES = 16  # chance sync codes tried; random bytes hold one in every 64 KB
_frame_crc, _header_crc = crc16.umts, crc8.smbus


class _Frame(NamedTuple):
    offset: int
    first: int  # samples before it
    samples: int


def probe(data: Data) -> Probe:
    total, rate, channels, block, largest = _stream_info(data)
    if _ends_whole(data, total, rate, channels, block, largest):
        return Probe(total, rate, channels, None)
    end, whole = _Stream(data).end()
    damage = None
    if end.first < total or not whole:
        damage = truncated(end.first / rate, total / rate)
    return Probe(end.first, rate, channels, damage)


def read(data: Data, start: int, stop: int) -> Blocks:
    stream = _Stream(data)
    if _ends_whole(data, *_stream_info(data)):
        end = _Frame(data.size, stream.total, 0)
    else:
        end, _ = stream.end()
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


def _stream_info(data: Data) -> tuple[int, int, int, int, int]:
    """Samples (0 if unknown), rate, channels, the block size, and the most bytes in a frame."""
    if len(data.head) < 42:
        raise Unsupported
    kind, _, block, largest, packed = _INFO.unpack_from(data.head)
    rate, channels = packed >> 44, (packed >> 41 & 7) + 1
    if kind & 0x7FFFFFFF != 34 or not rate or block < 16:
        raise Unsupported
    verbatim = block * channels * ((packed >> 36 & 31) + 2) // 8 + 64
    largest &= 0xFFFFFF
    return (
        packed & 0xFFFFFFFFF,
        rate,
        channels,
        block,
        largest if 0 < largest < verbatim else verbatim,
    )


def _ends_whole(data: Data, total: int, rate: int, channels: int, block: int, largest: int) -> bool:
    """Whether the file ends with a whole frame that ends on sample `total`."""
    tail = data.read(data.size - largest if data.size > largest else 0, largest)
    at = tail.rfind(b"\xff\xf8")
    for _ in range(_MAX_CANDIDATES):
        if at < 0:
            break
        found = _header(tail[at : at + _MAX_HEADER], block)
        if found and found[0] + found[1] == total and found[0] < data.size * block:
            frame = tail[at:]
            if _frame_crc(frame) or not _agrees(frame, rate, channels):
                return False
            # Zeros after a frame leave its CRC at zero, and files joined end to end look whole.
            first = _first_frame(data)
            fits = data.size - first <= (total // block + 1) * largest
            return fits and tail[-3:] != b"\0\0\0" and data.read(first, 2) == b"\xff\xf8"
        at = tail.rfind(b"\xff\xf8", 0, at)
    return False


def _first_frame(data: Data) -> int:
    """The byte at which the metadata ends."""
    position = 4
    for _ in range(_MAX_METADATA_BLOCKS):
        header = data.read(position, 4)
        position += 4 + int.from_bytes(header[1:], "big")
        if len(header) < 4 or header[0] & 0x80:
            break
    return position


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

    def __init__(self, data: Data) -> None:
        self.data = data
        self.total, self.rate, self.channels, self.block, self.largest = _stream_info(data)
        position = _first_frame(data)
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
