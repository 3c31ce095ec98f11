"""Joining the tables that lie beside a corpus, which its layout did not read, to its clips."""

from __future__ import annotations

from collections.abc import Collection

import polars as pl

from ...wording import counted, join_with_and
from ..context import Scan
from ..manifests.columns import EXTRA
from ..manifests.rows import each_manifest, read_table
from ..manifests.sniff import TableFormat
from ..manifests.tables import format_of
from ..naming import (
    ABSOLUTE,
    folder_of,
    is_list_of_rejects,
    last_parts,
    loosely,
    stem_of,
)
from ..pattern import DESCRIBED
from ..splits import families, plain_split, split_of_manifest


def clip_names(rows: pl.DataFrame) -> pl.Series:
    """Each clip's path. A member of a shard counts as a file in the shard's folder."""
    path = pl.coalesce("path", "^written$", "id")
    member = [folder_of(path) + pl.col("member")] if "member" in rows.columns else []
    return rows.select(name=pl.coalesce(*member, path)).to_series()


def join(
    scan: Scan, rows: pl.DataFrame, files: Collection[str], stated: Collection[str]
) -> pl.DataFrame:
    """The rows, with what those of `files` that list them say. These files become `scan.used`.

    A table fills gaps, and overrules what was only read from a file's name. It doesn't overrule
    the roles that the layout `stated`: where they differ, a notice says so.
    """
    forms = {f: form for f in files if (form := format_of(scan, f)) and _may_join(rows, f, form)}
    if not forms:
        return rows
    said = each_manifest(scan, forms, lambda file: _read(scan, file)).with_row_index("_line")
    rows = rows.with_columns(_name=clip_names(rows)).with_row_index("_clip")
    pairs = pair_with_clips(scan, said, rows, {form.key_column for form in forms.values()})
    said = said.join(pairs, on="_line", how="left", maintain_order="left")
    counts = said.group_by("origin").agg(pl.col("_clip").count(), lost=pl.col("_clip").null_count())
    joined = sorted(file for file, count, _ in counts.rows() if count)
    scan.used.difference_update(unjoined := forms.keys() - set(joined))
    scan.set_aside = sorted({*scan.set_aside, *unjoined} - set(joined))
    if joined:
        said = said.filter(pl.col("origin").is_in(joined))
        clips = counted(said["_clip"].drop_nulls().n_unique(), "clip")
        scan.note(f"The rows of {join_with_and(joined)} were joined to {clips}.")
        _report_lost(scan, said.filter(pl.col("_clip").is_null()))
        rows = _merged(scan, rows, said.drop_nulls("_clip"), stated)
    return rows.drop("_clip", "_name")


def _may_join(rows: pl.DataFrame, file: str, form: TableFormat) -> bool:
    """Whether a table has a row for each clip, and something to say of it."""
    if form.key_column is None or form.roles.keys() & {"offset", "end"} or is_list_of_rejects(file):
        return False
    if not form.has_header and "text" in form.roles and rows["text"].count():
        return False  # Its roles are guesses, and the layout has read the text.
    return len(form.columns) > 1 or split_of_manifest(file) is not None


def _read(scan: Scan, file: str) -> pl.DataFrame:
    table = read_table(scan, file).rows
    own = plain_split(pl.col("split")) if "split" in table.columns else pl.lit(None, pl.String)
    named = pl.lit(split_of_manifest(file), pl.String)
    home = pl.lit(scan.absolute(file).rpartition("/")[0] + "/")
    return table.with_columns(split=own.fill_null(named), own_split=own.is_not_null(), home=home)


