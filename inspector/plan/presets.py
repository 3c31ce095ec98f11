"""Settings that well-known models expect."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..collate import CollateConfig, CollateError
from ..collate.labels import label_kind


@dataclass(frozen=True)
class Preset:
    title: str
    about: str
    source: str
    changes: Mapping[str, Any]
    """The keys that it sets. Use `apply_preset`, which also clears what they make stale."""
    free: tuple[str, ...] = ()
    """Those of the keys that may change afterwards without leaving the preset."""


_ZERO_PADDED_WAVEFORMS = {
    "audio.sample_rate": 16000,
    "audio.channels": "mono",
    "audio.normalize": "none",
    "features.kind": "waveform",
    "padding.side": "right",
    "padding.mode": "auto",
    "padding.value": 0.0,
    "padding.multiple_of": 1,
    "output.layout": "time_first",
    "output.channel_axis": "none",
}

PRESETS = {
    "whisper": Preset(
        "Whisper",
        "16 kHz mono waveforms of exactly 480,000 samples (30 s), to hand to Whisper's own feature "
        "extractor. Longer clips are dropped, since cropping would falsify their transcripts. "
        "Every row is 30 s, so batches are random and count clips.",
        "transformers' WhisperFeatureExtractor",
        _ZERO_PADDED_WAVEFORMS
        | {
            "length.min_seconds": None,
            "length.max_seconds": 30.0,
            "length.too_long": "drop",
            "padding.to": "max_length",
            "ctc.drop": False,
        },
    ),
    "wav2vec2": Preset(
        "wav2vec 2.0",
        "16 kHz mono waveforms, each with mean 0 and variance 1, zero-padded on the right. Every "
        "batch is padded to at least 0.205 s, the 10 frames of the model's time mask. Transcripts "
        "that CTC can't spell at its stride of 320 are dropped. The maximum length stays yours.",
        "transformers' Wav2Vec2FeatureExtractor and Wav2Vec2Config",
        _ZERO_PADDED_WAVEFORMS
        | {
            "audio.normalize": "standard",
            "length.min_seconds": (400 + 9 * 320) / 16000,
            "length.too_short": "pad",
            "padding.to": "longest",
            "ctc.subsampling": 320,
            "ctc.receptive_field": 400,
        },
        free=("padding.to", "padding.multiple_of"),
    ),
    "keywords": Preset(
        "Keyword spotting",
        "16 kHz mono waveforms of exactly 16,000 samples (1 s): the start of a longer clip, and "
        "zeros after a shorter one. Batches are random and count clips.",
        "TensorFlow's speech_commands example, which calls decode_wav with desired_samples",
        _ZERO_PADDED_WAVEFORMS
        | {
            "length.min_seconds": None,
            "length.max_seconds": 1.0,
            "length.too_long": "auto",
            "padding.to": "max_length",
            "ctc.drop": False,
        },
    ),
}


def apply_preset(config: CollateConfig, name: str) -> CollateConfig:
    """The config under a preset, with nothing left over from an earlier preset or Recommend.

    Labels, exclusions, trimming, speeds and the seed stay. A fixed shape owns the length limits and
    the way of batching, so these are reset both on entering and on leaving one.

    >>> short = apply_preset(CollateConfig(), "keywords")
    >>> short.length.max_seconds, apply_preset(short, "wav2vec2").length.max_seconds
    (1.0, None)

    Raises:
        CollateError: There is no preset of that name.
    """
    if name not in PRESETS:
        raise CollateError(f"There is no preset {name!r}. Choose one of: {', '.join(PRESETS)}.")
    changes, batching = PRESETS[name].changes, config.batching
    cleared: dict[str, Any] = {"features": {}, "padding": {}, "output": {}}
    is_for_ctc = "ctc.subsampling" in changes and label_kind(config.labels.kind).takes_text
    cleared["ctc"] = {"drop": is_for_ctc}
    if "max_length" in (config.padding.to, changes["padding.to"]):
        cleared["length"] = {}
        cleared["batching"] = {"seed": batching.seed}
        if batching.batch_seconds is None:
            cleared["batching"] |= {
                "batch_size": batching.batch_size,
                "drop_last": batching.drop_last,
            }
    elif config.padding.to == "bucket":  # it suits any model that takes more than one length
        changes = {**changes, "padding.to": "bucket"}
    return config.updated(cleared | dict(changes))


def preset_of(config: CollateConfig) -> str | None:
    """The name of the preset whose settings the config has, if any.

    >>> preset_of(apply_preset(CollateConfig(), "whisper")), preset_of(CollateConfig())
    ('whisper', None)
    """
    values = config.model_copy(update={"exclude": ()}).flat()
    # The presets leave these at `auto`, and older files spell out what that comes to.
    for key, plain in (("padding.mode", "constant"), ("length.too_long", "keep_start")):
        values[key] = "auto" if values[key] == plain else values[key]
    for name, preset in PRESETS.items():
        fixed = (key for key in preset.changes if key not in preset.free)
        if all(values[key] == preset.changes[key] for key in fixed):
            return name
    return None
