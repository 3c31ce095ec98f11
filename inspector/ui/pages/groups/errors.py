"""A model's errors against the clips' length, with the config's maximum drawn on them."""

import json

import polars as pl
import streamlit as st

from ....collate.arrays import Floats
from ....corpus.memory import recall
from ....present.filters import Between, Condition, OneOf, Picked
from ....present.model_errors import (
    NORMALISED,
    TITLES,
    VERDICT,
    WRONG,
    clip_errors,
    comparison_of,
    describe_errors,
    errors_by_length,
    pooled,
)
from ....present.palette import CROPPED, REAL
from ....wording import counted, percent
from ...state.scene import Scene
from ...widgets import charts, text
from ...widgets.explore import show_clips
from ...widgets.explore.filtering import clip_marks
from ...widgets.explore.viewer import awaited_schedule


def show(scene: Scene) -> None:
    """It covers the open split, or if that has no predictions, all of them."""
    scene = scene if clip_errors(scene.corpus)["is_predicted"].any() else scene.whole
    is_whole = len(scene.corpus) == len(scene.corpus.whole())
    comparison, limit = comparison_of(scene.corpus), scene.config.length.max_seconds
    assert comparison is not None
    if (seconds := _limited_lengths(scene)) is None:
        return
    rate = comparison.rates[0]
    kept = clip_errors(scene.corpus).with_columns(seconds=seconds).with_row_index("row")
    kept = kept.filter(~scene.exclusions[0])
    summary = describe_errors(comparison, kept)
    if scene.corpus.whole().splits[1:]:
        summary += (
            f" This covers {'all splits' if is_whole else f'the split {scene.session.split}'}."
        )
    scored = kept.drop_nulls(VERDICT)
    if scored.is_empty():
        text.section("No clip can be scored", summary)
        return
    scored, bars = recall(
        scene.session, "error bars", lambda: errors_by_length(scored, rate, limit), scene.key
    )
    text.section(_verdict(scene, scored, rate), summary)
    event = st.vega_lite_chart(
        spec=_bar_spec(scene, bars, rate),
        key=f"errors_{scene.corpus.fingerprint}_{bars.hash_rows().sum()}",
        on_select="rerun",
        width="stretch",
        alt="Errors against length",
    )
    marks, hint = clip_marks(scene), "Click a bar to list its clips."
    if marks.wanted.phrases(scene.units, scene.config):
        hint = "The bars ignore the filter. Click one to list its clips that pass it."
    text.plain(hint + f" {NORMALISED}" * (rate != WRONG), "small")
    for picked in event.selection.get("pick", ()):
        marks.sort, marks.descending = comparison.columns[0], True
        earlier = marks.wanted.on("list")
        if isinstance(earlier, Picked) and earlier.title.endswith("once trimmed"):
            marks.narrow(marks.wanted.without("list"))
        conditions = _conditions(
            scene, scored.filter(range=picked["range"]), kept.height > len(scored)
        )
        show_clips(scene, *conditions, every_split=is_whole, narrow=True)


def _limited_lengths(scene: Scene) -> Floats | None:
    """The lengths that the maximum applies to. None while trimming reads the clips."""
    if not scene.config.audio.trim_db:
        return scene.corpus.seconds
    schedule = awaited_schedule(scene)
    return None if schedule is None else schedule.samples / schedule.ruler.rate


def _verdict(scene: Scene, scored: pl.DataFrame, rate: str) -> str:
    limit, count = scene.config.length.max_seconds, int(scored["beyond"].sum())
    if limit is None:
        return "Errors against length. The config has no maximum"
    maximum = f"the maximum of {scene.units.length(limit)}"
    if count in (0, scored.height):
        return f"{'Every' if count else 'No'} scored clip is over {maximum}"
    over, within = (
        percent(scored.filter(beyond=side).select(pooled(rate)).item()) for side in (True, False)
    )
    figure = f"The model is wrong on {over} of" if rate == WRONG else f"WER is {over} on"
    return f"{figure} the {counted(count, 'clip')} over {maximum}, and {within} on the others"


def _conditions(scene: Scene, clips: pl.DataFrame, has_unscored: bool) -> list[Condition]:
    """The filter for one bar's clips."""
    seconds = clips["seconds"].to_numpy()
    lengths = Between(column="seconds", low=seconds.min(), high=seconds.max())
    if scene.config.audio.trim_db:
        title = f"{lengths.phrase(scene.units)} once trimmed"
        return [Picked.of(scene.corpus, clips["row"].to_numpy(), title, config=scene.config)]
    if has_unscored and not clip_marks(scene).wanted.on(f"column {VERDICT}"):
        return [lengths, OneOf(column=VERDICT, values=("right", "wrong"))]
    return [lengths]


def _bar_spec(scene: Scene, bars: pl.DataFrame, rate: str) -> charts.Spec:
    """The bars are equally wide, since a long tail of a few clips would dwarf the others."""
    units, limit, name = scene.units, scene.config.length.max_seconds, TITLES[rate]
    count, within = bars.height, bars.height - int(bars["beyond"].sum())
    edges = [bars["shortest"][0], *bars["longest"]]
    if limit and 0 < within < count:
        edges[within] = limit
    labels = json.dumps([units.number(edge) for edge in edges])
    ticks = {"values": list(range(count + 1)), "labelExpr": f"{labels}[datum.value]", "grid": False}
    title = f"Length{' once trimmed' * bool(scene.config.audio.trim_db)} ({units.name})"
    x = {"field": "at", "type": "quantitative", "title": title, "axis": ticks}
    place = {"x": x | {"scale": {"domain": [0, count], "nice": False}}, "x2": {"field": "end"}}
    y: charts.Spec = {"field": "rate", "type": "quantitative", "title": f"{name} (%)"}
    y["axis"] = {"format": "~%", "tickCount": 5}
    y["scale"] = {"domain": [0, 1.15 * bars["rate"].to_numpy().max() or 1]}
    hues = {"domain": [False, True], "range": [REAL, CROPPED]}
    colour = {"field": "beyond", "scale": hues, "legend": None}
    tips = [
        {"field": "shortest", "title": f"From ({units.name})", "format": ",.3~r"},
        {"field": "longest", "title": f"To ({units.name})", "format": ",.3~r"},
        {"field": "clips", "title": "Clips", "format": ","},
        {"field": "rate", "title": name, "format": ".1%"},
    ]
    data = {"values": bars.with_row_index("at").with_columns(end=pl.col("at") + 1).to_dicts()}
    drawn = {
        "data": data,
        "mark": {"type": "rect", "xOffset": 3, "x2Offset": -3, "y2Offset": 2},
        "encoding": place | {"y": y, "y2": {"datum": 0}, "color": colour},
    }
    picker = {  # of full height, so that a range without errors can be clicked too
        "data": data,
        "mark": {"type": "rect", "opacity": 0, "cursor": "pointer"},
        "params": [{"name": "pick", "select": {"type": "point", "fields": ["range"]}}],
        "encoding": place | {"tooltip": tips},
    }
    maximum = []
    if limit:
        words = "← " * (not within) + f"max {units.length(limit)}" + " →" * (limit > edges[-1])
        maximum = charts.marker(within, words, flip=within == count)
    return {"height": 300, "layer": [drawn, *maximum, picker]}
