"""Making a new split: by shares, or by holding out some values of a column."""

from typing import Any

import polars as pl
import streamlit as st

from ....corpus import Corpus, CorpusError, Resplit
from ....corpus.memory import recall
from ....corpus.naming import distinct_in_order
from ....present.groups import group_columns
from ....wording import counted, join_names, percent
from ...state.scene import Scene
from ...state.session import Marks
from ...widgets import text
from ...widgets.binding import action, as_pills, as_selectbox, bound, remembered

_BY_CLIP = ""
_MOST_OFFERED = 1000  # values in a list; a longer one is slow to open
_MOST_NAMED = 20


class SplitMarks(Marks):
    shows: str = ""
    """The splits in use when the form was last filled in from them."""
    by: str = _BY_CLIP
    dev: float = 10.0
    test: float = 10.0
    held_out: list[str] = []  # noqa: RUF012 (pydantic copies it)
    seed: int = 0


def show(scene: Scene) -> None:
    session, corpus = scene.session, scene.corpus
    marks = session.marks_of(SplitMarks)
    if (in_use := corpus.resplitting) and marks.shows != repr(in_use):
        _fill_in(marks, in_use)
    marks.shows = repr(in_use)
    has_text = corpus.has("text")
    columns = [name for name in group_columns(corpus) if name != "split"] + ["text"] * has_text
    if marks.by not in columns:
        marks.by, marks.held_out = _BY_CLIP, []

    def choose(by: str) -> None:
        marks.by, marks.held_out = by, []

    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = as_selectbox(
            [_BY_CLIP, *columns], bound(session, "split_by", marks.by, choose, form=tuple(columns))
        )
        st.selectbox("Split by", format_func=lambda name: name or "clip", width=180, **options)
        share: dict[str, Any] = {
            "min_value": 0.0,
            "max_value": 99.0,
            "step": 5.0,
            "format": "%g",
            "width": 130,
        }
        st.number_input("Dev (%)", **share, **remembered(session, marks, "dev"))
        st.number_input(
            "Test (%)", disabled=bool(marks.held_out), **share, **remembered(session, marks, "test")
        )
        st.number_input("Seed", step=1, width=110, **remembered(session, marks, "seed"))
        if marks.by not in (_BY_CLIP, "text"):
            _held_out(scene, marks)
    how = f"All the clips of one {marks.by} stay in one split."
    if marks.by == _BY_CLIP:
        how = (
            "Clips are dealt at random"
            + ", evenly within each label" * ("label" in columns)
            + ". Those of one recording stay together."
        )
    text.plain(
        f"{how} The files aren't changed, and exported snippets make the same split.", "small"
    )
    with st.container(horizontal=True):
        st.button(
            "Make this split", type="primary", on_click=action(session, _apply_split, scene, marks)
        )
        if corpus.resplitting:
            st.button(
                "Back to the corpus's own splits",
                on_click=action(session, session.resplit, None),
            )
    if corpus.splits:
        _current_splits(scene, scene.kept.corpus)


def _fill_in(marks: SplitMarks, how: Resplit) -> None:
    shares = dict(how.shares)
    dev, test = shares.get("dev", 0.0), shares.get("test", 0.0)
    marks.by, marks.seed = how.by or _BY_CLIP, how.seed
    marks.held_out = list(test) if isinstance(test, tuple) else []
    marks.dev = 0.0 if isinstance(dev, tuple) else round(100 * dev, 9)
    marks.test = marks.test if isinstance(test, tuple) else round(100 * test, 9)


def _held_out(scene: Scene, marks: SplitMarks) -> None:
    def values() -> list[str]:
        return distinct_in_order(scene.corpus.clips[marks.by]).cast(pl.String).to_list()

    known = recall(scene.session, "held out", values, (scene.corpus, marks.by))
    offered = dict.fromkeys([*known[:_MOST_OFFERED], *marks.held_out])
    st.multiselect(
        "Or test on exactly these",
        placeholder="any",
        accept_new_options=len(known) > _MOST_OFFERED,
        **as_pills(offered, remembered(scene.session, marks, "held_out")),
    )


def _apply_split(scene: Scene, marks: SplitMarks) -> None:
    test = 0 if marks.held_out else marks.test
    if marks.dev + test >= 100:
        raise CorpusError("Dev and test leave nothing to train on. Lower one of them.")
    percents = {"train": 100 - marks.dev - test, "dev": marks.dev, "test": test}
    shares = {name: share / 100 for name, share in percents.items() if share}
    held = {"test": marks.held_out} if marks.held_out else {}
    how, now = Resplit.of(shares | held, marks.by or None, marks.seed), scene.session.work.settings
    if now.resplit and now.resplit.how == how:  # to deal again would move the kept clips
        scene.session.say("note", "These are the splits in use. Another seed deals them anew.")
    else:
        scene.session.resplit(how)


def _current_splits(scene: Scene, corpus: Corpus) -> None:
    """`corpus` is without the excluded clips."""
    sizes = corpus.clips.group_by("split").agg(pl.len(), pl.col("seconds").sum())
    found = {name: rest for name, *rest in sizes.rows()}
    text.section("The new splits" if corpus.resplitting else "The corpus's own splits")
    said = {
        name: f"{counted(found[name][0], 'clip')} ({percent(found[name][0] / len(corpus))}), "
        + scene.units.total(found[name][1])
        for name in corpus.splits[:12]
    }
    if (how := corpus.resplitting) and how.by not in (None, "id", "text"):
        values = how.column(corpus.clips).cast(pl.String)
        for name in said.keys() - {"train"}:
            held = distinct_in_order(values.filter(corpus.clips["split"] == name))
            said[name] += f". Held out: {join_names(held, _MOST_NAMED)}"
    text.facts(said)
