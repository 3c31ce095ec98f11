"""Findings about groups of clips: how splits differ or overlap, and what is odd about labels.

To add one, write a function from the clip table to `Evidence`, and list it in `CHECKS`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from ...memory import recall
from ...splits import training_and_evaluation
from ...table import Corpus
from . import labels, splits
from .evidence import Evidence


@dataclass(frozen=True)
class Check:
    kind: str
    title: str
    advice: str
    run: Callable[[pl.DataFrame], Evidence | None]
    needs: tuple[str, ...]
    """The columns without which it does not apply."""


CHECKS = (
    Check(
        "unseen_labels",
        "Labels that only evaluation has",
        "A model can't predict a label that it never saw. Make a new split, or exclude the clips.",
        splits.unseen_labels,
        ("split", "label"),
    ),
    Check(
        "split_speakers",
        "Splits that differ in speakers",
        "The score may then say more about the voices than about the model.",
        splits.unlike_speakers,
        ("split", "speaker"),
    ),
    Check(
        "split_lengths",
        "Splits that differ in length",
        "A model does worse on lengths that it rarely trained on, and limits chosen on one split "
        "cut more from the other.",
        splits.unlike_lengths,
        ("split",),
    ),
    Check(
        "shared_speakers",
        "Speakers shared between training and evaluation",
        "The score then overstates how well the model does on new voices. Split by speaker to "
        "measure that.",
        splits.shared_speakers,
        ("split", "speaker"),
    ),
    Check(
        "shared_sentences",
        "Sentences shared between training and evaluation",
        "A model can learn a sentence by heart, which inflates the score. Split by text to avoid "
        "that.",
        splits.shared_sentences,
        ("split", "text"),
    ),
    Check(
        "label_variants",
        "Labels that differ only in case, spaces or punctuation",
        "Each spelling becomes a class of its own. If they mean the same, spell them alike.",
        labels.variants,
        ("label",),
    ),
    Check(
        "length_gives_label",
        "Length gives the label away",
        "A model can learn this from the padding instead of the signal. Crop the clips to one "
        "length, or check that length is a fair cue where the model will be used.",
        labels.told_by_length,
        ("label",),
    ),
    Check(
        "unseen_characters",
        "Characters that only evaluation has",
        "A model can't write a character that it never saw. Normalise the transcripts, or make a "
        "new split.",
        splits.unseen_characters,
        ("split", "text"),
    ),
)
"""In the order in which they matter."""

ABOUT_GROUPS = frozenset(
    {"split_speakers", "split_lengths", "shared_speakers", "length_gives_label"}
)
"""The kinds for which no clip is at fault, so that excluding the listed clips is no remedy."""


def applies(check: Check, corpus: Corpus) -> bool:
    if any(not corpus.has(name) for name in check.needs):
        return False
    training, evaluation = training_and_evaluation(corpus.splits)
    if check.run in (splits.unlike_lengths, splits.unlike_speakers):
        small = too_small_to_compare(corpus).keys()
        return not (small >= set(training) or small >= set(evaluation))
    return "split" not in check.needs or bool(training and evaluation)


def too_small_to_compare(corpus: Corpus) -> dict[str, int]:
    """The splits whose lengths and speakers aren't compared, each with its number of clips."""
    sizes = dict(corpus.clips["split"].value_counts().rows())
    training, evaluation = training_and_evaluation(corpus.splits)
    sides = [training, *([name] for name in evaluation)]
    small = (side for side in sides if sum(sizes[name] for name in side) < splits.FEWEST_CLIPS)
    return {name: sizes[name] for side in small for name in side}


def check_groups(corpus: Corpus) -> list[tuple[Check, Evidence]]:
    """The checks that find something, each with what it found. The answer is remembered."""

    def run() -> list[tuple[Check, Evidence]]:
        clips = corpus.clips.select("seconds", "label", "text", "speaker", "split")
        unit = "steps" if corpus.in_steps else "s"
        training, evaluation = training_and_evaluation(corpus.splits)
        clips = clips.with_row_index("row").with_columns(
            unit=pl.lit(unit),
            trains=pl.col("split").is_in(training).fill_null(False),
            evaluates=pl.col("split").is_in(evaluation).fill_null(False),
        )
        tried = [(check, check.run(clips)) for check in CHECKS if applies(check, corpus)]
        return [(check, found) for check, found in tried if found and found.rows.height]

    return recall(corpus, "groups", run)
