"""Common Voice: `clips/`, beside TSV files whose columns vary between releases."""

from __future__ import annotations

import posixpath

import polars as pl

from ...context import Scan
from ...manifests.locating import locate
from ...manifests.rows import read_tables
from ...manifests.tables import format_of
from ...naming import name_of
from ...splits import split_of_manifest
from ..base import Layout, Rows

_SPLITS = ("train", "dev", "test")
_POOLS = ("validated", "other", "invalidated")
_DURATIONS = "clip_durations.tsv"


def find(scan: Scan) -> list[str]:
    files = scan.files if scan.is_file else scan.matching(rf"(?:{'|'.join(_SPLITS + _POOLS)})\.tsv")
    folders = {posixpath.dirname(file) for file in files if _is_common_voice(scan, file)}
    return [file for file in files if posixpath.dirname(file) in folders]


def read(scan: Scan, files: list[str]) -> Rows:
    """Each clip once: in its split if it has one, or else in the pool that lists it."""
    table = read_tables(scan, sorted(files, key=_rank), _split_of)
    rows = table.rows
    groups = {}
    if any(_split_of(file) == "validated" for file in files) and "split" in rows.columns:
        pooled = pl.col("split") == "validated"
        chosen = rows.filter(pl.col("split").is_in(_SPLITS))["written"]
        rows = rows.filter(~(pooled & pl.col("written").is_in(chosen.implode()).fill_null(False)))
        scan.skip("rows of validated.tsv that a split also lists", table.rows.height - rows.height)
        groups = {"validated": ("validated", *_SPLITS)}
        if scan.options.split == "validated" and len(chosen):
            scan.note("The split validated includes the clips of train, dev and test.")
    lengths = sorted({found for file in files if (found := scan.beside(file, _DURATIONS))})
    if lengths and "duration" not in rows.columns and not scan.options.column_map:
        known = read_tables(scan, lengths, lambda _: None).rows
        if "duration" in known.columns:
            known = known.select("duration", _name="written").unique("_name")
            rows = rows.with_columns(_name=name_of(pl.col("written")))
            rows = rows.join(known, on="_name", how="left", maintain_order="left").drop("_name")
    return Rows(locate(scan, rows, ("clips",)), table.columns, table.roles, groups)


def _is_common_voice(scan: Scan, file: str) -> bool:
    form = format_of(scan, file)
    if form is None or form.kind != "delimited" or not form.has("path"):
        return False
    if form.has("client_id") or form.has("up_votes") or scan.options.layout:
        return True
    return form.has("sentence") and scan.audio["file"].str.contains("(?:^|/)clips/").any()


def _split_of(file: str) -> str | None:
    stem = posixpath.basename(file).lower().removesuffix(".tsv")
    return stem if stem in _SPLITS + _POOLS else split_of_manifest(file)


def _rank(file: str) -> int:
    order = (*_SPLITS, *_POOLS)
    return order.index(split) if (split := _split_of(file)) in order else len(order)


LAYOUT = Layout("common_voice", "Common Voice", find, read)
