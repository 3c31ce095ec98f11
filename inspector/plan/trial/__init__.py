"""Which maximum length? A small network is trained at each, and scored on held-out clips."""

import hashlib
import math
from collections.abc import Callable, Iterable
from itertools import count
from numbers import Real

import numpy as np

from ...collate import CollateConfig, CollateError
from ...collate.clips import clips_of
from ...collate.clips.labels import has_transcript
from ...collate.config import check_config
from ...corpus import Corpus
from ...corpus.memory import recall
from ...corpus.options import Progress
from ...wording import join_with_and
from ..epoch import estimate, plan_epoch, sample_of
from ..limits import round_up
from .clips import TooFewClips, TrialClips, choose_clips, is_for_training
from .inputs import Inputs, labels_of
from .result import LengthTrial, TriedLength

__all__ = ["LengthTrial", "grounds_of", "has_classes", "try_lengths"]

SEEDS = 3
_MOST_LENGTHS = 32
_CUTS = {
    "random_crop": "cropped at random",
    "auto": "cut to their start",
    "keep_start": "cut to their start",
    "keep_center": "cut to their middle",
    "keep_end": "cut to their end",
    "drop": "dropped",
    "windows": "cut into windows",
}


def try_lengths(
    corpus: Corpus,
    config: CollateConfig,
    *,
    max_seconds: Iterable[float | None] | None = None,
    progress: Progress | None = None,
) -> LengthTrial:
    """Train a small network at each maximum length, and score it on held-out training clips.

    Clips are cut and evaluated as the config says, whatever its own maximum. The validation and
    test splits are never read. The network only stands in for your model.

    >>> from inspector import open_corpus
    >>> corpus = open_corpus("sample_data/speech", split="train").subset(range(40))
    >>> print(try_lengths(corpus, CollateConfig(), max_seconds=[2, None]).verdict[:41])
    The trial can't tell which length is best

    Args:
        corpus: One whose clips have a class each.
        max_seconds: The lengths to try, with None for no limit. By default there are up to six,
            from a quarter of the median.
        progress: Is called with `(stage, done, total)`, and may raise to cancel.

    Raises:
        CollateError: The clips have no classes or no audio, none is for training, or the config
            can't run at one of the lengths.
    """
    check_config(config)
    _check_corpus(corpus, config)
    grounds, unit = grounds_of(corpus, config), "steps" if corpus.in_steps else "s"
    corpus, config = _usable_clips(corpus, config), _clip_settings(corpus, config)
    limits = (
        _usual_lengths(corpus, config) if max_seconds is None else _validate_lengths(max_seconds)
    )
    work = {
        each: estimate(corpus, _with_maximum(config, each)).padded_seconds
        for each in {*limits, None}
    }
    lengths = tuple(TriedLength(max_seconds=each, time=work[each] / work[None]) for each in limits)
    trial, inputs = LengthTrial(lengths=lengths, unit=unit, grounds=grounds), Inputs(corpus, config)
    try:
        clips = choose_clips(corpus, inputs.sizes(corpus))
    except TooFewClips as lack:
        return trial.model_copy(update={"doubt": str(lack)})
    scored = _train_and_score(inputs, clips, lengths, progress or (lambda *_: None))
    found = {"lengths": scored, "classes": clips.classes, "doubt": _doubt(scored, clips)}
    return trial.model_copy(update=found | {"method": f"{clips.words} {_treatment(config)}"})


def has_classes(corpus: Corpus, config: CollateConfig) -> bool:
    """Whether the clips have one class each."""
    return corpus.has("label") and config.labels.kind not in ("multi_hot", "score")


def grounds_of(corpus: Corpus, config: CollateConfig) -> str:
    """A digest of all that a trial's result depends on, which the maximum length isn't part of."""

    def hash_clips() -> int:
        rows = corpus.clips.select("id", "frames", "seconds", "label", "speaker")
        return int(rows.filter(is_for_training(corpus)).hash_rows().to_numpy().sum())

    settings = _clip_settings(corpus, config).to_json()
    facts = recall(corpus, "trial", hash_clips), settings, config.exclude
    return hashlib.blake2b(repr(facts).encode(), digest_size=16).hexdigest()


def _check_corpus(corpus: Corpus, config: CollateConfig) -> None:
    if not isinstance(corpus, Corpus):
        raise CollateError(
            f"try_lengths needs a corpus from open_corpus(path), not a {type(corpus).__name__}."
        )
    if not has_classes(corpus, config):
        lack = (
            f'labels.kind is "{config.labels.kind}". If each label is one class, set it to "class"'
        )
        if not corpus.has("label"):
            lack = f"{corpus.path} has no labels. Map a column to label, or use a folder a class"
        raise CollateError(f"Trying lengths needs one class for each clip, and {lack}.")
    if not corpus.clips["has_audio"].all():
        raise CollateError(
            f"Trying lengths needs the audio, and {corpus.path} gives only lengths for some clips. "
            "Open it with its audio root."
        )


