"""Which of a series' columns are its channels, and what the others are."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ...problems import Unreadable

ROLES = ("label", "speaker", "split")

_WORD = re.compile(r"[^\W\d_]+|\d+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Each pattern is matched against a name's words, in lower case and joined by spaces.
_KINDS = {
    "label": r"(?:label|class|activity|gesture|action|category|target)s?"
    r"(?: (?:id|name|label|code))?",
    "speaker": r"(?:speaker|subject|participant|person|user)(?: (?:id|name))?",
    "split": r"split|subset|partition",
    "index": r"|unnamed \d+|index|idx|row id",
    "id": r".*\bid|id .*|session|trial|recording|sequence|file",
    "time": r".*\b(?:time|timestamps?|date|datetime|epoch|elapsed)\b.*|(?:t|ts)(?: \w+)?"
    r"|(?:step|frame|sample|tick|row|count|counter|n)s?(?: (?:no|nr|num|number|index|idx|count))?"
    r"|(?:milli|micro|nano)?sec(?:ond)?s?|millis|micros|[mnu]s",
}
_RISING_SHARE = 0.9  # lets a clock wrap or jitter now and then


class Choice(NamedTuple):
    """What the user asked for: `channels` by name or number, their `width`, and columns' roles."""

    channels: tuple[str | int, ...] | None = None
    width: int | None = None
    roles: tuple[tuple[str, str], ...] = ()
    encoding: str | None = None


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name as it is compared: its words, without case or punctuation."""
    return " ".join(_WORD.findall(_CAMEL.sub(" ", name).casefold()))


def choose(
    names: Sequence[str],
    width: int,
    numeric: Sequence[int],
    choice: Choice,
    first_values: Callable[[int], list[float]],
) -> tuple[tuple[int, ...], dict[int, str]]:
    """The places of the channels, and the kind of each other column.

    A kind is one of `ROLES`, "time", "index", "id" or "other". Raises `Unreadable`.
    """
    kinds = dict(enumerate(map(kind_of, names)))
    if len(numeric) == width and not (any(kinds.values()) or choice.channels or choice.roles):
        return tuple(numeric), {}
    for place in numeric:
        if kinds.get(place) == "time" and not _rises(first_values(place), names[place]):
            kinds[place] = None  # Such as T for a temperature.
    for role, name in choice.roles:
        if (found := _place(name, names, width)) is not None or not name:
            kinds = {place: "other" if kind == role else kind for place, kind in kinds.items()}
        if found is not None:
            kinds[found] = role
    kept = [place for place in numeric if not kinds.get(place)]
    if choice.channels:
        kept = [_chosen(name, names, width, numeric) for name in choice.channels]
    elif choice.width == len(numeric) != len(kept) and not choice.roles:
        kept = list(numeric)
    elif not kept:
        kept = [p for p in numeric if kinds.get(p) not in ("time", "index", "id")] or list(numeric)
    if len(kept) == width and not choice.channels:
        return tuple(kept), {}
    return tuple(kept), {p: kinds.get(p) or "other" for p in sorted({*range(width)} - {*kept})}


def rises(values: Sequence[float]) -> bool:
    """Whether values go up as a clock's or a counter's do."""
    steps = [later - earlier for earlier, later in pairwise(values)]
    return sum(step > 0 for step in steps) >= _RISING_SHARE * len(steps)


def _rises(values: Sequence[float], name: str) -> bool:
    """A column that is plainly named as time may also stand still, since clocks are coarse."""
    values = [value for value in values if math.isfinite(value)]  # or miss a reading
    if re.search(r"time|date|epoch|elapsed|sec", plain(name)):
        steps = [later >= earlier for earlier, later in pairwise(values)]
        return sum(steps) >= _RISING_SHARE * len(steps) or rises(values[::-1])  # newest first
    return rises(values)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> str | None:
    """What a column of this name holds, if it is not a channel."""
    words = plain(name[:200]) or name
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, words)), None)


def _place(name: str | int, names: Sequence[str], width: int) -> int | None:
    """The column of this name, or of this number from 1."""
    if isinstance(name, str) and name:
        if name.strip() in names:
            return names.index(name.strip())
        if found := [place for place, own in enumerate(names) if plain(own) == plain(name) != ""]:
            return found[0]
    number = str(name).lower().removeprefix("column").strip(" _")
    return int(number) - 1 if number.isdecimal() and 0 < int(number[:9]) <= width else None


def _chosen(name: str | int, names: Sequence[str], width: int, numeric: Sequence[int]) -> int:
    place = _place(name, names, width)
    if place is None or place not in numeric:
        own = ", ".join(names[p] if names else str(p + 1) for p in numeric[:40])
        text = f"It has no column of numbers called {name}. Those that it has are: {own}."
        raise Unreadable("lacks_channel", text)
    return place
