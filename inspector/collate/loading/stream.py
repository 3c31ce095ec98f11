"""A stream of items, scheduled a pool at a time.

The stream is read in one place, and only the cuts go to the workers, so no item is met twice
however many workers there are. Every rank reads the whole stream and plans the same pools, and
takes its own share of their batches, so all have the same number of steps.
"""

import pickle
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from .. import waveform
from ..arrays import Samples
from ..batching.agreement import require_agreement, shares_group
from ..batching.checks import notices_of
from ..batching.draws import digest
from ..batching.epoch import Epoch
from ..batching.passes import Passes, other_order
from ..batching.schedule import NothingToBatch, Schedule
from ..clips.survey import ITEMS_AT_ONCE, Measure, Surveyor, table_of
from ..config import CollateConfig
from ..cuts import Cut
from ..errors import CollateError
from ..items.example import Example, Signal, Skipped
from ..notices import Notice, Notices
from ..ruler import common_rate
from .executor import LoaderHooks

# A pool ends early at this many stored samples: 512 MB as float32, or 2.3 hours at 16 kHz.
MAX_POOL_SAMPLES = 1 << 27


class Entry(NamedTuple):
    example: Example
    measure: Measure


class Pool(NamedTuple):
    entries: list[Entry]
    schedule: Schedule
    batches: Epoch


