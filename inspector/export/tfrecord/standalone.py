"""Reads the TFRecord shards beside this file as padded batches. It needs TensorFlow, not padwise.

    for batch in load():
        batch["inputs"], batch["lengths"], batch["mask"]

Run this file to print the shapes of one batch.
"""

import atexit
import gc
import math
import os
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import tensorflow as tf

Tensors = dict[str, Any]

STRINGS = {"id": "ids", "label": "label_names", "text": "text", "speaker": "speaker"}


def load(
    folder: str | None = None,
    *,
    split: str | None = None,
    train: bool = True,
    shuffle_buffer: int = 2048,
) -> Any:
    """A `tf.data.Dataset` of batches, each a dict:

    - `inputs`: float32, [batch, time] or [batch, time, features] unless the config said otherwise;
    - `lengths`, `offsets`: int64 [batch], how long each row's real data is and where it starts;
    - `mask`: bool [batch, time], true on real positions;
    - `labels`, `label_lengths`, if the config had a vocabulary; `target`, if clips are paired;
    - `start_seconds`, with windows or trimming: where in its clip each row begins;
    - `sample_rate`, and the strings `ids`, `label_names`, `text` and `speaker`.

    Args:
        folder: Where the shards are, if not beside this file. Any path that TensorFlow can open.
        split: The split to keep, or "all".
        train: False fixes the order, centres random crops and keeps every last batch.
        shuffle_buffer: How many records are shuffled in memory.
    """
    dataset = records(folder, train=train)
    splits = [*SETTINGS["splits"], "all"]
    if split not in splits and (split is not None or SETTINGS["split_required"]):
        raise ValueError(f"Choose a split: pass split= one of {splits}.")
    if (split or "all") in SETTINGS["with_mixed_rates"]:
        raise ValueError(
            "These clips have different sample rates. Write the shards with a config that sets "
            "audio.sample_rate, or resample what records() and parse() give."
        )
    if split not in (None, "all"):
        dataset = dataset.filter(partial(_in_split, split))
    draws = tf.data.Dataset.from_tensors(tf.constant(-1, tf.int64)).repeat()
    if train:
        dataset = dataset.shuffle(shuffle_buffer, seed=SETTINGS["seed"])
        draws = tf.data.Dataset.random(SETTINGS["seed"], rerandomize_each_iteration=True)
    dataset = tf.data.Dataset.zip(dataset, draws).map(_row, tf.data.AUTOTUNE)
    sizes, drop = SETTINGS["bucket_batch_sizes"], train and SETTINGS["drop_last"]
    if boundaries := SETTINGS["bucket_boundaries"]:  # In samples, and upper-exclusive.
        dataset = dataset.bucket_by_sequence_length(
            itemgetter("samples"), boundaries, sizes, drop_remainder=drop
        )
    else:
        dataset = dataset.padded_batch(sizes[0], drop_remainder=drop)
    return dataset.map(_finish, tf.data.AUTOTUNE).prefetch(2)


def records(folder: str | None = None, *, train: bool = False) -> Any:
    """The serialised records, drawn from the shards in turn. Give each to `parse`."""
    folder = os.path.dirname(os.path.abspath(__file__)) if folder is None else folder
    count = SETTINGS["shards"]
    names = (f"{SETTINGS['prefix']}.tfrecord-{n:05}-of-{count:05}" for n in range(count))
    paths = [os.fsencode(os.path.join(folder, name)) for name in names]
    files = tf.data.Dataset.from_tensor_slices(paths)
    if train:
        files = files.shuffle(count, seed=SETTINGS["seed"])
    return files.interleave(_opened, min(count, 16), 1, tf.data.AUTOTUNE)


def _opened(path: Any) -> Any:
    return tf.data.TFRecordDataset(path, SETTINGS["compression"])


