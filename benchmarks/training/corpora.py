"""Corpora with classes. The synthetic ones are a folder of `.npy` files for each class."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from inspector import open_corpus
from inspector.corpus import Corpus

CHANNELS = 4


def write_machines(folder: Path, clips: int = 900, seed: int = 0) -> Path:
    """The vibration of ten machines, each of which runs for its own usual time.

    So length goes with the class, and the classes that run longest are the rarest. Any part of a
    recording shows its class: by a hum, an overtone, and how those reach each sensor.
    """
    rng = np.random.default_rng(seed)
    usual = 160 * np.array([1, 1.2, 1.4, 1.7, 2, 2.4, 3, 4.5, 9, 20])
    shares = np.array([8, 8, 8, 8, 8, 7, 6, 4, 1.4, 0.6])
    for number, count in enumerate(np.rint(clips * shares / shares.sum()).astype(int)):
        hum, paths = rng.uniform(0.15, 0.6), rng.normal(0, 0.6, (3, CHANNELS))
        for clip in range(count):
            steps = np.arange(round(usual[number] * rng.gamma(20, 1 / 20)))
            phase = hum * rng.uniform(0.75, 1.25) * steps + rng.uniform(0, 2 * np.pi)
            sources = np.stack([np.sin(phase), np.sin(2 * phase), np.full(len(steps), 0.6)], axis=1)
            signal = sources @ rng.normal(paths, 0.4) + rng.normal(0, 0.6, (len(steps), CHANNELS))
            _save(folder / f"machine{number}" / f"{clip}.npy", signal)
    return folder


def write_knocks(folder: Path, clips: int = 600, seed: int = 0) -> Path:
    """Noise with one brief knock, anywhere in it, whose pitch is the class. A crop may miss it."""
    rng = np.random.default_rng(seed)
    steps = np.arange(32)
    for clip in range(clips):
        number = clip % 6
        signal = rng.normal(0, 0.5, (round(rng.lognormal(np.log(300), 0.4)) + len(steps), CHANNELS))
        knock = np.hanning(len(steps)) * np.sin((0.3 + 0.25 * number) * steps + rng.uniform(0, 7))
        start = rng.integers(len(signal) - len(steps))
        signal[start + steps] += knock[:, None] * rng.uniform(0.7, 1.7, CHANNELS)
        _save(folder / f"knock{number}" / f"{clip}.npy", signal)
    return folder


def opened(names: list[str]) -> Iterator[tuple[str, Corpus]]:
    """Each of `machines`, `knocks` or a path, with every split."""
    writers = {"machines": write_machines, "knocks": write_knocks}
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            path = writers[name](Path(scratch)) if name in writers else name
            yield Path(name).name, open_corpus(path, split="all", cache=False)


def _save(path: Path, signal: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, signal.astype(np.float32))
