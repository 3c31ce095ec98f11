"""Random access to a shard's bytes, whether or not it is compressed.

A gzip stream can only be inflated from its start, so each process keeps copies of the inflater at
points that it has passed. The more data it has met, the further apart those points are.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple, Self

from ...problems import CorpusError, Unreadable
from ...reader import Location
from ..cache import Cache, file_state, sampled_checksum

MAX_POINTS = 1024
"""A point takes about 50 KB, so this allows a worker 50 MB."""

MAX_EXPANSION = 200
FREE_BYTES = 1 << 26
"""A shard may unpack to `FREE_BYTES` and `MAX_EXPANSION` times its own size. Audio compresses less
than tenfold, and zeros a thousandfold."""

_LEAST_SPACING = 1 << 18  # about 2 ms of inflating, which is like the cost of decoding a clip
_INPUT_BYTES = 1 << 14  # small, so that little is inflated past a clip
_OUTPUT_BYTES = 1 << 20  # bounds what one read of input may inflate to
_GZIP = b"\x1f\x8b\x08"
_VERSIONS: Cache[int] = Cache(1 << 16)


class DamagedShard(Unreadable):
    """A shard that can't be read any further."""


def require_sane_size(unpacked: int, stored: int) -> None:
    """Raise `DamagedShard` if `stored` bytes expand absurdly."""
    if unpacked > FREE_BYTES + MAX_EXPANSION * stored:
        raise DamagedShard(
            "too_large",
            f"It unpacks to over {MAX_EXPANSION} times its size, which is the limit, so the rest "
            "is not read. If it is sound, store it without compression.",
        )


def version_of(path: str, status: os.stat_result) -> int:
    """A shard's `sampled_checksum`."""
    if (version := _VERSIONS.get(key := (path, file_state(status)))) is None:
        with ShardFile(path) as file:
            version = sampled_checksum(status.st_size, status.st_mtime_ns, file.read_at)
        _VERSIONS.put(key, version)
    return version


def require_unchanged(clip: Location) -> Hashable:
    """Raise `CorpusError` if a clip's shard is not the one scanned, whose offsets it has.

    Returns a key for what is cached of the shard, which changes whenever its bytes do.
    """
    status = os.stat(clip.path)
    if clip.at["version"] not in (None, version := version_of(clip.path, status)):
        raise changed_error(clip)
    return clip.path, version


def changed_error(clip: Location) -> CorpusError:
    return CorpusError(f"{clip.path} has changed since it was scanned. Scan again.")


class ShardFile:
    """A file whose reads allocate no more than it holds, whatever a header asks for."""

    packed = False

    def __init__(self, path: str) -> None:
        self._file = open(path, "rb")  # noqa: SIM115
        self._status = os.fstat(self._file.fileno())
        self.size = self._status.st_size
        self._position = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int) -> int:
        self._position = offset
        return offset

    def stored_position(self) -> int:
        """How far into the file on disk reading has come."""
        return min(self._position, self.size)

    def read(self, count: int) -> bytes:
        count = min(count, self.size - self._position)
        if count <= 0:
            return b""
        self._file.seek(self._position)
        data = self._file.read(count)
        self._position += len(data)
        return data

    def read_at(self, offset: int, count: int) -> bytes:
        self.seek(offset)
        return self.read(count)


class _Point(NamedTuple):
    """`pending` starts at inflated byte `start`; `inflater` goes on from byte `stored` on disk."""

    start: int
    pending: bytes
    stored: int
    inflater: Any


_POINTS: Cache[_Point] = Cache(MAX_POINTS)  # by file, and the multiple of the spacing before each
_LAST_POINTS: Cache[_Point] = Cache(8)  # where the latest reads ended, for reading in order
_SIZES: dict[str, int] = {}  # of every compressed file met


class PackedFile(ShardFile):
    """The inflated bytes of a gzip or zlib file. Reads raise `DamagedShard`."""

    packed = True

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._key = path, file_state(self._status)
        _SIZES[path] = self.size
        needed = 2 * sum(_SIZES.values()) // MAX_POINTS  # audio inflates to less than double
        self.spacing = max(_LEAST_SPACING, 1 << needed.bit_length())
        self._at = self._origin()

    def __exit__(self, *error: object) -> None:
        if self._at.stored:
            _LAST_POINTS.put(self._key, self._at)
        super().__exit__()

    def stored_position(self) -> int:
        return self._at.stored

    def read(self, count: int) -> bytes:
        if not 0 <= self._position - self._at.start <= len(self._at.pending):
            point = self._nearest_point()
            if not point.start <= self._at.start <= self._position:
                self._at = point._replace(inflater=point.inflater.copy())
        parts = []
        while count > 0:
            skip = self._position - self._at.start
            if part := self._at.pending[skip : skip + count]:
                parts.append(part)
                self._position += len(part)
                count -= len(part)
            elif not self._advance():
                break
        return b"".join(parts)

    def pieces(self) -> Iterator[bytes]:
        """Everything, from the start, and right up to any damage."""
        while self._advance():
            yield self._at.pending

    def distance_to(self, offset: int) -> int:
        """The bytes that lie before `offset`, from the last read of this file or from its start."""
        last = _LAST_POINTS.get(self._key) or self._at
        return offset if offset < last.start else max(0, offset - last.start - len(last.pending))

    def _nearest_point(self) -> _Point:
        last = _LAST_POINTS.get(self._key)
        best = last if last and last.start <= self._position else self._origin()
        for mark in range(self._position // self.spacing * self.spacing, best.start, -self.spacing):
            if (point := _POINTS.get((self._key, mark))) and point.start <= self._position:
                return point
        return best

    @staticmethod
    def _origin() -> _Point:
        return _Point(0, b"", 0, zlib.decompressobj(wbits=47))

    def _advance(self) -> bool:
        """Inflate a little more; False at the end of the stream, or of a file cut short."""
        start, pending, stored, inflater = self._at
        start += len(pending)
        require_sane_size(start, stored)
        self._file.seek(stored)
        data = self._file.read(_INPUT_BYTES)
        if inflater.eof:
            if not data.startswith(_GZIP):
                return False
            inflater = self._origin().inflater
        if (mark := start // self.spacing * self.spacing) > self._at.start:
            _POINTS.put((self._key, mark), _Point(start, b"", stored, inflater.copy()))
        try:
            pending = inflater.decompress(data, _OUTPUT_BYTES)
        except zlib.error as error:
            self._at = self._origin()
            raise DamagedShard(
                "corrupt",
                f"The compressed data is damaged near byte {stored:,} ({error}). Copy it again.",
            ) from None
        left = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        self._at = _Point(start, pending, stored + len(data) - len(left), inflater)
        return bool(data or pending)

    @property
    def complete(self) -> bool:
        """After a read that met the end: whether the stream ended properly."""
        return bool(self._at.inflater.eof)


def looks_packed(head: bytes) -> bool:
    """Whether a file starts like gzip or zlib. Rule out the plain format first: few bytes tell."""
    return head.startswith((_GZIP, b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"))


def open_shard(path: str, packed: bool) -> ShardFile:
    return PackedFile(path) if packed else ShardFile(path)
