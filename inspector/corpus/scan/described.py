"""What the user says of the clips: a pattern for their names, and a table to join."""

from __future__ import annotations

import os
from collections.abc import Collection

import polars as pl

from ...collate.notices import Fix
from ...wording import counted, join_with_and
from ..context import Scan
from ..manifests.columns import EXTRA, find_column, holds_predictions, role_of, unit_of
from ..manifests.numbers import parse_numbers
from ..manifests.rows import Cells, describe_columns, read_cells
from ..manifests.text import BadManifest
from ..pattern import DESCRIBED, match_names, name_endings
from ..problems import CorpusError
from .extras import stays_text
from .sidecars import clip_names, pair_with_clips

_NO_VALUE = r"(?i)^(?:|nan|n/?a|#n/a|#div/0!|#value!|null|none)$"
_NUMBER = r"^[-+]?(?:\d+\.?\d*|inf)(?:[eE][-+]?\d+)?$"
_NAME_THE_KEY = Fix("Name its column of ids or file names", "columns", "id=NAME")


def with_pattern(
    scan: Scan, rows: pl.DataFrame, stated: Collection[str]
) -> tuple[pl.DataFrame, set[str]]:
    """The rows with the pattern's fields, and the roles among those. Raises `CorpusError`.

    A file that doesn't match keeps what a manifest `stated`, but not what was guessed.
    """
    if (pattern := scan.options.pattern) is None or not rows.height:
        return rows, set()
    names = name_endings(pattern, clip_names(rows))
    distinct = names.unique(maintain_order=True)
    fields = match_names(pattern, distinct)
    if not fields.width:
        text = f"The pattern {pattern} matches no file. One is called {names[0]}."
        raise CorpusError(text, Fix("Match a whole name, its ending included,", "pattern"))
    if len(missed := distinct.filter(fields.to_series().is_null())):
        scan.note(
            f"The pattern does not match {counted(len(missed), 'name')}, such as {missed[0]}, so "
            f"it gives those clips no {join_with_and(fields.columns)}.",
            "unused",
            Fix("Change it", "pattern"),
        )
    fields = fields[names.replace_strict(distinct, pl.int_range(len(distinct), eager=True))]
    told = {name for name in fields.columns if name in DESCRIBED}
    for role in {"label", "speaker"} - told - set(stated):
        # `ann_take_1.wav` was guessed to have the label ann, who turns out to be the speaker.
        if any((same := rows[role] == fields[other]).any() and same.all() for other in told):
            rows = rows.with_columns(pl.lit(None, pl.String).alias(role))
    for field in fields:
        name = field.name if field.name in told else EXTRA + field.name
        kept = name in rows.columns and (name in stated or name not in told)
        rows = rows.with_columns(
            (field.fill_null(rows[name].cast(pl.String)) if kept else field).alias(name)
        )
    return rows, told


