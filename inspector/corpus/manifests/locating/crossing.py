"""Keeping the search for a missing file out of other splits' folders."""

from __future__ import annotations

import os
import re
from functools import cache

import polars as pl

from ...context import Scan
from ...naming import folder_of, name_of, shared_folder, stem_of
from ...splits import family, split_in_name, split_of_folder
from ..text import BadManifest, line_blocks

_NO_SPLIT = re.compile(r"^/dev/|^(?:[A-Za-z]:)?/(?:home|Users)/[^/]+/")
_MOST_SIBLINGS = 20  # manifests of one split's family that are read


class SplitGuard:
    """Judges files that were found away from their written paths.

    One in another split's folder is a namesake, unless that split's own rows don't claim it: a
    validation list is often cut from the training folder. `rows` has `written`, `origin`, `split`.
    """

    def __init__(self, scan: Scan, rows: pl.DataFrame) -> None:
        self.scan, self.rows = scan, rows
        self._claimed = cache(self._claimed_by)

    def allowed(self, hits: pl.DataFrame, home: str) -> pl.DataFrame:
        """The hits (`place` in the rows, `written` and `path`) that take no other split's file."""
        keys = ["said", "found", "split", "origin"]
        table = hits.hstack(self.rows.select("split", "origin")[hits["place"]]).with_columns(
            said=folder_of(pl.col("written")), found=folder_of(pl.col("path"))
        )
        cases = table.select(keys).unique()
        others = [_other_split(home, *case) for case in cases.rows()]
        if not any(others):
            return hits
        cases = cases.with_columns(other=pl.Series(others, dtype=pl.String))
        other = table.join(cases, on=keys, how="left", nulls_equal=True, maintain_order="left")[
            "other"
        ]
        stems, kept = hits.select(stem_of(name_of(pl.col("written"))))[:, 0], other.is_null()
        for name in set(filter(None, others)):
            if (claimed := self._claimed(name)) is not None:
                kept |= (other == name).fill_null(False) & ~stems.is_in(claimed.implode())
        return hits.filter(kept)

    def _claimed_by(self, name: str) -> pl.Series | None:
        """The names of the files that a family of splits lists; None if it has no list."""
        splits = [s for s in self.rows["split"].drop_nulls().unique() if family(s) == name]
        written = [self.rows.filter(pl.col("split").is_in(splits))["written"]] if splits else []
        if self.scan.is_file and not splits:
            ending = os.path.splitext(self.scan.path)[1]
            files = [
                f for f in os.listdir(self.scan.root) if f.endswith(ending) and family(f) == name
            ]
            for file in filter(None, (self.scan.beside("", f) for f in files[:_MOST_SIBLINGS])):
                try:
                    for block in line_blocks(self.scan, file):
                        written.append(block["line"].str.extract_all(r'[^\t,;|"\\]+').explode())
                except BadManifest:
                    return None
        if not written:
            return None
        return (
            pl.concat(written)
            .to_frame()
            .select(stem_of(name_of(pl.first().str.strip_chars())))[:, 0]
        )


def _other_split(home: str, said: str, found: str, split: str | None, origin: str) -> str | None:
    """The family of the split whose folder a file was found in, if that is not the row's own.

    It is "never" where the written path itself names another split.
    """
    below = found.removeprefix(shared_folder(pl.Series([home, found]))).split("/")[:-1]
    shown = [word for name in below if (word := split_in_name(name))]
    theirs = shown[-1] if shown else split_of_folder(found.split("/")[-2])
    if theirs is None:
        return None
    folders = _NO_SPLIT.sub("", said).split("/")[-4:-1]
    if written := [word for name in folders if (word := split_in_name(name))]:
        return None if any(_agree(word, theirs) for word in written) else "never"
    ours = [
        word for name in (split, origin.rpartition("/")[2]) if (word := split_in_name(name or ""))
    ]
    return None if not ours or any(_agree(word, theirs) for word in ours) else family(theirs)


def _agree(one: str, other: str) -> bool:
    """`val` may mean `dev-clean`, but `dev-other` does not."""
    parts = [re.findall(r"[a-z]+|\d+", name)[1:] for name in (one, other)]
    return family(one) == family(other) and all(a == b for a, b in zip(*parts, strict=False))
