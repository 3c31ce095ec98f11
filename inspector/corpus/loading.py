"""A corpus as a table of clips to schedule, and as the examples that a loader reads."""

import pickle
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from multiprocessing.context import get_spawning_popen
from multiprocessing.heap import BufferWrapper
from typing import Any, Self, SupportsIndex

import numpy as np
import polars as pl

from ..collate import CollateConfig
from ..collate.arrays import Bools, Ints, Samples
from ..collate.clips import Clips, Column, Origin
from ..collate.clips.labels import ignores_text
from ..collate.clips.sources import ready_table
from ..collate.clips.table import Progress
from ..collate.items.example import Example, Signal
from ..collate.notices import Fix, Notice, as_keyword
from ..wording import counted
from .health.silence import sound_bounds
from .memory import recall
from .problems import CorpusError, CorpusWarning
from .table import Corpus, split_names

_AUDIO_IS_MISSING = ("truncated", "corrupt", "segment_past_end")


@ready_table.register
def clips_table(corpus: Corpus) -> Clips:
    """Its columns, and whatever is worked out from them, are kept for as long as the corpus is."""

    def build() -> Clips:
        table, names = corpus.clips, ("id", "text", "label", *_offered_fields(corpus))
        return Clips.of(
            corpus.seconds,
            Origin(),
            rates=_array(table["sample_rate"].cast(pl.Float64).fill_null(np.nan)),
            channels=_array(table["channels"].fill_null(1)),
            has_audio=_array(table["has_audio"]),
            has_target=_array(table["target"].is_not_null()),
            is_truncated=_is_truncated(corpus),
            is_leaked=corpus.options.split != "all" and corpus.leaked,
            columns={name: SeriesColumn(table[name]) for name in names if corpus.has(name)},
            is_series=corpus.is_series,
        )

    return replace(recall(corpus, "clips", build), origins=(CorpusOrigin(corpus),))


def _is_truncated(corpus: Corpus) -> Any:
    ids = corpus.causes.filter(pl.col("kind").is_in(_AUDIO_IS_MISSING))["id"].drop_nulls()
    return bool(len(ids)) and corpus.clips["id"].is_in(ids.implode()).to_numpy()


def _array(values: pl.Series) -> Any:
    """One value in place of millions, where they are all the same."""
    array = values.to_numpy()
    return array[0] if len(array) and values.n_unique() == 1 else array


def _offered_fields(corpus: Corpus) -> tuple[str, ...]:
    """The columns that `items.passthrough` may name."""
    return ("speaker", "split", *corpus.extra_columns)


class SeriesColumn(Column):
    values: pl.Series

    @classmethod
    def concat(cls, columns: Sequence[Self]) -> Column:
        parts = [column.values.to_frame("value") for column in columns]
        return cls(pl.concat(parts, how="vertical_relaxed").to_series())

    def prefixed(self, prefix: str) -> Column:
        return SeriesColumn(prefix + self.values)

    @cached_property
    def present(self) -> Bools:
        return self.values.is_not_null().to_numpy()

    @cached_property
    def distinct(self) -> tuple[Any, Ints]:
        names = self.values.drop_nulls().unique(maintain_order=True)
        places = pl.Series(np.arange(len(names)))
        return names, self.values.replace_strict(names, places, default=-1).to_numpy()

    def matches(self, pattern: str) -> Bools:
        return self.values.str.contains(pattern).fill_null(False).to_numpy()


