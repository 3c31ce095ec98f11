"""The dataset that a DataLoader's workers read cuts from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Samples
from ..clips import Clips
from ..config import CollateConfig
from ..cuts import Cut
from ..items.example import Example, Skipped
from ..labels import label_kind


class CutReader:
    """Gives the example of a `Cut`, or by a plain index that of a whole clip."""

    def __init__(self, clips: Clips, config: CollateConfig) -> None:
        context = clips.is_transformed or clips.has("language")  # which a processor may read
        self._readers = [origin.reader(config, context) for origin in clips.origins]
        self._orders = clips.channel_orders(config)
        self._prefixes = [origin.prefix for origin in clips.origins]
        # What one member lacks and another has is missing, as it is within a corpus.
        is_joined = len(clips.origins) > 1 and label_kind(config.labels.kind).column == "label"
        self._fills_labels = is_joined and clips.has("label")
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
        order, prefix = self._orders[origin], self._prefixes[origin]
        if not (order or prefix or self._fills_labels):
            return examples
        return [self._as_member(*each, order, prefix) for each in zip(examples, rows, strict=True)]

    def _as_member(
        self, example: Example | Skipped, row: int, order: list[int] | None, prefix: str
    ) -> Example | Skipped:
        """The example as one among those of all the origins."""
        if isinstance(example, Skipped):
            return example._replace(id=prefix + example.id)
        changes: dict[str, Any] = {}
        if order:
            read = partial(_in_order, example.signal.read, order)
            changes["signal"] = replace(example.signal, read=read)
        if prefix:
            changes["id"] = f"{prefix}{row if example.id is None else example.id}"
            changes["context"] = {**example.context, "member": prefix.partition(":")[0]}
        if self._fills_labels and example.label is None:
            changes["label"] = ""
        return replace(example, **changes)


def _in_order(read: Callable[[int, int], Samples], order: Any, start: int, count: int) -> Samples:
    return read(start, count)[:, order]
