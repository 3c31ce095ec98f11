"""NeMo: a `train_ds` block. Its keys are those of NeMo's `LhotseDataLoadingConfig`."""

import json
from typing import Any

import numpy as np

from ...collate import CollateConfig
from ...corpus import Corpus
from ...corpus.manifests.columns import CHANNEL_COLUMN
from ..result import Export
from .buckets import Buckets, boundary, fit_buckets
from .translation import Translation

_HEAD = """\
# Exported by padwise. Merge this into your model's config; the nulls undo its defaults.
# Edges and limits lie half a sample off round numbers, so that a clip exactly on one lands where
# padwise puts it. Here max_duration drops clips, and truncate_duration crops them.
# model.sample_rate, which the preprocessor uses, must equal the sample_rate below.
# Run NeMo from the folder of this file, or make any manifest_filepath below absolute.
#
# NeMo's Lhotse loader has no length, so the learning-rate scheduler needs max_steps. An epoch has
# {steps} batches on one device. With several, divide the two counts of batches by their number.
# Keep max_steps at max_epochs × limit_train_batches / accumulate_grad_batches.
trainer:
  use_distributed_sampler: false
  limit_train_batches: {steps}
  val_check_interval: {steps}
  max_epochs: {epochs}
  max_steps: {total}
model:
  train_ds:
"""

_EPOCHS = 100  # Only a start for the user to change: no config says how long to train.
_OFFSET_TYPES = {"keep_start": "start", "keep_end": "end", "random_crop": "random"}


def build(corpus: Corpus, config: CollateConfig) -> Export:
    translation = Translation(corpus, config, "NeMo", has_windows=True, manifests="nemo")
    translation.needs_audio()
    translation.needs_rate(resamples=True)
    if translation.pads_short:
        translation.take("length.min_seconds", "length.too_short=pad")
        translation.caveat(
            "length.too_short",
            "NeMo adds the silence to each short clip and counts it in the clip's length, so the "
            "model can't mask it. The predicted padding includes that silence, and a figure "
            "worked out from NeMo's lengths will be lower.",
        )
    buckets = fit_buckets(translation)
    settings: dict[str, Any] = {"use_lhotse": True, "sample_rate": max(round(translation.rate), 1)}
    if translation.manifests:
        settings["manifest_filepath"] = ",".join(translation.manifests)
    if config.audio.channels == "first":
        translation.take("audio.channels=first")
        settings["channel_selector"] = 0
    if translation.manifests and "at_channels" in corpus.clips and corpus.has("at_channels"):
        settings["channel_selector"] = CHANNEL_COLUMN  # The key that holds each clip's own.
    if config.batching.seed:
        translation.caveat(
            "batching.seed",
            "NeMo orders batches by shard_seed, which is left alone: on tarred data a fixed one "
            "gives every worker the same batches.",
        )
    settings |= _lengths(translation, buckets) | _batching(buckets)
    settings |= {"shuffle": True, "drop_last": config.batching.drop_last}
    steps = buckets.average.steps
    text = _HEAD.format(steps=steps, epochs=_EPOCHS, total=steps * _EPOCHS)
    text += "".join(f"    {key}: {_yaml(value)}\n" for key, value in settings.items())
    return translation.export("padwise_nemo.yaml", text, buckets.average.padding)


def _lengths(translation: Translation, buckets: Buckets) -> dict[str, Any]:
    schedule, too_long = buckets.schedule, translation.config.length.too_long
    ruler = schedule.ruler
    settings: dict[str, Any] = {"min_duration": None, "max_duration": None}
    if translation.pads_short:
        settings["pad_min_duration"] = ruler.min_samples / ruler.rate
    elif ruler.min_samples:
        settings["min_duration"] = boundary(schedule, ruler.min_samples - 1)
    if ruler.max_samples and translation.drops_long:
        settings["max_duration"] = boundary(schedule, ruler.max_samples)
    elif ruler.max_samples and translation.config.length.has_windows:
        settings["cut_into_windows_duration"] = ruler.max_samples / ruler.rate
        settings["cut_into_windows_hop"] = (ruler.max_samples - ruler.overlap) / ruler.rate
    elif ruler.max_samples:
        settings["truncate_duration"] = ruler.max_samples / ruler.rate
        settings["truncate_offset_type"] = _OFFSET_TYPES.get(too_long, "start")
        if too_long not in _OFFSET_TYPES:
            translation.caveat(
                "length.too_long", f'NeMo has no "{too_long}", so it keeps the start of a clip.'
            )
    return settings


def _batching(buckets: Buckets) -> dict[str, Any]:
    """Under a budget, a size for each bucket: a batch can overshoot `batch_duration`."""
    edges, fixed = buckets.seconds(), buckets.budget is not None
    settings: dict[str, Any] = {
        "batch_size": None if fixed else buckets.rows[0],
        "batch_duration": None,
        "quadratic_duration": None,
        "use_bucketing": fixed or len(edges) > 1,
        "bucket_duration_bins": (edges if fixed else edges[:-1]) or None,
        "bucket_batch_size": buckets.rows if fixed else None,
    }
    return settings | ({"num_buckets": len(edges)} if settings["use_bucketing"] else {})


def _yaml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, float):  # YAML reads 1e-05 as text
        return np.format_float_positional(value, trim="0")
    if isinstance(value, str) and not value.isalpha():
        return json.dumps(value, ensure_ascii=False)
    return "null" if value is None else str(value).lower()
