"""The steps on a clip's samples: channels, resampling, speed and normalising."""

import math
from fractions import Fraction

import numpy as np

from .arrays import Samples
from .config import CollateConfig
from .cuts import Cut
from .items.example import Signal
from .trimming import mixed, sound_bounds

_RESAMPLER_REACH = 256  # samples at the lower rate, well past the length of soxr's filter


def sample_count(signal: Signal, rate: float) -> int:
    """The signal's length at `rate`: round(seconds × rate)."""
    if signal.rate is None or signal.rate == rate:
        return signal.frames
    return round(signal.frames / signal.rate * rate)


def execute(signal: Signal, config: CollateConfig, rate: float, cut: Cut) -> Samples:
    """The samples of a cut: [time] if mono, else [time, channels]. Speed shifts pitch with it."""
    if cut.speed == 1:
        return load(signal, config, rate, cut.start, cut.length)
    import soxr

    count = min(cut.stop, sample_count(signal, rate)) - cut.start
    source = load(signal, config, rate, cut.start, count)
    length = cut.length if len(source) == count else round(len(source) / cut.speed)
    return fit(soxr.resample(source, cut.speed, 1) if len(source) else source, length)


def load(signal: Signal, config: CollateConfig, rate: float, start: int, count: int) -> Samples:
    """Samples `start` to `start + count` at `rate`: [time] if mono, else [time, channels].

    Only that part of the signal is read, with enough on each side that resampling it gives the
    samples that resampling the whole would. A signal shorter than it claimed gives fewer.
    """
    first, wanted = source_span(signal, rate, start, count)
    source = mixed(signal.read(first, wanted), config.audio.channel_mix(not signal.is_audio))
    if signal.rate is None or signal.rate == rate or not len(source):
        return source
    import soxr

    ratio = Fraction(signal.rate) / Fraction(rate)
    skip = start - int(first / ratio)
    if len(source) < wanted:
        count = min(count, max(0, round(len(source) / ratio) - skip))
    return fit(soxr.resample(source, signal.rate, rate)[skip:], count)


def source_span(signal: Signal, rate: float, start: int, count: int) -> tuple[int, int]:
    """The first stored frame that `load` reads for these samples, and how many it reads."""
    if signal.rate is None or signal.rate == rate:
        return start, count
    ratio = Fraction(signal.rate) / Fraction(rate)
    reach = _RESAMPLER_REACH * max(Fraction(1), ratio)
    # Start where the two rates' samples coincide.
    first = max(0, (start * ratio - reach) // ratio.numerator) * ratio.numerator
    return first, max(min(signal.frames, int((start + count) * ratio + reach)) - first, 0)


def sound(signal: Signal, config: CollateConfig, rate: float) -> tuple[int, int]:
    """Where a whole signal's sound starts and stops under `audio.trim_db`, in samples at `rate`."""
    samples = load(signal, config, rate, 0, sample_count(signal, rate))
    return sound_bounds(samples, config.audio.trim_db or 0)


def is_finite(samples: Samples) -> bool:
    # A sum of squares is the quickest pass that shows a NaN or an infinity, but can overflow.
    flat = samples.ravel("K")
    return math.isfinite(np.vdot(flat, flat)) or bool(np.isfinite(flat).all())


def fit(samples: Samples, count: int) -> Samples:
    """Cut, or extend with zeros, to exactly `count` samples."""
    if len(samples) >= count:
        return samples[:count]
    return np.concatenate([samples, np.zeros((count - len(samples), *samples.shape[1:]), "f4")])


def normalised(samples: Samples, reference: Samples, how: str) -> Samples:
    """`samples` under the shift and gain that normalise `reference`. Silence stays silent.

    A signal of another width, such as a target for each step, is no signal of the same kind, and
    is left alone.
    """
    if how == "none" or not len(reference) or samples.shape[1:] != reference.shape[1:]:
        return samples
    if how == "peak":
        return samples / (np.abs(reference).max() or np.float32(1))
    spread = reference.std(axis=0, dtype=np.float64)
    centred = samples - reference.mean(axis=0, dtype=np.float64)
    return (centred / np.where(spread > 1e-12, spread, 1)).astype(np.float32)
