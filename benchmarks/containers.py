"""Shuffled reading from compressed shards, and segments of long recordings, through the loader.

Each figure is the CPU time for one clip, in a forked process as in a DataLoader's worker. A first
epoch starts with an empty disk cache, and so includes all unpacking.
"""

import gzip
import io
import json
import multiprocessing
import os
import shutil
import tarfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import av
import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile
import torch
import webdataset
from torch.nn.utils.rnn import pad_sequence

from inspector import CollateConfig, make_dataloader, open_corpus
from inspector.corpus import cache_folder
from inspector.corpus.decode.containers import example, records

from .harness import Result
from .loading import RATE, speech

CLIPS_IN_SHARD = 1000  # of 2 to 6 s, which is 128 MB of WAV
BATCH = 32
SEGMENTS = 1000
CONFIG = CollateConfig.from_dict({"version": 1, "batching": {"batch_size": BATCH}})


def run(scratch: Path) -> Iterator[Result]:
    if not hasattr(os, "fork"):
        return
    torch.set_num_threads(1)
    datasets.disable_progress_bars()
    minute, random = speech(60, RATE, 0), np.random.default_rng(0)
    starts = random.integers(0, 50 * RATE, CLIPS_IN_SHARD)
    clips = (minute[start:][: random.integers(2 * RATE, 6 * RATE)] for start in starts)
    files = [_wav(clip * random.uniform(0.5, 1)) for clip in clips]
    for rows in (100, 1000):
        table = pa.table({"audio": [{"bytes": file, "path": None} for file in files]})
        pq.write_table(table, shard := scratch / "shard.parquet", row_group_size=rows)
        yield from _shards(f"snappy Parquet, row groups of {rows:,}", shard, 2, _by_datasets)
    shard = _tar(scratch / "shard.tar.gz", files)
    yield from _shards("2 .tar.gz shards", shard, 2, _by_webdataset)
    yield from _shards("8 .tar.gz shards", _tar(shard, files), 8, None)
    yield from _shards("gzipped TFRecord", _tfrecord(scratch / "shard.tfrecord.gz", files), 2, None)
    for name, data in (
        ("constant", _encode_minutes(minute, 10, "mp3", "libmp3lame")),
        ("variable", None),
    ):
        data = data or _by_soundfile(minute, 10, "MP3", "MPEG_LAYER_III")
        few, many = (_segments(scratch, data, "mp3", 10, count) for count in (4, 1000))
        work = f"4 s segments of 1,000 ten-minute MP3s, {name} bit rate"
        yield _epoch_result(work, many, few, "4 recordings")
    for name, ending, form in (
        ("raw AAC", "aac", ("adts", "aac")),
        ("Opus", "opus", ("ogg", "libopus")),
    ):
        short, long = (
            _segments(
                scratch, _encode_minutes(minute, minutes, *form), ending, minutes, 4, SEGMENTS // 4
            )
            for minutes in (10, 60)
        )
        yield _epoch_result(
            f"4 s segments of hour-long {name}", long, short, "ten-minute recordings"
        )


def _cpu(batches: Iterable, clips: int) -> float:
    """The seconds for each clip, in a fork."""
    context = multiprocessing.get_context("fork")
    seconds = context.Value("d")

    def work() -> None:
        start = time.process_time()
        assert sum(len(batch["inputs"]) for batch in batches) == clips
        seconds.value = (time.process_time() - start) / clips

    (child := context.Process(target=work)).start()
    child.join()
    assert not child.exitcode
    return seconds.value


def _epochs(folder: Path) -> tuple[float, float]:
    """A first shuffled epoch, and a later one."""
    corpus = open_corpus(folder)
    loader = make_dataloader(corpus, CONFIG)
    shutil.rmtree(cache_folder(), ignore_errors=True)
    return _cpu(loader, len(corpus)), _cpu(loader, len(corpus))


def _copies(file: Path, count: int) -> Path:
    """A folder of links to one file, which are different files to a reader."""
    folder = file.with_name("corpus")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number in range(count):
        os.link(file, folder / f"{number}-{file.name}")
    file.unlink()
    return folder


