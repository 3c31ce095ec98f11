"""Each label's share of the corpus, and of each split."""

from typing import Any

from ....corpus.memory import recall
from ....present.filters import OneOf
from ....present.groups import class_balance
from ....wording import counted, percent
from ...state.scene import Scene
from ...widgets import text
from ...widgets.explore import show_clips
from ...widgets.explore.table import Column, Paging, table

_PAGE_ROWS = 20
_MOST_SPLITS = 5  # as many as fit beside each other at 1024 pixels


class BalanceMarks(Paging):
    sort: str = "clips"
    descending: bool = True


def show(scene: Scene) -> None:
    session, corpus = scene.session, scene.corpus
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

    order = marks.sort if marks.sort in counts else "clips"
    counts = counts.sort(order, descending=marks.descending, maintain_order=True)
    page = counts[marks.page(counts.height, _PAGE_ROWS)]
    titles = {"clips": "All"} | {str(at): name for at, name in enumerate(splits)}
    totals = {name: counts[name].sum() or 1 for name in titles}
    largest = max(counts[name].to_numpy().max() / totals[name] for name in titles)
    cells: dict[Column, list[Any]] = {Column("label", "Label"): page["label"].to_list()}
    for name, title in titles.items():
        cells[Column(name, title, "share")] = [
            {
                "text": f"{count:,} ({percent(count / totals[name])})",
                "bar": count / totals[name] / largest,
            }
            for count in page[name]
        ]
    picked = table(
        session,
        "balance_table",
        "Class balance",
        cells,
        marks,
        total=counts.height,
        size=_PAGE_ROWS,
        links=True,
    )
    if picked is not None:
        show_clips(
            scene, OneOf(column="label", values=(counts["label"][picked],)), every_split=True
        )
