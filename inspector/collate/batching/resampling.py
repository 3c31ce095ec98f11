"""Draw each epoch's clips so that groups get their shares, with no state kept between epochs.

A group is the clips of one member of a mix, one value of `sampling.balance` and one weight. Its
clips take turns in rounds, each round in a new order, and an epoch takes its next turns.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..clips import Clips
from ..clips.column import as_number
from ..config.sampling import Sampling
from ..errors import CollateError
from .draws import digest, scrambled

# A share's fraction of a clip is rounded up in some epochs and down in others. The offsets that
# decide it step by the golden ratio of their period, so that any run of epochs is fair.
_PERIOD = 4096
_OFFSETS = (np.arange(_PERIOD) * 2531 % _PERIOD + 0.5) / _PERIOD


class Resampling:
    """How often each kept clip comes in any epoch. Raises `CollateError` for a bad column."""

    def __init__(self, clips: Clips, kept: Ints, settings: Sampling, seed: int) -> None:
        self._seed = seed
        groups, rates = np.zeros(len(kept), np.int64), np.ones(len(kept))
        if clips.member_weights:
            names, codes = clips.column("member").distinct
            weights = np.array([clips.member_weights[name] for name in names])
            is_lost = (np.bincount(codes[kept], minlength=len(names)) == 0) & (weights > 0)
            for member in np.flatnonzero(is_lost)[:1].tolist():
                raise CollateError(
                    f"The config drops every clip of the member {names[member]!r}, so it can't get "
                    "its share. Loosen the limits, or give it the weight 0."
                )
            groups, rates = _divide_groups(groups, rates, codes[kept], weights[codes[kept]], 0)
        if settings.balance:
            codes = _codes(clips, "balance", settings.balance)[kept]
            groups, rates = _balance_groups(groups, rates, codes, settings.strength)
        if settings.weights:
            weights = _weights(clips, kept, settings.weights)
            codes = np.unique(weights, return_inverse=True)[1]
            groups, rates = _divide_groups(groups, rates, codes, weights, 1)
        self.rates = rates
        """The times that each kept clip comes in an epoch, on average."""
        self._groups, self._sizes = groups, np.bincount(groups)
        self._ends = np.r_[0, np.cumsum(np.bincount(groups, rates))]
        self._ends = np.round(self._ends * (len(kept) / self._ends[-1]), 6)

    def copies(self, epoch: int) -> Ints:
        """For each kept clip, the times that it comes in an epoch."""
        return self._turns_before(epoch + 1) - self._turns_before(epoch)

    def _turns_before(self, epoch: int) -> Ints:
        """For each kept clip, the times that it has come in all earlier epochs."""
        whole, part = np.divmod(self._ends, 1)
        periods, rest = divmod(epoch, _PERIOD)
        rounded_up = periods * np.searchsorted(np.sort(1 - _OFFSETS), part, "right")
        rounded_up += np.searchsorted(np.sort(1 - _OFFSETS[:rest]), part, "right")
        rounds, begun = np.divmod(np.diff(epoch * whole.astype(np.int64) + rounded_up), self._sizes)
        turns = rounds[self._groups]
        clips = np.flatnonzero(begun[self._groups])  # those of groups that are within a round
        groups, salt = self._groups[clips], np.uint64(digest(f"{self._seed}/turns"))
        keys = scrambled(scrambled(turns[clips].astype(np.uint64) ^ salt) + clips.astype(np.uint64))
        order = np.argsort(
            groups.astype(np.uint64) << np.uint64(32) | keys >> np.uint64(32), kind="stable"
        )
        sizes = np.where(begun > 0, self._sizes, 0)
        places = np.arange(len(clips)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        turns[clips[order]] += places < np.repeat(begun, sizes)
        return turns


def timeline(copies: Ints, counts: Ints, phases: Floats) -> Ints:
    """An order of rows in which the copies of each clip lie evenly far apart.

    Each row is one of its clip's `counts` copies, and has a phase from 0 up to 1 for all of them.
    """
    return np.argsort((copies + phases) / counts, kind="stable")


def _balance_groups(
    groups: Ints, rates: Floats, codes: Ints, strength: float
) -> tuple[Ints, Floats]:
    """Clips with no value keep their share, and the values divide the rest."""
    groups, rates = _divide_groups(
        groups, rates, (codes >= 0).astype(np.int64), np.ones(len(codes)), 1
    )
    return _divide_groups(groups, rates, codes + 1, np.ones(len(codes)), 1 - strength)


def _divide_groups(
    groups: Ints, rates: Floats, codes: Ints, weights: Floats, power: float
) -> tuple[Ints, Floats]:
    """Part each group by `codes`, and its turns among the parts as weight × count^power.

    The parts of a group are numbered in a row, so that its own share holds to within one clip too.
    """
    keys = groups * (int(codes.max()) + 1) + codes
    if keys.max() > 4 * len(keys):
        keys = np.unique(keys, return_inverse=True)[1]
    parts = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    claims = weights * (np.bincount(parts) ** (power - 1.0))[parts]
    totals, turns = np.bincount(groups, claims), np.bincount(groups, rates)
    if (turns[totals == 0] > 0).any():
        raise CollateError(
            "The weights are 0 for all the kept clips of a class, a member or the whole corpus, so "
            "it can't get its share of an epoch. Give some of them a weight, or exclude them."
        )
    return parts, claims * (turns / np.where(totals > 0, totals, 1))[groups]


def _codes(clips: Clips, key: str, name: str) -> Ints:
    if not clips.has(name):
        raise CollateError(
            f"sampling.{key} names {name!r}, and no clip has a value in such a column. They have: "
            f"{', '.join(clips.columns)}. Choose among those, or unset it.",
            f"sampling.{key}",
        )
    return clips.column(name).distinct[1]


def _weights(clips: Clips, kept: Ints, name: str) -> Floats:
    codes, cells = _codes(clips, "weights", name), clips.column(name).distinct[0]
    weights = np.fromiter(map(as_number, [*cells, None]), np.float64)[codes[kept]]
    for clip in kept[~(np.isfinite(weights) & (weights >= 0))][:1]:
        raise CollateError(
            f"sampling.weights needs a number from 0 up for each clip, and the {name!r} of "
            f"{clips.name(clip)} is {clips.column(name)[clip]!r}. Fill it in, or exclude the clip."
        )
    return weights / (weights.max() or 1)
