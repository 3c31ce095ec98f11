"""Counts and shares in words. Every package may use these, so they stand below `present`."""

from collections.abc import Iterable, Sequence
from itertools import islice


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{ending}"


def percent(share: float) -> str:
    """A share for people: never 0% unless it is zero."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.0%}" if share == 0 or share >= 0.9995 else f"{share:.1%}"


def join_names(names: Iterable[str], most: int = 40, longest: int | None = 60) -> str:
    """Such as "a, b, …". Names are cut to `longest` characters, to keep a message short."""
    first = [name[:longest] for name in islice(names, most + 1)]
    return ", ".join(first[:most]) + ", …" * (len(first) > most)


def join_with_and(names: Sequence[str], most: int = 8) -> str:
    """Such as "a, b and 3 more", for a sentence."""
    shown = [*names[:most], *[f"{len(names) - most:,} more"] * (len(names) > most)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def content_noun(is_series: bool) -> str:
    """What a corpus holds, as in "audio lost"."""
    return "signal" if is_series else "audio"


def step_noun(in_steps: bool) -> str:
    """What a training step is called, which must not be taken for a step of a series."""
    return "batch" if in_steps else "step"
