"""LJSpeech's `metadata.csv`, and pipe-separated file lists as speech synthesis recipes use."""

from __future__ import annotations

import posixpath

from ...context import Scan
from ...manifests.sniff import TableFormat
from ...manifests.tables import tables
from ...splits import split_in_name
from ..base import Layout, Rows
from ..table import read_listed

_MAIN = "metadata.csv"


def find(scan: Scan) -> list[str]:
    """The lists. Beside a `metadata.csv`, others count only if they are named for a split."""
    found = tables(scan, _is_list)
    main = {posixpath.dirname(f) for f in found if posixpath.basename(f).lower() == _MAIN}
    return [
        file
        for file in found
        for folder, name in [posixpath.split(file)]
        if folder not in main or name.lower() == _MAIN or split_in_name(name)
    ]


def read(scan: Scan, files: list[str]) -> Rows:
    return read_listed(scan, files, homes=("wavs",))


def _is_list(file: str, form: TableFormat) -> bool:
    return form.separator == "|" and "text" in form.roles and bool({"path", "id"} & {*form.roles})


LAYOUT = Layout("ljspeech", "LJSpeech or a file list", find, read, tentative=True)
