"""Corpus + config -> a checked schedule. The loaders, the plan and the exports all begin here."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from ..collate import CollateConfig, CollateError
from ..collate.arrays import Bools, Ints
from ..collate.batching.cautions import cautions
from ..collate.batching.schedule import Schedule
from ..collate.batching.selection import Fate
from ..collate.config import check_config
from ..collate.items.lengths import table_rate
from ..collate.labels import LabelEncoder, label_kind, unknown_tokens
from ..collate.loading.survey import token_count
from ..collate.notices import Notice
from ..corpus import Corpus
from ..corpus.memory import recall
from ..corpus.options import Progress
from ..wording import counted


def checked_schedule(
    corpus: Corpus, config: CollateConfig, *, train: bool = True, progress: Progress | None = None
) -> Schedule:
    """The schedule of a corpus. Only trimming reads any audio, and reports to `progress`.

    Raises:
        CollateError: Anything in the config that would make a loader fail, at once or midway.
    """
    check_config(config)
    rate = table_rate(corpus.clips, config)
    _check_rate(corpus, config)
    schedule = Schedule(
        corpus.seconds,
        config,
        rate=rate,
        ids=corpus.clips["id"],
        label_lengths=ctc_lengths(corpus, config) if config.ctc.drop else None,
        train=train,
        excluded=exclusions(corpus, config)[0] if config.exclude else None,
        sound=trim_bounds(corpus, config, progress),
        count_tokens=partial(_token_counts, corpus, config),
    )
    if config.features.mean:  # raises if they are of another width
        schedule.ruler.features.silence(schedule.ruler.rate, kept_channels(corpus, config) or 1)
    kept = pl.Series(schedule.fates <= Fate.CROPPED)
    _check_shapes(corpus, kept, config)
    _check_labels(corpus, kept, config)
    return schedule


def loader_notices(corpus: Corpus, schedule: Schedule) -> list[Notice]:
    """What a loader warns of under this schedule, apart from the scan's own notices."""
    return [Notice(kind, text) for kind, text in _cautions(corpus, schedule)]


def offered_fields(corpus: Corpus) -> tuple[str, ...]:
    """The columns that `items.passthrough` may name."""
    return ("speaker", "split", *corpus.extra_columns)


def kept_channels(corpus: Corpus, config: CollateConfig) -> int | None:
    """The most channels that stay apart; None for mono."""
    if not config.audio.keeps_channels(corpus.is_series):
        return None
    return int(corpus.clips["channels"].cast(int).fill_null(1).to_numpy().max())


def ctc_lengths(corpus: Corpus, config: CollateConfig) -> Ints | None:
    """The frames that each transcript needs; None if the config makes no tokens."""
    encoder = LabelEncoder(config.labels)
    if not encoder.kind.is_tokens:
        return None

    def count() -> Ints:
        return np.array([encoder.ctc_length(None, text or "") for text in token_source(corpus)])

    return recall(corpus, "ctc", count, config.labels)


def token_source(corpus: Corpus) -> pl.Series:
    """What tokens are made from: the transcripts, or the labels where there are none."""
    return corpus.clips["text" if corpus.has("text") else "label"]


def exclusions(corpus: Corpus, config: CollateConfig) -> tuple[Bools, list[str]]:
    """A mask of the excluded clips, and the exclusions that match no clip of any split."""
    return recall(corpus, "exclude", lambda: corpus.match_ids(config.exclude), config.exclude)


def trim_bounds(
    corpus: Corpus, config: CollateConfig, progress: Progress | None
) -> tuple[Ints, Ints] | None:
    """Where each clip's sound starts and stops; None if nothing is trimmed."""
    audio = config.audio
    if not audio.trim_db or not corpus.clips["has_audio"].any():
        return None
    from ..corpus.health.silence import sound_bounds

    rate, channels = table_rate(corpus.clips, config), audio.channel_mix(corpus.is_series)
    return sound_bounds(corpus, audio.trim_db, rate=rate, channels=channels, progress=progress)


def _label_column(corpus: Corpus, config: CollateConfig) -> pl.Series | None:
    """What the config's labels are made from."""
    if (name := label_kind(config.labels.kind).column) is None:
        return None
    return token_source(corpus) if name == "text" else corpus.clips[name]


def _token_counts(corpus: Corpus, config: CollateConfig) -> Ints:
    column, encoder = _label_column(corpus, config), LabelEncoder(config.labels)
    if column is None or not column.count():
        return np.zeros(len(corpus), np.int64)
    problems, values = _label_problems(corpus, config), column.fill_null("")
    counts = {v: 0 if v in problems else token_count(encoder, v, None) for v in values.unique()}
    return values.replace_strict(counts, return_dtype=pl.Int64).to_numpy()


