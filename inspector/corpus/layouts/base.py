"""What a layout is. Each module beside this one defines `LAYOUT`, which `__init__` registers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from ..context import Scan
from ..reader import AUDIO_DECODER


@dataclass(frozen=True)
class Rows:
    """What a layout found: one row of `table` for each clip that there may be.

    Any layout may give the String columns `label`, `text`, `speaker` and `split`, and `part`,
    which tells apart the clips of one file. An id is the file's path from the root, then `#part`,
    unless the table has its own `id` column. Columns named `extra:NAME` stay with the clips.

    A layout of audio files gives `path` (absolute, or null if not found), and the scan reads the
    headers. It may add what a manifest says:

    - `written`: the path as the manifest has it; `origin` and `row`: the manifest, and its row
    - `duration` and `offset`, in seconds: a row with an offset is a segment
    - `frames`, `sample_rate` and `channels`, as claimed; `at_channels`, those to keep ("0,1")
    - `target`: the absolute path of a paired file
    - `error` and `error_message`: a problem's kind and text, where the row can't give audio
    - `warning` and `warning_message`: the same for a clip that is still usable
    - `bad_number`: what is wrong with a number in the row, which matters only without audio
    - `own_split`: the split comes from a column, and not from the manifest's name
    - `range_rate`: the range counted samples, and was turned into seconds at this rate; with it,
      `own_duration` is the row's duration as written, and `no_end` says that it gave no end
    - `maybe_cut`: the range may refer to a longer recording, from which the file was cut

    A layout with its own `decoder` gives only usable rows, already measured: `path` (absolute),
    `frames`, `sample_rate`, `channels`, and the integer, float, Boolean or String columns named
    `at_*` that its decoder needs. It reports the rest through `Scan.problem` and `Scan.skip`.
    Where a file holds many clips, `member` is the name by which a table would list each.
    """

    table: pl.DataFrame
    manifest_columns: tuple[str, ...] = ()
    column_roles: Mapping[str, str] = field(default_factory=dict)
    split_groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    channel_names: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """One way of laying out a corpus.

    `find` returns the files of `scan.files` that the layout would read, such as its manifests or
    shards, or none if this is not its kind of corpus. It is quick, and reports nothing. When the
    user named the layout, `scan.options.layout` is set and it should be generous. `read` gets
    those files. The scan counts all other files as skipped, or reports them as unlisted.

    `decoder` names a module, imported when the first clip is read, with

        def read(clip: Location, start: int, frames: int) -> np.ndarray

    which returns float32 `[up to frames, channels]` (fewer or none past the end: it is asked for a
    little more than was promised) or raises `CorpusError`, and optionally

        def stream(clip: Location, block_frames: int) -> Iterator[np.ndarray]

    Both run in forked workers and in threads, so they must not use Polars.

    Of the layouts that find files, the one whose files lie highest in the tree wins. A `fallback`
    is tried only after all others, and a `tentative` one gives way if it explains no audio.
    """

    name: str
    title: str
    find: Callable[[Scan], list[str]]
    read: Callable[[Scan, list[str]], Rows]
    decoder: str = AUDIO_DECODER
    is_series: bool = False
    fallback: bool = False
    tentative: bool = False
