"""Lhotse manifests: cuts, or supervisions with their recordings, or recordings alone."""

from __future__ import annotations

import json
import math
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from ...context import Scan
from ...manifests.columns import EXTRA
from ...manifests.locating import locate
from ...manifests.records import BATCH, records
from ...manifests.rows import MAX_EXTRA_COLUMNS, each_manifest, without_skipped
from ...manifests.sniff import TableFormat, json_cell
from ...manifests.tables import format_of, tables
from ...manifests.text import BadManifest
from ...splits import splits_of
from ..base import Layout, Rows
from ..shards.rows import other_columns

Item = dict[str, Any]

_KINDS = ("cuts", "supervisions", "recordings", None)
_KIND_WORD = re.compile(r"(?:cuts?|supervisions?|recordings?|\.jsonl?|\.gz|[-_.])+")
_SAME_TIMING = {"Resample", "Volume", "LoudnessNormalization"}


class _Row(NamedTuple):
    part: str | None = None
    written: str | None = None
    at_channels: str | None = None
    text: str | None = None
    speaker: str | None = None
    others: str | None = None
    error: str | None = None
    error_message: str | None = None
    offset: float | None = None
    duration: float | None = None
    sample_rate: float | None = None
    channels: float | None = None


_SCHEMA = {name: pl.String if i < 8 else pl.Float64 for i, name in enumerate(_Row._fields)}


def find(scan: Scan) -> list[str]:
    return tables(scan, lambda _, form: _kind(form) is not None)


def read(scan: Scan, files: list[str]) -> Rows:
    """Of manifests about the same recordings, the cuts; else supervisions; else recordings."""
    ranks = {file: _KINDS.index(_kind(format_of(scan, file))) for file in files}
    splits = dict(zip(files, splits_of(files), strict=True))
    recordings = cache(partial(_recording_ids, scan))

    def supersedes(one: str, other: str) -> bool:
        if ranks[one] >= ranks[other] or posixpath.dirname(one) != posixpath.dirname(other):
            return False
        if _KIND_WORD.sub("", one) == _KIND_WORD.sub("", other):
            return True
        apart = splits[one] and splits[other] and splits[one] != splits[other]
        twinned = _KIND_WORD.sub("", other) in names[ranks[one]]
        return not apart and (twinned or not recordings(one).isdisjoint(recordings(other)))

    names = [{_KIND_WORD.sub("", f) for f in files if ranks[f] == rank} for rank in range(4)]
    chosen = [file for file in files if not any(supersedes(other, file) for other in files)]
    rows = each_manifest(scan, chosen, lambda file: read_manifest(scan, file, splits[file]))
    scan.skip("manifests that cuts supersede", len(set(files) - scan.used))
    return Rows(without_skipped(scan, locate(scan, rows)))


def _kind(form: TableFormat | None) -> str | None:
    if form is None or form.kind == "delimited" or "id" not in form.columns:
        return None
    keys = set(form.columns)
    if keys & {"supervisions", "tracks"} or keys >= {"recording", "start"}:
        return "cuts"
    if keys >= {"sources", "sampling_rate"}:
        return "recordings"
    segment = keys >= {"recording_id", "start", "duration"} and "path" not in form.roles
    return "supervisions" if segment else None


def _recording_ids(scan: Scan, file: str) -> set[str | None]:
    """The recordings that a manifest is about."""
    found: set[str | None] = set()
    with suppress(BadManifest):
        for _, item in records(scan, file, form) if (form := format_of(scan, file)) else ():
            with suppress(KeyError, TypeError, AttributeError, IndexError):
                found.add(json_cell(_recording_id(item)))
    return found


def _recording_id(item: Any) -> Any:
    if "tracks" in item:
        return _recording_id(item["tracks"][0]["cut"])
    inner = item.get("recording") or item.get("features") or item
    return inner.get("recording_id", inner.get("id"))


def read_manifest(scan: Scan, file: str, split: str | None) -> pl.DataFrame:
    form = format_of(scan, file)
    if form is None or (kind := _kind(form)) is None:
        raise BadManifest("This is not a Lhotse manifest of cuts, supervisions or recordings.")
    convert: Callable[[Item], _Row] = _cut if kind == "cuts" else _recording
    recordings, used = {}, set[Any]()
    if kind == "supervisions":
        recordings = _recordings_beside(scan, file)

        def convert(item: Item) -> _Row:
            used.add(item["recording_id"])
            return _span(item, json.loads(recordings.get(item["recording_id"], "null")), [item])

    def rows() -> Iterator[tuple[Any, ...]]:
        for row, item in records(scan, file, form):
            try:
                found = convert(item) if isinstance(item, dict) else _bad("bad_row", item)
            except (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError):
                found = _bad("bad_row", f"it lacks a field of Lhotse {kind}, or one is malformed.")
            if found.error is None and _changes_level(item):
                text = f"{file} changes the volume of some recordings, which is not done here."
                scan.note(f"{text} To keep it, write them out with save_audios().", "unused")
            yield row, *found

    schema = {"row": pl.UInt32, **_SCHEMA}
    parts, remaining = [pl.DataFrame(schema=schema)], rows()
    while batch := list(islice(remaining, BATCH)):
        parts.append(pl.DataFrame(batch, schema=schema, orient="row"))
    scan.skip("recordings without a supervision", len(recordings.keys() - used))
    table = pl.concat(parts)
    others = table.drop_in_place("others")
    distinct = others.drop_nulls().unique(maintain_order=True)
    keys = list(dict.fromkeys(key for text in distinct for key in json.loads(text)))
    if len(keys) > MAX_EXTRA_COLUMNS:
        scan.note(
            f"{file} has {len(keys):,} custom fields. The first {MAX_EXTRA_COLUMNS} are kept."
        )
    extras = other_columns(others, keys[:MAX_EXTRA_COLUMNS])
    table = table.with_columns(extras).rename({f"{EXTRA}label": "label"}, strict=False)
    own = f"^{EXTRA}split$"
    return table.with_columns(split=pl.coalesce(own, pl.lit(split, pl.String))).drop(own)


