"""Which cuts go into the shards. All refusals come before any write."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ...collate import CollateConfig
from ...collate.arrays import Bools, Ints
from ...collate.batching.checks import notices_of
from ...collate.batching.schedule import Schedule
from ...collate.batching.selection import UNFIT, Fate, unfit_for_training
from ...collate.clips import clips_of
from ...collate.cuts import Cuts
from ...collate.notices import Fix, Notice
from ...collate.ruler import Ruler
from ...corpus import Corpus
from ...corpus.decode.containers.entry import MAX_RECORD_BYTES
from ...corpus.options import Progress
from ...wording import counted
from ..errors import ExportError
from .part import SAMPLE_BYTES, RecordFormat
from .support import supported_config

_FLAC_CHANNELS, _FLAC_RATE = 8, 655_350  # the format's limits
_RECORD_OVERHEAD = 200  # bytes of names and framing, roughly; it only helps to balance shards


@dataclass(frozen=True)
class Contents:
    """A row for each record: its clip, its cut, its channels and its rough size in bytes."""

    corpus: Corpus
    cuts: Cuts
    channels: Ints
    sizes: Ints
    recipe: RecordFormat
    ruler: Ruler | None
    notices: tuple[Notice, ...]


def plan_contents(
    corpus: Corpus,
    config: CollateConfig | None,
    encoding: str,
    gzip: bool,
    progress: Progress | None,
) -> Contents:
    """Plan the records. Raises `ExportError` or `CollateError`."""
    if absent := corpus.clips.filter(~pl.col("has_audio")).height:
        raise ExportError(
            f"{absent:,} of the {len(corpus):,} clips have a length but no audio here, and shards "
            "hold audio.",
            Fix("Say where it is", "audio_root"),
        )
    if not len(corpus):
        raise ExportError("The corpus has no clips to write. Choose another split or subset.")
    has_label, has_text = (corpus.has(name) for name in ("label", "text"))
    ruler, rate = None, None
    notices: list[Notice] = []
    if config is None:
        corpus, notices = _without_unfit(corpus)
        frames = corpus.clips["frames"].to_numpy()
        zeros = np.zeros_like(frames)
        cuts = Cuts(np.arange(len(frames)), zeros, frames, np.ones(len(frames)), zeros)
    else:
        cuts, ruler, notices = _plan_cuts(corpus, config, progress)
        config, rate = ruler.config, ruler.rate
        corpus = replace(corpus.subset(cuts.clip), split_chosen=corpus.split_chosen)
    channels = corpus.clips["channels"].to_numpy()
    if config is not None and not config.audio.keeps_channels(corpus.is_series):
        channels = np.ones_like(channels)
    targets = corpus.clips["target"].count() if config is None or config.items.aligned != () else 0
    if 0 < targets < len(corpus):
        raise ExportError(
            f"Only {targets:,} of {len(corpus):,} clips have a paired target.",
            Fix("Give every clip one, or leave the targets out", "columns", "target="),
        )
    highest = rate or corpus.clips["sample_rate"].to_numpy().max()
    _refuse_encoding(corpus, encoding, int(channels.max()), highest)
    sizes = cuts.length * channels * SAMPLE_BYTES[encoding] * (2 if targets else 1)
    if sizes.max() > MAX_RECORD_BYTES - (1 << 20):
        raise ExportError(
            f"{corpus.clips['id'][int(sizes.argmax())]} needs {sizes.max() / 1e9:.1f} GB, and a "
            "record holds at most 2 GB. Give a config that cuts it into windows, or excludes it."
        )
    text = sum(corpus.clips[name].str.len_bytes().fill_null(0) for name in ("id", "text"))
    sizes = sizes + np.array(text) + _RECORD_OVERHEAD
    recipe = RecordFormat(
        config, rate, encoding, gzip, corpus.is_series, targets > 0, has_label, has_text
    )
    return Contents(corpus, cuts, channels, sizes, recipe, ruler, tuple(notices))


def _without_unfit(corpus: Corpus) -> tuple[Corpus, list[Notice]]:
    """Without what a loader leaves out of training under any config. Records lose the marks."""
    unfit = unfit_for_training(clips_of(corpus), CollateConfig())
    is_training = ~corpus.held_out
    notices = [
        Notice("dropped", f"The shards lack {counted(count, 'training clip')}: {UNFIT[fate]}.")
        for fate, mask in unfit.items()
        if (count := int((mask & is_training).sum()))
    ]
    kept = corpus.filter(~(is_training & np.any([*unfit.values()], axis=0)))
    if not len(kept):
        raise ExportError(f"No clip is left. {notices[0].text}")
    return kept, notices


def _plan_cuts(
    corpus: Corpus, config: CollateConfig, progress: Progress | None
) -> tuple[Cuts, Ruler, list[Notice]]:
    """The cuts that are the same in every epoch, under the settings that shards support.

    Shards of validation and test splits alone follow `length.evaluation`.
    """
    is_held_out = corpus.held_out
    train, length = not is_held_out.all(), config.length
    schedule = Schedule(corpus, config, train=train, progress=progress)
    followed, notices = supported_config(schedule, config)
    notices += [notice for notice in notices_of(schedule) if notice.kind != "scan"]
    schedule = Schedule(corpus, followed, train=train)
    if any(schedule.clips.channel_orders(config)):
        raise ExportError(
            "The series' channels are in another order than audio.channel_names.",
            Fix("Read them in its order", "series_channels", ",".join(config.audio.channel_names)),
        )
    if train and length.evaluation != "same" and is_held_out.any():
        _refuse_partial_evaluation(schedule, is_held_out)
    kept = schedule.kept
    cuts = schedule.cut(kept, np.ones(len(kept)), None, np.zeros_like(kept))
    if train and length.too_long == "random_crop":  # The reader crops, so a record is whole.
        start, samples = schedule.trim_starts[cuts.clip], schedule.samples[cuts.clip]
        cuts = replace(cuts, start=start, length=samples)
    if dropped := len(corpus) - len(schedule.kept):
        notices.append(Notice("dropped", f"The config drops {dropped:,} of {len(corpus):,} clips."))
    if length.has_windows:
        text = (
            "length.too_long: each window is a record, so the windows are the same in every epoch."
        )
        notices.append(Notice("unsupported", text))
    return cuts, schedule.ruler, notices


def _refuse_partial_evaluation(schedule: Schedule, is_held_out: Bools) -> None:
    """Shards of several splits have one reader, which treats every clip as training does."""
    is_spoilt = schedule.fates == Fate.CROPPED
    if schedule.requested.evaluation == "auto":
        is_spoilt &= schedule.is_transcribed
    if count := int((is_held_out & (is_spoilt | schedule.is_dropped_by_limit)).sum()):
        raise ExportError(
            f"Among training's clips, {counted(count, 'validation or test clip')} would be dropped "
            "or cropped too, though length.evaluation keeps them whole.",
            Fix("Write each split on its own", "split"),
        )


def _refuse_encoding(corpus: Corpus, encoding: str, channels: int, rate: float) -> None:
    if encoding != "float" and corpus.is_series:
        raise ExportError(
            f"The encoding {encoding} holds values from -1 to 1 in 16 bits, which would damage a "
            "series.",
            Fix("Keep its values", "encoding", "float"),
        )
    if encoding == "flac" and (channels > _FLAC_CHANNELS or rate > _FLAC_RATE):
        raise ExportError(
            f"FLAC holds up to {_FLAC_CHANNELS} channels at up to {_FLAC_RATE:,} Hz, and the clips "
            f"reach {channels} and {rate:,g} Hz.",
            Fix("Store plain samples", "encoding", "int16"),
        )
