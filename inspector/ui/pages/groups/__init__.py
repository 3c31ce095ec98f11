"""Groups: splits, labels, speakers or any column side by side, and the transcripts."""

import streamlit as st

from ....corpus import Corpus
from ....corpus.health.groups import Check, check_groups, too_small_to_compare
from ....corpus.health.groups.evidence import Evidence
from ....corpus.health.groups.splits import FEWEST_CLIPS
from ....corpus.predictions import prediction_column
from ....corpus.splits import training_and_evaluation
from ....present.filters import Flagged
from ....present.groups import group_columns
from ....present.model_errors import comparison_of
from ....wording import counted, join_with_and
from ...state.scene import Scene
from ...widgets import text, waiting
from ...widgets.binding import expander
from ...widgets.common import show_tabs
from ...widgets.explore.filtering import await_errors, filter_chips, show_clips
from . import balance, errors, side_by_side, splitting, transcripts


def show(scene: Scene) -> None:
    opened, scene = scene, scene.whole
    session, corpus = scene.session, scene.kept.corpus
    if not len(corpus):
        text.headline("Every clip is excluded", "Include some again, on Clips or on Health.")
        return
    columns = group_columns(corpus)
    has_text = corpus.has("text")
    with st.container():
        found = waiting.result_of(
            session, "groups", corpus, lambda _: check_groups(corpus), "Comparing"
        )
        if found:
            _findings(scene, found)
        elif found is not None:
            _all_clear(corpus, bool(columns))
    with st.container(gap="xsmall"):
        filter_chips(scene, with_split=False)
        predicted = prediction_column(corpus.extra_columns, corpus.options)
        if predicted and not comparison_of(scene.corpus):
            text.notice(f"{predicted} isn't scored: it matches neither transcripts nor classes.")
        if not await_errors(scene):
            return
    panels = (
        ("Errors", lambda _: errors.show(opened), comparison_of(scene.corpus) is not None),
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


def _all_clear(corpus: Corpus, has_groups: bool) -> None:
    sides = training_and_evaluation(corpus.splits)
    if all(sides) and (small := too_small_to_compare(corpus)):
        sizes = [f"{name} ({counted(count, 'clip')})" for name, count in small.items()]
        text.headline(
            f"Too small to compare: {join_with_and(sizes, 3)}",
            f"Lengths and speakers are compared from {FEWEST_CLIPS} clips on. The other checks "
            "found nothing.",
        )
    elif all(sides):
        text.headline(
            f"The {sum(map(len, sides)):,} splits look alike",
            "No marked difference or overlap between training and evaluation was found.",
        )
    elif has_groups:
        clips = corpus.clips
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
