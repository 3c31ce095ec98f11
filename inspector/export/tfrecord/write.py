"""From a corpus to finished shards."""

import errno
import hashlib
import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from ...collate import CollateConfig, CollateError
from ...collate.arrays import Ints
from ...collate.notices import Fix, Notice
from ...corpus import Corpus
from ...corpus.options import Progress
from ...corpus.reader import locator_columns
from ...corpus.storage.workers import map_chunks
from ...wording import counted
from ..errors import ExportError
from ..places import Claim
from . import dealing
from .contents import Contents, plan_contents
from .destination import Destination, checked_prefix
from .part import SAMPLE_BYTES, Part, Tally, write_part
from .reader_source import reader_for

ENCODINGS = tuple(SAMPLE_BYTES)

_WORTH_WORKERS = 32 << 20  # bytes: less is written before workers could start
_STAGE = "Writing shards"


@dataclass(frozen=True)
class ShardReport:
    """What `write_shards` left on disk.

    `resumed` counts the shards that an earlier run had finished. `padding` is the share of padding
    predicted for the batches of `reader`, the Python file beside the shards.
    """

    paths: tuple[Path, ...]
    records: int
    bytes: int
    resumed: int
    notices: tuple[Notice, ...]
    reader: Path
    padding: float

    @property
    def warnings(self) -> tuple[str, ...]:
        """The `notices`, in the terminal's words."""
        return tuple(notice.worded() for notice in self.notices)


def write_shards(
    corpus: Corpus,
    prefix: str | os.PathLike[str],
    *,
    shards: int | None = None,
    config: CollateConfig | None = None,
    encoding: str = "float",
    gzip: bool = False,
    overwrite: bool = False,
    ray: str | None = None,
    progress: Progress | None = None,
) -> ShardReport:
    """Write `PREFIX.tfrecord-00000-of-00008` and so on, and `PREFIX_reader.py`.

    The same clips and settings give the same bytes, and a rerun writes only what is missing.

    >>> from tempfile import TemporaryDirectory
    >>> from inspector import open_corpus
    >>> with TemporaryDirectory() as folder:
    ...     write_shards(open_corpus("sample_data/series"), f"{folder}/all", shards=2).records
    72

    Args:
        prefix: The start of the files' names, or a folder if it ends in a slash.
        shards: How many. By default eight, or more to keep each near 120 MB.
        config: Its channels, rate, trimming, drops, fixed crops, windows and label ids go into
            the records; the reader does the rest. With none, clips are written as stored.
        encoding: `audio` as a float list, or as "int16" or "flac" bytes.
        overwrite: Replace files of this prefix that another job wrote, once the new set is whole.
        ray: The address of a Ray cluster whose nodes share the corpus and the output folder.
        progress: Called with a stage, the clips done and their total. What it raises stops the run.

    Raises:
        ExportError: The settings don't suit the corpus, the prefix is taken or out of bounds, or
            the disk refuses. Finished shards are kept, and no other has a shard's name.
        CorpusError: The cluster or the workers fail.
    """
    if encoding not in ENCODINGS:
        raise ExportError(f"There is no encoding {encoding!r}. Use {', '.join(ENCODINGS)}.")
    prefix = checked_prefix(prefix, corpus)
    try:
        contents = plan_contents(corpus, config, encoding, gzip, progress)
        dealt = dealing.deal(contents, shards)
        destination = Destination(prefix, len(dealt), _digest(contents, len(dealt)))
        reader = reader_for(contents, prefix.name, len(dealt))
    except CollateError as error:
        raise ExportError(str(error)) from None
    try:
        with destination.locked():
            done = destination.survey(reader.source, Claim.of(corpus), overwrite)
            tally = _write(contents, dealt, destination, done, ray, progress)
            if not tally.records:
                raise ExportError(f"No clip could be read. {tally.messages[0]}")
            if tally.unreadable and destination.replaces_shards:
                raise ExportError(
                    f"{counted(tally.unreadable, 'clip')} could not be read, so the old shards "
                    f"were kept. {tally.messages[0]}",
                    Fix("Leave such clips out", "verify"),
                )
            destination.publish(reader.source)
        size = sum(path.stat().st_size for path in destination.shards)
    except OSError as error:
        raise _write_error(error, prefix, ray) from None
    notices = (*contents.notices, *_notices(tally, encoding), *reader.notices)
    paths = tuple(destination.shards)
    return ShardReport(
        paths, tally.records, size, len(done), notices, destination.reader, reader.padding
    )


