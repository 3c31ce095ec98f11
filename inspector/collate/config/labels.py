"""The sections that say how labels become numbers, and which transcripts CTC can align."""

import unicodedata
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .base import NUMBER, Count, Names, Section, Whole

MAX_ONE_HOT_VALUES = 1_000_000_000  # 4 GB in one batch


class Labels(Section):
    """How labels become numbers. Labels that are numbers already pass through."""

    kind: Literal["auto", "none", "score", "class", "multi_hot", "characters", "words"] = "auto"
    """`auto` passes numbers and text through, `score` is a float32, the rest need a vocabulary."""
    vocabulary: Names = ()
    """Every class or token. Its position here is its id."""
    unknown: str | None = None
    """The vocabulary entry for tokens that aren't in it. Null makes them an error."""
    blank: str | None = None
    """The vocabulary entry that is the CTC blank. No text maps to it."""
    pad_value: Whole = -100
    """What pads token ids, and stands for a missing class or score."""
    width: Annotated[int, Field(ge=1, le=10**6), NUMBER] | None = None
    """Pad tokens to this width; a longer transcript is an error. Null pads to the longest."""
    one_hot: bool = False
    """Give one-hot rows instead of ids. Padded positions are all zero."""
    num_classes: Annotated[int, Field(ge=1, le=10**7), NUMBER] | None = None
    """The one-hot or multi-hot depth for ready-made ids, when there is no vocabulary."""
    per_frame: bool | None = None
    """Whether an item has a label for each frame or step. Those follow its crop and padding."""
    frame_rate: Annotated[float, Field(gt=0, le=10**7), NUMBER] | None = None
    """For `per_frame`: labels per second. Null means one for each position of `inputs`."""

    @property
    def depth(self) -> int:
        """How many classes a one-hot or multi-hot row has."""
        return len(self.vocabulary) or self.num_classes or 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        counts = Counter(unicodedata.normalize("NFC", token) for token in self.vocabulary)
        if twice := [token for token, count in counts.items() if count > 1]:
            raise ValueError(f"labels.vocabulary has {twice[0]!r} twice; remove one")
        for key, token in (("unknown", self.unknown), ("blank", self.blank)):
            if token is not None and token not in self.vocabulary:
                raise ValueError(f"labels.{key} is {token!r}; add it to labels.vocabulary")
        if self.blank is not None and self.blank == self.unknown:
            raise ValueError("labels.blank and labels.unknown must be different entries")
        if self.vocabulary and self.kind in ("auto", "score"):
            raise ValueError(
                'with a labels.vocabulary, set labels.kind to "class", "multi_hot", "characters" '
                'or "words"'
            )
        self._check_shape()
        return self

    def _check_shape(self) -> None:
        if (self.one_hot or self.kind == "multi_hot") and not self.depth:
            key = "labels.one_hot" if self.one_hot else 'labels.kind "multi_hot"'
            raise ValueError(f"{key} needs labels.vocabulary or labels.num_classes")
        if self.one_hot and (values := self.depth * (self.width or 1)) > MAX_ONE_HOT_VALUES:
            raise ValueError(
                f"labels.one_hot with labels.width would make {values:,} values for each clip, and "
                f"the limit for a batch is {MAX_ONE_HOT_VALUES:,}; unset one of them"
            )
        if self.frame_rate and not self.per_frame:
            raise ValueError("labels.frame_rate needs labels.per_frame; set that to true")
        if self.per_frame and self.kind not in ("auto", "class"):
            raise ValueError(
                'labels.per_frame needs labels.kind "auto" for numbers or "class" for names'
            )
        if self.per_frame and self.width:
            raise ValueError("with labels.per_frame the padding sets the width; unset labels.width")


class Ctc(Section):
    """The model's output length: (input length − receptive_field) // subsampling + 1."""

    drop: bool = False
    """Drop clips with fewer output frames than tokens plus repeats: their CTC loss is infinite."""
    subsampling: Count = 1
    """Input frames per output frame. For waveforms it counts samples: hop × subsampling."""
    receptive_field: Count | None = None
    """Input frames (or samples) that the first output frame needs. Null means `subsampling`."""
