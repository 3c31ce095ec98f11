"""What the names of files and folders say: splits, classes and speakers."""

from __future__ import annotations

import re
from typing import Literal

import polars as pl

from .splits import nearest, split_folders, split_in_name

AUDIO_FOLDERS = ("audio", "wavs", "wav", "clips", "audios", "flac", "mp3", "recordings", "sounds")
"""Where people keep a manifest's audio."""

ABSOLUTE = r"^(?:/|[A-Za-z]:/)"

_NO_CLASS = re.compile(rf"(?:(?:{'|'.join(AUDIO_FOLDERS)}|data|dataset|files)[-_ ]?)+")
_REJECTS = re.compile(
    r"(?<![a-z])(?:reject|reported|exclu[ds]|ignore|skip|bl[ao]ck.?list|duplicate|corrupt"
    r"|(?:errors?|bad|broken|missing|failed|flagged|removed|deleted)(?![a-z]))"
)
_CLEANED = re.compile(r"(?<![a-z])(?:no|non|not|without|wo|clean\w*|filtered)(?![a-z])")
_SPEAKER_FOLDER = r"(?i)^(?:speaker|spk|actor|id|p|s|ssb)[-_ ]?\d+$"

_EMOTIONS = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgust", "surprised")
_RAVDESS = {f"0{code}": name for code, name in enumerate(_EMOTIONS, 1)}
_SCHEMES = (
    r"(?:^|/)0[1-3]-0[12]-(?<label>0[1-8])-0[12]-0[12]-0[12]-(?<speaker>\d\d)\.\w+$",  # RAVDESS
    r"(?:^|/)(?<speaker>1\d{3})_[A-Z]{3}_(?<label>[A-Z]{3})_[A-Z]{1,2}\.\w+$",  # CREMA-D
    r"(?i)(?:^|/)dr[1-8]/(?<speaker>[fm][a-z]{3}\d)/[^/]+$",  # TIMIT
    r"(?:^|/)(?<speaker>\d+)/\d+/\d+_\d+_\d{6}(?:_\d{6})?\.\w+$",  # LibriTTS and MLS
)
"""Well-known ways of naming files, in which the folders are no classes."""
_MOST_NAMES = 0.8  # the share that must follow a scheme


def folder_of(path: pl.Expr) -> pl.Expr:
    """A path up to and including its last slash."""
    return path.str.extract(r"(?s)^.*/|^", 0)


def name_of(path: pl.Expr) -> pl.Expr:
    return path.str.extract(r"[^/]*$", 0)


def last_parts(path: pl.Expr, count: int) -> pl.Expr:
    """The last `count` parts of a path, or null if it has fewer. A count of 0 keeps them all."""
    return path.str.extract(f"(?:[^/]+/){{{count - 1}}}[^/]+$", 0) if count else path


def stem_of(path: pl.Expr) -> pl.Expr:
    """A path without its extension."""
    return path.str.replace(r"\.[A-Za-z0-9]{1,5}$", "")


def composed(text: pl.Expr, form: Literal["NFC", "NFKC"] = "NFC") -> pl.Expr:
    """Normalised text. That is slow, and is spared where all the letters are plain Latin ones."""
    may_change = text.str.contains(r"[^\x00-\x7F\xC0-\x{131}‘’“”–—]")
    return pl.coalesce(pl.when(may_change).then(text).str.normalize(form), text)


def plain_words(text: pl.Expr) -> pl.Expr:
    """A transcript in lower case, without punctuation, and with single spaces."""
    plain = composed(text).str.to_lowercase().str.replace_all(r"\p{P}+", "")
    return plain.str.replace_all(r"\s\s+|[^\S ]", " ").str.strip_chars()


def distinct_in_order(values: pl.Series) -> pl.Series:
    """Each value once, with numbers by their size, also in text: 2 before 10, and s2 before s10."""
    distinct = values.drop_nulls().unique()
    if distinct.dtype != pl.String:
        return distinct.sort()
    text = pl.first()
    padded = text.str.replace_all("[0-9]+", "0" * 12 + "${0}")
    keys = (
        text.cast(pl.Float64, strict=False),
        padded.str.replace_all("0*([0-9]{12})", "${1}"),
        text,
    )
    return distinct.to_frame().select(text.sort_by(keys, nulls_last=True)).to_series()


