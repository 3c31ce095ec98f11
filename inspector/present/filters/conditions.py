"""The conditions that a filter is made of. Each is plain data, so that it can be saved."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from ...collate import CollateConfig
from ...collate.arrays import Ints
from ...corpus import Corpus
from ...corpus.health.groups.characters import spelled_out
from ...corpus.naming import composed
from ..model_errors import TITLES, VERDICT, clip_errors, comparison_of
from ..summary import findings_of
from ..treatment import TREATMENTS, treatment_mask
from ..units import Units
from ..view import kept_clips

TEXT_LENGTH = "length of text"
"""A column that is worked out when it is asked for: the characters in each transcript."""
NONE = "(none)"
"""How a missing value is shown."""

NAMED = ("id", "text", "label", "speaker", "split")
"""The columns of text that every corpus has."""


def column(corpus: Corpus, name: str) -> pl.Series | None:
    """A column's values, stored or worked out. A saved filter may name one that is gone."""
    if name == TEXT_LENGTH:
        return corpus.clips.select(composed(pl.col("text")).str.len_chars()).to_series()
    if name in TITLES and comparison_of(corpus):
        return clip_errors(corpus).get_column(name, default=None)
    return corpus.clips.get_column(name, default=None)


def title_of(name: str) -> str:
    """A column's name for people. A manifest's own columns keep theirs."""
    own = {"id": "Clip", "seconds": "Length", TEXT_LENGTH: "Characters"} | TITLES
    return own.get(name, name.capitalize() if name in NAMED else name)


class _Condition(BaseModel):
    model_config = ConfigDict(frozen=True)

    @property
    def subject(self) -> str:
        """A filter has one condition on each subject."""
        raise NotImplementedError

    def phrase(self, units: Units) -> str:
        """Words that can follow "12 clips"."""
        raise NotImplementedError

    def matches(self, corpus: Corpus, config: CollateConfig) -> pl.DataFrame:
        """The `row` of each clip that meets it. With a `detail`, their order matters too."""
        raise NotImplementedError


def _rows_where(corpus: Corpus, name: str, test: pl.Expr) -> pl.DataFrame:
    """`test` takes the column as `pl.first()`. Without the column, nothing matches."""
    if (values := column(corpus, name)) is None:
        values = pl.Series(dtype=pl.String)
    return values.to_frame().select(row=pl.arg_where(test))


def _rows_of_ids(corpus: Corpus, ids: Any, details: Any) -> pl.DataFrame:
    wanted = pl.DataFrame({"id": pl.Series(ids, dtype=pl.String)})
    if details:
        wanted = wanted.with_columns(detail=pl.Series(details, dtype=pl.String))
    rows = corpus.clips.select("id").with_row_index("row")
    return (
        wanted.unique("id", keep="first", maintain_order=True)
        .join(rows, "id", maintain_order="left")
        .drop("id")
    )


class Between(_Condition):
    """A number from `low` to `high`, both included. None leaves that end open."""

    type: Literal["between"] = "between"
    column: str
    low: float | None = None
    high: float | None = None

    @property
    def subject(self) -> str:
        return f"column {self.column}"

    def phrase(self, units: Units) -> str:
        say: Callable[[float], str] = "{:,.6g}".format
        name = f"with {self.column} "
        if self.column == "seconds":
            say, name = units.length, ""
        elif self.column in TITLES:
            say, name = "{:,.6g}%".format, f"with {TITLES[self.column]} "
        if self.low is None or self.high is None:
            return name + (
                f"up to {say(self.high or 0)}" if self.low is None else f"from {say(self.low)} up"
            )
        return f"{name}from {say(self.low)} to {say(self.high)}"

    def at_rate(self, old: float | None, new: float | None) -> Self:
        """The same steps of a series, at another rate. With none, a step counts as a second."""
        ends = {"low": self.low, "high": self.high}
        moved = {name: at and round(at * (old or 1), 6) / (new or 1) for name, at in ends.items()}
        return self.model_copy(update=moved)

    def matches(self, corpus: Corpus, config: CollateConfig) -> pl.DataFrame:
        ends = (
            -np.inf if self.low is None else self.low,
            np.inf if self.high is None else self.high,
        )
        values = pl.first().cast(pl.Float64, strict=False)
        return _rows_where(corpus, self.column, values.is_between(*ends))


