"""What a step holds: a fair mix of the classes, and about as many clips as every other step."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from ...collate import CollateConfig
from ...collate.arrays import Ints
from ...collate.batching.partition import Caps
from ...collate.batching.schedule import Schedule
from ...collate.clips import Clips
from ...collate.config.batching import DEFAULT_BATCH_SIZE
from ...collate.ruler import Ruler
from ..epoch import estimate
from ..figures import Figures
from ..skew import label_type
from .batching import FEWEST_STEPS
from .buckets import FULL_ENOUGH
from .length import may_have_transcripts

_BUCKETS = 6  # about as many as Recommend chooses
_FEWEST_ROWS = 4


def usual_rows(count: int) -> int:
    """The clips in a step when so many are grouped by length."""
    return min(max(count // FEWEST_STEPS, _FEWEST_ROWS), DEFAULT_BATCH_SIZE)


def lopsided_grouping(clips: Clips, config: CollateConfig) -> Figures | None:
    """The figures of whole clips in plain buckets, if they are a reason to keep batches random.

    They don't depend on the maximum or the caps, so a second press decides as the first did.
    Speakers are no such reason where there are transcripts, since no crop could win the time back.
    """
    by_speaker = clips.has("speaker") and not may_have_transcripts(clips, config)
    if not (by_speaker or label_type(clips, config.labels)):
        return None
    rows = usual_rows(len(clips))
    batching = {"strategy": "buckets", "num_buckets": _BUCKETS, "batch_size": rows}
    whole = {} if config.length.has_windows else {"length.max_seconds": None}
    figures = estimate(clips, config.updated({"padding": {}, "batching": batching, **whole}))
    return figures if figures.lopsided else None


def with_one_size(config: CollateConfig, schedule: Schedule) -> CollateConfig:
    """The config with no more clips in any step than its budget holds of the longest."""
    rows = int(schedule.caps.rows_at(schedule.rows.padded.max(keepdims=True))[0])
    is_binding = 1 < rows < len(schedule.kept)
    return config.updated({"batching.batch_size": rows}) if is_binding else config


def rows_for_full_steps(config: CollateConfig, schedule: Schedule) -> int | None:
    """The nearest cap on clips at which `drop_last` leaves out no more than about 1% of them."""
    count, cap = len(schedule.rows.samples), config.batching.batch_size
    if cap is None or config.batching.batch_seconds is not None:
        return None
    spare = round(count / 100)
    if config.length.has_windows:  # their number varies, so any remainder can come
        return cap if 1 < cap <= spare + 1 else None
    return next((rows for rows in _near(cap) if count % rows <= spare), None)


def without_small_steps(
    config: CollateConfig,
    schedule: Schedule,
    group: Callable[[CollateConfig], CollateConfig],
    *,
    is_own_cap: bool,
    is_even: bool,
) -> CollateConfig:
    """`group(config)`, under the nearest cap on clips at which no step is left with a single one.

    If `is_even`, no step is much smaller than the others either, unless the cap is the user's.
    """
    first, cap = group(config), config.batching.batch_size
    if cap is None or cap == 1:
        return first
    share, fallback = FULL_ENOUGH if is_even and not is_own_cap else 0, None
    for rows in chain(_near(cap), () if is_own_cap else (cap + 1, cap + 2)):
        tried = first if rows == cap else group(config.updated({"batching.batch_size": rows}))
        last, full = _last_steps(tried, schedule)
        if ((last > 1) | (full == 1)).all():
            if (last >= share * full).all():
                return tried
            fallback = fallback or tried
    return fallback or first


def _near(cap: int) -> range:
    return range(cap, max(cap // 2, cap - 16, 1), -1)


def _last_steps(config: CollateConfig, schedule: Schedule) -> tuple[Ints, Ints]:
    """The clips in each bucket's last step, and in a full one. Random batches are one bucket."""
    ruler, samples = Ruler(config, schedule.ruler.rate), schedule.rows.samples
    counts = np.bincount(np.searchsorted(ruler.edges, samples))
    longest = np.append(ruler.edges, samples.max())[: len(counts)]
    full = Caps.of(ruler).rows_at(ruler.padded(ruler.cropped(longest))).clip(1, len(samples))
    return (counts - 1) % full + 1, full
