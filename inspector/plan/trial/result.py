"""What a trial of maximum lengths found. It is plain data, which the app saves as JSON."""

from html import escape
from statistics import fmean, stdev

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from ...wording import counted, percent

STAND_IN = (
    "The network is a small stand-in for your model, so go by the shape of its curve and not by "
    "its accuracy. Yours may lose more to a crop, or less."
)
_NOTABLE_LOSS = 0.05
_CLASSES_NAMED = 3


class TriedLength(BaseModel):
    model_config = ConfigDict(frozen=True)

    max_seconds: float | None
    time: float
    """The padded length of an epoch of random batches, against that with no limit."""
    recalls: tuple[tuple[float, ...], ...] = ()
    """`[seed][class]`: the share of held-out clips that were right. Empty if nothing was run."""

    @property
    def accuracy(self) -> float | None:
        return fmean(map(fmean, self.recalls)) if self.recalls else None

    @property
    def spread(self) -> float | None:
        """The accuracy's standard deviation over the seeds."""
        return stdev(map(fmean, self.recalls)) if self.recalls else None

    @property
    def reach(self) -> float:
        return self.max_seconds or np.inf


class LengthTrial(BaseModel):
    """The result of `try_lengths`."""

    model_config = ConfigDict(frozen=True)

    lengths: tuple[TriedLength, ...]
    unit: str
    """What lengths are counted in: "s", or "steps" for series with no rate."""
    grounds: str
    """A digest of the clips and the settings that the result rests on."""
    method: str = ""
    """Which clips were used, and how they were cut and scored."""
    classes: tuple[str, ...] = ()
    doubt: str = ""
    """Why the trial can't tell, if it can't."""

    @property
    def table(self) -> pl.DataFrame:
        """A row for each length, in the order given.

        The columns are `max_seconds`, `accuracy` (from 0 to 1, with classes counting equally), its
        `spread` over the seeds, the `time` against no limit, the classes that are `losing` the
        most, and whether the row is `marked`. With too few clips, there is no accuracy.
        """
        numbers = ("max_seconds", "accuracy", "spread", "time")
        losing = pl.List(pl.Struct({"label": pl.String, "loss": pl.Float64}))
        marked = self.marked
        return pl.DataFrame(
            [
                {name: getattr(row, name) for name in numbers}
                | {"losing": [{"label": name, "loss": loss} for name, loss in self.losing(row)]}
                | {"marked": row is marked}
                for row in self.lengths
            ],
            schema={**dict.fromkeys(numbers, pl.Float64), "losing": losing, "marked": pl.Boolean},
        )

    @property
    def was_run(self) -> bool:
        return bool(self.classes)

    @property
    def best(self) -> TriedLength:
        return max(self.lengths, key=lambda row: (row.accuracy or 0, row.reach))

    @property
    def marked(self) -> TriedLength | None:
        """The shortest length whose accuracy is within the spread of the best, if it can tell."""
        if self.doubt:
            return None
        enough = (self.best.accuracy or 0) - (self.best.spread or 0)
        within = (row for row in self.lengths if (row.accuracy or 0) >= enough)
        return min(within, key=lambda row: row.reach)

    def losing(self, row: TriedLength) -> list[tuple[str, float]]:
        """The classes that lose the most against the longest length, each with its loss.

        A loss counts only if it is twice its own spread over the seeds, as chance gives less.
        """
        if self.doubt:
            return []
        losses = np.subtract(max(self.lengths, key=lambda row: row.reach).recalls, row.recalls)
        mean = losses.mean(axis=0)
        mean[mean < 2 * losses.std(axis=0)] = 0
        worst = np.argsort(-mean, kind="stable")[:_CLASSES_NAMED]
        return [(self.classes[at], float(mean[at])) for at in worst if mean[at] >= _NOTABLE_LOSS]

    @property
    def verdict(self) -> str:
        marked, best = self.marked, self.best
        if marked is None:
            return f"The trial can't tell which length is best. {self.doubt}"
        if marked.max_seconds is None:
            return f"Every limit that was tried costs accuracy. No limit gives {_score(marked)}."
        against = "" if marked is best else f" against {_score(best)} at best"
        return (
            f"The shortest maximum that keeps the accuracy is {self.name(marked)}. It gives "
            f"{_score(marked)}{against}, in {marked.time:.2f} of the time of no limit."
        )

    def cells(self) -> list[list[str]]:
        """The table in words, under a row of headings."""
        marked = self.marked
        return [["Maximum", "Classes that lose most", "Accuracy", "Time"]] + [
            [
                self.name(row) + " ✓" * (row is marked),
                ", ".join(f"{name} (−{100 * loss:.0f})" for name, loss in self.losing(row)),
                _score(row),
                f"{row.time:.2f}×",
            ]
            for row in self.lengths
        ]

    @property
    def caption(self) -> str:
        """How to read `cells`, and how far to trust them."""
        if not self.was_run:
            return ""
        seeds = len(self.best.recalls)
        return (
            f"{self.method} Classes count equally, ± is the spread over {counted(seeds, 'seed')}, "
            "and a class's loss is in points. Time is the padded length of an epoch of random "
            f"batches; a small model saves less. {STAND_IN}"
        )

    def name(self, row: TriedLength) -> str:
        return "no limit" if row.max_seconds is None else f"{row.max_seconds:,g} {self.unit}"

    def __repr__(self) -> str:
        return f"<LengthTrial: {self.verdict}>"

    def __str__(self) -> str:
        return f"{self.verdict}\n{self.table}\n{self.caption}"

    def _repr_html_(self) -> str:
        rows = "".join(f"<tr><td>{'<td>'.join(map(escape, row))}" for row in self.cells())
        return f"<p>{escape(self.verdict)}</p><table>{rows}</table><p>{escape(self.caption)}</p>"


def _score(row: TriedLength) -> str:
    if row.accuracy is None or row.spread is None:
        return "unknown"
    return f"{percent(row.accuracy)} ± {100 * row.spread:.1f}"
