"""A stretch of one clip: its signal, mixed and resampled as the config says, and its features."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..collate import CollateConfig, CollateError, waveform
from ..collate.arrays import Floats, Samples
from ..collate.clips import clips_of
from ..collate.config.features import Features
from ..collate.features import FramedExtractor, extractor_for
from ..collate.items.example import Signal
from ..collate.loading.reading import CutReader
from ..corpus import Corpus
from ..plan.reference import has_reference, librosa_features
from .envelope import COLUMNS, zero_non_finite
from .sound import LONGEST_SECONDS

# The first two keep one stretch to about 25 MB and a second of work.
_MOST_VALUES = 6_000_000  # samples or feature cells
_MOST_TRANSFORMED = 100_000_000  # frames × n_fft
_FRAME_SECONDS = 0.025  # the usual frame for speech
_BANDS = 80


@dataclass(frozen=True, eq=False)
class Spectra:
    """The features of a stretch's first channel, each as `[frames, values]`."""

    bands: Samples
    hertz: Floats
    """The frequency at the centre of each band."""
    mfcc: Samples


@dataclass(frozen=True, eq=False)
class Stretch:
    start: float
    rate: float
    samples: Samples
    """`[time, channels]`."""
    target: Samples | None
    """The same of a paired target."""
    features: Features | None
    """The config's features, if it has any."""
    is_audio: bool

    @property
    def stop(self) -> float:
        return self.start + max(len(self.samples), 1) / self.rate

    def between(self, start: float, stop: float) -> Self:
        first = int(np.clip((start - self.start) * self.rate, 0, max(len(self.samples) - 1, 0)))
        part = slice(first, max(int(np.ceil((stop - self.start) * self.rate)), first + 1))
        target = None if self.target is None else self.target[part]
        return replace(
            self, start=self.start + first / self.rate, samples=self.samples[part], target=target
        )

    def spectra(self) -> Spectra | None:
        """None for a series that the config leaves raw. Raises `CollateError`."""
        if not len(self.samples) or not (self.features or self.is_audio):
            return None
        first, bands, mfcc = zero_non_finite(self.samples[:, 0]), *self._settings().values()
        extractor = extractor_for(bands, self.rate)
        assert isinstance(extractor, FramedExtractor)
        return Spectra(
            extractor.extract(first, self.rate),
            extractor.band_edges(self.rate)[1:-1],
            extractor_for(mfcc, self.rate).extract(first, self.rate),
        )

    def librosa_gaps(self) -> dict[str, float]:
        """For each kind of feature that librosa has, the largest difference from its values."""
        first, gaps = zero_non_finite(self.samples[:, 0]), {}
        for name, settings in self._settings().items():
            if len(first) < settings.n_fft:
                raise CollateError("This clip is shorter than one frame. Choose a longer one.")
            if has_reference(settings):
                ours = extractor_for(settings, self.rate).extract(first, self.rate)
                gaps[name] = float(
                    np.abs(ours - librosa_features(first, self.rate, settings)).max()
                )
        return gaps

    def _settings(self) -> dict[str, Features]:
        """The config's features, or else ones that suit the rate and fill the picture's width."""
        settings = self.features
        if settings is None:
            n_fft = int(np.clip(2 ** np.ceil(np.log2(_FRAME_SECONDS * self.rate)), 64, 8192))
            hop = int(np.clip(len(self.samples) // COLUMNS, n_fft // 16, n_fft))
            settings = Features(
                kind="mfcc", n_fft=n_fft, hop_length=hop, n_mels=min(_BANDS, n_fft // 4)
            )
        is_spectrogram = extractor_for(settings).is_spectrogram
        count = min(settings.n_mfcc, settings.n_mels)
        return {
            "Log-mel": settings
            if is_spectrogram
            else settings.model_copy(update={"kind": "log_mel"}),
            "MFCC": settings.model_copy(update={"kind": "mfcc", "n_mfcc": count}),
        }


def widest_stretch(corpus: Corpus, index: int, config: CollateConfig) -> float:
    """The most seconds of this clip that are shown in detail at once."""
    clip = corpus.reader().info(index)
    rate, settings = config.audio.sample_rate or clip.sample_rate, config.features
    limits = [_MOST_VALUES / clip.channels / max(rate, clip.sample_rate)]
    if (extractor := extractor_for(settings, rate)).framed:
        frames = min(_MOST_VALUES / settings.n_mels, _MOST_TRANSFORMED / settings.n_fft)
        limits.append(frames * extractor.hop / rate)
    return min(limits) if corpus.is_series else min(*limits, LONGEST_SECONDS)


def stretch_of(corpus: Corpus, index: int, config: CollateConfig, start: float = 0) -> Stretch:
    """As much as can be shown at once, from `start` seconds. Raises `CorpusError`."""
    example = CutReader(clips_of(corpus), config)[index]
    rate = config.audio.sample_rate or example.signal.rate or 1.0
    first, widest = round(start * rate), round(widest_stretch(corpus, index, config) * rate)

    def load(signal: Signal) -> Samples:
        count = max(0, min(widest, waveform.sample_count(signal, rate) - first))
        samples = waveform.load(signal, config, rate, first, count)
        return samples[:, None] if samples.ndim == 1 else samples

    target = load(example.aligned["target"]) if example.aligned else None
    features = config.features if extractor_for(config.features).framed else None
    return Stretch(first / rate, rate, load(example.signal), target, features, not corpus.is_series)
