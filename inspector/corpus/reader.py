"""Reading clips' signals, from any process or thread.

The reader keeps the clip table as a few NumPy buffers. Forked workers share those pages without
copying them, since no reference count lives inside, and never call into Polars' thread pool.
"""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import polars as pl

from ..collate.arrays import Samples
from ..collate.notices import Fix, Notice
from .problems import FIND_AUDIO, CorpusError, CorpusWarning, Unreadable
from .storage.confine import Fence

AUDIO_DECODER = "inspector.corpus.decode.files"
BLOCK_FRAMES = 1 << 18
GAP_SECONDS = 0.1
"""Lengths closer than this agree. It is above an MP3's padding and a manifest's rounding."""


_COLUMNS = ("id", "path", "frames", "sample_rate", "channels", "label", "text", "speaker")


class ClipInfo(NamedTuple):
    """What the scan knows of a clip. Without audio, the three numbers may be None."""

    id: str
    frames: int
    sample_rate: float
    channels: int
    label: str | None
    text: str | None
    speaker: str | None
    has_target: bool


class Location(NamedTuple):
    """Where a clip's signal is, as handed to a layout's decoder.

    `at` holds the row's `at_*` columns without their prefix; a null is None.
    """

    path: str
    frames: int
    sample_rate: float
    channels: int
    at: Mapping[str, Any]


class _Column(NamedTuple):
    """Numbers, or UTF-8 text laid end to end and cut at `edges`. A column of nulls is empty."""

    values: npt.NDArray[Any]
    edges: npt.NDArray[np.int64] | None
    present: npt.NDArray[np.bool_] | None

    @classmethod
    def pack(cls, series: pl.Series) -> _Column:
        if series.null_count() == len(series):
            return cls(np.empty(0), None, None)
        present = series.is_not_null().to_numpy() if series.null_count() else None
        if series.dtype != pl.String:
            return cls(series.fill_null(strategy="zero").to_numpy(writable=True), None, present)
        edges = np.zeros(len(series) + 1, np.int64)
        np.cumsum(series.str.len_bytes().fill_null(0).to_numpy(), out=edges[1:], dtype=np.int64)
        text = np.empty(edges[-1], np.uint8)
        for first in range(0, len(series), 1 << 16):
            part = series.slice(first, 1 << 16).str.join("").cast(pl.Binary).item()
            text[edges[first] : edges[first] + len(part)] = np.frombuffer(part, np.uint8)
        return cls(text, edges, present)

    def get(self, row: int) -> Any:
        if (self.edges is None and not self.values.size) or (
            self.present is not None and not self.present[row]
        ):
            return None
        if self.edges is None:
            return self.values.item(row)
        return self.values[self.edges.item(row) : self.edges.item(row + 1)].tobytes().decode()

    def cut(self, start: int, stop: int) -> _Column:
        present = None if self.present is None else self.present[start:stop]
        if self.edges is None:
            return _Column(self.values[start:stop], None, present)
        edges = self.edges[start : stop + 1]
        return _Column(self.values[edges[0] : edges[-1]], edges - edges[0], present)


def locator_columns(names: Iterable[str]) -> list[str]:
    """The columns that locate a signal inside its file."""
    return [name for name in names if name.startswith("at_")]


