"""Runs the user's model on chosen clips, from the same state and seed every time."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..collate import CollateError
from ..collate.cuts import Cut
from .alignment import Place, closest, distance
from .batches import Batches, longest_first
from .indices import CheckedIndices
from .state import Snapshot, Steady, default_float64, random_state, seed_everything, watching
from .tensors import (
    Path,
    as_array,
    cloned,
    map_tensors,
    named_tensors,
    output_tensors,
    within_stated_length,
)

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Group:
    """The clips of one batch, and how they lie in it."""

    cuts: Sequence[Cut]
    padded: int
    gap: int | None = None
    """The gap between clips that are packed, and None for rows."""
    step: Sequence[Cut] = ()
    """For a part, the clips of its whole step."""


class Runner:
    def __init__(
        self,
        model: nn.Module,
        batches: Batches,
        forward: Callable[[Any], Any],
        loss: Callable[..., Any] | None,
        batch_transform: Callable[[Any], Any] | None,
    ) -> None:
        self.model, self.batches, self._forward = model, batches, forward
        self._loss, self._batch_transform = loss, batch_transform
        weights = [each for each in model.parameters() if each.is_floating_point()]
        first = next(iter([*weights, *model.buffers()]), torch.empty(0))
        self.device = first.device
        self.dtype = first.dtype if weights else torch.float32
        self.gap: int | None = None
        """The config's gap, for a model that takes nothing but packed batches."""
        self.is_random = False
        """Whether the model draws noise even in evaluation."""
        self.augments = False
        """Whether `batch_transform` is random."""
        self._move: Callable[[Path, Tensor], Tensor] = lambda _, tensor: tensor
        self._loss_takes: tuple[str, ...] = ()
        for weight in model.parameters():
            weight.grad = None
        self._given = Snapshot(model, weights=False)
        self.set_mode(training=False)

    def set_mode(self, *, training: bool) -> None:
        self._given.restore()
        self.model.train(training)
        self._start = Snapshot(self.model, weights=False)

    def together(self, cuts: Sequence[Cut], gap: int | None = None) -> Group:
        gap = self.gap if gap is None else gap
        return Group(longest_first(cuts), self.batches.padded(cuts, gap), gap)

    def unpadded(self, *cuts: Cut) -> Group:
        """One clip alone, or several of one length."""
        return Group(cuts, self.batches.positions(cuts[0]), self.gap)

    def places(self, group: Group) -> list[Place]:
        return self.batches.places(group.cuts, group.padded, group.gap)

    def find_calling_form(self) -> None:
        """Settle where the batch must be, and what `loss` takes, by trying one batch."""
        moves: list[Callable[[Path, Tensor], Tensor]] = [
            lambda _, tensor: tensor,
            lambda _, tensor: tensor.to(self.device),
            lambda _, t: t.to(self.device, self.dtype if t.is_floating_point() else None),
        ]
        padding, failure = self.batches.config.padding, None
        rising = longest_first(self.batches.cuts[:16])[::-1]
        for self.gap in (None, padding.gap)[: 1 + (padding.to == "packed")]:
            self._trial = self.together(rising[max(len(rising) // 2 - 1, 0) :][:2])
            batch = self.build(self._trial)
            self._detect_augmentation(batch)
            for self._move in moves:
                try:
                    with torch.no_grad():
                        self._find_loss_form(*self.call(self.transformed(cloned(batch))))
                    return
                except Exception as error:
                    failure = error
        raise CollateError(
            f"The model can't be run on a batch. {describe_error(failure)} Give forward=, a "
            "function from a batch to the model's output, and if there is a loss=, one from that "
            "output and the batch to a number."
        ) from failure

    def _detect_augmentation(self, batch: Any) -> None:
        before = random_state(self.device)
        self.transformed(cloned(batch))
        self.augments = random_state(self.device) != before

    def _find_loss_form(self, output: Any, batch: Any) -> None:
        if self._loss is None:
            return
        forms, errors = [("output", "batch"), ("batch",), ("output",), ("batch", "output")], []
        signature = inspect.signature(getattr(self._loss, "forward", self._loss))
        for self._loss_takes in forms:
            try:
                signature.bind(*self._loss_takes)
            except TypeError:
                continue
            try:
                self.loss_of(output, batch)
                return
            except Exception as error:
                errors.append(error)
        raise errors[0] if errors else TypeError("loss takes other arguments.")

    def build(self, group: Group, *, altered: bool = False) -> Any:
        return self.batches.build(
            group.cuts, group.padded, group.gap, step=group.step, altered=altered
        )

    def transformed(self, batch: Any) -> Any:
        return self._batch_transform(batch) if self._batch_transform else batch

    def call(self, batch: Any) -> tuple[Any, Any]:
        """The model's output for a finished batch, and that batch as the model got it."""
        batch = map_tensors(batch, self._move)
        return self._forward(batch), batch

    def loss_of(self, output: Any, batch: Any) -> Tensor | None:
        """The user's loss, or else the one in the output, as Hugging Face's models give it."""
        if self._loss is not None:
            given = {"output": output, "batch": batch}
            loss = self._loss(*(given[name] for name in self._loss_takes))
            return (loss[0] if isinstance(loss, tuple) else loss).sum()
        loss = output.get("loss") if isinstance(output, Mapping) else output
        return loss if isinstance(loss, Tensor) and not loss.ndim else None

    def run(
        self,
        group: Group,
        *,
        steady: Steady | None = None,
        tracer: AbstractContextManager[Any] | None = None,
        altered: bool = False,
        seed: int = 0,
        with_loss: bool = False,
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        """The output's tensors, and if asked, the loss. A tracer sees `batch_transform` too."""
        batch = self.build(group, altered=altered)
        if self.augments:
            batch = self._augmented_alone(batch, group, altered)
        self._start.restore()
        seed_everything(seed, self.device)
        if steady is None and self.is_random:
            steady = Steady(precise=False, batch_statistics=True)
        with ExitStack() as modes:
            if group.gap is not None:  # a packed row may outrun the model's table of positions
                modes.enter_context(CheckedIndices())
            if steady is not None and steady.precise:
                batch = map_tensors(batch, lambda _, t: t.double() if t.is_floating_point() else t)
                modes.enter_context(default_float64())
            modes.enter_context(steady or nullcontext())
            watch = modes.enter_context(tracer or nullcontext())
            output, batch = self.call(batch if self.augments else self.transformed(batch))
            tensors = output_tensors(output, len(group.cuts))
            if len(group.cuts) == 1:
                tensors = within_stated_length(tensors)
            if watch is not None:
                watch.finish(tensors)
            return tensors, self.loss_of(output, batch) if with_loss else None

    def arrays(self, group: Group, **options: Any) -> Arrays:
        with torch.no_grad():
            return {key: as_array(v).copy() for key, v in self.run(group, **options)[0].items()}

    def _augmented_alone(self, batch: Any, group: Group, altered: bool) -> Any:
        """The transformed batch, in which each clip has the random changes that it gets alone."""

        def transformed(batch: Any) -> Any:
            seed_everything(0, self.device)
            return self.transformed(batch)

        batch = cloned(transformed(batch))
        for cut, place in zip(group.cuts, self.places(group), strict=True):
            alone = dict(
                named_tensors(transformed(self.build(self.unpadded(cut), altered=altered)))
            )
            for path, tensor in named_tensors(batch):
                if tensor.is_floating_point() and tensor.ndim > 1 and path in alone:
                    index = closest(as_array(alone[path]), as_array(tensor), place)
                    if index is not None:
                        tensor[index] = alone[path]
        return batch

    def find_randomness(self) -> None:
        first = self.arrays(self._trial)
        self.is_random = not same_arrays(first, self.arrays(self._trial, seed=1))

    def silence_random_modules(self, group: Group, steady: Steady | None = None) -> None:
        """Put in evaluation mode each module whose own code draws random numbers in training."""
        while drawing := self._drawing_modules(group, steady):
            self._start.restore()
            for module in drawing:
                if isinstance(module, nn.RNNBase):  # cuDNN has no backward pass in evaluation
                    module.dropout = 0.0
                else:
                    module.training = False
            self._start = Snapshot(self.model, weights=False)

    def _drawing_modules(self, group: Group, steady: Steady | None) -> list[nn.Module]:
        stack, names, states = [""], set(), []

        def note() -> None:
            states.append(random_state(self.device))
            if len(states) > 1 and states.pop(0) != states[0]:
                names.add(stack[-1])

        def enter(name: str) -> None:
            note()
            stack.append(name)

        def leave(_: Any) -> None:
            note()
            stack.pop()

        try:
            with watching(self.model, enter, leave):
                self.arrays(group, steady=steady)
        except Exception:  # SpecAugment refuses short clips, and is random anyway
            if not names:
                raise
        found = [module for name, module in self.model.named_modules() if name in names]
        return [m for m in found if (m.dropout if isinstance(m, nn.RNNBase) else m.training)]


def same_arrays(one: Arrays, other: Arrays, tolerance: float = 1e-9) -> bool:
    return all(
        v.shape == other[k].shape and distance(v, other[k]) < tolerance for k, v in one.items()
    )


def describe_error(error: BaseException | None) -> str:
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text[:300].rstrip('.')}{'...' if len(text) > 300 else '.'}"
