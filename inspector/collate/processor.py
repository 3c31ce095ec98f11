"""Batches made by a Hugging Face processor, ready for `model(**batch)`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .arrays import Samples
from .config import CollateConfig, check_config
from .errors import CollateError
from .features import extractor_for
from .items.example import Example
from .labels import LabelEncoder, label_kind
from .labels.unknown import FEWEST_UNKNOWN
from .notices import Notices

IGNORED_LABEL = -100  # what every loss in transformers leaves out
_WHISPER_START = "<|startoftranscript|>"
_REPLACED = ("features.kind", "features.mean", "padding.side", "padding.mode", "padding.value")


class ProcessorAdapter:
    """Takes the place of the config's features, tokens and padding.

    Each clip is given to the feature extractor alone and padded afterwards. Given a whole batch,
    wav2vec 2.0's would count the padding when it normalises, so batch-mates would matter.

    Args:
        processor: A processor, or only a feature extractor, which leaves labels to the config.

    Raises:
        CollateError: The config asks for what the processor can't give.
    """

    def __init__(self, processor: Any, config: CollateConfig) -> None:
        check_config(config)
        self._extractor = getattr(processor, "feature_extractor", processor)
        if not (callable(self._extractor) and hasattr(self._extractor, "sampling_rate")):
            raise CollateError(
                f"processor= is a {type(processor).__name__}, with no feature extractor for audio. "
                "Give what AutoProcessor.from_pretrained(name) or AutoFeatureExtractor returns."
            )
        self._rate: int = self._extractor.sampling_rate
        self._window = _fixed_window(self._extractor)
        kind = label_kind(config.labels.kind)
        wants_text = kind.takes_text
        self._tokenizer: Any = getattr(processor, "tokenizer", None) if wants_text else None
        self._label_is_text = kind.is_tokens
        self._notices = Notices()
        self._tokens = self._unknown = 0
        self.config = self._fitted(config)
        """The config to plan and cut with: the user's, with what the processor settles."""
        labels = self.config.labels.model_copy(update={"pad_value": IGNORED_LABEL})
        self._labels = LabelEncoder(labels, self._notices)
        self._notices.warn()

    def check(self, longest_seconds: float) -> None:
        """Refuse a clip that the processor would cut short without a word."""
        if self._window and round(longest_seconds * self._rate) > self._window:
            limit = self._window / self._rate
            raise CollateError(
                f"A clip is {longest_seconds:g} s long, and the processor keeps only the first "
                f"{limit:g} s. Set length.max_seconds to {limit:g}, with length.too_long "
                '"drop" if the clips have transcripts, and length.evaluation "same".'
            )

    def __call__(
        self, samples: Sequence[Samples], examples: Sequence[Example], padded: int
    ) -> dict[str, Any]:
        """The model's keys, as tensors, for clips that the plan pads to `padded` positions."""
        import torch

        longest = max(map(len, samples))
        self.check(longest / self._rate)
        self._watch_fields(examples)
        rows = [self._extract(clip) for clip in samples]
        widths = {key: max(len(row[key]) for row in rows) for key in rows[0]}
        if padded > longest and not (self._window or extractor_for(self.config.features).framed):
            filler = self._extract(np.zeros(padded, np.float32))
            widths = {key: len(values) for key, values in filler.items()}
        batch = {
            key: self._pad(key, [row[key] for row in rows], width) for key, width in widths.items()
        }
        if (labels := self._encode(examples)) is not None:
            batch["labels"] = labels
        self._notices.warn()
        return {key: torch.from_numpy(values) for key, values in batch.items()}

    def _fitted(self, config: CollateConfig) -> CollateConfig:
        if config.audio.sample_rate not in (None, self._rate):
            raise CollateError(
                f"audio.sample_rate is {config.audio.sample_rate}, and the processor takes "
                f"{self._rate} Hz. Set it to {self._rate}."
            )
        if config.padding.to == "packed" or config.labels.per_frame:
            key = "labels.per_frame" if config.labels.per_frame else 'padding.to "packed"'
            raise CollateError(f"A processor makes its own rows, so it can't give {key}. Unset it.")
        ours, usual = config.model_copy(update={"exclude": ()}).flat(), CollateConfig().flat()
        ours["padding.mode"] = (
            "auto" if ours["padding.mode"] == "constant" else ours["padding.mode"]
        )
        keys = [key for key in ours if key in _REPLACED or key.startswith("output.")]
        if unused := [key for key in keys if ours[key] != usual[key]]:
            self._notices.add(
                "unused",
                f"The processor makes its own features and padding, so the config's "
                f"{', '.join(unused)} will not be used. Unset them to say so.",
            )
        changes: dict[str, Any] = {"audio.sample_rate": self._rate, "padding.mode": "auto"}
        if self._tokenizer is not None and not config.ctc.drop:
            changes["labels"] = {}
        return config.updated(changes | self._budget_changes(config))

    def _budget_changes(self, config: CollateConfig) -> dict[str, Any]:
        """Make the budget count the whole window to which the processor pads every clip."""
        budget = config.batching.batch_seconds
        if not self._window or budget is None:
            return {}
        window = self._window / self._rate
        if config.padding.to == "max_length" and config.length.max_seconds == window:
            return {}
        cause = f"The processor pads every clip to {window:g} s"
        remedy = "Unset batching.batch_seconds, and set batching.batch_size."
        if budget < window:
            raise CollateError(f"{cause}, over batching.batch_seconds ({budget:g} s). {remedy}")
        self._notices.add(
            "budget",
            f"{cause}, so batching.batch_seconds ({budget:g} s) holds {budget // window:.0f}, "
            f"and an epoch has more steps than its plan shows. {remedy}",
        )
        return {"features": {}, "padding": {"multiple_of": self._window}}

    def _extract(self, samples: Samples) -> dict[str, np.ndarray]:
        if samples.ndim == 2 and samples.shape[1] > 1:
            raise CollateError(
                f"The processor takes one channel, and a clip has {samples.shape[1]}. Set "
                'audio.channels to "mono" or "first".'
            )
        made = self._extractor(samples.ravel(), sampling_rate=self._rate, return_tensors="np")
        return {key: np.asarray(values[0]) for key, values in made.items()}

    def _pad(self, key: str, rows: list[np.ndarray], width: int) -> np.ndarray:
        fill = 0 if "mask" in key else self._extractor.padding_value
        return _stacked(rows, width, fill, left=self._extractor.padding_side == "left")

    def _transcript(self, example: Example) -> str | None:
        """What the tokenizer is given: the text, unless the config says that the label is that."""
        if self._tokenizer is None:
            return None
        chosen = self.config.items.label is not None or (self._label_is_text and not example.text)
        return example.label if chosen and isinstance(example.label, str) else example.text

    def _watch_fields(self, examples: Sequence[Example]) -> None:
        if others := [*examples[0].aligned, *examples[0].extras]:
            self._notices.add(
                "fields",
                f"A processor's batch holds only the model's keys, so it leaves out {others[0]!r}. "
                "Set items.aligned and items.passthrough to [] to say so.",
            )

    def _encode(self, examples: Sequence[Example]) -> np.ndarray | None:
        texts = [self._transcript(example) for example in examples]
        if all(text is None for text in texts):
            labels = self._labels.batch(examples).get("labels")
            given = any(e.text is not None or e.label is not None for e in examples)
            if labels is None and given and self._labels.kind.enabled:
                self._notices.add(
                    "no labels",
                    "The batch has no labels, since nothing turns the clips' names or text into "
                    'ids. For classes, set labels.kind to "class" with a labels.vocabulary. For '
                    'text, give a processor with a tokenizer. For none, set labels.kind to "none".',
                )
            return labels
        if not all(texts):
            row = next(row for row, text in enumerate(texts) if not text)
            self._notices.add(
                "no text",
                f"There is no transcript for {examples[row].name(row)}, so the model learns that "
                "nothing is said in it. Exclude such clips, unless that is so.",
            )
        rows = self._tokenizer([text or "" for text in texts])["input_ids"]
        self._watch_unknown(rows)
        # Whisper's model puts its start token before the labels, so they must not begin with it.
        if rows[0] and self._tokenizer.convert_ids_to_tokens(rows[0][0]) == _WHISPER_START:
            rows = [ids[1:] for ids in rows]
        ids = [np.array(row, np.int64) for row in rows]
        return _stacked(ids, max(map(len, ids)), IGNORED_LABEL)

    def _watch_unknown(self, rows: list[list[int]]) -> None:
        tokenizer = self._tokenizer
        unknown = tokenizer.unk_token_id
        if unknown == tokenizer.eos_token_id:  # a tokenizer of bytes, which knows every text
            return
        self._tokens += sum(map(len, rows))
        self._unknown += sum(row.count(unknown) for row in rows)
        limit = label_kind("characters").unknown_limit * self._tokens
        if self._unknown >= FEWEST_UNKNOWN and self._unknown > limit:
            self._notices.add(
                "unknown",
                f"{self._unknown / self._tokens:.0%} of the transcripts' tokens are unknown to the "
                f"processor, and become {tokenizer.unk_token!r}. Its vocabulary may have one "
                "case only, and no punctuation. Rewrite the text to suit it, with transform=.",
            )


def _fixed_window(extractor: Any) -> int | None:
    """The samples to which an extractor cuts or pads every clip, if it does."""
    if type(extractor).__name__ == "ASTFeatureExtractor":  # frames of 25 ms, every 10 ms
        return round((extractor.max_length * 0.01 + 0.015) * extractor.sampling_rate)
    whisper, clap = (getattr(extractor, name, None) for name in ("n_samples", "nb_max_samples"))
    return whisper or clap


def _stacked(rows: list[np.ndarray], width: int, fill: float, *, left: bool = False) -> np.ndarray:
    batch = np.full((len(rows), width, *rows[0].shape[1:]), fill, rows[0].dtype)
    for out, row in zip(batch, rows, strict=True):
        start = width - len(row) if left else 0
        out[start : start + len(row)] = row
    return batch
