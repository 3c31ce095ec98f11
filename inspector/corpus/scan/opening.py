"""Opening a corpus: find its layout, read its rows, and measure them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import polars as pl

from ...collate.notices import Fix
from ..context import Scan, ends_with
from ..decode.audio import AUDIO_EXTENSIONS
from ..layouts import LAYOUTS
from ..layouts.base import Layout, Rows
from ..naming import is_list_of_rejects
from ..options import Progress, ScanOptions
from ..problems import CorpusError, worded
from ..reader import AUDIO_DECODER
from ..splits import split_of_manifest
from ..storage.confine import Fence
from ..storage.listing import printable
from ..table import Corpus
from . import refusal
from .assembly import assemble


def open_corpus(
    path: str | os.PathLike[str],
    *,
    split: str | None = None,
    layout: str | None = None,
    audio_root: str | os.PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    series_columns: int | None = None,
    series_rate: float | None = None,
    verify: bool = False,
    cache: bool = True,
    confine: str | os.PathLike[str] | None = None,
    ray: str | None = None,
    text_encoding: str | None = None,
    series_channels: Sequence[str | int] | None = None,
    series_time_axis: str | None = None,
    pattern: str | None = None,
    join: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Corpus:
    """Scan a folder, a manifest or one audio file. Nothing is written there.

    Args:
        split: the split to keep. None keeps every clip and chooses none; "all" chooses them all.
        layout: a key of `LAYOUTS`, for when detection is wrong.
        audio_root: the folder that holds a manifest's audio, if it has moved.
        columns: role -> column, for a table whose columns aren't recognised. "" switches one off.
        series_columns: the number of channels in each time series.
        series_rate: a series' steps per second.
        verify: decode everything, for exact lengths and signal statistics.
        cache: keep what was measured in the index, and use what is there.
        confine: a folder outside which no path, link or manifest row is read.
        ray: the address of a Ray cluster to verify on.
        text_encoding: that of every text file with no byte-order mark, such as "cp1251".
        series_channels: the columns of a series to keep as channels, by name or by number.
        series_time_axis: "first" or "last", the axis of each array that is time.
        pattern: takes columns from file names, as "{speaker}_{}_{label}.wav" does.
        join: a table whose columns are added to the clips that it names. It removes none.
        progress: called in this thread with a stage, the work done and its total (0 if unknown).
            An exception that it raises cancels the scan; the work done stays in the index.

    Raises:
        CorpusError: for a wrong path, option or split, or if no clip is usable. Its `problems`
            then list why.

    >>> corpus = open_corpus("sample_data/messy")
    >>> corpus.layout, len(corpus) > 0, corpus.problems.columns
    ('table', True, ['path', 'kind', 'message', 'id'])
    """
    options = ScanOptions(
        split=split,
        layout=layout,
        audio_root=None if audio_root is None else _absolute(audio_root),
        columns=columns,
        series_columns=series_columns,
        series_rate=series_rate,
        verify=verify,
        cache=cache,
        confine=None if confine is None else _absolute(confine),
        ray=ray,
        text_encoding=text_encoding,
        series_channels=series_channels,
        series_time_axis=series_time_axis,
        pattern=pattern,
        join=None if join is None else _absolute(join),
    )
    return _open(_absolute(path), options, progress)


def _absolute(path: str | os.PathLike[str]) -> str:
    text = os.fspath(path)
    if not text or "\0" in text:
        raise CorpusError("That is not a path. Give a folder or a manifest file.")
    text = os.path.abspath(os.path.expanduser(text))
    if (shown := printable(text)) != text:
        raise CorpusError(f"The path {shown} is not valid UTF-8. Rename it, or link to it.")
    return text


def _open(path: str, options: ScanOptions, progress: Progress | None = None) -> Corpus:
    _check(path, options)
    scan = Scan(path, options, progress)
    try:
        corpus = _first_corpus(scan)
        if options.verify:
            from ..health.verify import verify

            corpus = verify(corpus, scan.progress)
        return corpus
    except CorpusError as error:
        error.sources, error.folders = scan.sources(), tuple(sorted(scan.folders))
        raise


def _first_corpus(blank: Scan) -> Corpus:
    """The corpus of the likeliest layout that explains the files. Each reports to its own scan."""
    whole = partial(_open, blank.path, replace(blank.options, split=None, verify=False))
    first_error: CorpusError | None = None
    bystanders: list[tuple[str, int, pl.DataFrame]] = []
    for layout, files in _candidates(blank):
        scan = blank.for_layout(files)
        try:
            rows = layout.read(scan, files)
            if _lacks_audio(scan, rows) and (packed := _corpus_of_shards(blank, whole)):
                return packed
            if layout.tentative and _is_bystander(scan, files, rows):
                bystanders.append((files[0], rows.table.height, scan.causes()))
                continue
            for file, count, causes in bystanders:
                scan.pass_over(file, count)
                scan.add_problems(causes.filter(worded(causes)["kind"] == "bad_manifest"))
            return assemble(scan, layout, files, rows, whole)
        except CorpusError as error:
            error.layout = error.layout or layout.name
            first_error = first_error or error
            # A table of labels beside time series gives way to them.
            if not (layout.tentative and not scan.audio.height and _names_no_audio(error)):
                break
        finally:
            blank.used |= scan.used
    raise first_error or refusal.no_layout(blank)


def _corpus_of_shards(blank: Scan, whole: Callable[[], Corpus]) -> Corpus | None:
    """The clips inside the first kind of shard here that has any."""
    for layout, files in _finders(blank, _holds_clips):
        scan = blank.for_layout(files)
        with suppress(CorpusError):
            return assemble(scan, layout, files, layout.read(scan, files), whole)
    return None


def _check(path: str, options: ScanOptions) -> None:
    if options.layout is not None and options.layout not in LAYOUTS:
        raise CorpusError(
            f"There is no layout {options.layout!r}. Use one of: {', '.join(LAYOUTS)}."
        )
    fence = Fence(options.confine)
    fence.require(path)
    if os.path.isfile(path):  # Its folder is searched too, and a link may lead in from outside.
        fence.require(os.path.dirname(path))
    if not os.path.exists(path):
        raise refusal.no_such_path(path, fence.allows(os.path.dirname(path)))
    if not os.path.isdir(path) and not os.path.isfile(path):
        raise CorpusError(f"{path} is a pipe or a device. Save its data to a file first.")
    if options.join is not None:
        fence.require(options.join)
        if not os.path.isfile(options.join):
            text = f"The table to join, {options.join}, is not a file."
            raise CorpusError(text, Fix("Give its whole path", "join"))
    if options.audio_root is not None:
        fence.require(options.audio_root)
        if not os.path.isdir(options.audio_root):
            raise CorpusError(f"The audio root {options.audio_root} is not a folder.")


def _candidates(scan: Scan) -> Iterator[tuple[Layout, list[str]]]:
    """The layouts that find files here, the likeliest first."""
    if scan.options.layout is not None:
        layout = LAYOUTS[scan.options.layout]
        if files := layout.find(scan) or (scan.files if scan.is_file else []):
            yield layout, files
        return
    if scan.options.series_columns or scan.options.series_channels or scan.options.series_rate:
        yield from _finders(scan, lambda layout: layout.is_series)
    found = _finders(scan, lambda layout: not layout.fallback)
    yield from sorted(found, key=lambda pair: min(file.count("/") for file in pair[1]))
    yield from _finders(scan, lambda layout: layout.fallback)


def _finders(scan: Scan, wanted: Callable[[Layout], bool]) -> Iterator[tuple[Layout, list[str]]]:
    for layout in filter(wanted, LAYOUTS.values()):
        if files := layout.find(scan):
            yield layout, files


def _lacks_audio(scan: Scan, table: Rows) -> bool:
    """Whether a table lists whole files of which none is here, so that shards may hold them."""
    rows = table.table
    if (
        scan.options.layout
        or scan.is_file
        or not table.manifest_columns
        or "offset" in rows.columns
    ):
        return False
    return {"written", "path"} <= set(rows.columns) and not rows["path"].count()


def _holds_clips(layout: Layout) -> bool:
    return layout.decoder != AUDIO_DECODER and not layout.fallback


def _is_bystander(scan: Scan, files: list[str], table: Rows) -> bool:
    """Whether a table is a bystander in a folder of audio, rather than its manifest."""
    rows = table.table
    if scan.options.layout or scan.options.columns or scan.is_file or not scan.audio.height:
        return False
    if "path" in rows.columns and (found := rows["path"].count()):
        # A bare list of a few files is more often their rejects than the corpus.
        bare = len(table.manifest_columns) == 1 and not any(map(split_of_manifest, files))
        return (bare or all(map(is_list_of_rejects, files))) and 2 * found < scan.audio.height
    return "duration" not in rows.columns or 2 * scan.audio.height >= rows.height


def _names_no_audio(error: CorpusError) -> bool:
    problems = error.problems
    return (
        problems.height > 0
        and not problems.filter(ends_with(pl.col("path"), AUDIO_EXTENSIONS)).height
    )
