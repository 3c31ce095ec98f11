"""Clips: narrow the corpus down, then see and hear one clip after another."""

from dataclasses import replace
from typing import Any

import polars as pl
import streamlit as st

from ...corpus import Corpus
from ...corpus.memory import recall
from ...present.csv_export import clip_rows, to_csv
from ...present.filters import DETAIL, Found, Treated, find, title_of
from ...present.groups import group_columns
from ...present.model_errors import (
    NORMALISED,
    VERDICT,
    Comparison,
    clip_errors,
    comparison_of,
    describe_errors,
)
from ...wording import counted, percent
from ..state.scene import Scene
from ..widgets import text
from ..widgets.binding import action, bound
from ..widgets.downloads import download
from ..widgets.explore.filter_editor import filter_editor
from ..widgets.explore.filtering import (
    ClipMarks,
    await_errors,
    clip_marks,
    counted_rows,
    filter_chips,
)
from ..widgets.explore.librosa_check import librosa_check
from ..widgets.explore.table import Column, table
from ..widgets.explore.viewer import Shown, awaited_schedule, list_viewer

PAGE_ROWS = 50


def show(scene: Scene) -> None:
    marks = clip_marks(scene)
    within = replace(scene, corpus=marks.wanted.scope(scene.corpus))
    page = st.container(gap="xsmall")
    head, bar, chips, body = (page.container() for _ in range(4))
    with chips:
        filter_chips(scene)  # first, so that a filter that fails can still be removed
    with head, text.headline_on_error("These settings don't fit this corpus"):
        if _follows_config(marks) and not awaited_schedule(within):
            return
        if not await_errors(scene):
            return
        found = _matching_clips(within, marks)
        _headline(within, marks, found)
    with bar, st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        _search(scene, marks)
        if (
            box := st.popover(
                "Filter", icon=":material/filter_list:", key="filter", on_change="rerun"
            )
        ).open:
            with box, text.showing_errors():
                filter_editor(scene)
        _actions(within, found)
    with body:
        if len(found.rows):
            _list(within, found)
        else:
            text.notice("No clip matches. Remove a part of the filter.")


def _headline(scene: Scene, marks: ClipMarks, found: Found) -> None:
    corpus, rows = scene.corpus, counted_rows(scene, marks.wanted, found.rows)
    phrases = ", ".join(marks.wanted.phrases(scene.units, scene.config).values())
    total = scene.units.total(float(corpus.seconds[rows].sum()))
    remarks = []
    if comparison := comparison_of(corpus):
        remarks.append(describe_errors(comparison, clip_errors(corpus)[rows]))
        remarks += [NORMALISED] * (comparison.truth == "text")
    if struck := len(found.rows) - len(rows):
        remarks.append(f"The list also has {counted(struck, 'excluded clip')}, struck out.")
    finding = f"{counted(len(rows), 'clip')} {phrases}".strip() + f", {total} in all"
    text.headline(finding, " ".join(remarks))


def _follows_config(marks: ClipMarks) -> bool:
    return any(isinstance(each, Treated) for each in marks.wanted.conditions)


def _matching_clips(scene: Scene, marks: ClipMarks) -> Found:
    config = scene.config
    if marks.reviewed and marks.reviewed[1] == config.exclude:
        # A clip that is excluded during a review stays in the list, so that no step skips one.
        config = config.model_copy(update={"exclude": marks.reviewed[0]})
    else:
        marks.reviewed = None
    asked = (marks.wanted, marks.sort, marks.descending)
    exclusions = marks.wanted.on("finding") and config.exclude
    key = (scene.corpus, config if _follows_config(marks) else exclusions, asked)
    return recall(scene.session, "found", lambda: find(scene.corpus, config, *asked), key)


def _search(scene: Scene, marks: ClipMarks) -> None:
    def setting(name: str) -> dict[str, Any]:
        def write(value: object) -> None:
            marks.narrow(marks.wanted.model_copy(update={name: value}))

        return bound(scene.session, name, getattr(marks.wanted, name), write)

    narrow = marks.wanted.transcripts_only
    st.text_input(
        "Search",
        type="search",
        placeholder="Search transcripts" if narrow else "Search names, text, labels and speakers",
        label_visibility="collapsed",
        **setting("words"),
    )
    if narrow or scene.corpus.has("text"):
        st.checkbox("Transcripts only", **setting("transcripts_only"))


