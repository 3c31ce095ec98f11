"""What a check of groups returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ....wording import join_with_and

_MOST_NAMED = 4  # values in one sentence, and characters of each
_LONGEST_NAME = 40


@dataclass(frozen=True, eq=False)
class Evidence:
    fact: str
    """One sentence with the figures."""
    rows: pl.DataFrame
    """The clips concerned: their `row` in the corpus, their `seconds`, and a `detail`."""


def evidence(fact: str, clips: pl.DataFrame, detail: pl.Expr) -> Evidence:
    return Evidence(fact, clips.select("row", "seconds", detail=detail))


def quoted(values: Sequence[str]) -> str:
    """Such as “a”, “b” and 3 more."""
    names = [f"“{value[:_LONGEST_NAME]}{'…' * (len(value) > _LONGEST_NAME)}”" for value in values]
    return join_with_and(names, _MOST_NAMED)
