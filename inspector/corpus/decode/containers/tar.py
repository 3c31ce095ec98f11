"""WebDataset tar shards: each audio member is a clip, described by the members of the same name.

Nothing is extracted, so a member's name is only ever a name.
"""

from __future__ import annotations

import posixpath
import tarfile
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, cast

from .. import audio
from .entry import MAX_RECORD_BYTES, SKIPPED, Entry, Reading
from .shard_file import DamagedShard, ShardFile, looks_packed, open_shard
from .sidecars import Sidecar, describe_clips, is_text, split_name

MAX_SIDECAR_BYTES = 1 << 20  # the transcript of some 20 hours

_LOOKED_AT = 200  # members: enough to get past the documents at an archive's start
_BLOCK = tarfile.BLOCKSIZE
_CUT = "The shard is cut short here. Copy or write it again."


def entries(path: str, reading: Reading) -> Iterator[Entry]:
    """An entry for each audio member, each problem, and each member that belongs to no clip."""
    clips: list[tuple[int, Entry]] = []
    sidecars: list[Sidecar] = []
    sample, key, names = 0, None, set[str]()
    with _opened(path) as file:
        try:
            for member in _members(file):
                reading.progress(file.stored_position())
                if isinstance(member, Entry):
                    yield member
                    continue
                name = member.name.encode(errors="backslashreplace").decode().removeprefix("./")
                if member.isdir():
                    continue
                if posixpath.basename(name).startswith(".") or "__MACOSX/" in name:
                    yield Entry(kind=SKIPPED, message="hidden or system files")
                    continue
                if name in names or split_name(name)[0] != key:
                    sample, key, names = sample + 1, split_name(name)[0], set()
                names.add(name)
                found = _content(file, path, member, name, reading.chosen)
                if isinstance(found, bytes):
                    sidecars.append(Sidecar(name, sample, found))
                elif found.kind == SKIPPED:
                    yield found
                else:
                    clips.append((sample, found))
        except DamagedShard as error:
            yield Entry().failed(error.kind, error.reason)
    yield from describe_clips(clips, sidecars, reading)


def may_hold_audio(path: str) -> bool:
    """False for a sound archive whose first members are neither audio nor grouped as samples."""
    try:
        with _opened(path) as file:
            names = []
            for member in islice(_members(file), _LOOKED_AT):
                if isinstance(member, Entry) or _is_audio(member.name):
                    return True
                names.append(split_name(member.name)[0])
    except (OSError, DamagedShard):
        return True
    return 3 * sum(one == other for one, other in pairwise(names)) > len(names)


def _opened(path: str) -> ShardFile:
    with ShardFile(path) as file:
        head = file.read(_BLOCK)
    return open_shard(path, looks_packed(head) and head[257:262] != b"ustar")


def _is_audio(name: str) -> bool:
    return posixpath.splitext(name)[1].lower() in audio.AUDIO_EXTENSIONS


def _content(
    file: ShardFile, path: str, member: tarfile.TarInfo, name: str, chosen: str | None
) -> Entry | bytes:
    """An audio member's entry, a sidecar's bytes, or an entry that says why it is neither."""
    field, offset, size = split_name(name)[1], member.offset_data, member.size
    if field != chosen and not _is_audio(name):
        small = member.isreg() and size <= MAX_SIDECAR_BYTES
        if small and is_text(data := file.read_at(offset, size)):
            return data
        ending = posixpath.splitext(name)[1][1:].lower() or None
        return Entry(kind=SKIPPED, message="other members of shards", unread=ending)
    if chosen not in (None, field):
        return Entry(kind=SKIPPED, message="other audio members of shards")
    entry = Entry(name, offset=offset, size=size, packed=file.packed, member=name)
    if not member.isreg() or member.issparse():
        return entry.failed("unreadable", "It is a link or a sparse file. Pack it as a file.")
    if not file.packed:
        return entry.probed(audio.Span(path, offset, size))
    if size > MAX_RECORD_BYTES:
        return entry.failed("too_large", "It is over 2 GB. Unpack the shard with gunzip.")
    return entry.probed(file.read_at(offset, size))


def _members(file: ShardFile) -> Iterator[tarfile.TarInfo | Entry]:
    """Members and problems. `tarfile` stops silently at a bad header, so its end is checked."""
    position: int | None = 0
    while position is not None:
        file.seek(position)
        try:
            archive = tarfile.TarFile(fileobj=cast(Any, file), encoding="utf-8")
            while (member := archive.next()) is not None and archive.offset > position:
                position = archive.offset
                cast(Any, archive).members.clear()
                yield member
        except DamagedShard:
            raise
        except (tarfile.TarError, ValueError, OverflowError, RecursionError):
            pass
        block = file.read_at(position, _BLOCK)
        if len(block) < _BLOCK:
            yield Entry().failed("truncated", _CUT)
            return
        if any(block):
            message = f"The tar header at byte {position:,} is corrupt. Copy the shard again."
            yield Entry().failed("corrupt", message)
        position = _next_header(file, position + _BLOCK)


def _next_header(file: ShardFile, position: int) -> int | None:
    """The next header, as after damage or where two archives were joined."""
    while blocks := file.read_at(position, 2048 * _BLOCK):
        for first in range(0, len(blocks), _BLOCK):
            if blocks.startswith(b"ustar", first + 257):
                return position + first
        position += len(blocks)
    return None
