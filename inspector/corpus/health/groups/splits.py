"""Training against evaluation. The table has the Boolean columns `trains` and `evaluates`."""

import numpy as np
import polars as pl

from ....wording import counted
from ...naming import composed, distinct_in_order, plain_words
from .characters import UNSPACED, any_of, character_counts, spelled_out
from .evidence import Evidence, evidence, quoted
from .labels import are_classes

# These limits were tried on Common Voice's Twi, where lengths and speakers must
# both be named, and on random splits of FSDD, where neither may be.
_MEDIANS_APART = 1.25  # the longer median ÷ the shorter
_LEAST_Z = 3.0  # of the rank-sum test: chance reaches it about 3 times in 1,000
_VOICES_APART = 2.5  # evaluation's effective number of speakers ÷ training's
_MANY_VOICES = 10  # training has so many, and evaluation has one
FEWEST_CLIPS = 8  # in a split, for its lengths or speakers to be compared


def _sides(clips: pl.DataFrame, column: str) -> tuple[pl.Series, pl.DataFrame]:
    """Training's values in a column, and the evaluation clips that have one."""
    known = pl.col(column).is_not_null()
    return clips[column].filter(clips["trains"]).drop_nulls(), clips.filter("evaluates", known)


def shared_speakers(clips: pl.DataFrame) -> Evidence | None:
    trained, tested = _sides(clips, "speaker")
    trained = trained.unique()
    shared = tested.filter(pl.col("speaker").is_in(trained.implode()))
    if len(trained) == 1 and shared.height == tested.height:
        return None  # a corpus of one voice, as for speech synthesis
    count, total = shared["speaker"].n_unique(), tested["speaker"].n_unique()
    some = f"{count:,} of the {total:,} speakers" if count < total else f"All {total:,} speakers"
    some, verb = some if total > 1 else "The one speaker", "is" if count == 1 else "are"
    fact = f"{some} in evaluation {verb} also in training."
    return evidence(fact, shared, pl.format("In {}; {} is also in training", "split", "speaker"))


def shared_sentences(clips: pl.DataFrame) -> Evidence | None:
    """Single words are left out: a corpus of digits or commands repeats them by design."""
    text = pl.col("text")
    plain = plain_words(text)
    trained, tested = _sides(clips, "text")
    known = trained.to_frame().select(plain).to_series()
    shared = tested.with_columns(plain=plain).filter(pl.col("plain").is_in(known.implode()))
    shared = shared.filter(
        pl.col("plain").str.contains(f" |[{UNSPACED}]{{4}}"), text.ne_missing(pl.col("label"))
    )
    count = counted(shared["plain"].n_unique(), "sentence")
    fact = f"Training also has {count} from evaluation, in {counted(shared.height, 'clip')} there."
    return evidence(fact, shared, pl.format("In {}; its sentence is also in training", "split"))


def unseen_labels(clips: pl.DataFrame) -> Evidence | None:
    trained, tested = _sides(clips, "label")
    if trained.is_empty() or not are_classes(clips["label"]):
        return None
    unseen = tested.filter(~pl.col("label").is_in(trained.unique().implode()))
    names = distinct_in_order(unseen["label"]).to_list()
    fact = f"Training lacks {counted(len(names), 'label')} of evaluation: {quoted(names)}."
    return evidence(fact, unseen, pl.format("In {}; training has no “{}”", "split", "label"))


def unseen_characters(clips: pl.DataFrame) -> Evidence | None:
    trained, tested = _sides(clips, "text")
    # The first texts settle all the common characters, so that the rest need only be searched.
    wanted = character_counts(tested["text"]).keys() - character_counts(trained.head(2000)).keys()
    if trained.is_empty() or not wanted:
        return None
    found = (
        pl.select(composed(pl.lit(trained)))
        .to_series()
        .str.extract_all(any_of(wanted))
        .explode()
        .unique()
    )
    if not (lacking := sorted(wanted - set(found))):
        return None
    names = [spelled_out(character) for character in lacking]
    own = composed(pl.col("text")).str.extract_all(any_of(lacking))
    unseen = tested.with_columns(own=own).filter(pl.col("own").list.len() > 0)
    listed = pl.col("own").list.unique().list.eval(pl.element().replace(lacking, names)).list.sort()
    fact = f"Training lacks {counted(len(names), 'character')} of evaluation: {quoted(names)}."
    return evidence(
        fact, unseen, pl.format("In {}; training has no {}", "split", listed.list.join(" "))
    )


def _each_evaluation(clips: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    parts = clips.filter("evaluates").partition_by("split", as_dict=True)
    return [(name, part) for (name,), part in parts.items() if part.height >= FEWEST_CLIPS]


def unlike_lengths(clips: pl.DataFrame) -> Evidence | None:
    trained = np.sort(clips["seconds"].filter(clips["trains"]).to_numpy())
    if len(trained) < FEWEST_CLIPS:
        return None
    usual, unit, medians = float(np.median(trained)), clips["unit"][0], {}
    for name, part in _each_evaluation(clips):
        seconds = np.sort(part["seconds"].to_numpy())
        median, n, m = float(np.median(seconds)), len(trained), len(seconds)
        shorter = sum(np.searchsorted(trained, seconds, side).mean() for side in ("left", "right"))
        z = (shorter / (2 * n) - 0.5) / np.sqrt((n + m + 1) / (12 * n * m))
        if abs(z) >= _LEAST_Z and max(median, usual) >= _MEDIANS_APART * min(median, usual):
            medians[name] = f"{_figure(median)} {unit} in {name}"
    fact = f"The median length is {_figure(usual)} {unit} in training, but "
    unlike = clips.filter(pl.col("split").is_in(list(medians))).sort("seconds", descending=True)
    detail = pl.format("{} {} in {}", pl.col("seconds").round(2), "unit", "split")
    return evidence(f"{fact}{' and '.join(medians.values())}.", unlike, detail)


def _figure(length: float) -> str:
    return f"{length:,.0f}" if length >= 100 else f"{length:.3g}"


def unlike_speakers(clips: pl.DataFrame) -> Evidence | None:
    """Evaluation usually has fewer speakers, so only the reverse is named, or a lone voice."""
    trained = _sides(clips, "speaker")[0]
    if len(trained) < FEWEST_CLIPS:
        return None
    usual, unlike = _effective(trained), {}
    for name, part in _each_evaluation(clips.drop_nulls("speaker")):
        count = part["speaker"].n_unique()
        is_lone = count == 1 and usual >= _MANY_VOICES
        if is_lone or _effective(part["speaker"]) >= _VOICES_APART * usual:
            unlike[name] = f"{name} has {count:,}"
    count = trained.n_unique()
    uneven = f", as varied as {usual:,.0f} with equal shares" if usual < count / 2 else ""
    fact = f"Training has {counted(count, 'speaker')}{uneven}, but {' and '.join(unlike.values())}."
    rows = clips.filter(pl.col("split").is_in(list(unlike)), pl.col("speaker").is_not_null())
    return evidence(fact, rows, pl.format("By {}, in {}", "speaker", "split"))


def _effective(speakers: pl.Series) -> float:
    """How many speakers with equal shares would be as varied: the inverse Simpson index."""
    shares = speakers.unique_counts().to_numpy() / len(speakers)
    return float(1 / np.square(shares).sum())
