"""transformers: a collator around a feature extractor's `pad`, and the Trainer's arguments."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from ...collate import CollateConfig
from ...collate.arrays import Ints
from ...collate.features import extractor_for
from ...corpus import Corpus
from ..result import Export
from ..simulation import simulate
from .buckets import carried_schedule, rows_for, say_nearest
from .cropping import crop_source, limits_source
from .translation import Translation

_MOST_SEED = 2**32  # the Trainer seeds NumPy with it
_BATCHES_IN_A_POOL = 50  # as in the Trainer's get_length_grouped_indices


def build(corpus: Corpus, config: CollateConfig) -> Export:
    translation = Translation(corpus, config, "transformers")
    batching = config.batching
    translation.needs_rate(resamples=False)
    is_whisper = _is_for_whisper(translation)
    translation.take("padding.value", "padding.to=max_length")
    seed = batching.seed % _MOST_SEED
    width = translation.plan.channels or 1
    for key, possible in {
        "batching.seed": seed == batching.seed,
        "labels.pad_value": not is_whisper,
        "padding.side=left": not is_whisper,
        "padding.multiple_of": not (
            is_whisper or extractor_for(config.features).framed
        ),  # else it counts frames
        "audio.normalize=standard": width == 1,
    }.items():
        if possible:
            translation.take(key)

    schedule = carried_schedule(translation)
    kept, grouped = schedule.rows, batching.strategy != "random"
    [rows] = rows_for(translation, kept.padded.max(keepdims=True))
    deal = partial(_deal, kept.samples, rows, grouped)
    average = simulate(deal, len(kept.samples), schedule.ruler, batching.drop_last)
    if batching.batch_seconds is not None:
        translation.caveat(
            "batching.batch_seconds",
            f"the Trainer's batches have a fixed size. To keep within the budget it is {rows:,}, "
            "which fits the longest clip.",
        )
    if grouped:
        what = f"group_by_length, which sorts pools of up to {_BATCHES_IN_A_POOL} batches"
        say_nearest(translation, what, average)
    arguments = f"""\
    "per_device_train_batch_size": {rows},
    "train_sampling_strategy": "{"group_by_length" if grouped else "random"}",
    "length_column_name": "length",
    "remove_unused_columns": False,
    "dataloader_drop_last": {batching.drop_last},
    "seed": {seed},
"""
    text = _source(translation, arguments, *(_whisper if is_whisper else _wav2vec2)(translation))
    return translation.export("padwise_transformers.py", text, average.padding)


def _deal(
    samples: Ints, rows: int, grouped: bool, rng: np.random.Generator
) -> Iterable[tuple[Ints, int]]:
    """An epoch in the order of the Trainer's samplers."""
    order = rng.permutation(len(samples))
    if grouped:
        size = rows * max(min(len(samples) // (4 * rows), _BATCHES_IN_A_POOL), 1)
        order = order[np.lexsort((-samples[order], np.arange(len(order)) // size))]
        longest = int(samples[order].argmax())  # it goes first, to run out of memory early
        order[[0, longest]] = order[[longest, 0]]
    return [(samples[order], rows)]


def _is_for_whisper(translation: Translation) -> bool:
    """Whether every row is the 30 s of 16 kHz mono that only Whisper asks for."""
    config = translation.config
    shape = (translation.rate, config.length.max_seconds, config.padding.to)
    return shape == (16000, 30, "max_length") and translation.plan.channels is None


def _wav2vec2(translation: Translation) -> tuple[str, str, str]:
    """The extractor's class, the lines that make it, and the lines of `collate` that use it."""
    config, padding = translation.config, translation.carried_config().padding
    width = translation.plan.channels or 1
    making = f"""\
EXTRACTOR = Wav2Vec2FeatureExtractor(
    feature_size={width},
    sampling_rate={translation.rate},
    padding_value={padding.value},
    padding_side="{padding.side}",
)
"""
    fixed = "        max_length=MAX_LENGTH,\n" if padding.to == "max_length" else ""
    using = f"""\
    batch = EXTRACTOR.pad(
        {{"input_values": signals}},
        padding="{padding.to}",
{fixed}\
        pad_to_multiple_of={padding.multiple_of if padding.multiple_of > 1 else None},
        return_attention_mask=True,
        return_tensors="pt",
    )
    labels = [torch.as_tensor(row["labels"]) for row in rows if "labels" in row]
"""
    if config.audio.normalize == "standard" and width == 1:
        using = "    signals = EXTRACTOR.zero_mean_unit_var_norm(signals, None)\n" + using
    return "Wav2Vec2FeatureExtractor", making, using


def _whisper(translation: Translation) -> tuple[str, str, str]:
    """The same for Whisper, whose extractor pads to 30 s and gives `input_features`."""
    config = translation.config
    making = f"""\
# For large-v3 and turbo, change feature_size to 128.
EXTRACTOR = WhisperFeatureExtractor(feature_size=80, padding_value={config.padding.value})
START_TOKENS = (50257, 50258)  # <|startoftranscript|>, in English-only and multilingual models
"""
    using = f"""\
    batch = EXTRACTOR(
        signals,
        sampling_rate=16000,
        do_normalize={config.audio.normalize == "standard"},
        return_attention_mask=True,
        return_tensors="pt",
    )
    labels = [torch.as_tensor(row["labels"]) for row in rows if "labels" in row]
    # The model puts the start token in front by itself.
    labels = [y[1:] if y.ndim and len(y) and y[0] in START_TOKENS else y for y in labels]
"""
    return "WhisperFeatureExtractor", making, using


def _source(translation: Translation, arguments: str, name: str, making: str, using: str) -> str:
    length = translation.carried_config().length
    least, most = (
        round((s or 0) * translation.rate) for s in (length.min_seconds, length.max_seconds)
    )
    limits, test = limits_source(translation, least, most, "length")
    steps = ""
    if translation.crops:
        steps += "    # Not truncation=True, which would round MAX_LENGTH up to the multiple.\n"
        steps += "    signals = [crop(signal) for signal in signals]\n"
    pad_value = -100 if _is_for_whisper(translation) else translation.config.labels.pad_value
    return f'''\
"""Padding and batching for the transformers Trainer, exported by padwise.

    dataset = dataset.filter(keep, input_columns="length")
    arguments = TrainingArguments("out", **TRAINING_ARGUMENTS)
    Trainer(model, arguments, train_dataset=dataset, data_collator=collate).train()

Rows need `input_values` (the samples), `length` (how many), and may have `labels` (ids).
"""

import numpy as np
import torch
from transformers import {name}

{limits}TRAINING_ARGUMENTS = {{
{arguments}}}
{making}

def keep(length):
    return {test or "True"}


{crop_source(translation)}def collate(rows):
    signals = [np.asarray(row["input_values"], dtype=np.float32) for row in rows]
{steps}{using}\
    if labels and labels[0].ndim == 0:
        batch["labels"] = torch.stack(labels)
    elif labels:
        batch["labels"] = torch.nn.utils.rnn.pad_sequence(
            [ids.long() for ids in labels], batch_first=True, padding_value={pad_value}
        )
    return batch
'''
