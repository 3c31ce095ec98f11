"""What a config costs in detail: who pays, what is cut, and the CTC check."""

from functools import partial

import streamlit as st

from ....collate.features import extractor_for
from ....corpus.memory import recall
from ....plan import Plan, infinite_ctc, who_pays
from ....present.filters import Picked
from ....present.summary import groupings
from ....present.treatment import rows_by_loss
from ....wording import counted, percent
from ...state.scene import Scene
from ...state.session import Marks
from ...widgets import text, waiting
from ...widgets.binding import as_pills, as_selectbox, bound, expander, remembered
from ...widgets.explore import show_clips, viewer
from .fields import field

_MOST_GROUPS = 12
_MOST_CLIPS = 30
_MOST_FRAMES = 200  # per second: twice the rate of the usual 10 ms hop, which no CTC model exceeds


class CostMarks(Marks):
    pays_by: str = ""
    heard: int = -1


def show(scene: Scene) -> None:
    with st.container(gap="xsmall"), text.showing_errors():
        _who_pays(scene)
    if (box := expander("Hear what is cut", "hear", "hearing")).open:
        with box, text.showing_errors():
            if plan := waiting.awaited_plan(scene):
                _cut_clip_viewer(scene, plan)
    has_text = scene.corpus.has("text")
    if has_text and (box := expander("CTC check", "ctc", "rule")).open:
        with box, text.showing_errors():
            _ctc(scene)


def _who_pays(scene: Scene) -> None:
    session, corpus, plan = scene.session, scene.corpus, scene.plan()
    groups = [by for by in ("speaker", "label") if by in groupings(corpus)]
    if not groups:
        text.section("Who pays", "The clips have no speakers or labels to tell losses apart by.")
        return
    if plan is None or not plan.lost:
        why = "other epochs see what a random crop leaves out"
        why = why if plan and plan.deferred else "every clip is kept whole"
        text.section("Who pays", f"Nobody: {why}." if plan else "Counting…")
        return
    marks = session.marks_of(CostMarks)
    marks.pays_by = marks.pays_by if marks.pays_by in groups else groups[0]
    with st.container(horizontal=True, vertical_alignment="center"):
        text.section("Who pays")
        by = st.segmented_control(
            "Who pays",
            format_func=lambda name: f"By {name}",
            required=True,
            label_visibility="collapsed",
            **as_pills(groups, remembered(session, marks, "pays_by")),
        )
    table = recall(session, "who_pays", lambda: who_pays(plan, by), (scene.key, by))
    rows = [
        [
            row["group"] + (" ⚠" if row["unfair"] else ""),
            *(f"{row[name]:,}" for name in ("clips", "cropped", "dropped")),
            *(percent(row[name]) for name in ("lost", "share_of_audio", "share_of_loss")),
        ]
        for row in table.head(_MOST_GROUPS).iter_rows(named=True)
    ]
    header = [by.capitalize(), "Clips", "Cropped", "Dropped", "Loses", "Of corpus", "Of all loss"]
    text.table(header, rows, numbers=6)
    if table.height > _MOST_GROUPS:
        text.plain(f"The {_MOST_GROUPS} hardest hit of {table.height:,}.", "small")


def _cut_clip_viewer(scene: Scene, plan: Plan) -> None:
    corpus, units = scene.corpus, scene.units
    rows = recall(scene.session, "losers", lambda: rows_by_loss(plan), scene.key)
    if not len(rows):
        text.plain("Nothing is cropped or dropped. Set a maximum length to hear what it cuts.")
        return
    ids = corpus.clips["id"]
    names = {
        row: f"{ids[row]}  ({units.length(plan.cut_seconds.item(row))} is cut)"
        for row in rows[:_MOST_CLIPS].tolist()
    }
    marks = scene.session.marks_of(CostMarks)
    index = marks.heard = marks.heard if marks.heard in names else int(rows[0])
    tied = bound(scene.session, "heard", index, partial(setattr, marks, "heard"), names)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Clips that lose the most", format_func=names.__getitem__, **as_selectbox(names, tied)
        )
        if st.button(f"Show the {counted(len(rows), 'clip')} cropped or dropped"):
            cut = [f"{units.length(seconds)} is cut" for seconds in plan.cut_seconds[rows].tolist()]
            show_clips(scene, Picked.of(corpus, rows, "cropped or dropped", cut, scene.config))
    viewer(scene, index, "cut_viewer")


def _ctc(scene: Scene) -> None:
    corpus, config = scene.corpus, scene.config
    is_raw = not extractor_for(config.features).framed
    text.plain(
        "CTC loss is infinite when a model puts out fewer frames than the transcript has tokens, "
        "plus repeats. "
        + (
            "For waveforms, give the samples per output frame: hop × subsampling, such as 640."
            if is_raw
            else "Give the feature frames per output frame, such as 4."
        ),
        "small",
    )
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        field(scene, "ctc.subsampling", "Samples per frame" if is_raw else "Subsampling")
        field(scene, "ctc.receptive_field", "Receptive field", empty="the same")
    field(scene, "ctc.drop", "Drop these clips")
    table = waiting.result_of(
        scene.session, "ctc", scene.key, lambda _: infinite_ctc(corpus, config), "Counting tokens"
    )
    if table is None:
        return
    if table.is_empty():
        if plan := scene.plan():
            _ctc_passed(plan)
        return
    fate = "They are dropped." if config.ctc.drop else "They are still in the epoch."
    text.notice(f"CTC would be infinite on {counted(table.height, 'clip')}. {fate}", "warning")
    shown = table.head(8).select("id", "frames", "needed")
    text.table(["Clip", "Frames", "Needed"], shown.rows(), numbers=2)
    if st.button("Show them all"):
        details = [f"{has} frames for {needs}" for has, needs in table["frames", "needed"].rows()]
        rows = table["index"].to_numpy()
        show_clips(scene, Picked.of(corpus, rows, "too short for CTC", details, config))


def _ctc_passed(plan: Plan) -> None:
    ruler = plan.schedule.ruler
    frames = ruler.rate / ruler.hop / ruler.config.ctc.subsampling
    if frames > _MOST_FRAMES:
        text.notice(
            "Nothing is checked yet: no transcript can fail at this stride. Give your model's."
        )
    else:
        text.notice(
            f"At {frames:.3g} frames a second, every clip has enough for its transcript.", "good"
        )