def _write(
    contents: Contents,
    dealt: list[Ints],
    destination: Destination,
    done: dict[Path, Tally],
    ray: str | None,
    progress: Progress | None,
) -> Tally:
    """Write the shards that aren't `done`, and tally them all."""
    total = Tally()
    for tally in done.values():
        total.add(tally)
    todo = {
        shard: (rows, dealing.parts(contents.sizes[rows]))
        for shard, rows in zip(destination.shards, dealt, strict=True)
        if shard not in done
    }

    def chunks() -> Iterator[Part]:
        for rows, parts in todo.values():
            for part in parts:
                clips = contents.corpus.subset(rows[part])
                cuts, splits = contents.cuts[rows[part]], clips.clips["split"].to_list()
                yield Part(clips.reader(), cuts, splits, str(destination.drafts))

    report = progress or (lambda stage, done, total: None)
    count = total.records
    report(_STAGE, count, len(contents.sizes))
    if not todo:
        return total
    small = sum(int(contents.sizes[rows].sum()) for rows, _ in todo.values()) < _WORTH_WORKERS
    work = partial(write_part, contents.recipe)
    results = map_chunks(work, chunks(), ray=ray, workers=1 if small and ray is None else None)
    with closing(cast(Any, results)):
        for shard, (_, parts) in todo.items():
            drafts, tally = [], Tally()
            for draft, found in islice(results, len(parts)):
                drafts.append(draft)
                tally.add(found)
                if len(drafts) == len(parts):
                    destination.finish(shard, drafts, tally)
                count += found.records + found.unreadable
                report(_STAGE, count, len(contents.sizes))
            total.add(tally)
    return total


def _digest(contents: Contents, shards: int) -> str:
    """Changes with the clips, the files that hold them and the settings."""
    clips, recipe = contents.corpus.clips, contents.recipe
    digest = hashlib.blake2b(repr((recipe, shards)).encode(), digest_size=16)
    located = locator_columns(clips.columns)
    table = clips.select("id", "frames", "label", "text", "speaker", "split", *located)
    for rows in table.iter_slices():
        digest.update(rows.write_csv().encode())
    files = clips.select(pl.col("path").append(pl.col("target")).drop_nulls()).to_series()
    for path in files.unique(maintain_order=True):
        try:
            status = os.stat(path)
        except OSError:
            continue  # Reported when it is read.
        digest.update(np.array([status.st_size, status.st_mtime_ns]).tobytes())
    return digest.hexdigest()


def _notices(tally: Tally, encoding: str) -> Iterator[Notice]:
    if tally.unreadable:
        yield Notice(
            "unreadable",
            f"The shards lack {counted(tally.unreadable, 'clip')} that could not be read.",
            Fix("List them all", "verify"),
        )
    yield from (Notice("clip", message) for message in tally.messages)
    if tally.clipped:
        yield Notice(
            "clipped",
            f"In {counted(tally.clipped, 'clip')}, samples are beyond ±1, or NaN, which {encoding} "
            "can't hold; they were set to full scale, or 0.",
            Fix("Keep them", "encoding", "float"),
        )


def _write_error(error: OSError, prefix: Path, ray: str | None) -> ExportError:
    remedy = "Check the folder, or choose another."
    if error.errno in (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC)):
        remedy = "Finished shards are kept: make room and run this again to resume."
    elif ray is not None and error.errno == errno.ENOENT:
        remedy = "Every node of the cluster must see that folder, at the same path."
    return ExportError(f"Can't write to {prefix.parent}: {error.strerror or error}. {remedy}")
