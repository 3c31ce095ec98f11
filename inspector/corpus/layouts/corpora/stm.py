"""NIST STM transcripts, as in TED-LIUM: a line for each segment of a long recording."""

from __future__ import annotations

import polars as pl

from ...context import Scan
from ...manifests.locating import locate
from ...manifests.numbers import parse_numbers
from ...manifests.rows import each_manifest
from ...manifests.text import read_lines
from ...splits import splits_of
from ..base import Layout, Rows

_LINE = (
    r"^(?<written>\S+)\s+(?<side>\S+)\s+(?<speaker>\S+)\s+(?<start>\S+)\s+(?<end>\S+)"
    r"(?:\s+<(?:NA|[^>\s]*,[^>\s]*|\w)>)?\s*(?<text>.*)$"
)
_GAP = "(?i)ignore_time_segment_in_scoring"
_SIDES = {"A": "0", "B": "1", "2": "1"}  # Of a telephone call. Channel 1 is also all of a talk.


def find(scan: Scan) -> list[str]:
    return scan.with_suffix(".stm")


def read(scan: Scan, files: list[str]) -> Rows:
    rows = each_manifest(scan, files, lambda file: _segments(scan, file))
    splits = dict(zip(files, splits_of(files), strict=True))
    split = pl.col("origin").cast(pl.String).replace_strict(splits, return_dtype=pl.String)
    return Rows(locate(scan, rows.with_columns(split=split), ("../sph", "../wav")))


def _segments(scan: Scan, file: str) -> pl.DataFrame:
    lines, line = read_lines(scan, file), pl.col("line")
    spoken = lines.filter(~line.str.starts_with(";;") & ~line.str.contains(_GAP))
    scan.skip("comments and gaps between segments", lines.height - spoken.height)
    parts = spoken.select("row", line.str.extract_groups(_LINE)).unnest("line")
    start, end = parse_numbers(parts["start"]), parse_numbers(parts["end"])
    bad = pl.when(start.is_null() | end.is_null())
    side = pl.col("side")
    two_sided = side.is_in(["B", "2"]).any().over("written")
    return parts.select(
        "row",
        "written",
        "speaker",
        pl.col("text").replace("", None),
        offset=start,
        duration=end - start,
        at_channels=pl.when(two_sided).then(side.replace_strict(_SIDES, default="0")),
        error=bad.then(pl.lit("bad_row")),
        error_message=bad.then(pl.lit("it is not a file, channel, speaker, start and end.")),
    )


LAYOUT = Layout("stm", "STM transcripts", find, read)
