"""A model's predictions against the clips' transcripts or labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
import polars as pl

from ..collate.labels.kinds import SEPARATORS
from ..corpus import Corpus
from ..corpus.health.groups.characters import UNSPACED
from ..corpus.health.groups.labels import are_classes
from ..corpus.memory import recall
from ..corpus.naming import composed, plain_words
from ..corpus.predictions import prediction_column
from ..wording import counted, join_with_and, percent

WER, CER, WRONG = "word error rate", "character error rate", "share of wrong labels"
VERDICT = "verdict on prediction"
TITLES = {WER: "WER", CER: "CER", WRONG: "Wrong", VERDICT: "Verdict"}
"""The columns that are worked out from predictions."""
NORMALISED = "Text is compared in lower case and without punctuation. Numbers aren't spelled out."

_MOST_RANGES = 12
_CLIPS_IN_A_RANGE = 5
_PIECES = rf"\s+|[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+"


@dataclass(frozen=True)
class Comparison:
    """Two columns of a corpus."""

    predicted: str
    truth: str
    """Either "text" or "label"."""

    @property
    def rates(self) -> tuple[str, ...]:
        return (WER, CER) if self.truth == "text" else (WRONG,)

    @property
    def columns(self) -> tuple[str, ...]:
        """What clips can be sorted and filtered by."""
        return (WER, CER, VERDICT) if self.truth == "text" else (VERDICT,)


def comparison_of(corpus: Corpus) -> Comparison | None:
    """None without predictions, or with nothing that they can be right or wrong about."""
    whole = corpus.whole()

    def decide() -> Comparison | None:
        if not (name := prediction_column(whole.extra_columns, whole.options)):
            return None
        said, labels = whole.clips[name].drop_nulls(), whole.clips["label"].drop_nulls()
        if len(labels) and are_classes(labels):
            known = _class_keys(said).is_in(_class_keys(labels.unique()).implode()).sum()
            if known > (len(said) / 2 if whole.has("text") else 0):
                return Comparison(name, "label")
        return Comparison(name, "text") if whole.has("text") and said.dtype == pl.String else None

    return recall(whole, "comparison", decide)


def clip_errors(corpus: Corpus) -> pl.DataFrame:
    """A row for each clip of a corpus that has a comparison, worked out once for all its splits.

    Each rate has a column in percent, and the counts behind it for `pooled`. They and `VERDICT`
    are null for a clip that lacks either side. `is_predicted` tells which it lacks.
    """
    whole = corpus.whole()
    if corpus is whole:
        return recall(corpus, "errors", lambda: _count_errors(corpus))

    def own() -> pl.DataFrame:
        return corpus.clips.select("id").join(clip_errors(whole), "id", maintain_order="left")

    return recall(corpus, "errors", own)


def _count_errors(corpus: Corpus) -> pl.DataFrame:
    comparison = comparison_of(corpus)
    assert comparison is not None
    truth, said = corpus.clips[comparison.truth], corpus.clips[comparison.predicted]
    if comparison.truth == "text":
        counts = _count_edits(normalised(truth), normalised(said))
    else:
        wrong = (_class_keys(truth) != _class_keys(said)).cast(pl.Int64)
        counts = pl.DataFrame({f"{WRONG} errors": wrong, f"{WRONG} of": wrong.is_not_null()})
    errors = pl.col(f"{comparison.rates[0]} errors")
    verdict = pl.when(errors == 0).then(pl.lit("right")).when(errors > 0).then(pl.lit("wrong"))
    return counts.with_columns(
        *(_rate(pl.col(f"{n} errors") * 100, pl.col(f"{n} of")).alias(n) for n in comparison.rates),
        verdict.alias(VERDICT),
        id=corpus.clips["id"],
        is_predicted=said.is_not_null(),
    )


def _count_edits(truth: pl.Series, said: pl.Series) -> pl.DataFrame:
    """jiwer's counts, straight from its engine: without the alignments it is 25 times as fast."""
    from rapidfuzz.distance.Levenshtein import distance

    def count(a: str, b: str) -> tuple[int, ...]:
        words = a.split()
        return distance(words, b.split()), len(words), distance(a, b), len(a)

    names = [f"{rate} {part}" for rate in (WER, CER) for part in ("errors", "of")]
    rows = [
        (None,) * len(names) if a is None or b is None else count(a, b)
        for a, b in zip(truth, said, strict=True)
    ]
    return pl.DataFrame(rows, dict.fromkeys(names, pl.Int64), orient="row")


def normalised(texts: pl.Series) -> pl.Series:
    return texts.to_frame().select(plain_words(pl.first())).to_series()


