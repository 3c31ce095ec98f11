"""The keys of a config that the app keeps in step with the others."""

from typing import Any

from ...collate import CollateConfig
from ...corpus import Corpus
from ...plan import with_evaluation

NO_STATISTICS: dict[str, Any] = {"features.mean": (), "features.std": ()}


def has_stale_statistics(old: CollateConfig, new: CollateConfig) -> bool:
    """Whether `new` still has the mean and variance that were measured on another input."""
    if not new.features.mean or (new.features.mean, new.features.std) != (
        old.features.mean,
        old.features.std,
    ):
        return False
    return (new.audio, new.features) != (old.audio, old.features)


def following_evaluation(corpus: Corpus, old: CollateConfig, new: CollateConfig) -> CollateConfig:
    """`new`, evaluating whole clips wherever it can, unless the user has chosen otherwise."""
    chosen = old.length.evaluation
    if new.length.evaluation != chosen:
        return new
    fitted = with_evaluation(corpus, new)
    if (
        fitted.length.evaluation == chosen
        or with_evaluation(corpus, old).length.evaluation != chosen
    ):
        return new
    return fitted
