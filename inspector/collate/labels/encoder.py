"""The labels of a batch of clips, as one padded array."""

from collections.abc import Sequence
from contextlib import suppress
from operator import eq
from typing import Any

import numpy as np

from ..config.labels import MAX_ONE_HOT_VALUES, Labels
from ..errors import CollateError
from ..items.example import Example
from ..items.values import is_array
from ..notices import Notices
from ..placement import Placement
from .frames import is_moved, loses_alignment, place_frame_labels
from .kinds import composed, is_names, label_kind

_MISALIGNED = (
    "The labels seem to be one for each frame or step, and no longer line up with the inputs, "
    "which were cut or padded without them. Set labels.per_frame to true, with labels.frame_rate "
    "if they have a rate of their own. If they describe the whole clip, set it to false."
)


class LabelEncoder:
    def __init__(self, settings: Labels, notices: Notices | None = None) -> None:
        self.settings = settings
        self.kind = label_kind(settings.kind)
        vocabulary = settings.vocabulary
        self._ids = {
            composed(token): id_ for id_, token in enumerate(vocabulary) if token != settings.blank
        }
        self._unknown = None if settings.unknown is None else vocabulary.index(settings.unknown)
        self._notices = notices or Notices()

    def encode(self, label: Any, text: str | None) -> np.ndarray | None:
        """One clip's label as numbers: a scalar or a sequence. None if there is none to give."""
        return self.kind.encode(label, text, self._id, self.settings)

    def length(self, label: Any, text: str | None) -> int:
        """What a clip adds to the sum of a batch's `label_lengths`."""
        values = self.encode(label, text)
        if values is None:
            return 0
        if self.kind.is_multi_hot:
            return int(np.count_nonzero(values))
        return len(values) if values.ndim else int(values != self.settings.pad_value)

    def ctc_length(self, names: str | Sequence[str]) -> int:
        """The fewest frames that CTC can align with: tokens, plus a blank between repeats."""
        tokens: Sequence[Any] = self.kind.tokens(names)
        if self._unknown is not None:
            tokens = [self._ids.get(token, self._unknown) for token in tokens]
        return len(tokens) + sum(map(eq, tokens, tokens[1:]))

    def ctc_length_of_ids(self, label: Any) -> int:
        """The same for a label that is token ids already; -1 for any other."""
        takes_ids = self.kind.takes_text and not self.settings.per_frame
        if not takes_ids or not is_array(label) or is_names(label):
            return -1
        with suppress(CollateError):
            ids = self.encode(label, None)
            if ids is not None and ids.ndim == 1 and ids.dtype.kind == "i":
                if not self.kind.is_tokens and len(ids) > 1 and np.abs(ids).sum() == 1:
                    return -1  # a one-hot row
                return len(ids) + int(np.count_nonzero(ids[1:] == ids[:-1]))
        return -1

    def batch(
        self, examples: Sequence[Example], placement: Placement | None = None
    ) -> dict[str, np.ndarray]:
        """`labels` and `label_lengths`; empty if the clips have no labels to give as numbers."""
        settings, rows = self.settings, self._rows(examples)
        if not rows:
            return {}
        if self.kind.is_multi_hot:
            labels = np.stack(rows)
            return {"labels": labels, "label_lengths": np.count_nonzero(labels, axis=1)}
        if settings.per_frame and placement:
            labels, lengths, real = place_frame_labels(rows, examples, placement, settings)
        elif rows[0].ndim == 0:
            labels = np.array(rows)
            real = labels != settings.pad_value
            lengths = real.astype(np.int64)
        else:
            labels, lengths = self._padded(rows, examples)
            real = np.arange(labels.shape[1]) < lengths[:, None]
            undeclared = settings.per_frame is None and not self.kind.is_tokens
            if undeclared and placement and loses_alignment(rows, placement):
                # Integers may be tokens whose count fits by chance, which must not end a run.
                if labels.dtype.kind == "f" and is_moved(placement):
                    raise CollateError(_MISALIGNED, "labels.per_frame")
                self._notices.add("alignment", _MISALIGNED)
        if labels.dtype.kind == "f":
            labels = labels.astype(np.float32, copy=False)
        if settings.one_hot:
            labels = self._one_hot(labels, real)
        return {"labels": labels, "label_lengths": lengths}

    def _rows(self, examples: Sequence[Example]) -> list[np.ndarray]:
        """Every clip's label, all of one kind of shape, or none at all."""
        rows = []
        for row, example in enumerate(examples):
            try:
                rows.append(self.encode(example.label, example.text))
            except CollateError as error:
                raise CollateError(f"In {example.name(row)}: {error}") from None
        given = [values for values in rows if values is not None]
        named = not self.kind.column and any(is_names(e.label) for e in examples)
        if not given or (named and not any(values.size for values in given)):
            if self.settings.per_frame and any(e.label is not None for e in examples):
                raise CollateError(
                    "labels.per_frame needs numbers, and the labels are names. Set labels.kind to "
                    '"class", and list them in labels.vocabulary.'
                )
            return []
        first = given[0]
        for row, values in enumerate(rows):
            if values is None or (values.ndim, values.shape[1:]) != (first.ndim, first.shape[1:]):
                raise CollateError(
                    f"The label of {examples[row].name(row)} is missing, or shaped unlike the "
                    'others. Give every item one of a kind, or set labels.kind to "none".'
                )
        return given

    def _id(self, token: str) -> int:
        id_ = self._ids.get(token, self._unknown)
        if id_ is None:
            raise CollateError(
                f"{token!r} is not in labels.vocabulary. Add it there, or set labels.unknown to "
                "the entry that should stand for it."
            )
        return id_

    def _padded(
        self, rows: list[np.ndarray], examples: Sequence[Example]
    ) -> tuple[np.ndarray, np.ndarray]:
        lengths = np.array([len(values) for values in rows], dtype=np.int64)
        longest = int(lengths.argmax())
        width = self.settings.width or int(lengths[longest])
        if lengths[longest] > width:
            raise CollateError(
                f"The label of {examples[longest].name(longest)} has {lengths[longest]} tokens, "
                f"and labels.width is {width}. Raise labels.width or exclude the clip."
            )
        dtype = np.float32 if any(values.dtype.kind == "f" for values in rows) else np.int64
        labels = np.full((len(rows), width, *rows[0].shape[1:]), self.settings.pad_value, dtype)
        for row, values in enumerate(rows):
            labels[row, : len(values)] = values
        return labels, lengths

    def _one_hot(self, labels: np.ndarray, real: np.ndarray) -> np.ndarray:
        depth = self.settings.depth
        ids = labels[real]
        if labels.dtype.kind == "f" or labels.shape != real.shape:
            raise CollateError("labels.one_hot needs integer ids. Unset it, or give ids.")
        if (outside := ids[(ids < 0) | (ids >= depth)]).size:
            raise CollateError(
                f"The id {outside[0]} has no place among {depth} one-hot classes. Extend "
                "labels.vocabulary or labels.num_classes."
            )
        if labels.size * depth > MAX_ONE_HOT_VALUES:
            raise CollateError(
                f"labels.one_hot would make {labels.size * depth:,} values for one batch, and the "
                f"limit is {MAX_ONE_HOT_VALUES:,}. Unset it, and give the loss the ids."
            )
        hot = np.zeros((*labels.shape, depth), dtype=np.float32)
        hot[(*np.nonzero(real), ids)] = 1
        return hot
