"""The budget and the buckets for a training loop that stays as it is."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from ...collate import CollateConfig, CollateError
from ...collate.arrays import Ints
from ...collate.batching.partition import Caps
from ...collate.batching.schedule import Schedule
from ...collate.clips import Clips
from ...collate.config.batching import DEFAULT_BATCH_SIZE
from ...collate.ruler import Ruler
from ..limits import round_up
from ..skew import label_type
from .buckets import FittedBuckets, fit_buckets
from .start import budget_to_evaluate, held_out

FEWEST_STEPS = 6  # a tiny corpus gets smaller batches, so that there are some to group
_LARGEST_BUDGET = 960.0  # 32 clips of 30 s, for audio whose transcripts forbid cutting it
_MOST_GROWTH = 2  # how far the budget may grow, so as to hold a long clip

_ALIKE = 0.05  # random batches that pad no more than this are not worth grouping
_LOW_PADDING = 0.098  # just under half of the 20% from which padding is promised to be halved
_HALF = 0.47  # with a margin, since the padding of random batches differs from epoch to epoch
_MOST_REPEATS = 0.095  # it leaves room under the promised 10% for the spread between epochs
_LARGE_CORPUS = 1900  # that promise holds from 2,000 clips, of which a limit may drop a few
_VARIETIES = (1, 2, 4, 8)  # tried in turn where the edges that pad least repeat too much
# Each bucket adds shapes and gradient noise, so it must save this share of the work. It gives four
# or five buckets on FSDD, where three to five trained alike, and ten clearly worse.
_WORTHWHILE_BUCKET = 0.025
_MOST_BUCKETS = 64  # about twice the 30 that NeMo defaults to
_ROUNDING = 1.0001  # a budget in seconds must still hold its row once it is counted in samples
_MOST_LOST = 0.019  # in all, under a limit on shapes; the promise is 2%
# With speeds or windows the loss is known only by a bound, which would halve and halve the steps.
_FEWEST_ROWS = DEFAULT_BATCH_SIZE // 2


def default_caps(clips: Clips, schedule: Schedule, samples: Ints) -> dict[str, Any]:
    """A budget of what 32 rows of the mean length take, or if it is more, what the longest does."""
    ruler = schedule.ruler
    seconds = ruler.seconds(schedule.caps.cost(ruler.padded(samples)))
    usual = min(DEFAULT_BATCH_SIZE, len(samples) / FEWEST_STEPS) * float(seconds.mean())
    if clips.is_audio:
        usual = min(usual, _LARGEST_BUDGET)
    # In the epoch of `samples`, the longest clip may be sped up, or not be drawn.
    longest = max(seconds[-1], ruler.seconds(schedule.caps.cost(schedule.rows.padded.max())))
    budget = max(float(f"{usual:.2g}"), round_up(float(longest) * _ROUNDING, 2), 1 / ruler.rate)
    needed = round_up(budget_to_evaluate(clips, schedule.config) * _ROUNDING, 2)
    # Evaluation would refuse a clip that it can neither fit nor crop.
    must_fit = held_out(clips.whole()) is not None and schedule.is_transcribed.any()
    if budget < needed and (must_fit or needed <= _MOST_GROWTH * usual):
        budget = needed
    # Where a few very long clips set the budget, it would put hundreds of the others in a batch.
    rows = DEFAULT_BATCH_SIZE if budget > _MOST_GROWTH * usual else None
    return {"batching.batch_size": rows, "batching.batch_seconds": budget}


def is_worth_grouping(random_padding: float) -> bool:
    return random_padding > _ALIKE


def with_buckets(
    config: CollateConfig, schedule: Schedule, samples: Ints, random_padding: float
) -> CollateConfig:
    """The config with buckets that are padded to their edges, and so have two shapes each at most.

    `schedule` is the config's under any caps, and `samples` are its rows' lengths in rising order.
    """
    return _bucketed(config, _choose(config, schedule, samples, random_padding, None))


def with_full_batches(
    config: CollateConfig,
    schedule: Schedule,
    samples: Ints,
    random_padding: float,
    shapes: int | None,
    may_lower_cap: bool,
) -> CollateConfig:
    """The config with `drop_last`, and so with one shape for each of at most `shapes` buckets.

    If `may_lower_cap`, the cap on rows is lowered until the clips left out are few.
    """
    ruler = schedule.ruler
    total = float(schedule.samples.sum(dtype=float))
    spare = _MOST_LOST * total - max(total - float(samples.sum(dtype=float)), 0)
    if schedule.varies or spare <= 0:  # the limits' own loss is unknown, or is the user's choice
        spare = _MOST_LOST / 2 * total
    fewest = 2 if label_type(schedule.clips, config.labels) else 0
    while True:
        buckets = _choose(config, schedule, samples, random_padding, shapes or _MOST_BUCKETS)
        clips, positions = buckets.left_out()
        if schedule.varies:
            positions = int(((buckets.rows - 1) * buckets.padded).max())
        if config.padding.to == "max_length":  # the clips left out may be of any length
            positions = int(samples[len(samples) - clips :].sum()) // ruler.hop or positions
        rows = min(int(buckets.rows[0]), len(samples))
        is_small = rows <= max(fewest, min(_FEWEST_ROWS, len(samples) // 12) * schedule.varies)
        if clips < len(samples) and (
            not may_lower_cap or is_small or positions * ruler.hop <= spare
        ):
            break
        config = config.updated({"batching.batch_size": max(rows - 1 - rows // 50, 1)})
    if config.padding.to == "max_length":
        return config.updated({"batching.drop_last": True})
    config = _bucketed(config, buckets)
    if config.batching.batch_seconds is None:  # only under a budget do buckets share their rests
        largest = float(ruler.seconds(buckets.rows * schedule.caps.cost(buckets.padded)).max())
        config = config.updated({"batching.batch_seconds": round_up(largest * _ROUNDING)})
    return config.updated({"batching.drop_last": True})


def check_shapes(shapes: int | None) -> None:
    is_count = isinstance(shapes, int | np.integer) and not isinstance(shapes, bool) and shapes > 0
    if shapes is not None and not is_count:
        raise CollateError(f"The most shapes is {shapes!r}. Give a whole number, from 1 up.")


def _choose(
    config: CollateConfig,
    schedule: Schedule,
    samples: Ints,
    random_padding: float,
    shapes: int | None,
) -> FittedBuckets:
    """Enough buckets to halve the padding, and more while they save work and keep variety."""
    ruler = Ruler(config, schedule.ruler.rate)
    real = float(ruler.positions(samples).sum(dtype=float))
    enough = real / (1 - max(_HALF * random_padding, _LOW_PADDING))
    longest = max(int(ruler.samples(schedule.longest_seconds())), int(samples[-1]))
    # A slowed clip is played at that speed only if it fits the budget.
    longest = max(Caps.of(ruler).longest_row(ruler, longest), int(samples[-1]))
    most = 1 if config.padding.to == "max_length" else min(shapes or _MOST_BUCKETS, _MOST_BUCKETS)
    even = label_type(schedule.clips, config.labels) is not None

    def options(variety: float) -> Iterator[FittedBuckets]:
        return islice(fit_buckets(samples, longest, ruler, shapes is not None, even, variety), most)

    rising = options(0)
    chosen = next(rising)
    for finer in rising:
        is_worthwhile = finer.cost <= (1 - _WORTHWHILE_BUCKET) * chosen.cost
        if chosen.area <= enough and not (is_worthwhile and finer.repeat_rate <= _MOST_REPEATS):
            break
        chosen = finer
    if chosen.repeat_rate <= _MOST_REPEATS or len(samples) < _LARGE_CORPUS:
        return chosen
    others = (each for variety in _VARIETIES for each in options(variety))
    return next((b for b in others if b.area <= enough and b.repeat_rate <= _MOST_REPEATS), chosen)


def _bucketed(config: CollateConfig, buckets: FittedBuckets) -> CollateConfig:
    return config.updated(
        {
            "batching.strategy": "buckets",
            "batching.edges": buckets.edges,
            "batching.num_buckets": len(buckets.edges),
            "padding.to": "bucket",
        }
    )
