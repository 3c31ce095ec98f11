"""NeMo's tarred sets: `audio_N.tar`, and manifests whose rows name a member and its `shard_id`."""

from __future__ import annotations

import os
import posixpath
from dataclasses import replace

import polars as pl

from ...context import Scan
from ...decode.containers import tar
from ...manifests.rows import read_tables
from ...manifests.tables import tables
from ...naming import stem_of
from ...pattern import DESCRIBED
from ...reader import GAP_SECONDS
from ...splits import split_of_manifest
from ..base import Layout, Rows
from . import webdataset
from .listing import list_entries
from .rows import as_rows

_BY_SHARD = "sharded_manifests"


def find(scan: Scan) -> list[str]:
    if not (scan.is_file or scan.options.audio_root or scan.with_suffix(".tar")):
        return []
    listed = tables(scan, lambda _, form: form.has("audio_filepath") and form.has("shard_id"))
    shards = {folder: _shards(scan, folder) for folder in {_folder(scan, f) for f in listed}}
    manifests = [file for file in listed if shards[_folder(scan, file)]]
    return manifests + sorted({file for files in shards.values() for file in files})


def read(scan: Scan, files: list[str]) -> Rows:
    shards = [file for file in files if file.endswith(".tar")]
    manifests = [file for file in files if not file.endswith(".tar")]
    # Each shard's own manifest only repeats the rows of the whole one.
    whole = {_folder(scan, file) for file in manifests if _BY_SHARD not in file}
    manifests = [f for f in manifests if _BY_SHARD not in f or _folder(scan, f) not in whole]
    table = read_tables(scan, manifests, split_of_manifest)
    if not shards:
        return Rows(pl.DataFrame(schema={"path": pl.String}), table.columns, table.roles)
    entries = list_entries(scan, shards, "webdataset", tar.entries, by_hand={})
    is_audio = pl.col("frames").is_not_null()
    members = entries.filter(is_audio).with_row_index("_entry")
    rows = _match_members(scan, _with_all_columns(scan, table.rows, manifests), members)
    unlisted = members.filter(~pl.col("_entry").is_in(rows["_entry"].implode()))
    if not scan.is_file:
        message = pl.lit("No manifest lists this member, so it is not used.")
        path = pl.format("{}#{}", "file", "part")
        scan.add_problems(unlisted.select(path=path, kind=pl.lit("unlisted"), message=message))
    clips = pl.concat([_cut(rows), entries.filter(~is_audio)], how="diagonal_relaxed")
    found = as_rows(scan, clips, "webdataset")
    return replace(found, manifest_columns=table.columns, column_roles=table.roles)


def _folder(scan: Scan, manifest: str) -> str:
    """The absolute folder in which a manifest's shards should be."""
    folder = posixpath.dirname(scan.absolute(manifest))
    folder = posixpath.dirname(folder) if folder.endswith(f"/{_BY_SHARD}") else folder
    return (scan.options.audio_root or folder).replace(os.sep, "/")


def _shards(scan: Scan, folder: str) -> list[str]:
    try:
        paths = [f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".tar")]
    except OSError:
        return []
    paths = [path for path in paths if scan.fence.allows(path) and os.path.isfile(path)]
    return [path.removeprefix(scan.prefix) for path in paths if "/._" not in path]


def _with_all_columns(scan: Scan, rows: pl.DataFrame, manifests: list[str]) -> pl.DataFrame:
    """The rows with every column that is used below, and once where manifests overlap."""
    kinds = dict.fromkeys((*DESCRIBED, "error_message", "extra:shard_id"), pl.String())
    wanted = kinds | dict.fromkeys(("offset", "duration", "row"), pl.Float64())
    rows = rows.with_columns(pl.lit(None, t).alias(n) for n, t in wanted.items() if n not in rows)
    folders = {file: _folder(scan, file) for file in manifests}
    origin = pl.col("origin").cast(pl.String)
    rows = rows.with_columns(origin, _folder=origin.replace_strict(folders, return_dtype=pl.String))
    kept = rows.filter(origin == origin.first().over("_folder", "written", "offset", "split"))
    scan.skip("rows that another manifest also lists", rows.height - kept.height)
    return kept.with_row_index("_order")


