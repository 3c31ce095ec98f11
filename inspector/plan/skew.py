"""How far the classes, scores or speakers in a step stray from those of random batches."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..collate.arrays import Floats, Ints
from ..collate.batching.epoch import Epoch
from ..collate.clips import Clips
from ..collate.clips.column import as_number
from ..collate.clips.labels import ArrayLabel
from ..collate.config.labels import Labels
from ..collate.labels import label_kind

# Buckets cost nothing at a class skew of 1.8% (FSDD), and 3 points at 3% (Wiimote gestures). A
# speaker is not the target: at FSDD's 8%, a denoiser's loss rose by 1%. See docs/training-time.md.
_LOPSIDED = {"class": 0.025, "score": 0.025, "speaker": 0.15}
_MOST_ROWS = 50_000  # they give the skew to a tenth of a point


class Skew(NamedTuple):
    of: str | None = None
    share: float = 0.0
    is_lopsided: bool = False


def label_type(clips: Clips, labels: Labels) -> str | None:
    """Whether the loss is over a "class" or a "score" for each clip. None if it is over neither."""
    kind = label_kind(labels.kind)
    if not (kind.enabled and clips.has("label")) or kind.is_tokens or labels.per_frame:
        return None
    column = clips.column("label")
    first = column[int(column.present.argmax())]
    if isinstance(first, ArrayLabel | tuple):
        return "class" if kind.is_multi_hot else None
    is_score = kind.is_score or (isinstance(first, float) and not kind.is_class)
    return "score" if is_score else "class"


def measure_skew(epoch: Epoch, clips: Clips, labels: Labels) -> Skew:
    """The correlation between two rows of one step: of their class or score, or else speaker.

    It is 0 for random batches of any size, and 1 where each step holds only one. For classes, it is
    how often a batch-mate has a row's class, beyond chance, over the most that this could be.
    """
    of = label_type(clips, labels) or ("speaker" if clips.has("speaker") else None)
    if of is None:
        return Skew()
    steps, skip = np.repeat(epoch.step_of, epoch.sizes), len(epoch.clips) // _MOST_ROWS + 1
    chosen = np.flatnonzero(steps % skip == 0)
    column = clips.column("speaker" if of == "speaker" else "label").take(epoch.clips[chosen])
    cells, codes = column.distinct
    steps, codes = steps[chosen][codes >= 0] // skip, codes[codes >= 0]
    if of == "score":
        scores = np.array([as_number(cell) for cell in cells])[codes]
        steps, scores = steps[np.isfinite(scores)], scores[np.isfinite(scores)]
        entries = steps, np.zeros_like(steps), scores - scores[:1]
    elif of == "class" and label_kind(labels.kind).is_multi_hot:
        entries = _classes_in_cells(cells, codes, steps, labels)
    else:
        entries = steps, codes, np.ones(len(codes))
    share, chance = _correlation(np.bincount(steps), *entries)
    return Skew(of, share, share > max(_LOPSIDED[of], 3 * chance))


def _classes_in_cells(
    cells: Any, codes: Ints, steps: Ints, labels: Labels
) -> tuple[Ints, Ints, Floats]:
    kind, numbers = label_kind(labels.kind), dict[Any, int]()
    names = [[cell] if isinstance(cell, ArrayLabel | int) else kind.tokens(cell) for cell in cells]
    lists = [[numbers.setdefault(name, len(numbers)) for name in each] for each in names]
    classes = np.array([number for code in codes.tolist() for number in lists[code]], np.int64)
    counts = np.array([len(each) for each in lists], np.int64)[codes]
    return np.repeat(steps, counts), classes, np.ones(len(classes))


def _correlation(sizes: Ints, steps: Ints, axes: Ints, values: Floats) -> tuple[float, float]:
    """The intraclass correlation of the rows' vectors, and its spread under random batches.

    `sizes` counts each step's rows. The other three list the vectors' entries that aren't zero.
    """
    rows, has_mates = int(sizes.sum()), sizes > 1
    if not (has_mates.any() and values.any()):
        return 0.0, 0.0
    width, totals = int(axes.max()) + 1, np.bincount(axes, values)
    keys, places = np.unique(steps * width + axes, return_inverse=True)
    squares = np.bincount(steps, values**2, len(sizes))
    products = np.bincount(keys // width, np.bincount(places, values) ** 2, len(sizes)) - squares
    mates = (products[has_mates] / (sizes[has_mates] - 1)).sum() / sizes[has_mates].sum()
    anyone = (totals @ totals - squares.sum()) / rows / (rows - 1)
    variance = squares.sum() / rows - anyone
    if variance <= 1e-9 * abs(anyone):
        return 0.0, 0.0
    freedom = max(totals.sum() ** 2 / (totals @ totals) - 1, 1) if width > 1 else 1
    chance = math.sqrt(2 / freedom / (sizes * (sizes - 1)).sum())
    return float(np.clip((mates - anyone) / variance, 0, 1)), chance
