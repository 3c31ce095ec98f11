"""The controls of the Tune page. These are the usual ones, in tabs."""

from itertools import cycle

import streamlit as st

from ....collate.features import extractor_for
from ....plan import PRESETS, preset_of
from ....plan.compare import ABOUT
from ....present.groups import group_columns
from ....wording import percent
from ...state.scene import Scene
from ...state.session import Marks
from ...widgets import measuring, recommending, text
from ...widgets.binding import action, as_pills, as_selectbox, bound, expander
from ...widgets.common import show_tabs
from .fields import field

_USUAL_TRIM_DB = 40  # librosa's 60 lies below the noise of most real recordings
_FEATURE_KEYS = {"n_fft": "FFT size", "hop_length": "Hop", "n_mels": "Mel bands", "n_mfcc": "MFCCs"}


class TuneMarks(Marks):
    limit_choice: str | None = None


def show(scene: Scene) -> None:
    panels = {
        "Length": _length,
        "Batching": _batching,
        "Padding": _padding,
        "Input": _input,
        "Presets": _presets,
    }
    show_tabs(scene, "controls", panels)


def _length(scene: Scene) -> None:
    session, units, limit = scene.session, scene.units, scene.config.length.max_seconds
    choices, (step, top) = scene.trimmed_lengths.choices, scene.trimmed_lengths.slider
    marks = session.marks_of(TuneMarks)

    def set_limit(seconds: float | None) -> None:
        session.change({"length.max_seconds": seconds})

    def pick(name: str | None) -> None:
        marks.limit_choice = name
        set_limit(choices[name] if name else None)

    # Two choices can be the same length; the one that was clicked stays lit.
    names = [marks.limit_choice, *choices]
    current = next((name for name in names if name in choices and choices[name] == limit), None)
    st.pills(
        "Maximum length",
        help="p95 keeps 95% of clips whole. The knee is where the long tail begins.",
        wrap=True,
        **as_pills(choices, bound(session, "limit_choice", current, pick)),
    )
    st.slider(
        "Maximum length, by dragging",
        step,
        top,
        step=step,
        format=f"%g {units.name}",
        label_visibility="collapsed",
        **bound(
            session,
            "limit_slider",
            min(max(limit or top, step), top),
            lambda seconds: set_limit(None if seconds >= top else round(seconds, 9)),
        ),
    )
    left, right = st.columns(2, gap="xsmall")
    with left:
        field(scene, "length.max_seconds", f"Maximum ({units.name})", empty="no limit")
        field(scene, "length.min_seconds", f"Minimum ({units.name})")
    with right:
        field(scene, "length.too_long", "If longer")
        if scene.config.length.min_seconds:
            field(scene, "length.too_short", "If shorter")
    with st.container(gap="xsmall", key="trimming"):
        if scene.config.length.too_long == "windows":
            field(scene, "length.overlap_seconds", f"Overlap of windows ({units.name})")
        _trimming(scene)
    if (box := expander("Speeds and evaluation", "speeds")).open:
        with box:
            field(scene, "augment.speeds", "Speeds in training", empty="such as 0.9, 1, 1.1")
            field(scene, "length.evaluation", "In evaluation")


def _trimming(scene: Scene) -> None:
    session, is_on = scene.session, scene.config.audio.trim_db is not None

    def switch(on: bool) -> None:
        session.change({"audio.trim_db": _USUAL_TRIM_DB if on else None})

    if is_on or (scene.corpus.clips["has_audio"].any() and not scene.corpus.is_series):
        st.toggle("Trim silence at the ends", **bound(session, "trim", is_on, switch))
    if is_on:
        stored = scene.lengths.total
        saved = max(stored - scene.trimmed_lengths.total, 0)
        share = percent(round(saved / stored, 6))
        text.notice(f"Trimming saves {scene.units.total(saved)}, or {share} of every epoch.")
        left, right = st.columns(2, gap="xsmall")
        with left:
            field(scene, "audio.trim_db", "Below peak (dB)")
        with right:
            field(scene, "audio.trim_keep_seconds", f"Leave ({scene.units.name})", step=0.05)


