"""Tables as CSV that a spreadsheet can open without running any of it."""

from __future__ import annotations

import io

import polars as pl

from ..collate.arrays import Bools
from ..corpus import Corpus

_CLIP_COLUMNS = (
    "id",
    "path",
    "seconds",
    "sample_rate",
    "channels",
    "label",
    "text",
    "speaker",
    "split",
)

# Spreadsheets skip leading space, accept full-width signs, and in many locales start a new cell
# at a semicolon or a tab. A plain number is no formula, and is left as it is.
_SIGN = r"[=+\-@＝＋－＠]"
_FORMULA = rf"^(?:[\t\r\n]|\s*{_SIGN})"
_INNER_FORMULA = rf'([;\t\r\n])([ "]*{_SIGN})'
_NUMBER = r"^[+-]?[0-9]+(?:\.[0-9]+)?$"


def clip_rows(corpus: Corpus, excluded: Bools | None = None) -> pl.DataFrame:
    """A row for each clip, with its `start` and `end` in its file where the audio is here."""
    clips = corpus.clips
    first = pl.when("has_audio").then(pl.coalesce("^at_start$", 0))
    frames = {"start": first, "end": first + pl.col("frames")}
    times = {name: (frame / pl.col("sample_rate")).round(9) for name, frame in frames.items()}
    rows = clips.select(*_CLIP_COLUMNS, **times)
    if excluded is not None:
        rows = rows.with_columns(excluded=excluded)
    for extra in corpus.extra_columns:
        name = extra
        while name in rows:
            name = f"extra_{name}"
        rows = rows.with_columns(clips[extra].alias(name))
    return rows


def to_csv(frame: pl.DataFrame) -> bytes:
    """The table as UTF-8 CSV. Text that a spreadsheet would run gets an apostrophe in front."""
    texts = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
    safe = frame.with_columns(
        _escape_formulas(pl.col(name)) for name in frame.select(texts).columns
    )
    names = pl.DataFrame({"name": safe.columns}, schema={"name": pl.String})
    safe.columns = names.select(_escape_formulas(pl.col("name")))["name"].to_list()
    buffer = io.BytesIO()
    safe.write_csv(buffer)
    return buffer.getvalue()


def _escape_formulas(column: pl.Expr) -> pl.Expr:
    text = column.cast(pl.String).str.replace_all(_INNER_FORMULA, "${1}'${2}")
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(risky).then("'" + text).otherwise(text).name.keep()
