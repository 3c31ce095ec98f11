"""Every key of the config, folded away at the foot of Tune, and the whole of it as JSON."""

from itertools import cycle

import streamlit as st
from pydantic import Field

from ....collate import CollateConfig, CollateError
from ....present.summary import changed_keys
from ...state.scene import Scene
from ...state.session import Marks
from ...widgets import text
from ...widgets.binding import bound, expander, tabs
from .fields import field, schema


class Editor(Marks):
    draft: tuple[CollateConfig, str, str] | None = Field(default=None, exclude=True)
    """The config that the JSON editor was showing, the text that was refused, and why."""


def show(scene: Scene) -> None:
    if not (box := expander("Every setting", "every_setting", "settings")).open:
        return
    with box:
        sections = schema()
        *others, last = tabs([*sections, "JSON"], "sections")
        for tab, (section, keys) in zip(others, sections.items(), strict=True):
            if tab.open:
                with tab:
                    st.caption(type(getattr(scene.config, section)).__doc__)
                    for column, key in zip(cycle(st.columns(4)), keys):
                        with column:
                            field(scene, f"{section}.{key}")
        if last.open:
            with last:
                _json_editor(scene)


def _json_editor(scene: Scene) -> None:
    """Text that is refused stays in the box, to be mended, until the config changes elsewhere."""
    session, marks = scene.session, scene.session.marks_of(Editor)

    def apply(written: str) -> None:
        marks.draft = None
        try:
            edited = CollateConfig.from_json(written)
            values = edited.flat()
            session.change({key: values[key] for key in changed_keys(session.config, edited)})
        except CollateError as error:
            marks.draft = (session.config, written, text.explain(error))

    if marks.draft and marks.draft[0] != scene.config:
        marks.draft = None
    with st.container():
        if marks.draft:
            text.notice(f"{marks.draft[2]} Your edits are still here, but not applied.", "error")
    st.text_area(
        "The whole config, exclusions included. Ctrl+Enter applies it.",
        height=420,
        **bound(
            session, "config_json", marks.draft[1] if marks.draft else scene.config.to_json(), apply
        ),
    )
