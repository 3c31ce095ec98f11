"""What a user has done with one corpus: how it is read, its config, and the way back."""

from dataclasses import dataclass, replace
from typing import Any, Self

from ...collate import CollateConfig
from ...corpus import Resplit, ScanOptions
from ...plan import LengthTrial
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
class Settings:
    """What Undo takes back in one step."""

    chosen: CollateConfig | None = None
    """The config. None stands for the one that the corpus starts with."""
    loaded: Loaded | None = None
    findings: frozenset[str] = frozenset()
    """The kinds of finding that were excluded on the Health page."""


@dataclass(frozen=True)
class Work:
    source: ScanRequest
    split: str | None = None
    settings: Settings = Settings()
    history: tuple[Settings, ...] = ()
    resplit: Resplit | None = None
    """New splits, in place of the corpus's own."""
    trial: LengthTrial | None = None
    """The last trial of maximum lengths, which may be stale."""
    model: ModelReport | None = None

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
        *history, settings = (
            replace(each, chosen=each.chosen and _at_rate(each.chosen, old, new))
            for each in (*self.history, self.settings)
        )
        return replace(self, source=source, settings=settings, history=tuple(history))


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
