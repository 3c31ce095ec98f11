"""Scanning the tab's folder, and what is shown when that fails."""

from dataclasses import asdict
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import streamlit as st

from ..corpus import Corpus, CorpusError, open_corpus
from ..corpus.options import Progress
from ..corpus.splits import purpose
from .sidebar import scan_options
from .state.session import Session
from .state.work import ScanRequest
from .widgets import text, waiting
from .widgets.binding import action
from .widgets.common import problem_table

_open: WeakValueDictionary[object, Corpus] = WeakValueDictionary()


def offer_to_continue(session: Session) -> None:
    if (path := session.to_continue) and session.source == session.work.source:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            text.notice(f"Last time you worked on {path}. Its settings are as you left them.")
            st.button("Continue with it", on_click=action(session, session.open, path))


def corpus(session: Session) -> Corpus | None:
    """The chosen split. None if the page shows progress, or why there is no corpus, instead."""
    source = session.source
    if not source.path:
        text.headline("Choose a corpus", "Type or browse to a folder or a manifest, on the left.")
        return None
    job = session.job("scan", source, partial(_scan, source))
    job.ended.wait(waiting.PATIENCE)
    if job.cancelled and session.whole and session.work.source != source:
        session.source = session.work.source
        session.say("note", "Cancelled. What was measured is kept for next time.")
        st.rerun()
    if not job.done:
        text.headline("Checking every clip" if source.options.verify else "Measuring the clips")
        text.plain(source.path, "small")
        waiting.show_unfinished(session, "scan", "Scanning")
        return None
    if job.error is not None:
        _failure(session, job.error)
        return None
    whole = session.adopt_scan(job.result())
    if session.split not in scan_options.split_choices(whole):
        if session.split not in (None, "all"):
            session.say("warning", f"There is no split “{session.split}” here.")
        session.split = _usual_split(whole)
    return session.corpus_of(session.split)


def _usual_split(whole: Corpus) -> str | None:
    if not whole.splits:
        return None
    return whole.splits[0] if purpose(whole.splits[0]) == "train" else "all"


def _scan(source: ScanRequest, progress: Progress) -> Corpus:
    """Each tab scans, so that a reload sees changed files. Equal results share their memory."""
    options: dict[str, Any] = asdict(source.options) | {"columns": source.options.column_map}
    found = open_corpus(source.path, **options, progress=progress)
    problems = (found.causes.height, found.causes.hash_rows().sum())
    skipped = tuple(found.skipped.items())
    return _open.setdefault((source, found.fingerprint, problems, found.notices, skipped), found)


def _failure(session: Session, error: BaseException) -> None:
    text.headline(
        "No clips could be opened here",
        "Choose another folder on the left, or say below how to read this one.",
    )
    text.notice(text.explain(error), "error")
    known = error if isinstance(error, CorpusError) else CorpusError("")
    with st.container(border=True):
        text.section("Scan options")
        unfold = known.notice.fix is not None and known.notice.fix.option == "columns"
        scan_options.form(session, known, across=4, unfold=unfold)
    if known.causes.height:
        problem_table(known.causes)
