"""TFRecord shards of `tf.train.Example`: their clips, and the decoder of those."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ....collate.arrays import Samples
from ...reader import Location
from .. import disk_cache
from ..cache import Cache
from . import example, stored
from .entry import MAX_LIST_ITEMS, NO_AUDIO, Entry, Reading
from .records import HEADER_BYTES, Record, is_header, records
from .shard_file import (
    DamagedShard,
    ShardFile,
    changed_error,
    looks_packed,
    open_shard,
    require_unchanged,
)

AUDIO_FEATURES = ("audio", "waveform", "speech", "wav", "samples", "signal", "audio/encoded")

_RATE_FEATURES = ("sample_rate", "sampling_rate", "sr", "rate", "audio/sample_rate")
_CHANNEL_FEATURES = ("channels", "num_channels", "n_channels")
_OF_THE_SIGNAL = {*_RATE_FEATURES, *_CHANNEL_FEATURES, "id", "encoding", "kind", "length"}
_GIVE_UP_AFTER = 100  # records with no audio, which spares reading a corpus of text
_SAMPLES: Cache[Samples] = Cache(1 << 27)


def open_tfrecord(path: str) -> ShardFile:
    with ShardFile(path) as file:
        head = file.read(HEADER_BYTES)
    return open_shard(path, looks_packed(head) and not is_header(head))


def holds_series(path: str) -> bool | None:
    """Whether the first sound record is marked as a series; None if there is no such record."""
    try:
        with open_tfrecord(path) as file:
            for _, record in zip(range(3), records(file), strict=False):
                if not record.problem:
                    return _first(example.decode(record.data), "kind") == b"series"
    except (OSError, ValueError):
        pass
    return None


def is_shard(path: str) -> bool:
    """Whether a file starts with a record's header, whatever its name."""
    try:
        with open_tfrecord(path) as file:
            return is_header(file.read(HEADER_BYTES))
    except (OSError, DamagedShard):
        return False


def entries(path: str, reading: Reading) -> Iterator[Entry]:
    """An entry for each record. A shard whose first records have no audio is left at that."""
    without_audio = 0
    with open_tfrecord(path) as file:
        for number, record in enumerate(records(file)):
            entry = _entry(record, Entry(str(number), packed=file.packed), reading)
            yield entry
            reading.progress(file.stored_position())
            without_audio += entry.kind == NO_AUDIO
            if without_audio == number + 1 == _GIVE_UP_AFTER:
                return


def read(clip: Location, start: int, frames: int) -> Samples:
    """Up to `frames` frames from `start`, as float32 `[frames, channels]`."""
    if clip.at["coding"] != "example":
        return stored.read(clip, start, frames)
    if frames >= clip.frames:
        return _parsed_samples(clip)[start:]
    # A list of integers must be parsed whole, so its samples are kept for the other windows.
    key = "samples", require_unchanged(clip), clip.at["offset"]
    if (samples := _SAMPLES.get(key)) is None:
        may_cache = not clip.at.get("no_cache")
        if may_cache and (copy := disk_cache.find(key)):
            with suppress(OSError):  # The copy may be deleted at any time.
                place = {"offset": 0, "size": 4 * clip.frames * clip.channels, "packed": False}
                copied = clip._replace(path=copy, at={**place, "coding": "<f4"})
                return stored.read_unchecked(copied, start, frames)
        samples = _parsed_samples(clip)
        _SAMPLES.put(key, samples, samples.nbytes + 500)
        if may_cache and disk_cache.is_worth_unpacking(stored.windows_passed(clip, frames)):
            disk_cache.add(key, lambda: [samples.tobytes()], samples.nbytes)
    return samples[start : start + frames].copy()


def _parsed_samples(clip: Location) -> Samples:
    data = stored.from_best_place(clip, stored.read_bytes, clip.frames)
    try:
        return stored.as_signal(np.asarray(example.decode(data)[clip.at["column"]]), clip.channels)
    except (ValueError, KeyError):
        raise changed_error(clip) from None


def stream(clip: Location, block_frames: int) -> Iterator[Samples]:
    """The whole clip, in blocks."""
    if clip.at["coding"] == "example":
        return stored.in_blocks(read(clip, 0, clip.frames), block_frames)
    return stored.stream(clip, block_frames)


