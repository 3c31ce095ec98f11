"""Multichannel time series: text files and arrays, each of one series or of many."""

from __future__ import annotations

import json
import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import polars as pl

from ....collate.notices import Fix
from ....wording import join_names
from ...context import Scan
from ...decode import series
from ...decode.series import text as text_series
from ...decode.series.channels import ROLES, Choice, rises
from ...manifests.columns import find_column
from ...manifests.tables import tables_naming
from ...naming import read_names
from ...problems import CHOOSE_CHANNELS, CorpusError, Unreadable
from ...reader import Location
from ...storage.encoding import guess_notice
from ..base import Layout, Rows
from ..shards.rows import MAX_FIELDS, other_columns
from .alignment import Form, align
from .arrays import measure_arrays
from .labels import label_lists
from .long import part_into_series

_SUFFIXES = (".txt", ".csv", ".tsv", ".dat", ".data", ".asc", ".npy")
_PROSE = re.compile(
    r"(?i)(?:^|/)(?:[^/]*read[-_ ]?me[^/]*|(?:licen[cs]e|copying|notice|citation|changelog"
    r"|requirements)(?:\.\w+)?)$"
)
_LOOKED_AT = 24
_STEPS_FOR_A_CLOCK = 20  # a sensor seldom rises so often, in file after file
_as_json = lru_cache(maxsize=64)(json.dumps)
_SCHEMA = {
    **dict.fromkeys(("frames", "line"), pl.Int64),
    **dict.fromkeys(("form", "others", *ROLES, "guess", "kind", "message"), pl.String),
    "ids_repeat": pl.Boolean,
}


