"""Does padding change the model's answer, how far, and where?"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np
import torch

from ..collate.cuts import Cut
from ..plan.model.report import Cause, Culprit, Movement
from .alignment import agrees, distance, real_parts
from .batches import longest_first
from .causes import cause_of, culprit_at
from .progress import Stages
from .runner import Arrays, Group, Runner, describe_error, same_arrays
from .state import Steady
from .trace import Comparer, Recorder, Site, Slot, Tracer

CLIPS, ROWS = 64, 8
_CASES = 6  # a layer of stride 2 may read padding only at odd lengths, so several are tried
_PRECISE = 1e-7  # a mask made of log(mask + 1e-8) stays under it
_MOST_ROUNDS = 300  # 48 Conformer layers with every fault of their kind have about 200
Case = tuple[Group, int]
"""A batch, and the row in it that is held against its clip alone."""


class CannotTell(Exception):
    """The reason why the check has no verdict."""


def run_alone(runner: Runner, stages: Stages) -> list[tuple[Cut, Arrays]]:
    """Clips with their outputs, each from a batch of one with no padding."""
    batches, found, failure = runner.batches, [], None
    cuts, multiple = batches.cuts[:CLIPS], batches.config.padding.multiple_of
    lengths = [batches.positions(cut) for cut in cuts]
    if min(lengths) > 0.9 * max(lengths):  # little would be padded, so some are cut shorter
        shares = np.resize([1, 0.53, 0.87, 0.71], len(cuts))
        cuts = [
            batches.shortened(c, int(n * s)) for c, n, s in zip(cuts, lengths, shares, strict=True)
        ]
    for cut in stages.each("Running clips alone", cuts, seconds=5, least=2 * ROWS):
        rounded = batches.shortened(cut, batches.positions(cut) // multiple * multiple)
        for each in (cut, rounded)[: 1 + (multiple > 1)]:  # a U-Net takes only such lengths
            try:
                found.append((each, runner.arrays(runner.unpadded(each))))
                break
            except Exception as error:
                failure = error
    if len({batches.positions(cut) for cut, _ in found}) < 2:
        raise CannotTell(
            f"The model doesn't take a clip alone, at its own length. {describe_error(failure)}"
            if failure
            else "It needs at least two clips."
        )
    return found


class Judge:
    """Compares a clip's outputs alone and in a batch, as exactly as the model can be run."""

    def __init__(self, runner: Runner, cut: Cut) -> None:
        self._runner, group = runner, runner.unpadded(cut)
        usual, self.steady = runner.arrays(group), Steady(precise=False)
        # cuDNN's convolutions round float32 to 10 bits by default.
        coarsest = 1e-2 if runner.device.type == "cuda" else 1e-4
        self.tolerance = max(coarsest, 20 * torch.finfo(runner.dtype).eps)
        with suppress(Exception):  # TorchScript, quantised weights and Apple's GPUs refuse float64
            precise = runner.arrays(group, steady=Steady(precise=True))
            if any(distance(own, precise[name]) < 0.25 for name, own in _floats(usual).items()):
                self.steady, self.tolerance = Steady(precise=True), _PRECISE
        own = self.outputs(group)
        if not same_arrays(own, self.outputs(group, seed=1), self.tolerance):
            raise CannotTell("The model's output is random, even in evaluation mode.")
        altered = self.outputs(group, altered=True)
        varying = {k: v for k, v in own.items() if not same_arrays({k: v}, {k: altered.get(k, v)})}
        if not self.steady.precise:  # rounding can change an integer
            varying = _floats(varying) or varying
        together = self.outputs(runner.unpadded(cut, cut)) if runner.gap is None else None
        self.names = {
            name
            for name, values in varying.items()
            if together is None or (name in together and together[name].size > values.size)
        }
        """The outputs that depend on the signal, and that each clip has a part of."""
        if not self.names:
            raise CannotTell(
                "No output has a part for each clip that depends on the clip's signal. Let "
                "forward= return the scores or the frames, and not only a loss."
            )
        if any(np.isnan(own[name]).any() for name in self.names):
            raise CannotTell("The model's output holds NaN for a clip alone.")
        self.is_exact = bool(_floats(varying)) and self.tolerance <= 1e-2
        """Whether outputs that agree prove anything."""
        self._constant: set[Slot] = set()
        self._found: dict[Slot, tuple[Site, Cause]] = {}
        self._order: dict[Site, int] = {}
        self.is_complete = True
        """Whether the culprits explain every difference."""

    def outputs(self, group: Group, **options: Any) -> Arrays:
        return self._runner.arrays(group, steady=self.steady, **options)

    def differing_rows(self, group: Group, rows: Sequence[int] | None = None) -> Iterator[int]:
        """The rows whose outputs differ from their clips' alone."""
        runner = self._runner
        batch, places = self.outputs(group), runner.places(group)
        for row in range(len(places)) if rows is None else rows:
            alone = self.outputs(runner.unpadded(group.cuts[row]))
            for name in self.names & batch.keys() & alone.keys():
                verdict = agrees(alone[name], batch[name], places[row], self.tolerance)
                if verdict is None:
                    raise CannotTell(
                        f"The shape of {name} is {list(alone[name].shape)} for a clip alone, which "
                        f"is no part of the {list(batch[name].shape)} that it is in a batch."
                    )
                if not verdict and not _holds_joined(alone[name], batch[name], self.tolerance):
                    yield row
                    break

    def hunt(self, group: Group, row: int) -> None:
        """Add the culprits for one row of a batch to those known."""
        runner, model = self._runner, self._runner.model
        lone, place = runner.unpadded(group.cuts[row]), runner.places(group)[row]
        self.outputs(lone, tracer=(alone := Recorder(model, self._constant)))
        if not self._constant:
            self.outputs(lone, tracer=(other := Recorder(model, set())), altered=True)
            self._constant = alone.same_in(other)
            alone.values = {s: v for s, v in alone.values.items() if s not in self._constant}
        is_padded = group.gap is not None or group.padded > runner.batches.positions(lone.cuts[0])
        while True:
            comparer = Comparer(alone, place, self.tolerance, set(self._found), self.names)
            self.outputs(group, tracer=comparer)
            self._order |= comparer.order
            if (root := comparer.first_root()) is None:
                return
            if root.slot in self._found or len(self._found) >= _MOST_ROUNDS:
                self.is_complete = False
                return
            self._found[root.slot] = root.site, cause_of(root, model) if is_padded else "mates"

    def find_culprits(self, cases: Sequence[Case], stages: Stages, stage: str) -> bool:
        """Hunt in each case that differs, and return whether any does."""
        differs = False
        for group, row in stages.each(stage, cases, seconds=20, least=2):
            if differs or list(self.differing_rows(group, [row])):
                differs = True
                try:
                    self.hunt(group, row)
                except Exception:  # the verdict stands, though this model can't be traced
                    self.is_complete = False
                    break
        return differs

    def note_batch_norms(self, group: Group) -> None:
        self.outputs(group, tracer=(tracer := Tracer(self._runner.model)))
        self._order |= tracer.order
        self._found |= {(site, ()): (site, "batch_norm") for site in tracer.batch_norms}

    def culprits(self) -> list[Culprit]:
        """One for each module and cause, in the order run."""
        found = sorted(self._found.items(), key=lambda each: self._order.get(each[0][0], np.inf))
        first: dict[tuple[str, Cause], Site] = {}
        for _, (site, cause) in found:
            first.setdefault((site.module, cause), site)
        return [culprit_at(site, cause, self._runner.model) for (_, cause), site in first.items()]


