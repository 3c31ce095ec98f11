"""Lhotse's cuts, each with its recording and one supervision."""

import gzip
import io
import json
from collections.abc import Sequence
from functools import cache
from typing import Any

import polars as pl

from ...collate.notices import Notice
from ...corpus.decode.audio import probe
from .tables import note_lost_targets

_FIELDS = ("text", "speaker", "language", "gender")  # of a supervision; the rest are `custom`


def lhotse_files(
    name: str, clips: pl.DataFrame, extras: Sequence[str], notices: list[Notice]
) -> dict[str, bytes]:
    note_lost_targets(clips, "Lhotse", notices)
    measure, buffer = cache(probe), io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=6, mtime=0) as file:
        for clip in clips.iter_rows(named=True):
            frames, channels = clip["frames"], clip["channels"]
            if any(clip[key] is not None for key in ("at_start", "at_channels", "target")):
                frames, _, channels, _ = measure(clip["path"])
            cut = _cut(clip, frames, list(range(channels)), extras)
            file.write(json.dumps(cut, ensure_ascii=False).encode() + b"\n")
    return {f"cuts_{name}.jsonl.gz": buffer.getvalue()}


def _cut(
    clip: dict[str, Any], frames: int, channels: list[int], extras: Sequence[str]
) -> dict[str, Any]:
    """`frames` and `channels` are those of the clip's whole file."""
    own = [int(n) for n in clip["at_channels"].split(",")] if clip["at_channels"] else channels
    span = {"id": clip["id"], "duration": clip["seconds"], "channel": own if own[1:] else own[0]}
    said = {key: clip[key] for key in ("text", "speaker", "label", "split", *extras)}
    custom = {key: value for key, value in said.items() if value is not None}
    fields = {key: str(custom.pop(key)) for key in _FIELDS if key in custom}
    supervision = {**span, "start": 0, "recording_id": clip["path"], **fields}
    recording = {
        "id": clip["path"],
        "sources": [{"type": "file", "channels": channels, "source": clip["path"]}],
        "sampling_rate": clip["sample_rate"],
        "num_samples": frames,
        "duration": frames / clip["sample_rate"],
        "channel_ids": channels,
    }
    return {
        **span,
        "start": clip["at_offset"] or 0,
        "supervisions": [supervision | ({"custom": custom} if custom else {})],
        "recording": recording,
        "type": "MultiCut" if own[1:] else "MonoCut",
    }
