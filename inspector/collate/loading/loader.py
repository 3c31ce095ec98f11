"""Data + config -> a PyTorch DataLoader."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from ..batching.passes import Passes
from ..batching.sampler import CutSampler
from ..batching.schedule import Schedule
from ..clips import clips_of
from ..clips.sources import is_stream
from ..config import CollateConfig, check_config
from ..errors import CollateError
from ..notices import Notice
from .executor import Executor, LoaderHooks, Salvaged
from .hooks import Transform
from .lightning import align_with_loop, calling_fit_loop, reopen_stopped_epoch
from .reading import CutReader
from .stream import IdentityDataset, StreamSampler

_SET_BY_CONFIG = ("batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "collate_fn")
_RESERVES = 16  # clips tried as a stand-in, spread so that one bad shard can't hold them all
_WARNINGS = 10  # skipped clips that are named one by one; each pass ends with their number
_NOTHING = object()  # in place of a batch of which no clip could be read
_COUNTED = {"lengths", "step_clips"}


class Loader(DataLoader[Any]):
    """A DataLoader whose `len()` and position hold however far its workers draw ahead."""

    batch_sampler: Any
    skipped: dict[str, str]
    """With `on_error="skip"`: the id, or else the index, of each clip left out so far, and why."""
    _steps: int | None = None
    _named = 0
    _counts_whole_epoch = False
    """Lightning adds the batches before a checkpoint to its count, so `len()` must have them."""
    recounted_parts = 1
    """The parts of a step, where a transform, a processor or skipping can change its totals."""

    def __len__(self) -> int:
        reopen_stopped_epoch(self.batch_sampler)
        if self._counts_whole_epoch and self._steps is None:
            return self.batch_sampler.count(self.batch_sampler.epoch)
        return super().__len__() if self._steps is None else self._steps

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        sampler, self._steps = self.batch_sampler, None
        if not isinstance(sampler, Passes):  # another library has put its own in
            yield from super().__iter__()
            return
        epoch, consumed = sampler.delivered = sampler.upcoming()
        self._steps = None if isinstance(sampler, StreamSampler) else len(self)
        self._pass = this_pass = object()
        try:
            made = self._with_step_totals(map(self._record_skipped, super().__iter__()), consumed)
            for delivered, batch in enumerate(made, consumed + 1):
                sampler.delivered = epoch, delivered
                if batch is not _NOTHING:
                    yield batch
            sampler.delivered = None
            if len(self.skipped) > _WARNINGS:
                text = f"{len(self.skipped):,} clips have been skipped. loader.skipped lists them."
                Notice("skipped", text).warn()
        finally:
            if self._pass is this_pass:
                self._steps = None
                sampler.close_pass()  # persistent workers keep an abandoned pass open

    def _record_skipped(self, batch: Any) -> Any:
        if isinstance(batch, Salvaged):
            self.skipped.update(batch.skipped)
            batch = _NOTHING if batch.batch is None else batch.batch
        self.report_skipped()
        return batch

    def _with_step_totals(self, batches: Iterator[Any], consumed: int) -> Iterator[Any]:
        """Wait for all the parts of each step, and give them the totals of what they hold."""
        parts = self.recounted_parts
        if parts == 1:
            yield from batches
            return
        yield from islice(batches, -consumed % parts)  # the rest of a step that was resumed
        while step := list(islice(batches, parts)):
            made = [getattr(part, "details", part) for part in step if part is not _NOTHING]
            if all(isinstance(part, dict) and part.keys() >= _COUNTED for part in made):
                totals = {
                    "step_clips": sum(len(part["lengths"]) for part in made),
                    "step_positions": sum(int(part["lengths"].sum()) for part in made),
                    "step_tokens": sum(int(sum(part.get("label_lengths", ()))) for part in made),
                }
                for part in made:
                    part.update({key: torch.tensor(total) for key, total in totals.items()})
            yield from step

    def state_dict(self) -> dict[str, int]:
        """The position after the last batch that reached the loop, for a checkpoint."""
        return self.batch_sampler.state_dict()

    def load_state_dict(self, state: dict[str, int]) -> None:
        """Make the next pass carry on from a `state_dict`."""
        self.batch_sampler.load_state_dict(state)
        if (loop := calling_fit_loop("_load_combined_loader_states", refuses=True)) is not None:
            self._counts_whole_epoch = isinstance(self.batch_sampler, CutSampler)
            align_with_loop(loop, self.batch_sampler, has_length=self._counts_whole_epoch)

    def report_skipped(self) -> None:
        """Warn of the first few skipped clips, once each."""
        for name, reason in list(islice(self.skipped.items(), self._named, _WARNINGS)):
            self._named += 1
            Notice("skipped", f"Clip {name} can't be read, and is skipped. {reason}").warn()


def make_dataloader(
    data: Any,
    config: CollateConfig,
    *,
    train: bool = True,
    rank: int | None = None,
    world_size: int | None = None,
    transform: Transform | None = None,
    batch_transform: Callable[[Any], Any] | None = None,
    processor: Any = None,
    on_error: str = "raise",
    equal_steps: bool = False,
    **loader_options: Any,
) -> Loader:
    """A DataLoader with the batches that `padwise plan` and the app predict.

    A random crop, a speed and a window depend only on the seed, the epoch and the clip's id.
    `loader.batch_sampler` has `set_epoch`, `resume`, `state_dict` and `load_state_dict`.

    >>> from inspector import open_corpus
    >>> corpus = open_corpus("sample_data/speech", split="train")
    >>> config = CollateConfig().updated({"batching.batch_size": 8})
    >>> len(next(iter(make_dataloader(corpus, config)))["inputs"])
    8

    Args:
        data: A corpus; a map-style Dataset, which is read once for its lengths; a `Subset` or
            `ConcatDataset` of those; or a stream, which is batched `batching.pool_size` items at a
            time.
        train: False gives the same pass every time, with no random crop, speed or phase.
        rank, world_size: By default those of an initialised `torch.distributed`.
        transform: Takes and returns a dict for each cut, in the worker. It has `audio` (float32,
            time first), `sample_rate`, `id`, `label`, `text` and `speaker`, and may not lengthen
            `audio`. The generators of Python, NumPy and torch are seeded by seed, epoch and clip.
        batch_transform: Takes each finished batch, and may return anything. It is seeded too.
        processor: A Hugging Face processor. Batches are then ready for `model(**batch)`, and
            the other fields are attributes, such as `batch.ids`.
        on_error: "skip" leaves out clips that can't be read, and lists them in `loader.skipped`.
        equal_steps: Give every pass as many batches as the first, carrying the rest over.
        loader_options: For DataLoader: `num_workers`, `persistent_workers`, `pin_memory` and so on.

    Raises:
        CorpusError: The corpus has several splits and none was chosen, or has no audio.
        CollateError: An item is ambiguous, or the config doesn't fit the data.
    """
    config, hooks = validate_options(
        config, transform, batch_transform, processor, on_error, loader_options
    )
    sampler: Passes
    dataset: Any
    if is_stream(data):
        if equal_steps:
            raise CollateError("equal_steps needs a length, and a stream has none. Unset it.")
        sampler = StreamSampler(data, config, hooks, train, rank, world_size, loader_options)
        dataset, reserve, skipped = IdentityDataset(), None, sampler.skipped
    else:
        clips = hooks.applied_to(clips_of(data, config, skip=hooks.skips))
        clips.check_loadable()
        schedule = Schedule(clips, config, train=train)
        sampler = CutSampler(schedule, rank, world_size, equal_steps=equal_steps)
        dataset = CutReader(clips, config)
        Executor(config, train, hooks).rehearse(schedule, dataset)
        reserve = _reserve(sampler, dataset) if hooks.skips else None
        skipped = {
            each.prefix + id_: why for each in clips.origins for id_, why in each.skipped.items()
        }
    execute = Executor(config, train, hooks, reserve)
    loader = Loader(dataset, batch_sampler=sampler, collate_fn=execute, **loader_options)
    loader.skipped = skipped
    loader.report_skipped()
    if transform is not None or hooks.skips or hooks.processor:
        loader.recounted_parts = config.batching.parts
    return loader


def validate_options(
    config: CollateConfig,
    transform: Transform | None,
    batch_transform: Callable[[Any], Any] | None,
    processor: Any,
    on_error: str,
    loader_options: dict[str, Any],
) -> tuple[CollateConfig, LoaderHooks]:
    """Check the arguments of `make_dataloader`, and fit the config to a processor."""
    check_config(config)
    if clashes := [name for name in _SET_BY_CONFIG if name in loader_options]:
        raise CollateError(
            f"make_dataloader takes no {clashes[0]}: the config's batching section decides it. "
            "For a fixed order, pass train=False."
        )
    hooks = LoaderHooks(transform, batch_transform, None, on_error)
    if processor is None:
        return config, hooks
    from ..processor import ProcessorAdapter

    adapter = ProcessorAdapter(processor, config)
    return adapter.config, replace(hooks, processor=adapter)


def _reserve(sampler: CutSampler, reader: CutReader) -> Callable[[], Any] | None:
    """What reads a few clips from all over the data, if no batch may be left out."""
    schedule = sampler.schedule
    has_parts = schedule.train and schedule.config.batching.parts > 1
    if not (sampler.world_size > 1 or sampler.equal_steps or has_parts):
        return None
    spread = np.linspace(0, len(schedule.kept) - 1, _RESERVES).astype(np.int64)
    cuts = schedule.cuts(0, np.unique(schedule.kept[spread]))
    return partial(reader.__getitems__, cuts[np.unique(cuts.clip, return_index=True)[1]].to_list())
