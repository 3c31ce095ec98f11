"""From the rows that a layout found to a corpus."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import polars as pl

from ...collate.notices import Fix
from ..context import Scan
from ..layouts.base import Layout, Rows
from ..leaks import shared_stretches
from ..manifests.columns import EXTRA, find_column
from ..manifests.locating import locate
from ..manifests.locating.fileset import map_in_slices
from ..manifests.tables import known_formats
from ..naming import composed, folder_of
from ..pattern import DESCRIBED
from ..predictions import prediction_column
from ..reader import AUDIO_DECODER, locator_columns
from ..splits import plain_split
from ..storage.index import Schema
from ..table import CLIP_SCHEMA, Corpus, exact_seconds, in_split
from . import refusal
from .described import with_joined, with_pattern
from .extras import extra_columns, note_unused
from .identity import root_of, with_ids, with_splits, with_training_split
from .leftovers import account_for_leftovers
from .measure import ROW_SCHEMA, claimed_lengths, true_lengths
from .sidecars import clip_names
from .twins import note_twins


def assemble(
    scan: Scan, layout: Layout, files: list[str], found: Rows, whole: Callable[[], Corpus]
) -> Corpus:
    """Name, join and measure the rows. `whole` opens every split. Raises `CorpusError`."""
    options, of_files = scan.options, layout.decoder == AUDIO_DECODER
    listed_by_manifest = "origin" in found.table.columns
    needed = ROW_SCHEMA if of_files else dict.fromkeys(("path", *DESCRIBED), pl.String)
    rows = _with_audio_root(scan, _with_all_columns(found.table, needed), layout)
    for paths in rows.select("^(?:path|target)$"):
        scan.folders.update(
            map_in_slices(paths.drop_nulls(), lambda path: folder_of(path).unique())
        )
    root = root_of(scan, rows["path"])
    rows = with_splits(scan, with_ids(scan, rows, root))
    stated = {"text", *found.column_roles}
    if listed_by_manifest and not found.column_roles:
        stated.update(DESCRIBED)
    rows, told = with_pattern(scan, rows, stated)
    before = set(known_formats(scan)) & scan.used
    rows = account_for_leftovers(scan, files, rows, of_files, stated | told)
    beside = [
        f
        for file, f in known_formats(scan).items()
        if f and file in scan.used and file not in before
    ]
    roles = {role: name for f in beside for role, name in f.roles.items()} | {**found.column_roles}
    rows, joined = with_joined(scan, rows, {*stated, *told, *roles})
    rows = with_training_split(scan, _spelled_alike(rows))
    offered = [found.manifest_columns, *(f.columns for f in beside), joined, scan.other_columns]
    columns = tuple(dict.fromkeys(name for names in offered for name in names))
    others = [name.removeprefix(EXTRA) for name in rows.columns if name.startswith(EXTRA)]
    _note_idle_options(scan, layout, (*columns, *others))
    told_prediction = options.column_map.get("prediction", "")
    if find_column(told_prediction, columns) and not prediction_column(others, options):
        text = f"The column {told_prediction} is empty or has another role, so it is no prediction."
        scan.note(text, "unused", Fix("Give that role to another column", "columns", "text=NAME"))
    id_rows = (
        rows.select("^(?:id|part|written|home)$")
        if of_files
        else rows.select("id", file_name=clip_names(rows))
    )
    stretches = shared_stretches(rows) if of_files and listed_by_manifest else None
    has_audio = rows["path"].count() > 0
    if options.split not in (None, "all") and rows.height:
        rows = in_split(rows, str(options.split), found.split_groups)
    lost = (
        of_files
        and rows.filter(pl.col("path").is_null(), pl.col("error").is_null())["written"].count()
    )
    if lost and (hint := refusal.packed_audio(scan)):
        scan.note(
            f"{lost:,} of the listed files were not found.{hint}", "unused" if has_audio else "note"
        )
    if rows.height and of_files:
        rows = true_lengths(scan, rows) if has_audio else claimed_lengths(scan, rows)
    elif rows.height:
        seconds = exact_seconds(rows["frames"], rows["sample_rate"])
        rows = rows.with_columns(seconds=seconds, has_audio=True)
    if not rows.height:
        raise refusal.no_clips(scan, layout.name, found.manifest_columns)
    schema = {**CLIP_SCHEMA, **({"sample_rate": pl.Float64} if layout.is_series else {})}
    locators = locator_columns(rows.columns)
    if of_files:
        locators = [name for name in locators if has_audio and rows[name].count()]
    clips = _with_all_columns(rows, schema).select(*schema, *locators)
    if scan.index.is_inside:
        clips = clips.with_columns(at_no_cache=True)
    extras = extra_columns(rows, options.column_map)
    if predicted := prediction_column([column.name for column in extras], options):
        roles["prediction"] = predicted
    note_unused(scan, clips, extras, of_files)
    if of_files and not listed_by_manifest:
        note_twins(scan, clips)
    return Corpus(
        path=Path(scan.path),
        root=Path(root),
        layout=layout.name,
        clips=clips.hstack(extras),
        options=options,
        is_series=layout.is_series,
        causes=scan.causes(root),
        notices=scan.notices,
        skipped=dict(scan.skipped),
        split_chosen=options.split is not None,
        manifest_columns=columns,
        column_roles=roles,
        decoder=layout.decoder,
        split_groups=dict(found.split_groups),
        extra_columns=tuple(column.name for column in extras),
        id_rows=id_rows,
        stretches=stretches,
        channel_names=found.channel_names,
        class_names=found.class_names,
        sources=scan.sources(),
        folders=tuple(sorted(scan.folders)),
        parent=None if options.split in (None, "all") else whole,
    )


def _note_idle_options(scan: Scan, layout: Layout, columns: tuple[str, ...]) -> None:
    """Name the options that played no part."""
    options = scan.options
    absent = [
        name for name in options.column_map.values() if name and not find_column(name, columns)
    ]
    idle = {
        "columns": absent,
        "series_columns": options.series_columns and layout.name != "series",
        "series_channels": options.series_channels and layout.name not in ("series", "ucr", "uea"),
        "series_time_axis": options.series_time_axis and layout.name != "series",
        "series_rate": options.series_rate and layout.decoder == AUDIO_DECODER,
    }
    for option in (option for option, unused in idle.items() if unused):
        what = f"The column {absent[0]}" if option == "columns" else "An option for series"
        text = f"{what} was not used, since the layout {layout.name} has no such thing."
        scan.note(text, "unused", Fix("Choose another layout, or remove what was given", option))


def _with_audio_root(scan: Scan, rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Look in the audio root for a layout that has not, or say that it played no part."""
    if scan.options.audio_root is None or "home" in rows.columns or layout.decoder != AUDIO_DECODER:
        return rows
    if not rows["written"].count():
        scan.note("The audio root was not used, since no manifest here lists paths.", "unused")
        return rows
    asked = rows.select("split", "written", origin=pl.lit("-", pl.Categorical))
    return rows.with_columns(pl.col("path").fill_null(locate(scan, asked)["path"]))


def _spelled_alike(rows: pl.DataFrame) -> pl.DataFrame:
    """`Train` as `train`, and accents in one form, so that no split or class is silently two."""
    plain = {name: composed(pl.col(name)) for name in ("label", "speaker")}
    plain["split"] = plain_split(pl.col("split"))
    for name, spelling in plain.items():
        values = rows[name].unique().to_frame()
        if not values.equals(values.select(spelling.alias(name))):
            rows = rows.with_columns(spelling.alias(name))
    return rows


def _with_all_columns(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """The table with every column of the schema, null where it had none."""
    return rows.with_columns(
        (pl.col(name) if name in rows.columns else pl.lit(None)).cast(kind).alias(name)
        for name, kind in schema.items()
    )
