"""A set of files that can be searched by path, exactly or loosely, without copying the paths."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import polars as pl

from ...context import ends_with
from ...decode.audio import AUDIO_EXTENSIONS
from ...naming import folder_of, loosely, name_of, stem_of

SLICE_ROWS = 1 << 16  # an expression's temporary columns then take a few MB

_PREFERRED = (".wav", ".flac")


def in_slices(column: pl.Series, function: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a row-wise function a slice at a time, so that the strings it makes are short-lived."""
    starts = range(0, max(len(column), 1), SLICE_ROWS)
    return pl.concat([function(column.slice(start, SLICE_ROWS)) for start in starts], rechunk=False)


def map_in_slices(column: pl.Series, expression: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """A row-wise expression of a column, computed in slices."""
    return in_slices(column, lambda part: part.to_frame().select(expression(pl.first()))[:, 0])


def name_key(path: pl.Expr) -> pl.Expr:
    """A number shared by all paths whose names agree loosely, up to the first dot."""
    return loosely(name_of(path).str.extract(r"^[^.]*", 0)).hash()


class FileSet:
    """Absolute paths of files that exist."""

    def __init__(self, paths: pl.Series) -> None:
        self.paths = paths.alias("path").rechunk()

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def name_keys(self) -> pl.Series:
        return map_in_slices(self.paths, name_key)

    @cached_property
    def _by_hash(self) -> pl.DataFrame:
        return self.paths.hash().to_frame("hash").with_row_index("place").sort("hash")

    def exact(self, wanted: pl.Series) -> pl.Series:
        """Each wanted path if it is in the set, or else null. The set must not be empty."""
        near = self._by_hash["hash"].search_sorted(wanted.hash()).clip(0, len(self) - 1)
        places = self._by_hash["place"].gather(near)
        same = self.paths.gather(places) == wanted
        return self.paths.gather(pl.select(pl.when(same).then(places)).to_series())

    def loose(self, wanted: pl.Series, key: pl.Expr) -> pl.Series:
        """For each wanted text, the file whose `key` (an expression of `path`) loosely equals it.

        The audio extension may be left out, and WAV is then preferred. Where files in several
        folders fit, there is no match.
        """
        path = pl.col("path")
        namesakes = self.name_keys.is_in(map_in_slices(wanted.drop_nulls(), name_key).implode())
        known = self.paths.filter(namesakes).to_frame().with_columns(key=loosely(key))
        audio = known.filter(ends_with(path, AUDIO_EXTENSIONS))
        options = pl.concat([known, audio.with_columns(key=stem_of(pl.col("key")))])
        if options["key"].n_unique() < options.height:
            rank = [~ends_with(path, [suffix]) for suffix in _PREFERRED]
            options = options.filter(folder_of(path).n_unique().over("key") == 1)
            options = options.sort(*rank, path).unique("key", keep="first")
        asked = wanted.to_frame("key").select(key=loosely(pl.col("key")))
        return asked.join(options, on="key", how="left", maintain_order="left")["path"]
