"""Accounting for the files that a layout did not use: each is joined, named or counted."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal

import polars as pl

from ...collate.notices import Fix
from ...wording import join_with_and
from ..context import Scan, ends_with
from ..decode.audio import AUDIO_EXTENSIONS
from ..manifests import workbooks
from ..manifests.annotations import SUFFIXES as READ_ANNOTATIONS
from ..manifests.columns import is_audio_name
from ..manifests.locating.fileset import map_in_slices
from ..manifests.sniff import TableFormat
from ..manifests.tables import are_clips, format_of, know_clips, known_formats, tables
from ..manifests.text import BadManifest, head_lines
from ..naming import is_list_of_rejects, name_of, stem_of
from ..problems import USE_ALL_AUDIO
from ..splits import split_in_name
from . import sidecars

ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")

_TEXT_TABLES = (".csv", ".tsv", ".psv", ".jsonl", ".ndjson", ".list", ".lst")
_TABLES = (*_TEXT_TABLES, *(f"{suffix}.gz" for suffix in _TEXT_TABLES), *workbooks.SUFFIXES)
_OTHER_DATA = (
    ".parquet",
    ".arrow",
    ".feather",
    ".tfrecord",
    ".tfrecords",
    ".sqlite",
    ".pkl",
    ".h5",
)
_ANNOTATIONS = (".textgrid", ".eaf", ".srt", ".vtt", ".rttm", ".ctm", ".stm", ".trs", ".cha")
_PER_CLIP = (*_ANNOTATIONS, *_TABLES, ".json", ".xml", ".txt", ".lab")
_NEVER_LISTS = (
    r"(?i)(?:^|/)(?:[^/]*(?:read.?me|licen[cs]e|changelog|checksum|md5|sha\d+|sample.?submission|~\$)[^/]*"
    r"|[^/]*\.(?:md|rst|py|sh|ipynb|html?|pdf|png|jpe?g|log|ark|np[yz]|pt)"
    # What Kaldi's scripts derive from the tables that are read.
    r"|spk2utt|utt2(?:num_\w+|uniq)|reco2\w+|(?:feats|cmvn|vad)\.scp)$|(?:^|/)split\d+(?:utt)?/\d+/"
)
_MOST_INSPECTED = 50
"""How many unknown files are opened."""

_NAME_THE_IDS = Fix(
    "If a column holds the files' names, or the {id} of a pattern, name it", "columns", "id=NAME"
)
_WHY = {
    "other": "{} does not list the audio here, so it was not used.",
    "manifest": "{} does not list the audio here, so it was not used. To use it, open that file.",
    "rest": "{} lists audio that this layout leaves out. To use it, open that file.",
    "list": "{} names clips here but was not used, so it neither describes nor leaves out any. "
    "Only a table with a header and one row for each clip is joined. To use it alone, open it.",
    "data": "{} was not read. If it holds clips, open that file; if it lists them, save it as CSV.",
    "archive": "{} was not unpacked. If it holds clips, unpack it.",
    "annotation": "Annotations such as {} were not read. To use them, write a table of path, text "
    "or label and, for segments, start and end.",
    "marks": "Annotations such as {} were not read, since most of the audio has none.",
}


def account_for_leftovers(
    scan: Scan, files: Sequence[str], rows: pl.DataFrame, lists_audio: bool, stated: Collection[str]
) -> pl.DataFrame:
    """The rows, with the tables beside them joined. All other unused files are reported.

    `files` are the layout's own, and `stated` the roles that it read rather than inferred.
    """
    listed = pl.concat(rows.select("^(?:path|target)$").get_columns()).drop_nulls()
    if scan.is_file:
        _report_twins(scan, listed)
        return rows
    if len(files) == len(scan.files) and not scan.set_aside:
        return rows
    known = pl.Series([*{*files, *scan.used} - set(scan.set_aside)], dtype=pl.String)
    left = scan.names.filter(~pl.col("file").is_in(known.implode()))
    if left.height:
        used = map_in_slices(listed, lambda path: path.str.strip_prefix(scan.prefix).hash())
        left = left.filter(~pl.col("file").hash().is_in(used.implode()))
    is_audio = ends_with(pl.col("file"), AUDIO_EXTENSIONS)
    audio, others = left.filter(is_audio)["file"], left.filter(~is_audio)["file"]
    if lists_audio:
        _report_unlisted(scan, audio, "Nothing in the corpus lists this file, so it is not used.")
    else:
        scan.skip("loose audio files", len(audio))
    if len(audio):
        text = f"This layout leaves out {len(audio):,} of the audio files."
        scan.note(text, "unused", USE_ALL_AUDIO)
    counted_already = set(scan.set_aside) & scan.used
    suspects = others.filter(~others.str.contains(_NEVER_LISTS))
    if len(suspects) and rows.height:
        if not lists_audio:  # Lists without a header are known by their clips' names.
            know_clips(scan, sidecars.clip_names(rows))
            known_formats(scan).clear()
        unread = set(suspects)
        texts = tables(scan, lambda file, form: file in unread and _is_table(file, form))
        scan.used -= counted_already
        rows = sidecars.join(scan, rows, texts, stated)
        _report_unused(scan, rows, suspects.filter(~suspects.is_in(list(scan.used))), texts, stated)
    scan.skip("other files", len(set(others) - scan.used - counted_already))
    return rows


def archives(scan: Scan) -> list[str]:
    """The archives here that no folder is named after, and that may hold audio."""
    found = scan.neighbours.filter(ends_with(pl.col("file"), ARCHIVES))["file"].head(1000)
    return [file for file in found if not _is_unpacked(scan, file)]


def _is_unpacked(scan: Scan, archive: str) -> bool:
    stem = re.sub(r"(?i)(?:\.tar)?\.\w+$", "", archive.rpartition("/")[2])
    folder = f"(?:^|/){pl.escape_regex(stem)}/"
    return scan.prefix.endswith(f"/{stem}/") or scan.neighbours["file"].str.contains(folder).any()


def _is_table(file: str, form: TableFormat) -> bool:
    """Whether a file is a table, and not prose or settings."""
    if file.lower().endswith(_TABLES) or not form.has_header:
        return True
    if form.kind != "delimited":
        return "path" in form.roles or any(map(is_audio_name, form.keys))
    alike = sum(len(row) == len(form.columns) > 1 for row in form.sample)
    return alike > max(1, len(form.sample) / 2) or form.key_column is not None


def _report_unused(
    scan: Scan, rows: pl.DataFrame, files: pl.Series, texts: list[str], stated: Collection[str]
) -> None:
    """Name the tables, lists and archives. That warns only where they could change the data."""
    described = bool(rows["text"].count()) or ("label" in stated and bool(rows["label"].count()))
    splits = set(rows["split"].drop_nulls().unique())
    stems = rows.select(stem_of(name_of(pl.lit(sidecars.clip_names(rows))))).to_series()
    table = files.to_frame("file")
    own = table.select(
        stem_of(name_of(pl.col("file"))).str.replace(r"\.\w+$", "").is_in(stems.implode())
    )[:, 0]
    own |= table.select(stem_of(name_of(pl.col("file"))).is_in(stems.implode()))[:, 0]
    own &= ~table.select(ends_with(pl.col("file"), ARCHIVES))[:, 0] & ~files.is_in(texts)
    named: defaultdict[tuple[str, bool], list[str]] = defaultdict(list)
    notes = table.filter(own & table.select(ends_with(pl.col("file"), _PER_CLIP))[:, 0])
    if notes.height and not rows["text"].count():
        readable = (
            notes["file"][0].lower().endswith(READ_ANNOTATIONS)
            and "written" in rows.columns
            and not rows["written"].count()
        )
        named["marks" if readable else "annotation", readable or not described].append(
            notes["file"][0]
        )
    rest, known = table.filter(~own), pl.concat([stems, *rows.select("^part$")])
    obvious = ends_with(pl.col("file"), (*_TABLES, *_OTHER_DATA, *ARCHIVES))
    obvious |= pl.col("file").is_in(texts)
    for place, file in enumerate(
        [*rest.filter(obvious)["file"], *rest.filter(~obvious)["file"][:_MOST_INSPECTED]]
    ):
        form = format_of(scan, file) if file in texts else None
        name, closely = file.rpartition("/")[2].lower(), place < 4 * _MOST_INSPECTED
        split = split_in_name(name)
        new_split = split is not None and not any(split in other for other in splits)
        why = None
        if name.endswith(ARCHIVES):
            why = None if closely and _is_unpacked(scan, file) else "archive"
        elif closely and name.endswith((*_TABLES, ".parquet")) and _is_unusable(scan, file):
            scan.used.add(file)
        elif name.endswith(_OTHER_DATA):
            why = "data"
        elif form and are_clips(scan, form.keys) and is_list_of_rejects(file):
            why = "list"
        elif closely and _names_clips(scan, file, known):
            why = (
                "list"
                if form or name.endswith((*_TABLES, ".txt", ".scp")) or "." not in name
                else "annotation"
            )
        elif form or name.endswith(_TABLES):
            why = "manifest" if form and any(map(is_audio_name, form.keys)) else "other"
            why = "rest" if form and are_clips(scan, form.keys) else why
        elif name.endswith(_ANNOTATIONS):
            why = "annotation"
        if why is not None:
            scan.other_columns += form.columns if form and why == "other" else ()
            divides = form is not None and "split" in form.roles and not splits
            cuts = (
                form is not None and why == "list" and bool(form.roles.keys() & {"offset", "end"})
            )
            rejects = why == "list" and is_list_of_rejects(file)
            wanted = why in ("manifest", "rest") or (not described and why != "archive")
            named[why, wanted or new_split or divides or cuts or rejects].append(file)
    for (why, matters), found in named.items():
        text = _WHY[why].format(found[0])
        if len(found) > 1 and why != "annotation":
            text += f" The same goes for {join_with_and(found[1:])}."
        kind: Literal["note", "unused"] = "unused" if matters else "note"
        fixes = {"other": _NAME_THE_IDS, "marks": Fix("Read them", "layout", "transcripts")}
        scan.note(text, kind, fixes.get(why) if matters else None)


def _names_clips(scan: Scan, file: str, names: pl.Series) -> bool:
    """Whether a file starts with names of clips. A number or a word must lead most lines."""
    try:
        head = "\n".join(head_lines(scan, file, 4096))
    except BadManifest:
        return False
    words = re.findall(r"[\w.-]+", head)
    stems = [word.rpartition(".")[0] for word in words if is_audio_name(word)]
    keys = re.findall(r"""(?m)^[ \t("']*([\w.-]+)""", head)
    ids = [w for w in words if len(w) > 3 and not w.isalpha() and w.strip("0123456789.-")]
    found = set(names.filter(names.is_in([*stems, *keys, *ids])))
    return not found.isdisjoint(stems + ids) or 2 * sum(map(found.__contains__, keys)) > len(keys)


def _report_twins(scan: Scan, listed: pl.Series) -> None:
    """For one manifest, whose siblings may list the rest, only its clips' twins are unlisted."""
    if not scan.memo.nearby or not len(listed):
        return
    path = pl.col("path")
    near = pl.concat(scan.memo.nearby).to_frame()
    near = near.filter(~path.hash().is_in(listed.hash().implode()))
    near = near.filter(ends_with(path, AUDIO_EXTENSIONS))
    if near.height:
        stems = map_in_slices(listed, lambda path: stem_of(path).hash()).implode()
        twins = near.filter(stem_of(path).hash().is_in(stems))["path"].unique().sort()
        _report_unlisted(scan, twins, "The manifest lists a twin of this file, and not this one.")


def _report_unlisted(scan: Scan, files: pl.Series, message: str) -> None:
    table = files.to_frame("path")
    scan.add_problems(table.with_columns(kind=pl.lit("unlisted"), message=pl.lit(message)))


def _is_unusable(scan: Scan, file: str) -> bool:
    """Report a table that might have been the manifest, had it been readable."""
    if scan.is_lfs_pointer(file):
        return True
    if file.lower().endswith(_TABLES):
        try:
            if not "".join(head_lines(scan, file)).strip():
                raise BadManifest("The table is empty. Export it again, or remove it.", "empty")
        except BadManifest as error:
            scan.problem(file, error.kind, error.reason)
            return True
    return False
