"""Health: what would hurt training, with the way to each clip."""

from dataclasses import replace

import numpy as np
import streamlit as st

from ...collate.arrays import Ints
from ...corpus.health.findings import Finding
from ...corpus.health.groups import ABOUT_GROUPS
from ...corpus.memory import recall
from ...present.filters import Flagged, Treated
from ...present.summary import checklist, findings_of, problem_counts
from ...wording import counted
from .. import navigation
from ..state.exclusions import rows_to_exclude
from ..state.scene import Scene
from ..widgets import text, waiting
from ..widgets.binding import action
from ..widgets.common import problem_table
from ..widgets.explore import show_clips


def show(scene: Scene) -> None:
    scene = replace(scene, corpus=scene.corpus.whole())  # so that leaks between splits show
    session, corpus = scene.session, scene.corpus
    found = waiting.result_of(
        session, "findings", corpus, lambda _: findings_of(corpus), "Checking"
    )
    if found is None:
        return
    has_audio, verified = corpus.clips["has_audio"].any(), corpus.options.verify
    unusable = corpus.problems["id"].null_count()
    serious = sum(finding.severity == "problem" for finding in found)
    parts = [
        unusable and f"{counted(unusable, 'file')} left out",
        serious and f"{counted(serious, 'kind')} of problem in the clips",
        len(found) - serious and f"{counted(len(found) - serious, 'thing')} worth a look",
    ]
    clean = "Nothing here should hurt training" if verified else "Nothing looks wrong so far"
    detail = "Every clip was decoded and checked."
    if not has_audio:
        detail = "There is no audio here, so only lengths and transcripts were checked."
    elif not verified:
        detail = "From headers and transcripts. Decoding also finds silence, clipping and copies."
    if len(corpus.splits) > 1:
        detail += " This covers all splits."
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text.headline(", ".join(part for part in parts if part) or clean, detail)
        if has_audio and not verified:
            st.button(
                "Decode every clip",
                type="primary",
                icon=":material/hearing:",
                on_click=action(session, lambda: session.scan_with(verify=True)),
            )
    for finding in found:
        _card(scene, finding, found)
    if scene.config.exclude:
        _exclusions(scene)
    if corpus.problems.height:
        text.section("Problems, file by file", problem_counts(corpus))
        problem_table(corpus.causes)
    text.section("What was checked")
    text.table(["Check", "Result"], checklist(corpus, found).items())


def _card(scene: Scene, finding: Finding, found: list[Finding]) -> None:
    amount = scene.units.total(finding.seconds)
    if finding.kind == "edge_silence":
        amount = f"trimming would save {amount}"
    with st.container(
        border=True,
        horizontal=True,
        vertical_alignment="center",
        wrap=False,
        key=f"finding_{finding.kind}",
    ):
        if finding.severity == "problem":
            st.badge("Problem", color="red")
        else:
            st.badge("Note", color="gray")
        count = counted(len(finding.indices), "clip")
        keeps = " Exclude keeps one copy, in evaluation." if finding.groups is not None else ""
        text.section(f"{finding.title}: {count}, {amount}", finding.advice + keeps)
        if finding.kind in ABOUT_GROUPS:
            st.page_link(navigation.page("groups"), label="See the groups")
            _show_clips(scene, finding)
        else:
            _buttons(scene, finding, found)


def _show_clips(scene: Scene, finding: Finding) -> None:
    if st.button("Show clips", key=f"show_{finding.kind}"):
        show_clips(scene, Flagged(kind=finding.kind, title=finding.title), every_split=True)


def _buttons(scene: Scene, finding: Finding, found: list[Finding]) -> None:
    """Include never takes the place of Exclude, where a double click would press both."""
    session, corpus, kind = scene.session, scene.corpus, finding.kind
    held = session.work.settings.findings
    rows = recall(session, f"unwanted {kind}", lambda: rows_to_exclude(corpus, finding), finding)
    others = [each for each in found if each.kind in held - {kind}]

    def own_rows() -> Ints:
        """Those that no other card has excluded."""
        taken = [rows_to_exclude(corpus, each) for each in others]
        return np.setdiff1d(rows, np.concatenate(taken)) if taken else rows

    def exclude() -> None:
        ids = corpus.clips["id"].gather(rows).to_list()
        session.exclude(ids, True, kind)

    def include() -> None:
        ids = corpus.clips["id"].gather(own_rows()).to_list()
        session.exclude(ids, False, kind)
        if left := len(rows) - len(ids):
            session.say("note", f"Still excluded under another finding: {counted(left, 'clip')}.")

    is_out = bool(scene.config.exclude) and bool(scene.exclusions[0][rows].all())
    is_out = is_out and (kind in held or len(own_rows()) > 0)
    with st.container(horizontal=True, width="content", wrap=False):
        if is_out:
            st.button("Include", key=f"include_{kind}", on_click=action(session, include))
        _show_clips(scene, finding)
        st.button(
            "Excluded" if is_out else "Exclude",
            key=f"exclude_{kind}",
            icon=":material/block:",
            width=112,
            disabled=is_out,
            on_click=action(session, exclude),
        )


def _exclusions(scene: Scene) -> None:
    session, (mask, stray) = scene.session, scene.exclusions
    rows = np.flatnonzero(mask)
    lost = f", and {counted(len(stray), 'exclusion')} that no clip here matches" if stray else ""
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        text.section(
            f"{counted(len(rows), 'clip')} excluded{lost}",
            "Exclusions are saved in the config, and the loader leaves those clips out.",
        )
        if st.button("Show excluded", disabled=not len(rows)):
            show_clips(scene, Treated(how="excluded"), every_split=True)
        st.button("Include all", on_click=action(session, session.change, {"exclude": []}))
