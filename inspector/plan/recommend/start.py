"""The sample rate and labels that suit a corpus, and whether evaluation can keep every clip."""

import numpy as np

from ...collate import CollateConfig, CollateError
from ...collate.batching.partition import Caps
from ...collate.batching.selection import in_effect
from ...collate.config.signal import SPEECH_RATE
from ...collate.items.lengths import table_rate
from ...collate.ruler import Ruler
from ...corpus import Corpus
from ...corpus.splits import training_and_evaluation
from ...training.schedule import exclusions
from ..source import DATASET
from ..vocabulary import label_changes, usual_kind

_HIGHEST_SPEECH_RATE = 24_000  # speech synthesis uses up to this; higher ones are a recorder's


def starting_config(corpus: Corpus) -> CollateConfig:
    """What people do unadvised (random batches of 32 whole clips), made to run on this corpus.

    Should a maximum length be set later, transcribed clips are dropped and not cropped.

    >>> from inspector import open_corpus
    >>> config = starting_config(open_corpus("sample_data/speech"))
    >>> config.labels.kind, config.batching.batch_size
    ('characters', 32)
    """
    kind = usual_kind(corpus)
    changes = label_changes(corpus, kind)
    if kind == "characters":
        changes["length.too_long"] = "drop"
    return CollateConfig().updated({"audio.sample_rate": choose_rate(corpus)[0], **changes})


def choose_rate(corpus: Corpus) -> tuple[int | None, str]:
    """One sample rate, and why. Series and the items of a Dataset are left as they are."""
    if corpus.is_series or corpus.layout == DATASET:
        return None, ""
    stored = corpus.whole().clips["sample_rate"].drop_nulls()
    if stored.is_empty():
        return SPEECH_RATE, "The sample rate is unknown, so 16,000 Hz, usual for speech, is set."
    rate = commonest = round(stored.mode().sort()[-1])
    if commonest > _HIGHEST_SPEECH_RATE and usual_kind(corpus) == "characters":
        rate = SPEECH_RATE
    if stored.n_unique() > 1:
        return rate, f"The clips have {stored.n_unique()} sample rates; all become {rate:,} Hz."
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


def with_evaluation(corpus: Corpus, config: CollateConfig) -> CollateConfig:
    """The config with `length.evaluation` "whole" wherever that can run, and otherwise "same".

    It can't under a fixed shape, or if a clip that may be evaluated would exceed the budget.
    """
    whole = config.updated({"length.evaluation": "whole"})
    if config.padding.to == "max_length" and not config.length.has_windows:
        return config.updated({"length.evaluation": "same"})
    budget = config.batching.batch_seconds
    try:
        fits = budget is None or budget_to_evaluate(corpus, whole) <= budget
    except CollateError:  # the config can't run at all, which its plan will say
        return config
    return whole if fits else config.updated({"length.evaluation": "same"})


def budget_to_evaluate(corpus: Corpus, config: CollateConfig) -> float:
    """The seconds of budget that the longest clip takes, of those that may be evaluated whole.

    Those are the clips of the validation and test splits, or all of them where there are none.
    """
    everything = corpus.whole()
    clips = everything.clips
    held_out = training_and_evaluation(everything.splits)[1]
    counts = np.ones(len(clips), bool)
    if held_out:
        counts &= clips["split"].is_in(held_out).fill_null(False).to_numpy()
    if config.exclude:
        counts &= ~exclusions(everything, config)[0]
    whole = in_effect(config.updated({"length.evaluation": "whole"}), train=False)
    ruler = Ruler(whole, table_rate(corpus.clips, config))
    longest = ruler.cropped(ruler.samples([everything.seconds.max(where=counts, initial=0)]))
    return float(ruler.seconds(np.ceil(Caps.of(ruler).cost(ruler.padded(longest))))[0])


def evaluation_reason(corpus: Corpus, config: CollateConfig) -> str:
    """What `train=False` does, where that differs from training or should."""
    length = config.length
    if not (length.max_seconds or length.min_seconds or config.ctc.drop) or length.has_windows:
        return ""
    if length.evaluation == "whole":
        return "Evaluation keeps every clip whole: the limits apply to training alone."
    if config.padding.to == "max_length":
        return "The shape is fixed, so evaluation has the same limits, and warns of what they cost."
    needed = np.ceil(budget_to_evaluate(corpus, config))
    return (
        "Evaluation has the same limits, and warns of what they cost, since the longest clip that "
        f"it may meet needs a batching.batch_seconds of {needed:,.0f}. To score every clip, raise "
        'that or exclude the clip, and set length.evaluation to "whole".'
    )
