"""A manifest's other columns: they stay with the clips, and those that may matter are named."""

from __future__ import annotations

import re
from collections.abc import Mapping

import polars as pl

from ...collate.notices import Fix
from ...wording import join_names
from ..context import Scan
from ..editing import is_reserved
from ..manifests.columns import EXTRA, find_column, holds_predictions, is_audio_name, words_of
from ..naming import sample_of
from ..pattern import DESCRIBED

_WHOLE = r"^(?:0|-?[1-9]\d{0,17})$"
_DECIMAL = r"^-?(?:0|[1-9]\d{0,14})(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]\d+)?$|^-?inf$"
_STARTS = {"start", "begin", "onset", "offset", "from", "tmin", "xmin", "t0"}
_ENDS = {"end", "stop", "to", "tmax", "xmax", "t1"}
_FLAGS = re.compile(
    r"skip\w*|exclude\w*|include\w*|ignored?|deleted?|removed?|reject\w*|discard\w*|drop\w*"
    r"|keep|use|usable|(?:in)?valid|bad|corrupt\w*|train\w*|test\w*|holdout"
)


def extra_columns(rows: pl.DataFrame, by_hand: Mapping[str, str]) -> list[pl.Series]:
    """The `extra:` columns under their final names, as numbers where every cell is a plain one.

    A name that padwise uses itself gets `manifest_` in front.
    """
    kept: dict[str, pl.Series] = {}
    for column in rows:
        name = column.name.removeprefix(EXTRA)
        if name == column.name or not column.count() or column.dtype.is_nested():
            continue
        typed = column.cast(pl.String) if stays_text(name, by_hand) else _typed(column)
        if name == "prediction" and typed.dtype == pl.String:
            numbers = _typed(typed.replace("", None))
            typed = numbers if numbers.count() and numbers.dtype.is_numeric() else typed
        while is_reserved(name) or name in DESCRIBED or name in kept:
            name = f"manifest_{name}"
        kept[name] = typed.alias(name)
    return list(kept.values())


def stays_text(name: str, by_hand: Mapping[str, str]) -> bool:
    """Predictions may only look like numbers, though a column `prediction` may hold scores."""
    return name != "prediction" and holds_predictions(name.removeprefix("joined_"), by_hand)


def note_unused(scan: Scan, clips: pl.DataFrame, extras: list[pl.Series], of_files: bool) -> None:
    """Name the columns that, by their names or their values, could change what a clip is."""
    nameless = not (clips["text"].count() or clips["label"].count())
    for column in extras:
        name, words = column.name.removeprefix("manifest_"), set(words_of(column.name))
        values = sample_of(column.drop_nulls()).cast(pl.String, strict=False).drop_nulls()
        why, role = None, None
        if of_files and column.dtype.is_numeric() and words & (_STARTS | _ENDS):
            why, role = "it may say where in its file a clip lies", "end"
            role = "offset" if words & _STARTS else role
        elif words & {"channel", "side"} and clips["channels"].fill_null(2).gt(1).any():
            why = "it may choose one of a file's channels, and all are read"
        elif of_files and words & {"speed", "tempo", "gain"} and column.dtype.is_numeric():
            why = "it may be a change to make to the audio"
        elif of_files and 2 * sum(map(is_audio_name, values)) > len(values):
            why, role = "it names other audio files", "target"
        elif any(map(_FLAGS.fullmatch, words)) and 1 < column.n_unique() <= 3:
            why = "it may mark rows to leave out, which corpus.filter can do"
        if why is not None:
            fix = Fix("Use it", "columns", f"{role}={name}") if role else None
            scan.note(f"The column {name} was not applied: {why}.", "unused", fix)
    extras = [
        column
        for column in extras
        if not find_column(scan.id_column or "", [column.name.removeprefix("manifest_")])
    ]
    if nameless and extras:
        names = join_names((column.name.removeprefix("manifest_") for column in extras), 12)
        text = f"The clips have no label or text, and these columns have no role: {names}."
        scan.note(text, fix=Fix("If one is the label, name it", "columns", "label=NAME"))


def _typed(column: pl.Series) -> pl.Series:
    """`007` is a name and stays text, as does any column with a cell that is not a number."""
    if column.dtype != pl.String:
        plain = column.dtype.is_integer() or column.dtype.is_float() or column.dtype == pl.Boolean
        return column if plain else column.cast(pl.String, strict=False)
    for pattern, kind in ((_WHOLE, pl.Int64), (_DECIMAL, pl.Float64)):
        if all(part.str.contains(pattern).all() for part in (column.head(50), column)):
            return column.cast(kind)
    return column
