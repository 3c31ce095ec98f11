"""Where a sampler is: its rank, its epoch, and how far into that it has come."""

import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

from ..config import CollateConfig
from ..errors import CollateError, warn
from .draws import digest


class Passes:
    """Counts epochs and batches for a sampler, which gives the batches through `_batches`."""

    def __init__(self, config: CollateConfig, rank: int | None, world_size: int | None) -> None:
        self.rank, self.world_size = _place(rank, world_size)
        self._config = config
        self._epoch = 0
        self._consumed = 0
        self._open_pass: object | None = None
        self._drawn = (0, 0)
        self.delivered: tuple[int, int] | None = None
        """The epoch and the batches that have reached the loop, if a loader counts them."""

    @property
    def epoch(self) -> int:
        """The epoch of the pass under way, or else of the next pass."""
        return self._epoch

    @property
    def sampler(self) -> Self:
        """Itself: Lightning calls `set_epoch` on `batch_sampler.sampler`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. A `resume` into the same epoch still holds.

        >>> from inspector import BatchSampler
        >>> sampler = BatchSampler([1.0] * 100, CollateConfig())
        >>> sampler.set_epoch(3)
        >>> sampler.epoch
        3
        """
        waiting = epoch == self._epoch and self._open_pass is None
        self.resume(epoch, self._consumed if waiting else 0)

    def resume(self, epoch: int, consumed: int) -> None:
        """Make the next pass the rest of `epoch`, after `consumed` batches on this rank.

        >>> from inspector import BatchSampler
        >>> sampler = BatchSampler([1.0] * 100, CollateConfig())
        >>> whole = list(sampler)
        >>> sampler.resume(0, 1)
        >>> list(sampler) == whole[1:]
        True
        """
        if epoch < 0 or consumed < 0:
            raise CollateError(f"Epoch {epoch} and batch {consumed} can't be negative.")
        self._check_position(int(epoch), int(consumed))
        self._epoch, self._consumed = self._drawn = int(epoch), int(consumed)
        self._open_pass = self.delivered = None

    def state_dict(self) -> dict[str, int]:
        """The position after the last batch, for a checkpoint. It is the same on every rank.

        Workers draw ahead of the loop. `make_dataloader` and torchdata's `StatefulDataLoader` allow
        for that; with workers in a plain DataLoader, count batches yourself and call `resume`.

        >>> from inspector import BatchSampler
        >>> sampler = BatchSampler([1.0] * 100, CollateConfig())
        >>> sampler.state_dict()
        {'epoch': 0, 'consumed': 0, 'setup': ...}
        """
        epoch, consumed = self.delivered or self._drawn
        return {"epoch": epoch, "consumed": consumed, "setup": self._setup}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Carry on from a `state_dict`. It warns if the batches can't be those of the saved run.

        >>> from inspector import BatchSampler
        >>> sampler = BatchSampler([1.0] * 100, CollateConfig())
        >>> saved, first = sampler.state_dict(), list(sampler)
        >>> sampler.load_state_dict(saved)
        >>> list(sampler) == first
        True
        """
        if not {"epoch", "consumed"} <= state.keys():
            raise CollateError("This state has no epoch or position. Give one from state_dict().")
        if state["consumed"] and state.get("setup", self._setup) != self._setup:
            warn(
                "This state was saved under another config, other clips or another world size, so "
                f"the rest of epoch {state['epoch']} may repeat some clips and miss others. Use "
                "the same ones, or begin an epoch with set_epoch."
            )
        self.resume(state["epoch"], state["consumed"])

    def __iter__(self) -> Iterator[list[Any]]:
        # A generator: nothing below runs until a batch is asked for.
        self.close_pass()
        self._open_pass = this_pass = object()
        epoch, consumed = self._epoch, self._consumed
        try:
            for drawn, batch in enumerate(self._batches(epoch, consumed), consumed + 1):
                if self._open_pass is this_pass:
                    self._drawn = epoch, drawn
                yield batch
            if self._open_pass is this_pass:
                self._drawn = epoch + 1, 0
        finally:
            if self._open_pass is this_pass:
                self.close_pass()

    def close_pass(self) -> None:
        """Move on from a pass that was left midway. The next pass would do so by itself."""
        if self._open_pass is not None:
            self._epoch, self._consumed, self._open_pass = self._epoch + 1, 0, None

    def upcoming(self) -> tuple[int, int]:
        """The epoch of the next pass, and the batches that it will skip."""
        self.close_pass()
        return self._epoch, self._consumed

    @cached_property
    def _setup(self) -> int:
        """A number that changes with what decides the order of batches."""
        ordering = {"audio", "augment", "length", "padding", "batching"}
        settings = self._config.model_dump_json(include=ordering, exclude_defaults=True)
        return digest(f"{settings} {self._fingerprint()} {self.world_size}") >> 33

    def _fingerprint(self) -> object:
        """What else decides the batches, such as the clips' lengths."""
        return None

    def _check_position(self, epoch: int, consumed: int) -> None:
        """Raise `CollateError` if the epoch is known to have fewer batches."""

    def _batches(self, epoch: int, consumed: int) -> Iterator[list[Any]]:
        raise NotImplementedError


def _place(rank: int | None, world_size: int | None) -> tuple[int, int]:
    group = sys.modules.get("torch.distributed")
    if group is not None and group.is_available() and group.is_initialized():
        world_size = group.get_world_size() if world_size is None else world_size
        if rank is None and world_size > 1:
            rank = group.get_rank()
    if world_size is None:
        world_size = 1
    if rank is None and world_size > 1:
        raise CollateError(
            f"world_size is {world_size}, and torch.distributed is not initialised. Pass rank too."
        )
    if not 0 <= (rank or 0) < world_size:
        raise CollateError(
            f"rank is {rank} and world_size is {world_size}. Ranks run from 0 to world_size − 1."
        )
    return rank or 0, world_size
