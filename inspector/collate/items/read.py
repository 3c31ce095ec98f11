"""Turn the items of somebody else's Dataset into `Example`s."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Samples
from ..config import CollateConfig
from ..errors import CollateError
from ..features import extractor_for
from ..notices import Notices
from ..ruler import needs_rate
from .axes import LOWEST_AUDIO_RATE, MOST_CHANNELS, USUAL_WIDTHS, AxisFinder, time_axis
from .example import Example, Signal
from .fields import Fields, find_fields
from .raw import Raw, id_text, main_signal, pcm_range, unwrap

_STEEPEST_RESAMPLING = 10  # no series is raised so far to reach an audio rate


def check_channel_order(names: Sequence[str], config: CollateConfig) -> None:
    """Refuse a corpus's series that comes as items, whose channels can't be moved."""
    wanted = config.audio.channel_names
    own, model = ([name.casefold() for name in each] for each in (names, wanted))
    if own != model and sorted(own) == sorted(model):
        raise CollateError(
            f"The items' channels are {', '.join(names[:20])}, and audio.channel_names has them in "
            f"another order. Open their corpus with series_channels={list(wanted[:20])}."
        )


class ItemReader:
    """Reads batches of items, and notes each thing in them that the model won't get."""

    def __init__(self, config: CollateConfig, notices: Notices) -> None:
        self.config, self._notices = config, notices
        self._find_axes = AxisFinder(config.items.axes)
        self._needs_rate = needs_rate(config)
        self._is_framed = extractor_for(config.features).framed

    def __call__(self, items: Sequence[Any]) -> list[Example]:
        """The items' shapes together settle which axis is time."""
        if all(isinstance(item, Example) for item in items):
            return list(items)
        found, raws = [], []
        for row, item in enumerate(items):
            try:
                found.append(self._fields(item))
                raws.append(main_signal(found[-1], self.config))
            except CollateError as error:
                raise CollateError(f"Item {row} of the batch: {error}") from None
        axes = self._find_axes({raw.values.shape for raw in raws if raw.axes is None})
        return [self._example(fields, raw, axes) for fields, raw in zip(found, raws, strict=True)]

    def _fields(self, item: Any) -> Fields:
        """Take an item apart, and name any signal in it that is left over."""
        found = find_fields(item, self.config)
        if isinstance(item, dict) and "channel_names" in item:
            check_channel_order(item["channel_names"], self.config)
        for place in found.unused:
            self._notices.add(
                f"unused {place!r}",
                f"The items' field {place!r} holds data that the batch leaves out. Name it in "
                "items.aligned if it is as long as the input, in items.label if it is the label, "
                "or in items.passthrough to get it as a list. To leave it out without this "
                "warning, name it in items.ignore.",
            )
        return found

    def _rate_of(self, raw: Raw) -> float | None:
        """The item's rate. Raises if it has none and a setting depends on it."""
        rate = raw.rate or self.config.items.sample_rate
        if rate is None and self._needs_rate:
            raise CollateError(
                f"The item carries no sample rate, and {self._needs_rate} depends on it. Set "
                "items.sample_rate to the rate at which your items are stored (for features, their "
                "frames per second), or items.rate to the field that holds it."
            )
        return rate

    def _check_not_features(self, raw: Raw, axes: str, rate: float | None, named: bool) -> None:
        """Keep the steps for audio away from values that are features already."""
        if raw.is_audio(axes):
            return
        config, width = self.config, raw.values.shape[1 - time_axis(2, axes)]
        target = config.audio.sample_rate
        if rate and target and rate != target:
            step, remedy = (
                f"resample them from {rate:g} to {target:g} Hz",
                "Unset audio.sample_rate, and give no processor=, which takes only audio",
            )
            raised = target >= max(LOWEST_AUDIO_RATE, _STEEPEST_RESAMPLING * rate)
            fast = max(rate, target) >= LOWEST_AUDIO_RATE
            sure = named or raised or (fast and width > MOST_CHANNELS)
        elif self._is_framed:
            step, remedy = "compute features of each column", 'Set features.kind to "waveform"'
            sure = named
        else:
            return
        message = (
            f"The items seem to be ready-made features, {width} wide, and the config would {step}, "
            f"as if they were audio. {remedy}. If they are the channels of a signal, set "
            'items.axes to "time_channels" or "channels_time", and audio.channels to "keep".'
        )
        if sure:
            raise CollateError(message)
        if width in USUAL_WIDTHS:
            self._notices.add("features", message)

    def _example(self, fields: Fields, raw: Raw, axes: str) -> Example:
        id_ = id_text(fields.id)
        signal = self._signal(raw, axes)
        self._check_not_features(raw, raw.axes or axes, signal.rate, fields.named_features)
        aligned = {
            name: self._signal(unwrap(value, raw.rate), axes)
            for name, value in fields.aligned.items()
        }
        for name, twin in aligned.items():
            self._watch_mixing(name, twin, signal)
        return Example(signal, aligned, fields.label, fields.text, id_, fields.extras)

    def _watch_mixing(self, name: str, twin: Signal, signal: Signal) -> None:
        """More channels than the input has are likely to be sources or classes, and no stereo."""
        is_mixed = twin.is_audio and self.config.audio.channels == "auto"
        if is_mixed and twin.channels > signal.channels:
            self._notices.add(
                f"mixed {name!r}",
                f"The items' {name!r} has {twin.channels} channels, more than the input, and they "
                'are averaged into one. Set audio.channels to "keep", or to "mono" if that is '
                "meant.",
            )

    def _signal(self, raw: Raw, axes: str) -> Signal:
        axes, values = raw.axes or axes, raw.values
        if values.ndim == 1:
            values = values[:, None]
        elif time_axis(2, axes):
            values = values.T
        if not values.shape[1]:
            raise CollateError(
                f"An item of shape {list(raw.values.shape)} has no channels. If it is an empty "
                "clip, set items.axes."
            )
        read = partial(_read, values, *pcm_range(values.dtype, self.config))
        return Signal(len(values), self._rate_of(raw), raw.is_audio(axes), read)


def _read(values: np.ndarray, zero: float, scale: float, start: int, count: int) -> Samples:
    part = values[start : start + count].astype(np.float32, copy=False)
    return part if values.dtype.kind == "f" else (part - np.float32(zero)) / np.float32(scale)
