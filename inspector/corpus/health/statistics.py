"""Statistics of one signal, gathered a block at a time."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import polars as pl

from ...collate.arrays import Samples

WINDOW_SECONDS = 0.02  # the usual frame of speech analysis
SILENCE_DB = 40.0
"""A window this far below the clip's loudest is silence. librosa's default
of 60 dB lies under the noise of most home recordings."""

FLAT_TOP_PEAK = 0.25
"""Below this peak, runs of equal samples come from quantisation, not clipping."""

UNSCALED_PEAK = 4.0
"""Beyond this peak, the samples are not on the scale of −1 to 1 at all. It leaves
12 dB for the overshoot of lossy codecs."""


class Statistics(NamedTuple):
    """Levels are amplitudes, with full scale at 1, over finite values. None for series."""

    frames: int
    channels: int
    peak: float
    non_finite: int  # NaNs and infinities
    digest: int  # of the samples
    loudness: float | None  # RMS about the mean, in the loudest window
    clipped: float | None  # the share of samples
    leading_silence: float | None  # seconds
    trailing_silence: float | None


STATISTICS = pl.Schema(
    {
        "frames": pl.Int64(),
        "channels": pl.Int64(),
        "peak": pl.Float32(),
        "non_finite": pl.Int64(),
        "digest": pl.UInt64(),
        "loudness": pl.Float32(),
        "clipped": pl.Float32(),
        "leading_silence": pl.Float32(),
        "trailing_silence": pl.Float32(),
    }
)


def measure(blocks: Iterable[Samples], rate: float, *, is_audio: bool) -> Statistics:
    """The statistics of a signal given as float32 `[frames, channels]` blocks."""
    digest = hashlib.sha256()
    frames = channels = non_finite = 0
    peak = 0.0
    levels, clipping = _Levels(max(2, round(rate * WINDOW_SECONDS))), _Clipping()
    for block in blocks:
        if not block.size:
            continue
        block = np.ascontiguousarray(block, np.float32)
        digest.update(block.data)
        frames, channels = frames + len(block), block.shape[1]
        low, high = float(block.min()), float(block.max())
        if not np.isfinite(high - low):
            finite = np.isfinite(block)
            non_finite += block.size - int(np.count_nonzero(finite))
            block = np.where(finite, block, np.float32(0))
            low, high = float(block.min()), float(block.max())
        peak = max(peak, high, -low)
        if is_audio:
            levels.add(block)
            clipping.add(block, low, high)
    digest.update(f"{channels} {float(rate)}".encode())
    common = frames, channels, peak, non_finite, int.from_bytes(digest.digest()[:8], "big")
    if not is_audio or not frames:
        return Statistics(*common, None, None, None, None)
    loudness, first, last = levels.sound()
    clipped = clipping.count() / (frames * channels) if peak < UNSCALED_PEAK else 0.0
    return Statistics(*common, loudness, clipped, first / rate, max(0, frames - last) / rate)


class _Levels:
    """The power in each window, of whichever channel is loudest there. Four bytes a window."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._powers: list[Samples] = []
        self._rest: Samples | None = None

    def add(self, block: Samples) -> None:
        if self._rest is not None:
            block = np.concatenate([self._rest, block])
        whole = len(block) - len(block) % self._window
        self._rest = block[whole:] if whole < len(block) else None
        if whole:
            self._keep(block[:whole], self._window)

    def _keep(self, block: Samples, window: int) -> None:
        windows = np.ascontiguousarray(block.T).reshape(block.shape[1], -1, window)
        with np.errstate(over="ignore", invalid="ignore"):
            centred = windows - windows.mean(axis=2, keepdims=True)
            powers = np.einsum("cwt,cwt->cw", centred, centred).max(axis=0) / window
        self._powers.append(np.fmin(powers, np.finfo(np.float32).max))

    def sound(self) -> tuple[float, int, int]:
        """The loudest window's RMS, and the frames at which the sound starts and ends."""
        if self._rest is not None:
            self._keep(self._rest, len(self._rest))
            self._rest = None
        powers = np.concatenate(self._powers)
        loudest = float(powers.max())
        loud = powers >= loudest * 10 ** (-SILENCE_DB / 10)
        first, last = int(loud.argmax()), len(loud) - int(loud[::-1].argmax())
        return loudest**0.5, first * self._window, last * self._window


class _Clipping:
    """Counts samples beyond full scale, or in flat runs at the signal's highest or lowest value.

    Flat tops show clipping that was turned down afterwards. Lossy codecs smear them, but then
    overshoot full scale. A signal that only touches full scale, as after normalising, has neither.
    """

    def __init__(self) -> None:
        self._beyond = 0
        self._flat = {1: (FLAT_TOP_PEAK, 0), -1: (FLAT_TOP_PEAK, 0)}  # by sign: level, samples

    def add(self, block: Samples, low: float, high: float) -> None:
        if max(high, -low) > 1:
            self._beyond += int(np.count_nonzero(np.abs(block) > 1))
        for sign, extreme in ((1, high), (-1, low)):
            level, count = self._flat[sign]
            if sign * extreme >= level:
                count = count if sign * extreme == level else 0
                self._flat[sign] = sign * extreme, count + _in_runs(block == np.float32(extreme))

    def count(self) -> int:
        return max(self._beyond, sum(count for _, count in self._flat.values()))


def _in_runs(marked: npt.NDArray[np.bool_]) -> int:
    """How many marks lie in runs of three or more along the first axis."""
    starts = marked[:-2] & marked[1:-1] & marked[2:]
    if not starts.any():
        return 0
    covered = np.zeros_like(marked)
    for shift in range(3):
        covered[shift : shift + len(starts)] |= starts
    return int(np.count_nonzero(covered))
