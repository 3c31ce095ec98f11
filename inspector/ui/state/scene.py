"""What every page is given: the corpus, the config, and their plan."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from ...collate import CollateConfig, CollateError
from ...collate.arrays import Bools
from ...collate.clips import clips_of
from ...corpus import Corpus
from ...corpus.memory import recall
from ...plan import Plan, plan_epoch
from ...plan.epoch import is_sampled
from ...plan.model import ModelReport
from ...present.lengths import LengthSummary
from ...present.units import Units
from ...present.view import kept_clips
from .jobs import Job
from .session import Session

SETTLE_SECONDS = 1.0
"""Heavy work on a large corpus waits this long, in case a control is still being moved."""


@dataclass(frozen=True)
class Scene:
    session: Session
    corpus: Corpus
    config: CollateConfig

    @property
    def key(self) -> tuple[Corpus, CollateConfig]:
        return self.corpus, self.config

    @property
    def model(self) -> ModelReport | None:
        return self.session.work.model

    @cached_property
    def units(self) -> Units:
        return Units.of(self.corpus)

    @property
    def exclusions(self) -> tuple[Bools, list[str]]:
        """A mask of the excluded clips, and the exclusions that match no clip of any split."""
        return clips_of(self.corpus).exclusions(self.config)

    @property
    def whole(self) -> Self:
        """The scene with every split."""
        return replace(self, corpus=self.corpus.whole())

    @property
    def kept(self) -> Self:
        """The scene without the excluded clips, which is what pages count and draw.

        A plan takes the scene itself, since the loader is given the excluded clips too.
        """
        name = "kept" if self.corpus.split_chosen else "kept of every split"
        key = (self.corpus, self.config.exclude)
        return replace(self, corpus=recall(self.session, name, lambda: kept_clips(*self.key), key))

    @property
    def is_large(self) -> bool:
        return is_sampled(*self.key)

    @property
    def lengths(self) -> LengthSummary:
        name = "lengths" if self.corpus.split_chosen else "lengths of every split"
        return recall(self.session, name, lambda: LengthSummary(self.corpus), self.corpus)

    @property
    def trimmed_lengths(self) -> LengthSummary:
        """The lengths that the limits apply to."""
        corpus, audio = self.corpus, self.config.audio
        if not audio.trim_db:
            return self.lengths

        def trimmed() -> LengthSummary:
            try:
                return LengthSummary(corpus, plan_epoch(corpus, CollateConfig(audio=audio)))
            except CollateError:  # the page explains it
                return self.lengths

        return recall(self.session, "trimmed", trimmed, (corpus, audio))

    def plan(self) -> Plan | None:
        """The exact plan, or None while a large corpus's is being made. Raises `CollateError`."""
        if not self.is_large:
            return recall(self.session, "plan", self._make_plan, self.key)
        job = self.planning_job()
        return job.result() if job.done else None

    def planning_job(self) -> Job[Plan]:
        return self.session.job("plan", self.key, lambda _: self._make_plan(), delay=SETTLE_SECONDS)

    def _make_plan(self) -> Plan:
        plan = plan_epoch(*self.key)
        _ = plan.figures  # worked out here, off the page's thread
        return plan
