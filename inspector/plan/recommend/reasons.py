"""The recommended batching in words, from the figures of its own plan."""

from collections.abc import Iterator

from ...collate import CollateConfig
from ...collate.ruler import Ruler
from ...wording import counted, percent
from ..figures import Figures
from ..offers import uses_parts_or_packing

_VARIED = 0.1  # the repeat rate that is promised for 2,000 clips or more


def batching_reasons(
    config: CollateConfig, ruler: Ruler, figures: Figures, baseline: Figures, chose_budget: bool
) -> Iterator[str]:
    yield _grouping(config, figures)
    yield _sizes(config, ruler, figures, baseline, chose_budget)
    if config.batching.drop_last:
        lengths = len(config.batching.edges or [0])
        yield (
            f"Every batch is full, so no epoch has more than {counted(lengths, 'shape')}. The few "
            "clips left over change from epoch to epoch; unset batching.drop_last to keep them."
        )
    if len(config.batching.edges or ()) > 1:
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
        return f"Batches stay random. They pad {share}, and grouping by length would save no time."
    if (count := len(batching.edges or ())) == 1:
        return f"Batches are random, and all are padded to one length, which gives {shapes}."
    return (
        f"Clips of like length share a batch, in {count} buckets. Each is padded to its edge, so "
        f"an epoch has {shapes}, and each new shape costs time."
    )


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
    return (
        f"A step holds {held}. An epoch takes {counted(figures.steps, 'step')}, {change} with "
        "random batches." + " To fit the budget to your device, use fit_budget." * chose_budget
    )
