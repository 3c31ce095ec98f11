"""padwise: see what padding, cropping and batching cost, and do the same in training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .collate import (
        BatchSampler,
        CollateConfig,
        CollateError,
        Collator,
        make_dataloader,
        measure_lengths,
        mix,
    )
    from .corpus import CorpusError, open_corpus
    from .modelcheck import check_model
    from .plan import fit_budget, plan_epoch, recommend, try_lengths
    from .plan.model import ModelReport
    from .present.notebook import plot_batch, plot_lengths
    from .training.inference import preprocess
    from .training.statistics import fit_normalization
    from .training.tf_dataset import make_tf_dataset

__all__ = [
    "BatchSampler",
    "CollateConfig",
    "CollateError",
    "Collator",
    "CorpusError",
    "ModelReport",
    "check_model",
    "fit_budget",
    "fit_normalization",
    "make_dataloader",
    "make_tf_dataset",
    "measure_lengths",
    "mix",
    "open_corpus",
    "plan_epoch",
    "plot_batch",
    "plot_lengths",
    "preprocess",
    "recommend",
    "try_lengths",
]

_HOMES = {
    "CorpusError": "corpus",
    "ModelReport": "plan.model",
    "check_model": "modelcheck",
    "fit_budget": "plan",
    "fit_normalization": "training.statistics",
    "make_tf_dataset": "training.tf_dataset",
    "open_corpus": "corpus",
    "plan_epoch": "plan",
    "plot_batch": "present.notebook",
    "plot_lengths": "present.notebook",
    "preprocess": "training.inference",
    "recommend": "plan",
    "try_lengths": "plan",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES.get(name, 'collate')}", __name__), name)


def __dir__() -> list[str]:
    return __all__
