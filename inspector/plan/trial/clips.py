"""The clips of a trial: a bounded sample of the training split, of which a part is held out."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ...collate.arrays import Bools, Floats
from ...corpus import Corpus, CorpusError
from ...corpus.splits import training_and_evaluation
from ...wording import counted

MOST_CLIPS = 3000  # the network's steps see each of these three or four times
_MOST_VALUES = 80_000_000  # 320 MB, held in memory
_MOST_CLASSES = 50
_FEWEST_CLIPS = 80  # with a quarter held out, one clip then moves the accuracy by 5 points
_FEWEST_IN_A_CLASS = 6
_FEWEST_SPEAKERS = 5
_SHARES = {"train": 0.75, "test": 0.25}


class TooFewClips(Exception):
    """The message says what is lacking."""


@dataclass(frozen=True)
class TrialClips:
    training: Corpus
    held_out: Corpus
    classes: tuple[str, ...]
    """Those that both parts have."""
    words: str


def is_for_training(corpus: Corpus) -> Bools:
    """The clips of the training splits, or failing those, all but validation and test."""
    training, evaluation = training_and_evaluation(corpus.splits)
    is_named = corpus.clips["split"].is_in(training or evaluation).fill_null(False).to_numpy()
    return is_named if training else ~is_named


def choose_clips(corpus: Corpus, values: Floats) -> TrialClips:
    """Sample and divide clips that all have a label. `values` is each one's size once it is read.

    Raises:
        TooFewClips: No accuracy measured on them would mean anything.
    """
    sample, by_speaker = _divide(_sample(corpus, values))
    classes = _shared_classes(sample)
    usable = sample.clips["label"].is_in(classes)
    if len(classes) < 2 or usable.sum() < _FEWEST_CLIPS:
        raise _too_few(int(usable.sum()), len(classes), corpus, values)
    training, held_out = (
        sample.subset((usable & (sample.clips["split"] == name)).to_numpy()) for name in _SHARES
    )
    whose = ""
    if by_speaker:
        whose = f" of {counted(held_out.clips['speaker'].n_unique(), 'other speaker')}"
    words = (
        f"A small network was trained on {counted(len(training), 'clip')}, and scored on "
        f"{len(held_out):,}{whose} held out from the training split."
    )
    if len(classes) < (every := corpus.clips["label"].n_unique()):
        words += f" They cover {len(classes)} of the {every:,} classes."
    return TrialClips(training, held_out, tuple(classes), words)


def _sample(corpus: Corpus, values: Floats) -> Corpus:
    """Random clips of the commonest classes, taken from each class in turn up to the limits."""
    table = (
        pl.DataFrame({"label": corpus.clips["label"], "values": values})
        .with_row_index("row")[np.random.default_rng(0).permutation(len(corpus))]
        .filter(pl.col("values").is_between(0, _MOST_VALUES / 10, closed="right"))
    )
    counts = table["label"].value_counts().sort("count", "label", descending=[True, False])
    classes = counts.filter(pl.col("count") >= _FEWEST_IN_A_CLASS)["label"].head(_MOST_CLASSES)
    table = (
        table.filter(pl.col("label").is_in(classes.implode()))
        .sort(pl.int_range(pl.len()).over("label"), maintain_order=True)
        .filter(pl.col("values").cum_sum() <= _MOST_VALUES)
        .head(MOST_CLIPS)
    )
    if len(classes) < 2 or len(table) < _FEWEST_CLIPS:
        raise _too_few(len(table), len(classes), corpus, values)
    return replace(corpus.subset(table["row"].sort().to_numpy()), parent=None)


def _divide(sample: Corpus) -> tuple[Corpus, bool]:
    """New splits, and whether they are by speaker, which they aren't if that parts the classes."""
    speakers = sample.clips["speaker"]
    try:
        if not speakers.null_count() and speakers.n_unique() >= _FEWEST_SPEAKERS:
            divided = sample.resplit(_SHARES, by="speaker")
            if divided.clips["label"].is_in(_shared_classes(divided)).sum() >= 0.9 * len(sample):
                return divided, True
        return sample.resplit(_SHARES), False
    except CorpusError as error:
        raise TooFewClips(f"No clips can be held out. {error.notice.text}") from None


def _shared_classes(divided: Corpus) -> list[str]:
    ours, theirs = (set(divided.clips.filter(split=name)["label"]) for name in _SHARES)
    return sorted(ours & theirs)


def _too_few(clips: int, classes: int, corpus: Corpus, values: Floats) -> TooFewClips:
    if len(corpus) >= _FEWEST_CLIPS and values.mean() * _FEWEST_CLIPS > _MOST_VALUES:
        return TooFewClips(
            f"The clips are so long that fewer than {_FEWEST_CLIPS} fit in its "
            f"{4 * _MOST_VALUES // 10**6} MB. Cut them into segments, or choose fewer features."
        )
    return TooFewClips(
        f"There are too few clips: it needs {_FEWEST_CLIPS}, in two or more classes of at least "
        f"{_FEWEST_IN_A_CLASS} each, and has {clips:,} in {classes} such."
    )
