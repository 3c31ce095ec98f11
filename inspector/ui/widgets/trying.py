"""The trial of maximum lengths: its button, its job, and its curve."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from ...plan import LengthTrial, try_lengths
from ...plan.trial import grounds_of, has_classes
from ...present.lengths import Bar
from ..state.scene import Scene
from ..state.session import Session
from . import charts, text, waiting
from .binding import action, on_chart_click

_NAME = "trial"


def keep_finished(session: Session) -> None:
    """Keep a result that has arrived, on whichever page is open."""
    if (job := session.jobs.get(_NAME)) is None:
        return
    if not (job.done or job.cancelled):
        waiting.rerun_after(job)
        return
    session.jobs.forget(_NAME)
    if job.cancelled:
        return
    if job.error is None:
        session.work = replace(session.work, trial=job.result())
    else:
        session.say("error", text.explain(job.error))


def current_trial(scene: Scene) -> LengthTrial | None:
    """The kept trial, unless the clips or the settings that it rests on have changed."""
    trial = scene.session.work.trial
    return trial if trial and trial.grounds == grounds_of(*scene.key) else None


def applies(scene: Scene) -> bool:
    return has_classes(*scene.key) and scene.corpus.clips["has_audio"].all()


def show(scene: Scene, bars: Sequence[Bar]) -> None:
    """Its curve lines up with the histogram of `bars`."""
    session, kept, trial = scene.session, scene.session.work.trial, current_trial(scene)
    job = session.jobs.get(_NAME)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        offer = "Train a small network at several lengths, to see what each costs in accuracy."
        text.section("Which maximum length?", trial.verdict if trial else offer)
        if not (trial or job):
            st.button(
                "Try lengths", icon=":material/science:", on_click=action(session, _start, scene)
            )
    if job:
        waiting.progress(job, _NAME, "Trying lengths")
    elif kept and kept.was_run:
        if not trial:
            text.notice(
                "This result is stale: the clips, the input, the cropping or the evaluation has "
                "changed. Try the lengths again.",
                "warning",
            )
        if kept.unit == scene.units.name:
            _curve(scene, kept, bars, is_stale=not trial)
        header, *rows = kept.cells()
        text.table(header, rows, numbers=2)
        text.plain(kept.caption, "small")


def _curve(scene: Scene, trial: LengthTrial, bars: Sequence[Bar], is_stale: bool) -> None:
    session, lengths = scene.session, scene.trimmed_lengths

    def pick(selection: Any) -> None:
        for point in selection.get("pick", []):
            session.change({"length.max_seconds": trial.lengths[int(point["number"])].max_seconds})

    limit = scene.config.length.max_seconds
    st.vega_lite_chart(
        spec=charts.accuracy_curve(
            trial, bars, scene.units, limit, log_x=lengths.wants_log, is_stale=is_stale
        ),
        **on_chart_click(session, "accuracy_curve", pick),
        width="stretch",
        alt="Accuracy at each maximum length",
    )


def _start(scene: Scene) -> None:
    scene.session.job(_NAME, None, lambda progress: try_lengths(*scene.key, progress=progress))
