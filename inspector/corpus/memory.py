"""Answers about a corpus that are worked out once, and kept for as long as the corpus is."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

_Answer = TypeVar("_Answer")
_answers: WeakKeyDictionary[object, dict[str, tuple[Hashable, Any]]] = WeakKeyDictionary()


def recall(corpus: object, name: str, work: Callable[[], _Answer], key: Hashable = None) -> _Answer:
    """The last answer of this name, if it was for the same `key`, or else that of `work`.

    An answer must not refer to its corpus, which would then never be freed.
    """
    known = _answers.setdefault(corpus, {})
    if (found := known.get(name)) is None or found[0] != key:
        found = known[name] = key, work()
    return found[1]
