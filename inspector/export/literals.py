"""Values as source text. Whatever a user wrote stays data in the generated file."""

import math
from collections.abc import Mapping
from typing import Any

_WIDTH, _SHORT_LIST = 100, 70  # characters


def python(value: Any) -> str:
    """A Python literal for text, numbers, None, and lists and dicts of them."""
    if isinstance(value, str):
        text = repr(value)
        return text if '"' in value or "'" in value else f'"{text[1:-1]}"'
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{python(k)}: {python(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(python, value)) + "]"
    is_named = isinstance(value, float) and not math.isfinite(value)
    return f'float("{value}")' if is_named else repr(value)


def python_block(value: Any, indent: str = "") -> str:
    """Like `python`, with a line for each key, and long lists filled into lines."""
    inner = indent + "    "
    if isinstance(value, Mapping):
        lines = [f"{python(key)}: {python_block(each, inner)}," for key, each in value.items()]
        return "{\n" + "".join(f"{inner}{line}\n" for line in lines) + indent + "}"
    if not isinstance(value, list) or len(python(value)) <= _SHORT_LIST:
        return python(value)
    lines = [""]
    for item in map(python, value):
        if lines[-1] and len(inner + lines[-1] + item) >= _WIDTH:
            lines.append("")
        lines[-1] += f"{item}, "
    return "[\n" + "".join(f"{inner}{line.rstrip()}\n" for line in lines) + indent + "]"


def keywords(values: Mapping[str, Any]) -> list[str]:
    """`name=value` for each argument of a call."""
    return [f"{name}={python(value)}" for name, value in values.items()]
