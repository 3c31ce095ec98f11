"""The dataset that a DataLoader's workers read cuts from."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Samples
from ..clips import Clips
from ..config import CollateConfig
from ..cuts import Cut
from ..items.example import Example, Skipped


class CutReader:
    """Gives the example of a `Cut`, or by a plain index that of a whole clip."""

    def __init__(self, clips: Clips, config: CollateConfig) -> None:
        context = clips.is_transformed or clips.has("language")  # which a processor may read
        self._readers = [origin.reader(config, context) for origin in clips.origins]
        self._orders = clips.channel_orders(config)
        self._count = len(clips)
        is_whole = len(clips.origins) == 1 and np.array_equal(clips.row, np.arange(len(clips)))
        self._places = None if is_whole else np.stack([clips.origin, clips.row])

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, cut: Cut | int) -> Example:
        (example,) = self.__getitems__([cut])
        assert isinstance(example, Example)  # only a loader skips, and it asks for whole batches
        return example

    def __getitems__(self, indices: Sequence[Cut | int]) -> list[Example | Skipped]:
        cuts = getattr(indices, "cuts", indices)
        clips = [cut.clip if isinstance(cut, Cut) else int(cut) for cut in cuts]
        return [
            example.with_cut(cut) if isinstance(cut, Cut) else example
            for example, cut in zip(self._examples(clips), cuts, strict=True)
        ]

    def _examples(self, clips: list[int]) -> Sequence[Example | Skipped]:
        if self._places is None:
            return self._read(0, clips)
        origins, rows = self._places[:, clips]
        found = {
            origin: iter(self._read(origin, rows[origins == origin].tolist()))
            for origin in set(origins.tolist())
        }
        return [next(found[origin]) for origin in origins.tolist()]

    def _read(self, origin: int, rows: list[int]) -> Sequence[Example | Skipped]:
        examples = self._readers[origin].examples(rows)
        for example in examples if (order := self._orders[origin]) else ():
            if isinstance(example, Example):
                example.signal.read = partial(_in_order, example.signal.read, order)
        return examples


def _in_order(read: Callable[[int, int], Samples], order: Any, start: int, count: int) -> Samples:
    return read(start, count)[:, order]