def _check_rate(corpus: Corpus, config: CollateConfig) -> None:
    wanted = config.audio.sample_rate
    if wanted not in (None, 1) and corpus.is_series and (corpus.clips["sample_rate"] == 1).all():
        raise CollateError(
            f"audio.sample_rate is {wanted:,} Hz, and these series have no rate to resample from. "
            "State their rate when you open them, or unset audio.sample_rate.",
        )


def _check_shapes(corpus: Corpus, kept: pl.Series, config: CollateConfig) -> None:
    clips = corpus.clips
    if config.audio.keeps_channels(corpus.is_series):
        counts = clips["channels"].filter(kept).drop_nulls().unique().sort().to_list()
        if len(counts) > 1:
            raise CollateError(
                f"The clips have {' or '.join(map(str, counts))} channels, which can't share a "
                'batch. Set audio.channels to "mono" or "first".',
            )
    if clips["target"].count() and config.items.aligned != ():
        unpaired = clips["id"].filter(kept & clips["target"].is_null())
        if 0 < len(unpaired) < kept.sum():
            raise CollateError(
                f"{len(unpaired):,} clips, such as {unpaired[0]!r}, have no paired target. Exclude "
                "them, or set items.aligned to [] to load no targets.",
            )


def _check_labels(corpus: Corpus, kept: pl.Series, config: CollateConfig) -> None:
    column = _label_column(corpus, config)
    if column is not None and (problems := _label_problems(corpus, config)):
        for row in (kept & column.is_in(list(problems))).arg_true().head(1):
            words, key = problems[column[row]]
            raise CollateError(f"In clip {corpus.clips['id'][row]!r}: {words}", key)


def _label_problems(corpus: Corpus, config: CollateConfig) -> dict[str, tuple[str, str]]:
    """The labels or transcripts that can't be encoded, each with the reason and its key."""
    labels, column = config.labels, _label_column(corpus, config)

    def find() -> Iterator[tuple[str, tuple[str, str]]]:
        encoder = LabelEncoder(labels)
        if column is None or (labels.unknown is not None and labels.width is None):
            return
        for value in column.drop_nulls().unique():
            try:
                tokens = token_count(encoder, value, None)
            except CollateError as error:
                yield value, (str(error), "labels.vocabulary")
                continue
            if labels.width and encoder.kind.is_tokens and tokens > labels.width:
                words = f"its label has {tokens} tokens, and labels.width is {labels.width}."
                yield value, (f"{words} Raise labels.width or exclude the clip.", "labels.width")

    return recall(corpus, "labels", lambda: dict(find()), labels)


def _cautions(corpus: Corpus, schedule: Schedule) -> Iterator[tuple[str, str]]:
    config, kept = schedule.config, pl.Series(schedule.fates <= Fate.CROPPED)
    yield from cautions(schedule, kept_channels(corpus, config) or 1)
    if config.exclude and (stray := exclusions(corpus, config)[1]):
        yield (
            "stray_exclusions",
            f"{len(stray):,} of the config's {counted(len(config.exclude), 'exclusion')}, such as "
            f"{stray[0]!r}, can't be matched to a clip here, and so exclude nothing. If those "
            "clips were renamed, exclude them again; if they are gone, remove them from exclude.",
        )
    if (column := _label_column(corpus, config)) is not None:
        values = column.filter(kept)
        if missing := values.null_count():
            yield (
                "missing_labels",
                f"{missing:,} of {len(values):,} clips have no {column.name}, though labels.kind "
                f'is "{config.labels.kind}". Their label_lengths are 0, or absent if no clip has '
                "one.",
            )
        if unknown := unknown_tokens(values.drop_nulls(), config.labels):
            yield "unknown_tokens", unknown
        windowed = schedule.fates == Fate.WINDOWED
        if column.name == "text" and (count := column.filter(windowed).count()):
            yield (
                "windowed_text",
                f"Each window of {counted(count, 'long clip')} carries the whole clip's "
                'transcript, which is false for it. Set length.too_long to "drop", or labels.kind '
                'to "none".',
            )
    offered = offered_fields(corpus)
    if absent := [place for place in config.items.passthrough if place not in offered]:
        yield (
            "absent_field",
            f"items.passthrough names {absent[0]!r}, and this corpus offers only "
            f"{', '.join(map(repr, offered))}. Choose among those.",
        )
    if config.audio.trim_db and not corpus.clips["has_audio"].any():
        yield "untrimmed", "There is no audio here to trim, so these figures ignore audio.trim_db."
