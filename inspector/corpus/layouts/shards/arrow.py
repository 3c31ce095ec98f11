"""Folders that Hugging Face's `save_to_disk` wrote: Arrow files, with `state.json` beside them."""

from __future__ import annotations

import json
import posixpath
from typing import Any

import polars as pl

from ...context import Scan
from ...decode.containers import arrow, table_rows
from ..base import Layout, Rows
from . import parquet
from .listing import list_entries, sample_files
from .rows import as_rows

_MAX_STATE_BYTES = 1 << 24  # the names of over 100,000 shards


def find(scan: Scan) -> list[str]:
    files = scan.with_suffix(".arrow")
    if not scan.is_file:
        files = _without_leftovers(scan, files)
    if scan.options.layout or not scan.audio.height:
        return files
    # Beside audio files, it may be only a table about them.
    schemas = (arrow.read_schema(scan.absolute(file)) for file in sample_files(files))
    return files if any(schema and table_rows.audio_columns(schema) for schema in schemas) else []


def read(scan: Scan, files: list[str]) -> Rows:
    table = parquet.with_linked_files(scan, list_entries(scan, files, "arrow", arrow.entries))
    scan.used.update(scan.matching(r"(?:state|dataset_info|dataset_dict)\.json"))
    # A DatasetDict names its splits freely, and keeps each in a folder of that name.
    splits = {
        f"{file.removesuffix('dataset_dict.json')}{name}": name
        for file in scan.matching(r"dataset_dict\.json")
        for name in _json_list(scan, file, "splits")
        if isinstance(name, str)
    }
    named = {file: splits.get(posixpath.dirname(file)) for file in files}
    split = pl.col("file").replace_strict(named, return_dtype=pl.String).fill_null(pl.col("split"))
    rows = as_rows(scan, table.with_columns(split=split), "arrow")
    return parquet.with_class_names(scan, rows, table, arrow.read_schema)


def _without_leftovers(scan: Scan, files: list[str]) -> list[str]:
    """`map` and earlier saves leave copies of the rows, which `state.json` doesn't list."""
    saved = {
        posixpath.dirname(file): {
            str(entry.get("filename"))
            for entry in _json_list(scan, file, "_data_files")
            if isinstance(entry, dict)
        }
        for file in scan.matching(r"state\.json")
        if files
    }
    return [
        file
        for file, (folder, name) in zip(files, map(posixpath.split, files), strict=True)
        if (name in saved[folder] if saved.get(folder) else not name.startswith("cache-"))
    ]


def _json_list(scan: Scan, file: str, key: str) -> list[Any]:
    try:
        return list(json.loads(scan.head(file, _MAX_STATE_BYTES))[key])
    except (ValueError, LookupError, TypeError, RecursionError):
        return []


LAYOUT = Layout("arrow", "Hugging Face save_to_disk", find, read, parquet.LAYOUT.decoder)
