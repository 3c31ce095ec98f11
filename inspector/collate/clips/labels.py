"""What a config's labels come to for each clip of a table."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Bools, Ints, as_array
from ..config.labels import Labels
from ..errors import CollateError
from ..labels import LabelEncoder, is_names, label_kind
from .column import Column
from .table import Clips


class ArrayLabel(NamedTuple):
    """Stands in a table for a label that is an array, which may be too large to keep."""

    length: int
    """What it adds to the sum of a batch's `label_lengths`."""
    problem: str | None = None
    """Why it can't be encoded."""


def label_cell(encoder: LabelEncoder, label: Any, text: str | None) -> Any:
    """An item's label as a table holds it: a name, a tuple of names, a number or `ArrayLabel`."""
    if label is None or isinstance(label, str | int | float):
        return None if label == "" else label
    if is_names(label):
        return tuple(label)
    try:
        length = encoder.length(label, text)
    except CollateError as error:
        return ArrayLabel(0, str(error))
    if getattr(label, "ndim", None) == 0:
        return as_array(label).item()
    return ArrayLabel(length) if hasattr(label, "__len__") and not isinstance(label, dict) else None


def label_column(clips: Clips, labels: Labels) -> tuple[str, Column]:
    """What the batch's `labels` are made from, with its name.

    Tokens come from a label that is a sequence, or else from the text, or else from the label.
    """
    label, text = clips.column("label"), clips.column("text")
    if not (label_kind(labels.kind).is_tokens and clips.has("text")):
        return "label", label

    def merged() -> Column:
        if not any(isinstance(value, tuple) for value in label.distinct[0]):
            return text
        pairs = zip(label, text, strict=True)
        return Column.of(own if isinstance(own, tuple) else words for own, words in pairs)

    return "text", clips.recall("tokens", merged)


def ctc_lengths(clips: Clips, labels: Labels) -> Ints | None:
    """The frames that each clip's tokens need: their count plus adjacent repeats.

    None if the config makes no tokens, and the clips bring none.
    """
    encoder, ready = LabelEncoder(labels), clips.ctc_lengths
    if not encoder.kind.is_tokens:
        return np.maximum(ready, 0) if ready.max() >= 0 else None

    def needed(value: Any) -> int:
        return encoder.ctc_length(value) if is_names(value) else 0

    def count() -> Ints:
        return np.where(ready >= 0, ready, label_column(clips, labels)[1].map(needed))

    known = clips.has("text") or clips.has("label") or clips.has_audio.any() or ready.max() >= 0
    return clips.recall("ctc", count, labels) if known else None


def label_lengths(clips: Clips, labels: Labels) -> Ints:
    """What each clip adds to the sum of a batch's `label_lengths`; -1 if it can't be encoded."""
    encoder = LabelEncoder(labels)

    def length(value: Any) -> int:
        if isinstance(value, ArrayLabel):
            return -1 if value.problem else value.length
        try:
            return encoder.length(value, None)
        except CollateError:
            return -1

    return clips.recall("lengths", lambda: label_column(clips, labels)[1].map(length), labels)


def check_labels(clips: Clips, kept: Bools, labels: Labels) -> None:
    """Raise `CollateError` for the first of the kept clips whose label would fail in a batch."""
    encoder = LabelEncoder(labels)
    may_fail = encoder.kind.column and (labels.unknown is None or labels.width)
    if not may_fail or clips.is_transformed or not (clips.has("text") or clips.has("label")):
        return
    lengths = label_lengths(clips, labels)
    widest = labels.width if labels.width and encoder.kind.is_tokens else np.inf
    for clip in np.flatnonzero(kept & ((lengths < 0) | (lengths > widest)))[:1]:
        value, where = label_column(clips, labels)[1][clip], f"In {clips.name(clip)}:"
        if isinstance(value, ArrayLabel) and value.problem:
            raise CollateError(f"{where} {value.problem}")
        if lengths[clip] > widest:
            raise CollateError(
                f"{where} its label has {lengths[clip]} tokens, and labels.width is "
                f"{labels.width}. Raise labels.width or exclude the clip.",
                "labels.width",
            )
        try:
            encoder.length(value, None)
        except CollateError as error:
            raise CollateError(f"{where} {error}", "labels.vocabulary") from None


def has_transcript(clips: Clips, labels: Labels) -> Bools:
    """Whether each clip brings a transcript into the batch, as text or as tokens."""

    def find() -> Bools:
        found = (clips.ctc_lengths > 0) & (is_tokens or labels.per_frame is None)
        if clips.has("text"):  # a mark such as "_" only holds the place of a transcript
            found = found | clips.column("text").matches(r"[^\W_]")
        if is_tokens:
            found = found | label_column(clips, labels)[1].present
        return found

    is_tokens = label_kind(labels.kind).is_tokens
    return clips.recall("transcripts", find, (is_tokens, labels.per_frame))
