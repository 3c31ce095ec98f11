"""One row for each group, with its lengths on an axis that all share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
import streamlit as st

from ....corpus.memory import recall
from ....present.filters import find, title_of
from ....present.groups import Groups, group_columns
from ....present.model_errors import CER, NORMALISED, WER, WRONG, clip_errors, comparison_of
from ....wording import counted, percent
from ...state.scene import Scene
from ...widgets import text
from ...widgets.binding import as_selectbox, bound
from ...widgets.explore import show_clips
from ...widgets.explore.filtering import clip_marks
from ...widgets.explore.table import Column, Paging, table

_PAGE_ROWS = 20


class GroupMarks(Paging):
    by: str = ""
    sort: str = "clips"
    descending: bool = True


def show(scene: Scene) -> None:
    session, corpus = scene.session, scene.kept.corpus
    marks, names = session.marks_of(GroupMarks), group_columns(corpus)
    by = marks.by if marks.by in names else names[0]
    groups = recall(session, "side by side", lambda: _groups(scene, by), (corpus, by))

    def choose(name: str) -> None:
        marks.by, marks.place = name, 0

    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        keywords = as_selectbox(names, bound(session, "groups_by", by, choose, form=tuple(names)))
        st.selectbox(
            "Group by",
            format_func=lambda name: f"By {name}",
            label_visibility="collapsed",
            width=190,
            **keywords,
        )
        text.plain(
            f"{counted(groups.table.height, 'group')}. Click one to list its clips.", "small"
        )
        can_decode = corpus.clips["has_audio"].any() and not corpus.is_series
        if can_decode and not corpus.options.verify:
            st.button(
                "Decode every clip",
                icon=":material/hearing:",
                help="Adds each group's loudness and edge silence.",
                on_click=lambda: session.scan_with(verify=True),
            )
    rows = _with_matches(scene, groups)
    sort = "median" if marks.sort == "lengths" else marks.sort if marks.sort in rows else "clips"
    order = "code" if sort == "name" else sort  # which puts numbers in their own order
    rows = rows.sort(order, descending=marks.descending, nulls_last=True, maintain_order=True)
    page = rows[marks.page(rows.height, _PAGE_ROWS)]
    cells = _cells(scene, by, groups, page)
    picked = table(
        session,
        "group_table",
        "Groups",
        cells,
        marks,
        total=rows.height,
        size=_PAGE_ROWS,
        links=True,
    )
    if picked is not None:
        show_clips(scene, groups.condition(rows["code"][picked]), every_split=True, narrow=True)


def _groups(scene: Scene, by: str) -> Groups:
    if comparison_of(scene.corpus) is None:
        return Groups(scene.kept.corpus, by)
    return Groups(scene.kept.corpus, by, clip_errors(scene.corpus).filter(~scene.exclusions[0]))


def _with_matches(scene: Scene, groups: Groups) -> pl.DataFrame:
    """The groups, each with the number of its clips that the filter lets through."""
    wanted = clip_marks(scene).wanted
    if not wanted.conditions and not wanted.words.strip():
        return groups.table
    found = recall(scene.session, "matches", lambda: find(*scene.key, wanted), (scene.key, wanted))
    matches = np.isin(np.flatnonzero(~scene.exclusions[0]), found.rows)
    return groups.table.with_columns(matching=groups.count_matches(matches))


def _cells(scene: Scene, by: str, groups: Groups, page: pl.DataFrame) -> dict[Column, list[Any]]:
    units, everyone, most = scene.units, len(groups.codes), groups.table["clips"].to_numpy().max()
    heights = groups.histograms(page["code"].to_numpy()).round(3).tolist()
    cells: dict[Column, list[Any]] = {
        Column("name", title_of(by)): page["name"].to_list(),
        Column("clips", "Clips", "share"): [
            {"text": f"{count:,} ({percent(count / everyone)})", "bar": count / most}
            for count in page["clips"]
        ],
        Column(
            "lengths",
            f"Lengths, 0 to {units.length(groups.reach)}",
            "spark",
            "The line is the median.",
        ): [
            {
                "text": f"Median {units.length(median)}",
                "heights": bars,
                "mark": min(median / groups.reach, 1),
            }
            for median, bars in zip(page["median"], heights, strict=True)
        ],
    }
    figures: dict[str, tuple[str, Callable[[Any], str], str]] = {
        WER: ("WER", percent, f"All the group's word errors ÷ all its words. {NORMALISED}"),
        CER: ("CER", percent, "The same for characters"),
        WRONG: ("Wrong", percent, "The share of its scored clips whose prediction is wrong"),
        "scored": ("Scored", "{:,}".format, "Clips with a prediction that can be judged"),
        "median": ("Median", units.length, "The median length"),
        "total": ("Total", units.total, "The length of all its clips"),
        "matching": ("Match", "{:,}".format, "Clips that match the filter"),
        "speakers": ("Speakers", "{:,}".format, ""),
        "labels": ("Labels", "{:,}".format, ""),
        "pace": ("Chars/s", "{:.1f}".format, "The median of characters a second"),
        "loudness": (
            "Loudness",
            "{:.0f} dB".format,
            "The median of the clips' loudest 20 ms, in dBFS",
        ),
        "silence": ("Silence", percent, "The share that is silence at the clips' ends"),
    }
    for name, (title, say, meaning) in figures.items():
        if name in page:
            said = ["" if value is None else say(value) for value in page[name]]
            cells[Column(name, title, "number", meaning)] = said
    return cells