def _recordings_beside(scan: Scan, file: str) -> dict[Any, str]:
    """The recordings, by id, of the manifest named like `file`, or else of all beside it.

    They are kept as JSON, which takes a fifth of the memory.
    """
    folder, name = posixpath.split(file)
    twin = scan.beside(file, re.sub("supervisions?", "recordings", name))
    found = [twin] if twin and twin != file else []
    if not found:
        names = sorted(n for n in os.listdir(scan.absolute(folder)) if ".json" in n.lower())
        found = [other for n in names[:200] if (other := scan.beside(file, n))]
    recordings = {}
    for other in found:
        if (form := format_of(scan, other)) is None or _kind(form) != "recordings":
            continue
        scan.used.add(other)
        try:
            for row, item in records(scan, other, form):
                if isinstance(item, dict) and isinstance(item.get("id"), str | int):
                    recordings[item["id"]] = json.dumps(item, separators=(",", ":"))
                else:
                    scan.problem(other, "bad_row", f"Line {row} is not a Lhotse recording.")
        except BadManifest as error:
            scan.problem(other, error.kind, error.reason)
    return recordings


def _recording(item: Item) -> _Row:
    return _span({"id": item["id"], "duration": item["duration"]}, item, [])


def _cut(item: Item) -> _Row:
    if "tracks" not in item:
        return _span(item, item.get("recording"), item.get("supervisions") or [])
    ends = (_number(t.get("offset", 0)) + _number(t["cut"]["duration"]) for t in item["tracks"])
    row = _bad("unsupported", "it mixes several tracks. Write it out with save_audios().")
    return row._replace(part=json_cell(item["id"]), duration=max(ends))


def _span(item: Item, recording: Item | None, supervisions: list[Item]) -> _Row:
    """A stretch of a recording: a cut, a supervision, or (with no start) all of it."""
    texts = [text for each in supervisions if (text := json_cell(each.get("text")))]
    speakers = {json_cell(each.get("speaker")) for each in supervisions}
    row = _Row(
        part=json_cell(item["id"]),
        text=" ".join(texts) or None,
        speaker=speakers.pop() if len(speakers) == 1 else None,
        others=_others(item, supervisions),
        offset=_number(item["start"]) if "start" in item else None,
        duration=_number(item["duration"]),
    )
    if recording is None:
        return row._replace(error="missing", error_message="its recording is not listed.")
    sources = recording["sources"]
    every = [channel for source in sources for channel in source["channels"]]
    wanted = item.get("channel", every if row.offset is None else every[:1])
    wanted = wanted if isinstance(wanted, list) else [wanted]
    row = row._replace(sample_rate=_number(recording["sampling_rate"]), channels=len(wanted))
    needed = [source for source in sources if set(source["channels"]) & set(wanted)]
    error = _error(needed, recording)
    if error is not None:
        return row._replace(error=error[0], error_message=error[1])
    own = needed[0]["channels"]
    kept = None if wanted == own else ",".join(str(own.index(channel)) for channel in wanted)
    return row._replace(written=json_cell(needed[0]["source"]), at_channels=kept)


def _others(item: Item, supervisions: list[Item]) -> str | None:
    """The language, gender and plain custom fields of a clip with one supervision, as JSON."""
    said = supervisions[0] if len(supervisions) == 1 else {}
    fields = {name: said.get(name) for name in ("language", "gender")}
    fields |= {**(said.get("custom") or {}), **(item.get("custom") or {})}
    plain = {k: json_cell(v) for k, v in fields.items() if isinstance(v, str | int | float)}
    return json.dumps(plain) if plain else None


def _error(sources: list[Item], recording: Item) -> tuple[str, str] | None:
    kinds = {source["type"] for source in sources}
    if "command" in kinds:
        return "command", "its source is a shell command, and padwise never runs those."
    remedy = "Write it out with Lhotse's save_audios()."
    if kinds - {"file", "url"}:
        return "unsupported", f"its audio is not a file of its own. {remedy}"
    if len(sources) > 1:
        return "unsupported", f"its channels are in separate files. {remedy}"
    if {step["name"] for step in recording.get("transforms") or []} - _SAME_TIMING:
        return "unsupported", f"its audio is made by a transform, such as a speed change. {remedy}"
    return None


def _changes_level(item: Any) -> bool:
    steps = (item.get("recording") or item).get("transforms") or []
    return any(step["name"] != "Resample" for step in steps)


def _bad(kind: str, message: str) -> _Row:
    return _Row(error=kind, error_message=message)


def _number(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(value)
    return number


LAYOUT = Layout("lhotse", "Lhotse manifests", find, read)
