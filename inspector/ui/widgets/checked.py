"""The report on the user's model: loading it, and its verdict. The app never runs the model."""

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ...plan.model import ModelReport
from ...plan.model.advice import cautions
from ...plan.model.words import as_html, parts_of
from ..state.scene import Scene
from ..state.session import Session
from . import text
from .binding import action, uploader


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
                uploader(session, "A report from check_model (JSON)", "model", _load)
        if report is not None:
            st.html(as_html([part for part in parts_of(report) if not part.table]))


def warn(scene: Scene) -> None:
    for caution in cautions(scene.model, scene.config) if scene.model else ():
        text.notice(caution, "warning")


def _load(session: Session, file: UploadedFile) -> None:
    session.use_model(ModelReport.from_json(file.getvalue(), name=file.name))
    session.say("good", f"Loaded {file.name}. Recommend now follows this model.")
