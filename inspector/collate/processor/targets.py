"""The keys that a processor makes from transcripts."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch

from ..clips.labels import WHISPER_TOKENS
from ..errors import CollateError
from ..labels import label_kind
from ..labels.unknown import FEWEST_UNKNOWN
from ..notices import Notices
from .calls import OwnCall
from .whisper import WhisperPrompt

IGNORED_LABEL = -100  # what the losses in transformers leave out
Tokens = dict[str, list[int]]
"""One clip's ids and masks under the model's keys. The first key holds the transcript itself."""


class Transcript(NamedTuple):
    text: str | list[int]
    """Words, or the ids that the user has already made of them."""
    language: Any = None


class Targets:
    """Calls the tokenizer, if that gives what the processor's own call does, and else that call."""

    def __init__(self, call: OwnCall, audio_keys: Sequence[str], notices: Notices) -> None:
        self._call, self._audio_keys, self._notices = call, audio_keys, notices
        self._tokenizer = tokenizer = call.processor.tokenizer
        self._whisper = WhisperPrompt(tokenizer) if WhisperPrompt.suits(tokenizer) else None
        self.limit = WHISPER_TOKENS if self._whisper else None
        """The most tokens that the model takes, where that is known."""
        self._is_plain, self._adds_special, self._label_fill = True, True, IGNORED_LABEL
        self._tokens = self._unknown = 0
        self.keys = ["labels"]
        self.compare(["Hello, my dear world.", "A"])

    def compare(self, texts: Sequence[str]) -> None:
        """Learn how the processor's own call treats two transcripts."""
        try:
            rows = [self._own_row(text) for text in texts]
        except CollateError:
            if not hasattr(self._tokenizer, "tgt_lang"):
                raise
            return  # a translator's, as SeamlessM4T's, leaves its targets to the tokenizer
        self.keys = list(rows[0])
        own = [next(iter(row.values())) for row in rows]
        tokenized = (self._tokenizer(list(texts), add_special_tokens=add) for add in (True, False))
        with_special, without = (each["input_ids"] == own for each in tokenized)
        self._adds_special = with_special or not without
        self._is_plain &= self.keys == ["labels"] and (with_special or without)
        if {"labels", "decoder_input_ids"} <= {*self.keys}:  # a transducer's loss takes no -100
            is_ignored = (self._own([texts[0], f"{texts[0]} " * 2])["labels"] < 0).any()
            self._label_fill = IGNORED_LABEL if is_ignored else self._tokenizer.pad_token_id

    def ids(self, transcripts: Sequence[Transcript]) -> list[list[int]]:
        texts = [text if isinstance(text, str) else "" for text, _ in transcripts]
        made = self._tokenizer(
            text_target=texts, add_special_tokens=self._adds_special, verbose=False
        )
        rows = [
            ids if isinstance(text, str) else text
            for ids, (text, _) in zip(made["input_ids"], transcripts, strict=True)
        ]
        if self._whisper is None:
            return rows
        return [
            self._whisper(ids, each.language) for ids, each in zip(rows, transcripts, strict=True)
        ]

    def rows(self, transcripts: Sequence[Transcript]) -> list[Tokens]:
        rows = self.ids(transcripts)
        self._watch_unknown(rows)
        return [
            {"labels": ids} if self._is_plain or not isinstance(text, str) else self._own_row(text)
            for ids, (text, _) in zip(rows, transcripts, strict=True)
        ]

    def padded(self, rows: Sequence[Tokens], width: int) -> dict[str, torch.Tensor]:
        """The first key is padded to `width`, and the others by as much."""
        batch, first = {}, next(iter(rows[0].values()))
        for key, values in rows[0].items():
            fill = self._label_fill if key == "labels" else 0
            if key.endswith("input_ids"):
                fill = self._tokenizer.pad_token_id
            size = width + len(values) - len(first)
            filled = [row[key] + [fill] * (size - len(row[key])) for row in rows]
            batch[key] = torch.tensor(filled, dtype=torch.int64)
        return batch

    def _own_row(self, text: str) -> Tokens:
        made = self._own([text])
        keys = sorted(made, key=lambda key: (key != "labels", key != "input_ids"))
        return {key: made[key][0].tolist() for key in keys}

    def _own(self, texts: list[str]) -> dict[str, Any]:
        """What the processor's own call adds when it is given transcripts beside the audio."""
        call = self._call
        clips = [call.noise(call.rate // 2)] * len(texts)
        asks = "output_labels" in inspect.signature(call.processor).parameters
        for name in ("text", "text_target"):
            with suppress(CollateError):
                made = call.padded(
                    clips, **{name: texts}, **({"output_labels": True} if asks else {})
                )
                made = {key: values for key, values in made.items() if key not in self._audio_keys}
                is_tokens = all(getattr(values, "ndim", 0) == 2 for values in made.values())
                if is_tokens and {"labels", "input_ids"} & made.keys():
                    return made
        raise call.refusal(
            "its own call makes no row of tokens from a transcript beside the audio (for audio "
            'alone, set labels.kind to "none")'
        )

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
