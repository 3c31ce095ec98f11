"""A dialog for finding a folder or a manifest on the server's disk."""

import os

import streamlit as st
from pydantic import Field

from ...corpus.storage.confine import Fence
from ..server.folders import list_folder
from ..state.session import Marks, Session
from ..widgets import text
from ..widgets.binding import as_selectbox, bound


class Browsing(Marks):
    folder: str | None = Field(default=None, exclude=True)
    """Where the dialog is, while it is open."""


def start(session: Session) -> None:
    fence, here = Fence(session.root), session.source.path
    while here and not (fence.allows(here) and os.path.isdir(here)):
        here = "" if here == os.path.dirname(here) else os.path.dirname(here)
    session.marks_of(Browsing).folder = here or session.root or os.getcwd()


def show(session: Session) -> None:
    """Draw the dialog on every run until it is closed, so that background work can't shut it."""
    if session.marks_of(Browsing).folder:
        st.dialog("Open a corpus", width="medium", on_dismiss=lambda: _close(session))(_dialog)(
            session
        )


def _close(session: Session) -> None:
    session.marks_of(Browsing).folder = None


def _dialog(session: Session) -> None:
    here = session.marks_of(Browsing).folder or session.root or os.getcwd()

    def go(path: str) -> None:
        session.marks_of(Browsing).folder = path

    with st.container(horizontal=True, vertical_alignment="center"):
        parent = os.path.dirname(here)
        at_top = parent == here or not Fence(session.root).allows(parent)
        st.button("Up", icon=":material/arrow_upward:", disabled=at_top, on_click=go, args=[parent])
        text.plain(here, "name")
    chosen = None
    with text.showing_errors():
        found = list_folder(here, session.root)
        st.selectbox(
            f"Folders ({len(found.folders):,})",
            placeholder="Go into a folder" if found.folders else "No folders here",
            disabled=not found.folders,
            **as_selectbox(
                found.folders,
                bound(
                    session, "browse_into", None, lambda name: go(os.path.join(here, name or ""))
                ),
            ),
        )
        if found.manifests:
            chosen = st.selectbox(
                f"Manifests ({len(found.manifests):,})",
                found.manifests,
                index=None,
                placeholder="Or open just one of these",
                key=f"browse_file_{here}",
            )
        more = " Only the first entries are listed: type the path for others." if found.cut else ""
        text.plain(f"Audio files directly in this folder: {found.audio:,}.{more}", "small")
    if st.button("Open this manifest" if chosen else "Open this folder", type="primary"):
        session.open(os.path.join(here, chosen or ""))
        st.rerun()
