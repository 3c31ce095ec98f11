"""From the entries of shards to a corpus's rows, saying all that is not used."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from ....collate.notices import Fix
from ....wording import join_names
from ...context import Scan
from ...decode.containers.entry import GUESSED, NO_AUDIO, SKIPPED
from ...decode.disk_cache import LIMIT_VARIABLE
from ...manifests.columns import role_of
from ...problems import CorpusError
from ...storage.encoding import guess_notice
from ..base import Rows
from .listing import ROLES, roles_of

MAX_FIELDS = 1000
"""The most names of fields that a corpus's records may have between them and still be kept."""

_LOCATORS = ("offset", "size", "packed", "coding", "row", "group", "column", "version")
_NAME_THE_AUDIO = "If one of them is the audio, name it"


def as_rows(scan: Scan, table: pl.DataFrame, layout: str) -> Rows:
    """Report the problems and skips among the entries, and keep the clips."""
    columns, unread = _names(table["fields"]), _names(table["unread"])
    for reason, count in table.filter(kind=SKIPPED).group_by("message").len().iter_rows():
        scan.skip(reason, count)
    for file, encoding in table.filter(kind=GUESSED).select("file", "message").iter_rows():
        scan.add_notice(guess_notice(f"Some text in {file}", encoding), topic=encoding)
    part = pl.col("part")
    repeat = pl.int_range(pl.len()).over("file", "part")
    unique = pl.when(repeat > 0).then(pl.format("{}~{}", part, repeat + 1)).otherwise(part)
    table = table.filter(~pl.col("kind").is_in([SKIPPED, GUESSED]).fill_null(False))
    table = table.with_columns(id=pl.col("file") + "#" + unique)
    _report_problems(scan, table)
    clips = table.filter(pl.col("frames").is_not_null())
    if not clips.height and ((table["kind"] == NO_AUDIO).any() or (unread and not columns)):
        raise _no_audio(scan, table, columns or unread, layout)
    roles = roles_of(columns, scan.options.column_map)
    if (column := clips["column"].drop_nulls().first()) is not None:
        roles = {"path": str(column), **roles}
    _note_unused(scan, clips, columns, unread, roles.values())
    if clips["packed"].any() or 2 * clips.filter(coding="cell")["group"].count() > clips.height:
        scan.note(
            "The audio is stored compressed inside its shards. Reading it in shuffled order "
            f"unpacks it once into the cache folder, up to a limit that {LIMIT_VARIABLE} sets."
        )
    located = [pl.col(name).alias(f"at_{name}") for name in _LOCATORS]
    described = ("id", "path", "member", "frames", "sample_rate", "channels", *ROLES[:4])
    rows = clips.select(*described, *located, "^(?:at_|extra:).*$")
    return Rows(rows.hstack(other_columns(clips["others"], columns)), columns, roles)


def other_columns(others: pl.Series, names: Iterable[str]) -> list[pl.Series]:
    """The columns that `Rows` wants, from JSON objects of strings that have some of these keys."""
    if not others.count():
        return []
    found = others.str.json_decode(pl.Struct(dict.fromkeys(names, pl.String))).struct.unnest()
    return [column.alias(f"extra:{column.name}") for column in found if column.count()]


def _names(lines: pl.Series) -> tuple[str, ...]:
    names = lines.drop_nulls().unique(maintain_order=True).str.split("\n").explode().drop_nulls()
    return tuple(names.unique(maintain_order=True).head(MAX_FIELDS))


def _report_problems(scan: Scan, table: pl.DataFrame) -> None:
    """A shard of something else, such as text, is one problem and not one for each record."""
    usable, no_audio = pl.col("frames").is_not_null(), pl.col("kind") == NO_AUDIO
    table = table.with_columns(foreign=no_audio & ~usable.any().over("file")).drop_nulls("kind")
    table = table.filter(~pl.col("foreign") | pl.struct("file", "kind").is_first_distinct())
    path = pl.when((pl.col("part") == "") | pl.col("foreign")).then("file").otherwise("id")
    scan.add_problems(table.select("kind", "message", path=path, id=pl.when(usable).then("id")))


def _note_unused(
    scan: Scan,
    clips: pl.DataFrame,
    columns: tuple[str, ...],
    unread: tuple[str, ...],
    used: Iterable[str],
) -> None:
    if unread:
        fix = None
        if (twin := clips["other_audio"].drop_nulls().first()) is not None:
            fix = Fix(f"Read {twin!s} in place of the audio", "columns", f"path={twin!s}")
        scan.note(f"These fields of the shards are not read: {join_names(unread)}.", "unused", fix)
    left = [name for name in columns if name not in {*used, *unread}]
    if ranges := [name for name in left if (role_of(name) or ("",))[0] in ("offset", "end")]:
        scan.note(
            f"The records' {join_names(ranges)} may mark a part of their audio, but each is read "
            "whole. To train on those parts, cut the audio before packing it.",
            "unused",
        )
    if len(columns) == MAX_FIELDS:
        scan.note(f"Only the records' first {MAX_FIELDS:,} field names are kept.", "unused")
    for role, name in () if "written" in clips else scan.options.column_map.items():
        if name and role not in ("path", "prediction", *roles_of(columns, scan.options.column_map)):
            scan.note(f"The field {name} of the shards is not used as their {role}.", "unused")


def _no_audio(scan: Scan, table: pl.DataFrame, names: tuple[str, ...], layout: str) -> CorpusError:
    noun = {"tfrecord": "features", "webdataset": "endings"}.get(layout, "columns")
    text = f"The records in {scan.path} hold no audio. The {noun} found are: {join_names(names)}."
    fix: Fix | None = Fix(_NAME_THE_AUDIO, "columns", "path=NAME")
    if layout == "webdataset":
        text += " Arrays, pickles and raw samples are not read: pack audio files such as FLAC."
    elif table.filter(kind=NO_AUDIO)["unread"].count() and layout == "tfrecord":
        text, fix = f"{scan.path}: {table.filter(kind=NO_AUDIO)['message'][0]}", None
    return CorpusError(text, fix, causes=scan.causes(), layout=layout, columns=names)
