"""One browser tab's state: its corpus, its work on it, and what has been worked out for them."""

import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from ...collate import CollateConfig, CollateError
from ...collate.clips import clips_of
from ...corpus import Corpus, CorpusError, Resplit
from ...corpus.memory import forget, recall
from ...corpus.options import Progress
from ...plan import starting_config, with_evaluation
from ...plan.asked import Asked, derive, provisional
from ...plan.model import ModelReport
from ..server.startup import Startup, samples
from .exclusions import remove_ids
from .jobs import Job, Jobs
from .marks import M, Marks, MarkSet
from .messages import Messages, Tone
from .saved import DAMAGED, Saved, Tab
from .splits import deal
from .work import Loaded, NewSplits, ScanRequest, Settings, Work

__all__ = ["Marks", "Session"]

T = TypeVar("T")
_MOST_EDITED = 8  # corpora of which a tab keeps its own copy; as many as the recent list shows
_applied: set[str] = set()
"""The launches whose command line has become part of the saved work."""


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
        self._dealt: NewSplits | None = None  # the splits that `whole` has
        self.starting = CollateConfig()
        """The config that suits the corpus, which holds until something is changed."""
        self.to_continue: str | None = None
        """The last corpus, to offer in a tab that was opened without one."""
        self.file: Loaded | None = None
        """The last config that was loaded in this tab."""
        self._launch: str | None = None
        self._edited: dict[str, Work] = {}
        self._kept_tab: object = None
        if token and (tab := self.saved.tab(token)):
            self.token, self.source, self._edited = token, tab.source, tab.edited
            self.work = self._kept_work = tab.work
            self.file, self._marks = tab.file, MarkSet(tab.marks)
        else:
            self.token, self._marks = secrets.token_hex(8), MarkSet({})
            self._start(startup)
            if token:
                self.say("note", "This tab's own settings are no longer on the server.")
        self.jobs = Jobs(self.token)

    def _start(self, startup: Startup) -> None:
        """Take up the corpus's saved work. In the first tab, the command line goes on top of it."""
        path = startup.path or next(iter(samples(self.root)), "")
        self.work = self._kept_work = self._work_on(path)
        self.source = self.work.source
        if startup.path is None:
            self.to_continue = next(filter(os.path.exists, self.saved.recent()), None)
        if startup.launch in _applied:
            return
        self._launch = startup.launch
        given: dict[str, Any] = startup.options.as_keywords() | {"split": None}
        self.source = ScanRequest(path, replace(self.source.options, **given))
        now = self.work.settings.resplit
        if startup.resplit and (how := Resplit.of(**startup.resplit)) != (now and now.how):
            self._use_splits(NewSplits.of(path, how))
        self.split = startup.options.split or self.split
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
        if self.whole is not None:
            if self.work != self._kept_work:
                self.saved.keep_work(self._kept_work, self.work)
                self._kept_work = self.work
                others = [pair for pair in self._edited.items() if pair[0] != path]
                self._edited = dict([*others, (path, self.work)][-_MOST_EDITED:])
            if self._launch:
                _applied.add(self._launch)
        tab = Tab(self.work, self.source, self._edited, self.file, self._marks.data())
        if (self.token, tab) != self._kept_tab:
            self._kept_tab = (self.token, tab)
            self.saved.keep_tab(self.token, tab)

    # The config

    @property
    def config(self) -> CollateConfig:
        return self.work.settings.chosen or self.starting

    @property
    def asked(self) -> Asked:
        """What the user has set, apart from what has been derived from it."""
        now, whole = self.work.settings, self.whole
        if now.asked or not now.chosen:
            return now.asked or Asked(self.starting)
        if whole is None:
            return Asked(now.chosen, frozenset())

        def behind() -> Asked:
            clips = clips_of(self.corpus_to_derive_for())
            return Asked.behind(clips, self.config, may_evaluate=now.loaded is None)

        return recall(self, "asked", behind, (whole, now))

    @property
    def is_derived(self) -> bool:
        """Whether the config is final, and not provisional. With no corpus open, it has to do."""
        settings = self.work.settings
        if settings.asked is None or self.whole is None or self.source != self.work.source:
            return True
        return settings.derived_for == self.corpus_to_derive_for().fingerprint

    @property
    def situation(self) -> object:
        """A value that changes whenever any setting does."""
        work = self.work
        return self.source, work.split, work.settings.choices, work.model, work.shards

    def ask(self, asked: Asked, found: CollateConfig | None = None, *, here: bool = False) -> None:
        """Replace what is asked for, so that it can be undone.

        If `here`, it is derived for the open split from now on, and `found` may be the result.
        Where deriving takes long, a provisional config stands in until `deriving.finish` has it.
        """
        now = self.work.settings
        split = self.split if here else now.derived_on
        if (asked, split) == (self.asked, now.derived_on) and found in (None, self.config):
            return
        if _has_stale_statistics(self.config, asked.own):
            asked = replace(asked, own=asked.own.updated({"features.mean": (), "features.std": ()}))
            self.say("note", "The mean and variance were of the old input. Measure them again.")
        settings = replace(
            now,
            chosen=found or provisional(asked, self.config),
            findings=now.findings if asked.own.exclude else frozenset(),
            asked=asked,
            derived_on=split,
            derived_for=None,
        )
        self.work = self.work.with_settings(settings)
        if self.whole and (found or asked.is_quick):
            corpus = self.corpus_to_derive_for()
            self.settle(found or derived_or_own(corpus, asked), corpus)

    def settle(self, config: CollateConfig, corpus: Corpus) -> None:
        """Put the derived config in place of the provisional one. It is no step for Undo."""
        settings = replace(self.work.settings, chosen=config, derived_for=corpus.fingerprint)
        settings = replace(settings, derived_on=self._split_to_derive_for())
        self.work = replace(self.work, settings=settings)

    def change(self, changes: Mapping[str, Any]) -> None:
        """Set some keys. Raises `CollateError`, changing nothing, if the result is invalid."""
        self.ask(self.asked.changed(changes, self.config))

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
        """Use a file's config, which this tab then offers to other corpora."""
        self.file = Loaded(name, config)
        settings = Settings(config, self.file, resplit=self.work.settings.resplit)
        self.work = self.work.with_settings(settings)

    def use_model(self, report: ModelReport | None) -> None:
        self.work = replace(self.work, model=report)

    def reset(self) -> None:
        self.work = self.work.with_settings(Settings(resplit=self.work.settings.resplit))

    def undo(self) -> None:
        before, self.work = self.work.settings.resplit, self.work.undone()
        if self.work.settings.resplit != before:
            self.split = None

    # The corpus

    @property
    def split(self) -> str | None:
        return self.work.split

    @split.setter
    def split(self, name: str | None) -> None:
        self.work = replace(self.work, split=name)

    def corpus_of(self, split: str | None) -> Corpus:
        """One split of the scanned corpus, or all of it."""
        whole = self.whole
        assert whole is not None
        if split is None:
            return whole
        name = "split" if split == self.split else "other split"
        return recall(self, name, lambda: whole.select(split), (whole, split))

    def corpus_to_derive_for(self) -> Corpus:
        return self.corpus_of(self._split_to_derive_for())

    def _split_to_derive_for(self) -> str | None:
        splits = (*self.whole.splits, "all") if self.whole and self.whole.splits else ()
        return next((s for s in (self.work.settings.derived_on, self.split) if s in splits), None)

    def resplit(self, how: Resplit | None) -> None:
        """Deal all the clips into new splits. None brings back their own.

        Raises `CorpusError`, changing nothing, if that can't be done.
        """
        splits = None
        if how and self._scanned:
            splits = NewSplits.of(self.work.source.path, how, self._scanned.fingerprint)
            self.whole, self._dealt = deal(self._scanned, splits, self.saved), splits
        self._use_splits(splits)

    def _use_splits(self, splits: NewSplits | None) -> None:
        settings = replace(self.work.settings, resplit=splits, derived_on=None)
        self.work = self.work.with_settings(settings)
        self.split = None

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
        if scanned is not self._scanned or self.source != self.work.source:
            self._take_up(scanned)
        splits = self.work.settings.resplit
        if self.whole is None or splits != self._dealt:
            self.whole, self._dealt = scanned, splits
            try:
                self.whole = deal(scanned, splits, self.saved) if splits else scanned
            except CorpusError as error:
                self.say("error", f"The new splits can't be made here. {error.notice.text}")
                self._use_splits(None)
        return self.whole

    def _take_up(self, scanned: Corpus) -> None:
        path = self.source.path
        if path != self.work.source.path:
            self._move()
        before, self.work = self.work.settings.chosen, self.work.read_as(self.source)
        if before != self.work.settings.chosen:
            unit = "seconds" if self.source.options.series_rate else "steps"
            self.say("note", f"The config's lengths are now in {unit}, and cover the same steps.")
        self.whole, self._scanned = None, scanned
        self.starting = with_evaluation(scanned, starting_config(scanned))
        if path not in samples(self.root):
            self.saved.add_recent(path)

    def _move(self) -> None:
        """Turn to the work of `source`. A file that is in use comes along only if there is none."""
        self.save()
        path, file, left = self.source.path, self.file, self.work.settings
        self.work = self._kept_work = self._work_on(path)
        self._marks, self.to_continue = MarkSet({}), None
        own = self.work.settings
        if file is None or left.loaded != file or own.loaded == file:
            return
        if own.chosen or self.work.history or path in self._edited:
            self.say("note", f"This corpus keeps its own config. The sidebar offers {file.name}.")
        else:
            self.work = self.work.read_as(self.source)
            self.load(file.name, file.config)
            self.say("note", f"The config from {file.name} came along.")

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


def derived_or_own(corpus: Corpus, asked: Asked) -> CollateConfig:
    """Settings that nothing can be derived from stay as they are, for the page to explain."""
    try:
        return derive(clips_of(corpus), asked)
    except CollateError:
        return asked.own


def _has_stale_statistics(old: CollateConfig, new: CollateConfig) -> bool:
    """Whether `new` still has the mean and variance that were measured on another input."""
    measured = (new.features.mean, new.features.std)
    is_same = new.features.mean and measured == (old.features.mean, old.features.std)
    return bool(is_same) and (new.audio, new.features) != (old.audio, old.features)
