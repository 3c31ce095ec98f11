"""The tab's one filter: where it is kept, its chips, and the way to it from any page."""

from collections.abc import Mapping
from dataclasses import replace

import streamlit as st
from pydantic import Field

from ....corpus.memory import recall
from ....present.filters import DETAIL, Condition, Filter, Flagged, Picked, find
from ... import navigation
from ...state.scene import Scene
from .table import Chip, Paging, chips

_OPEN_SPLIT = "open split"


class ClipMarks(Paging):
    """The filter, and the order and the place in the list of its clips."""

    wanted: Filter = Filter()
    sort: str = "seconds"
    descending: bool = True
    reviewed: tuple[tuple[str, ...], tuple[str, ...]] | None = Field(default=None, exclude=True)
    """The exclusions when the list was made, and after the viewer last changed them."""

    def narrow(self, wanted: Filter) -> None:
        """Change the filter, and start at the top. A finding's clips come worst first."""
        if wanted == self.wanted:
            return
        if any(
            _is_ranked(each) and each not in self.wanted.conditions for each in wanted.conditions
        ):
            self.sort, self.descending = DETAIL, False
        elif self.sort == DETAIL and not any(map(_is_ranked, wanted.conditions)):
            self.sort, self.descending = "seconds", True
        self.wanted, self.place, self.reviewed = wanted, 0, None


def _is_ranked(condition: Condition) -> bool:
    return isinstance(condition, Flagged) or (
        isinstance(condition, Picked) and bool(condition.details)
    )


def show_clips(
    scene: Scene, *conditions: Condition, every_split: bool = False, narrow: bool = False
) -> None:
    """Replace the filter, or `narrow` it, and go to Clips. This can't be called in a callback."""
    marks = scene.session.marks_of(ClipMarks)
    if not narrow:
        marks.narrow(Filter())
    marks.narrow(marks.wanted.narrowed(conditions, every_split))
    st.switch_page(navigation.page("clips"))


def count_matching(scene: Scene, *conditions: Condition, every_split: bool = False) -> int:
    """How many clips a narrowing pick will list, less the excluded. Raises `CollateError`."""
    wanted = scene.session.marks_of(ClipMarks).wanted.narrowed(conditions, every_split)
    within = replace(scene, corpus=wanted.scope(scene.corpus))

    def count() -> int:
        return int((~within.exclusions[0][find(*within.key, wanted).rows]).sum())

    return recall(scene.session, "count matching", count, (within.key, wanted))


def filter_chips(scene: Scene, *, with_split: bool = True) -> None:
    """A chip for each part of the filter, which removes that part."""
    marks, corpus = scene.session.marks_of(ClipMarks), scene.corpus
    phrases = marks.wanted.phrases(scene.units, scene.config)
    if with_split and len(marks.wanted.scope(corpus)) < len(corpus.whole()):
        phrases = {_OPEN_SPLIT: f"in split {corpus.options.split}"} | phrases

    def remove(subject: str) -> None:
        others: dict[str, Mapping[str, object]] = {
            _OPEN_SPLIT: {"every_split": True},
            "words": {"words": ""},
        }
        marks.narrow(marks.wanted.without(subject).model_copy(update=others.get(subject)))

    items = [
        Chip(subject, words.removeprefix("with "), "✕", f"Remove the filter: {words}")
        for subject, words in phrases.items()
    ]
    if items:
        chips(scene.session, "filter_chips", "Filter", items, remove)
