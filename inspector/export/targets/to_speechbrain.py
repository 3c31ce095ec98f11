"""SpeechBrain: a DynamicBatchSampler that counts samples, as padwise does."""

from ...collate import CollateConfig
from ...corpus import Corpus
from ..result import Export
from .buckets import fit_buckets
from .cropping import crop_source, limits_source
from .translation import Translation

_MOST_SEED = 2**63  # SpeechBrain adds the epoch, and torch takes 64 bits


def build(corpus: Corpus, config: CollateConfig) -> Export:
    translation = Translation(corpus, config, "SpeechBrain")
    translation.needs_rate(resamples=False)
    translation.take("padding.value")
    seed = config.batching.seed % _MOST_SEED
    if seed == config.batching.seed:
        translation.take("batching.seed")
    buckets = fit_buckets(translation)
    ruler = buckets.schedule.ruler

    limits, test = limits_source(
        translation, ruler.min_samples, ruler.max_samples, "samples(duration)"
    )
    length = 'samples(row["duration"])'
    keep = selecting = cropping = ""
    if test:
        keep = f"def keep(duration):\n    return {test}\n\n\n"
        selecting = '    dataset = dataset.filtered_sorted(key_test={"duration": keep})\n'
    if translation.crops:
        length = f"min({length}, MAX_LENGTH)"
        cropping = "    examples = [{**each, SIGNAL: crop(each[SIGNAL])} for each in examples]\n"

    boundaries, weighing = "BOUNDARIES", ""
    if buckets.budget and (quadratic := config.batching.quadratic_seconds):
        # Its sampler gives a bucket max_batch_length ÷ boundary rows, so both count the cost.
        weighing = f"def cost(n):\n    return n + n * n / {quadratic * ruler.rate}\n\n\n"
        length, boundaries = f"cost({length})", "[cost(n) for n in BOUNDARIES]"

    text = f'''\
"""A SpeechBrain loader, exported by padwise.

    loader = make_loader(your_dynamic_item_dataset, num_workers=2)

Rows need a `duration` in seconds, and the outputs must include SIGNAL, with time first. Call
loader.batch_sampler.set_epoch(epoch) before each epoch, or every epoch has the same batches.
"""

import torch
from speechbrain.dataio.batch import PaddedBatch
from speechbrain.dataio.sampler import DynamicBatchSampler

SIGNAL = "sig"
SAMPLE_RATE = {translation.rate}
# Lengths are in samples, so that a clip exactly on an edge lands where padwise puts it.
{limits}BOUNDARIES = {buckets.edges}


def samples(duration):
    return round(float(duration) * SAMPLE_RATE)


{weighing}{keep}{crop_source(translation)}def collate(examples):
{cropping}\
    padding = {{SIGNAL: {{"value": {config.padding.value}}}}}
    return PaddedBatch(examples, per_key_padding_kwargs=padding)


def make_loader(dataset, **options):
    """`options` go to the DataLoader."""
{selecting}\
    sampler = DynamicBatchSampler(
        dataset,
        length_func=lambda row: {length},
        bucket_boundaries={boundaries},
        max_batch_length={buckets.budget or buckets.rows[-1] * buckets.edges[-1]},
        max_batch_ex={config.batching.batch_size},
        shuffle=True,
        drop_last={config.batching.drop_last},
        seed={seed},
    )
    return torch.utils.data.DataLoader(
        dataset, batch_sampler=sampler, collate_fn=collate, **options
    )
'''
    return translation.export("padwise_speechbrain.py", text, buckets.average.padding)
