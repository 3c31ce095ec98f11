"""A processor's own call, which is the measure of what its model expects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Samples
from ..errors import CollateError


class OwnCall:
    """Calls a processor, or a bare feature extractor, on a list of clips.

    Raises:
        CollateError: It takes no audio or needs a prompt, or the call fails.
    """

    def __init__(self, processor: Any) -> None:
        self.processor, self.name = processor, type(processor).__name__
        self.extractor = getattr(processor, "feature_extractor", processor)
        if not (callable(self.extractor) and getattr(self.extractor, "sampling_rate", None)):
            raise CollateError(
                f"processor= is a {self.name}, with no feature extractor for audio. "
                "Give what AutoProcessor.from_pretrained(name) or AutoFeatureExtractor returns."
            )
        self.rate: int = self.extractor.sampling_rate
        if getattr(processor, "audio_token", None):
            raise self.refusal("its model needs a prompt around the audio")
        self._options: dict[str, Any] = {"sampling_rate": self.rate, "return_tensors": "pt"}
        # wav2vec 2.0's processor lets its tokenizer's setting overrule its extractor's.
        wants_mask = getattr(self.extractor, "return_attention_mask", False)
        if wants_mask and processor is not self.extractor:
            keys = self([self.noise(self.rate)])
            if not any("mask" in key for key in keys):
                self._options["return_attention_mask"] = True

    def __call__(self, clips: Sequence[Samples], **options: Any) -> dict[str, Any]:
        options |= self._options
        try:
            if self.processor is self.extractor:
                return dict(self.extractor(list(clips), **options))
            return dict(self.processor(audio=list(clips), **options))
        except MemoryError:
            raise
        except Exception as error:  # whatever another library raises
            cause = str(error).strip().partition("\n")[0][:200]
            raise self.refusal(f"its own call fails ({type(error).__name__}: {cause})") from error

    def padded(self, clips: Sequence[Samples], **options: Any) -> dict[str, Any]:
        """Padding is asked for only if it must be: `padding=True` undoes Whisper's 30 s."""
        try:
            return self(clips, **options)
        except CollateError:
            return self(clips, padding=True, **options)

    def noise(self, samples: int) -> Samples:
        return np.random.default_rng(0).normal(0, 0.1, samples).astype(np.float32)

    def refusal(self, cause: str) -> CollateError:
        return CollateError(
            f"padwise can't make batches with the processor {self.name}: {cause}. Leave out "
            f"processor=, set audio.sample_rate to {self.rate}, and call it in batch_transform, "
            'on each row of batch["inputs"] up to its length, and on batch["text"].'
        )
