"""What a valid schedule does that its user may not expect. Every front end words this one list."""

from collections.abc import Iterator

import numpy as np

from ..clips.labels import WHISPER_TOKENS, has_transcript, label_column
from ..config.features import Features
from ..features import FramedExtractor
from ..features.mel import Mfcc
from ..labels import label_kind, unknown_tokens
from ..notices import Notice
from .epoch import Epoch
from .fairness import group_losses
from .schedule import Schedule
from .selection import UNFIT, Fate, Selection

# `inputs` is a small part of what a step needs, so a batch this large fits next to no device.
HUGE_BATCH_BYTES = 8 * 10**9
_ENOUGH_TEXTS = 10_000  # they give the share of unknown tokens to a point or so, in 0.1 s
_NAMED_CLIPS = 5
_WHISPERS_SHAPE = ("max_length", 30, 16000)
_SPREAD_THE_COST = {
    Fate.CROPPED: "A higher maximum length spreads the cost.",
    Fate.TOO_LONG: "A higher maximum length spreads the cost.",
    Fate.TOO_SHORT: 'Lower the minimum length, or set length.too_short to "pad".',
    Fate.CTC: "Its clips have too few frames for CTC; a shorter hop would keep more.",
}


def notices_of(
    selection: Selection, epoch: Epoch | None = None, *, within: str | None = None
) -> list[Notice]:
    """All that there is to say of a schedule, and of one of its epochs.

    `within` names the part of the data that these clips are, such as "one batch". Texts may quote
    labels and speakers, so show them as text.
    """
    config, origins = selection.config, selection.clips.origins
    counted = [
        *_left_out(selection),
        *_false_transcripts(selection),
        *_evaluation(selection),
        *_labels(selection),
        *_long_transcripts(selection),
    ]
    counted += (*_repeats(epoch), *_short_ranks(epoch)) if epoch else ()
    if within:
        counted = [
            Notice(each.kind, f"{each.text} This was counted in {within}.") for each in counted
        ]
    else:
        counted += (*_unfair_losses(selection), *_stray_exclusions(selection))
    read = dict.fromkeys(notice for origin in origins for notice in origin.notices(config))
    if isinstance(selection, Schedule):
        counted += (*_huge_batches(selection), *_loud_padding(selection))
    return [*read, *counted, *_features(selection)]


def _left_out(selection: Selection) -> Iterator[Notice]:
    """The clips that are dropped though no key says so outright."""
    reasons, config = dict(UNFIT), selection.config
    if config.length.too_long == "auto" and config.labels.kind == "auto" and selection.train:
        reasons[Fate.TOO_LONG] = (
            "they are over length.max_seconds, and a crop would make their transcripts false. If "
            'those are not the target, set labels.kind, or set length.too_long to "keep_start"'
        )
    counts = np.bincount(selection.fates, minlength=len(Fate))
    for fate, reason in reasons.items():
        if counts[fate]:
            clips = np.flatnonzero(selection.fates == fate)[:_NAMED_CLIPS]
            first = ", ".join(map(selection.clips.name, clips))
            yield Notice(
                fate.name.lower(),
                f"{counts[fate]:,} of {len(selection.fates):,} clips, such as {first}, are left "
                f"out of {'training' if selection.train else 'evaluation'}: {reason}.",
            )


def _false_transcripts(selection: Selection) -> Iterator[Notice]:
    config, length = selection.config, selection.requested
    is_cut = (selection.fates == Fate.CROPPED) | (selection.fates == Fate.WINDOWED)
    is_asked = length.too_long != "auto" and (selection.train or length.evaluation != "auto")
    if not (is_asked or length.has_windows) or not is_cut.any():
        return
    if count := int((is_cut & has_transcript(selection.clips, config)).sum()):
        remedy = 'Set length.too_long to "drop"'
        if not label_kind(config.labels.kind).takes_text:
            remedy += ', or if you have no use for the text, add "text" to items.ignore'
        yield Notice(
            "false_transcripts",
            f"{count:,} of {len(is_cut):,} clips are cut to length.max_seconds and keep their "
            f"whole transcript, which is then false. {remedy}.",
            remedy="Drop long clips",
            changes={"length.too_long": "drop"},
        )


