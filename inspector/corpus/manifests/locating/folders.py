"""Looking up many paths at once, by listing their folders rather than asking for each file."""

from __future__ import annotations

import os
import posixpath
import unicodedata
from collections.abc import Collection
from contextlib import suppress

import polars as pl

from ...context import Scan, ends_with
from ...decode.audio import AUDIO_EXTENSIONS
from ...naming import folder_of, name_of
from ...problems import CorpusError
from ...storage.listing import printable, walk
from ...storage.threads import map_files
from .fileset import FileSet


class Folders:
    """The folders listed so far. None outside the scan's fence is ever opened.

    `homes` are the folders that hold manifests.
    """

    def __init__(self, scan: Scan, homes: Collection[str] = ()) -> None:
        self.scan = scan
        self.homes = homes
        self._real: dict[str, str | None] = {}
        self._subfolders: dict[str, dict[str, str]] = {}
        self._trees: dict[str, FileSet] = {}
        self._listed: dict[str, FileSet] = {}
        if not scan.is_file:
            own = FileSet(scan.prefix + scan.names["file"])
            folders = scan.prefix + scan.names.select(folder_of(pl.col("file")).unique())["file"]
            self._listed = dict.fromkeys(folders, own)
            self._real = {folder: folder for folder in self._listed}

    @property
    def file_sets(self) -> list[FileSet]:
        """Every file in those folders."""
        return list(dict.fromkeys(self._listed.values()))

    @property
    def searched(self) -> list[FileSet]:
        """The audio in each tree that was searched by name."""
        return list(self._trees.values())

    def real(self, folder: str) -> str | None:
        """An absolute folder as the disk spells it, ending in a slash; None if there is none."""
        if folder not in self._real:
            self._real[folder] = self._spell(folder)
        return self._real[folder]

    def subfolders(self, folder: str) -> dict[str, str]:
        """The names in a real folder that aren't plain files, keyed by their loose form."""
        if folder not in self._subfolders:
            try:
                with os.scandir(folder) as entries:
                    names = [e.name for e in entries if not e.is_file(follow_symlinks=False)]
            except OSError:
                names = []
            self._subfolders[folder] = {_loose(n): n for n in sorted(names) if printable(n) == n}
        return self._subfolders[folder]

    def tree(self, folder: str) -> FileSet:
        """The audio files at any depth under a real folder."""
        if folder not in self._trees:
            scan, file = self.scan, pl.col("file")
            if folder == scan.prefix and scan.is_file:
                paths = folder + scan.neighbours.filter(ends_with(file, AUDIO_EXTENSIONS))["file"]
            elif not scan.is_file and folder.startswith(scan.prefix):
                below = file.str.starts_with(folder.removeprefix(scan.prefix))
                paths = scan.prefix + scan.audio.filter(below)["file"]
            else:
                try:
                    names = walk(folder, scan.fence, scan.progress).files
                except CorpusError:
                    names = []
                files = pl.DataFrame({"file": names}, schema={"file": pl.String})
                paths = folder + files.filter(ends_with(file, AUDIO_EXTENSIONS))["file"]
            self._trees[folder] = FileSet(paths)
        return self._trees[folder]

    def lookup(self, paths: pl.Series) -> pl.Series:
        """Each absolute path as the disk spells it, or null. An audio extension may be left out."""
        found = pl.repeat(None, len(paths), dtype=pl.String, eager=True).alias("path")
        table = paths.to_frame("asked").with_columns(folder=folder_of(pl.col("asked")))
        asked = table["folder"].drop_nulls().unique().to_list()
        real = {folder: spelled for folder in asked if (spelled := self.real(folder))}
        if not real:
            return found
        self._list(sorted(set(real.values()) - self._listed.keys()))
        if len(real) < len(asked) or any(folder != spelled for folder, spelled in real.items()):
            folder = pl.col("folder").replace_strict(real, default=None, return_dtype=pl.String)
            paths = table.select(folder + name_of(pl.col("asked"))).to_series()
        sets = [files for files in dict.fromkeys(map(self._listed.get, real.values())) if files]
        for files in sets:
            found = found.fill_null(files.exact(paths))
        for files in sets:
            if len(left := (found.is_null() & paths.is_not_null()).arg_true()):
                found = found.scatter(left, files.loose(paths[left], pl.col("path")))
        return found

    def _list(self, folders: list[str]) -> None:
        paths = []
        for batch in map_files(self._files_in, folders):
            paths += [path for files in batch for path in files]
            self.scan.progress("Finding files", len(paths), 0)
        self._listed |= dict.fromkeys(folders, FileSet(pl.Series(paths, dtype=pl.String)))

    def _files_in(self, folder: str) -> tuple[str, ...]:
        try:
            with os.scandir(folder) as entries:
                return tuple(
                    folder + entry.name
                    for entry in entries
                    if printable(entry.name) == entry.name
                    and (
                        entry.is_file(follow_symlinks=False)
                        or (self.scan.fence.allows(entry.path) and os.path.isfile(entry.path))
                    )
                )
        except OSError:
            return ()

    def _spell(self, folder: str) -> str | None:
        if len(folder) > 4096 or folder.count("/") > 200 or not os.path.isabs(folder):
            return None
        tidy = posixpath.join(posixpath.normpath(folder), "")
        parent, name = posixpath.split(tidy[:-1])
        if not self.scan.fence.allows(folder):
            return None
        if os.path.isdir(folder):
            if ".." in folder and os.path.realpath(folder) != os.path.realpath(tidy):
                return posixpath.join(os.path.realpath(folder).replace(os.sep, "/"), "")
            return self._as_listed(tidy)
        if not name or not (above := self.real(posixpath.join(parent, ""))):
            return None
        spelled = self.subfolders(above).get(_loose(name))
        found = f"{above}{spelled}/"
        return found if spelled and self.scan.fence.allows(found) and os.path.isdir(found) else None

    def _as_listed(self, folder: str) -> str:
        """A folder that exists, as its parents list it: some disks ignore case and Unicode form."""
        parent, name = posixpath.split(folder[:-1])
        given = (self.scan.prefix, f"{self.scan.options.audio_root}/".replace(os.sep, "/"))
        if not name or any(own.startswith(folder) for own in given):
            return folder
        above = self.real(parent := posixpath.join(parent, "")) or parent
        if not name.isascii() or (
            name != name.swapcase() and os.path.isdir(above + name.swapcase())
        ):
            listed = self.subfolders(above).get(_loose(name), name)
            with suppress(OSError):
                name = listed if os.path.samefile(above + listed, above + name) else name
        return f"{above}{name}/"


def _loose(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
