"""What a config does to each clip: keeps it, crops it or drops it."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats, Ints
from ..clips import Clips
from ..clips.labels import WHISPER_TOKENS, ctc_lengths, learns_transcript
from ..clips.table import Progress
from ..config import CollateConfig, check_config
from ..config.signal import Augment
from ..cuts import Cuts, crop_starts, windows
from ..errors import CollateError
from ..labels import label_kind
from ..ruler import Ruler


class Fate(IntEnum):
    KEPT = 0
    WINDOWED = 1
    CROPPED = 2
    """This and those before it are in the epoch."""
    TOO_SHORT = 3
    TOO_LONG = 4
    CTC = 5
    TRUNCATED = 6
    LEAKED = 7
    UNSCORED = 8
    TOO_MANY_TOKENS = 9
    EXCLUDED = 10


DROPPED_BY = {
    Fate.TOO_SHORT: "length.min_seconds",
    Fate.TOO_LONG: "length.max_seconds",
    Fate.CTC: "ctc.drop",
    Fate.EXCLUDED: "exclude",
}
UNFIT = {
    Fate.TRUNCATED: "their audio is truncated or damaged, so their transcripts are false",
    Fate.LEAKED: "a validation or test split has the same audio",
    Fate.UNSCORED: "they have no score",
    Fate.TOO_MANY_TOKENS: f"their transcripts are over Whisper's {WHISPER_TOKENS} tokens",
}
"""Why clips are left out of training under any limits."""


def in_effect(config: CollateConfig, train: bool) -> CollateConfig:
    """The config as it applies: evaluation has no speeds, and unless it is `same`, no limits.

    A fixed shape keeps its maximum. Under `auto`, `Selection` still crops some clips.
    """
    if train:
        return config
    changes: dict[str, Any] = {"augment": Augment()}
    if config.length.evaluation != "same":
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


def unfit_for_training(clips: Clips, config: CollateConfig) -> dict[Fate, Bools]:
    """A mask of the clips that training leaves out under any limits, for each reason."""
    unfit = {}
    if clips.is_truncated.any():
        unfit[Fate.TRUNCATED] = clips.is_truncated & learns_transcript(clips, config)
    if label_kind(config.labels.kind).is_score and not clips.is_transformed and clips.has("label"):
        unfit[Fate.UNSCORED] = ~clips.column("label").is_filled()
    return unfit | {Fate.LEAKED: clips.is_leaked}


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
        self.requested = config.length
        """The limits as they were asked for, of which evaluation may lift some."""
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
        self._limit = round((self.requested.max_seconds or 0) * ruler.rate)
        self.fates = self._fates(self.samples, slice(None))
        if train:
            is_kept = self.fates <= Fate.CROPPED
            for fate, is_unfit in unfit_for_training(clips, config).items():
                self.fates[is_kept & is_unfit] = fate
        if clips.tokens is not None and clips.max_tokens:
            is_wordy = clips.tokens > clips.max_tokens
            self.fates[is_wordy & (self.fates <= Fate.CROPPED)] = Fate.TOO_MANY_TOKENS
        self.fates[excluded] = Fate.EXCLUDED
        self.kept = np.flatnonzero(self.fates <= Fate.CROPPED)
        self._check_evaluation()

    @property
    def lengths(self) -> Ints:
        """Each clip's longest row at speed 1, if it is kept."""
        if not self._limit:
            return self.samples
        return np.where(self.fates == Fate.KEPT, self.samples, self.samples.clip(0, self._limit))

    @property
    def is_transcribed(self) -> Bools:
        return learns_transcript(self.clips, self.config)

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
        """The rows of some kept clips. Each argument has a value for each of them."""
        samples = np.rint(self.samples[clips] / speeds).astype(np.int64)
        if self.requested.has_windows:
            owners, starts, lengths = windows(samples, self.ruler, draws)
        else:
            owners, lengths = np.arange(len(clips)), self.ruler.cropped(samples)
            lengths = np.where(
                self.fates[clips] == Fate.CROPPED, lengths.clip(0, self._limit), lengths
            )
            starts = crop_starts(samples - lengths, self.requested.too_long, draws)
        clips, speeds = clips[owners], speeds[owners]
        starts = self.trim_starts[clips] + (starts * speeds).astype(np.int64)
        return Cuts(clips, starts, lengths, speeds, repeats[owners])

    def _fates(self, samples: Ints, clips: Ints | slice) -> NDArray[np.uint8]:
        """The fate that the limits give these clips, were they of so many samples."""
        ruler, length = self.ruler, self.config.length
        fate = np.zeros(len(samples), dtype=np.uint8)
        if self._limit and (is_long := samples > self._limit).any():
            if_long = np.broadcast_to(self._fate_if_long(), self.samples.shape)[clips]
            fate[is_long] = if_long[is_long]
        if ruler.min_samples and length.too_short == "drop":
            fate[samples < ruler.min_samples] = Fate.TOO_SHORT
        if self._ctc_lengths is not None:
            infinite = ruler.model_frames(ruler.cropped(samples)) < self._ctc_lengths[clips]
            fate[infinite & (fate <= Fate.CROPPED)] = Fate.CTC
        return fate

    def _fate_if_long(self) -> Any:
        """One fate for all the clips, or one for each."""
        too_long, evaluation = self.requested.too_long, self.requested.evaluation
        as_in_training = self.train or evaluation == "same"
        uncropped = Fate.TOO_LONG if self.ruler.max_samples else Fate.KEPT
        if too_long == "windows":
            return Fate.WINDOWED
        if too_long == "drop" or (not as_in_training and evaluation == "whole"):
            return uncropped
        if too_long == "auto" or not as_in_training:
            return np.where(self.is_transcribed, uncropped, Fate.CROPPED)
        return Fate.CROPPED

    def _needed_by_ctc(self) -> Ints:
        if (needed := ctc_lengths(self.clips, self.config.labels)) is None:
            raise CollateError(
                "ctc.drop needs each clip's tokens, and none were given. Give the clips with "
                "their transcripts, or pass label_lengths=[...] to BatchSampler."
            )
        return needed

    def _check_evaluation(self) -> None:
        length = self.config.length
        if self.train or length.evaluation == "same":
            return
        for clip in np.flatnonzero(self.fates == Fate.TOO_MANY_TOKENS)[:1]:
            raise CollateError(
                f"The transcript of {self.clips.name(clip)} is over the {self.clips.max_tokens} "
                "tokens that the model takes, so it has no loss. Exclude such clips, set "
                'length.evaluation to "same" to leave them out, or set labels.kind to "none" and '
                "score what it generates against batch.text."
            )
        for clip in np.flatnonzero(self.fates == Fate.TOO_LONG)[:1]:
            raise CollateError(
                f'length.evaluation is "{length.evaluation}", and {self.clips.name(clip)} '
                f'({self.seconds[clip]:g} s) does not fit padding.to "max_length" '
                f"({length.max_seconds:g} s). Raise length.max_seconds, exclude such clips, or set "
                'length.evaluation to "same" to treat them as training does.'
            )