def pair_with_clips(
    scan: Scan, said: pl.DataFrame, rows: pl.DataFrame, columns: set[str | None]
) -> pl.DataFrame:
    """Each `_line` of the tables, with each `_clip` that it names: `_shared`, if several."""
    found = [pl.DataFrame(schema={"_line": pl.UInt32, "_clip": pl.UInt32})]
    if not said["written"].count():
        return found[0].with_columns(_shared=False)
    written, key, name = pl.col("written"), pl.col("key"), pl.col("_name")
    tidy = written.str.replace_all("\\", "/", literal=True).str.strip_prefix("./")
    asked = said.select(
        "_line", "home", "own_split", tidy, side=families(said["split"])
    ).drop_nulls("written")
    folders = asked.select(folder_of(written).str.extract(r"(?:[^/]*/){0,3}$", 0)).to_series()
    shown = families(folders)
    asked = asked.with_columns(
        side=shown.fill_null(asked["side"]), own_split=pl.col("own_split") & shown.is_null()
    )
    clips = rows.select("_clip", name, theirs=families(rows["split"]))

    def attempt(wanted: pl.Expr, keys: pl.DataFrame) -> None:
        """Match on a key that only one file has, in the row's own split or else in all."""
        nonlocal asked
        for among in (["key", "theirs"], ["key"]):
            alone = keys.drop_nulls("key").filter(name.n_unique().over(among) == 1)
            hits = asked.with_columns(key=wanted, theirs="side").join(alone, on=among, suffix="_")
            if len(among) == 1:
                crossed = (pl.col("side") != pl.col("theirs_")).fill_null(False)
                hits = hits.filter(pl.col("own_split") | ~crossed)
            found.append(hits.select("_line", "_clip"))
            asked = asked.join(hits, on="_line", how="anti")

    for column in sorted(
        {"part", f"{EXTRA}id", *(f"{EXTRA}{column}" for column in columns)} & set(rows.columns)
    ):
        ids = rows[column].cast(pl.String)
        attempt(written, clips.with_columns(key=ids, _name=pl.col("_clip").cast(pl.String)))
    both = pl.concat([clips.with_columns(key=loosely(path)) for path in (name, stem_of(name))])
    attempt(loosely(pl.col("home") + written), both)
    # Folders must match too, unless the clips have none: series, or members of a flat shard.
    depth = written.str.count_matches("/") + 1
    flat = "written" not in rows.columns and not (
        "member" in rows.columns and rows["member"].str.contains("/").any()
    )
    for count in (3, 2, 1):
        keys = both.with_columns(last_parts(key, count)) if asked.height else both.clear()
        fits = (written.str.contains(ABSOLUTE) & (count > 1)) | (depth.clip(0, 3) == count) | flat
        for path in (written, stem_of(written)):
            attempt(pl.when(fits).then(last_parts(loosely(path), count)), keys)
    pairs = pl.concat(found).unique()
    return pairs.with_columns(_shared=pl.col("_line").is_duplicated())


def _report_lost(scan: Scan, lost: pl.DataFrame) -> None:
    message = pl.format("{}, row {}: there is no such usable clip, or several.", "origin", "row")
    path = pl.coalesce("written", pl.col("origin").cast(pl.String))
    scan.add_problems(lost.select(path=path, kind=pl.lit("missing"), message=message))


def _merged(
    scan: Scan, rows: pl.DataFrame, said: pl.DataFrame, stated: Collection[str]
) -> pl.DataFrame:
    if "text" in said.columns:  # A recording's transcript is not that of each of its segments.
        said = said.with_columns(text=pl.when(~pl.col("_shared")).then("text"))
    for name in (name for name in said.columns if name in DESCRIBED or name.startswith(EXTRA)):
        values = (
            said.select("_clip", "origin", new=name)
            .drop_nulls()
            .unique(["_clip", "new"], maintain_order=True)
        )
        if not values.height:
            continue
        first = values.unique("_clip", keep="first")
        new = rows.select("_clip").join(first, on="_clip", how="left", maintain_order="left")["new"]
        old = rows[name].cast(pl.String, strict=False) if name in rows.columns else new
        differ, file = old != new, values["origin"][0]
        if name == "split":  # `train` is no news of a clip in `train-clean-100`.
            differ &= (families(old) != families(new)).fill_null(True)
            new = new.zip_with(differ.fill_null(True), old)
        count, repeats = int(differ.sum()), values.height - first.height
        keep = name in stated or name not in DESCRIBED
        if count and name in DESCRIBED and (keep or name == "split"):
            used = "was not used" if keep else "was followed"
            text = f"{file} gives another {name} for {counted(count, 'clip')}, and {used}."
            scan.note(text, "unused" if keep else "guess")
        if repeats and name in DESCRIBED:
            scan.note(f"{file} gives some clips more than one {name}. The first was used.", "guess")
        rows = rows.with_columns((old.fill_null(new) if keep else new.fill_null(old)).alias(name))
    return rows
