"""The report on the user's model: loading it, and its verdict. The app never runs the model."""

import streamlit as st

from ...plan.model import ModelReport
from ...plan.model.advice import cautions
from ...plan.model.words import as_html, parts_of
from ..state.scene import Scene
from ..state.session import Session
from . import text
from .binding import action


def show(scene: Scene, invitation: str) -> None:
    """The verdict with its culprits, or the `invitation` if no report is loaded."""
    session, report = scene.session, scene.model
    with st.container(border=True, gap="xsmall", key="model"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            if report is None:
                text.section("Your model", invitation)
            else:
                text.section(f"Your model: {report.model}", f"Checked on {report.device}.")
                st.button(
                    "Remove", type="tertiary", on_click=action(session, session.use_model, None)
                )
            with st.popover("Load a report", icon=":material/upload:"):
                # A new key empties the uploader, so that the same file can be loaded twice.
                key = f"model_{st.session_state.get('uploads', 0)}"
                load = action(session, _load, session, key)
                st.file_uploader("A report from check_model (JSON)", key=key, on_change=load)
        if report is not None:
            st.html(as_html([part for part in parts_of(report) if not part.table]))


def warn(scene: Scene) -> None:
    for caution in cautions(scene.model, scene.config) if scene.model else ():
        text.notice(caution, "warning")


def _load(session: Session, key: str) -> None:
    if (file := st.session_state[key]) is not None:
        st.session_state.uploads = st.session_state.get("uploads", 0) + 1
        session.use_model(ModelReport.from_json(file.getvalue(), name=file.name))
        session.say("good", f"Loaded {file.name}. Recommend now follows this model.")
