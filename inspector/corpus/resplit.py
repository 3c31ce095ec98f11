"""New splits for a corpus, which depend only on its clips, the shares and a seed."""

from __future__ import annotations

import hashlib
import math
import numbers
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from ..collate.notices import Fix, Notice
from ..wording import counted, join_names
from .naming import is_list_of_rejects, shared_folder
from .problems import CorpusError
from .splits import purpose
from .twins import tie_groups

Share = float | tuple[str, ...]
"""A split's share of the clips, or the values of a column that it takes."""

_USUAL_NAMES = {2: ("train", "test"), 3: ("train", "dev", "test")}
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)\s*%?")
_HOW = Fix("Give shares such as 80/10/10, or hold out names as in test=ann+bob,", "resplit")
_BY = Fix("Name the column", "resplit_by")
_BY_ID = Fix("To part the segments of a recording, split by id", "resplit_by", "id")
_ROUNDING = 0.011  # So that three shares of 0.33 make a whole.


@dataclass(frozen=True)
class Resplit:
    """How `Corpus.resplit` was, or is to be, called. `source_split` is the split that it divided.

    >>> Resplit.parse("80/20").as_keywords()
    {'shares': {'train': 0.8, 'test': 0.2}, 'by': None, 'seed': 0}
    >>> str(Resplit.parse("test=ann+bob", by="speaker"))
    'train=1,test=[ann+bob]'
    """

    shares: tuple[tuple[str, Share], ...]
    by: str | None = None
    seed: int = 0
    source_split: str | None = None
    keep: Mapping[str, Sequence[str]] | None = field(default=None, hash=False, repr=False)

    @classmethod
    def of(cls, shares: Mapping[str, Any], by: str | None = None, seed: int = 0) -> Resplit:
        """Checked, with what the shares leave over given to `train`. Raises `CorpusError`."""
        if not isinstance(shares, Mapping) or not shares:
            raise CorpusError("New splits need a name and a share each.", _HOW)
        if not isinstance(seed, numbers.Integral):
            raise CorpusError(f"The seed must be a whole number, not {seed!r}.")
        parts = {name: _share(name, value) for name, value in shares.items()}
        held = [value for share in parts.values() if isinstance(share, tuple) for value in share]
        if held and not by:
            raise CorpusError(f"To hold out {held[0]!r}, padwise must know its column.", _BY)
        if len(set(held)) < len(held):
            raise CorpusError(f"{max(held, key=held.count)!r} can be in only one split.")
        sizes = {name: share for name, share in parts.items() if isinstance(share, float)}
        if math.isclose(total := sum(sizes.values()), 100, rel_tol=_ROUNDING):
            parts |= {name: share / 100 for name, share in sizes.items()}
        elif total < 1 - _ROUNDING and "train" not in parts:
            parts = {"train": round(1.0 - total, 12), **parts}
        elif sizes and abs(total - 1) > _ROUNDING:
            raise CorpusError(f"The shares of the splits add up to {total:g}, not 1 or 100.", _HOW)
        return cls(tuple(item for item in parts.items() if item[1]), by or None, int(seed))

    @classmethod
    def parse(cls, text: str, by: str | None = None) -> Resplit:
        """From `80/10/10`, `train=0.9,dev=0.1,seed=1` or `test=ann+bob`. Raises `CorpusError`.

        Whole numbers that don't add up to 100 are values of the column `by`, as in `test=5` for
        a fold. Brackets, as in `test=[100]`, always hold values.
        """
        items = [item.strip() for item in re.findall(r"(?:\[[^]]*]|[^,])+", text) if item.strip()]
        pairs = [item.partition("=")[::2] for item in items if "=" in item]
        if bare := re.findall(r"[^\s/:,]+", ",".join(i for i in items if "=" not in i)):
            if len(bare) not in _USUAL_NAMES or not all(map(_NUMBER.fullmatch, bare)):
                raise CorpusError(f"{text!r} does not describe splits.", _HOW)
            pairs = [*zip(_USUAL_NAMES[len(bare)], bare, strict=True), *pairs]
        given = {name.strip(): value.strip() for name, value in pairs}
        if len(given) < len(pairs) or not re.fullmatch(
            r"-?\d{1,20}", seed := given.pop("seed", "0")
        ):
            raise CorpusError(f"{text!r} repeats a name, or its seed is not a whole number.", _HOW)
        sizes = {name: float(m[1]) for name, v in given.items() if (m := _NUMBER.fullmatch(v))}
        hundred = math.isclose(sum(sizes.values()), 100, rel_tol=_ROUNDING)
        shares: dict[str, Any] = {}
        for name, value in given.items():
            whole = hundred or bare or (value == "1" and (name == "train" or "[" in text))
            is_value = by and value.isdigit() and not whole
            if name not in sizes or is_value:
                shares[name] = [part.strip() for part in value.strip("[]").split("+")]
            else:
                shares[name] = sizes[name] / (100 if hundred or "%" in value else 1)
        return cls.of(shares, by, int(seed))

    def as_keywords(self) -> dict[str, Any]:
        """The keywords for `Corpus.resplit`."""
        shares = {name: list(s) if isinstance(s, tuple) else s for name, s in self.shares}
        return {"shares": shares, "by": self.by, "seed": self.seed}

    def __str__(self) -> str:
        """The text that `parse` reads."""
        items = [
            f"{name}=[{'+'.join(s)}]" if isinstance(s, tuple) else f"{name}={s:.12g}"
            for name, s in self.shares
        ]
        return ",".join(items + [f"seed={self.seed}"] * bool(self.seed))

    def accepts(self, clips: pl.DataFrame) -> pl.Series:
        """False for the clips of a split that holds rejects, unless there are only those."""
        names = clips["split"].drop_nulls().unique()
        rejects = [n for n in names if n.lower().startswith("invalid") or is_list_of_rejects(n)]
        rejected = clips["split"].is_in(rejects).fill_null(False)
        return ~rejected | bool(rejected.all())

    def assign(self, clips: pl.DataFrame, ties: list[pl.Series]) -> pl.Series:
        """Each clip's new split. Raises `CorpusError` if a split would be empty.

        Clips with equal `ties` share a split. Where one is tied to a value that is held out by
        name, and can't follow it, its split is null.
        """
        if self.keep:
            return self._extend(clips, ties, self.keep)
        groups = tie_groups(ties)
        # Dealt singly first, so that ties which happen to hold already move no clip.
        splits = self._by_value(clips) if self.by else self._by_clip(clips, np.arange(clips.height))
        if (splits == splits.gather(groups)).all():
            return splits
        if self.by is None:
            return self._by_clip(clips, groups)
        # A clip that is held out by name keeps its tied clips out of every lesser split.
        named = [name for name, share in self.shares if isinstance(share, tuple)]
        order = sorted(named, key=_strictness)
        ranks = {name: n - len(order) * (purpose(name) != "train") for n, name in enumerate(order)}
        rank = splits.replace_strict(ranks, default=-0.5, return_dtype=pl.Float64)
        table = pl.DataFrame({"rank": rank, "group": groups})
        kept = table.select(pl.col("rank") == pl.col("rank").min().over("group")).to_series()
        dealt = kept & ~splits.is_in(named)
        if self._sizes:
            rest = clips.filter(dealt)
            linked = tie_groups([pl.Series(groups).filter(dealt), self.column(clips).filter(dealt)])
            count = len(np.unique(linked))
            self._require_enough(count, f"groups that share no {self.by} or recording")
            splits = splits.scatter(dealt.arg_true(), self._by_group(rest, linked))
        splits = splits.set(~kept, None)
        if emptied := [name for name, _ in self.shares if name not in splits]:
            text = f"Every clip of {emptied[0]} comes from a recording that is held out."
            raise CorpusError(text, _BY_ID)
        return splits

    def _extend(
        self, clips: pl.DataFrame, ties: list[pl.Series], keep: Mapping[str, Sequence[str]]
    ) -> pl.Series:
        """No kept clip moves. A new one follows those that it is tied to, or else is dealt.

        Where clips of several splits turn out to be tied, all but the strictest's are left out.
        """
        known = {id_: name for name, ids in keep.items() for id_ in ids}
        splits = clips["id"].replace_strict(known, default=None, return_dtype=pl.String)
        if self.by:
            values = self._values(clips)
            named = values.replace_strict(self._held_out, default=None, return_dtype=pl.String)
            splits, ties = splits.fill_null(named), [*ties, values]
        names = sorted({*keep, *(name for name, _ in self.shares)}, key=_strictness)
        table = pl.DataFrame({"own": splits.cast(pl.Enum(names)).to_physical()})
        table = table.with_columns(
            name=_named_groups(clips, tie_groups(ties))["name"],
            label=pl.lit("") if self.by else clips["label"].fill_null(""),
        ).with_columns(rank=pl.col("own").min().over("name"))
        ranks = table["rank"].fill_null(self._deal_new(table, names))
        is_leak = (table["own"] != ranks).fill_null(False)
        return pl.Series([*names, "unassigned"]).gather(ranks).set(is_leak, None)

    def _deal_new(self, table: pl.DataFrame, names: list[str]) -> pl.Series:
        """Give each group without a `rank` to the split that lacks the most clips of its label."""
        shares = {names.index(name): share for name, share in self._sizes.items()}
        held: defaultdict[str, Counter[int]] = defaultdict(Counter)
        dealt = table.filter(pl.col("rank").is_in([*shares]))
        for label, rank, count in dealt.group_by("label", "rank").len().rows():
            held[label][rank] = count
        new = table.filter(pl.col("rank").is_null()).group_by("name")
        groups, chosen = new.agg(pl.col("label").min(), pl.len()), {}
        for name, label, count in groups.sort(self._draw(groups["name"])).rows():
            total = (held[label].total() + count) / (sum(shares.values()) or 1)
            lacking = {rank: share * total - held[label][rank] for rank, share in shares.items()}
            chosen[name] = max(sorted(lacking), key=lacking.__getitem__, default=len(names))
            held[label][chosen[name]] += count
        return table["name"].replace_strict(chosen, default=None, return_dtype=table["rank"].dtype)

    def notices(self, before: pl.DataFrame, splits: pl.Series) -> list[Notice]:
        """What to say of giving these clips these splits."""
        said, clips = [], before.with_columns(split=splits).drop_nulls("split")
        if tied := splits.null_count():
            text = f"share a recording with a held-out {self.by}"
            if self.keep:
                text = f"share a {self.by or 'recording'} or a copy with a held-out clip"
            said.append(Notice("note", f"The new splits leave out clips that {text}: {tied:,}."))
        blank = self.column(before).filter(splits.is_not_null()).is_null() if self.by else None
        if blank is not None and blank.any():
            text = f"{counted(int(blank.sum()), 'clip')} with no {self.by} went to the split "
            said.append(Notice("guess", f"{text}{clips.filter(blank)['split'][0]}."))
        spread = clips.drop_nulls("speaker").group_by("speaker").agg(pl.col("split").n_unique())
        if spread.height > 1 and (both := int((spread["split"] > 1).sum())):
            text = (
                f"The new splits share {both:,} of the {spread.height:,} speakers, so scores on "
                "them don't tell how a model does on new voices."
            )
            said.append(Notice("guess", text, Fix("Keep speakers apart", "resplit_by", "speaker")))
        return said

    @property
    def _sizes(self) -> dict[str, float]:
        return {name: share for name, share in self.shares if isinstance(share, float)}

    @property
    def _held_out(self) -> dict[str, str]:
        """The split of each value that is held out by name."""
        return {v: name for name, share in self.shares if isinstance(share, tuple) for v in share}

    def _require_enough(self, count: int, noun: str) -> None:
        if count < len(self._sizes):
            splits = counted(len(self._sizes), "split")
            raise CorpusError(f"{splits} can't be filled: the number of {noun} is {count}.", _BY_ID)

    def _values(self, clips: pl.DataFrame) -> pl.Series:
        """The column `by` as text, in the form in which names are held out."""
        return self.column(clips).cast(pl.String).str.normalize("NFC")

    def _by_value(self, clips: pl.DataFrame) -> pl.Series:
        sizes = self._sizes
        values = self._values(clips)
        counts = dict(values.drop_nulls().value_counts(name="_clips").rows())
        chosen = self._held_out
        if absent := [value for value in chosen if value not in counts]:
            known = join_names(sorted(counts), 30, longest=None)
            raise CorpusError(f"No clip has the {self.by} {absent[0]!r}. There are: {known}.")
        rest = {value: count for value, count in counts.items() if value not in chosen}
        if len(rest) < len(sizes):
            raise CorpusError(
                f"{counted(len(sizes), 'split')} can't be filled from "
                f"{counted(len(rest), 'value')} of {self.by}. Ask for fewer, or split by clip."
            )
        chosen |= self._deal(rest, sizes) if sizes else dict.fromkeys(rest, "unassigned")
        largest = max(sizes, key=sizes.__getitem__, default="unassigned")
        return values.replace_strict(chosen, default=largest, return_dtype=pl.String)

    def column(self, clips: pl.DataFrame) -> pl.Series:
        """The column `by`. Raises `CorpusError` if it is absent or empty."""
        filled = [column.name for column in clips if column.count() and column.name[:3] != "at_"]
        for name in (self.by, f"manifest_{self.by}"):
            if name in filled:
                return clips[str(name)]
        text = f"No clip has a value for {self.by!r}. These columns do: {', '.join(filled[:40])}."
        raise CorpusError(text, _BY)

    def _by_clip(self, clips: pl.DataFrame, groups: npt.NDArray[np.int64]) -> pl.Series:
        """Spread each label's shuffled groups evenly from 0 to 1, and cut that line by share."""
        sizes = self._sizes
        if clips.height < len(sizes):
            raise CorpusError(f"{counted(clips.height, 'clip')} can't fill {len(sizes)} splits.")
        rows = _named_groups(clips, groups).with_columns(clips["label"].fill_null(""))
        label, size = pl.col("label"), pl.col("size")
        table = rows.group_by("name").agg(label.min(), size=pl.len(), mixed=label.n_unique() > 1)
        self._require_enough(table.height, "recordings")
        is_coarse = 4 * table.select(size.max() - 1).item() > min(sizes.values()) * clips.height
        if is_coarse and (table["mixed"].any() or table["label"].n_unique() == 1):
            return self._by_group(clips, groups)  # No labels to balance, and sizes matter.
        labels = table["label"].unique()
        phase = label.replace_strict(labels, self._draw(labels))
        place = (size.cum_sum() - size + pl.col("phase") * size) / size.sum()
        table = table.with_columns(draw=self._draw(table["name"]), phase=phase).sort("draw")
        table = table.sort(place.over("label"), maintain_order=True)
        names, shares = zip(*sorted(sizes.items()), strict=True)
        edges = np.round(np.cumsum([0, *shares]) / sum(shares) * clips.height)
        counts = np.diff(np.searchsorted(table["size"].cum_sum() - table["size"] / 2, edges))
        while not counts.all():
            counts[counts.argmax()] -= 1
            counts[counts.argmin()] += 1
        splits = pl.Series(names).gather(np.repeat(np.arange(len(counts)), counts))
        return rows["name"].replace_strict(table["name"], splits)

    def _by_group(self, clips: pl.DataFrame, groups: npt.NDArray[np.int64]) -> pl.Series:
        names = _named_groups(clips, groups)["name"]
        return names.replace_strict(self._deal(dict(names.value_counts().rows()), self._sizes))

    def _deal(self, counts: Mapping[str, int], sizes: Mapping[str, float]) -> dict[str, str]:
        """Give each group to the split that lacks the most clips, roughly the largest first."""
        total, draws = sum(counts.values()), dict(zip(counts, self._draw(counts), strict=True))
        lacking = {name: share * total for name, share in sorted(sizes.items())}
        empty, chosen = dict(lacking), dict[str, str]()
        # Only groups above a quarter of the smallest split are ordered by size: the rest can't
        # overfill a split by much, and shuffling them keeps small groups from all being held out.
        small = int(min(lacking.values()) / 4)
        for value in sorted(counts, key=lambda v: (-max(counts[v], small).bit_length(), draws[v])):
            among = empty if len(counts) - len(chosen) == len(empty) else lacking
            fits = [name for name in among if lacking[name] >= counts[value]]
            if counts[value] <= small and fits:
                name = max(fits, key=lambda name: lacking[name] / sizes[name])
            else:
                name = max(among, key=lacking.__getitem__)
            chosen[value] = name
            lacking[name] -= counts[value]
            empty.pop(name, None)
        return chosen

    def _draw(self, keys: Iterable[str]) -> pl.Series:
        """A number from 0 to 1 for each key, which is the same on every machine and version."""
        hashes = (hashlib.blake2b(f"{self.seed} {key}".encode(), digest_size=8) for key in keys)
        return pl.Series(np.frombuffer(b"".join(h.digest() for h in hashes), "<u8") / 2.0**64)


def _strictness(split: str) -> tuple[int, str]:
    """Sorts first the split that a leak would harm most."""
    return ("test", "dev", None, "train").index(purpose(split)), split


def _named_groups(clips: pl.DataFrame, groups: npt.NDArray[np.int64]) -> pl.DataFrame:
    """For each clip, the `name` of its group: the least id, without the folder that all share.

    So it doesn't matter from where the corpus was opened.
    """
    ids = clips["id"].str.slice(len(shared_folder(clips["id"])))
    return pl.DataFrame({"name": ids, "group": groups}).select(pl.col("name").min().over("group"))


def _share(name: object, value: Any) -> Share:
    if not isinstance(name, str) or name.lower() in ("", "all"):
        raise CorpusError(f"{name!r} can't be a split's name. Use one such as train or test.")
    if isinstance(value, numbers.Real) and 0 <= float(value) < math.inf:
        return float(value)
    values = [value] if isinstance(value, str) else value
    if not isinstance(values, Iterable) or not (values := tuple(map(str, values))) or "" in values:
        raise CorpusError(
            f"The split {name} needs a share or a list of names, not {value!r}.", _HOW
        )
    return tuple(sorted(unicodedata.normalize("NFC", each) for each in set(values)))
