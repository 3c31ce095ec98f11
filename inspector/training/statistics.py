"""The mean and variance of a corpus's features, measured once and kept in the config."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..collate import CollateConfig, CollateError
from ..collate.clips.sources import is_stream
from ..collate.config import check_config

_FLOAT32_STEP = 1.2e-7  # a spread below this share of the mean is only rounding


def fit_normalization(
    data: Any,
    config: CollateConfig,
    *,
    progress: Callable[[int, int], object] | None = None,
    **loader_options: Any,
) -> CollateConfig:
    """The config with `features.mean` and `features.std` measured on the data.

    There is a value for each feature or channel, over the real positions of one training epoch at
    speed 1. Give the training split, and measure again if the audio or features sections change.
    A feature that never varies gets a `std` of 1.

    >>> from inspector import open_corpus
    >>> corpus = open_corpus("sample_data/speech", split="test")
    >>> config = fit_normalization(corpus, CollateConfig().updated({"features.kind": "mfcc"}))
    >>> len(config.features.mean), len(config.features.std)
    (13, 13)

    Args:
        data: A corpus, a Dataset or a stream, as `make_dataloader` takes them.
        progress: Called with the rows done and their total, which is 0 for a stream.
        loader_options: For `make_dataloader`, such as `num_workers`, `transform` or `on_error`.

    Raises:
        CollateError: The data has NaNs or no samples, or the config doesn't fit it.
    """
    from ..collate import make_dataloader

    check_config(config)
    bare: dict[str, Any] = {"augment": {}, "padding": {}, "output": {}}
    bare |= {"batching": {"batch_size": 1, "seed": config.batching.seed}}
    bare |= {"features.mean": [], "features.std": []}
    loader = make_dataloader(data, config.updated(bare), rank=0, world_size=1, **loader_options)
    total = 0 if is_stream(data) else len(loader)
    count, mean, squares = 0, np.zeros(1), np.zeros(1)
    for done, batch in enumerate(loader, 1):
        values = batch["inputs"][0, : batch["lengths"][0]].numpy().astype(np.float64)
        if len(values):
            values = values.reshape(len(values), -1)
            if not np.isfinite(own := values.mean(axis=0)).all():
                name = f"Clip {batch['ids'][0]!r}" if "ids" in batch else "An item"
                raise CollateError(f"{name} has NaN or infinite values. Repair it, or exclude it.")
            # Chan's update, which stays exact where the mean is far larger than the spread.
            shift, share = own - mean, len(values) / (count + len(values))
            squares = squares + ((values - own) ** 2).sum(axis=0) + shift**2 * count * share
            count, mean = count + len(values), mean + shift * share
        if progress:
            progress(done, total)
    if not count:
        raise CollateError("The data has no samples to measure. Give clips that aren't empty.")
    std = np.sqrt(squares / count)
    std[std <= _FLOAT32_STEP * np.abs(mean)] = 1
    return config.updated({"features.mean": _short(mean), "features.std": _short(std)})


def _short(values: np.ndarray) -> list[float]:
    """With no more digits than float32 holds, to keep the file readable."""
    return [float(str(value)) for value in values.astype(np.float32)]
