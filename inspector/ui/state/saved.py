"""What outlasts a reload and a restart: each corpus's work, each tab, and the recent folders.

`corpora/` has the latest work on each corpus, which a new tab starts from. `tabs/` has each tab's
own, so that two tabs on one corpus don't disturb each other.
"""

import contextlib
import json
import os
import secrets
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from ...collate import CollateConfig
from ...corpus import Resplit, ScanOptions, cache_folder
from ...corpus.memory import recall
from ...corpus.options import OF_THIS_MACHINE
from ...corpus.storage.folders import data_folder, name_for
from ...plan import LengthTrial
from ...plan.asked import Asked
from ...plan.model import ModelReport
from .store import Store
from .work import Loaded, NewSplits, ScanRequest, Settings, ShardForm, Work

DAMAGED = (TypeError, LookupError, ValueError, AttributeError, RecursionError)
"""What reading a file that is not as padwise wrote it may raise."""
_MOST_RECENT = 8
_keeping = threading.Lock()


@dataclass(frozen=True)
class Tab:
    work: Work
    source: ScanRequest
    """What the tab was asked to open. It differs from the work's until its scan succeeds."""
    edited: dict[str, Work] = field(default_factory=dict)
    """The corpora that this tab has changed, by path."""
    file: Loaded | None = None
    """The last config that was loaded in this tab."""
    marks: dict[str, Any] = field(default_factory=dict)


class Saved:
    def __init__(self, server: ScanOptions) -> None:
        """A server with a root keeps its visitors' work in memory, apart from its owner's."""
        self._fixed = {key: getattr(server, key) for key in OF_THIS_MACHINE}
        self.store = _store(None if server.confine else data_folder(), server.confine)
        self._revisions: dict[str, str] = {}  # of the stored work that equals this tab's

    def fresh(self, path: str) -> Work:
        return Work(ScanRequest(path, ScanOptions(**self._fixed)))

    def work(self, path: str) -> Work:
        """Raises one of `DAMAGED`."""
        data = self.store.get(f"corpora/{name_for(path)}")
        return self.fresh(path) if data is None else self._work(data | {"path": path})

    def keep_work(self, before: Work, after: Work) -> None:
        """Store what a tab has changed, on top of whatever other tabs have stored meanwhile."""
        name = f"corpora/{name_for(after.source.path)}"
        with _keeping:
            work = after
            with contextlib.suppress(*DAMAGED):
                data = self.store.get(name)
                if data and data.get("revision") != self._revisions.get(name, ""):
                    work = self._work(data | {"path": after.source.path}).merged(before, after)
            revision = secrets.token_hex(8)
            self._revisions[name] = revision if work == after else ""
            self.store.put(name, self._data(work) | {"revision": revision})

    def dealt(self, splits: NewSplits) -> dict[str, list[str]]:
        """The ids that each of the new splits has been given so far. Raises one of `DAMAGED`."""
        data = self.store.get(f"splits/{splits.record}") or {}
        return {name: list(ids) for name, ids in data.items()}

    def keep_dealt(self, splits: NewSplits, ids: dict[str, list[str]]) -> None:
        self.store.put(f"splits/{splits.record}", ids)

    def tab(self, token: str) -> Tab | None:
        try:
            data = self.store.get(f"tabs/{token}")
            work = self._work(data)
            edited = [work if each is None else self._work(each) for each in data.get("edited", [])]
            followed = data["loaded"] if data.get("follows", True) else None
            return Tab(
                work,
                self._source(data.get("asked", data)),
                {each.source.path: each for each in edited},
                _loaded(data.get("file", followed), CollateConfig.from_dict),
                dict(data.get("marks", {})),
            )
        except DAMAGED:
            return None

    def keep_tab(self, token: str, tab: Tab) -> None:
        more = {
            "asked": asdict(tab.source),
            "edited": [
                None if each is tab.work else self._data(each) for each in tab.edited.values()
            ],
            "file": tab.file and [tab.file.name, tab.file.config.to_dict()],
            "marks": tab.marks,
        }
        self.store.put(f"tabs/{token}", self._data(tab.work) | more)

    def recent(self) -> list[str]:
        try:
            return [path for path in self.store.get("recent") if isinstance(path, str)]
        except DAMAGED:
            return []

    def add_recent(self, path: str) -> None:
        self.store.put("recent", list(dict.fromkeys([path, *self.recent()]))[:_MOST_RECENT])

    def _data(self, work: Work) -> dict[str, Any]:
        return recall(self, work.source.path, lambda: _work_data(work), work)

    def _source(self, data: Any) -> ScanRequest:
        return ScanRequest(str(data["path"]), ScanOptions(**data["options"] | self._fixed))

    def _work(self, data: Any) -> Work:
        base = CollateConfig.from_dict(data["config"]) if data["config"] else CollateConfig()

        def config(changes: Any) -> CollateConfig:
            if isinstance(count := changes.get("exclude"), int):
                changes = changes | {"exclude": base.exclude[:count]}
            return base.updated(changes)

        def settings(each: Any, read: Callable[[Any], CollateConfig]) -> Settings:
            splits, asked = None, each.get("settings_asked")
            # Released work has one set of new splits for its whole history, and no record yet.
            if how := each.get("resplit", data.get("resplit")):
                splits = NewSplits.of(data["path"], Resplit.of(**how))
                splits = replace(splits, record=each.get("record", splits.record))
            if asked:
                parts = {"own": config(asked["own"]), "derived": frozenset(asked["derived"])}
                asked = Asked(**asked | parts)
            return Settings(
                None if each["config"] is None else read(each["config"]),
                _loaded(each["loaded"], read),
                frozenset(each.get("findings", [])),
                splits,
                asked,
                each.get("derived_on"),
                each.get("derived_for"),
            )

        return Work(
            self._source(data),
            data["split"],
            settings(data, CollateConfig.from_dict),
            tuple(settings(each, config) for each in data.get("history", [])),
            LengthTrial.model_validate(data["trial"]) if data.get("trial") else None,
            ModelReport.model_validate(data["model"]) if data.get("model") else None,
            ShardForm(**data.get("shard_form") or _shard_form_of_tab(data)),
        )


