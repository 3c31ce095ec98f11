"""Decoding every clip: true lengths, signal statistics, and the problems that only samples show."""

from __future__ import annotations

import os
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...collate.notices import Notice
from ..decode.audio import watching_gaps
from ..options import Progress
from ..problems import PROBLEM_SCHEMA, CorpusError, CorpusWarning, fix_for
from ..reader import BLOCK_FRAMES, GAP_SECONDS, ClipReader
from ..table import Corpus, exact_seconds
from .decoding import DecodingPass, blocks_of
from .findings import problem_rows
from .statistics import STATISTICS, measure

STAGE = "Decoding every clip"

_TWINS = ("split_leak", "duplicate")
_RESULT = pl.Schema({**STATISTICS, "kind": pl.String(), "message": pl.String()})


def verify(corpus: Corpus, progress: Progress | None = None) -> Corpus:
    """The corpus after decoding every clip that has audio.

    Lengths become the decoded ones, clips that yield nothing become problems, and `clips` gains
    the columns of `STATISTICS`. Results are kept in the index, also when `progress` raises.

    Raises:
        CorpusError: if no clip is left, or Ray can't do the work.
    """
    rows = np.flatnonzero(corpus.clips["has_audio"].to_numpy())
    if not len(rows):
        return replace(
            corpus,
            notices=(
                *corpus.notices,
                Notice("note", "There is no audio, so nothing was verified."),
            ),
        )
    audible = corpus if len(rows) == len(corpus) else corpus.subset(rows)
    check = partial(_check, is_audio=not corpus.is_series)
    results = DecodingPass("verify", STAGE, _RESULT, check).run(audible, progress)
    clips = corpus.clips.drop([*STATISTICS][2:], strict=False).with_row_index("_row")
    results = results.rename({"frames": "_frames", "channels": "_channels"})
    results = results.with_columns(_row=pl.Series(rows, dtype=clips["_row"].dtype))
    table = clips.join(results, on="_row", how="left", maintain_order="left")

    lost = pl.col("has_audio") & pl.col("_frames").is_null()
    problems = [_with_lost(corpus, table.filter(lost))]
    table = table.filter(~lost)
    problems += [_wrong_lengths(table), _rows(table.filter(pl.col("kind").is_not_null()))]
    exact = exact_seconds(table["_frames"], table["sample_rate"])
    clips = table.with_columns(
        frames=pl.coalesce("_frames", "frames"),
        channels=pl.coalesce("_channels", "channels"),
        seconds=pl.coalesce(exact.fill_nan(None), "seconds"),
    ).drop("_row", "_frames", "_channels", "kind", "message")
    verified = replace(corpus, clips=clips, causes=problems[0])
    found = pl.concat([*problems[1:], problem_rows(verified)])
    everything = pl.concat([problems[0], _relative(found, corpus.root)])
    if not len(verified):
        path, cause, message, _ = everything.row(-1)
        raise CorpusError(
            f"No clip in {corpus.path} can be decoded. {path}: {message}",
            fix_for(cause),
            causes=everything,
            layout=corpus.layout,
        )
    return replace(verified, causes=everything.unique(maintain_order=True))


def _check(reader: ClipReader, row: int, *, is_audio: bool) -> tuple[Any, ...]:
    clip = reader.info(row)
    nothing = (None,) * len(STATISTICS)
    try:
        with watching_gaps() as gaps:
            found = measure(blocks_of(reader, row), clip.sample_rate, is_audio=is_audio)
    except CorpusError as error:
        return *nothing, error.kind, error.reason
    if not found.frames:
        return *nothing, "no_audio", "Nothing in it can be decoded. Copy it again, or remove it."
    if clip.has_target:
        try:
            with warnings.catch_warnings(action="ignore", category=CorpusWarning):
                paired = sum(
                    len(reader.read(row, start, BLOCK_FRAMES, target=True))
                    for start in range(0, clip.frames, BLOCK_FRAMES)
                )
        except CorpusError as error:
            return *nothing, error.kind, f"Its target fails: {error.notice.text}"
        if min(clip.frames, found.frames) - paired > GAP_SECONDS * clip.sample_rate:
            message = f"Its target decodes to only {paired / clip.sample_rate:.3f} s."
            return *found, "short_target", message
    if gaps:
        message = (
            f"{sum(seconds for _, seconds in gaps):.3f} s of it can't be decoded and is read as "
            f"silence, first at {gaps[0][0]:.3f} s in the file. Copy it again."
        )
        return *found, "corrupt", message
    return *found, None, None


def with_twins_rechecked(corpus: Corpus) -> Corpus:
    """A verified corpus's problems, with the duplicates of its present clips and splits."""
    if not corpus.options.verify:
        return corpus
    others = corpus.causes.filter(~pl.col("kind").is_in(_TWINS))
    twins = _relative(problem_rows(corpus, _TWINS), corpus.root)
    return replace(corpus, causes=pl.concat([others, twins]))


def _rows(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(list(PROBLEM_SCHEMA)).cast(PROBLEM_SCHEMA)


def _with_lost(corpus: Corpus, lost: pl.DataFrame) -> pl.DataFrame:
    """The scan's problems, then one for each clip that is no longer usable, and so has no id."""
    gone = pl.col("id").is_in(lost["id"].implode())
    earlier = corpus.causes.with_columns(id=pl.when(~gone).then("id"))
    lost = _relative(lost, corpus.root)
    message = (
        pl.when(pl.col("id") == pl.col("path"))
        .then("message")
        .otherwise(pl.format("Clip {}: {}", "id", "message"))
    )
    return pl.concat([earlier, _rows(lost.with_columns(message=message, id=None))])


def _wrong_lengths(table: pl.DataFrame) -> pl.DataFrame:
    def seconds(frames: str) -> pl.Expr:
        return (pl.col(frames) / pl.col("sample_rate")).round(3)

    message = pl.format(
        "It decodes to {} s, not the {} s that its header gives, and the length was corrected."
        " Part of the file is probably damaged.",
        seconds("_frames"),
        seconds("frames"),
    )
    wrong = table.filter(pl.col("_frames") != pl.col("frames"))
    return _rows(wrong.with_columns(kind=pl.lit("wrong_length"), message=message))


def _relative(table: pl.DataFrame, root: Path) -> pl.DataFrame:
    """With paths as the problem table has them."""
    path = pl.col("path").str.strip_prefix(os.path.join(root, ""))
    return table.with_columns(path if os.sep == "/" else path.str.replace_all(r"\\", "/"))