def ranks_of(values: pl.Series) -> pl.Series:
    """Each value's place in `distinct_in_order`, from 0. That of a null is null."""
    distinct = distinct_in_order(values)  # many times faster than ranking every value
    places = pl.int_range(len(distinct), eager=True)
    return values.replace_strict(distinct, places, default=None, return_dtype=pl.Int64)


def loosely(path: pl.Expr) -> pl.Expr:
    """A path without regard to case or Unicode form."""
    return composed(path).str.to_lowercase()


def shared_folder(paths: pl.Series) -> str:
    """The deepest folder that all the paths start with, ending in a slash; or an empty string."""
    first, last = str(paths.min()), str(paths.max())
    while first and not (first.endswith("/") and last.startswith(first)):
        first = first[: first.rfind("/", 0, -1) + 1]
    return first


def sample_of(column: pl.Series, size: int = 200) -> pl.Series:
    """At least `size` values, if there are that many, spread evenly."""
    return column.gather_every(max(1, len(column) // size))


def without_prefix(paths: pl.Series, prefix: str) -> pl.Series:
    """The paths without a leading folder. Where none has it, they are not copied."""
    found = paths.count() and paths.str.starts_with(prefix).any()
    return paths.str.strip_prefix(prefix) if found else paths


def is_list_of_rejects(file: str) -> bool:
    """Whether a table's name says that its clips are faulty, as `reported-audios.tsv` does."""
    name = file.rpartition("/")[2].lower()
    return bool(_REJECTS.search(name)) and not _CLEANED.search(name) and not split_in_name(name)


def read_folders(files: pl.Series) -> pl.DataFrame:
    """The `split` and `label` that each file's folders give it. Paths are from the root."""
    folders = files.to_frame().select(folder=folder_of(pl.first()))
    paths = {folder: tuple(folder.split("/")[:-1]) for folder in folders["folder"].unique()}
    named = split_folders(paths.values())
    splits, classes = [], []
    for parts in paths.values():
        found = [named.get(parts[: depth + 1]) for depth in range(len(parts))]
        splits.append(nearest(parts, named))
        rest = [part for part, split in zip(parts, found, strict=True) if not split]
        classes.append([part for part in rest if not _NO_CLASS.fullmatch(part.lower())])
    # The class is the first folder in which the files differ.
    levels = range(max(map(len, classes), default=0))
    level = next((i for i in levels if len({c[i] for c in classes if len(c) > i}) > 1), None)
    labels = [c[level] if level is not None and len(c) > level else None for c in classes]
    columns = {"folder": list(paths), "split": splits, "label": labels}
    known = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    known = known.with_columns(pl.col("label").str.normalize("NFC"))
    return folders.join(known, on="folder", how="left", maintain_order="left").drop("folder")


def read_names(files: pl.Series) -> pl.DataFrame:
    """`split`, `label` and `speaker`, from folders and from names such as `7_jackson_32.wav`."""
    table = read_folders(files)
    label = pl.col("label")
    pattern = r"(?:^|/)(?<word>[^_/]+)_(?<who>[^_/]+)_\d+\.\w+$"
    trial = sample_of(files)
    for scheme in _SCHEMES:
        if trial.str.contains(scheme).sum() >= _MOST_NAMES * len(trial) > 0:
            parts = files.str.extract_groups(scheme).struct.unnest()
            named = parts["label"].replace(_RAVDESS) if "label" in parts.columns else None
            return table.with_columns(parts["speaker"], label=pl.lit(named, pl.String))
    if trial.str.contains(pattern).sum() >= _MOST_NAMES * len(trial) > 0:
        parts = files.str.extract_groups(pattern).struct.unnest()
        word, who = parts["word"].str.normalize("NFC"), parts["who"].str.normalize("NFC")
        digits = word.str.contains(r"^\d\d?$").all()
        by_speaker = (who == table["label"]).all() and table["label"].count() > 0
        people = by_speaker or not who.str.contains(r"^\d+$").all()
        if people and (digits or 1 < word.n_unique() <= len(files) / 2):
            keep_folders = table["label"].count() and not by_speaker
            return table.with_columns(label=label if keep_folders else word, speaker=who)
    speakers = table["label"].unique().str.contains(_SPEAKER_FOLDER).all()
    return table.with_columns(speaker=label if speakers else pl.lit(None, pl.String))
