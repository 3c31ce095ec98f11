"""What a config does to each clip, read from the schedule's cuts."""

from dataclasses import dataclass

import numpy as np

from ..collate import CollateConfig
from ..collate.arrays import Bools, Ints
from ..collate.batching.schedule import NothingToBatch, Schedule
from ..collate.batching.selection import Fate
from ..collate.clips import clips_of
from ..collate.cuts import Cut
from ..corpus import Corpus
from ..corpus.options import Progress
from ..plan import Plan
from .units import Units

TREATMENTS = {
    "whole": "kept whole",
    "cut": "cropped or dropped",
    "cropped": "cropped",
    "dropped": "dropped",
    "windowed": "cut into windows",
    "trimmed": "trimmed",
    "excluded": "excluded",
}
_DROPPED = {
    Fate.TOO_SHORT: ("Dropped", "too short"),
    Fate.TOO_LONG: ("Dropped", "too long"),
    Fate.CTC: ("Dropped", "too few frames for CTC"),
    Fate.TRUNCATED: ("Dropped", "its audio is cut short"),
    Fate.LEAKED: ("Dropped", "an evaluation split has it too"),
    Fate.UNSCORED: ("Dropped", "it has no score"),
    Fate.EXCLUDED: ("Excluded",),
}


@dataclass(frozen=True)
class Region:
    """A stretch of a stored clip, in seconds."""

    name: str
    start: float
    stop: float
    kept: bool = False
    number: int = 0
    """Which window it is."""


@dataclass(frozen=True)
class Treatment:
    summary: str
    parts: tuple[Region, ...] = ()
    """From the clip's start to its end. Only windows overlap."""

    @property
    def focus(self) -> float:
        """Where the first part that is kept begins."""
        return next((part.start for part in self.parts if part.kept), 0.0)


def clip_schedule(
    corpus: Corpus, config: CollateConfig, progress: Progress | None = None
) -> Schedule:
    """The schedule, to ask about single clips: it may keep none. Raises `CollateError`."""
    # As if a transform came between: a label that the vocabulary lacks is beside the point.
    clips = clips_of(corpus, is_transformed=bool(config.labels.vocabulary))
    try:
        return Schedule(clips, config, progress=progress)
    except NothingToBatch as error:
        assert error.schedule is not None
        return error.schedule


def treatment_mask(corpus: Corpus, config: CollateConfig, how: str) -> Bools:
    """For each clip, whether a key of `TREATMENTS` is true of it."""
    schedule = clip_schedule(corpus, config)
    fates, trimmed = schedule.fates, schedule.samples < schedule.ruler.samples(schedule.seconds)
    return {
        "whole": (fates == Fate.KEPT) & ~trimmed,
        "cut": fates >= Fate.CROPPED,
        "cropped": fates == Fate.CROPPED,
        "dropped": fates > Fate.CROPPED,
        "windowed": fates == Fate.WINDOWED,
        "trimmed": (fates <= Fate.CROPPED) & trimmed,
        "excluded": fates == Fate.EXCLUDED,
    }[how]


def rows_by_loss(plan: Plan) -> Ints:
    """The rows of the clips that are cropped or dropped, the greatest loss first."""
    rows = np.flatnonzero(~plan.used | (plan.schedule.fates == Fate.CROPPED))
    return rows[np.argsort(-plan.cut_seconds[rows], kind="stable")]


def cropped_ends(schedule: Schedule, cut: Cut) -> tuple[bool, bool]:
    """Whether the clip's sound goes on before the cut, and after it."""
    first = int(schedule.trim_starts[cut.clip])
    slack = 0 if cut.speed == 1 else np.ceil(cut.speed)  # samples lost to rounding
    return cut.start > first + slack, cut.stop < first + int(schedule.samples[cut.clip]) - slack


def treatment_of(schedule: Schedule, index: int, units: Units, row: Cut | None = None) -> Treatment:
    """What the first epoch does to a clip, or which part of it one `row` of a batch holds."""
    rate, length = schedule.ruler.rate, float(schedule.seconds[index])
    if dropped := _DROPPED.get(Fate(schedule.fates[index])):
        return Treatment(": ".join(dropped), (Region(dropped[0], 0, length),))
    cuts = schedule.cuts(0, [index]).to_list() if row is None else [row]
    first = int(schedule.trim_starts[index])
    last, total = first + int(schedule.samples[index]), int(schedule.ruler.samples(length))
    before, after = cropped_ends(schedule, cuts[0])[0], cropped_ends(schedule, cuts[-1])[1]
    has_windows = schedule.config.length.has_windows
    rest = "Other windows" if has_windows else "Cropped"
    names = [f"Window {n + 1}" for n in range(len(cuts))] if cuts[1:] else ["Kept"]

    def part(name: str, start: int, stop: int, *, kept: bool = False, number: int = 0) -> Region:
        return Region(name, start / rate, min(stop / rate, length), kept, number)

    kept = [part(names[n], c.start, c.stop, kept=True, number=n) for n, c in enumerate(cuts)]
    trims = [part("Trimmed start", 0, first), part("Trimmed end", last, total)]
    crops = [
        part(rest if not after else f"{rest} before", first, cuts[0].start if before else first),
        part(rest if not before else f"{rest} after", cuts[-1].stop if after else last, last),
    ]
    parts = (trims[0], crops[0], *kept, crops[1], trims[1])
    trimmed, cropped = (sum(max(p.stop - p.start, 0) for p in each) for each in (trims, crops))
    is_random = schedule.config.length.too_long == "random_crop"
    facts = [
        trimmed and f"trimmed by {units.length(trimmed)}",
        cuts[1:] and f"cut into {len(cuts):,} windows, which move with each epoch",
        cropped and has_windows and f"one window, from {units.length(cuts[0].start / rate)}",
        cropped
        and not has_windows
        and f"cropped by {units.length(cropped)}" + ", elsewhere in each epoch" * is_random,
        cuts[0].speed != 1 and f"played at {cuts[0].speed:g}× in this epoch",
    ]
    summary = "; ".join(fact for fact in facts if isinstance(fact, str)) or "kept whole"
    return Treatment(summary[0].upper() + summary[1:], tuple(p for p in parts if p.stop > p.start))
