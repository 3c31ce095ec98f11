"""One browser tab's state: its corpus, its work on it, and what has been worked out for them."""

import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from ...collate import CollateConfig, CollateError
from ...corpus import Corpus, CorpusError, Resplit
from ...corpus.memory import forget
from ...corpus.options import Progress
from ...plan import starting_config, with_evaluation
from ...plan.model import ModelReport
from ..server.startup import Startup, samples
from .dependent import NO_STATISTICS, following_evaluation, has_stale_statistics
from .exclusions import remove_ids
from .jobs import Job, Jobs
from .marks import M, Marks, MarkSet
from .messages import Messages, Tone
from .saved import DAMAGED, Saved, Tab
from .work import Loaded, ScanRequest, Settings, Work

__all__ = ["Marks", "Session"]

T = TypeVar("T")
_MOST_EDITED = 8  # corpora of which a tab keeps its own copy; as many as the recent list shows


class Session:
    """`work` is the only truth: a widget shows one of its values, and writes that value.

    It belongs to the corpus that opened last. `source` is what the user asked for since, so a
    mistyped path or a failed scan costs nothing.
    """

    def __init__(self, startup: Startup, token: str | None) -> None:
        """`token` names the tab that this one reloads or duplicates."""
        self.root = startup.root
        self.saved = Saved(startup.options)
        self.messages = Messages()
        self.whole: Corpus | None = None
        """The corpus of `work`, with every split, once it has been scanned."""
        self._scanned: Corpus | None = None  # the same, before any resplit
        self.starting = CollateConfig()
        """The config that suits the corpus, which holds until something is changed."""
        self.to_continue: str | None = None
        """The last corpus, to offer in a tab that was opened without one."""
        self._edited: dict[str, Work] = {}
        self._kept_tab: object = None
        if token and (tab := self.saved.tab(token)):
            self.token, self.source, self._edited = token, tab.source, tab.edited
            self.work = self._kept_work = tab.work
            self._follows, self._marks = tab.follows, MarkSet(tab.marks)
        else:
            self.token, self._follows, self._marks = secrets.token_hex(8), False, MarkSet({})
            self._start(startup)
            if token:
                self.say("note", "This tab's own settings are no longer on the server.")
        self.jobs = Jobs(self.token)

    def _start(self, startup: Startup) -> None:
        """Take up the corpus's saved work, with what the command line says on top of it."""
        path = startup.path or next(iter(samples(self.root)), "")
        self.work = self._kept_work = self._work_on(path)
        given: dict[str, Any] = startup.options.as_keywords() | {"split": None}
        self.source = ScanRequest(path, replace(self.work.source.options, **given))
        if startup.resplit and (resplit := Resplit.of(**startup.resplit)) != self.work.resplit:
            self.work = replace(self.work, resplit=resplit, split=None)
        self.split = startup.options.split or self.split
        if startup.path is None:
            self.to_continue = next(filter(os.path.exists, self.saved.recent()), None)
        try:
            if startup.config:
                self.work = self.work.read_as(self.source)
                self.load(os.path.basename(startup.config), CollateConfig.load(startup.config))
            if startup.model:
                self.use_model(ModelReport.load(startup.model))
        except CollateError as error:
            self.say("error", str(error))

    def fork(self) -> None:
        """Become a tab of its own, since another that is still open has the same address."""
        self.token = secrets.token_hex(8)
        self.jobs.share_with(self.token)

    def save(self) -> None:
        path = self.work.source.path
        if self.work != self._kept_work and self.whole is not None:
            self._kept_work = self.work
            self.saved.keep_work(self.work)
            others = [pair for pair in self._edited.items() if pair[0] != path]
            self._edited = dict([*others, (path, self.work)][-_MOST_EDITED:])
        tab = Tab(self.work, self.source, self._edited, self._follows, self._marks.data())
        if (self.token, tab) != self._kept_tab:
            self._kept_tab = (self.token, tab)
            self.saved.keep_tab(self.token, tab)

    # The config

    @property
    def config(self) -> CollateConfig:
        return self.work.settings.chosen or self.starting

    @property
    def situation(self) -> object:
        """A value that changes whenever any setting does."""
        return self.source, self.work.split, self.work.resplit, self.work.settings, self.work.model

    def adopt(self, config: CollateConfig, *, as_given: bool = False) -> None:
        """Replace the config, so that it can be undone.

        Unless it is to stay `as_given`, the keys that depend on others are brought along.
        """
        if config == self.config:
            return
        now = self.work.settings
        if not as_given and self.whole:
            if has_stale_statistics(self.config, config):
                config = config.updated(NO_STATISTICS)
                self.say("note", "The mean and variance were of the old input. Measure them again.")
            if now.loaded is None:
                config = following_evaluation(self.whole, self.config, config)
        findings = now.findings if config.exclude else frozenset()
        self.work = self.work.with_settings(replace(now, chosen=config, findings=findings))

    def change(self, changes: Mapping[str, Any]) -> None:
        """Set some keys. Raises `CollateError`, changing nothing, if the result is invalid."""
        self.adopt(self.config.updated(changes))

    def exclude(self, ids: list[str], excluded: bool, finding: str | None = None) -> None:
        """`finding` is the kind of finding whose card asks for this."""
        before, now, given = self.work, self.config.exclude, set(ids)
        kept = [*now, *ids] if excluded else [id_ for id_ in now if id_ not in given]
        if not excluded and kept and self.whole:
            kept = remove_ids(self.whole, kept, ids)
        self.change({"exclude": list(dict.fromkeys(kept))})
        if finding:
            held = self.work.settings.findings
            held = held | {finding} if excluded else held - {finding}
            self.work = before.with_settings(replace(self.work.settings, findings=held))

    def load(self, name: str, config: CollateConfig) -> None:
        """Adopt a file's config, which then goes along to other corpora."""
        self.work = self.work.with_settings(Settings(config, Loaded(name, config)))
        self._follows = True

    def use_model(self, report: ModelReport | None) -> None:
        self.work = replace(self.work, model=report)

    def reset(self) -> None:
        self.work = self.work.with_settings(Settings())

    def undo(self) -> None:
        self.work = self.work.undone()

    # The corpus

    @property
    def split(self) -> str | None:
        return self.work.split

    @split.setter
    def split(self, name: str | None) -> None:
        self.work = replace(self.work, split=name)

    def resplit(
        self, shares: Mapping[str, Any] | None, by: str | None = None, seed: int = 0
    ) -> None:
        """Deal all the clips into new splits, as `Corpus.resplit` does. None brings back their own.

        Raises `CorpusError`, changing nothing, if that can't be done.
        """
        whole = self._scanned
        if whole is not None and shares is not None:
            whole = whole.resplit(shares, by, seed)
        self.whole = whole
        self.work = replace(self.work, resplit=whole.resplitting if whole else None, split=None)

    def resolve(self, typed: str) -> str:
        """A path as people paste it, made absolute. Relative ones start at the root, if any."""
        text = typed.strip()
        if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
            text = text[1:-1]
        if not text or "\0" in text:
            return text
        return os.path.abspath(os.path.join(self.root or "", os.path.expanduser(text)))

    def open(self, typed: str) -> None:
        """Turn to a folder, with the scan options that last worked there."""
        path = self.resolve(typed)
        if path and path != self.source.path:
            is_back = path == self.work.source.path
            self.source = (self.work if is_back else self._work_on(path)).source
        self.rescan()

    def scan_with(self, **options: Any) -> None:
        self.source = replace(self.source, options=replace(self.source.options, **options))
        self.rescan()

    def rescan(self) -> None:
        self.jobs.clear()
        forget(self)
        self._marks = MarkSet(self._marks.data())

    def adopt_scan(self, scanned: Corpus) -> Corpus:
        """The scan of `source` has succeeded, so its work takes over. Returns `whole`."""
        if self.whole and scanned is self._scanned and self.source == self.work.source:
            return self.whole
        path = self.source.path
        if path != self.work.source.path:
            self._move()
        before, self.work = self.work.settings.chosen, self.work.read_as(self.source)
        if before != self.work.settings.chosen:
            unit = "seconds" if self.source.options.series_rate else "steps"
            self.say("note", f"The config's lengths are now in {unit}, and cover the same steps.")
        self.whole = self._scanned = scanned
        self.starting = with_evaluation(scanned, starting_config(scanned))
        if self.work.resplit:
            try:
                self.whole = scanned.resplit(**self.work.resplit.as_keywords())
            except CorpusError as error:
                self.say("error", f"The new splits can't be made here. {error.notice.text}")
                self.resplit(None)
        self.jobs.join_writing(path)
        if path not in samples(self.root):
            self.saved.add_recent(path)
        return self.whole

    def _move(self) -> None:
        self.save()
        left = self.work.settings
        self.work = self._kept_work = self._work_on(self.source.path)
        self._marks, self.to_continue = MarkSet({}), None
        self._follows &= left.loaded is not None
        own = self.work.settings
        if self._follows and left.loaded and own.loaded != left.loaded:
            self.work = self.work.read_as(self.source).with_settings(left)
            back = " Undo brings back this corpus's own." if own.chosen else ""
            self.say("note", f"The config from {left.loaded.name} came along.{back}")

    def _work_on(self, path: str) -> Work:
        try:
            return self._edited.get(path) or self.saved.work(path)
        except DAMAGED:
            self.say("warning", f"The saved settings for {path} are damaged, so they start afresh.")
            return self.saved.fresh(path)

    # What pages keep here

    def say(self, tone: Tone, text: str) -> None:
        self.messages.add(tone, text)

    def marks_of(self, kind: type[M]) -> M:
        return self._marks.of(kind)

    def job(
        self, name: str, key: object, work: Callable[[Progress], T], *, delay: float = 0
    ) -> Job[T]:
        """Start `work` in the background, once for each key. A new key cancels the old work."""
        return self.jobs.start(name, key, work, delay)
