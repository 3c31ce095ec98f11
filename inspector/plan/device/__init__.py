"""Fit the batch budget to a device, by running the user's own training step until it fails."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...collate import CollateConfig, CollateError
from ...collate.clips import Source, clips_of
from ...collate.config import check_config
from ...collate.config.batching import DEFAULT_BATCH_SIZE
from ...collate.notices import Notice
from ..limits import round_down, round_up
from ..recommend import with_evaluation
from .caps import Limits, fit_caps
from .probes import Probe, WorstBatches
from .steps import fits, from_all_ranks

_PRECISION = 0.03  # of the rows, at which a length takes about six steps to settle
_LARGEST_INPUTS = 2**30  # bytes. Probing stops here, as a CPU that runs out raises nothing
# An optimiser allocates its state at its first update. A GradScaler skips updates while gradients
# overflow, and halves its scale each time: this many take it from 2^16 to far below 1.
_WARM_UP_STEPS = 32


def fit_budget(
    step: Callable[[Any], object],
    source: Source,
    config: CollateConfig,
    *,
    margin: float = 0.1,
    transform: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    batch_transform: Callable[[Any], Any] | None = None,
    processor: Any = None,
) -> CollateConfig:
    """The config with the largest batches that `step` can run, less a safety margin.

    At about ten lengths it tries batches of the longest clip and the longest transcript, repeated.
    It sets `batching.batch_seconds`, `batch_size` and, where memory grows faster than the length,
    `quadratic_seconds`. A `batch_size` other than the default of 32 is never raised. The probes do
    train the model, so load its weights and make its optimiser anew afterwards. Under
    `torch.distributed`, call it on every rank: all get the budget that the tightest can run.

    >>> import torch
    >>> def step(batch):
    ...     if batch["inputs"].numel() > 100_000:
    ...         raise torch.OutOfMemoryError
    >>> config = CollateConfig().updated({"audio.sample_rate": 1000})
    >>> 85 < fit_budget(step, [1.0, 2.0, 4.0] * 100, config).batching.batch_seconds <= 90
    True

    Args:
        step: Runs one whole training step on a batch, from moving it to the device to the
            optimiser's update, and lets an out-of-memory error escape.
        source: A corpus or a map-style Dataset. For lengths alone, the batches hold noise.
        margin: The share of the rows that fit to leave unused, for fragmented memory.
        transform, batch_transform, processor: As they will be given to `make_dataloader`.

    Raises:
        CollateError: The longest clip doesn't fit even alone, or a loader would refuse.
    """
    from ...collate.loading.loader import validate_options

    if not callable(step):
        raise CollateError(f"step is a {type(step).__name__}. Give a function that takes a batch.")
    if not 0 <= margin < 1:
        raise CollateError(f"The margin is {margin}. Give a share from 0 up to 1, such as 0.1.")
    check_config(config)
    unlimited = config.updated({"batching.batch_seconds": None, "batching.batch_size": 10**9})
    loading, hooks = validate_options(unlimited, transform, batch_transform, processor, "raise", {})
    if adapter := hooks.processor:
        loading = loading.updated(adapter.rounding(loading))
    clips = hooks.applied_to(clips_of(source, loading))
    batches = WorstBatches(clips, loading, hooks)
    probes, own = batches.probes(), _own_size(config)
    if len(set(from_all_ranks((len(batches.cuts), own, margin, *probes)))) > 1:
        raise CollateError("The ranks differ in their clips or config. Give each one the same.")

    def runs(probe: Probe, rows: int) -> bool:
        return fits(step, batches.batch(probe, rows))

    if not all(runs(probes[0], 1) for _ in range(_WARM_UP_STEPS)):
        raise _too_long(batches, probes[0])

    wanted = math.ceil(min(own or math.inf, len(batches.cuts)) / (1 - margin))
    fitting: list[int] = []
    ran_out = False
    for probe in probes:
        row_bytes = 4 * max(probe.padded, 1) * batches.ruler.features.width * batches.channels
        most = max(min(wanted, _LARGEST_INPUTS // row_bytes), 1)
        known = fitting[-1] if fitting else 0
        fitting.append(_most_rows(partial(runs, probe), known, most))
        if not fitting[-1]:
            raise _too_long(batches, probe)
        ran_out |= fitting[-1] < most
    if not ran_out:
        Notice(
            "never_ran_out",
            "The step never ran out of memory, so the budget is only the largest that "
            f"was tried: {fitting[0]:,} of the longest clips. Check that it uses your device.",
        ).warn()
    allowed = np.maximum(np.array(fitting) * (1 - margin) + 1e-9, 1)
    padded = np.array([probe.padded for probe in probes])
    lengths, keeps_size = batches.sizes(batches.cuts.length), config.batching.parts > 1 and own
    limits = fit_caps(padded, allowed, lengths, not batches.ruler.packed, not keeps_size)
    fitted = _with_limits(config, batches, probes[0], limits, own)
    if adapter and (adapter.inputs.lengthens or (adapter.inputs.window and not keeps_size)):
        size = max(min(int(allowed.min()), own or wanted), config.batching.parts)
        caps = {"batch_size": size, "batch_seconds": None, "quadratic_seconds": None}
        fitted = config.updated({f"batching.{key}": value for key, value in caps.items()})
    return with_evaluation(clips, fitted) if config.length.evaluation == "whole" else fitted


def _own_size(config: CollateConfig) -> int | None:
    batching = config.batching
    is_default = batching.batch_size == DEFAULT_BATCH_SIZE and batching.batch_seconds is None
    return None if is_default and batching.parts == 1 else batching.batch_size


def _most_rows(runs: Callable[[int], bool], known: int, most: int) -> int:
    """Double from `known`, which fitted with longer clips, and then bisect."""
    low, high = min(known, most), most + 1
    while low < most and high > most:
        tried = min(max(2 * low, 1), most)
        low, high = (tried, high) if runs(tried) else (low, tried)
    while high - low > max(1, _PRECISION * low):
        tried = (low + high) // 2
        low, high = (tried, high) if runs(tried) else (low, tried)
    return low


def _too_long(batches: WorstBatches, probe: Probe) -> CollateError:
    length = batches.ruler.format_length(float(batches.ruler.seconds(probe.padded)))
    return CollateError(
        f"The step runs out of memory on one row of {length}, for "
        f"{batches.schedule.clips.name(probe.longest.clip)}. Set a lower length.max_seconds, or "
        "use a smaller model.",
    )


def _with_limits(
    config: CollateConfig, batches: WorstBatches, longest: Probe, limits: Limits, own: int | None
) -> CollateConfig:
    ruler, batching = batches.ruler, config.batching
    quadratic = limits.quadratic and round_down(float(ruler.seconds(limits.quadratic)))
    seconds = float(ruler.seconds(max(longest.padded, int(ruler.padded(longest.longest.length)))))
    alone = seconds * (1 + seconds / quadratic) if quadratic else seconds
    alone += float(ruler.seconds(1)) * bool(quadratic)  # the budget counts whole positions
    budget = max(round_down(float(ruler.seconds(limits.budget))), round_up(alone, 6))
    rows = min(limits.rows, own or limits.rows)
    if batching.parts > 1 and own:  # a step keeps its clips, and the budget alone holds each part
        rows = own
    caps: dict[str, Any] = {
        "batch_size": max(rows, batching.parts),
        "batch_seconds": budget,
        "quadratic_seconds": quadratic,
    }
    has_fixed_lengths = config.padding.to == "max_length" or (
        config.padding.to == "bucket" and batching.strategy == "buckets"
    )
    if batching.drop_last and not has_fixed_lengths:  # every batch has the rows of the longest
        caps = dict.fromkeys(caps) | {"batch_size": min(rows, max(int(budget // alone), 1))}
    return config.updated({f"batching.{key}": value for key, value in caps.items()})
