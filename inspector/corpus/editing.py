"""Checking and evaluating what `Corpus.with_columns` and `Corpus.filter` are given."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from .pattern import DESCRIBED
from .problems import CorpusError

_RESERVED = re.compile(
    r"(?s)|[_^*].*|at_.*|id|path|seconds|frames|sample_rate|channels|has_audio|target|audio|kind"
    r"|message|peak|non_finite|digest|loudness|clipped|(?:leading|trailing)_silence"
)


def is_reserved(name: str) -> bool:
    """Whether a column's name is one that the scan, `--verify` or an item has a use for."""
    return _RESERVED.fullmatch(name) is not None


def new_columns(
    clips: pl.DataFrame, expressions: Sequence[Any], named: Mapping[str, Any]
) -> list[pl.Series]:
    """The columns, each with a value for every clip, in the types that a scan gives."""
    with _explaining("with_columns()"):
        if not all(isinstance(each, pl.Expr | pl.Series) for each in expressions):
            raise TypeError("name each column, as in with_columns(fold=values)")
        given = [*expressions, *(_as_column(value).alias(name) for name, value in named.items())]
        columns = [
            (column, isinstance(each, pl.Expr))
            for each in given
            for column in (clips.select(each) if isinstance(each, pl.Expr) else [each])
        ]
        return [_typed(_full(column, clips.height, spread)) for column, spread in columns]


def row_mask(clips: pl.DataFrame, conditions: Sequence[Any]) -> pl.Series:
    """Whether every condition holds for each clip. One that is null does not."""
    mask = pl.repeat(True, clips.height, eager=True)
    with _explaining("filter()"):
        for condition in map(_as_column, conditions):
            is_expression = isinstance(condition, pl.Expr)
            for column in clips.select(condition):
                if column.dtype != pl.Boolean and len(column):
                    raise TypeError('give a condition such as pl.col("seconds") < 10, or a mask')
                mask &= _full(column, clips.height, is_expression).cast(pl.Boolean).fill_null(False)
    return mask


@contextmanager
def _explaining(method: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, TypeError, ValueError, OverflowError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise CorpusError(f"{method} failed: {reason}.") from None


def _as_column(value: Any) -> pl.Expr | pl.Series:
    """A lone string is every clip's value, where Polars would take it for a column's name."""
    if isinstance(value, pl.Expr | pl.Series):
        return value
    if isinstance(value, Mapping | set):
        raise TypeError('give values in the order of the clips, or map pl.col("id") to them')
    if value is None or np.isscalar(value):
        return pl.lit(value.item() if isinstance(value, np.generic) else value)
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype != object:
        return pl.Series(array)
    cells = list(value)
    if any(isinstance(each, str) for each in cells):  # pandas writes a missing string as NaN.
        cells = [None if isinstance(each, float) and np.isnan(each) else each for each in cells]
    return pl.Series(cells, strict=False)


def _full(column: pl.Series, count: int, may_spread: bool) -> pl.Series:
    if may_spread and len(column) == 1:
        return column.new_from_index(0, count)
    if len(column) != count:
        raise ValueError(f"it got {len(column):,} values for {count:,} clips. Give one for each")
    return column


def _typed(column: pl.Series) -> pl.Series:
    """Text for padwise's own columns; for others, numbers, Booleans or text."""
    name, kind = column.name, column.dtype
    if is_reserved(name):
        raise ValueError(f"padwise sets the column {name!r} itself. Choose another name")
    if name == "label" and kind == pl.List:
        column = column.cast(pl.List(pl.String)).list.join(",")
    elif kind.is_nested() or kind == pl.Object:
        raise TypeError(f"{name} holds {kind}. Give each clip one number or string")
    if name not in DESCRIBED:
        plain = kind.is_integer() or kind.is_float() or kind == pl.Boolean
        return column if plain else column.cast(pl.Float64 if kind.is_numeric() else pl.String)
    column = (column.fill_nan(None) if kind.is_float() else column).cast(pl.String)
    if name == "split" and "all" in column:
        raise ValueError("'all' can't be a split's name. Use one such as train or test")
    return column.replace("", None)
