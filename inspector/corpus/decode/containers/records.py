"""TFRecord's framing: a length, its checksum, the data and its checksum."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import google_crc32c

from .entry import MAX_RECORD_BYTES
from .shard_file import DamagedShard, PackedFile, ShardFile

HEADER_BYTES = 12
FOOTER_BYTES = 4

_SEARCH_BYTES = 1 << 20  # read at a time after damage
_LIKE_A_LENGTH = re.compile(rb"(?s)(?!\0{4})(?=.{4}\0{4}.{4})")


class Record(NamedTuple):
    """`data` starts at byte `offset`. A record with a `problem` (kind, message) has no data."""

    offset: int
    data: bytes
    problem: tuple[str, str] | None = None


def frame(data: bytes) -> tuple[bytes, bytes, bytes]:
    """The pieces to write for one record."""
    length = struct.pack("<Q", len(data))
    return length + _checksum(length), data, _checksum(data)


def is_header(header: bytes) -> bool:
    """Whether these bytes start with a length and its checksum."""
    return len(header) >= HEADER_BYTES and _checksum(header[:8]) == header[8:12]


def records(file: ShardFile) -> Iterator[Record]:
    """Every record, checked. After a damaged one, reading goes on at the next sound header."""
    position = 0
    cut = ("truncated", "The shard is cut short here. Copy or write it again.")
    try:
        while header := file.read_at(position, HEADER_BYTES):
            if len(header) < HEADER_BYTES:
                yield Record(position, b"", cut)
                return
            length = int.from_bytes(header[:8], "little")
            if not is_header(header) or length > MAX_RECORD_BYTES:
                found = _next_header(file, position + 1)
                lost = "the rest is lost" if found is None else f"so is all up to byte {found:,}"
                message = f"The header at byte {position:,} is corrupt, and {lost}. Copy it again."
                yield Record(position, b"", ("corrupt", message))
                if found is None:
                    return
                position = found
                continue
            position += HEADER_BYTES
            data, checksum = file.read(length), file.read(FOOTER_BYTES)
            if len(checksum) < FOOTER_BYTES:
                yield Record(position, b"", cut)
                return
            if _checksum(data) == checksum:
                yield Record(position, data)
            else:
                message = "The record is corrupt: its checksum is wrong. Copy the shard again."
                yield Record(position, b"", ("corrupt", message))
            position += length + FOOTER_BYTES
        if isinstance(file, PackedFile) and not file.complete:
            yield Record(position, b"", cut)
    except DamagedShard as error:
        yield Record(position, b"", (error.kind, error.reason))


def _next_header(file: ShardFile, position: int) -> int | None:
    while len(block := file.read_at(position, _SEARCH_BYTES + HEADER_BYTES)) >= HEADER_BYTES:
        for match in _LIKE_A_LENGTH.finditer(block):
            if is_header(block[match.start() : match.start() + HEADER_BYTES]):
                return position + match.start()
        position += _SEARCH_BYTES
    return None


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