def _in_split(split: str, record: Any) -> Any:
    wanted = {"split": tf.io.FixedLenFeature([], tf.string)}
    return tf.io.parse_single_example(record, wanted)["split"] == split


def parse(record: Any) -> Tensors:
    """One record's features, with `audio` and any `target` as float32 [length, channels]."""
    encoding, scalar = SETTINGS["encoding"], partial(tf.io.FixedLenFeature, [])
    listed = partial(tf.io.FixedLenSequenceFeature, [], allow_missing=True)
    spec = {name: scalar(tf.string) for name in [*STRINGS, "split"]}
    spec |= {name: scalar(tf.int64) for name in ("channels", "length")}
    spec["sample_rate"] = scalar(tf.int64 if SETTINGS["whole_rate"] else tf.float32)
    if SETTINGS["starts"]:
        spec["start"] = scalar(tf.int64)
    if SETTINGS["labels"]:
        spec["labels"] = listed(tf.float32 if SETTINGS["labels"]["score"] else tf.int64)
    for name in SETTINGS["signals"]:
        spec[name] = listed(tf.float32) if encoding == "float" else scalar(tf.string)
    row = tf.io.parse_single_example(record, spec)
    for name in SETTINGS["signals"]:
        values = row[name]
        if encoding == "int16":
            values = tf.cast(tf.io.decode_raw(values, tf.int16), tf.float32) / 32768
        elif encoding == "flac":
            values = tf.numpy_function(_decode_flac, [values], tf.float32, stateful=False)
        row[name] = tf.reshape(values, [row["length"], row["channels"]])
    return row


def _decode_flac(data: bytes) -> Any:
    import io

    import soundfile

    return soundfile.read(io.BytesIO(data), dtype="float32")[0]


def _stop_reading_ahead() -> None:
    """TensorFlow hangs if Python exits during `_decode_flac`, so release its iterators first."""
    for each in gc.get_objects():
        if tf.data.Iterator in type(each).__mro__:
            vars(each).clear()  # It has no close(). This drops its handle, which joins its threads.