def with_joined(
    scan: Scan, rows: pl.DataFrame, stated: Collection[str]
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The rows with the columns of the table to join, and its columns. Raises `CorpusError`.

    It replaces what was guessed, but what a manifest `stated` only where the user mapped that role:
    a model's predictions must not become the labels.
    """
    if (file := scan.options.join) is None or not rows.height:
        return rows, ()
    try:
        table = read_cells(scan, file)
    except BadManifest as error:
        raise CorpusError(f"{file} can't be joined. {error}") from None
    cells, name = table.cells, os.path.basename(file)
    if (bad := cells.drop_nulls("_error")).height:
        raise CorpusError(f"{file}, row {bad['_row'][0]}: {bad['_error'][0]}")
    keys, pairs = _best_pairs(scan, table, rows)
    if not pairs.height:
        text = f"No row of {file} names a clip here, such as {rows['id'][0]}."
        text += f" {describe_columns(table.columns)}"
        raise CorpusError(text, _NAME_THE_KEY, columns=table.columns)
    joined, lost = pairs["_clip"].n_unique(), cells.height - pairs["_line"].n_unique()
    text = f"{name} was joined by {join_with_and(keys)} to {joined:,} of {rows.height:,} clips."
    scan.note(text + f" {lost:,} of its rows name no clip here, or several." * bool(lost))
    role_named = {column: role for role, column in table.roles.items() if role in DESCRIBED}
    blank_is_empty = table.form.kind == "delimited" and not file.lower().endswith(".parquet")
    for column in (c[1:] for c in cells.columns if c[0] == "=" and c[1:] not in keys):
        role, values = role_named.get(column), cells[f"={column}"]
        if holds_predictions(column, scan.options.column_map):
            role, values = None, values.fill_null("") if blank_is_empty else values
        if not role and not stays_text(column, scan.options.column_map):
            values = _as_numbers(values, table)
        # A recording's transcript is not that of each of its segments.
        own = pairs.filter(~pl.col("_shared")) if role == "text" else pairs
        said = own.select("_clip", new=values.gather(own["_line"])).drop_nulls()
        if not (first := said.unique("_clip", keep="first")).height:
            continue
        if first.height < said.n_unique():
            scan.note(f"{name} gives some clips several of {column}. The first was used.", "guess")
        new = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
        new.scatter(first["_clip"], first["new"])
        rows = _merged(scan, rows, new.alias(column), role, stated)
    return rows, table.columns


def _merged(
    scan: Scan, rows: pl.DataFrame, new: pl.Series, role: str | None, stated: Collection[str]
) -> pl.DataFrame:
    """With one column of the joined table, under another name where the clips' own must stay."""
    target = role or EXTRA + new.name
    old = rows[target].cast(pl.String) if target in rows.columns else new
    if not (count := int((old != new).sum())):
        return rows.with_columns(new.fill_null(old).alias(target))
    text = f"The joined table gives {counted(count, 'clip')} another {role or new.name}"
    if role and (role not in stated or scan.options.column_map.get(role)):
        fix = Fix("Keep theirs instead", "columns", f"{role}=")
        told = role in scan.options.column_map
        scan.note(f"{text}, which was used.", "note" if told else "guess", None if told else fix)
        return rows.with_columns(new.fill_null(old).alias(role))
    use = Fix(f"Make it the {role}", "columns", f"{role}={new.name}") if role else None
    scan.note(
        f"{text}, which is in the column joined_{new.name}.", "unused" if role else "note", use
    )
    return rows.with_columns(new.alias(f"{EXTRA}joined_{new.name}"))


def _best_pairs(scan: Scan, table: Cells, rows: pl.DataFrame) -> tuple[list[str], pl.DataFrame]:
    """The columns that name the most clips, and each `_line` of the table with its `_clip`."""
    told = scan.options.column_map
    by_hand = [find_column(told.get(role, ""), table.columns) for role in ("id", "path")]
    ids = [c for c in table.columns if (role_of(c) or ("",))[0] == "id" or c == scan.id_column]
    likely = [*filter(None, [table.roles.get("path")]), *ids]  # An id may be a mere row number.
    keys = [c for c in by_hand if c] or likely or table.columns[:1]
    clips = rows.with_columns(_name=clip_names(rows)).with_row_index("_clip")
    found = [_pairs_by(scan, table, key, clips) for key in dict.fromkeys(keys)]
    return max(found, key=lambda each: (each[1]["_line"].n_unique(), -each[1].height))


def _pairs_by(
    scan: Scan, table: Cells, key: str, clips: pl.DataFrame
) -> tuple[list[str], pl.DataFrame]:
    written = table.cells.get_column(f"={key}", default=pl.Series([None], dtype=pl.String))
    said = table.cells.select(
        pl.int_range(pl.len(), dtype=pl.UInt32).alias("_line"), written=written
    )
    # A file's only segment has its part added to its id later.
    ids = [pl.col("id"), *[pl.concat_str("id", "part", separator="#")] * ("part" in clips.columns)]
    known = pl.concat(clips.select("_clip", written=id_) for id_ in ids)
    exact = said.join(known, on="written").select("_line", "_clip", _shared=False)
    said = said.join(exact, on="_line", how="anti").with_columns(
        home=pl.lit(os.path.dirname(str(scan.options.join)).replace(os.sep, "/") + "/"),
        split=pl.lit(None, pl.String),
        own_split=False,
    )
    start = table.roles.get("offset")
    if start is None or "offset" not in clips.columns or not clips["offset"].count():
        return [key], pl.concat([exact, pair_with_clips(scan, said, clips, {key})]).sort("_line")
    # Segments are known by their file and their start.
    files = clips.unique("_name").select("_clip", "_name", "split", "^written$")
    starts = parse_numbers(table.cells[f"={start}"], unit_of(start)).fill_null(0).round(3)
    pairs = pair_with_clips(scan, said, files, set())
    pairs = pairs.select(
        "_line", _name=clips["_name"].gather(pairs["_clip"]), offset=starts.gather(pairs["_line"])
    )
    segments = clips.select("_clip", "_name", pl.col("offset").fill_null(0).round(3))
    pairs = pairs.join(segments, on=["_name", "offset"]).select("_line", "_clip", _shared=False)
    return [key, start] if pairs.height else [key], pl.concat([exact, pairs]).sort("_line")


def _as_numbers(cells: pl.Series, table: Cells) -> pl.Series:
    """Among scores, `nan` is no value and `0,5` is a half. Other columns stay as they are."""
    values = cells.set(cells.str.contains(_NO_VALUE).fill_null(False), None)
    if table.form.separator in (";", "\t"):
        values = values.str.replace(r"^(-?\d+),(\d+(?:[eE][-+]?\d+)?)$", "${1}.${2}")
    return values if values.count() and values.str.contains(_NUMBER).all() else cells
