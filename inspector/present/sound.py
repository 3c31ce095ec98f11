"""Samples as a WAV file for a browser's player."""

import io
import wave

import numpy as np

from ..collate.arrays import Samples
from .envelope import zero_non_finite

LONGEST_SECONDS = 60
"""Longer than nearly any training clip, and at most 6 MB to send at 48 kHz."""
_PLAYABLE_RATES = (3000, 192_000)  # Chromium plays nothing slower; faster is never needed


def wav(samples: Samples, rate: float) -> bytes:
    """The first `LONGEST_SECONDS` of `[time, channels]`, as 16-bit mono at its true level.

    Only a signal beyond full scale, as after standardising, is turned down.
    """
    part = zero_non_finite(samples[: int(LONGEST_SECONDS * rate)])
    mono = part.mean(axis=1, dtype=np.float32)
    playable = int(np.clip(rate, *_PLAYABLE_RATES))
    if playable != rate and len(mono):
        import soxr

        mono = soxr.resample(mono, rate, playable)
    mono /= max(1.0, float(np.abs(mono).max(initial=0)))
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, playable, 0, "NONE", ""))
        writer.writeframes(np.rint(mono * 32767).astype(np.int16).tobytes())
    return file.getvalue()