def _row(record: Any, draw: Any) -> Tensors:
    """One clip: cropped, normalised and turned into features. A negative draw centres the crop."""
    found = parse(record)
    start, count = tf.constant(0, tf.int64), found["length"]
    if SETTINGS["max_samples"]:  # Only a random crop is left to do; others were written cropped.
        count = tf.minimum(count, SETTINGS["max_samples"])
        spare = found["length"] - count
        start = tf.where(draw < 0, spare // 2, draw % (spare + 1))
    signals = {name: found[name][start : start + count] for name in SETTINGS["signals"]}
    for name, signal in signals.items():
        if not SETTINGS["allow_nan"]:
            remedy = "holds NaN or infinity. Exclude it in a config, or set audio.allow_nan."
            tf.debugging.Assert(tf.reduce_all(tf.math.is_finite(signal)), [found["id"], remedy])
        if SETTINGS["channels"]:
            signals[name] = tf.ensure_shape(signal, [None, SETTINGS["channels"]])
        else:
            signals[name] = tf.reduce_mean(signal, axis=1, keepdims=True)
    row = {name: _features(_normalised(x, signals["audio"])) for name, x in signals.items()}
    if SETTINGS["mean"]:
        row = {name: (x - SETTINGS["mean"]) / SETTINGS["std"] for name, x in row.items()}
    if SETTINGS["starts"]:
        rate = tf.cast(found["sample_rate"], tf.float64)
        row["start_seconds"] = tf.cast(found["start"] + start, tf.float64) / rate
    row |= {key: found[name] for name, key in STRINGS.items()}
    row |= {"samples": tf.cast(count, tf.int32), "lengths": tf.shape(row["audio"], tf.int64)[0]}
    if SETTINGS["labels"]:
        row |= {"labels": found["labels"], "label_lengths": tf.size(found["labels"], tf.int64)}
    return row | {"sample_rate": found["sample_rate"]}


def _normalised(signal: Any, reference: Any) -> Any:
    if SETTINGS["normalize"] == "peak":
        peak = tf.reduce_max(tf.abs(reference))
        return signal / tf.where(peak > 0, peak, 1.0)
    if SETTINGS["normalize"] == "standard":
        reference = tf.cast(reference, tf.float64)
        spread = tf.math.reduce_std(reference, axis=0)
        centred = tf.cast(signal, tf.float64) - tf.reduce_mean(reference, axis=0)
        return tf.cast(centred / tf.where(spread > 1e-12, spread, tf.ones_like(spread)), tf.float32)
    return signal


def _features(signal: Any) -> Any:
    """[time, channels] -> [frames, channels × width], with librosa's or Kaldi's values."""
    settings = SETTINGS["features"]
    if not settings:
        return signal
    bands, n_fft = settings["mel_bands"], settings["n_fft"]
    filters = np.zeros((n_fft // 2 + 1, len(bands)))
    for band, (first, weights) in enumerate(bands):
        filters[first : first + len(weights), band] = weights
    frames = _frames(tf.cast(signal, tf.float64), settings)
    if settings["preemphasis"]:
        frames -= tf.reduce_mean(frames, axis=2, keepdims=True)
        frames -= settings["preemphasis"] * tf.concat([frames[..., :1], frames[..., :-1]], 2)
    spectrum = tf.signal.rfft(frames * np.array(settings["window"]), [n_fft])
    power = tf.math.real(spectrum) ** 2 + tf.math.imag(spectrum) ** 2
    sums = (power if settings["power"] == 2 else tf.sqrt(power)) @ filters
    decades = tf.math.log(tf.maximum(sums, np.float64(settings["log_floor"]))) / np.log(10)
    decibels = 20 / settings["power"]
    if settings["top_db"] is not None:
        top = tf.reduce_max(decades, axis=[1, 2], keepdims=True)
        decades = tf.maximum(decades, top - settings["top_db"] / decibels)
    values = decades * {"db": decibels, "ln": math.log(10), "log10": 1.0}[settings["log"]]
    if settings["n_mfcc"]:
        values = tf.signal.dct(values, norm="ortho")[..., : settings["n_mfcc"]]
    width = (SETTINGS["channels"] or 1) * (settings["n_mfcc"] or len(bands))
    return tf.cast(tf.reshape(tf.transpose(values, [1, 0, 2]), [-1, width]), tf.float32)


def _frames(signal: Any, settings: dict[str, Any]) -> Any:
    """[time, channels] -> [channels, frames, window], with the ends extended."""
    size, hop, margin = len(settings["window"]), settings["hop"], settings["margin"]
    length = tf.shape(signal)[0]
    needed = (tf.maximum((length + settings["spare"]) // hop, 1) - 1) * hop + size
    if settings["pad_mode"] == "reflect":
        signal = tf.gather(signal, _mirrored(tf.range(-margin, length + margin), length))
    elif settings["pad_mode"] == "symmetric":
        index = tf.range(-margin, needed - margin) % (2 * length)
        signal = tf.gather(signal, tf.minimum(index, 2 * length - 1 - index))
    else:
        signal = tf.pad(signal, [[margin, margin], [0, 0]])
    signal = tf.pad(signal, [[0, size], [0, 0]])[:needed]
    return tf.signal.frame(tf.transpose(signal), size, hop)


def _mirrored(index: Any, length: Any) -> Any:
    period = tf.maximum(2 * length - 2, 1)
    return tf.minimum(index % period, -index % period)


def _finish(batch: Tensors) -> Tensors:
    """From rows padded with zeros on the right to the padding and axes that the config asks for."""
    batch = dict(batch)
    lengths, multiple = batch["lengths"][:, None], SETTINGS["multiple_of"]
    above, least = tf.unstack(tf.constant(SETTINGS["padded_lengths"], tf.int64), axis=1)
    longest = tf.cast(tf.reduce_max(batch.pop("samples")), tf.int64)
    padded = tf.maximum(tf.reduce_max(least[above < longest]), tf.reduce_max(lengths))
    padded = (padded + multiple - 1) // multiple * multiple
    spare = padded - lengths
    offsets = {"right": spare * 0, "left": spare, "both": spare // 2}[SETTINGS["side"]]
    index = tf.range(padded)[None] - offsets
    mask = (index >= 0) & (index < lengths)
    for name in SETTINGS["signals"]:
        values = _padded(batch.pop(name), index, lengths, mask)
        batch["inputs" if name == "audio" else name] = _arranged(values)
    if SETTINGS["labels"]:
        batch |= _labels(batch["labels"], batch["label_lengths"])
    return batch | {"mask": mask, "offsets": offsets[:, 0]}


def _padded(values: Any, index: Any, lengths: Any, mask: Any) -> Any:
    mode = SETTINGS["mode"]
    if mode == "repeat":
        return tf.gather(values, index % lengths, batch_dims=1)
    if mode == "reflect":
        return tf.gather(values, _mirrored(index, lengths), batch_dims=1)
    if mode == "edge" or SETTINGS["side"] != "right":
        values = tf.gather(values, tf.minimum(tf.maximum(index, 0), lengths - 1), batch_dims=1)
    else:
        width = values.shape[2]
        values = tf.pad(values, [[0, 0], [0, tf.shape(mask)[1] - tf.shape(values)[1]], [0, 0]])
        values = tf.ensure_shape(values, [None, None, width])
    if mode == "edge" or (SETTINGS["side"] == "right" and SETTINGS["fill"] == 0):
        return values
    return tf.where(mask[..., None], values, tf.constant(SETTINGS["fill"], tf.float32))


def _arranged(values: Any) -> Any:
    if not SETTINGS["channels"] and not SETTINGS["features"]:
        values = values[..., 0]
    elif SETTINGS["layout"] == "time_last":
        values = tf.transpose(values, [0, 2, 1])
    axis = {"none": None, "first": 1, "last": -1}[SETTINGS["channel_axis"]]
    return values if axis is None else tf.expand_dims(values, axis)


def _labels(ids: Any, lengths: Any) -> Tensors:
    settings = SETTINGS["labels"]
    if settings["score"]:
        scores = ids[:, 0]
        real = scores != float(settings["pad_value"])
        return {"labels": scores, "label_lengths": tf.cast(real, tf.int64)}
    pad_value = tf.constant(settings["pad_value"], tf.int64)
    if settings["multi_hot"]:
        ids = tf.where(tf.sequence_mask(lengths, tf.shape(ids)[1]), ids, -tf.ones_like(ids))
        hot = tf.reduce_sum(tf.one_hot(ids, settings["multi_hot"]), axis=1)
        return {"labels": hot, "label_lengths": lengths}
    if settings["sequence"]:
        if width := settings["width"]:
            ids = tf.pad(ids, [[0, 0], [0, width - tf.shape(ids)[1]]])
            ids = tf.ensure_shape(ids, [None, width])
        real = tf.sequence_mask(lengths, width or tf.shape(ids)[1])
        ids = tf.where(real, ids, pad_value)
    else:
        ids = ids[:, 0]
        real = ids != pad_value
        lengths = tf.cast(real, tf.int64)
    if settings["one_hot"]:
        ids = tf.one_hot(ids, settings["one_hot"]) * tf.cast(real, tf.float32)[..., None]
    return {"labels": ids, "label_lengths": lengths}


SETTINGS: dict[str, Any] = {}

if SETTINGS.get("encoding") == "flac":
    atexit.register(_stop_reading_ahead)

if __name__ == "__main__":
    for key, tensor in next(iter(load(split="all"))).items():
        print(key, tensor.dtype.name, list(tensor.shape))
