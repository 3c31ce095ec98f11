"""The splits that names and paths show."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import polars as pl

_FAMILIES = {
    "train": r"train(?:ing)?",
    "dev": r"dev(?:elopment)?|val(?:id|idation)?",
    "test": r"test(?:ing)?|eval(?:uation)?",
}
SPLIT = "|".join(_FAMILIES.values())
SPLIT_STEMS = ["train", "dev", "val", "test"]
"""A path without any of these shows no split."""
_PART = r"(?:[-_.](?:clean|other)(?:[-_.]\d+)?)?"
_FOLDER = re.compile(rf"(?:(?:audio|wavs?)[-_])?((?:{SPLIT}){_PART})(?:[-_ ]?(?:set|data))?")
_QUALIFIED = re.compile(rf"(?:{SPLIT})(?:[-_]\d\d+h?|(?:\.\w+)+)")  # train-100 or train.360
_WORD = re.compile(rf"(?<![a-z])((?:{SPLIT}){_PART})(?:set)?(?![a-z])")
_ALSO_CLASSES = ("train", "training", "valid", "dev", "val", "development")  # Or speakers.
_PURPOSES = {"train": "train", "dev": "(?<![a-z])(?:dev|val)", "test": "(?<![a-z])(?:test|eval)"}
_LOOKALIKES = re.compile(r"constrain|trained|validated|devanagari|device|valenci")
_FIRST_COMMON_VOICE = re.compile(r"cv-(?:valid-(\w+)|(other-\w+|invalid))(?:\.csv)?")


def purpose(split: str) -> str | None:
    """What a split is for: `train`, `dev` or `test`.

    It is wider than `family`: `pretrain` is for training, but is not another name for `train`.
    """
    name = _LOOKALIKES.sub("x", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", split).lower())
    return next((each for each, pattern in _PURPOSES.items() if re.search(pattern, name)), None)


def training_and_evaluation(splits: Sequence[str]) -> tuple[list[str], list[str]]:
    """The splits for training and those for evaluation, by their names. Others have no role."""
    training = [name for name in splits if purpose(name) == "train"]
    return training, [name for name in splits if purpose(name) in ("dev", "test")]


def split_in_name(name: str) -> str | None:
    """The one split that a name has as a whole word: `train` in `ljs_train_list.txt`."""
    if found := _FIRST_COMMON_VOICE.fullmatch(name.lower()):  # Its "valid" means validated.
        return found[1] or found[2]
    words = _WORD.findall(name.lower())
    return words[0] if len({_family_of(word) for word in words}) == 1 else None


def plain_split(split: pl.Expr) -> pl.Expr:
    """The usual names of splits in lower case, so that `Train` and `train` are one."""
    usual = split.str.contains(f"(?i)^(?:{SPLIT})$")
    return pl.when(usual).then(split.str.to_lowercase()).otherwise(split)


def split_of_folder(name: str) -> str | None:
    """The split that is a folder's whole name, as `dev-clean`, `test_set` and `train.360` are."""
    if found := _FOLDER.fullmatch(name := name.lower()):
        return found[1]
    return name if _QUALIFIED.fullmatch(name) else None


def split_of_manifest(file: str) -> str | None:
    """The split that a manifest's or a shard's name gives, or else the nearest folder above it."""
    *folders, name = file.split("/")
    above = next(filter(None, map(split_of_folder, reversed(folders))), None)
    own = split_in_name(name)
    return above if own is None or (above or "").startswith(f"{own}.") else own


def splits_of(files: list[str]) -> list[str | None]:
    """`split_of_manifest` of each file, and what the folders show only side by side."""
    paths = [tuple(file.split("/")[:-1]) for file in files]
    named = split_folders(set(paths))
    return [split_of_manifest(f) or nearest(p, named) for f, p in zip(files, paths, strict=True)]


def family(split: str | None) -> str | None:
    """`train`, `dev` or `test`, for any of the usual ways to name them."""
    return _family_of(split_in_name(split or "") or "")


def _family_of(word: str) -> str | None:
    return next((name for name, pattern in _FAMILIES.items() if re.match(pattern, word)), None)


def families(splits: pl.Series) -> pl.Series:
    known = {split: family(split) for split in splits.drop_nulls().unique()}
    return splits.cast(pl.String).replace_strict(known, default=None, return_dtype=pl.String)


def nearest(parts: tuple[str, ...], named: dict[tuple[str, ...], str]) -> str | None:
    """The split of the deepest folder of a path that has one."""
    return next(filter(None, (named.get(parts[:n]) for n in range(len(parts), 0, -1))), None)


def split_folders(paths: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """The folders that are splits. One `train` among `bus` and `car` is a class."""
    children: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for parts in paths:
        for depth, part in enumerate(parts):
            children[parts[:depth]].add(part)
    named: dict[tuple[str, ...], str] = {}
    for parent, names in children.items():
        words = {name: word for name in names if (word := split_in_name(name))}
        found = {name: split for name in words if (split := split_of_folder(name))}
        others = [name for name in names - found.keys() if name[:1] != "_"]
        if len(found) < 2 and others:
            found = {name: s for name, s in found.items() if s not in _ALSO_CLASSES}
            found |= _alike_but_for_split(words)
        if len(set(map(family, words))) > 1 and 2 * len(words) > len(names):
            found = {name: split_of_folder(name) or name.lower() for name in words} | found
        named |= {(*parent, name): split for name, split in found.items()}
    return named


def splits_in_file_names(names: pl.Series) -> pl.Series | None:
    """Each file's split, if all names have one, as `train_001.wav` and `test_001.wav` do."""
    pattern = rf"(?i)(?:^|[^a-z])({SPLIT})(?:[^a-z/][^/]*)?$"
    if not all(part.str.contains(pattern).all() for part in (names.head(20), names)):
        return None
    splits = names.str.extract(pattern).str.to_lowercase()
    return splits if families(splits).n_unique() > 1 else None


def _alike_but_for_split(words: dict[str, str]) -> dict[str, str]:
    """The splits of folders such as `nsynth-train` and `nsynth-valid`."""
    rest = {name: _WORD.sub("", name.lower()) for name in words}
    counts = Counter(rest.values())
    return {name: split for name, split in words.items() if counts[rest[name]] > 1}
