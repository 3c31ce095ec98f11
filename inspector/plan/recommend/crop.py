"""A random crop, which saves time or evens out the steps, and loses nothing over the epochs."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ...collate import CollateConfig
from ...collate.arrays import Ints
from ...collate.batching.partition import Caps
from ...collate.batching.schedule import Schedule
from ...collate.clips.labels import has_transcript
from ...collate.config.batching import DEFAULT_BATCH_SIZE
from ...collate.ruler import Ruler
from ...wording import step_noun
from ..epoch import estimate
from ..limits import round_down
from ..skew import label_type
from .batching import is_worth_grouping
from .length import describe_fate, may_have_transcripts

# A step's fixed cost brings this to nearly half of the time. Lower isn't safe: a network with max
# pooling lost 7 points on real activities at 0.2, and under 2 at this share.
_WORK = 0.35
# On three real corpora where a crop to the median left more work than this, it cost up to 5 points.
_WORTH_THE_RISK = 0.4
_OPEN_TO_CROP = ("auto", "keep_start", "random_crop")  # format 1 spells its default "keep_start"


def choose_random_crop(
    whole: Schedule, plain: CollateConfig, limited: CollateConfig, *, saves_time: bool
) -> tuple[CollateConfig, str] | None:
    """`plain` with a random crop, and why. None if none is called for, or the config forbids it.

    Args:
        whole: The schedule of `plain` with no maximum and no budget.
        limited: `plain` with the maximum that loses little, which the crop's is never above.
        saves_time: Whether batches stay random, so that the crop is to save what grouping would.
    """
    clips, length = whole.clips, plain.length
    is_open = length.max_seconds is None and length.too_long in _OPEN_TO_CROP
    if not is_open or limited.length.has_windows or may_have_transcripts(clips, plain):
        return None
    samples, ruler = np.sort(whole.rows.samples), Ruler(plain, whole.ruler.rate)
    highest = min((limited.length.max_seconds or math.inf) * ruler.rate, float(samples[-1]))
    step = step_noun(ruler.rate == 1)
    most, why = math.inf, f"so that every {step} can hold as many clips within the budget"
    if label_type(clips, plain.labels):
        most = _longest_for_budget(samples, ruler)
    if saves_time and is_worth_grouping(estimate(clips, whole.config).padding):
        most, why = min((most, why), (min(_longest_for_time(samples), highest), "to save time"))
    if most > highest or most >= samples[-1]:
        return None
    limit = round_down(max(most, 1) / ruler.rate)
    limit = max(math.floor(limit) if ruler.rate == 1 else limit, length.min_seconds or 0)
    changes: dict[str, Any] = {"length.max_seconds": limit, "length.too_long": "random_crop"}
    reason = (
        f"The maximum length is {ruler.format_length(limit)}, {why}. "
        f"{describe_fate(samples / ruler.rate, limit, 'random_crop')} If a label may be a brief "
        "event, such as a cough, a crop can miss it."
    )
    if label_type(clips, plain.labels) == "class" and plain.labels.kind != "multi_hot":
        reason += " To measure that, use “Try lengths”, or padwise try-lengths."
    if has_transcript(clips, plain).any():
        changes["items.ignore"] = list(dict.fromkeys([*plain.items.ignore, "text"]))
        reason += " A crop makes a transcript false, so items.ignore keeps those out of the batch."
    return plain.updated(changes), reason


def _longest_for_time(samples: Ints) -> float:
    """The highest maximum at which random batches take `_WORK` of the work, or else the median.

    If even the median would save too little, it is the 95th percentile, which takes only a tail.
    """
    # The chance that a batch's longest clip reaches each of these lengths, which rise.
    chances = 1 - (np.arange(len(samples)) / len(samples)) ** DEFAULT_BATCH_SIZE
    work = np.cumsum(np.diff(samples, prepend=0) * chances)
    median = len(samples) // 2
    if work[median] > _WORTH_THE_RISK * work[-1]:
        return float(np.percentile(samples, 95))
    return max(float(np.interp(_WORK * work[-1], work, samples)), float(samples[median]))


def _longest_for_budget(samples: Ints, ruler: Ruler) -> float:
    """The highest maximum at which the budget holds half as many rows as of the mean length."""
    caps = Caps.of(ruler)
    if caps.positions is None or 1 in (caps.rows, len(samples)):
        return math.inf
    usual = min(int(caps.rows_at(ruler.padded([samples.mean()]))[0]), len(samples))
    share = replace(caps, positions=caps.positions // max(usual // 2, 2))
    return share.longest_row(ruler, int(samples[-1])) or math.inf
