"""Listing the records of many shards, through the index."""

from __future__ import annotations

import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import islice

import polars as pl

from ...context import Scan
from ...decode.containers.entry import Entry, Reading
from ...decode.containers.shard_file import DamagedShard, version_of
from ...manifests.columns import recognise
from ...problems import LFS_MESSAGE, CorpusError
from ...splits import split_in_name, splits_of

Entries = Callable[[str, Reading], Iterator[Entry]]

ROLES = ("label", "text", "speaker", "split", "sample_rate")
_SCHEMA = pl.Schema(
    dict.fromkeys(Entry._fields, pl.String())
    | dict.fromkeys(("frames", "channels", "offset", "size", "row", "group"), pl.Int64())
    | {"sample_rate": pl.Float64(), "packed": pl.Boolean()}
)
_ONE_OF = re.compile(r"(?P<stem>.*)-(?P<number>\d{5})-of-(?P<count>\d{5})(?P<rest>.*)")
_PROGRESS_SECONDS = 0.1  # as often as a progress bar is worth drawing
_LOOKED_AT = 8  # one damaged shard must not decide what the others are


def sample_files(files: list[str]) -> list[str]:
    """A few of the files, from all through the list."""
    return files[:: max(1, len(files) // _LOOKED_AT)]


def list_entries(
    scan: Scan,
    files: list[str],
    name: str,
    entries: Entries,
    by_hand: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """The `Entry` rows of every shard, with its `file`, `path` and `version`.

    `name` keys the index. `by_hand` maps roles to the records' fields, in place of the user's map.
    """
    options = scan.options
    by_hand = options.column_map if by_hand is None else by_hand
    sizes = [_size(scan.absolute(file)) for file in files]
    total, before, reported = sum(sizes), 0, 0.0

    def progress(done: int) -> None:
        nonlocal reported
        if (now := time.monotonic()) - reported > _PROGRESS_SECONDS:
            reported = now
            scan.progress("Reading shards (MB)", min(before + done, total) >> 20, total >> 20)

    roles = lru_cache(maxsize=64)(partial(roles_of, by_hand=by_hand))
    settings = by_hand.get("path") or None, options.series_rate, options.text_encoding
    reading, key = Reading(roles, *settings, progress), f"{name} {by_hand} {settings}"
    tables = []
    splits = _splits(files)
    for file, size in zip(files, sizes, strict=True):
        if not scan.is_lfs_pointer(file):
            table = scan.measure_shard(key, file, partial(_measure, entries, reading))
            split = pl.col("split").fill_null(pl.lit(splits[file], pl.String))
            tables.append(
                table.with_columns(split, file=pl.lit(file), path=pl.lit(scan.absolute(file)))
            )
        before += size
        scan.progress("Reading shards (MB)", before >> 20, total >> 20)
    if not tables:
        message = f"{scan.absolute(files[0])}: {LFS_MESSAGE}"
        raise CorpusError(message, causes=scan.causes(), layout=name)
    _report_absent_shards(scan, files)
    return pl.concat(tables)


def roles_of(fields: tuple[str, ...], by_hand: Mapping[str, str]) -> dict[str, str]:
    found = recognise(fields, [], by_hand)
    return {role: field for role, field in found.items() if role in ROLES}


def _measure(entries: Entries, reading: Reading, path: str) -> pl.DataFrame:
    version = None

    def guarded() -> Iterator[Entry]:
        nonlocal version
        try:
            # First, so that a change during the scan shows too.
            version = version_of(path, status := os.stat(path))
            if not status.st_size:
                yield Entry().failed("empty", "The shard is empty.")
                return
            yield from entries(path, reading)
        except DamagedShard as error:
            yield Entry().failed(error.kind, error.reason)
        except OSError as error:
            reason = error.strerror or error
            yield Entry().failed("unreadable", f"The shard can't be read: {reason}.")

    found, tables = guarded(), [pl.DataFrame(schema=_SCHEMA)]
    while rows := list(islice(found, 1 << 14)):
        values = dict(zip(_SCHEMA, zip(*rows, strict=True), strict=True))
        tables.append(pl.DataFrame(values, schema=_SCHEMA, strict=False))
    return pl.concat(tables).with_columns(version=pl.lit(version, pl.Int64))


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except OSError:
        return 0


def _splits(files: list[str]) -> dict[str, str | None]:
    """Each shard's split. Beside `train-00000-of-00002`, `other-00000-of-00001` is a split too."""
    splits = dict(zip(files, splits_of(files), strict=True))
    stems = {
        file: found["stem"]
        for file in files
        if (found := _ONE_OF.fullmatch(file.rpartition("/")[2])) and found["rest"]
    }
    if any(split_in_name(stem) == stem for stem in stems.values()):
        return splits | stems
    return splits


def _report_absent_shards(scan: Scan, files: list[str]) -> None:
    """A name such as `-00001-of-00008` tells what else there should be."""
    present: defaultdict[tuple[str, int], set[int]] = defaultdict(set)
    for file in [] if scan.is_file else files:
        if found := _ONE_OF.fullmatch(file):
            present[found["stem"], int(found["count"])].add(int(found["number"]))
    for (stem, count), numbers in present.items():
        if (absent := count - len(numbers)) > 0:
            first = next(n for n in range(count in numbers, count + 1) if n not in numbers)
            message = (
                f"{absent:,} of these {count:,} shards are missing. Finish copying or writing."
            )
            scan.problem(f"{stem}-{first:05}-of-{count:05}", "missing", message)
