"""Tune: the controls, beside what they cost."""

from functools import partial
from typing import Any

import streamlit as st

from ....plan import Figures, length_curve
from ....plan.limits import curve_at
from ....present.lengths import Bar
from ....present.summary import describe_losses
from ....wording import percent
from ...state.scene import SETTLE_SECONDS, Scene
from ...widgets import charts, recommending, text, trying, waiting
from ...widgets.binding import on_chart_click
from ...widgets.common import ESTIMATED, cautions, clips_in_a_step, headline_and_figures
from . import controls, costs, every_setting


def show(scene: Scene) -> None:
    figures = headline_and_figures(scene, partial(_headline, scene))
    recommending.reasons(scene)
    left, right = st.columns([1, 1.6], gap="medium")
    with left:
        controls.show(scene)
        if figures is not None:
            if figures.lopsided:
                text.notice(figures.lopsided_text, "warning")
            with text.showing_errors():
                cautions(scene)
    with right, st.container(gap="xsmall"):
        bars = scene.trimmed_lengths.bars_under(
            scene.config.length, scene.trimmed_lengths.wants_log
        )
        _histogram(scene, bars)
        with text.showing_errors():
            _curve(scene, bars, figures)
        if trying.applies(scene):
            with st.container(gap="xsmall", key="trial"), text.showing_errors():
                trying.show(scene, bars)
    with st.container(), text.showing_errors():
        if figures is not None:
            costs.show(scene)
    every_setting.show(scene)


def _headline(scene: Scene, figures: Figures | None) -> None:
    if figures is None:
        text.headline("These settings can't be used on this corpus", "Change them, or undo.")
    else:
        deferred = f", which defers {percent(figures.deferred)} to other epochs"
        text.headline(
            f"{'' if figures.exact else 'About '}{percent(figures.padding)} of an epoch is "
            f"padding, and {percent(figures.lost)} of the {scene.units.content_noun} is lost",
            f"{figures.clips:,} of {len(scene.corpus):,} clips are used, with "
            f"{describe_losses(figures)}{deferred if figures.deferred else ''}. "
            f"A {scene.units.step_noun} has {clips_in_a_step(figures)}, "
            f"and the largest tensor is {list(figures.peak_shape)}."
            if figures.exact
            else ESTIMATED,
        )
    recommending.button(scene)


def _histogram(scene: Scene, bars: list[Bar]) -> None:
    lengths, length = scene.trimmed_lengths, scene.config.length
    beyond = "dropped" if length.has_windows else "cropped or dropped"
    after = ", after trimming" if scene.config.audio.trim_db else ""
    kept = "whole or in windows" if length.has_windows else "whole"
    text.legend(real=f"Clips kept {kept}{after}", cropped=f"Clips {beyond}")
    st.vega_lite_chart(
        spec=charts.limit_histogram(bars, scene.units, length, log_x=lengths.wants_log),
        width="stretch",
        alt="Histogram of clip lengths, with the maximum length",
    )


def _curve(scene: Scene, bars: list[Bar], figures: Figures | None) -> None:
    session, corpus, config = scene.session, scene.corpus, scene.config
    # The curve is the same at any maximum, so moving that control doesn't redo it.
    unlimited = config.length.model_copy(update={"max_seconds": None})
    key = (corpus, config.model_copy(update={"length": unlimited}))
    job = session.job("curve", key, lambda _: length_curve(corpus, config))
    if not waiting.is_ready(job):
        st.container(height=230, border=False).caption("Trying other maximum lengths…")
        return
    curve = job.result()
    if not curve.exact and figures is not None and figures.exact:
        limits = curve.max_seconds.tolist()
        exact = session.job(
            "exact_curve",
            key,
            lambda progress: curve_at(corpus, config, limits, exact=True, progress=progress),
            delay=2 * SETTLE_SECONDS,
        )
        if exact.done:
            curve = exact.result()
        else:
            waiting.rerun_after(exact)
    else:
        known = session.jobs.get("exact_curve")
        if known and known.key == key and known.done:
            curve = known.result()
        else:
            session.jobs.forget("exact_curve")
    if not len(curve.max_seconds):
        return

    def pick(selection: Any) -> None:
        for point in selection.get("pick", []):
            session.change({"length.max_seconds": point["limit"]})

    lost = f"{scene.units.content_noun.capitalize()} lost"
    dashed = ", and dashed, deferred to other epochs" if curve.deferred.any() else ""
    text.legend(padded="Padding", cropped=lost + dashed)
    limit = config.length.max_seconds or scene.trimmed_lengths.longest
    st.vega_lite_chart(
        spec=charts.limit_curve(
            curve, bars, scene.units, limit, figures, log_x=scene.trimmed_lengths.wants_log
        ),
        **on_chart_click(session, "limit_curve", pick),
        width="stretch",
        alt="Padding and loss at each maximum length",
    )
    caveat = "" if curve.exact else " The curves are estimates, until the exact ones are ready."
    text.plain(f"Click the chart to set the maximum there.{caveat}", "small")
