"""Training clips whose audio a validation or test split lists too."""

from __future__ import annotations

import math
import os

import polars as pl

from .naming import folder_of, name_of
from .reader import GAP_SECONDS
from .splits import training_and_evaluation


def shared_stretches(rows: pl.DataFrame) -> pl.DataFrame | None:
    """`id`, `split`, `file`, `channel`, `start` and `end` of the rows that share their file.

    `rows` are a layout's, not yet measured. A row has a line for each of its channels.
    """
    file = pl.coalesce("path", "written")
    # Streamed and sorted, since `is_duplicated` would set the peak memory of a large manifest.
    names = rows.lazy().select(name_of(file).hash()).collect(engine="streaming").to_series()
    ordered = names.sort()
    repeated = ordered.filter(ordered == ordered.shift())
    rows = rows.filter(names.is_in(repeated.implode()), file.is_not_null())
    if not rows.height:
        return None
    folder = folder_of(pl.col("path"))
    real = {
        each: os.path.realpath(each) for each in rows.select(folder.drop_nulls().unique())[:, 0]
    }
    found = folder.replace_strict(real, default=None, return_dtype=pl.String) + "/" + name_of(file)
    # A name with no file behind it is often found in a folder of its split's own.
    as_written = pl.when(pl.col("written").str.contains("/", literal=True)).then("written")
    stretches = rows.select(
        "id",
        "split",
        file=pl.coalesce(found, as_written),
        channel=pl.col("at_channels").str.split(","),
        start=pl.col("offset").fill_null(0),
        end=(pl.col("offset") + pl.col("duration")).fill_null(math.inf),
    ).filter(pl.col("file").is_duplicated(), pl.col("file").is_not_null())
    every = stretches["channel"].explode().drop_nulls().unique().to_list() or ["0"]
    return stretches.with_columns(pl.col("channel").fill_null(every)).explode("channel")


def leaked_ids(stretches: pl.DataFrame) -> pl.Series:
    """The training rows that overlap a held-out one. Edges that only touch don't count."""
    training, held_out = training_and_evaluation(stretches["split"].drop_nulls().unique().to_list())
    start, end, audio = pl.col("start"), pl.col("end"), ["file", "channel"]
    held = stretches.filter(pl.col("split").is_in(held_out)).sort(start)
    held = held.select(*audio, held_start=start, reach=end.cum_max().over(audio))
    margin = ((end - start) / 4).clip(0, GAP_SECONDS)
    inner = stretches.filter(pl.col("split").is_in(training))
    inner = inner.with_columns(start + margin, end - margin).sort(end)
    pairs = inner.join_asof(
        held, left_on="end", right_on="held_start", by=audio, check_sortedness=False
    )
    return pairs.filter(pl.col("reach") > start)["id"]
