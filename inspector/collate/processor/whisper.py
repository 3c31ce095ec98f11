"""What Whisper's model asks of its labels, and its processor doesn't see to."""

import copy
import re
from typing import Any

from ..errors import CollateError

_ENGLISH_ONLY_END = 50256  # GPT-2's end token, which only the ".en" checkpoints keep


class WhisperPrompt:
    """Puts a clip's own language into its tokens, and takes off the start that the model adds."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._usual: list[int] = tokenizer("").input_ids[:-1]
        self._is_multilingual = tokenizer.eos_token_id != _ENGLISH_ONLY_END
        self._prefixes: dict[Any, list[int]] = {}

    @staticmethod
    def suits(tokenizer: Any) -> bool:
        return hasattr(tokenizer, "predict_timestamps")

    def __call__(self, ids: list[int], language: Any) -> list[int]:
        usual = self._usual
        if language and self._is_multilingual and ids[: len(usual)] == usual:
            ids = self._prefix(language) + ids[len(usual) :]
        return ids[1:] if ids[:1] == usual[:1] else ids

    def _prefix(self, language: Any) -> list[int]:
        if language not in self._prefixes:
            twin = copy.copy(self._tokenizer)
            twin.language = re.split("[-_]", str(language).strip())[0]
            twin.task = twin.task or "transcribe"
            try:
                prefix = twin.prefix_tokens
            except ValueError:
                prefix = None
            # An older checkpoint lacks the newest language, whose id there is a task's.
            if prefix is None or twin.convert_ids_to_tokens(prefix[1]) == "<|translate|>":
                raise CollateError(
                    f"The clips' `language` column has {language!r}, which this Whisper doesn't "
                    'know. Give names or codes, such as "german" or "de". For a new language give '
                    "the nearest, or leave the cell empty for the processor's own."
                )
            self._prefixes[language] = prefix
        return self._prefixes[language]
