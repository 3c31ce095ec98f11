"""The sections that say what happens to a clip's samples, and how long it may be."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .base import MAX_SECONDS, NUMBER, Names, Seconds, Section

SPEECH_RATE = 16_000
"""The usual rate of speech models, which stands in wherever a rate is needed and unknown."""


class Audio(Section):
    """What happens to each signal first."""

    sample_rate: Annotated[int, Field(ge=1, le=10**6), NUMBER] | None = None
    """Resample to this many hertz. Null keeps the stored rate; mixed rates are then an error."""
    channels: Literal["auto", "mono", "first", "keep"] = "auto"
    """`auto` takes the mean for audio, and keeps the channels of series and features."""
    normalize: Literal["none", "peak", "standard"] = "none"
    """Per clip, after cropping: scale the peak to 1, or give each channel mean 0 and variance 1."""
    trim_db: Annotated[float, Field(gt=0, le=200), NUMBER] | None = None
    """Trim the ends that lie this many decibels below the clip's loudest part. Null keeps them."""
    trim_keep_seconds: Annotated[float, Field(ge=0, le=MAX_SECONDS), NUMBER] = 0.1
    """The silence that trimming leaves at each end."""
    channel_names: Annotated[Names, Field(max_length=1 << 16)] = ()
    """The channels of a series, in the model's order. Files with a header are put in that order."""
    allow_nan: bool = False
    """Let NaN and infinite samples reach the model. Otherwise such a clip can't be read."""

    def keeps_channels(self, is_series: bool) -> bool:
        """Whether channels stay apart, as those of series and features do by default."""
        return self.channel_mix(is_series) == "keep"

    def channel_mix(self, is_series: bool) -> str:
        """What `channels` comes to: "mono", "first" or "keep"."""
        return self.channels if self.channels != "auto" else "keep" if is_series else "mono"


class Augment(Section):
    """Random changes to a clip's length, in training only. The budget still holds."""

    speeds: Annotated[
        tuple[Annotated[float, Field(ge=0.5, le=2), NUMBER], ...], Field(max_length=32)
    ] = ()
    """Playback speeds, such as [0.9, 1, 1.1]. One is drawn for each clip and epoch."""


class Length(Section):
    """Which lengths are allowed, and what happens to the others."""

    min_seconds: Annotated[float, Field(ge=0, le=MAX_SECONDS), NUMBER] | None = None
    """Clips shorter than this are too short."""
    max_seconds: Seconds | None = None
    """Clips longer than this are too long."""
    too_short: Literal["drop", "pad"] = "drop"
    """Drop short clips, or keep them and pad every batch to at least the minimum."""
    too_long: Literal[
        "auto", "keep_start", "keep_center", "keep_end", "random_crop", "drop", "windows"
    ] = "auto"
    """`auto` drops a long clip that has a transcript, and keeps the start of any other."""
    overlap_seconds: Annotated[float, Field(ge=0, le=MAX_SECONDS), NUMBER] = 0.0
    """For `windows`: how much of each window the next one repeats."""
    evaluation: Literal["auto", "same", "whole"] = "auto"
    """With `train=False`, `auto` drops no clip and crops no transcribed one; `whole` crops none."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_seconds and self.max_seconds and self.min_seconds > self.max_seconds:
            raise ValueError(
                f"length.min_seconds ({self.min_seconds:g}) is above length.max_seconds "
                f"({self.max_seconds:g}); lower the first or raise the second"
            )
        if self.has_windows and self.overlap_seconds >= (self.max_seconds or 0):
            raise ValueError(
                f"length.overlap_seconds ({self.overlap_seconds:g}) must be below "
                "length.max_seconds, which is the length of a window; lower it"
            )
        return self

    @property
    def has_windows(self) -> bool:
        return self.too_long == "windows" and self.max_seconds is not None
