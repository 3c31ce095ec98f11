"""Audio with a transcript or an annotation beside each file, or in a twin tree such as `txt/`."""

from __future__ import annotations

import json
import re

import polars as pl

from ...collate.notices import Fix
from ...wording import counted, join_with_and
from ..context import Scan, ends_with, without_audio_endings
from ..decode.audio import AUDIO_EXTENSIONS
from ..manifests.annotations import SUFFIXES, UTTERANCES
from ..manifests.transcripts import read_transcripts
from ..naming import loosely, name_of
from .base import Layout, Rows
from .folder import named_rows

_ENDINGS = (".normalized.txt", ".wav.txt", ".wav.trn", ".original.txt", ".txt", ".lab", ".trn")
_MARKS = (
    *SUFFIXES,
    *(f"{gap}{word}.txt" for gap in "_.- " for word in ("labels", "label", "audacity")),
)
_LANGUAGE = r"\.[a-z]{2,3}(?:-\w+)?$"  # as in talk.en.srt
_SENTENCE = r"[.?!,。？！，]$|(?:\S+\s){3}|[\u0e00-\u0eff\u3000-\u9fff]{6}"


def find(scan: Scan) -> list[str]:
    """The audio, if at least half of it has a transcript or an annotation."""
    if not scan.others.height or not (scan.audio.height or _is_one_annotation(scan)):
        return []
    pairs = _pairs(scan)
    paired = pairs.select(pl.coalesce("transcript", "annotation").count()).item()
    enough = paired and (2 * paired >= pairs.height or scan.options.layout)
    return pairs["file"].to_list() if enough else []


def read(scan: Scan, files: list[str]) -> Rows:
    rows = with_transcripts(scan, named_rows(scan, _pairs(scan)["file"]))
    if "offset" not in rows.columns:
        return Rows(flag_untranscribed(rows))
    role = "text" if rows.drop_nulls("offset")["text"].count() else "label"
    if role == "label":  # An unmarked recording stays whole, and its folder is not such a label.
        rows = rows.with_columns(pl.when(pl.col("offset").is_not_null()).then("label"))
    return Rows(flag_untranscribed(rows, role), (), {role: "marks"})


