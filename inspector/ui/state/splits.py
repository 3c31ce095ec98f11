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
    known = pl.DataFrame(
        {"split": list(earlier), "id": list(earlier.values())},
        {"split": pl.String, "id": pl.List(pl.String)},
    ).explode("id")
    keywords, whole = splits.how.as_keywords(), None
    with suppress(CorpusError):  # exported code needs no ids where the seed alone moves no clip
        whole = scanned.resplit(**keywords)
    present = known.join(scanned.clips, "id", "semi")
    if whole is None or present.join(whole.clips, ["id", "split"], "anti").height:
        whole = scanned.resplit(**keywords, keep=earlier)
    new = whole.clips.select("split", "id").join(known, "id", "anti")
    if new.height:
        ids = pl.concat([known, new]).group_by("split").agg("id").sort("split")
        saved.keep_dealt(splits, dict(ids.rows()))
    return whole