def _evaluation(selection: Selection) -> Iterator[Notice]:
    config, fates = selection.config, selection.fates
    if selection.train or not (lost := selection.lost_to_limits().sum()):
        return
    cropped, dropped = (fates == Fate.CROPPED).sum(), selection.is_dropped_by_limit.sum()
    remedy = 'set length.evaluation to "whole"'
    if config.padding.to == "max_length" and not config.length.has_windows:
        remedy += ', and either raise length.max_seconds or set length.too_long to "windows"'
    yield Notice(
        "partial_evaluation",
        f"Evaluation leaves out {selection.ruler.format_length(lost / selection.ruler.rate)}: of "
        f"{len(fates):,} clips, the config drops {dropped:,} and crops {cropped:,}. To score every "
        f"clip in full, {remedy}.",
    )


def _labels(selection: Selection) -> Iterator[Notice]:
    clips, labels, kept = selection.clips, selection.config.labels, selection.kept
    if not label_kind(labels.kind).column or clips.is_transformed:
        return
    name, column = label_column(clips, labels)
    is_missing = ~column.present[kept] & (clips.ctc_lengths[kept] < 0)
    if (missing := int(is_missing.sum())) and (clips.has(name) or clips.has_audio.any()):
        yield Notice(
            "missing_labels",
            f"{missing:,} of {len(kept):,} clips have no {name}, though labels.kind is "
            f'"{labels.kind}". Their label_lengths are 0, or absent if no clip has one.',
        )
    if labels.unknown is not None:
        sample = column.take(kept[:: len(kept) // _ENOUGH_TEXTS + 1])
        if text := unknown_tokens(sample, labels):
            yield Notice("unknown_tokens", text)


def _long_transcripts(selection: Selection) -> Iterator[Notice]:
    """Those that may be over Whisper's limit, where there is no tokenizer to count them."""
    clips, config = selection.clips, selection.config

    def generous_count(text: str) -> int:
        """A token for each byte, and for two of ASCII, of which a token holds about four."""
        return len(text.encode(errors="replace")) - len(text.encode("ascii", "ignore")) // 2

    shape = config.padding.to, config.length.max_seconds, config.audio.sample_rate
    if clips.max_tokens or shape != _WHISPERS_SHAPE or not selection.is_transcribed.any():
        return
    counts = clips.memory.recall("bytes", lambda: clips.column("text").map(generous_count))
    if (long := selection.kept[counts[selection.kept] > WHISPER_TOKENS]).size:
        yield Notice(
            "long_transcripts",
            f"{len(long):,} of {len(clips):,} transcripts, such as that of {clips.name(long[0])}, "
            f"may be over the {WHISPER_TOKENS} tokens that Whisper takes. Given processor=, a "
            "loader and plan_epoch count them, and leave out those that are.",
        )


def _repeats(epoch: Epoch) -> Iterator[Notice]:
    if not epoch.repeated:
        return
    shares = [f"{epoch.world_size} ranks"] * (epoch.world_size > 1)
    shares += [f"the {epoch.parts} parts of each step"] * (epoch.parts > 1)
    fewer = "ranks" if epoch.world_size > 1 else "batching.parts"
    yield Notice(
        "repeated_clips",
        f"{len(epoch.clips) - epoch.repeated:,} clips can't be shared evenly by "
        f"{' and '.join(shares)}, so {epoch.repeated} will repeat each epoch. Use fewer "
        f"{fewer}, or larger batches.",
    )


def _short_ranks(epoch: Epoch) -> Iterator[Notice]:
    if short := -len(epoch) % epoch.world_size:
        yield Notice(
            "empty_batches",
            f"{len(epoch):,} clips in batches of one can't be shared evenly by {epoch.world_size} "
            f"ranks. So that each is scored once, {short} of the ranks end on a batch with no "
            "rows, or with a BatchSampler of your own, one batch early.",
        )


def _unfair_losses(selection: Selection) -> Iterator[Notice]:
    clips = selection.clips
    if not selection.train or not (lost := selection.lost_to_limits()).any():
        return
    if selection.config.length.too_long == "random_crop":  # later epochs hear the rest
        lost = lost * (selection.fates != Fate.CROPPED)
    for by in filter(clips.has, ("speaker", "label")):
        names, groups = clips.column(by).distinct
        losses = group_losses(groups, selection.samples, lost)
        unfair = np.flatnonzero(losses.is_unfair).tolist()
        unfair = [group for group in unfair if isinstance(names[group], str | int)]
        if not unfair:
            continue
        worst = max(unfair, key=losses.share_of_loss.__getitem__)
        costs = np.bincount(selection.fates[groups == worst], lost[groups == worst])
        more = f" In all, {len(unfair):,} {by}s lose out." * (len(unfair) > 1)
        yield Notice(
            "unfair_loss",
            f"The {by} “{names[worst]}” has {losses.share_of_audio[worst]:.1%} of the corpus "
            f"but bears {losses.share_of_loss[worst]:.0%} of the loss: {losses.lost[worst]:.1%} of "
            f"its own length.{more} {_SPREAD_THE_COST[Fate(int(costs.argmax()))]}",
        )


def _stray_exclusions(selection: Selection) -> Iterator[Notice]:
    clips, config = selection.clips, selection.config
    if not config.exclude or not (stray := clips.exclusions(config)[1]):
        return
    # A Dataset's exclusions may be ids of its other splits, unless none at all is found.
    is_sure = all(origin.has_all_splits for origin in clips.origins)
    if is_sure or (selection.train and len(stray) == len(config.exclude)):
        yield Notice(
            "stray_exclusions",
            f"{len(stray):,} of the config's {len(config.exclude):,} exclusions, such as "
            f"{stray[0]!r}, can't be matched to a clip here, so nothing is excluded by them. If "
            "those clips were renamed, exclude them again; if they are gone, remove them.",
        )


def _huge_batches(schedule: Schedule) -> Iterator[Notice]:
    ruler, padded, config = schedule.ruler, schedule.rows.padded, schedule.config
    longest, channels = int(padded.max()), schedule.clips.kept_channels(config) or 1
    rows = min(int(schedule.caps.rows_at(np.array([longest]))[0]), len(padded))
    rows = 1 if ruler.packed else max(rows // schedule.caps.parts, 1)
    size = 4.0 * rows * longest * ruler.features.width * channels
    if size < HUGE_BATCH_BYTES or not ruler.rate_known:
        return
    real = int(ruler.positions(schedule.rows.samples.max()))
    if longest <= 2 * real:
        remedy = "Limit it with batching.batch_seconds or length.max_seconds"
        remedy += ", or with features.n_mels and features.hop_length" * ruler.features.framed
    elif config.padding.multiple_of > real:
        remedy = "Lower padding.multiple_of, which counts frames where there are features"
    else:
        keys = {"max_length": "length.max_seconds", "bucket": "batching.edges"}
        remedy = f"Lower {keys.get(config.padding.to, 'length.min_seconds')}, which pads the rows"
    yield Notice(
        "huge_batches",
        f"A batch of {rows:,} × {longest:,} positions can take {size / 1e9:,.0f} GB. {remedy}.",
    )


def _loud_padding(schedule: Schedule) -> Iterator[Notice]:
    config, ruler, rows = schedule.config, schedule.ruler, schedule.rows
    is_zero = config.padding_mode == "constant" and not config.padding.value
    if not (is_zero and ruler.features.framed) or config.features.mean:
        return
    if ruler.positions(rows.samples.min()) < rows.padded.max():
        yield Notice(
            "loud_padding",
            "Zero is not silence in log-mel or MFCC space: it is loud. Unless your model masks "
            'the padding, set padding.mode to "silence".',
            remedy="Pad with silence",
            changes={"padding.mode": "silence"},
        )


def _features(selection: Selection) -> Iterator[Notice]:
    config, extractor = selection.config, selection.ruler.features
    if config.audio.trim_db and not selection.clips.has_audio.any():
        text = "There is no audio here to trim, so these figures ignore audio.trim_db."
        yield Notice("untrimmed", text)
    if not isinstance(extractor, FramedExtractor):
        return
    usual, is_kaldi = Features(), config.features.kind == "kaldi_fbank"
    changed = (key for key in Mfcc.keys if getattr(config.features, key) != getattr(usual, key))
    if is_kaldi and (unused := [f"features.{k}" for k in changed if k not in extractor.keys]):
        yield Notice(
            "unused_features",
            f'features.kind "kaldi_fbank" does not use {", ".join(unused)}: its frames are always '
            '25 ms every 10 ms. Remove them from the config, or choose "log_mel".',
        )
    if empty := int((extractor.filters(selection.ruler.rate).max(axis=0) == 0).sum()):
        remedy = "Lower features.n_mels" + " or raise features.n_fft" * ("n_fft" in extractor.keys)
        bands = f"{empty:,} of {config.features.n_mels:,} mel bands"
        yield Notice("empty_bands", f"{bands} would be empty. {remedy}.")
