"""Tables as CSV that a spreadsheet can open without running any of it."""

from __future__ import annotations

import io

import polars as pl

CLIP_COLUMNS = (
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
