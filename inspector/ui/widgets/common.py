"""Pieces that several pages show."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import polars as pl
import streamlit as st

from ...collate import CollateError
from ...corpus.memory import recall
from ...corpus.problems import worded
from ...plan import GLOSSARY, Figures, channel_changes, label_changes
from ...plan.epoch import SAMPLE_SIZE
from ...plan.model.advice import times_of
from ...plan.model.words import TIME, format_duration
from ...present.csv_export import to_csv
from ...present.units import size
from ...wording import counted, percent
from ..state.scene import Scene
from ..state.session import Session
from . import checked, text, waiting
from .binding import action, tabs
from .downloads import download

ESTIMATED = f"Estimated from {SAMPLE_SIZE:,} clips or windows. The exact figures are on their way."
_PROBLEMS_UNFOLDED = 12
_PROBLEMS_LISTED = 500  # more would slow the page, and the CSV has all


def headline_and_figures(
    scene: Scene, headline: Callable[[Figures | None], None]
) -> Figures | None:
    """A page's top: its headline, and then the config's figures or why it can't be used."""
    figures, trouble = None, Exception()
    try:
        figures = waiting.figures_or_estimate(scene)
    except CollateError as error:
        trouble = error
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        headline(figures)
    if figures is None:
        with st.container(gap="xsmall"):
            show_refusal(scene, trouble)
    else:
        _figure_row(scene, figures)
    return figures


def _figure_row(scene: Scene, figures: Figures) -> None:
    """The figures that decide a config. An estimate is marked ≈."""
    units, about = scene.units, "" if figures.exact else "≈ "
    peak = f"{GLOSSARY['peak']} Its tensor takes {size(figures.peak_bytes)}."
    tiles = [
        ("Padding", percent(figures.padding), GLOSSARY["padding"]),
        (f"{units.content_noun.capitalize()} lost", percent(figures.lost), GLOSSARY["lost"]),
        (units.steps_title, f"{figures.steps:,}", GLOSSARY["steps"]),
        ("Peak", units.length(figures.peak_seconds), peak),
        ("Repeat rate", percent(figures.repeat_rate), GLOSSARY["repeat_rate"]),
        ("Shapes", f"{figures.shapes:,}", GLOSSARY["shapes"]),
    ]
    key = (scene.key, scene.model)
    for time in recall(
        scene.session, "time", lambda: times_of(scene.model, scene.corpus, [scene.config]), key
    ):
        tiles.insert(1, ("Time on your model", format_duration(time.seconds), TIME))
    if figures.skew_of:
        tiles.append((figures.skew_title, figures.skew_text, GLOSSARY["skew"]))
    with st.container(horizontal=True, border=True, key="figures"):
        for label, value, meaning in tiles:
            st.metric(label, about + value, help=meaning)


def clips_in_a_step(figures: Figures) -> str:
    """Such as "17 to 32 clips"."""
    fewest, _, most = figures.rows
    noun = "window" if figures.windowed else "clip"
    return ("" if fewest == most else f"{fewest:,} to ") + counted(most, noun)


def show_tabs(
    scene: Scene, key: str, panels: Mapping[str, Callable[[Scene], None]], first: str | None = None
) -> None:
    """A tab for each title. Only the open one is drawn."""
    for tab, panel in zip(tabs(list(panels), key, first), panels.values(), strict=True):
        if tab.open:
            with tab, text.showing_errors():
                panel(scene)


def config_download(session: Session, label: str, **style: Any) -> None:
    download(
        label,
        lambda: session.config.to_json().encode(),
        "collate.json",
        "application/json",
        **style,
    )


def show_refusal(scene: Scene, error: BaseException) -> None:
    """Why the config can't be used, with a button where one change would mend it."""
    session, kind = scene.session, scene.config.labels.kind
    text.notice(text.explain(error), "error")
    key = error.key if isinstance(error, CollateError) else None
    if key == "labels.vocabulary":
        changes = partial(label_changes, scene.corpus.whole(), kind)
        mend = action(session, lambda: session.change(changes()))
        st.button("Use this corpus's vocabulary", on_click=mend)
    elif key == "audio.channel_names":
        mend = action(session, session.change, channel_changes(scene.corpus))
        st.button("Use this corpus's channels", on_click=mend)


def cautions(scene: Scene) -> None:
    """What the loader would warn of, and what else was probably not meant."""
    checked.warn(scene)
    session, plan = scene.session, scene.plan()
    if plan is None:
        return
    job = session.job("cautions", scene.key, lambda _: plan.config_notices)
    if not waiting.is_ready(job, 0 if scene.is_large else waiting.PATIENCE):
        return
    for found in job.result():
        with st.container(gap="xsmall"):
            text.notice(found.text, "warning")
            if found.remedy:
                st.button(found.remedy, on_click=action(session, session.change, found.changes))


def problem_table(causes: pl.DataFrame, settled: Callable[[], pl.DataFrame] = pl.DataFrame) -> None:
    """`settled` gives the problems of excluded clips, which only the CSV has, marked."""
    problems = worded(causes, text.as_control)
    shown = problems.head(_PROBLEMS_LISTED).select(
        File="path", Kind=pl.col("kind").str.replace_all("_", " "), Cause="message"
    )
    # A data frame would cut off the causes, which are the longest cells.
    with st.container(
        height="content" if shown.height <= _PROBLEMS_UNFOLDED else 420, border=False
    ):
        text.table(shown.columns, shown.fill_null("").rows())
    if problems.height > shown.height:
        text.plain(f"The first {shown.height:,} of {problems.height:,}; the CSV has all.", "small")

    def csv() -> bytes:
        if (excluded := settled()).is_empty():
            return to_csv(problems)
        marked = worded(excluded, text.as_control).with_columns(excluded=True)
        return to_csv(pl.concat([problems.with_columns(excluded=False), marked]))

    download("Problems as CSV", csv, "problems.csv", "text/csv")


def no_audio() -> None:
    text.notice(
        "This corpus gives lengths only, so there is nothing to see or hear. Planning and export "
        "still work. If the audio is on this machine, set its root under Scan options."
    )
