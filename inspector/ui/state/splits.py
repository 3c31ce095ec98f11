"""New splits that last: a clip keeps its split, whatever comes and goes around it."""

from contextlib import suppress

import polars as pl

from ...corpus import Corpus, CorpusError
from .saved import DAMAGED, Saved
from .work import NewSplits


def deal(scanned: Corpus, splits: NewSplits, saved: Saved) -> Corpus:
    """The corpus under `splits`, whose record gains any new clips. Raises `CorpusError`."""
    try:
        earlier = saved.dealt(splits)
    except DAMAGED:
        raise CorpusError("The record of each clip's split is damaged. Make them again.") from None
    keywords = splits.how.as_keywords()
    whole = scanned.resplit(**keywords, keep=earlier)
    known = pl.Series([id_ for ids in earlier.values() for id_ in ids], dtype=pl.String)
    new = whole.clips.filter(~pl.col("id").is_in(known.implode()))
    if new.height:
        added = dict(new.group_by("split").agg("id").rows())
        names = sorted({*earlier, *added})
        saved.keep_dealt(
            splits, {name: earlier.get(name, []) + added.get(name, []) for name in names}
        )
    if earlier:
        with suppress(CorpusError):  # exported code needs no ids where the seed alone does it
            afresh = scanned.resplit(**keywords)
            if afresh.clips["id", "split"].equals(whole.clips["id", "split"]):
                return afresh
    return whole
