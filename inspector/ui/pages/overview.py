"""Overview: what the corpus holds, and how uneven its lengths are."""

from functools import partial
from typing import Any

import streamlit as st

from ...collate import CollateError
from ...corpus.memory import recall
from ...present.filters import Between, Condition, OneOf
from ...present.lengths import Bar
from ...present.summary import corpus_facts, describe_batching, groupings, problem_counts
from ...wording import counted, percent
from .. import navigation
from ..server.startup import samples
from ..state.scene import Scene
from ..state.session import Marks
from ..widgets import charts, recommending, text, waiting
from ..widgets.binding import as_pills, bound, remembered
from ..widgets.common import ESTIMATED

_UNGROUPED = "all"


class OverviewMarks(Marks):
    group_by: str = _UNGROUPED
    log_x: bool | None = None
    """None leaves it to the lengths."""
    log_y: bool = False


def show(scene: Scene) -> None:
    kept = scene.kept
    if not len(kept.corpus):
        text.headline("Every clip here is excluded", "Undo that, or include clips again on Health.")
        return
    corpus, units, lengths = kept.corpus, scene.units, kept.lengths
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        _headline(scene)
        recommending.button(scene)
    recommending.reasons(scene)
    with st.container(horizontal=True, border=True, key="totals"):
        st.metric("Clips", f"{len(corpus):,}")
        st.metric("Total length", units.total(lengths.total))
        st.metric("Shortest", units.length(lengths.shortest))
        st.metric("Median", units.length(lengths.percentiles[50]))
        st.metric("Longest", units.length(lengths.longest))
    _histogram(scene, kept)

    left, middle, right = st.columns([5, 3, 5], gap="medium")
    with left:
        text.section("Corpus")
        text.facts(recall(corpus, "facts", lambda: corpus_facts(corpus)))
    with middle:
        text.section("Percentiles")
        text.facts({f"p{mark}": units.length(at) for mark, at in lengths.percentiles.items()})
    with right:
        text.section("Scan")
        has_audio = corpus.clips["has_audio"].any()
        whole = corpus.whole()
        if count := whole.problems.height:
            kinds = recall(whole, "problem_counts", lambda: problem_counts(whole))
            elsewhere = count - corpus.problems.height
            where = f" Other splits have {elsewhere:,} of them." if elsewhere else ""
            text.notice(f"{counted(count, 'problem')}: {kinds}.{where}", "warning")
        elif has_audio:
            text.notice("No problems were found while scanning.", "good")
        for note in corpus.notices:
            is_mild = has_audio and note.kind == "note"
            text.notice(note.worded(text.as_control), "note" if is_mild else "warning")
        st.page_link(navigation.page("health"), label="Check the corpus's health")


def _headline(scene: Scene) -> None:
    corpus, units, lengths = scene.corpus, scene.units, scene.kept.lengths
    split = scene.session.split
    part = f", split {split}" if split not in (None, "all") else ", every split" if split else ""
    sample = samples(scene.session.root).get(scene.session.source.path)
    detail = f"{sample or corpus.path.name}{part}"
    if not corpus.clips["has_audio"].any():
        detail += " (lengths only)"
    if excluded := len(corpus) - len(scene.kept.corpus):
        detail += f", without {counted(excluded, 'excluded clip')}"
    spread = f"Clips run from {units.length(lengths.shortest)} to {units.length(lengths.longest)}"
    if lengths.shortest == lengths.longest:
        spread = f"Every clip is {units.length(lengths.longest)} long"
    try:
        figures = waiting.figures_or_estimate(scene)
    except CollateError as error:
        text.headline(spread, f"{detail}. The config doesn't fit it: {error}")
        return
    share = ("" if figures.exact else "about ") + percent(figures.padding)
    detail += f". Batches: {describe_batching(scene.config, units)}."
    if sample:
        detail += " Open your own corpus on the left."
    text.headline(
        f"{spread}, and {share} of an epoch is padding",
        detail if figures.exact else f"{detail} {ESTIMATED}",
    )


def _histogram(scene: Scene, kept: Scene) -> None:
    session, corpus, units = scene.session, kept.corpus, scene.units
    whole, marks = corpus.whole(), session.marks_of(OverviewMarks)
    groups = recall(whole, "groupings", lambda: groupings(whole))
    with st.container(horizontal=True, vertical_alignment="center"):
        text.section("Lengths", "Drag across the bars, or click a group's, to pick out clips.")
        by = None
        if groups:
            marks.group_by = marks.group_by if marks.group_by in groups else _UNGROUPED
            by = st.segmented_control(
                "Group by",
                format_func=lambda name: "All" if name == _UNGROUPED else f"By {name}",
                required=True,
                label_visibility="collapsed",
                **as_pills([_UNGROUPED, *groups], remembered(session, marks, "group_by")),
            )
        log_x = kept.lengths.wants_log if marks.log_x is None else marks.log_x
        st.toggle("Log length", **bound(session, "log_x", log_x, partial(setattr, marks, "log_x")))
        log_y = st.toggle("Log count", **remembered(session, marks, "log_y"))
    by = None if by == _UNGROUPED else by
    drawn = scene.whole.kept if by == "split" else kept
    bars = recall(session, "bars", lambda: drawn.lengths.bars(log_x, by), (drawn.corpus, by, log_x))
    event = st.vega_lite_chart(
        spec=charts.histogram(bars, units, log_x=log_x, log_y=log_y, by=by),
        key=f"histogram_{corpus.fingerprint}_{by}_{log_x}_{log_y}",
        on_select="rerun",
        width="stretch",
        alt="Histogram of clip lengths",
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        if picks := _picks(drawn, bars, by, event.selection):
            _offer(scene, picks, every_split=by == "split")
        if by == "split" and len(whole) > len(corpus):
            text.plain("Every split is drawn here, and can be picked from.", "small")


def _picks(drawn: Scene, bars: list[Bar], by: str | None, selection: Any) -> list[Condition]:
    """What a click on a group's bar, and a drag across the histogram, have picked."""
    picks: list[Condition] = []
    if by and (clicked := selection.get("bar")):
        named = {value or "(none)": value for value in drawn.corpus.clips[by].unique().sort()}
        group, shown = clicked[0]["group"], {bar.group for bar in bars}
        rarer = [value for name, value in named.items() if name not in shown]
        picks.append(OneOf(column=by, values=(named[group],) if group in named else tuple(rarer)))
    if span := selection.get("brush", {}).get("low"):
        # Rounded as they are shown, so that the filter is just what its chip says.
        low, high = (
            round(end) if end >= 100 or drawn.units.in_steps else float(f"{end:.3g}")
            for end in sorted(span)
        )
        picks.append(Between(column="seconds", low=low, high=high))
    return picks


def _offer(scene: Scene, picks: list[Condition], *, every_split: bool) -> None:
    from ..widgets import explore  # not before the first page is drawn

    count = explore.count_matching(scene, *picks, every_split=every_split)
    lengths = [pick.phrase(scene.units) for pick in picks if isinstance(pick, Between)]
    groups = [pick for pick in picks if isinstance(pick, OneOf)]
    label = " ".join([f"Show the {counted(count, 'clip')}", *lengths])
    if st.button(label, icon=":material/arrow_forward:", disabled=not count):
        explore.show_clips(scene, *picks, every_split=every_split, narrow=True)
    for group in groups:  # a button's label is Markdown, so users' names stay out of it
        text.plain(f"Picked: those {group.phrase(scene.units)}.", "small")
    explore.filter_chips(scene, with_split=False)
