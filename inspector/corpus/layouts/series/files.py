"""Multichannel time series: one observation in each text or `.npy` file, one row for each step."""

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
from ...decode.series.channels import ROLES, rises
from ...manifests.tables import tables_naming
from ...naming import read_names
from ...problems import CHOOSE_CHANNELS, CorpusError, Unreadable
from ...reader import Location
from ...storage.encoding import guess_notice
from ..base import Layout, Rows
from ..shards.rows import MAX_FIELDS, other_columns
from .alignment import Form, align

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
}


def find(scan: Scan) -> list[str]:
    chosen = scan.options.layout or scan.options.series_columns or scan.options.series_channels
    files = scan.files if scan.is_file and chosen else scan.with_suffix(*_SUFFIXES)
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
    roles = tuple(pair for pair in options.column_map.items() if pair[0] in ROLES)
    wanted = tuple(options.series_channels or ())
    choice = series.Choice(wanted, options.series_columns, roles, options.text_encoding)
    measure = partial(_measure, choice=choice)
    table = scan.measure_files(f"series {choice}", files, measure, _SCHEMA, "Counting steps")
    clips, forms, names = _aligned(scan, table.with_columns(path=pl.Series(files, dtype=pl.String)))
    rows = clips.select(
        "frames",
        "channels",
        "at_columns",
        path=scan.prefix + pl.col("path"),
        sample_rate=pl.lit(float(options.series_rate or 1)),
        at_encoding=pl.lit(options.text_encoding, pl.String),
    )
    if not clips.height:
        return Rows(rows)
    if clips.height == 1 == forms[0][1]:
        scan.note("This was read as one series. If it lists durations, add the header `duration`.")
    for file, guess in clips.drop_nulls("guess").select("path", "guess").head(1).iter_rows():
        scan.add_notice(guess_notice(file, guess))
    note_rate(scan)
    if not (wanted or options.series_columns) and not any(form[0] for form in forms):
        _note_clocks(scan, rows)
    found = _with_other_columns(scan, rows.hstack(read_names(clips["path"])), clips, forms)
    return replace(found, channel_names=names)


def note_rate(scan: Scan) -> None:
    if scan.options.series_rate is None:
        fix = Fix("Give the steps in a second", "series_rate")
        scan.note("With no rate, one step counts as one second.", fix=fix)


def _aligned(scan: Scan, table: pl.DataFrame) -> tuple[pl.DataFrame, list[Any], tuple[str, ...]]:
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
    id_ = pl.when(usable).then("path")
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
            scan.note(f"The column {name} varies within files, so it gives no {role}.", "unused")
            del roles[role]
            continue
        rows = rows.with_columns(clips[role])
        if lacking := clips[role].null_count():
            text = (
                f"In {lacking:,} of the files, {name} varies or is absent, so they have no {role}."
            )
            scan.note(text, "unused")
    left = [name for name in kinds if name not in roles.values()]
    if left and not scan.options.series_channels:
        text = f"These columns are not read as channels: {join_names(left)}."
        harmless = all(kinds[name] in ("time", "id") for name in left)
        scan.note(text, "note" if harmless else "unused", CHOOSE_CHANNELS)
    others = other_columns(clips["others"], left[:MAX_FIELDS])
    return Rows(rows.with_columns(*others), columns, roles)


def _note_clocks(scan: Scan, rows: pl.DataFrame) -> None:
    """Without a header, only its values can show that a column is time."""
    rising = set(range(rows["channels"][0]))
    long = rows.filter(pl.col("frames") >= _STEPS_FOR_A_CLOCK).head(3)
    for path, channels, places, encoding in long[
        "path", "channels", "at_columns", "at_encoding"
    ].rows():
        clip = Location(path, 0, 1, channels, {"columns": places, "encoding": encoding})
        try:
            steps = series.read(clip, 0, 10 * _STEPS_FOR_A_CLOCK)
        except (CorpusError, OSError):
            return
        # Float32 is too coarse for a clock that counts from 1970, which then seems to stand still.
        rising &= {c for c in rising if rises(steps[:, c].tolist()) or steps[:, c].min() > 1e9}
    if long.height and 0 < len(rising) < rows["channels"][0]:
        text = f"Channel {min(rising) + 1} looks like a time or a step's number, but is kept."
        scan.note(text, "guess", CHOOSE_CHANNELS)


def _measure(path: str, choice: series.Choice) -> tuple[Any, ...]:
    """A row of `_SCHEMA`. Its `form` is JSON: the header, width, channels and other columns."""
    nothing = (None,) * (len(_SCHEMA) - 2)
    try:
        size = series.measure(path, choice)
    except Unreadable as error:
        return *nothing, error.kind, error.reason
    except OSError as error:
        return *nothing, "unreadable", f"The file can't be read: {error.strerror}."
    others = [
        ((size.names and size.names[place]) or f"column {place + 1}", kind, value)
        for place, kind, value in size.others
        if value != "" or (size.names and size.names[place])
    ]
    form = _as_json((size.names, size.width, size.kept, tuple(other[:2] for other in others)))
    values = {name: value for name, _, value in others if value}
    roles = [next((v or None for _, kind, v in others if kind == role), None) for role in ROLES]
    said = json.dumps(values) if values else None
    return size.steps, size.line, form, said, *roles, size.guess, *(size.damage or (None, None))


LAYOUT = Layout(
    "series", "Multichannel time series", find, read, series.__name__, is_series=True, fallback=True
)
