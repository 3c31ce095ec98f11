"""What every format shares: sources, results, errors, and random access to bytes."""

import errno
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from ....collate.arrays import Samples
from ...problems import Unreadable
from ..cache import file_state, sampled_checksum

Blocks = Iterator[tuple[Samples, int]]  # [frames, channels], each with the sample rate
Damage = tuple[str, str]
Gap = tuple[float, float]  # its start and length, in seconds

HEAD_BYTES = 1024  # enough for the headers of nearly every WAV, FLAC and MP3 in one read
BLOCK_SAMPLES = 1 << 21  # frames × channels decoded at a time: 8 MB
MAX_RATE = 10_000_000  # well above ultrasound recorders, which reach about 1 MHz
MAX_CHANNELS = 1024  # libsndfile's limit too
TO_THE_END = 1 << 62
SEEK_AFTER_SECONDS = 30
"""Earlier than this, a lossy stream is decoded from its start, since a seek changes its samples
slightly. It is Whisper's limit on an utterance, so crops of utterances are always exact."""

# Without O_NONBLOCK, opening a named pipe would wait for a writer.
OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_gaps: ContextVar[list[Gap] | None] = ContextVar("gaps", default=None)


class Span(NamedTuple):
    """Bytes inside a bigger file, such as a tar."""

    path: str
    offset: int
    size: int


class Embedded(NamedTuple):
    """Bytes that `read(offset, count)` gives. `key` names them alike in all processes."""

    key: Hashable
    size: int
    read: Callable[[int, int], bytes]


AudioInput = str | Span | Embedded | bytes


class Probe(NamedTuple):
    """What `decode` will return. `damage` is (kind, message) for a hurt but usable file."""

    frames: int
    sample_rate: int
    channels: int
    damage: Damage | None = None


class Unsupported(Exception):
    """This reader doesn't support the file, so the next reader should try it."""


def truncated(held: float, promised: float | None = None) -> Damage:
    """The damage of a file that was cut short. Both lengths are in seconds."""
    claim = f" of the {promised:.3f} s in its header" if promised else ""
    return "truncated", f"The file is cut short: it holds {held:.3f} s{claim}. Copy it again."


@contextmanager
def watching_gaps() -> Iterator[list[Gap]]:
    """Collect the stretches that this thread's decoding has to fill with silence."""
    gaps: list[Gap] = []
    token = _gaps.set(gaps)
    try:
        yield gaps
    finally:
        _gaps.reset(token)


def report_gap(start: float, seconds: float) -> None:
    if (gaps := _gaps.get()) is not None:
        gaps.append((start, seconds))


def name_of(source: AudioInput) -> str:
    if isinstance(source, Span):
        return f"{source.path} (at byte {source.offset})"
    return "" if isinstance(source, bytes | Embedded) else str(source)


def from_os_error(error: OSError, source: AudioInput) -> Unreadable:
    name = name_of(source)
    if error.errno in (errno.ENOENT, errno.ENOTDIR):
        return Unreadable("missing", "The file does not exist. Check its path.", name)
    if error.errno in (errno.ESPIPE, errno.EISDIR):
        return Unreadable("unreadable", "This is a folder, pipe or device, not a file.", name)
    reason = f"The file can't be read ({error.strerror}). Check its permissions and its disk."
    return Unreadable("unreadable", reason, name)


def _seek_and_read(descriptor: int, count: int, offset: int) -> bytes:
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, count)


pread = getattr(os, "pread", _seek_and_read)


