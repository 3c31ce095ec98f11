"""Which batching keeps the gradient, and which clips break the loss?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..collate.arrays import Floats
from ..collate.cuts import Cut
from ..plan.model.report import FailedClip
from .alignment import real_parts
from .batches import longest_first
from .padding import CannotTell
from .progress import Stages, clock
from .runner import Arrays, Group, Runner, describe_error
from .state import Steady
from .tensors import as_array

_CLIPS, _PARTS = 9, 3
_VALUES = 4096  # of each weight's gradient are compared, so that memory stays small
_HARDEST, _PASSES_IN_A_ROW = 128, 16


def try_clip(runner: Runner, cut: Cut) -> str | None:
    """What goes wrong in a batch of clips like this one. Two, since a batch norm refuses one."""
    try:
        with torch.no_grad():
            loss = runner.run(runner.together([cut, cut]), with_loss=True)[1]
    except Exception as error:
        return describe_error(error)
    return None if loss is None or loss.isfinite() else f"The loss is {float(loss)}."


def try_hardest(runner: Runner, stages: Stages) -> tuple[int, list[FailedClip]]:
    """How many clips were tried, hardest first, and those that failed."""
    batches, failed, last, tried, began = runner.batches, [], 0, 0, clock()
    for cut in stages.each("Trying the hardest clips", batches.hardest(_HARDEST), seconds=30):
        tried += 1
        if reason := try_clip(runner, cut):
            seconds = cut.length / batches.ruler.rate
            failed.append(FailedClip(id=batches.id_of(cut)[:500], seconds=seconds, reason=reason))
            last = tried
        if tried - last > _PASSES_IN_A_ROW and clock() - began > 1:
            break
    return tried, failed


class Step:
    """One step of real clips, whose gradient is taken whole and in other ways."""

    def __init__(
        self, runner: Runner, cuts: Sequence[Cut], alone: dict[int, Arrays], steady: Steady | None
    ) -> None:
        """`alone` has each cut's outputs by its `id()`, to stand in where there is no loss."""
        self._runner, self._alone, length = runner, alone, runner.batches.positions
        self._steady, rising = steady, longest_first(cuts)[::-1]
        # Long clips add nothing but memory, once some are twice as long as others.
        most = max(2 * length(rising[0]), length(rising[len(rising) // 2]))
        rising = rising[: max(sum(length(cut) <= most for cut in rising) + 1, _CLIPS)]
        spread = np.unique(np.linspace(0, len(rising) - 1, _CLIPS).round().astype(int))
        self.cuts = [rising[n] for n in spread if not try_clip(runner, rising[n])]
        if len(self.cuts) < 2:
            raise CannotTell("Too few clips give a finite loss.")
        self._whole = self._gradient(runner.together(self.cuts))
        if not self._whole.any() or not np.isfinite(self._whole).all():
            raise CannotTell("The gradient of a whole batch is zero, or not finite.")
        if self._change([runner.together(self.cuts)], seed=1) > 0.05:
            raise CannotTell("The gradient is random, even with dropout off.")

    def change_in_parts(self) -> float:
        count = max(min(_PARTS, len(self.cuts) // 2), 2)
        parts = np.array_split(np.arange(len(self.cuts)), count)
        groups = [self._runner.together([self.cuts[n] for n in part]) for part in parts]
        return self._change([replace(group, step=self.cuts) for group in groups])

    def change_when_packed(self, gap: int) -> float:
        return self._change([self._runner.together(self.cuts, gap)])

    def _change(self, groups: list[Group], seed: int = 0) -> float:
        """How far the whole batch's gradient is from the groups' sum, as a share of its norm.

        A loss may be a sum, or a mean over clips, frames or tokens, so each group's gradient gets
        the weight that suits it best. A few weights can't mend a wrong direction.
        """
        gradients = np.stack([self._gradient(group, seed) for group in groups], axis=1)
        if not np.isfinite(gradients).all():
            return 1.0
        weights = np.maximum(np.linalg.lstsq(gradients, self._whole)[0], 0)
        rest = np.linalg.norm(self._whole - gradients @ weights)
        return float(rest / np.linalg.norm(self._whole))

    def _gradient(self, group: Group, seed: int = 0) -> Floats:
        runner = self._runner
        weights = [each for each in runner.model.parameters() if each.requires_grad]
        tensors, loss = runner.run(group, steady=self._steady, seed=seed, with_loss=True)
        loss = self._stand_in(group, tensors) if loss is None else loss
        if not loss.requires_grad:
            raise CannotTell("No weight of the model gets a gradient.")
        loss.backward()
        flat = ((w.new_zeros(w.shape) if w.grad is None else w.grad.to_dense()) for w in weights)
        sampled = [as_array(g.flatten()[:: g.numel() // _VALUES | 1]).real for g in flat]
        return np.concatenate(sampled, dtype=np.float64)

    def _stand_in(self, group: Group, tensors: dict[str, Tensor]) -> Tensor:
        """A loss that weighs each real value of each clip's outputs, the same in any batch."""
        total, places = torch.zeros(()), self._runner.places(group)
        alone = [self._alone.get(id(cut), {}) for cut in group.cuts]
        for name in (name for name in tensors if all(name in each for each in alone)):
            parts = real_parts([each[name] for each in alone], as_array(tensors[name]), places, 0)
            if parts is None:
                raise CannotTell(f"The batch's {name} has no part for each clip.")
            for cut, part in zip(group.cuts, parts, strict=True):
                values = tensors[name][part].real.float().nan_to_num(0, 0, 0)
                factors = np.random.default_rng(cut.clip).normal(1, 1, values.shape)
                total = total + (values * torch.tensor(factors).to(values)).sum().cpu()
        return total
