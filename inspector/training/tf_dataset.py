"""Corpus + config -> a `tf.data.Dataset`, built by the code that builds PyTorch's batches."""

import os
import threading
from functools import lru_cache, partial
from itertools import count
from typing import Any

import numpy as np

from ..collate import CollateConfig, CollateError
from ..collate.arrays import Ints
from ..collate.batch import BatchBuilder
from ..collate.batching.sampler import CutSampler
from ..collate.batching.schedule import Schedule
from ..collate.clips import Source, clips_of
from ..collate.cuts import Cut
from ..collate.labels import label_kind
from ..collate.loading.reading import CutReader
from .tf_exit import awaited_at_exit
from .tf_shapes import Shape, batch_shapes, time_axis

_PREFETCH = 2  # batches. Fixed, since autotuning lets buffers grow to a share of all memory.
_MOST_THREADS = 8  # each holds a batch, and they share one interpreter lock
_SIGNALS = ("inputs", "target")


def make_tf_dataset(
    corpus: Source,
    config: CollateConfig,
    *,
    train: bool = True,
    rank: int | None = None,
    world_size: int | None = None,
    epoch: int = 0,
    y: str | None = None,
    equal_steps: bool | None = None,
    threads: int | None = None,
) -> Any:
    """A `tf.data.Dataset` with the batches of `make_dataloader`. Each pass is the next epoch.

    An element is a dict like `Collator`'s, with `ids` and other text as string tensors. Clips are
    read batch by batch, in parallel and a little ahead. It never imports torch.

    >>> from inspector import open_corpus
    >>> corpus = open_corpus("sample_data/speech", split="train")
    >>> dataset = make_tf_dataset(corpus, CollateConfig().updated({"batching.batch_size": 8}))
    >>> [len(batch["inputs"]) for batch in dataset.take(1)]
    [8]

    Args:
        corpus: A corpus, or any other source of `make_dataloader` but a stream.
        train: False gives the same pass every time, with random crops centred.
        rank, world_size: Which share of each epoch this process takes.
        epoch: The epoch of the first pass.
        y: Give `(x, y, sample_weight)` for Keras instead of dicts, with `y` the `"labels"`, the
            `"inputs"` again, or the paired `"target"`. Padded positions have the weight 0.
        equal_steps: Give every pass as many steps as the first, carrying batches over from one
            epoch to the next, so that `len()` is known. `fit` needs this, because it cuts every
            epoch to the length of the first. By default it is on when `y` is given.
        threads: Batches built at once. By default one for each core, up to 8.

    Raises:
        ImportError: TensorFlow is not installed.
        CorpusError: The corpus has several splits and none was chosen, or has no audio.
        CollateError: The config doesn't fit the corpus, or the batches have no such `y`.
    """
    if threads is not None and threads < 1:
        raise CollateError(f"threads is {threads}; give 1 or more.")
    clips = clips_of(corpus, config)
    clips.check_loadable()
    schedule = Schedule(clips, config, train=train)
    equal = not train or (y is not None if equal_steps is None else equal_steps)
    sampler = CutSampler(schedule, rank, world_size, equal_steps=equal, first_epoch=epoch)
    build, reader = BatchBuilder(config, train=train), CutReader(clips, config)
    passes, lock = count(epoch), threading.Lock()
    planned = lru_cache(2)(sampler.planned)  # threads straddle the end of an epoch

    def next_pass() -> Ints:
        with lock:
            return np.array(list(sampler.places(next(passes))), np.int64)

    def arrays(cuts: list[Cut]) -> dict[str, np.ndarray]:
        batch = build([reader[cut] for cut in cuts])
        return {key: _as_array(values) for key, values in batch.items()}

    first = planned(epoch)
    shortest = schedule.batch(first, int(first.padded.argmin()))[:1]
    probe = arrays(shortest)
    signals = ("inputs", *reader[shortest[0]].aligned)
    shapes = batch_shapes(probe, schedule, signals, len(first) % first.world_size > 0)
    if y is not None:
        _check_y(y, shapes, config)

    tf = _tensorflow()
    plain = tf.autograph.experimental.do_not_convert
    types = [tf.string if a.dtype == object else tf.as_dtype(a.dtype) for a in probe.values()]

    def flat(place: Ints) -> list[np.ndarray]:
        with lock:
            cuts = schedule.batch(planned(int(place[0])), int(place[1]))
        batch = arrays(cuts)
        return [batch[key] for key in shapes]

    def one_pass(_: Any) -> Any:
        places = tf.numpy_function(awaited_at_exit(next_pass), [], tf.int64)
        return tf.data.Dataset.from_tensor_slices(tf.ensure_shape(places, [None, 2]))

    def load(place: Any) -> dict[str, Any]:
        values = tf.numpy_function(awaited_at_exit(flat), [place], types)
        return {key: tf.ensure_shape(v, shapes[key]) for key, v in zip(shapes, values, strict=True)}

    threads = threads or min(os.cpu_count() or 1, _MOST_THREADS)
    dataset = tf.data.Dataset.range(1).flat_map(plain(one_pass))
    dataset = dataset.map(plain(load), num_parallel_calls=threads, deterministic=True)
    if y is not None:
        dataset = dataset.map(plain(partial(_for_keras, y=y, config=config)))
    if equal:
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(sampler.count(epoch)))
    options = tf.data.Options()
    options.experimental_warm_start = False  # or an iterator that is never used takes an epoch
    options.experimental_optimization.inject_prefetch = False
    if sampler.world_size > 1:  # the ranks have their shares already
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return dataset.prefetch(_PREFETCH).with_options(options)


