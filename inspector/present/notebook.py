"""Pictures for a notebook or a script."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..collate import CollateConfig, CollateError
from ..collate.clips import Source
from ..plan import plan_epoch
from ..wording import percent
from .batch import batch_view, typical_batch
from .lengths import LengthSummary
from .packages import require_packages
from .units import Units

if TYPE_CHECKING:
    from .pictures import Picture

_MOST_ROWS = 64  # more would make the picture taller than a screen


def plot_lengths(
    source: Source, config: CollateConfig | None = None, *, log: bool | None = None
) -> Picture:
    """A histogram of the lengths of a corpus, of a map-style Dataset, or of a list in seconds.

    With a config, its limits are drawn and the clips that it crops or drops are coloured. The axis
    is logarithmic if `log` is true, or by default if a few clips are far longer than the rest.
    The result is a matplotlib Figure, which Jupyter displays and `savefig` saves.

    >>> plot_lengths([1.0, 2.5, 2.0, 7.0]).axes[0].get_xlabel()
    'Length (s)'

    Raises:
        CollateError: The source can't be measured, or the config doesn't fit it.
        ImportError: matplotlib is not installed.
    """
    require_packages("plot_lengths", "matplotlib")
    from . import pictures

    if config is None:
        return pictures.histogram(LengthSummary(source), None, log)
    plan = plan_epoch(source, config)
    return pictures.histogram(LengthSummary(plan.schedule.clips, plan), plan, log)


def plot_batch(
    source: Source,
    config: CollateConfig | None = None,
    number: int | None = None,
    *,
    epoch: int = 0,
) -> Picture:
    """One batch as the loader builds it, with its padding and its cropped rows marked.

    `number` counts the epoch's batches from 0. By default it is the batch whose padding is nearest
    the epoch's. Lengths alone are drawn as bars. The result is a matplotlib Figure.

    >>> from inspector import open_corpus
    >>> plot_batch(open_corpus("sample_data/speech", split="train")).axes[0].get_ylabel()
    'Row'

    Raises:
        CollateError: The config doesn't fit the source, or there is no such batch.
        CorpusError: A clip can't be read.
        ImportError: matplotlib is not installed.
    """
    require_packages("plot_batch", "matplotlib")
    from . import pictures

    plan = plan_epoch(source, config or CollateConfig(), epoch=epoch)
    count, units = len(plan.epoch), Units.of(plan.schedule.clips)
    if number is None:
        number = typical_batch(plan)
    if not -count <= number < count:
        raise CollateError(f"There is no batch {number}. Choose one from 0 to {count - 1}.")
    number %= count
    view = batch_view(plan, number)
    size, drawn = (
        int(plan.epoch.sizes[number]),
        min(len(view.cuts), len(view.cuts) if view.packed else _MOST_ROWS),
    )
    picture = pictures.batch(view, range(drawn), units)
    title = (
        f"Batch {number}: {list(plan.shape(number))}, {percent(plan.batch_padding[number])} padding"
    )
    picture.add_title(title + f" (the first {drawn} of {size:,} rows)" * (drawn < size))
    return picture
