"""The settings that need every clip decoded first: trimming, and the mean and variance."""

from contextlib import suppress

import streamlit as st

from ...collate import CollateConfig, CollateError
from ...collate.clips import clips_of
from ...corpus import Corpus
from ...corpus.options import Progress
from ..state.jobs import Job
from ..state.scene import Scene
from ..state.session import Session
from . import text, waiting
from .binding import action

_STATISTICS = "statistics"


def silence_job(session: Session, corpus: Corpus, config: CollateConfig) -> Job[bool] | None:
    """The pass that trimming needs, if it is on. It serves every threshold, and is kept."""
    if not config.audio.trim_db or not corpus.clips["has_audio"].any():
        session.jobs.forget("silence")
        return None

    def measure(progress: Progress) -> bool:
        with suppress(CollateError):  # the page explains it
            clips_of(corpus).sound(config, progress)
        return True

    return session.job(
        "silence", (corpus, config.audio.sample_rate, config.audio.channels), measure
    )


def await_trimming(scene: Scene) -> bool:
    """Whether the page can be planned. Until trimming has had its pass, its progress is shown."""
    session = scene.session
    if (job := silence_job(session, *scene.key)) is None:
        return True
    job.ended.wait(waiting.PATIENCE)
    is_done = job.done
    if is_done and job.error is None:
        return True
    text.headline(
        "Finding the silence at the ends of each clip",
        "Trimming decodes every clip once. What is measured is kept for next time.",
    )
    with st.container(), text.showing_errors():
        if is_done:
            job.result()  # raises
        else:
            waiting.show_unfinished(session, "silence", "Decoding")
    st.button("Don't trim", on_click=action(session, session.change, {"audio.trim_db": None}))
    return False


def statistics_control(scene: Scene) -> None:
    """The control that measures the features' mean and variance on the open split."""
    session, config = scene.session, scene.config

    def measure(progress: Progress) -> dict[str, object]:
        from ...training.statistics import fit_normalization

        fitted = fit_normalization(
            scene.corpus, session.config, progress=lambda done, total: progress("", done, total)
        )
        return {"features.mean": fitted.features.mean, "features.std": fitted.features.std}

    def start() -> None:
        session.job(_STATISTICS, _statistics_key(session), measure)

    if job := session.jobs.get(_STATISTICS):
        waiting.progress(job, _STATISTICS, "Measuring")
    elif config.features.mean:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            text.plain("Inputs are scaled by the mean and variance in the config.", "small")
            cleared: dict[str, object] = {"features.mean": [], "features.std": []}
            st.button("Clear", on_click=action(session, session.change, cleared))
    elif scene.corpus.clips["has_audio"].any():
        st.button(
            "Measure mean and variance",
            help="Gives every feature mean 0 and variance 1 over the open split, which should be "
            "the training split. The numbers are kept in the config.",
            on_click=start,
        )


def adopt_finished(session: Session) -> None:
    """Adopt a mean and variance that have arrived, unless what they describe has changed."""
    if (job := session.jobs.get(_STATISTICS)) is None:
        return
    if job.cancelled:
        pass
    elif job.key != _statistics_key(session):
        session.say("note", "The input has changed, so measuring its mean and variance stopped.")
    elif not job.done:
        waiting.rerun_after(job)
        return
    elif job.error is not None:
        session.say("error", text.explain(job.error))
    else:
        session.change(job.result())
        split = f"the split {session.split}" if session.split else "every clip"
        session.say("good", f"The config now has the mean and variance of {split}.")
    session.jobs.forget(_STATISTICS)


def _statistics_key(session: Session) -> object:
    resplit = session.work.settings.resplit
    return session.split, resplit, session.config.audio, session.config.features
