"""The clip viewer: one clip to see and hear, with what the config does to it."""

import base64
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import streamlit as st

from ....collate import CollateError
from ....collate.batching.schedule import Schedule
from ....corpus import CorpusError
from ....corpus.memory import recall
from ....present.clip import Stretch, stretch_of, widest_stretch
from ....present.envelope import whole_envelope
from ....present.model_errors import Marked, comparison_of, differences, is_same_class
from ....present.sound import wav
from ....present.treatment import Treatment, clip_schedule, treatment_of
from ...state.scene import Scene
from .. import text, waiting
from ..common import no_audio
from .component import last_event, mount
from .table import Position

_LONGEST_TEXT = 4000  # characters
_FEWEST_SAMPLES = 16  # in a zoomed view


@dataclass(frozen=True)
class Shown:
    """A clip of the scene's corpus."""

    index: int
    finding: str | None = None
    treatment: Treatment | None = None
    """For a row of a batch, the part that the row holds. By default, what the config does."""


@dataclass
class _View:
    """Which part of the clip is wanted."""

    start: float | None = None
    zoom: tuple[float, float] | None = None


def viewer(scene: Scene, index: int, key: str) -> None:
    """Show one clip of the scene's corpus."""
    list_viewer(scene, key, lambda _: Shown(index), 0, Position())


def list_viewer(
    scene: Scene, key: str, at: Callable[[int], Shown], count: int, position: Position
) -> None:
    """Show the clip at a position in a list of `count`, which the viewer's keys step through.

    The next clip is sent along, so that the browser can show it without waiting.
    """
    session, corpus, place = scene.session, scene.corpus, position.place
    shown, box, below = at(place), st.container(), st.container()
    with below:
        schedule = None if shown.treatment else _schedule(scene)
        clip, focus = _describe_clip(scene, shown, schedule)
        view = recall(session, f"{key} view", _View, clip["subject"])
        if corpus.clips["has_audio"][shown.index]:
            with text.showing_errors():  # a clip that can't be read must not end the stepping
                clip |= _signal(scene, shown.index, f"{key} {place % 3}", focus, view)
        else:
            no_audio()
    clips = [clip | {"place": place}]
    if place + 1 < count and (
        coming := _next_clip(scene, at(place + 1), schedule, f"{key} {(place + 1) % 3}")
    ):
        clips.append(coming | {"place": place + 1})

    def step(by: int) -> None:
        position.place = max(0, min(position.place + by, count - 1))

    def exclude(excluded: bool) -> None:
        """Of the clip that the steps so far have reached, which may not have been drawn yet."""
        session.exclude([corpus.clips["id"][at(position.place).index]], excluded)

    def move(time: float) -> None:
        view.start, view.zoom = time, None

    def zoom(span: list[float]) -> None:
        view.zoom = (span[0], span[1])

    data = {"clips": clips, "count": count, "unit": scene.units.name, "seen": last_event(key)}
    with box:
        mount(
            session,
            "viewer",
            key,
            data,
            {"step": step, "exclude": exclude, "stretch": move, "zoom": zoom},
        )


def awaited_schedule(scene: Scene) -> Schedule | None:
    """None, and a progress bar, while trimming reads the clips. Raises `CollateError`."""
    work = partial(clip_schedule, *scene.key)
    return waiting.result_of(scene.session, "clip schedule", scene.key, work, "Applying the config")


def _schedule(scene: Scene) -> Schedule | None:
    try:
        return awaited_schedule(scene)
    except CollateError as error:
        text.notice(f"What the config does can't be shown. {text.explain(error)}", "warning")
        return None


def _next_clip(
    scene: Scene, shown: Shown, schedule: Schedule | None, slot: str
) -> dict[str, Any] | None:
    """The next clip, unless it is long or can't be read: then it waits for its turn."""
    corpus, index = scene.corpus, shown.index
    clip, focus = _describe_clip(scene, shown, schedule)
    if not corpus.clips["has_audio"][index]:
        return clip
    with suppress(CorpusError, CollateError):
        if corpus.seconds[index] <= widest_stretch(corpus, index, scene.config):
            return clip | _signal(scene, index, slot, focus, _View())
    return None


