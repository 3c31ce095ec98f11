"""The keys that a processor makes from audio, and how much audio it takes."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..arrays import Samples
from ..batch import first_rows
from ..errors import CollateError
from .calls import OwnCall

_TAIL_SECONDS = 0.1  # more than any extractor loses to an unfinished last frame
_GRID = 200  # a limit is found to 1/200 s: AST's, for one, is 10.255 s
_WIDEST_WINDOW = 60  # seconds: twice Whisper's


class Inputs:
    """Gives each clip to the processor alone and pads afterwards, if that equals its own batch.

    Otherwise the processor gets the whole batch.
    """

    def __init__(self, call: OwnCall) -> None:
        self._call, self._is_alone = call, True
        self._left = getattr(call.extractor, "padding_side", "right") == "left"
        clips = [call.noise(round(seconds * call.rate)) for seconds in (2.313, 0.507)]
        self.keys = list(self.compare(clips))
        long, short = (call([clip]) for clip in clips)
        self._varies = _shapes(long) != _shapes(short)
        self._heard = call.rate // 2
        self.window: int | None = None
        """The samples to which it cuts or pads every clip, if it does."""
        self.multiple = 1
        """It pads the samples of a row up to a multiple of this."""
        self.lengthens = False
        """Whether it adds samples even to a row of such a length."""
        if (main := _main(long)).shape == _main(short).shape:
            self.window = self._find_window()
            self.multiple = self.window or 1
        elif (width := main.shape[-1]) == main.numel() >= len(clips[0]):  # a waveform
            same, more = (_main(call([call.noise(n)])).numel() for n in (width, width + 1))
            self.multiple, self.lengthens = more - same or 1, same > width

    def __call__(self, clips: Sequence[Samples], length: int) -> dict[str, Any]:
        """The batch, as wide as if one of its clips had `length` samples."""
        length = min(length, self.window or length)
        filler = [np.zeros(length, np.float32)] * (self._varies and length > max(map(len, clips)))
        if self._is_alone:
            batch = self._stacked([self._call([clip]) for clip in (*clips, *filler)])
        else:
            batch = self._call.padded([*clips, *filler])
        return {key: first_rows(values, len(clips)) for key, values in batch.items()}

    def compare(self, clips: Sequence[Samples]) -> dict[str, Any]:
        """The processor's own batch. Unless ours is the same, its way is taken from now on."""
        own, rows = self._call.padded(clips), [self._call([clip]) for clip in clips]
        if len(_main(own)) != len(clips):
            raise self._call.refusal("it doesn't give one row for each clip")
        self._is_alone &= all(
            row.keys() == own.keys() and all(getattr(v, "ndim", 0) for v in row.values())
            for row in rows
        )
        if self._is_alone and not self._agrees(ours := self._stacked(rows), own):
            # Unless it is to return a mask, wav2vec 2.0's counts the padding when it normalises.
            try:
                masked = self._call.padded(clips, return_attention_mask=True)
            except CollateError:
                masked = own
            self._is_alone = self._agrees(ours, masked)
        return own

    def check(self, seconds: float) -> None:
        """Refuse a clip that the processor would cut short, or into several rows."""
        limit, rate = self.window, self._call.rate
        longest = round(seconds * rate)
        if limit is None and longest > self._heard:
            limit = self._limit_below(longest)
            self._heard = limit or longest
        if limit is not None and longest > limit:
            raise CollateError(
                f"A clip is {seconds:g} s long, and in one row the processor keeps only the "
                f"first {limit / rate:g} s. Set length.max_seconds to {limit / rate:g}, and "
                'length.evaluation to "same".'
            )

    def _stacked(self, rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
        batch = {}
        for key, first in rows[0].items():
            is_signal = first.is_floating_point() and "mask" not in key
            fill = getattr(self._call.extractor, "padding_value", 0) if is_signal else 0
            shape = np.max([row[key].shape[1:] for row in rows], axis=0).astype(int).tolist()
            batch[key] = first.new_full((len(rows), *shape), fill)
            for number, row in enumerate(rows):
                sizes = zip(row[key].shape[1:], shape, strict=True)
                place = (slice(full - n, None) if self._left else slice(n) for n, full in sizes)
                batch[key][(number, *place)] = row[key][0]
        return batch

    def _agrees(self, ours: dict[str, Any], own: dict[str, Any]) -> bool:
        """Values can't be compared under left padding: wav2vec 2.0's normalises the wrong end."""
        return all(
            values.shape == own[key].shape and (self._left or _are_close(values, own[key]))
            for key, values in ours.items()
        )

    def _find_window(self) -> int | None:
        """A stated window is only a bound: CLVP's states 30 s, and keeps 6."""
        extractor = self._call.extractor
        stated = getattr(extractor, "n_samples", None) or getattr(extractor, "nb_max_samples", None)
        return self._limit_below(stated or _WIDEST_WINDOW * self._call.rate) or stated

    def _limit_below(self, samples: int) -> int | None:
        """The most samples that the processor puts into one row; None if it takes all of these."""
        rate = self._call.rate
        tail = round(_TAIL_SECONDS * rate)

        def ignores_from(start: int) -> bool:
            audio = self._call.noise(start + tail)
            clips = audio, np.r_[audio[:start], audio[start:][::-1]]  # of one mean and variance
            one, other = (_main(self._call([clip])) for clip in clips)
            return len(one) > 1 or _are_close(one, other)

        if not ignores_from(samples - tail):
            return None
        starts = [step * rate // _GRID for step in range(_GRID // 10, samples * _GRID // rate + 1)]
        return starts[bisect_left(starts, True, key=ignores_from)]


def _main(made: dict[str, Any]) -> torch.Tensor:
    """The features or the waveform, as against their masks and sizes."""
    tensors = [values for values in made.values() if torch.is_tensor(values)]
    return max(tensors, key=lambda values: (values.is_floating_point(), values.numel()))


def _shapes(made: dict[str, Any]) -> list[Any]:
    return [getattr(values, "shape", None) for values in made.values()]


def _are_close(one: torch.Tensor, other: torch.Tensor) -> bool:
    return torch.allclose(one.float(), other.float(), rtol=1e-4, atol=1e-3, equal_nan=True)
