"""Scanning 20,000 files: against Lhotse, soundfile and the I/O floor; on a slow disk; again."""

import io
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile

from inspector.corpus import open_corpus
from inspector.corpus.storage import threads

from .harness import Result, one_core, race

FILES = 20_000
SLOW_FILES = 2_000
LATENCY = 0.005
FORMATS = {"wav": 16_000, "flac": 16_000, "mp3": 48_000}


def write_corpus(folder: Path, suffix: str, count: int) -> list[str]:
    """Separate files in 20 class folders, of 20 lengths from 0.5 to 1.5 s."""
    random = np.random.default_rng(0)
    rate, paths = FORMATS[suffix], []
    for label, seconds in enumerate(np.linspace(0.5, 1.5, 20)):
        steps = np.arange(int(seconds * rate))
        signal = 0.2 * np.sin(steps * 0.05) + random.normal(0, 0.01, len(steps))
        encoded = io.BytesIO()
        soundfile.write(encoded, signal, rate, format=suffix.upper())
        (folder / f"class-{label}").mkdir(parents=True)
        for number in range(count // 20):
            path = folder / f"class-{label}" / f"clip-{number}.{suffix}"
            path.write_bytes(encoded.getbuffer())
            paths.append(str(path))
    return paths


def read_headers(paths: list[str]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        os.fstat(descriptor)
        os.read(descriptor, 4096)
        os.close(descriptor)


def local_disk_results(scratch: Path, suffix: str) -> Iterator[Result]:
    from lhotse import RecordingSet

    folder, cache = scratch / suffix, scratch / "cache"
    paths = write_corpus(folder, suffix, FILES)

    def first_scan() -> None:
        shutil.rmtree(cache, ignore_errors=True)
        assert len(open_corpus(folder)) == FILES

    with one_core(), redirect_stderr(io.StringIO()):  # Lhotse draws a progress bar.
        first, again, bare, info, lhotse = race(
            first_scan,
            lambda: open_corpus(folder),
            lambda: read_headers(paths),
            lambda: [soundfile.info(path).frames for path in paths],
            lambda: RecordingSet.from_dir(folder, f"*.{suffix}"),
            rounds=3,
        )
    shutil.rmtree(folder)

    def each(ours: float, theirs: float) -> str:
        return f"{ours / FILES * 1e6:.1f} µs a file against {theirs / FILES * 1e6:.1f}"

    work = f"First scan of {FILES:,} {suffix.upper()} files"
    yield Result(f"{work}, against Lhotse", lhotse / first, "≥", 10, each(first, lhotse))
    yield Result(f"{work}, against soundfile.info", info / first, "≥", 2.5, each(first, info))
    yield Result(f"{work}, over the I/O floor (a goal)", first / bare, "≤", 2, each(first, bare))
    yield Result(f"Reopening the {suffix.upper()} files", first / again, "≥", 2, each(again, first))


def network_disk_result(scratch: Path) -> Result:
    """Every open of a file waits, as it does on a network disk."""
    folder, real_open = scratch / "distant", os.open
    write_corpus(folder, "wav", SLOW_FILES)

    def slow_open(*arguments):
        time.sleep(LATENCY)
        return real_open(*arguments)

    def serial() -> None:
        with mock.patch.object(threads, "SLOW_SECONDS", float("inf")):
            open_corpus(folder, cache=False)

    with one_core(), mock.patch.object(os, "open", slow_open):
        ours, plain = race(lambda: open_corpus(folder, cache=False), serial, rounds=1)
    work = f"Scan of {SLOW_FILES:,} files with 5 ms of latency each, against a serial scan"
    return Result(work, plain / ours, "≥", 10, f"{ours:.2f} s against {plain:.2f} s")


def run(scratch: Path) -> Iterator[Result]:
    with mock.patch.dict(os.environ, PADWISE_CACHE_DIR=str(scratch / "cache")):
        for suffix in FORMATS:
            yield from local_disk_results(scratch, suffix)
        yield network_disk_result(scratch)
