"""From a few timed passes to the time of any epoch."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Annotated

import numpy as np
from pydantic import Field

from ...collate.arrays import Floats
from ...collate.batching.epoch import Epoch
from ...collate.config.base import Section
from ...collate.ruler import Ruler

_Length = Annotated[float, Field(ge=1e-12, le=1e15)]
_MOST_TERMS = 4
# How far, in the logarithms of clips and length, one pass's misfit carries to other shapes.
_REACH = 0.7
_NOISE = 0.3  # the share of a misfit's variance that is put down to the clock


class TimedPass(Section):
    """A forward and backward pass on one batch. Lengths are in seconds."""

    packed: bool
    clips: Annotated[int, Field(ge=1, le=10**9)]
    padded: _Length
    longest: _Length
    real: _Length
    seconds: _Length
    set_up: Annotated[float, Field(ge=-1e15, le=1e15)]
    """How much longer the first pass at this shape took than the second."""


def _terms(packed: bool, clips: Floats, padded: Floats, longest: Floats, real: Floats) -> Floats:
    """What time may grow with: passes, a recurrence's steps, clips, frames and pairs of them."""
    area = padded if packed else clips * padded
    by_clip = [clips * longest, clips * longest**2] * packed
    steps = longest if packed else padded
    return np.stack([np.ones_like(area), steps, clips, area, area * padded, *by_clip, real], axis=1)


class _Fit:
    """A sum of terms with no negative weight, and a smooth correction for caches and kernels."""

    def __init__(self, passes: Sequence[TimedPass]) -> None:
        self._packed = passes[0].packed
        columns = np.array([(p.clips, p.padded, p.longest, p.real, p.seconds) for p in passes]).T
        terms, seconds = _terms(self._packed, *columns[:4]), columns[4]
        self._weights, self._order = _fewest_terms(terms / seconds[:, None])
        self._shapes = np.log(columns[:2].T)
        misfit = np.log(seconds / self._combined(terms))
        likeness = self._likeness(self._shapes) + _NOISE * np.eye(len(passes))
        self._correction = np.linalg.solve(likeness, misfit)
        # Set-up is noisy and grows with the batch, so each third of the passes gives its median.
        rising = np.array(sorted((each.seconds, each.set_up) for each in passes))
        thirds = np.array_split(rising, min(3, len(rising)))
        self._set_up = np.array([np.median(third, axis=0) for third in thirds]).clip(0).T

    def _combined(self, terms: Floats) -> Floats:
        return np.linalg.norm(terms * self._weights, self._order, axis=1)

    def _likeness(self, shapes: Floats) -> Floats:
        gaps = ((shapes[:, None] - self._shapes) ** 2).sum(axis=2)
        return np.exp(-gaps / (2 * _REACH**2))

    def seconds(
        self, clips: Floats, padded: Floats, longest: Floats, real: Floats
    ) -> tuple[float, float]:
        """The time of some batches once their shapes are set up, and the time of that set-up."""
        shapes, which = np.unique(clips + 1j * padded, return_inverse=True)
        logs = np.log(np.maximum(np.c_[shapes.real, shapes.imag], 1e-12))
        factors = np.exp(self._likeness(logs) @ self._correction)[which]
        seconds = self._combined(_terms(self._packed, clips, padded, longest, real)) * factors
        firsts = np.unique(padded if self._packed else which, return_index=True)[1]
        return float(seconds.sum()), float(np.interp(seconds[firsts], *self._set_up).sum())


def _fewest_terms(terms: Floats) -> tuple[Floats, int]:
    """Weights, none negative, and the order of the norm that bring each row's weighted norm near 1.

    A CPU adds its costs up. A GPU overlaps them with their launch, so the largest one counts.
    """
    (rows, count), scale = terms.shape, terms.max(axis=0)
    best, least = (np.zeros(count), 1), np.inf
    for order, size in product((1, 2, 4), range(1, min(_MOST_TERMS, max(rows - 1, 1)) + 1)):
        for chosen in map(list, combinations(range(count), size)):
            powers = (terms[:, chosen] / scale[chosen]) ** order
            weights = np.linalg.lstsq(powers, np.ones(rows))[0]
            if (weights > 0).all():
                misfit = np.mean((np.log(powers @ weights) / order) ** 2)
                # Akaike's criterion. Few models skip their padding, so the last term counts thrice.
                free = size + (order > 1) + 2 * (count - 1 in chosen)
                score = rows * np.log(misfit + 1e-6) + 2 * free
                if score < least:
                    best, least = (np.zeros(count), order), score
                    best[0][chosen] = weights ** (1 / order) / scale[chosen]
    return best


class Cost:
    """The time of epochs on one model and device."""

    def __init__(self, passes: Sequence[TimedPass]) -> None:
        kinds = {each.packed for each in passes}
        self._fits = {kind: _Fit([p for p in passes if p.packed == kind]) for kind in kinds}

    def seconds(self, epoch: Epoch, ruler: Ruler, scale: float = 1) -> float:
        """On one rank, if it sets up every shape once. `scale` is for the epoch of a sample."""
        lengths = ruler.seconds(ruler.positions(epoch.lengths))
        longest, real = (f.reduceat(lengths, epoch.starts) for f in (np.maximum, np.add))
        is_timed = epoch.packed in self._fits
        fit = self._fits[epoch.packed if is_timed else not epoch.packed]
        clips = epoch.sizes if is_timed or not epoch.packed else epoch.rows
        padded = ruler.seconds(epoch.padded if is_timed or epoch.packed else epoch.areas)
        seconds, set_up = fit.seconds(clips.astype(float), padded, longest, real)
        return seconds * scale / epoch.world_size + set_up
