"""Columns from file names, by a pattern in the syntax of the `parse` library."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import parse
import polars as pl

from ..collate.notices import Fix
from .naming import composed, last_parts
from .problems import CorpusError

DESCRIBED = ("label", "text", "speaker", "split")
"""padwise's own columns that users may set."""

MAX_FIELDS = 12
"""The time that a name takes to fail grows as its length to the power of the fields."""

FIX_PATTERN = Fix("Give one such as {speaker}_{}_{label}.wav", "pattern")


def compile_pattern(pattern: str) -> parse.Parser:
    """Raises `CorpusError` if the pattern is malformed, or gives no column."""
    try:
        parser = parse.compile(unicodedata.normalize("NFC", pattern).removeprefix("./"))
        parser.parse("")
    except (ValueError, NotImplementedError) as error:
        raise CorpusError(f"The pattern {pattern} is malformed: {error}.", FIX_PATTERN) from None
    fields, plain = (
        len(parser.named_fields) + len(parser.fixed_fields),
        parse.PARSE_RE.split(pattern),
    )
    if not parser.named_fields:
        why = "names no column"
    elif any(text in ("{", "}") for part in plain[::2] for text in part):
        why = "has a brace that encloses no field. A field's name has no spaces"
    elif fields > MAX_FIELDS:
        why = f"has over {MAX_FIELDS} fields. One {{}} can stand for several parts"
    else:
        return parser
    raise CorpusError(f"The pattern {pattern} {why}.", FIX_PATTERN)


def name_endings(pattern: str, paths: pl.Series) -> pl.Series:
    """What a pattern is held against: each name, with as many folders as the pattern has."""
    ending = last_parts(pl.first(), pattern.removeprefix("./").count("/") + 1)
    return paths.to_frame().select(composed(ending.fill_null(pl.first()))).to_series()


def match_names(pattern: str, names: Sequence[str] | pl.Series) -> pl.DataFrame:
    """A row for each name, with a String column for each field: null if it doesn't match."""
    parser = compile_pattern(pattern)
    columns: dict[str, list[str | None]] = {}
    for row, name in enumerate(names):
        if found := parser.parse(name):
            for written, value in found.named.items():
                field = written.lower() if written.lower() in DESCRIBED else written
                if field not in columns:
                    columns[field] = [None] * len(names)
                columns[field][row] = str(value)
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
