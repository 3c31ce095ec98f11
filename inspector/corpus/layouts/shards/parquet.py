"""Hugging Face Parquet: one row for each clip, with its audio file inside."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from ...context import Scan
from ...decode.containers import parquet, table_rows
from ...decode.containers.entry import Entry
from ...naming import read_folders, shared_folder
from ...problems import LFS_SIGNATURE
from ...storage.confine import OUTSIDE_MESSAGE
from ..base import Layout, Rows
from .listing import list_entries, sample_files
from .rows import as_rows

_OTHER_DATA = (".csv", ".txt", ".tsv", ".jsonl", ".npy", ".npz", ".mat", ".tar")


def find(scan: Scan) -> list[str]:
    files = scan.with_suffix(".parquet")
    if (
        not files
        or scan.options.layout
        or not (scan.audio.height or scan.with_suffix(*_OTHER_DATA))
    ):
        return files
    # Beside other data, Parquet may be only a table about it.
    for file in sample_files(files):
        if scan.head(file).startswith(LFS_SIGNATURE) and not scan.audio.height:
            return files
        schema = parquet.read_schema(scan.absolute(file))
        if schema and (table_rows.audio_columns(schema) or parquet.is_metadata(file, schema)):
            return files
    return []


def read(scan: Scan, files: list[str]) -> Rows:
    table = list_entries(scan, files, "parquet", parquet.entries)
    rows = as_rows(scan, with_linked_files(scan, table), "parquet")
    return with_class_names(scan, rows, table, parquet.read_schema)


def with_class_names(
    scan: Scan, rows: Rows, table: pl.DataFrame, read_schema: Callable[[str], Any]
) -> Rows:
    """Add the names of the ClassLabel, if the labels are one, from the first shard with any."""
    if (file := table.filter(pl.col("label").is_not_null())["file"].first()) is None:
        return rows
    schema = read_schema(scan.absolute(str(file)))
    names = table_rows.class_names(schema, rows.column_roles.get("label", ""))
    return replace(rows, class_names=tuple(names))


def with_linked_files(scan: Scan, table: pl.DataFrame) -> pl.DataFrame:
    """Measure the files of rows that hold a path in place of the audio."""
    if not len(rows := table["link"].is_not_null().arg_true()):
        return table
    linked = table[rows]
    paths = [_locate(scan, *pair) for pair in linked.select("file", "link").iter_rows()]
    scan.used.update(path.removeprefix(scan.prefix) for path in paths)
    names = ("frames", "sample_rate", "channels", "coding", "kind", "message")

    def measure(path: str) -> tuple[object, ...]:
        entry = Entry().failed("outside_root", OUTSIDE_MESSAGE)
        if scan.fence.allows(path):
            entry = Entry().probed(path)
        rate, message = entry.sample_rate, entry.message and f"{path}: {entry.message}"
        entry = entry._replace(sample_rate=rate and float(rate), message=message)
        return tuple(getattr(entry, name) for name in names)

    schema = {name: table.schema[name] for name in names}
    found = scan.measure_files(f"linked {scan.options.confine}", paths, measure, schema)
    found = found.with_columns(path=pl.Series(paths), version=pl.lit(None, pl.Int64))
    below = found["path"].str.strip_prefix(shared_folder(pl.Series(paths)))
    found = found.with_columns(linked["split"].fill_null(read_folders(below)["split"]))
    return table.with_columns(table[c.name].clone().scatter(rows, c) for c in found)


def _locate(scan: Scan, shard: str, link: str) -> str:
    """The file that a row names: from the audio root, the shard's folder or the root."""
    link, name = link.replace("\\", "/"), PureWindowsPath(link).name
    folders = [os.path.dirname(scan.absolute(shard)), scan.root]
    if scan.options.audio_root:
        folders.insert(0, os.path.abspath(os.path.expanduser(scan.options.audio_root)))
    paths = [os.path.join(folder, tail) for tail in (link, name) for folder in folders]
    found = next((p for p in paths if scan.fence.allows(p) and os.path.isfile(p)), paths[0])
    return os.path.normpath(found).replace(os.sep, "/")


LAYOUT = Layout(
    "parquet",
    "Hugging Face Parquet",
    find,
    read,
    "inspector.corpus.decode.containers.parquet_cells",
)
