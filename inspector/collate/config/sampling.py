"""The section that says how often each clip is drawn."""

from typing import Annotated

from pydantic import Field

from .base import NUMBER, Section

ColumnName = Annotated[str, Field(min_length=1, max_length=1000)]


class Sampling(Section):
    """How often each clip comes in training. An epoch still has as many clips as are kept."""

    balance: ColumnName | None = None
    """A column, such as `label` or `speaker`, whose values get equal shares of an epoch."""
    strength: Annotated[float, Field(ge=0, le=1), NUMBER] = 1.0
    """For `balance`: shares go as count^(1 − strength), so 0 is the corpus as it is."""
    weights: ColumnName | None = None
    """A column of numbers: each clip's relative chance."""
