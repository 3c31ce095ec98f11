"""From the paths that a manifest holds to the files that they mean."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence

import polars as pl

from ...context import Scan
from ...decode.audio import AUDIO_EXTENSIONS
from ...naming import ABSOLUTE, folder_of, name_of, stem_of
from ...storage.confine import OUTSIDE_MESSAGE
from .crossing import SplitGuard
from .folders import Folders
from .search import Search

_MAX_SPLITS = 30  # more are not each searched for in a folder of their own
_MOST_NAMESAKES = 20
_URL = r"^[A-Za-z][A-Za-z0-9+.-]+://"
_COMMAND = r"\|$|^\||^pipe:"
_AUDIO = rf"(?i:{'|'.join(map(re.escape, sorted(AUDIO_EXTENSIONS)))})"
_SEVERAL = rf"""{_AUDIO}["']?[\s,;]+\S.*{_AUDIO}["'\]]*$"""
_ERRORS = {
    "command": "this is a shell command, and padwise never runs those. List an audio file.",
    "url": "this is a URL, and padwise never opens those. Download it.",
    "unsupported": "this is a place inside an archive. Write the audio out as files.",
    "several": "this names several files, as if one for each channel. Join them into one file.",
    "outside_root": OUTSIDE_MESSAGE[0].lower() + OUTSIDE_MESSAGE[1:],
}


def locate(scan: Scan, rows: pl.DataFrame, homes: Sequence[str] = ()) -> pl.DataFrame:
    """Add `path` for `written`, and `target` for `written_target`, each null if not found.
    `home` is the folder of the row's manifest.

    `homes` are the folders beside the manifest where this layout keeps its audio. Commands, URLs
    and paths outside the fence get an `error`.
    """
    if rows["written"].null_count() == rows.height:
        return rows
    origins = rows["origin"].unique().cast(pl.String).to_list()
    homes_of = {file: posixpath.dirname(scan.absolute(file)).rstrip("/") + "/" for file in origins}
    folders = Folders(scan, set(homes_of.values()))
    rows = rows.with_columns(
        home=pl.col("origin").replace_strict(homes_of, return_dtype=pl.Categorical)
    )
    for source, column in (("written", "path"), ("written_target", "target")):
        if source not in rows.columns:
            continue
        rows = rows.with_columns(_tidy(rows[source]))
        no_file = _COMMAND if scan.options.audio_root else f"{_COMMAND}|{_URL}"
        no_file += f"|{_SEVERAL}"
        split = pl.col("split") if "split" in rows.columns else pl.lit(None, pl.String)
        guard = SplitGuard(scan, rows.select("origin", split=split, written=source))
        asked = rows.select("home", "origin", "^split$", written=source).with_row_index("place")
        if not (is_file := ~asked["written"].str.contains(no_file).fill_null(True)).all():
            asked = asked.filter(is_file)
        found = [
            hits
            for search, group in _searches(folders, asked, homes)
            for hits in search.run(group.select("place", "written"), guard)
        ]
        paths = pl.lit(None, pl.String)
        if found:
            hits = pl.concat(found)
            places = pl.repeat(None, rows.height, dtype=pl.UInt32, eager=True)
            places.scatter(hits["place"], pl.int_range(hits.height, dtype=pl.UInt32, eager=True))
            paths = pl.lit(hits["path"].gather(places))
        rows = rows.with_columns(paths.alias(column))
    if scan.is_file:
        scan.memo.nearby = [files.paths for files in folders.file_sets]
    return _with_namesakes(folders, _with_errors(scan, rows))


def _with_namesakes(folders: Folders, rows: pl.DataFrame) -> pl.DataFrame:
    """Give an `error` to the rows that could mean any of several files that no other row has."""
    path, written = pl.col("path"), pl.col("written")
    if not rows["path"].null_count() or not folders.searched:
        return rows
    files = pl.concat(files.paths for files in folders.searched).unique().sort().to_frame()
    files = files.filter(~path.is_in(rows["path"].drop_nulls().implode()))
    files = files.group_by(name=name_of(path)).agg(path.head(_MOST_NAMESAKES))
    files = pl.concat([files, files.with_columns(stem_of(pl.col("name")))])
    if not (files := files.filter(path.list.len().sum().over("name") > 1)).height:
        return rows
    # Streamed, since a manifest whose audio is elsewhere has millions of such rows.
    lost = rows.lazy().filter(path.is_null()).select(written, name=name_of(written))
    pairs = lost.join(files.lazy(), on="name").unique().collect(engine="streaming")
    pairs = (
        pairs.explode("path").sort(path).filter(folder_of(path).str.ends_with(folder_of(written)))
    )
    pairs = pairs.group_by(written).agg(path.str.strip_prefix(folders.scan.prefix))
    if not (pairs := pairs.filter(path.list.len() > 1)).height:
        return rows
    said = pl.format(
        "it could be {}. Add the folder to its path.", path.list.head(3).list.join(" or ")
    )
    message = rows.join(
        pairs.select(written, _said=said), on="written", how="left", maintain_order="left"
    )["_said"]
    message = message.set(rows["path"].is_not_null(), None)
    return rows.with_columns(
        error=pl.coalesce("^error$", pl.when(message.is_not_null()).then(pl.lit("ambiguous"))),
        error_message=pl.coalesce("^error_message$", message),
    )


def _searches(
    folders: Folders, rows: pl.DataFrame, homes: Sequence[str]
) -> Iterator[tuple[Search, pl.DataFrame]]:
    """A search for each folder of manifests; or for each split, where they have folders too.

    Manifests of bare names are searched for apart: another's path may mean the same file.
    """
    groups = [rows]
    if rows["origin"].n_unique() > 1:
        first = pl.col("written").first().over("origin")
        rows = rows.with_columns(bare=~first.str.contains("/"), stem=first == stem_of(first))
        groups = rows.partition_by("home", "bare", "stem")
    for group in groups:
        if not group.height:
            continue
        home = group["home"][0]
        splits = list(group["split"].drop_nulls().unique()) if "split" in group.columns else []
        if len(splits) > _MAX_SPLITS or not any(
            Search(folders, home, homes, split).split_folders for split in splits
        ):
            yield Search(folders, home, homes, None), group
            continue
        for part in group.partition_by("split"):
            yield Search(folders, home, homes, part["split"][0]), part


def _tidy(written: pl.Series) -> pl.Series:
    if not written.str.contains(r'\\|^\./|^file:|^~/|^\["').any():
        return written
    written = written.str.replace(r'^\["([^"]*)"]$', "${1}")  # A list of one file.
    path = written.str.replace_all("\\", "/", literal=True).str.replace(r"^(?:\./)+", "")
    return path.str.replace(r"^file://(?:localhost)?(?:/([A-Za-z]:))?", "${1}")


def _with_errors(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    written = pl.col("written")
    tests = {"command": written.str.contains(_COMMAND), "url": written.str.contains(_URL)}
    tests["unsupported"] = written.str.contains(r"\.(?:ark|zip)(?::\d+)+$")
    tests["several"] = written.str.contains(_SEVERAL)
    lost = rows.select("home", written)
    if rows["path"].count():
        lost = lost.filter(rows["path"].is_null())
    if scan.fence.folder is not None:
        relative = pl.col("home").cast(pl.String) + written
        full = pl.when(written.str.contains(ABSOLUTE)).then(written).otherwise(relative)
        asked = lost.select(folder_of(full).drop_nulls().unique()).to_series().to_list()
        outside = [folder for folder in asked if not scan.fence.allows(folder)]
        barred = [scan.absolute(f) for f, why, _ in scan.listing.problems if why == "outside_root"]
        tests["outside_root"] = folder_of(full).is_in(outside) | full.is_in(barred)
    kind = pl.coalesce(pl.when(test).then(pl.lit(name)) for name, test in tests.items())
    if not any(lost.select(test.any()).item() for test in tests.values()):
        return rows
    kind = pl.when(pl.col("path").is_null()).then(kind)
    for name, value in (
        ("error_message", kind.replace_strict(_ERRORS, default=None)),
        ("error", kind.replace("several", "unsupported")),
    ):
        rows = rows.with_columns(
            (pl.col(name).fill_null(value) if name in rows.columns else value).alias(name)
        )
    return rows
