"""The distribution of a corpus's lengths."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ..collate.arrays import Floats, Ints
from ..collate.clips import Source, clips_of
from ..collate.config.signal import Length
from ..corpus.naming import distinct_in_order
from ..plan import Plan, length_choices
from ..plan.limits import round_up
from .palette import GROUPS
from .units import Units

MOST_GROUPS = len(GROUPS) - 1
"""Each has a colour, and the last colour is for all the others."""
_MOST_BINS = 60  # bars stay wide enough to hover over in a 1024-pixel window
_LONG_TAIL = 12  # longest ÷ p95, beyond which 95% of the clips would share five of the 60 bars


class Bar(NamedTuple):
    """`clips` of a group with lengths from `low` to `high`, stacked from `bottom` to `top`."""

    low: float
    high: float
    group: str
    clips: int
    bottom: int
    top: int


class LengthSummary:
    """Sorts once, so that a histogram under new limits costs nothing at any size."""

    def __init__(self, source: Source, plan: Plan | None = None) -> None:
        """With a plan, the lengths are what its trimming leaves, since limits apply to those."""
        self._clips = clips_of(source)
        self._seconds = self._clips.seconds
        self.trimmed = plan is not None and plan.schedule.config.audio.trim_db is not None
        if plan is not None and self.trimmed:
            self._seconds = plan.schedule.samples / plan.schedule.ruler.rate
        self.units = Units.of(self._clips)
        self._sorted = np.sort(self._seconds)
        self.shortest, self.longest = float(self._sorted[0]), float(self._sorted[-1])
        self.total = float(self._sorted.sum())

    @cached_property
    def percentiles(self) -> dict[int, float]:
        marks = (5, 25, 50, 75, 90, 95, 99)
        return dict(zip(marks, np.percentile(self._sorted, marks).tolist(), strict=True))

    def spread(self) -> dict[str, str]:
        """The ends, the median and the upper percentiles, in words."""
        marks = {"shortest": self.shortest, "median": self.percentiles[50]}
        marks |= {f"p{mark}": self.percentiles[mark] for mark in (90, 95, 99)}
        return {
            name: self.units.length(at) for name, at in (marks | {"longest": self.longest}).items()
        }

    @cached_property
    def choices(self) -> dict[str, float | None]:
        return length_choices(self._clips)

    @property
    def wants_log(self) -> bool:
        """Whether a linear axis would squeeze nearly all clips into a bar or two."""
        return self.longest > _LONG_TAIL * self.percentiles[95] > 0

    @cached_property
    def slider(self) -> tuple[float, float]:
        """A round step and top for a control of the maximum length, which far outliers exceed."""
        reach = min(self.longest, 4 * self.percentiles[99]) or 1.0
        step = 10.0 ** math.floor(math.log10(reach / 40))
        step = max(step, 1.0) if self.units.in_steps else step
        return step, round((math.ceil(reach / step) + 1) * step, 12)

    def edges(self, log: bool) -> Floats:
        """Bins that hold their upper edge, as a maximum length does."""
        bins = int(np.clip(4 * math.sqrt(len(self._sorted)), 8, _MOST_BINS))
        if log:
            positive = self._sorted[np.searchsorted(self._sorted, 0, "right") :]
            low = float(positive[0]) if len(positive) else 1.0
            return np.geomspace(low * 0.98, max(self.longest, low) * 1.02, bins + 1)
        rough = round_up((self.longest or 1) / bins, 2)
        decade = 10.0 ** math.floor(math.log10(rough))
        width = decade * next(m for m in (1, 2, 2.5, 4, 5, 10) if m * decade >= rough * 0.999)
        width = math.ceil(width) if self.units.in_steps else width
        return np.round(np.arange(math.floor(self.longest / width) + 2) * float(width), 12)

    def bars(self, log: bool, by: str | None = None) -> list[Bar]:
        """A histogram, stacked by a column's commonest values if `by` names one."""
        edges = self.edges(log)
        if by is None:
            return _stack_bars(edges, {"": np.diff(self._cumulative_counts(edges))})
        column = pl.Series("group", self._clips.columns[by].values).fill_null("(none)")
        counts = column.value_counts().sort("count", "group", descending=[True, False])
        names = distinct_in_order(counts["group"].head(MOST_GROUPS)).to_list()
        codes = column.replace_strict(
            names, list(range(len(names))), default=len(names), return_dtype=pl.Int64
        ).to_numpy()
        if counts.height > MOST_GROUPS:
            names.append(f"({counts.height - MOST_GROUPS:,} more)")
        bins = len(edges) - 1
        places = bins_of(edges, self._seconds)
        table = np.bincount(codes * bins + places, minlength=len(names) * bins).reshape(-1, bins)
        return _stack_bars(edges, dict(zip(names, table, strict=True)))

    def bars_under(self, length: Length, log: bool) -> list[Bar]:
        """A histogram of the groups "within" and "beyond" the limits."""
        edges = self.edges(log)
        least = (length.min_seconds or 0) if length.too_short == "drop" else 0
        first = np.searchsorted(self._sorted, least)
        most = math.inf if length.has_windows else length.max_seconds or math.inf
        last = np.searchsorted(self._sorted, most, "right")
        up_to = self._cumulative_counts(edges)
        within = np.diff(np.clip(up_to, first, last)).astype(np.int64)
        return _stack_bars(edges, {"within": within, "beyond": np.diff(up_to) - within})

    def bars_marking(self, beyond: Ints, log: bool) -> list[Bar]:
        """As `bars_under`, for any rows: those that a plan cuts or drops, for whatever reason."""
        edges = self.edges(log)
        marked = np.bincount(bins_of(edges, self._seconds[beyond]), minlength=len(edges) - 1)
        return _stack_bars(
            edges, {"within": np.diff(self._cumulative_counts(edges)) - marked, "beyond": marked}
        )

    def _cumulative_counts(self, edges: Floats) -> Ints:
        counts = np.searchsorted(self._sorted, edges, "right")
        counts[0] = 0
        return counts


def bins_of(edges: Floats, seconds: Floats) -> Ints:
    return np.clip(np.searchsorted(edges, seconds) - 1, 0, len(edges) - 2)


def _stack_bars(edges: Floats, groups: dict[str, Ints]) -> list[Bar]:
    """The first group's end bars are kept even if empty, so that the bars span the axis."""
    bars: list[Bar] = []
    marks, heights = edges.tolist(), [0] * (len(edges) - 1)
    for number, (name, counts) in enumerate(groups.items()):
        for at, count in enumerate(counts.tolist()):
            if count or (not number and at in (0, len(heights) - 1)):
                bottom = heights[at]
                heights[at] += count
                bars.append(Bar(marks[at], marks[at + 1], name, count, bottom, heights[at]))
    return bars
