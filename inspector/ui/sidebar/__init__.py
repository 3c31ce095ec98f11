"""The sidebar: which corpus is open, and the config that all pages share."""

import os
from functools import partial

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ...collate import CollateConfig
from ...corpus import Corpus
from ...plan import PRESETS, preset_of
from ...present.summary import changed_keys, config_facts
from ...present.units import Units
from ..server.startup import samples
from ..state.session import Session
from ..state.work import Loaded
from ..widgets import text
from ..widgets.binding import action, as_selectbox, bound, expander, uploader
from ..widgets.common import config_download
from . import browse, scan_options


def folder(session: Session) -> None:
    st.text_input(
        "Folder or manifest",
        placeholder="Type a path, then Enter",
        **bound(session, "folder", session.source.path, session.open),
    )
    known = samples(session.root)
    known |= {
        path: f"{os.path.basename(path)}  ({os.path.dirname(path)})"
        for path in session.saved.recent()
        if path not in known
    }
    st.selectbox(
        "Samples and recent folders",
        format_func=lambda path: str(known.get(path, path)),
        placeholder="Samples and recent folders",
        label_visibility="collapsed",
        **as_selectbox(
            known, bound(session, "recent", None, lambda path: session.open(path or ""))
        ),
    )
    with st.container(horizontal=True, gap="xsmall"):
        if st.button("Browse", icon=":material/folder_open:", width="stretch"):
            browse.start(session)
        st.button(
            "Rescan",
            icon=":material/refresh:",
            width="stretch",
            on_click=action(session, session.rescan),
        )
    browse.show(session)


def settings(session: Session) -> None:
    """The split, the scan options and the config. They stay while a scan runs."""
    is_same = session.source.path == session.work.source.path
    scan = session.jobs.get("scan")
    with st.container():
        if scan and scan.error is None:  # else the options are beside the error
            _corpus(session, session.whole if is_same else None)
    _config(session, "" if is_same else os.path.basename(session.work.source.path))


def _corpus(session: Session, whole: Corpus | None) -> None:
    with st.container():
        if whole and (splits := scan_options.split_choices(whole)):
            tied = bound(
                session, "split", session.split, partial(setattr, session, "split"), splits
            )
            st.selectbox("Split", **as_selectbox(splits, tied))
        if whole and (resplit := whole.resplitting):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                text.plain(f"New splits, by {resplit.by or 'clip'}", "small")
                st.button(
                    "Remove", type="tertiary", on_click=action(session, session.resplit, None)
                )
    if (box := expander("Scan options", "scan_options")).open:
        with box:
            scan_options.form(session, whole)
    elif given := scan_options.changed_controls(session):
        text.plain(f"Set: {', '.join(given)}.", "small")


def _config(session: Session, owner: str) -> None:
    """`owner` names the corpus that the config belongs to, if another has been asked for since."""
    settings, config = session.work.settings, session.config
    text.section("Config", owner and f"Of {owner}")
    units = Units.of(session.whole) if session.whole else Units("s", "audio")
    preset = preset_of(config)
    named = {"Preset": PRESETS[preset].title} if preset else {}
    with st.container(horizontal=True, gap="xsmall"):
        config_download(session, "Save", key="save_config", width="stretch")
        with st.popover("Load", icon=":material/upload:", width="stretch"):
            uploader(session, "A collate config (JSON)", "upload", _load)
    with st.container(horizontal=True, gap="xsmall"):
        st.button(
            "Undo",
            icon=":material/undo:",
            width="stretch",
            disabled=not session.work.history,
            on_click=action(session, session.undo),
        )
        st.button(
            "Reset",
            icon=":material/restart_alt:",
            width="stretch",
            disabled=settings.chosen is None,
            on_click=action(session, session.reset),
        )
    # What follows changes in height as the user types, and must not move the buttons under a click.
    if settings.loaded:
        text.plain(_origin(settings.loaded, config), "small")
    text.facts(named | config_facts(config, units))
    if (file := session.file) and file != settings.loaded:
        text.plain(f"{file.name} was loaded in this tab.", "small")
        use = action(session, session.load, file.name, file.config)
        st.button("Use that file here", width="stretch", on_click=use)
    if not session.saved.store.lasts:
        why = "" if session.root else " The data folder can't be written."
        text.plain(f"Settings last until the server stops. Save keeps the config.{why}", "small")


def _origin(loaded: Loaded, config: CollateConfig) -> str:
    keys = changed_keys(loaded.config, config)
    changes = " and ".join(keys) if len(keys) <= 2 else f"{len(keys)} keys"
    return f"From {loaded.name}, " + (f"with {changes} changed" if keys else "unchanged")


def _load(session: Session, file: UploadedFile) -> None:
    session.load(file.name, CollateConfig.from_json(file.getvalue(), name=file.name))
    session.say("good", f"Loaded {file.name}.")
