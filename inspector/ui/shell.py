"""One run of the app: the sidebar, the scan, then the page."""

import importlib
import threading
from functools import cache
from pathlib import Path

import streamlit as st

from ..corpus import CorpusError
from . import connection, navigation, opening, sidebar
from .server.launch import forbid_address_lookups
from .state.scene import Scene
from .state.session import Session
from .widgets import common, deriving, downloads, measuring, recommending, text, trying, waiting

_LOGO = (Path(__file__).parent / "logo.svg").read_text("utf-8")
_ICON = _LOGO.replace("0 0 150 32", "-1 0 32 32").replace('width="150"', 'width="32"')
_NEEDED_SOON = ("pandas", "inspector.present.pictures.clip", "soundfile", "soxr", "av")


def main() -> None:
    forbid_address_lookups()
    st.set_page_config("padwise", _ICON, layout="wide", initial_sidebar_state=270)
    pages = [navigation.page(name) for name in navigation.PAGES]
    name = st.navigation(pages, position="top").url_path or "overview"
    st.logo(_LOGO, size="large")
    text.style()
    session = connection.session()
    session.save()  # now too, since a run that is interrupted never reaches its end
    with st.sidebar:
        sidebar.folder(session)
    with st.container(key=f"page_{name}"), text.showing_errors():
        if name == "overview":
            opening.offer_to_continue(session)
        corpus = opening.corpus(session)
        if corpus:
            recommending.adopt_finished(session)
            measuring.adopt_finished(session)
            trying.keep_finished(session)
            deriving.finish(session)
        with st.sidebar:
            sidebar.settings(session)
        if corpus:
            _page(name, Scene(session, corpus, session.config))
    session.save()
    _messages(session, name)
    waiting.watch()
    downloads.hand_over()
    _warm_up()


def _page(name: str, scene: Scene) -> None:
    try:
        if name == "health" or measuring.await_trimming(scene):  # Health makes no plan
            importlib.import_module(f"{__package__}.pages.{name}").show(scene)
    except Exception as error:
        common.show_refusal(scene, error)
        if isinstance(error, CorpusError):
            text.plain("If files have changed since the scan, press Rescan.", "small")
        elif name != "tune":
            st.page_link(navigation.page("tune"), label="Change the settings")


def _messages(session: Session, page: str) -> None:
    if messages := session.messages.to_show((page, session.situation)):
        with st.container(key="messages", horizontal=True, vertical_alignment="center", wrap=False):
            with st.container(gap=None):
                for message in messages:
                    text.notice(message.text, message.tone)
            st.button("Dismiss", type="tertiary", on_click=session.messages.dismiss)


@cache
def _warm_up() -> None:
    """Import what the next pages need while the user reads the first."""

    def load() -> None:
        for module in _NEEDED_SOON:
            importlib.import_module(module)

    timer = threading.Timer(1.0, load)
    timer.daemon = True
    timer.start()
