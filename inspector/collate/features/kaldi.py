"""Kaldi's log filter bank, with the defaults of Lhotse's `Fbank`."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, Samples
from ..config.features import Features
from ..errors import CollateError
from .base import FramedExtractor
from .spectrum import FilterBank, frames_of

# These are the defaults of Lhotse's FbankConfig.
FRAME_SECONDS, HOP_SECONDS = 0.025, 0.01
PREEMPHASIS = 0.97
LOG_FLOOR = float(np.finfo(np.float32).eps)
_LOWEST_HZ, _HZ_BELOW_NYQUIST = 20.0, 400.0
_POVEY_EXPONENT = 0.85


class KaldiFbank(FramedExtractor):
    """Frames of 25 ms every 10 ms at any rate. `center: false` is Kaldi's `snip_edges`."""

    is_spectrogram = True
    keys = ("n_mels", "center", "fmin", "fmax")

    @property
    def description(self) -> str:
        return f"{self.width} Kaldi filter banks"

    @property
    def hop(self) -> int:
        return frame_sizes(self._known_rate())[1]

    def margins(self, rate: float) -> tuple[int, int]:
        """The samples added before a clip, and those added to its length to count its frames."""
        size, hop, _ = frame_sizes(rate)
        return ((size - hop) // 2, hop // 2) if self.settings.center else (0, hop - size)

    def frame_count(self, samples: ArrayLike) -> Ints:
        return self._count(samples, self._known_rate())

    def band_edges(self, rate: float) -> Floats:
        return band_edges(self.settings, rate)

    def filters(self, rate: float) -> Floats:
        return mel_filters(self.settings, rate)

    def check(self, rate: float) -> None:
        mel_filters(self.settings, rate)

    def extract_channel(self, samples: Samples, rate: float) -> Samples:
        bank = _filter_bank(self.settings, rate)
        size, hop, n_fft = frame_sizes(rate)
        count = int(self._count(len(samples), rate))
        before, _ = self.margins(rate)
        after = max(0, (count - 1) * hop + n_fft - before - len(samples))
        mirrored = self.settings.center and len(samples)
        extended = np.pad(
            samples.astype(np.float64), (before, after), "symmetric" if mirrored else "constant"
        )
        # Kaldi removes each frame's mean and then applies pre-emphasis within the frame. Both are
        # linear and the window starts at zero, so pre-emphasis can run once, over the whole clip.
        means = frames_of(extended, size, hop)[:count].mean(axis=1)
        extended[1:] -= PREEMPHASIS * extended[:-1]
        sums = bank(frames_of(extended, n_fft, hop)[:count], (1 - PREEMPHASIS) * means)
        return np.log(np.maximum(sums, LOG_FLOOR, out=sums), out=sums)

    def _count(self, samples: ArrayLike, rate: float) -> Ints:
        """Kaldi's count, except that a clip too short for any frame gets one."""
        hop, spare = frame_sizes(rate)[1], self.margins(rate)[1]
        return np.maximum((np.asarray(samples, np.int64) + spare) // hop, 1)

    def _known_rate(self) -> float:
        if self.rate is None:
            raise CollateError(
                'features.kind "kaldi_fbank" has a frame every 10 ms, and the sample rate is '
                "unknown. Set audio.sample_rate, or items.sample_rate."
            )
        return self.rate


def frame_sizes(rate: float) -> tuple[int, int, int]:
    """Samples in a frame, between frames, and in the transform."""
    size, hop = math.floor(FRAME_SECONDS * rate), math.floor(HOP_SECONDS * rate)
    if not hop:
        raise CollateError(
            f'features.kind "kaldi_fbank" has a frame every 10 ms, which is less than a sample at '
            f'{rate:g} Hz. Choose "log_mel", whose frames are set in samples.'
        )
    return size, hop, 1 << (size - 1).bit_length()


def window(rate: float) -> Floats:
    """[n_fft]: Povey's window, followed by zeros."""
    size, _, n_fft = frame_sizes(rate)
    return np.pad(np.hanning(size) ** _POVEY_EXPONENT, (0, n_fft - size))


def band_edges(settings: Features, rate: float) -> Floats:
    """[n_mels + 2] hertz: band i rises from edge i, peaks at i + 1 and ends at i + 2."""
    low, high = settings.fmin or _LOWEST_HZ, settings.fmax or rate / 2 - _HZ_BELOW_NYQUIST
    if not low < high <= rate / 2:
        raise CollateError(
            f"Kaldi's filter bank would span {low:g} to {high:g} Hz, which a rate of {rate:g} Hz "
            f"can't give. Set features.fmin and features.fmax between 0 and {rate / 2:g}."
        )
    return 700 * np.expm1(np.linspace(_mels(low), _mels(high), settings.n_mels + 2))


@lru_cache(maxsize=16)
def mel_filters(settings: Features, rate: float) -> Floats:
    """[n_fft // 2 + 1, n_mels]: triangles that are straight in mels, where librosa's are in Hz."""
    mels = _mels(np.fft.rfftfreq(frame_sizes(rate)[2], 1 / rate))[:, None]
    edges = _mels(band_edges(settings, rate))
    return np.maximum(1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0]), 0)


def _mels(hertz: ArrayLike) -> Floats:
    """HTK's scale, but for a factor that cancels."""
    return np.log1p(np.asarray(hertz) / 700)


@lru_cache(maxsize=16)
def _filter_bank(settings: Features, rate: float) -> FilterBank:
    return FilterBank(window(rate), mel_filters(settings, rate))
