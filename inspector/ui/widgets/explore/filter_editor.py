"""The controls that add a condition to the filter. Each applies at once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl
import streamlit as st

from ....corpus import Corpus, CorpusError
from ....corpus.memory import recall
from ....corpus.naming import distinct_in_order
from ....present.filters import (
    NONE,
    Between,
    Condition,
    Filter,
    Flagged,
    OneOf,
    Treated,
    column,
    title_of,
)
from ....present.groups import group_columns, is_ranged
from ....present.model_errors import CER, VERDICT, WER, comparison_of
from ....present.summary import findings_of
from ....present.treatment import TREATMENTS
from ...state.scene import Scene
from ...state.session import Marks
from .. import text, waiting
from ..binding import as_pills, as_selectbox, bound, optional_number
from .filtering import clip_marks

_MOST_OFFERED = 1000  # values in a list; a longer one is slow to open, and others can be typed
_Set = Callable[[Condition | None], None]


class EditorMarks(Marks):
    subject: str = "column seconds"


def filter_editor(scene: Scene) -> None:
    session, whole = scene.session, scene.corpus.whole()
    marks, own = clip_marks(scene), session.marks_of(EditorMarks)
    comparison = comparison_of(whole)
    names = ("seconds", *(comparison.columns if comparison else ()), *group_columns(whole))
    titles = {f"column {name}": title_of(name) for name in names}
    titles |= {"finding": "A finding", "config": "What the config does"}
    subject = own.subject = own.subject if own.subject in titles else "column seconds"
    keywords = bound(
        session, "filter_by", subject, lambda new: setattr(own, "subject", new), form=tuple(titles)
    )
    st.selectbox("Filter by", format_func=titles.__getitem__, **as_selectbox(titles, keywords))

    def put(condition: Condition | None) -> None:
        wanted: Filter = marks.wanted
        marks.narrow(wanted.requiring(condition) if condition else wanted.without(subject))

    name = subject.removeprefix("column ")
    if subject == "finding":
        _finding(scene, marks.wanted.on(subject), put)
    elif subject == "config":
        _treatment(scene, marks.wanted.on(subject), put)
    elif name in ("seconds", WER, CER) or (name != VERDICT and is_ranged(whole.clips[name])):
        _range(scene, name, lambda: marks.wanted.on(subject), put)
    else:
        _values(scene, whole, name, marks.wanted.on(subject), put)


def _range(scene: Scene, name: str, current: Callable[[], Condition | None], put: _Set) -> None:
    def ends() -> dict[str, Any]:
        now = current()
        return {end: getattr(now, end, None) for end in ("low", "high")}

    def write(end: str, value: float | None) -> None:
        low, high = (ends() | {end: value}).values()
        if low is not None and high is not None and low > high:
            raise CorpusError(
                f"No number lies from {low:g} to {high:g}. Change the other end first."
            )
        put(None if low is None and high is None else Between(column=name, low=low, high=high))

    unit = {"seconds": f" ({scene.units.name})", WER: " (%)", CER: " (%)"}.get(name, "")
    with st.container(horizontal=True, wrap=False):
        for end, label in (("low", "From"), ("high", "To")):
            keywords = optional_number(
                scene.session, f"filter_{end}_{name}", ends()[end], partial(write, end), False
            )
            st.text_input(label + unit, placeholder="any", **keywords)


def _values(scene: Scene, whole: Corpus, name: str, now: Condition | None, put: _Set) -> None:
    def commonest() -> tuple[list[str], bool]:
        """The values to offer, and whether there are more."""
        values = column(whole, name)
        assert values is not None
        counts = values.cast(pl.String).fill_null(NONE).rename("value").value_counts()
        ranked = counts.sort("count", "value", descending=[True, False])["value"]
        return distinct_in_order(ranked.head(_MOST_OFFERED)).to_list(), len(ranked) > _MOST_OFFERED

    def write(values: list[str]) -> None:
        chosen = tuple(None if value == NONE else value for value in values)
        put(OneOf(column=name, values=chosen) if chosen else None)

    values, is_long = recall(scene.session, "filter values", commonest, (whole, name))
    chosen = [NONE if each is None else each for each in getattr(now, "values", ())]
    offered = dict.fromkeys([*values, *chosen])
    keywords = bound(scene.session, f"filter_values_{name}", chosen, write)
    st.multiselect(
        "Values", placeholder="any", accept_new_options=is_long, **as_pills(offered, keywords)
    )
    if is_long:
        text.plain(f"The {_MOST_OFFERED:,} commonest are listed. Type any other in full.", "small")


def _finding(scene: Scene, now: Condition | None, put: _Set) -> None:
    whole = scene.whole.kept.corpus
    found = waiting.result_of(
        scene.session, "filter findings", whole, lambda _: findings_of(whole), "Checking"
    )
    if found is None:
        return
    titles = {each.kind: each.title for each in found}

    def write(kind: str | None) -> None:
        put(Flagged(kind=kind, title=titles[kind]) if kind else None)

    kind = getattr(now, "kind", None)
    keywords = bound(
        scene.session, "filter_finding", kind if kind in titles else None, write, form=tuple(titles)
    )
    empty = "any" if titles else "Health has found nothing"
    st.selectbox(
        "Finding",
        format_func=titles.__getitem__,
        placeholder=empty,
        **as_selectbox(titles, keywords),
    )


def _treatment(scene: Scene, now: Condition | None, put: _Set) -> None:
    def write(how: str | None) -> None:
        put(Treated(how=how) if how else None)

    keywords = bound(scene.session, "filter_config", getattr(now, "how", None), write)
    st.selectbox(
        "The clip is",
        format_func=TREATMENTS.__getitem__,
        placeholder="any",
        **as_selectbox(TREATMENTS, keywords),
    )
