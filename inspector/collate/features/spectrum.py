"""The short-time Fourier transform of one clip, summed into bands."""

import threading
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..arrays import Floats, Samples

# Eight neighbouring bands share most of their bins, and a block of
# 2**17 windowed samples (1 MB) makes few calls to NumPy while it still fits a processor's cache.
_BANDS_AT_ONCE = 8
_SAMPLES_AT_ONCE = 1 << 17
_scratch = threading.local()


def frames_of(samples: Floats, size: int, hop: int) -> Floats:
    """[frames, size]: a view of every whole frame."""
    step = samples.strides[0]
    return as_strided(samples, (1 + (len(samples) - size) // hop, size), (step * hop, step))


class FilterBank:
    """Windows and transforms frames, and sums their powers or magnitudes into bands.

    The transform is in double precision: single is off by over 1e-3 dB beside a loud tone. Sums
    of squares have no such cancellation, so they are in single.
    """

    def __init__(self, window: Floats, filters: Floats, power: int = 2) -> None:
        """`window` is [n_fft], and `filters` is [n_fft // 2 + 1, bands]."""
        self._window, self._power, self._bands = window, power, filters.shape[1]
        # For powers each weight stands twice, for the squares of the real and imaginary parts.
        weights = np.repeat(filters.astype(np.float32), power, axis=0)
        # Most of the matrix is zeros, so it is kept as a few bands at a time, with their bins.
        self._groups = []
        for first in range(0, self._bands, _BANDS_AT_ONCE):
            bands = slice(first, first + _BANDS_AT_ONCE)
            used = np.flatnonzero(weights[:, bands].any(axis=1))
            bins = slice(used[0], used[-1] + 1) if used.size else slice(0, 1)
            self._groups.append((bins, bands, weights[bins, bands].copy()))

    def __call__(self, frames: Floats, levels: Floats | None = None) -> Samples:
        """[frames, n_fft] -> [frames, bands]. Each frame is first lowered by its level, if any."""
        sums = np.empty((len(frames), self._bands), np.float32)
        windowed, spectra, room = _buffers(len(self._window))
        for start in range(0, len(frames), len(windowed)):
            rows = slice(start, start + len(windowed))
            block = frames[rows]
            size = len(block)
            if levels is not None:
                block = np.subtract(block, levels[rows, None], out=windowed[:size])
                block *= self._window
            else:
                block = np.einsum("ij,j->ij", block, self._window, out=windowed[:size])
            spectrum = np.fft.rfft(block, out=spectra[:size])
            if self._power == 2:
                parts = room[:size]
                parts[:] = spectrum.view(np.float64)
                np.square(parts, out=parts)
            else:
                parts = np.abs(spectrum, out=room[:size, : spectrum.shape[1]])
            for bins, bands, weights in self._groups:
                np.matmul(parts[:, bins], weights, out=sums[rows, bands])
        return sums


def _buffers(n_fft: int) -> tuple[Any, Any, Any]:
    """This thread's room for a block of frames. Fresh memory for each clip can triple the time."""
    if getattr(_scratch, "n_fft", None) != n_fft:
        block, bins = max(1, _SAMPLES_AT_ONCE // n_fft), n_fft // 2 + 1
        _scratch.buffers = (
            np.empty((block, n_fft)),
            np.empty((block, bins), np.complex128),
            np.empty((block, 2 * bins), np.float32),
        )
        _scratch.n_fft = n_fft
    return _scratch.buffers
