"""The Recommend button, the reasons that it gives, and what else it offers."""

from collections.abc import Callable

import streamlit as st
from pydantic import Field, InstanceOf

from ...corpus.options import Progress
from ...plan import Offer, Recommendation, recommend
from ...wording import counted, percent
from .. import navigation
from ..state.scene import Scene
from ..state.session import Marks, Session
from . import text, waiting
from .binding import action, optional_number

_NAME = "recommend"


class Recommended(Marks):
    max_shapes: int | None = None
    found: InstanceOf[Recommendation] | None = Field(default=None, exclude=True)
    situation: object = Field(default=None, exclude=True)
    """The settings as `found` left them."""


def button(scene: Scene) -> None:
    st.button(
        "Recommend",
        type="primary",
        icon=":material/auto_awesome:",
        on_click=action(scene.session, _start, scene),
    )


def max_shapes(scene: Scene) -> None:
    """A box for the most shapes that Recommend may use. Changing it recommends again."""
    marks = scene.session.marks_of(Recommended)

    def limit(count: int | None) -> None:
        marks.max_shapes, marks.found = count, None
        if count is None:  # full batches are how a config keeps to its shapes
            scene.session.change({"batching.drop_last": False})
        _start(scene)

    st.text_input(
        "Most shapes",
        placeholder="any",
        help="A compiled model is built anew for each shape of tensor. Give a number, and "
        "Recommend chooses batches that draw on no more than that. `--max-shapes`",
        **optional_number(scene.session, "max_shapes", marks.max_shapes, limit, whole=True),
    )
    if marks.max_shapes and not _in_use(scene.session):
        text.plain("Recommend applies it.", "small")


def job_function(scene: Scene) -> Callable[[Progress], Recommendation]:
    """What a press of Recommend would work out now."""
    base = scene.session.work.settings.chosen
    shapes = scene.session.marks_of(Recommended).max_shapes
    model = scene.model
    return lambda progress: recommend(
        scene.corpus, base, max_shapes=shapes, model=model, progress=progress
    )


def adopt(session: Session, found: Recommendation) -> None:
    session.adopt(found.config, as_given=True)
    marks = session.marks_of(Recommended)
    marks.found, marks.situation = found, session.situation


def adopt_finished(session: Session) -> None:
    """Adopt a recommendation that has arrived, unless a setting was changed meanwhile."""
    if (job := session.jobs.get(_NAME)) is None:
        return
    if job.cancelled or job.key != _job_key(session):
        session.jobs.forget(_NAME)
    elif waiting.is_ready(job):  # which reruns later, even on a page without its progress
        session.jobs.forget(_NAME)
        if job.error is None:
            adopt(session, job.result())
        else:
            session.say("error", text.explain(job.error))


def reasons(scene: Scene) -> None:
    """Progress, or the reasons for the config for as long as it is the recommended one."""
    session = scene.session
    with st.container():
        if _NAME in session.jobs:
            waiting.progress(session.jobs[_NAME], _NAME, "Trying lengths and batchings")
        elif found := _in_use(session):
            with st.container(border=True, gap="xsmall", key="reasons"):
                text.section(f"Recommended: {found.headline}")
                text.bullets(found.reasons)
                with st.container(horizontal=True, vertical_alignment="center"):
                    st.page_link(navigation.page("export"), label="Take it to your training loop")
                    st.page_link(navigation.page("batches"), label="See its batches")
                if found.offers:
                    kept = "the clips whole" if found.figures.deferred else "the batches random"
                    with st.expander(f"Keep {kept}, if your model allows it"):
                        for offer in found.offers:
                            _offer(scene, offer)


def _offer(scene: Scene, offer: Offer) -> None:
    session, figures = scene.session, offer.figures

    def use() -> None:
        session.adopt(offer.config)
        session.say("good", f"Adopted: {offer.title.lower()}. {offer.asks}")

    about = "" if figures.exact else "about "
    steps = counted(figures.steps, "training step")
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text.section(
            f"{offer.title}: {about}{percent(figures.padding)} padding, {steps}", offer.asks
        )
        st.button(f"Use {offer.name}", on_click=action(session, use), width=110)


def _job_key(session: Session) -> object:
    return session.situation, session.marks_of(Recommended).max_shapes


def _in_use(session: Session) -> Recommendation | None:
    marks = session.marks_of(Recommended)
    return marks.found if marks.situation == session.situation else None


def _start(scene: Scene) -> None:
    if not _in_use(scene.session):
        scene.session.job(_NAME, _job_key(scene.session), job_function(scene))
