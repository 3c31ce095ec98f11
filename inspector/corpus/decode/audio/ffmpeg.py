"""Everything else, through PyAV: M4A, AAC, WebM, WMA and more. Lengths come from decoding.

FFmpeg is handed bytes with no name, may open nothing itself, and may use only demuxers that keep
their audio in the file. So no playlist, reference or URL is followed.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from ...problems import Unreadable
from . import adts
from .base import (
    BLOCK_SAMPLES,
    MAX_RATE,
    SEEK_AFTER_SECONDS,
    Blocks,
    Cursor,
    Damage,
    Data,
    Probe,
    Unsupported,
    truncated,
)
from .codec import gather
from .seeking import warn_if_far

_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,eac3,flac,flv,ircam,loas,matroska,mov,mp3,mpc,"
    "mpc8,mpeg,mpegts,nistsphere,ogg,rm,shn,sox,tak,tta,voc,w64,wav,wv,xwma"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none", "max_streams": "64"}
_TIMED = ("mov", "matroska")  # containers whose timestamps place a window
_GUESSED = ("aac", "ac3", "eac3", "amr", "dts", "loas", "mp3", "mpeg", "mpegts")  # durations
_SHORT_SECONDS = 0.25  # codecs' delay and padding make a header's length inexact
_MAX_CHANNELS = 64  # the bits of FFmpeg's channel mask


def probe(data: Data) -> Probe:
    with _opened(data) as track:
        frames = sum(frame.samples for frame in track.frames())
        if track.format in _GUESSED and track.failed >= max(1, track.decoded):
            raise Unsupported  # chance bytes that look like a frame or two
        if not frames:
            raise Unreadable("no_audio", "The file has a header but no audio. Copy it again.")
        return Probe(frames, track.rate, track.channels, track.damage(frames / track.rate))


def read(data: Data, start: int, stop: int) -> Blocks:
    with _opened(data) as track:
        held: list[Any] = []
        first = count = 0
        for position, frame in track.placed(start):
            if position + frame.samples <= start:
                continue
            if not held:
                first = position
            held.append(frame)
            count += frame.samples
            if first + count >= stop:
                break
            if count * track.channels >= BLOCK_SAMPLES // 4:
                yield gather(held)[max(0, start - first) :], track.rate
                held, count = [], 0
        if track.format in _GUESSED and not start and track.failed >= max(1, track.decoded):
            raise Unsupported
        if held:
            yield gather(held)[max(0, start - first) : stop - first], track.rate


@contextmanager
def _opened(data: Data) -> Iterator["_Track"]:
    import av

    cursor = Cursor(data)
    # Before 19, PyAV refuses a file whose tags are not UTF-8 unless told otherwise.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__[:3] == "18." else {}
    try:
        with av.open(cursor, "r", container_options=_OPTIONS, **lenient) as file:
            if not file.streams.audio:
                raise Unreadable("no_audio", "The file has no audio track.")
            yield _Track(file, data)
    except av.FFmpegError:
        raise Unsupported from None
    finally:
        cursor.check()


class _Track:
    """A file's first audio track, in the rate and channels of its first frame."""

    def __init__(self, file: Any, data: Data) -> None:
        self._file, self._data = file, data
        self._stream = file.streams.audio[0]
        self._codec = self._stream.codec_context
        if self._codec is None:
            raise Unreadable("unreadable", "No decoder knows its codec. Convert it to WAV or FLAC.")
        self._codec.thread_count = 1
        self._codec.options = {"err_detect": "crccheck+explode"} if self._is_flac else {}
        self.format = file.format.name.partition(",")[0]
        self.rate = self.channels = self.decoded = self.failed = 0
        self._cut = False
        self._form: tuple[str, str, int] | None = None

    @property
    def _is_flac(self) -> bool:
        return bool(self._codec.name == "flac")

    def _decoded(self, packets: Iterable[Any] | None) -> Iterator[Any]:
        import av

        try:
            for packet in packets or self._file.demux(self._stream):
                if not packet.size:
                    continue
                try:
                    frames = self._codec.decode(packet)
                except av.FFmpegError:
                    self.failed += 1
                    self._cut = True
                else:
                    self.decoded += 1
                    self._cut = packet.is_corrupt
                    yield from frames
        except (av.FFmpegError, IndexError):  # IndexError: a stream that the header left out
            self._cut = True
        try:
            yield from self._codec.decode(None)
        except av.FFmpegError:
            return

    def frames(self, packets: Iterable[Any] | None = None) -> Iterator[Any]:
        import av

        resampler, resampling = None, None
        for frame in self._decoded(packets):
            form = frame.format.name, frame.layout.name, frame.sample_rate
            if self._form is None:
                self._form = form
                self.rate, self.channels = frame.sample_rate, frame.layout.nb_channels
            if not (0 < frame.sample_rate <= MAX_RATE and 0 < self.channels <= _MAX_CHANNELS):
                raise Unsupported
            if resampler and form != resampling:
                yield from resampler.resample(None)
                resampler = None
            if form == self._form:
                yield frame
            elif self.rate > 64 * frame.sample_rate:
                self.failed += 1
            else:
                if resampler is None:
                    resampler, resampling = av.AudioResampler(*self._form), form
                frame.pts = None
                yield from resampler.resample(frame)
        if resampler:
            yield from resampler.resample(None)

    def placed(self, start: int) -> Iterator[tuple[int, Any]]:
        """Frames with the position of each, from no later than `start`."""
        frames = self.frames()
        opening = next(frames, None)
        if opening is None:
            return
        far = start > SEEK_AFTER_SECONDS * self.rate
        if far and self.format in _TIMED and opening.pts is not None:
            # The first frame may have been trimmed, so count from the second.
            second = next(frames, None)
            if second is None or second.pts is None:
                return
            tick = self._stream.time_base * self.rate  # in samples
            self._file.seek(second.pts + int((start - 2 * self.rate) / tick), stream=self._stream)
            frames = self.frames()
            next(frames, None)
            frame = next(frames, None)
            if frame is None or frame.pts is None:
                return
            gap = round((frame.pts - second.pts) * tick)
            # Matroska counts in milliseconds, but frames of one size place themselves.
            whole = round(gap / frame.samples) * frame.samples
            if frame.samples == second.samples and abs(whole - gap) <= tick:
                gap = whole
            position, opening = opening.samples + gap, frame
        elif far and self.format == "aac" and len(offsets := adts.frame_offsets(self._data)):
            first = (start - self.rate) // opening.samples  # a second for the decoder to settle
            self._codec.flush_buffers()
            frames, position = self.frames(self._packets(offsets[first:])), first * opening.samples
            if (opening := next(frames, None)) is None:
                return
        else:
            warn_if_far(start / self.rate, self.format)
            position = 0
        yield position, opening
        position += opening.samples
        for frame in frames:
            yield position, frame
            position += frame.samples

    def _packets(self, offsets: Iterable[int]) -> Iterator[Any]:
        import av

        for offset, after in pairwise(map(int, offsets)):
            encoded = self._data.read(offset, after - offset)
            packet = av.Packet(len(encoded))  # allocated with the padding that decoders need
            packet.update(encoded)
            yield packet

    def damage(self, seconds: float) -> Damage | None:
        promised = 0.0
        if self.format not in _GUESSED:
            if self._stream.duration:
                promised = float(self._stream.duration * self._stream.time_base)
            elif self._file.duration and len(self._file.streams) == 1:
                promised = self._file.duration / 1e6
        if self.failed > self._cut:
            return "corrupt", f"{self.failed} of its packets can't be decoded. Copy it again."
        short = seconds + (1e-6 if self.format == "flac" else _SHORT_SECONDS) < promised < 1e6
        return truncated(seconds, promised if short else None) if short or self._cut else None
