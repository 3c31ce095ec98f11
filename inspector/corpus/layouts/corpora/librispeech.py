"""LibriSpeech: `SPEAKER-CHAPTER-NUMBER.flac`, with a `.trans.txt` for each chapter."""

from __future__ import annotations

import posixpath

import polars as pl

from ...context import Scan
from ...manifests.locating.folders import Folders
from ...manifests.text import BadManifest, guess_reporter, read_text
from ...naming import folder_of, read_folders, sample_of, stem_of
from ...storage.threads import map_files
from ..base import Layout, Rows
from ..transcripts import flag_untranscribed

_TRANSCRIPTS = r"[^/]+\.trans\.txt"
_CLIP = r"(?:^|/)(\d+)-\d+-\d{4}\.\w+$"
_MAX_BYTES = 64 << 20  # LibriSpeech's own text files are under 1 MB


def find(scan: Scan) -> list[str]:
    """The transcripts; or the audio, where it is all named and filed as in LibriSpeech."""
    if transcripts := scan.matching(_TRANSCRIPTS):
        return transcripts
    audio = scan.audio["file"]
    trial = sample_of(audio)
    parts = trial.str.extract_groups(r"(\d+)/(\d+)/(\d+)-(\d+)-\d{4}\.\w+$").struct.unnest()
    filed = parts.select((pl.nth(0) == pl.nth(2)) & (pl.nth(1) == pl.nth(3))).to_series()
    flac = trial.str.contains(_CLIP) & trial.str.ends_with(".flac")
    if len(trial) and (filed.fill_null(False) | flac).all():
        return audio.to_list()
    return audio.to_list() if scan.options.layout else []


def read(scan: Scan, files: list[str]) -> Rows:
    transcripts = scan.matching(_TRANSCRIPTS)
    lines = _lines(scan, transcripts)
    audio = scan.audio["file"]
    if scan.is_file and transcripts:
        audio = Folders(scan).tree(scan.prefix).paths.str.strip_prefix(scan.prefix).alias("file")
    clips = audio.to_frame().with_columns(key=stem_of(pl.col("file")))
    # Of twins in several codecs, the FLAC is the clip. The others are then reported as unlisted.
    clips = clips.sort(~pl.col("file").str.ends_with(".flac"), "file").unique("key", keep="first")
    if transcripts:
        chapters = lines.select(folder_of(pl.col("key")).unique()).to_series().implode()
        ours = pl.col("file").str.contains(_CLIP) | folder_of(pl.col("file")).is_in(chapters)
        clips = clips.filter(ours)
    how = "left" if scan.is_file and transcripts else "full"
    rows = lines.join(clips, on="key", how=how, coalesce=True).sort("key")  # type: ignore[arg-type]
    rows = rows.with_columns(
        read_folders(rows["key"])["split"],
        path=scan.prefix + pl.col("file"),
        written=pl.col("key") + ".flac",
        speaker=pl.col("key").str.extract(r"(?:^|/)([^/-]+)-[^/]*$"),
    ).drop("key", "file")
    return Rows(flag_untranscribed(rows) if transcripts else rows)


def _lines(scan: Scan, transcripts: list[str]) -> pl.DataFrame:
    """`key` (a clip's path without its extension), `text`, `origin` and `row`."""

    def text_of(file: str) -> str | BadManifest:
        try:
            return read_text(scan, file, _MAX_BYTES, guess_reporter(scan, file))
        except BadManifest as error:
            return error

    rows, done = [], 0
    for batch in map_files(text_of, transcripts):
        for file, text in zip(transcripts[done : done + len(batch)], batch, strict=True):
            if isinstance(text, BadManifest):
                scan.problem(file, text.kind, str(text))
                continue
            folder = posixpath.join(posixpath.dirname(file), "")
            for row, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n")):
                if words := line.strip().split(None, 1):
                    rows.append((folder + words[0], (*words, None)[1], file, row + 1))
        done += len(batch)
        scan.progress("Reading transcripts", done, len(transcripts))
    schema = {"key": pl.String, "text": pl.String, "origin": pl.Categorical, "row": pl.UInt32}
    return pl.DataFrame(rows, schema=schema, orient="row")


LAYOUT = Layout("librispeech", "LibriSpeech", find, read)