class ClipReader:
    """Reads the clips of one corpus by row. Pickles, and is safe in forks and threads."""

    def __init__(
        self, columns: dict[str, _Column], length: int, decoder: str, confine: str | None
    ) -> None:
        self._columns = columns
        self._length = length
        self._decoder = decoder
        self._confine = confine
        self._locators = tuple(locator_columns(columns))

    @classmethod
    def from_table(
        cls, clips: pl.DataFrame, decoder: str, confine: str | None, extras: Sequence[str] = ()
    ) -> ClipReader:
        names = [*_COLUMNS, "has_audio", "target", "split", "seconds", *extras]
        names += locator_columns(clips.columns)
        return cls(
            {name: _Column.pack(clips[name]) for name in names}, clips.height, decoder, confine
        )

    @classmethod
    def from_row(cls, row: Mapping[str, Any], decoder: str, confine: str | None) -> ClipReader:
        """A reader of one clip, made without Polars."""
        columns = {
            name: _Column(np.array([value], object), None, None) for name, value in row.items()
        }
        return cls(columns, 1, decoder, confine)

    def __len__(self) -> int:
        return self._length

    def slice(self, start: int, stop: int) -> ClipReader:
        """A reader of rows `start` to `stop`, numbered from 0, which pickles only those rows."""
        start, stop, _ = slice(start, stop).indices(self._length)
        stop = max(start, stop)
        columns = {name: column.cut(start, stop) for name, column in self._columns.items()}
        return ClipReader(columns, stop - start, self._decoder, self._confine)

    def info(self, index: int) -> ClipInfo:
        """A clip's id, size and labels, without touching its file."""
        row = self._row(index)
        id_, frames, rate, channels, label, text, speaker = (
            self._get(name, row) for name in ClipInfo._fields[:-1]
        )
        paired = self._get("target", row) is not None
        return ClipInfo(id_, frames, rate, channels, label, text, speaker, paired)

    def fields(self, index: int, names: Iterable[str]) -> dict[str, Any]:
        """A clip's values in some columns. Raises `CorpusError` for an unknown column."""
        row = self._row(index)
        try:
            return {name: self._columns[name].get(row) for name in names}
        except KeyError as error:
            known = ", ".join(name for name in self._columns if name not in self._locators)
            raise CorpusError(f"The corpus has no column {error}. It has: {known}.") from None

    def read(
        self, index: int, start: int = 0, frames: int | None = None, *, target: bool = False
    ) -> Samples:
        """A clip, or `frames` of it from `start`, as float32 `[frames, channels]` at its own rate.

        Never returns more than the scan promised. Warns (`CorpusWarning`) if the file holds over
        0.1 s more or less than that. Raises `CorpusError` if it can't be read.
        """
        clip = self._locate(index, target)
        if start < 0 or (frames is not None and frames < 0):
            raise ValueError(f"start and frames can't be negative: got {start} and {frames}.")
        left = max(clip.frames - start, 0)
        wanted = left if frames is None else min(frames, left)
        if not wanted:
            return np.zeros((0, clip.channels), np.float32)
        # Asking past the promised end shows a file that has grown, at a bounded cost.
        slack = int(GAP_SECONDS * clip.sample_rate)
        asked = wanted + slack + 1 if wanted == left else wanted
        try:
            signal = importlib.import_module(self._decoder).read(clip, start, asked)
        except (Unreadable, OSError) as error:
            raise _error_naming_file(error, clip.path) from None
        if abs(len(signal) - wanted) > slack:
            self._warn_of_gap(index, clip, start + len(signal))
        return signal[:wanted]

    def stream(self, index: int, block_frames: int = BLOCK_FRAMES) -> Iterator[Samples]:
        """All that the decoder holds for a clip, as float32 `[frames, channels]` blocks.

        A whole file is read to its real end, whatever the scan promised; a segment, to the end
        of its range. Raises `CorpusError` (with `kind`, where the decoder gave one).
        """
        clip = self._locate(index, False)
        decoder = importlib.import_module(self._decoder)
        try:
            if hasattr(decoder, "stream"):
                yield from decoder.stream(clip, block_frames)
                return
            start = 0
            while len(block := decoder.read(clip, start, block_frames)):
                yield block
                start += len(block)
        except (Unreadable, OSError) as error:
            raise _error_naming_file(error, clip.path) from None

    def _row(self, index: int) -> int:
        if not -self._length <= index < self._length:
            raise IndexError(f"There is no clip {index}: the corpus has {self._length:,} clips.")
        return int(index) % self._length

    def _get(self, name: str, row: int) -> Any:
        column = self._columns.get(name)
        return None if column is None else column.get(row)

    def _locate(self, index: int, target: bool) -> Location:
        row = self._row(index)
        if not self._get("has_audio", row):
            raise CorpusError(f"{self._get('id', row)} has a length but no audio here.", FIND_AUDIO)
        path = self._get("target" if target else "path", row)
        if path is None:
            raise CorpusError(f"{self._get('id', row)} has no paired target file.")
        if self._confine is not None:
            Fence(self._confine).require(path)  # A link may have changed since the scan.
        at = {name[3:]: self._columns[name].get(row) for name in self._locators}
        frames, rate = self._get("frames", row), self._get("sample_rate", row)
        return Location(path, frames, rate, self._get("channels", row), at)

    def _warn_of_gap(self, index: int, clip: Location, end: int) -> None:
        found = "is longer, and was cut"
        if end <= clip.frames:
            found = f"ends by {end / clip.sample_rate:.2f} s"
        name, seconds = self._get("id", self._row(index)), clip.frames / clip.sample_rate
        text = f"{name} was scanned as {seconds:.2f} s but {found}."
        notice = Notice("note", text, Fix("Scan again for true lengths", "verify"))
        warnings.warn(notice.worded(), CorpusWarning, stacklevel=3)


def _error_naming_file(error: Unreadable | OSError, path: str) -> CorpusError:
    """The error as a `CorpusError` that names the file."""
    if isinstance(error, OSError):
        return CorpusError(f"{path} can't be read: {error.strerror or error}.")
    return Unreadable(error.kind, error.reason, error.name or path)
