"""Downloading the corpus as manifests, without the excluded clips."""

from functools import partial

import streamlit as st

from ....export.manifests import make_manifests
from ....export.result import zipped
from ....wording import counted, join_names
from ...state.scene import Scene
from ...state.session import Marks
from ...widgets import text, waiting
from ...widgets.binding import as_pills, remembered
from ...widgets.downloads import download

_TITLES = {"nemo": "NeMo", "lhotse": "Lhotse", "kaldi": "Kaldi", "csv": "CSV"}


class ManifestMarks(Marks):
    form: str = "nemo"


def show(scene: Scene) -> None:
    session, corpus = scene.session, scene.corpus.whole()
    form = st.pills(
        "Format",
        format_func=_TITLES.__getitem__,
        required=True,
        label_visibility="collapsed",
        **as_pills(_TITLES, remembered(session, session.marks_of(ManifestMarks), "form")),
    )
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text.section(
            f"{_TITLES[form]} manifests",
            "One for each split, without the excluded clips. They point to the audio where it is.",
        )
        button = st.container(width="content")
    key = (corpus, form, scene.config)
    made = waiting.result_of(
        session, "manifests", key, lambda _: make_manifests(*key), "Writing the manifests"
    )
    with button:
        name, make = f"{form}-manifests.zip", partial(zipped, made.files) if made else None
        download(f"Download {name}", make, name, "application/zip", key="manifests")
    if made is None:
        return
    names = join_names(made.names, 12)
    text.notice(f"They hold {made.count:,} of the {counted(len(corpus), 'clip')}, in {names}.")
    for notice in made.notices:
        text.notice(notice.text, "warning")
