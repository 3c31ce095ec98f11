"""Lhotse: a function from a CutSet to a sampler."""

from ...collate import CollateConfig
from ...corpus import Corpus
from ..keys import choices
from ..result import Export
from .buckets import Buckets, boundary, fit_buckets
from .translation import Translation

_HEAD = '''\
"""A Lhotse sampler, exported by padwise.

    sampler = make_sampler({cuts})
    loader = DataLoader(your_dataset, sampler=sampler, batch_size=None)

Call sampler.set_epoch(epoch) before each epoch. Edges and limits lie half a sample off round
numbers, so that a clip exactly on one lands where padwise puts it.
"""
'''

_RESAMPLE = """\
def resample(cut):
    differs = cut.has_recording and cut.sampling_rate != {rate}
    return cut.resample({rate}) if differs else cut  # resampling discards stored features
"""

_HALF = """\
def half(seconds, cut):
    return round(seconds * cut.sampling_rate) // 2 / cut.sampling_rate  # in whole samples
"""

_PAD_LEFT_HALF = """\
    cuts = cuts.from_cuts(
        cut.pad(
            cut.duration + half(seconds - cut.duration, cut), direction="left", preserve_id=True
        )
        for cut in cuts
    )
"""

_OFFSETS = {
    "keep_start": "0.0",
    "keep_center": "half(spare, cut)",
    "keep_end": "spare",
    "random_crop": "random.uniform(0, spare)",
}


def build(corpus: Corpus, config: CollateConfig) -> Export:
    translation = Translation(corpus, config, "Lhotse", has_windows=True, manifests="lhotse")
    translation.needs_audio()
    translation.take("audio.sample_rate", "batching.seed")
    translation.take(*choices("padding.side", "left", "both"), "padding.to=max_length")
    if translation.pads_short:
        translation.take("length.min_seconds", "length.too_short=pad")
    buckets = fit_buckets(translation)

    imports, kind, arguments = _sampler(buckets)
    if translation.crops and config.length.too_long == "random_crop":
        imports = f"import random\n\n{imports}"
    steps = ["cuts = cuts.repeat(times=1, preserve_id=True)  # lazy, so each epoch starts afresh"]
    centres = translation.crops and config.length.too_long == "keep_center"
    functions = [_HALF] if centres or config.padding.side == "both" else []
    if keep := _keep(translation, buckets):
        functions.append(keep)
        steps.append("cuts = cuts.filter(keep)")
    if config.audio.sample_rate:
        functions.append(_RESAMPLE.format(rate=config.audio.sample_rate))
        steps.append("cuts = cuts.map(resample)")
    if translation.crops:
        functions.append(_crop(translation, buckets))
        steps.append("cuts = cuts.map(crop)")
    if config.length.has_windows:
        ruler = buckets.schedule.ruler
        size = ruler.max_samples or 0
        hop = (size - ruler.overlap) / ruler.rate
        steps.append(f"cuts = cuts.cut_into_windows(duration={size / ruler.rate}, hop={hop})")
        if keep:
            steps.append("cuts = cuts.filter(keep)  # again, for a short last window")
    arguments += [
        "shuffle=True",
        f"drop_last={config.batching.drop_last}",
        f"seed={config.batching.seed}",
        "**options",
    ]
    steps += [f"sampler = {kind}(", "    cuts,", *(f"    {line}," for line in arguments), ")"]
    if pad := _pad(translation, buckets):
        functions.append(pad)
    steps.append("return sampler.map(pad)" if pad else "return sampler")
    functions.append(
        "def make_sampler(cuts, **options):\n"
        '    """`options` go to the sampler: rank, world_size and so on."""\n'
        + "".join(f"    {line}\n" for line in steps)
    )
    files = translation.manifests or ["cuts.jsonl.gz"]
    head = _HEAD.format(cuts=" + ".join(f'CutSet.from_file("{name}")' for name in files))
    text = f"{head}\n{imports}\n\n" + "\n\n".join(functions)
    return translation.export("padwise_lhotse.py", text, buckets.average.padding)


def _sampler(buckets: Buckets) -> tuple[str, str, list[str]]:
    """The top of the file, the sampler's class, and its arguments for batch sizes."""
    edges = buckets.seconds()
    if buckets.budget is None and len(edges) == 1:
        top = "from lhotse.dataset import DynamicCutSampler\n"
        return top, "DynamicCutSampler", [f"max_cuts={buckets.rows[0]}"]
    top = "from lhotse.dataset import DynamicBucketingSampler\n"
    if buckets.budget is None:
        top += f"\nEDGES = {edges[:-1]}  # seconds; longer cuts share one more bucket\n"
        arguments = ["duration_bins=EDGES", f"max_cuts={buckets.rows[0]}"]
    else:
        top += f"""\
from lhotse.dataset.sampling.dynamic_bucketing import FixedBucketBatchSizeConstraint

# Each bucket's upper end in seconds, and its cuts per batch. Unlike max_duration, which a batch
# can overshoot, fixed sizes keep the budget. The last bucket reaches as far as the config allows.
EDGES = {edges}
BATCH_SIZES = {buckets.rows}
"""
        arguments = [
            "duration_bins=EDGES[:-1]",
            "constraint=FixedBucketBatchSizeConstraint(EDGES, BATCH_SIZES)",
        ]
    return top, "DynamicBucketingSampler", arguments


def _keep(translation: Translation, buckets: Buckets) -> str:
    schedule, test = buckets.schedule, "cut.duration"
    ruler = schedule.ruler
    if translation.drops_short and ruler.min_samples:
        test = f"{boundary(schedule, ruler.min_samples - 1)} < {test}"
    if translation.drops_long and ruler.max_samples:
        test = f"{test} <= {boundary(schedule, ruler.max_samples)}"
    return f"def keep(cut):\n    return {test}\n" if "<" in test else ""


def _crop(translation: Translation, buckets: Buckets) -> str:
    ruler = buckets.schedule.ruler
    longest = (ruler.max_samples or 0) / ruler.rate
    offset = _OFFSETS[translation.config.length.too_long]
    return f"""\
def crop(cut):
    spare = cut.duration - {longest}
    if spare <= 0:
        return cut
    return cut.truncate(offset={offset}, duration={longest}, preserve_id=True)
"""


def _pad(translation: Translation, buckets: Buckets) -> str:
    """Padding other than Lhotse's own, which is on the right and to the longest."""
    ruler, padding = buckets.schedule.ruler, translation.config.padding
    seconds = "max(cut.duration for cut in cuts)"
    if padding.to == "max_length":
        seconds = str((ruler.max_samples or 0) / ruler.rate)
    elif translation.pads_short:
        seconds = f"max({ruler.min_samples / ruler.rate}, *(cut.duration for cut in cuts))"
    elif padding.side == "right":
        return ""
    side, before = padding.side, ""
    if side == "both":  # Lhotse's own "both" would start a clip between two samples
        side, before = "right", _PAD_LEFT_HALF
    return f'''\
def pad(cuts):
    """A cut's duration then includes its padding; its supervisions mark the real part."""
    seconds = {seconds}
{before}\
    return cuts.pad(duration=seconds, direction="{side}", preserve_id=True)
'''
