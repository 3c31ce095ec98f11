"""Any CSV, TSV or JSON table with a column of paths, of durations, or both."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

import polars as pl

from ..context import Scan
from ..manifests.columns import is_audio_name, role_of
from ..manifests.locating import locate
from ..manifests.rows import read_tables, without_skipped
from ..manifests.sniff import TableFormat
from ..manifests.tables import are_clips, format_of, tables
from ..naming import is_list_of_rejects, read_names
from ..splits import split_in_name, splits_of
from . import transcripts
from .base import Layout, Rows

_MOST_NUMERIC_TABLES = 3  # one manifest each for train, dev and test


def find(scan: Scan) -> list[str]:
    """The tables that name audio files; failing those, any with ids or durations."""
    if re.search(r"\{id[:}]", scan.options.pattern or "") and not scan.is_file:
        return tables(scan, lambda _, form: names_audio(form))  # The others are joined by that id.
    named = tables(scan, lambda _, form: names_audio(form) or _is_keyed_by_hand(scan, form))
    if named and scan.is_file:
        return named
    # LibriTTS has its text both ways, and the files beside the audio say it better.
    beside = not (scan.options.layout or scan.options.columns) and transcripts.find(scan)
    keyed = [] if beside else tables(scan, lambda file, form: _has_ids(scan, file, form))
    if found := sorted({*named, *keyed}):
        taken = set(found)
        return found + tables(scan, lambda f, s: f not in taken and _is_empty_twin(scan, s, found))
    found = [] if beside else tables(scan, lambda _, form: _may_list_clips(form, scan.is_file))
    if scan.options.layout or scan.options.columns or not _are_series(scan, found):
        return found
    return []


def read_listed(scan: Scan, files: list[str], homes: Sequence[str] = ()) -> Rows:
    """The rows of some tables, with their files found. `homes` are the usual audio folders."""
    splits = dict(zip(files, splits_of(files), strict=True))
    table = read_tables(scan, files, splits.get, skipping=False)
    rows = without_skipped(scan, locate(scan, table.rows, homes))
    if "path" not in rows.columns or not rows["path"].count():
        return Rows(rows, table.columns, table.roles)
    rows = _without_strangers(scan, rows)
    wordless = not {"text", "offset"} & {*rows.columns, *scan.options.column_map}
    if wordless and transcripts.find(scan):
        rows = transcripts.with_transcripts(scan, rows)
    if scan.options.columns:
        unsaid = []
    elif table.roles.keys() <= {"path", "split", "duration", "frames", "sample_rate"}:
        unsaid = ["speaker", "label"]  # Such a list says no more than the names do.
    else:
        unsaid = ["speaker"]
    if unsaid := [name for name in unsaid if name not in rows.columns or not rows[name].count()]:
        inside = pl.col("path").str.starts_with(scan.prefix)
        below = rows.select(pl.when(inside).then(pl.col("path").str.strip_prefix(scan.prefix)))
        rows = rows.with_columns(read_names(below["path"].fill_null("")).select(unsaid))
    return Rows(rows, table.columns, table.roles)


def _without_strangers(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Without the tables that list nothing here and are unlike those that do, or list rejects.

    A split's manifest stays, and its rows are reported as missing.
    """
    counts = rows.group_by("origin", maintain_order=True).agg(pl.col("path").count(), pl.len())
    forms = {file: form for file in counts["origin"] if (form := format_of(scan, file))}
    listing = [file for file, found, _ in counts.rows() if found]
    kinds = {forms[file].columns for file in listing}
    strangers = []
    for file, _, count in counts.rows():
        role = role_of(forms[file].roles.get("path", ""))
        of_split = role is not None and split_in_name(posixpath.basename(file))
        rejects = is_list_of_rejects(file) and not all(map(is_list_of_rejects, listing))
        if rejects or (forms[file].columns not in kinds and not of_split):
            strangers.append(file)
            scan.pass_over(file, count)
    return rows.filter(~pl.col("origin").is_in(strangers)) if strangers else rows


def _has_ids(scan: Scan, file: str, form: TableFormat) -> bool:
    """Whether the table describes the audio here, by names that lack an extension."""
    telling = form.roles.keys() - {"path", "id"} or split_in_name(posixpath.basename(file))
    return bool(telling) and are_clips(scan, form.keys)


def _is_keyed_by_hand(scan: Scan, form: TableFormat) -> bool:
    """Whether the table has the column that the user named as the path or the id."""
    return any(role in form.roles and scan.options.column_map.get(role) for role in ("id", "path"))


def names_audio(form: TableFormat) -> bool:
    """Whether the table's path column holds names of audio files."""
    return "path" in form.roles and any(map(is_audio_name, form.keys))


def _is_empty_twin(scan: Scan, form: TableFormat, found: list[str]) -> bool:
    """A table with the same columns, whose first rows happen to name no audio."""
    first = format_of(scan, found[0])
    return first is not None and form.has_header and form.columns == first.columns


def _may_list_clips(form: TableFormat, named: bool) -> bool:
    roles = form.roles.keys()
    if form.kind == "json" and not named and "duration" not in roles:
        return False  # Settings and other stray documents.
    return bool(
        roles & {"path", "duration"}
        or roles >= {"offset", "end"}
        or roles >= {"frames", "sample_rate"}
        # Ids that repeat are those of a long table of series.
        or (
            "id" in roles
            and roles & {"text", "label", "speaker"}
            and 2 * len({*form.keys}) > len(form.keys)
        )
    )


def _are_series(scan: Scan, files: list[str]) -> bool:
    """Whether the tables are rather series, with a channel named like a duration or a range."""
    numeric = [(f, form) for f in files if (form := format_of(scan, f)) and form.is_all_numbers]
    odd = [f for f, s in numeric if not split_in_name(f) and not all(map(role_of, s.columns))]
    return len(numeric) > _MOST_NUMERIC_TABLES or len(odd) > 1


LAYOUT = Layout("table", "CSV, TSV or JSON table", find, read_listed, tentative=True)
