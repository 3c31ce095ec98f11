"""Whether some speakers or classes bear more than their share of what the limits cut."""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints

# A group pays unfairly if it loses this many times what the others do, and it isn't a trifle.
# They are set so that one long clip in a group raises no warning.
_UNFAIR_RATIO = 3
_UNFAIR_LOSS = 0.005
_UNFAIR_CLIPS = 3


class GroupLosses(NamedTuple):
    """Each array has a value for each group."""

    lost: Floats
    """The share of its own length."""
    share_of_audio: Floats
    share_of_loss: Floats
    is_unfair: Bools


def group_losses(groups: Ints, lengths: np.ndarray, lost: np.ndarray) -> GroupLosses:
    """From each clip's group (-1 for none), its length, and what it loses of that."""
    own, loses, hit = (np.bincount(groups + 1, each) for each in (lengths, lost, lost > 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        share, others = np.nan_to_num(loses / own), (loses.sum() - loses) / (own.sum() - own)
        shares = own / own.sum(), np.nan_to_num(loses / loses.sum())
    is_unfair = (share >= _UNFAIR_RATIO * others) & (share >= _UNFAIR_LOSS) & (hit >= _UNFAIR_CLIPS)
    return GroupLosses(share[1:], shares[0][1:], shares[1][1:], is_unfair[1:])
