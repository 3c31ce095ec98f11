"""Arrow files, as `Dataset.save_to_disk` writes them. Their audio files lie in them verbatim."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .entry import Entry, Reading
from .shard_file import DamagedShard, require_sane_size
from .table_rows import Columns


def open_arrow(path: str) -> tuple[Any, Any, Iterator[Any]]:
    """The file mapped into memory, its schema, and its batches, which are views of it."""
    import pyarrow as pa

    with pa.memory_map(path) as file:
        whole = file.read_buffer()
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if whole[:6].to_pybytes() == b"ARROW1":
        reader = pa.ipc.open_file(whole, options=options)
        return whole, reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    reader = pa.ipc.open_stream(whole, options=options)
    return whole, reader.schema, iter(reader)


def read_schema(path: str) -> Any | None:
    """A file's schema, or None if it has no readable one."""
    import pyarrow as pa

    try:
        return open_arrow(path)[1]
    except (OSError, ValueError, pa.ArrowException):
        return None


def entries(path: str, reading: Reading) -> Iterator[Entry]:
    """An entry for each row."""
    import pyarrow as pa

    open(path, "rb").close()  # Raises if the file itself can't be opened.
    row = done = 0
    try:
        whole, schema, batches = open_arrow(path)
        if (columns := Columns(schema, reading)).audio is None:
            yield columns.no_audio()
            return
        for batch in batches:
            batch.validate(full=True)
            require_sane_size(done := done + batch.nbytes + len(batch), whole.size)
            locate = partial(_locate, whole, batch[columns.audio], row)
            yield from columns.entries(batch.select(columns.read), row, locate)
            row += len(batch)
            reading.progress(min(done, whole.size))
    except DamagedShard:
        raise
    except (OSError, ValueError, LookupError, OverflowError, pa.ArrowException) as error:
        reason = str(error).partition("\n")[0]
        message = f"Nothing from row {row:,} on can be read ({reason}). Copy it again."
        yield Entry().failed("corrupt", message)


def _locate(whole: Any, column: Any, first: int, row: int, data: bytes) -> int | None:
    """Where a row's bytes lie in the file, unless its batch had to be decompressed."""
    values = column.field("bytes") if hasattr(column, "field") else column
    if (width := {"binary": "<i4", "large_binary": "<i8"}.get(str(values.type))) is None:
        return None
    _, starts, content = values.buffers()
    start = int(np.frombuffer(starts, width)[values.offset + row - first])
    offset: int = content.address - whole.address + start
    return offset if 0 <= offset <= whole.size - len(data) else None
