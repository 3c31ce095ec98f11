"""The tab's one filter: where it is kept, its chips, and the way to it from any page."""

from collections.abc import Mapping
from dataclasses import replace

import streamlit as st
from pydantic import Field

from ....collate.arrays import Ints
from ....corpus.memory import recall
from ....present.filters import DETAIL, Between, Condition, Filter, Flagged, Picked, Treated, find
from ....present.model_errors import clip_errors, comparison_of
from ... import navigation
from ...state.scene import Scene
from .. import waiting
from .table import Chip, Paging, chips

_SCOPE = "scope"


class ClipMarks(Paging):
    """The filter, and the order and the place in the list of its clips."""

    wanted: Filter = Filter()
    sort: str = "seconds"
    descending: bool = True
    reviewed: tuple[tuple[str, ...], tuple[str, ...]] | None = Field(default=None, exclude=True)
    """The exclusions when the list was made, and after the viewer last changed them."""
    split: str | None = None
    rate: float | None = None
    """The sidebar's split and a series' rate, as they were when the filter was last used."""

    def follow(self, split: str | None, rate: float | None) -> None:
        """A split chosen since replaces the filter's own, and lengths keep their steps."""
        if self.split is not None:
            if split != self.split:
                self.narrow(self.wanted.in_open_split())
            if rate != self.rate and isinstance(ends := self.wanted.on("column seconds"), Between):
                self.wanted = self.wanted.requiring(ends.at_rate(self.rate, rate))
        self.split, self.rate = split, rate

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


def clip_marks(scene: Scene) -> ClipMarks:
    marks, corpus = scene.session.marks_of(ClipMarks), scene.corpus
    marks.follow(
        scene.session.split or "", corpus.options.series_rate if corpus.is_series else None
    )
    return marks


def _is_ranked(condition: Condition) -> bool:
    return isinstance(condition, Flagged) or (
        isinstance(condition, Picked) and bool(condition.details)
    )


def show_clips(
    scene: Scene, *conditions: Condition, every_split: bool = False, narrow: bool = False
) -> None:
    """Replace the filter, or `narrow` it, and go to Clips. This can't be called in a callback."""
    marks = clip_marks(scene)
    if not narrow:
        marks.narrow(Filter())
    marks.narrow(marks.wanted.narrowed(conditions, every_split))
    st.switch_page(navigation.page("clips"))


def count_matching(scene: Scene, *conditions: Condition, every_split: bool = False) -> int:
    """How many clips a narrowing pick will list, less the excluded. Raises `CollateError`."""
    wanted = clip_marks(scene).wanted.narrowed(conditions, every_split)
    within = replace(scene, corpus=wanted.scope(scene.corpus))

    def count() -> int:
        return len(counted_rows(within, wanted, find(*within.key, wanted).rows))

    return recall(scene.session, "count matching", count, (within.key, wanted))


def await_errors(scene: Scene) -> bool:
    """False, and a progress bar, while the corpus's predictions are being scored."""
    whole = scene.corpus.whole()
    if comparison_of(whole) is None:
        return True
    scored = waiting.result_of(
        scene.session, "errors", whole, lambda _: clip_errors(whole), "Scoring the predictions"
    )
    return scored is not None


def counted_rows(scene: Scene, wanted: Filter, rows: Ints) -> Ints:
    """Those of a filter's `rows` that aren't excluded, unless it asks for clips that are lost."""
    treated = wanted.on("config")
    if isinstance(treated, Treated) and treated.how in ("excluded", "dropped", "cut"):
        return rows
    return rows[~scene.exclusions[0][rows]]


def filter_chips(scene: Scene, *, with_split: bool = True) -> None:
    """A chip for each part of the filter, which removes that part."""
    marks, corpus = clip_marks(scene), scene.corpus
    phrases = marks.wanted.phrases(scene.units, scene.config)
    if with_split and len(corpus) < len(corpus.whole()) and "column split" not in phrases:
        where = "every split" if marks.wanted.every_split else f"split {corpus.options.split}"
        phrases = {_SCOPE: f"in {where}"} | phrases

    def remove(subject: str) -> None:
        others: dict[str, Mapping[str, object]] = {
            _SCOPE: {"every_split": not marks.wanted.every_split},
            "words": {"words": ""},
        }
        marks.narrow(marks.wanted.without(subject).model_copy(update=others.get(subject)))

    items = [
        Chip(subject, words.removeprefix("with "), "✕", f"Remove the filter: {words}")
        for subject, words in phrases.items()
    ]
    if items:
        chips(scene.session, "filter_chips", "Filter", items, remove)
