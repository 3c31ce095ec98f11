"""The members of a tar shard that describe its audio members: transcripts, labels and JSON."""

from __future__ import annotations

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...storage.encoding import encoding_of, is_guess
from .entry import GUESSED, SKIPPED, Entry, Reading

_FIELD_OF = {"txt": "text", "cls": "label", "lab": "text", "normalized.txt": "text"}


class Sidecar(NamedTuple):
    """`sample` numbers the runs of adjacent members that share a key, as WebDataset groups them."""

    name: str
    sample: int
    data: bytes


def split_name(name: str) -> tuple[str, str]:
    """A member's key and its field: what comes before and after the file name's first dot."""
    folder = name.rfind("/") + 1
    base, _, field = name[folder:].partition(".")
    return name[:folder] + base, field.lower()


def is_text(data: bytes) -> bool:
    """False for pickles, arrays, images and other binary members."""
    return data[:1] != b"\x80" and (0 not in data or data[:2] in (b"\xff\xfe", b"\xfe\xff"))


def describe_clips(
    clips: list[tuple[int, Entry]], sidecars: list[Sidecar], reading: Reading
) -> Iterator[Entry]:
    """Each clip, given with its sample's number, with what its sidecars say; and their problems.

    A sidecar describes the audio of its name in its own sample. One that stands apart describes
    that audio only if just one sample has the name, since keys may come back with other audio.
    """
    samples: defaultdict[str, set[int]] = defaultdict(set)
    for sample, clip in clips:
        for key in _keys(clip.part):
            samples[key].add(sample)
    # Each is too short to guess from. Those with NULs are UTF-16, and say so themselves.
    texts = b"\n".join(data for _, _, data in sidecars if 0 not in data)
    encoding = encoding_of(texts, reading.text_encoding)
    if is_guess(encoding, reading.text_encoding):
        yield Entry(kind=GUESSED, message=encoding)
    said: defaultdict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
    without_audio = set()
    for name, sample, data in sidecars:
        key, field = split_name(name)
        stem, extension = posixpath.splitext(name)
        if stem in samples:  # take.1.txt describes take.1.wav, and not take.2.wav.
            key, field = stem, extension[1:].lower()
        if key not in samples:
            without_audio.add((key, sample))
            continue
        try:
            if sample not in samples[key]:
                if len(samples[key]) > 1:
                    raise ValueError("it is next to none of the several audio members of its name")
                (sample,) = samples[key]
            said[key, sample].update(_values(field, data, encoding))
        except (ValueError, RecursionError) as error:
            yield Entry(name).failed("bad_metadata", f"It is not used: {error}. Repack the shard.")
    for sample, clip in clips:
        values = {k: v for key in _keys(clip.part) for k, v in said.get((key, sample), {}).items()}
        fields = "\n".join([split_name(clip.part)[1], *values])
        yield clip.described(values, reading.roles(tuple(values)))._replace(fields=fields)
    for _ in without_audio:
        yield Entry(kind=SKIPPED, message="samples in shards with no audio")


def _keys(name: str) -> tuple[str, str]:
    return split_name(name)[0], posixpath.splitext(name)[0]


def _values(field: str, data: bytes, encoding: str) -> dict[str, Any]:
    """The fields that a sidecar gives. Raises `ValueError`."""
    text = data.decode(encoding_of(data, encoding)).removeprefix("\ufeff")
    if not field.endswith("json"):
        return {_FIELD_OF.get(field, field.removesuffix(".txt").removesuffix(".cls")): text}
    try:
        values = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON ({error})") from None
    if not isinstance(values, dict):
        return {field: values}
    return {name: value for name, value in values.items() if name.isprintable()}
