"""A Kaldi data folder. Its tables are sorted by their bytes, as Kaldi requires."""

import re
from collections.abc import Sequence
from functools import partial

import polars as pl

from ...collate.notices import Notice
from ...corpus.naming import name_of
from ..errors import ExportError
from .tables import extra_names, note_lost_targets

_BREAK = r"[\n\r]"
_OWN_TABLES = re.compile(r"spk|dur|uniq|num_\w*")


def kaldi_files(
    name: str, clips: pl.DataFrame, extras: Sequence[str], notices: list[Notice]
) -> dict[str, bytes]:
    def has_meaning(column: str) -> bool:
        is_partial = column == "lang" and "lang" in clips and clips["lang"].has_nulls()
        return is_partial or bool(_OWN_TABLES.fullmatch(column))  # Lhotse wants every language.

    others = extra_names(extras, has_meaning, notices, partial(re.sub, r"\W", "_"))
    others["label"] = "label"
    _check(clips, ["path", "text", *others.values()], notices)
    rows = _with_keys(clips)
    start = pl.col("at_offset").fill_null(0)
    end = (pl.col("at_start").fill_null(0) + pl.col("frames")) / pl.col("sample_rate")
    utterance, speaker = pl.col("_utterance"), pl.col("_speaker")
    tables = {
        "wav.scp": rows.select("_recording", "_source").unique(),
        "segments": rows.select(
            utterance, "_recording", start.round(9), end.round(9).alias("_end")
        ),
        "text": rows.select(utterance, "text"),
        "utt2spk": rows.select(utterance, speaker),
        "spk2utt": rows.group_by(speaker).agg(utterance.sort().str.join(" ")),
        "utt2dur": rows.select(utterance, "seconds"),
    }
    for table, column in others.items():
        if rows[column].count():
            tables[f"utt2{table}"] = pl.DataFrame([rows["_utterance"], rows[column]]).drop_nulls()
    return {f"{name}/{table}": _lines(values) for table, values in tables.items()}


def _check(clips: pl.DataFrame, columns: Sequence[str], notices: list[Notice]) -> None:
    """Refuse or name what Kaldi's tables can't hold."""
    path, channels = pl.col("path"), pl.col("at_channels")
    faults: dict[str, pl.Series | pl.Expr] = {
        f"a line break in its {name}": clips[name].cast(pl.String).str.contains(_BREAK)
        for name in columns
    }
    faults |= {
        "some of its file's channels, but more than one": channels.str.contains(","),
        # Kaldi would run the first as a command, and the second would end its quotes.
        "a path that ends in |, or a space": path.str.contains(r"[|\s]$"),
        "a quote in the path of a channel": path.str.contains("'") & channels.is_not_null(),
    }
    for fault, where in faults.items():
        if len(ids := clips.filter(where)["id"]):
            raise ExportError(
                f"{ids[0]} has {fault}, which Kaldi's tables can't hold. Change or exclude such "
                "clips, or write another format."
            )
    note_lost_targets(clips, "Kaldi", notices)
    if clips["speaker"].str.contains(r"\s").any():
        notices.append(Notice("renamed", "Spaces in the speakers' names are written as _."))
    if (clips["channels"] > 1).any():
        notices.append(Notice("channels", "Kaldi reads only the first of a clip's channels."))
    if not clips["path"].str.contains(r"(?i)\.wav$").all():
        text = "wav.scp names files that are not WAV. Lhotse reads them, and Kaldi itself doesn't."
        notices.append(Notice("format", text))


def _with_keys(clips: pl.DataFrame) -> pl.DataFrame:
    """An utterance's key starts with its speaker's, so that both sort alike."""
    path, channel = pl.col("path"), pl.col("at_channels")
    speaker = pl.col("speaker").str.replace_all(r"\s", "_")
    command = pl.format("sox '{}' -t wav - remix {} |", path, channel.cast(pl.Int64) + 1)
    rows = clips.with_columns(_source=command.fill_null(path), _speaker=speaker)
    utterance = pl.concat_str("_speaker", "id", separator="-", ignore_nulls=True)
    recording = pl.concat_str(name_of(path), channel, separator="-", ignore_nulls=True)
    rows = rows.with_row_index("_row")
    for key, name, thing in (
        ("_utterance", utterance, "_row"),
        ("_recording", recording, "_source"),
    ):
        rows = rows.with_columns(name.str.replace_all(r"\s", "_").alias(key))
        while rows[key].n_unique() < rows[thing].n_unique():  # Namesakes are numbered.
            number = pl.col(thing).rank("dense").over(key)
            numbered = pl.when(number > 1).then(pl.format("{}-{}", key, number)).otherwise(key)
            rows = rows.with_columns(numbered.alias(key))
    return rows.with_columns(pl.col("_speaker").fill_null(pl.col("_utterance")))


def _lines(table: pl.DataFrame) -> bytes:
    line = pl.concat_str(pl.all(), separator=" ", ignore_nulls=True) + "\n"
    return str(table.sort(table.columns[0]).select(line.str.join("")).item()).encode()
