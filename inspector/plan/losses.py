"""Which clips and groups a config costs."""

import numpy as np
import polars as pl

from ..collate import CollateConfig
from ..collate.batching.fairness import group_losses
from ..collate.batching.selection import Fate, Selection
from ..collate.clips import clips_of
from ..collate.clips.labels import ctc_lengths
from ..collate.labels import label_kind
from ..corpus import Corpus
from .epoch import Plan


def who_pays(plan: Plan, by: str) -> pl.DataFrame:
    """Losses by `label`, `speaker` or `split`, the hardest hit first; empty if clips have none.

    Columns: `group`, `clips`, `cropped`, `dropped`, `seconds`, `lost_seconds`, `lost` (of its own
    seconds), `share_of_audio`, `share_of_loss` and `unfair`.
    """
    schedule = plan.schedule
    names, groups = schedule.clips.column(by).distinct
    seconds = schedule.samples / schedule.ruler.rate  # as trimmed, like the plan's own figure
    totals = {
        "clips": np.ones(len(groups), bool),
        "cropped": plan.used & (schedule.fates == Fate.CROPPED),
        "dropped": ~plan.used,
        "seconds": seconds,
        "lost_seconds": plan.lost_seconds,
    }
    columns = {name: np.bincount(groups + 1, values)[1:] for name, values in totals.items()}
    losses = group_losses(groups, seconds, plan.lost_seconds)._asdict()
    return (
        pl.DataFrame({"group": pl.Series(names, dtype=pl.String), **columns, **losses})
        .rename({"is_unfair": "unfair"})
        .cast(dict.fromkeys(("clips", "cropped", "dropped"), pl.Int64))
        .sort("lost", "group", descending=[True, False])
    )


def infinite_ctc(corpus: Corpus, config: CollateConfig) -> pl.DataFrame:
    """The clips, of those otherwise kept, that have too few model frames for their transcript.

    Columns: `index`, `id`, `seconds`, `frames`, `needed` and `text`. It uses the config's `ctc`
    section whether or not that drops them, and counts characters unless the labels are words.
    """
    if not label_kind(config.labels.kind).is_tokens:
        config = config.updated({"labels": {"kind": "characters"}})
    clips = clips_of(corpus)
    needed = ctc_lengths(clips, config.labels)
    if needed is None:
        needed = np.zeros(len(clips), np.int64)
    selection = Selection(clips, config.updated({"ctc.drop": False}))
    frames = selection.ruler.model_frames(selection.lengths)
    rows = np.flatnonzero((selection.fates <= Fate.CROPPED) & (frames < needed))
    return corpus.clips[rows].select(
        pl.Series("index", rows),
        "id",
        "seconds",
        pl.Series("frames", frames[rows]),
        pl.Series("needed", needed[rows]),
        "text",
    )
