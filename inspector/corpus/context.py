"""One scan in progress: its files, its index, and what it has to report."""

from __future__ import annotations

import copy
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import polars as pl

from ..collate.notices import Fix, Notice
from .decode.audio import AUDIO_EXTENSIONS
from .memory import recall
from .options import Progress, ScanOptions
from .problems import LFS_MESSAGE, LFS_SIGNATURE, PROBLEM_SCHEMA, CorpusError, problem_table
from .storage.confine import Fence
from .storage.index import Index, Schema
from .storage.listing import Listing, walk

MAX_NEIGHBOURS = 2_000_000
"""The most files that are listed in search of one manifest's audio. That takes a few
seconds, where the manifest lies in a home folder."""


@dataclass(eq=False)
class Memo:
    """What is worked out once in a scan, and shared by the layouts that are tried."""

    tables: pl.DataFrame | None = None
    """The files that may be tables, the likeliest first."""
    stems: pl.Series | None = None
    """The sorted hashes of the audio files' names, without extensions."""
    transcripts: pl.DataFrame | None = None
    """Each audio file, with its transcript file."""
    nearby: list[pl.Series] = field(default_factory=list)
    """The files in the folders that were searched for the audio of one manifest."""


class Scan:
    """What a layout works with.

    `root` is an absolute folder. `files` holds POSIX paths from it, sorted, without litter or
    anything outside `options.confine`: every file under a folder, or the one file that the user
    named (`is_file`). Wherever a method takes a file, an absolute path will do too. `used` holds
    the files that have been accounted for, beyond a layout's own and its clips. `set_aside` holds
    the tables that a layout found but left to be joined or named. `other_columns` are those of
    the tables that were not used, to which the user may give roles. `id_column` is that of a
    long table, by which the tables beside it name its series.
    """

    def __init__(self, path: str, options: ScanOptions, progress: Progress | None = None) -> None:
        self.path = path
        self.is_file = not os.path.isdir(path)
        self.root = os.path.dirname(path) if self.is_file else path
        self.prefix = os.path.join(self.root, "").replace(os.sep, "/")
        self.options = options
        self.progress: Progress = progress or (lambda stage, done, total: None)
        self.fence = Fence(options.confine)
        self.index = Index(path, enabled=options.cache, progress=self.progress)
        self.memo = Memo()
        self.listing = Listing([os.path.basename(path)])
        if not self.is_file:
            self.listing = walk(self.root, self.fence, self.progress)
            if options.join is not None:  # It must not be taken for the manifest.
                with suppress(ValueError):
                    own = os.path.relpath(os.path.realpath(options.join), os.path.realpath(path))
                    self.listing.files.remove(own.replace(os.sep, "/"))
        self.files = self.listing.files
        self.folders: set[str] = set()
        self._touched: set[str] = {options.join} if options.join else set()
        self._start_report()

    def for_layout(self, files: Iterable[str]) -> Scan:
        """A scan of the same files with a report of its own, for a layout that reads `files`."""
        self.touch(files)
        scan = copy.copy(self)
        scan._start_report()
        return scan

    def _start_report(self) -> None:
        self._notices: dict[Hashable, tuple[Notice, str | None]] = {}
        self.skipped: Counter[str] = self.listing.skipped.copy()
        self.used: set[str] = set()
        self.set_aside: list[str] = []
        self.other_columns: list[str] = []
        self.id_column: str | None = None
        self._rows: list[tuple[str, str, str, str | None]] = []
        self._tables: list[pl.DataFrame] = []
        for file, kind, message in self.listing.problems:
            self.problem(file, kind, message)

    def absolute(self, file: str) -> str:
        return file if os.path.isabs(file) else self.prefix + file

    def with_suffix(self, *suffixes: str) -> list[str]:
        """The files whose names end in one of these lower-case suffixes, in any case."""
        names = self.others if AUDIO_EXTENSIONS.isdisjoint(suffixes) else self.names
        return names.filter(ends_with(pl.col("file"), suffixes))["file"].to_list()

    def matching(self, pattern: str) -> list[str]:
        """The files, other than audio, whose whole name matches a pattern in any case."""
        if self.others.is_empty():  # compiling the patterns takes as long as reading 500 headers
            return []
        found = pl.col("file").str.contains(f"(?i)(?:^|/)(?:{pattern})$")
        return self.others.filter(found)["file"].to_list()

    @cached_property
    def names(self) -> pl.DataFrame:
        """`files`, as the column `file`."""
        return pl.DataFrame({"file": self.files}, schema={"file": pl.String})

    @property
    def neighbours(self) -> pl.DataFrame:
        """The `names` that a scan of the root would have, also where the user named one file."""
        return recall(self.memo, "neighbours", self._list_root) if self.is_file else self.names

    def _list_root(self) -> pl.DataFrame:
        try:
            files = walk(self.root, self.fence, self.progress, MAX_NEIGHBOURS).files
        except CorpusError:
            files = []
        return pl.DataFrame({"file": files}, schema={"file": pl.String})

    @cached_property
    def audio(self) -> pl.DataFrame:
        """The `names` that have an audio extension."""
        return self.names.filter(self._is_audio)

    @cached_property
    def others(self) -> pl.DataFrame:
        """The `names` that have none."""
        return self.names.filter(~self._is_audio)

    @cached_property
    def _is_audio(self) -> pl.Series:
        return self.names.select(ends_with(pl.col("file"), AUDIO_EXTENSIONS)).to_series()

    def beside(self, file: str, name: str) -> str | None:
        """The file called `name` in the folder of `file`, if it exists and may be read."""
        found = file[: file.rfind("/") + 1] + name
        path = self.absolute(found)
        if not (self.fence.allows(path) and os.path.isfile(path)):
            return None
        self.touch([found])
        return found

    def touch(self, files: Iterable[str]) -> None:
        """Count files as the corpus's own, so that no output replaces them. A folder's all are."""
        if self.is_file:
            self._touched.update(files)

    def sources(self) -> tuple[str, ...]:
        """The absolute paths of the manifests and the like, but for those in a scanned folder."""
        files = (file for file in self._touched | self.used if self.is_file or os.path.isabs(file))
        return tuple(sorted({self.absolute(file) for file in files}))

    def head(self, file: str, size: int = 4096) -> bytes:
        """A file's first bytes; none if it can't be read."""
        try:
            with open(self.absolute(file), "rb") as handle:
                return handle.read(size)
        except OSError:
            return b""

    def is_lfs_pointer(self, file: str) -> bool:
        """Whether the file is a Git LFS pointer, which is then reported as a problem."""
        if pointer := self.head(file, len(LFS_SIGNATURE)) == LFS_SIGNATURE:
            self.problem(file, "lfs_pointer", LFS_MESSAGE)
        return pointer

    def measure_files(
        self,
        name: str,
        files: Sequence[str] | pl.Series,
        measure: Callable[[str], tuple[Any, ...]],
        schema: Schema,
        stage: str = "Reading headers",
    ) -> pl.DataFrame:
        """One row of `schema` for each file, in order, from the index or from `measure(path)`.

        `name` keys the index, so it must hold every option that the result depends on. `measure`
        gets an absolute path, may run in threads, and returns its failures as values. A row whose
        `kind` column is "unreadable" or "missing" is not kept, since that may pass.
        """
        paths = pl.Series("file", files, pl.String)
        absolute = paths.str.contains(r"^(?:/|[A-Za-z]:[/\\])" if os.name == "nt" else "^/")
        if not absolute.all():
            paths = paths.zip_with(absolute, self.prefix + paths)
        return self.index.rows(name, paths, measure, schema, stage)

    def measure_shard(
        self, name: str, file: str, measure: Callable[[str], pl.DataFrame]
    ) -> pl.DataFrame:
        """The table that `measure(path)` makes of one big file, kept until the file changes.

        Keep the file's problems in that table too, and report them from it.
        """
        return self.index.table(name, self.absolute(file), measure)

    def problem(self, path: str, kind: str, message: str) -> None:
        """List a problem with a file that gives no clip."""
        self._rows.append((path, kind, message, None))

    def add_problems(self, table: pl.DataFrame) -> None:
        """List many problems: the columns `path`, `kind`, `message` and optionally `id`."""
        if "id" not in table.columns:
            table = table.with_columns(id=None)
        self._tables.append(table.select(PROBLEM_SCHEMA.names()).cast(PROBLEM_SCHEMA))

    def note(
        self,
        text: str,
        kind: Literal["note", "guess", "unused"] = "note",
        fix: Fix | None = None,
        *,
        topic: Hashable = None,
        file: str | None = None,
    ) -> None:
        """Say what the scan did ("note"), or what may change the data ("guess" or "unused").

        Only the first notice on a `topic` is kept. One about a `file` goes if that is passed over.
        """
        self.add_notice(Notice(kind, text, fix), topic=topic, file=file)

    def add_notice(
        self, notice: Notice, *, topic: Hashable = None, file: str | None = None
    ) -> None:
        self._notices.setdefault(topic or notice, (notice, file))

    @property
    def notices(self) -> tuple[Notice, ...]:
        return tuple(
            notice for notice, file in self._notices.values() if file not in self.set_aside
        )

    def skip(self, reason: str, count: int = 1) -> None:
        """Count files or rows that are neither clips nor problems."""
        if count:
            self.skipped[reason] += count

    def pass_over(self, file: str, rows: int) -> None:
        """Count the rows of a table that turned out not to be about the audio here."""
        self.set_aside.append(file)
        self.skip("rows of tables that list other audio", rows)

    def causes(self, root: str | None = None) -> pl.DataFrame:
        """The cause of every problem so far, with paths from the root (or from one above it)."""
        table = pl.concat([problem_table(self._rows), *self._tables])
        path = pl.col("path")
        if root not in (None, self.prefix):
            ours = path.is_in(self.names["file"].implode())
            path = pl.when(ours).then(self.prefix + path).otherwise(path)
        return table.with_columns(path=path.str.strip_prefix(root or self.prefix))


def ends_with(name: pl.Expr, suffixes: Sequence[str] | frozenset[str]) -> pl.Expr:
    """Whether a name ends in one of the suffixes, in any case."""
    choices = "|".join(pl.escape_regex(suffix) for suffix in sorted(suffixes))
    return name.str.contains(f"(?i)(?:{choices})$")


def without_audio_endings(path: pl.Expr) -> pl.Expr:
    """`SX1` for `SX1.WAV`, and for `SX1.WAV.wav`, which was converted from it."""
    return path.str.replace(rf"(?i)(?:{'|'.join(map(pl.escape_regex, AUDIO_EXTENSIONS))})+$", "")
