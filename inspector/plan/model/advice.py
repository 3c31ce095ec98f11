"""Which batching suits a model that has been checked, and why."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...collate import CollateConfig, CollateError
from ...collate.clips import Clips, Source
from ..epoch import estimate
from ..offers import describe_accumulation, parts_and_packing
from .report import ModelReport
from .words import HOW_TO_EVALUATE, format_duration, gradient_remark, verdict

_WORTH = 1.15  # about the error of a foreseen ratio, so a smaller saving is not sure to be one
_MOST_PARTS = 16


def choose_batching(
    report: ModelReport, clips: Clips, usual: CollateConfig, random: CollateConfig
) -> CollateConfig:
    """The fastest config with the gradient of `random`, unless `usual` is clearly faster."""
    if not report.passes:
        return usual
    timed, peak = [], estimate(clips, usual).peak_seconds
    for config in _with_same_gradient(report, clips, random):
        with suppress(CollateError):  # so many parts may not suit the caps
            if not report.ran_out_of_memory or estimate(clips, config).peak_seconds <= peak:
                timed.append((report.estimated_seconds(clips, config), config))
    seconds, fastest = min(timed, key=lambda each: each[0], default=(0, usual))
    return fastest if seconds <= _WORTH * report.estimated_seconds(clips, usual) else usual


def _with_same_gradient(
    report: ModelReport, clips: Clips, random: CollateConfig
) -> Iterator[CollateConfig]:
    yield random
    for name, offered in parts_and_packing(clips, random):
        if name == "packed" and report.packed and report.packed.kept:
            yield offered.updated({"padding.gap": max(report.packed.gap, random.padding.gap)})
        if name == "parts" and report.parts and report.parts.kept:
            most = min(_MOST_PARTS, (random.batching.batch_size or 2 * _MOST_PARTS) // 2)
            for count in (count for count in (2, 3, 4, 6, 8, 12, 16) if count <= most):
                yield from (each.updated({"batching.parts": count}) for each in (offered, random))


def choice_reason(report: ModelReport, config: CollateConfig) -> str:
    """Why `choose_batching` left the usual choice for this config."""
    parts, is_packed = config.batching.parts, config.padding.to == "packed"
    how = f" in {parts} parts" if parts > 1 else ", packed in one row," * is_packed
    reason = (
        f"Random batches{how} are "
        f"the fastest way to keep the gradient of {report.model}, and grouping by length would "
        "gain under 15%."
    )
    if parts > 1:
        return f"{reason} {describe_accumulation(parts)}"
    return reason + " Its loss must take packed batches too." * is_packed


def model_reasons(
    report: ModelReport, clips: Clips, config: CollateConfig, random: CollateConfig
) -> Iterator[str]:
    """The time that `config` should take against `random`, and what to beware of."""
    if report.passes:
        seconds, against = report.estimated_seconds(clips, config), ""
        with suppress(CollateError):  # whole clips may not fit the budget
            share = seconds / report.estimated_seconds(clips, random)
            against = f", {share:.2f} of the time of random batches" * (config != random)
        yield (
            f"An epoch should spend {format_duration(seconds)} in {report.model} on "
            f"{report.device}{against}."
        )
    yield from cautions(report, config)
    if report.padding_matters is not False:
        where = f" It begins at {report.culprits[0] or 'its own code'}." if report.culprits else ""
        yield f"{verdict(report)}{where} {HOW_TO_EVALUATE}"


def cautions(report: ModelReport, config: CollateConfig) -> Iterator[str]:
    """Where a config goes against the report, or beyond what it checked."""
    if report.keeps_gradient(config) is False:
        way = "Parts" if config.batching.parts > 1 else "Packed batches like these"
        yield f"{way} don't keep the gradient of {report.model}."
    now = report.settings_of(config)
    if keys := [key for key, value in report.settings.items() if now.get(key, value) != value]:
        yield (
            f"The model was checked with another {keys[0]}, so its times and its verdict may not "
            "hold. Check it again with this config."
        )


class Time(NamedTuple):
    """One row's time on the model."""

    seconds: float
    ratio: float
    keeps_gradient: bool | None

    @property
    def detail(self) -> str:
        parts = format_duration(self.seconds), gradient_remark(self.keeps_gradient)
        return ", ".join(filter(None, parts))


def times_of(
    report: ModelReport | None,
    source: Source,
    configs: Sequence[CollateConfig],
    world_size: int = 1,
) -> list[Time]:
    """Each config's time against the first one's. There are none without a report's timings."""
    if report is None or not report.passes:
        return []
    seconds = [report.estimated_seconds(source, config, world_size) for config in configs]
    kept = map(report.keeps_gradient, configs)
    return [Time(s, s / seconds[0], k) for s, k in zip(seconds, kept, strict=True)]
