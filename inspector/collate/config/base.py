"""What all sections share. Each key's description is also its help text and its schema entry."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, FailFast, Field, StrictInt

MAX_SECONDS = 1e9  # series count a step as a second, so this is far above any audio


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed here, not true or false")
    return value


NUMBER = BeforeValidator(_no_truth_value)
Whole = Annotated[int, Field(ge=-(2**63), lt=2**63), NUMBER]
Positive = Annotated[float, Field(gt=0), NUMBER]
Count = Annotated[int, Field(ge=1, le=10**9), NUMBER]
Size = Annotated[int, Field(ge=1, le=1 << 16), NUMBER]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS), NUMBER]
Names = Annotated[tuple[str, ...], FailFast()]
"""A list that may be long, so checking stops at its first bad entry."""
Place = StrictInt | str
"""Where something is in an item: a key of a dict, or a position in a tuple."""


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