def _describe_clip(
    scene: Scene, shown: Shown, schedule: Schedule | None
) -> tuple[dict[str, Any], float]:
    """All that needs no audio, and the time at which a long clip is best entered."""
    index, treatment = shown.index, shown.treatment
    clip = scene.corpus.clips.row(index, named=True)
    subject = f"{id(scene.corpus)} {index} {treatment and treatment.focus}"
    if treatment is None:
        treatment = treatment_of(schedule, index, scene.units) if schedule else Treatment("")
    return {
        "subject": subject,
        "name": clip["id"],
        "facts": _facts(scene, clip),
        "text": (clip["text"] or "")[:_LONGEST_TEXT],
        "compared": _compared_lines(scene, clip),
        "finding": shown.finding,
        "fate": treatment.summary,
        "parts": [asdict(part) for part in treatment.parts],
        "excluded": bool(scene.config.exclude and scene.exclusions[0][index]),
        "length": clip["seconds"],
    }, treatment.focus


def _compared_lines(scene: Scene, clip: dict[str, Any]) -> dict[str, Marked] | None:
    """The truth and the model's prediction, each under its title."""
    comparison = comparison_of(scene.corpus)
    if comparison is None or None in (pair := (clip[comparison.truth], clip[comparison.predicted])):
        return None
    truth, said = map(str, pair)
    if comparison.truth == "text":
        return dict(zip(("Transcript", "Prediction"), differences(truth, said), strict=True))
    is_wrong = not is_same_class(truth, said)
    lines = {"Transcript": [(clip["text"][:_LONGEST_TEXT], False)]} if clip["text"] else {}
    return lines | {"Label": [(truth, is_wrong)], "Prediction": [(said, is_wrong)]}


def _facts(scene: Scene, clip: dict[str, Any]) -> str:
    facts = [scene.units.length(clip["seconds"])]
    if clip["sample_rate"] and not scene.units.in_steps:
        facts.append(f"{clip['sample_rate']:,g} Hz")
    if clip["channels"]:
        facts.append("mono" if clip["channels"] == 1 else f"{clip['channels']} channels")
    facts += [f"{name} {clip[name]}" for name in ("label", "speaker") if clip[name]]
    return " · ".join(facts)


def _signal(scene: Scene, index: int, slot: str, focus: float, view: _View) -> dict[str, Any]:
    """The pictures and the sound. They are remembered until another clip takes the `slot`."""
    session, corpus, config = scene.session, scene.corpus, scene.config
    length, widest = float(corpus.seconds[index]), widest_stretch(corpus, index, config)
    start = max(0.0, min(focus if view.start is None else view.start, length - widest))
    wanted = (corpus, index, config.audio, config.features, config.items, start)

    def load() -> tuple[Stretch, dict[str, Any]]:
        stretch = stretch_of(corpus, index, config, start)
        sounds = {"sound": stretch.samples, "target": stretch.target} if stretch.is_audio else {}
        return stretch, _draw_stretch(scene, index, stretch) | {
            name: base64.b64encode(wav(samples, stretch.rate)).decode()
            for name, samples in sounds.items()
            if samples is not None
        }

    stretch, drawn = recall(session, f"{slot} stretch", load, wanted)
    zoom = view.zoom
    zoomed = zoom and recall(
        session,
        "viewer zoom",
        lambda: _draw_stretch(scene, index, stretch.between(*zoom)) | {"asked": zoom},
        (wanted, zoom),
    )
    return {
        "stretch": drawn,
        "zoomed": zoomed,
        "note": drawn["note"],
        "narrowest": _FEWEST_SAMPLES / stretch.rate,
        "overview": _overview(scene, index) if widest < length else None,
    }


def _draw_stretch(scene: Scene, index: int, stretch: Stretch) -> dict[str, Any]:
    from ....present.pictures import clip as pictures  # brings in matplotlib

    names = scene.corpus.channel_names
    lanes, notes = pictures.traces(stretch, names), []
    if (channels := stretch.samples.shape[1]) > pictures.MOST_CHANNELS:
        notes.append(f"The first {pictures.MOST_CHANNELS} of {channels:,} channels are drawn.")
    try:
        if spectra := stretch.spectra():
            lanes += pictures.features(spectra, per_step=scene.units.in_steps)
            notes += ["The features are those of channel 1."] * (channels > 1)
    except CollateError as error:
        notes.append(text.explain(error))
    drawn = {"start": stretch.start, "stop": stretch.stop, "note": " ".join(notes)}
    return drawn | {"lanes": [asdict(lane) for lane in lanes]}


def _overview(scene: Scene, index: int) -> str:
    """The whole of a long clip, or nothing yet while it is being read."""
    from ....present.pictures.clip import trace

    corpus = scene.corpus

    def draw(progress: Any) -> str:
        shape = whole_envelope(corpus, index, progress)
        return trace(shape, 0, corpus.seconds[index], "", centred=not corpus.is_series).url

    return (
        waiting.result_of(
            scene.session, "whole clip", (corpus, index), draw, "Reading the whole clip"
        )
        or ""
    )