def _entry(record: Record, entry: Entry, reading: Reading) -> Entry:
    if record.problem:
        return entry.failed(*record.problem)
    try:
        features, lists = example.decode_sequence(record.data)
    except ValueError:
        return entry.failed("corrupt", "The record is not a tf.train.Example.")
    names = tuple(sorted(features))
    entry = entry._replace(fields="\n".join([*names, *lists]), unread="\n".join(lists) or None)
    wanted = (reading.chosen,) if reading.chosen else AUDIO_FEATURES
    name = next((name for name in wanted if name in features), None)
    if name is None and lists:
        return entry.failed(
            NO_AUDIO,
            f"The records are tf.train.SequenceExample, whose feature lists ({', '.join(lists)}) "
            "are not read. Write each clip as a tf.train.Example with one feature `audio`.",
        )
    if name is None:
        return entry.failed(NO_AUDIO, f"There is no `{wanted[0]}` feature.")
    roles = reading.roles(names)
    # In padwise's own records, `labels` are ids that a config gave to the label or the text.
    unwanted = {name, *_OF_THE_SIGNAL, *["labels"] * ("encoding" in features)} - {*roles.values()}
    values = {
        key: _plain(value if key in roles.values() else value[: MAX_LIST_ITEMS + 1])
        for key, value in features.items()
        if key != name and key not in unwanted
    }
    if "encoding" in features and "target" in values:
        del values["target"]
        entry = entry._replace(unread="target", other_audio="target")
    entry = entry.described(values, roles)._replace(column=name)
    if isinstance(id_ := _first(features, "id"), bytes) and id_:
        entry = entry._replace(part=(part := id_.decode(errors="replace")), member=part)
    return _with_signal(entry, record, features, name, reading)


def _with_signal(
    entry: Entry, record: Record, features: Mapping[str, example.Value], name: str, reading: Reading
) -> Entry:
    value = features[name]
    channels = _first(features, *_CHANNEL_FEATURES)
    channels = int(channels) if isinstance(channels, int | float) and 0 < channels < 1 << 31 else 1
    if isinstance(value, list):
        if len(value) > 1:
            return entry.failed("not_audio", f"`{name}` holds {len(value)} strings, not one.")
        data = b"".join(value)
        if _first(features, "encoding") == b"int16":
            value = np.frombuffer(data, "<i2", len(data) // 2)
        elif (tensor := example.decode_tensor(data)) is None:
            entry = entry.probed(data)
            if entry.kind == "not_audio":
                entry = entry.failed(
                    "not_audio",
                    f"`{name}` holds bytes that aren't an audio file, and bare bytes don't tell "
                    "their type. Write a float list, WAV bytes or tf.io.serialize_tensor instead.",
                )
            return entry._replace(offset=record.offset + _find(record.data, data), size=len(data))
        elif tensor.ndim > 2 or (tensor.ndim == 2 and 1 < len(tensor) < tensor.shape[1]):
            shape = list(tensor.shape)
            return entry.failed("not_audio", f"`{name}` is {shape}, not [frames, channels].")
        else:
            value = tensor
            channels = tensor.shape[1] if tensor.ndim == 2 and len(tensor) > 1 else channels
    elif (
        value.dtype.kind == "i" and value.size and not -32768 <= value.min() <= value.max() < 32768
    ):
        return entry.failed("not_audio", f"`{name}` holds integers beyond 16-bit PCM.")
    rate = _first(features, reading.roles(tuple(sorted(features))).get("sample_rate", ""))
    rate = _first(features, *_RATE_FEATURES) if rate is None else rate
    entry = entry.of_samples(value.size, channels, reading.rate if rate is None else rate)
    data = value.tobytes()
    if value.dtype != np.int64 and (place := _find(record.data, data)) >= 0:
        return entry._replace(offset=record.offset + place, size=len(data), coding=value.dtype.str)
    size = len(record.data)
    return entry._replace(offset=record.offset, size=size, coding="example")


def _find(record: bytes, data: bytes) -> int:
    """Where `data` lies in `record`, or -1. Searching for its start alone is far quicker."""
    place = record.find(data[:32])
    return place if place >= 0 and record.startswith(data, place) else record.find(data)


def _first(features: Mapping[str, example.Value], *names: str) -> Any:
    """The first value of the first of these features that has one."""
    for name in names:
        if len(value := features.get(name, [])):
            return _plain(value[:1])[0]
    return None


def _plain(value: example.Value) -> list[Any]:
    """A feature as Python values, with a float32 as the shortest decimal that gives it."""
    if isinstance(value, list):
        return value
    if value.dtype.kind == "i":
        return value.tolist()
    numbers = [float(str(number)) for number in value[:1024]]
    return [int(number) if number.is_integer() else number for number in numbers]
