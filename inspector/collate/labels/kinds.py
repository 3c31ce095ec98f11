"""The kinds of label. To add one, subclass `LabelKind`, and list it in `_KINDS` and the config."""

import json
import re
import reprlib
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from ..arrays import as_array
from ..config.labels import Labels
from ..errors import CollateError

Lookup = Callable[[str], int]
PLACEHOLDER = (
    r"(?i)^(?:[\W_]*|\s*(?:<\w*>|\[\w*\]|#?n/?a|#[\w/]+[!?]"
    r"|none|null|nan|unk|unknown|dummy|infer)\s*)$"
)
"""A cell that only holds the place of a transcript or a score."""
SEPARATORS = "|;,"
"""What parts the names in a cell. The first that it holds counts, as a name may hold a comma."""
_LIST_ENTRY = re.compile(r""" "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' | \d++ """, re.VERBOSE)
_LIST = re.compile(rf"\[ \s*+ (?: (?:{_LIST_ENTRY.pattern}) [\s,]*+ )*+ \]", re.VERBOSE)


def composed(text: str) -> str:
    """Unicode's composed form, in which an accented letter is one character, however typed."""
    return unicodedata.normalize("NFC", text)


def is_names(label: Any) -> bool:
    """Whether a label is a name or a list of names, rather than numbers."""
    if isinstance(label, (list, tuple)):
        return bool(label) and all(isinstance(token, str) for token in label)
    return isinstance(label, str)


class LabelKind:
    """How one clip's label becomes numbers. This kind, `auto`, passes numbers through."""

    enabled = True
    """False if the batch gets no `labels` at all."""
    column: Literal["text", "label"] | None = None
    """The column of a corpus that becomes the labels. None if labels are only passed through."""
    takes_text = True
    """Whether a clip's transcript is, or may be, what the model learns."""
    is_tokens = False
    """Whether the labels are a transcript's tokens, which CTC aligns and a crop makes false."""
    is_words = False
    """Whether those tokens are parted by spaces, rather than being single characters."""
    is_class = False
    """Whether the labels are classes, which a crop leaves true."""
    is_score = False
    is_multi_hot = False
    """Whether a clip's label is a row with a 1 for each of its classes."""
    unit = "labels"
    """What the vocabulary's entries are called."""
    unknown_limit = 0.95
    """The share of unknown entries above which the user is warned.

    A class for everything else may rightly hold most clips, as in keyword spotting.
    """

    def split(self, text: str) -> Sequence[str]:
        """The vocabulary entries that a text is made of."""
        return [composed(text)]

    def encode(
        self, label: Any, text: str | None, lookup: Lookup, settings: Labels
    ) -> np.ndarray | None:
        """A scalar or a sequence. None if there is no label to give."""
        return None if label is None or is_names(label) else _numbers(label)

    def tokens(self, names: str | Sequence[str]) -> Sequence[str]:
        """The entries in a text, or in a list that is split already, as phonemes are."""
        return self.split(names) if isinstance(names, str) else [composed(name) for name in names]

    def _ids(self, names: str | Sequence[str], lookup: Lookup) -> np.ndarray:
        return np.array([lookup(token) for token in self.tokens(names)], dtype=np.int64)


class _NoLabels(LabelKind):
    enabled = takes_text = False

    def encode(self, label: Any, text: str | None, lookup: Lookup, settings: Labels) -> None:
        return None


class _Score(LabelKind):
    column = "label"
    takes_text = False
    is_score = True

    def encode(
        self, label: Any, text: str | None, lookup: Lookup, settings: Labels
    ) -> np.ndarray | None:
        if label is None:
            return None
        try:
            if isinstance(label, str):
                is_missing = re.match(PLACEHOLDER, label)
                label = settings.pad_value if is_missing else float(label.replace(",", "."))
            score = np.float32(_numbers(label).item())
        except ValueError:
            score = np.float32("nan")
        if not np.isfinite(score):
            raise CollateError(
                f'labels.kind "score" needs one number, and the label is {reprlib.repr(label)}. '
                "Correct it, or exclude the clip."
            )
        return np.array(score)


class _Class(LabelKind):
    column = "label"
    takes_text = False
    is_class = True

    def encode(
        self, label: Any, text: str | None, lookup: Lookup, settings: Labels
    ) -> np.ndarray | None:
        if isinstance(label, str):
            return np.array(lookup(composed(label)) if label else settings.pad_value)
        if label is None:
            return None
        return self._ids(label, lookup) if is_names(label) else _numbers(label)


