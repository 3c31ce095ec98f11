"""The sections that say which clips share a batch, and how its rows are padded."""

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .base import NUMBER, Count, Seconds, Section

if TYPE_CHECKING:
    from . import CollateConfig

DEFAULT_BATCH_SIZE = 32  # Keras's default, and the commonest in recipes


class Padding(Section):
    """How the rows of a batch are brought to one length."""

    to: Literal["longest", "max_length", "bucket", "packed"] = "longest"
    """Pad to the longest clip, `length.max_seconds` or the next bucket edge, or pack one row."""
    side: Literal["right", "left", "both"] = "right"
    """Where the padding goes. With `both`, an odd position goes on the right."""
    mode: Literal["auto", "constant", "silence", "repeat", "reflect", "edge"] = "auto"
    """What fills the padding. `auto` is `silence` for log features that are not standardised."""
    value: Annotated[float, Field(ge=-3e38, le=3e38), NUMBER] = 0.0
    """The value for `constant`. With `auto`, one other than 0 is used too."""
    multiple_of: Annotated[int, Field(ge=1, le=10**7), NUMBER] = 1
    """Round the padded length up to a multiple of this many samples, or frames for features."""
    gap: Annotated[int, Field(ge=0, le=10**6), NUMBER] = 0
    """For `packed`: positions of padding between clips, so that a convolution can't bridge them."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.to == "packed" and self.mode not in ("auto", "constant", "silence"):
            raise ValueError(
                f'padding.mode "{self.mode}" extends a clip, and "packed" leaves no room for that; '
                'use "constant" or "silence"'
            )
        return self


class Batching(Section):
    """Which clips share a batch."""

    strategy: Literal["random", "sorted", "buckets", "pools"] = "random"
    """Batch at random, in order of length, within ranges of length, or within sorted pools."""
    batch_size: Count | None = None
    """The most clips in a batch. With neither this nor `batch_seconds`, it is 32."""
    batch_seconds: Seconds | None = None
    """The most rows × padded seconds in a batch. It is never exceeded."""
    quadratic_seconds: Seconds | None = None
    """For attention: a row of T seconds takes T + T² ÷ this of `batch_seconds`. Null counts T."""
    parts: Annotated[int, Field(ge=1, le=128), NUMBER] = 1
    """Sort each batch, and yield it as this many consecutive parts, for gradient accumulation."""
    pool_size: Count = 1000
    """For `pools`: clips sorted together. Larger pools pad less and repeat batch-mates more."""
    step_cost: Annotated[float, Field(ge=0, le=10**6), NUMBER] = 0.5
    """For `pools`: what one more step costs, in budgets. Lower pads less, in more steps."""
    num_buckets: Annotated[int, Field(ge=1, le=1000), NUMBER] = 10
    """For buckets without `edges`: how many to fit to the lengths."""
    edges: Annotated[tuple[Seconds, ...], Field(max_length=1000)] | None = None
    """Each bucket's upper end in seconds, inclusive. Longer clips share one more bucket."""
    drop_last: bool = False
    """In training, leave out a few random clips so that every batch is full."""
    seed: Annotated[int, Field(ge=0, lt=2**64), NUMBER] = 0
    """With the epoch, fixes the order of batches, random crops, speeds and windows."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out_size(cls, data: Any) -> Any:
        if isinstance(data, dict) and all(
            data.get(cap) is None for cap in ("batch_size", "batch_seconds")
        ):
            return {**data, "batch_size": DEFAULT_BATCH_SIZE}
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.edges and any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError("batching.edges must rise, with no value twice")
        if self.batch_size is not None and self.parts > self.batch_size:
            raise ValueError(
                f"batching.parts ({self.parts}) is above batching.batch_size ({self.batch_size}), "
                "which counts the whole step; lower the first or raise the second"
            )
        return self


def check_across_sections(config: "CollateConfig") -> None:
    """Raise `ValueError` where a key needs one from another section."""
    to, batching = config.padding.to, config.batching
    if to == "max_length" and config.length.max_seconds is None:
        raise ValueError('padding.to "max_length" needs length.max_seconds; set one')
    if to == "packed" and batching.parts > 1:
        raise ValueError(
            'batching.parts and padding.to "packed" are two ways to drop the same padding; '
            "choose one"
        )
    has_fixed_lengths = to == "max_length" or (to == "bucket" and batching.strategy == "buckets")
    if batching.drop_last and batching.batch_seconds and not has_fixed_lengths:
        raise ValueError(
            "batching.drop_last gives every batch of one length the same rows, and under "
            'batch_seconds that needs padding.to "max_length", or "bucket" with the strategy '
            '"buckets"; set that, or unset one of them'
        )
