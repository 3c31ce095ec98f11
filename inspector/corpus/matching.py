"""Finding the clips that saved ids mean, after the corpus was opened in another way.

An id is a path from the corpus's root, so it changes with the root. Every clip's full paths stay
the same, though, and ids that were saved together are all paths from one folder.
"""

from __future__ import annotations

import os

import polars as pl

from .naming import ABSOLUTE, AUDIO_FOLDERS, folder_of, last_parts

_PLAIN_FOLDERS = rf"(?i)(^|/)(?:(?:{'|'.join(AUDIO_FOLDERS)})/)+"
_EXTENSION = r"\.[A-Za-z]\w{1,3}(#|$)"


def match_ids(
    ids: pl.Series,
    clips: pl.DataFrame,
    id_rows: pl.DataFrame | None,
    root: str,
    audio_root: str | None,
) -> tuple[pl.Series, pl.Series]:
    """Whether each clip is meant by one of the ids, and the ids that mean no row of any split."""
    asked, own = ids.unique(maintain_order=True).alias("name"), clips["id"]
    left = _without(asked, own)
    if not len(left):
        return own.is_in(asked.implode()), left
    names = _names(clips, id_rows)
    found = [names.filter(pl.col("name").is_in(asked.implode()))]
    left = _without(left, found[0]["name"])
    root = root.rstrip("/") + "/"
    for full, loose in _full_paths(clips, root, audio_root) if len(left) else []:
        if len(left):
            found.append(_under_one_root(names.with_columns(full=full), left, root, loose))
            left = _without(left, found[-1]["name"])
    rows = pl.concat(table.select("id", "segment") for table in found)
    meant = pl.concat([asked, rows["id"], rows["segment"]]).drop_nulls()
    return own.is_in(meant.implode()), left


def _without(names: pl.Series, others: pl.Series) -> pl.Series:
    return names.filter(~names.is_in(others.implode()))


def _names(clips: pl.DataFrame, id_rows: pl.DataFrame | None) -> pl.DataFrame:
    """Each `name` that a row has had or may have, with the row's columns of `id_rows`.

    A saved exclusion may name a file's only segment by the file, and a file that has come
    to share its name with segments is still what that name means.
    """
    rows = clips.select("id") if id_rows is None else id_rows
    absent = {"part", "written", "home"} - set(rows.columns)
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    id_, ending = pl.col("id"), "#" + pl.col("part")
    rows = rows.with_columns(file=id_.str.strip_suffix(ending).fill_null(id_))
    rows = rows.with_columns(segment=pl.col("file") + ending)
    whole = clips.filter("has_audio")
    if "at_start" in whole.columns:
        whole = whole.filter(pl.col("at_start").is_null())
    renamed = rows.filter(id_ != pl.col("file"), id_.is_in(whole["id"].implode()))
    renamed = renamed.filter(
        pl.col("file").is_unique(), ~pl.col("file").is_in(rows["id"].implode())
    )
    return pl.concat(
        [
            rows.with_columns(name=id_),
            rows.filter(pl.col("segment") != id_).with_columns(name="segment"),
            renamed.with_columns(name="file"),
        ]
    )


def _full_paths(
    clips: pl.DataFrame, root: str, audio_root: str | None
) -> list[tuple[pl.Expr, bool]]:
    """A name as a full path: where its file is, then where its manifest says that it is.

    The last is loose: for audio that has left a folder such as `clips/`, or has gone.
    """
    name, written = pl.col("name"), pl.col("written")
    base = root if audio_root is None else audio_root.replace(os.sep, "/").rstrip("/") + "/"
    here = pl.when(name.str.contains(ABSOLUTE)).then(name).otherwise(base + name)
    home = pl.when(written.str.contains(ABSOLUTE)).then(pl.lit("")).otherwise(pl.col("home"))
    there = home.cast(pl.String) + written + name.str.strip_prefix(pl.col("file"))
    for _ in range(4):
        there = there.str.replace(r"/[^/]*[^/.][^/]*/\.\./", "/")
    moved = audio_root is not None or not clips["has_audio"].any()
    return [(here, False), (there, False), *[(there, True)] * moved]


def _under_one_root(names: pl.DataFrame, ids: pl.Series, root: str, loose: bool) -> pl.DataFrame:
    """The rows whose `full` paths are the ids' paths from the folder that explains most of them.

    Where several folders explain as many, only what they agree on counts.
    """
    full, key, base = pl.col("full"), pl.col("key"), pl.col("base")
    asked = ids.to_frame().with_columns(key=pl.col("name").str.strip_prefix("/"))
    if loose:
        names = names.with_columns(_loosened(full))
        asked = asked.with_columns(_loosened(key))
    pairs = pl.concat(
        names.select("id", "segment", full, key=last_parts(full, depth + 1)).join(group, on="key")
        for (depth,), group in asked.group_by(key.str.count_matches("/").clip(0, 99).alias("depth"))
    ).with_columns(base=full.str.strip_suffix(key))
    # An id in one of this corpus's own folders is a file that has gone, and not its namesake below.
    folders = names.select(folder_of(pl.col("file")).unique()).to_series().implode()
    deeper = base.str.starts_with(root) & (base != root)
    pairs = pairs.filter(~(deeper & folder_of(pl.col("name")).is_in(folders)))
    votes = pl.col("name").n_unique().over("base")
    pairs = pairs.filter(votes == votes.max())
    agreed = base.n_unique().over("name") == base.n_unique()
    return pairs.filter(agreed, pl.col("id").n_unique().over("name") == 1)


def _loosened(path: pl.Expr) -> pl.Expr:
    return path.str.replace_all(_PLAIN_FOLDERS, "${1}").str.replace(_EXTENSION, "${1}")
