"""Kaldi data folders: `wav.scp`, with `segments`, `text`, `utt2spk` and `utt2dur`."""

from __future__ import annotations

import os
import posixpath
import re

import polars as pl

from ...context import Scan
from ...manifests.columns import EXTRA, holds_predictions
from ...manifests.locating import locate
from ...manifests.numbers import parse_numbers
from ...manifests.rows import each_manifest
from ...manifests.text import read_pairs
from ...splits import split_in_name, splits_of
from ..base import Layout, Rows
from .commands import as_files

_TABLES = ("wav.scp", "segments", "utt2dur", "text", "utt2spk", "reco2dur", "utt2num_samples")
_JOB_COPY = r"(?:^|/)split\d+(?:utt)?/\d+/"
_OF_UTTERANCES = r"utt2(?!spk$|dur$|num_|uniq$)\w+"


def find(scan: Scan) -> list[str]:
    """One file for each data folder: its `wav.scp`, or failing that a table of lengths."""
    if scan.is_file:
        name = scan.files[0]
        if name in _TABLES and (scp := scan.beside(name, "wav.scp")):
            return [scp]
        return scan.files if name.lower().endswith(".scp") or name in _TABLES[:3] else []
    folders: dict[str, str] = {}
    for file in sorted(scan.matching(r"wav\.scp|segments|utt2dur"), reverse=True):
        if not re.search(_JOB_COPY, file):
            folders.setdefault(posixpath.dirname(file), file)
    return sorted(folders.values())


def read(scan: Scan, files: list[str]) -> Rows:
    splits = dict(zip(files, splits_of(files), strict=True))

    def data_folder(file: str) -> pl.DataFrame:
        split, folder = splits[file], posixpath.basename(posixpath.dirname(file))
        if len(files) > 1 and (split is None or split_in_name(folder)):
            split = folder or None
        return _utterances(scan, file).with_columns(split=pl.lit(split, pl.String))

    return Rows(locate(scan, each_manifest(scan, files, data_folder)))


def _utterances(scan: Scan, file: str) -> pl.DataFrame:
    def table(name: str, column: str) -> pl.DataFrame:
        found = scan.beside(file, name)
        pairs = read_pairs(scan, found)
        repeated = pairs.filter(~pl.col("key").is_first_distinct())
        message = pl.format("Line {} repeats the id {}, and was ignored.", "row", "key")
        scan.add_problems(
            repeated.select(path=pl.lit(found), kind=pl.lit("bad_row"), message=message)
        )
        return pairs.filter(pl.col("key").is_first_distinct()).rename({"value": column})

    def joined(rows: pl.DataFrame, other: pl.DataFrame, key: str = "key") -> pl.DataFrame:
        other = other.drop("row").rename({"key": key})
        return rows.join(other, on=key, how="left", maintain_order="left")

    scp = posixpath.basename(file) if file.lower().endswith(".scp") else "wav.scp"
    sources = joined(as_files(scan, table(scp, "written")), table("reco2dur", "whole"))
    lengths, texts = table("utt2dur", "length"), table("text", "text")
    if scan.beside(file, "segments"):
        segments = _segments(table("segments", "range"))
        rows = joined(joined(segments, sources, "recording"), lengths)
        unused = sources.join(segments, left_on="key", right_on="recording", how="anti")
        scan.skip("recordings without a segment", unused.height)
        rest = parse_numbers(rows["whole"]) - rows["offset"]
        rows = rows.with_columns(
            duration=pl.coalesce("duration", rest, parse_numbers(rows["length"])),
            at_channels=pl.coalesce("side", "^at_channels$"),
        ).drop("side")
    else:
        rows = joined(sources, lengths) if scan.beside(file, scp) else lengths
        claimed = rows["length"].fill_null(rows.get_column("whole", default=rows["length"]))
        rows = rows.with_columns(duration=parse_numbers(claimed))
        if not rows["duration"].count():  # ESPnet's dumps have only these.
            rows = joined(rows, table("utt2num_samples", "frames"))
            rows = rows.with_columns(frames=parse_numbers(rows["frames"], whole=True))
    orphans = texts.join(rows, on="key", how="anti", maintain_order="left")
    message = pl.format("Line {}: no audio is listed for the utterance {}.", "row", "key")
    text_file = pl.lit(scan.beside(file, "text"), pl.String)
    scan.add_problems(orphans.select(path=text_file, kind=pl.lit("missing"), message=message))
    rows = joined(joined(rows, texts), table("utt2spk", "speaker"))
    for name in sorted(os.listdir(os.path.dirname(scan.absolute(file)))):
        if re.fullmatch(_OF_UTTERANCES, name):  # Such as utt2lang.
            column = name.removeprefix("utt2")
            values = table(name, column if column == "label" else EXTRA + column)
            is_predicted = holds_predictions(column, scan.options.column_map)
            rows = joined(rows, values.fill_null("") if is_predicted else values)
    if scan.beside(file, "spk2gender"):
        rows = joined(
            rows.drop(f"{EXTRA}gender", strict=False),
            table("spk2gender", f"{EXTRA}gender"),
            "speaker",
        )
    # Kaldi makes an utterance its own speaker where that is unknown.
    rows = rows.with_columns(pl.when(pl.col("speaker") != pl.col("key")).then("speaker"))
    return rows.rename({"key": "part"}).drop("length", "whole", "recording", strict=False)


def _segments(segments: pl.DataFrame) -> pl.DataFrame:
    """Lines of `UTTERANCE RECORDING START END [CHANNEL]`. An end of -1 is the recording's end."""
    fields = r"^(?<recording>\S+)\s+(?<start>\S+)\s+(?<end>\S+)(?:\s+\d+)?$"
    parts = segments["range"].str.extract_groups(fields).struct.unnest()
    start, end = parse_numbers(parts["start"]), parse_numbers(parts["end"])
    channel = pl.col("range").str.extract(r"^(?:\S+\s+){3}(\d{1,4})$")
    return segments.select(
        "row",
        "key",
        parts["recording"],
        side=channel,
        offset=start,
        duration=pl.when(end != -1).then(end - start),
        error=pl.when(start.is_null() | end.is_null()).then(pl.lit("bad_row")),
        error_message=pl.when(start.is_null() | end.is_null()).then(
            pl.lit("its line in segments is not an utterance, a recording, a start and an end.")
        ),
    )


LAYOUT = Layout("kaldi", "Kaldi data folder", find, read)
