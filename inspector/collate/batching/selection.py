"""What a config does to each clip: keeps it, crops it or drops it."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Ints
from ..clips import Clips
from ..clips.labels import ctc_lengths
from ..clips.table import Progress
from ..config import CollateConfig, check_config
from ..config.signal import Augment
from ..cuts import Cuts, place
from ..errors import CollateError
from ..ruler import Ruler


class Fate(IntEnum):
    KEPT = 0
    WINDOWED = 1
    CROPPED = 2
    """This and those before it are in the epoch."""
    TOO_SHORT = 3
    TOO_LONG = 4
    CTC = 5
    EXCLUDED = 6


DROPPED_BY = {
    Fate.TOO_SHORT: "length.min_seconds",
    Fate.TOO_LONG: "length.max_seconds",
    Fate.CTC: "ctc.drop",
    Fate.EXCLUDED: "exclude",
}


def in_effect(config: CollateConfig, train: bool) -> CollateConfig:
    """The config as it applies: evaluation has no speeds, and if it is `whole`, no limits.

    Under a fixed shape, a whole evaluation marks long clips as dropped, for the caller to refuse.
    """
    if train:
        return config
    changes: dict[str, Any] = {"augment": Augment()}
    if config.length.evaluation == "whole":
        length: dict[str, Any] = {"too_short": "pad"}
        limit, edges = config.length.max_seconds, config.batching.edges
        if config.length.too_long != "windows":
            is_fixed = config.padding.to == "max_length"
            length |= {"too_long": "drop"} if is_fixed else {"max_seconds": None}
            if limit and edges and config.padding.to == "bucket":  # it was the last edge
                edges = (*(edge for edge in edges if edge < limit), limit)
                changes["batching"] = config.batching.model_copy(update={"edges": edges})
        changes["length"] = config.length.model_copy(update=length)
        changes["ctc"] = config.ctc.model_copy(update={"drop": False})
    return config.model_copy(update=changes)


class Selection:
    """Which clips are kept, and how much of each. Only trimming reads audio, and tells `progress`.

    Raises:
        CollateError: The config can't be applied to these clips.
    """

    def __init__(
        self,
        clips: Clips,
        config: CollateConfig,
        *,
        train: bool = True,
        progress: Progress | None = None,
    ) -> None:
        check_config(config)
        self.clips, self.train, self.seconds = clips, train, clips.seconds
        self.config = config = in_effect(config, train)
        excluded = clips.exclusions(config)[0] if config.exclude else slice(0)
        self._ctc_lengths = self._needed_by_ctc() if config.ctc.drop else None
        self.ruler = ruler = Ruler(config, clips.rate(config))
        if self.seconds.max() * ruler.rate > 2**62:
            raise CollateError(
                f"A length of {self.seconds.max():g} s is too large. Give lengths in seconds."
            )
        self.samples = ruler.samples(self.seconds)
        """Each clip's length after trimming, and before any change of speed or crop."""
        self.trim_starts = np.broadcast_to(np.int64(0), self.samples.shape)
        if (sound := clips.sound(config, progress)) is not None:
            self.trim_starts, self.samples = ruler.trimmed(self.samples, sound)
        self.fates = self._fates(self.samples, slice(None))
        self.fates[excluded] = Fate.EXCLUDED
        self.kept = np.flatnonzero(self.fates <= Fate.CROPPED)
        self._check_evaluation()

    @property
    def lengths(self) -> Ints:
        """Each clip's longest row at speed 1, if it is kept."""
        return self.ruler.cropped(self.samples)

    @property
    def is_dropped_by_limit(self) -> Bools:
        return (self.fates > Fate.CROPPED) & (self.fates <= Fate.CTC)

    def lost_to_limits(self) -> Ints:
        """The samples of each clip that the limits crop off or drop."""
        lost = np.where(self.is_dropped_by_limit, self.samples, 0)
        is_cropped = self.fates == Fate.CROPPED
        lost[is_cropped] = self.samples[is_cropped] - self.lengths[is_cropped]
        return lost

    def cut(self, clips: Ints, speeds: Floats, draws: Floats | None, repeats: Ints) -> Cuts:
        """The rows of some kept clips. Each argument has a value for each; see `place`."""
        samples = np.rint(self.samples[clips] / speeds).astype(np.int64)
        owners, starts, lengths = place(samples, self.ruler, draws)
        clips, speeds = clips[owners], speeds[owners]
        starts = self.trim_starts[clips] + (starts * speeds).astype(np.int64)
        return Cuts(clips, starts, lengths, speeds, repeats[owners])

    def _fates(self, samples: Ints, clips: Ints | slice) -> NDArray[np.uint8]:
        """The fate that the limits give these clips, were they of so many samples."""
        ruler, length = self.ruler, self.config.length
        fate = np.zeros(len(samples), dtype=np.uint8)
        if ruler.max_samples is not None:
            long = {"drop": Fate.TOO_LONG, "windows": Fate.WINDOWED}
            fate[samples > ruler.max_samples] = long.get(length.too_long, Fate.CROPPED)
        if ruler.min_samples and length.too_short == "drop":
            fate[samples < ruler.min_samples] = Fate.TOO_SHORT
        if self._ctc_lengths is not None:
            infinite = ruler.model_frames(ruler.cropped(samples)) < self._ctc_lengths[clips]
            fate[infinite & (fate <= Fate.CROPPED)] = Fate.CTC
        return fate

    def _needed_by_ctc(self) -> Ints:
        if (needed := ctc_lengths(self.clips, self.config.labels)) is None:
            raise CollateError(
                "ctc.drop needs each clip's tokens, and none were given. Set labels.kind to "
                '"characters" or "words", or pass label_lengths=[...] to BatchSampler.'
            )
        return needed

    def _check_evaluation(self) -> None:
        length = self.config.length
        if self.train or length.evaluation != "whole":
            return
        for clip in np.flatnonzero(self.fates == Fate.TOO_LONG)[:1]:
            raise CollateError(
                f'length.evaluation is "whole", and {self.clips.name(clip)} '
                f'({self.seconds[clip]:g} s) does not fit padding.to "max_length" '
                f"({length.max_seconds:g} s). Raise length.max_seconds, exclude such clips, or set "
                'length.evaluation to "same" to treat them as training does.'
            )
