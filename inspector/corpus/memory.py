"""Answers that are worked out once, and kept as long as their owner: a corpus, or the app's tab."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from ..collate.memory import Answer, Memory

_answers: WeakKeyDictionary[object, Memory] = WeakKeyDictionary()


def recall(owner: object, name: str, work: Callable[[], Answer], key: object = None) -> Answer:
    """The last answer of this name, if it was for the same `key`, or else that of `work`.

    Neither the answer nor the key may refer to the owner, which would then never be freed.
    """
    return _answers.setdefault(owner, Memory()).recall(name, work, key)


def forget(owner: object) -> None:
    _answers.pop(owner, None)