def _class_keys(labels: pl.Series) -> pl.Series:
    """Equal for labels that differ in case, in the order of several names, or as 1 and 1.0 do."""
    texts = labels.cast(pl.String)
    names = composed(pl.first()).str.to_lowercase().str.extract_all(f"[^{SEPARATORS}]+")
    each = pl.element().str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "${1}")
    distinct = texts.drop_nulls().unique()
    keys = distinct.to_frame().select(names.list.eval(each).list.sort().list.join(","))
    return texts.replace(distinct, keys.to_series())


def is_same_class(truth: str, said: str) -> bool:
    return _class_keys(pl.Series([truth, said])).n_unique() == 1


def _rate(errors: pl.Expr, out_of: pl.Expr) -> pl.Expr:
    """Against an empty transcript each inserted word counts in full, as in jiwer."""
    return errors / out_of.cast(pl.Int64).clip(1)


def pooled(rate: str) -> pl.Expr:
    """A rate over some rows of `clip_errors`, as a share: all their errors ÷ all their words."""
    errors = pl.col(f"{rate} errors")
    return pl.when(errors.count() > 0).then(_rate(errors.sum(), pl.col(f"{rate} of").sum()))


def describe_errors(comparison: Comparison, errors: pl.DataFrame) -> str:
    """The rates over some rows of `clip_errors`, and how many of the rows aren't scored."""
    scored, predicted = errors[VERDICT].count(), int(errors["is_predicted"].sum())
    truth = "transcript" if comparison.truth == "text" else "label"
    lacking = {"prediction": errors.height - predicted, truth: predicted - scored}
    apart = join_with_and([f"{n:,} with no {name}" for name, n in lacking.items() if n])
    said = [f"Not scored: {apart}."] if apart else []
    if scored:
        rates = {name: percent(errors.select(pooled(name)).item()) for name in comparison.rates}
        figures = " and ".join(f"{TITLES[name]} {rate}" for name, rate in rates.items())
        if WRONG in rates:
            figures = f"The model is wrong on {rates[WRONG]}"
        said.insert(0, f"{figures} {'of' if WRONG in rates else 'over'} {counted(scored, 'clip')}.")
    return " ".join(said)


def errors_by_length(
    scored: pl.DataFrame, rate: str, limit: float | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Some rows of `clip_errors` with their `seconds`, parted into ranges of length.

    Returns those rows with their `range` and whether it is `beyond` the limit, and a row for each
    range. On either side of the limit, the ranges have about equal numbers of clips.
    """
    seconds = scored["seconds"].to_numpy()
    size = max(len(seconds) / _MOST_RANGES, _CLIPS_IN_A_RANGE)
    beyond, edges = seconds > (limit or np.inf), [limit or np.inf]
    for side in (np.sort(seconds[~beyond]), np.sort(seconds[beyond])):
        count = max(round(len(side) / size), 1)
        edges += side[np.arange(1, count) * len(side) // count - 1].tolist()
    scored = scored.with_columns(range=np.searchsorted(np.unique(edges), seconds), beyond=beyond)
    ends = {"shortest": pl.col("seconds").min(), "longest": pl.col("seconds").max()}
    ranges = scored.group_by("range", "beyond").agg(**ends, clips=pl.len(), rate=pooled(rate))
    return scored, ranges.sort("range")


Marked = list[tuple[str, bool]]
"""A text in pieces, each with whether it differs from the other text."""


def differences(truth: str, said: str) -> tuple[Marked, Marked]:
    """Both texts as written. In a script without spaces, characters are marked and not words."""
    import jiwer

    pieces = pl.Series([truth, said]).str.extract_all(_PIECES)
    words = [{at: word for at, word in enumerate(normalised(each)) if word} for each in pieces]
    reference, hypothesis = (" ".join(each.values()) for each in words)
    (chunks,) = jiwer.process_words([reference], [hypothesis]).alignments
    places, wrong = [list(each) for each in words], (set[int](), set[int]())
    for chunk in chunks:
        if chunk.type != "equal":
            wrong[0].update(places[0][chunk.ref_start_idx : chunk.ref_end_idx])
            wrong[1].update(places[1][chunk.hyp_start_idx : chunk.hyp_end_idx])
    return _runs(pieces[0], wrong[0]), _runs(pieces[1], wrong[1])


def _runs(pieces: Sequence[str], wrong: set[int]) -> Marked:
    flagged = ((piece, at in wrong) for at, piece in enumerate(pieces))
    return [("".join(p for p, _ in run), flag) for flag, run in groupby(flagged, itemgetter(1))]
