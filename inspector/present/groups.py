"""Splits, labels, speakers or any column side by side, and what the transcripts are made of."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ..collate.arrays import Bools, Floats, Ints
from ..collate.batching.schedule import Schedule
from ..corpus import Corpus
from ..corpus.health.groups.characters import character_counts
from ..corpus.naming import ranks_of
from .filters import NONE, TEXT_LENGTH, Between, Condition, OneOf, column
from .model_errors import CER, VERDICT, WER, WRONG, pooled

_MOST_NUMBERS = 30  # distinct values of a numeric column; with more, it is cut into ranges
_RANGES = 10
_BINS = 40
_GRID = 64  # cells along each axis of a scatter plot, each about the size of a dot
_RARE_COUNT, _RARE_SHARE = 5, 1e-5  # a character is rare up to this count, or this share of all


def group_columns(corpus: Corpus) -> list[str]:
    """The columns that the clips can be grouped by."""
    names = ("split", "label", "speaker", *corpus.extra_columns)
    return [name for name in names if corpus.has(name)]


def is_ranged(values: pl.Series) -> bool:
    """Whether a column is taken by ranges, as a score is, rather than by values, as a fold is."""
    return values.dtype.is_numeric() and values.n_unique() > _MOST_NUMBERS


class Groups:
    """The clips of a corpus, grouped by one column.

    `table` has a row for each group: its `code`, `name`, `clips`, `total` and `median` length,
    and whichever of `speakers`, `labels`, `pace` (characters a second), `loudness` (dBFS) and
    `silence` (the share of its length at the clips' ends) the corpus can give. With the clips'
    rows of `clip_errors`, it also has each rate, and the number of clips that are `scored`.
    """

    def __init__(self, corpus: Corpus, by: str, errors: pl.DataFrame | None = None) -> None:
        self._by, self._seconds = by, corpus.seconds
        values = corpus.clips[by]
        self._is_ranged = is_ranged(values)
        keys = values.rank("min") * _RANGES // (values.count() + 1) if self._is_ranged else values
        codes = (ranks_of(keys) + 1).fill_null(0)
        self.codes: Ints = codes.to_numpy()
        """Each clip's group. 0 is for those with no value."""
        wanted = (
            "seconds",
            "speaker",
            "label",
            "text",
            "loudness",
            "leading_silence",
            "trailing_silence",
        )
        clips = corpus.clips.select(name for name in wanted if name in corpus.clips.columns)
        if errors is not None:
            clips = clips.hstack(errors)
        value = pl.col("value")
        ends = (value.min(), value.max()) if self._is_ranged else (value.first(), value.first())
        low, high = (end.cast(pl.String) for end in ends)
        name = pl.format("{} to {}", low, high) if self._is_ranged else low
        self.table = (
            clips.with_columns(code=codes, value=values)
            .group_by("code")
            .agg(name=name.fill_null(NONE), low=low, high=high, **_aggregates(clips, by))
            .sort("code")
        )
        self.reach = float(np.percentile(self._seconds, 99.5)) or 1.0
        """The end of the histograms' axis. Longer clips are counted in the last bin."""

    def condition(self, code: int) -> Condition:
        """The filter's condition for one group."""
        low, high = self.table.filter(code=code).select("low", "high").row(0)
        if self._is_ranged and code:
            return Between(column=self._by, low=float(low), high=float(high))
        return OneOf(column=self._by, values=(low,))

    def histograms(self, codes: Ints) -> Floats:
        """`[groups, bins]`: the lengths of some groups on one axis, each with 1 at its tallest."""
        places = np.full(self.codes.max() + 1, -1)
        places[codes] = np.arange(len(codes))
        rows = np.flatnonzero(places[self.codes] >= 0)
        bins = np.minimum(self._seconds[rows] / self.reach * _BINS, _BINS - 1).astype(np.int64)
        counts = np.bincount(places[self.codes[rows]] * _BINS + bins, minlength=len(codes) * _BINS)
        table = counts.reshape(-1, _BINS)
        return table / table.max(axis=1, keepdims=True)

    def count_matches(self, mask: Bools) -> Ints:
        """How many of these clips each group of `table` has."""
        counts = np.bincount(self.codes[mask], minlength=self.codes.max() + 1)
        return counts[self.table["code"].to_numpy()]


def _aggregates(clips: pl.DataFrame, by: str) -> dict[str, pl.Expr]:
    seconds = pl.col("seconds")
    silence = (pl.col("leading_silence") + pl.col("trailing_silence")).clip(0, seconds)
    optional = {
        "speaker": ("speakers", pl.col("speaker").drop_nulls().n_unique()),
        "label": ("labels", pl.col("label").drop_nulls().n_unique()),
        "text": ("pace", (pl.col("text").str.len_chars() / seconds).median()),
        "loudness": ("loudness", 20 * pl.col("loudness").median().clip(1e-6).log10()),
        "leading_silence": ("silence", silence.sum() / seconds.sum()),
        VERDICT: ("scored", pl.col(VERDICT).count()),
    } | {rate: (rate, pooled(rate)) for rate in (WER, CER, WRONG)}
    return {"clips": pl.len(), "total": seconds.sum(), "median": seconds.median()} | {
        name: measure
        for needs, (name, measure) in optional.items()
        if needs != by and needs in clips.columns and clips[needs].null_count() < clips.height
    }


def class_balance(corpus: Corpus, splits: tuple[str, ...]) -> pl.DataFrame:
    """Each `label` with its `clips`, and in the columns "0", "1", ... those of each split."""
    within = {str(at): (pl.col("split") == name).sum() for at, name in enumerate(splits)}
    labelled = corpus.clips.select("label", "split").drop_nulls("label")
    return _by_label(labelled.group_by("label").agg(clips=pl.len(), **within))


def drawn_classes(schedule: Schedule) -> pl.DataFrame:
    """Each `label` with its clips that are `kept`, and those `drawn` in an average epoch."""
    assert schedule.resampling is not None
    labels = pl.Series("label", schedule.clips.column("label").take(schedule.kept).values)
    rows = labels.to_frame().with_columns(drawn=schedule.resampling.rates).drop_nulls("label")
    return _by_label(rows.group_by("label").agg(pl.col("drawn").sum(), kept=pl.len()))


def _by_label(counts: pl.DataFrame) -> pl.DataFrame:
    return counts[ranks_of(counts["label"]).arg_sort()]


@dataclass(frozen=True, eq=False)
class Transcripts:
    alphabet: dict[str, int]
    """Each character with its count, the commonest first."""
    rare: dict[str, int]
    """Those of them that are rare, the rarest first."""
    pace: float
    """The median of characters a second."""
    points: pl.DataFrame
    """`seconds` against `characters`. A point stands for the `clips` that would coincide."""


def transcripts(corpus: Corpus) -> Transcripts:
    """Of a corpus in which some clips have text."""
    counts = character_counts(corpus.clips["text"])
    alphabet = dict(sorted(counts.items(), key=lambda pair: -pair[1]))
    # In a handful of sentences, every character would be rare by its count alone.
    total = sum(counts.values())
    limit = max(min(_RARE_COUNT, total / 1000), _RARE_SHARE * total, 1)
    rare = {character: count for character, count in reversed(alphabet.items()) if count <= limit}
    table = corpus.clips.select("seconds", characters=column(corpus, TEXT_LENGTH)).drop_nulls()
    seconds, characters = table["seconds"].to_numpy(), table["characters"].to_numpy()
    cell = {name: pl.col(name) * _GRID // pl.col(name).max().clip(1e-9) for name in table.columns}
    points = table.group_by(x=cell["seconds"], y=cell["characters"]).agg(
        pl.col("seconds").mean().round_sig_figs(4),
        pl.col("characters").mean().round(1),
        clips=pl.len(),
    )
    pace = float(np.median(characters / np.maximum(seconds, 1e-9)))
    return Transcripts(alphabet, rare, pace, points.sort("x", "y").drop("x", "y"))
