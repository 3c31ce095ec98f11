"""TFRecord shards of `tf.train.Example`, holding audio or, if so marked, series."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from ...context import Scan
from ...decode.containers import tfrecord
from ..base import Layout, Rows
from .listing import list_entries, sample_files
from .rows import as_rows

_NAME = r"(?:[^/]*\.)?(?:tfrecords?|tfrec|records?)(?:[-.]\d[-\w]*)?(?:\.(?:gz|gzip|zlib|zz))?"
_NUMBERED = r"[^/]*-\d{5}-of-\d{5}(?:\.gz)?"


def find(scan: Scan) -> list[str]:
    files = scan.matching(_NAME)
    others = scan.files if scan.options.layout or scan.is_file else scan.matching(_NUMBERED)
    named = set(files)
    files = sorted([*files, *(f for f in others if f not in named and _is_shard(scan, f))])
    # Among audio files, shards are most often something made from them.
    if files and not scan.options.layout and scan.audio.height > len(files):
        return []
    return files


def find_series(scan: Scan) -> list[str]:
    files = find(scan)
    marks = (tfrecord.holds_series(scan.absolute(file)) for file in sample_files(files))
    marked = next((mark for mark in marks if mark is not None), False)
    return files if marked or scan.options.layout else []


def read_series(scan: Scan, files: list[str]) -> Rows:
    return as_rows(scan, list_entries(scan, files, "tfrecord", tfrecord.entries), "tfrecord")


def read(scan: Scan, files: list[str]) -> Rows:
    rows = read_series(scan, files)
    whole = pl.col("sample_rate") % 1 == 0
    message = pl.lit("The samples have a rate that is no whole number.")
    odd = rows.table.filter(~whole)
    scan.add_problems(odd.select(path="id", kind=pl.lit("fractional_rate"), message=message))
    return replace(rows, table=rows.table.filter(whole))


def _is_shard(scan: Scan, file: str) -> bool:
    return tfrecord.is_shard(scan.absolute(file))


LAYOUT = Layout("tfrecord", "TFRecord shards", find, read, tfrecord.__name__)
SERIES_LAYOUT = Layout(
    "tfrecord-series", "TFRecord shards of series", find_series, read_series, LAYOUT.decoder, True
)
