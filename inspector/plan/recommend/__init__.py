"""A complete config for a corpus, with its reasons."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from ...collate import CollateConfig, CollateError
from ...collate.arrays import Ints
from ...collate.batching.schedule import Schedule
from ...collate.clips import Clips, Progress, Source, clips_of
from ...collate.clips.labels import ctc_lengths, label_lengths
from ...collate.config import check_config
from ...collate.config.batching import DEFAULT_BATCH_SIZE
from ...collate.labels import label_kind
from ...wording import content_noun, percent
from ..compare import describe
from ..epoch import estimate, plan_epoch
from ..figures import Figures
from ..model import ModelReport
from ..model.advice import choice_reason, choose_batching, model_reasons
from ..offers import Offer, in_whole_rows, offers, uses_parts_or_packing
from ..presets import apply_preset
from ..skew import label_type
from ..vocabulary import label_changes, text_column
from .batching import (
    check_shapes,
    default_caps,
    is_worth_grouping,
    with_buckets,
    with_full_batches,
)
from .crop import choose_random_crop
from .length import choose_length
from .reasons import batching_reasons, imbalance_reason, lopsided_reason
from .start import (
    channel_changes,
    choose_rate,
    evaluation_reason,
    label_reason,
    starting_config,
    with_evaluation,
)
from .steps import (
    lopsided_grouping,
    rows_for_full_steps,
    usual_rows,
    with_one_size,
    without_small_steps,
)

__all__ = ["Recommendation", "channel_changes", "recommend", "starting_config", "with_evaluation"]

_FEW_SHAPES = 4  # random batches with more than this are padded to one length
_PRICE_OF_SHAPES = 0.02  # unless that adds more padding than this
_EXACT_BASELINE = 200_000  # clips; for more, planning it would take as long as the result's plan


@dataclass(frozen=True)
class Recommendation:
    config: CollateConfig
    figures: Figures
    baseline: Figures
    """Random batches under the limits and caps that were given, or else of 32 whole clips."""
    reasons: tuple[str, ...]
    offers: tuple[Offer, ...] = ()
    """Parts and packing, where they would help. Each asks something of the model."""
    is_series: bool = False
    is_models_choice: bool = False
    """Whether the report on a model decided the way of batching."""

    @property
    def choice(self) -> str:
        """The way of batching in a few words, such as "6 buckets"."""
        return describe(self.config)

    @property
    def headline(self) -> str:
        before, after = percent(self.baseline.padding), percent(self.figures.padding)
        lost = f"{percent(self.figures.lost)} of {content_noun(self.is_series)} lost"
        if self.figures.deferred:
            lost += f", {percent(self.figures.deferred)} deferred to other epochs"
        return f"padding {before} → {after}, {lost}"

    def _repr_html_(self) -> str:
        """The reasons and the figures, for a notebook."""
        reasons = "".join(f"<li>{escape(reason)}</li>" for reason in self.reasons)
        return f"<p>{escape(self.headline)}</p><ul>{reasons}</ul>{self.figures._repr_html_()}"


def recommend(
    source: Source,
    base: CollateConfig | None = None,
    *,
    batch_size: int | None = None,
    batch_seconds: float | None = None,
    preset: str | None = None,
    max_shapes: int | None = None,
    model: ModelReport | None = None,
    progress: Progress | None = None,
) -> Recommendation:
    """Choose the maximum length and the batching, for a training loop that stays as it is.

    >>> found = recommend([0.5 + number / 200 for number in range(2000)])
    >>> found.figures.padding < found.baseline.padding / 2
    True
    >>> [offer.name for offer in found.offers]
    ['parts', 'packed']

    Args:
        source: A corpus, a map-style Dataset, or lengths in seconds.
        base: The config to start from. Its maximum length, crop, fixed shape, parts or packing,
            and caps (but for the default of 32 clips) are kept, like all that is not batching.
        batch_size, batch_seconds: Caps in place of `base`'s. With none anywhere, a step holds
            about 32 clips for classes and scores, and otherwise what 32 of the mean length take.
        preset: "whisper", "wav2vec2" or "keywords", applied to `base` first.
        max_shapes: The most tensor shapes that all epochs together may have.
        model: A report from `check_model`. The choice is then the fastest that keeps the gradient
            of random batches, such as parts, unless that is over 15% slower than the usual one.
        progress: Is told of each stage, and may raise to cancel.

    Raises:
        CollateError: The source is unusable, or what must be kept can't run on it.
    """
    check_shapes(max_shapes)
    if not isinstance(model, ModelReport | None):
        raise CollateError(
            f"model is a {type(model).__name__}. Give the report that check_model or "
            "ModelReport.load returns."
        )
    if base is not None:
        check_config(base)
    clips = clips_of(source, apply_preset(base or CollateConfig(), preset) if preset else base)
    start, reasons = _start(clips, base, preset)
    if max_shapes is not None and uses_parts_or_packing(start):
        reasons.append("Parts and packing have many shapes, so buckets take their place.")
        start = in_whole_rows(start)
    if batch_size is not None or batch_seconds is not None:
        caps = {"batching.batch_size": batch_size, "batching.batch_seconds": batch_seconds}
    else:
        caps = own_caps(start)
    plain = _random(start).updated(caps)

    _report(progress, 0)
    uncropped, limited, grouped, reason = _limits(clips, plain, start, progress)
    reasons += [lopsided_reason(grouped, limited.length.too_long) if grouped else "", reason]

    _report(progress, 1)
    if uses_parts_or_packing(start):
        kept = {"padding": start.padding.model_dump(), "batching": start.batching.model_dump()}
        config = limited.updated(kept).updated(caps)
    else:
        config = _batching(clips, limited, start, bool(caps), max_shapes, may_group=not grouped)
    usual = config
    if model and not (uses_parts_or_packing(start) or start.batching.drop_last or max_shapes):
        random = _batching(clips, limited, start, bool(caps), None, may_group=False)
        config = choose_batching(model, clips, usual, random)
    is_models_choice = config != usual
    config = with_evaluation(clips, config)

    _report(progress, 2)
    plan = plan_epoch(clips, config)
    baseline = _baseline(clips, [limited] if limited.length.has_windows else [plain, limited])
    chose_budget = not caps and config.batching.batch_seconds is not None
    if model and is_models_choice:
        reasons.append(choice_reason(model, config))
    is_explained = bool(grouped) or is_models_choice
    reasons += batching_reasons(plan, baseline, limited, chose_budget, is_explained=is_explained)
    if model:
        reasons += model_reasons(
            model, clips, config, limited if limited.length.has_windows else plain
        )
    reasons += [imbalance_reason(plan.schedule), evaluation_reason(clips, config)]

    _report(progress, 3)
    offered: tuple[Offer, ...] = ()
    if (grouped or config.batching.strategy != "random") and is_worth_grouping(baseline.padding):
        offered = offers(clips, with_evaluation(clips, uncropped))
    if model:
        offered = tuple(o for o in offered if model.keeps_gradient(o.config) is not False)
    given = tuple(filter(None, reasons))
    is_series = not clips.is_audio
    return Recommendation(
        config, plan.figures, baseline, given, offered, is_series, is_models_choice
    )


def rework(
    clips: Clips, start: CollateConfig, *, length: bool, caps: bool, max_shapes: int | None
) -> CollateConfig:
    """The batching that `recommend` gives `start`, which has neither parts nor packing.

    It also chooses the maximum length and the caps, where `length` and `caps` say so.
    """
    plain = _random(start).updated(_caps(start))
    if length:
        _, plain, grouped, _ = _limits(clips, plain, start, None)
    else:
        grouped = lopsided_grouping(clips, plain) if plain.padding.to != "max_length" else None
    return _batching(clips, plain, start, not caps, max_shapes, may_group=not grouped)


def _limits(
    clips: Clips, plain: CollateConfig, start: CollateConfig, progress: Progress | None
) -> tuple[CollateConfig, CollateConfig, Figures | None, str]:
    """`plain` with the maximum that loses little, and then with any random crop.

    Also the figures of grouping by length, if they forbid it, and the reason for the maximum.
    """
    free = {"length.max_seconds": None, "padding.to": "longest", "batching.batch_seconds": None}
    whole = Schedule(clips, plain.updated(free), progress=progress)
    changes, reason = choose_length(clips, plain, np.sort(whole.rows.samples), whole.ruler.rate)
    limited = uncropped = plain.updated(changes)
    grouped = None
    if not uses_parts_or_packing(start) and plain.padding.to != "max_length":
        grouped = lopsided_grouping(clips, limited)
        if crop := choose_random_crop(whole, plain, limited, saves_time=bool(grouped)):
            limited, reason = crop
    return uncropped, limited, grouped, reason


def _report(progress: Progress | None, done: int) -> None:
    if progress:
        progress("recommending", done, 4)


def _start(
    clips: Clips, base: CollateConfig | None, preset: str | None
) -> tuple[CollateConfig, list[str]]:
    """The config with its rate and labels settled, and the reasons for those."""
    config = base or starting_config(clips)
    if base is None and preset == "keywords" and len(text_column(clips, "label")):  # no transcripts
        config = config.updated(label_changes(clips, "class"))
    labels, column = config.labels, label_kind(config.labels.kind).column
    if column and not labels.depth and len(text_column(clips, column)):  # only the kind is given
        config = config.updated(label_changes(clips, labels.kind))
    if not config.audio.channel_names:
        config = config.updated(channel_changes(clips))
    reasons = [] if base else [label_reason(clips, config)]
    if preset is not None:
        config = apply_preset(config, preset)
        has_tokens = ctc_lengths(clips, config.labels) is not None
        return config.updated({"ctc.drop": config.ctc.drop and has_tokens}), reasons
    if base is None or base.audio.sample_rate is None:
        rate, reason = choose_rate(clips)
        return config.updated({"audio.sample_rate": rate}), [reason, *reasons]
    return config, reasons


def own_caps(config: CollateConfig) -> dict[str, Any]:
    """The config's caps, unless they are the default that nobody chose."""
    batching = config.batching
    is_default = (batching.batch_size, batching.batch_seconds) == (DEFAULT_BATCH_SIZE, None)
    if is_default and config.padding.to != "bucket" and not batching.drop_last:
        return {}
    return _caps(config)


