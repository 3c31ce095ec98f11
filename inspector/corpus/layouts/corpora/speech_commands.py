"""Speech Commands: a folder for each word, and lists of the validation and test clips."""

from __future__ import annotations

import os
import posixpath

import polars as pl

from ...context import Scan
from ...manifests.rows import each_manifest
from ...manifests.text import read_lines
from ...naming import loosely, read_folders, sample_of
from ..base import Layout, Rows

_LISTS = r"(?:testing|validation)_list\.txt"
_NOISE = r"(?:^|/)_background_noise_/"


def find(scan: Scan) -> list[str]:
    """The lists; or without them the audio, if it is named as in Speech Commands."""
    if scan.is_file or not scan.audio.height:
        return []
    if lists := scan.matching(_LISTS):
        return lists
    words = sample_of(scan.audio["file"])
    words = words.filter(~words.str.contains(_NOISE))
    named = len(words) and words.str.contains(r"/[^/]+_nohash_\d+\.\w+$").all()
    return scan.audio["file"].to_list() if named or scan.options.layout else []


def read(scan: Scan, files: list[str]) -> Rows:
    file = pl.col("file")
    noise = scan.audio.filter(file.str.contains(_NOISE))["file"]
    # The noise is for augmentation, not a class. An empty file there is still worth reporting.
    noise = noise.filter(pl.Series([_size(scan.absolute(n)) > 0 for n in noise], dtype=pl.Boolean))
    scan.used.update(noise)
    scan.skip("background noise files", len(noise))
    rows = scan.audio.filter(~file.is_in(noise.implode()))
    rows = rows.with_columns(
        read_folders(rows["file"])["split"],
        path=scan.prefix + file,
        label=file.str.extract(r"([^/]+)/[^/]+$").str.normalize("NFC"),
        speaker=file.str.extract(r"([^/]+)_nohash_[^/]*$"),
    )
    if lists := scan.matching(_LISTS):
        listed = each_manifest(scan, lists, lambda name: _read_split_list(scan, name))
        rows = rows.with_columns(key=loosely(file)).rename({"split": "shown"})
        if listed.height:
            listed = listed.with_columns(key=loosely(pl.col("written")))
            rows = rows.join(listed, on="key", how="full", maintain_order="left_right")
        split = pl.col("split") if listed.height else pl.lit(None, pl.String)
        rows = rows.with_columns(split=pl.coalesce(split, "shown", pl.lit("train")))
    return Rows(rows)


def _read_split_list(scan: Scan, file: str) -> pl.DataFrame:
    folder, name = posixpath.split(file)
    line = pl.col("line").str.replace_all("\\", "/", literal=True).str.strip_prefix("./")
    return read_lines(scan, file).select(
        "row",
        written=posixpath.join(folder, "") + line,
        split=pl.lit("test" if name.lower().startswith("test") else "validation"),
    )


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


LAYOUT = Layout("speech_commands", "Speech Commands", find, read)
