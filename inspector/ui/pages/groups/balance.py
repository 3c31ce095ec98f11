"""Each label's share of the corpus, of each split, and of a balanced epoch."""

from typing import Any

import polars as pl
import streamlit as st

from ....corpus.memory import recall
from ....present.filters import OneOf
from ....present.groups import class_balance, drawn_classes
from ....wording import counted, percent
from ...state.scene import Scene
from ...widgets import text, waiting
from ...widgets.explore import show_clips
from ...widgets.explore.table import Column, Paging, table

_PAGE_ROWS = 20
_MOST_SPLITS = 5  # as many as fit beside each other at 1024 pixels


class BalanceMarks(Paging):
    sort: str = "clips"
    descending: bool = True


class DrawMarks(Paging):
    sort: str = "kept"
    descending: bool = True


def show(scene: Scene) -> None:
    """`scene` has the open split, which is what the config draws from."""
    if scene.config.sampling.balance or scene.config.sampling.weights:
        with st.container(), text.showing_errors():
            _drawn(scene)
    _by_split(scene.whole)


def _drawn(scene: Scene) -> None:
    session, marks = scene.session, scene.session.marks_of(DrawMarks)
    if (plan := waiting.awaited_plan(scene)) is None:
        return
    counts = recall(session, "drawn", lambda: drawn_classes(plan.schedule), scene.key)
    counts = counts.with_columns(turns=pl.col("drawn") / pl.col("kept"))
    turns = counts["turns"].to_numpy()
    text.section(
        f"In an epoch, a clip comes {turns.min():.2g} to {round(turns.max(), 1):g} times",
        f"On average, for the {counted(len(plan.schedule.kept), 'clip')} that training keeps. "
        "Within a class, no clip comes again until all have had their turn.",
    )
    counts = _sorted(counts, marks.sort, marks.descending)
    page = counts[marks.page(counts.height, _PAGE_ROWS)]
    cells = _shares(counts, page, {"kept": "Before", "drawn": "In an epoch"})
    cells[Column("turns", "Times each clip comes", "number")] = [f"{n:,.2f}" for n in page["turns"]]
    _linked_table(scene, "drawn_table", "A balanced epoch", cells, marks, counts)


def _sorted(counts: pl.DataFrame, order: str, descending: bool) -> pl.DataFrame:
    """`counts` comes in the labels' own order, which has 2 before 10."""
    key = pl.int_range(pl.len()) if order == "label" else order
    return counts.sort(key, descending=descending, maintain_order=True)


def _shares(
    counts: pl.DataFrame, page: pl.DataFrame, titles: dict[str, str]
) -> dict[Column, list[Any]]:
    """The cells of a page: its labels, and for each titled column their shares, on one scale."""
    totals = {name: counts[name].sum() or 1 for name in titles}
    largest = max(counts[name].to_numpy().max() / totals[name] for name in titles)
    cells: dict[Column, list[Any]] = {Column("label", "Label"): page["label"].to_list()}
    for name, title in titles.items():
        cells[Column(name, title, "share")] = [
            {
                "text": f"{count:,.0f} ({percent(count / totals[name])})",
                "bar": count / totals[name] / largest,
            }
            for count in page[name]
        ]
    return cells


def _by_split(scene: Scene) -> None:
    session, corpus = scene.session, scene.kept.corpus
    marks, splits = session.marks_of(BalanceMarks), corpus.splits[:_MOST_SPLITS]
    counts = recall(session, "balance", lambda: class_balance(corpus, splits), corpus)
    sizes = counts["clips"].to_numpy()
    fewest, most = int(sizes.min()), int(sizes.max())
    verdict = f"Each label has {counted(most, 'clip')}"
    if fewest < most:
        verdict = f"The commonest label has {most / fewest:,.1f} times the clips of the rarest"
    remarks = [
        f"{counted(counts.height, 'label')}. Shares are of the labelled clips in each column."
    ]
    if unlabelled := corpus.clips["label"].null_count():
        remarks.append(f"Unlabelled: {counted(unlabelled, 'clip')}.")
    if corpus.splits[_MOST_SPLITS:]:
        remarks.append(f"The first {_MOST_SPLITS} splits are shown.")
    text.section(verdict, " ".join(remarks))

    counts = _sorted(counts, marks.sort if marks.sort in counts else "clips", marks.descending)
    page = counts[marks.page(counts.height, _PAGE_ROWS)]
    titles = {"clips": "All"} | {str(at): name for at, name in enumerate(splits)}
    cells = _shares(counts, page, titles)
    _linked_table(scene, "balance_table", "Class balance", cells, marks, counts)


def _linked_table(
    scene: Scene, key: str, title: str, cells: Any, marks: Paging, counts: pl.DataFrame
) -> None:
    size: dict[str, Any] = {"total": counts.height, "size": _PAGE_ROWS}
    if (picked := table(scene.session, key, title, cells, marks, links=True, **size)) is not None:
        wanted = OneOf(column="label", values=(counts["label"][picked],))
        show_clips(scene, wanted, every_split=scene.corpus is scene.corpus.whole(), narrow=True)
