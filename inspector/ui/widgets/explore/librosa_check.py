"""A check of the viewer's features against librosa's."""

import streamlit as st

from ....corpus.memory import recall
from ....present.clip import stretch_of
from ...state.scene import Scene
from .. import text, waiting
from ..binding import expander

_LIBROSA_TOLERANCE = 1e-3  # what the tests hold the features to


def librosa_check(scene: Scene, index: int) -> None:
    """A folded box that computes the clip's features with librosa too."""
    session, key = scene.session, (scene.key, index)
    if not (box := expander("Are these features right?", "librosa")).open:
        return
    with box, text.showing_errors():
        asked = recall(session, "librosa asked", list[bool], key)
        if st.button("Check against librosa"):
            asked.append(True)
        if not asked:
            text.plain("Computes them with librosa too, which is slow to load.", "small")
            return
        gaps = waiting.result_of(
            session,
            "librosa",
            key,
            lambda _: stretch_of(scene.corpus, index, scene.config).librosa_gaps(),
            "Running librosa",
        )
        if gaps:
            differences = ", ".join(f"{name} {gap:.1e}" for name, gap in gaps.items())
            tone = "good" if max(gaps.values()) <= _LIBROSA_TOLERANCE else "warning"
            text.notice(f"The largest difference from librosa: {differences}.", tone)
