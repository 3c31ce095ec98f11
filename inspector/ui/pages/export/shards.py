"""Writing TFRecord shards. The form and the job belong to the corpus, not to a tab."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import streamlit as st

from ....collate import CollateConfig
from ....collate.notices import NoticeError
from ....corpus.options import Progress
from ....present.units import size
from ....wording import counted, percent
from ...state.jobs import Job
from ...state.scene import Scene
from ...state.session import Session
from ...widgets import text, waiting
from ...widgets.binding import Keywords, action, as_selectbox, bound, parse_number

TITLE = "TFRecord shards"
_jobs: dict[str, Job[Any]] = {}
"""The last job of each corpus, by its path. Only Cancel stops one."""


@dataclass(frozen=True, eq=False)
class Writing:
    """What a job writes."""

    title: str
    config: CollateConfig | None
    splits: pl.DataFrame
    """The id and the split of every clip of the corpus."""


def job_of(session: Session) -> Job[Any] | None:
    return _jobs.get(session.work.source.path)


def show(scene: Scene) -> None:
    job = job_of(scene.session)
    is_writing = _is_writing(scene.session)  # asked once, since the job can end during the run
    with st.container():
        if scene.corpus.clips["has_audio"].any():
            _form(scene, is_writing)
        else:
            text.notice("Shards hold the signals, and this corpus gives only their lengths.")
    if job and is_writing:
        waiting.progress(job, "shards", f"Writing {job.key.title}")
    elif job:
        _outcome(scene, job)


def _form(scene: Scene, is_writing: bool) -> None:
    from ....export.tfrecord import ENCODINGS

    session = scene.session

    def write(name: str, value: Any) -> None:
        session.work = replace(session.work, shards=replace(session.work.shards, **{name: value}))

    def tied(name: str) -> Keywords:
        return bound(session, name, getattr(session.work.shards, name), partial(write, name))

    def write_prefix(prefix: str) -> None:
        write("prefixes", session.work.shards.prefixes | {session.split or "": prefix})

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            "Output prefix",
            help="A path on the machine that runs padwise, outside the corpus. Files are named "
            "`PREFIX.tfrecord-00000-of-00008` and so on.",
            **bound(session, "prefix", _prefix(scene), write_prefix),
        )
        st.text_input("Shards", placeholder="auto", width=110, **tied("shards"))
        st.selectbox("Samples as", width=110, **as_selectbox(ENCODINGS, tied("encoding")))
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        button = st.container(width="content")
        st.toggle("Gzip", **tied("gzip"))
        st.toggle("Apply the config", **tied("apply"))
        st.toggle("Replace other shards there", **tied("overwrite"))
    # Callbacks run in the order of their widgets, so this one sees what was just typed.
    button.button(
        "Write shards",
        type="primary",
        icon=":material/save:",
        disabled=is_writing or not session.is_derived,
        on_click=action(session, _start, scene),
    )


def _prefix(scene: Scene) -> str:
    session, corpus = scene.session, scene.corpus
    name = "-".join(filter(None, [corpus.path.stem, session.split]))
    home = Path(session.root or os.getcwd())
    if not session.root and home.is_relative_to(corpus.root):  # as after `padwise app .`
        home = corpus.root.parent
    usual = str(home / "shards" / name.replace(os.sep, "-"))
    return session.work.shards.prefixes.get(session.split or "", usual)


def _splits(scene: Scene) -> pl.DataFrame:
    return scene.corpus.whole().clips.select("id", "split")


def _is_writing(session: Session) -> bool:
    job = job_of(session)
    return job is not None and not job.ended.is_set()


def _start(scene: Scene) -> None:
    """A form that is refused ends as a failed job does, so its error makes way for the next."""
    from ....export.tfrecord import write_shards

    session, typed, form = scene.session, _prefix(scene).strip(), scene.session.work.shards
    if _is_writing(session):  # a double click, or another tab's job
        return
    # Making a path absolute would hide that it is a URL, or that it names a folder.
    prefix = typed if "://" in typed else session.resolve(typed) + os.sep * typed.endswith(os.sep)
    corpus, config = scene.corpus, session.config if form.apply else None

    def write(progress: Progress) -> Any:
        if not typed:
            raise NoticeError("Type where the shards should go, such as shards/train.")
        options: dict[str, Any] = {"shards": parse_number(form.shards, whole=True)}
        options |= {"encoding": form.encoding, "gzip": form.gzip, "overwrite": form.overwrite}
        return write_shards(corpus, prefix, config=config, progress=progress, **options)

    title = corpus.path.name + (f", split {session.split}" if session.split else "")
    job = _jobs[session.work.source.path] = Job(Writing(title, config, _splits(scene)), write)
    job.ended.wait(waiting.PATIENCE)


def _outcome(scene: Scene, job: Job[Any]) -> None:
    writing: Writing = job.key
    if job.cancelled:
        text.notice("Cancelled. Finished shards are kept, and writing again resumes.")
        return
    report = job.result()
    if not all(map(os.path.exists, [*report.paths, report.reader])):
        text.notice(
            f"Files that were written from {writing.title} to {report.reader.parent} have been "
            "moved or deleted. Write the shards again if you need them there."
        )
        return
    text.notice(
        f"Wrote {counted(report.records, 'record')} in {counted(len(report.paths), 'shard')} "
        f"({size(report.bytes)}) from {writing.title}, to {report.reader.parent}. The reader's "
        f"batches will be {percent(report.padding)} padding.",
        "good",
    )
    if not writing.splits.equals(_splits(scene)):
        text.notice(
            "The clips or their splits have changed since. Write the shards again.", "warning"
        )
    elif writing.config not in (None, scene.config):
        text.notice(
            "These shards have an earlier config. Write them again for this one.", "warning"
        )
    for notice in report.notices:
        text.notice(notice.worded(text.as_control), "warning")
    text.section(report.reader.name, "It lies beside the shards, and needs only TensorFlow.")
    text.code(report.reader.read_text("utf-8"), "python")
