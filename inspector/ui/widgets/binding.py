"""Widgets that show a value kept elsewhere, and write it back when the user changes it."""

import math
import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import streamlit as st

from ...collate import CollateError
from ..state.session import Marks, Session
from . import text

Keywords = dict[str, Any]


class Layout(Marks):
    """Which expanders are open, and which tab of each set, by key."""

    open: dict[str, bool | str] = {}  # noqa: RUF012 (pydantic copies it)


def action(session: Session, work: Callable[..., object], *args: Any) -> Callable[[], None]:
    """A callback that turns an error into a message. A change of settings clears earlier ones."""

    def run() -> None:
        before = session.situation
        try:
            work(*args)
        except Exception as error:
            session.say("error", text.explain(error))
        if session.situation != before:
            session.messages.dismiss()

    return run


def bound(
    session: Session, name: str, value: Any, write: Callable[[Any], object], form: object = None
) -> Keywords:
    """Keywords for a widget that shows `value`. If `write` refuses, it springs back.

    When the value changes elsewhere, the widget is replaced by one with a new key. Setting its
    state instead would let a browser that lags send the old value back, as if the user had. It is
    also replaced when `form` changes, which stands for whatever its labels depend on: a browser
    reports a choice by its label, and an old label would be taken for a value.
    """
    shown = st.session_state.setdefault("shown", {})
    # After a restart, the browser still reports the last server's widgets, under their numbers.
    turn, last, last_form = shown.get(name) or (secrets.randbits(32), value, form)
    if st.session_state.get(f"{name}~{turn}", last) != value or last_form != form:
        turn += 1
    shown[name] = (turn, value, form)
    key = f"{name}~{turn}"

    def changed() -> None:
        new = st.session_state[key]
        # A browser that lags still reports the widgets that were replaced, or have left the page.
        if shown[name][0] != turn or new == shown[name][1]:
            return
        shown[name] = (turn, new, form)
        was_refused, st.session_state.refused = st.session_state.get("refused") == name, name
        write(new)
        st.session_state.refused = None
        if was_refused:
            session.messages.dismiss()

    return {"key": key, "value": value, "on_change": action(session, changed)}


def remembered(session: Session, marks: Marks, field: str) -> Keywords:
    """Keywords for a widget whose value is a field of some marks."""
    return bound(session, field, getattr(marks, field), lambda new: setattr(marks, field, new))


def on_chart_click(session: Session, name: str, handle: Callable[[Any], object]) -> Keywords:
    """Keywords for a chart whose every click goes to `handle`, as the chart's selection.

    A chart reports only a change of selection, so each click replaces it by one that has none.
    """
    clicks = st.session_state.setdefault("clicks", {})
    key = f"{name}~{clicks.setdefault(name, secrets.randbits(32))}"

    def clicked() -> None:
        clicks[name] += 1
        handle(st.session_state[key].selection)

    return {"key": key, "on_select": action(session, clicked)}


def as_selectbox(options: Iterable[Any], keywords: Keywords) -> Keywords:
    """The keywords of `bound` or `remembered`, for a selectbox."""
    choices, value = list(options), keywords.pop("value")
    return keywords | {"options": choices, "index": None if value is None else choices.index(value)}


def as_pills(options: Iterable[Any], keywords: Keywords) -> Keywords:
    """The same, for pills or a segmented control."""
    value = keywords.pop("value")
    return keywords | {"options": list(options), "default": value}


def optional_number(
    session: Session, name: str, value: float | None, write: Callable[[Any], object], whole: bool
) -> Keywords:
    """As `bound`, for a text box that holds a number or nothing: a number box can't be emptied."""
    written = "" if value is None else str(value).removesuffix(".0")
    return bound(session, name, written, lambda typed: write(parse_number(typed, whole)))


def parse_number(typed: str, whole: bool) -> float | None:
    with suppress(ValueError):
        number = None if not typed.strip() else int(typed) if whole else float(typed)
        if whole or number is None or math.isfinite(number):
            return number
    wanted = "a whole number, such as 16" if whole else "a number, such as 2.5"
    raise CollateError(f"“{typed.strip()}” is not {wanted}. Type one, or leave it empty.")


def expander(label: str, key: str, icon: str | None = None) -> Any:
    """An expander that stays as it was left. Its `.open` says whether to draw its contents."""
    _restore_state(key, False)
    return st.expander(label, key=key, on_change="rerun", icon=icon and f":material/{icon}:")


def tabs(titles: list[str], key: str, first: str | None = None) -> Any:
    """Tabs that stay as they were left. Each one's `.open` says whether to draw its contents."""
    _restore_state(key, first or titles[0], titles)
    return st.tabs(titles, key=key, on_change="rerun")


def _restore_state(key: str, usual: bool | str, among: Iterable[object] = (False, True)) -> None:
    """Streamlit forgets a container's state in any run that doesn't draw it."""
    left = st.session_state.session.marks_of(Layout).open
    if key not in st.session_state:
        st.session_state[key] = left[key] if left.get(key) in among else usual
    left[key] = st.session_state[key]


def uploader(session: Session, label: str, name: str, load: Callable[[Session, Any], None]) -> None:
    """A file uploader that hands each new file to `load`."""
    # A new key empties the uploader, so that the same file can be loaded twice.
    key = f"{name}_{st.session_state.get('uploads', 0)}"

    def take() -> None:
        if (file := st.session_state[key]) is not None:
            st.session_state.uploads = st.session_state.get("uploads", 0) + 1
            load(session, file)

    st.file_uploader(label, key=key, on_change=action(session, take))
