"""Answers that are worked out once, and kept as long as their owner: a corpus, or the app's tab."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

_Answer = TypeVar("_Answer")
_answers: WeakKeyDictionary[object, dict[str, tuple[object, Any]]] = WeakKeyDictionary()


def recall(owner: object, name: str, work: Callable[[], _Answer], key: object = None) -> _Answer:
    """The last answer of this name, if it was for the same `key`, or else that of `work`.

    Neither the answer nor the key may refer to the owner, which would then never be freed.
    """
    known = _answers.setdefault(owner, {})
    if (found := known.get(name)) is None or found[0] != key:
        found = known[name] = key, work()
    return found[1]


def forget(owner: object) -> None:
    _answers.pop(owner, None)
