"""WebDataset: tar shards in which the members of one name make a sample."""

from __future__ import annotations

import polars as pl

from ....collate.notices import Fix
from ....wording import join_names
from ...context import Scan
from ...decode.containers import tar
from ...naming import read_names
from ..base import Layout, Rows
from .listing import list_entries, sample_files
from .rows import as_rows

_MOST_TWINS = 8  # with more endings than this, the dots are part of the names


def find(scan: Scan) -> list[str]:
    files = scan.with_suffix(".tar", ".tar.gz", ".tgz")
    if not files or scan.options.layout or len(files) == len(scan.files):
        return files
    # An archive beside audio files is most often the download that they were unpacked from.
    if scan.audio.height > len(files):
        return []
    wanted = scan.options.column_map.get("path") and not scan.audio.height
    return (
        files
        if wanted or any(tar.may_hold_audio(scan.absolute(f)) for f in sample_files(files))
        else []
    )


def read(scan: Scan, files: list[str]) -> Rows:
    table = list_entries(scan, files, "webdataset", tar.entries)
    rows = table["frames"].is_not_null().arg_true()
    if len(rows) and not (table["label"].count() or table["text"].count()):
        # With nothing beside the audio, the members' names speak, as in a plain folder.
        named = read_names(table["part"].gather(rows))
        blank = pl.repeat(None, table.height, dtype=pl.String, eager=True)
        table = table.with_columns(
            pl.col(column.name).fill_null(blank.clone().scatter(rows, column)) for column in named
        )
    _note_twins(scan, table[rows])
    return as_rows(scan, table, "webdataset")


def _note_twins(scan: Scan, clips: pl.DataFrame) -> None:
    """Say so if samples have several audio members, such as `noisy.wav` and `clean.wav`."""
    parts = pl.col("part").str.extract_groups(r"^(?<key>(?:.*/)?[^./]*)\.(?<field>[^/]*)$")
    names = (
        clips.select("file", parts).unnest("part").with_columns(pl.col("field").str.to_lowercase())
    )
    if names["field"].n_unique() > 1:
        twins = names.filter(pl.col("field").n_unique().over("file", "key") > 1)
        fields = twins["field"].unique(maintain_order=True)
        if 1 < len(fields) <= _MOST_TWINS:
            text = f"Samples have several audio members ({join_names(fields)}), and each is a clip."
            scan.note(text, "guess", Fix("Keep one", "columns", f"path={fields[0]}"))


LAYOUT = Layout(
    "webdataset", "WebDataset tar shards", find, read, "inspector.corpus.decode.containers.stored"
)
