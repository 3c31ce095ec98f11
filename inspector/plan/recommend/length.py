"""The maximum length, and what becomes of longer clips."""

import math
from typing import Any

import numpy as np

from ...collate import CollateConfig
from ...collate.arrays import Ints
from ...collate.batching.partition import Caps
from ...collate.clips import Clips
from ...collate.clips.labels import learns_transcript
from ...collate.labels import label_kind
from ...collate.ruler import Ruler
from ...wording import counted, percent
from ..limits import round_down, round_up

_MOST_LOST = 0.005  # half of the 1% that a recommendation may lose
_WORTHWHILE_LIMIT = 0.8  # of the longest clip: a higher limit saves too little to lose audio for
_LONG_SECONDS, _WINDOW_SECONDS = 60, 10.0  # few models take over 30 s; AudioSet's clips are 10 s
_LONG_STEPS, _WINDOW_STEPS = 100_000, 10_000  # the same for series, whose rates vary too widely


def choose_length(
    clips: Clips, config: CollateConfig, samples: Ints, rate: float
) -> tuple[dict[str, Any], str]:
    """The changes to the `length` section, and why.

    `samples` are the lengths, in rising order, of the clips that nothing else drops. The config's
    own maximum is kept unless its budget forbids that. Otherwise the maximum is the lowest round
    one that loses little, if it cuts off a real tail.
    """
    unlimited = {"length.max_seconds": None, "padding.to": "longest"}
    ruler = Ruler(config.updated(unlimited | {"batching.drop_last": False}), rate)
    seconds, own, shown = samples / rate, config.length.max_seconds, ruler.format_length
    room = math.inf if config.padding.to == "max_length" else _room(ruler, int(samples[-1]))
    if own is not None and own <= room:
        too_long: str = config.length.too_long
        is_dropped = too_long == "auto" and _is_transcribed(clips, config)
        fate = describe_fate(seconds, own, "drop" if is_dropped else too_long)
        return {}, f"The maximum length stays at {shown(own)}, as the config has it. {fate}"

    too_long = _too_long(clips, config)
    limit = round_up(_losing_little(seconds, too_long == "drop"), 2)
    limit = math.ceil(limit) if rate == 1 else limit
    long, window = _LONG_SECONDS, _WINDOW_SECONDS
    if not clips.is_audio:
        long, window = math.ceil(_LONG_STEPS / rate), round_up(_WINDOW_STEPS / rate, 1)
    may_window = config.length.too_long in ("auto", "keep_start", "windows")
    is_mostly_long = seconds[seconds > long].sum() > seconds.sum() / 2
    is_long = limit > long and (is_mostly_long or not _is_unseen(clips, config))
    if is_long and may_window and not _is_transcribed(clips, config):
        window = min(max(window, 2 * config.length.overlap_seconds), room)
        window = max(window, config.length.min_seconds or 0)
        return {"length.max_seconds": window, "length.too_long": "windows"}, (
            f"The recordings last up to {shown(seconds[-1])} and have no transcripts here, so "
            f"windows of {shown(window)} cover them, at new places in each epoch."
            + " Each window has its recording's label."
            * clips.has("label")
        )

    is_worthwhile = (config.length.min_seconds or 0) <= limit <= _WORTHWHILE_LIMIT * seconds[-1]
    if is_worthwhile and limit <= room:
        why = f"It cuts off a tail that reaches {shown(float(f'{seconds[-1]:.3g}'))}."
    elif room < math.inf:
        why = "Longer clips would not fit the batch budget."
        if limit > room:
            why += f" To lose next to nothing, it must hold {shown(min(limit, seconds[-1]))}."
        limit = room
    else:
        return {}, "There is no maximum length: a limit would lose more than it is worth."
    fate = describe_fate(seconds, limit, too_long)
    if too_long == "drop" and (may_window or _is_transcribed(clips, config)):
        fate += " Cropping would make any transcript false."
    return (
        {"length.max_seconds": limit, "length.too_long": too_long},
        f"The maximum length is {shown(limit)}. {why} {fate}",
    )


def may_have_transcripts(clips: Clips, config: CollateConfig) -> bool:
    return _is_unseen(clips, config) or _is_transcribed(clips, config)


def _is_transcribed(clips: Clips, config: CollateConfig) -> bool:
    return label_kind(config.labels.kind).is_tokens or bool(learns_transcript(clips, config).any())


def _too_long(clips: Clips, config: CollateConfig) -> str:
    """The config's choice, but in place of the default, "drop" where there may be transcripts."""
    if config.length.too_long not in ("auto", "keep_start"):
        return config.length.too_long
    return "drop" if may_have_transcripts(clips, config) else config.length.too_long


def _is_unseen(clips: Clips, config: CollateConfig) -> bool:
    """Whether only the clips' lengths are known, so that they may have transcripts elsewhere."""
    return config.labels.kind == "auto" and not (clips.has_audio.any() or clips.has("label"))


def _losing_little(seconds: np.ndarray, drop: bool) -> float:
    """The lowest maximum that loses no more than `_MOST_LOST`."""
    beyond = seconds.sum() - np.cumsum(seconds)
    if not drop:
        beyond -= seconds * np.arange(len(seconds) - 1, -1, -1)
    return float(seconds[np.argmax(beyond <= _MOST_LOST * seconds.sum())])


def _room(ruler: Ruler, longest: int) -> float:
    """A round length in seconds that fits the budget once padded; infinite if all clips fit."""
    samples = Caps.of(ruler).longest_row(ruler, longest)
    # If nothing fits, no limit helps, and the plan will refuse the budget by name.
    return round_down(samples / ruler.rate) if 0 < samples < longest else math.inf


def describe_fate(seconds: np.ndarray, limit: float, too_long: str) -> str:
    longer = seconds[np.searchsorted(seconds, limit, "right") :]
    if not longer.size:
        return "No clip is longer."
    subject = f"{counted(longer.size, 'longer clip')} {'is' if longer.size == 1 else 'are'}"
    if too_long == "windows":
        return f"{subject} covered by windows."
    lost = (longer.sum() - (too_long != "drop") * limit * longer.size) / seconds.sum()
    if too_long == "random_crop":
        return f"{subject} cropped at random, which defers {percent(lost)} to other epochs."
    return (
        f"{subject} {'dropped' if too_long == 'drop' else 'cropped'}, which loses {percent(lost)}."
    )
