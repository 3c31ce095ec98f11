"""Files that each hold one clip's transcript."""

from __future__ import annotations

import re
from functools import partial

import polars as pl

from ...wording import counted
from ..context import Scan
from ..storage.encoding import guess_notice
from .text import BadManifest, read_text

MAX_TRANSCRIPT_BYTES = 1 << 20  # the speech of some 20 hours

_TIMED = re.compile(r"\s*\d[\d.,]*\s+\d[\d.,]*\s+(\S.*)")
_SCHEMA = dict.fromkeys(("text", "kind", "message", "encoding"), pl.String)


def read_transcripts(scan: Scan, files: pl.Series) -> pl.Series:
    """The text of each file, or null. A file that can't be read is listed as a problem."""
    found = files.drop_nulls().unique(maintain_order=True).alias("path")
    name, read = f"transcripts {scan.options.text_encoding}", partial(_transcript, scan)
    texts = scan.measure_files(name, found, read, _SCHEMA, "Reading transcripts").with_columns(
        found
    )
    scan.used.update(found.str.strip_prefix(scan.prefix))
    scan.add_problems(texts.drop_nulls("kind"))
    if len(guessed := texts["encoding"].drop_nulls()):
        what = f"The text of {counted(len(guessed), 'transcript')}"
        scan.add_notice(guess_notice(what, " or ".join(guessed.unique().sort())))
    return files.to_frame("path").join(texts, on="path", how="left", maintain_order="left")["text"]


def _transcript(scan: Scan, path: str) -> tuple[str | None, ...]:
    guessed: list[str] = []
    try:
        text = read_text(scan, path, MAX_TRANSCRIPT_BYTES, guessed.append)
    except BadManifest as error:
        return None, error.kind, error.reason, None
    text = " ".join(_without_times(text).split())
    if re.fullmatch(r"\.\./\S+", text):  # As in THCHS-30's split folders.
        return None, "bad_manifest", f"It only points to {text}. Copy that file here.", None
    return text or None, None, None, next(iter(guessed), None)


def _without_times(text: str) -> str:
    """Only the words of a transcript whose lines start with times, as TIMIT's and HTK's do."""
    lines = [line for line in text.removeprefix("#\n").splitlines() if line.strip()]
    timed = [found for line in lines if (found := _TIMED.match(line))]
    # One line of speech may itself start with two numbers.
    sure = len(lines) > 1 or re.match(r"0 \d{4,} |\S+\t\S+\t", text)
    return " ".join(found[1] for found in timed) if sure and len(timed) == len(lines) else text