def _caps(config: CollateConfig) -> dict[str, Any]:
    return {
        "batching.batch_size": config.batching.batch_size,
        "batching.batch_seconds": config.batching.batch_seconds,
    }


def _random(config: CollateConfig) -> CollateConfig:
    """The config with plain random batches of 32, though a fixed shape stays."""
    batching = config.batching
    return in_whole_rows(config).updated(
        {
            "padding.to": "max_length" if config.padding.to == "max_length" else "longest",
            "batching": {"seed": batching.seed, "quadratic_seconds": batching.quadratic_seconds},
        }
    )


def _batching(
    clips: Clips,
    plain: CollateConfig,
    start: CollateConfig,
    has_caps: bool,
    shapes: int | None,
    *,
    may_group: bool,
) -> CollateConfig:
    """`plain`, which has random batches, with the grouping and the caps that suit it."""
    is_fixed, is_full = plain.padding.to == "max_length", start.batching.drop_last
    if is_fixed and is_full and shapes is None:
        return plain.updated({"batching.drop_last": True})

    schedule = Schedule(clips, plain)
    samples = np.sort(schedule.cuts().length if schedule.varies else schedule.rows.samples)
    config, random = plain, estimate(clips, plain)
    is_even = not is_fixed and label_type(clips, plain.labels) is not None
    will_group = not is_fixed and may_group and is_worth_grouping(random.padding)
    if not has_caps and will_group:
        rows = {"batching.batch_size": usual_rows(len(samples))}
        config = plain.updated(rows if is_even else default_caps(clips, schedule, samples))
    elif is_even and plain.batching.batch_seconds is not None:
        config = with_one_size(plain, schedule)
    may_leave_one = plain.length.has_windows or (schedule.varies and will_group)
    may_fill = is_even and may_leave_one and shapes is None and not is_full
    if may_fill and (size := rows_for_full_steps(config, schedule)):
        config, is_full = config.updated({"batching.batch_size": size}), True
    if shapes is not None or is_full:
        config = config if shapes is None else _with_label_width(clips, config)
        # The caps may change below. An aim that depended on them would move at a second press.
        padding = estimate(clips, _random(plain)).padding
        own = len(start.batching.edges or ()) if start.padding.to == "bucket" else None
        most = (shapes or own) if may_group else 1
        return with_full_batches(config, schedule, samples, padding, most, bool(shapes))

    def group(capped: CollateConfig) -> CollateConfig:
        return _grouped(capped, schedule, samples) if may_group and not is_fixed else capped

    is_own_cap = has_caps and config.batching.batch_size == plain.batching.batch_size
    found = without_small_steps(config, schedule, group, is_own_cap=is_own_cap, is_even=is_even)
    if may_fill and rows_for_full_steps(found, schedule):  # as a second press would find
        plain = plain.updated({"batching.batch_size": found.batching.batch_size})
        return _batching(clips, plain, start, True, None, may_group=may_group)
    return found