class _MultiHot(_Class):
    is_multi_hot = True

    def split(self, text: str) -> Sequence[str]:
        """The names in `dog, rain`, or in `['dog', 'rain']`, as a table holds a list."""
        text = composed(text).strip()
        if (names := listed_names(text)) is not None:
            return names
        separator = next((mark for mark in SEPARATORS if mark in text), ",")
        return [name for part in text.split(separator) if (name := part.strip())]

    def encode(
        self, label: Any, text: str | None, lookup: Lookup, settings: Labels
    ) -> np.ndarray | None:
        if label is None:
            return None
        row = np.zeros(settings.depth, np.float32)
        if is_names(label):
            row[self._ids(self._names(label, settings.vocabulary), lookup)] = 1
            return row
        values = np.atleast_1d(_numbers(label))
        if values.shape == row.shape and _is_row(values):
            return values.astype(np.float32)
        if (
            values.ndim > 1
            or values.dtype.kind == "f"
            or ((values < 0) | (values >= len(row))).any()
        ):
            raise CollateError(
                f'labels.kind "multi_hot" needs names, ids below {len(row)} or a row of {len(row)} '
                f"values, and the label is {reprlib.repr(values.tolist())}. Correct "
                "labels.vocabulary or labels.num_classes, or set items.label to the right field."
            )
        row[values] = 1
        return row

    def _names(self, label: str | Sequence[str], vocabulary: Sequence[str]) -> Sequence[str]:
        """The vocabulary shows whether a comma is part of a name, and whether a space parts two."""
        if not isinstance(label, str):
            return label
        if (whole := composed(label).strip()) in vocabulary:
            return [whole]
        words = whole.split()
        return words if all(word in vocabulary for word in words) else self.split(whole)


class _Characters(LabelKind):
    column = "text"
    is_tokens = True
    unit = "characters"
    unknown_limit = 0.05  # more than punctuation usually is, and less than the spaces are

    def split(self, text: str) -> Sequence[str]:
        return composed(text)

    def encode(
        self, label: Any, text: str | None, lookup: Lookup, settings: Labels
    ) -> np.ndarray | None:
        is_sequence = not isinstance(label, str | None) and as_array(label).ndim > 0
        value = label if is_sequence or text is None else text
        if value is None:
            return None
        if is_names(value):
            return self._ids(value, lookup)
        ids = _numbers(value)
        if not ids.ndim:
            raise CollateError(
                f'labels.kind "{settings.kind}" needs text or token ids, and the label is '
                f"the number {value}. Set items.label to the transcript's field, or if that "
                "number is the sample rate, set items.rate to it."
            )
        return ids


class _Words(_Characters):
    is_words = True
    unit = "words"
    unknown_limit = 0.2  # a fair vocabulary of words still misses several in a hundred

    def split(self, text: str) -> Sequence[str]:
        return composed(text).split()


_KINDS: dict[str, LabelKind] = {
    "auto": LabelKind(),
    "none": _NoLabels(),
    "score": _Score(),
    "class": _Class(),
    "multi_hot": _MultiHot(),
    "characters": _Characters(),
    "words": _Words(),
}


def label_kind(kind: str) -> LabelKind:
    """What a value of `labels.kind` stands for."""
    return _KINDS[kind]


def listed_names(cell: str) -> list[str] | None:
    """The entries of a cell that is a list as JSON or Python writes one; None if it is not."""
    if not _LIST.fullmatch(cell):
        return None
    return [_unquoted(entry) for entry in _LIST_ENTRY.findall(cell)]


def _unquoted(entry: str) -> str:
    """An entry of a list that JSON or Python wrote."""
    if entry.startswith('"'):
        with suppress(ValueError):
            return composed(json.loads(entry))
    return entry if entry.isdigit() else re.sub(r"\\(.)", r"\1", entry[1:-1])


def _is_row(values: np.ndarray) -> bool:
    """Whether one number for each class is a multi-hot row already, rather than a list of ids."""
    if values.dtype.kind == "f":
        return True
    if values.tolist() in ([0], [0, 1], [1, 0]):
        raise CollateError(
            f"The label {values.tolist()} could be a list of ids or a multi-hot row. Give a row as "
            "floats, or give names."
        )
    return bool(((values == 0) | (values == 1)).all())


def _numbers(value: Any) -> np.ndarray:
    """A label that is numbers already, as floats or int64."""
    if type(value) is int and abs(value) < 2**63:
        return np.array(value, np.int64)
    try:
        values = as_array(value)
    except ValueError:
        values = np.empty(1, dtype=object)
    if values.dtype.kind not in "fiub":
        raise CollateError(
            f"A label must be text or numbers, and this is {type(value).__name__}. Set "
            'items.label to the right field, or labels.kind to "none".'
        )
    return values if values.dtype.kind == "f" and values.size else values.astype(np.int64)
