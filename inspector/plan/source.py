"""What the planner is given: a corpus, a map-style Dataset, or lengths in seconds."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from numbers import Real
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np
import polars as pl

from ..collate import CollateConfig, CollateError
from ..collate.batching.schedule import Schedule
from ..collate.items.example import Example
from ..collate.items.fields import find_fields
from ..collate.items.raw import id_text
from ..collate.labels import label_kind
from ..collate.loading.executor import Recipe
from ..collate.loading.indexed import DatasetCuts
from ..corpus import Corpus
from ..corpus.table import CLIP_SCHEMA

DATASET, LENGTHS = "dataset", "lengths in memory"
"""The `layout` of a corpus that stands for a Dataset, or for a list of lengths."""

Source = Any
"""A `Corpus`, a map-style Dataset, or a sequence of lengths in seconds."""

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def as_corpus(source: Source, config: CollateConfig | None = None) -> Corpus:
    """The source as a table of clips, which can be planned but holds no audio.

    A corpus is returned as it is. A Dataset is read once, by the `items` section of `config`,
    and its lengths are those that the config's trimming leaves.

    >>> as_corpus([1.5, 2.0, 0.75]).seconds.tolist()
    [1.5, 2.0, 0.75]

    Raises:
        CollateError: The source is none of the three, or one of its lengths or items is unusable.
    """
    if is_dataset(source):
        return _surveyed(source, config or CollateConfig())
    if isinstance(source, Corpus):
        return source
    # The result of measure_lengths also has a rate and ids.
    rate, ids = getattr(source, "sample_rate", None), getattr(source, "ids", None)
    return _table(source, LENGTHS, rate, id=ids)


def is_dataset(source: Source) -> bool:
    """Whether it is a Dataset, and not a corpus or lengths. Raises `CollateError` if it is none."""
    if isinstance(source, Corpus):
        return False
    if isinstance(source, str | bytes | os.PathLike):
        raise CollateError(f"{source!r} is a path. Open it first, with open_corpus(path).")
    if not hasattr(source, "__len__") or not hasattr(source, "__getitem__"):
        raise CollateError(
            f"A {type(source).__name__} can't be planned, as its clips can't be counted. Give a "
            "corpus, a Dataset with len() and indexing, or a list of lengths in seconds."
        )
    if not len(source):
        raise CollateError(f"There are no clips to plan: the {type(source).__name__} is empty.")
    if isinstance(source, list | tuple | range):
        return not (source[0] is None or isinstance(source[0], Real))
    return len(getattr(source, "shape", ())) != 1


def _surveyed(dataset: Any, config: CollateConfig) -> Corpus:
    """A Dataset's table, by the survey that a loader makes, under no limit that could refuse it."""
    free = config.updated({"length": {}, "padding": {}, "batching": {}, "ctc": {}})
    items = DescribedDataset(dataset, config)
    cuts = DatasetCuts(items, free, Recipe())
    schedule = cuts.survey(train=True)
    return dataset_table(schedule, cuts.channels, id=items.ids, text=items.texts)


def dataset_table(schedule: Schedule, channels: int | None, **columns: Any) -> Corpus:
    """The table of a Dataset that has been surveyed. `channels` are those that are kept apart."""
    rate = schedule.ruler.rate
    table = _table(schedule.samples / rate, DATASET, rate, **columns)
    clips = table.clips.with_columns(channels=pl.lit(channels or 1, pl.Int64))
    return replace(table, clips=clips, is_series=table.is_series or bool(channels))


def takes_corpus_keyword(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Let a function's `source` also be passed as `corpus=`, which is its released name."""

    @wraps(function)
    def call(*args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        if "corpus" in keywords and "source" not in keywords:
            keywords["source"] = keywords.pop("corpus")
        return function(*args, **keywords)

    return call


class DescribedDataset:
    """A Dataset that notes each item's id, transcript and count of token ids as it is read."""

    def __init__(self, dataset: Any, config: CollateConfig) -> None:
        self._dataset, self._config = dataset, config
        self._labels_are_text = label_kind(config.labels.kind).is_tokens
        self.texts: list[str | None] = [None] * len(dataset)
        self.tokens = np.zeros(len(dataset), np.int64)
        self.ids = [str(index) for index in range(len(dataset))]

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: int) -> Any:
        item = self._dataset[index]
        try:
            found = item if isinstance(item, Example) else find_fields(item, self._config)
        except CollateError:
            return item  # the survey meets the same error, and names the item
        if found.label is None or isinstance(found.label, str):  # numbers are left as the labels
            self.texts[index] = found.text or (found.label if self._labels_are_text else None)
        elif self._labels_are_text:
            self.texts[index] = found.text
        if not isinstance(found.label, str):
            self.tokens[index] = math.prod(np.shape(found.label))
        self.ids[index] = id_text(found.id) or self.ids[index]
        return item


def _table(lengths: Any, layout: str, rate: float | None, **columns: Any) -> Corpus:
    """A corpus of these lengths, with any columns of text that are not None."""
    try:
        seconds = np.array(np.asarray(lengths), dtype=np.float64)
    except (TypeError, ValueError):
        raise CollateError("Give one length per clip, as a number of seconds.") from None
    if (bad := np.flatnonzero(~(np.isfinite(seconds) & (seconds >= 0)))).size:
        raise CollateError(
            f"Clip {bad[0]} has the length {seconds[bad[0]]}. Lengths are seconds, from 0 up."
        )
    known = {
        "id": pl.int_range(pl.len()),
        "seconds": pl.col("seconds"),
        "sample_rate": pl.lit(rate),
        "has_audio": pl.lit(False),
    }
    for name, cells in columns.items():
        if cells is not None:
            texts = [None if cell is None else str(cell) for cell in cells]
            known[name] = pl.lit(pl.Series(texts, dtype=pl.String))
    schema = {**CLIP_SCHEMA, "sample_rate": pl.Float64() if (rate or 0) % 1 else pl.Int64()}
    clips = pl.DataFrame({"seconds": seconds}).select(
        known.get(name, pl.lit(None)).cast(kind).alias(name) for name, kind in schema.items()
    )
    # Items with no rate count a sample as a second, as a scan does for series.
    return Corpus(Path(layout), Path(), layout, clips, is_series=rate == 1)
