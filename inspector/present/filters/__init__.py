"""The one filter over a corpus's clips: a search and some conditions, and the rows they give."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import polars as pl
from pydantic import BaseModel, ConfigDict

from ...collate import CollateConfig
from ...collate.arrays import Ints
from ...corpus import Corpus
from ...corpus.memory import recall
from ...corpus.naming import composed, ranks_of
from ..units import Units
from .conditions import (
    NAMED,
    NONE,
    TEXT_LENGTH,
    Between,
    Condition,
    Flagged,
    Holding,
    OneOf,
    Picked,
    Treated,
    column,
    config_digest,
    title_of,
)

__all__ = [
    "DETAIL",
    "NONE",
    "TEXT_LENGTH",
    "Between",
    "Condition",
    "Filter",
    "Flagged",
    "Found",
    "Holding",
    "OneOf",
    "Picked",
    "Treated",
    "column",
    "find",
    "title_of",
]

DETAIL = "detail of finding"
"""The order of a finding's or a list's own clips, which is worst first."""

# Apostrophes as keyboards and editors write them, and letters that lower-casing leaves apart.
_ALIKE = dict.fromkeys("’‘‛ʼʻʹ′`´＇", "'") | {"ß": "ss", "ς": "σ", "i\u0307": "i"}


class Filter(BaseModel):
    """A clip matches if it holds every word and meets every condition."""

    model_config = ConfigDict(frozen=True)

    words: str = ""
    transcripts_only: bool = False
    conditions: tuple[Condition, ...] = ()
    every_split: bool = False
    """Whether it reaches beyond the split that is open."""

    def scope(self, corpus: Corpus) -> Corpus:
        return corpus.whole() if self.every_split else corpus

    def on(self, subject: str) -> Condition | None:
        return next((each for each in self.conditions if each.subject == subject), None)

    def without(self, subject: str) -> Self:
        others = tuple(each for each in self.conditions if each.subject != subject)
        return self.model_copy(update={"conditions": others})

    def requiring(self, condition: Condition) -> Self:
        """With this condition, in place of any other on its subject."""
        conditions = (*self.without(condition.subject).conditions, condition)
        reaches = self.every_split or condition.subject in ("column split", "finding")
        return self.model_copy(update={"conditions": conditions, "every_split": reaches})

    def in_open_split(self) -> Self:
        return self.without("column split").model_copy(update={"every_split": False})

    def narrowed(self, conditions: Iterable[Condition], every_split: bool) -> Self:
        """With a pick from a chart, which drew `every_split` or else the open one."""
        wanted = self.model_copy(update={"every_split": every_split})
        for condition in (*self.conditions, *conditions):
            wanted = wanted.requiring(condition)
        return wanted

    def phrases(self, units: Units, config: CollateConfig) -> dict[str, str]:
        """For each subject, and for "words", what can follow "12 clips"."""
        phrases = {}
        for each in self.conditions:
            is_stale = isinstance(each, Picked) and each.under not in (None, config_digest(config))
            phrases[each.subject] = each.phrase(units) + " under earlier settings" * is_stale
        if words := self.words.strip():
            phrases["words"] = f"with “{words}”" + " in the transcript" * self.transcripts_only
        return phrases


@dataclass(frozen=True, eq=False)
class Found:
    rows: Ints
    """Rows of the corpus, in the order asked for."""
    details: pl.Series | None
    """For each, what a finding says about it."""


def find(
    corpus: Corpus,
    config: CollateConfig,
    wanted: Filter,
    order: str = DETAIL,
    descending: bool = False,
) -> Found:
    """The clips of `corpus` that match, sorted by a column. Missing values come last."""
    table = pl.select(row=pl.int_range(len(corpus), dtype=pl.get_index_type()))
    for condition in wanted.conditions:
        rows = condition.matches(corpus, config)
        leads = "detail" not in table.columns
        first, second = (rows, table) if leads else (table, rows)
        table = first.join(second, "row", "semi", maintain_order="left")
    if words := pl.select(_fold_text(pl.lit(wanted.words))).item().split():
        texts = _search_texts(corpus, wanted.transcripts_only)[table["row"]]
        tests = (pl.col("text").str.contains(word, literal=True) for word in words)
        table = table.filter(texts.select(pl.all_horizontal(tests)).to_series())
    if (keys := column(corpus, order)) is not None:
        keys = keys.gather(table["row"])
        is_name = keys.dtype == pl.String and order not in ("id", "text")
        table = table.with_columns(key=ranks_of(keys) if is_name else keys)
        table = table.sort("key", descending=descending, nulls_last=True, maintain_order=True)
    elif descending:
        table = table.reverse()
    return Found(table["row"].cast(pl.Int64).to_numpy(), table.get_column("detail", default=None))


def _search_texts(corpus: Corpus, transcripts_only: bool) -> pl.DataFrame:
    """Each clip's folded `text`. It is kept, as a search is seldom the last."""
    columns = ("text",) if transcripts_only else tuple(NAMED)
    joined = pl.concat_str(columns, separator="\n", ignore_nulls=True)
    return recall(corpus, "searched", lambda: corpus.clips.select(text=_fold_text(joined)), columns)


def _fold_text(text: pl.Expr) -> pl.Expr:
    """Text with no case, in one Unicode form, and with one kind of apostrophe."""
    text = text.str.replace_all("´", "'", literal=True)  # which would fall apart into two
    return composed(text, "NFKC").str.to_lowercase().str.replace_many(_ALIKE)
