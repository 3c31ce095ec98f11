"""Find the signal, rate and label in an item of somebody else's Dataset."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from ..config import CollateConfig
from ..config.base import Place
from ..errors import CollateError
from ..labels import label_kind
from .values import is_array, is_bulky, is_record, is_signal, is_twin

_SIGNAL_KEYS = (
    *("audio", "waveform", "wav", "wave", "signal", "speech", "array", "samples"),
    *("inputs", "input", "input_values", "input_features", "features", "x", "noisy", "mixture"),
)
_RATE_KEYS = ("sample_rate", "sampling_rate", "samplerate", "sr", "rate", "fs")
_LABEL_KEYS = ("labels", "label", "class", "target", "y", "tokens", "token_ids", "input_ids", "cls")
_TEXT_KEYS = ("text", "sentence", "transcript", "transcription", "normalized_text", "txt")
_FEATURE_KEY = re.compile(
    r"feat|fbank|mfcc|(?<![a-z])(log)?mel(s|spec.*)?(?![a-z])|spectrogram|embed"
)
_ALIGNED_KEYS = ("clean", "target")
_AUDIO_RATES = frozenset(
    (4000, 8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000, 192000)
)
_PLAIN = (str, int, float)
_LOWEST_DOUBTFUL_RATE = 1000  # smaller integers in a tuple are taken for class ids


@dataclass(slots=True)
class Fields:
    """The parts of an item, as they were found."""

    signal: Any
    rate: Any = None
    label: Any = None
    text: str | None = None
    id: Any = None
    aligned: dict[str, Any] = field(default_factory=dict)
    extras: dict[str, Any] = field(default_factory=dict)
    named_features: bool = False
    """Whether the signal's key says that it is features, as `input_features` does."""
    unused: list[Place] = field(default_factory=list)
    """Where the item has data that is none of the above."""


def find_fields(item: Any, config: CollateConfig) -> Fields:
    """Take an item apart. Raises `CollateError`, naming the key to set, where it is ambiguous."""
    items = config.items
    if item is None:
        raise CollateError(
            "The item is None, as a Dataset may give for a file that it can't read. Leave such "
            "items out of the Dataset."
        )
    if hasattr(item, "_asdict") and any(name in _SIGNAL_KEYS for name in item._asdict()):
        found = _from_mapping({**dict(enumerate(item)), **item._asdict()}, config)
    elif isinstance(item, dict) or (type(item) is not tuple and isinstance(item, Mapping)):
        found = _from_mapping(item, config)
    elif is_record(item):
        found = _from_record(item, config)
    else:
        return Fields(item)
    if items.rate is not None:
        found.rate = _at(item, items.rate, "rate")
    if items.label is not None:
        found.label = _at(item, items.label, "label")
        if isinstance(found.label, str) and label_kind(config.labels.kind).is_tokens:
            found.label, found.text = None, found.label
    if items.id is not None:
        found.id = _at(item, items.id, "id")
    if items.aligned is not None:
        found.aligned = {
            _batch_key(place, "target" if len(items.aligned) == 1 else None): _at(
                item, place, "aligned"
            )
            for place in items.aligned
        }
    for place in items.passthrough:
        found.extras[_batch_key(place)] = _at(item, place, "passthrough")
    found.unused += _unused(item, found, config)
    return found


def _unused(item: Any, found: Fields, config: CollateConfig) -> list[Place]:
    """The places of arrays for which no use was found. Masks are ignored: the batch has its own."""
    named = item._asdict() if hasattr(item, "_asdict") else item
    places = enumerate(item) if isinstance(named, (tuple, list)) else named.items()
    unused = []
    for position, (place, value) in enumerate(places):
        if value is found.signal or value is found.label or isinstance(value, _PLAIN):
            continue
        used = {
            *map(id, (found.signal, found.label, *found.aligned.values(), *found.extras.values()))
        }
        if id(value) in used:
            continue
        parts = value.items() if isinstance(place, int) and _is_details(value) else [(place, value)]
        unused += [
            key
            for key, part in parts
            if id(part) not in used
            and is_bulky(part)
            and {key, position, position - len(item)}.isdisjoint(config.items.ignore)
            and "mask" not in str(key)
            and not (key in _LABEL_KEYS and not label_kind(config.labels.kind).enabled)
            and not (key in _ALIGNED_KEYS and config.items.aligned == ())
        ]
    return unused


def _is_details(value: Any) -> bool:
    """Whether a value is a dict of further fields, as Common Voice's tuples end with."""
    return isinstance(value, Mapping) and not is_signal(value)


def _batch_key(place: Place, default: str | None = None) -> str:
    return place if isinstance(place, str) else default or f"field_{place}"


def _at(item: Any, place: Place, key: str) -> Any:
    """The field at a key or position. A key also reaches into a dict that a tuple holds."""
    holders = [item]
    if isinstance(place, str) and isinstance(item, (tuple, list)):
        holders = [part for part in item if isinstance(part, Mapping)]
        holders += [item._asdict()] if hasattr(item, "_asdict") else []
    for holder in holders:
        try:
            return holder[place]
        except (KeyError, IndexError):
            continue
    has = f"the keys {list(item)}" if isinstance(item, Mapping) else f"{len(item)} fields, from 0"
    raise CollateError(f"items.{key} names {place!r}, but the item has {has}. Correct items.{key}.")


