"""The recommended batching in words, from the figures of its own plan."""

from collections.abc import Iterator

import numpy as np

from ...collate import CollateConfig
from ...collate.batching.schedule import Schedule
from ...collate.ruler import Ruler
from ...wording import counted, percent, step_noun
from ..epoch import Plan
from ..figures import Figures
from ..offers import uses_parts_or_packing
from ..skew import label_type

_IMBALANCED = 10  # times the rarest class's clips, which a step of 32 then often lacks
_VARIED = 0.1  # the repeat rate that is promised for 2,000 clips or more


def lopsided_reason(grouped: Figures, too_long: str) -> str:
    """Why batches stay random, from the figures that grouping by length would have."""
    noun = grouped.skew_of
    reason = (
        f"Batches stay random, because length goes with the {noun} here. Grouped by length, steps "
        f"would be lopsided (a {noun} skew of {grouped.skew:.0%}), which can cost accuracy."
    )
    if too_long in ("random_crop", "windows"):
        return reason
    return f'{reason} A lower maximum with length.too_long "random_crop" would pad less instead.'


def batching_reasons(
    plan: Plan, baseline: Figures, asked: CollateConfig, chose_budget: bool, *, is_explained: bool
) -> Iterator[str]:
    """`asked` has the caps that were given. `lopsided_reason` may have said why to be random."""
    config, figures = plan.schedule.config, plan.figures
    if not is_explained:
        yield _grouping(config, figures)
    if figures.lopsided:
        yield figures.lopsided_text
    if round(figures.padding, 3) > round(baseline.padding, 3):
        yield _more_padding(config, figures, baseline)
    yield _sizes(config, plan.schedule.ruler, figures, baseline, chose_budget)
    rows, given = config.batching.batch_size, asked.batching.batch_size
    has_buckets = len(config.batching.edges or ()) > 1
    leftovers_change = config.length.has_windows or (plan.schedule.varies and has_buckets)
    if leftovers_change and not config.batching.drop_last:
        yield (
            "The clips left over change from epoch to epoch, so a step may hold a single one. If "
            "your model can't take that, set batching.drop_last and ask again."
        )
    elif rows and rows != given and not (chose_budget or config.batching.drop_last):
        if figures.skew_of in ("class", "score"):
            yield f"With {rows:,} clips at most, batches are even, so clips weigh alike."
        else:
            yield f"With {rows:,} clips at most, no step is left with a single one."
    if config.batching.drop_last:
        lengths = len(config.batching.edges or [0])
        yield (
            f"Every batch is full, so no epoch has more than {counted(lengths, 'shape')}. The few "
            "clips left over change from epoch to epoch; unset batching.drop_last to keep them."
        )
    if has_buckets:
        why = "so batches stay varied"
        if figures.repeat_rate > _VARIED:
            why = f"since an epoch has only {counted(figures.steps, 'step')}"
        share = percent(figures.repeat_rate)
        yield f"A clip meets {share} of its batch-mates again in the next epoch, {why}."


def _grouping(config: CollateConfig, figures: Figures) -> str:
    batching, shapes = config.batching, counted(figures.shapes, "shape")
    if config.padding.to == "max_length":
        return "Every row is padded to the maximum, so no grouping could lower the padding."
    if uses_parts_or_packing(config):
        how = "cut into parts" if batching.parts > 1 else "packed"
        return f"Batches stay {how}, as the config has them."
    if batching.strategy == "random":
        share = percent(figures.padding)
        return f"Batches stay random. They pad {share}, and grouping by length would save little."
    if (count := len(batching.edges or ())) == 1:
        return f"Batches are random, and all are padded to one length, which gives {shapes}."
    return (
        f"Clips of like length share a batch, in {count} buckets. Each is padded to its edge, so "
        f"an epoch has {shapes}, and each new shape costs time."
    )


def _more_padding(config: CollateConfig, figures: Figures, baseline: Figures) -> str:
    why = "since a batch of another size or length pads differently"
    if config.batching.edges:
        shapes = counted(figures.shapes, "shape")
        why = f"as the price of {shapes}, where random batches have {baseline.shapes:,}"
    elif uses_parts_or_packing(config):
        why = "by the rounding and the gaps of the config's parts or packing"
    return f"Padding rises from {percent(baseline.padding)} to {percent(figures.padding)}, {why}."


def _sizes(
    config: CollateConfig, ruler: Ruler, figures: Figures, baseline: Figures, chose_budget: bool
) -> str:
    fewest, median, most = figures.rows
    noun = "window" if figures.windowed else "clip"
    held = counted(most, noun)
    if fewest < most:
        held = f"{fewest:,} to {held} (the median is {median:,})"
    if (budget := config.batching.batch_seconds) is not None:
        held += f", within a budget of {ruler.format_length(budget)}, padding included"
    change = "as it does"
    if figures.steps != baseline.steps:
        change = f"against {baseline.steps:,}"
    step = step_noun(ruler.rate == 1)
    usual = "plain random" if config.batching.strategy == "random" else "random"
    return (
        f"A {step} holds {held}. An epoch takes {counted(figures.steps, step)}, {change} with "
        f"{usual} batches." + " To fit the budget to your device, use fit_budget." * chose_budget
    )


def imbalance_reason(schedule: Schedule) -> str:
    """A word on classes of very unlike size, which Recommend leaves as they are."""
    clips, config = schedule.clips, schedule.config
    is_single = config.labels.kind != "multi_hot" and label_type(clips, config.labels) == "class"
    if schedule.resampling or not is_single:
        return ""
    names, codes = clips.column("label").distinct
    counts = np.bincount(codes[schedule.kept] + 1)[1:]
    present = np.flatnonzero(counts).tolist()
    if not present or counts.max() < _IMBALANCED * counts[present].min():
        return ""
    most, fewest = max(present, key=counts.__getitem__), min(present, key=counts.__getitem__)
    return (
        f"The class “{names[most]}” has {counts[most]:,} clips and “{names[fewest]}” has "
        f'{counts[fewest]:,}. If rare classes matter as much, set sampling.balance to "label".'
    )
