"""One batch of the epoch, built by the code that the Collator runs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..collate import CollateConfig, padding
from ..collate.arrays import Bools, Floats, Ints, Samples
from ..collate.batch import BatchBuilder
from ..collate.clips import Clips, Progress
from ..collate.clips.labels import label_lengths
from ..collate.cuts import Cut
from ..collate.features import extractor_for
from ..collate.items.example import Example
from ..collate.labels import label_kind
from ..collate.loading.reading import CutReader
from ..plan import Plan
from ..wording import counted
from .envelope import zero_non_finite
from .sound import wav
from .treatment import cropped_ends
from .units import Units, size

MOST_VALUES = 24_000_000
"""The most samples or feature cells that a preview builds: about 100 MB."""
_MOST_ROWS = 1024  # decoding more takes longer than anyone would wait for a preview
_MOST_TRACES = 6  # channels side by side; with more, each panel would be under 150 pixels wide


@dataclass(frozen=True, eq=False)
class BatchView:
    """The rows that are shown: all of the batch, unless `note` says otherwise."""

    cuts: list[Cut]
    starts: Floats
    ends: Floats
    """Where each row's real part starts and ends, in seconds."""
    cropped: Bools
    """`[rows, 2]`: whether the clip goes on before the row's start, and after its end."""
    seconds: float
    """The padded length."""
    inputs: Samples | None
    """`[rows, time, features]`, whatever the config's layout. None without audio."""
    tensors: dict[str, tuple[str, str]]
    """Each key of the batch, with its shape and type."""
    config: CollateConfig
    note: str | None = None

    @property
    def clips(self) -> Ints:
        return np.array([cut.clip for cut in self.cuts])

    @property
    def packed(self) -> bool:
        """Whether the clips lie end to end in the tensor's one row."""
        return self.config.padding.to == "packed"

    @property
    def channels(self) -> int:
        return 1 if self.inputs is None else self.inputs.shape[2]

    @property
    def is_image(self) -> bool:
        framed = extractor_for(self.config.features).framed
        return self.inputs is not None and (framed or self.channels > _MOST_TRACES)

    @property
    def drops_first_coefficient(self) -> bool:
        features = extractor_for(self.config.features)
        return (
            self.is_image and features.framed and not features.is_spectrogram and features.width > 1
        )

    def values(self, row: int, start: float, seconds: float) -> Samples:
        """`[time, features]`: a stretch of one row of the tensor."""
        assert self.inputs is not None
        pace = self.inputs.shape[1] / (self.seconds or 1)
        first = round(start * pace)
        return self.inputs[row, first : max(round((start + seconds) * pace), first + 1)]

    def image(self, row: int, start: float, seconds: float, columns: int) -> Samples:
        """The same as `[features, columns]`, on one scale so that no feature drowns the others.

        MFCCs lose each channel's first coefficient, and raw channels are standardised.
        """
        values, features = self.values(row, start, seconds), extractor_for(self.config.features)
        values = zero_non_finite(values[:: max(1, len(values) // columns)])
        if not features.framed:
            values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
        elif self.drops_first_coefficient:
            values = np.delete(values, np.s_[:: features.width], axis=1)
        return values.T


def typical_batch(plan: Plan) -> int:
    """The number of the batch whose padding is nearest the epoch's."""
    return int(np.abs(plan.batch_padding - plan.padding).argmin())


def batch_outline(plan: Plan, number: int) -> BatchView:
    """Batch `number` as it is planned, with no signals."""
    schedule, padded = plan.schedule, int(plan.epoch.padded[number])
    config, ruler, cuts = schedule.config, schedule.ruler, schedule.batch(plan.epoch, number)
    lengths = ruler.positions([cut.length for cut in cuts])
    if ruler.packed:
        starts = padding.packed_offsets(lengths, padded, config.padding)
    else:
        starts = padding.offsets(lengths, padded, config.padding.side)
    return BatchView(
        cuts,
        ruler.seconds(starts),
        ruler.seconds(starts + lengths),
        # The other windows of a clip are no loss, so a window is not marked.
        np.array([cropped_ends(schedule, cut) for cut in cuts]) & (not config.length.has_windows),
        float(plan.padded_seconds[number]),
        None,
        {"inputs": (str(list(plan.shape(number))), "float32")},
        config,
    )


def batch_view(plan: Plan, number: int, progress: Progress = lambda *_: None) -> BatchView:
    """Batch `number` with its signals, cut down if huge. Raises `CorpusError` or `CollateError`."""
    outline, ruler, shape = batch_outline(plan, number), plan.schedule.ruler, plan.shape(number)
    count, config, clips = len(outline.cuts), outline.config, plan.schedule.clips
    if not (own := clips.take(outline.clips)).has_audio.all():
        return outline
    signals = 2 if own.has_target.any() and config.items.aligned != () else 1
    examples, units = CutReader(clips, config), Units.of(clips)
    stored = signals * float(np.prod(shape[1:], dtype=float)) + _one_hot_values(own, config)
    decoded = signals * outline.seconds * ruler.rate * (plan.channels or 1)
    whole = f"This batch takes {size(4 * shape[0] * stored)}"
    room = min(int(MOST_VALUES // max(stored, decoded, 1)), _MOST_ROWS)
    if not room:
        why = f"{whole}, in rows of {units.length(outline.seconds)}, so the preview is cut down to"
        remedy = "Lower the batch size" if outline.packed else "Set a maximum length"
        return replace(outline, note=f"{why} their lengths. {remedy} to see their signals.")
    note, shown = None, list(range(count))
    if room < shape[0]:
        shown = shown[:room]
        note = (
            f"{whole}, so the preview is cut down to {room:,} of its {counted(count, 'row')}. "
            f"In training, inputs is {list(shape)}."
        )
    cuts = [outline.cuts[row] for row in shown]
    reporting = [
        _with_progress(examples[cut], row, len(cuts), progress) for row, cut in enumerate(cuts)
    ]
    built = BatchBuilder(config)(reporting)
    return replace(
        outline,
        cuts=cuts,
        cropped=outline.cropped[shown],
        starts=ruler.seconds(built["offsets"]),
        ends=ruler.seconds(built["offsets"] + built["lengths"]),
        inputs=_time_first(built["inputs"], config),
        tensors={key: _shape_and_type(value) for key, value in built.items()},
        note=note,
    )


def row_sound(plan: Plan, view: BatchView, row: int) -> bytes:
    """A padded row as a WAV file. For features, it is the waveform under the same padding."""
    config, rate, builder = view.config, plan.schedule.ruler.rate, BatchBuilder(view.config)
    if not plan.schedule.ruler.features.framed and view.inputs is not None:
        return wav(view.inputs[0 if view.packed else row], rate)
    dataset = CutReader(plan.schedule.clips, config)
    rows = range(len(view.cuts)) if view.packed else [row]
    read = (builder.normalised(builder.read(dataset[view.cuts[at]], rate)) for at in rows)
    real = [each.signals["inputs"].reshape(len(each.signals["inputs"]), -1) for each in read]
    starts = np.rint(view.starts[rows] * rate).astype(np.int64)
    padded = max(round(view.seconds * rate), starts[-1] + len(real[-1]))
    # A constant among features, such as -80 dB, is no sample value, so it is heard as silence.
    if view.packed:
        return wav(padding.pack(real, starts, padded, 0.0)[0], rate)
    return wav(padding.pad(real, starts, padded, config.padding, 0.0)[0], rate)


def _one_hot_values(clips: Clips, config: CollateConfig) -> int:
    """The size of each row's one-hot labels, which under many words outweigh its signal."""
    labels, kind = config.labels, label_kind(config.labels.kind)
    if not labels.one_hot or not kind.is_tokens:
        return 0
    return len(labels.vocabulary) * (labels.width or int(label_lengths(clips, labels).max()))


def _with_progress(example: Example, row: int, rows: int, progress: Progress) -> Example:
    def read(start: int, count: int) -> Samples:
        progress("rows", row, rows)
        return example.signal.read(start, count)

    return replace(example, signal=replace(example.signal, read=read))


def _time_first(inputs: Samples, config: CollateConfig) -> Samples:
    if config.output.channel_axis != "none":
        inputs = inputs.squeeze(1 if config.output.channel_axis == "first" else -1)
    if inputs.ndim == 2:
        return inputs[:, :, None]
    return inputs.transpose(0, 2, 1) if config.output.layout == "time_last" else inputs


def _shape_and_type(value: Any) -> tuple[str, str]:
    if isinstance(value, np.ndarray):
        return str(list(value.shape)), str(value.dtype)
    return f"[{len(value)}]", "list"
