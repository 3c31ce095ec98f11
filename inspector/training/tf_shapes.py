"""Which dimensions of a batch are the same in every batch of every epoch."""

import numpy as np

from ..collate import CollateConfig
from ..collate.batching.schedule import Schedule
from ..collate.labels import label_kind

Shape = list[int | None]
"""None where a dimension varies."""


def time_axis(ndim: int, config: CollateConfig) -> int:
    """Where time is in `inputs` of so many axes."""
    output = config.output
    has_features = ndim - (output.channel_axis != "none") == 3
    return 1 + (has_features and output.layout == "time_last") + (output.channel_axis == "first")


def batch_shapes(
    probe: dict[str, np.ndarray], schedule: Schedule, signals: tuple[str, ...], may_be_empty: bool
) -> dict[str, Shape]:
    """The shape of each entry of a batch, given any one batch and the keys of its signals."""
    config, rows, ruler = schedule.config, schedule.rows, schedule.ruler
    is_even = rows.padded.min() == rows.padded.max() and not schedule.varies and not ruler.packed
    time = int(rows.padded[0]) if is_even or config.padding.to == "max_length" else None
    clips = 1 if config.batching.batch_size == 1 else None
    if rows.full_batches and config.batching.parts == 1 and (time or ruler.budget is None):
        clips = int(schedule.caps.rows_at(rows.padded[:1])[0])
    height = 1 if ruler.packed else clips
    if may_be_empty:
        clips = height = None
    shapes: dict[str, Shape] = {}
    for key, values in probe.items():
        shape = shapes[key] = [clips, *values.shape[1:]] if values.ndim else []
        if key in signals:
            shape[0], shape[time_axis(values.ndim, config)] = height, time
        elif key in ("mask", "segments"):
            shape[:] = height, time
        elif key == "waveform":
            shape[:2] = height, time and time * ruler.hop
        elif key == "cu_seqlens":
            shape[0] = clips and clips + 1
        elif key == "labels" and config.labels.per_frame:
            shape[:2] = height, None
        elif key == "labels" and values.ndim > 1 and not label_kind(config.labels.kind).is_class:
            shape[1] = config.labels.width
    return shapes
