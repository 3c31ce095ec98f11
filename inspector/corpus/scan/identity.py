"""Giving each row an id that is unique and survives a move, and the split that its path shows."""

from __future__ import annotations

import os
import posixpath

import polars as pl

from ...wording import counted
from ..context import Scan
from ..manifests.columns import EXTRA
from ..manifests.locating.fileset import map_in_slices
from ..naming import ABSOLUTE, folder_of, read_folders, shared_folder, without_prefix
from ..splits import SPLIT_STEMS, families, family, splits_in_file_names
from .measure import written_files

_MAX_ROOT_RISE = 4
"""How far above a manifest its root may be. Kaldi recipes need three."""


def root_of(scan: Scan, paths: pl.Series) -> str:
    """The corpus's root, ending in a slash: above the manifest, if its audio is in a sibling."""
    if not paths.count():
        return scan.prefix
    outside = paths.filter(~paths.str.starts_with(scan.prefix))
    if not len(outside) or scan.options.audio_root is not None:
        return scan.prefix
    root = scan.prefix
    for _ in range(min(_MAX_ROOT_RISE, root.count("/") - 2)):
        root = root[: root.rindex("/", 0, -1) + 1]
        if outside.str.starts_with(root).all():
            return root
    return scan.prefix


def with_ids(scan: Scan, rows: pl.DataFrame, root: str) -> pl.DataFrame:
    """Add `id`, and drop the rows that only repeat another manifest's."""
    if "id" in rows.columns:
        return _numbered(rows)
    files = rows["path"]
    if (audio_root := scan.options.audio_root) is not None:
        files = without_prefix(files, posixpath.join(audio_root.replace(os.sep, "/"), ""))
    rows = rows.with_columns(id=without_prefix(files, root))
    if "origin" not in rows.columns:
        if "part" in rows.columns and rows["part"].count():
            joined = pl.concat_str("id", "part", separator="#", ignore_nulls=True)
            rows = rows.with_columns(id=joined)
        return _numbered(rows)
    if rows["id"].null_count():
        written = without_prefix(written_files(rows), root)
        rows = rows.with_columns(id=rows["id"].fill_null(written) if files.count() else written)
    if rows["id"].null_count():
        place = pl.coalesce("part", pl.col("row").cast(pl.String))
        rows = rows.with_columns(pl.col("id").fill_null(pl.format("{}#{}", "origin", place)))
    end = pl.format("{}", (pl.col("offset") + pl.col("duration")).round(3)).fill_null("")
    part = pl.coalesce("part", pl.format("{}-{}", pl.col("offset").round(3), end))
    if not _repeats(rows["id"]):
        return rows.with_columns(part=part) if rows["offset"].count() else rows
    rows = _without_overlap(scan, rows).with_columns(part=part)
    shared = pl.col("id").is_duplicated() & pl.col("part").is_not_null()
    rows = rows.with_columns(
        id=pl.when(shared).then(pl.format("{}#{}", "id", "part")).otherwise("id")
    )
    if count := rows.height - rows["id"].n_unique():
        scan.note(
            f"{count:,} of the rows list the same audio as an earlier row. Each is kept as a clip, "
            "with its repeat's number after the id."
        )
    return _numbered(rows)


def with_splits(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Fill in the splits that the ids' paths show, and say where they belie a manifest's name."""
    ids = rows["id"]
    shown: pl.Series | None
    hinted = map_in_slices(ids, lambda id_: id_.str.to_lowercase().str.contains_any(SPLIT_STEMS))
    if not hinted.any():
        return rows
    folders = map_in_slices(ids, lambda id_: folder_of(_file(id_)).cast(pl.Categorical))
    known = folders.unique().cast(pl.String)
    below = known
    if (far := known.str.contains(ABSOLUTE)).any():  # The folders above a corpus say nothing.
        below = known.str.strip_prefix(shared_folder(known.filter(far))).str.strip_prefix("/")
    if (splits := read_folders(below)["split"]).count():
        shown = folders.replace_strict(known, splits, return_dtype=pl.String)
    elif not hinted.all() or (shown := splits_in_file_names(map_in_slices(ids, _file))) is None:
        return rows
    if "origin" in rows.columns and rows["split"].count():
        own = rows.get_column("own_split", default=pl.Series([False])).fill_null(False)
        leaks = (families(rows["split"]) == "train") & (families(shown) == "test") & ~own
        if leaks.any():
            scan.note(
                f"A training manifest lists {counted(int(leaks.sum()), 'clip')} whose path says "
                f"test, such as {rows['id'].filter(leaks)[0]}. The manifest was followed.",
                "guess",
            )
    return rows.with_columns(pl.col("split").fill_null(shown))


def _file(id_: pl.Expr) -> pl.Expr:
    """An id without the part that names a segment or a member."""
    inner = pl.when(id_.str.contains("#", literal=True)).then(id_)
    return inner.str.replace(r"(\.\w+)#.*", "${1}").fill_null(id_)


def with_training_split(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Where only the held-out clips have a split, the rest are `train`, and so can be chosen."""
    unnamed = rows["split"].null_count()
    held = {family(split) for split in rows["split"].drop_nulls().unique()}
    if not unnamed or not held or not held <= {"dev", "test"}:
        return rows
    text = f"Only the held-out clips have a split, so the other {unnamed:,} are taken to be train."
    scan.note(text, "guess")
    return rows.with_columns(pl.col("split").fill_null("train"))


def _repeats(ids: pl.Series) -> bool:
    """Whether some id may repeat. Hashes take a fraction of the memory that the ids would."""
    hashes = ids.hash().to_numpy(writable=True)
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())


