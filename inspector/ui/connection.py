"""Ties a browser tab to its saved state, through the `?tab=` in its address."""

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from .server.startup import Startup
from .state.session import Session

_holders: dict[str, str] = {}
"""For each token, the connection that last used it."""


def session() -> Session:
    """This tab's session. A reload carries on with its token, and a duplicate gets a new one."""
    if "session" not in st.session_state:
        st.session_state.session = Session(Startup.read(), st.query_params.get("tab"))
    found: Session = st.session_state.session
    context = get_script_run_ctx()
    own = context.session_id if context else ""
    holder = _holders.get(found.token, own)
    if holder != own and runtime.get_instance().is_active_session(holder):
        found.fork()
    _holders[found.token] = own
    with st.container(key="unseen"):
        # A bound widget's value goes along to other pages. Setting the address on each page
        # instead would add a step to the browser's history each time.
        if "tab" not in st.session_state:  # in a first run, the address sets the widget
            st.query_params["tab"] = found.token
        elif st.session_state.tab != found.token:
            st.session_state.tab = found.token
        st.text_input("Tab", key="tab", bind="query-params")
        _rerun_on_reconnecting()
    return found


@st.fragment(run_every=24 * 3600)
def _rerun_on_reconnecting() -> None:
    """A page that has a timer runs again as soon as a restarted server answers.

    Any other waits for the next click, which is lost, since the new server has no such widget yet.
    """
