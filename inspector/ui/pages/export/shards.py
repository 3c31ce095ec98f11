"""Writing TFRecord shards, which goes on when the page is reloaded or closed."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import streamlit as st

from ....collate.notices import NoticeError
from ....corpus.memory import recall
from ....present.units import size
from ....wording import counted, percent
from ...state.jobs import WRITING
from ...state.scene import Scene
from ...state.session import Marks, Session
from ...widgets import text, waiting
from ...widgets.binding import action, as_selectbox, bound, optional_number, remembered

TITLE = "TFRecord shards"


class ShardMarks(Marks):
    prefixes: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """By split, so that one split's shards aren't written over another's."""
    shards: int | None = None
    encoding: str = "float"
    gzip: bool = False
    apply: bool = True
    overwrite: bool = False


@dataclass(eq=False)
class Writing:
    """What a job writes."""

    path: str
    title: str
    reported_with: object = None
    """The settings under which its end was first shown. It is shown until they change."""


def show(scene: Scene) -> None:
    is_writing = _is_writing(scene.session)  # asked once, since the job can end during the run
    with st.container():
        if scene.corpus.clips["has_audio"].any():
            _form(scene, is_writing)
        else:
            text.notice("Shards hold the signals, and this corpus gives only their lengths.")
    if is_writing:
        job = scene.session.jobs[WRITING]
        waiting.progress(job, WRITING, f"Writing {job.key.title}")
    elif WRITING in scene.session.jobs:
        _outcome(scene.session)


def _form(scene: Scene, is_writing: bool) -> None:
    from ....export.tfrecord import ENCODINGS

    session, marks = scene.session, scene.session.marks_of(ShardMarks)
    remember = partial(marks.prefixes.__setitem__, session.split or "")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            "Output prefix",
            help="A path on the machine that runs padwise, outside the corpus. Files are named "
            "`PREFIX.tfrecord-00000-of-00008` and so on.",
            **bound(session, "prefix", _prefix(scene), remember),
        )
        count = partial(setattr, marks, "shards")
        tied = optional_number(session, "shards", marks.shards, count, whole=True)
        st.text_input("Shards", placeholder="auto", width=110, **tied)
        tied = as_selectbox(ENCODINGS, remembered(session, marks, "encoding"))
        st.selectbox("Samples as", width=110, **tied)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        button = st.container(width="content")
        st.toggle("Gzip", **remembered(session, marks, "gzip"))
        st.toggle("Apply the config", **remembered(session, marks, "apply"))
        st.toggle("Replace other shards there", **remembered(session, marks, "overwrite"))
    # Callbacks run in the order of their widgets, so this one sees what was just typed.
    button.button(
        "Write shards",
        type="primary",
        icon=":material/save:",
        disabled=is_writing,
        on_click=action(session, _start, scene),
    )


def _prefix(scene: Scene) -> str:
    session, corpus = scene.session, scene.corpus
    name = "-".join(filter(None, [corpus.path.stem, session.split]))
    home = Path(session.root or os.getcwd())
    if not session.root and home.is_relative_to(corpus.root):  # as after `padwise app .`
        home = corpus.root.parent
    usual = str(home / "shards" / name.replace(os.sep, "-"))
    return session.marks_of(ShardMarks).prefixes.get(session.split or "", usual)


def _is_writing(session: Session) -> bool:
    return WRITING in session.jobs and not session.jobs[WRITING].ended.is_set()


def _start(scene: Scene) -> None:
    from ....export.tfrecord import write_shards

    session, typed = scene.session, _prefix(scene).strip()
    if _is_writing(session):  # a double click
        return
    if not typed:
        raise NoticeError("Type where the shards should go, such as shards/train.")
    marks = session.marks_of(ShardMarks)
    # Making a path absolute would hide that it is a URL, or that it names a folder.
    prefix = typed if "://" in typed else session.resolve(typed) + os.sep * typed.endswith(os.sep)
    write = partial(
        write_shards,
        scene.corpus,
        prefix,
        config=session.config if marks.apply else None,
        **marks.model_dump(include={"shards", "encoding", "gzip", "overwrite"}),
    )
    title = scene.corpus.path.name + (f", split {session.split}" if session.split else "")
    writing = Writing(session.source.path, title)
    job = session.job(WRITING, writing, lambda progress: write(progress=progress))
    job.ended.wait(waiting.PATIENCE)


def _outcome(session: Session) -> None:
    job = session.jobs[WRITING]
    writing: Writing = job.key
    writing.reported_with = writing.reported_with or session.situation
    if writing.reported_with != session.situation:
        session.jobs.forget(WRITING)
    elif job.cancelled:
        text.notice("Cancelled. Finished shards are kept, and writing again resumes.")
    else:
        report = job.result()
        text.notice(
            f"Wrote {counted(report.records, 'record')} in {counted(len(report.paths), 'shard')} "
            f"({size(report.bytes)}) from {writing.title}, to {report.reader.parent}. The reader's "
            f"batches will be {percent(report.padding)} padding.",
            "good",
        )
        for notice in report.notices:
            text.notice(notice.worded(text.as_control), "warning")
        text.section(report.reader.name, "It lies beside the shards, and needs only TensorFlow.")
        reader = recall(session, "reader", lambda: report.reader.read_text("utf-8"), report)
        text.code(reader, "python")