def _grouped(config: CollateConfig, schedule: Schedule, samples: Ints) -> CollateConfig:
    """The config with buckets, unless they would save neither padding nor, cheaply, shapes."""
    random = estimate(schedule.clips, config)
    bucketed = with_buckets(config, schedule, samples, random.padding)
    if bucketed.batching.num_buckets > 1 and is_worth_grouping(random.padding):
        return bucketed
    if random.shapes <= _FEW_SHAPES:
        return config
    is_cheap = estimate(schedule.clips, bucketed).padding <= random.padding + _PRICE_OF_SHAPES
    return bucketed if is_cheap else config


def _with_label_width(clips: Clips, config: CollateConfig) -> CollateConfig:
    """Tokens padded to one width, since their shapes make a compiled step compile anew too."""
    kind = label_kind(config.labels.kind)
    if not kind.is_tokens or config.labels.width:
        return config
    widest = int(label_lengths(clips.whole(), config.labels).max())
    return config.updated({"labels.width": widest}) if widest > 0 else config


def _baseline(clips: Clips, configs: list[CollateConfig]) -> Figures:
    """The figures of the first config that can run: whole clips may not fit the budget."""
    try:
        if len(clips) > _EXACT_BASELINE:
            return estimate(clips, configs[0])
        return plan_epoch(clips, configs[0]).figures
    except CollateError:
        if len(configs) == 1:
            raise
        return _baseline(clips, configs[1:])
