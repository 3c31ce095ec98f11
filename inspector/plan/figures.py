"""What an epoch costs."""

from dataclasses import dataclass
from html import escape

import numpy as np

from ..collate.arrays import Ints
from ..collate.batching.epoch import Epoch
from ..wording import counted, percent

GLOSSARY = {
    "padding": "The share of every batch, over an epoch, that is filler and not signal.",
    "lost": "The share of the corpus's length that is dropped, or cropped off in every epoch.",
    "deferred": "The share that a random crop leaves out of one epoch, for other epochs to see.",
    "skew": (
        "How far a step's classes, or scores, or else speakers, stray from those of random "
        "batches: 0% for random ones, 100% if each step holds just one. Lopsided steps (⚠) can "
        "cost accuracy."
    ),
    "steps": "Batches in one pass over the corpus (per device).",
    "rows": "The fewest and most clips in a step. A step on very few clips is noisy.",
    "peak": "The largest batch: its rows × their padded length. It drives memory.",
    "repeat_rate": (
        "How many of a clip's batch-mates it meets again next epoch: near 0% when batches are "
        "random, 100% when they never change."
    ),
    "shapes": "How many different tensor shapes an epoch has. A compiled model builds each anew.",
    "linear": (
        "Work that grows with padded length, as a CNN's does, against random batches. It is not "
        "time, since every pass has a cost of its own, most of all in an RNN."
    ),
    "attention": "Work for attention, which grows with padded length², against random batches.",
}


@dataclass(frozen=True)
class Figures:
    """Shares are fractions from 0 to 1. `GLOSSARY` explains each."""

    steps: int
    """Optimiser steps on one rank. With parts, the loader yields that many batches for each."""
    padding: float
    lost: float
    repeat_rate: float
    peak_seconds: float
    peak_shape: tuple[int, ...]
    """The shape of `inputs` in the largest batch."""
    shapes: int
    clips: int
    """Clips in the epoch."""
    cropped: int
    dropped: int
    real_seconds: float
    padded_seconds: float
    padded_squares: float
    """The sum over all rows of padded seconds², which attention's work follows."""
    rows: tuple[int, int, int] = (0, 0, 0)
    """The fewest, median and most clips in a step."""
    trimmed_seconds: float = 0.0
    """The silence that trimming removes, which does not count as lost."""
    windowed: int = 0
    """Clips that are covered by several windows."""
    exact: bool = True
    """False if scaled up from a sample of the clips."""
    deferred: float = 0.0
    skew: float = 0.0
    skew_of: str | None = None
    """`class`, `score` or `speaker`; None if the clips have none of them."""
    lopsided: bool = False
    """Whether the skew is enough to harm training, and more than chance."""

    @property
    def skew_title(self) -> str:
        return f"{self.skew_of} skew".capitalize() if self.skew_of else "Skew"

    @property
    def skew_text(self) -> str:
        """Such as "14% ⚠"."""
        return f"{self.skew:.0%}" + " ⚠" * self.lopsided if self.skew_of else "–"

    @property
    def lopsided_text(self) -> str:
        return (
            f"Steps are lopsided, with a {self.skew_of} skew of {self.skew:.0%}: length goes with "
            f"the {self.skew_of} here, so a step of like lengths is no fair sample. That can cost "
            "accuracy. Random batches avoid it, and so do parts and packing."
        )

    @property
    def peak_bytes(self) -> int:
        return 4 * int(np.prod(self.peak_shape, dtype=np.float64))

    @property
    def summary(self) -> str:
        shares = f"{percent(self.padding)} padding, {percent(self.lost)} lost"
        return f"{counted(self.steps, 'step')}, {shares}"

    def _repr_html_(self) -> str:
        """A small table, for a notebook."""
        cells = {
            "Steps": f"{self.steps:,}",
            "Clips in a step": f"{self.rows[0]:,} to {self.rows[2]:,}",
            "Padding": percent(self.padding),
            "Lost": f"{percent(self.lost)} ({self.cropped:,} cropped, {self.dropped:,} dropped)",
            **({"Deferred by a random crop": percent(self.deferred)} if self.deferred else {}),
            **({self.skew_title: self.skew_text} if self.skew_of else {}),
            "Repeat rate": percent(self.repeat_rate),
            "Shapes": f"{self.shapes:,}",
            "Largest batch": str(list(self.peak_shape)),
        }
        rows = (
            f"<tr><th>{name}</th><td>{escape(value)}</td></tr>" for name, value in cells.items()
        )
        return f"<table>{''.join(rows)}</table>"


def repeat_rate(first: Epoch, second: Epoch) -> float:
    """The share of a row's mates in a step of `first` that are with it again in `second`."""
    step, steps = _step_of_row(first), len(second)
    later = np.full(max(first.members.max(), second.members.max()) + 1, steps)
    later[second.members] = _step_of_row(second)
    pairs, together = np.unique(step * (steps + 1) + later[first.members], return_counts=True)
    earlier, again = np.divmod(pairs, steps + 1)
    mates = np.maximum(np.bincount(step)[earlier] - 1, 1)
    return float((together * (together - 1) / mates)[again < steps].sum() / len(step))


def _step_of_row(epoch: Epoch) -> Ints:
    return np.repeat(epoch.step_of, epoch.sizes)
