"""What a DataLoader's worker does with the cuts of one batch."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..batch import BatchBuilder, Row, plain_fields, without_rows
from ..batching.schedule import Schedule
from ..clips import Clips
from ..collator import as_tensors, limit_threads
from ..config import CollateConfig
from ..cuts import Cut
from ..errors import BadClip, CollateError
from ..items.example import Example, Skipped, skip_or_raise
from ..waveform import sample_count
from .hooks import Transform, own_randomness, seed_for, transformed
from .reading import CutReader

if TYPE_CHECKING:
    from ..processor import ProcessorAdapter


class Salvaged(NamedTuple):
    """A batch that lost clips, on its way to the loader. It is None if none was left."""

    batch: Any
    skipped: dict[str, str]


@dataclass(frozen=True)
class LoaderHooks:
    """The user's own code and choices; see `make_dataloader`."""

    transform: Transform | None = None
    batch_transform: Callable[[Any], Any] | None = None
    processor: "ProcessorAdapter | None" = None
    on_error: str = "raise"

    def __post_init__(self) -> None:
        if self.on_error not in ("raise", "skip"):
            raise CollateError(f'on_error is {self.on_error!r}. Give "raise" or "skip".')
        for name in ("transform", "batch_transform"):
            if not callable(hook := getattr(self, name)) and hook is not None:
                raise CollateError(f"{name} is a {type(hook).__name__}. Give a function.")

    @property
    def skips(self) -> bool:
        return self.on_error == "skip"

    def applied_to(self, clips: Clips) -> Clips:
        """The table, with what a schedule must know of these hooks."""
        clips = replace(clips, is_transformed=self.transform is not None)
        return self.processor.with_tokens(clips) if self.processor else clips


class Executor:
    """The collate function of `make_dataloader`: read, transform, assemble, transform the batch.

    `reserve` gives clips for a batch of which nothing could be read, where the number of batches
    must hold. In training one stands in. In evaluation it only shapes a batch with no rows.
    """

    def __init__(
        self,
        config: CollateConfig,
        train: bool,
        hooks: LoaderHooks,
        reserve: Callable[[], Iterable[Example | Skipped]] | None = None,
    ) -> None:
        # The schedule has applied the exclusions, so no worker needs a copy of them.
        self._build = BatchBuilder(config.model_copy(update={"exclude": ()}), train=train)
        self._hooks, self._reserve, self._train = hooks, reserve, train

    def __call__(self, examples: Sequence[Example | Skipped]) -> Any:
        limit_threads(self._build.config)
        has_user_code = (
            self._hooks.transform or self._hooks.batch_transform or self._hooks.processor
        )
        with own_randomness() if has_user_code else nullcontext():
            read = [self._row(example, number) for number, example in enumerate(examples)]
            rows = [each for each in read if isinstance(each, Row)]
            skipped = [each for each in read if isinstance(each, Skipped)]
            if not rows and self._reserve is not None:
                rows = [self._stand_in(self._reserve(), skipped[0].cut)]
            batch = self._finish(rows) if rows else None
        self._build.notices.warn()
        return Salvaged(batch, {each.id: each.reason for each in skipped}) if skipped else batch

    def rehearse(self, schedule: Schedule, reader: CutReader) -> None:
        """Try any processor on real clips, so that it is refused before the first batch."""

        def read(cut: Cut) -> Row | None:
            with suppress(ValueError, OSError):  # its own batch will raise that, or skip it
                if isinstance(example := reader.__getitems__([cut])[0], Example):
                    return self._build.normalised(self._build.read(example, schedule.ruler.rate))
            return None

        if self._hooks.processor is not None:
            with own_randomness():
                self._hooks.processor.rehearse(schedule, read)

    def _row(self, example: Example | Skipped, number: int) -> Row | Skipped:
        """Errors in a transform are never skipped."""
        if isinstance(example, Skipped):
            return example
        config, cut = self._build.config, example.cut
        skip = partial(skip_or_raise, example.id or (cut.clip if cut else number), cut=cut)
        try:
            rate = config.audio.sample_rate or example.signal.rate or 1.0
            row = self._build.read(example, rate, number)
        except (ValueError, OSError) as error:
            if isinstance(error, CollateError) and not isinstance(error, BadClip):
                raise
            return skip(error, self._hooks.skips)
        if self._hooks.transform is not None:
            seed_for(row, config.batching.seed, "cut")
            row = self._transformed(row, self._hooks.transform, number)
        try:
            return self._build.require_finite(row, number)
        except BadClip as error:
            return skip(error, self._hooks.skips)

    def _stand_in(self, reserve: Iterable[Example | Skipped], lost: Cut | None) -> Row:
        for example in reserve:
            if isinstance(row := self._row(example, 0), Row):
                cut = row.cut._replace(step=lost and lost.step, is_filler=not self._train)
                return replace(row, cut=cut)
        raise CollateError(
            "No clip of a batch could be read, and nor could clips from all over the data. Check "
            "that its disk is still there."
        )

    def _finish(self, rows: list[Row]) -> Any:
        batch = self._assemble(rows)
        if rows[0].cut.is_filler:
            batch = without_rows(batch)
        if self._hooks.batch_transform is None:
            return batch
        seed_for(rows[0], self._build.config.batching.seed, "batch")
        return self._hooks.batch_transform(batch)

    def _transformed(self, row: Row, transform: Transform, number: int) -> Row:
        example = row.example
        if not self._build.config.labels.per_frame:
            return transformed(row, transform, number)
        own = replace(row, example=replace(example, label=deepcopy(example.label)))
        result = transformed(own, transform, number)
        is_part = row.cut.length != sample_count(example.signal, row.rate)
        if is_part and not np.array_equal(result.example.label, example.label):
            self._build.notices.add(
                "labels",
                f"transform changed the labels of {example.name(number)}. They cover the whole "
                "clip and `audio` only its cut, so they don't line up. Make changes along time in "
                "batch_transform.",
            )
        return result

    def _assemble(self, rows: list[Row]) -> dict[str, Any]:
        build, examples = self._build, [row.example for row in rows]
        if self._hooks.processor is None:
            return as_tensors(build.assemble(rows))
        seed_for(rows[0], build.config.batching.seed, "processor")  # some dither, and CLAP's draws
        padded = build.padded_length(rows, build.ruler(examples))
        batch = self._hooks.processor([*map(build.normalised, rows)], padded, self._train)
        batch.details |= as_tensors(build.provenance(rows) | plain_fields(examples))
        return batch
