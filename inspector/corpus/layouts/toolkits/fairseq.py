"""fairseq's wav2vec manifests: a root folder, then lines of a path and a number of samples."""

from __future__ import annotations

import posixpath
import re

import polars as pl

from ...context import Scan
from ...manifests.delimited import reads_like_totals
from ...manifests.locating import locate
from ...manifests.numbers import parse_numbers
from ...manifests.rows import each_manifest, without_footers
from ...manifests.sniff import TableFormat
from ...manifests.tables import tables
from ...manifests.text import BadManifest, head_lines, line_blocks, read_lines
from ...splits import split_of_manifest
from ..base import Layout, Rows

_COUNT = re.compile(r"\d+(?:\.0+)?|\d{1,3}(?:[, ]\d{3})+")


def find(scan: Scan) -> list[str]:
    def accept(file: str, form: TableFormat) -> bool:
        if form.separator != "\t" or not 1 < len(form.columns) < 4:
            return False
        counted = sum(len(row) > 1 and bool(_COUNT.fullmatch(row[1])) for row in form.sample)
        if 2 * counted <= len(form.sample):
            return False
        first = next(line.strip() for line in head_lines(scan, file) if line.strip())
        return "\t" not in first and not form.has_header and not re.match("#|sep=", first)

    return tables(scan, accept)


def read(scan: Scan, files: list[str]) -> Rows:
    rows = locate(scan, each_manifest(scan, files, lambda file: _manifest(scan, file)))
    return Rows(rows)


def _manifest(scan: Scan, file: str) -> pl.DataFrame:
    lines = read_lines(scan, file)
    if not lines.height:
        raise BadManifest("The file is empty.")
    root, lines = lines["line"][0].strip('"'), lines[1:]
    lines = without_footers(scan, lines.with_columns(reads_like_totals(pl.col("line"))))
    cells = pl.col("line").str.split("\t").list.eval(pl.element().str.strip_chars('" '))
    name = cells.list.first()
    absolute = name.str.contains(r"^(?:[/\\]|[A-Za-z]:)")
    counts = lines.select(cells.list.get(1, null_on_oob=True)).to_series()
    return lines.select(
        "row",
        written=pl.when(absolute).then(name).otherwise(root.rstrip("/\\") + "/" + name),
        frames=parse_numbers(counts, whole=True),
        text=_texts(scan, file, lines.height),
        split=pl.lit(split_of_manifest(file), pl.String),
    )


def _texts(scan: Scan, file: str, count: int) -> pl.Expr:
    """The transcripts of `NAME.wrd`, or of `NAME.ltr`: one line for each clip, in order."""
    stem = posixpath.splitext(posixpath.basename(file))[0]
    found = scan.beside(file, f"{stem}.wrd") or scan.beside(file, f"{stem}.ltr")
    if found is None:
        return pl.lit(None, pl.String)
    scan.used.add(found)
    try:
        blocks = [block["line"].str.strip_chars() for block in line_blocks(scan, found)]
        text = pl.concat([pl.Series([], dtype=pl.String), *blocks])
        if len(text) < count or (text[count:] != "").any():
            raise BadManifest(
                f"It has {len(text):,} lines for the {count:,} clips of {file}, so its "
                "transcripts were not used. Write both files again."
            )
    except BadManifest as error:
        scan.problem(found, error.kind, error.reason)
        return pl.lit(None, pl.String)
    if found.endswith(".ltr"):
        text = text.str.replace_many([" ", "|"], ["", " "]).str.strip_chars()
    return pl.lit(text.head(count).replace("", None))


LAYOUT = Layout("fairseq", "fairseq manifest", find, read)
