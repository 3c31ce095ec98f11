"""What a list of requirements brings, by the metadata of the packages that are installed here."""

from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def closure(lines):
    """The distributions that installing these requirements brings."""
    found, waiting = set(), [(line, "") for line in lines]
    while waiting:
        line, under = waiting.pop()
        wanted = Requirement(line)
        if wanted.marker and not wanted.marker.evaluate({"extra": under}):
            continue
        name = canonicalize_name(wanted.name)
        for extra in ("", *wanted.extras):
            if (name, extra) not in found:
                found.add((name, extra))
                waiting += [(line, extra) for line in metadata.requires(name) or ()]
    return {name for name, _ in found}
