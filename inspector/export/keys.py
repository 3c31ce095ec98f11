"""Which of a config's settings an export leaves out.

An export lists what it supports, and everything else that is not at its default gets a warning. A
key with a choice of words is listed word by word. So neither a new key nor a new choice can be
dropped silently: until someone lists it, it is named.
"""

from collections.abc import Collection, Iterable

from ..collate import CollateConfig
from ..collate.batching.selection import Selection

# What other toolkits do untold is what format 1 did, so `spelled_out` configs are held to it.
_DEFAULTS = CollateConfig(version=1).flat()
_OF_READING = ("audio.allow_nan", "audio.channel_names")  # checks on the files, and no settings


def spelled_out(selection: Selection, config: CollateConfig) -> CollateConfig:
    """The config with each `auto` of its lengths and padding as it comes out for these clips."""
    length, changes = config.length, {"padding.mode": config.padding_mode}
    drops_long = bool(length.max_seconds) and length.too_long == "drop"
    if length.too_long == "auto":
        drops_long = bool(length.max_seconds) and bool(selection.is_transcribed.any())
        changes["length.too_long"] = "drop" if drops_long else "keep_start"
    if length.evaluation == "auto":
        may_drop = drops_long or length.min_seconds or config.ctc.drop
        changes["length.evaluation"] = "whole" if may_drop else "same"
    return config.updated(changes)


def choices(key: str, *words: str) -> list[str]:
    """How the supported words of a key are listed."""
    return [f"{key}={word}" for word in words]


def unsupported_keys(config: CollateConfig, supported: Collection[str]) -> list[str]:
    """The keys that are set to something not in `supported`, in the config's order."""
    return [
        key
        for key, value in config.flat().items()
        if value != _DEFAULTS[key]
        and key not in _OF_READING
        and (f"{key}={value}" if isinstance(_DEFAULTS[key], str) else key) not in supported
    ]


def with_defaults(config: CollateConfig, keys: Iterable[str]) -> CollateConfig:
    """The config with these keys back at their defaults."""
    return config.updated({key: _DEFAULTS[key] for key in keys})
