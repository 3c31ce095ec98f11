"""The report of `check_model`, and its file."""

import json
import math
import os
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError

from ...collate import CollateConfig, CollateError
from ...collate.atomic import replacing
from ...collate.clips import Source
from ...collate.config.base import Section
from ..epoch import plan_epoch, sample_of
from .cost import Cost, TimedPass
from .words import as_html, as_text, parts_of

MAX_BYTES = 2 << 20  # a report with 300 culprits and 256 failed clips takes 0.3 MB
Cause = Literal[
    "norm", "convolution", "attention", "pooling", "two_way", "last_step", "recurrence",
    "spectrum", "length", "mates", "batch_norm", "other",
]  # fmt: skip
_Size = Annotated[float, Field(ge=0, le=1e30)]
_Count = Annotated[int, Field(ge=0, le=10**9)]
_MANY = Field(max_length=1000, fail_fast=True)


class Culprit(Section):
    module: str
    """Its name in `named_modules()`. The model's own is the empty string."""
    kind: str
    cause: Cause
    place: str = ""
    """The file and line of the nearest code outside torch."""
    code: str = ""


class Movement(Section):
    """How far clips' outputs in random batches are from theirs alone, as shares of their norm."""

    clips: _Count
    median: _Size
    largest: _Size
    decision: Literal["class", "transcript"] | None = None
    changed: _Count = 0


class Gradient(Section):
    """A step's gradient in parts or packed, against that of the whole padded batch."""

    change: _Size
    kept: bool
    gap: Annotated[int, Field(ge=0, le=10**6)] = 0


class FailedClip(Section):
    id: str
    seconds: _Size
    reason: str


class ModelReport(Section):
    """What `check_model` found. Print it, or show it in a notebook.

    >>> text = '{"model_report": 1, "model": "Net", "device": "CPU", "padding_matters": false}'
    >>> ModelReport.from_json(text)
    Padding doesn't change the answers of Net.
    """

    model_report: Literal[1] = 1
    """The version of the file's format."""
    model: str
    device: str
    settings: dict[str, str] = Field(default_factory=dict, max_length=100)
    """`settings_of` the config that was checked."""
    padding_matters: bool | None
    """Whether a clip's output in a batch differs from its own alone. None if it can't tell."""
    movement: Movement | None = None
    culprit_details: Annotated[tuple[Culprit, ...], _MANY] = ()
    training_details: Annotated[tuple[Culprit, ...], _MANY] = ()
    parts: Gradient | None = None
    packed: Gradient | None = None
    clips_tried: _Count = 0
    failed_clips: Annotated[tuple[FailedClip, ...], _MANY] = ()
    epochs: dict[str, _Size] = Field(default_factory=dict, max_length=100)
    """The seconds that an epoch of the checked source takes, by way of batching."""
    loader_seconds: _Size = 0
    """The time that one worker takes to load that epoch."""
    passes: Annotated[tuple[TimedPass, ...], Field(max_length=200, fail_fast=True)] = ()
    ran_out_of_memory: bool = False
    notes: Annotated[tuple[str, ...], _MANY] = ()

    @property
    def culprits(self) -> list[str]:
        """The modules at which padding enters the answer, in the order run."""
        return list(dict.fromkeys(each.module for each in self.culprit_details))

    @property
    def training_culprits(self) -> list[str]:
        """The modules through which padding or batch-mates matter only in training."""
        return list(dict.fromkeys(each.module for each in self.training_details))

    @property
    def workers(self) -> int | None:
        """The workers that keep the model fed in its fastest epoch, with a fifth to spare."""
        fastest = min(self.epochs.values(), default=0)
        return max(math.ceil(min(1.2 * self.loader_seconds / fastest, 1e6)), 1) if fastest else None

    @cached_property
    def cost(self) -> Cost:
        if not self.passes:
            raise CollateError(f"The report on {self.model} has no timings. Its notes say why.")
        return Cost(self.passes)

    def epoch_seconds(self, source: Source, config: CollateConfig, *, world_size: int = 1) -> float:
        """The time in the model's forward and backward passes that a first epoch should take.

        The config must give the model the same kind of input as the one that was checked.
        """
        plan = plan_epoch(source, config, world_size=world_size)
        return self.cost.seconds(plan.epoch, plan.schedule.ruler)

    def estimated_seconds(
        self, source: Source, config: CollateConfig, world_size: int = 1
    ) -> float:
        """`epoch_seconds`, from a sample of a large source."""
        sample = sample_of(source)
        try:
            plan = plan_epoch(sample, config, world_size=world_size)
        except CollateError:  # it may keep nothing of a sample
            return self.epoch_seconds(source, config, world_size=world_size)
        return self.cost.seconds(plan.epoch, plan.schedule.ruler, len(source) / len(sample))

    def keeps_gradient(self, config: CollateConfig) -> bool | None:
        """Whether the config's parts or packing do. None if it has neither, or that is unknown."""
        if config.padding.to == "packed" and self.parts:
            return bool(self.packed and self.packed.kept and config.padding.gap >= self.packed.gap)
        return self.parts.kept if self.parts and config.batching.parts > 1 else None

    @staticmethod
    def settings_of(config: CollateConfig) -> dict[str, str]:
        """The values that decide what a model is given, apart from those that are left open."""
        features = ("kind", "hop_length") if config.features.kind != "waveform" else ("kind",)
        values = {f"features.{key}": getattr(config.features, key) for key in features}
        values |= {"audio.sample_rate": config.audio.sample_rate}
        values |= {"padding.side": config.padding.side}
        return {key: str(value) for key, value in values.items() if value is not None}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as JSON. A failed write leaves any earlier file as it was."""
        try:
            with replacing(path) as draft:
                draft.write_text(json.dumps(self.model_dump(), indent=2) + "\n")
        except OSError as error:
            raise CollateError(
                f"Can't write the report {os.fspath(path)}: {error.strerror}. Choose another path."
            ) from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a saved report. Raises `CollateError` if the file is anything else."""
        try:
            with open(path, "rb") as file:
                return cls.from_json(file.read(MAX_BYTES + 1), name=os.fspath(path))
        except OSError as error:
            raise CollateError(
                f"Can't read the report {os.fspath(path)}: {error.strerror}. Check the path."
            ) from None

    @classmethod
    def from_json(cls, text: str | bytes, *, name: str = "The file") -> Self:
        """Read a report from JSON text. `name` says in errors where it came from."""
        try:
            if len(text) > MAX_BYTES:
                raise ValueError(f"it is over {MAX_BYTES >> 20} MB")
            data = json.loads(text)
            if not isinstance(data, dict) or "model_report" not in data:
                raise ValueError('it has no key "model_report"')
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))[:100]}: {first['msg']}"
        except (UnicodeDecodeError, json.JSONDecodeError, RecursionError):
            cause = "it is not JSON"
        except ValueError as error:
            cause = str(error)
        raise CollateError(
            f"{name} is not a report on a model ({cause}). Make one with "
            'check_model(model, source, config).save("model.json").'
        )

    def __str__(self) -> str:
        return as_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return as_html(parts_of(self))
