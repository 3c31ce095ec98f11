"""Counting and parsing a block of whole lines, with no Python work for each line.

A block is first taken as it is. Only if that fails is it tidied and tried again, and only if that
fails too is it walked line by line, to name the problem. `kept` has the places of the columns to
read, which alone must hold numbers.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from ....collate.arrays import Samples
from ...problems import Unreadable
from .cells import NUMBER, as_written, bare, cells, filled
from .dialect import Dialect

_IN_NUMBERS = b"0123456789.+-eEnaNifI"
_RARE_IN_NUMBERS = re.compile(rb"(?i)\b(?:nan|inf(?:inity)?)\b")
_SPACE = b" \t\r\n"
_ALL_BYTES = bytes(range(256))

Places = tuple[int, ...]


class _Checked(NamedTuple):
    """A block with only numbers and separators, and where its gaps are.

    It has `columns` numbers in a row, among which `kept` has the places of those asked for.
    """

    clean: bytes
    gaps: npt.NDArray[np.bool_]
    rows: int
    lines: int
    columns: int
    kept: Places


def count(block: bytes, dialect: Dialect, kept: Places, line: int) -> tuple[int, int]:
    """The rows and the lines in a block that starts at `line`.

    Checks each row's width and characters, not each number's spelling. Raises `Unreadable`.
    """
    return _checked(block, dialect, kept, line)[2:4]


def parse(block: bytes, dialect: Dialect, kept: Places, line: int) -> tuple[Samples, int]:
    """The block as float32 `[rows, kept]`, and its number of lines. Raises `Unreadable`."""
    import pyarrow as pa

    clean, gaps, rows, lines, columns, places = _checked(block, dialect, kept, line)
    if not rows:
        return np.zeros((0, len(kept)), np.float32), lines
    # Seen as Arrow strings, the block is numbers and gaps in turn. With the gaps marked null, one
    # cast parses it in place, and unlike Arrow's CSV reader it needs no thread.
    edges = np.flatnonzero(gaps[1:] != gaps[:-1])
    buffers = [pa.py_buffer(part) for part in (b"\x55" * (len(edges) // 8 + 1), edges, clean)]
    try:
        values = pa.Array.from_buffers(pa.large_string(), len(edges) - 1, buffers).cast("float32")
    except pa.ArrowInvalid:
        raise _problem(block, dialect, kept, line) from None
    numbers = np.frombuffer(values.buffers()[1], np.float32, len(values))[::2]
    table = numbers.reshape(rows, columns)
    return table.copy() if places == tuple(range(columns)) else table.take(places, 1), lines


def by_column(block: bytes, dialect: Dialect) -> list[Sequence[bytes]] | None:
    """The cells of each column, perhaps with spaces around them; None if a row doesn't fit."""
    block, mark, width = bare(block), dialect.delimiter, dialect.columns
    if mark:
        marks = mark * (width - 1)
        outline = block.translate(None, _ALL_BYTES.translate(None, mark + b"\n"))
        blank = width == 1 or marks + b"\n" in block or marks + b"\r" in block
        if not blank and outline == (marks + b"\n") * (len(outline) // width):
            flat = block.replace(b"\n", mark).split(mark)[:-1]
            return [flat[place::width] for place in range(width)]
    rows = [row for text in block.split(b"\n") if (row := _cells(text, dialect))]
    if any(len(row) != width for row in rows):
        return None
    return list(zip(*rows, strict=True)) or [()] * width


def filled_lines(block: bytes, dialect: Dialect) -> npt.NDArray[np.intp]:
    """The places of the lines that are rows."""
    return np.flatnonzero([bool(_cells(line, dialect)) for line in bare(block).split(b"\n")])


def _cells(line: bytes, dialect: Dialect) -> list[bytes]:
    """A line's cells, without empty ones that lie past the table or stand for numbers."""
    row = cells(line, dialect.delimiter)
    if not (written := filled(row)) or dialect.columns - 1 not in dialect.text:
        return written
    return row[: max(len(written), dialect.columns)]


def _checked(block: bytes, dialect: Dialect, kept: Places, line: int) -> _Checked:
    if not dialect.text:
        clean = _with_points(block, dialect)
        if found := _regular(clean, dialect):
            return _Checked(clean, *found, dialect.columns, kept)
    if columns := by_column(block, dialect):
        rows = map(b";".join, zip(*(columns[place] for place in kept), strict=True))
        clean, form = _with_points(b"\n".join(rows) + b"\n", dialect), Dialect(len(kept), b";")
        if not (found := _regular(clean, form)):
            clean = _RARE_IN_NUMBERS.sub(lambda word: word[0][:3].lower(), clean)  # NAN, Infinity
            found = _regular(clean, form)
        if found and found[1] == len(columns[0]):
            return _Checked(clean, *found[:2], block.count(b"\n"), len(kept), (*range(len(kept)),))
    raise _problem(block, dialect, kept, line)


def _with_points(block: bytes, dialect: Dialect) -> bytes:
    """Decimal commas as points, unless both occur: then a point may be marking thousands."""
    return block.replace(b",", b".") if dialect.decimal_comma and b"." not in block else block


def _regular(block: bytes, dialect: Dialect) -> tuple[npt.NDArray[np.bool_], int, int] | None:
    """Gaps (with one before the block), rows and lines, if each line is blank or a whole row."""
    columns, mark = dialect.columns, dialect.delimiter
    data = np.frombuffer(block, np.uint8)
    gaps = np.empty(len(data) + 1, bool)
    gaps[0] = True
    np.less_equal(data, 32, out=gaps[1:])
    if mark:
        gaps[1:] |= data == mark[0]
    starts = gaps[:-1] > gaps[1:]
    # Without its numbers, a block with one separator between cells is one line over and over.
    first = block[: block.find(b"\n") + 1].translate(None, _IN_NUMBERS)
    marks = first.count(mark) if mark else len(first.rstrip(b"\r\n"))
    if marks == columns - 1 and not first.strip(_SPACE + mark):
        outline = block.translate(None, _IN_NUMBERS)
        rows = len(outline) // len(first)
        if outline == first * rows and np.count_nonzero(starts) == rows * columns:
            return gaps, rows, rows
    # Otherwise, as in aligned columns, count the cells that start between line ends.
    digits = np.count_nonzero(data - np.uint8(45) <= 12)  # "-" to "9"
    plain = digits + np.count_nonzero(gaps) > len(data) and b"/" not in block and 0 not in block
    if not plain and block.translate(None, _IN_NUMBERS + _SPACE + mark):
        return None
    ends = data == 10
    widths = _per_line(data, starts, ends)
    rows = int(np.count_nonzero(widths))
    if np.count_nonzero(widths == columns) != rows:
        return None
    if mark and (_per_line(data, data == mark[0], ends) != np.maximum(widths, 1) - 1).any():
        return None
    return gaps, rows, len(widths)


def _per_line(
    data: npt.NDArray[np.uint8], chosen: npt.NDArray[np.bool_], ends: npt.NDArray[np.bool_]
) -> npt.NDArray[np.intp]:
    """How many of each line's bytes are chosen."""
    counts = np.flatnonzero(data.compress(chosen | ends) == 10)
    counts[1:] -= counts[:-1] + 1
    return counts


def _problem(block: bytes, dialect: Dialect, kept: Places, first_line: int) -> Unreadable:
    """The first problem of a block."""
    rows = [_cells(text, dialect) for text in bare(block).split(b"\n")]
    whole = (row for row in rows if len(row) == dialect.columns)
    commas = dialect.decimal_comma and not any(b"." in row[p] for row in whole for p in kept)
    for line, row in enumerate(rows, first_line):
        if row and len(row) != dialect.columns:
            return Unreadable(
                "ragged_row",
                f"Line {line} has {len(row)} value{'s' * (len(row) != 1)}, where other rows have "
                f"{dialect.columns}. Repair or remove that line.",
            )
        for column, cell in ((place + 1, as_written(row[place])) for place in kept if row):
            if not NUMBER.fullmatch(cell.replace(b",", b".") if commas else cell):
                shown = repr(cell[:40].decode(errors="replace")) if cell else "nothing"
                remedy = "Write a number there, or nan."
                if b"," in cell:
                    remedy = "Use one decimal mark throughout, and no thousands separators."
                return Unreadable(
                    "bad_value", f"Line {line}, column {column} holds {shown}. {remedy}"
                )
    return Unreadable(
        "bad_value", f"There is a control character at or after line {first_line}. Remove it."
    )
