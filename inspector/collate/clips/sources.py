"""The one place that tells the kinds of source apart."""

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import singledispatch
from numbers import Real
from typing import Any

import numpy as np

from ..config import CollateConfig, check_config
from ..errors import CollateError
from ..items.read import check_channel_order
from ..notices import Notices
from .mixing import Mix, join
from .survey import CORPUS_READS, Surveyor, survey
from .table import Clips, Origin

Source = Any
"""A corpus, a map-style Dataset, a mix, `Subset` or `ConcatDataset` of those, or lengths."""


def clips_of(
    source: Source,
    config: CollateConfig | None = None,
    *,
    skip: bool = False,
    is_transformed: bool = False,
) -> Clips:
    """The table of any source. A Dataset is read once, as the config's `items` section says.

    With `skip`, items that can't be read are left out.

    >>> clips_of([1.5, 2.0, 0.75]).seconds.tolist()
    [1.5, 2.0, 0.75]

    Raises:
        CollateError: It is no source, or one of its lengths or items is unusable.
    """
    if config is not None:
        check_config(config)
    clips = ready_table(source) or _read_table(source, config or CollateConfig(), skip)
    return replace(clips, is_transformed=True) if is_transformed else clips


@singledispatch
def ready_table(source: Any) -> Clips | None:
    """The table of a source that has one without being read. A corpus registers itself here."""
    return source if isinstance(source, Clips) else None


def is_stream(source: Any) -> bool:
    """Whether it can only be read from start to end, as an IterableDataset is."""
    if isinstance(source, Clips | str | bytes | dict) or not isinstance(source, Iterable):
        return False
    is_indexed = hasattr(source, "__len__") and hasattr(source, "__getitem__")
    return not is_indexed or isinstance(source, _torch_class("IterableDataset"))


def table_of_lengths(lengths: Any, **known: Any) -> Clips:
    try:
        seconds = np.array(np.asarray(lengths), dtype=np.float64)
    except (TypeError, ValueError):
        seconds = np.empty((0, 0))
    if seconds.ndim != 1:
        raise CollateError("Give one length in seconds per clip, such as measure_lengths returns.")
    if not seconds.size:
        raise CollateError("There are no clips to batch: the list of lengths is empty.")
    if (bad := np.flatnonzero(~(np.isfinite(seconds) & (seconds >= 0)))).size:
        raise CollateError(
            f"Clip {bad[0]} has the length {seconds[bad[0]]}. Lengths are seconds, from 0 up."
        )
    return Clips.of(seconds, Origin(), **known)


def _read_table(source: Any, config: CollateConfig, skip: bool) -> Clips:
    if isinstance(source, Mix):
        return source.join_tables([_member(*each, config, skip) for each in source.members.items()])
    _check_indexed(source)
    if _wraps_table(source) and hasattr(source, "datasets"):
        members = [member for member in source.datasets if len(member)]
        return join([clips_of(member, config, skip=skip) for member in members])
    if _wraps_table(source):
        inner = clips_of(source.dataset, config, skip=skip)
        if len(inner) == len(source.dataset):  # or skipping has moved its rows
            return inner.take(_indices(source.indices, len(inner)))
    if isinstance(source, list | tuple | range):
        is_lengths = source[0] is None or isinstance(source[0], Real)
    else:
        is_lengths = len(getattr(source, "shape", ())) == 1
    if is_lengths:
        return table_of_lengths(source)
    return _survey_dataset(source, Surveyor(config, Notices(), skip))


def _member(name: str, source: Any, config: CollateConfig, skip: bool) -> Clips:
    try:
        return clips_of(source, config, skip=skip)
    except CollateError as error:
        raise CollateError(f"In the member {name!r}: {error}", error.key) from None


def _wraps_table(source: Any) -> bool:
    """Whether it is one of torch's own wrappers, with a corpus somewhere inside."""
    if type(source) is _torch_class("Subset"):
        members = [source.dataset]
    elif type(source) is _torch_class("ConcatDataset"):
        members = source.datasets
    else:
        return False
    return any(
        isinstance(member, Mix) or ready_table(member) or _wraps_table(member) for member in members
    )


class _Watched:
    """A Dataset that notes which rows of which corpora each of its items is made from."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.reads: dict[Any, list[tuple[int, int]]] = {}

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, number: int) -> Any:
        rows: list[tuple[Any, int]] = []
        watching = CORPUS_READS.set(rows)
        try:
            return self._dataset[number]
        finally:
            CORPUS_READS.reset(watching)
            for corpus, row in rows:
                self.reads.setdefault(corpus, []).append((number, row))


def _survey_dataset(dataset: Any, surveyor: Surveyor) -> Clips:
    watched = _Watched(dataset)
    clips, origin = survey(watched, surveyor)
    origin.dataset = dataset
    # A Hugging Face Dataset's labels are numbers, whose names its features have.
    features = getattr(dataset, "features", None)
    for key in filter(None, (surveyor.config.items.label, "label", "labels")):
        if isinstance(features, dict) and key in features:
            origin.numbered_as = getattr(features[key], "names", ())
            break
    for corpus, reads in watched.reads.items():
        numbers, rows = np.array(reads).T
        check_channel_order(corpus.channel_names, surveyor.config)
        origin.wrapped.append(inner := clips_of(corpus).take(rows))
        clips = replace(
            clips,
            is_truncated=clips.is_truncated | np.isin(origin.numbers, numbers[inner.is_truncated]),
            is_leaked=clips.is_leaked | np.isin(origin.numbers, numbers[inner.is_leaked]),
        )
    return clips


def _indices(indices: Any, count: int) -> np.ndarray:
    rows = np.asarray(indices)
    if rows.dtype.kind not in "iu" or rows.min() < -count or rows.max() >= count:
        raise CollateError(f"A Subset of {count:,} clips needs indices from 0 to {count - 1:,}.")
    return rows.astype(np.int64) % count


def _check_indexed(source: Any) -> None:
    kind = type(source).__name__
    if isinstance(source, str | bytes | os.PathLike):
        raise CollateError(f"{source!r} is a path. Open it first, with open_corpus(path).")
    if is_stream(source):
        raise CollateError(
            f"The clips of a {kind} can't be counted, as it lacks len() or indexing. Only "
            "make_dataloader takes a stream. Give a corpus, a Dataset or lengths in seconds."
        )
    if isinstance(source, dict) or not all(hasattr(source, n) for n in ("__len__", "__getitem__")):
        raise CollateError(
            f"The data is a {kind}. Give a Dataset, or a corpus from open_corpus(path). Of a "
            "DatasetDict, choose one split."
        )
    if not len(source):
        raise CollateError(f"There are no clips to batch: the {kind} is empty.")


def _torch_class(name: str) -> Any:
    """Without importing torch: until it is imported, nothing is of its classes."""
    return getattr(sys.modules.get("torch.utils.data"), name, ())
