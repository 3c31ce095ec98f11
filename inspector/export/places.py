"""Where padwise may write, and the writing itself. Every command and the app come through here.

A corpus claims its folder, the folders of its audio, and each of its files wherever they lie. A
manifest also claims its own folder if more of the corpus is in there. The exception is the working
folder: a project keeps its manifest, its audio folder and its outputs side by side.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Self

import polars as pl

from ..collate.atomic import replacing
from ..corpus import Corpus, CorpusError
from ..corpus.decode.audio import AUDIO_EXTENSIONS
from ..corpus.splits import purpose
from ..corpus.storage.confine import Fence
from .errors import ExportError

_URL = re.compile(r"(?:^|/)[a-zA-Z][a-zA-Z0-9+.-]+:/")  # pathlib makes gs://b into gs:/b
_EARLIER_OUTPUT = re.compile(
    rb'id,path,seconds,|path,kind,message|\s*<!doctype html>|[^\[]*"version"\s*:\s*1\s*[,}]'
)
"""How a table of clips, a table of problems, a report and a config begin."""


@dataclass(frozen=True)
class Claim:
    """The part of the disk that belongs to a corpus."""

    path: Path
    sources: tuple[str, ...]
    """The manifests and other files that the scan read, besides the clips."""
    folders: tuple[str, ...]
    """The folders that hold its clips."""
    clips: pl.DataFrame | None = field(default=None, repr=False)
    confine: str | None = None

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        return cls(
            corpus.path, corpus.sources, corpus.folders, corpus.clips, corpus.options.confine
        )

    @classmethod
    def of_failed_scan(cls, path: str, error: CorpusError) -> Self:
        return cls(Path(os.path.abspath(os.path.expanduser(path))), error.sources, error.folders)

    def check(self, targets: Iterable[Path]) -> None:
        """Raise `ExportError` unless each of these files may be written or removed."""
        homes = {_identity(folder): folder for folder in self._homes()}
        homes.pop(None, None)
        targets = list(targets)
        for target in targets:
            self._check_name(target)
            # A link can lead into the corpus, or lie in it and lead out.
            real = Path(os.path.realpath(target))
            for above in (*real.parents, *Path(os.path.abspath(target)).parents):
                if home := homes.get(_identity(above)):
                    raise ExportError(
                        f"{target} is inside the corpus ({home}), which padwise only reads. "
                        "Choose a path outside it."
                    )
            if real.is_dir():
                raise ExportError(f"{target} is a folder, where a file must go. Choose another.")
        if taken := self._first_of_its_files([each for each in targets if each.is_file()]):
            raise ExportError(
                f"{taken} is one of the corpus's files, or looks like one, and padwise only reads "
                "those. Choose another name."
            )

    def _check_name(self, target: Path) -> None:
        if "\0" in str(target):
            raise ExportError("The output's name holds a null character. Choose another.")
        if _URL.search(target.as_posix()) and not target.parent.is_dir():
            raise ExportError(
                "The output is a URL, and padwise writes only to this machine's file systems. "
                "Write to a local folder, and upload it afterwards."
            )
        if not Fence(self.confine).allows(str(target)):
            raise ExportError(
                f"{target} is outside {self.confine}, the only folder that this server may use. "
                "Choose a folder inside it."
            )

    def _homes(self) -> Iterator[str]:
        """The folders in which nothing may be written, at any depth."""
        if self.path.is_dir():
            yield from (str(self.path), *self.folders)
        elif self.clips is None or not self.clips["path"].eq_missing(self.path.as_posix()).all():
            yield from self.folders  # One file that holds its own audio claims no folder.
            for beside in {self.path.parent, self.path.resolve().parent}:
                others = {Path(each).parent for each in self.sources if Path(each) != self.path}
                holds_more = beside in others or (
                    not Path.cwd().is_relative_to(beside.resolve())
                    and any(Path(each).is_relative_to(beside) for each in self.folders)
                )
                if holds_more or self.path.suffix == ".scp":  # Kaldi's unit is the folder.
                    yield str(beside)

    def _first_of_its_files(self, existing: list[Path]) -> Path | None:
        """Files are compared by identity, which sees through links and a name's case."""
        files: Iterable[str | Path] = (self.path, *self.sources)
        strangers = [path for path in existing if not _is_earlier_output(path)]
        for path in strangers:
            real, manifest = path.resolve(), self.path.resolve()
            sibling = real.parent == manifest.parent and manifest.is_file()
            alike = real.suffix == manifest.suffix or real.stem == manifest.stem
            if real.suffix.lower() in AUDIO_EXTENSIONS or (sibling and alike):
                return path  # such as test.csv beside train.csv, which this scan never read
            if _in_another_split(real, manifest if manifest.is_dir() else manifest.parent):
                return path
        if strangers and self.path.is_dir():  # Its files may be links to anywhere.
            files = chain(files, self.path.rglob("*"))
        if strangers and self.clips is not None:
            signals = self.clips["path"].append(self.clips["target"])
            files = chain(files, signals.drop_nulls().unique())
        wanted = {_identity(path): path for path in existing}
        return next((wanted[found] for found in map(_identity, files) if found in wanted), None)


def _in_another_split(file: Path, folder: Path) -> bool:
    """Whether the folder is one split, such as `data/train`, and the file is in one beside it."""
    if not file.parent.is_relative_to(folder.parent) or file.parent == folder.parent:
        return False
    names = folder.name, file.relative_to(folder.parent).parts[0]
    return names[0] != names[1] and all(map(purpose, names))


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _is_earlier_output(path: Path) -> bool:
    with open(path, "rb") as file:
        return _EARLIER_OUTPUT.match(file.read(256)) is not None


def holds(path: Path, data: bytes) -> bool:
    """Whether writing `data` there would change nothing."""
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def write_files(files: Mapping[Path, bytes], claim: Claim) -> None:
    """Write every file before replacing any, so that a full disk leaves the old ones whole.

    Raises:
        ExportError: `claim` forbids one of the paths, or the disk refuses.
    """
    claim.check(files)
    try:
        with ExitStack() as drafts:
            for path, data in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                drafts.enter_context(replacing(path)).write_bytes(data)
    except OSError as error:
        raise ExportError(f"Can't write {path}: {error.strerror}. Choose another folder.") from None
