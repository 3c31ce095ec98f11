"""Downloads that hold what was just typed.

A box is read when it loses the focus, so its value arrives together with the next click, and
`st.download_button` would hand out the file of the run before. A plain button asks for the file
instead. The run that has the new settings makes it, and a hidden download button hands it over.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from . import text

_PRESS = """<script>(function press(tries) {
    const button = document.querySelector('.st-key-%s button');
    if (button && !button.dataset.pressed) { button.dataset.pressed = 1; button.click(); }
    else if (!button && tries) setTimeout(press, 50, tries - 1);
})(200)</script>"""


@dataclass
class _Request:
    place: str
    """The key of the button that was pressed."""
    is_shown: bool = True
    file: tuple[bytes | str, str, str] | None = None
    """The data, the name and the type, once they are made."""
    key: str = ""


def download(
    label: str,
    make: Callable[[], bytes | str] | None,
    name: str,
    mime: str,
    *,
    key: str | None = None,
    **style: Any,
) -> None:
    """`make` is None while what it needs is on its way. A press then waits for it."""
    place, session = key or f"download_{name}", st.session_state.session

    def press() -> None:
        st.session_state.download = _Request(place, key=f"file_{secrets.token_hex(8)}")

    st.button(label, key=place, on_click=press, icon=":material/download:", **style)
    request: _Request | None = st.session_state.get("download")
    if request and request.place == place and request.file is None:
        request.is_shown = True
        if make is not None and session.is_derived:
            try:
                request.file = make(), name, mime
            except Exception as error:
                request.is_shown = False
                session.say("error", text.explain(error))


def hand_over() -> None:
    """Call once, late in a run. A request whose button has left the page is dropped."""
    request: _Request | None = st.session_state.get("download")

    def drop() -> None:
        if st.session_state.get("download") is request:
            st.session_state.download = None

    if request is None:
        return
    if request.file is not None:
        with st.container(key="unseen_download"):
            st.download_button("File", *request.file, key=request.key, on_click=drop)
            st.html(_PRESS % request.key, unsafe_allow_javascript=True)
    elif not request.is_shown:
        drop()
    request.is_shown = False