def short_cases(runner: Runner, cuts: Sequence[Cut]) -> list[Case]:
    """A short clip beside another of its length, and then short clips beside a longer one."""
    batches, rising = runner.batches, longest_first(cuts)[::-1]
    padded: dict[int, Group] = {}
    for cut in rising[: len(rising) // 2 + 1]:
        length = batches.positions(cut)
        mate = next((c for c in rising if batches.positions(c) > 1.6 * length + 8), rising[-1])
        if batches.positions(mate) > length:
            padded.setdefault(length % 8, runner.together([mate, cut]))
    cases = [(group, 1) for group in padded.values()][:_CASES]
    if runner.gap is None:
        level = batches.shortened(rising[-1], batches.positions(rising[0]))
        cases.insert(0, (runner.unpadded(level, rising[0]), 1))
    return cases


def measure_movement(
    runner: Runner, judge: Judge, alone: list[tuple[Cut, Arrays]], stages: Stages
) -> tuple[Movement, Case]:
    """How far the model as it is moves in random batches, and the clip that moves most."""
    longest = runner.batches.padded([cut for cut, _ in alone])
    rows = min(max((runner.batches.schedule.ruler.budget or ROWS * longest) // longest, 2), ROWS)
    count = max(len(alone) // rows, 1)
    moved: list[tuple[float, Group, int]] = []
    decided: list[tuple[Any, bool]] = []
    for first in stages.each("Running them in batches", range(count), seconds=10, least=2):
        members = sorted(alone[first::count], key=lambda each: -each[0].length)
        group = runner.together([cut for cut, _ in members])
        batch, changes = runner.arrays(group), np.zeros(len(members))
        targets = runner.build(group)
        judged = {name: values for name, values in batch.items() if name in judge.names}
        for name in _floats(judged) or judged:
            owns = [outputs.get(name, np.empty(0)) for _, outputs in members]
            if parts := real_parts(owns, batch[name], runner.places(group), 1e-4):
                pairs = [(own, batch[name][part]) for own, part in zip(owns, parts, strict=True)]
                changes = np.maximum(changes, [distance(*pair) for pair in pairs])
                if len(decided) == len(moved):
                    decided += _decisions(runner, name, pairs, batch[name].shape, targets)
        moved += [(change, group, row) for row, change in enumerate(changes.tolist())]
    largest, group, row = max(moved, key=lambda each: each[0])
    movement = Movement(
        clips=len(moved),
        median=min(float(np.sort([each[0] for each in moved])[len(moved) // 2]), 1e30),
        largest=min(largest, 1e30),
        decision=decided[0][0] if len(decided) == len(moved) else None,
        changed=sum(changed for _, changed in decided),
    )
    return movement, (group, row)


def _decisions(
    runner: Runner, name: str, pairs: list[Any], shape: tuple[int, ...], targets: Any
) -> list[tuple[Any, bool]]:
    """Where an output holds scores: for each clip, what they decide, and whether that changes."""
    own = min((own for own, _ in pairs), key=np.size)
    axes = [axis for axis in range(-own.ndim, 0) if own.shape[axis] == shape[axis] > 1]
    if len(axes) != 1 or own.dtype.kind != "f":
        return []
    labels, settings = targets.get("labels"), runner.batches.config.labels
    classes, per_frame = own.shape[axes[0]], own.size > own.shape[axes[0]]
    if settings.vocabulary:
        fits = 0 <= classes - len(settings.vocabulary) <= 2  # a blank and a pad may be added
    elif labels is not None:
        fits = (
            not labels.is_floating_point()
            and int(labels.max()) < classes <= 2 * int(labels.max()) + 4
        )
        fits &= per_frame == (labels.ndim > 1)
    else:
        fits = "label_names" in targets and not per_frame
    with np.errstate(over="ignore"):
        is_normalised = any(np.allclose(v.sum(axes[0]), 1, 1e-2) for v in (own, np.exp(own)))
    if not (fits or is_normalised or "logits" in name):
        return []
    blank = getattr(getattr(runner.model, "config", None), "pad_token_id", None) or 0
    blank = settings.vocabulary.index(settings.blank) if settings.blank else blank
    is_ctc = per_frame and not settings.per_frame

    def decide(scores: np.ndarray) -> list[int]:
        best = scores.argmax(axes[0]).ravel().tolist()
        return [token for token, _ in groupby(best) if token != blank] if is_ctc else best

    kind = "transcript" if is_ctc else "class"
    return [(kind, decide(alone) != decide(batched)) for alone, batched in pairs]


def _floats(outputs: Arrays) -> Arrays:
    return {name: values for name, values in outputs.items() if values.dtype.kind in "fc"}


def _holds_joined(own: np.ndarray, batch: np.ndarray, tolerance: float) -> bool:
    """Whether `batch` has clips end to end along its first axis, and `own` is one of them."""
    if own.ndim != batch.ndim or own.shape[1:] != batch.shape[1:] or len(own) < 2:
        return False
    starts = np.flatnonzero(np.isclose(batch.reshape(len(batch), -1)[:, 0], own.flat[0], 1e-3))
    parts = (batch[start : start + len(own)] for start in starts[:100])
    return any(len(part) == len(own) and distance(own, part) < tolerance for part in parts)
