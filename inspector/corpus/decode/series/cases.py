"""Files with one whole series on each line, as the UCR and UEA archives have them.

A UCR line is a label and then the values. A UEA (`.ts`) line has each channel's values between
colons, and then the label. In both, NaN at a series' end is padding. This module is their decoder.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from ....collate.arrays import Samples
from ...problems import Unreadable
from ...reader import Location
from ...storage.encoding import encoding_of
from ..containers.entry import Entry, Reading
from ..containers.shard_file import DamagedShard, ShardFile, require_unchanged

MAX_LINE_BYTES = 1 << 26  # a line is a whole series, here of millions of steps

_STAMPED = re.compile(rb"\([^()]*,([^(),]*)\)")
_TAG = re.compile(rb"@(\w+)\s*(\w*)")


def entries(path: str, reading: Reading) -> Iterator[Entry]:
    """An entry for each series. Its `coding` is "ucr", "uea" or "uea-unlabelled"."""
    coding, tags = "ucr", {}
    if path.lower().endswith(".ts"):
        coding = ""
    row = 0
    for number, offset, line in _lines(path):
        reading.progress(offset)
        if not line.strip(b" \t\r\n,;") or line.lstrip()[:1] in b"#%":
            continue
        if not coding:
            if tag := _TAG.match(line.strip().lower()):
                tags[tag[1]] = tag[2]
            if b"data" in tags:
                labelled = b"true" in (tags.get(b"classlabel"), tags.get(b"targetlabel"))
                coding = "uea" if labelled else "uea-unlabelled"
            continue
        entry = Entry(str(row), offset=offset, size=len(line), coding=coding)
        row += 1
        try:
            label, values = parse(line, coding)
        except Unreadable as error:
            yield entry.failed(error.kind, f"Line {number} {error.reason}")
            continue
        entry = entry.of_samples(values.size, values.shape[1], reading.rate or 1.0)
        if entry.frames and (gaps := np.count_nonzero(np.isnan(values))):
            message = f"Missing values in line {number} are read as NaN: {gaps:,}. Fill them in."
            entry = entry._replace(kind="missing_values", message=message)
        unread = "time stamps" if tags.get(b"timestamps") == b"true" else None
        name = label.decode(encoding_of(label, reading.text_encoding), "replace")
        yield entry._replace(label=name or None, unread=unread)
    if not coding:
        yield Entry().failed("not_series", "There is no line `@data`. Copy the file again.")


def read(clip: Location, start: int, frames: int) -> Samples:
    """Up to `frames` steps from `start`, as float32 `[steps, channels]`."""
    require_unchanged(clip)
    with ShardFile(clip.path) as file:
        line = file.read_at(clip.at["offset"], clip.at["size"])
    values = parse(line, clip.at["coding"])[1][start : start + frames]
    if (chosen := clip.at.get("columns")) is not None:
        values = values[:, list(map(int, chosen.split(",")))]
    return np.ascontiguousarray(values)


def parse(line: bytes, coding: str) -> tuple[bytes, Samples]:
    """A line's label and its `[steps, channels]`, without padding. Raises `Unreadable`."""
    line, label = line.strip().replace(b"?", b"nan"), b""
    if coding == "ucr":
        line = line.replace(b'"', b"")
        mark = next((mark for mark in (b"\t", b";", b",") if mark in line), None)
        label, *values = (line if mark == b"," else line.replace(b",", b".")).split(mark)
        channels = [values]
        label = _whole(label.strip())
    else:
        parts = (_STAMPED.sub(rb"\1", line) if b"(" in line else line).split(b":")
        label = parts.pop().strip() if coding == "uea" else b""
        channels = [part.split(b",") for part in parts]
    if len(lengths := {len(values) for values in channels}) > 1:
        message = f"has channels of {min(lengths):,} to {max(lengths):,} steps. Make them equal."
        raise Unreadable("ragged_row", message)
    if not channels:
        raise Unreadable("ragged_row", "has no colon before its label. Repair or remove that line.")
    with np.errstate(over="ignore"):
        table = np.array([list(map(_number, values)) for values in channels], np.float32).T
    present = np.flatnonzero(~np.isnan(table).all(axis=1))
    return label, table[: present[-1] + 1 if len(present) else 0]


def _number(cell: bytes) -> float:
    try:
        return float(cell)
    except ValueError:
        if not cell.strip():
            return np.nan
        shown = cell[:40].decode(errors="replace")
        raise Unreadable("bad_value", f"holds {shown!r}. Write a number there, or NaN.") from None


def _whole(label: bytes) -> bytes:
    """The class 1 is written as 1.0000000e+00 in the archive's older files."""
    try:
        return b"%d" % float(label) if float(label).is_integer() else label
    except ValueError:
        return label


def _lines(path: str) -> Iterator[tuple[int, int, bytes]]:
    """Each line with its number and its offset. Raises `OSError`."""
    # Latin-1 maps bytes to characters one to one, and text mode knows every kind of line end.
    with open(path, encoding="latin-1", newline="") as file:
        number, offset = 1, 3 * (file.read(3) == "\xef\xbb\xbf")
        file.seek(offset)
        while line := file.readline(MAX_LINE_BYTES).encode("latin-1"):
            if 0 in line or len(line) == MAX_LINE_BYTES:
                raise DamagedShard(
                    "corrupt",
                    f"Line {number} is not UTF-8 text of under {MAX_LINE_BYTES >> 20} MB. "
                    "Save the file as UTF-8, with one series on each line.",
                )
            yield number, offset, line
            number, offset = number + 1, offset + len(line)