def _actions(scene: Scene, found: Found) -> None:
    session, corpus = scene.session, scene.corpus

    def exclude(excluded: bool) -> None:
        session.exclude(corpus.clips["id"].gather(found.rows).to_list(), excluded)

    def clips_csv() -> bytes:
        return to_csv(clip_rows(corpus, scene.exclusions[0])[found.rows])

    with st.popover("More", disabled=not len(found.rows)):
        download("Clips as CSV", clips_csv, "clips.csv", "text/csv")
        st.button(
            f"Exclude these {len(found.rows):,}",
            icon=":material/block:",
            disabled=len(found.rows) == len(corpus),
            on_click=action(session, exclude, True),
        )
        st.button(
            "Include them again",
            icon=":material/undo:",
            disabled=not scene.config.exclude,
            on_click=action(session, exclude, False),
        )


@st.fragment
def _list(scene: Scene, found: Found) -> None:
    """A step to another clip runs only this."""
    session, count = scene.session, len(found.rows)
    marks = clip_marks(scene)
    if session.config != scene.config:  # the viewer excluded a clip, which the sidebar shows too
        marks.reviewed = (marks.reviewed or (scene.config.exclude,))[0], session.config.exclude
        st.rerun()
    if _matching_clips(scene, marks) is not found:  # a header was pressed
        st.rerun()
    page = marks.page(count, PAGE_ROWS)

    def at(place: int) -> Shown:
        return Shown(
            int(found.rows[place]), None if found.details is None else found.details[place]
        )

    with st.container(gap="xsmall"):
        with st.container(), text.showing_errors():
            list_viewer(scene, "clip_viewer", at, count, marks)
        _table(scene, found, marks, page)
    index = at(marks.place).index
    if scene.corpus.clips["has_audio"][index] and not scene.corpus.is_series:
        librosa_check(scene, index)
    session.save()


def _table(scene: Scene, found: Found, marks: ClipMarks, page: slice) -> None:
    corpus = scene.corpus
    clips = corpus.clips[found.rows[page]]
    digits = 0 if scene.units.in_steps else 2
    cells = {
        Column("id", "Clip"): clips["id"].to_list(),
        Column("seconds", f"Length ({scene.units.name})", "number"): [
            f"{seconds:,.{digits}f}" for seconds in clips["seconds"]
        ],
    }
    if found.details is not None:
        cells[Column(DETAIL, "Finding")] = found.details[page].to_list()
    if comparison := comparison_of(corpus):
        cells |= _error_cells(comparison, clip_errors(corpus)[found.rows[page]])
    for name in recall(corpus, "clip columns", lambda: _columns_to_show(corpus)):
        column = Column(
            name, title_of(name), "number" if clips[name].dtype.is_numeric() else "text"
        )
        cells[column] = clips[name].cast(str).fill_null("").to_list()
    excluded = scene.exclusions[0][found.rows[page]] if scene.config.exclude else ()
    table(
        scene.session,
        "clip_table",
        "Clips",
        cells,
        marks,
        total=len(found.rows),
        size=PAGE_ROWS,
        struck=[at for at, is_out in enumerate(excluded) if is_out],
    )


def _error_cells(comparison: Comparison, errors: pl.DataFrame) -> dict[Column, list[str]]:
    if comparison.truth == "label":
        return {
            Column(VERDICT, title_of(VERDICT), "number"): errors[VERDICT].fill_null("").to_list()
        }
    return {
        Column(name, title_of(name), "number", name.capitalize()): [
            "" if rate is None else percent(rate / 100) for rate in errors[name]
        ]
        for name in comparison.rates
    }


def _columns_to_show(corpus: Corpus) -> list[str]:
    """The columns that have something to show, with the transcript before the manifest's own."""
    names = [name for name in group_columns(corpus) if name != "split" or corpus.splits[1:]]
    has_text = corpus.has("text")
    return sorted(names + ["text"] * has_text, key=lambda name: name in corpus.extra_columns)
