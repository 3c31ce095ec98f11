"""Batch samplers for a PyTorch DataLoader."""

import zlib
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any

from numpy.typing import ArrayLike

from ..clips.lengths import sampler_table
from ..config import CollateConfig, check_config
from ..cuts import Cut
from ..errors import CollateError
from .checks import notices_of
from .draws import digest
from .epoch import Epoch
from .passes import Passes
from .schedule import Schedule


class BatchSampler(Passes):
    """Yields lists of indices, for `DataLoader(dataset, batch_sampler=...)`. It does all dropping.

    Every pass that yields a batch is one epoch, and the next pass is the next epoch, so a loop that
    never calls `set_epoch` still gets a fresh order.

    >>> config = CollateConfig().updated({"batching.strategy": "sorted", "batching.batch_size": 2})
    >>> sorted(BatchSampler([4.0, 1.0, 3.5, 1.5], config))
    [[1, 3], [2, 0]]

    Args:
        seconds: Each clip's length. `measure_lengths` returns these, and its result also carries
            the rate, ids and labels, so those need not be passed.
        rank, world_size: By default those of an initialised `torch.distributed`. The caps are per
            rank. Every rank gets the same number of steps, unless evaluation has too few clips.
        train: False gives the same order in every pass, and ignores `drop_last`.
        sample_rate: The rate of the clips, if the config doesn't say.
        ids: Each clip's id, for a config with exclusions.
        label_lengths: Each clip's tokens plus adjacent repeats, for a config with `ctc.drop`.

    Raises:
        CollateError: A clip alone exceeds `batch_seconds`, no clip is kept, the config needs ids or
            label lengths that are absent, or it changes lengths and so needs `make_dataloader`.
    """

    def __init__(
        self,
        seconds: ArrayLike,
        config: CollateConfig,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        train: bool = True,
        sample_rate: float | None = None,
        ids: Collection[object] | None = None,
        label_lengths: ArrayLike | None = None,
    ) -> None:
        check_config(config)
        needs_cuts = {
            "audio.trim_db": config.audio.trim_db,
            "augment.speeds": train and config.augment.speeds,
            'length.too_long "windows"': config.length.has_windows,
        }
        refuse_without_loader("BatchSampler", needs_cuts)
        clips = sampler_table(seconds, config, sample_rate, ids, label_lengths)
        if clips.has_audio.any():
            clips.check_loadable()
        self._follow(Schedule(clips, config, train=train), rank, world_size)

    def _follow(
        self, schedule: Schedule, rank: int | None, world_size: int | None, epoch: int = 0
    ) -> None:
        super().__init__(schedule.config, schedule.train, rank, world_size)
        self.schedule = schedule
        self._planned: Epoch | None = None
        self._counts: dict[int, int] = {}
        self._orders: dict[int, int] = {}
        self.set_epoch(epoch)
        self.notices = notices_of(schedule, self.planned(epoch))
        for notice in self.notices:
            notice.warn()

    def __len__(self) -> int:
        """The number of batches that the current epoch's pass yields."""
        own = range(self.rank, len(self.planned(self.epoch)), self.world_size)
        return max(len(own) - self._consumed, 0)

    def count(self, epoch: int) -> int:
        """The number of batches in a whole pass of any epoch, on one rank."""
        if self.schedule.has_equal_epochs:
            return next(iter(self._counts.values()))
        if epoch not in self._counts:
            self.planned(epoch)
        return self._counts[epoch]

    def planned(self, epoch: int) -> Epoch:
        """An epoch's batches on all ranks."""
        planned, number = self._planned, epoch if self.schedule.train else 0
        if planned is None or planned.number != number:
            planned = self._planned = self.schedule.epoch(number, self.world_size)
            self._counts[number] = planned.turns
        return planned

    def _order(self, epoch: int) -> int:
        """A digest of the clips and of an epoch's very batches, and so of all that decides them."""
        if epoch not in self._orders:
            planned = self.planned(epoch)
            columns = [planned.clips, planned.sizes]
            columns += [] if planned.windows is None else [planned.windows, planned.lengths]
            sums = [zlib.crc32(column.astype("<i8").tobytes()) for column in columns]
            clips = self.schedule.clips.checksum
            self._orders[epoch] = digest(f"{clips} {sums} {self.world_size}") >> 33
        return self._orders[epoch]

    def _rank_digests(self, epoch: int) -> dict[str, int]:
        return {"clips": self.schedule.clips.checksum, "epochs or batches": self._order(epoch)}

    def _order_at(self, epoch: int, consumed: int) -> dict[str, int]:
        return {"order": self._order(epoch)} if consumed else {}

    def _adopt_order(self, state: Mapping[str, Any]) -> bool:
        return "from_epoch" not in state and state["order"] == self._order(state["epoch"])

    def _format_1_setup(self, lengths: object = None) -> int:
        return super()._format_1_setup(lengths or self._lengths_checksum())

    def _lengths_checksum(self) -> int:
        return zlib.crc32(self.schedule.rows.samples.tobytes())

    def _check_position(self, epoch: int, consumed: int) -> None:
        if consumed and consumed > (steps := self.count(epoch)):
            raise CollateError(
                f"Epoch {epoch} has {steps} batches, so {consumed} can't have been consumed. Count "
                "from the start of the epoch, with the same config, clips and world size."
            )

    def _batches(self, epoch: int, consumed: int) -> Iterator[list[int]]:
        planned = self.planned(epoch)
        first = consumed * self.world_size + self.rank
        return map(planned.batch, range(first, len(planned), self.world_size))


