"""A widget for any key of the config, chosen from the config's schema."""

import json
from functools import cache, partial
from typing import Any

import streamlit as st

from ....collate import CollateConfig, CollateError
from ....collate.notices import Fix, NoticeError
from ....plan import label_changes
from ....wording import counted
from ...state.scene import Scene
from ...widgets.binding import as_selectbox, bound, optional_number

_LARGEST_IN_BROWSER = 2**53 - 1  # JavaScript's largest exact integer
_CAPS = ("batching.batch_size", "batching.batch_seconds")
_WORDS = {
    "keep_start": "Keep the start",
    "keep_center": "Keep the middle",
    "keep_end": "Keep the end",
    "random_crop": "Crop at random",
    "log_mel": "Log-mel",
    "mfcc": "MFCC",
    "max_length": "Maximum",
    "bucket": "Bucket edge",
    "packed": "Packed in a row",
    "windows": "Cut into windows",
    "kaldi_fbank": "Kaldi filter bank",
    "multi_hot": "Several classes",
    "score": "Score to regress on",
    "same": "Limit as in training",
    "whole": "Keep every clip whole",
}


@cache
def schema() -> dict[str, dict[str, dict[str, Any]]]:
    """Section -> key -> its JSON schema."""
    return {
        name: field.annotation.model_json_schema()["properties"]
        for name, field in CollateConfig.model_fields.items()
        if field.annotation is not None and hasattr(field.annotation, "model_json_schema")
    }


def field(
    scene: Scene, path: str, label: str | None = None, *, empty: str = "none", step: Any = None
) -> None:
    """The widget for `path`, such as "length.max_seconds". With no label, it is the key itself.

    It has no range of its own: the config checks the value, and says what is wrong.
    """
    section, name = path.split(".")
    entry = schema()[section][name]
    value = getattr(getattr(scene.config, section), name)
    forms = entry.get("anyOf", [entry])
    types = {form.get("type") for form in forms}
    key = f"{'set' if label else 'all'}_{section}_{name}"
    shown: dict[str, Any] = {"label": label or f"`{name}`"}
    shown["help"] = f"{entry.get('description', '')}\n\n`{path}`"

    session, write = scene.session, partial(_set, scene, path)
    numbers = types - {"null"}

    if "enum" in entry:
        tied = as_selectbox(entry["enum"], bound(session, key, value, write))
        st.selectbox(format_func=_option_label if label else str, **shown, **tied)
    elif types == {"boolean"}:
        st.toggle(**shown, **bound(session, key, value, write))
    elif types == {"number"}:
        tied = bound(session, key, float(value), write)
        st.number_input(step=float(step or 1), format="%g", **shown, **tied)
    elif types == {"integer"} and abs(value) <= _LARGEST_IN_BROWSER:
        st.number_input(step=step or 1, **shown, **bound(session, key, value, write))
    elif numbers in ({"number"}, {"integer"}):
        tied = optional_number(session, key, value, write, whole=numbers == {"integer"})
        st.text_input(placeholder=empty, **shown, **tied)
    else:
        written = "" if value in (None, ()) else json.dumps(value, ensure_ascii=False)
        tied = bound(session, key, written, lambda new: write(_parse(new, path, types)))
        hint = "a list, with commas" if "array" in types and empty == "none" else empty
        st.text_input(placeholder=hint, **shown, **tied)


def _option_label(option: str) -> str:
    return _WORDS.get(option, option.replace("_", " ").capitalize())


def _parse(written: str, path: str, types: set[str]) -> Any:
    """JSON, where a list may lack its brackets and plain words their quotes."""
    written = bare = written.strip()
    if not written:
        return None if "null" in types else []
    if "array" in types and not written.startswith("[") and written != "null":
        written = f"[{written}]"
    try:
        return json.loads(written)
    except (ValueError, RecursionError):
        if "string" in types:
            return bare
        if "array" in types and not set(bare) & set("[]\"'"):
            return [word.strip() for word in bare.split(",")]
        raise CollateError(f'{path} is written as JSON, such as [1, 2.5] or ["a", "b"].') from None


def _set(scene: Scene, path: str, value: Any) -> None:
    """Write one key, along with what it can't be valid without."""
    session = scene.session
    if path == "labels.kind":
        session.change(label_changes(scene.corpus.whole(), value))
    elif path == "audio.sample_rate" and value and scene.units.in_steps:
        fix = Fix("Give their rate first", "series_rate")
        raise NoticeError("These series have no rate to resample from.", fix)
    else:
        session.change({path: value})
        size = session.config.batching.batch_size
        if path in _CAPS and value is None and session.asked.max_shapes:
            session.say(
                "note", "Most shapes fills in the caps that it needs. Empty it to do without."
            )
        elif path in _CAPS and value is None and size and not session.config.batching.batch_seconds:
            session.say(
                "note",
                f"A batch needs a cap, so with no budget it holds {counted(size, 'clip')}. "
                "For batches of any number of clips, set a budget and then empty Most clips.",
            )
