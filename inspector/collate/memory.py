"""Answers that are worked out once."""

from collections.abc import Callable
from typing import Any, TypeVar

Answer = TypeVar("Answer")


class Memory(dict[str, tuple[object, Any]]):
    def recall(self, name: str, work: Callable[[], Answer], key: object = None) -> Answer:
        """The last answer of this name if it was for the same `key`, or else that of `work`."""
        if (found := self.get(name)) is None or found[0] != key:
            found = self[name] = key, work()
        return found[1]
