"""Working out again what the config derives from the user's choices, when its grounds change."""

from ..state.session import Session, derived_or_own
from . import measuring, text, waiting

_NAME = "derive"


def finish(session: Session) -> None:
    """Put the derived config in place, or have the page drawn again when it is there."""
    asked = session.work.settings.asked
    if asked is None or session.is_derived:
        session.jobs.forget(_NAME)
        return
    corpus = session.corpus_to_derive_for()
    silence = measuring.silence_job(session, session.corpus_of(session.split), asked.own)
    if silence and not (waiting.is_ready(silence) and silence.done):
        return
    job = session.job(_NAME, (corpus, asked), lambda _: derived_or_own(corpus, asked))
    if waiting.is_ready(job):
        if job.error is not None:
            session.say("error", text.explain(job.error))
        session.settle(asked.own if job.error else job.result(), corpus)
