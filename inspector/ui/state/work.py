"""What a user has done with one corpus: how it is read, its config, and the way back."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from ...collate import CollateConfig
from ...corpus import Resplit, ScanOptions
from ...corpus.storage.folders import name_for
from ...plan import LengthTrial
from ...plan.asked import Asked
from ...plan.model import ModelReport

MOST_UNDONE = 30


@dataclass(frozen=True)
class ScanRequest:
    """What to scan. The split is chosen afterwards, so that changing it needs no new scan."""

    path: str
    options: ScanOptions


@dataclass(frozen=True)
class Loaded:
    """A config as it stood in its file."""

    name: str
    config: CollateConfig


@dataclass(frozen=True)
class NewSplits:
    """Splits in place of the corpus's own."""

    how: Resplit
    record: str
    """The name under which the split of every clip so far is stored."""

    @classmethod
    def of(cls, path: str, how: Resplit, fingerprint: str = "") -> Self:
        """Made again from clips with another `fingerprint`, they get a record of their own."""
        return cls(how, name_for(f"{path} {how} {how.by} {fingerprint}"))


@dataclass(frozen=True)
class Settings:
    """What Undo takes back in one step."""

    chosen: CollateConfig | None = None
    """The config in use. None stands for the one that the corpus starts with."""
    loaded: Loaded | None = None
    findings: frozenset[str] = frozenset()
    """The kinds of finding that were excluded on the Health page."""
    resplit: NewSplits | None = None
    asked: Asked | None = None
    """What `chosen` is derived from, unless it came whole, as from a file."""
    derived_on: str | None = None
    """The split that it is derived for. A look at another one changes nothing."""
    derived_for: str | None = None
    """The fingerprint of that split's clips. None while `chosen` is only provisional."""

    @property
    def choices(self) -> object:
        """Equal for settings that differ only in how far they have been derived."""
        return self.asked or self.chosen, self.loaded, self.findings, self.resplit


@dataclass(frozen=True)
class ShardForm:
    prefixes: dict[str, str] = field(default_factory=dict)
    """By split, so that one split's shards aren't written over another's."""
    shards: str = ""
    """As typed, so that a count that is refused can't be taken for none."""
    encoding: str = "float"
    gzip: bool = False
    apply: bool = True
    overwrite: bool = False


@dataclass(frozen=True)
class Work:
    source: ScanRequest
    split: str | None = None
    settings: Settings = Settings()
    history: tuple[Settings, ...] = ()
    trial: LengthTrial | None = None
    """The last trial of maximum lengths, which may be stale."""
    model: ModelReport | None = None
    shards: ShardForm = field(default_factory=ShardForm)

    def with_settings(self, settings: Settings) -> Self:
        """The work with other settings, from which `undone` leads back."""
        if settings == self.settings:
            return self
        history = (*self.history, self.settings)[-MOST_UNDONE:]
        return replace(self, settings=settings, history=history)

    def undone(self) -> Self:
        if not self.history:
            return self
        return replace(self, settings=self.history[-1], history=self.history[:-1])

    def read_as(self, source: ScanRequest) -> Self:
        """The work under other scan options. At a new series rate, lengths keep their steps."""
        old, new = self.source.options.series_rate, source.options.series_rate
        if old == new:
            return replace(self, source=source)

        def converted(each: Settings) -> Settings:
            asked = each.asked and replace(each.asked, own=_at_rate(each.asked.own, old, new))
            return replace(
                each, chosen=each.chosen and _at_rate(each.chosen, old, new), asked=asked
            )

        *history, settings = map(converted, (*self.history, self.settings))
        return replace(self, source=source, settings=settings, history=tuple(history))

    def merged(self, before: "Work", after: "Work") -> "Work":
        """This work, which may be newer than `before`, with what a tab has changed since that.

        Settings that this replaces are one Undo away.
        """
        if self == before:
            return after
        work = self.read_as(after.source) if after.source != before.source else self
        changed = {
            name: getattr(after, name)
            for name in ("split", "trial", "model", "shards")
            if getattr(after, name) != getattr(before, name)
        }
        work = replace(work, **changed)
        old, new = before.read_as(work.source), after.read_as(work.source)
        if (work.settings, work.history) == (old.settings, old.history):
            return replace(work, settings=new.settings, history=new.history)
        settings = work.settings
        if new.settings.choices == old.settings.choices:
            return replace(work, settings=new.settings) if settings == old.settings else work
        if new.settings.resplit != old.settings.resplit:
            settings = replace(settings, resplit=new.settings.resplit)
        if replace(new.settings, resplit=old.settings.resplit).choices != old.settings.choices:
            settings = replace(new.settings, resplit=settings.resplit)
        return work.with_settings(settings)


def _at_rate(config: CollateConfig, old: float | None, new: float | None) -> CollateConfig:
    """With no rate, a step counts as a second."""

    def converted(seconds: float) -> float:
        # Fifteen digits hide the noise of the division, and still give the same steps.
        return float(f"{seconds * (old or 1) / (new or 1):.15g}")

    changes: dict[str, Any] = {
        f"{section}.{key}": converted(value)
        for section in ("length", "batching")
        for key, value in getattr(config, section)
        if key.endswith("_seconds") and value
    }
    if config.batching.edges:
        changes["batching.edges"] = [converted(edge) for edge in config.batching.edges]
    if not (old and new):  # there is no rate to resample from
        changes["audio.sample_rate"] = None
    return config.updated(changes)
