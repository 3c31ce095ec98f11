"""Series in `.npy` files, read from the header and the raw bytes. Nothing is ever unpickled."""

from __future__ import annotations

import os
from collections.abc import Iterator
from tokenize import TokenError
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from ....collate.arrays import Samples
from ...problems import LFS_MESSAGE, LFS_SIGNATURE, Unreadable
from .channels import Choice, choose
from .size import MAX_COLUMNS, SeriesSize, require_columns

_BLOCK_BYTES = 1 << 22
_REMEDY = "Save an array of real numbers shaped [steps, channels] with numpy.save."


class _Header(NamedTuple):
    steps: int
    columns: int
    dtype: np.dtype[Any]
    by_column: bool
    offset: int
    damage: tuple[str, str] | None


def measure(path: str, choice: Choice) -> SeriesSize:
    with open(path, "rb") as file:
        steps, width, *_, damage = _header(file)
    kept, _ = choose((), width, range(width), choice._replace(roles=()), lambda _: [])
    return SeriesSize(steps, len(kept), width, kept, damage=damage)


def window(path: str, start: int, steps: int, kept: tuple[int, ...] | None) -> Iterator[Samples]:
    """Float32 `[steps, columns]` blocks from step `start`. Only their bytes are read."""
    with open(path, "rb") as file:
        total, columns, dtype, by_column, offset, _ = _header(file)
        require_columns(kept, columns)

        def values(first: int, count: int) -> np.ndarray:
            file.seek(offset + first * dtype.itemsize)
            return np.frombuffer(file.read(count * dtype.itemsize), dtype)

        stop = min(total, start + steps)
        stride = max(1, _BLOCK_BYTES // (columns * dtype.itemsize))
        for first in range(start, stop, stride):
            count = min(stride, stop - first)
            if by_column:
                block = np.stack([values(c * total + first, count) for c in range(columns)], 1)
            else:
                block = values(first * columns, count * columns).reshape(-1, columns)
            yield (block if kept is None else block[:, kept]).astype(np.float32)


def _header(file: BinaryIO) -> _Header:
    opening = file.read(len(LFS_SIGNATURE))
    if not opening:
        raise Unreadable("empty", "The file is empty.")
    if opening == LFS_SIGNATURE:
        raise Unreadable("lfs_pointer", LFS_MESSAGE)
    file.seek(0)
    try:
        if npy_format.read_magic(file) == (1, 0):
            sizes, by_column, dtype = npy_format.read_array_header_1_0(file)
        elif int.from_bytes(opening[8:12], "little") < 1 << 16:
            sizes, by_column, dtype = npy_format.read_array_header_2_0(file)
        else:
            raise ValueError("The header is too long.")
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError):
        raise Unreadable("not_series", f"This is not a .npy file. {_REMEDY}") from None
    if dtype.hasobject:
        message = f"It holds pickled Python objects, which are never loaded. {_REMEDY}"
        raise Unreadable("not_series", message)
    if dtype.kind not in "biuf" or len(sizes) not in (1, 2) or min(sizes) < 0:
        raise Unreadable("not_series", f"It holds {dtype} of shape {list(sizes)}. {_REMEDY}")
    steps, columns = (*sizes, 1)[:2]
    if not steps or not columns:
        raise Unreadable("empty", f"The array is empty: its shape is {list(sizes)}.")
    if columns > MAX_COLUMNS:
        message = f"It has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. {_REMEDY}"
        raise Unreadable("wrong_width", message)
    offset, damage = file.tell(), None
    held = (os.fstat(file.fileno()).st_size - offset) // (columns * dtype.itemsize)
    if held < steps:
        if by_column or not held:
            raise Unreadable(
                "truncated", "The file is cut short, with no whole row. Copy it again."
            )
        damage = ("truncated", f"The header promises {steps:,} steps, but the file holds {held:,}.")
    return _Header(min(steps, held), columns, dtype, by_column, offset, damage)
