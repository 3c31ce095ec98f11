"""Writing a run of clips to a draft file. This is the work that goes to other cores and nodes."""

from __future__ import annotations

import io
import os
import uuid
import warnings
import zlib
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...collate import CollateConfig, waveform
from ...collate.arrays import Samples
from ...collate.cuts import Cut, Cuts
from ...collate.items.example import Signal
from ...collate.labels import LabelEncoder, label_kind
from ...corpus import ClipInfo, ClipReader, CorpusError, CorpusWarning
from ...corpus.decode.containers import example, records
from ..errors import ExportError

SAMPLE_BYTES = {"float": 4, "int16": 2, "flac": 2}

_GZIP_LEVEL = 3  # Higher levels take several times as long, for a few per cent.
_MESSAGES_KEPT = 3


@dataclass(frozen=True)
class RecordFormat:
    """What is done to every clip. With no config, a clip is written as it is stored."""

    config: CollateConfig | None
    rate: float | None
    encoding: str
    gzip: bool
    is_series: bool
    paired: bool
    has_label: bool
    has_text: bool

    @property
    def has_starts(self) -> bool:
        """Whether the records say where in their clips they begin."""
        return bool(self.config and (self.config.length.has_windows or self.config.audio.trim_db))

    @property
    def has_ids(self) -> bool:
        """Whether the records hold class or token ids, or a score."""
        kind = label_kind(self.config.labels.kind if self.config else "none")
        return kind.column is not None and (self.has_label or (self.has_text and kind.is_tokens))


class Part(NamedTuple):
    """The records that follow one another in a shard, and the folder for their draft."""

    clips: ClipReader
    cuts: Cuts
    splits: list[str | None]
    folder: str


@dataclass
class Tally:
    """What became of some clips: written, written with samples cut to full scale, or left out."""

    records: int = 0
    clipped: int = 0
    unreadable: int = 0
    messages: tuple[str, ...] = ()

    def add(self, other: Tally) -> None:
        self.records += other.records
        self.clipped += other.clipped
        self.unreadable += other.unreadable
        self.messages = (*self.messages, *other.messages)[:_MESSAGES_KEPT]


def write_part(recipe: RecordFormat, part: Part) -> tuple[str, Tally]:
    """Write a draft, under a name of its own so that this is safe to repeat. Raises `OSError`."""
    path = os.path.join(part.folder, f"{uuid.uuid4().hex}.draft")
    tally = Tally()
    encoder = _Encoder(recipe, part.clips)
    deflater = zlib.compressobj(_GZIP_LEVEL, wbits=31) if recipe.gzip else None
    with open(path, "wb") as file, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CorpusWarning)
        for index, (cut, split) in enumerate(zip(part.cuts.to_list(), part.splits, strict=True)):
            try:
                record, clipped = encoder.record(index, cut, split)
            except CorpusError as error:
                tally.add(Tally(unreadable=1, messages=(str(error),)))
                continue
            for piece in records.frame(record):
                file.write(deflater.compress(piece) if deflater else piece)
            said = tuple(str(w.message) for w in caught if w.category is CorpusWarning)
            tally.add(Tally(1, clipped, messages=said))
            caught.clear()
        if deflater:
            file.write(deflater.flush())
        file.flush()
        os.fsync(file.fileno())
    return path, tally


class _Encoder:
    def __init__(self, recipe: RecordFormat, clips: ClipReader) -> None:
        self._recipe, self._clips = recipe, clips
        config = recipe.config or CollateConfig()
        self._labels = LabelEncoder(config.labels)

    def record(self, index: int, cut: Cut, split: str | None) -> tuple[bytes, bool]:
        """A clip's serialised Example, and whether any sample was beyond its encoding's range."""
        recipe, info = self._recipe, self._clips.info(index)
        rate = recipe.rate or info.sample_rate
        signals = {"audio": self._samples(index, cut, info, False)}
        frames, channels = signals["audio"].shape
        if not frames:
            raise CorpusError(f"{info.id} holds no samples at {rate:g} Hz.")
        if recipe.paired:
            signals["target"] = waveform.fit(self._samples(index, cut, info, True), frames)
            if signals["target"].shape[1] != channels:
                raise ExportError(
                    f"{info.id} and its target differ in their channels. Give a config with "
                    'audio.channels "mono".'
                )
        features: dict[str, example.Value] = {
            name: _encoded(samples, rate, recipe.encoding) for name, samples in signals.items()
        }
        features |= {
            "sample_rate": np.array([int(rate) if float(rate).is_integer() else rate]),
            "channels": np.array([channels]),
            "length": np.array([frames]),
        }
        strings = {"id": info.id, "label": info.label, "text": info.text, "speaker": info.speaker}
        strings |= {"split": split, "encoding": recipe.encoding}
        strings["kind"] = "series" if recipe.is_series else "audio"
        features |= {name: [(text or "").encode()] for name, text in strings.items()}
        if recipe.has_starts:
            features["start"] = np.array([cut.start])
        if recipe.has_ids:
            text = (info.text or "") if recipe.has_text else None
            ids = self._labels.encode(info.label or "", text)
            if self._labels.kind.is_multi_hot:
                ids = np.flatnonzero(np.asarray(ids))
            dtype = np.float32 if self._labels.kind.is_score else np.int64
            features["labels"] = np.asarray(ids, dtype).ravel()
        lossy = recipe.encoding != "float"
        clipped = lossy and not all(np.abs(samples).max() <= 1 for samples in signals.values())
        return example.encode(features), clipped

    def _samples(self, index: int, cut: Cut, info: ClipInfo, target: bool) -> Samples:
        """`[frames, channels]`, as the loader executes the cut, or with no config, as stored."""
        config, rate = self._recipe.config, self._recipe.rate
        read = partial(self._clips.read, index, target=target)
        if config is None or rate is None:
            return read()
        signal = Signal(info.frames, info.sample_rate, not self._recipe.is_series, read)
        samples = waveform.execute(signal, config, rate, cut)
        return samples if samples.ndim == 2 else samples[:, None]


def _encoded(samples: Samples, rate: float, encoding: str) -> example.Value:
    if encoding == "float":
        return samples.ravel()
    scaled = np.clip(samples, -1, 32767 / 32768)
    scaled[np.isnan(scaled)] = 0
    scaled *= 32768
    pcm = np.rint(scaled, out=scaled).astype("<i2")
    if encoding == "int16":
        return [pcm.tobytes()]
    import soundfile

    buffer = io.BytesIO()
    soundfile.write(buffer, pcm, int(rate), format="FLAC", subtype="PCM_16")
    return [buffer.getvalue()]
