"""Health: what would hurt training, with the way to each clip."""

import numpy as np
import polars as pl
import streamlit as st

from ...corpus.health.findings import Finding
from ...corpus.health.groups import ABOUT_GROUPS
from ...corpus.health.verify import with_twins_rechecked
from ...present.filters import Flagged, Picked, Treated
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
    scene = scene.whole  # so that leaks between splits show
    session, corpus = scene.session, scene.kept.corpus

    def check(_: object) -> tuple[list[Finding], list[Finding]]:
        return findings_of(scene.corpus), findings_of(corpus) if len(corpus) else []

    both = waiting.result_of(session, "findings", corpus, check, "Checking")
    if both is None:
        return
    stored, found = both
    excluded = _dealt_with(scene, stored, found)
    found = [finding for finding in found if finding.kind not in excluded]
    has_audio, verified = scene.corpus.clips["has_audio"].any(), corpus.options.verify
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
    if len(scene.corpus.splits) > 1:
        detail += " This covers all splits."
    if len(corpus) < len(scene.corpus):
        detail += " Excluded clips are not counted."
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text.headline(", ".join(part for part in parts if part) or clean, detail)
        if has_audio and not verified:
            st.button(
                "Decode every clip",
                type="primary",
                icon=":material/hearing:",
                on_click=action(session, lambda: session.scan_with(verify=True)),
            )
    for notice in scene.corpus.split_notices:
        text.notice(notice.worded(text.as_control))
    cards = excluded | {finding.kind: finding for finding in found}
    # A card stays in its place once it is excluded, or a double click would press the next one's.
    for kind in dict.fromkeys(each.kind for each in (*stored, *found) if each.kind in cards):
        _card(scene, cards[kind], excluded)
    if scene.config.exclude:
        _exclusions(scene)
    if corpus.problems.height:
        text.section("Problems, file by file", problem_counts(corpus))
        problem_table(corpus.causes, lambda: _settled_problems(scene))
    text.section("What was checked")
    text.table(["Check", "Result"], checklist(corpus, found).items())


def _settled_problems(scene: Scene) -> pl.DataFrame:
    excluded = scene.corpus.clips["id"].filter(scene.exclusions[0])
    return with_twins_rechecked(scene.corpus).causes.filter(pl.col("id").is_in(excluded.implode()))


def _dealt_with(scene: Scene, stored: list[Finding], found: list[Finding]) -> dict[str, Finding]:
    """Of the findings in all the clips, those whose Exclude was pressed and still holds."""
    held, remaining = scene.session.work.settings.findings, {finding.kind for finding in found}

    def holds(finding: Finding) -> bool:
        is_out = scene.exclusions[0][rows_to_exclude(scene.corpus, finding)]
        # A rule that flags the extremes would find new ones after every Exclude.
        return bool(is_out.all() if finding.kind in remaining else is_out.any())

    return {finding.kind: finding for finding in stored if finding.kind in held and holds(finding)}


def _card(scene: Scene, finding: Finding, excluded: dict[str, Finding]) -> None:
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
        if finding.kind in excluded:
            st.badge("Done", color="green")
        elif finding.severity == "problem":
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
            _buttons(scene, finding, excluded)


def _show_clips(scene: Scene, finding: Finding) -> None:
    if st.button("Show clips", key=f"show_{finding.kind}"):
        show_clips(scene, Flagged(kind=finding.kind, title=finding.title), every_split=True)


def _buttons(scene: Scene, finding: Finding, excluded: dict[str, Finding]) -> None:
    """Include never takes the place of Exclude, where a double click would press both."""
    session, kind = scene.session, finding.kind
    is_out = kind in excluded
    corpus = scene.corpus if is_out else scene.kept.corpus  # whose rows the finding has

    def exclude() -> None:
        ids = corpus.clips["id"].gather(rows_to_exclude(corpus, finding))
        session.exclude(ids.to_list(), True, kind)

    def include() -> None:
        rows = finding.indices[scene.exclusions[0][finding.indices]]
        taken = [rows_to_exclude(corpus, each) for each in excluded.values() if each.kind != kind]
        own = np.setdiff1d(rows, np.concatenate(taken)) if taken else rows
        session.exclude(corpus.clips["id"].gather(own).to_list(), False, kind)
        if left := len(rows) - len(own):
            session.say("note", f"Still excluded under another finding: {counted(left, 'clip')}.")

    with st.container(horizontal=True, width="content", wrap=False):
        if is_out:
            st.button("Include", key=f"include_{kind}", on_click=action(session, include))
            if st.button("Show clips", key=f"show_{kind}"):
                picked = Picked.of(
                    corpus, finding.indices, f"under “{finding.title}”", finding.details
                )
                show_clips(scene, picked, every_split=True)
        else:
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