class CorpusOrigin(Origin):
    has_all_splits = True

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self.name = corpus, str(corpus.path)
        self.channel_names, self.class_names = corpus.channel_names, corpus.class_names

    def reader(self, config: CollateConfig, context: bool) -> "CorpusExamples":
        return CorpusExamples(self._corpus, config, context)

    def check_loadable(self, rows: Ints) -> None:
        corpus = self._corpus
        if not corpus.split_chosen and (column := corpus.clips["split"][rows]).n_unique() > 1:
            splits = split_names(column)
            raise CorpusError(
                f"{corpus.path} has the splits {', '.join(splits[:12])}"
                f"{', and clips in none' * column.has_nulls()}. Choose one, as in "
                f'corpus.select("{splits[0]}") or open_corpus(path, '
                f'split="{splits[0]}"), or pass split="all" for every clip.'
            )
        if absent := len(rows) - int(corpus.clips["has_audio"][rows].sum()):
            raise CorpusError(
                f"{corpus.path} gives the lengths of {absent:,} clips but not their audio, so it "
                "can be planned but not loaded.",
                Fix("Say where the audio is with audio_root= in Python, or", "audio_root"),
            )

    def sound(self, rows: Ints, config: CollateConfig, progress: Progress | None) -> Ints:
        corpus, audio = self._corpus, config.audio
        if not np.array_equal(rows, np.arange(len(corpus))):
            corpus = corpus.subset(rows)
        how: dict[str, Any] = {
            "channels": audio.channel_mix(corpus.is_series),
            "progress": progress,
        }
        return np.array(sound_bounds(corpus, audio.trim_db or 0, rate=audio.sample_rate, **how))

    def match(self, rows: Ints, ids: Column, wanted: Sequence[str]) -> tuple[Bools, list[str]]:
        mask, stray = recall(
            self._corpus, "exclude", lambda: self._corpus.match_ids(wanted), wanted
        )
        return mask[rows], stray

    def notices(self, config: CollateConfig) -> list[Notice]:
        corpus, found = self._corpus, []
        if guesses := [each.worded(as_keyword) for each in corpus.notices if each.kind != "note"]:
            text = f"Check how {corpus.path} was read:" + "".join(f"\n- {g}" for g in guesses)
            found.append(Notice("scan", text, category=CorpusWarning))
        lost = corpus.problems.filter(pl.col("id").is_null(), pl.col("kind") != "unlisted")
        if lost.height:
            kinds = lost["kind"].value_counts().sort("count", "kind", descending=[True, False])
            counts = ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in kinds.rows())
            text = (
                f"The scan of {corpus.path} lost {lost.height:,} of its files or rows ({counts}), "
            )
            text += f"which leaves {counted(len(corpus), 'clip')}. corpus.problems has the causes."
            found.append(Notice("scan", text, category=CorpusWarning))
        offered = _offered_fields(corpus)
        if absent := [place for place in config.items.passthrough if place not in offered]:
            text = f"items.passthrough names {absent[0]!r}, and this corpus offers only "
            text += f"{', '.join(map(repr, offered))}. Choose among those."
            found.append(Notice("absent_field", text))
        return found

    def whole(self) -> Clips | None:
        return clips_table(self._corpus.whole())


class CorpusExamples:
    """The clips of a corpus, whose samples are read only when a batch is built.

    Spawned workers map its table from one shared copy, as forked ones do anyway.
    """

    _shared: tuple[bytes, list[BufferWrapper]] | None = None

    def __init__(self, corpus: Corpus, config: CollateConfig, context: bool) -> None:
        self._reader = corpus.reader()
        self._is_audio = not corpus.is_series
        self._paired = config.items.aligned != ()
        offered = _offered_fields(corpus)
        self._passed = tuple(name for name in offered if name in config.items.passthrough)
        self._context = offered if context else ()
        self._has = {
            "label": corpus.has("label"),
            "text": corpus.has("text") and not ignores_text(config),
        }

    def examples(self, rows: Sequence[int]) -> list[Example]:
        return [self._example(row) for row in rows]

    def _example(self, row: int) -> Example:
        clip = self._reader.info(row)
        shape, aligned = (clip.frames, clip.sample_rate, self._is_audio), {}
        if clip.has_target and self._paired:
            aligned["target"] = Signal(*shape, partial(self._read, row, True))
        return Example(
            signal=Signal(*shape, partial(self._read, row, False)),
            aligned=aligned,
            label=(clip.label or "") if self._has["label"] else None,
            text=(clip.text or "") if self._has["text"] else None,
            id=clip.id,
            extras=self._reader.fields(row, self._passed) if self._passed else {},
            context=self._reader.fields(row, self._context) if self._context else {},
        )

    def _read(self, index: int, target: bool, start: int, count: int) -> Samples:
        try:
            return self._reader.read(index, start, count, target=target)
        except CorpusError as error:
            # DataLoader rebuilds a worker's error from its message alone; subclasses need more.
            raise CorpusError(str(error)) from None

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        state = {name: value for name, value in vars(self).items() if name != "_shared"}
        if get_spawning_popen() is None:
            return object.__new__, (type(self),), state
        if self._shared is None:
            buffers: list[pickle.PickleBuffer] = []
            outline = pickle.dumps(state, protocol=5, buffer_callback=buffers.append)
            self._shared = outline, [_share(buffer.raw()) for buffer in buffers]
        return _attach, self._shared


def _share(data: memoryview) -> BufferWrapper:
    """Unlike torch's shared tensors, this falls back to a file where /dev/shm is too small."""
    block = BufferWrapper(len(data))
    block.create_memoryview()[:] = data
    return block


def _attach(outline: bytes, blocks: list[BufferWrapper]) -> CorpusExamples:
    clips = object.__new__(CorpusExamples)
    views = [block.create_memoryview() for block in blocks]
    vars(clips).update(pickle.loads(outline, buffers=views))
    return clips
