"""Time forward and backward passes at the shapes that configs give, and time the loader."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..collate.cuts import Cut
from ..plan.device.steps import fits_here
from ..plan.model.cost import TimedPass
from .batches import longest_first
from .progress import Stages, clock
from .runner import Group, Runner
from .state import seed_everything
from .tensors import cloned, output_tensors

_SECONDS = 45  # for all shapes, beyond the fewest that a fit needs
_SLOW_PASS = 3  # seconds; larger batches are foreseen, and not run
_FEWEST_SHAPES = 8


class Timer:
    def __init__(self, runner: Runner, stages: Stages) -> None:
        self._runner, self._stages, self._batches = runner, stages, runner.batches
        self._epoch, self._clips = self._batches.epoch, self._batches.clips_in_a_step
        self._draws = np.random.default_rng(0)
        self.ran_out = False
        """Whether any batch was too large for the device."""
        self.has_backward = True
        self.failure: Exception | None = None

    def loader_share(self) -> float:
        """The seconds that one worker takes to load a second of signal."""
        groups, spent = self._own_groups(9), []
        for group in self._stages.each("Timing the loader", groups, seconds=3, least=3):
            began = clock()
            self._runner.transformed(self._runner.build(group))
            real = sum(cut.length for cut in group.cuts) / self._batches.ruler.rate
            spent.append((max(clock() - began, 0), real))
        seconds, real = np.sum(spent[1:] or spent, axis=0)  # the first one fills caches
        return float(seconds / real)

    def passes(self, gap: int | None) -> list[TimedPass]:
        """Padded rows, or with a `gap`, packed ones."""
        groups = self._padded_groups() if gap is None else self._packed_groups(gap)
        groups += [each for each in self._own_groups(4) if (each.gap is None) == (gap is None)]
        limit = self._largest_area(max(groups, key=_area))
        fitted = (self._within(group, limit) for group in groups)
        groups = list({(len(group.cuts), group.padded): group for group in fitted}.values())
        groups = [groups[n] for n in self._draws.permutation(len(groups))]
        timed: list[tuple[Group, Any, list[float]]] = []
        began = clock()
        for group in self._stages.each("Timing", groups, seconds=_SECONDS, least=_FEWEST_SHAPES):
            while (result := self._first_passes(group)) is None and len(group.cuts) > 1:
                group = self._within(group, _area(group) / 2)
            timed += [(group, *result)] if result else []
        # The machine's speed drifts, so each shape is timed again later.
        for extra in range(8):
            if clock() - began > (_SECONDS * 0.7 if extra < 1 else 2):
                break
            for _, batch, seconds in self._stages.each("Timing again", timed):
                with suppress(MemoryError):
                    seconds.append(self._seconds(batch))
        return [self._record(group, seconds) for group, _, seconds in timed]

    def _first_passes(self, group: Group) -> tuple[Any, list[float]] | None:
        try:
            batch = self._runner.transformed(self._runner.build(group))
            return batch, [self._seconds(batch), self._seconds(batch)]
        except Exception as error:  # such as clips too short for the model, which are named apart
            self.failure = error.with_traceback(None)
            return None

    def _seconds(self, batch: Any) -> float:
        """One forward and backward pass. Raises `MemoryError` once the memory is freed."""
        runner = self._runner
        batch = cloned(batch)
        runner.model.zero_grad(set_to_none=True)
        seed_everything(0, runner.device)  # so that LayerDrop drops the same layers in each pass
        began = clock(runner.device)
        if fits_here(self._forward_and_backward, batch):
            return max(clock(runner.device) - began, 1e-9)
        self.ran_out = True
        raise MemoryError("One clip is too large for the device")

    def _forward_and_backward(self, batch: Any) -> None:
        output, batch = self._runner.call(batch)
        loss = self._runner.loss_of(output, batch)
        if loss is None:
            tensors = [each for each in output_tensors(output, -1).values() if each.requires_grad]
            loss = sum((each.abs().mean() for each in tensors), torch.zeros(()))
        self.has_backward = loss.requires_grad
        if self.has_backward:
            loss.backward()

    def _largest_area(self, largest: Group) -> float:
        """Double a batch until it is slow or doesn't fit. This also warms the model up."""
        areas = _area(largest) / 2.0 ** np.arange(int(np.log2(len(largest.cuts))), -1, -1)
        for area in self._stages.each("Finding the largest batch", areas.tolist()):
            batch = self._runner.build(self._within(largest, area))
            try:
                batch = self._runner.transformed(batch)
                if self._seconds(batch) > _SLOW_PASS and self._seconds(batch) > _SLOW_PASS:
                    return area
            except MemoryError:
                return area / 2
            except Exception as error:
                self.failure = error.with_traceback(None)
        return np.inf

    def _within(self, group: Group, area: float) -> Group:
        """The group with fewer clips, if it is larger. Rows keep their length."""
        fitting = len(group.cuts) * area / _area(group) + 1e-9
        count = max(int(min(fitting, len(group.cuts))), 1)
        cuts = [group.cuts[n * len(group.cuts) // count] for n in range(count)]
        if group.gap is None or count == len(group.cuts):
            return replace(group, cuts=cuts)
        return self._runner.together(cuts, group.gap)

    def _random(self, count: int) -> list[Cut]:
        cuts = self._batches.cuts
        return [cuts[n] for n in self._draws.choice(len(cuts), count, count > len(cuts))]

    def _own_groups(self, count: int) -> list[Group]:
        """The config's own batches, from its smallest to its largest."""
        epoch, padding = self._epoch, self._batches.config.padding
        ranks = np.linspace(0, len(epoch) - 1, count).round().astype(int)
        return [
            Group(
                longest_first(epoch.cuts[epoch.span(number)].to_list()),
                int(epoch.padded[number]),
                padding.gap if epoch.packed else None,
            )
            for number in np.argsort(epoch.areas)[np.unique(ranks)]
        ]

    def _padded_groups(self) -> list[Group]:
        """Random batches, and batches of like lengths with the rows of parts and of buckets."""
        falling, clips = longest_first(self._batches.cuts), self._clips
        mean = np.mean([cut.length for cut in falling])
        found = [self._random(clips) for _ in range(3)] + [[falling[0], *self._random(clips - 1)]]
        for number, share in enumerate((0.01, 0.08, 0.3, 0.6, 0.9)):
            first = int(share * len(falling))
            bucket = min(clips * mean / max(falling[first].length, 1), 3 * clips)
            for rows in (clips / (16, 8)[number % 2], clips / (4, 2.7)[number % 2], bucket):
                near = np.linspace(first, first + 0.09 * len(falling), max(round(rows), 1))
                found.append([falling[int(n)] for n in near])
        return [self._runner.together(cuts) for cuts in found]

    def _packed_groups(self, gap: int) -> list[Group]:
        counts = (max(round(self._clips * x), 1) for x in (0.2, 0.5, 0.8, 1, 1, 1, 1, 1, 1.2, 1.5))
        return [self._runner.together(self._random(count), gap) for count in counts]

    def _record(self, group: Group, seconds: list[float]) -> TimedPass:
        ruler = self._batches.ruler
        lengths = ruler.seconds([self._batches.positions(cut) for cut in group.cuts])
        return TimedPass(
            packed=group.gap is not None,
            clips=len(lengths),
            padded=float(ruler.seconds(group.padded)),
            longest=float(lengths.max()),
            real=float(lengths.sum()),
            seconds=sorted(seconds)[(len(seconds) - 1) // 3],
            set_up=seconds[0] - seconds[1],
        )


def _area(group: Group) -> int:
    return group.padded * (len(group.cuts) if group.gap is None else 1)
