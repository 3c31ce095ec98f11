"""The window, mel filters and cosine transform behind the features.

They are built here, and tested against librosa's, because importing those takes seconds in every
DataLoader worker.
"""

from functools import lru_cache

import numpy as np

from ..arrays import Floats
from ..config.features import Features
from ..errors import CollateError

_COSINE_TERMS = {
    "hann": (0.5, -0.5),
    "hamming": (0.54, -0.46),
    "blackman": (0.42, -0.5, 0.08),
    "boxcar": (1.0,),
}
# Slaney's scale is linear up to 1 kHz and logarithmic above.
_HZ_PER_MEL = 200 / 3
_KNEE_HZ = 1000.0
_KNEE_MEL = _KNEE_HZ / _HZ_PER_MEL
_LOG_HZ_PER_MEL = np.log(6.4) / 27


@lru_cache(maxsize=16)
def window(settings: Features) -> Floats:
    """[n_fft]: the periodic window, centred between zeros if it is shorter."""
    size = settings.win_length or settings.n_fft
    angle = 2 * np.pi * np.arange(size) / size
    shape = sum(a * np.cos(k * angle) for k, a in enumerate(_COSINE_TERMS[settings.window]))
    before = (settings.n_fft - size) // 2
    return np.pad(shape if size > 1 else [1.0], (before, settings.n_fft - size - before))


def band_edges(settings: Features, rate: float) -> Floats:
    """[n_mels + 2] hertz: band i rises from edge i, peaks at i + 1 and ends at i + 2."""
    top = settings.fmax or rate / 2
    if top > rate / 2 or settings.fmin >= top:
        raise CollateError(
            f"The features span {settings.fmin:g} to {top:g} Hz, and a rate of {rate:g} Hz holds "
            f"nothing above {rate / 2:g} Hz. Lower features.fmin and features.fmax, or raise "
            "audio.sample_rate."
        )
    ends = np.array([settings.fmin, top])
    if settings.mel_scale == "htk":
        low, high = np.log1p(ends / 700)
        return 700 * np.expm1(np.linspace(low, high, settings.n_mels + 2))
    above = _KNEE_MEL + np.log(np.maximum(ends, _KNEE_HZ) / _KNEE_HZ) / _LOG_HZ_PER_MEL
    low, high = np.where(ends < _KNEE_HZ, ends / _HZ_PER_MEL, above)
    mels = np.linspace(low, high, settings.n_mels + 2)
    return np.where(
        mels < _KNEE_MEL,
        mels * _HZ_PER_MEL,
        _KNEE_HZ * np.exp(_LOG_HZ_PER_MEL * (mels - _KNEE_MEL)),
    )


@lru_cache(maxsize=16)
def mel_filters(settings: Features, rate: float) -> Floats:
    """[n_fft // 2 + 1, n_mels]: triangles that sum Fourier bins into bands."""
    edges = band_edges(settings, rate)
    hertz = np.fft.rfftfreq(settings.n_fft, 1 / rate)[:, None]
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    slopes = np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak))
    return np.maximum(slopes, 0) * (2 / (high - low) if settings.mel_norm == "slaney" else 1)


@lru_cache(maxsize=16)
def cosine_transform(n_mels: int, n_mfcc: int) -> Floats:
    """[n_mels, n_mfcc]: the orthonormal DCT-II."""
    basis = np.cos(np.pi / n_mels * np.outer(np.arange(n_mels) + 0.5, np.arange(n_mfcc)))
    basis[:, 0] /= np.sqrt(2)
    return basis * np.sqrt(2 / n_mels)