def _as_array(values: np.ndarray | list[Any]) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return values
    return np.array(
        [("" if v is None else str(v)).encode(errors="surrogatepass") for v in values], dtype=object
    )


def _check_y(y: str, shapes: dict[str, Shape], config: CollateConfig) -> None:
    if config.batching.parts > 1:
        raise CollateError(
            "Keras would take each of batching.parts for a whole batch, and weigh it so. Leave out "
            "y and divide by the step's totals in a loop of your own, or set batching.parts to 1."
        )
    if config.padding.to == "packed" and y == "labels":
        raise CollateError(
            "A packed batch has one row and a label for each clip, which Keras can't pair. Leave "
            "out y and use `segments` in a loop of your own, or change padding.to."
        )
    offered = [key for key in ("labels", *_SIGNALS) if key in shapes]
    if y not in offered:
        hint = " For labels, set labels.kind and labels.vocabulary." if y == "labels" else ""
        raise CollateError(f"y is {y!r}, and these batches offer {' or '.join(offered)}.{hint}")
    if y in _SIGNALS and time_axis(len(shapes[y]), config) == len(shapes[y]) - 1:
        raise CollateError(
            "A Keras loss averages the last axis before it weighs, and here that axis is time, so "
            'padding could not be masked. Set output.channel_axis to "last".'
        )


def _for_keras(batch: dict[str, Any], *, y: str, config: CollateConfig) -> tuple[Any, Any, Any]:
    """The weights are shaped like a loss over `y`'s last axis, or like label ids."""
    tf = _tensorflow()
    values = batch[y]
    if y in _SIGNALS:
        real, time = batch["mask"], time_axis(values.shape.rank, config)
        for axis in range(1, values.shape.rank - 1):
            if axis != time:
                real = tf.expand_dims(real, axis)
        # In full, because Keras divides by the sum of the weights as they are given.
        real = tf.ensure_shape(tf.broadcast_to(real, tf.shape(values)[:-1]), values.shape[:-1])
    elif values.shape.rank == 1 or label_kind(config.labels.kind).is_class:
        real = batch["label_lengths"] > 0
    else:
        real = tf.sequence_mask(batch["label_lengths"], tf.shape(values, tf.int64)[1])
        real = tf.ensure_shape(real, values.shape[:2])
    if y == "labels" and values.dtype.is_integer:
        values = tf.where(real, values, tf.zeros_like(values))  # Keras refuses −100, weighed or not
    return batch["inputs"], values, tf.cast(real, tf.float32)


def _tensorflow() -> Any:
    try:
        import tensorflow
    except ImportError as error:
        raise ImportError(
            f"tf.data needs TensorFlow, which can't be imported ({error}). "
            "Install padwise's tensorflow extra, or run: pip install tensorflow"
        ) from None
    return tensorflow
