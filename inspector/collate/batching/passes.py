"""Where a sampler is: its rank, its epoch, and how far into that it has come."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from ..config import CollateConfig, format_1_json
from ..errors import CollateError
from .agreement import process_group, require_agreement, shares_group
from .draws import digest

_SAME_ON_EVERY_RANK = (
    "Give every rank the same config, seed, clips and epoch: make the config once, and load it on "
    "each. If each rank has its own share of the data already, pass rank=0 and world_size=1."
)


class Passes:
    """Counts epochs and batches for a sampler, which gives the batches through `_batches`."""

    def __init__(
        self, config: CollateConfig, train: bool, rank: int | None, world_size: int | None
    ) -> None:
        self.rank, self.world_size = _place(rank, world_size)
        self._config, self._train = config, train
        self._is_unchecked = shares_group(self.rank, self.world_size)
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
        {'epoch': 0, 'consumed': 0}
        """
        epoch, consumed = self.delivered or self._drawn
        return {"epoch": epoch, "consumed": consumed, **self._order_at(epoch, consumed)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Carry on from a `state_dict`. Raises `CollateError` if the batches have another order.

        >>> from inspector import BatchSampler
        >>> sampler = BatchSampler([1.0] * 100, CollateConfig())
        >>> saved, first = sampler.state_dict(), list(sampler)
        >>> sampler.load_state_dict(saved)
        >>> list(sampler) == first
        True
        """
        if not {"epoch", "consumed"} <= state.keys():
            raise CollateError("This state has no epoch or position. Give one from state_dict().")
        if "setup" in state:
            is_same = state["setup"] == self._format_1_setup()
        else:
            is_same = "order" not in state or self._adopt_order(state)
        if state["consumed"] and not is_same:
            raise other_order(state["epoch"])
        self.resume(state["epoch"], state["consumed"])

    def __iter__(self) -> Iterator[list[Any]]:
        # A generator: nothing below runs until a batch is asked for.
        self.close_pass()
        if self._is_unchecked:
            self._is_unchecked = False
            shared = {"configs": digest(self._config.to_json()), **self._rank_digests(self._epoch)}
            require_agreement(f"train={self._train}", shared, _SAME_ON_EVERY_RANK)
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

    def _rank_digests(self, epoch: int) -> dict[str, int]:
        """Digests of what must be the same on every rank, besides the config."""
        return {}

    def _order_at(self, epoch: int, consumed: int) -> dict[str, int]:
        """What ties a saved position to the order of its batches."""
        raise NotImplementedError

    def _adopt_order(self, state: Mapping[str, Any]) -> bool:
        """Whether a state's order is this sampler's. If so, take what helps to resume from it."""
        raise NotImplementedError

    def _format_1_setup(self, lengths: object = None) -> int:
        """What states saved with configs of format 1 hold in place of `order`."""
        ordering = {"audio", "augment", "length", "padding", "batching"}
        settings = format_1_json(self._config, ordering)
        return digest(f"{settings} {lengths} {self.world_size}") >> 33

    def _check_position(self, epoch: int, consumed: int) -> None:
        """Raise `CollateError` if the epoch is known to have fewer batches."""

    def _batches(self, epoch: int, consumed: int) -> Iterator[list[Any]]:
        raise NotImplementedError


def other_order(
    epoch: int, cause: str = "another config, other clips or another world size"
) -> CollateError:
    return CollateError(
        f"This state was saved under {cause}, so its batches came in another order, and the rest "
        f"of epoch {epoch} would repeat some clips and miss others. Use the same as then, or start "
        f"that epoch afresh: in place of loading the state, call set_epoch({epoch}) on the "
        "loader's batch_sampler."
    )


def _place(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if group := process_group():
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
