"""A column of names, texts or labels."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from ..arrays import Bools, Ints
from ..labels.kinds import PLACEHOLDER


class Column:
    """A hashable value for each clip, and None where a clip has none.

    A corpus has a subclass that does the same in bulk, with no Python object for each clip.
    """

    def __init__(self, values: Any) -> None:
        self.values = values

    @staticmethod
    def of(values: Iterable[Any]) -> "Column":
        return Column(np.fromiter(values, object))

    @staticmethod
    def coded(values: Sequence[Any], codes: Ints) -> "Column":
        """From what `distinct` gives."""
        column = Column(np.array([*values, None], object)[codes])
        column.distinct = values, codes
        return column

    @staticmethod
    def empty(count: int) -> "Column":
        column = Column(np.broadcast_to(np.array(None), count))
        column.present = np.broadcast_to(False, count)
        column.distinct = [], np.broadcast_to(np.int64(-1), count)
        return column

    @classmethod
    def concat(cls, columns: Sequence[Self]) -> "Column":
        return cls.of(chain.from_iterable(columns))

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __getitem__(self, clip: int) -> Any:
        return self.values[int(clip)]

    def take(self, clips: Ints) -> Self:
        if isinstance(self.values, range):
            return type(self)(clips + self.values.start)
        return type(self)(self.values[clips])

    def prefixed(self, prefix: str) -> "Column":
        return self.of(f"{prefix}{value}" for value in self)

    @cached_property
    def present(self) -> Bools:
        return np.fromiter((value is not None and value != "" for value in self), bool, len(self))

    @cached_property
    def distinct(self) -> tuple[Sequence[Any], Ints]:
        """The values in the order met, and each clip's place among them; -1 where it has none."""
        places: dict[Any, int] = {}
        codes = (-1 if v is None else places.setdefault(v, len(places)) for v in self)
        numbered = np.fromiter(codes, np.int64, len(self))
        return list(places), numbered

    def map(self, function: Callable[[Any], int]) -> Ints:
        """A number for each clip, worked out once for each distinct value; 0 where it has none."""
        values, codes = self.distinct
        return np.fromiter(chain(map(function, values), [0]), np.int64, len(values) + 1)[codes]

    def is_filled(self) -> Bools:
        """Whether each clip has a value that is more than a placeholder, such as "_" or "N/A"."""
        return self.present & ~self.matches(PLACEHOLDER)

    def matches(self, pattern: str) -> Bools:
        """Whether each value is text in which a regular expression is found."""
        search = re.compile(pattern).search
        return self.map(lambda value: isinstance(value, str) and bool(search(value))) > 0


def as_number(cell: Any) -> float:
    """NaN for a cell that is not a number."""
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan
