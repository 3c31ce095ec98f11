"""A signal of any length as a few hundred columns."""

from dataclasses import dataclass

import numpy as np

from ..collate.arrays import Floats, Samples
from ..corpus import Corpus
from ..corpus.options import Progress

COLUMNS = 1200
"""About one to a pixel of a page at its widest."""


@dataclass(frozen=True)
class Envelope:
    """The least and greatest sample in each stretch of time, as `[columns, channels]`."""

    times: Floats
    low: Samples
    high: Samples


def envelope(samples: Samples, rate: float, columns: int = COLUMNS) -> Envelope:
    """Of `[time, channels]` samples. NaN and infinity count as 0."""
    if not len(samples):
        samples = np.zeros((1, samples.shape[1]), np.float32)
    firsts = np.arange(0, len(samples), -(-len(samples) // columns))
    low, high = (zero_non_finite(side.reduceat(samples, firsts)) for side in (np.fmin, np.fmax))
    return Envelope(firsts / rate, low, high)


def whole_envelope(corpus: Corpus, index: int, progress: Progress) -> Envelope:
    """Of a whole clip over all its channels, read block by block. Raises `CorpusError`."""
    reader = corpus.reader()
    clip = reader.info(index)
    width = max(1, -(-clip.frames // COLUMNS))
    count = -(-clip.frames // width)
    low, high = np.full(count, np.inf, np.float32), np.full(count, -np.inf, np.float32)
    done = 0
    for block in reader.stream(index):
        block = block[: clip.frames - done]
        if not len(block):
            break
        columns = np.arange(done // width, (done + len(block) - 1) // width + 1)
        firsts = np.maximum(columns * width - done, 0)
        for side, values in ((np.fmin, low), (np.fmax, high)):
            values[columns] = side(values[columns], side.reduce(side.reduceat(block, firsts), 1))
        done += len(block)
        progress("samples", done, clip.frames)
    times = np.arange(count) * width / clip.sample_rate
    return Envelope(times, zero_non_finite(low)[:, None], zero_non_finite(high)[:, None])


def zero_non_finite(values: Samples) -> Samples:
    """With 0 in place of NaN and infinity."""
    return np.nan_to_num(values, nan=0, posinf=0, neginf=0)