def _shards(name: str, shard: Path, count: int, peer: Callable | None) -> Iterator[Result]:
    folder = _copies(shard, count)
    corpus = open_corpus(folder)
    in_order = make_dataloader(corpus, CONFIG, train=False)
    assert next(iter(in_order))["ids"] == corpus.clips["id"][:BATCH].to_list()
    shutil.rmtree(cache_folder(), ignore_errors=True)
    ordered, (first, later) = _cpu(in_order, len(corpus)), _epochs(folder)
    ours = f"{first * 1e3:.2f} ms in a first epoch, {later * 1e3:.2f} ms later"
    detail = f"{ours}; in order {ordered * 1e3:.2f} ms"
    yield Result(f"Shuffled against in order: {name}", first / ordered, "≤", 3, detail)
    if peer is not None:
        library, signals = peer(sorted(map(str, folder.iterdir())))
        start, clips = time.process_time(), 0
        while batch := [torch.from_numpy(signal) for signal in islice(signals, BATCH)]:
            clips += len(pad_sequence(batch, batch_first=True))
        theirs = (time.process_time() - start) / clips
        assert clips == len(corpus)
        detail = f"{ours}; {library} {theirs * 1e3:.2f} ms"
        yield Result(f"A first shuffled epoch's speed: {name}", theirs / first, "≥", 1, detail)


def _decode_files(files: Iterable[bytes]) -> Iterator[np.ndarray]:
    return (soundfile.read(io.BytesIO(file), dtype="float32")[0] for file in files)


def _by_datasets(shards: list[str]) -> tuple[str, Iterator[np.ndarray]]:
    stream = datasets.IterableDataset.from_parquet(shards).shuffle(seed=0, buffer_size=1000)
    return "`datasets`, streaming", _decode_files(row["audio"]["bytes"] for row in stream)


def _by_webdataset(shards: list[str]) -> tuple[str, Iterator[np.ndarray]]:
    stream = webdataset.WebDataset(shards, shardshuffle=len(shards)).shuffle(1000)
    return "`webdataset`", _decode_files(sample["wav"] for sample in stream)


def _segments(
    scratch: Path, data: bytes, ending: str, minutes: int, recordings: int, count: int = SEGMENTS
) -> tuple[float, float]:
    """An epoch of at least `count` segments, and at least four from each recording."""
    (file := scratch / f"talk.{ending}").write_bytes(data)
    folder, random = _copies(file, recordings), np.random.default_rng(0)
    rows = (
        {"audio_filepath": f"{number % recordings}-{file.name}", "offset": offset, "duration": 4}
        for number, offset in enumerate(
            random.uniform(0, 60 * minutes - 5, max(count, 4 * recordings))
        )
    )
    (folder / "manifest.json").write_text("\n".join(map(json.dumps, rows)))
    return _epochs(folder)


def _epoch_result(
    work: str, ours: tuple[float, float], easy: tuple[float, float], name: str
) -> Result:
    detail = (
        f"{ours[0] * 1e3:.2f} ms in a first epoch, {ours[1] * 1e3:.2f} ms later; "
        f"{name} {easy[0] * 1e3:.2f} ms"
    )
    return Result(work, ours[0] / easy[0], "≤", 2, detail)


def _wav(signal: np.ndarray) -> bytes:
    soundfile.write(file := io.BytesIO(), signal, RATE, "PCM_16", format="WAV")
    return file.getvalue()


def _tar(path: Path, files: list[bytes]) -> Path:
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for number, file in enumerate(files):
            member = tarfile.TarInfo(f"{number}.wav")
            member.size = len(file)
            archive.addfile(member, io.BytesIO(file))
    return path


def _tfrecord(path: Path, files: list[bytes]) -> Path:
    with gzip.open(path, "wb", 1) as sink:
        for file in files:
            sink.writelines(records.frame(example.encode({"audio": [file]})))
    return path


def _by_soundfile(minute: np.ndarray, minutes: int, form: str, codec: str) -> bytes:
    with soundfile.SoundFile(file := io.BytesIO(), "w", RATE, 1, codec, format=form) as sink:
        for _ in range(minutes):
            sink.write(minute)
    return file.getvalue()


def _encode_minutes(minute: np.ndarray, minutes: int, form: str, codec: str) -> bytes:
    """A minute is encoded once and its packets repeated, which is many times quicker."""
    with av.open(file := io.BytesIO(), "w", form) as container:
        track = container.add_stream(codec, RATE, layout="mono")
        track.bit_rate = 32_000
        frame = av.AudioFrame.from_ndarray(minute[None], "flt", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        packets = track.encode(frame)
        for number in range(minutes * len(packets) * 101 // 100):
            model = packets[number % len(packets)]
            packet = av.Packet(bytes(model))
            packet.stream, packet.time_base, packet.duration = (
                track,
                model.time_base,
                model.duration,
            )
            packet.pts = packet.dts = packets[0].pts + number * model.duration
            container.mux(packet)
    return file.getvalue()
