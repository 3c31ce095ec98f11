"""The index: what earlier scans measured, kept in the user's cache folder.

Entries are Parquet files, which hold only data. Each is written under a temporary name and renamed,
so a reader sees a whole one or none. One that can't be read or written costs only time.
"""

from __future__ import annotations

import hashlib
import io
import os
import shutil
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import cache
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...collate.atomic import replacing
from ..options import Progress
from .folders import cache_folder, make_existing_private
from .threads import map_files

Schema = Mapping[str, Any]
"""Column names and their Polars types."""

SAVE_SECONDS = 20.0
"""How often a long scan saves its work, so that even a killed one resumes."""

TRANSIENT_KINDS = ("unreadable", "missing")
"""Kinds of problem that may be gone next time though the file is unchanged, and are not kept."""

MAX_BYTES = 2 << 30
"""The index's limit: the headers of some tens of millions of files."""

_DEAD_DRAFT_SECONDS = 3600  # An entry is written in seconds.
_CHUNK = 1 << 16  # files that are Python objects at once
# From Python 3.12 on Windows, `stat` and `fstat` differ in `st_ctime`, which there meant the birth.
_HAS_BIRTH = os.name == "nt" and hasattr(os.stat_result, "st_birthtime_ns")
_state = attrgetter("st_size", "st_mtime_ns", "st_birthtime_ns" if _HAS_BIRTH else "st_ctime_ns")