def _first(item: Mapping[Any, Any], keys: Sequence[str]) -> Any:
    for key in keys:
        if (value := item.get(key)) is not None:
            return value
    return None


def _from_mapping(item: Mapping[Any, Any], config: CollateConfig) -> Fields:
    items = config.items
    if items.ignore:
        item = {name: value for name, value in item.items() if name not in items.ignore}
    key = _signal_key(item, config) if items.signal is None else items.signal
    found = Fields(_at(item, key, "signal"), _first(item, _RATE_KEYS))
    found.id = _first(item, ("id", "__key__"))
    found.named_features = bool(_FEATURE_KEY.search(str(key).lower()))
    if items.aligned is None:
        found.aligned = {
            name: item[name]
            for name in _ALIGNED_KEYS
            if name != key
            and name in item
            and name != items.label
            and (is_array(item[name]) if name == "clean" else _is_target(item[name], found, config))
        }
    taken = {key, *found.aligned, *(items.aligned or ())}
    found.label = _first(item, [name for name in _LABEL_KEYS if name not in taken])
    found.text = _text(item)
    if _is_details(details := item.get("json", "")):  # as WebDataset decodes a sample's .json
        found.text = _text(details) if found.text is None else found.text
        found.label = _first(details, _LABEL_KEYS) if found.label is None else found.label
    return found


def _is_target(value: Any, found: Fields, config: CollateConfig) -> bool:
    """Whether a value is taken for an aligned signal, though the config doesn't name it."""
    if isinstance(value, _PLAIN):
        return False
    declared = config.items.aligned is not None or label_kind(config.labels.kind).is_multi_hot
    is_label = config.labels.per_frame and config.items.label is None
    return not (declared or is_label) and is_twin(value, found.signal)


def _text(item: Mapping[Any, Any]) -> str | None:
    for key in _TEXT_KEYS:
        if key in item and isinstance(item[key], str):
            return item[key]
    return None


def _signal_key(item: Mapping[Any, Any], config: CollateConfig) -> Any:
    others = {config.items.label, *(config.items.aligned or ())}
    free = [key for key in item if key not in others and not isinstance(item[key], str | None)]
    keys = [key for key in free if key in _SIGNAL_KEYS] or [
        key for key in free if key not in _LABEL_KEYS and is_signal(item[key])
    ]
    if not keys and (empty := [key for key in _SIGNAL_KEYS if item.get(key, ...) is None]):
        return empty[0]  # reading it says that it is None
    if len(keys) != 1:
        where = f"could be any of {keys}" if keys else f"is not among the keys {list(item)}"
        raise CollateError(f"The item's signal {where}. Set items.signal to its key.")
    return keys[0]


def _from_record(item: Sequence[Any], config: CollateConfig) -> Fields:
    items = config.items
    position = items.signal or 0
    found = Fields(_at(item, position, "signal"))
    named = {position, items.rate, items.label, items.id, *(items.aligned or ())}
    named = {
        p % len(item) if isinstance(p, int) else p
        for p in (*named, *items.passthrough, *items.ignore)
    }
    rest = [value for place, value in enumerate(item) if place not in named]
    if rest and _is_target(rest[0], found, config):
        found.aligned = {"target": rest.pop(0)}
    if rest and items.rate is None and _is_rate(rest[0], len(rest), config):
        found.rate = rest.pop(0)
        if rest and _is_target(rest[0], found, config):
            found.aligned.setdefault("target", rest.pop(0))
    if not rest:
        return found
    if isinstance(rest[0], Mapping):
        found.text, found.label = _text(rest[0]), _first(rest[0], _LABEL_KEYS)
        found.id = rest[0].get("id")
    elif isinstance(rest[0], str) and not label_kind(config.labels.kind).is_class:
        found.text = rest[0]
    else:
        found.label = rest[0]
        # In (audio, video, class) the second signal would take the label's place unnoticed.
        if items.label is None and is_signal(rest[0]) and getattr(rest[0], "ndim", 0) > 1:
            numbers = [value for value in rest[1:] if isinstance(value, Real) or is_array(value)]
            found.unused = [p for p, value in enumerate(item) if any(value is n for n in numbers)]
    return found


def _is_rate(value: Any, fields_left: int, config: CollateConfig) -> bool:
    """Whether the number after the signal is its rate, as in torchaudio, or a class id."""
    items, labels, kind = config.items, config.labels, label_kind(config.labels.kind)
    if type(value) is int and value < _LOWEST_DOUBTFUL_RATE and value != items.sample_rate:
        return False
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if not isinstance(value, Real):
        return False
    number, more = float(value), fields_left > 1
    whole = isinstance(value, Integral) and number >= _LOWEST_DOUBTFUL_RATE
    stated = number == items.sample_rate
    usual = number in _AUDIO_RATES or (whole and (stated or (more and number % 1000 == 0)))
    if not (whole or usual or (stated and more and items.label is None)):
        return False
    if not more and items.label is None and kind.is_class:
        return number >= len(labels.vocabulary) > 0 and usual
    if whole or usual:
        label_elsewhere = (
            more or items.label is not None or kind.column is not None or not kind.enabled
        )
        if usual == label_elsewhere:
            return usual
    raise CollateError(
        f"The item's {value} could be a sample rate or a label. Set items.rate or items.label to "
        "its position in the item, counting from 0."
    )