def _usable_clips(corpus: Corpus, config: CollateConfig) -> Corpus:
    usable = is_for_training(corpus)
    if not usable.any():
        raise CollateError(
            f"These clips are all in {join_with_and(corpus.splits)}, and a length chosen by "
            "them would flatter their score. Choose the training split."
        )
    usable = usable & corpus.clips["label"].is_not_null().to_numpy()
    usable &= ~corpus.match_ids(config.exclude)[0]
    if not usable.any():
        raise CollateError("Every training clip lacks a label or is excluded. Check exclude.")
    return corpus.subset(usable)


def _clip_settings(corpus: Corpus, config: CollateConfig) -> CollateConfig:
    """What the config does to a clip, with no maximum length, in random batches."""
    kept = config.model_dump(include={"audio", "augment", "length", "features"})
    if config.length.too_long == "auto" and has_transcript(clips_of(corpus), config).any():
        kept["length"]["too_long"] = "drop"
    return CollateConfig().updated(kept | {"length.max_seconds": None, "labels.kind": "none"})


def _with_maximum(config: CollateConfig, limit: float | None) -> CollateConfig:
    return config.updated({"length.max_seconds": limit})


def _validate_lengths(max_seconds: Iterable[float | None]) -> list[float | None]:
    limits = list(max_seconds) if isinstance(max_seconds, Iterable) else []
    is_valid = all(each is None or (isinstance(each, Real) and each > 0) for each in limits)
    if not (is_valid and 0 < len(limits) <= _MOST_LENGTHS):
        raise CollateError(
            f"max_seconds must list 1 to {_MOST_LENGTHS} lengths above 0, such as [2, 4, None]."
        )
    return [None if limit is None else float(limit) for limit in limits]


def _usual_lengths(corpus: Corpus, config: CollateConfig) -> list[float | None]:
    """Round lengths from a quarter of the median to the 95th percentile, and no limit."""
    seconds, length = plan_epoch(sample_of(corpus), config).row_seconds, config.length
    low, median, high, tail = np.percentile(seconds, [25, 50, 75, 95]).tolist()
    shortest = [low] if length.too_long == "drop" else [median / 4, median / 2]
    limits = [float(seconds.max())]
    for mark in reversed([*shortest, median, high, tail]):
        limit = math.ceil(round_up(mark, 2)) if corpus.in_steps else round_up(mark, 2)
        if max(length.min_seconds or 0, length.overlap_seconds) < limit <= 0.9 * limits[0]:
            limits.insert(0, float(limit))
    return [*limits[:-1], None]


def _train_and_score(
    inputs: Inputs, clips: TrialClips, lengths: tuple[TriedLength, ...], progress: Progress
) -> tuple[TriedLength, ...]:
    import torch

    from . import network

    def ticker(stage: str, total: int) -> Callable[[], None]:
        done = count(1)
        return lambda: progress(stage, next(done), total)

    with network.own_torch_state():
        on_clip = ticker("reading clips", len(clips.training) + len(clips.held_out))
        training = inputs.read(clips.training, clips.classes, on_clip)
        held_out = inputs.read(clips.held_out, clips.classes, on_clip)
        whole = network.first_clips(inputs.loader(training, None, train=True))
        on_step = ticker("training", len(lengths) * SEEDS * network.STEPS)
        scored = []
        for row in lengths:
            evaluation, recalls = list(inputs.loader(held_out, row.max_seconds, train=False)), []
            for seed in range(SEEDS):
                torch.default_generator.manual_seed(seed)
                model = network.Network(whole, len(clips.classes))
                loader = inputs.loader(training, row.max_seconds, train=True, seed=seed)
                network.train(model, loader, labels_of(training), on_step)
                recalls.append(
                    tuple(network.recalls(model, evaluation, labels_of(held_out)).tolist())
                )
            scored.append(row.model_copy(update={"recalls": tuple(recalls)}))
    return tuple(scored)


def _treatment(config: CollateConfig) -> str:
    length = config.length
    cut = f"Longer clips were {_CUTS[length.too_long]}"
    if length.too_long == "windows":
        return f"{cut}, which voted in scoring."
    if length.evaluation == "whole" or (length.evaluation, length.too_long) == ("auto", "drop"):
        return f"{cut} in training, and scored whole."
    if length.too_long == "random_crop":
        return f"{cut} in training, and scored by their middle."
    return f"{cut}, in scoring too{', where they count as wrong' * (length.too_long == 'drop')}."


def _doubt(lengths: tuple[TriedLength, ...], clips: TrialClips) -> str:
    """Words for a lone length, or a best accuracy within three standard errors of guessing."""
    if len({row.reach for row in lengths}) == 1:
        return "Only one length was tried."
    held_out = clips.held_out.clips["label"].unique_counts().to_numpy()
    best, chance = max(row.accuracy or 0 for row in lengths), 1 / len(held_out)
    error = math.sqrt((chance * (1 - chance) / held_out).sum()) / len(held_out)
    if best > chance + 3 * error:
        return ""
    return (
        f"As far as {held_out.sum():,} held-out clips show, the network learned next to nothing: "
        f"it scored {best:.0%} at best, and guessing scores {chance:.0%}. Other features or more "
        "clips may help."
    )
