"""The sample rate and labels that suit a corpus, and whether evaluation can keep every clip."""

from typing import Any

import numpy as np

from ...collate import CollateConfig, CollateError
from ...collate.arrays import Bools
from ...collate.batching.partition import Caps
from ...collate.batching.selection import in_effect
from ...collate.clips import Clips, Source, clips_of
from ...collate.clips.labels import learns_transcript
from ...collate.config.signal import SPEECH_RATE
from ...collate.ruler import Ruler
from ...corpus.splits import training_and_evaluation
from ..vocabulary import label_changes, other_target, usual_kind

_HIGHEST_SPEECH_RATE = 24_000  # speech synthesis uses up to this; higher ones are a recorder's


def starting_config(source: Source) -> CollateConfig:
    """What people do unadvised (random batches of 32 whole clips), made to run on this corpus.

    >>> from inspector import open_corpus
    >>> config = starting_config(open_corpus("sample_data/speech"))
    >>> config.labels.kind, config.batching.batch_size
    ('characters', 32)
    """
    clips = clips_of(source)
    changes = label_changes(clips, usual_kind(clips)) | channel_changes(clips)
    return CollateConfig().updated({"audio.sample_rate": choose_rate(clips)[0], **changes})


def channel_changes(source: Source) -> dict[str, Any]:
    """The change that keeps the names of a series' channels in the config."""
    named = (origin.channel_names for origin in clips_of(source).origins)
    return {"audio.channel_names": next(filter(None, named), ())}


def choose_rate(clips: Clips) -> tuple[int | None, str]:
    """One sample rate, and why. Series, and a Dataset's items of one rate, are left as they are."""
    rates = (everything := clips.whole()).stored_rates
    if clips.is_series or (len(rates) == 1 and all(each.keeps_rate for each in clips.origins)):
        return None, ""
    if not rates:
        return SPEECH_RATE, "The sample rate is unknown, so 16,000 Hz, usual for speech, is set."
    rate = commonest = round(max(rates[::-1], key=lambda each: (everything.rates == each).sum()))
    if commonest > _HIGHEST_SPEECH_RATE and usual_kind(clips) == "characters":
        rate = SPEECH_RATE
    if len(rates) > 1:
        return rate, f"The clips have {len(rates)} sample rates; all become {rate:,} Hz."
    if rate != commonest:
        return rate, f"Speech at {commonest:,} Hz is resampled to {rate:,} Hz, as most models take."
    return rate, f"Every clip is stored at {rate:,} Hz, and stays so."


def label_reason(clips: Clips, config: CollateConfig) -> str:
    count, kind = len(config.labels.vocabulary), config.labels.kind
    reason = {
        "class": f"The {count:,} classes of all splits are numbered in the config.",
        "characters": f"Transcripts become ids of {count:,} characters, with the CTC blank as 0.",
        "score": "The labels are scores, so each becomes a number to regress on.",
        "multi_hot": (
            f"The label cells seem to list several classes each, so they become multi-hot rows of "
            f'{count:,} classes. If each cell names one class, set labels.kind to "class".'
        ),
    }.get(kind, "")
    how = "in the config that Recommend starts from, or under Labels in the app"
    if other := other_target(clips, config):
        what = {"characters": "transcripts", "score": "labels as scores"}.get(other, "classes")
        reason += f' To train on the {what} instead, set labels.kind to "{other}" {how}.'
    return reason


def with_evaluation(source: Source, config: CollateConfig) -> CollateConfig:
    """The config with `length.evaluation` "whole" wherever that can run, and otherwise "auto".

    It can't under a fixed shape, or if a clip that may be evaluated would exceed the budget.
    """
    whole, auto = (config.updated({"length.evaluation": each}) for each in ("whole", "auto"))
    if config.padding.to == "max_length" and not config.length.has_windows:
        return auto
    budget = config.batching.batch_seconds
    try:
        fits = budget is None or budget_to_evaluate(clips_of(source), whole) <= budget
    except CollateError:  # the config can't run at all, which its plan will say
        return config
    return whole if fits else auto


def held_out(clips: Clips) -> Bools | None:
    """A mask of the clips of validation and test splits; None if there are none."""
    splits, places = clips.column("split").distinct
    names = training_and_evaluation(splits := list(splits))[1]
    return np.isin(places, [splits.index(name) for name in names]) if names else None


def budget_to_evaluate(clips: Clips, config: CollateConfig) -> float:
    """The seconds of budget that the longest clip takes, of those that may be evaluated whole.

    Those are the clips of the validation and test splits, or all of them where there are none.
    """
    everything = clips.whole()
    if (counts := held_out(everything)) is None:
        counts = np.ones(len(everything), bool)
    if config.exclude:
        counts &= ~everything.exclusions(config)[0]
    whole = in_effect(config.updated({"length.evaluation": "whole"}), train=False)
    ruler = Ruler(whole, clips.rate(config))
    longest = ruler.cropped(ruler.samples([everything.seconds.max(where=counts, initial=0)]))
    return float(ruler.seconds(np.ceil(Caps.of(ruler).cost(ruler.padded(longest))))[0])


def evaluation_reason(clips: Clips, config: CollateConfig) -> str:
    """What `train=False` does, where that differs from training or should."""
    length = config.length
    if not (length.max_seconds or length.min_seconds or config.ctc.drop) or length.has_windows:
        return ""
    if length.evaluation == "whole":
        return "Evaluation keeps every clip whole: the limits apply to training alone."
    if not length.max_seconds:
        return "Evaluation keeps every clip: the limits apply to training alone."
    why, remedy = "the shape is fixed", "exclude it"
    if config.padding.to != "max_length":
        needed = np.ceil(budget_to_evaluate(clips, config))
        why = f"the longest that it may meet needs a batching.batch_seconds of {needed:,.0f}"
        remedy = "raise the budget for evaluation, or exclude it"
    if length.too_long != "drop" and not learns_transcript(clips, config).any():
        return f"Evaluation keeps every clip, but crops the long ones, since {why}."
    return (
        f"Evaluation drops and crops no clip, and refuses by name one that can't fit, since {why}. "
        f"Should it meet one, {remedy}."
    )
