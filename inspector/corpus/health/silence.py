"""Where each clip's sound starts and stops, for any threshold, from one decoding pass.

From each end of a clip, the pass keeps only the frames that are louder than all before them. The
first frame above any threshold is among those.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import numpy.typing as npt
import polars as pl

from ...collate.arrays import Samples
from ...collate.trimming import HOP, frame_levels, mixed
from ..memory import recall
from ..options import Progress
from ..problems import CorpusError
from ..reader import ClipReader
from ..table import Corpus
from .decoding import DecodingPass, Row, blocks_of, places

STAGE = "Measuring silence"

Positions = npt.NDArray[np.int64]

_SCHEMA = pl.Schema(
    {
        "start_frames": pl.List(pl.UInt32),
        "start_levels": pl.List(pl.Float32),
        "stop_frames": pl.List(pl.UInt32),
        "stop_levels": pl.List(pl.Float32),
        "kind": pl.String(),
    }
)


def sound_bounds(
    corpus: Corpus,
    top_db: float,
    *,
    rate: float | None,
    channels: str,
    progress: Progress | None = None,
) -> tuple[Positions, Positions]:
    """Each clip's start and stop, as `collate.trimming.sound_bounds` gives for its samples.

    They count samples at `rate`, or at the clip's own rate if that is None, after `channels`
    ("mono", "first" or "keep") is applied. A clip that can't be read keeps its whole length.
    Only the first call for a `rate` and `channels` decodes, and the index keeps its work.

    Raises:
        CorpusError: if the corpus was opened for Ray, and Ray can't do the work.
    """
    decoding = _pass(corpus, rate, channels)
    found = _recalled(corpus, decoding)
    if len(missing := found["_missing"].arg_true()):
        rest = corpus.subset(missing.to_numpy())
        _remember(rest, decoding, decoding.run(rest, progress))
        found = _recalled(corpus, decoding)
    lengths = _lengths(corpus, rate)
    first, last = (_first_above(found, end, top_db) for end in ("start", "stop"))
    stops = np.where(last < 0, lengths, np.minimum((last + 1) * HOP, lengths))
    return np.minimum(np.maximum(first, 0) * HOP, stops), stops


def _pass(corpus: Corpus, rate: float | None, channels: str) -> DecodingPass:
    """Settings that change nothing for this corpus share one pass."""
    if rate is not None and (corpus.clips["sample_rate"] == rate).all():
        rate = None
    if (corpus.clips["channels"] == 1).all():
        channels = "mono"
    measure = partial(_measure, rate=rate, channels=channels)
    return DecodingPass(f"silence {rate and float(rate)} {channels}", STAGE, _SCHEMA, measure)


def _memory(corpus: Corpus) -> dict[str, pl.DataFrame]:
    """Each pass's rows, by its name. The splits and subsets of a corpus share them."""
    return recall(corpus if corpus.parent is None else corpus.parent, "silence", dict)


def _recalled(corpus: Corpus, decoding: DecodingPass) -> pl.DataFrame:
    """A row for each clip, with `_missing` set where it has audio that is not yet measured."""
    nothing = pl.DataFrame(schema={"_place": pl.UInt64, **_SCHEMA})
    known = _memory(corpus).get(decoding.name, nothing).with_columns(_known=True)
    found = places(corpus).to_frame().join(known, on="_place", how="left", maintain_order="left")
    return found.with_columns(_missing=found["_known"].is_null() & corpus.clips["has_audio"])


def _remember(corpus: Corpus, decoding: DecodingPass, found: pl.DataFrame) -> None:
    memory, found = _memory(corpus), found.insert_column(0, places(corpus))
    memory[decoding.name] = pl.concat([memory.get(decoding.name, found.clear()), found]).unique(
        "_place"
    )


def _lengths(corpus: Corpus, rate: float | None) -> Positions:
    if rate is None:
        return corpus.clips["frames"].fill_null(0).to_numpy()
    return np.rint(corpus.seconds * rate).astype(np.int64)


def _first_above(found: pl.DataFrame, end: str, top_db: float) -> Positions:
    """From one end of each clip, the first frame that isn't silence; -1 if it wasn't measured."""
    counts = found[f"{end}_frames"].list.len().fill_null(0).to_numpy().astype(np.int64)
    frames, levels = (
        found[f"{end}_{name}"].explode().drop_nulls().to_numpy() for name in ("frames", "levels")
    )
    # A clip's levels rise to 0, so the first above the threshold follows all those below it.
    quiet = np.concatenate([[0], np.cumsum((levels <= np.float32(-top_db)) & (levels < 0))])
    stops = np.cumsum(counts)
    chosen = stops - counts + quiet[stops] - quiet[stops - counts]
    result = np.full(len(counts), -1, np.int64)
    result[counts > 0] = frames[chosen[counts > 0]]
    return result


def _measure(reader: ClipReader, row: int, *, rate: float | None, channels: str) -> Row:
    try:
        levels = frame_levels(_mixed_and_resampled(reader, row, rate, channels))
    except CorpusError as error:
        return None, None, None, None, error.kind
    starts, stops = _rising(levels), len(levels) - 1 - _rising(levels[::-1])
    return starts.tolist(), levels[starts].tolist(), stops.tolist(), levels[stops].tolist(), None


def _rising(levels: npt.NDArray[np.float32]) -> npt.NDArray[np.intp]:
    return np.flatnonzero(np.diff(np.maximum.accumulate(levels), prepend=-np.inf) > 0)


def _mixed_and_resampled(
    reader: ClipReader, row: int, rate: float | None, channels: str
) -> Iterator[Samples]:
    """The samples that the loader would get for the whole clip, in blocks."""
    import soxr

    clip = reader.info(row)
    blocks = (
        mixed(block, channels) for block in _first_frames(blocks_of(reader, row), clip.frames)
    )
    if rate is None or rate == clip.sample_rate:
        return blocks

    def resampled() -> Iterator[Samples]:
        width = clip.channels if channels == "keep" else 1
        resampler = soxr.ResampleStream(clip.sample_rate, rate, width)
        for block in blocks:
            yield resampler.resample_chunk(np.ascontiguousarray(block.reshape(-1, width)))
        yield resampler.resample_chunk(np.zeros((0, width), np.float32), last=True)

    return _first_frames(resampled(), round(clip.frames / clip.sample_rate * rate))


def _first_frames(blocks: Iterator[Samples], frames: int) -> Iterator[Samples]:
    for block in blocks:
        yield block[:frames]
        if (frames := frames - len(block)) <= 0:
            return
