"""The dataset that a DataLoader's workers read cuts from."""

from collections.abc import Sequence

import numpy as np

from ..clips import Clips
from ..config import CollateConfig
from ..cuts import Cut
from ..items.example import Example, Skipped


class CutReader:
    """Gives the example of a `Cut`, or by a plain index that of a whole clip."""

    def __init__(self, clips: Clips, config: CollateConfig) -> None:
        self._readers = [origin.reader(config, clips.is_transformed) for origin in clips.origins]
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
            return self._readers[0].examples(clips)
        origins, rows = self._places[:, clips]
        found = {
            origin: iter(self._readers[origin].examples(rows[origins == origin].tolist()))
            for origin in set(origins.tolist())
        }
        return [next(found[origin]) for origin in origins.tolist()]
