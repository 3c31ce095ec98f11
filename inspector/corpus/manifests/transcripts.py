"""Files that each hold one clip's transcript."""

from __future__ import annotations

import json
import re
from functools import partial

import polars as pl

from ...wording import counted
from ..context import Scan
from ..storage.encoding import guess_notice
from .annotations import SUFFIXES, interpret, parse_tiers
from .text import BadManifest, read_text

MAX_TRANSCRIPT_BYTES = 1 << 20  # the speech of some 20 hours
MAX_ANNOTATION_BYTES = 64 << 20  # the same, with every phone aligned

_TIMED = re.compile(r"\s*\d[\d.,]*\s+\d[\d.,]*\s+(\S.*)")
_SCHEMA = dict.fromkeys(("text", "segments", "tiers", "kind", "message", "encoding"), pl.String)


def read_transcripts(scan: Scan, files: pl.Series) -> pl.DataFrame:
    """Each file's `text`, and as JSON the `segments` that it marks; or nulls.

    A file that can't be read is listed as a problem.
    """
    found = files.drop_nulls().unique(maintain_order=True).alias("path")
    name = f"transcripts {scan.options.text_encoding} {scan.options.columns}"
    texts = scan.measure_files(
        name, found, partial(_transcript, scan), _SCHEMA, "Reading transcripts"
    )
    texts = texts.with_columns(found)
    scan.used.update(found.str.strip_prefix(scan.prefix))
    scan.add_problems(texts.drop_nulls("kind"))
    names = texts["tiers"].drop_nulls().unique().sort().head(100)
    scan.other_columns += [tier for lines in names for tier in lines.split("\n")]
    if len(guessed := texts["encoding"].drop_nulls()):
        what = f"The text of {counted(len(guessed), 'transcript')}"
        scan.add_notice(guess_notice(what, " or ".join(guessed.unique().sort())))
    texts = files.to_frame("path").join(texts, on="path", how="left", maintain_order="left")
    return texts.select("text", "segments")


def _transcript(scan: Scan, path: str) -> tuple[str | None, ...]:
    """A row of `_SCHEMA`."""
    guessed: list[str] = []
    limit = MAX_ANNOTATION_BYTES if path.lower().endswith(SUFFIXES) else MAX_TRANSCRIPT_BYTES
    try:
        text = read_text(scan, path, limit, guessed.append)
        if (tiers := parse_tiers(text, path)) is not None:
            text, segments = interpret(tiers, scan.options.column_map)
        else:
            text, segments = _without_times(text), []
        if re.fullmatch(r"\.\./\S+", text := " ".join(text.split())):  # As in THCHS-30's splits.
            raise BadManifest(f"It only points to {text}. Copy that file here.")
    except BadManifest as error:
        return None, None, None, error.kind, error.reason, None
    marked = json.dumps(segments) if segments else None
    return (
        text or None,
        marked,
        "\n".join(tiers or ()) or None,
        None,
        None,
        next(iter(guessed), None),
    )


def _without_times(text: str) -> str:
    """Only the words of a transcript whose lines start with times, as TIMIT's and HTK's do."""
    lines = [line for line in text.removeprefix("#\n").splitlines() if line.strip()]
    timed = [found for line in lines if (found := _TIMED.match(line))]
    # One line of speech may itself start with two numbers.
    sure = len(lines) > 1 or re.match(r"0 \d{4,} |\S+\t\S+\t", text)
    return " ".join(found[1] for found in timed) if sure and len(timed) == len(lines) else text