class PlannedBatch(list[int]):
    """A batch's indices, as any sampler gives them, with the cuts that they stand for."""

    def __init__(self, cuts: list[Cut]) -> None:
        super().__init__(cut.clip for cut in cuts if not cut.is_filler)
        self.cuts = cuts


class CutSampler(BatchSampler):
    """The sampler of `make_dataloader` and tf.data, which yields `PlannedBatch`es.

    With `equal_steps`, the epochs from `first_epoch` on lie end to end, and every pass takes as
    many batches of them as the first epoch has.
    """

    def __init__(
        self,
        schedule: Schedule,
        rank: int | None = None,
        world_size: int | None = None,
        *,
        equal_steps: bool = False,
        first_epoch: int = 0,
    ) -> None:
        self.equal_steps, self._first = equal_steps, first_epoch
        self._starts = {first_epoch: (first_epoch, 0)}
        """For some passes under `equal_steps`: the epoch and the turn in it at which they begin."""
        self._follow(schedule, rank, world_size, first_epoch)

    def __len__(self) -> int:
        return self.count(self.epoch) - self._consumed

    def count(self, epoch: int) -> int:
        return super().count(self._first if self.equal_steps else epoch)

    def places(self, number: int) -> Iterator[tuple[int, int]]:
        """For each batch of a pass: its epoch, and its number in that epoch."""
        left, (epoch, first) = self.count(number), self._start(number)
        while left:
            for turn in (taken := range(first, super().count(epoch))[:left]):
                yield epoch, turn * self.world_size + self.rank
            left, epoch, first = left - len(taken), epoch + 1, 0

    def _start(self, number: int) -> tuple[int, int]:
        """Where a pass begins, counted on from the nearest pass whose beginning is known."""
        if not self.equal_steps or number < self._first:
            return number, 0
        known = max(each for each in self._starts if each <= number)
        epoch, turn = self._starts[known]
        turn += (number - known) * self.count(number)
        while turn and turn >= (turns := super().count(epoch)):
            epoch, turn = epoch + 1, turn - turns
        self._starts[number] = epoch, turn
        return epoch, turn

    def _order_at(self, epoch: int, consumed: int) -> dict[str, int]:
        if not self.equal_steps:
            return super()._order_at(epoch, consumed)
        first, turn = self._start(epoch)
        return {"order": self._order(first), "from_epoch": first, "from_batch": turn}

    def _adopt_order(self, state: Mapping[str, Any]) -> bool:
        if not self.equal_steps:
            return super()._adopt_order(state)
        if "from_epoch" not in state or state["order"] != self._order(state["from_epoch"]):
            return False
        self._starts[state["epoch"]] = state["from_epoch"], state["from_batch"]
        return True

    def _format_1_setup(self, lengths: object = None) -> int:
        lengths = (self._lengths_checksum(), "equal steps") if self.equal_steps else None
        return super()._format_1_setup(lengths)

    def _batches(self, epoch: int, consumed: int) -> Iterator[list[int]]:
        for own_epoch, number in islice(self.places(epoch), consumed, None):
            yield PlannedBatch(self.schedule.batch(self.planned(own_epoch), number))


def refuse_without_loader(who: str, settings: Mapping[str, object]) -> None:
    """Raise for the first setting that is on, since only `make_dataloader` can plan it."""
    for key in filter(settings.get, settings):
        raise CollateError(
            f"{key} is planned and carried out together, which a {who} alone can't do. Use "
            "make_dataloader(dataset, config): it takes a corpus, a Dataset or an IterableDataset."
        )
