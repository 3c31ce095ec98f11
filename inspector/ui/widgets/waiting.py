"""Showing background work: a progress bar, a cancel button, and a rerun when it ends."""

from collections.abc import Callable
from typing import Any, TypeVar

import streamlit as st

from ...corpus.memory import recall
from ...corpus.options import Progress
from ...plan import Figures, Plan, estimate
from ..state.jobs import Job
from ..state.scene import Scene
from ..state.session import Session
from . import text

T = TypeVar("T")
PATIENCE = 0.6
"""Seconds that a page waits for a result before it shows a progress bar instead."""
_POLL_SECONDS = 0.4  # the bar moves, and its reruns leave the work its core
_AWAITED = "awaited_jobs"


def result_of(
    session: Session, name: str, key: object, work: Callable[[Progress], T], title: str
) -> T | None:
    """The result of `work`, or None and a progress bar while it runs. Raises what it raised."""
    session.job(name, key, work).ended.wait(PATIENCE)
    return outcome(session, name, title)


def outcome(session: Session, name: str, title: str) -> Any:
    """As `result_of`, for a job that has been started."""
    job = session.jobs[name]
    if job.done:
        return job.result()
    show_unfinished(session, name, title)
    return None


def awaited_plan(scene: Scene) -> Plan | None:
    """The exact plan, or None and a progress bar while it is made. Raises `CollateError`."""
    return scene.plan() or outcome(scene.session, "plan", "Planning the epoch")


def figures_or_estimate(scene: Scene) -> Figures:
    """Exact if the plan is there. Else an estimate, and the page reruns when it is."""
    if plan := scene.plan():
        return plan.figures
    if scene.planning_job().cancelled:  # on a page that waited for it
        scene.session.jobs.forget("plan")
    rerun_after(scene.planning_job())
    return recall(scene.session, "estimate", lambda: estimate(*scene.key), scene.key)


def show_unfinished(session: Session, name: str, title: str) -> None:
    """Show a job that the caller found not to be done. If it is by now, the page is drawn again.

    A job can end at any moment of a run, so a page asks once and draws all of itself by the answer.
    """
    job = session.jobs[name]
    if job.cancelled:
        text.notice(f"{title}: cancelled.")
        st.button("Start again", key=f"again_{name}", on_click=session.jobs.forget, args=(name,))
    else:
        progress(job, name, title)


@st.fragment(run_every=_POLL_SECONDS)
def progress(job: Job[Any], name: str, title: str) -> None:
    if job.ended.is_set():
        st.rerun()
    stage, done, total = job.progress
    count = f"{done:,} of {total:,}" if total else f"{done:,}" if done else ""
    with st.container(border=True):
        doing = "Stopping" if job.cancelled else title
        text.plain(" · ".join(filter(None, [f"{doing}…", stage, count])))
        st.progress(min(done / total, 1.0) if total else 0.0)
        if st.button(
            "Cancel", key=f"cancel_{name}", icon=":material/close:", disabled=job.cancelled
        ):
            job.cancel()
            st.rerun()


def is_ready(job: Job[Any], patience: float = PATIENCE) -> bool:
    """Whether a job has ended, or does so soon. If not, the page is drawn again when it does."""
    if not (ended := job.ended.wait(patience)):
        rerun_after(job)
    return ended


def rerun_after(job: Job[Any]) -> None:
    """Have `watch` draw the page again when `job` ends."""
    if not job.cancelled:
        st.session_state.setdefault(_AWAITED, []).append(job)


def watch() -> None:
    """Call last in a run."""
    if jobs := st.session_state.pop(_AWAITED, None):
        _watch(jobs)


@st.fragment(run_every=_POLL_SECONDS)
def _watch(jobs: list[Job[Any]]) -> None:
    if any(job.ended.is_set() for job in jobs):
        st.rerun()
