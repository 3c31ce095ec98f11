"""Audio with a transcript file beside each clip, or in a twin tree such as VCTK's `txt/`."""

from __future__ import annotations

import re

import polars as pl

from ..context import Scan
from ..manifests.transcripts import read_transcripts
from ..naming import loosely, name_of, stem_of
from .base import Layout, Rows
from .folder import named_rows

_ENDINGS = (".normalized.txt", ".wav.txt", ".wav.trn", ".original.txt", ".txt", ".lab", ".trn")


def find(scan: Scan) -> list[str]:
    """The audio, if at least half of it has a transcript."""
    if not scan.others.height or not scan.audio.height:
        return []
    paired = _pairs(scan)["transcript"].count()
    enough = paired and (2 * paired >= scan.audio.height or scan.options.layout)
    return scan.audio["file"].to_list() if enough else []


def read(scan: Scan, files: list[str]) -> Rows:
    pairs = _pairs(scan)
    text = read_transcripts(scan, pairs["transcript"])
    return Rows(flag_untranscribed(named_rows(scan, pairs["file"]).with_columns(text)))


def texts_beside(scan: Scan, paths: pl.Series) -> pl.Series:
    """The text in the transcript file of each of these audio files, or null."""
    pairs = _pairs(scan).select("transcript", path=scan.prefix + pl.col("file"))
    files = paths.to_frame("path").join(pairs, on="path", how="left", maintain_order="left")
    return read_transcripts(scan, files["transcript"])


def flag_untranscribed(rows: pl.DataFrame) -> pl.DataFrame:
    """Mark the rows without text, in a corpus whose clips should all have it."""
    return rows.with_columns(
        warning=pl.when(pl.col("text").is_null()).then(pl.lit("no_transcript")),
        warning_message=pl.lit("This clip has no transcript. Add one, or exclude the clip."),
    )


def _pairs(scan: Scan) -> pl.DataFrame:
    """Each audio `file`, with its `transcript` or null."""
    if scan.memo.transcripts is not None:
        return scan.memo.transcripts
    name = pl.col("transcript")
    ending = f"(?i)({'|'.join(map(re.escape, _ENDINGS))})$"
    rank = (
        name.str.extract(ending).str.to_lowercase().replace_strict(_ENDINGS, range(len(_ENDINGS)))
    )
    texts = scan.others.rename({"file": "transcript"}).filter(name.str.contains(ending))
    pairs = scan.audio.with_columns(transcript=pl.lit(None, pl.String))
    if texts.height:
        texts = texts.with_columns(key=loosely(name.str.replace(ending, ""))).sort(rank, name)
        texts = texts.unique("key", keep="first")
        key = loosely(stem_of(pl.col("file")))
        beside = scan.audio.join(
            texts, left_on=key, right_on="key", how="left", maintain_order="left"
        )["transcript"]
        # Elsewhere in the tree, only a name that no other clip or transcript has will do.
        apart = texts.filter(~name.is_in(beside.drop_nulls().implode()))
        apart = apart.with_columns(key=name_of(pl.col("key"))).unique("key", keep="none")
        alone = pl.when(name_of(key).is_unique()).then(name_of(key).str.replace(r"_mic\d$", ""))
        elsewhere = scan.audio.with_columns(key=alone).join(
            apart, on="key", how="left", maintain_order="left"
        )["transcript"]
        pairs = scan.audio.with_columns(beside.fill_null(elsewhere))
    scan.memo.transcripts = pairs
    return pairs


LAYOUT = Layout("transcripts", "Audio with transcripts beside it", find, read)