def _loaded(data: Any, read: Callable[[Any], CollateConfig]) -> Loaded | None:
    return Loaded(data[0], read(data[1])) if data else None


def _shard_form_of_tab(data: Any) -> dict[str, Any]:
    """Released work has the form among a tab's marks."""
    form = data.get("marks", {}).get("ShardMarks", {})
    return {**form, "shards": str(form.get("shards") or "")}


def _work_data(work: Work) -> dict[str, Any]:
    base = work.settings.chosen or CollateConfig()

    def changes(config: CollateConfig) -> dict[str, Any]:
        """Only what differs from the latest config, since lists of clips and words may be long."""
        names = {name for name, value in config if value != getattr(base, name)}
        if config.exclude == base.exclude[: len(config.exclude)]:
            data = config.model_dump(mode="json", include=names - {"exclude"})
            return data | {"exclude": len(config.exclude)}
        return config.model_dump(mode="json", include=names)

    def data(settings: Settings, write: Callable[[CollateConfig], Any]) -> dict[str, Any]:
        asked, splits = settings.asked, settings.resplit
        return {
            "config": settings.chosen and write(settings.chosen),
            "loaded": settings.loaded and [settings.loaded.name, write(settings.loaded.config)],
            "findings": sorted(settings.findings),
            "resplit": splits and splits.how.as_keywords(),
            "record": splits and splits.record,
            "settings_asked": asked
            and vars(asked) | {"own": changes(asked.own), "derived": sorted(asked.derived)},
            "derived_on": settings.derived_on,
            "derived_for": settings.derived_for,
        }

    return {
        **asdict(work.source),
        "split": work.split,
        "trial": work.trial and work.trial.model_dump(),
        "model": work.model and work.model.model_dump(),
        "shard_form": asdict(work.shards),
        **data(work.settings, CollateConfig.to_dict),
        "history": [data(each, changes) for each in work.history],
    }


@cache
def _store(folder: Path | None, root: str | None) -> Store:
    store = Store(folder)
    if folder is not None:
        store.forget_old_tabs()
        _migrate(cache_folder() / "app", store)
    return store


def _migrate(old: Path, store: Store) -> None:
    """Copy what padwise 0.1 kept in the cache: the recent folders, and a file for each tab.

    A corpus gets the work of its latest tab that had any. Nothing newer is replaced.
    """
    for file in sorted(old.glob("*.json"), key=os.path.getmtime, reverse=True):
        with contextlib.suppress(OSError, *DAMAGED):
            data = json.loads(file.read_text("ascii"))
            names = ["recent"]
            if file.stem != "recent":
                options = data["options"]
                # That version could store a control's label in place of a column's name.
                columns = options["columns"]
                options["columns"] = [
                    pair for pair in columns if not pair[1].endswith("(detected)")
                ]
                names = [f"tabs/{file.stem}"]
                if data["config"] or any(
                    options[key] for key in options if key not in OF_THIS_MACHINE
                ):
                    names.append(f"corpora/{name_for(data['path'])}")
            for name in names:
                if store.get(name) is None:
                    store.put(name, data)
