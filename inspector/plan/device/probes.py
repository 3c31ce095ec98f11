"""The worst batches that a source can give, at a range of lengths."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ...collate import CollateConfig, CollateError
from ...collate.arrays import Ints, Samples
from ...collate.batching.schedule import Schedule
from ...collate.cuts import Cut, StepTotals
from ...collate.items.example import Example, Signal
from ...collate.labels import label_kind
from ...collate.loading.executor import Executor, Recipe
from ...collate.loading.indexed import DatasetCuts
from ...collate.ruler import Ruler
from ...corpus import Corpus
from ...training.dataset import ClipDataset
from ...training.schedule import checked_schedule, kept_channels, token_source
from ..source import DescribedDataset, Source, as_corpus, is_dataset

# Judgements. A new length is probed when the length or the longest transcript so far has grown by
# this much, which gives about ten probes for speech.
_GROWTH = 1.3
_SHORTEST = 5  # the percentile of the first probe; batches of shorter clips get no more rows


@dataclass(frozen=True)
class Probe:
    """The longest cut up to some length, and of those cuts, the one with the longest transcript."""

    longest: Cut
    wordiest: Cut
    padded: int
    """The positions that each row takes."""


class WorstBatches:
    """Builds batches as the loader does, from the most costly clips, repeated."""

    def __init__(self, source: Source, config: CollateConfig, recipe: Recipe) -> None:
        speeds = config.augment.speeds
        free = {
            "batching": {"seed": config.batching.seed},
            "padding.to": "max_length" if config.padding.to == "max_length" else "longest",
            "augment.speeds": [min(speeds)] if speeds else [],
        }
        self.schedule, self._read, self._tokens, self.channels = _open(
            source, config.updated(free), recipe
        )
        if not self.schedule.ruler.rate_known:
            raise CollateError(
                "These lengths have no sample rate, so no batch can be made of them. Set "
                "audio.sample_rate.",
            )
        self.ruler = Ruler(config, self.schedule.ruler.rate)
        self.cuts = self.schedule.cuts()
        self._collate = Executor(config, True, recipe)

    def sizes(self, samples: Ints) -> Ints:
        """The positions that rows of so many samples take, were none in a batch longer."""
        if self.ruler.packed:
            return self.ruler.positions(samples) + self.ruler.config.padding.gap
        return self.schedule.ruler.padded(samples)

    def probes(self) -> list[Probe]:
        """From the longest to the shortest."""
        tokens = self._tokens[self.cuts.clip]
        order = np.lexsort((tokens, self.cuts.length))
        sizes, most = self.sizes(self.cuts.length[order]), np.maximum.accumulate(tokens[order])
        places, place = [], len(order) * _SHORTEST // 100
        while place < len(order):
            place = int(np.searchsorted(sizes, sizes[place], "right")) - 1
            places.append(place)
            grown = (
                np.searchsorted(each, _GROWTH * each[place], "right") for each in (sizes, most)
            )
            place = max(int(min(grown)), place + 1)
        found: list[Probe] = []
        for place in sorted({*places, len(order) - 1}, reverse=True):
            wordiest = np.flatnonzero(tokens[order[: place + 1]] == most[place])[-1]
            longest, other = self.cuts[order[[place, wordiest]]].listed()
            padded = int(sizes[place])
            if not found:  # the last bucket's edge may lie beyond the longest clip
                padded = max(
                    padded, 0 if self.ruler.packed else int(self.ruler.padded(longest.length))
                )
            found.append(Probe(longest, other, padded))
        return found

    def batch(self, probe: Probe, rows: int) -> Any:
        """A batch of so many rows, every other one with the longest transcript."""
        pair = (
            (probe.longest,) if self.ruler.packed and rows == 1 else (probe.wordiest, probe.longest)
        )
        chosen = [pair[row % len(pair)] for row in range(rows)]
        padded, totals = probe.padded, None
        lengths = np.array([cut.length for cut in chosen])
        if self.ruler.packed:  # as long as if every clip were the longest
            longest = np.full(rows, probe.longest.length)
            padded = int(self.ruler.padded_batches(longest, np.array([rows]))[0])
        if self.ruler.config.batching.parts > 1:
            positions = int(self.ruler.positions(lengths).sum())
            totals = StepTotals(rows, positions, max(int(self._tokens[chosen].sum()), 1))
        read = {
            id(cut): self._read(Cut(cut, cut.start, cut.length, cut.speed, 0, 0, padded, totals))
            for cut in pair
        }
        return self._collate([read[id(cut)] for cut in chosen])


def _open(
    source: Source, config: CollateConfig, recipe: Recipe
) -> tuple[Schedule, Callable[[Cut], Any], Ints, int]:
    """The schedule, what gives a cut's example, each clip's tokens, and the channels."""
    if is_dataset(source):
        described = DescribedDataset(source, config)
        items = DatasetCuts(described, config, recipe)
        schedule = items.survey(train=True)
        counts = _text_lengths(pl.Series(described.texts, dtype=pl.String), config)
        return (
            schedule,
            items.__getitem__,
            np.maximum(counts, described.tokens),
            items.channels or 1,
        )
    corpus = as_corpus(source)
    schedule, channels = checked_schedule(corpus, config), kept_channels(corpus, config) or 1
    counts = _text_lengths(token_source(corpus), config)
    if corpus.clips["has_audio"].all():
        clips = ClipDataset(corpus, config, context=recipe.transform is not None)
        return schedule, clips.__getitem__, counts, channels
    return schedule, lambda cut: _noise(corpus, schedule, cut, channels), counts, channels


def _text_lengths(texts: pl.Series, config: CollateConfig) -> Ints:
    """Words or characters. The second also stands in for a processor's tokens."""
    kind = label_kind(config.labels.kind)
    if kind.is_class:
        return np.ones(len(texts), np.int64)
    counts = texts.str.count_matches(r"\S+") if kind.is_words else texts.str.len_chars()
    return counts.fill_null(0).cast(pl.Int64).to_numpy()


def _noise(corpus: Corpus, schedule: Schedule, cut: Cut, channels: int) -> Example:
    """Quiet noise in place of a clip whose length and labels are known, but not its audio."""

    def read(start: int, count: int) -> Samples:
        return np.broadcast_to(np.resize(hiss, count)[:, None], (count, channels))

    hiss = np.random.default_rng(0).normal(0, 0.01, 4096).astype(np.float32)
    row = corpus.clips.row(int(cut), named=True)
    signal = Signal(int(schedule.samples[cut]), schedule.ruler.rate, not corpus.is_series, read)
    labels = {name: (row[name] or "") for name in ("label", "text") if corpus.has(name)}
    return Example(
        signal, label=labels.get("label"), text=labels.get("text"), id=row["id"], cut=cut
    )
