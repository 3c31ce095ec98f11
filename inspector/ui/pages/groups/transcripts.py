"""The transcripts: their length against the audio's, and their alphabet."""

import math
import unicodedata
from itertools import islice
from typing import Any

import streamlit as st

from ....corpus.health.groups.characters import spelled_out
from ....present.filters import TEXT_LENGTH, Between, Holding
from ....present.groups import Transcripts, transcripts
from ....present.palette import INK, REAL
from ....wording import counted
from ...state.scene import Scene
from ...widgets import text, waiting
from ...widgets.explore import count_matching, show_clips
from ...widgets.explore.table import Chip, chips

# Chinese has thousands of characters, and a page of that many buttons is slow and unreadable.
_MOST_COMMON, _MOST_RARE = 150, 60


def show(scene: Scene) -> None:
    corpus = scene.kept.corpus
    found = waiting.result_of(
        scene.session, "transcripts", corpus, lambda _: transcripts(corpus), "Counting characters"
    )
    if found is None:
        return
    left, right = st.columns([1.1, 1], gap="medium")
    with left, st.container(gap="xsmall"):
        _chart(scene, found)
    with right, st.container(gap="xsmall"):
        _alphabet(scene, found)


def _alphabet(scene: Scene, found: Transcripts) -> None:
    common = {each: count for each, count in found.alphabet.items() if each not in found.rare}
    text.section(
        f"An alphabet of {counted(len(found.alphabet), 'character')}",
        "Click one to list its clips.",
    )
    for title, counts, most in (("Rare", found.rare, _MOST_RARE), ("Common", common, _MOST_COMMON)):
        if not counts:
            continue
        some = f", of which the first {most} are shown" if len(counts) > most else ""
        text.plain(f"{title}: {len(counts):,}{some}", "small")
        items = [
            _chip(each, count, counts is found.rare) for each, count in islice(counts.items(), most)
        ]
        if (
            pressed := chips(scene.session, f"alphabet_{title}", f"{title} characters", items)
        ) is not None:
            show_clips(scene, Holding(character=pressed), every_split=True, narrow=True)


def _chip(character: str, count: int, is_rare: bool) -> Chip:
    name = f"U+{ord(character):04X} {unicodedata.name(character, '').lower()}".strip()
    shown = "◌" * unicodedata.category(character).startswith("M") + spelled_out(character)
    return Chip(
        character, shown, f"{count:,}", f"{shown}: {name}, {counted(count, 'time')}", is_rare
    )


def _chart(scene: Scene, found: Transcripts) -> None:
    units = scene.units
    each = "step" if units.in_steps else "second"
    text.section(
        f"The median is {found.pace:.3g} characters a {each}",
        "A clip far from the line may not match its text. Drag a box to pick out clips.",
    )
    event = st.vega_lite_chart(
        spec=_scatter_spec(found, units.name),
        key=f"pace_{scene.corpus.fingerprint}",
        on_select="rerun",
        width="stretch",
        alt="Text length against audio length",
    )
    box = event.selection.get("brush", {})
    if not box.get("seconds") or not box.get("characters"):
        return
    low, high = (float(f"{end:.4g}") for end in sorted(box["seconds"]))
    fewest, most = sorted(box["characters"])
    conditions = (
        Between(column="seconds", low=low, high=high),
        Between(column=TEXT_LENGTH, low=math.ceil(fewest), high=math.floor(most)),
    )
    count = count_matching(scene, *conditions, every_split=True)
    label = f"Show the {counted(count, 'clip')} in the box"
    if st.button(label, icon=":material/arrow_forward:", disabled=not count):
        show_clips(scene, *conditions, every_split=True, narrow=True)


def _scatter_spec(found: Transcripts, unit: str) -> dict[str, Any]:
    points = found.points
    longest, most = points["seconds"].to_numpy().max(), points["characters"].to_numpy().max()
    place = {
        "x": {"field": "seconds", "type": "quantitative", "title": f"Length ({unit})"},
        "y": {"field": "characters", "type": "quantitative", "title": "Text (characters)"},
    }
    end = float(min(longest, most / found.pace) if found.pace else longest)
    line = [{"seconds": at, "characters": at * found.pace} for at in (0, end)]
    shade = {"field": "clips", "type": "quantitative", "legend": None}
    tips = [
        place["x"] | {"format": ".3~r"},
        place["y"] | {"format": ",.0f"},
        {"field": "clips", "title": "Clips"},
    ]
    dots = {
        "data": {"values": points.to_dicts()},
        "mark": {"type": "circle", "color": REAL, "size": 36},
        "params": [{"name": "brush", "select": {"type": "interval", "encodings": ["x", "y"]}}],
        "encoding": place
        | {"opacity": shade | {"scale": {"type": "log", "range": [0.45, 1]}}, "tooltip": tips},
    }
    dashes = {"type": "line", "color": INK, "strokeDash": [5, 3], "strokeWidth": 1.5}
    return {
        "height": 300,
        "layer": [dots, {"data": {"values": line}, "mark": dashes, "encoding": place}],
    }
