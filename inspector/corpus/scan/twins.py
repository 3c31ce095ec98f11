"""Noticing one utterance that is in a folder twice, where no manifest chooses between them."""

from __future__ import annotations

import polars as pl

from ...wording import counted
from ..context import Scan, ends_with, without_audio_endings
from ..decode import audio
from ..problems import CorpusError
from ..reader import GAP_SECONDS
from ..twins import SILENT_DB, twins_by_name

_FORMAT_FOLDER = r"(?i)(^|[-_./ ]|audio)(?:wav|flac|mp3|ogg|opus|m4a|sph)s?/"
_LOSSLESS = (".wav", ".flac", ".sph", ".aif", ".aiff")


def without_conversions(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """One of each set of measured files that differ only in their endings, as `a.wav` and `a.mp3`.

    They may also lie in folders named for their formats. A lossless one is kept.
    """
    if rows["path"].str.tail(4).n_unique() < 2:
        return rows
    path, seconds = pl.col("path"), pl.col("_frames") / pl.col("_rate")
    name = path.str.strip_prefix(scan.prefix).str.replace_all(_FORMAT_FOLDER, "${1}/")
    same = pl.struct(without_audio_endings(name), "offset").hash()
    twins = (
        rows.select(path, seconds, same=same)
        .with_row_index()
        .filter(pl.col("same").is_duplicated())
    )
    twins = twins.sort(~ends_with(path, _LOSSLESS), path.str.len_bytes(), path)
    gap = pl.col("_frames") - pl.col("_frames").first().over("same")
    twins = twins.with_columns(kept=path.first().over("same"), alike=gap.abs() <= GAP_SECONDS)
    twins = twins.filter("alike", path != pl.col("kept")).with_columns(ending=path.str.tail(4))
    samples = twins.group_by("ending").agg(path.unique(maintain_order=True).head(3)).rows()
    sounding = [ending for ending, files in samples if any(map(_has_sound, files))]
    if not (twins := twins.filter(pl.col("ending").is_in(sounding))).height:
        return rows
    count, (twin, kept) = twins["path"].n_unique(), twins["path", "kept"].row(0)
    scan.skip("the same audio in another format", count)
    scan.note(
        f"Audio in several formats counts once, which leaves out {counted(count, 'file')}: "
        f"{twin.removeprefix(scan.prefix)} is {kept.removeprefix(scan.prefix)}, for example."
    )
    return rows.filter(~pl.int_range(pl.len()).is_in(twins["index"].implode()))


def _has_sound(path: str) -> bool:
    """All silence is alike, so silent namesakes need not be one recording."""
    try:
        return bool(abs(audio.decode(path, 0, 1 << 20)[0]).max(initial=0) > 10 ** (SILENT_DB / 20))
    except (CorpusError, OSError):
        return False


def note_twins(scan: Scan, clips: pl.DataFrame) -> None:
    """Name twins by microphone, by a file manager's copy, or in another format or rate."""
    id_ = pl.col("id")
    for how, table in twins_by_name(clips):
        table = table.unique(["same", "differing"], maintain_order=True)
        twins = table.with_columns(first=id_.first().over("same")).filter(id_ != pl.col("first"))
        scan.note(
            f"For {counted(twins.height, 'clip')}, the same audio seems to be here {how}, as "
            f"{twins['first'][0]} and {twins['id'][0]} are. It is counted twice: to keep one, "
            "exclude the other, or open a folder or a table that holds only one.",
            "guess",
            topic=how,
        )
