"""A pass that decodes every clip, on all cores or on Ray, and keeps its results in the index."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from ...collate.arrays import Samples
from ..options import Progress
from ..problems import CorpusError
from ..reader import BLOCK_FRAMES, ClipReader, locator_columns
from ..storage import index
from ..storage.workers import map_chunks
from ..table import Corpus

CHUNK_SAMPLES = 20_000_000
"""The work in one chunk: about half a second's, so that progress moves and little is lost."""

WORTH_PROCESSES = 8
"""Fewer chunks than this are done before worker processes would have started."""

_CLIP_SAMPLES = 30_000  # roughly what opening a clip costs, as a number of samples decoded

Row = tuple[Any, ...]


@dataclass(frozen=True)
class DecodingPass:
    """One measurement of every clip.

    `measure(reader, row)` runs in a worker and gives a row of `schema`, whose column `kind` names
    a problem. For a clip that can't be read, the row's first value is None. `name` keys the index,
    so it must hold every setting that the result depends on.
    """

    name: str
    stage: str
    schema: pl.Schema
    measure: Callable[[ClipReader, int], Row]

    def run(self, corpus: Corpus, progress: Progress | None) -> pl.DataFrame:
        """A row for each clip. Finished work stays in the index, also when `progress` raises."""
        progress = progress or _unreported
        store = _index(corpus, progress)
        keys = _keys(corpus, store)
        known = store.load(self.name)
        if known is None:
            known = pl.DataFrame(schema={"_place": pl.UInt64, "_stamp": pl.UInt64, **self.schema})
        found = keys.join(known, on=["_place", "_stamp"], how="inner")
        todo = keys.join(found, on="_row", how="anti", maintain_order="left")
        parts = [pl.DataFrame(schema=self.schema)]

        def decoded() -> pl.DataFrame:
            parts[:] = [pl.concat(parts, rechunk=True)]
            return todo.head(parts[0].height).hstack(parts[0])

        def save() -> None:
            new = decoded().filter(~pl.col("kind").is_in(index.TRANSIENT_KINDS).fill_null(False))
            if new.height:
                both = pl.concat([known, new.drop("_row")])
                store.save(self.name, both.unique("_place", keep="last"))

        done, saved = found.height, time.monotonic()
        progress(self.stage, done, len(corpus))
        if todo.height:
            rest = corpus.subset(todo["_row"].to_numpy()) if found.height else corpus
            try:
                with closing(self._decoded(rest)) as chunks:
                    for chunk in chunks:
                        parts.append(pl.DataFrame(chunk, schema=self.schema, orient="row"))
                        done += len(chunk)
                        progress(self.stage, done, len(corpus))
                        if time.monotonic() - saved > index.SAVE_SECONDS:
                            save()
                            saved = time.monotonic()
            finally:
                save()
        return pl.concat([found, decoded()]).sort("_row").select(list(self.schema))

    def _decoded(self, corpus: Corpus) -> Generator[list[Row], None, None]:
        sizes = corpus.clips.select(pl.col("frames") * pl.col("channels")).to_series().fill_null(0)
        work = np.cumsum(sizes.to_numpy() + _CLIP_SAMPLES) // CHUNK_SAMPLES
        edges = [0, *(np.flatnonzero(np.diff(work)) + 1).tolist(), len(corpus)]
        reader, ray, kind = corpus.reader(), corpus.options.ray, self.schema.names().index("kind")
        results = map_chunks(
            partial(_measure_all, self.measure),
            (reader.slice(start, stop) for start, stop in pairwise(edges)),
            ray=ray,
            workers=1 if ray is None and work[-1] < WORTH_PROCESSES else None,
        )
        with closing(results):  # type: ignore[type-var]
            for start, rows in zip(edges, results, strict=False):
                for row, result in enumerate(rows if ray else (), start):
                    failed = result[0] is None and result[kind] in index.TRANSIENT_KINDS
                    if failed and self.measure(reader, row)[0] is not None:
                        raise CorpusError(
                            f"A worker of the Ray cluster can't read {corpus.clips['path'][row]}, "
                            "though this machine can. Put the corpus on a shared disk, at the same "
                            "path on every node."
                        )
                yield rows


def _measure_all(measure: Callable[[ClipReader, int], Row], reader: ClipReader) -> list[Row]:
    return [measure(reader, row) for row in range(len(reader))]


def blocks_of(reader: ClipReader, row: int) -> Iterator[Samples]:
    """A clip in blocks whose size in memory doesn't grow with its channels."""
    return reader.stream(row, max(1, 2 * BLOCK_FRAMES // max(2, reader.info(row).channels)))


def places(corpus: Corpus) -> pl.Series:
    """For each clip, a hash of where its signal is."""
    locators = locator_columns(corpus.clips.columns)
    place = corpus.clips.select("path", "target", "frames", "sample_rate", "channels", *locators)
    how = pl.lit(f"{corpus.decoder} {locators} {pl.__version__}")
    return place.with_columns(_how=how).hash_rows().alias("_place")


def _keys(corpus: Corpus, store: index.Index) -> pl.DataFrame:
    """For each clip, its place and a hash of the state of its files."""
    clips = corpus.clips
    files = pl.concat([clips["path"], clips["target"].drop_nulls()]).unique(maintain_order=True)
    stamps = store.stamps(files)
    state = clips.select(
        pl.col("path", "target").replace_strict(files, stamps, default=0, return_dtype=pl.Int64)
    )
    keys = pl.DataFrame({"_place": places(corpus), "_stamp": state.hash_rows()})
    return keys.with_row_index("_row")


def _index(corpus: Corpus, progress: Progress) -> index.Index:
    return index.Index(str(corpus.root), enabled=corpus.options.cache, progress=progress)


def _unreported(stage: str, done: int, total: int) -> None:
    pass
