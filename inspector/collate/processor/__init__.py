"""Batches made by a Hugging Face processor, ready for `model(**batch)`.

Nothing here lists models. How a processor pads, cuts and tokenizes is learnt from its own call.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from math import lcm
from typing import Any

import numpy as np
import torch

from ..arrays import Samples, as_array
from ..batch import Row
from ..batching.schedule import Schedule
from ..clips import Clips
from ..clips.labels import ArrayLabel, ignores_text
from ..config import CollateConfig, check_config
from ..cuts import Cut
from ..errors import CollateError
from ..items.axes import MOST_CHANNELS, USUAL_WIDTHS
from ..items.example import Example
from ..items.values import is_array
from ..labels import LabelEncoder, is_names, label_kind
from ..notices import Notices
from ..ruler import Ruler
from .batch import ModelBatch
from .calls import OwnCall
from .inputs import Inputs
from .targets import IGNORED_LABEL, Targets, Transcript

_REPLACED = ("features.kind", "features.mean", "padding.side", "padding.mode", "padding.value")
_TEXTS_AT_ONCE = 10_000


class ProcessorAdapter:
    """Takes the place of the config's features, tokens and padding.

    Args:
        processor: A processor, or only a feature extractor, which leaves labels to the config.

    Raises:
        CollateError: The processor can't make these batches, or not as the config asks.
    """

    def __init__(self, processor: Any, config: CollateConfig) -> None:
        check_config(config)
        self._call = call = OwnCall(processor)
        self._notices, self._kind = Notices(), label_kind(config.labels.kind)
        self.inputs, self._targets = Inputs(call), None
        if self._kind.takes_text and getattr(processor, "tokenizer", None) is not None:
            self._targets = Targets(call, self.inputs.keys, self._notices)
        self._check_names()
        self.config = self._fit_config(config)
        """The config to plan and cut with: the user's, with what the processor settles."""
        self._ruler = Ruler(self.config, call.rate)
        self._width = config.labels.width or 0
        has_few_shapes = config.batching.drop_last and config.padding.to != "longest"
        self._fixes_width = bool(self._width or has_few_shapes)
        labels = self.config.labels.model_copy(update={"pad_value": IGNORED_LABEL})
        self._labels = LabelEncoder(labels, self._notices)
        self._notices.warn()

    def with_tokens(self, clips: Clips) -> Clips:
        """The table with each clip's count of the processor's tokens, if the plan needs that."""
        width = int(clips.channels.max())
        if width in USUAL_WIDTHS or (clips.is_series and width > MOST_CHANNELS):
            raise CollateError(
                f"The clips are ready-made features, {width} wide, and a processor takes audio. "
                "Give the audio itself, or leave out processor= and name the model's keys in "
                "batch_transform."
            )
        targets, config = self._targets, self.config
        is_needed = self._fixes_width or config.batching.parts > 1 or len(clips.origins) > 1
        if not targets or not (targets.limit or is_needed):
            return clips
        texts = clips.column("" if ignores_text(config) else "text")
        cells = zip(clips.column("label"), texts, clips.column("language"), strict=True)
        counts = []
        while some := list(islice(cells, _TEXTS_AT_ONCE)):
            found = [self._transcript(*each) for each in some]
            rows = targets.ids([each or Transcript("") for each in found])
            counts += [
                len(ids) if each else label.length if isinstance(label, ArrayLabel) else 0
                for ids, each, (label, *_) in zip(rows, found, some, strict=True)
            ]
        return replace(clips, tokens=np.array(counts), max_tokens=targets.limit)

    def rehearse(self, schedule: Schedule, read: Callable[[Cut], Row | None]) -> None:
        """Hold our batch of the longest and the shortest clip against the processor's own."""
        kept, lengths = schedule.kept, schedule.lengths[schedule.kept]
        self.inputs.check(schedule.longest_seconds())
        if self._fixes_width and (tokens := schedule.clips.tokens) is not None:
            self._width = max(self._width, int(tokens[kept].max()))
        cuts = schedule.cuts(0, np.unique(kept[[lengths.argmax(), lengths.argmin()]]))
        rows = [*filter(None, map(read, cuts[np.argsort(-cuts.length)[[0, -1]]].to_list()))]
        if not rows:
            return
        clips = [_mono(row) for row in rows]
        try:
            self.inputs(clips[-1:], 0)
        except CollateError as error:
            name = schedule.clips.name(rows[-1].cut.clip)
            raise CollateError(
                f"{self._call.name} fails on {name}, of {len(clips[-1]):,} samples "
                f"({error.__cause__}). Exclude it, or drop such clips with length.min_seconds."
            ) from error
        self.inputs.compare(clips)
        found = (self._transcript_of(row.example) for row in rows)
        texts = [each.text for each in found if each and each.text and isinstance(each.text, str)]
        if self._targets and texts:
            self._targets.compare(texts)

    def __call__(self, rows: Sequence[Row], padded: int, train: bool) -> ModelBatch:
        """The model's keys, as tensors, for rows that the plan pads to `padded` positions."""
        clips, examples = [_mono(row) for row in rows], [row.example for row in rows]
        longest = max(map(len, clips))
        self.inputs.check(longest / self._call.rate)
        lengths = self._ruler.positions([len(clip) for clip in clips])
        if padded > lengths.max() or self.config.padding.to != "longest":
            positions: Callable[[int], Any] = self._ruler.positions
            longest = bisect_right(range(1 << 40), padded, key=positions) - 1
        batch = ModelBatch(self.inputs(clips, longest), {"lengths": torch.from_numpy(lengths)})
        if any(map(self._transcript_of, examples)):
            self._add_tokens(batch, examples, train)
        else:
            self._add_labels(batch, examples)
        for key in examples[0].aligned:
            self._notices.add(
                "fields",
                f"A processor's batch holds only the model's keys, so it leaves out {key!r}. Set "
                "items.aligned to [] to say so.",
            )
        self._notices.warn()
        return batch

    def _check_names(self) -> None:
        """Those of the tokenizer and the extractor come from their own calls, or are optional."""
        call, processor = self._call, self._call.processor
        parts = call.extractor, getattr(processor, "tokenizer", None)
        known = {name for part in parts for name in getattr(part, "model_input_names", ())}
        known |= {*(self._targets.keys if self._targets else ("decoder_input_ids",)), "labels"}
        names = getattr(processor, "model_input_names", ())
        if absent := [name for name in names if name not in {*known, *self.inputs.keys}]:
            raise call.refusal(f"its model also takes {', '.join(absent)}")

    def _fit_config(self, config: CollateConfig) -> CollateConfig:
        rate = self._call.rate
        if config.audio.sample_rate not in (None, rate):
            raise CollateError(
                f"audio.sample_rate is {config.audio.sample_rate}, and the processor takes "
                f"{rate} Hz. Set it to {rate}."
            )
        if config.padding.to == "packed" or config.labels.per_frame:
            key = "labels.per_frame" if config.labels.per_frame else 'padding.to "packed"'
            raise CollateError(f"A processor makes its own rows, so it can't give {key}. Unset it.")
        ours, usual = config.model_copy(update={"exclude": ()}).flat(), CollateConfig().flat()
        keys = [key for key in ours if key in _REPLACED or key.startswith("output.")]
        if unused := [key for key in keys if ours[key] not in (usual[key], "constant")]:
            self._notices.add(
                "unused",
                f"The processor makes its own features and padding, so the config's "
                f"{', '.join(unused)} will not be used. Unset them to say so.",
            )
        if self._kind.is_tokens and self._targets is None and self.inputs.window:
            self._notices.add(
                "own ids",
                f"{self._call.name} has no tokenizer, so the labels are the ids of the config's "
                "vocabulary. They suit a head of your own. For a pretrained decoder, such as "
                "Whisper's, give the whole processor.",
            )
        changes: dict[str, Any] = {"audio.sample_rate": rate, "padding.mode": "auto"}
        if self._targets and not (config.ctc.drop and self._kind.is_words):
            changes["labels"] = {}
        if config.batching.batch_seconds is not None:
            changes |= self._budget_changes(config, config.batching.batch_seconds)
        return config.updated(changes)

    def rounding(self, config: CollateConfig) -> dict[str, Any]:
        """The changes that make a budget count the processor's own padding."""
        multiple, window = self.inputs.multiple, self.inputs.window
        if multiple == 1 or (
            config.padding.to == "max_length"
            and config.length.max_seconds == multiple / self._call.rate
        ):
            return {}
        multiple = window or lcm(multiple, config.padding.multiple_of)
        return {"features": {}, "padding.multiple_of": multiple}

    def _budget_changes(self, config: CollateConfig, budget: float) -> dict[str, Any]:
        seconds, name = self.inputs.multiple / self._call.rate, self._call.name
        cause = f"{name} pads every clip to {'' if self.inputs.window else 'a multiple of '}"
        cause += f"{seconds:g} s"
        remedy = "Unset batching.batch_seconds, and set batching.batch_size."
        if self.inputs.lengthens:
            raise CollateError(f"{name} lengthens every clip, so no budget can hold. {remedy}")
        if budget < seconds:
            raise CollateError(f"{cause}, over batching.batch_seconds ({budget:g} s). {remedy}")
        if changes := self.rounding(config):
            self._notices.add(
                "budget",
                f"{cause}, which counts towards batching.batch_seconds, so an epoch can have more "
                f"steps than a plan made without processor= shows. {remedy}",
            )
        return changes

    def _transcript(self, label: Any, text: str | None, language: Any) -> Transcript | None:
        """The text, unless the config says that the label is that, or there are only ids."""
        if self._targets is None:
            return None
        chosen = self.config.items.label is not None or (self._kind.is_tokens and not text)
        if chosen and isinstance(label, str):
            return Transcript(label, language)
        if text is None and is_array(label) and not isinstance(label, ArrayLabel):
            ids = as_array(() if is_names(label) else label)
            if ids.ndim == 1 and ids.dtype.kind in "iu":
                return Transcript(ids.tolist(), language)
        return None if text is None else Transcript(text, language)

    def _transcript_of(self, example: Example) -> Transcript | None:
        language = example.extras.get("language", example.context.get("language"))
        return self._transcript(example.label, example.text, language)

    def _add_labels(self, batch: ModelBatch, examples: Sequence[Example]) -> None:
        if made := self._labels.batch(examples):
            batch["labels"] = torch.from_numpy(made["labels"])
            batch.details["label_lengths"] = torch.from_numpy(made["label_lengths"])
        elif self._kind.enabled and any(e.text or e.label is not None for e in examples):
            self._notices.add(
                "no labels",
                "The batch has no labels, since nothing turns the clips' names or text into "
                'ids. For classes, set labels.kind to "class" with a labels.vocabulary. For '
                'text, give a processor with a tokenizer. For none, set labels.kind to "none".',
            )

    def _add_tokens(self, batch: ModelBatch, examples: Sequence[Example], train: bool) -> None:
        assert self._targets is not None
        transcripts = [self._transcript_of(each) or Transcript("") for each in examples]
        rows, limit = self._targets.rows(transcripts), self._targets.limit
        for number, (example, row) in enumerate(zip(examples, rows, strict=True)):
            if not transcripts[number].text:
                self._notices.add(
                    "no text",
                    f"There is no transcript for {example.name(number)}, so the model learns that "
                    "nothing is said in it. Exclude such clips, unless that is so.",
                )
            if limit and len(row["labels"]) > limit:  # the plan has seen to all but a transform's
                cause = f"After transform, {example.name(number)} has over {limit} tokens"
                if not train:
                    raise CollateError(f"{cause}, so the model can't score it. Exclude it.")
                self._notices.add(
                    cause, f"{cause}. The model learns the first {limit}, and no end."
                )
                del row["labels"][limit:]
        counts = [len(next(iter(row.values()))) for row in rows]
        width = self._width or max(counts)
        while width < max(counts):
            width *= 2
            self._notices.add(
                "width",
                f"A transcript has {max(counts)} tokens, more than could be foreseen, so its "
                "batch has a shape of its own. Raise labels.width.",
            )
        batch |= self._targets.padded(rows, min(width, limit or width))
        batch.details["label_lengths"] = torch.tensor(counts)


def _mono(row: Row) -> Samples:
    samples = row.signals["inputs"]
    if samples.ndim == 2 and samples.shape[1] > 1:
        raise CollateError(
            f"The processor takes one channel, and a clip has {samples.shape[1]}. Set "
            'audio.channels to "mono" or "first".'
        )
    return samples.ravel()
