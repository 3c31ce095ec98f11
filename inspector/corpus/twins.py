"""Which clips are the same audio, or come from the same recording."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import numpy.typing as npt
import polars as pl

from .naming import folder_of, name_of, stem_of
from .reader import locator_columns

SILENT_DB = -60.0  # far below quiet speech, and above the noise of 16-bit dither

_MICROPHONE = r"(?i)[-_. ](?:mic|ch|channel)[-_]?\d{1,2}(\.\w+)$"
_COPY = r"(?i)(?: \(\d\)|(?: -)? copy(?: \(?\d\)?)?)(\.\w+)$"


def is_silent(clips: pl.DataFrame) -> pl.Expr:
    if "loudness" not in clips.columns:
        return pl.lit(False)
    return (pl.col("loudness") < 10 ** (SILENT_DB / 20)).fill_null(False)


def twins_by_name(clips: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each way in which files seem to be twins, with those that are. Twins are equal in `same`."""
    id_, length = pl.col("id"), pl.col("seconds").round(1)
    bare = stem_of(name_of(id_))
    kinds = []
    if clips["id"].str.contains(_MICROPHONE).any():
        kinds.append(
            (
                "from another microphone or channel",
                [id_.str.replace(_MICROPHONE, "${1}"), length],
                id_,
            )
        )
    if clips["id"].str.contains(_COPY).any():
        kinds.append(("as a copy", [id_.str.replace(_COPY, "${1}"), pl.col("frames")], id_))
    if clips["id"].str.tail(4).n_unique() > 1:
        kinds.append(("in another format", [folder_of(id_) + bare], id_))
        kinds.append(("in another format", [bare, length], id_.str.tail(4).str.to_lowercase()))
    if clips["sample_rate"].n_unique() > 1:
        kinds.append(("at another rate", [bare, length], pl.col("sample_rate")))
    for how, same, differing in kinds:
        key = pl.struct(each.alias(str(n)) for n, each in enumerate(same)).hash()
        table = clips.select(id_, same=key, differing=differing).with_row_index("row")
        table = table.filter(pl.col("same").is_duplicated())
        table = table.filter(pl.col("differing").n_unique().over("same") > 1)
        if table.height:
            yield how, table


def signal_keys(clips: pl.DataFrame) -> pl.Series:
    """Equal for clips with the same signal: by their samples, or else by where they point."""
    place = pl.struct("path", *locator_columns(clips.columns), "seconds")
    key = pl.when("has_audio").then(place.hash())
    if "digest" in clips.columns:
        key = pl.when(~is_silent(clips)).then("digest")  # All silence is alike.
    return clips.select(key).to_series()


def recording_keys(clips: pl.DataFrame, *, of_files: bool, segments: bool) -> list[pl.Series]:
    """Columns in each of which clips that must share a split have one value. Nulls tie nothing.

    Args:
        of_files: Whether the clips are loose audio files, whose names can show twins.
        segments: Whether to tie all the segments of a recording, and not only equal ones.
    """
    found = [signal_keys(clips)]
    if segments:
        inside = set(locator_columns(clips.columns)) - {"at_start", "at_channels"}
        # Parquet rows that link to one file differ in their numbers, which then don't count.
        is_link = pl.col("at_offset").is_null() & (pl.col("at_coding") == "file")
        place = [pl.when(~is_link if "at_coding" in inside else True).then(n) for n in inside]
        file = pl.when(pl.col("path").is_not_null()).then(pl.struct("path", *place).hash())
        found += clips.select(file, "target").get_columns()
    for _, twins in twins_by_name(clips) if of_files else ():
        empty = pl.repeat(None, clips.height, dtype=pl.UInt64, eager=True)
        found.append(empty.scatter(twins["row"], twins["same"]))
    return found


def tie_groups(keys: list[pl.Series]) -> npt.NDArray[np.int64]:
    """For each row, the first row that any chain of equal keys ties it to."""
    groups = np.arange(len(keys[0]))
    firsts = (
        key.to_frame("key").with_row_index().select(pl.col("index").min().over("key"))[:, 0]
        for key in keys
    )
    ends = [np.where(key.is_null(), groups, first) for key, first in zip(keys, firsts, strict=True)]
    while any((groups != groups[end]).any() for end in ends):
        for end in ends:
            one, other = groups.copy(), groups[end]
            np.minimum.at(groups, np.maximum(one, other), np.minimum(one, other))
            while (groups != (roots := groups[groups])).any():
                groups = roots
    return groups
