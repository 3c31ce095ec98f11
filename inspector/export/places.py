"""Where padwise may write, and the writing itself. Every command and the app come through here.

A corpus claims its folder, the folders of its audio, and each of its files wherever they lie. A
manifest also claims its own folder if more of the corpus is in there. The exception is the working
folder: a project keeps its manifest, its audio folder and its outputs side by side.

Elsewhere, a file is replaced only on request, or if it is an earlier output that nobody has edited.
No look at a file can tell that, so each output's digest is kept in the user's data folder.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

import polars as pl

from ..collate.atomic import replacing
from ..collate.notices import Fix
from ..corpus import Corpus, CorpusError
from ..corpus.storage.confine import Fence
from ..corpus.storage.folders import data_folder, name_for
from ..corpus.storage.listing import identity_of
from .errors import ExportError

_URL = re.compile(r"(?:^|/)[a-zA-Z][a-zA-Z0-9+.-]+:/")  # pathlib makes gs://b into gs:/b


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
        targets = list(targets)
        for target in targets:
            self._check_name(target)
            if home := self.home_of(target):
                raise ExportError(
                    f"{target} is inside the corpus ({home}), which padwise only reads. "
                    "Choose a path outside it."
                )
            if target.is_dir():
                raise ExportError(f"{target} is a folder, where a file must go. Choose another.")
        if taken := self._first_of_its_files([each for each in targets if each.is_file()]):
            raise ExportError(
                f"{taken} is one of the corpus's files, which padwise only reads. "
                "Choose another name."
            )

    def home_of(self, target: Path) -> str | None:
        """The corpus's folder that holds `target`. A link can lead into one, or lie in one."""
        above = (*Path(os.path.realpath(target)).parents, *Path(os.path.abspath(target)).parents)
        return next(filter(None, map(self._homes_by_identity.get, map(identity_of, above))), None)

    @cached_property
    def _homes_by_identity(self) -> dict[object, str]:
        return {identity_of(folder): folder for folder in self._homes() if os.path.isdir(folder)}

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
        if not all(map(output_maker, existing)):  # An earlier output spares this long search.
            if self.path.is_dir():  # Its files may be links to anywhere.
                files = chain(files, self.path.rglob("*"))
            if self.clips is not None:
                signals = self.clips["path"].append(self.clips["target"])
                files = chain(files, signals.drop_nulls().unique())
        wanted = {identity_of(path): path for path in existing}
        return next((wanted[found] for found in map(identity_of, files) if found in wanted), None)


def has_contents(path: Path, data: bytes) -> bool:
    """Whether writing `data` there would change nothing."""
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def output_maker(path: Path) -> str | None:
    """The command that wrote this file, if the file is still exactly as it was written."""
    with suppress(OSError, ValueError):
        maker, digest = _receipt(path).read_text("ascii").split()
        with open(path, "rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == digest:
                return maker
    return None


def write_files(
    files: Mapping[Path, bytes], claim: Claim, *, overwrite: bool, maker: str | None = None
) -> None:
    """Write every file before replacing any, so that a full disk leaves the old ones whole.

    Args:
        maker: The command that writes, which may replace its own unedited output. None is for
            files that hold the user's work, which are replaced only with `overwrite`.

    Raises:
        ExportError: `claim` forbids a path, another file is in the way, or the disk refuses.
    """
    claim.check(files)
    if not overwrite and (taken := [p for p in files if _is_taken(p, files[p], maker)]):
        more = f", and so would {len(taken) - 1:,} more" if taken[1:] else ""
        raise ExportError(
            f"{taken[0]} exists, and its contents would be lost{more}.",
            Fix("Write somewhere else, or replace what is there", "overwrite"),
        )
    try:
        with ExitStack() as drafts:
            for path, data in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                drafts.enter_context(replacing(path)).write_bytes(data)
    except OSError as error:
        raise ExportError(f"Can't write {path}: {error.strerror}. Choose another folder.") from None
    if maker is None or claim.home_of(data_folder() / "outputs"):
        return
    with suppress(OSError):  # Without a receipt, the next run asks for `overwrite`.
        for path, data in files.items():
            _receipt(path).parent.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(_receipt(path), private=True) as draft:
                draft.write_text(f"{maker} {hashlib.sha256(data).hexdigest()}")


def _is_taken(path: Path, data: bytes, maker: str | None) -> bool:
    if not path.is_file() or not path.stat().st_size or has_contents(path, data):
        return False
    return maker is None or output_maker(path) != maker


def _receipt(path: Path) -> Path:
    return data_folder() / "outputs" / name_for(str(path))