class Data:
    """A source's bytes. `head` is the first 512 or more; no read goes past `size`."""

    __slots__ = ("_base", "_descriptor", "_memory", "head", "size", "source", "status")

    def __init__(self, source: AudioInput) -> None:
        self.source = source
        self._base = 0
        if isinstance(source, bytes):
            self._descriptor, self._memory = -1, source
            self.size, self.head = len(source), source[:HEAD_BYTES]
            return
        if isinstance(source, Embedded):
            self._descriptor, self.size = -1, source.size
            self.head = self._fetch(0, HEAD_BYTES)
            return
        try:
            descriptor = os.open(source.path if isinstance(source, Span) else source, OPEN_FLAGS)
        except ValueError:  # a NUL, or a character that no file name can hold
            raise FileNotFoundError(errno.ENOENT, "") from None
        self._descriptor = descriptor
        try:
            self.status = os.fstat(descriptor)
            """Of a file, from before any of it was read."""
            self.size = self.status.st_size
            if isinstance(source, Span):
                self._base = max(0, source.offset)
                self.size = max(0, min(source.size, self.size - self._base))
                self.head = self._fetch(0, HEAD_BYTES)
            else:
                self.head = pread(descriptor, HEAD_BYTES, 0)
        except OSError:
            os.close(descriptor)
            raise

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

    def read(self, offset: int, count: int) -> bytes:
        """Up to `count` bytes; fewer only at the end."""
        if offset + count <= len(self.head):
            return self.head[offset : offset + count]
        return self._fetch(offset, count)

    def _fetch(self, offset: int, count: int) -> bytes:
        if count > self.size - offset:
            count = self.size - offset
        if count <= 0:
            return b""
        offset += self._base
        if self._descriptor < 0:
            if isinstance(self.source, Embedded):
                return self.source.read(offset, count)
            return self._memory[offset : offset + count]
        found = pread(self._descriptor, count, offset)
        while len(found) < count:  # network disks may answer in parts
            more = pread(self._descriptor, count - len(found), offset + len(found))
            if not more:
                break
            found += more
        return found

    def skip(self, count: int) -> None:
        """Leave out the first `count` bytes from now on."""
        count = min(count, self.size)
        head = self.head[count:]
        self._base += count
        self.size -= count
        self.head = head if len(head) >= HEAD_BYTES // 2 else self._fetch(0, HEAD_BYTES)

    def identity(self) -> Hashable | None:
        """Changes when the bytes do; None for bytes in memory."""
        if self._descriptor < 0:
            return self.source.key if isinstance(self.source, Embedded) else None
        return self.source, file_state(self.status)

    def lasting_identity(self) -> Hashable | None:
        """Slower than `identity`, and the same after a change of owner, mode or links."""
        if self._descriptor < 0:
            return self.identity()
        return self.source, sampled_checksum(self.size, self.status.st_mtime_ns, self.read)


class Cursor:
    """`Data` as a file object for C libraries, whose callbacks must not raise.

    `patch` is an offset, and bytes to give in place of those that lie there.
    """

    def __init__(self, data: Data, patch: tuple[int, bytes] | None = None) -> None:
        self._data, self._patch = data, patch
        self._position = 0
        self._error: OSError | None = None

    def read(self, count: int) -> bytes:
        try:
            found = self._data.read(self._position, count)
        except OSError as error:
            self._error, found = error, b""
        if self._patch and -len(self._patch[1]) < self._patch[0] - self._position < len(found):
            at, new = self._patch[0] - self._position, self._patch[1]
            found = (found[: max(0, at)] + new[max(0, -at) :] + found[at + len(new) :])[
                : len(found)
            ]
        self._position += len(found)
        return found

    def seek(self, offset: int, whence: int = 0) -> int:
        origin = (0, self._position, self._data.size)[whence % 3]
        self._position = min(max(0, origin + offset), TO_THE_END)
        return self._position

    def tell(self) -> int:
        return self._position

    def check(self) -> None:
        """Raise the error that a read met, so that it isn't taken for the end of the file."""
        if self._error:
            raise self._error


def id3_size(header: bytes) -> int:
    """The bytes in the ID3v2 tag that these start with, or 0 if there is none."""
    if len(header) < 10 or header[:3] != b"ID3" or header[3] > 4:
        return 0
    size = header[6] << 21 | header[7] << 14 | header[8] << 7 | header[9]
    return size + (20 if header[5] & 0x10 else 10)


def end_before_tags(data: Data) -> int:
    """Where the audio ends, before any ID3v1 and APE tags."""
    end = data.size
    if end > 128 and data.read(end - 128, 3) == b"TAG":
        end -= 128
    footer = data.read(end - 32, 32) if end > 32 else b""
    if len(footer) == 32 and footer.startswith(b"APETAGEX"):
        size = int.from_bytes(footer[12:16], "little") + (32 if footer[23] & 0x80 else 0)
        if size < end:
            end -= size
    return end