def _match_members(scan: Scan, rows: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """Each row beside its member, and a problem for those that have none.

    A recording's further segments are written as NAME-sub1.wav and so on, and a member may have
    been converted to another codec.
    """
    members = members.with_columns(
        _folder=pl.col("path").str.replace(r"/[^/]*$", ""),
        _stem=stem_of(pl.col("part")),
        _shard=pl.col("file").str.extract(r"(\d+)\.tar$").str.strip_chars_start("0"),
    )
    name = pl.col("written").str.strip_prefix("./")
    shard = pl.col("extra:shard_id").cast(pl.String).str.strip_chars_start("0")
    rows = rows.with_columns(_shard=shard, _entry=pl.lit(None, pl.UInt32))
    for stem in (stem_of(name), stem_of(name).str.replace(r"-sub\d+$", "")):
        for keys in (["_folder", "_stem", "_shard"], ["_folder", "_stem"]):
            known = members.select(*keys, _found="_entry").unique(keys, keep="none")
            rows = rows.with_columns(_stem=stem).join(known, on=keys, how="left")
            rows = rows.with_columns(_entry=pl.coalesce("_entry", "_found")).drop("_found")
    bad = pl.col("error_message").is_not_null()
    reason = pl.coalesce("error_message", pl.lit("no shard holds it. Restore the shard."))
    scan.add_problems(
        rows.filter(bad | pl.col("_entry").is_null()).select(
            path=pl.coalesce("written", "origin"),
            kind=pl.when(bad).then(pl.lit("bad_row")).otherwise(pl.lit("missing")),
            message=pl.format("{}, row {}: {}", "origin", "row", reason),
        )
    )
    said = rows.filter(~bad).select(
        "_order", "_entry", "written", "duration", "^extra:.*$", *DESCRIBED, _from="offset"
    )
    found = said.join(members, on="_entry", suffix="_member").sort("_order")
    own = stem_of(name) == stem_of(pl.col("part"))
    return found.with_columns(
        *(pl.coalesce(role, f"{role}_member") for role in DESCRIBED),
        part=pl.when(own).then("part").otherwise(name),
    )


def _cut(rows: pl.DataFrame) -> pl.DataFrame:
    """Narrow each member to its row's segment. A row with no offset is the whole member."""
    rate, whole, offset = pl.col("sample_rate"), pl.col("frames"), pl.col("_from")
    start = (offset.fill_null(0) * rate).round().cast(pl.Int64, strict=False)
    claimed = (pl.col("duration") * rate).round().cast(pl.Int64, strict=False)
    frames = (
        pl.when(offset.is_null()).then(whole).otherwise(pl.min_horizontal(claimed, whole - start))
    )
    over, slack = start + claimed - whole, GAP_SECONDS * rate
    bad = start.is_null() | (start < 0) | (frames < 1)
    kind = (
        pl.when(bad)
        .then(pl.lit("bad_segment"))
        .when(offset.is_null() & (over.abs() > slack))
        .then(pl.lit("duration_mismatch"))
        .when(over > slack)
        .then(pl.lit("segment_past_end"))
    )
    message = pl.format(
        "Its row gives {} s from {} s, but the member holds {} s.",
        pl.col("duration").cast(pl.String).fill_null("?"),
        offset.fill_null(0),
        (whole / rate).round(3),
    )
    return rows.with_columns(
        frames=pl.when(~bad).then(frames),
        at_start=pl.when(frames < whole).then(start),
        kind=kind.fill_null(pl.col("kind")),
        message=pl.when(kind.is_null()).then("message").otherwise(message),
    )


LAYOUT = Layout("nemo-tarred", "NeMo tarred set", find, read, webdataset.LAYOUT.decoder)
