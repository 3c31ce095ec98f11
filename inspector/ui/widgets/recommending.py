"""The Recommend button, the reasons that it gives, and what else it offers."""

from collections.abc import Callable

import streamlit as st
from pydantic import Field, InstanceOf

from ...collate.clips import clips_of
from ...corpus.options import Progress
from ...plan import Offer, Recommendation, recommend
from ...plan.asked import derive
from ...wording import counted, percent
from .. import navigation
from ..state.scene import Scene
from ..state.session import Marks, Session
from . import text, waiting
from .binding import action, optional_number

_NAME = "recommend"


class Recommended(Marks):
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
    session = scene.session

    def limit(count: int | None) -> None:
        session.ask(session.asked.with_max_shapes(count), here=bool(count))

    st.text_input(
        "Most shapes",
        placeholder="any",
        help="A compiled model is built anew for each shape of tensor. Give a number, and the "
        "batches draw on no more than that. Choosing a strategy empties it. `--max-shapes`",
        **optional_number(session, "max_shapes", session.asked.max_shapes, limit, whole=True),
    )
    if (session.asked.max_shapes or 0) > 1 and len(scene.config.batching.edges or ()) == 1:
        text.plain("One shape is used: more would save little, or make steps lopsided.", "small")


def job_function(scene: Scene) -> Callable[[Progress], Recommendation]:
    """What a press of Recommend would work out now."""
    asked, starting, model = scene.session.asked, scene.session.starting, scene.model

    def work(progress: Progress) -> Recommendation:
        base = derive(clips_of(scene.corpus), asked.for_recommend())
        given = None if base == starting else base  # with none, it explains the rate and labels
        return recommend(
            scene.corpus, given, max_shapes=asked.max_shapes, model=model, progress=progress
        )

    return work


def adopt(session: Session, found: Recommendation) -> None:
    session.ask(session.asked.recommended(found), found.config, here=True)
    marks = session.marks_of(Recommended)
    marks.found, marks.situation = found, (session.situation, session.config)


def adopt_finished(session: Session) -> None:
    """Adopt a recommendation that has arrived, unless a setting was changed meanwhile."""
    if (job := session.jobs.get(_NAME)) is None:
        return
    if job.cancelled or job.key != session.situation:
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
        session.ask(session.asked.adopting(offer.config, session.config), here=True)
        session.say("good", f"Adopted: {offer.title.lower()}. {offer.asks}")

    about = "" if figures.exact else "about "
    steps = counted(figures.steps, scene.units.step_noun)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text.section(
            f"{offer.title}: {about}{percent(figures.padding)} padding, {steps}", offer.asks
        )
        st.button(f"Use {offer.name}", on_click=action(session, use), width=110)


def _in_use(session: Session) -> Recommendation | None:
    marks = session.marks_of(Recommended)
    return marks.found if marks.situation == (session.situation, session.config) else None


def _start(scene: Scene) -> None:
    if not _in_use(scene.session):
        scene.session.job(_NAME, scene.session.situation, job_function(scene))
