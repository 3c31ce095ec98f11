"""Parts and packing: two ways to drop the padding while every step keeps its random clips."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..collate import CollateConfig, CollateError
from ..collate.clips import Clips
from .epoch import Plan, estimate, plan_epoch, sample_of
from .figures import Figures
from .presets import preset_of

# Lengths are rounded so that shapes recur, to a power of two under these shares of the mean clip
# and of the mean packed row. They give 8 and 64 frames on FSDD, as in docs/training-time.md.
_PART_GRID, _ROW_GRID = 1 / 5, 1 / 16
_MOST_PARTS = 8
_FEWEST_IN_A_PART = 4  # clips, on average, as each part has a cost of its own
GAP = 2  # frames: enough for convolutions up to 5 wide


@dataclass(frozen=True)
class Offer:
    """A way to drop the padding while batches stay random, which asks something of the model."""

    name: str
    """`parts` or `packed`."""
    title: str
    asks: str
    """What it needs from the model and the training loop."""
    config: CollateConfig
    figures: Figures


def uses_parts_or_packing(config: CollateConfig) -> bool:
    return config.padding.to == "packed" or config.batching.parts > 1


def in_whole_rows(config: CollateConfig) -> CollateConfig:
    """The config without parts or packing."""
    changes: dict[str, str | int] = {"batching.parts": 1}
    if config.padding.to == "packed":  # its multiple is meant for a row of many clips
        changes |= {"padding.to": "longest", "padding.multiple_of": 1}
    return config.updated(changes)


def offers(clips: Clips, random: CollateConfig) -> tuple[Offer, ...]:
    """The offers for a config of plain random batches. A large corpus gets estimates."""
    found = []
    for name, config in parts_and_packing(clips, random):
        title, asks = _describe_parts(config) if name == "parts" else _describe_packing(config)
        found.append(Offer(name, title, asks, config, estimate(clips, config)))
    return tuple(found)


def parts_and_packing(clips: Clips, random: CollateConfig) -> Iterator[tuple[str, CollateConfig]]:
    """A config of plain random batches as `parts` and as `packed`, where each can be had."""
    if random.padding.to != "longest":
        return
    plan = _sample_plan(clips, random)
    rows = float(plan.epoch.sizes.mean())
    if rows >= _FEWEST_IN_A_PART:
        most = min(max(int(rows // _FEWEST_IN_A_PART), 2), _MOST_PARTS)
        for count in range(2, most + 1):
            parts = _rounded(clips, random.updated({"batching.parts": count}), plan)
            if count == most or estimate(clips, parts).padding <= plan.padding / 2:
                break
        yield "parts", parts
    # wav2vec 2.0's positional convolution is 128 frames wide, and no mask reaches it.
    if rows > 1 and random.padding_mode in ("constant", "silence") and not preset_of(random):
        yield "packed", _rounded(clips, random.updated({"padding.to": "packed"}), plan)


def with_rounding(clips: Clips, config: CollateConfig) -> CollateConfig:
    """A config of parts or packing, with the multiple and the gap that an offer would have."""
    random = {"batching.strategy": "random", "batching.parts": 1, "padding.to": "longest"}
    return _rounded(clips, config, _sample_plan(clips, config.updated(random)))


def _sample_plan(clips: Clips, config: CollateConfig) -> Plan:
    try:
        return plan_epoch(sample_of(clips, config), config)
    except CollateError:  # it may keep nothing of a sample
        return plan_epoch(clips, config)


def _rounded(clips: Clips, config: CollateConfig, random: Plan) -> CollateConfig:
    """The config with `multiple_of` doubled up to its grid, if every clip still fits."""
    ruler, own = random.schedule.ruler, config.padding.multiple_of
    mean = float(ruler.positions(random.epoch.lengths).mean())
    most = _PART_GRID * mean
    if config.padding.to == "packed":
        most = _ROW_GRID * mean * float(random.epoch.sizes.mean())
        config = config.updated({"padding.gap": config.padding.gap or GAP * ruler.features.framed})
    if not ruler.rate_known or most < 2 * own:
        return config
    multiple = own << int(np.log2(min(most, 10**7) / own))
    longest = ruler.padded(ruler.cropped(ruler.samples([clips.seconds.max()])))
    fits = random.schedule.caps.fitting(-(-longest // multiple) * multiple)[0]
    return config.updated({"padding.multiple_of": multiple}) if fits else config


def _describe_parts(config: CollateConfig) -> tuple[str, str]:
    count = config.batching.parts
    return f"Random batches in {count} parts", (
        f"{describe_accumulation(count)} The gradient is the same only if padding doesn't change "
        "the model's answers and it has no batch statistics, such as BatchNorm or a contrastive "
        "loss. Whether parts save time depends on the model. check_model tries both."
    )


def describe_accumulation(parts: int) -> str:
    return (
        f"The loop accumulates gradients over {parts} batches, and divides each one's summed loss "
        "by step_clips, step_positions or step_tokens."
    )


def _describe_packing(config: CollateConfig) -> tuple[str, str]:
    return "Random batches, packed in one row", (
        "The model must keep the clips apart: by masking after each convolution, with padding.gap "
        f"(now {config.padding.gap}) at least as wide as one reaches, and by using segments or "
        "cu_seqlens in attention and pooling. Recurrent layers and most pretrained models can't."
    )
