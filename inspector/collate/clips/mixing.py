"""Several sources as one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..errors import CollateError
from .column import Column
from .table import Clips


@dataclass(frozen=True, eq=False)
class Mix:
    members: Mapping[str, Any]
    weights: Mapping[str, float] | None

    def __len__(self) -> int:
        return sum(map(len, self.members.values()))

    def join_tables(self, tables: list[Clips]) -> Clips:
        """Its table, from those of its members."""
        names = list(self.members)
        named = [table.prefixed(f"{name}:") for name, table in zip(names, tables, strict=True)]
        clips = join(named)
        source = Column.coded(names, np.repeat(np.arange(len(names)), list(map(len, tables))))
        return replace(
            clips, columns={**clips.columns, "member": source}, member_weights=self.weights
        )


def mix(members: Mapping[str, Any], weights: Mapping[str, float] | None = None) -> Mix:
    """Corpora or map-style Datasets as one source, in which a clip's id is `"name:ID"`.

    With `weights`, each member gets that share of the clips of a training epoch, which still has as
    many clips as are kept. Without them, and in evaluation, every clip comes once.

    >>> from inspector import CollateConfig, make_dataloader
    >>> clip = {"audio": np.zeros(800), "sample_rate": 8000}
    >>> both = mix({"a": [clip] * 3, "b": [clip]}, weights={"a": 1, "b": 1})
    >>> sorted(id_[0] for id_ in next(iter(make_dataloader(both, CollateConfig())))["ids"])
    ['a', 'a', 'b', 'b']

    Raises:
        CollateError: A name or a weight is unusable, or a member is a stream.
    """
    if not isinstance(members, Mapping) or not members:
        raise CollateError('mix takes its members by name, as in mix({"a": one, "b": other}).')
    for name, member in members.items():
        if not isinstance(name, str) or not name or ":" in name:
            raise CollateError(f"The member {name!r} needs a name that is text, with no colon.")
        if not hasattr(member, "__len__"):
            raise CollateError(
                f"The member {name!r} is a {type(member).__name__}, whose clips can't be counted. "
                "Give a corpus or a map-style Dataset."
            )
    if weights is None:
        return Mix(dict(members), None)
    values = weights.values() if isinstance(weights, Mapping) else [None]
    are_numbers = all(isinstance(w, Real) and math.isfinite(w) and not w < 0 for w in values)
    if not (are_numbers and weights.keys() == members.keys() and any(values)):
        raise CollateError(
            f"The weights are {weights!r}. Give a number from 0 up for each of "
            f"{', '.join(map(repr, members))}, by name, and not 0 for all."
        )
    return Mix(dict(members), {name: float(weight) for name, weight in weights.items()})


def join(tables: list[Clips]) -> Clips:
    """The tables end to end. Raises `CollateError`, naming two that can't share a batch."""
    if any(table.member_weights for table in tables):
        raise CollateError("A mix with weights can't be part of another. Name all members in one.")
    first = tables[0]
    for other in tables[1:]:
        if _contents(other) != _contents(first):
            raise CollateError(
                f"The {_contents(first)} of {first.origins[0].title} can't share a batch with the "
                f"{_contents(other)} of {other.origins[0].title}. Give each a loader of its own."
            )
    return Clips.concat(tables)


def _contents(clips: Clips) -> str:
    signals = "series" if clips.is_series else "audio"
    return f"{signals} with no rate" if clips.in_steps else signals
