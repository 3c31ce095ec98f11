"""Warnings about a config that is valid, but probably not what was meant."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ..collate.batching.selection import Fate
from ..collate.features.base import FramedExtractor
from ..collate.labels import label_kind
from ..collate.notices import Notice
from ..corpus import Corpus
from ..training.schedule import loader_notices, token_source
from ..wording import counted, percent
from .epoch import Plan
from .losses import who_pays

_REMEDIES = {
    Fate.KEPT: "Its clips are left over by batching.drop_last.",
    Fate.WINDOWED: "Its windows are left over by batching.drop_last.",
    Fate.CROPPED: "A higher maximum length spreads the cost.",
    Fate.TOO_LONG: "A higher maximum length spreads the cost.",
    Fate.TOO_SHORT: 'Lower the minimum length, or set length.too_short to "pad".',
    Fate.CTC: "Its clips have too few frames for CTC; a shorter hop would keep more.",
    Fate.EXCLUDED: "Its clips are among the config's exclusions.",
}


@dataclass(frozen=True)
class Advice(Notice):
    """A notice about a config. Its text names the remedy by the config's keys."""

    remedy: str = ""
    """A title for the change that settles it, where one change does."""
    changes: Mapping[str, Any] = field(default_factory=dict)
    """That change, for `config.updated`."""


def plan_notices(corpus: Corpus, plan: Plan) -> list[Advice]:
    """What to warn of in a plan. The texts may quote labels and speakers, so show them as text."""
    return [
        *_false_transcripts(corpus, plan),
        *_unfair_losses(corpus, plan),
        *(Advice(each.kind, each.text) for each in loader_notices(corpus, plan.schedule)),
        *_features(plan),
    ]


def _false_transcripts(corpus: Corpus, plan: Plan) -> Iterator[Advice]:
    kind = label_kind(plan.schedule.config.labels.kind)
    if kind.is_class or not kind.enabled:
        return
    texts = token_source(corpus) if kind.is_tokens else corpus.clips["text"]
    transcribed = texts.is_not_null().to_numpy()
    if count := int((transcribed & (plan.schedule.fates == Fate.CROPPED)).sum()):
        yield Advice(
            "false_transcripts",
            f"Cropping makes the transcripts of {counted(count, 'clip')} false. "
            'To train on the text, drop long clips instead (length.too_long: "drop").',
            remedy="Drop long clips",
            changes={"length.too_long": "drop"},
        )


def _unfair_losses(corpus: Corpus, plan: Plan) -> Iterator[Advice]:
    for by in ("speaker", "label"):
        if not plan.lost or not corpus.has(by):
            continue
        unfair = who_pays(corpus, plan, by).filter("unfair").sort("share_of_loss", descending=True)
        for row in unfair.head(1).iter_rows(named=True):
            more = f" In all, {unfair.height:,} {by}s lose out." if unfair.height > 1 else ""
            yield Advice(
                "unfair_loss",
                f"The {by} “{row['group']}” has {percent(row['share_of_audio'])} of the corpus but "
                f"bears {percent(row['share_of_loss'])} of the loss: {percent(row['lost'])} of its "
                f"own length.{more} {_remedy(plan, corpus.clips[by] == row['group'])}",
            )


def _remedy(plan: Plan, in_group: pl.Series) -> str:
    """What would help a group, by the fate that costs it the most."""
    rows = in_group.fill_null(False).to_numpy()
    costs = np.bincount(plan.schedule.fates[rows], plan.lost_seconds[rows])
    return _REMEDIES[Fate(int(costs.argmax()))]


def _features(plan: Plan) -> Iterator[Advice]:
    config, extractor = plan.schedule.config, plan.schedule.ruler.features
    if not isinstance(extractor, FramedExtractor):
        return
    if config.padding.mode == "constant" and config.padding.value == 0 and plan.padding:
        yield Advice(
            "loud_padding",
            "Zero is not silence in log-mel or MFCC space: it is loud. Unless your model masks "
            'the padding, set padding.mode to "silence".',
            remedy="Pad with silence",
            changes={"padding.mode": "silence"},
        )
    if empty := int((extractor.filters(plan.schedule.ruler.rate).max(axis=0) == 0).sum()):
        remedy = "Lower features.n_mels" + " or raise features.n_fft" * ("n_fft" in extractor.keys)
        yield Advice("empty_bands", f"{counted(empty, 'mel band')} would be empty. {remedy}.")
