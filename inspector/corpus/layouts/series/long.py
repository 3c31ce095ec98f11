"""Long tables: many series in one text file, told apart by a column of ids."""

from __future__ import annotations

import json
import os
import re
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl

from ....collate.notices import Fix
from ...context import Scan
from ...decode.containers.shard_file import version_of
from ...decode.series import text
from ...decode.series.channels import ROLES, Choice, kind_of, plain, rises
from ...decode.series.size import SeriesSize
from ...problems import Unreadable
from ...splits import split_in_name

_COUNTER = r"(?:measurement|cycle|time ?step|reading|observation)s?(?: (?:no|nr|num|number))?"
_CLOCK = "time|date"
_LEAST_STEPS, _MOST_STEPS = 5, 100_000
"""With no word from the header or the user, only runs of such lengths suggest series."""


def part_into_series(scan: Scan, file: str, choice: Choice, has_ids: bool) -> pl.DataFrame | None:
    """A row for each series in a file; no rows if it may be several; None if it is one."""
    measure = partial(_series if has_ids else _first_column, choice=choice)
    try:
        table = scan.measure_shard(f"long {choice}", file, measure)
    except (Unreadable, OSError):
        return None
    if not table.height:
        return None
    column, count = table["key"][0], table["count"][0]
    if "part" not in table.columns:
        scan.other_columns.append(column)
        scan.note(
            f"{file} looks like {count:,} series, one for each {column}, but was read as one.",
            "guess",
            Fix("Part it", "columns", f"id={column}"),
            topic=has_ids and column,
            file=file,
        )
        return table.clear()
    by_time = ", in the order of their times" * table["sorted"][0]
    fix = None if "id" in dict(choice.roles) else Fix("Keep it whole", "columns", "id=")
    scan.note(
        f"{file} holds {count:,} series, one for each {column}{by_time}.",
        fix=fix,
        topic=column,
        file=file,
    )
    split = pl.lit(split_in_name(file.rpartition("/")[2]), pl.String)
    return table.drop("count", "sorted").with_columns(path=pl.lit(file), named_split=split)


def _first_column(path: str, choice: Choice) -> pl.DataFrame:
    """The `key` and `count` of a first column that looks like ids, though nothing names it so."""
    runs: list[str] = []
    steps = 0
    for where, (cells,) in text.locate_rows(path, choice.encoding, [0]):
        runs = [value for value, _ in groupby([*runs, *cells])]
        steps += len(where["line"])
        fewest, most = _LEAST_STEPS * (len(runs) - 1), _MOST_STEPS * len(runs)
        if len(set(runs)) < len(runs) or not fewest <= steps <= most:
            return pl.DataFrame()
    if len(runs) < 2 or _whole(pl.Series(runs)).str.contains(r"^-?\d+[.,]").any():
        return pl.DataFrame()
    size = text.measure(path, choice)
    name = (*size.names, "column_1")[0]
    is_known = 0 not in size.kept and kind_of(name) in ("time", "label", "split")
    if is_known or steps < _LEAST_STEPS * len(runs):
        return pl.DataFrame()
    return pl.DataFrame({"key": name, "count": len(runs)})


def _series(path: str, choice: Choice) -> pl.DataFrame:
    """The series; or one row with the `key` and `count` that would part the file; or none."""
    version, size = version_of(path, os.stat(path)), text.measure(path, choice)
    kinds = {place: kind for place, kind, _ in size.others if kind not in ("time", "index")}
    clock = next((p for p, name in enumerate(size.names) if kind_of(name) == "time"), None)
    rows = _row_table(path, choice.encoding, sorted({*kinds, *([] if clock is None else [clock])}))
    names = size.names or [f"column_{n + 1}" for n in range(size.width)]
    told = "id" in dict(choice.roles)
    ids = [place for place, kind in kinds.items() if kind == "id"]
    if not (key := ids if told else _key(rows, ids, kinds)):
        return pl.DataFrame()
    rows = rows.with_columns(part=pl.concat_str([_whole(rows[str(p)]) for p in key], separator="-"))
    count = rows["part"].n_unique()
    times = None if clock is None else _times(rows, str(clock))
    shared = times is not None and 4 * times.n_unique() <= 3 * rows.height
    if not (told or shared or rows["part"].rle().len() == count):
        return pl.DataFrame({"key": names[key[0]], "count": count})
    needs_sorting = False
    if times is not None and (shared or re.search(_CLOCK, plain(names[clock or 0]))):
        rows = rows.with_columns(time=times)
        later = rows.select((pl.col("time") > pl.col("time").shift()).over("part").mean()).item()
        if needs_sorting := (later or 0) < 0.9 and rows.height > count:
            rows = rows.sort("time")
    series = _ranges(rows, [str(place) for place in kinds])
    if not choice.channels:
        size = _without_counters(
            path, choice, size, series["at_ranges"][series["frames"].arg_max() or 0]
        )
    return _as_file_rows(series, size, kinds).with_columns(
        key=pl.lit(" and ".join(names[p] for p in key)),
        count=count,
        sorted=needs_sorting,
        at_version=version,
    )


