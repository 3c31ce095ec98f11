"""One record of a shard, as a scan found it."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .. import audio
from ..audio.base import MAX_RATE

MAX_RECORD_BYTES = (1 << 31) - 1
"""Protocol buffers and Parquet pages end here too."""

MAX_LIST_ITEMS = 256
"""A longer list is a signal or a token sequence, not a set of labels."""

SKIPPED = "skipped"
GUESSED = "guessed"
NO_AUDIO = "no_audio_field"


class Reading(NamedTuple):
    """What listing a shard needs from the scan.

    `roles` says which of a record's fields has which role, and `chosen` is the field that the user
    named as the audio. `rate` stands in where bare samples have none. `progress` takes the bytes
    of the shard that are done.
    """

    roles: Callable[[tuple[str, ...]], Mapping[str, str]]
    chosen: str | None
    rate: float | None
    text_encoding: str | None
    progress: Callable[[int], None]


class Entry(NamedTuple):
    """A clip if it has `frames`, a problem if it has a `kind`, and a damaged clip if both.

    `part` names it within its shard, and `member` is the name that a table would give it. `fields`
    lists the names of the record's fields, one to a line: `column` is the audio, `others` has as
    JSON those that have no role, `unread` names those that can't be kept, and `other_audio` one of
    those that holds audio too. `offset` and `size` are bytes of the shard (inflated, if `packed`),
    and `coding` says what they hold. `row` locates a value that isn't stored verbatim, and
    `group` is the first row of its Parquet row group. `link` is the path of audio that
    the record only names.

    The kind `SKIPPED` counts something under `message`, and `GUESSED` names a text encoding.
    """

    part: str = ""
    frames: int | None = None
    sample_rate: float | None = None
    channels: int | None = None
    label: str | None = None
    text: str | None = None
    speaker: str | None = None
    split: str | None = None
    kind: str | None = None
    message: str | None = None
    fields: str | None = None
    link: str | None = None
    offset: int | None = None
    size: int | None = None
    packed: bool = False
    coding: str | None = None
    row: int | None = None
    group: int | None = None
    column: str | None = None
    member: str | None = None
    others: str | None = None
    unread: str | None = None
    other_audio: str | None = None

    def described(self, values: Mapping[str, Any], roles: Mapping[str, str]) -> Entry:
        """With the label, text, speaker, split and other fields that a record's `values` give."""
        found: dict[str, Any] = {
            role: as_text(values.get(roles.get(role, "")))
            for role in ("label", "text", "speaker", "split")
        }
        used = roles.values()
        rest = {name: value for name, value in values.items() if name not in used}
        if unread := [name for name, value in rest.items() if not _is_plain(value)]:
            found["unread"] = "\n".join(filter(None, [self.unread, *unread]))
        if others := {name: as_text(value) for name, value in rest.items() if name not in unread}:
            found["others"] = json.dumps(others)
        return self._replace(**found)

    def probed(self, source: audio.AudioInput) -> Entry:
        """With the length of the audio file in `source`, or with what is wrong with it."""
        try:
            frames, rate, channels, damage = audio.probe(source)
        except audio.Unreadable as error:
            return self.failed(error.kind, error.reason)
        entry = self._replace(frames=frames, sample_rate=rate, channels=channels, coding="file")
        return entry._replace(kind=damage[0], message=damage[1]) if damage else entry

    def of_samples(self, count: int, channels: int, rate: Any) -> Entry:
        """With the length of `count` bare samples, or with what is wrong with them."""
        if rate is None:
            return self.failed("rate_not_given", "The samples have no sample_rate.")
        if not isinstance(rate, int | float) or not math.isfinite(rate) or not 0 < rate <= MAX_RATE:
            return self.failed("no_rate", f"The sample_rate is {rate!r:.40}, which is not a rate.")
        if not count:
            return self.failed("empty", "The record holds no samples.")
        if channels < 1 or count % channels:
            return self.failed("corrupt", f"{count:,} samples don't fill {channels:,} channels.")
        return self._replace(frames=count // channels, sample_rate=rate, channels=channels)

    def failed(self, kind: str, message: str) -> Entry:
        return self._replace(frames=None, kind=kind, message=message)


def _is_plain(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) <= MAX_LIST_ITEMS and all(
            not isinstance(item, list) and _is_plain(item) for item in value
        )
    return 0 not in value if isinstance(value, bytes) else not isinstance(value, dict)


def as_text(value: Any) -> str | None:
    """A field as valid text, with a list's items joined by commas; None if it is empty."""
    if isinstance(value, list):
        value = ",".join(filter(None, (as_text(x) for x in value if not isinstance(x, list))))
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if value is None or isinstance(value, dict):
        return None
    return str(value).encode(errors="replace").decode().strip() or None
