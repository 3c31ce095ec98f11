"""The worst batches that a source can give, at a range of lengths."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...collate import CollateConfig, CollateError
from ...collate.arrays import Ints, Samples
from ...collate.batching.schedule import Schedule
from ...collate.clips import Clips
from ...collate.clips.labels import label_lengths
from ...collate.cuts import Cut, StepTotals
from ...collate.items.example import Example, Signal
from ...collate.labels import label_kind
from ...collate.loading.executor import Executor, LoaderHooks
from ...collate.loading.reading import CutReader
from ...collate.ruler import Ruler

# A new length is probed when the length or the longest transcript so far has grown by this much,
# which gives about ten probes for speech.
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

    def __init__(self, clips: Clips, config: CollateConfig, hooks: LoaderHooks) -> None:
        speeds = config.augment.speeds
        free = {
            "batching": {"seed": config.batching.seed},
            "padding.to": "max_length" if config.padding.to == "max_length" else "longest",
            "augment.speeds": [min(speeds)] if speeds else [],
        }
        self.schedule = Schedule(clips, config.updated(free))
        self.channels, self._tokens = clips.kept_channels(config) or 1, token_counts(clips, config)
        self._example = example_reader(self.schedule)
        self.ruler = Ruler(config, self.schedule.ruler.rate)
        self.cuts = self.schedule.cuts(0, self.schedule.kept)
        self._collate = Executor(config, True, hooks)
        if clips.has_audio.all():
            self._collate.rehearse(self.schedule, CutReader(clips, config))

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
            longest, other = self.cuts[order[[place, wordiest]]].to_list()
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
            tokens = int(self._tokens[[cut.clip for cut in chosen]].sum())
            totals = StepTotals(rows, positions, max(tokens, 1))
        read = {cut: self._example(cut._replace(padded=padded, step=totals)) for cut in pair}
        return self._collate([read[cut] for cut in chosen])


def example_reader(schedule: Schedule) -> Callable[[Cut], Example]:
    """What gives a cut's example. Quiet noise stands in for clips that have no audio here."""
    if not schedule.ruler.rate_known:
        raise CollateError(
            "These lengths have no sample rate, so no batch can be made of them. Set "
            "audio.sample_rate."
        )
    clips = schedule.clips
    if clips.has_audio.all():
        return CutReader(clips, schedule.config).__getitem__
    channels = clips.kept_channels(schedule.config) or 1
    hiss = np.random.default_rng(0).normal(0, 0.01, 4096).astype(np.float32)

    def read(start: int, count: int) -> Samples:
        return np.broadcast_to(np.resize(hiss, count)[:, None], (count, channels))

    def noise(cut: Cut) -> Example:
        label, text = (
            (clips.column(name)[cut.clip] or "") if clips.has(name) else None
            for name in ("label", "text")
        )
        samples = int(schedule.samples[cut.clip])
        signal = Signal(samples, schedule.ruler.rate, not clips.is_series, read)
        return Example(signal, label=label, text=text, id=str(clips.ids[cut.clip]), cut=cut)

    return noise


def token_counts(clips: Clips, config: CollateConfig) -> Ints:
    """Where the config leaves text as it is, its characters stand in for a processor's tokens."""
    counts, kind = label_lengths(clips, config.labels), label_kind(config.labels.kind)
    is_exact = kind.column or clips.tokens is not None
    return counts if is_exact else np.maximum(counts, clips.column("text").map(len))
