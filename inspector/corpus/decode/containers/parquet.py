"""Parquet files with embedded audio, as Hugging Face's `datasets` writes them: their clips.

`datasets` stores audio uncompressed, so a scan finds where each clip's bytes lie and reading needs
no Parquet at all. Other columns of audio are read through `parquet_cells`.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from .entry import Entry, Reading
from .parquet_cells import open_parquet, piece_rows
from .shard_file import DamagedShard, ShardFile, require_sane_size
from .table_rows import Columns

# These limits cost only speed: a value that isn't found is read through pyarrow.
_SEARCH_BYTES = 1 << 26
_MISSES = 4
_ROW_BYTES = 500  # about what a row takes in the scan's tables, however little it holds


def is_metadata(path: str, schema: Any) -> bool:
    """Whether this is the table of a Hugging Face audio folder, whose rows name files."""
    return os.path.basename(path) == "metadata.parquet" and "file_name" in schema.names


def read_schema(path: str) -> Any | None:
    """A file's Arrow schema, or None if it has no readable footer."""
    import pyarrow as pa

    try:
        with open_parquet(path) as file:
            return file.schema_arrow
    except (OSError, ValueError, pa.ArrowException):
        return None


def entries(path: str, reading: Reading) -> Iterator[Entry]:
    """An entry for each row, read a few megabytes at a time."""
    import pyarrow as pa

    if (schema := read_schema(path)) is None:
        ShardFile(path).__exit__()  # Raises if the file itself can't be opened.
        message = "This is not a whole Parquet file: its footer is missing. Copy it again."
        yield Entry().failed("corrupt", message)
        return
    columns = Columns(schema, reading, "file_name" if is_metadata(path, schema) else None)
    if columns.audio is None:
        yield columns.no_audio()
        return
    with open_parquet(path) as file, ShardFile(path) as raw:
        row, finder, size = 0, _Finder(raw), os.path.getsize(path)
        groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
        require_sane_size(sum(g.total_byte_size + _ROW_BYTES * g.num_rows for g in groups), size)
        unpacked = 0  # A dictionary can repeat one value, which the sizes above count once.
        for group, metadata in enumerate(groups):
            end = row + metadata.num_rows
            try:
                for batch in file.iter_batches(piece_rows(metadata), [group], columns.read, False):
                    require_sane_size(unpacked := unpacked + batch.nbytes, size)
                    found = columns.entries(batch, row, finder.find)
                    yield from (entry._replace(group=end - metadata.num_rows) for entry in found)
                    row += len(batch)
                    reading.progress(size * row // max(file.metadata.num_rows, 1))
            except DamagedShard:
                raise
            except (OSError, ValueError, OverflowError, pa.ArrowException) as error:
                reason = str(error).partition("\n")[0]
                message = f"Rows {row:,} to {end - 1:,} can't be read ({reason}). Copy it again."
                yield Entry().failed("corrupt", message)
            row = end


class _Finder:
    """Finds the values of an uncompressed column: they lie in order, each after its size."""

    def __init__(self, file: ShardFile) -> None:
        self._file, self._position, self._misses = file, 0, 0

    def find(self, row: int, data: bytes) -> int | None:
        """Where exactly these bytes are in the file. After a few misses in a row, it gives up."""
        opening = len(data).to_bytes(4, "little") + data[:60]
        start, size = self._position, 1 << 12
        while self._misses < _MISSES and start < self._position + _SEARCH_BYTES:
            nearby = self._file.read_at(start, size + len(opening))
            if (place := nearby.find(opening)) >= 0:
                offset = start + place + 4
                if self._file.read_at(offset, len(data)) != data:
                    break
                self._position, self._misses = offset + len(data), 0
                return offset
            if len(nearby) <= size:
                break
            start, size = start + size, 1 << 20
        self._misses += 1
        return None
