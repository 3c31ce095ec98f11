"""Series in text files, streamed in blocks of whole lines."""

from __future__ import annotations

import base64
import os
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
import numpy.typing as npt

from ....collate.arrays import Samples
from ...problems import Unreadable
from ...storage.encoding import encoding_of, is_guess
from ..cache import Cache, file_state
from . import rows
from .cells import NUMBER, as_written
from .channels import Choice, choose
from .dialect import Dialect, sniff
from .size import SeriesSize, require_columns

BLOCK_BYTES = 1 << 17  # a block's working arrays stay in the processor's cache
MAX_LINE_BYTES = 1 << 22  # 64 bytes for each of the most columns
_OPENING_BYTES = 1 << 9  # a dozen rows or so, which tell a clock from a sensor


class _Place(NamedTuple):
    """The start of a block: the steps before it, its line number and its byte in the file."""

    step: int
    line: int
    offset: int


_PLACES: Cache[list[_Place]] = Cache(16)  # the block starts met so far in each file, in order


class _Lines:
    """An open file as blocks of ASCII-compatible lines that each end in a line feed."""

    def __init__(self, file: BinaryIO, chosen: str | None = None) -> None:
        self._file, self._chosen = file, chosen
        self.guess: str | None = None
        data = file.read(BLOCK_BYTES)
        # Numbers are alike in UTF-8 and Windows' code pages, so only wide encodings matter here.
        found = encoding_of(data[:4096], chosen) if 0 in data[:512] else "utf-8"
        self._encoding = found if found.startswith(("utf-16", "utf-32")) else "utf-8"
        mark = "\ufeff".encode(self._encoding)
        self.first_byte = skip = len(mark) * data.startswith(mark)
        if skip or self._encoding != "utf-8":
            self._chosen = "utf-8"  # as the blocks are handed on
        self._newline = "\n".encode(self._encoding)
        if self._newline not in data:
            data += file.read(MAX_LINE_BYTES)
            if self._newline not in data and "\r".encode(self._encoding) in data:
                self._newline = "\r".encode(self._encoding)
        head, self._second = self._cut(data[skip:], skip, len(data) < BLOCK_BYTES)
        if not head or head.isspace():
            raise Unreadable("empty", "The file is empty.")
        self.dialect: Dialect = sniff(head)
        self.head = head[self.dialect.offset :]
        self._only = len(data) < BLOCK_BYTES

    def decoded(self, cells: Sequence[bytes]) -> tuple[str, ...]:
        """Cells as text. `guess` names the encoding if it had to be guessed."""
        joined = b"\n".join(cells)
        encoding = encoding_of(joined, self._chosen or self.guess)
        if is_guess(encoding, self._chosen):
            self.guess = encoding
        return tuple(joined.decode(encoding, "replace").split("\n")) if cells else ()

    def blocks(self, offset: int = 0) -> Iterator[tuple[bytes, int]]:
        """The blocks from one that starts at `offset`, each with the offset of the next."""
        if not offset:
            yield self.head, (offset := self._second)
        while not self._only:
            self._file.seek(offset)
            if not (data := self._file.read(BLOCK_BYTES)):
                return
            block, offset = self._cut(data, offset, len(data) < BLOCK_BYTES)
            yield block, offset

    def _cut(self, data: bytes, offset: int, last: bool) -> tuple[bytes, int]:
        """The whole lines in `data`, which lies at `offset`, and where they end."""
        newline = self._newline
        if not last and newline not in data:
            data += self._file.read(MAX_LINE_BYTES)
            last = newline not in data
            if last and len(data) >= MAX_LINE_BYTES:
                raise Unreadable(
                    "not_series",
                    f"A line is over {MAX_LINE_BYTES >> 20} MB long. Write one row for each step.",
                )
        if not last:
            end = data.rfind(newline) + len(newline)
            data = data[: end - end % len(newline)]
        return self.as_block(data), offset + len(data)

    def line_edges(self, start: int, stop: int) -> npt.NDArray[np.int64]:
        """Where each line in a block of the file starts, and where the last one ends."""
        self._file.seek(start)
        data, width = self._file.read(stop - start), len(self._newline)
        units = np.frombuffer(data, f"u{width}", len(data) // width)
        ends = (np.flatnonzero(units == np.frombuffer(self._newline, units.dtype)) + 1) * width
        return np.unique([start, *(start + ends), stop])

    def as_block(self, data: bytes) -> bytes:
        """Whole lines of the file, as UTF-8 if they were wide, each ending in a line feed."""
        if self._encoding != "utf-8":
            data = data.decode(self._encoding, "replace").encode()
        if b"\r" in self._newline:
            data = data.replace(b"\r", b"\n")
        return data if data.endswith(b"\n") else data + b"\n"


def starts_with_numbers(path: str) -> bool:
    """False for a list of names with one number each, which is likelier a manifest."""
    with open(path, "rb", buffering=0) as file:
        dialect = (text := _Lines(file)).dialect
    names = [name.decode(errors="replace") for name in dialect.names]
    kept, kinds = choose(names, dialect.columns, dialect.numeric, Choice(), lambda _: [])
    if not dialect.text or len(kept) > 1 or "time" in kinds.values():
        return True
    columns = rows.by_column(text.head, dialect) or [()] * dialect.columns
    return any(
        kind == "id" and 2 * len({*columns[p]}) < len(columns[p]) for p, kind in kinds.items()
    )


def measure(path: str, choice: Choice = Choice()) -> SeriesSize:  # noqa: B008
    with open(path, "rb", buffering=0) as file:
        text = _Lines(file, choice.encoding)
        dialect = text.dialect

        def first_values(place: int) -> list[float]:
            opening = text.head[: text.head.find(b"\n", _OPENING_BYTES) + 1 or None]
            column = (rows.by_column(opening, dialect) or [()] * dialect.columns)[place]
            written = (cell.strip().replace(b",", b".") for cell in column)
            return [float(cell) for cell in written if NUMBER.fullmatch(cell)]

        names = text.decoded(dialect.names)
        kept, kinds = choose(names, dialect.columns, dialect.numeric, choice, first_values)
        seen: dict[int, set[bytes]] = {p: set() for p, kind in kinds.items() if kind != "time"}
        steps, line = 0, dialect.line
        for block, _ in text.blocks():
            found, lines = rows.count(block, dialect, kept, line)
            steps, line = steps + found, line + lines
            if steady := [place for place, values in seen.items() if len(values) < 2]:
                columns = rows.by_column(block, dialect) or [()] * dialect.columns
                for place in steady:
                    seen[place].update(map(as_written, set(columns[place])))
    steady = [place for place, values in seen.items() if len(values) == 1]
    constant = dict(zip(steady, text.decoded([seen[place].pop() for place in steady]), strict=True))
    ids = (len(seen[place]) for place, kind in kinds.items() if kind == "id")
    ids_repeat = any(1 < count < steps for count in ids)
    others = tuple((place, kind, constant.get(place)) for place, kind in kinds.items())
    return SeriesSize(
        steps, len(kept), dialect.columns, kept, dialect.line, names, others, text.guess, ids_repeat
    )


def window(
    path: str, start: int, steps: int, kept: rows.Places | None = None, encoding: str | None = None
) -> Iterator[Samples]:
    """Float32 `[steps, channels]` blocks from step `start`, by default of all the numeric columns.

    Only the blocks that the window touches are parsed. Those before it are counted the first time,
    and skipped after that.
    """
    with open(path, "rb", buffering=0) as file:
        text = _Lines(file, encoding)
        dialect = text.dialect
        require_columns(kept, dialect.columns)
        kept = kept or dialect.numeric
        step, line, offset = 0, dialect.line, 0
        places: list[_Place] = []
        if start:
            key = path, file_state(os.fstat(file.fileno()))
            places = _PLACES.get(key) or _PLACES.put(key, places)
            if before := bisect_right(places, start, key=lambda place: place.step):
                step, line, offset = places[before - 1]
        for block, end in text.blocks(offset):
            found = lines = 0
            if step < start:
                found, lines = rows.count(block, dialect, kept, line)
            if step >= start or step + found > start:
                values, lines = rows.parse(block, dialect, kept, line)
                found = len(values)
                yield values[max(start - step, 0) : start + steps - step]
            step, line = step + found, line + lines
            if start and (not places or places[-1].offset < end):
                places.append(_Place(step, line, end))
            if step >= start + steps:
                return


def locate_rows(
    path: str, encoding: str | None, places: Sequence[int]
) -> Iterator[tuple[dict[str, npt.NDArray[np.int64]], list[tuple[str, ...]]]]:
    """For each block: its rows' `line`, `start` and `end`, and their cells at some places."""
    with open(path, "rb", buffering=0) as file:
        text = _Lines(file, encoding)
        dialect, start, line = text.dialect, text.first_byte, text.dialect.line
        for block, end in text.blocks():
            columns = rows.by_column(block, dialect) or [()] * dialect.columns
            lines = block.count(b"\n")
            edges = text.line_edges(start, end)[-lines - 1 :]
            filled = (
                np.arange(lines) if len(columns[0]) == lines else rows.filled_lines(block, dialect)
            )
            where = {"line": line + filled, "start": edges[filled], "end": edges[filled + 1]}
            columns = [[*map(as_written, columns[place])] for place in places]
            yield where, [text.decoded(columns.pop(0)) for _ in places]
            start, line = end, line + lines


def pack_ranges(ranges: npt.NDArray[np.int64]) -> str:
    """Rows of a start, a size, a number of steps and a line, as text for a column of clips."""
    steps = np.diff(ranges, axis=0, prepend=0).astype("<i8")
    return base64.b64encode(zlib.compress(steps.T.tobytes(), 1)).decode()


def window_of_ranges(
    path: str, packed: str, start: int, steps: int, kept: rows.Places | None, encoding: str | None
) -> Iterator[Samples]:
    """As `window`, for one series of a long table. Only the ranges that it touches are read."""
    ranges = (
        np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<i8").reshape(4, -1).T.cumsum(0)
    )
    ends = ranges[:, 2].cumsum()
    first, last = np.searchsorted(ends, [start, min(start + steps, ends[-1]) - 1], "right")
    ranges, step = ranges[first : last + 1], ends[first - 1] if first else 0
    with open(path, "rb", buffering=0) as file:
        text = _Lines(file, encoding)
        kept = kept or text.dialect.numeric
        cuts = np.flatnonzero(np.diff(ranges[:, 1].cumsum() // BLOCK_BYTES)) + 1
        for batch in np.split(ranges, cuts) if len(ranges) else ():
            pieces = []
            for offset, size, _, _ in batch.tolist():
                file.seek(offset)
                pieces.append(text.as_block(file.read(size)))
            try:
                values, _ = rows.parse(b"".join(pieces), text.dialect, kept, 0)
            except Unreadable:  # Again one by one, to name the line.
                for piece, line in zip(pieces, batch[:, 3], strict=True):
                    rows.parse(piece, text.dialect, kept, line)
                raise
            yield values[max(start - step, 0) : start + steps - step]
            step += len(values)