def _batching(scene: Scene) -> None:
    session, batching = scene.session, scene.config.batching

    def fit_edges() -> None:
        session.ask(session.asked.with_fitted_edges(session.config), here=True)

    field(scene, "batching.strategy", "Strategy")
    text.plain(ABOUT[batching.strategy], "small")
    left, right = st.columns(2, gap="xsmall")
    with left:
        field(scene, "batching.batch_size", "Most clips", empty="no cap")
    with right:
        field(scene, "batching.batch_seconds", f"Budget ({scene.units.name})", empty="no cap")
    with left:
        field(scene, "batching.parts", "Parts")
    with right:
        recommending.max_shapes(scene)
    own = session.asked.own.batching.batch_size
    if own and "caps" not in session.asked.derived and (batching.batch_size or own) < own:
        text.plain(f"Most clips is lowered from {own:,}, so that batches come out full.", "small")
    if batching.parts > 1:
        text.plain(ABOUT["parts"], "small")
    if batching.strategy == "pools":
        with left:
            field(scene, "batching.pool_size", "Pool size", step=50)
        with right:
            field(scene, "batching.step_cost", "Step cost", step=0.05)
    if batching.strategy == "buckets" or scene.config.padding.to == "bucket":
        with st.container(horizontal=True, vertical_alignment="bottom"):
            field(scene, "batching.num_buckets", "Buckets")
            st.button("Fit edges", on_click=action(session, fit_edges))
        field(scene, "batching.edges", f"Edges ({scene.units.name})")
        if batching.edges and len(batching.edges) != batching.num_buckets:
            text.plain("The listed edges apply. Fit them again to use the count.", "small")
    _balance(scene)


def _balance(scene: Scene) -> None:
    session, chosen = scene.session, scene.config.sampling.balance
    columns = [name for name in group_columns(scene.corpus) if name != "split"]
    if not (columns or chosen):
        return
    left, right = st.columns(2, gap="xsmall")
    tied = bound(
        session,
        "balance",
        chosen or "",
        lambda new: session.change({"sampling.balance": new or None}),
    )
    left.selectbox(
        "Balance by",
        format_func=lambda name: name or "Nothing",
        help="Each value of this column gets the same share of an epoch. Groups shows the result.",
        **as_selectbox(list(dict.fromkeys(["", *columns, chosen or ""])), tied),
    )
    if chosen:
        with right:
            field(scene, "sampling.strength", "Strength", step=0.25)


def _padding(scene: Scene) -> None:
    left, right = st.columns(2, gap="xsmall")
    with left:
        field(scene, "padding.to", "Pad to")
        field(scene, "padding.mode", "Fill with")
        field(scene, "padding.multiple_of", "Multiple of")
    with right:
        field(scene, "padding.side", "Side")
        if scene.config.padding_mode == "constant":
            field(scene, "padding.value", "Value")
        if scene.config.padding.to == "packed":
            field(scene, "padding.gap", "Gap")
    if scene.config.padding.to == "packed":
        text.plain(ABOUT["packed"], "small")


def _input(scene: Scene) -> None:
    used = extractor_for(scene.config.features).keys
    shown = {
        "features.kind": "Features",
        "audio.sample_rate": "Rate (Hz)",
        "audio.channels": "Channels",
        "audio.normalize": "Normalise",
        "labels.kind": "Labels",
        "output.layout": "Layout",
    }
    shown |= {f"features.{key}": label for key, label in _FEATURE_KEYS.items() if key in used}
    if scene.units.in_steps and not scene.config.audio.sample_rate:
        del shown["audio.sample_rate"]
        text.plain("To resample these series, first give their rate under Scan options.", "small")
    for column, (path, label) in zip(cycle(st.columns(2, gap="xsmall")), shown.items()):
        with column:
            field(scene, path, label, empty="as stored")
    measuring.statistics_control(scene)


def _presets(scene: Scene) -> None:
    session = scene.session
    if scene.corpus.is_series:
        text.notice("The presets are for speech models, and don't suit series.")
        return
    in_use = preset_of(scene.config)

    def use(name: str) -> None:
        session.ask(session.asked.with_preset(name))

    for name, preset in PRESETS.items():
        with st.container(border=True, gap="xsmall"):
            text.section(preset.title, preset.about)
            keys = "\n".join(f"- `{key}`: `{value}`" for key, value in preset.changes.items())
            st.button(
                f"{preset.title} is in use" if name == in_use else f"Use {preset.title}",
                icon=":material/check:" if name == in_use else None,
                disabled=name == in_use,
                key=f"preset_{name}",
                help=f"Follows {preset.source}. It sets:\n{keys}",
                on_click=action(session, use, name),
            )
