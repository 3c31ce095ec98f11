"""Log-mel spectrograms and MFCCs, with librosa's values."""

import math
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, Samples
from ..config.features import Features
from ..errors import CollateError
from .base import FramedExtractor
from .filters import band_edges, cosine_transform, mel_filters, window
from .spectrum import FilterBank, frames_of

_BELS = 1 / math.log(10)
# Limits far above any recipe. Whisper has 16,000 filter weights, and for a second
# of signal it makes 8,000 values from 40,000 transformed samples.
MAX_FILTER_WEIGHTS = 20_000_000
MAX_VALUES_PER_SECOND = 2_000_000
MAX_TRANSFORMED_PER_SECOND = 200_000_000


class LogMel(FramedExtractor):
    is_spectrogram: ClassVar[bool] = True
    keys: ClassVar[tuple[str, ...]] = (
        *("n_mels", "n_fft", "hop_length", "win_length", "window", "center", "margin", "pad_mode"),
        *("fmin", "fmax", "mel_scale", "mel_norm", "power", "log", "log_floor", "top_db"),
    )

    @property
    def description(self) -> str:
        return f"{self.width} log-mels"

    @property
    def hop(self) -> int:
        return self.settings.hop_length

    @property
    def margin(self) -> int:
        """Samples added at each end of a clip before it is cut into frames."""
        settings = self.settings
        if not settings.center:
            return 0
        return settings.n_fft // 2 if settings.margin is None else settings.margin

    def frame_count(self, samples: ArrayLike) -> Ints:
        extended = np.asarray(samples, np.int64) + 2 * self.margin
        return 1 + np.maximum(extended - self.settings.n_fft, 0) // self.hop

    def band_edges(self, rate: float) -> Floats:
        return band_edges(self.settings, rate)

    def filters(self, rate: float) -> Floats:
        return mel_filters(self.settings, rate)

    def check(self, rate: float) -> None:
        n_fft, n_mels = self.settings.n_fft, self.settings.n_mels
        band_edges(self.settings, rate)
        if (weights := (n_fft // 2 + 1) * n_mels) > MAX_FILTER_WEIGHTS:
            raise CollateError(
                f"features.n_fft ({n_fft}) and features.n_mels ({n_mels}) need {weights:,} filter "
                f"weights, and the limit is {MAX_FILTER_WEIGHTS:,}. Lower one of them."
            )
        for key, size, what, limit in (
            ("n_mels", n_mels, "values", MAX_VALUES_PER_SECOND),
            ("n_fft", n_fft, "samples to transform", MAX_TRANSFORMED_PER_SECOND),
        ):
            if (count := size * rate / self.hop) > limit:
                raise CollateError(
                    f"features.{key} ({size}) and features.hop_length ({self.hop}) give "
                    f"{count:,.0f} {what} for each second at {rate:g} Hz, and the limit is "
                    f"{limit:,}. Raise features.hop_length, or lower features.{key}."
                )

    def extract_channel(self, samples: Samples, rate: float) -> Samples:
        settings, margin = self.settings, self.margin
        if margin and settings.pad_mode == "reflect" and len(samples):
            samples, margin = np.pad(samples, margin, mode="reflect"), 0
        extended = np.zeros(max(len(samples) + 2 * margin, settings.n_fft))
        extended[margin : margin + len(samples)] = samples
        logs = _filter_bank(settings, rate)(frames_of(extended, settings.n_fft, self.hop))
        np.log(np.maximum(logs, settings.log_floor, out=logs), out=logs)
        decibels = 20 / settings.power * _BELS
        if settings.top_db is not None:
            np.maximum(logs, logs.max() - settings.top_db / decibels, out=logs)
        logs *= {"db": decibels, "ln": 1.0, "log10": _BELS}[settings.log]
        return logs


class Mfcc(LogMel):
    is_spectrogram = False
    keys = ("n_mfcc", *LogMel.keys)

    @property
    def description(self) -> str:
        return f"{self.width} MFCCs"

    @property
    def width(self) -> int:
        return self.settings.n_mfcc

    def extract_channel(self, samples: Samples, rate: float) -> Samples:
        basis = cosine_transform(self.settings.n_mels, self.settings.n_mfcc)
        return (super().extract_channel(samples, rate) @ basis).astype(np.float32)


@lru_cache(maxsize=16)
def _filter_bank(settings: Features, rate: float) -> FilterBank:
    LogMel(settings, rate).check(rate)
    return FilterBank(window(settings), mel_filters(settings, rate), settings.power)
