"""Batching as other toolkits do it: ranges of length, each with a fixed number of rows."""

import math
from dataclasses import dataclass

import numpy as np

from ...collate.arrays import Ints
from ...collate.batching.edges import best_edges
from ...collate.batching.partition import Caps
from ...collate.batching.schedule import Schedule
from ...collate.ruler import Ruler
from ...wording import counted, percent
from ..simulation import Average, bucket_dealer, simulate
from .translation import Translation

# The tests hold the predictions that follow to the toolkits' real samplers.
_COUNTS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50)  # the numbers of buckets to try
_NEAR_ENOUGH = 0.005  # of padding
_STEP_WEIGHT = 0.1  # a tenth more steps is as far off as one more point of padding
_HEADROOM = 100  # with no limit and no budget, the last bucket ends at this × the longest clip


@dataclass(frozen=True)
class Buckets:
    schedule: Schedule
    edges: list[int]
    """Each bucket's upper end in samples, inclusive. No kept clip is beyond the last."""
    rows: list[int]
    budget: int | None
    """In samples. No bucket's rows × padded edge exceeds it."""
    average: Average

    def seconds(self) -> list[float]:
        """The edges for a toolkit that compares float seconds."""
        # A crop is rounded at the toolkit's own rate, so the last edge leaves it a millisecond.
        last = math.ceil(self.edges[-1] / self.schedule.ruler.rate * 1000 + 1) / 1000
        return [*(boundary(self.schedule, edge) for edge in self.edges[:-1]), last]


def fit_buckets(translation: Translation) -> Buckets:
    """The config's buckets, or the nearest to its strategy. Call it after all else is taken."""
    config, toolkit = translation.config, translation.toolkit
    batching = config.batching
    schedule = carried_schedule(translation)
    translation.take("batching.strategy=buckets")
    if batching.strategy == "random":
        buckets = _with_edges(translation, schedule, [])
        if buckets.budget is not None:
            translation.caveat(
                "batching.batch_seconds",
                f"to keep within it, every batch in {toolkit} has "
                f"{counted(buckets.rows[0], 'row')}, as many as fit the longest clip. "
                "Buckets would use it better.",
            )
        return buckets
    if batching.strategy == "buckets":
        translation.take("batching.edges" if batching.edges else "batching.num_buckets")
        own = translation.plan.schedule
        edges = schedule.ruler.samples(own.rows.edges / own.ruler.rate)
        return _with_edges(translation, schedule, edges.tolist())

    count, buckets = _nearest(translation, schedule)
    say_nearest(translation, counted(count, "bucket"), buckets.average)
    return buckets


def say_nearest(translation: Translation, what: str, average: Average) -> None:
    """Warn that `what` stands in for the config's strategy, and compare the two."""
    plan, strategy = translation.plan, translation.config.batching.strategy
    translation.caveat(
        "batching.strategy",
        f'{translation.toolkit} has no "{strategy}", so this is the nearest thing: {what}, with '
        f"{percent(average.padding)} padding in {counted(average.steps, 'step')}, where padwise "
        f"has {percent(plan.padding)} in {len(plan.epoch):,}.",
    )


def _nearest(translation: Translation, schedule: Schedule) -> tuple[int, Buckets]:
    """The fitted buckets whose padding and steps are nearest the plan's, and how many they are.

    Steps count too, since batches of one clip have no padding at all.
    """
    padding, steps = translation.plan.padding, len(translation.plan.epoch)

    def distance(buckets: Buckets) -> float:
        average = buckets.average
        return abs(average.padding - padding) + _STEP_WEIGHT * abs(average.steps / steps - 1)

    floored = np.maximum(schedule.rows.samples, schedule.ruler.min_samples)
    count, best = 1, _with_edges(translation, schedule, [])
    for more in _COUNTS:
        if distance(best) <= _NEAR_ENOUGH or more > steps:
            break
        edges = best_edges(floored, more)
        finer = _with_edges(translation, schedule, edges.tolist())
        if distance(finer) < distance(best):
            count, best = len(edges), finer
        if finer.average.padding <= padding and finer.average.steps <= steps:
            break
    return count, best


def _caps(translation: Translation) -> Caps:
    """The config's limits on a batch, counted in samples whatever its features."""
    limits = translation.config.batching.model_dump(
        include={"batch_size", "batch_seconds", "quadratic_seconds"}
    )
    return Caps.of(
        Ruler(translation.carried_config().updated({"batching": limits}), translation.rate)
    )


def carried_schedule(translation: Translation) -> Schedule:
    """The clips that the toolkit keeps, and their lengths in samples."""
    schedule = Schedule(translation.trained, translation.carried_config())
    if over := int((_caps(translation).fitting(schedule.rows.padded) == 0).sum()):
        translation.caveat(
            "length.max_seconds",
            f"without the settings that {translation.toolkit} lacks, the budget is too small for "
            f"{counted(over, 'clip')}, even alone in a batch. Set a maximum within the budget.",
        )
    return schedule


def rows_for(translation: Translation, padded: Ints) -> list[int]:
    """The most rows that the caps allow at each padded length."""
    return np.maximum(_caps(translation).rows_at(padded), 1).tolist()


def _with_edges(translation: Translation, schedule: Schedule, wanted: list[int]) -> Buckets:
    ruler, samples = schedule.ruler, schedule.rows.samples
    budget, longest = _caps(translation).positions, max(int(samples.max()), ruler.min_samples, 1)
    edges = {edge for edge in wanted if max(ruler.min_samples, 1) <= edge < longest}
    if budget is None:
        edges.add(ruler.max_samples or _HEADROOM * longest)
    else:  # one more bucket takes any clip that is longer in the toolkit's manifest than here
        edges |= {longest, max(longest, min(ruler.max_samples or budget, budget))}
    ends = sorted(edges)
    rows = rows_for(translation, ruler.padded(ends))
    deal = bucket_dealer(samples, np.array(ends), rows)
    average = simulate(deal, len(samples), ruler, translation.config.batching.drop_last)
    return Buckets(schedule, ends, rows, budget, average)


def boundary(schedule: Schedule, samples: int) -> float:
    """Short decimal seconds that part the clips of at most `samples` from all longer ones.

    padwise compares lengths rounded to samples, so its true boundary is half a sample past the
    edge. This lies about there and touches no clip, so `<` and `<=` agree on it.
    """
    rate, within = schedule.ruler.rate, schedule.samples <= samples
    below = float(schedule.seconds[within].max(initial=0))
    above = float(schedule.seconds[~within].min(initial=math.inf))
    low, high = max(below, (samples + 0.25) / rate), min(above, (samples + 0.75) / rate)
    candidates = (round((low + high) / 2, digits) for digits in range(18))
    return next((seconds for seconds in candidates if low < seconds < high), below)
