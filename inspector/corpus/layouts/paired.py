"""Twin folders of noisy and clean audio, whose files have the same names."""

from __future__ import annotations

import polars as pl

from ...collate.notices import Fix
from ..context import Scan
from ..naming import folder_of, name_of
from ..splits import split_in_name
from .base import Layout, Rows
from .folder import named_rows

_NOISY = r"(?i)(^|[/_. -])(?:noisy|reverberant|degraded)([/_. -])"


def find(scan: Scan) -> list[str]:
    """The noisy files, if at least half of them have a clean twin."""
    if not scan.audio["file"].str.contains(_NOISY).any():
        return []
    pairs = _pairs(scan)
    twins = pairs["twin"].count()
    enough = twins and (2 * twins >= pairs.height or scan.options.layout)
    return pairs["file"].to_list() if enough else []


def read(scan: Scan, files: list[str]) -> Rows:
    pairs = _pairs(scan)
    rows = named_rows(scan, pairs["file"]).with_columns(
        target=scan.prefix + pairs["twin"], written_target=pairs["wanted"]
    )
    if not rows["split"].count():  # As in noisy_trainset_wav/.
        folders = pairs.select(folder_of(pl.col("file"))).to_series()
        splits = {folder: split_in_name(folder) for folder in folders.unique()}
        if any(splits.values()):
            split = folders.replace_strict(splits, return_dtype=pl.String)
            rows = rows.with_columns(split=split, label=None)
    scan.note(
        "Each noisy file is paired with its clean twin as the target.",
        fix=Fix("Read the folders as classes instead", "layout", "folder"),
    )
    return Rows(rows)


def _pairs(scan: Scan) -> pl.DataFrame:
    """Each noisy `file`, the path that its twin should have, and the `twin` if it exists."""
    file = pl.col("file")
    noisy = scan.audio.filter(file.str.contains(_NOISY))
    noisy = noisy.filter(folder_of(file).str.contains(_NOISY))
    noisy = noisy.with_columns(
        wanted=folder_of(file).str.replace_all(_NOISY, "${1}clean${2}") + name_of(file)
    )
    twins = scan.audio.select(twin=file, key=file.str.to_lowercase()).unique("key", keep="first")
    return noisy.with_columns(key=pl.col("wanted").str.to_lowercase()).join(
        twins, on="key", how="left", maintain_order="left"
    )


LAYOUT = Layout("paired", "Noisy and clean folders", find, read)
