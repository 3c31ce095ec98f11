"""The rules of `health.findings`.

Each is one function from the clip table to the rows that it flags, with a `detail` for each. They
are Polars expressions, so that a million clips take about a second.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from ..twins import is_silent, signal_keys
from .statistics import UNSCALED_PEAK

Severity = Literal["problem", "notice"]

# These limits are meant to leave a clean corpus without findings. None was fitted.
CLIPPED_SHARE, CLIPPED_SAMPLES = 0.001, 10
EDGE_SECONDS = 0.25  # silence that trimming would leave at each end
TRIM_SECONDS = 0.25  # the least saving worth listing
OUTLIER_SPREADS = 3.0  # interquartile ranges beyond a quartile: Tukey's outer fence
LONG_FACTORS = (3.0, 10.0)  # the least and most that a long outlier exceeds the upper quartile by
SHORT_FACTOR = 8.0  # the least that a short one falls below the median by
FEWEST_FOR_OUTLIERS = 8  # two clips in each quartile
PACE_FACTOR = 3.0  # how many times the median pace is a mismatch
FASTEST_CHARACTERS = 40.0  # a second; fast speech has about 20
SLOWEST_CHARACTERS = 0.5
SLOW_SECONDS = 3.0  # in a shorter clip, one word and a pause is no mismatch


@dataclass(frozen=True)
class Rule:
    kind: str
    title: str
    advice: str
    severity: Severity
    flag: Callable[[pl.DataFrame], pl.DataFrame]
    needs: str  # a column
    audio_only: bool


RULES: list[Rule] = []
_Flag = Callable[[pl.DataFrame], pl.DataFrame]


def _rule(
    kind: str, title: str, advice: str, severity: Severity, needs: str, *, audio_only: bool = True
) -> Callable[[_Flag], _Flag]:
    def register(flag: _Flag) -> _Flag:
        RULES.append(Rule(kind, title, advice, severity, flag, needs, audio_only))
        return flag

    return register


def _pick(
    clips: pl.DataFrame, where: pl.Expr, badness: pl.Expr, detail: str, *values: pl.Expr | str
) -> pl.DataFrame:
    """The rows that match, worst first, with `detail` filled in from `values`."""
    rows = clips.filter(where).sort(badness, descending=True, maintain_order=True)
    return rows.select("row", "id", "path", "seconds", "^group$", detail=pl.format(detail, *values))


def _figure(value: pl.Expr | str | float, digits: int = 3) -> pl.Expr:
    value = pl.col(value) if isinstance(value, str) else value
    number = value if isinstance(value, pl.Expr) else pl.lit(value)
    return number.cast(pl.Float64).round_sig_figs(digits).cast(pl.String).str.strip_suffix(".0")


@_rule(
    "non_finite",
    "NaN or infinite values",
    "One such value makes the loss NaN. Repair or exclude the clip.",
    "problem",
    "non_finite",
    audio_only=False,
)
def _non_finite(clips: pl.DataFrame) -> pl.DataFrame:
    count = pl.col("non_finite")
    return _pick(clips, count > 0, count, "NaN or infinite values: {}", count)


@_rule(
    "silent",
    "Silent clips",
    "Its label teaches the model to hear something in nothing. Exclude it unless silence is meant.",
    "problem",
    "loudness",
)
def _silent(clips: pl.DataFrame) -> pl.DataFrame:
    level = pl.col("loudness")
    decibels = pl.format("at most {} dBFS", _figure(20 * level.log10()))
    detail = pl.when(level > 0).then(decibels).otherwise(pl.lit("no signal at all"))
    return _pick(
        clips, is_silent(clips) & (pl.col("non_finite") == 0), -level, "Silent: {}", detail
    )


@_rule(
    "clipped",
    "Clipped audio",
    "Clipping distorts the spectrum, and lowering the gain now won't undo it. Listen, and exclude"
    " the worst.",
    "problem",
    "clipped",
)
def _clipped(clips: pl.DataFrame) -> pl.DataFrame:
    share = pl.col("clipped")
    enough = share * pl.col("frames") * pl.col("channels") > CLIPPED_SAMPLES - 0.5
    where = (share >= CLIPPED_SHARE) & enough & ~is_silent(clips)
    return _pick(clips, where, share, "{}% of the samples are clipped", _figure(100 * share, 2))


@_rule(
    "unscaled",
    "Samples far beyond full scale",
    "Floating-point audio should lie within −1 and 1. Rescale it, or normalise each clip.",
    "problem",
    "peak",
)
def _unscaled(clips: pl.DataFrame) -> pl.DataFrame:
    peak = pl.col("peak")
    return _pick(clips, peak >= UNSCALED_PEAK, peak, "The peak is {}", _figure(peak))


def _twins(clips: pl.DataFrame) -> pl.DataFrame:
    """Clips with the same signal as another: by their samples, or else by where they point."""
    keys = signal_keys(clips)
    ordered = np.sort(keys.drop_nulls().to_numpy())  # many times faster than is_duplicated
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]], dtype=keys.dtype)
    twins = clips.with_columns(key=keys).filter(keys.is_in(repeated.implode()))
    return twins.with_columns(
        group=pl.col("row").min().over("key"),
        splits=pl.col("split").drop_nulls().n_unique().over("key"),
    )


@_rule(
    "split_leak",
    "Duplicates across splits",
    "A clip that is trained on and then tested inflates the score. Keep it in one split.",
    "problem",
    "split",
    audio_only=False,
)
def _split_leaks(clips: pl.DataFrame) -> pl.DataFrame:
    twins = _twins(clips).filter(pl.col("splits") > 1, pl.col("split").is_not_null())
    is_home = pl.col("split") == pl.col("split").first()

    def other(name: str) -> pl.Expr:
        away = pl.col(name).filter(~is_home).first().over("key")
        return pl.when(is_home.over("key")).then(away).otherwise(pl.col(name).first().over("key"))

    twins = twins.with_columns(other=other("id"), other_split=other("split"))
    detail = "In {}, and the same as {} in {}"
    where, order = pl.col("splits") > 1, -pl.col("group").cast(pl.Int64)
    return _pick(twins, where, order, detail, "split", "other", "other_split")


@_rule(
    "duplicate",
    "Duplicates",
    "It is a copy of an earlier clip, which then counts twice. Exclude the copy.",
    "problem",
    "id",
    audio_only=False,
)
def _duplicates(clips: pl.DataFrame) -> pl.DataFrame:
    """Every copy but the first in its split, so that excluding them all leaves one."""
    twins = _twins(clips).with_columns(
        copy=~pl.struct("key", "split").is_first_distinct(),
        original=pl.col("id").first().over("key", "split"),
        relabelled=pl.struct("label", "text").hash().n_unique().over("key", "split") > 1,
    )
    remark = pl.when("relabelled").then(pl.lit(", but labelled differently")).otherwise(pl.lit(""))
    return _pick(
        twins, pl.col("copy"), pl.col("relabelled"), "The same as {}{}", "original", remark
    )


def _unlike_most(clips: pl.DataFrame, name: str, detail: str) -> pl.DataFrame:
    counts = clips[name].drop_nulls().value_counts(name="n").sort("n", name, descending=True)
    usual = counts[name][0]
    return _pick(clips, pl.col(name) != usual, pl.col(name), detail, name, pl.lit(usual))


@_rule(
    "odd_rate",
    "Odd sample rates",
    "Set audio.sample_rate to resample. Audio at a lower rate lacks the top of the spectrum, which"
    " a model can learn as a cue.",
    "notice",
    "sample_rate",
)
def _odd_rates(clips: pl.DataFrame) -> pl.DataFrame:
    return _unlike_most(clips, "sample_rate", "{} Hz, where most clips have {} Hz")


@_rule(
    "odd_channels",
    "Odd channel counts",
    "Clips with different channel counts can't be batched unless audio.channels reduces them.",
    "notice",
    "channels",
    audio_only=False,
)
def _odd_channels(clips: pl.DataFrame) -> pl.DataFrame:
    return _unlike_most(clips, "channels", "Channels: {}, where most clips have {}")


def _usual_lengths(clips: pl.DataFrame) -> tuple[float, float, float]:
    """The median, and fences on a log scale, on which lengths are roughly symmetric."""
    seconds = clips["seconds"].to_numpy()
    low, median, high = np.quantile(np.log(np.maximum(seconds, 1e-9)), [0.25, 0.5, 0.75])
    if len(seconds) < FEWEST_FOR_OUTLIERS:
        return float(np.exp(median)), 0.0, np.inf
    reach = OUTLIER_SPREADS * (high - low)
    shortest = min(low - reach, median - np.log(SHORT_FACTOR))
    longest = high + np.clip(reach, *np.log(LONG_FACTORS))
    return float(np.exp(median)), float(np.exp(shortest)), float(np.exp(longest))


_LENGTH_DETAIL = "{} {}, where the median is {}"


@_rule(
    "long_outlier",
    "Unusually long clips",
    "One long clip sets the size of its whole batch. Split them, or set length.max_seconds.",
    "notice",
    "seconds",
    audio_only=False,
)
def _long(clips: pl.DataFrame) -> pl.DataFrame:
    median, _, fence = _usual_lengths(clips)
    seconds = pl.col("seconds")
    values = _figure(seconds, 4), "unit", _figure(median)
    return _pick(clips, seconds > fence, seconds, _LENGTH_DETAIL, *values)


@_rule(
    "short_outlier",
    "Unusually short clips",
    "They are often failed recordings, and can be too short for CTC. Set length.min_seconds.",
    "notice",
    "seconds",
    audio_only=False,
)
def _short(clips: pl.DataFrame) -> pl.DataFrame:
    median, fence, _ = _usual_lengths(clips)
    seconds = pl.col("seconds")
    values = _figure(seconds, 4), "unit", _figure(median)
    return _pick(clips, seconds < fence, -seconds, _LENGTH_DETAIL, *values)


def _paces(clips: pl.DataFrame) -> tuple[pl.DataFrame, float | None]:
    """Transcribed clips with their characters a second, and the median if there are enough."""
    text = pl.col("text")
    characters = text.str.len_chars()
    paced = clips.with_columns(characters=characters).filter(text.str.strip_chars() != "")
    paced = paced.with_columns(pace=pl.col("characters") / pl.col("seconds"))
    enough = paced.height >= FEWEST_FOR_OUTLIERS
    return paced, float(np.median(paced["pace"].to_numpy())) if enough else None


def _pace_detail(median: float | None) -> tuple[str, pl.Expr, pl.Expr, pl.Expr]:
    usual = "" if median is None else f", where the median is {median:.3g}"
    detail = "{} characters in {} s: {} a second" + usual
    return detail, pl.col("characters"), _figure("seconds"), _figure("pace")


@_rule(
    "text_too_long",
    "Transcripts too long for their audio",
    "The audio is probably cut or mismatched, and CTC's loss becomes infinite when frames run out.",
    "notice",
    "text",
)
def _text_too_long(clips: pl.DataFrame) -> pl.DataFrame:
    paced, median = _paces(clips)
    fence = FASTEST_CHARACTERS
    if median is not None:  # phoneme strings and token ids are legitimately dense
        fence = min(PACE_FACTOR * median, max(fence, 2 * median))
    where = (pl.col("pace") > fence) & (pl.col("characters") >= 10)
    return _pick(paced, where, pl.col("pace"), *_pace_detail(median))


@_rule(
    "text_too_short",
    "Transcripts too short for their audio",
    "The transcript is probably incomplete, or the clip is mostly silence.",
    "notice",
    "text",
)
def _text_too_short(clips: pl.DataFrame) -> pl.DataFrame:
    paced, median = _paces(clips)
    fence = SLOWEST_CHARACTERS if median is None else median / (PACE_FACTOR + 1)
    where = (pl.col("pace") < fence) & (pl.col("seconds") > SLOW_SECONDS)
    return _pick(paced, where, -pl.col("pace"), *_pace_detail(median))


@_rule(
    "no_text",
    "Clips without a transcript",
    "Most clips here have one. Transcribe these, or exclude them.",
    "notice",
    "text",
)
def _no_text(clips: pl.DataFrame) -> pl.DataFrame:
    blank = pl.col("text").str.strip_chars().fill_null("") == ""
    where = blank & (blank.mean() < 0.5)
    return _pick(clips, where, pl.col("seconds"), "{} s with no transcript", _figure("seconds"))


@_rule(
    "edge_silence",
    "Leading and trailing silence",
    f"Trimming each end to {EDGE_SECONDS} s of silence would save this much audio in every epoch.",
    "notice",
    "leading_silence",
)
def _edge_silence(clips: pl.DataFrame) -> pl.DataFrame:
    lead, trail = (pl.col(f"{end}_silence").cast(pl.Float64) for end in ("leading", "trailing"))
    saved = (lead - EDGE_SECONDS).clip(0) + (trail - EDGE_SECONDS).clip(0)
    return _pick(
        clips.with_columns(seconds=saved),
        (pl.col("seconds") >= TRIM_SECONDS) & ~is_silent(clips),
        pl.col("seconds"),
        "{} s of silence before and {} s after",
        lead.round(2),
        trail.round(2),
    )
