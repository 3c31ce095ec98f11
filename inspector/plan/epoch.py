"""Plan one epoch of a corpus, with the code that the loader runs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..collate import CollateConfig, CollateError
from ..collate.arrays import Floats
from ..collate.batching.checks import notices_of
from ..collate.batching.epoch import Epoch
from ..collate.batching.schedule import Schedule
from ..collate.batching.selection import Fate
from ..collate.clips import Clips, Progress, Source, clips_of
from ..collate.notices import Notice
from .figures import Figures, repeat_rate
from .skew import measure_skew

SAMPLE_SIZE = 10_000  # clips, at which a plan is quick enough to follow a slider
_FEWEST_SAMPLED = 100  # recordings, however many windows each gives


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """One epoch. Per-clip arrays follow the corpus's rows; per-batch arrays, the epoch's order."""

    schedule: Schedule
    epoch: Epoch
    number: int
    world_size: int

    @property
    def channels(self) -> int | None:
        """Channels that are kept apart; None for mono."""
        return self.schedule.clips.kept_channels(self.schedule.config)

    @cached_property
    def notices(self) -> list[Notice]:
        """What a loader would warn of."""
        return notices_of(self.schedule, self.epoch)

    @property
    def config_notices(self) -> list[Notice]:
        """The same, for a front end that shows the scan's own notices in its own way."""
        return [notice for notice in self.notices if notice.kind != "scan"]

    @cached_property
    def used(self) -> np.ndarray:
        """Per clip: whether it is in this epoch, or under resampling, in those to come."""
        used = np.zeros(len(self.schedule.samples), dtype=bool)
        used[self.schedule.kept if self.schedule.resampling else self.epoch.clips] = True
        return used

    @cached_property
    def cut_seconds(self) -> Floats:
        """Per clip: what this epoch crops off or drops, apart from trimmed silence."""
        schedule, epoch = self.schedule, self.epoch
        if schedule.resampling:
            lengths = schedule.samples if schedule.config.length.has_windows else schedule.lengths
            kept = np.where(self.used, lengths, 0)
        elif schedule.config.length.has_windows or schedule.varies:
            heard = np.ceil((epoch.lengths + 0.5) * epoch.cuts.speed - 0.5)
            kept = np.bincount(epoch.clips, heard, len(schedule.samples))
        else:
            kept = np.where(self.used, schedule.lengths, 0)
        return np.maximum(schedule.samples - kept, 0) / schedule.ruler.rate

    @cached_property
    def lost_seconds(self) -> Floats:
        """The same, less what a random crop leaves for other epochs."""
        if self.schedule.train and self.schedule.config.length.too_long == "random_crop":
            return self.cut_seconds * ~self.used
        return self.cut_seconds

    @cached_property
    def row_seconds(self) -> Floats:
        """Per row of the epoch, batch after batch: its real length."""
        ruler = self.schedule.ruler
        return ruler.seconds(ruler.positions(self.epoch.lengths))

    @cached_property
    def padded_seconds(self) -> Floats:
        """Per batch: the length that its rows are padded to."""
        return self.schedule.ruler.seconds(self.epoch.padded)

    @cached_property
    def batch_seconds(self) -> Floats:
        """Per batch: rows × padded length."""
        return self.schedule.ruler.seconds(self.epoch.areas)

    @cached_property
    def batch_padding(self) -> Floats:
        """Per batch: the share that is padding."""
        real = np.add.reduceat(self.row_seconds, self.epoch.starts)
        return np.maximum(1 - real / np.maximum(self.batch_seconds, 1e-300), 0)

    @cached_property
    def padding(self) -> float:
        real = self.schedule.ruler.positions(self.epoch.lengths)
        padded = self.epoch.areas.sum()
        return float(1 - real.sum(dtype=np.float64) / padded) if padded else 0.0

    @cached_property
    def lost(self) -> float:
        return self._share(self.lost_seconds)

    @cached_property
    def deferred(self) -> float:
        return self._share(self.cut_seconds - self.lost_seconds)

    def _share(self, seconds: Floats) -> float:
        total = self.schedule.samples.sum(dtype=np.float64) / self.schedule.ruler.rate
        return float(seconds.sum() / total) if total else 0.0

    def shape(self, batch: int) -> tuple[int, ...]:
        """The shape of `inputs` in one batch."""
        config, features = self.schedule.config, self.schedule.ruler.features
        axes = [int(self.epoch.padded[batch])]
        if self.channels or features.framed:
            axes.append(features.width * (self.channels or 1))
        if config.output.layout == "time_last":
            axes.reverse()
        extra = {"none": axes, "first": [1, *axes], "last": [*axes, 1]}
        return (int(self.epoch.rows[batch]), *extra[config.output.channel_axis])

    @cached_property
    def figures(self) -> Figures:
        epoch, largest = self.epoch, int(self.batch_seconds.argmax())
        schedule, per_step = self.schedule, np.bincount(epoch.step_of, epoch.sizes)
        later = schedule.epoch(self.number + 1, self.world_size)
        stored = schedule.ruler.samples(schedule.seconds)
        skew = measure_skew(epoch, schedule.clips, schedule.config.labels)
        return Figures(
            steps=-(-epoch.turns // epoch.parts),
            padding=self.padding,
            lost=self.lost,
            repeat_rate=repeat_rate(epoch, later),
            peak_seconds=float(self.batch_seconds[largest]),
            peak_shape=self.shape(largest),
            shapes=len(set(zip(epoch.rows.tolist(), epoch.padded.tolist(), strict=True))),
            clips=int(self.used.sum()),
            cropped=int((self.used & (self.schedule.fates == Fate.CROPPED)).sum()),
            dropped=int((~self.used).sum()),
            real_seconds=float(self.row_seconds.sum()),
            padded_seconds=float(self.batch_seconds.sum()),
            padded_squares=float(np.dot(self.batch_seconds, self.padded_seconds)),
            rows=(int(per_step.min()), int(np.median(per_step)), int(per_step.max())),
            trimmed_seconds=float((stored - schedule.samples).sum() / schedule.ruler.rate),
            windowed=int((self.used & (schedule.fates == Fate.WINDOWED)).sum()),
            deferred=self.deferred,
            skew=skew.share,
            skew_of=skew.of,
            lopsided=skew.is_lopsided,
        )

    def _repr_html_(self) -> str:
        return self.figures._repr_html_()

    def __repr__(self) -> str:
        return f"<Plan of epoch {self.number}: {self.figures.summary}>"


def plan_epoch(
    source: Source,
    config: CollateConfig,
    *,
    epoch: int = 0,
    world_size: int = 1,
    train: bool = True,
    processor: Any = None,
    progress: Progress | None = None,
) -> Plan:
    """The exact batches of an epoch, for a corpus, a map-style Dataset or lengths in seconds.

    >>> figures = plan_epoch([1.0, 2.0, 3.0, 2.0], CollateConfig()).figures
    >>> figures.steps, round(figures.padding, 2)
    (1, 0.33)

    With a Hugging Face `processor`, it is the plan of a loader that is given that processor.

    Raises:
        CollateError: The config doesn't fit the source, so a loader would refuse it too.
    """
    if processor is not None:
        from ..collate.processor import ProcessorAdapter  # which imports torch

        adapter = ProcessorAdapter(processor, config)
        source, config = adapter.with_tokens(clips_of(source, adapter.config)), adapter.config
    schedule = Schedule(source, config, train=train, progress=progress)
    if processor is not None:
        adapter.inputs.check(schedule.longest_seconds())
    return Plan(schedule, schedule.epoch(epoch, world_size), epoch, world_size)


def count_rows(source: Source, config: CollateConfig | None) -> int:
    """The number of clips, or under windows, about how many rows they are cut into."""
    if config is None or not config.length.has_windows:
        return len(source)
    overlap, seconds = config.length.overlap_seconds, clips_of(source, config).seconds
    stride = (config.length.max_seconds or np.inf) - overlap
    return int(np.maximum(np.ceil((seconds - overlap) / stride), 1).sum())


def is_sampled(source: Source, config: CollateConfig | None = None) -> bool:
    return count_rows(source, config) > 2 * SAMPLE_SIZE and len(source) > 2 * _FEWEST_SAMPLED


def sample_of(source: Source, config: CollateConfig | None = None) -> Clips:
    """All its clips, or if they make many rows, fixed random ones that make `SAMPLE_SIZE`."""
    clips = clips_of(source)
    if not is_sampled(clips, config):
        return clips
    size = max(SAMPLE_SIZE * len(clips) // count_rows(clips, config), _FEWEST_SAMPLED)

    def draw() -> Clips:
        rows = np.sort(np.random.default_rng(0).choice(len(clips), size, replace=False))
        return replace(clips.take(rows), origins=())  # or a corpus's memory would keep it alive

    return replace(clips.memory.recall("sample", draw, size), origins=clips.origins)


def estimate(source: Source, config: CollateConfig) -> Figures:
    """Figures in a time that doesn't grow with the corpus: exact if it is small, else scaled up.

    A sample can miss the rare clip that sets the peak or breaks the budget.
    """
    clips = clips_of(source, config)
    if not is_sampled(clips, config):
        return plan_epoch(clips, config).figures
    sample = sample_of(clips, config)
    scale, rows = len(clips) / len(sample), count_rows(sample, config)
    batching = config.batching
    # A clip's choice of mates grows with the corpus, unless pools or sorting span most of it.
    spanning = batching.strategy == "sorted" or (
        batching.strategy == "pools" and batching.pool_size > rows / 2
    )
    shrunk = config
    if spanning and batching.strategy == "pools":
        size = max(rows // 2, round(batching.pool_size / scale))
        shrunk = config.model_copy(
            update={"batching": batching.model_copy(update={"pool_size": size})}
        )
    try:
        small = plan_epoch(sample, shrunk).figures
    except CollateError:
        return plan_epoch(clips, config).figures  # so that a message counts the real clips
    mates = 1 / scale
    if spanning:
        mates = 1 if shrunk is config else batching.pool_size / scale / shrunk.batching.pool_size
    return replace(
        small,
        steps=round(small.steps * scale),
        repeat_rate=min(1.0, small.repeat_rate * mates),
        clips=round(small.clips * scale),
        cropped=round(small.cropped * scale),
        dropped=round(small.dropped * scale),
        real_seconds=small.real_seconds * scale,
        padded_seconds=small.padded_seconds * scale,
        padded_squares=small.padded_squares * scale,
        trimmed_seconds=small.trimmed_seconds * scale,
        windowed=round(small.windowed * scale),
        exact=False,
    )