def find(scan: Scan) -> list[str]:
    chosen = scan.options.layout or scan.options.series_columns or scan.options.series_channels
    packed = (".npz", ".mat") if chosen or not scan.audio.height else ()  # or else features of it
    files = scan.files if scan.is_file and chosen else scan.with_suffix(*_SUFFIXES, *packed)
    if not files and not scan.audio.height:
        files = scan.files if chosen else scan.matching(r"[^./]+(?:\.\d+)?")
    elif chosen:
        files = files or scan.files
    elif 2 * scan.audio.height >= len(files):
        return []
    files = [file for file in files if not _PROSE.search(file)]
    if scan.options.layout:
        return files
    sample = files[:: max(1, len(files) // _LOOKED_AT)]
    return files if any(series.resembles(scan.absolute(file)) for file in sample) else []


def read(scan: Scan, files: list[str]) -> Rows:
    lists = [] if scan.is_file else tables_naming(scan, files)
    files = [file for file in files if file not in lists]
    options = scan.options
    roles = tuple(pair for pair in options.column_map.items() if pair[0] in (*ROLES, "id"))
    wanted = tuple(options.series_channels or ())
    choice = Choice(wanted, options.series_columns, roles, options.text_encoding)
    labels = label_lists(files)
    arrays = [file for file in files if series.is_array(file)]
    if scan.is_file and arrays and (twin := re.sub("(?i)^x(?![a-z])", "y", arrays[0])) != arrays[0]:
        arrays += filter(None, [scan.beside("", twin)])
    labels = [file for file in labels if not series.is_array(file)]
    texts = [file for file in files if not series.is_array(file) and file not in labels]
    tables = [_measure_texts(scan, texts, choice), measure_arrays(scan, arrays, labels, choice)]
    table = pl.concat([t for t in tables if t.width], how="diagonal_relaxed")
    if "at_row" not in table.columns:
        scan.set_aside += labels
    if labels and not arrays and "part" not in table.columns and len(texts) <= len(labels):
        said = f"{labels[-1]} has labels, but each file beside it was read as one series."
        scan.note(f"{said} If each row is a series, save the rows as X.npy.", "unused")
    if "part" in table.columns or arrays:
        table = table.sort("path", maintain_order=True)
    clips, forms, names = _align_channels(scan, table)
    rows = clips.select(
        "frames",
        "channels",
        "^(?:part|at_.*|extra:.*)$",
        path=scan.prefix + pl.col("path"),
        sample_rate=pl.lit(float(options.series_rate or 1)),
        at_encoding=pl.lit(options.text_encoding, pl.String),
    )
    rows = rows.select(
        c for c in rows if c.count() or c.name in ("at_columns", "at_encoding", "path")
    )
    if not clips.height:
        return Rows(rows)
    if clips.height == 1 == forms[0][1] and not arrays:
        scan.note("This was read as one series. If it lists durations, add the header `duration`.")
    for file, guess in clips.drop_nulls("guess").select("path", "guess").head(1).iter_rows():
        scan.add_notice(guess_notice(file, guess))
    note_rate(scan)
    if not (wanted or options.series_columns) and not any(form[0] for form in forms):
        _note_clocks(scan, rows)
    rows = rows.hstack(read_names(clips["path"]))
    rows = rows.with_columns(
        pl.col("split").fill_null(
            clips["named_split"] if "named_split" in clips.columns else pl.lit(None)
        )
    )
    found = _with_other_columns(scan, rows, clips, forms)
    own = {role: clips[f"own_{role}"] for role in ROLES if f"own_{role}" in clips.columns}
    rows = found.table.with_columns(
        **{role: values.fill_null(found.table[role]) for role, values in own.items()}
    )
    return replace(found, table=rows, channel_names=names)


def _measure_texts(scan: Scan, files: list[str], choice: Choice) -> pl.DataFrame:
    """A row of `_SCHEMA` and a `path` for each file, or for each series of a long table."""
    measure = partial(_measure, choice=choice)
    table = scan.measure_files(f"series {choice}", files, measure, _SCHEMA, "Counting steps")
    table = table.with_columns(path=pl.Series(files, dtype=pl.String))
    # In a few files, the first column may be ids that nothing names.
    few = len(files) <= _LOOKED_AT and "id" not in scan.options.column_map
    tried = table.drop_nulls("form").filter(pl.col("ids_repeat") | few)["path", "ids_repeat"].rows()
    long = {
        f: found
        for f, ids in tried
        if (found := part_into_series(scan, f, choice, ids)) is not None
    }
    if not long:
        return table
    # Beside long tables, a file may say something of their series, and is then none itself.
    is_long = pl.col("path").is_in(list(long))
    width = pl.col("form").str.json_path_match("$[1]").cast(pl.Int64)
    narrow = ~is_long & (width < width.filter(is_long).min() - 1).fill_null(True)
    beside = table.filter(narrow | _describes(long))["path"].to_list()
    if len(beside) <= 2 * len(long):
        scan.set_aside += beside
        table = table.filter(~pl.col("path").is_in(beside))
        long = {file: found for file, found in long.items() if file not in beside}
    parts = [found for found in long.values() if found.height]
    scan.id_column = parts[0]["key"][0] if parts else None
    whole = table.filter(~pl.col("path").is_in([found["path"][0] for found in parts]))
    return pl.concat([whole, *parts], how="diagonal_relaxed")


def _describes(long: dict[str, pl.DataFrame]) -> pl.Expr:
    """Whether a file has the ids that part the longest table, without being parted by them."""
    keys = {file: found["key"][0] for file, found in long.items() if found.height}
    if not keys:
        return pl.lit(False)
    key = keys[max(keys, key=lambda file: long[file]["frames"].sum())]
    has_key = pl.col("form").str.contains(json.dumps(key), literal=True)
    is_constant = pl.col("others").fill_null("").str.contains(json.dumps(key), literal=True)
    alike = pl.col("path").is_in([file for file, own in keys.items() if key in own])
    return (has_key & ~is_constant & ~alike).fill_null(False)


def note_rate(scan: Scan) -> None:
    if scan.options.series_rate is None:
        fix = Fix("Give the steps in a second", "series_rate")
        scan.note("With no rate, one step counts as one second.", fix=fix)


def _align_channels(
    scan: Scan, table: pl.DataFrame
) -> tuple[pl.DataFrame, list[Any], tuple[str, ...]]:
    """The usable files with `channels` and `at_columns`, their forms, and the channels' names."""
    counts = dict(table.drop_nulls("form").group_by("form", maintain_order=True).len().iter_rows())
    parsed = {text: json.loads(text) for text in counts}
    forms = {text: Form(tuple(f[0]), f[1], tuple(f[2])) for text, f in parsed.items()}
    totals: Counter[Form] = Counter()
    for text, form in forms.items():
        totals[form] += counts[text]
    fits, known = align(scan, totals), []
    for text, form in forms.items():
        places, kind, message = fits[form]
        columns = (
            None if places in (None, (*range(form.width),)) else ",".join(map(str, places or ()))
        )
        known.append((text, places and len(places), columns, kind, message))
    schema = {"form": str, "channels": int, "at_columns": str, "misfit": str, "why": str}
    fitted = pl.DataFrame(known, schema=schema, orient="row")
    table = table.join(fitted, on="form", how="left", maintain_order="left")
    usable = pl.col("channels").is_not_null()
    id_ = pl.when(usable).then(pl.concat_str("path", "^part$", separator="#", ignore_nulls=True))
    scan.add_problems(table.drop_nulls("kind").select("path", "kind", "message", id=id_))
    where = pl.when(pl.col("line") > 0).then(pl.format("Line {} ", "line")).otherwise(pl.lit("It "))
    why = pl.when(usable).then("why").otherwise(where + pl.col("why"))
    scan.add_problems(table.drop_nulls("misfit").select("path", kind="misfit", message=why, id=id_))
    usual = next(
        (form for form, _ in totals.most_common() if form.names and fits[form].places), None
    )
    names = tuple(usual.names[place] for place in fits[usual].places or ()) if usual else ()
    return (
        table.filter(usable),
        [parsed[t] for t, form in forms.items() if fits[form].places],
        names,
    )


def _with_other_columns(
    scan: Scan, rows: pl.DataFrame, clips: pl.DataFrame, forms: list[Any]
) -> Rows:
    """With what the columns that are no channels say, and a notice that names them."""
    kinds = {name: kind for *_, others in forms for name, kind in others}
    columns = tuple(dict.fromkeys([*(name for form in forms for name in form[0] if name), *kinds]))
    roles = {role: name for name, role in reversed(kinds.items()) if role in ROLES}
    for role, name in list(roles.items()):
        # A column that varies within most files describes their steps, and not the files.
        if 2 * clips[role].count() < clips.height:
            whole = role == "speaker" and "part" not in clips.columns
            fix = (
                Fix("If it parts them into series, say so", "columns", f"id={name}")
                if whole
                else None
            )
            scan.note(
                f"The column {name} varies within series, so it gives no {role}.", "unused", fix
            )
            del roles[role]
            continue
        rows = rows.with_columns(clips[role])
        if lacking := clips[role].null_count():
            text = (
                f"In {lacking:,} of the series, {name} varies or is absent, so they have no {role}."
            )
            scan.note(text, "unused")
    left = [name for name in kinds if name not in roles.values()]
    if (key := find_column(scan.id_column or "", left)) is not None:
        roles["id"] = key
    if (unread := [name for name in left if name != key]) and not scan.options.series_channels:
        text = f"These columns are not read as channels: {join_names(unread)}."
        harmless = all(kinds[name] in ("time", "index", "id") for name in left)
        scan.note(text, "note" if harmless else "unused", CHOOSE_CHANNELS)
    others = other_columns(clips["others"], left[:MAX_FIELDS])
    return Rows(rows.with_columns(*others), columns, roles)


def _note_clocks(scan: Scan, rows: pl.DataFrame) -> None:
    """Without a header, only its values can show that a column is time."""
    rising = set(range(rows["channels"][0]))
    long = rows.filter(pl.col("frames") >= _STEPS_FOR_A_CLOCK).head(3)
    for row in long.iter_rows(named=True):
        at = {name[3:]: value for name, value in row.items() if name.startswith("at_")}
        clip = Location(row["path"], 0, 1, row["channels"], at)
        try:
            steps = series.read(clip, 0, 10 * _STEPS_FOR_A_CLOCK)
        except (CorpusError, OSError):
            return
        # Float32 is too coarse for a clock that counts from 1970, which then seems to stand still.
        rising &= {c for c in rising if rises(steps[:, c].tolist()) or steps[:, c].min() > 1e9}
    if long.height and 0 < len(rising) < rows["channels"][0]:
        text = f"Channel {min(rising) + 1} looks like a time or a step's number, but is kept."
        scan.note(text, "guess", CHOOSE_CHANNELS)


def _measure(path: str, choice: Choice) -> tuple[Any, ...]:
    """A row of `_SCHEMA`. Its `form` is JSON: the header, width, channels and other columns."""
    nothing = (None,) * (len(_SCHEMA) - 3)
    try:
        size = text_series.measure(path, choice)
    except Unreadable as error:
        return *nothing, error.kind, error.reason, False
    except OSError as error:
        return *nothing, "unreadable", f"The file can't be read: {error.strerror}.", False
    values = {size.name_of(place): value for place, _, value in size.others if value}
    roles = [next((v or None for _, kind, v in size.others if kind == r), None) for r in ROLES]
    said, form = json.dumps(values) if values else None, _as_json(size.form)
    return size.steps, size.line, form, said, *roles, size.guess, None, None, size.ids_repeat


LAYOUT = Layout(
    "series", "Multichannel time series", find, read, series.__name__, is_series=True, fallback=True
)
