"""The lengths that `measure_lengths` gives to a `BatchSampler`."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..config import CollateConfig, check_config
from ..errors import CollateError
from ..memory import Memory
from .column import Column
from .sources import Source, clips_of, ready_table, table_of_lengths
from .table import Clips


class Lengths(np.ndarray[Any, np.dtype[np.float64]]):
    """Seconds per clip: an array that also remembers the rest of the clips' table."""

    sample_rate: float | None = None
    clips: Clips | None = None

    @classmethod
    def of(cls, seconds: ArrayLike, sample_rate: float | None, clips: Clips | None) -> Self:
        lengths = np.array(seconds, dtype=np.float64).view(cls)
        lengths.sample_rate, lengths.clips = sample_rate, clips
        return lengths

    def __array_finalize__(self, source: Any) -> None:
        # A slice or copy keeps the rate. The rest might no longer line up.
        self.sample_rate = getattr(source, "sample_rate", None)

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return result[()] if return_scalar else np.asarray(result)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (np.asarray(self), self.sample_rate, self.clips)


@ready_table.register
def _table(lengths: Lengths) -> Clips:
    own = table_of_lengths(lengths, rates=lengths.sample_rate or np.nan)
    if lengths.clips is None:
        return own
    return replace(lengths.clips, seconds=own.seconds, rates=own.rates, memory=Memory())


def measure_lengths(dataset: Source, config: CollateConfig) -> Lengths:
    """The length in seconds of every item, before cropping. It reads each item once.

    Items with no rate, under a config that needs none, count a sample as a second.

    >>> items = [{"audio": np.zeros(count), "sample_rate": 8000} for count in (4000, 12000)]
    >>> measure_lengths(items, CollateConfig()).tolist()
    [0.5, 1.5]

    Raises:
        CollateError: An item is ambiguous, has no rate where one is needed, or the rates are mixed
            and `audio.sample_rate` is unset. The message names the item and the key to set.
    """
    check_config(config)
    clips = clips_of(dataset, config)
    for origin in clips.origins:
        for notice in origin.notices(config):
            notice.warn()
    return Lengths.of(clips.seconds, clips.rate(config), clips)


def sampler_table(
    seconds: ArrayLike,
    config: CollateConfig,
    sample_rate: float | None,
    ids: Collection[object] | None,
    label_lengths: ArrayLike | None,
) -> Clips:
    """The table of `BatchSampler`'s lengths, with what its other arguments say of them."""
    clips = ready_table(seconds) or table_of_lengths(seconds)
    if clips.in_steps and config.items.sample_rate not in (None, 1):
        raise CollateError(
            "These lengths were measured with no sample rate, so they count samples. Call "
            "measure_lengths again, with this config."
        )
    changes: dict[str, Any] = {"memory": Memory()}
    if sample_rate:
        changes["rates"] = np.broadcast_to(float(sample_rate), len(clips))
    if ids is not None:
        _check_count(len(ids), "ids", clips)
        changes["columns"] = {**clips.columns, "id": Column.of(map(str, ids))}
    if label_lengths is not None:
        _check_count(np.size(label_lengths), "label_lengths", clips)
        changes["ctc_lengths"] = np.asarray(label_lengths, np.int64)
    return replace(clips, **changes)


def _check_count(count: int, name: str, clips: Clips) -> None:
    if count != len(clips):
        raise CollateError(
            f"There are {len(clips):,} lengths and {count:,} {name}. Give one for each clip."
        )
