"""Audio files at any depth, with splits, labels and speakers taken from names."""

from __future__ import annotations

import polars as pl

from ..context import Scan
from ..decode.audio.formats import starts_as_audio
from ..naming import read_names, sample_of
from .base import Layout, Rows


def find(scan: Scan) -> list[str]:
    """The files with an audio extension; if there is none, those that start as audio does."""
    if scan.audio.height:
        return scan.audio["file"].to_list()
    if not any(starts_as_audio(scan.head(file, 12)) for file in sample_of(scan.names["file"], 20)):
        return []
    return [file for file in scan.files if starts_as_audio(scan.head(file, 12))]


def read(scan: Scan, files: list[str]) -> Rows:
    audio = scan.audio["file"] if scan.audio.height else pl.Series("file", files)
    return Rows(named_rows(scan, audio))


def named_rows(scan: Scan, files: pl.Series) -> pl.DataFrame:
    """`path`, `split`, `label` and `speaker` of files given from the root."""
    return read_names(files).with_columns(path=scan.prefix + files)


LAYOUT = Layout("folder", "Audio files", find, read, fallback=True)
