"""What outlasts a reload and a restart: each corpus's work, each tab, and the recent folders.

`corpora/` has the latest work on each corpus, which a new tab starts from. `tabs/` has each tab's
own, so that two tabs on one corpus don't disturb each other.
"""

import contextlib
import json
import os
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ...collate import CollateConfig
from ...corpus import Resplit, ScanOptions, cache_folder
from ...corpus.options import OF_THIS_MACHINE
from ...corpus.storage.folders import data_folder, name_for
from ...plan import LengthTrial
from ...plan.model import ModelReport
from .store import Store
from .work import Loaded, ScanRequest, Settings, Work

DAMAGED = (TypeError, LookupError, ValueError, AttributeError, RecursionError)
"""What reading a file that is not as padwise wrote it may raise."""
_MOST_RECENT = 8


@dataclass(frozen=True)
class Tab:
    work: Work
    source: ScanRequest
    """What the tab was asked to open. It differs from the work's until its scan succeeds."""
    edited: dict[str, Work] = field(default_factory=dict)
    """The corpora that this tab has changed, by path."""
    follows: bool = False
    """Whether its config came from a file in this tab, and so goes along to other corpora."""
    marks: dict[str, Any] = field(default_factory=dict)


class Saved:
    def __init__(self, server: ScanOptions) -> None:
        """A server with a root keeps its visitors' work in memory, apart from its owner's."""
        self._fixed = {key: getattr(server, key) for key in OF_THIS_MACHINE}
        self.store = _store(None if server.confine else data_folder(), server.confine)

    def fresh(self, path: str) -> Work:
        return Work(ScanRequest(path, ScanOptions(**self._fixed)))

    def work(self, path: str) -> Work:
        """Raises one of `DAMAGED`."""
        data = self.store.get(f"corpora/{name_for(path)}")
        return self.fresh(path) if data is None else self._work(data | {"path": path})

    def keep_work(self, work: Work) -> None:
        self.store.put(f"corpora/{name_for(work.source.path)}", _work_data(work))

    def tab(self, token: str) -> Tab | None:
        try:
            data = self.store.get(f"tabs/{token}")
            work = self._work(data)
            edited = [work if each is None else self._work(each) for each in data.get("edited", [])]
            return Tab(
                work,
                self._source(data.get("asked", data)),
                {each.source.path: each for each in edited},
                bool(data.get("follows", data["loaded"])),
                dict(data.get("marks", {})),
            )
        except DAMAGED:
            return None

    def keep_tab(self, token: str, tab: Tab) -> None:
        more = {
            "asked": asdict(tab.source),
            "edited": [
                None if each is tab.work else _work_data(each) for each in tab.edited.values()
            ],
            "follows": tab.follows,
            "marks": tab.marks,
        }
        self.store.put(f"tabs/{token}", _work_data(tab.work) | more)

    def recent(self) -> list[str]:
        try:
            return [path for path in self.store.get("recent") if isinstance(path, str)]
        except DAMAGED:
            return []

    def add_recent(self, path: str) -> None:
        self.store.put("recent", list(dict.fromkeys([path, *self.recent()]))[:_MOST_RECENT])

    def _source(self, data: Any) -> ScanRequest:
        return ScanRequest(str(data["path"]), ScanOptions(**data["options"] | self._fixed))

    def _work(self, data: Any) -> Work:
        chosen, file = data["config"] and CollateConfig.from_dict(data["config"]), data["loaded"]
        base = chosen or CollateConfig()

        def config(changes: Any) -> CollateConfig:
            if isinstance(count := changes.get("exclude"), int):
                changes = changes | {"exclude": base.exclude[:count]}
            return base.updated(changes)

        history = tuple(
            Settings(
                None if each["config"] is None else config(each["config"]),
                each["loaded"] and Loaded(each["loaded"][0], config(each["loaded"][1])),
                frozenset(each["findings"]),
            )
            for each in data.get("history", [])
        )
        loaded = file and Loaded(file[0], CollateConfig.from_dict(file[1]))
        settings = Settings(chosen, loaded, frozenset(data.get("findings", [])))
        resplit = Resplit.of(**data["resplit"]) if data.get("resplit") else None
        trial = LengthTrial.model_validate(data["trial"]) if data.get("trial") else None
        model = ModelReport.model_validate(data["model"]) if data.get("model") else None
        return Work(self._source(data), data["split"], settings, history, resplit, trial, model)


def _work_data(work: Work) -> dict[str, Any]:
    base = work.settings.chosen or CollateConfig()

    def changes(config: CollateConfig) -> dict[str, Any]:
        """Only what differs from the latest config, since lists of clips and words may be long."""
        names = {name for name, value in config if value != getattr(base, name)}
        if config.exclude == base.exclude[: len(config.exclude)]:
            data = config.model_dump(mode="json", include=names - {"exclude"})
            return data | {"exclude": len(config.exclude)}
        return config.model_dump(mode="json", include=names)

    def data(settings: Settings, write: Any) -> dict[str, Any]:
        return {
            "config": settings.chosen and write(settings.chosen),
            "loaded": settings.loaded and [settings.loaded.name, write(settings.loaded.config)],
            "findings": sorted(settings.findings),
        }

    return {
        **asdict(work.source),
        "split": work.split,
        "resplit": work.resplit and work.resplit.as_keywords(),
        "trial": work.trial and work.trial.model_dump(),
        "model": work.model and work.model.model_dump(),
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
