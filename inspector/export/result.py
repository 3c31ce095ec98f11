"""The files of an export, and how they reach the disk or the browser."""

import io
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..corpus import Corpus
from .places import Claim, write_files


@dataclass(frozen=True)
class Export:
    """What `export` makes for one target."""

    files: dict[str, bytes] = field(repr=False)
    """Contents by POSIX relative name."""
    main: str
    """The file to show first."""
    warnings: tuple[str, ...]
    """Plain text: each setting that the target can't express, by key."""
    padding: float
    """The share of an epoch that is predicted to be padding, with this target's own batching."""
    corpus: Corpus = field(repr=False, compare=False)

    def write(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the files under `folder`, and return their paths. Other files there are left.

        Raises:
            ExportError: A file would land inside the corpus or outside the confined folder, or
                would replace a different one unasked (nothing is then written), or a write failed.
        """
        paths = {Path(folder).expanduser() / name: data for name, data in self.files.items()}
        write_files(paths, Claim.of(self.corpus), overwrite=overwrite)
        return list(paths)

    def zip(self) -> bytes:
        """The files as a zip archive, the same bytes every time."""
        return zipped(self.files)


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
