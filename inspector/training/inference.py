"""One new clip, prepared as the clips were in training."""

import os
from typing import Any

from ..collate import CollateConfig, CollateError
from ..collate.config import check_config
from ..collate.labels import label_kind
from ..collate.notices import Notice
from ..corpus import open_corpus

_EVERY_WINDOW = 10**9  # the largest `batching.batch_size`


def preprocess(
    clip: Any, config: CollateConfig, *, processor: Any = None, **options: Any
) -> dict[str, Any]:
    """A batch of one clip, with the tensors that `make_dataloader(train=False)` would give it.

    The clip is never dropped, and the batch has no labels. Under `length.too_long: "windows"` it
    has a row for each window.

    >>> config = CollateConfig().updated({"audio.sample_rate": 8000, "features.kind": "log_mel"})
    >>> list(preprocess("sample_data/speech/clips/command-030.mp3", config)["inputs"].shape)
    [1, 98, 40]

    Args:
        clip: The path of a file, or an item such as `{"audio": samples, "sample_rate": 16000}`.
        processor: A Hugging Face processor, as for `make_dataloader`.
        options: For `open_corpus`, such as `series_rate`.

    Raises:
        CorpusError: The file can't be read.
        CollateError: The path holds several clips, or the clip is too long for a fixed shape.
    """
    from ..collate import make_dataloader

    check_config(config)
    data: Any = [clip]
    if isinstance(clip, str | os.PathLike):
        options = {"cache": False, "split": "all", **options}
        data, names = open_corpus(clip, **options), config.audio.channel_names
        if names and len(data.channel_names) > len(names) and "series_channels" not in options:
            data = open_corpus(clip, series_channels=names, **options)
        if len(data) > 1:
            raise CollateError(
                f"{os.fspath(clip)} holds {len(data):,} clips. Give one file, or use "
                "make_dataloader(open_corpus(path), config, train=False)."
            )
        if config.audio.sample_rate is None and processor is None and not data.is_series:
            Notice(
                "own_rate",
                f"The config has no audio.sample_rate, so the file stays at its own "
                f"{data.clips['sample_rate'][0]:g} Hz. Set that key to the rate of the training.",
            ).warn()
    settings = config.updated(_for_one_clip(config, processor))
    (batch,) = make_dataloader(
        data, settings, train=False, rank=0, world_size=1, processor=processor
    )
    return batch


def _for_one_clip(config: CollateConfig, processor: Any) -> dict[str, Any]:
    """Changes that turn off whatever drops a clip, or needs a label or batch-mates."""
    changes: dict[str, Any] = {
        "exclude": [],
        "ctc": {},
        "labels": {"kind": "none"},
        "items.label": None,
        "items.aligned": [],
        "items.passthrough": [],
        "batching": {"batch_size": _EVERY_WINDOW, "edges": config.batching.edges},
    }
    if config.padding.to == "bucket" and not config.batching.edges:
        changes["padding.to"] = "longest"  # its edges were fitted to the training clips
    if config.length.too_short == "drop":
        changes["length.min_seconds"] = None
    # The file has no transcript yet, and a model that gives one must hear all of it.
    gives_text = label_kind(config.labels.kind).is_tokens or (
        config.labels.kind == "auto" and hasattr(processor, "tokenizer")
    )
    is_auto = "auto" in (config.length.too_long, config.length.evaluation)
    if config.length.too_long == "drop" or (gives_text and is_auto):
        changes["length.evaluation"] = "whole"
    return changes
