"""Groups: splits, labels, speakers or any column side by side, and the transcripts."""

from dataclasses import replace

import streamlit as st

from ....corpus.health.groups import Check, check_groups
from ....corpus.health.groups.evidence import Evidence
from ....corpus.splits import training_and_evaluation
from ....present.filters import Flagged
from ....present.groups import group_columns
from ....wording import counted
from ...state.scene import Scene
from ...widgets import text, waiting
from ...widgets.binding import expander
from ...widgets.common import show_tabs
from ...widgets.explore import show_clips
from . import balance, side_by_side, splitting, transcripts


def show(scene: Scene) -> None:
    opened, scene = scene, replace(scene, corpus=scene.corpus.whole())
    session, corpus = scene.session, scene.corpus
    columns = group_columns(corpus)
    has_text = corpus.has("text")
    with st.container():
        found = waiting.result_of(
            session, "groups", corpus, lambda _: check_groups(corpus), "Comparing"
        )
        if found:
            _findings(scene, found)
        elif found is not None:
            _all_clear(scene, bool(columns))
    panels = (
        ("Side by side", side_by_side.show, bool(columns)),
        ("Class balance", lambda _: balance.show(opened), "label" in columns),
        ("Transcripts", transcripts.show, has_text),
        ("New split", splitting.show, True),
    )
    show_tabs(scene, "group_tabs", {title: panel for title, panel, applies in panels if applies})


def _findings(scene: Scene, found: list[tuple[Check, Evidence]]) -> None:
    """The one that matters most is the headline. What they mean, and their clips, are folded."""
    facts = [seen.fact for _, seen in found]
    text.headline(facts[0].removesuffix("."), " ".join(facts[1:3]) or found[0][0].advice)
    with expander(f"{counted(len(found), 'finding')}: what to do, and the clips", "group_findings"):
        for check, seen in found:
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                text.section(check.title, f"{seen.fact} {check.advice}")
                if st.button("Show clips", key=f"show_{check.kind}"):
                    show_clips(scene, Flagged(kind=check.kind, title=check.title))


def _all_clear(scene: Scene, has_groups: bool) -> None:
    splits = scene.corpus.splits
    if all(training_and_evaluation(splits)):
        text.headline(
            f"The {len(splits):,} splits look alike",
            "No marked difference or overlap between training and evaluation was found.",
        )
    elif has_groups:
        clips = scene.corpus.clips
        counts = {
            name: clips[name].drop_nulls().n_unique() for name in ("split", "label", "speaker")
        }
        named = [counted(count, name) for name, count in counts.items() if count]
        text.headline(
            f"{counted(len(clips), 'clip')}{', ' * bool(named)}{', '.join(named)}",
            "There are no training and evaluation splits to compare. New split makes them.",
        )
    else:
        text.headline(
            "These clips have no splits, labels or speakers",
            "New split makes splits. Scan options can name a manifest's columns.",
        )
