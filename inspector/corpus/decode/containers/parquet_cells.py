"""The decoder of clips in Parquet and Arrow files.

A compressed column can only be read from the start of a row group. In order, it is streamed in
pieces. Under shuffling, each row group's audio is unpacked once into the disk cache. Failing that,
each process keeps the latest rows, up to `CACHE_BYTES`.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy.typing as npt

from ....collate.arrays import Samples
from ...problems import Unreadable
from ...reader import Location
from .. import audio, disk_cache
from ..cache import Cache
from . import arrow, stored
from .shard_file import ShardFile, changed_error, require_unchanged
from .table_rows import samples_of

PIECE_BYTES = 1 << 23  # enough to spread pyarrow's cost for each call
CACHE_BYTES = 1 << 27  # a row group of 100 clips fits, and eight workers take 1 GB

_PLACE = struct.Struct("<qq?")  # of a row in an unpacked group: offset, size, whether a file
_Value = bytes | npt.NDArray[Any]
_Cells = Iterator[tuple[range, _Value]]
_VALUES: Cache[_Value] = Cache(CACHE_BYTES)
_CURSOR: Cache[tuple[range, _Cells]] = Cache(1)


class _DamagedGroup(Exception):
    pass


def read(clip: Location, start: int, frames: int) -> Samples:
    """Up to `frames` frames from `start`, as float32 `[frames, channels]`."""
    if clip.at["coding"] != "cell":
        return stored.read(clip, start, frames)
    if (copy := _unpacked(clip, frames)) is not None:
        with suppress(OSError, audio.Unreadable):  # The copy may be deleted at any time.
            return stored.read_unchecked(_within(copy, clip), start, frames)
    value = _value(clip)
    if isinstance(value, bytes):
        key = require_unchanged(clip), clip.at["column"], clip.at["row"]
        source = audio.Embedded(key, len(value), lambda at, count: value[at : at + count])
        return stored.decode(clip, source, start, frames)
    return stored.as_signal(value[start : start + frames], clip.channels)


def stream(clip: Location, block_frames: int) -> Iterator[Samples]:
    """The whole clip, in blocks."""
    if clip.at["coding"] != "cell":
        return stored.stream(clip, block_frames)
    value = _value(clip)
    if isinstance(value, bytes):
        return audio.stream(value, block_frames)
    return stored.in_blocks(stored.as_signal(value, clip.channels), block_frames)


@contextmanager
def open_parquet(path: str) -> Iterator[Any]:
    """A `ParquetFile` that streams its pages, and uses no thread."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pa.OSFile(path) as source:
        yield pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)


def piece_rows(group: Any) -> int:
    """How many rows of a group hold about `PIECE_BYTES`.

    A column's own size is not asked for: pyarrow aborts the process if that metadata is corrupt.
    """
    return max(1, min(256, PIECE_BYTES * group.num_rows // max(group.total_byte_size, 1)))


def _unpacked(clip: Location, frames: int) -> str | None:
    """The unpacked copy of the clip's row group, if there is one or one would pay."""
    row, group = clip.at["row"], clip.at["group"]
    if group is None or clip.at.get("no_cache"):
        return None
    key = require_unchanged(clip), clip.at["column"]
    if (copy := disk_cache.find((key, group))) is None and _VALUES.get((key, row)) is None:
        ahead, _ = _CURSOR.get((key, os.getpid())) or (range(0), None)
        passed = row - (ahead.start if row in ahead else group)
        if disk_cache.is_worth_unpacking(passed + stored.windows_passed(clip, frames)):
            with suppress(_DamagedGroup):  # Its rows before the damage can still be streamed.
                return disk_cache.add((key, group), partial(_group_bytes, clip), 0)
    return copy


def _within(copy: str, clip: Location) -> Location:
    with ShardFile(copy) as file:
        from_end = _PLACE.size * (clip.at["row"] - clip.at["group"] + 1)
        offset, size, is_file = _PLACE.unpack(file.read_at(file.size - from_end, _PLACE.size))
    at = {"offset": offset, "size": size, "packed": False, "coding": "file" if is_file else "<f4"}
    return clip._replace(path=copy, at=at)


def _group_bytes(clip: Location) -> Iterator[bytes]:
    """Each row's audio file or float32 samples, and then their places, the last row's first."""
    import pyarrow as pa

    places, offset = [], 0
    try:
        for _, value in _cells(clip.path, clip.at["column"], clip.at["row"]):
            data = value if isinstance(value, bytes) else stored.as_signal(value, 1).tobytes()
            places.append(_PLACE.pack(offset, len(data), isinstance(value, bytes)))
            offset += len(data)
            yield data
    except (OSError, pa.ArrowException):
        raise _DamagedGroup from None
    yield b"".join(reversed(places))


def _value(clip: Location) -> _Value:
    import pyarrow as pa

    column, row = clip.at["column"], clip.at["row"]
    key = require_unchanged(clip), column
    if (value := _VALUES.get((key, row))) is not None:
        return value
    # Go on from the last read if `row` lies ahead of it. A fork doesn't use its parent's file.
    ahead, cells = _CURSOR.pop((key, os.getpid())) or (range(0), iter(()))
    if row not in ahead:
        cells = (_arrow_cells if clip.path.lower().endswith(".arrow") else _cells)(
            clip.path, column, row
        )
    try:
        for ahead, value in cells:
            size = len(value) if isinstance(value, bytes) else value.nbytes
            _VALUES.put((key, ahead.start - 1), value, size + 500)
            if row == ahead.start - 1:
                _CURSOR.put((key, os.getpid()), (ahead, cells))
                return value
    except (pa.ArrowException, LookupError, TypeError, AttributeError) as error:
        raise Unreadable("unreadable", f"Row {row} can't be read ({error}). Scan again.") from None
    raise changed_error(clip)


def _cells(path: str, column: str, row: int) -> _Cells:
    """The values in the row group that holds `row`, each with the group's rows after it."""
    with open_parquet(path) as file:
        first = 0
        for group in range(file.num_row_groups):
            metadata = file.metadata.row_group(group)
            end = first + metadata.num_rows
            if row < end:
                for batch in file.iter_batches(piece_rows(metadata), [group], [column], False):
                    for cell in batch[column]:
                        first += 1
                        yield range(first, end), _content(cell)
                return
            first = end


def _arrow_cells(path: str, column: str, row: int) -> _Cells:
    """The same for an Arrow file, whose rows can be reached directly: those from `row` on."""
    first = 0
    for batch in arrow.open_arrow(path)[2]:
        if row < (end := first + len(batch)):
            for place in range(row, end):
                yield range(place + 1, min(place + 2, end)), _content(batch[column][place - first])
            return
        first = end


def _content(cell: Any) -> _Value:
    """A cell's audio file or samples. It is empty where the scan found no clip."""
    if cell.is_valid and hasattr(cell, "keys"):
        cell = cell["bytes" if cell.type.get_field_index("bytes") >= 0 else "array"]
    if not cell.is_valid:
        return b""
    try:
        return samples_of(cell).copy() if hasattr(cell, "values") else bytes(cell.as_py())
    except ValueError:
        return b""
