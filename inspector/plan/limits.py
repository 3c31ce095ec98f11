"""What each maximum length would cost."""

import math
from dataclasses import dataclass

import numpy as np

from ..collate import CollateConfig, CollateError
from ..collate.arrays import Floats
from ..collate.clips import Progress, Source, clips_of
from .epoch import plan_epoch, sample_of

_POINTS = 10  # evenly spaced lengths on the curve; by eye, with the percentiles, it looks smooth
_MOST_WINDOWS = 200_000  # rows, at the curve's shortest window


@dataclass(frozen=True)
class LengthCurve:
    max_seconds: Floats
    padding: Floats
    lost: Floats
    deferred: Floats
    exact: bool


def round_up(value: float, digits: int = 3) -> float:
    """The least number of so many significant digits that is at least `value`."""
    if value <= 0:
        return 0.0
    places = digits - 1 - math.floor(math.log10(value))
    return round(math.ceil(round(value * 10.0**places, 9)) / 10.0**places, places)


def round_down(value: float) -> float:
    """The greatest number of three significant digits that is at most a positive `value`."""
    places = 2 - math.floor(math.log10(value))
    return round(math.floor(round(value * 10.0**places, 9)) / 10.0**places, places)


def tidy(samples: int, rate: float) -> float:
    """The shortest decimal, no less than the length itself, that rounds to `samples`."""
    candidates = (round_up(samples / rate, digits) for digits in range(1, 16))
    return next((s for s in candidates if round(s * rate) == samples), samples / rate)


def knee(seconds: Floats) -> float:
    """Where the long tail begins.

    Of the lengths from the median up, in order, it is the one furthest below the straight line
    from the median to the longest.
    """
    upper = np.sort(seconds)[len(seconds) // 2 :]
    gap = np.linspace(upper[0], upper[-1], len(upper)) - upper
    return float(upper[gap.argmax()] if gap.max() > 0 else upper[-1])


def length_choices(source: Source) -> dict[str, float | None]:
    """The one-click maximum lengths: p90, p95, p99, knee and no limit."""
    clips = clips_of(source)
    marks = np.percentile(clips.seconds, [90, 95, 99]).tolist()
    named = zip(("p90", "p95", "p99", "knee"), [*marks, knee(clips.seconds)], strict=True)
    rounded = {
        name: float(math.ceil(value)) if clips.in_steps else round_up(value)
        for name, value in named
    }
    return {**rounded, "no limit": None}


def length_curve(source: Source, config: CollateConfig) -> LengthCurve:
    """Padding and audio lost at a range of maximum lengths, under the config's other settings.

    Lengths at which the config is impossible are left out. A sample stands in for a large corpus.
    """
    clips = clips_of(source, config)
    seconds = sample_of(clips).seconds
    low, tail = np.percentile(seconds, [25, 99.5])
    marks = [
        *np.percentile(seconds, [25, 50, 65, 75, 85, 90, 95, 97.5, 99]),
        *np.linspace(low, tail, _POINTS),
        *np.linspace(tail, clips.seconds.max(), 4),
    ]
    if config.length.too_long == "windows":  # which may be far shorter than any recording
        least = max(low / 100, float(clips.seconds.sum()) / _MOST_WINDOWS, float(clips.is_audio))
        marks += [*np.geomspace(least, low, _POINTS // 2)] if least < low else []
    limits = sorted({round_up(mark) for mark in marks})
    most_rows = config.length.model_copy(update={"max_seconds": limits[0], "overlap_seconds": 0})
    sample = sample_of(clips, config.model_copy(update={"length": most_rows}))
    return curve_at(sample, config, limits, exact=len(sample) == len(clips))


def curve_at(
    source: Source,
    config: CollateConfig,
    limits: list[float],
    *,
    exact: bool,
    progress: Progress | None = None,
) -> LengthCurve:
    """The curve at these maximum lengths, without impossible ones. `progress` may cancel it."""
    points = []
    for done, limit in enumerate(limits):
        if progress:
            progress("maximum lengths", done, len(limits))
        try:
            plan = plan_epoch(source, config.updated({"length.max_seconds": limit}))
        except CollateError:
            continue
        points.append((limit, plan.padding, plan.lost, plan.deferred))
    possible, padding, lost, deferred = np.array(points).reshape(-1, 4).T
    return LengthCurve(possible, padding, lost, deferred, exact)
