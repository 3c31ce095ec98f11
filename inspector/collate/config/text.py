"""Read a config's JSON as people save it, and say plainly what is wrong with it."""

import difflib
import json
import reprlib
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from ..errors import CollateError

MAX_BYTES = 256 << 20  # room for millions of exclusions
# Limits that keep a refusal to seconds. A config has a dozen sections, of at most
# two dozen keys each, and only its exclusions and vocabulary are long.
MAX_ENTRIES = 10_000_000
MAX_KEYS = 1000
MAX_LISTED = 1 << 16  # in any other list
_LONG_LISTS = ("exclude", "vocabulary")
_MAX_COMPLAINTS = 5
_SAME_SECTION = 0.15  # about one letter of a misspelt key


def parse(text: str | bytes, name: str) -> dict[str, Any]:
    """The JSON object in `text`, which may be UTF-8, -16 or -32, with or without a mark."""
    if len(text) > MAX_BYTES:
        raise CollateError(f"{name} is over {MAX_BYTES >> 20} MB, so it is no config.")
    marks: Any = ",[" if isinstance(text, str) else b",["
    if sum(map(text.count, marks)) > MAX_ENTRIES:
        raise CollateError(
            f"{name} has over {MAX_ENTRIES:,} entries, which is the limit. To leave out so many "
            "clips, take them out of the manifest."
        )
    keys = 0

    def without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal keys
        keys += len(pairs) or 1
        _check_key_count(keys, name)
        seen: dict[str, Any] = {}
        for key, value in pairs:
            if key in seen:
                raise CollateError(f"{name} has the key {key[:100]!r} twice. Remove one.")
            seen[key] = value
        return seen

    try:
        source = text.removeprefix("\ufeff") if isinstance(text, str) else text
        data = json.loads(source, object_pairs_hook=without_twins)
    except CollateError:
        raise
    except json.JSONDecodeError as error:
        raise CollateError(
            f"{name} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            "JSON takes straight double quotes, and no comments or trailing commas."
        ) from None
    except UnicodeDecodeError:
        raise CollateError(f"{name} is not Unicode text. Save it as UTF-8 JSON.") from None
    except (RecursionError, ValueError):
        raise CollateError(f"{name} has nesting or numbers far beyond any config's.") from None
    if not isinstance(data, dict):
        raise CollateError(f'{name} must hold one JSON object, such as {{"version": 2}}.')
    return data


def check_size(data: Mapping[str, Any], name: str) -> None:
    """Refuse what would take long to check key by key, or entry by entry."""
    sections = {key: part for key, part in data.items() if isinstance(part, Mapping)}
    _check_key_count(len(data) + sum(map(len, sections.values())), name)
    for section, values in sections.items():
        for key, value in values.items():
            if (
                isinstance(value, list | tuple)
                and len(value) > MAX_LISTED
                and key not in _LONG_LISTS
            ):
                raise CollateError(
                    f"{name}: {f'{section}.{key}'[:100]} has {len(value):,} entries, and the limit "
                    f"is {MAX_LISTED:,}. Check that they belong there."
                )


def _check_key_count(keys: int, name: str) -> None:
    if keys > MAX_KEYS:
        raise CollateError(
            f"{name} has over {MAX_KEYS:,} keys, which is the limit, and far more than a config "
            "has. Check that it is the right file."
        )


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """Pydantic's findings as sentences, with the nearest known key for an unknown one."""
    complaints: dict[str, str] = {}
    for found in error.errors():
        if len(complaints) == _MAX_COMPLAINTS:
            break
        parts = [str(part)[:100] for part in found["loc"]]
        key = ".".join(parts[:2])
        message = found["msg"].removeprefix("Value error, ")
        if found["type"] == "extra_forbidden":
            complaint = _unknown(key, found["input"], model, dotted="." in parts[-1])
        elif found["type"] == "value_error" and len(parts) < 2:
            complaint = f"{message}."
        elif found["type"] == "model_type":
            complaint = f"{key} must be an object of settings, in braces."
        else:
            wanted = message.replace("Input should", "it should").replace("valid tuple", "list")
            verb = "holds" if isinstance(found["loc"][-1], int) else "is"
            key = key.removesuffix(f".{parts[-1]}") if verb == "holds" else key
            complaint = f"{key} {verb} {reprlib.repr(found['input'])}, but {wanted}."
        complaints.setdefault(key, complaint)
    return " ".join(complaints.values())


def _unknown(key: str, value: Any, model: type[BaseModel], *, dotted: bool) -> str:
    nearest = _nearest(key, model)
    if not dotted or "." not in nearest:
        return f"unknown key {key!r}. Did you mean {nearest!r}?"
    section, name = nearest.split(".")
    shown = json.dumps(value) if isinstance(value, str | int | float | None) else "..."
    return (
        f"the key {key!r} has a dot. In a file or a dict, each key stands inside its section: "
        f'write "{section}": {{"{name}": {shown if len(shown) < 40 else "..."}}}.'
    )


def _nearest(key: str, model: type[BaseModel]) -> str:
    known = list(model.model_fields)
    for section, field in model.model_fields.items():
        known += [f"{section}.{name}" for name in getattr(field.annotation, "model_fields", ())]
    section, _, name = key[:100].lower().rpartition(".")

    def likeness(candidate: str) -> float:
        home, _, own = candidate.rpartition(".")
        return difflib.SequenceMatcher(None, name, own).ratio() + _SAME_SECTION * (home == section)

    return max(known, key=likeness)
