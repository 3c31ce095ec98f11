"""The arrays in `.npy`, `.npz` and `.mat` files. Nothing is ever unpickled."""

from __future__ import annotations

import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
import numpy.typing as npt
from numpy.lib import format as npy_format

from ....collate.arrays import Samples
from ...problems import LFS_MESSAGE, LFS_SIGNATURE, Unreadable
from ...reader import Location
from ..cache import Cache, file_state
from .size import require_columns

SUFFIXES = (".npy", ".npz", ".mat")
MAX_LOADED_BYTES = 4 << 30
"""An array in a `.npz` or `.mat` file is read whole, by every worker."""

REMEDY = "Save an array of real numbers with numpy.save."

_BLOCK_VALUES = 1 << 20
_LOADED: Cache[npt.NDArray[Any]] = Cache(256 << 20)


class ArrayInfo(NamedTuple):
    """`name` is empty in a `.npy` file, and `kind` is NumPy's. A scalar has its `value`."""

    name: str
    shape: tuple[int, ...]
    kind: str
    value: str | None = None
    damage: str | None = None


def describe(path: str) -> list[ArrayInfo]:
    """What a file holds. Raises `Unreadable` or `OSError`."""
    with open(path, "rb") as file:
        if (opening := file.read(len(LFS_SIGNATURE))) == LFS_SIGNATURE:
            raise Unreadable("lfs_pointer", LFS_MESSAGE)
        if not opening:
            raise Unreadable("empty", "The file is empty.")
        if path.lower().endswith(".npy"):
            shape, _, dtype, damage = _held(file)
            return [ArrayInfo("", shape, dtype.kind, damage=damage)]
    if path.lower().endswith(".mat"):
        return [_info(name, array) for name, array in _mat_arrays(path).items()]
    found = []
    try:
        with zipfile.ZipFile(path) as archive:
            for member in (name for name in archive.namelist() if name.endswith(".npy")):
                with archive.open(member) as part:
                    shape, _, dtype = _header(part)
                _require_small(math.prod(shape) * dtype.itemsize)
                info = ArrayInfo(member[:-4], shape, dtype.kind)
                is_scalar = math.prod(shape) == 1 and not dtype.hasobject
                found.append(_info(info.name, load(path, info.name)) if is_scalar else info)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise Unreadable("corrupt", "This is not a sound .npz file. Copy it again.") from None
    return found


def load(path: str, name: str) -> npt.NDArray[Any]:
    """An array. That of a `.npy` file is mapped, so only what is used of it is read."""
    if not name:
        with open(path, "rb") as file:
            shape, by_column, dtype, _ = _held(file)
            return np.memmap(file, dtype, "r", file.tell(), shape, "F" if by_column else "C")
    if (array := _LOADED.get(key := (path, name, file_state(os.stat(path))))) is not None:
        return array
    try:
        if path.lower().endswith(".mat"):
            array = _mat_arrays(path)[name]
        else:
            with np.load(path, allow_pickle=False) as archive:
                array = archive[name]
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError):
        raise Unreadable(
            "corrupt", f"Its array {name} is damaged or gone. Copy it again."
        ) from None
    return _LOADED.put(key, array, array.nbytes)


def window(
    clip: Location, start: int, steps: int, kept: tuple[int, ...] | None
) -> Iterator[Samples]:
    """Float32 `[steps, columns]` blocks. `clip.at` may have `array`, `row` and `time_last`."""
    array = load(clip.path, clip.at.get("array") or "")
    if (row := clip.at.get("row")) is not None:
        array = array[row : row + 1].reshape(-1, *array.shape[2:])
    array = array.reshape(as_matrix(array.shape)) if array.size else array.reshape(0, 1)
    array = array.T if clip.at.get("time_last") else array
    require_columns(kept, array.shape[1])
    stride, stop = max(1, _BLOCK_VALUES // array.shape[1]), min(len(array), start + steps)
    for first in range(start, stop, stride):
        block = array[first : min(first + stride, stop)]
        yield np.array(block if kept is None else block[:, kept], np.float32)


def as_matrix(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A vector as one column, and a larger array without as many axes of one as it can spare."""
    sizes = [*shape, 1] if len(shape) == 1 else list(shape)
    while len(sizes) > 2 and 1 in sizes:
        sizes.remove(1)
    return tuple(sizes)


def _info(name: str, array: npt.NDArray[Any]) -> ArrayInfo:
    value = array.item() if array.size == 1 else None
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    whole = text.removesuffix(".0") if isinstance(value, float) else text
    return ArrayInfo(name, array.shape, array.dtype.kind, None if value is None else whole)


def _mat_arrays(path: str) -> dict[str, npt.NDArray[Any]]:
    """The variables, and the fields of structs as `ECG.data`, without axes of one."""
    from scipy.io import loadmat, whosmat

    def flattened(fields: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, npt.NDArray[Any]]]:
        for name, value in fields.items():
            if isinstance(value, dict):
                yield from flattened(value, f"{prefix}{name}.")
            elif isinstance(value, np.ndarray | np.generic | str | int | float) and name[0] != "_":
                array = np.asarray(value)
                words = array.dtype.hasobject and all(isinstance(x, str) for x in array.flat)
                yield prefix + name, array.astype(str) if words else array

    try:
        _require_small(8 * sum(math.prod(shape) for _, shape, _ in whosmat(path)))
        return dict(flattened(loadmat(path, simplify_cells=True), ""))
    except Unreadable:
        raise
    except NotImplementedError:
        raise Unreadable(
            "unsupported", "MATLAB's format 7.3 is not read. Save it with -v7."
        ) from None
    except Exception as error:  # SciPy's reader raises a dozen kinds.
        raise Unreadable(
            "corrupt", f"This is not a sound .mat file ({error}). Copy it again."
        ) from None


def _require_small(size: int) -> None:
    if size > MAX_LOADED_BYTES:
        text = (
            f"It unpacks to over {MAX_LOADED_BYTES >> 30} GB. Save it as .npy, which has no limit."
        )
        raise Unreadable("too_large", text)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    file.seek(8)
    header_bytes = int.from_bytes(file.read(4), "little")
    file.seek(0)
    try:
        if npy_format.read_magic(file) == (1, 0):
            return npy_format.read_array_header_1_0(file)
        if header_bytes < 1 << 16:
            return npy_format.read_array_header_2_0(file)
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError):
        pass
    raise Unreadable("not_series", f"This is not a NumPy array. {REMEDY}")


def _held(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any], str | None]:
    """A `.npy` file's header, cut to the rows that it holds, and a message if some are gone."""
    shape, by_column, dtype = _header(file)
    if dtype.hasobject:
        message = f"It holds pickled Python objects, which are never loaded. {REMEDY}"
        raise Unreadable("not_series", message)
    if not shape or min(shape) < 1 or not dtype.itemsize:
        raise Unreadable("empty", f"The array is empty: its shape is {list(shape)}.")
    rows = (os.fstat(file.fileno()).st_size - file.tell()) // (
        math.prod(shape[1:]) * dtype.itemsize
    )
    if rows >= shape[0]:
        return shape, by_column, dtype, None
    if by_column or not rows:
        raise Unreadable("truncated", "The file is cut short, with no whole row. Copy it again.")
    damage = f"The header promises {shape[0]:,} rows, but the file holds {rows:,}."
    return (rows, *shape[1:]), False, dtype, damage
