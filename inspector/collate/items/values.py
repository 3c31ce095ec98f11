"""Tell what one field of an item holds, from its type and shape alone."""

import math
from collections.abc import Mapping
from numbers import Number, Real
from typing import Any

import numpy as np

# A tuple is a record if one of its first fields is no number, and a float vector no longer
# than this, such as a start and an end, is no second signal.
_MOST_FIELDS = 16
_LONGEST_DETAIL = 16


def is_record(item: Any) -> bool:
    """Whether a tuple or list holds fields, rather than the numbers of a signal."""
    if not isinstance(item, (tuple, list)) or not item:
        return False
    if getattr(item[0], "ndim", 0):
        return True
    if all(isinstance(v, Number) for v in item[:_MOST_FIELDS]):
        return False
    return isinstance(item, tuple) or not all(
        isinstance(row, list) and len(row) == len(item[0]) for row in item
    )


def signal_and_rate(value: Any) -> tuple[Any, Any] | None:
    """The parts of `(signal, rate)`, as torchaudio decodes, or `(rate, signal)`, as SciPy does."""
    if isinstance(value, tuple | list) and len(value) == 2:
        for signal, rate in (value, value[::-1]):
            is_number = isinstance(rate, Real) or getattr(rate, "ndim", None) == 0
            if is_number and (isinstance(signal, list) or getattr(signal, "ndim", 0) > 0):
                return signal, rate
    return None


def is_signal(value: Any) -> bool:
    """Whether a value is a float array or decoded audio, and so no label."""
    if isinstance(value, Mapping):
        return "array" in value or "bytes" in value
    if hasattr(value, "get_all_samples") or signal_and_rate(value):
        return True
    if isinstance(value, list):
        return len(value) > 1 and isinstance(value[0], float)
    return getattr(value, "ndim", 0) > 0 and "float" in str(value.dtype)


def is_array(value: Any) -> bool:
    return is_signal(value) or isinstance(value, list) or getattr(value, "ndim", 0) > 0


def is_twin(value: Any, signal: Any) -> bool:
    """Whether a value is a second signal beside `signal`, rather than a vector of labels."""
    if pair := signal_and_rate(signal):
        signal = pair[0]
    if not hasattr(value, "shape") or not hasattr(signal, "shape"):
        if isinstance(value, list) and isinstance(signal, list):
            return is_signal(value) and len(value) == len(signal)
        return is_signal(value) and not isinstance(value, list | np.ndarray)
    pcm = value.dtype == signal.dtype and "int64" not in str(value.dtype)
    if not (value.ndim and signal.ndim and (pcm or is_signal(value))):
        return False
    return 2 * max(value.shape) > max(signal.shape)


def is_bulky(value: Any) -> bool:
    """Whether a value is data for a model: decoded audio, frames or many numbers."""
    if isinstance(value, str | Number | None):
        return False
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return (
            math.prod(value.shape) > _LONGEST_DETAIL and getattr(value.dtype, "kind", "f") in "fiu"
        )
    if isinstance(value, list) and not signal_and_rate(value):
        nested = bool(value) and isinstance(value[0], list)
        cells = value[0] if nested else value
        size = len(cells) * (len(value) if nested else 1)
        return size > _LONGEST_DETAIL and isinstance(cells[0], Number)
    return is_signal(value)