class Index:
    """The entries of one corpus."""

    def __init__(self, corpus: str, *, enabled: bool, progress: Progress) -> None:
        self.progress = progress
        self.folder: Path | None = None
        self._pruned = False
        base = Path(os.path.realpath(cache_folder()))
        # Nothing is written inside a corpus, even one that holds the cache folder.
        self.is_inside = base.is_relative_to(os.path.realpath(corpus))
        if enabled and not self.is_inside:
            make_existing_private()
            self.folder = base / "index" / _digest(corpus)
            with suppress(OSError):
                os.utime(self.folder)  # Its date says when the corpus was last opened.

    def rows(
        self,
        name: str,
        paths: pl.Series,
        measure: Callable[[str], tuple[Any, ...]],
        schema: Schema,
        stage: str,
    ) -> pl.DataFrame:
        """One row for each path, measuring only the files that are new or have changed.

        If `schema` begins with `_stamp`, `measure` gives the `stamp_of` the file that it opened,
        which saves looking each path up twice. That column is not returned.
        """
        files = pl.DataFrame({"_path": paths})
        wanted = [column for column in schema if column != "_stamp"]
        if self.folder is None:
            return self._measure(files, measure, schema, stage, None).select(wanted)
        name = f"{name} {dict(schema)}"
        known = self.load(name)
        if known is None:
            return self._measure(files, measure, schema, stage, (name, [])).select(wanted)
        found = known
        if not known["_path"].equals(paths):
            found = files.join(known, on="_path", how="left", maintain_order="left")
        found = found.with_row_index("_row")
        listed = found.filter(pl.col("_stamp").is_not_null())
        fresh = listed.filter(listed["_stamp"] == self.stamps(listed["_path"]))
        if fresh.height == files.height:
            return fresh.select(wanted)
        todo = found.select("_row", "_path").join(
            fresh, on="_row", how="anti", maintain_order="left"
        )
        kept = known.join(todo, on="_path", how="anti")
        new = self._measure(todo.select("_path"), measure, schema, stage, (name, [kept]))
        both = pl.concat([fresh, new.with_columns(todo["_row"]).select(fresh.columns)])
        return both.sort("_row").select(wanted)

    def table(self, name: str, path: str, measure: Callable[[str], pl.DataFrame]) -> pl.DataFrame:
        """The table made from one file, which is read again only if it has changed."""
        if self.folder is None:
            return measure(path)
        name, stamp = f"{name} {path}", _stamp(path)
        if stamp and (known := self.load(name, stamp)) is not None:
            return known
        table = measure(path)
        if stamp and not ("kind" in table.columns and table["kind"].is_in(TRANSIENT_KINDS).any()):
            self.save(name, table, stamp)
        return table

    def stamps(self, paths: pl.Series) -> pl.Series:
        """For each file, a number that changes when it does. Without an index, all are 0."""
        if self.folder is None:
            return pl.zeros(len(paths), pl.Int64, eager=True)
        stamps, done = np.empty(len(paths), np.int64), 0
        for first in range(0, len(paths), _CHUNK):
            for batch in map_files(_stamp, paths.slice(first, _CHUNK).to_list()):
                stamps[done : done + len(batch)] = batch
                done += len(batch)
                self.progress("Checking for changes", done, len(paths))
        return pl.Series(stamps)

    def _measure(
        self,
        files: pl.DataFrame,
        measure: Callable[[str], tuple[Any, ...]],
        schema: Schema,
        stage: str,
        entry: tuple[str, list[pl.DataFrame]] | None,
    ) -> pl.DataFrame:
        """Measure files, and save them under `entry`'s name together with its older rows."""

        def stamped(path: str) -> tuple[Any, ...]:
            # Stamped first: a file edited while it is read then looks changed next time.
            return (_stamp(path), *measure(path))

        columns = {"_stamp": pl.Int64, **schema} if entry else dict(schema)
        function = measure if len(columns) == len(schema) else stamped
        parts = [pl.DataFrame(schema=columns)]
        rows: list[tuple[Any, ...]] = []

        def gather() -> pl.DataFrame:
            if rows:
                values = {name: list(map(itemgetter(n), rows)) for n, name in enumerate(columns)}
                parts.append(pl.DataFrame(values, schema=columns))
                rows.clear()
            table = pl.concat(parts)
            return files.head(table.height).hstack(table)

        def save() -> None:
            if entry is not None:
                table = gather().filter(pl.col("_stamp") != 0)
                if "kind" in schema:
                    table = table.filter(~pl.col("kind").is_in(TRANSIENT_KINDS).fill_null(False))
                if table["_path"].hash().n_unique() < table.height:
                    table = table.unique("_path")
                if table.height:
                    self.save(entry[0], pl.concat([*entry[1], table]))

        done, saved = 0, time.monotonic()
        try:
            for first in range(0, files.height, _CHUNK):
                chunk = files["_path"].slice(first, _CHUNK).to_list()
                with closing(map_files(function, chunk)) as batches:
                    for batch in batches:
                        rows += batch
                        done += len(batch)
                        self.progress(stage, done, files.height)
                        if time.monotonic() - saved > SAVE_SECONDS:
                            save()
                            saved = time.monotonic()
                gather()
        finally:
            save()
        return gather()

    def load(self, name: str, stamp: int = 0) -> pl.DataFrame | None:
        """The entry saved under this name and stamp, if it is there and sound."""
        if self.folder is None:
            return None
        try:
            data = (self.folder / _digest(name)).read_bytes()
        except OSError:
            return None
        body = data[:-4]
        if data[-4:] != _seal(body, stamp):
            return None
        try:
            return pl.read_parquet(io.BytesIO(body))
        except pl.exceptions.PolarsError:
            return None

    def save(self, name: str, table: pl.DataFrame, stamp: int = 0) -> None:
        """Keep a table, if the index can be written."""
        if self.folder is None:
            return
        buffer = io.BytesIO()
        table.write_parquet(buffer, compression="lz4", statistics=False)
        with suppress(OSError):
            for folder in (self.folder.parent, self.folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            entry = self.folder / _digest(name)
            with replacing(entry, private=True) as draft, draft.open("wb") as handle:
                handle.write(buffer.getbuffer())
                handle.write(_seal(buffer.getbuffer(), stamp))
            if not self._pruned:
                self._pruned = True
                _prune(self.folder)


def _prune(own: Path) -> None:
    """Remove the entries of the corpora opened longest ago, until the index fits its limit."""
    others, total = [], 0
    for folder in own.parent.glob("[0-9a-f]" * len(own.name)):  # Anything else is the user's.
        with suppress(OSError):  # Another scan may be at work here.
            size = sum(entry.stat().st_size for entry in folder.glob("[!.]*"))
            others.append((folder.stat().st_mtime_ns, size, folder))
            total += size
            for draft in folder.glob(".*.tmp"):
                if time.time() - draft.stat().st_mtime > _DEAD_DRAFT_SECONDS:
                    draft.unlink()
    for _, size, folder in sorted(others):
        if total > MAX_BYTES and folder != own:
            shutil.rmtree(folder, ignore_errors=True)
            total -= size


def stamp_of(status: os.stat_result) -> int:
    """A number that changes with the file, even if its size and date were kept."""
    return hash(_state(status))


def _stamp(path: str) -> int:
    try:
        return stamp_of(os.stat(path))
    except (OSError, ValueError):
        return 0


def _seal(body: bytes | memoryview, stamp: int) -> bytes:
    """A checksum of an entry, of the file that it describes and of the code that wrote it."""
    return zlib.crc32(body, zlib.crc32(f"{stamp} {_code_version()}".encode())).to_bytes(4)


@cache
def _code_version() -> int:
    """Changes with this package's code, so that no length outlives the parser that found it."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))


def _digest(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), digest_size=12).hexdigest()
