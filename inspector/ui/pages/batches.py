"""Batches: the real output of the collator, for any batch of the epoch."""

import numpy as np
import streamlit as st

from ...corpus.memory import recall
from ...plan import Plan
from ...present import pictures
from ...present.batch import BatchView, batch_view, row_sound
from ...present.filters import Picked
from ...present.pictures.canvas import Area, data_url
from ...present.sound import LONGEST_SECONDS
from ...present.treatment import treatment_of
from ...wording import counted, percent
from ..state.scene import Scene
from ..widgets import text, waiting
from ..widgets.binding import as_selectbox, bound, expander
from ..widgets.explore import show_clips
from ..widgets.explore.component import mount
from ..widgets.explore.table import Position
from ..widgets.explore.viewer import Shown, list_viewer


class BatchMarks(Position):
    """The batch. `place` is the row in it."""

    number: int = 0


def show(scene: Scene) -> None:
    session, corpus = scene.session, scene.corpus
    with text.headline_on_error("These settings give no batches on this corpus"):
        plan = waiting.awaited_plan(scene)
    if plan is None:
        return
    marks = session.marks_of(BatchMarks)
    number = marks.number = min(marks.number, len(plan.epoch) - 1)
    _headline(scene, plan, number)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        _chooser(scene, plan, marks)
        if st.button("Show these clips"):
            rows, title = np.array(plan.epoch.batch(number)), f"of batch {number + 1:,}"
            show_clips(scene, Picked.of(corpus, rows, title, config=scene.config))
        row_box = st.container()
    view = waiting.result_of(
        session,
        "batch",
        (scene.key, number),
        lambda progress: batch_view(plan, number, progress),
        "Building the batch",
    )
    if view is None:
        return
    row = marks.place = min(marks.place, len(view.clips) - 1)
    names = _row_names(scene, view)
    with row_box:
        keywords = bound(
            session, "row", row, lambda new: setattr(marks, "place", new), form=tuple(names)
        )
        options = as_selectbox(range(len(names)), keywords)
        st.selectbox("Row", format_func=names.__getitem__, label_visibility="collapsed", **options)
    with st.container(gap="xsmall"):
        if view.note:
            text.notice(view.note)
        _picture(scene, view, marks, names)

    def at(place: int) -> Shown:
        cut = view.cuts[place]
        return Shown(cut.clip, treatment=treatment_of(plan.schedule, cut.clip, scene.units, cut))

    list_viewer(scene, "row_viewer", at, len(names), marks)
    _tensors(scene, plan, view, row)


def _headline(scene: Scene, plan: Plan, number: int) -> None:
    epoch, length = plan.epoch, scene.units.length(plan.padded_seconds[number])
    size, name = int(epoch.sizes[number]), f"Batch {number + 1:,} of {len(epoch):,}"
    detail = f"{counted(size, 'row')}, padded to {length}."
    if epoch.packed:
        detail = f"{counted(size, 'clip')}, packed into one row of {length}."
    if epoch.parts > 1:
        step, part = divmod(number, epoch.parts)
        name = f"Part {part + 1} of step {step + 1:,}"
        clips = int(epoch.sizes[epoch.step_of == step].sum())
        detail += f" The step has {counted(clips, 'clip')} in {epoch.parts} parts."
    text.headline(
        f"{name} is {percent(plan.batch_padding[number])} padding",
        f"{detail} The whole first epoch is {percent(plan.padding)} padding.",
    )


def _chooser(scene: Scene, plan: Plan, marks: BatchMarks) -> None:
    number, count = marks.number, len(plan.epoch)

    def go(to: int) -> None:
        marks.number, marks.place = max(0, min(int(to), count - 1)), 0

    st.button("Previous", disabled=not number, on_click=lambda: go(marks.number - 1))
    st.number_input(
        "Batch",
        step=1,
        width=80,
        label_visibility="collapsed",
        **bound(scene.session, "batch_number", number + 1, lambda new: go(new - 1)),
    )
    st.button("Next", disabled=number == count - 1, on_click=lambda: go(marks.number + 1))
    st.button("Most padded", on_click=go, args=[plan.batch_padding.argmax()])
    st.button("Largest", on_click=go, args=[plan.batch_seconds.argmax()])


def _row_names(scene: Scene, view: BatchView) -> list[str]:
    ids = scene.corpus.clips["id"].gather(view.clips)
    return [
        f"{row}: {id_}" + " (cropped)" * bool(view.cropped[row].any())
        for row, id_ in enumerate(ids)
    ]


def _picture(scene: Scene, view: BatchView, marks: BatchMarks, names: list[str]) -> None:
    at_once = pictures.rows_at_once(view)
    first = marks.place // at_once * at_once
    rows = range(first, min(first + at_once, len(names)))

    def draw() -> tuple[str, tuple[Area, ...]]:
        picture = pictures.batch(view, rows, scene.units)
        return data_url(picture.png()), picture.areas

    def pick(row: int) -> None:
        marks.place = row

    url, areas = recall(scene.session, "batch picture", draw, (view, rows))
    data = {"url": url, "alt": "The batch's rows and padding", "chosen": marks.place}
    data["areas"] = [area._asdict() | {"name": f"Row {names[area.row]}"} for area in areas]
    mount(scene.session, "rows", "batch_rows", data, {"row": pick})
    remarks = ["Click a row to open it below."]
    if view.drops_first_coefficient:
        remarks.append("Coefficient 0 is left out of the picture, which it would swamp.")
    elif view.inputs is not None and not view.is_image:
        remarks.append("Each is drawn to its own scale.")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        if len(rows) < len(names):
            remarks.insert(0, f"Rows {first} to {rows[-1]} of {len(names):,} are drawn.")
        text.plain(" ".join(remarks), "small")
        if len(rows) < len(names):
            st.button("Earlier rows", disabled=not first, on_click=pick, args=[first - at_once])
            st.button(
                "Later rows", disabled=rows.stop == len(names), on_click=pick, args=[rows.stop]
            )


def _tensors(scene: Scene, plan: Plan, view: BatchView, row: int) -> None:
    text.section("What the model is given")
    shapes = [(key, *rest) for key, rest in view.tensors.items()]
    left, right = st.columns(2, gap="medium")
    with left:
        text.table(["Key", "Shape", "Type"], shapes, numbers=2)
    if view.inputs is None or scene.corpus.is_series:
        return
    with right:
        if (box := expander("Hear the row with its padding", "padded_row", "hearing")).open:
            with box, text.showing_errors():
                st.audio(row_sound(plan, view, row), alt="The padded row")
                if view.seconds > LONGEST_SECONDS:
                    text.plain(f"The player has the first {LONGEST_SECONDS} s.", "small")
