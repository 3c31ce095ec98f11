"""The batches of one epoch, as columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..cuts import Cuts


@dataclass(frozen=True)
class Epoch:
    """The batches of one epoch in order. Rank r of w takes batches r, r + w, r + 2w and so on.

    With `batching.parts` each batch here is one part, and a rank's consecutive ones make a step.
    Only evaluation can leave the last ranks a batch short.
    """

    clips: Ints
    """For each cut, batch after batch, the index of its clip."""
    lengths: Ints
    """For each cut, its length in samples."""
    sizes: Ints
    """Cuts in each batch."""
    padded: Ints
    """Each batch's padded length T, in positions."""
    place: Callable[[], Cuts] = field(repr=False)
    number: int = 0
    world_size: int = 1
    parts: int = 1
    packed: bool = False
    windows: Ints | None = None
    """Where a clip gives several cuts, each cut's place among all the cuts in the clips' order."""
    repeated: int = 0
    """Cuts that come a second time, so that every rank and part has one."""

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def turns(self) -> int:
        """The batches of a rank, with any empty one that keeps it in step."""
        return -(-len(self) // self.world_size)

    @cached_property
    def cuts(self) -> Cuts:
        """Every cut, batch after batch. A plan needs only lengths, so they are placed on demand."""
        return self.place()

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def members(self) -> Ints:
        """For each cut, a number that tells it from the others in the epoch."""
        return self.clips if self.windows is None else self.windows

    @property
    def rows(self) -> Ints:
        """The first axis of each batch's tensors."""
        return np.ones_like(self.sizes) if self.packed else self.sizes

    @property
    def areas(self) -> Floats:
        """Each batch's rows × padded length."""
        return self.padded.astype(float) * self.rows

    @cached_property
    def step_of(self) -> Ints:
        """For each batch, a number that it shares with the other parts of its step on its rank."""
        turn, rank = np.divmod(np.arange(len(self)), self.world_size)
        return turn // self.parts * self.world_size + rank

    def span(self, batch: int) -> slice:
        """Where a batch lies in `clips`, `lengths` and `cuts`."""
        start = int(self.starts[batch])
        return slice(start, start + int(self.sizes[batch]))

    def batch(self, number: int) -> list[int]:
        return self.clips[self.span(number)].tolist()

    def __iter__(self) -> Iterator[list[int]]:
        return map(self.batch, range(len(self)))
