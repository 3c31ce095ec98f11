"""A scanned corpus: one columnar table of clips, and what the scan had to say."""

from __future__ import annotations

import hashlib
import html
import operator
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from ..collate import CollateConfig
from ..collate.clips.survey import CORPUS_READS
from ..collate.notices import Notice, NoticeError
from ..wording import counted, join_names
from .editing import new_columns, row_mask
from .leaks import leaked_ids
from .matching import match_ids
from .options import ScanOptions
from .pattern import DESCRIBED
from .problems import CorpusError, CorpusWarning, problem_table, worded
from .reader import AUDIO_DECODER, ClipReader
from .resplit import Resplit
from .splits import purpose, training_and_evaluation
from .twins import recording_keys

CLIP_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "path": pl.String(),
        "seconds": pl.Float64(),
        "frames": pl.Int64(),
        "sample_rate": pl.Int64(),
        "channels": pl.Int64(),
        "label": pl.String(),
        "text": pl.String(),
        "speaker": pl.String(),
        "split": pl.String(),
        "has_audio": pl.Boolean(),
        "target": pl.String(),
    }
)
"""The columns that every clip table starts with. For series, `sample_rate` is Float64."""

_ROWS_SHOWN = 20
_Edit = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """The usable clips of a dataset, as `open_corpus` found them. Immutable.

    `clips` has the columns of `CLIP_SCHEMA`, with absolute paths, then any `at_*` columns, which
    locate a signal inside its file. `at_start` is a segment's first frame, and null for a whole
    file. `causes` is `problems` before a front end words the fixes.

    All under `path` belongs to the corpus. So do `sources`, the manifests and the like that lie
    elsewhere, and `folders`, which hold the audio of every split. Both are absolute.

    `extra_columns` names the manifest's other columns in `clips`. `id_rows` has the `id` of every
    row of every split, with what `match_ids` needs. `resplitting` records a call of `resplit`,
    and `split_notices` are those of `notices` that it added.
    `stretches` is for `leaked`. `channel_names` are those in a series' header, in the order read.
    `class_names` are the labels in the order of their numbers, where the dataset has numbered them.
    `edited` names the columns that were set since the scan. It is None only while the options and
    `resplitting` are enough to open these very clips again.
    """

    path: Path
    root: Path
    layout: str
    clips: pl.DataFrame
    options: ScanOptions = field(default_factory=ScanOptions)
    is_series: bool = False
    causes: pl.DataFrame = field(default_factory=problem_table)
    notices: tuple[Notice, ...] = ()
    skipped: Mapping[str, int] = field(default_factory=dict)
    split_chosen: bool = False
    manifest_columns: tuple[str, ...] = ()
    column_roles: Mapping[str, str] = field(default_factory=dict)
    decoder: str = AUDIO_DECODER
    split_groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    extra_columns: tuple[str, ...] = ()
    id_rows: pl.DataFrame | None = None
    stretches: pl.DataFrame | None = None
    channel_names: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()
    resplitting: Resplit | None = None
    split_notices: tuple[Notice, ...] = ()
    edited: tuple[str, ...] | None = None
    parent: Corpus | Callable[[], Corpus] | None = None

    def __len__(self) -> int:
        return self.clips.height

    @cached_property
    def problems(self) -> pl.DataFrame:
        """A `path`, `kind` and `message` for each problem, and an `id` if the clip is still usable.

        Paths are relative to `root` where they lie under it.

        >>> from inspector import open_corpus
        >>> "missing" in open_corpus("sample_data/messy").problems["kind"]
        True
        """
        return worded(self.causes)

    def has(self, column: str) -> bool:
        """Whether any clip has a value in a column.

        >>> from inspector import open_corpus
        >>> open_corpus("sample_data/speech").has("text")
        True
        """
        return self.clips[column].count() > 0

    @property
    def in_steps(self) -> bool:
        """Whether it is series with no stated rate, whose lengths are counts of steps."""
        return self.is_series and self.options.series_rate is None

    def __repr__(self) -> str:
        return f"<Corpus {str(self.path)!r}: {self.layout}, {len(self):,} clips>"

    def _repr_html_(self) -> str:
        """For notebooks: a row for each split, then what the scan had to say."""
        seconds = pl.col("seconds")
        figures = self.clips.group_by("split").agg(
            pl.len(),
            total=seconds.sum(),
            least=seconds.min(),
            usual=seconds.median(),
            most=seconds.max(),
        )
        by_split = {split: rest for split, *rest in figures.rows()}
        rows = ["<tr><th>Split<th>Clips<th>Hours<th>Shortest (s)<th>Median (s)<th>Longest (s)"]
        for split in [name for name in (*self.splits, None) if name in by_split][:_ROWS_SHOWN]:
            count, total, *lengths = by_split[split]
            cells = [f"{count:,}", f"{total / 3600:,.2f}", *(f"{s:,.2f}" for s in lengths)]
            rows.append(f"<tr><th>{html.escape(split or 'No split')}<td>{'<td>'.join(cells)}")
        facts = f"{counted(len(self), 'clip')}, {counted(self.problems.height, 'problem')}"
        caption = html.escape(f"{self.path} ({self.layout}): {facts}")
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes[:_ROWS_SHOWN])
        table = f"<table><caption>{caption}</caption>{''.join(rows)}</table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{notes}</div>'

    def __getitem__(self, index: int) -> dict[str, Any]:
        """One clip: `audio`, `sample_rate`, `id`, `label`, `text`, `speaker` and the extra columns.

        `audio` is float32 at its own rate: `[frames]` for mono audio, else `[frames, channels]`.
        A clip with a paired file also has `target`. Raises `CorpusError` if it can't be read.

        >>> from inspector import open_corpus
        >>> item = open_corpus("sample_data/speech")[0]
        >>> item["audio"].shape, item["sample_rate"], item["label"]
        ((55542,), 16000, 'reminder')
        """
        if not hasattr(index, "__index__"):
            raise TypeError("A corpus takes one clip's number. Use subset() for several clips.")
        if not -len(self) <= (index := operator.index(index)) < len(self):
            raise IndexError(f"There is no clip {index}: the corpus has {len(self):,} clips.")
        if (reads := CORPUS_READS.get()) is not None:
            reads.append((self, index % len(self)))
        # Not `self.reader()`: this may be a forked worker, in which Polars can't pack columns.
        row = self.clips.row(index, named=True)
        reader = ClipReader.from_row(row, self.decoder, self.options.confine)
        signals = {"audio": reader.read(0)}
        if row["target"] is not None:
            signals["target"] = reader.read(0, target=True)
        item = {k: x if self.is_series or x.shape[1] > 1 else x[:, 0] for k, x in signals.items()}
        names = ("sample_rate", "id", "label", "text", "speaker", *self.extra_columns)
        named = {"channel_names": self.channel_names} if self.channel_names else {}
        return item | named | {name: row[name] for name in names}

    @property
    def notes(self) -> tuple[str, ...]:
        """The `notices`, in the terminal's words."""
        return tuple(notice.worded() for notice in self.notices)

    @cached_property
    def seconds(self) -> npt.NDArray[np.float64]:
        """Each clip's length, `[clips]`, read-only."""
        seconds = self.clips["seconds"].to_numpy()
        seconds.flags.writeable = False
        return seconds

    @cached_property
    def splits(self) -> tuple[str, ...]:
        """The splits among the clips, training first."""
        return split_names(self.clips["split"])

    @cached_property
    def fingerprint(self) -> str:
        """A key for caches, which changes whenever the clips do."""
        digest = hashlib.blake2b(repr((self.layout, self.clips.columns)).encode(), digest_size=16)
        digest.update(self.clips.hash_rows().to_numpy().tobytes())
        return digest.hexdigest()

    def subset(self, indices: Iterable[int] | npt.NDArray[Any]) -> Corpus:
        """The clips at `indices` (or under a Boolean mask), in that order, as a split of your own.

        Raises `CorpusError` if an index is not a whole number or is out of range.

        >>> from inspector import open_corpus
        >>> len(open_corpus("sample_data/speech").subset([0, 5, 7]))
        3
        """
        rows = np.asarray(indices if hasattr(indices, "__array__") else list(indices))
        if rows.dtype == bool and rows.shape == (len(self),):
            rows = np.flatnonzero(rows)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise CorpusError("subset() takes a list of clip indices, or a mask over all clips.")
        rows = rows.astype(np.int64)
        if (stray := rows[(rows >= len(self)) | (rows < -len(self))]).size:
            raise CorpusError(f"There is no clip {stray[0]}: the corpus has {len(self):,} clips.")
        clips = self.clips[np.where(rows < 0, rows + len(self), rows)]
        return replace(self._narrowed(clips, self.options), edited=self.edited or ())

    def select(self, split: str | Iterable[str], *more: str) -> Corpus:
        """The clips of some splits, or of `"all"`. Raises `CorpusError`, listing the splits.

        >>> from inspector import open_corpus
        >>> open_corpus("sample_data/speech").select("train", "validation").splits
        ('train', 'validation')
        """
        names = [split, *more] if isinstance(split, str) else [*split, *more]
        if not names or not all(isinstance(name, str) for name in names):
            raise CorpusError('select() takes the names of splits, as in select("train", "dev").')
        if "all" in names:
            options = self.options if self.split_chosen else replace(self.options, split="all")
            return self._narrowed(self.clips, options)
        clips, *others = (in_split(self.clips, name, self.split_groups) for name in names)
        if others:
            found = pl.concat(each["split"].unique() for each in (clips, *others))
            clips = self.clips.filter(pl.col("split").is_in(found.implode()))
        return self._narrowed(clips, replace(self.options, split=None if others else names[0]))

    def with_columns(self, *expressions: Any, **columns: Any) -> Corpus:
        """The same clips, with `label`, `text`, `speaker`, `split` or columns of your own set.

        Each is a Polars expression, an array with a value for each clip, or one value for all.
        After setting `split`, choose one again. Raises `CorpusError`.

        >>> from inspector import open_corpus
        >>> corpus = open_corpus("sample_data/speech")
        >>> corpus.with_columns(label=pl.col("label").str.to_uppercase(), fold=3)[0]["label"]
        'REMINDER'
        """
        new = new_columns(self.clips, expressions, columns)
        names = [column.name for column in new]
        extras = (name for name in (*self.extra_columns, *names) if name not in DESCRIBED)
        given = [*expressions, *(x.alias(n) for n, x in columns.items() if isinstance(x, pl.Expr))]
        repeated = [each for each in given if isinstance(each, pl.Expr)]

        def repeat(others: pl.DataFrame) -> pl.DataFrame:
            found = new_columns(others, repeated, {})
            return others.with_columns(each for each in found if each.name != "split")

        corpus = replace(
            self._edited(self.clips.with_columns(new), repeat),
            extra_columns=tuple(dict.fromkeys(extras)),
            edited=tuple(dict.fromkeys((*(self.edited or ()), *names))),
            class_names=() if "label" in names else self.class_names,
        )
        if "split" not in names:
            return corpus
        splits = corpus.clips["id", "split"].unique("id")
        return replace(
            corpus,
            options=replace(self.options, split=None),
            split_chosen=False,
            split_groups={},
            notices=tuple(each for each in self.notices if each not in self.split_notices),
            stretches=None
            if self.stretches is None
            else self.stretches.update(splits, "id", include_nulls=True),
        )

    def filter(self, *conditions: Any) -> Corpus:
        """The clips for which every Polars expression, or Boolean mask, is true and not null.

        Unlike `subset`, this chooses no split. Raises `CorpusError`.

        >>> from inspector import open_corpus
        >>> open_corpus("sample_data/speech").filter(pl.col("seconds") < 2).seconds.max() < 2
        np.True_
        """
        repeated = [each for each in conditions if isinstance(each, pl.Expr)]
        clips = self.clips.filter(row_mask(self.clips, conditions))
        return self._edited(clips, lambda others: others.filter(row_mask(others, repeated)))

    def _edited(self, clips: pl.DataFrame, repeat: _Edit) -> Corpus:
        whole = None if self.parent is None else _EditedWhole(self, clips, repeat)
        corpus = self._narrowed(clips, self.options)
        return replace(
            corpus, split_chosen=self.split_chosen, edited=self.edited or (), parent=whole
        )

    def resplit(
        self,
        shares: Mapping[str, Any],
        by: str | None = None,
        seed: int = 0,
        *,
        keep: Mapping[str, Sequence[str]] | None = None,
    ) -> Corpus:
        """The clips in new splits, of which none is chosen yet. Row order plays no part.

        The rows and segments of one recording share a split, and so do twins and known copies.
        Clips that the corpus rejects, such as Common Voice's `invalidated`, are left out.

        Args:
            shares: each split's share of the clips, or the values of `by` that it takes, as in
                `{"test": ["ann"]}`. What is left over becomes `train`.
            by: a column, such as "speaker", each of whose values stays in one split. With None,
                every label is divided in the same shares. "id" may part a recording's segments.
            keep: the ids that each split got earlier. They stay there, and only the others are
                dealt, so that a corpus can grow without a test clip moving into training.

        Raises:
            CorpusError: if the shares make no sense, or a split would be empty.

        >>> from inspector import open_corpus
        >>> corpus = open_corpus("sample_data/speech")
        >>> len(corpus.resplit({"train": 0.8, "dev": 0.1, "test": 0.1}).select("dev"))
        26
        >>> len(corpus.resplit({"test": ["voice_uk"]}, by="speaker").select("test"))
        48
        """
        how = replace(Resplit.of(shares, by, seed), source_split=self.options.split, keep=keep)
        is_opened_so = self.options.split is not None or not self.split_chosen
        can_reopen = is_opened_so and self.edited is None and self.resplitting is None
        accepted = how.accepts(self.clips)
        clips, said = self.clips.filter(accepted), []
        if len(old := split_names(clips["split"])) > 1:
            said.append(Notice("note", f"New splits replace {join_names(old, 30, longest=None)}."))
        if clips.height < len(self):
            rejects = join_names(split_names(self.clips["split"].filter(~accepted)))
            text = f"the {counted(len(self) - clips.height, 'clip')} of {rejects}"
            said.append(Notice("note", f"The new splits leave out {text}, as rejected."))
        of_files, segments = self.decoder == AUDIO_DECODER, by != "id" and not self.is_series
        splits = how.assign(clips, recording_keys(clips, of_files=of_files, segments=segments))
        said += how.notices(clips, splits)
        clips = clips.with_columns(split=splits).drop_nulls("split")
        stretches = self.stretches
        if stretches is not None:  # Held-out splits that no new one replaces are still held out.
            held = training_and_evaluation(split_names(stretches["split"]))[1]
            replaced = {*self.splits, *clips["split"].unique()}
            others = stretches.filter(pl.col("split").is_in([*{*held} - replaced]))
            dealt = stretches.drop("split").join(clips["id", "split"].unique("id"), "id")
            stretches = pl.concat([dealt, others], how="diagonal")
        return replace(
            self._narrowed(clips, self.options),
            notices=(*(each for each in self.notices if each not in self.split_notices), *said),
            split_notices=tuple(said),
            stretches=stretches,
            options=replace(self.options, split=None),
            split_chosen=False,
            split_groups={},
            resplitting=how,
            edited=self.edited or (None if can_reopen else ()),
            parent=None,
        )

    def write(
        self,
        folder: str | os.PathLike[str],
        to: str,
        config: CollateConfig | None = None,
        *,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write a manifest for each split, without the clips that `config` excludes.

        `to` is "nemo", "lhotse", "kaldi" or "csv". What that can't hold is refused (`CorpusError`)
        or warned of. Returns the files' paths.

        >>> from tempfile import TemporaryDirectory
        >>> from inspector import open_corpus
        >>> with TemporaryDirectory() as folder:
        ...     [path.name for path in open_corpus("sample_data/speech").write(folder, "nemo")]
        ['train.jsonl', 'validation.jsonl', 'test.jsonl']
        """
        from ..export.manifests import make_manifests

        try:
            manifests = make_manifests(self, to, config)
            paths = manifests.write(folder, overwrite=overwrite)
        except NoticeError as error:
            raise CorpusError(error.notice.text, error.notice.fix) from None
        for notice in manifests.notices:
            warnings.warn(notice.text, CorpusWarning, stacklevel=2)
        return paths

    def match_ids(self, ids: Iterable[str]) -> tuple[npt.NDArray[np.bool_], list[str]]:
        """A mask of the clips that saved ids mean, and the ids that mean no clip of any split.

        The ids may come from a scan of a folder above or below, with another audio root, or of a
        shorter manifest. One that could mean either of two clips matches neither.

        >>> from inspector import open_corpus
        >>> mask, lost = open_corpus("sample_data/speech").match_ids(["reminder-005.mp3", "x.mp3"])
        >>> int(mask.sum()), lost
        (1, ['x.mp3'])
        """
        asked, root = pl.Series(list(ids), dtype=pl.String), self.root.as_posix()
        mask, lost = match_ids(asked, self.clips, self.id_rows, root, self.options.audio_root)
        return mask.to_numpy(writable=True), lost.to_list()

    @cached_property
    def held_out(self) -> npt.NDArray[np.bool_]:
        """A mask of the clips in validation and test splits."""
        names = training_and_evaluation(self.splits)[1]
        return self.clips["split"].is_in(names).fill_null(False).to_numpy()

    @cached_property
    def leaked(self) -> npt.NDArray[np.bool_]:
        """A mask of the training clips whose audio, or a part of it, an evaluation split has."""
        if self.stretches is None:
            return np.zeros(len(self), bool)
        return self.clips["id"].is_in(leaked_ids(self.stretches).implode()).to_numpy()

    def whole(self) -> Corpus:
        """The corpus with every split. After `open_corpus(split=...)`, this scans the rest.

        >>> from inspector import open_corpus
        >>> open_corpus("sample_data/speech", split="test").whole().splits
        ('train', 'validation', 'test')
        """
        return self if self.parent is None else self._whole

    def reader(self) -> ClipReader:
        """The object that reads the clips' signals, in this process or in a worker.

        >>> from inspector import open_corpus
        >>> open_corpus("sample_data/speech").reader().read(0).shape
        (55542, 1)
        """
        return self._reader

    @cached_property
    def _whole(self) -> Corpus:
        return self.parent() if callable(self.parent) else self.parent or self

    @cached_property
    def _reader(self) -> ClipReader:
        return ClipReader.from_table(
            self.clips, self.decoder, self.options.confine, self.extra_columns
        )

    def _narrowed(self, clips: pl.DataFrame, options: ScanOptions) -> Corpus:
        kept = pl.col("id").is_null()
        if self.causes["id"].count():
            kept |= pl.col("id").is_in(clips["id"].implode())
        return replace(
            self,
            clips=clips,
            options=options,
            causes=self.causes.filter(kept),
            split_chosen=True,
            parent=self if self.parent is None else self.parent,
        )


@dataclass(frozen=True, eq=False)
class _EditedWhole:
    """Every split, after a part was edited into `clips`. Vocabularies are made from this.

    The edit's expressions are repeated on the other clips, so that `train` and `test` get the same
    label ids from the same edit.
    """

    part: Corpus
    clips: pl.DataFrame
    repeat: _Edit

    def __call__(self) -> Corpus:
        whole = self.part.whole()
        others = whole.clips.join(self.part.clips.select("id"), "id", "anti")
        with suppress(CorpusError):  # Such as a mapping that lacks another split's labels.
            others = self.repeat(others)
        both = pl.concat([self.clips.unique("id"), others], how="diagonal_relaxed")
        clips = whole.clips.select("id").join(both, "id", maintain_order="left")
        extras = (*whole.extra_columns, *(n for n in clips.columns if n not in whole.clips))
        is_numbered = self.clips["label"].is_in(whole.class_names).all()
        return replace(
            whole,
            clips=clips,
            extra_columns=extras,
            edited=(*DESCRIBED, *extras),
            class_names=whole.class_names if is_numbered else (),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as its result, since an expression may hold a lambda."""
        return copy, (self(),)


def exact_seconds(frames: pl.Series, rate: pl.Series) -> pl.Series:
    """`frames / rate`, correctly rounded: Polars may multiply by a constant's reciprocal."""
    return pl.Series(frames.to_numpy() / rate.to_numpy(), dtype=pl.Float64)


def split_names(column: pl.Series) -> tuple[str, ...]:
    """The distinct splits in a column: training, validation and test, then any others."""

    def rank(name: str) -> tuple[int, bool, str]:
        place = ("train", "dev", "test", None).index(purpose(name))
        return place, not name.lower().startswith(("train", "dev", "val", "test", "eval")), name

    return tuple(sorted(column.drop_nulls().unique(), key=rank))


def in_split(rows: pl.DataFrame, split: str, groups: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """The rows of one split. Raises `CorpusError` if there is none."""
    chosen = rows.filter(pl.col("split").is_in(list(groups.get(split, (split,)))))
    if not chosen.height:
        name = pl.col("split").str.to_lowercase()
        chosen = rows.filter((name == split.lower()) | name.str.starts_with(f"{split.lower()}."))
    if chosen.height:
        return chosen
    if not (names := split_names(rows["split"])):
        raise CorpusError(f"There is no split {split!r}: this corpus has no splits. Leave it out.")
    known = join_names(names, 30, longest=None)
    raise CorpusError(f"There are no clips in a split {split!r}. Choose one of: {known}, or all.")
