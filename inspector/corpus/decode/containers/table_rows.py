"""The clips in a table of Hugging Face's `datasets`, whether it is stored as Parquet or Arrow."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from .entry import NO_AUDIO, Entry, Reading, as_text

Locate = Callable[[int, bytes], int | None]
"""Given a row's number and its bytes, where they lie in the file, if they lie there verbatim."""

_AUDIO_NAMES = ("audio", "speech", "wav", "waveform", "audio_bytes", "flac", "mp3")
_MEDIA_TYPES = ("Image", "Video", "Pdf", "Nifti")
_NAME_COLUMNS = ("file_name", "file", "path", "id")


class Columns:
    """What each of a table's columns is used for. `audio` is None if none holds any."""

    def __init__(self, schema: Any, reading: Reading, otherwise: str | None = None) -> None:
        audio = reading.chosen or next(iter(audio_columns(schema)), otherwise)
        self.audio = audio if audio in schema.names else None
        self._roles = reading.roles(tuple(name for name in schema.names if name != audio))
        self._features, self._rate = _features(schema), reading.rate
        used = {audio, *self._roles.values()}
        self.read = [f.name for f in schema if f.name in used or _is_plain(f.type)]
        unread = [name for name in schema.names if name not in self.read]
        twin = next((name for name in audio_columns(schema) if name in unread), None)
        fields = "\n".join(schema.names)
        self._blank = Entry(fields=fields, unread="\n".join(unread) or None, other_audio=twin)

    def no_audio(self) -> Entry:
        return self._blank.failed(NO_AUDIO, "The file has no column of audio.")

    def entries(self, batch: Any, first: int, locate: Locate) -> Iterator[Entry]:
        """An entry for each row of a batch of the columns in `read`, from row `first`."""
        others = batch.drop_columns([self.audio]).to_pylist() or [{}] * len(batch)
        for row, (cell, values) in enumerate(zip(batch[self.audio], others, strict=True), first):
            named = {k: _class_name(v, self._features.get(k, {})) for k, v in values.items()}
            member = next((as_text(named[k]) for k in _NAME_COLUMNS if named.get(k)), None)
            entry = self._blank._replace(part=str(row), row=row, column=self.audio, member=member)
            rate = named.get(self._roles.get("sample_rate", ""), self._rate)
            yield _with_signal(entry.described(named, self._roles), cell, rate, locate)


def audio_columns(schema: Any) -> list[str]:
    """The columns that hold audio, the likeliest first."""
    import pyarrow as pa

    features, found = _features(schema), []
    for field in schema:
        kind = features.get(field.name, {}).get("_type")
        inside = {part.name for part in field.type} if pa.types.is_struct(field.type) else set()
        named = field.name.lower() in _AUDIO_NAMES
        if "bytes" in inside or "array" in inside:
            if kind not in _MEDIA_TYPES:
                found.append((not named, kind != "Audio", field.name))
        elif named and (_is_binary(field.type) or _is_list(field.type)):
            found.append((False, True, field.name))
    return [name for *_, name in sorted(found, key=lambda rank: rank[:2])]


def class_names(schema: Any, column: str) -> list[str]:
    """Those of a ClassLabel, or of a list of them, in the order of their numbers."""
    feature: Any = _features(schema).get(column, {})
    names = inner.get("names") if isinstance(inner := feature.get("feature", feature), dict) else []
    return [as_text(name) or "" for name in names] if isinstance(names, list) else []


def samples_of(cell: Any) -> npt.NDArray[Any]:
    """A list of samples, or of channels, as `[frames, channels]`. Raises `ValueError`."""
    samples = cell.values.to_numpy(zero_copy_only=False)
    if samples.dtype == object and len(samples):
        samples = np.stack(list(samples))
        samples = samples.T if len(samples) < samples.shape[-1] else samples
    if samples.dtype.kind not in "fi" or samples.ndim > 2:
        raise ValueError("The list holds no samples.")
    if samples.dtype.kind == "i" and samples.size and np.abs(samples.astype(float)).max() > 32768:
        raise ValueError("The list holds integers beyond 16-bit PCM.")
    return samples if samples.ndim == 2 else samples[:, None]


def _with_signal(entry: Entry, cell: Any, rate: Any, locate: Locate) -> Entry:
    import pyarrow as pa

    link = None
    if cell.is_valid and pa.types.is_struct(cell.type):
        names = {part.name for part in cell.type}
        link = as_text(cell["path"].as_py()) if "path" in names else None
        entry = entry._replace(member=link or entry.member)
        for name in ("sampling_rate", "sample_rate"):
            rate = cell[name].as_py() if name in names else rate
        cell = cell["bytes" if "bytes" in names else "array"]
    elif pa.types.is_string(cell.type) or pa.types.is_large_string(cell.type):
        return entry._replace(link=cell.as_py() or "", member=cell.as_py())
    if not cell.is_valid:
        return entry._replace(link=link) if link else entry.failed("empty", "The row has no audio.")
    if _is_list(cell.type):
        try:
            samples = samples_of(cell)
        except ValueError as error:
            return entry.failed("not_audio", str(error))
        return entry.of_samples(samples.size, samples.shape[1], rate)._replace(coding="cell")
    if not _is_binary(cell.type):
        return entry.failed("not_audio", f"The column holds {cell.type}, not audio.")
    data = cell.as_py()
    entry = entry.probed(data)
    if not data:
        return entry
    if (offset := locate(entry.row or 0, data)) is None:
        return entry._replace(coding="cell", size=len(data))
    return entry._replace(offset=offset, size=len(data))


def _is_plain(kind: Any) -> bool:
    """Whether a type is text, a number or the like, or a list of texts or of class numbers."""
    import pyarrow as pa

    if _is_list(kind):
        return str(kind.value_type) in ("string", "large_string", "int64")
    return not (pa.types.is_nested(kind) or "binary" in str(kind) or "extension" in str(kind))


def _features(schema: Any) -> dict[str, dict[str, Any]]:
    """What `datasets` says of each column."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {name: value for name, value in features.items() if isinstance(value, dict)}
    except (TypeError, KeyError, ValueError, AttributeError, RecursionError):
        return {}


def _class_name(value: Any, feature: Any) -> Any:
    """A ClassLabel's name for its number. The library writes -1 for no label."""
    if not isinstance(feature, dict):
        return value
    if isinstance(value, list):
        return [_class_name(item, feature.get("feature")) for item in value]
    names = feature.get("names")
    if not isinstance(names, list) or not isinstance(value, int):
        return value
    return None if value < 0 else names[value] if value < len(names) else value


def _is_binary(kind: Any) -> bool:
    return str(kind) in ("binary", "large_binary", "binary_view")


def _is_list(kind: Any) -> bool:
    return str(kind).startswith(("list<", "large_list<", "fixed_size_list<"))