class StreamSampler(Passes):
    """Yields lists of examples with their cuts. `skipped` has the items that could not be read."""

    def __init__(
        self,
        stream: Iterable[Any],
        config: CollateConfig,
        hooks: LoaderHooks,
        train: bool,
        rank: int | None,
        world_size: int | None,
        loader_options: dict[str, Any],
    ) -> None:
        if train and (config.sampling.balance or config.sampling.weights):
            raise CollateError(
                "The config's sampling section draws each epoch from all the clips, and a stream's "
                "aren't known in advance. Give a corpus or a map-style Dataset, or unset it."
            )
        # A Hugging Face stream that split_dataset_by_node has split is this rank's already.
        if getattr(stream, "_distributed", None):
            if world_size not in (None, 1):
                raise CollateError(
                    "split_dataset_by_node has split this stream already, so sharing it among "
                    f"{world_size} ranks again would lose items. Pass no rank and no world_size."
                )
            rank, world_size = 0, 1
        super().__init__(config, train, rank, world_size)
        self._stream, self._hooks = stream, hooks
        # Hugging Face's streams give each worker shards of its own. Of others, nothing is known.
        shards = getattr(stream, "num_shards", 1) if hasattr(stream, "features") else 1
        self._options = {"num_workers": min(loader_options.get("num_workers", 0), shards)}
        if self._options["num_workers"]:
            shared = ("multiprocessing_context", "worker_init_fn", "timeout")
            self._options |= {key: loader_options[key] for key in shared if key in loader_options}
        self.skipped: dict[str, str] = {}
        self._notices = Notices()
        self._trail: list[tuple[int, int]] = []
        """After each pool of this pass: the batches so far, and a digest of them."""
        self._saved: Mapping[str, Any] = {}

    def __len__(self) -> int:
        raise TypeError("A stream's batches can't be counted in advance. Train for a set number.")

    def _order_at(self, epoch: int, consumed: int) -> dict[str, int]:
        if not consumed:
            return {}
        order = {"order": self._settings(), "readers": max(self._options["num_workers"], 1)}
        if self._resumes_at(epoch, consumed):
            return order | {"items": self._saved["items"]}
        trail = self._trail[bisect_left(self._trail, (consumed, 0)) :]
        return order | {"items": trail[0][1]} if trail else order

    def _adopt_order(self, state: Mapping[str, Any]) -> bool:
        own, readers = max(self._options["num_workers"], 1), state.get("readers")
        if readers not in (own, None):
            raise other_order(state["epoch"], f"num_workers={readers} for the stream's shards")
        self._saved = state
        return state["order"] == self._settings()

    def _settings(self) -> int:
        """Only for an early refusal. The rest shows once the stream is read up to the position."""
        settings = self._config.model_dump_json(include={"augment", "length", "batching"})
        return digest(f"{settings} {self.world_size}") >> 33

    def _resumes_at(self, epoch: int, consumed: int) -> bool:
        saved = self._saved
        return "items" in saved and (saved["epoch"], saved["consumed"]) == (epoch, consumed)

    def _batches(self, epoch: int, consumed: int) -> Iterator[list[Any]]:
        expected = self._saved["items"] if self._resumes_at(epoch, consumed) else None
        done, seen, self._trail = 0, 0, []
        for entries, schedule, batches in self._pools(epoch if self._train else 0):
            numbers = range(self.rank, batches.turns * self.world_size, self.world_size)
            order = schedule.clips.checksum, batches.members.tolist(), batches.sizes.tolist()
            seen, skipped = digest(f"{seen} {order}") >> 33, max(consumed - done, 0)
            self._trail.append((done := done + len(numbers), seen))
            if expected is not None and done >= consumed:
                if seen != expected:
                    break
                expected = None
            for number in numbers[skipped:]:
                cuts = schedule.batch(batches, number)
                yield [_excerpt(entries[cut.clip], cut, schedule.ruler.rate) for cut in cuts]
        if expected is not None:
            raise other_order(epoch, "another config, or with other items from the stream")

    def _pools(self, epoch: int) -> Iterator[Pool]:
        config, entries = self._config, self._entries(epoch)
        step = (config.batching.batch_size or config.batching.parts) * self.world_size
        size = -(-config.batching.pool_size // step) * step
        surveyor = Surveyor(config, Notices())
        pool: list[Entry] = []
        refusal, has_batches = None, False
        for salt in count():
            # One step's worth waits behind each pool, so that the last is never a mere remnant.
            pool, waiting, has_more = _refill_pool(pool, entries, size, step)
            if not salt:
                self._check_first(pool)
            if not pool:
                break
            clips = table_of([entry.measure for entry in pool], surveyor)
            within = "one pool of the stream" if salt or has_more else None
            try:
                schedule = Schedule(self._hooks.applied_to(clips), config, train=self._train)
                batches = schedule.epoch(epoch, self.world_size, salt=salt)
            except NothingToBatch as error:
                assert error.schedule is not None
                refusal, spare = error, error.schedule.kept
            else:
                has_batches = True
                self._notices.extend(notices_of(schedule, batches, within=within))
                self._notices.warn()
                yield Pool(pool, schedule, batches)
                spare = np.setdiff1d(schedule.kept, batches.clips)  # left over by drop_last
                if config.padding.to == "bucket" and not config.batching.edges:  # fit them once
                    edges = schedule.ruler.edges / schedule.ruler.rate
                    config = config.updated({"batching.edges": edges[edges > 0].tolist()})
            if not has_more:
                break
            pool = [pool[clip] for clip in spare] + waiting
        if refusal and not has_batches:
            raise refusal

    def _entries(self, epoch: int) -> Iterator[Entry]:
        if self._train and hasattr(self._stream, "set_epoch"):
            self._stream.set_epoch(epoch)
        seed = digest(f"{self._config.batching.seed}/{epoch}")
        chunks: Any = _Chunks(self._stream, self._config, self._hooks)
        if self._options["num_workers"]:
            generator = torch.Generator().manual_seed(seed)
            options: dict[str, Any] = {"generator": generator, **self._options}
            # As bytes, or each tensor among the labels would hold a file open while it waits.
            chunks = map(pickle.loads, DataLoader(chunks, None, collate_fn=pickle.dumps, **options))
        rates: set[float] = set()
        numbers = count()
        for chunk, notices in chunks:
            self._notices.extend(notices)
            for found, number in zip(chunk, numbers, strict=False):
                if isinstance(found, Skipped):
                    self.skipped[str(number)] = found.reason
                    continue
                if (rate := found.measure.rate or 1.0) not in rates:
                    rates.add(rate)
                    common_rate(rates, self._config)  # raises if pools would differ in their rates
                yield Entry(found.example, found.measure._replace(number=number))

    def _check_first(self, pool: list[Entry]) -> None:
        """Refuse a stream that is empty, or that differs from rank to rank."""
        if not pool:
            raise CollateError(
                "The stream gave no item that can be read. A generator can be read only once: give "
                "an IterableDataset, which starts again in each epoch."
            )
        if shares_group(self.rank, self.world_size):
            items = digest(str([(entry.example.id, entry.measure[:4]) for entry in pool]))
            require_agreement(
                f"stream, train={self._train}",
                {"items of the stream": items},
                "Shuffle it with one seed on every rank, or if it already gives each rank its own "
                "items, pass rank=0 and world_size=1.",
            )


class _Chunks(IterableDataset[Any]):
    """The stream's items, read and measured a few at a time."""

    def __init__(self, stream: Iterable[Any], config: CollateConfig, hooks: LoaderHooks) -> None:
        self._stream, self._surveyor = stream, Surveyor(config, Notices(), hooks.skips)
        # Skipped later, they could empty a batch, for which a stream has no stand-in.
        self._skips_nan = hooks.skips and not (hooks.transform or config.audio.allow_nan)

    def __iter__(self) -> Iterator[tuple[list[Entry | Skipped], list[Notice]]]:
        items, first, surveyor = iter(self._stream), 0, self._surveyor
        while chunk := list(islice(items, ITEMS_AT_ONCE)):
            found = enumerate(surveyor.examples(chunk, range(first, first + len(chunk))), first)
            yield [self._entry(*each) for each in found], surveyor.notices.pending()
            first += len(chunk)

    def _entry(self, number: int, example: Example | Skipped) -> Entry | Skipped:
        if isinstance(example, Skipped):
            return example
        if self._skips_nan and not waveform.is_finite(
            example.signal.read(0, example.signal.frames)
        ):
            return Skipped(str(number), "It has NaN or infinite values.")
        return Entry(example, self._surveyor.measure(example, number))


def _refill_pool(
    pool: list[Entry], entries: Iterator[Entry], size: int, step: int
) -> tuple[list[Entry], list[Entry], bool]:
    """The next pool, the entries that wait behind it, and whether the stream may have more."""
    pool = list(pool)
    samples = sum(_stored_samples(entry) for entry in pool)
    for entry in entries:
        pool.append(entry)
        samples += _stored_samples(entry)
        if len(pool) >= size + step:
            return pool[:-step], pool[-step:], True
        if samples >= MAX_POOL_SAMPLES:
            return pool, [], True
    return pool, [], False


def _stored_samples(entry: Entry) -> int:
    signal = entry.example.signal
    return signal.frames * signal.channels * (1 + len(entry.example.aligned))


def _excerpt(entry: Entry, planned: Cut, rate: float) -> Example:
    """The example with only the samples that its cut reads, as it must travel to a worker."""
    cut = planned._replace(clip=entry.measure.number)

    def excerpt(signal: Signal) -> Signal:
        first, frames = waveform.source_span(signal, rate, cut.start, cut.stop - cut.start)
        return replace(signal, read=partial(_read_from, signal.read(first, frames), first))

    example = entry.example
    aligned = {key: excerpt(signal) for key, signal in example.aligned.items()}
    return replace(example, signal=excerpt(example.signal), aligned=aligned, cut=cut)


def _read_from(samples: Samples, first: int, start: int, frames: int) -> Samples:
    return samples[start - first : start - first + frames]


class IdentityDataset:
    """The dataset of a stream's loader: its sampler already yields the examples."""

    def __getitem__(self, example: Example) -> Example:
        return example

    def __getitems__(self, examples: Sequence[Example]) -> Sequence[Example]:
        return examples
