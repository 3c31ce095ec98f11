"""The search for files that aren't where their manifest says.

A few rows are tried in every obvious place, and the rule that finds the most is applied to all.
Rows from a folder that a rule has explained are not looked for elsewhere: a missing file must not
be replaced by a namesake.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from ....collate.notices import Fix
from ...context import ends_with
from ...decode.audio import AUDIO_EXTENSIONS
from ...naming import ABSOLUTE, AUDIO_FOLDERS, folder_of, last_parts, sample_of, stem_of
from .crossing import SplitGuard
from .fileset import in_slices, map_in_slices, name_key
from .folders import Folders

MAX_LEVELS_UP = 6  # twice what Kaldi recipes need

# These bound the search's time and lie well above what public corpora need.
_MAX_RULES = 64
_MAX_KEPT = 8
_MAX_NEIGHBOURS = 30
_SAMPLE = 24
_MANIFEST_FOLDER = r"(?i)/(?:meta(?:data)?|manifests?|annotations?|labels|(?:file)?lists|csvs?)/$"


class Lookup(NamedTuple):
    """Put a path's last `keep` parts (0: all) in `base`; or search the tree there by name."""

    base: str
    keep: int = 0
    search: bool = False
    any_extension: bool = False


class Search:
    """The search for the files of the manifests in one folder."""

    def __init__(
        self, folders: Folders, home: str, homes: Sequence[str], split: str | None
    ) -> None:
        self.folders, self.scan, self.home = folders, folders.scan, home
        self.root = None
        # All that lies under one manifest's folder is listed only when nothing else helps.
        self.deep = not self.scan.is_file
        if (given := self.scan.options.audio_root) is not None:
            self.root = folders.real(posixpath.join(given.replace(os.sep, "/"), ""))
        usual = [folders.real(f"{home}{name}/") for name in homes]
        self.usual = [folder for folder in (self.root, *usual, home) if folder]
        self.split_folders: list[str] = []
        if split is not None and "/" not in split:
            bases = [*self.usual, *self.audio_folders(), *self._neighbourhood()]
            names = (split, f"{split}_audio", f"audio_{split}")
            found = (folders.real(f"{base}{name}/") for base in bases for name in names)
            self.split_folders = [folder for folder in found if folder]

    def run(self, rows: pl.DataFrame, guard: SplitGuard) -> list[pl.DataFrame]:
        """Tables of `place` and `path` for the rows (`place`, `written`) that were found."""
        found: list[pl.DataFrame] = []
        tried: set[Lookup] = set()
        # With an audio root, its rules come before the paths as they are written.
        direct = [Lookup(base) for base in self.usual]
        for turn in range(_MAX_RULES):
            if not rows.height:
                break
            rule = self._best(rows, tried, bool(found), self.root is not None and not turn)
            if rule is None:
                rule = next((rule for rule in direct if rule not in tried), None)
            if rule is None and not self.deep and len(self.folders.tree(self.home)):
                self.deep = True
                continue
            if rule is None:
                break
            tried.add(rule)
            paths = in_slices(rows["written"], partial(self._apply, rule))
            if not paths.count():
                continue
            hits = rows.with_columns(path=paths).drop_nulls("path")
            if rule not in direct:
                hits = self._unambiguous(hits, found)
                # A folder that the user named speaks for itself.
                if rule.base != self.root or rule.search:
                    hits = guard.allowed(hits, self.home)
            if rule.search and rule.keep == 1:  # A name beside another manifest is that one's.
                others = [home for home in self.folders.homes if not self.home.startswith(home)]
                hits = hits.filter(
                    ~folder_of(pl.col("path")).is_in(pl.Series(others, dtype=pl.String).implode())
                )
            if not hits.height:
                continue
            if rule not in direct:
                self._note_rule(rule, hits)
            found.append(hits.select("place", "path"))
            if hits.height == rows.height:
                break
            folders = map_in_slices(rows["written"], lambda path: folder_of(path).hash())
            rows = rows.filter(~folders.is_in(folders.filter(paths.is_not_null()).implode()))
        return found

    def _apply(self, rule: Lookup, written: pl.Series) -> pl.Series:
        path = pl.col("written")
        if rule.any_extension:
            path = pl.when(ends_with(path, AUDIO_EXTENSIONS)).then(stem_of(path))
        tail = last_parts(path, rule.keep)
        if rule.search:
            wanted = written.to_frame().select(tail).to_series()
            return self.folders.tree(rule.base).loose(wanted, last_parts(pl.col("path"), rule.keep))
        full = rule.base + tail
        if not rule.keep:
            user = os.path.expanduser("~").replace(os.sep, "/") + path.str.slice(1)
            full = pl.when(path.str.starts_with("~/")).then(user).otherwise(full)
            full = pl.when(path.str.contains(ABSOLUTE)).then(path).otherwise(full)
        return self.folders.lookup(written.to_frame().select(full).to_series())

    def _best(
        self, rows: pl.DataFrame, tried: set[Lookup], cautious: bool, rooted: bool
    ) -> Lookup | None:
        """The untried rule that finds the most of a sample; of equals, the most obvious."""
        written = rows["written"]
        sample = sample_of(written, _SAMPLE)
        overruled = rooted and sample.str.contains(ABSOLUTE).any()
        for rule in map(Lookup, self.usual[: (0 if overruled else 1) if rooted else None]):
            if rule not in tried and 2 * self._apply(rule, sample).count() > len(sample):
                return rule
        trees = self._trees()
        near = [*self.folders.file_sets, *map(self.folders.tree, trees)]
        if keys := [files.name_keys for files in near if files]:
            # Few of the files may be here, so also try the rows whose names are.
            likely = written.filter(
                map_in_slices(written, name_key).is_in(pl.concat(keys).implode())
            )
            sample = pl.concat([sample, sample_of(likely, _SAMPLE)])
        depth = sample.str.count_matches("/").to_numpy().max() + 1
        # Once some files are found, a name alone is too little to go by.
        least = 2 if cautious and depth > 1 else 1
        keeps = [0, *range(min(int(depth), _MAX_KEPT), least - 1, -1)]
        rules = [Lookup(base, keep) for keep in keeps for base in self._bases(keep, depth)]
        rules += [Lookup(tree, keep, True) for keep in (3, 2, 1) for tree in trees if keep >= least]
        if rooted:
            rules = [r for r in rules if r.base.startswith(str(self.root))]
            rules = [r for r in rules if r.keep or not overruled]
        # A rule that also explains a folder's name is better evidence than any number of names.
        choices = [[r for r in rules if r.keep != 1], [r for r in rules if r.keep == 1]]
        if depth == 1:
            choices = [rules]
        if not cautious and not rooted:
            close = [r for r in rules if r.search or r.base in self.usual]
            choices.append([rule._replace(any_extension=True) for rule in close])
        for choice in choices:
            best, most = None, 0
            for rule in (rule for rule in choice if rule not in tried):
                if self._may_fit(rule, sample):
                    count = self._apply(rule, sample).count()
                    best, most = (rule, count) if count > most else (best, most)
                    if most == len(sample):
                        break
            if best is not None:
                return best
        return self._best(rows, tried, cautious, False) if rooted else None

    def _may_fit(self, rule: Lookup, sample: pl.Series) -> bool:
        """A quick test that spares most rules a look-up."""
        if rule.search:
            return len(self.folders.tree(rule.base)) > 0
        if not rule.keep:
            return True
        tails = {"/".join(path.split("/")[-rule.keep : -1]) for path in sample}
        return any(self.folders.real(posixpath.join(rule.base + tail, "")) for tail in tails)

    def _above(self) -> list[str]:
        folders = [self.home]
        while len(folders) <= MAX_LEVELS_UP and folders[-1].count("/") > 1:
            folders.append(folders[-1][: folders[-1].rindex("/", 0, -1) + 1])
        return [folder for folder in folders if self.scan.fence.allows(folder)]

    def audio_folders(self) -> list[str]:
        """Folders named for audio: in the audio root, beside the manifest, and one level up."""
        near = [*([self.root] if self.root else []), *self._above()[:2]]
        found = (self.folders.real(f"{base}{name}/") for base in near for name in AUDIO_FOLDERS)
        return [folder for folder in found if folder]

    def _bases(self, keep: int, depth: int) -> list[str]:
        far = keep > 1 or (not keep and depth > 1)
        above = self._above()[: None if far else 2]
        near = [*self.usual, *self.split_folders, *self.audio_folders(), *above]
        if self.scan.is_file:  # A folder's scan searches its whole tree instead.
            for base in self._neighbourhood():
                names = self.folders.subfolders(base).values()
                if len(names) <= _MAX_NEIGHBOURS:
                    near += filter(None, (self.folders.real(f"{base}{name}/") for name in names))
        return list(dict.fromkeys(near))

    def _neighbourhood(self) -> list[str]:
        """The manifest's folder, and the one above if the first is only for manifests."""
        return self._above()[: 2 if re.search(_MANIFEST_FOLDER, self.home) else 1]

    def _trees(self) -> list[str]:
        trees = [self.root] if self.root else []
        if self.deep:
            trees += [self.home, self.scan.prefix]
        return list(dict.fromkeys(trees + self.audio_folders()))

    def _unambiguous(self, hits: pl.DataFrame, found: list[pl.DataFrame]) -> pl.DataFrame:
        """Without the rows that would share a file with a row that names another."""
        if hits["path"].hash().n_unique() < hits.height:
            hits = hits.filter(pl.col("written").n_unique().over("path") == 1)
        for earlier in found:
            hits = hits.join(earlier, on="path", how="anti", maintain_order="left")
        return hits

    def _note_rule(self, rule: Lookup, hits: pl.DataFrame) -> None:
        written, path = hits.select("written", "path").row(0)
        above = self._above()
        where = f"in {rule.base.removeprefix(self.scan.prefix) or rule.base}"
        if not rule.keep and rule.base in above[1:]:
            levels = ("one folder", "two", "three", "four", "five", "six")
            count = above.index(rule.base)
            where = f"{levels[count - 1]}{' folders' * (count > 1)} up"
        how = "with another extension " * rule.any_extension + "by name " * rule.search
        shown = path.removeprefix(self.scan.prefix)
        self.scan.note(
            f"The manifest's paths were found {how}{where}: for example, {written} is "
            f"{path if shown == written else shown}.",
            "note" if self.root else "guess",
            None if self.root else Fix("If that is wrong, say where the audio is", "audio_root"),
            topic=rule,
        )