class OneOf(_Condition):
    """One of some values, as text. None stands for a missing value."""

    type: Literal["one_of"] = "one_of"
    column: str
    values: tuple[str | None, ...]

    @property
    def subject(self) -> str:
        return f"column {self.column}"

    def phrase(self, units: Units) -> str:
        if self.column == VERDICT:
            is_scored = set(self.values) == {"right", "wrong"}
            said = (f"predicted {value}" if value else "not scored" for value in self.values)
            return "scored" if is_scored else " or ".join(said)
        named = " or ".join(NONE if value is None else value for value in self.values[:3])
        more = f" or {len(self.values) - 3:,} more" if self.values[3:] else ""
        return f"with {self.column} {named}{more}"

    def matches(self, corpus: Corpus, config: CollateConfig) -> pl.DataFrame:
        wanted = pl.Series(self.values, dtype=pl.String).implode()
        test = pl.first().cast(pl.String).is_in(wanted, nulls_equal=True)
        return _rows_where(corpus, self.column, test)


class Holding(_Condition):
    """A character in the transcript, in exactly that case."""

    type: Literal["holding"] = "holding"
    character: str

    @property
    def subject(self) -> str:
        return "character"

    def phrase(self, units: Units) -> str:
        return f"with the character “{spelled_out(self.character)}”"

    def matches(self, corpus: Corpus, config: CollateConfig) -> pl.DataFrame:
        texts = composed(pl.first())
        return _rows_where(corpus, "text", texts.str.contains(self.character, literal=True))


class Flagged(_Condition):
    """A finding of Health about the clips that are kept, worst first."""

    type: Literal["flagged"] = "flagged"
    kind: str
    title: str

    @property
    def subject(self) -> str:
        return "finding"

    def phrase(self, units: Units) -> str:
        return f"under “{self.title}”"

    def matches(self, corpus: Corpus, config: CollateConfig) -> pl.DataFrame:
        whole = kept_clips(corpus.whole(), config)
        for finding in findings_of(whole):
            if finding.kind == self.kind:
                return _rows_of_ids(
                    corpus, whole.clips["id"].gather(finding.indices), finding.details
                )
        return _rows_of_ids(corpus, [], None)


class Treated(_Condition):
    """What the config does to the clip: a key of `TREATMENTS`. It follows the config."""

    type: Literal["treated"] = "treated"
    how: str

    @property
    def subject(self) -> str:
        return "config"

    def phrase(self, units: Units) -> str:
        return TREATMENTS[self.how]

    def matches(self, corpus: Corpus, config: CollateConfig) -> pl.DataFrame:
        return pl.select(
            row=pl.arg_where(pl.lit(pl.Series(treatment_mask(corpus, config, self.how))))
        )


class Picked(_Condition):
    """A fixed list of clips, such as those of one batch."""

    type: Literal["picked"] = "picked"
    title: str
    ids: tuple[str, ...]
    details: tuple[str, ...] = ()
    under: str | None = None
    """The `config_digest` of the config that picked them, if the title depends on one."""

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        rows: Ints,
        title: str,
        details: list[str] | None = None,
        config: CollateConfig | None = None,
    ) -> Self:
        ids = tuple(corpus.clips["id"].gather(rows))
        return cls(
            title=title,
            ids=ids,
            details=tuple(details or ()),
            under=config_digest(config) if config else None,
        )

    @property
    def subject(self) -> str:
        return "list"

    def phrase(self, units: Units) -> str:
        return self.title

    def matches(self, corpus: Corpus, config: CollateConfig) -> pl.DataFrame:
        return _rows_of_ids(corpus, self.ids, self.details)


def config_digest(config: CollateConfig) -> str:
    return hashlib.blake2b(config.to_json().encode(errors="replace"), digest_size=8).hexdigest()


Condition = Annotated[
    Between | OneOf | Holding | Flagged | Treated | Picked, Field(discriminator="type")
]