def _without_overlap(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Keep a clip once where manifests overlap, as `all.csv` and `train.csv` do, with all they say.

    A clip that two splits list stays in both, where the health checks show it as a leak.
    """
    if rows["origin"].n_unique() == 1:
        return rows
    rows = _without_recordings(scan, rows)
    span = pl.when(pl.col("offset").is_not_null()).then(pl.col("duration").round(3))
    clip = pl.struct("id", pl.col("offset").round(3), span.alias("span"), "at_channels").hash()
    split, origin = pl.col("split"), pl.col("origin")
    said = _partly_filled(rows, "text", "label", "speaker")
    rows = rows.with_columns(_clip=clip)
    for role in ("text", "label", "speaker"):
        if not rows[role].count():
            continue
        said_so = rows.select("_clip", "origin", "id", role, "split").drop_nulls(role)
        other = (pl.col(role) != pl.col(role).first()) & (origin != origin.first())
        if (odd := said_so.filter(other.over("_clip", "split"))).height:
            scan.note(
                f"{odd['origin'][0]} gives {counted(odd.height, 'clip')}, such as {odd['id'][0]}, "
                f"another {role} than an earlier table does, which was used. To use one table "
                "alone, open that file.",
                "guess",
            )
    merged = rows.with_columns(
        column.fill_null(column.drop_nulls().first().over("_clip")) for column in said
    )
    if "own_split" in rows.columns:  # A column knows better than another manifest's name.
        own = pl.col("own_split").fill_null(False)
        merged = merged.with_columns(pl.when(own | ~own.any().over("_clip")).then(split))
    kept = merged.filter(
        origin.eq_missing(origin.first().over("_clip", "split")),
        split.is_not_null() | split.is_null().all().over("_clip"),
    )
    scan.skip("rows that another manifest also lists", rows.height - kept.height)
    return kept.drop("_clip")


def _without_recordings(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Where one table cuts a file into segments, another's row on that file describes them."""
    if not 0 < rows["offset"].count() < rows.height:
        return rows
    cut = pl.col("offset").is_not_null()
    whole = ~cut.any().over("origin") & cut.any().over("id") & pl.col("text").is_null()
    rows = rows.with_columns(_whole=whole)
    said = _partly_filled(rows, "label", "speaker", "split")
    rows = rows.with_columns(
        column.fill_null(column.filter(pl.col("_whole")).drop_nulls().first().over("id"))
        for column in said
    )
    scan.skip("rows on files that another manifest cuts into segments", int(rows["_whole"].sum()))
    return rows.filter(~pl.col("_whole")).drop("_whole")


def _partly_filled(rows: pl.DataFrame, *roles: str) -> list[pl.Expr]:
    """These columns and the extra ones, where some rows have a value and others lack it."""
    wanted = (column for column in rows if column.name in roles or column.name.startswith(EXTRA))
    return [pl.col(column.name) for column in wanted if 0 < column.count() < len(column)]


def _numbered(rows: pl.DataFrame) -> pl.DataFrame:
    """Tell equal ids apart: the second `a.wav` becomes `a.wav#2`."""
    while _repeats(rows["id"]) and rows["id"].n_unique() < rows.height:
        count = pl.int_range(1, pl.len() + 1).over("id")
        again = pl.format("{}#{}", "id", count)
        rows = rows.with_columns(id=pl.when(count > 1).then(again).otherwise("id"))
    return rows
