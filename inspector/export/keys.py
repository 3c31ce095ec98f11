"""Which of a config's settings an export leaves out.

An export lists what it supports, and everything else that is not at its default gets a warning. A
key with a choice of words is listed word by word. So neither a new key nor a new choice can be
dropped silently: until someone lists it, it is named.
"""

from collections.abc import Collection, Iterable

from ..collate import CollateConfig

_DEFAULTS = CollateConfig().flat()


def choices(key: str, *words: str) -> list[str]:
    """How the supported words of a key are listed."""
    return [f"{key}={word}" for word in words]


def unsupported_keys(config: CollateConfig, supported: Collection[str]) -> list[str]:
    """The keys that are set to something not in `supported`, in the config's order."""
    return [
        key
        for key, value in config.flat().items()
        if value != _DEFAULTS[key]
        and (f"{key}={value}" if isinstance(_DEFAULTS[key], str) else key) not in supported
    ]


def with_defaults(config: CollateConfig, keys: Iterable[str]) -> CollateConfig:
    """The config with these keys back at their defaults."""
    return config.updated({key: _DEFAULTS[key] for key in keys})
