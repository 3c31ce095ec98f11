"""Raw AAC (ADTS), which has no index: each frame's header gives only that frame's size."""

from array import array

import numpy as np

from .base import Data, end_before_tags
from .seeking import SeekTable, seek_table

_HEADER = 7
_MAX_FRAME = 1 << 13  # a frame's length has 13 bits
_READ_BYTES = 1 << 20


def frame_offsets(data: Data) -> SeekTable:
    """Where each frame starts, and the last ends. Nothing, unless all are alike and adjoin."""
    return seek_table(data, _walk)


def _walk(data: Data) -> SeekTable:
    first, end = data.head[:4], end_before_tags(data)
    opening, offsets, position = first[:3], array("q"), 0
    if first[:1] != b"\xff" or first[1] & 0xF6 != 0xF0:
        return np.zeros(0, np.int64)
    while position + _HEADER <= end:
        raw = data.read(position, min(_READ_BYTES, end - position))
        at, limit = 0, len(raw) - _HEADER
        # The last two bits of a header count further blocks in its frame, which are rare.
        while at <= limit and raw.startswith(opening, at) and not raw[at + 6] & 3:
            size = (raw[at + 3] & 3) << 11 | raw[at + 4] << 3 | raw[at + 5] >> 5
            if size < _HEADER:
                break
            offsets.append(position + at)
            at += size
        position += at
        if at <= limit or not at:
            break
    if position + _MAX_FRAME < end:
        return np.zeros(0, np.int64)
    offsets.append(position)
    return np.frombuffer(offsets, np.int64)
