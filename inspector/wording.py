"""Counts and shares in words. Every package may use these, so they stand below `present`."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """A share for people: never 0% unless it is none."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.0%}" if share == 0 or share >= 0.9995 else f"{share:.1%}"


def matter(is_series: bool) -> str:
    """What a corpus holds, as in "audio lost"."""
    return "signal" if is_series else "audio"
