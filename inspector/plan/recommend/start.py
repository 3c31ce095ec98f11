"""The sample rate and labels that suit a corpus, and whether evaluation can keep every clip."""

import numpy as np

from ...collate import CollateConfig, CollateError
from ...collate.batching.partition import Caps
from ...collate.batching.selection import in_effect
from ...collate.clips import Clips, Source, clips_of
from ...collate.config.signal import SPEECH_RATE
from ...collate.ruler import Ruler
from ...corpus.splits import training_and_evaluation
from ..vocabulary import label_changes, usual_kind

_HIGHEST_SPEECH_RATE = 24_000  # speech synthesis uses up to this; higher ones are a recorder's


def starting_config(source: Source) -> CollateConfig:
    """What people do unadvised (random batches of 32 whole clips), made to run on this corpus.

    Should a maximum length be set later, transcribed clips are dropped and not cropped.

    >>> from inspector import open_corpus
    >>> config = starting_config(open_corpus("sample_data/speech"))
    >>> config.labels.kind, config.batching.batch_size
    ('characters', 32)
    """
    clips = clips_of(source)
    kind = usual_kind(clips)
    changes = label_changes(clips, kind)
    if kind == "characters":
        changes["length.too_long"] = "drop"
    return CollateConfig().updated({"audio.sample_rate": choose_rate(clips)[0], **changes})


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


def label_reason(config: CollateConfig) -> str:
    count = len(config.labels.vocabulary)
    return {
        "class": f"The {count:,} classes of all splits are numbered in the config.",
        "characters": f"Transcripts become ids of {count:,} characters, with the CTC blank as 0.",
        "multi_hot": (
            f"The label cells seem to list several classes each, so they become multi-hot rows of "
            f'{count:,} classes. If each cell names one class, set labels.kind to "class".'
        ),
    }.get(config.labels.kind, "")


def with_evaluation(source: Source, config: CollateConfig) -> CollateConfig:
    """The config with `length.evaluation` "whole" wherever that can run, and otherwise "same".

    It can't under a fixed shape, or if a clip that may be evaluated would exceed the budget.
    """
    whole = config.updated({"length.evaluation": "whole"})
    if config.padding.to == "max_length" and not config.length.has_windows:
        return config.updated({"length.evaluation": "same"})
    budget = config.batching.batch_seconds
    try:
        fits = budget is None or budget_to_evaluate(clips_of(source), whole) <= budget
    except CollateError:  # the config can't run at all, which its plan will say
        return config
    return whole if fits else config.updated({"length.evaluation": "same"})


def budget_to_evaluate(clips: Clips, config: CollateConfig) -> float:
    """The seconds of budget that the longest clip takes, of those that may be evaluated whole.

    Those are the clips of the validation and test splits, or all of them where there are none.
    """
    everything = clips.whole()
    splits, places = everything.column("split").distinct
    held_out = training_and_evaluation(list(splits))[1]
    counts = np.ones(len(everything), bool)
    if held_out:
        counts = np.isin(places, [list(splits).index(name) for name in held_out])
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
    if config.padding.to == "max_length":
        return "The shape is fixed, so evaluation has the same limits, and warns of what they cost."
    needed = np.ceil(budget_to_evaluate(clips, config))
    return (
        "Evaluation has the same limits, and warns of what they cost, since the longest clip that "
        f"it may meet needs a batching.batch_seconds of {needed:,.0f}. To score every clip, raise "
        'that or exclude the clip, and set length.evaluation to "whole".'
    )
