"""Batches of chosen clips, made by the code that the loader runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..collate import CollateConfig
from ..collate.batching.schedule import Schedule
from ..collate.clips import Source, clips_of
from ..collate.cuts import Cut, StepTotals
from ..collate.loading.executor import Executor, LoaderHooks
from ..collate.padding import offsets, packed_offsets
from ..collate.ruler import Ruler
from ..plan.device.probes import example_reader, token_counts
from ..plan.offers import in_whole_rows
from .alignment import Place

_SAMPLE = 2000  # clips, enough to hold any batch of like lengths that is timed


class Batches:
    """A source's cuts, and batches of them that hold their rows in the order given."""

    def __init__(self, source: Source, config: CollateConfig, hooks: LoaderHooks) -> None:
        self.config, self._hooks = config, hooks
        clips = hooks.applied_to(clips_of(source, config))
        self.schedule = Schedule(clips, config)
        self._read, self._tokens = example_reader(self.schedule), token_counts(clips, config)
        rows = in_whole_rows(config).updated({"exclude": ()})
        if rows.padding.to != "max_length":
            rows = rows.updated({"padding.to": "longest", "batching": {}})
        self._rows, self._rate = rows, self.schedule.ruler.rate
        self.ruler = Ruler(rows, self._rate)
        self.epoch, self.all_cuts = self.schedule.epoch(0, 1), self.schedule.cuts()
        steps = np.bincount(self.epoch.step_of, self.epoch.sizes).astype(int)
        self.clips_in_a_step = max(int(np.median(np.repeat(steps, steps))), 2)
        order = np.random.default_rng(0).permutation(len(self.all_cuts))
        self.cuts = self.all_cuts[order[:_SAMPLE]].to_list()
        """A random sample, in a random order."""
        self._executors: dict[tuple[int | None, bool], Executor] = {}

    def positions(self, cut: Cut) -> int:
        return int(self.ruler.positions(cut.length))

    def shortened(self, cut: Cut, positions: int) -> Cut:
        """The start of a cut, with at most so many positions."""
        excess = max(self.positions(cut) - max(positions, 1), 0) * self.ruler.hop
        return cut._replace(length=max(cut.length - excess, 1))

    def padded(self, cuts: Sequence[Cut], gap: int | None = None) -> int:
        """T: of the config's padded rows, or with a `gap`, of one packed row."""
        lengths = np.array([cut.length for cut in cuts])
        return int(self._ruler(gap).padded_batches(lengths, np.array([len(cuts)]))[0])

    def places(self, cuts: Sequence[Cut], padded: int, gap: int | None = None) -> list[Place]:
        lengths, padding = (
            np.array([self.positions(cut) for cut in cuts]),
            self._layout(gap).padding,
        )
        if gap is not None:
            return [Place(0, 1, at / padded) for at in packed_offsets(lengths, padded, padding)]
        starts = offsets(lengths, padded, padding.side)
        return [Place(row, len(cuts), at / padded) for row, at in enumerate(starts)]

    def build(
        self,
        cuts: Sequence[Cut],
        padded: int,
        gap: int | None = None,
        *,
        step: Sequence[Cut] = (),
        altered: bool = False,
    ) -> Any:
        """A batch, before any `batch_transform`. If `altered`, only its signals are different."""
        totals = None
        if self.config.batching.parts > 1:
            step = step or cuts
            tokens = max(int(self._tokens[[cut.clip for cut in step]].sum()), 1)
            totals = StepTotals(len(step), sum(map(self.positions, step)), tokens)
        if (gap, altered) not in self._executors:
            transform = _altering(self._hooks.transform) if altered else self._hooks.transform
            hooks = replace(self._hooks, transform=transform, batch_transform=None)
            self._executors[gap, altered] = Executor(self._layout(gap), True, hooks)
        rows = (cut._replace(padded=padded, step=totals) for cut in cuts)
        return self._executors[gap, altered]([self._read(cut) for cut in rows])

    def hardest(self, count: int) -> list[Cut]:
        """The longest cut, and then in turn those with the most tokens and the fewest samples."""
        lengths = self.all_cuts.length
        density = self._tokens[self.all_cuts.clip] / np.maximum(lengths, 1)
        rising, crowded = np.argsort(lengths, kind="stable"), np.argsort(-density, kind="stable")
        rows = dict.fromkeys([rising[-1], *np.c_[crowded[:count], rising[:count]].ravel()])
        return self.all_cuts[np.array(list(rows))].to_list()

    def id_of(self, cut: Cut) -> str:
        return str(self._read(cut).id or cut.clip)

    def _layout(self, gap: int | None) -> CollateConfig:
        if gap is None:
            return self._rows
        return self._rows.updated({"padding.to": "packed", "padding.gap": gap})

    def _ruler(self, gap: int | None) -> Ruler:
        return self.ruler if gap is None else Ruler(self._layout(gap), self._rate)


def longest_first(cuts: Sequence[Cut]) -> list[Cut]:
    """The order that `pack_padded_sequence` asks for, and that a model's own sorting keeps."""
    return sorted(cuts, key=lambda cut: -cut.length)


def _altering(transform: Callable[[Any], Any] | None) -> Callable[[Any], Any]:
    def alter(clip: dict[str, Any]) -> Any:
        audio = clip["audio"]
        scale = np.random.uniform(0.2, 1, audio.shape).astype(np.float32)
        clip = clip | {"audio": audio[::-1] * scale + 0.01 * scale}
        return transform(clip) if transform else clip

    return alter