def with_transcripts(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of whole files with their `text`, or cut into the segments that are marked."""
    pairs = _pairs(scan).with_columns(path=scan.prefix + pl.col("file"))
    pairs = rows.select("path").join(pairs, on="path", how="left", maintain_order="left")
    plain, timed = (read_transcripts(scan, pairs[name]) for name in ("transcript", "annotation"))
    marked = timed["segments"].fill_null(plain["segments"])
    text = plain["text"].fill_null(timed["text"]).set(marked.is_not_null(), None)
    rows = rows.with_columns(text)
    if not marked.count():
        if "marks" in scan.other_columns:
            said = "The marks follow each other as words do, so they were read as transcripts."
            scan.note(said, "guess", Fix("Cut at them instead", "columns", "label=marks"))
        return rows
    sources = pairs["annotation"].zip_with(timed["segments"].is_not_null(), pairs["transcript"])
    marks = [
        mark | {"_file": place, "row": row}
        for place, found in enumerate(marked)
        for row, mark in enumerate(json.loads(found or "[]"), 1)
    ]
    segments = _with_roles(scan, pl.DataFrame(marks, infer_schema_length=None))
    origin = sources.fill_null(pairs["file"]).fill_null("").cast(pl.Categorical)
    rows = rows.with_columns(origin=origin, _file=pl.int_range(pl.len()))
    rows = rows.drop("duration", "frames", strict=False)  # Those are the whole files'.
    rows = rows.join(segments, on="_file", how="left", maintain_order="left_right")
    both = [name.removesuffix("_right") for name in rows.columns if name.endswith("_right")]
    rows = rows.with_columns(pl.coalesce(f"{name}_right", name).alias(name) for name in both)
    return rows.drop("_file", "^.*_right$")


def flag_untranscribed(rows: pl.DataFrame, column: str = "text") -> pl.DataFrame:
    """Mark the rows without text, in a corpus whose clips should all have it."""
    return rows.with_columns(
        warning=pl.when(pl.col(column).is_null()).then(pl.lit("no_transcript")),
        warning_message=pl.lit("This clip has no transcript. Add one, or exclude the clip."),
    )


def _with_roles(scan: Scan, marks: pl.DataFrame) -> pl.DataFrame:
    """Each `mark` as a text or a label. Marks of a point in time have no audio, and are counted."""
    segments = marks.filter(pl.col("duration") != 0)
    scan.skip("marks of a point in time", marks.height - segments.height)
    tiers = segments["tier"].unique(maintain_order=True).to_list()
    if "mark" in segments.columns and len(said := segments["mark"].cast(pl.String).drop_nulls()):
        wordy = 2 * said.str.contains(_SENTENCE).sum() >= len(said)
        varied = said.n_unique() == len(said) and 2 * said.str.contains(" ").sum() >= len(said)
        of_speech = any(map(UTTERANCES.search, tiers))
        spoken = wordy or varied or of_speech
        role, other = ("text", "label") if spoken else ("label", "text")
        segments = segments.with_columns(pl.coalesce(f"^{role}$", "mark").alias(role))
        if spoken and len(tiers) > 1 and not of_speech:  # a tier for each speaker
            segments = segments.with_columns(pl.col("speaker").fill_null(pl.col("tier")))
        if tiers != ["subtitles"]:
            fix = Fix("Choose one tier", "columns", f"{role}={tiers[0]}")
            if len(tiers) == 1:
                fix = Fix(f"Read them as {other}s", "columns", f"{other}={tiers[0]}")
            scan.note(f"Intervals of {join_with_and(tiers)} were read as {role}s.", "guess", fix)
    scan.note(f"The annotations cut the recordings into {counted(segments.height, 'segment')}.")
    if len(tiers) > 1:
        segments = segments.with_columns(pl.col("tier").alias("extra:tier"))
    return segments.drop("tier", "mark", strict=False)


def _is_one_annotation(scan: Scan) -> bool:
    return scan.is_file and scan.path.lower().endswith(SUFFIXES)


def _pairs(scan: Scan) -> pl.DataFrame:
    """Each audio `file`, with its `transcript` and its `annotation`, or nulls."""
    if scan.memo.transcripts is None:
        audio = scan.audio
        if _is_one_annotation(scan):
            audio = scan.neighbours.filter(ends_with(pl.col("file"), AUDIO_EXTENSIONS))
        pairs = audio.with_columns(
            transcript=_companion_files(scan, audio, _ENDINGS),
            annotation=_companion_files(scan, audio, _MARKS),
        )
        scan.memo.transcripts = pairs.drop_nulls("annotation") if scan.is_file else pairs
    return scan.memo.transcripts


def _companion_files(scan: Scan, audio: pl.DataFrame, endings: tuple[str, ...]) -> pl.Series:
    """For each audio file, the file of the same name with the earliest of the endings."""
    name, key = pl.col("name"), pl.col("key")
    ending = f"(?i)({'|'.join(map(re.escape, endings))})$"
    rank = name.str.extract(ending).str.to_lowercase().replace_strict(endings, range(len(endings)))
    texts = scan.others.rename({"file": "name"}).filter(name.str.contains(ending))
    if not texts.height:
        return pl.repeat(None, audio.height, dtype=pl.String, eager=True)
    texts = texts.with_columns(key=loosely(without_audio_endings(name.str.replace(ending, ""))))
    texts = texts.sort(rank, name)
    if endings == _MARKS:
        texts = pl.concat([texts, texts.with_columns(key.str.replace(_LANGUAGE, ""))])
    texts = texts.unique("key", keep="first")
    audio = audio.select(key=loosely(without_audio_endings(pl.col("file"))))
    beside = audio.join(texts, on="key", how="left", maintain_order="left")["name"]
    # Elsewhere in the tree, only a name that no other clip or transcript has will do.
    apart = texts.filter(~name.is_in(beside.drop_nulls().implode()))
    apart = apart.with_columns(name_of(key)).unique("key", keep="none")
    alone = pl.when(key.n_unique().over(name_of(key)) == 1).then(
        name_of(key).str.replace(r"_mic\d$", "")
    )
    elsewhere = audio.select(key=alone).join(apart, on="key", how="left", maintain_order="left")
    return beside.fill_null(elsewhere["name"])


LAYOUT = Layout("transcripts", "Audio with transcripts or annotations", find, read)