def _row_table(path: str, encoding: str | None, places: list[int]) -> pl.DataFrame:
    """Each row's `block`, `line`, `start` and `end` in the file, and its cells at some places."""
    return pl.concat(
        pl.DataFrame(where).with_columns(
            *(pl.Series(str(p), c, pl.Categorical) for p, c in zip(places, cells, strict=True)),
            block=block,
        )
        for block, (where, cells) in enumerate(text.locate_rows(path, encoding, places))
    )


def _key(rows: pl.DataFrame, ids: list[int], kinds: dict[int, str]) -> list[int]:
    """The finest column of ids, and those that tell its repeats apart, as a subject does trials."""

    def distinct(places: list[int]) -> int:
        return rows.select(map(str, places)).n_unique()

    ids = [p for p in ids if 1 < distinct([p]) <= rows.height / 2 and (rows[str(p)] != "").all()]
    if not ids:
        return []
    key = [max(ids, key=lambda place: distinct([place]))]
    for place, kind in sorted(kinds.items(), key=lambda pair: pair[1] == "label"):
        runs = rows.select(pl.struct(map(str, key)).rle_id().max() + 1).item()
        comes_back = distinct(key) < runs <= rows.height / 2
        counts = place in ids or kind in ("speaker", "split") or (kind == "label" and comes_back)
        if counts and place not in key and distinct([*key, place]) > distinct(key):
            key.append(place)
    return sorted(key)


def _whole(ids: pl.Series) -> pl.Series:
    """`numpy.savetxt` writes the id 1 as 1.000e+00."""
    ids = ids.cast(pl.String)
    numbers = ids.cast(pl.Float64, strict=False)
    if (
        numbers.null_count()
        or not ids.str.contains(".", literal=True).all()
        or (numbers % 1 != 0).any()
    ):
        return ids
    return numbers.cast(pl.Int64, strict=False).cast(pl.String).fill_null(ids)


def _times(rows: pl.DataFrame, column: str) -> pl.Series | None:
    """A column of numbers or ISO dates, if no series has a value of it twice."""
    cells = rows[column].cast(pl.String)
    times = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if times.null_count() and not (times := cells).str.contains(r"^\d{4}-\d\d-\d\d").all():
        return None
    return times if rows.select("part", times).n_unique() == rows.height else None


def _ranges(rows: pl.DataFrame, others: list[str]) -> pl.DataFrame:
    """Each series' `frames`, `at_ranges` and constant columns, in the order of their first rows."""
    rows = rows.sort(pl.col("start").min().over("part"), maintain_order=True)
    apart = [
        pl.col("start") != pl.col("end").shift(),
        *(pl.col(c) != pl.col(c).shift() for c in ("part", "block")),
    ]
    runs = rows.group_by(
        run=pl.any_horizontal(apart).fill_null(True).cum_sum(), maintain_order=True
    ).agg(
        pl.first("part", "start", "line"), size=pl.last("end") - pl.first("start"), steps=pl.len()
    )
    edges = runs["part"].rle().struct.field("len").cum_sum().to_numpy()[:-1]
    table = runs.select("start", "size", "steps", "line").to_numpy()
    constant = (
        pl.when(pl.col(c).n_unique() == 1).then(pl.first(c).cast(pl.String)) for c in others
    )
    series = rows.group_by("part", maintain_order=True).agg(
        *constant, frames=pl.len().cast(pl.Int64)
    )
    return series.with_columns(at_ranges=pl.Series(map(text.pack_ranges, np.split(table, edges))))


def _without_counters(path: str, choice: Choice, size: SeriesSize, ranges: str) -> SeriesSize:
    """A clock starts again with each series, so the file's first rows may not have shown it."""
    first = next(text.window_of_ranges(path, ranges, 0, 200, size.kept, choice.encoding))
    clocks = [
        place
        for place, values in zip(size.kept, first.T.tolist(), strict=True)
        if _is_clock(size.names[place] if size.names else None, values)
    ]
    if not (kept := tuple(place for place in size.kept if place not in clocks)):
        return size
    return size._replace(kept=kept, others=(*size.others, *((p, "time", None) for p in clocks)))


def _is_clock(name: str | None, values: list[float]) -> bool:
    """With no header, only a column that numbers the steps from 0 or 1 is taken for one."""
    if name is None:
        counts = any(values == [*range(first, first + len(values))] for first in (0, 1))
        return counts and len(values) >= _LEAST_STEPS
    named_so = kind_of(name) == "time" or re.fullmatch(_COUNTER, plain(name))
    return bool(named_so and (rises(values) or re.search(_CLOCK, plain(name))))


def _as_file_rows(series: pl.DataFrame, size: SeriesSize, kinds: dict[int, str]) -> pl.DataFrame:
    """The series as `files._SCHEMA` has them."""
    values = {size.name_of(place): pl.col(str(place)).replace("", None) for place in kinds}
    roles = {kind: values[size.name_of(p)] for p, kind in reversed(kinds.items()) if kind in ROLES}
    return series.select(
        "part",
        "frames",
        "at_ranges",
        line=pl.lit(size.line, pl.Int64),
        form=pl.lit(json.dumps(size.form)),
        others=pl.struct(value.alias(name) for name, value in values.items()).struct.json_encode(),
        guess=pl.lit(size.guess, pl.String),
        **roles,
    )
