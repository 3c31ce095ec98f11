"""Lhotse's Shar: the cuts in `cuts.N.jsonl.gz`, and their audio in `recording.N.tar`."""

from __future__ import annotations

import re

import polars as pl

from ...context import Scan
from ...decode.containers import tar
from ...manifests.rows import each_manifest, without_skipped
from ...naming import stem_of
from ...pattern import DESCRIBED
from ..base import Layout, Rows
from ..toolkits.lhotse import read_manifest
from . import webdataset
from .listing import list_entries
from .rows import as_rows

_CUTS = r"cuts((?:\.\d+)?)\.jsonl(?:\.gz)?"


def find(scan: Scan) -> list[str]:
    return [file for file in scan.matching(_CUTS) if _shard_of(scan, file)]


def read(scan: Scan, files: list[str]) -> Rows:
    shards = {file: shard for file in files if (shard := _shard_of(scan, file))}
    if not shards:
        return Rows(pl.DataFrame(schema={"path": pl.String}))
    scan.used.update(shards.values())
    entries = list_entries(scan, list(shards.values()), "webdataset", tar.entries, by_hand={})
    # The member beside each recording only repeats its rate and length.
    entries = entries.with_columns(
        pl.lit(None, pl.String).alias(n) for n in ("fields", "others", "unread")
    )
    cuts = each_manifest(scan, shards, lambda file: read_manifest(scan, file, None))
    if cuts.height:
        origin = pl.col("origin").cast(pl.String)
        cuts = without_skipped(scan, cuts).with_columns(
            file=origin.replace_strict(shards), key="part"
        )
        entries = entries.with_columns(key=stem_of(pl.col("part")))
        lost = cuts.join(entries, on=["file", "key"], how="anti", maintain_order="left")
        message = pl.format("Row {}: {} holds no audio for this cut.", "row", "file")
        scan.add_problems(lost.select(path=origin, kind=pl.lit("missing"), message=message))
        said = cuts.select("file", "key", "^(?:text|speaker|label|split|extra:.*)$").unique(
            ["file", "key"]
        )
        entries = entries.join(
            said, on=["file", "key"], how="left", suffix="_cut", maintain_order="left"
        )
        roles = [role for role in DESCRIBED if role in said.columns]
        entries = entries.with_columns(
            pl.coalesce(f"{role}_cut", role).alias(role) for role in roles
        )
    return as_rows(scan, entries, "webdataset")


def _shard_of(scan: Scan, file: str) -> str | None:
    found = re.search(f"{_CUTS}$", file)
    return found and scan.beside(file, f"recording{found[1]}.tar")


LAYOUT = Layout("lhotse-shar", "Lhotse Shar", find, read, webdataset.LAYOUT.decoder)
