"""From seconds to samples to padded positions: the one place where lengths are worked out."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Ints
from .config import CollateConfig
from .errors import CollateError
from .features import extractor_for

_NANOSECONDS = 1e9  # stands in for a rate that is unknown and doesn't matter


def needs_rate(config: CollateConfig) -> str | None:
    """The first setting that can't be applied to a signal of unknown rate, if any."""
    settings = {
        "audio.sample_rate": config.audio.sample_rate,
        "length.max_seconds": config.length.max_seconds,
        "length.min_seconds": config.length.min_seconds,
        "audio.trim_db": config.audio.trim_db and config.audio.trim_keep_seconds,
        "features.kind": extractor_for(config.features).framed,
        "batching.batch_seconds": config.batching.batch_seconds,
        "batching.edges": config.batching.edges,
    }
    return next((key for key, value in settings.items() if value), None)


def stored_rates(rates: Sequence[float | None]) -> list[float]:
    """The items' rates. Where none has one, a sample counts as a second."""
    if None in rates and any(rates):
        raise CollateError(
            f"Item {rates.index(None)} has no sample rate, and others do. Set items.sample_rate."
        )
    return [rate or 1.0 for rate in rates]


def common_rate(rates: Iterable[float], config: CollateConfig) -> float | None:
    """The rate of the batches made from clips stored at `rates`; None if nothing says."""
    if config.audio.sample_rate is not None:
        return config.audio.sample_rate
    distinct = sorted(set(rates))
    if len(distinct) > 1:
        shown = ", ".join(f"{rate:g}" for rate in distinct[:8])
        raise CollateError(
            f"The clips have different sample rates ({shown} Hz). "
            "Set audio.sample_rate to resample them to one."
        )
    return distinct[0] if distinct else None


class Ruler:
    """Lengths under a config, at the rate of its batches.

    A *position* is one step along the batch's time axis: a sample, or a frame of features.
    """

    def __init__(self, config: CollateConfig, rate: float | None) -> None:
        self.config = config
        self.features = extractor_for(config.features, rate)
        counts_samples = self.features.framed or config.padding.multiple_of > 1 or config.ctc.drop
        self.packed = config.padding.to == "packed"
        if rate is None and (counts_samples or (self.packed and config.padding.gap)):
            raise CollateError(
                "Features, padding.multiple_of, padding.gap and ctc.drop count samples, and the "
                "sample rate of these lengths is unknown. Set audio.sample_rate, or "
                "items.sample_rate."
            )
        if rate is not None:
            self.features.check(rate)
        self.rate_known = rate is not None
        self.rate = rate or _NANOSECONDS
        self.hop = self.features.hop
        length, batching = config.length, config.batching
        self.min_samples = round((length.min_seconds or 0) * self.rate)
        self.max_samples = round(length.max_seconds * self.rate) if length.max_seconds else None
        if self.max_samples == 0:
            raise CollateError(
                f"length.max_seconds ({length.max_seconds:g}) is less than one sample at "
                f"{self.rate:g} Hz. Raise it."
            )
        self.overlap = min(round(length.overlap_seconds * self.rate), (self.max_samples or 1) - 1)
        self.edges = self.samples(batching.edges or ())
        self.budget = None
        """The most rows × positions in a batch."""
        if batching.batch_seconds is not None:
            # The factor forgives 0.3 × 16000 = 4799.999...
            self.budget = math.floor(batching.batch_seconds * self.rate / self.hop * (1 + 1e-14))

    def samples(self, seconds: ArrayLike) -> Ints:
        return np.rint(np.asarray(seconds, dtype=np.float64) * self.rate).astype(np.int64)

    def trimmed(self, samples: Ints, sound: Ints) -> tuple[Ints, Ints]:
        """The start and length of what trimming leaves, given `[2, clips]` starts and stops."""
        margin = round(self.config.audio.trim_keep_seconds * self.rate)
        start = np.clip(sound[0] - margin, 0, samples)
        return start, np.clip(sound[1] + margin, start, samples) - start

    def cropped(self, samples: Ints) -> Ints:
        return samples if self.max_samples is None else np.minimum(samples, self.max_samples)

    def positions(self, samples: ArrayLike) -> Ints:
        """The real length along the time axis of clips of so many samples."""
        return self.features.frame_count(np.asarray(samples, dtype=np.int64))

    def padded(self, longest: ArrayLike) -> Ints:
        """The padded length T of batches whose longest cropped clips have so many samples."""
        samples = np.asarray(longest, dtype=np.int64)
        padding = self.config.padding
        if self.config.length.too_short == "pad":
            samples = np.maximum(samples, self.min_samples)
        if padding.to == "max_length":
            samples = np.full_like(samples, self.max_samples)
        elif padding.to == "bucket" and self.edges.size:
            bucket = np.searchsorted(self.edges, samples)
            beyond = samples if self.max_samples is None else self.max_samples
            edge = self.edges[np.minimum(bucket, len(self.edges) - 1)]
            samples = self.cropped(np.where(bucket < len(self.edges), edge, beyond))
        return self._rounded(self.positions(samples))

    def padded_batches(self, samples: Ints, sizes: Ints) -> Ints:
        """T for each batch, given the samples of every cut, batch after batch."""
        starts = np.cumsum(sizes) - sizes
        padded = self.padded(np.maximum.reduceat(samples, starts))
        if not self.packed:
            return padded
        gap = self.config.padding.gap
        joined = np.add.reduceat(self.positions(samples) + gap, starts) - gap
        return np.maximum(self._rounded(joined), padded)

    def _rounded(self, positions: Ints) -> Ints:
        multiple = self.config.padding.multiple_of
        return positions if multiple == 1 else -(-positions // multiple) * multiple

    def seconds(self, positions: ArrayLike) -> np.ndarray:
        return np.asarray(positions, dtype=np.float64) * self.hop / self.rate

    def format_length(self, seconds: float) -> str:
        """A length for a message. At a rate of 1, as for series with no rate, it counts steps."""
        number = f"{seconds:g}" if seconds < 1000 else f"{seconds:,.0f}"
        return f"{number} {'steps' if self.rate == 1 else 's'}"

    def model_frames(self, samples: ArrayLike) -> Ints:
        """How many frames the model puts out for clips of so many samples."""
        ctc = self.config.ctc
        spare = self.positions(samples) - (ctc.receptive_field or ctc.subsampling)
        return np.maximum(spare // ctc.subsampling + 1, 0)
