"""The reader that goes beside the shards: `standalone.py`, with its settings filled in."""

from importlib import resources
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...collate import CollateConfig
from ...collate.features import filters, kaldi
from ...collate.features.mel import LogMel
from ...collate.labels import label_kind
from ...collate.notices import Fix, Notice
from ...collate.ruler import Ruler
from ..literals import python_block
from .contents import Contents
from .reader_batching import reader_buckets

_PLACEHOLDER = "SETTINGS: dict[str, Any] = {}\n"


class Reader(NamedTuple):
    """The file, what it can't do as asked, and the padding predicted for its batches."""

    source: bytes
    notices: list[Notice]
    padding: float


def reader_for(contents: Contents, prefix: str, shards: int) -> Reader:
    """Raises `CollateError` if the features don't suit the rate."""
    corpus, recipe = contents.corpus, contents.recipe
    notices: list[Notice] = []
    config = recipe.config or _plain_config(contents, notices)
    ruler = contents.ruler or Ruler(config, corpus.clips["sample_rate"][0])
    buckets = reader_buckets(ruler.cropped(contents.cuts.length), ruler, recipe.config is not None)
    notices += buckets.notices
    keep = config.audio.keeps_channels(corpus.is_series)
    channels = int(contents.channels[0]) if keep else None
    mixed = corpus.splits if len(corpus.splits) > 1 and not corpus.split_chosen else ()
    if mixed:
        text = f"The shards mix the splits {', '.join(mixed)}, so the reader asks for one."
        notices.append(Notice("splits", text, Fix("Write each on its own", "split")))
    if recipe.encoding == "flac":
        text = "TensorFlow has no FLAC op, so the reader decodes with the soundfile package."
        notices.append(Notice("flac", text, Fix("Do without it", "encoding", "int16")))
    fill: Any = config.padding.value
    if config.padding_mode == "silence":
        fill = ruler.features.silence(ruler.rate, channels or 1).tolist()
        fill = fill[0] if len(set(fill)) == 1 else fill
    labels = config.labels
    settings = {
        "prefix": prefix,
        "shards": shards,
        "compression": "GZIP" if recipe.gzip else "",
        "encoding": recipe.encoding,
        "whole_rate": all(float(rate).is_integer() for rate in _rates(contents)),
        "signals": ["audio", "target"] if recipe.paired else ["audio"],
        "splits": list(corpus.splits),
        "split_required": bool(mixed),
        "with_mixed_rates": [] if recipe.rate else _with_mixed_rates(corpus.clips),
        "allow_nan": config.audio.allow_nan,
        "channels": channels,
        "starts": recipe.has_starts,
        "max_samples": ruler.max_samples,
        "normalize": config.audio.normalize,
        "bucket_boundaries": (buckets.edges + 1).tolist(),
        "bucket_batch_sizes": buckets.sizes.tolist(),
        "drop_last": config.batching.drop_last,
        "seed": config.batching.seed % (1 << 31),
        "padded_lengths": _padded_lengths(ruler),
        "multiple_of": config.padding.multiple_of,
        "side": config.padding.side,
        "mode": config.padding_mode,
        "fill": fill,
        "layout": config.output.layout,
        "channel_axis": config.output.channel_axis,
        "labels": None
        if not recipe.has_ids
        else {
            "score": label_kind(labels.kind).is_score,
            "sequence": label_kind(labels.kind).is_tokens,
            "multi_hot": labels.depth if label_kind(labels.kind).is_multi_hot else None,
            "pad_value": labels.pad_value,
            "width": labels.width,
            "one_hot": labels.depth if labels.one_hot else None,
            "vocabulary": list(labels.vocabulary),
        },
        "mean": list(config.features.mean),
        "std": list(config.features.std),
        "features": _features(ruler),
    }
    template = resources.files(__package__).joinpath("standalone.py").read_text("utf-8")
    source = template.replace(_PLACEHOLDER, _PLACEHOLDER.replace("{}", python_block(settings)))
    return Reader(source.encode(), notices, buckets.padding)


def _rates(contents: Contents) -> list[float]:
    rate = contents.recipe.rate
    return [rate] if rate else contents.corpus.clips["sample_rate"].unique().sort().to_list()


def _with_mixed_rates(clips: pl.DataFrame) -> list[str]:
    """The splits whose clips can't share a batch, and "all" if the whole set can't."""
    is_mixed = pl.col("sample_rate").n_unique() > 1
    splits = clips.filter(is_mixed.over("split"))["split"].drop_nulls().unique().sort()
    return [*splits, "all"] if clips.select(is_mixed).item() else []


def _plain_config(contents: Contents, notices: list[Notice]) -> CollateConfig:
    """What the reader does when there is no config: buckets of 32 clips, padded with zeros."""
    if len(rates := _rates(contents)) > 1:
        listed = ", ".join(f"{rate:g}" for rate in rates[:8])
        text = (
            f"The clips have different sample rates ({listed} Hz), which the reader refuses to "
            "batch together. Give a config with audio.sample_rate."
        )
        notices.append(Notice("rates", text))
    fewest, most = contents.channels.min(), contents.channels.max()
    if fewest != most:
        text = (
            f"The clips have from {fewest} to {most} channels. The shards keep them, and the "
            "reader takes their mean."
        )
        notices.append(Notice("channels", text))
    keep = fewest == most and (most > 1 or contents.corpus.is_series)
    changes = {"audio.channels": "keep" if keep else "mono", "batching.strategy": "buckets"}
    return CollateConfig().updated(changes)


def _padded_lengths(ruler: Ruler) -> list[list[int]]:
    """`[samples, T]` pairs: a batch is padded to at least T if its longest clip exceeds samples."""
    config = ruler.config
    starts = [0, *ruler.edges.tolist()] if config.padding.to == "bucket" else [0]
    return [[start, int(ruler.padded(start + 1))] for start in starts]


def _features(ruler: Ruler) -> dict[str, Any] | None:
    """The window and mel bands themselves, so that the reader needs no formula for them."""
    extractor, settings, rate = ruler.features, ruler.config.features, ruler.rate
    if isinstance(extractor, kaldi.KaldiFbank):
        size, _, n_fft = kaldi.frame_sizes(rate)
        window, (margin, spare) = kaldi.window(rate)[:size], extractor.margins(rate)
        own = {
            "margin": margin,
            "spare": spare,
            "pad_mode": "symmetric" if settings.center else "constant",
            "preemphasis": kaldi.PREEMPHASIS,
        } | {"power": 2, "log": "ln", "log_floor": kaldi.LOG_FLOOR, "top_db": None}
    elif isinstance(extractor, LogMel):
        n_fft, window = settings.n_fft, filters.window(settings)
        own = {
            "margin": extractor.margin,
            "spare": 2 * extractor.margin - n_fft + extractor.hop,
            "preemphasis": None,
        } | settings.model_dump(include={"pad_mode", "power", "log", "log_floor", "top_db"})
    else:
        return None
    bands = []
    for band in extractor.filters(rate).T:
        bins = np.flatnonzero(band)
        first, last = (int(bins[0]), int(bins[-1])) if bins.size else (0, 0)
        bands.append([first, band[first : last + 1].tolist()])
    n_mfcc = settings.n_mfcc if "n_mfcc" in extractor.keys else None
    sizes = {"n_fft": n_fft, "hop": extractor.hop, "n_mfcc": n_mfcc}
    return sizes | own | {"window": window.tolist(), "mel_bands": bands}
