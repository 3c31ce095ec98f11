"""What a config's labels come to for each clip of a table."""

import zlib
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Bools, Ints, as_array
from ..config import CollateConfig
from ..config.labels import Labels
from ..errors import CollateError
from ..items.values import is_array
from ..labels import LabelEncoder, is_names, label_kind
from .column import Column
from .table import Clips

WHISPER_TOKENS = 448  # the positions of its decoder, in every checkpoint
_MAY_BE_THOUSANDS = r"^\s*[-+]?[1-9]\d{0,2},\d{3}\s*$"


class ArrayLabel(NamedTuple):
    """Stands in a table for a label that is an array, which may be too large to keep."""

    length: int
    """What it adds to the sum of a batch's `label_lengths`."""
    problem: str | None = None
    """Why it can't be encoded."""
    checksum: int = 0
    """So that equal arrays, such as one-hot rows, are one value of their column."""


def label_cell(encoder: LabelEncoder, label: Any, text: str | None) -> Any:
    """An item's label as a table holds it: a name, a tuple of names, a number or `ArrayLabel`."""
    if label is None or isinstance(label, str | int | float):
        return None if label in ("", None) or label != label else label  # the last is NaN
    if is_names(label):
        return tuple(label)
    try:
        length = encoder.length(label, text)
    except CollateError as error:
        return ArrayLabel(0, str(error))
    if getattr(label, "ndim", None) == 0:
        return as_array(label).item()
    if not (encoder.kind.enabled and is_array(label)):
        return None
    return ArrayLabel(length, None, zlib.crc32(as_array(label).tobytes()))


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

    return "text", clips.memory.recall("tokens", merged)


def ctc_lengths(clips: Clips, labels: Labels) -> Ints | None:
    """The frames that each clip's transcript needs: its tokens plus adjacent repeats.

    Text that the config leaves as text counts by characters. None for lengths alone.
    """
    kind, ready = label_kind(labels.kind), clips.ctc_lengths
    if not (clips.has("text") or clips.has("label") or clips.has_audio.any() or ready.max() >= 0):
        return None
    encoder = LabelEncoder(labels if kind.is_tokens else Labels(kind="characters"))

    def count() -> Ints:
        column = label_column(clips, labels)[1] if kind.is_tokens else clips.column("text")
        needed = column.map(lambda value: encoder.ctc_length(value) if is_names(value) else 0)
        return np.where(ready >= 0, ready, needed * kind.takes_text)

    return clips.memory.recall("ctc", count, labels)


def label_lengths(clips: Clips, labels: Labels) -> Ints:
    """What each clip adds to the sum of a batch's `label_lengths`; -1 if it can't be encoded."""
    if clips.tokens is not None:
        return clips.tokens
    encoder = LabelEncoder(labels)

    def length(value: Any) -> int:
        if isinstance(value, ArrayLabel):
            return -1 if value.problem else value.length
        try:
            return encoder.length(value, None)
        except CollateError:
            return -1

    return clips.memory.recall(
        "lengths", lambda: label_column(clips, labels)[1].map(length), labels
    )


def check_labels(clips: Clips, kept: Bools, labels: Labels) -> None:
    """Raise `CollateError` for the first of the kept clips whose label would fail in a batch."""
    encoder = LabelEncoder(labels)
    numbered = {tuple(each.numbered_as): each.title for each in clips.origins if each.numbered_as}
    if len(numbered) > 1 and encoder.kind.enabled and not clips.is_transformed:
        raise CollateError(
            f"The numbers of {' and '.join(numbered.values())} stand for different classes. Cast "
            "their labels to one ClassLabel, or give them as names."
        )
    if len(clips.origins) > 1 and encoder.kind.takes_text and not clips.is_transformed:
        _check_members(clips, labels)
    check_commas(clips, kept, labels)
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
            key = None if encoder.kind.is_score else "labels.vocabulary"
            raise CollateError(f"{where} {error}", key) from None


def check_commas(clips: Clips, kept: Bools, labels: Labels) -> None:
    """Refuse a score such as "1,234", unless others show that the commas mark decimals."""
    if not label_kind(labels.kind).is_score or clips.is_transformed:
        return

    def find_unclear() -> Bools:
        if not (unclear := clips.column("label").matches(_MAY_BE_THOUSANDS)).any():
            return unclear
        cells = clips.whole().column("label")
        has_decimals = cells.matches(r"\d,\d") & ~cells.matches(_MAY_BE_THOUSANDS)
        is_settled = has_decimals.any() and not cells.matches(r"\.\d").any()
        return unclear & (not is_settled)

    for clip in np.flatnonzero(kept & clips.memory.recall("commas", find_unclear))[:1]:
        raise CollateError(
            f"In {clips.name(clip)}: the comma in the score {clips.column('label')[clip]!r} could "
            "mark decimals or thousands. Write the scores with decimal points and no thousands "
            "separators."
        )


def _check_members(clips: Clips, labels: Labels) -> None:
    """Refuse a source that gives the batch no labels, beside one that does."""
    if label_kind(labels.kind).is_tokens:
        gives = label_column(clips, labels)[1].present | (clips.ctc_lengths >= 0)
    else:
        gives = label_lengths(clips, labels) != 0
    titles = {bool(gives[rows].any()): origin.title for origin, rows in clips.by_origin()}
    if len(titles) > 1:
        raise CollateError(
            f'Under labels.kind "{labels.kind}", {titles[True]} gives the batch labels and '
            f"{titles[False]} gives none, so they can't share one. Give both labels of one kind, "
            'with a vocabulary for names, or set labels.kind to "none".'
        )


def has_transcript(clips: Clips, config: CollateConfig) -> Bools:
    """Whether each clip brings a transcript into the batch, as text or as tokens."""
    labels, kind = config.labels, label_kind(config.labels.kind)
    gives_text = clips.has("text") and not ignores_text(config)
    takes_ids = kind.is_tokens or (kind.takes_text and labels.per_frame is None)

    def find() -> Bools:
        found = (clips.ctc_lengths > (0 if kind.is_tokens else 1)) & takes_ids  # [k] is a class
        if gives_text:
            found = found | clips.column("text").is_filled()
        if kind.is_tokens:
            found = found | label_column(clips, labels)[1].present
        # Where none is known, as at inference, a model of transcripts still needs whole clips.
        return ~found if kind.is_tokens and not (found.any() or clips.has("text")) else found

    return clips.memory.recall("transcripts", find, (kind.is_tokens, takes_ids, gives_text))


def learns_transcript(clips: Clips, config: CollateConfig) -> Bools:
    """Whether each clip has a transcript that the model may learn, and that must stay true."""
    if not label_kind(config.labels.kind).takes_text:
        return np.broadcast_to(False, len(clips))
    return has_transcript(clips, config)


def ignores_text(config: CollateConfig) -> bool:
    return "text" in config.items.ignore and not label_kind(config.labels.kind).is_tokens
