"""The UCR and UEA archives of time series: a file for each split, and a series on each line."""

from __future__ import annotations

import posixpath
import re
from dataclasses import replace
from functools import partial

import polars as pl

from ....collate.notices import Fix
from ...context import Scan
from ...decode.series import cases
from ...decode.series.channels import Choice, choose
from ...problems import CHOOSE_CHANNELS, CorpusError, Unreadable
from ..base import Layout, Rows
from ..shards.listing import list_entries, sample_files
from ..shards.rows import as_rows
from .files import note_rate

_UCR = r"[^/]*_(?:train|test)(?:\.(?:tsv|txt|csv))?"
_PROBLEM = re.compile(r"(?i)(.*?)(?:_(?:train|test))?(?:\.\w+)?")
_NARROWEST = 15  # steps in SmoothSubspace, the UCR archive's shortest series
_HEAD_BYTES = 1 << 20


def find_uea(scan: Scan) -> list[str]:
    files = scan.with_suffix(".ts")  # Also the ending of TypeScript, and of MPEG streams.
    heads = (scan.head(file, _HEAD_BYTES).lower() for file in sample_files(files))
    marked = any(re.search(rb"(?:^|[\r\n])\s*@(?:data|problemname)\b", head) for head in heads)
    return files if marked or scan.options.layout else []


def find_ucr(scan: Scan) -> list[str]:
    files = scan.matching(_UCR)
    if scan.options.layout:
        return files or scan.with_suffix(".tsv", ".txt", ".csv")
    if scan.audio.height or not any(_looks_like_ucr(scan, file) for file in sample_files(files)):
        return []
    # Some downloads hold each split in several formats.
    return sorted({file.rpartition(".")[0] or file: file for file in reversed(files)}.values())


def _looks_like_ucr(scan: Scan, file: str) -> bool:
    """Whole numbers lead lines of numbers. Unless the name is the archive's, they must repeat."""
    lines = scan.head(file, _HEAD_BYTES).removeprefix(b"\xef\xbb\xbf").splitlines()
    try:
        found = [cases.parse(line, "ucr") for line in (lines[:-1] or lines)[:20] if line.strip()]
    except Unreadable:
        return False
    if not found or not all(label.lstrip(b"-").isdigit() for label, _ in found):
        return False
    widest = max(len(values) for _, values in found)
    if re.search(r"_(?:TRAIN|TEST)(?:\.\w+)?$", file):
        return widest > 1
    return widest >= _NARROWEST and 2 * len({label for label, _ in found}) <= len(found)


def read(scan: Scan, files: list[str], name: str) -> Rows:
    table = list_entries(scan, files, name, cases.entries)
    if table["unread"].count():
        scan.note("The series' time stamps are not read: each value is one step.", "unused")
    rows = as_rows(scan, table.with_columns(unread=pl.lit(None, pl.String)), name)
    note_rate(scan)
    if name == "ucr" and not scan.options.layout:
        fix = Fix("If each line is one step, say so", "layout", "series")
        scan.note(
            "Each line was read as a label and a whole series, as in the UCR archive.", fix=fix
        )
    sets = sorted({match[1] for file in files if (match := _PROBLEM.fullmatch(file))})
    if len(sets) > 1:
        scan.note(f"These are {len(sets):,} data sets, so each label starts with its set's name.")
        names = {
            scan.absolute(file): posixpath.basename(found[1])
            for file in files
            if (found := _PROBLEM.fullmatch(file))
        }
        label = pl.col("path").replace_strict(names) + "/" + pl.col("label")
        rows = replace(rows, table=rows.table.with_columns(label=label))
    if not (wanted := scan.options.series_channels) or not rows.table.height:
        return rows
    width = rows.table.select(pl.col("channels").min()).item()
    try:
        kept, _ = choose((), width, range(width), Choice(tuple(wanted)), lambda _: [])
    except Unreadable:
        text = f"The series in {scan.path} have channels 1 to {width}, which have no names."
        raise CorpusError(text, CHOOSE_CHANNELS) from None
    columns = pl.lit(",".join(map(str, kept)))
    return replace(rows, table=rows.table.with_columns(at_columns=columns, channels=len(kept)))


UEA = Layout("uea", "UEA .ts files", find_uea, partial(read, name="uea"), cases.__name__, True)
UCR = Layout("ucr", "UCR files", find_ucr, partial(read, name="ucr"), cases.__name__, True)
