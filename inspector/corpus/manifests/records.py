"""JSON manifests: one object a line, or one document that holds them all."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import polars as pl

from ..context import Scan
from .columns import role_of
from .sniff import MAX_COLUMNS, TableFormat, json_cell
from .text import BadManifest, guess_reporter, line_blocks, read_text

MAX_DOCUMENT_BYTES = 512 << 20  # parsed whole, this takes several GB
BATCH = 20_000  # rows that are Python objects at once

_SHALLOW = 100
"""A line with more brackets than this is left to Python's parser, which limits its nesting."""

Record = tuple[int, dict[str, Any] | str]
"""A line's number (an item's, in one document), and its object or why it has none."""


def records(scan: Scan, file: str, form: TableFormat) -> Iterator[Record]:
    """Every object in a file. Raises `BadManifest`."""
    if form.kind == "json":
        yield from _document(scan, file)
        return
    for block in line_blocks(scan, file):
        yield from _parsed(_filled(scan, block))


def json_blocks(
    scan: Scan, file: str, form: TableFormat, wanted: Callable[[str], bool]
) -> Iterator[pl.DataFrame]:
    """The table in blocks: `_row`, `_error` (why the row is unusable), and the wanted keys."""
    if form.kind == "json":
        items = _document(scan, file)
        while batch := list(islice(items, BATCH)):
            yield _tabulate(batch, wanted)
        return
    for block in line_blocks(scan, file):
        lines = _filled(scan, block)
        table = _tabulate_quickly(lines, wanted)
        yield _tabulate(list(_parsed(lines)), wanted) if table is None else table


def _filled(scan: Scan, block: pl.DataFrame) -> pl.DataFrame:
    lines = block.with_columns(pl.col("line").str.strip_chars()).filter(pl.col("line") != "")
    data = lines.filter(~pl.col("line").str.contains("^(?:#|//|```)"))
    scan.skip("comment lines", lines.height - data.height)
    return data


def _parsed(lines: pl.DataFrame) -> Iterator[Record]:
    for row, line in lines.iter_rows():
        try:
            yield row, _object(json.loads(line.removesuffix(","), strict=False))
        except ValueError as error:
            yield row, f"it is not valid JSON ({getattr(error, 'msg', error)})."
        except RecursionError:
            yield row, "it is nested too deeply."


def _object(value: Any) -> dict[str, Any] | str:
    return value if isinstance(value, dict) else "it is not a JSON object."


def _document(scan: Scan, file: str) -> Iterator[Record]:
    text = read_text(scan, file, MAX_DOCUMENT_BYTES, guess_reporter(scan, file))
    decoder, space = json.JSONDecoder(strict=False), re.compile(r"[\s,]*|$")
    values, place = [], 0
    try:
        while (gap := space.match(text, place)) and gap.end() < len(text):
            value, place = decoder.raw_decode(text, gap.end())
            values.append(value)
    except ValueError as error:
        raise BadManifest(f"The file is not valid JSON: {error}.") from None
    except RecursionError:
        raise BadManifest("The JSON is nested too deeply.") from None
    items = _items(values[0]) if len(values) == 1 else values
    return ((row, _object(item)) for row, item in enumerate(items, 1))


def _items(document: Any) -> list[Any]:
    """The rows of a list, of an object keyed by id, or of the one list inside an object."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if all(isinstance(value, dict) for value in document.values()):
        return [{"id": key, **value} for key, value in document.items()]
    lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return lists[0] if len(lists) == 1 and "id" not in document else [document]


def _tabulate(batch: Sequence[Record], wanted: Callable[[str], bool]) -> pl.DataFrame:
    objects = [item if isinstance(item, dict) else {} for _, item in batch]
    keys = filter(wanted, dict.fromkeys(key for item in objects for key in item))
    columns = {"_error": [item if isinstance(item, str) else None for _, item in batch]}
    for key in islice(keys, MAX_COLUMNS):
        columns[f"={key}"] = [json_cell(item.get(key)) for item in objects]
    table = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return table.with_columns(_row=pl.Series([row for row, _ in batch], dtype=pl.UInt32))


def _tabulate_quickly(lines: pl.DataFrame, wanted: Callable[[str], bool]) -> pl.DataFrame | None:
    """Polars' reading of flat, valid lines; None if they need a closer look."""
    text = lines["line"]
    if not len(text) or not (text.str.starts_with("{") & text.str.ends_with("}")).all():
        return None
    if (text.str.count_matches(r"[\[{]") > _SHALLOW).any():
        return None
    buffer = io.BytesIO(text.str.join("\n").cast(pl.Binary).item())
    try:
        found = pl.scan_ndjson(buffer, infer_schema_length=None).collect_schema()
        kept = {key: kind for key, kind in found.items() if wanted(key)}
        nested = [key for key, kind in kept.items() if kind.is_nested()]
        flat = {key: pl.String for key in kept if key not in nested}
        if (
            not flat
            or len(kept) > MAX_COLUMNS
            or any(role_of(k) or not k.isidentifier() for k in nested)
        ):
            return None
        table = pl.read_ndjson(buffer, schema=flat)
        table = table.with_columns(
            text.str.json_path_match(f"$.{key}").alias(key) for key in nested
        )
    except pl.exceptions.PolarsError:
        return None
    if table.height != lines.height:
        return None
    table.columns = [f"={key}" for key in table.columns]
    return table.with_columns(_row=lines["row"], _error=pl.lit(None, pl.String))
