"""Saying why a path gave no clips, and what to do about it."""

from __future__ import annotations

import difflib
import os

import polars as pl

from ...collate.notices import Fix
from ...wording import join_with_and
from ..context import Scan
from ..manifests.rows import describe_columns
from ..manifests.tables import format_of, tables
from ..manifests.text import BadManifest, head_lines
from ..problems import LFS_MESSAGE, NAME_PATH_COLUMN, USE_ALL_AUDIO, CorpusError, fix_for, worded
from .leftovers import ARCHIVES, archives

_MOST_INSPECTED = 200  # files opened to explain a refusal
_FIND_IDS = Fix("If the ids are parts of the files' names, say which part", "pattern", "xc{id}.wav")


def no_such_path(path: str, may_hint: bool) -> CorpusError:
    parent, name = os.path.split(path)
    try:
        near = difflib.get_close_matches(name, os.listdir(parent) if may_hint else [], 1)
    except (OSError, ValueError):
        near = []
    hint = f"Did you mean {os.path.join(parent, near[0])}?" if near else "Check the path."
    return CorpusError(f"{path} does not exist. {hint}")


def no_clips(scan: Scan, layout: str | None, columns: tuple[str, ...] = ()) -> CorpusError:
    """The error for a corpus whose every file and row was a problem."""
    causes = scan.causes()
    telling = causes.filter(pl.col("kind") != "unlisted")
    kinds = worded(telling)["kind"]
    message, fix = f"{scan.path} has no usable clips.", None
    if telling.height:
        counts = kinds.value_counts().sort("count", "kind", descending=[True, False])
        kind = "lfs_pointer" if "lfs_pointer" in counts["kind"] else counts["kind"][0]
        path, cause, reason, _ = telling.filter(kinds == kind).row(0)
        summary = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.rows())
        message = f"{scan.path} has no usable clips ({summary}). {path}: {reason}"
        fix = fix_for(cause)
    elif layout is not None:
        message += " It lists none."
    if causes.height > telling.height and not scan.is_file:
        fix = _FIND_IDS if scan.options.column_map.keys() & {"id", "path"} else USE_ALL_AUDIO
    if "missing" in kinds:
        message += packed_audio(scan)
    return CorpusError(message, fix, causes=causes, layout=layout, columns=columns)


def packed_audio(scan: Scan) -> str:
    """A sentence, after a space, about archives that may hold missing audio; or nothing."""
    found = archives(scan)
    return f" The audio may still be in {join_with_and(found)}: unpack that first." if found else ""


def no_layout(scan: Scan) -> CorpusError:
    """The error for a path in which no layout found anything."""
    if any([scan.is_lfs_pointer(file) for file in scan.files[:_MOST_INSPECTED]]):  # noqa: C419
        causes = scan.causes()
        first = causes.filter(pl.col("kind") == "lfs_pointer")["path"][0]
        return CorpusError(f"{scan.absolute(first)}: {LFS_MESSAGE}", causes=causes)
    if scan.causes().height:
        return no_clips(scan, None)
    if scan.options.layout is not None:
        return CorpusError(
            f"{scan.path} has no files of the layout {scan.options.layout}.",
            Fix("Leave the layout to be detected, or choose another", "layout"),
        )
    if archives := scan.with_suffix(*ARCHIVES):
        return CorpusError(f"{scan.absolute(archives[0])} is an archive. Unpack it first.")
    headed = tables(scan, lambda file, form: scan.is_file or not file.lower().endswith(".txt"))
    if headed and (form := format_of(scan, headed[0])):
        return CorpusError(
            f"No column of {scan.absolute(headed[0])} holds a path or a duration. "
            f"{describe_columns(form.columns)}",
            NAME_PATH_COLUMN,
            columns=form.columns,
        )
    if not scan.files:
        return CorpusError(f"{scan.path} is empty. Choose a folder of audio, or a manifest.")
    if scan.is_file:
        try:
            if not "".join(head_lines(scan, scan.path)).strip():
                return CorpusError(f"{scan.path} is empty.")
        except BadManifest as error:
            return CorpusError(f"{scan.path} is neither audio nor a manifest. {error}")
        return CorpusError(
            f"{scan.path} is neither audio nor a manifest. A table needs a header row that names "
            "a path or a duration column."
        )
    return CorpusError(
        f"{scan.path} holds no audio, manifest or series among its {len(scan.files):,} files. "
        "Choose the folder that holds the clips, or a manifest file."
    )
