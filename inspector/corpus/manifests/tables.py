"""Finding the tables among a scan's files, without opening them all."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from ..context import Scan, ends_with
from ..decode.audio import AUDIO_EXTENSIONS
from ..memory import recall
from ..naming import name_of, stem_of
from . import workbooks
from .sniff import TableFormat, sniff
from .text import BadManifest, head_lines

_TEXT_SUFFIXES = (".csv", ".tsv", ".psv", ".txt", ".json", ".jsonl", ".ndjson", ".list", ".lst")
SUFFIXES = (*_TEXT_SUFFIXES, *workbooks.SUFFIXES)

_FIRST_LOOK = 100
"""How many files are opened in search of tables. That takes well under a second."""
_SMALL_FAMILY = 4
"""More files than this, named alike but for a number, may be series."""
_NO_TABLE = r"(?i)(?:^|/)(?:readme|licen[cs]e|changelog|~\$)[^/]*$|\.trans\.txt$"
_LIKELY = r"(?i)meta|manifest|list|label|train|test|dev|val|transcri|annot|cuts|recordings|superv"


def known_formats(scan: Scan) -> dict[str, TableFormat | None]:
    """The format of each file that has been looked at so far."""
    return recall(scan.memo, "formats", dict)


def format_of(scan: Scan, file: str) -> TableFormat | None:
    """The file's format, or None if it can't be read or holds no table."""
    formats = known_formats(scan)
    if file not in formats:
        try:
            lines = head_lines(scan, file)
            by_hand = ({"id": scan.id_column} if scan.id_column else {}) | scan.options.column_map
            formats[file] = sniff(lines, by_hand, partial(are_clips, scan))
        except BadManifest:
            formats[file] = None
    return formats[file]


def tables(scan: Scan, accept: Callable[[str, TableFormat], bool]) -> list[str]:
    """The scan's files whose format is accepted.

    A corpus can hold a million transcripts or series, so only the likeliest files are opened, and
    then any that are named like one that was accepted.
    """

    def accepted(files: Sequence[str]) -> list[str]:
        return [f for f in files if (form := format_of(scan, f)) and accept(f, form)]

    if scan.is_file:
        return accepted(scan.files)
    if scan.memo.tables is None:
        files = scan.others.filter(pl.col("file").str.contains(_suffix_pattern()))
        files = files.filter(~pl.col("file").str.contains(_NO_TABLE))
        if files.height > _FIRST_LOOK // 10:  # A file named like a clip describes that clip only.
            stem = stem_of(pl.col("file"))
            own = stem.is_in(scan.audio.select(stem).to_series().implode())
            files = files.filter(~own)
        name = pl.col("file").str.replace(r"^.*/", "")
        files = files.with_columns(family=name.str.replace_all(r"\d+", "")).sort(
            ~name.str.contains(_LIKELY), pl.col("file").str.count_matches("/"), "file"
        )
        scan.memo.tables = files if scan.audio.height else _without_series(scan, files)
    first, rest = scan.memo.tables[:_FIRST_LOOK], scan.memo.tables[_FIRST_LOOK:]
    found = accepted(first["file"].to_list())
    if 2 * len(found) < first.height:
        rest = rest.join(first.filter(pl.col("file").is_in(found)), on="family", how="semi")
    return sorted(found + accepted(rest["file"].to_list()))


def tables_naming(scan: Scan, files: Sequence[str]) -> list[str]:
    """The tables that list some of these files, and so are none of them. They are joined later."""
    names = {file.rpartition("/")[2].lower() for file in files}
    stems = {name.rpartition(".")[0] for name in names}
    if not scan.audio.height:  # Lists without a header are known by their clips' names.
        know_clips(scan, pl.Series(files, dtype=pl.String))
        known_formats(scan).clear()

    def accept(file: str, form: TableFormat) -> bool:
        keys = [key.replace("\\", "/").rpartition("/")[2].lower() for key in form.keys]
        own = file.rpartition("/")[2].lower()
        others = set(keys) - {own, own.rpartition(".")[0]}
        if 2 * len(others) <= len(keys):  # A series may have a column with its own name.
            return False
        # Its steps may be numbered too, as the series themselves are.
        numbered = re.search(r"\d", own) and all(map(str.isdigit, others))
        return not others.isdisjoint(names) or (
            not numbered and 2 * len(others & stems) > len(others)
        )

    scan.set_aside += (found := tables(scan, accept))
    return found


def _without_series(scan: Scan, files: pl.DataFrame) -> pl.DataFrame:
    """Without the large families of files of which the members tried hold only numbers."""
    family = pl.col("family")
    by_hand = scan.options.columns or scan.options.layout == "table"
    tried = files.head(_FIRST_LOOK).filter(pl.len().over(family) > _SMALL_FAMILY)
    for name, members in tried.group_by(family).agg(pl.col("file").gather([0, -1])).rows():
        forms = [form for file in members if (form := format_of(scan, file))]
        if not forms or (not by_hand and all(form.is_all_numbers for form in forms)):
            files = files.filter(family != name)
    return files


def _suffix_pattern() -> str:
    return f"(?i)(?:{'|'.join(map(re.escape, SUFFIXES))})(?:\\.gz)?$"


def know_clips(scan: Scan, names: pl.Series) -> None:
    """Tell `are_clips` the paths of the clips."""
    scan.memo.stems = names.to_frame().select(stem_of(name_of(pl.first())).hash().sort())[:, 0]


def are_clips(scan: Scan, ids: list[str]) -> bool:
    """Whether most of the ids are the names of audio files here, with or without an extension."""
    if ids and scan.memo.stems is None:
        audio = scan.neighbours.filter(ends_with(pl.col("file"), AUDIO_EXTENSIONS))
        know_clips(scan, audio["file"])
    if not ids or (known := scan.memo.stems) is None or not len(known):
        return False
    asked = pl.Series([re.sub(r"^.*/|\.[A-Za-z]\w{1,3}$", "", name[:300]) for name in ids]).hash()
    nearest = known.gather(known.search_sorted(asked).clip(0, len(known) - 1))
    return 2 * (nearest == asked).sum() > len(ids)
