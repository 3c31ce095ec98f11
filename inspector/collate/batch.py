"""Cuts -> one padded batch of NumPy arrays. PyTorch, tf.data and the previews all call this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import padding, waveform
from .arrays import Ints, Samples
from .batching.selection import in_effect
from .config import CollateConfig, check_config
from .cuts import Cut
from .errors import BadClip, CollateError
from .features.vocoder import waveform_beside
from .items.example import Example
from .labels import LabelEncoder, is_names, label_kind
from .notices import Notices
from .placement import Placement
from .ruler import Ruler, common_rate, stored_rates

_ALIGNMENT_SLACK = 1  # samples: what rounding at two rates can cost
_MOST_MISSING = 0.1  # seconds: above an MP3's padding, and below a word


@dataclass(slots=True)
class Row:
    """A cut that has been read: its samples under `inputs`, then those of any aligned signals."""

    example: Example
    cut: Cut
    rate: float
    signals: dict[str, Samples]


class BatchBuilder:
    """Executes cuts. An example that has no cut is taken whole."""

    def __init__(self, config: CollateConfig, *, train: bool = True) -> None:
        check_config(config)
        self.config = in_effect(config, train)
        length, takes_text = config.length, label_kind(config.labels.kind).takes_text
        self._needs_all_audio = train and takes_text
        crops_unasked = length.too_long == "auto" or (not train and length.evaluation == "auto")
        self._textless_from = None
        """From this length on, a row may be cropped though nobody asked, and so has no text."""
        if crops_unasked and not (takes_text or length.has_windows):
            self._textless_from = length.max_seconds
        self.notices = Notices()
        self._labels = LabelEncoder(config.labels, self.notices)
        self._rulers: dict[float | None, Ruler] = {}

    def __call__(self, examples: Sequence[Example]) -> dict[str, Any]:
        rate = self.ruler(examples).rate
        rows = [self.require_finite(self.read(each, rate, n), n) for n, each in enumerate(examples)]
        batch = self.assemble(rows)
        self.notices.warn()
        return without_rows(batch) if rows[0].cut.is_filler else batch

    def ruler(self, examples: Sequence[Example]) -> Ruler:
        """Lengths at the examples' rate. Raises `CollateError` if they have no rate in common."""
        if not examples:
            raise CollateError("The batch has no items.")
        rates = stored_rates([example.signal.rate for example in examples])
        return self._ruler_at(common_rate(rates, self.config))

    def _ruler_at(self, rate: float | None) -> Ruler:
        if rate not in self._rulers:
            self._rulers[rate] = Ruler(self.config, rate)
        return self._rulers[rate]

    def read(self, example: Example, rate: float, row: int = 0) -> Row:
        """Decode a cut, through channels, resampling and speed."""
        total = waveform.sample_count(example.signal, rate)
        cut = Cut(row, 0, total) if example.cut is None else example.cut
        main = waveform.execute(example.signal, self.config, rate, cut)
        if self._needs_all_audio and example.text and cut.length - len(main) > _MOST_MISSING * rate:
            raise BadClip(
                f"The audio of {example.name(row)} ends early, so its transcript is false. Open "
                "the corpus with verify=True, which leaves such clips out of training."
            )
        if example.text and self._textless_from:
            limit = round(self._textless_from * rate)
            example = replace(example, text="") if total > cut.length == limit else example
        signals = {"inputs": main}
        for key, twin in example.aligned.items():
            if key == "inputs":
                raise _key_clash(key, "Rename that aligned signal.")
            if abs(total - (other := waveform.sample_count(twin, rate))) > _ALIGNMENT_SLACK:
                raise CollateError(
                    f"In {example.name(row)} the input has {total} samples and {key!r} has "
                    f"{other}, so they aren't aligned. Cut them to one length, or if that field is "
                    "a label, set items.label to it."
                )
            signals[key] = waveform.fit(waveform.execute(twin, self.config, rate, cut), len(main))
        return Row(example, cut, rate, signals)

    def require_finite(self, row: Row, number: int) -> Row:
        """The same row. Raises `BadClip` if it has NaN or infinite samples that are not allowed."""
        for key, samples in row.signals.items():
            if waveform.is_finite(samples):
                continue
            where = (
                f"The {'signal' if key == 'inputs' else repr(key)} of {row.example.name(number)}"
            )
            found = (
                f"{where} has {np.count_nonzero(~np.isfinite(samples)):,} NaN or infinite values"
            )
            remedy = "Replace them, in the data or with a transform, or exclude the clip."
            if np.isnan(samples[-1]).all():
                remedy = "If they pad its end, cut them off, or they count towards its length."
            if not self.config.audio.allow_nan:
                raise BadClip(f"{found}. {remedy} If the model takes them, set audio.allow_nan.")
            self.notices.add("not_finite", f"{found}, which reach the model. {remedy}")
        return row

    def normalised(self, row: Row) -> Row:
        how, main = self.config.audio.normalize, row.signals["inputs"]
        if how == "none":
            return row
        signals = {key: waveform.normalised(each, main, how) for key, each in row.signals.items()}
        return replace(row, signals=signals)

    def padded_length(self, rows: Sequence[Row], ruler: Ruler) -> int:
        """T: what the schedule planned, or else what these cuts need."""
        if (planned := rows[0].cut.padded) is not None:
            return planned
        samples = np.array([row.cut.length for row in rows])
        return int(ruler.padded_batches(samples, np.array([len(rows)]))[0])

    def assemble(self, rows: Sequence[Row]) -> dict[str, Any]:
        """Normalise, take features, and pad or pack."""
        config, ruler = self.config, self._ruler_at(rows[0].rate)
        examples, padded = [row.example for row in rows], self.padded_length(rows, ruler)
        rows = [self.normalised(row) for row in rows]
        values = [_features(row, ruler) for row in rows]
        _check_alike(values, examples)
        lengths = np.array([len(row["inputs"]) for row in values], dtype=np.int64)
        if ruler.packed:
            starts = padding.packed_offsets(lengths, padded, config.padding)
            segments = padding.segments(lengths, starts, padded)
            ends = np.r_[0, np.cumsum(lengths)].astype(np.int32)
            layout = {"mask": segments > 0, "segments": segments, "cu_seqlens": ends}
        else:
            starts = padding.offsets(lengths, padded, config.padding.side)
            layout = {"mask": padding.mask(lengths, starts, padded)}
        batch: dict[str, Any] = {
            key: self._stack([row[key] for row in values], starts, padded, ruler)
            for key in values[0]
        }
        own = {"lengths": lengths, **layout, "offsets": starts}
        placement = Placement(
            ruler.rate,
            ruler.features,
            np.array([waveform.sample_count(each.signal, ruler.rate) for each in examples]),
            np.array([row.cut.start for row in rows]),
            np.array([row.cut.speed for row in rows]),
            lengths,
            starts,
            padded,
            ruler.packed,
        )
        if config.output.waveform:
            own["waveform"] = waveform_beside([row.signals["inputs"] for row in rows], placement)
        own |= self._labels.batch(examples, placement) | self.provenance(rows)
        for key in batch.keys() & {*own, "labels", "label_lengths"}:
            raise _key_clash(key, "Rename that aligned signal.")
        batch |= own
        for key, plain in plain_fields(examples).items():
            if key in batch:
                raise _key_clash(
                    key, "Remove it from items.passthrough, or rename it in transform."
                )
            batch[key] = plain
        return batch

    def _stack(self, rows: list[Samples], starts: Ints, padded: int, ruler: Ruler) -> Samples:
        config = self.config
        fill: float | Samples = config.padding.value
        if config.padding_mode == "silence":
            columns = rows[0].shape[1] if rows[0].ndim == 2 else 1
            fill = ruler.features.silence(ruler.rate, columns // ruler.features.width)
        if ruler.packed:
            return padding.arrange(padding.pack(rows, starts, padded, fill), config.output)
        stacked = padding.pad(rows, starts, padded, config.padding, fill)
        return padding.arrange(stacked, config.output)

    def provenance(self, rows: Sequence[Row]) -> dict[str, np.ndarray]:
        """Where the rows came from and which step they serve, where the config makes that vary."""
        config, fields = self.config, {}
        if config.length.has_windows or config.audio.trim_db:
            fields["start_seconds"] = np.array([row.cut.start / row.rate for row in rows])
        if config.augment.speeds:
            fields["speeds"] = np.array([row.cut.speed for row in rows], np.float32)
        if (step := rows[0].cut.step) is not None:
            fields |= {f"step_{name}": np.array(n, np.int64) for name, n in step._asdict().items()}
        return fields


def without_rows(batch: Any) -> Any:
    """Empty a batch in place. Its keys, types and other axes stay, and so do a step's totals."""
    for fields in (batch, getattr(batch, "details", {})):  # a processor's batch has both
        for key, values in fields.items():
            fields[key] = first_rows(values, 1 if key == "cu_seqlens" else 0)
    return batch


def first_rows(values: Any, count: int) -> Any:
    """Of a batch's array or list. A scalar stays as it is."""
    has_rows = isinstance(values, list) or getattr(values, "ndim", 0) > 0
    return values[:count] if has_rows else values


def _key_clash(key: str, remedy: str) -> CollateError:
    return CollateError(f"The batch already has {key!r}. {remedy}")


def _features(row: Row, ruler: Ruler) -> dict[str, Samples]:
    """The corpus's mean and variance apply to the input, and to other signals of its width."""
    extractor, channels = ruler.features, row.signals["inputs"].shape[1:]
    if not (extractor.framed or extractor.settings.mean):
        return row.signals
    values = {key: extractor.extract(each, ruler.rate) for key, each in row.signals.items()}
    return {
        key: extractor.standardize(each) if row.signals[key].shape[1:] == channels else each
        for key, each in values.items()
    }


def _check_alike(rows: list[dict[str, Samples]], examples: Sequence[Example]) -> None:
    first = rows[0]
    for number, row in enumerate(rows):
        if row.keys() != first.keys():
            raise CollateError(
                f"The signals of {examples[number].name(number)} are {list(row)}, and those of "
                f"{examples[0].name(0)} are {list(first)}. Give every clip the same, or set "
                "items.aligned."
            )
        for key, values in row.items():
            if values.shape[1:] != first[key].shape[1:]:
                raise CollateError(
                    f"Can't stack {examples[number].name(number)}, of shape {list(values.shape)}, "
                    f"with {examples[0].name(0)}, of shape {list(first[key].shape)} (time first). "
                    'Set audio.channels to "mono", or items.axes if time is the other axis.'
                )


def plain_fields(examples: Sequence[Example]) -> dict[str, list[Any]]:
    """What travels beside the tensors, as lists."""
    fields: dict[str, list[Any]] = {
        "ids": [example.id for example in examples],
        "text": [example.text for example in examples],
        "label_names": [e.label if is_names(e.label) else None for e in examples],
    }
    extras = dict.fromkeys(key for example in examples for key in example.extras)
    for key in extras:
        fields[key] = [example.extras.get(key) for example in examples]
    return {
        key: values
        for key, values in fields.items()
        if key in extras or any(value is not None for value in values)
    }
