"""All that runs during training: the config, cropping, features, padding, labels and batching.

This package imports nothing from outside itself but NumPy, pydantic, soxr, threadpoolctl and, when
a batch of tensors is made, torch. It works unchanged when copied elsewhere under another name.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .batching.sampler import BatchSampler
    from .clips import measure_lengths, mix
    from .collator import Collator
    from .config import CollateConfig
    from .errors import CollateError, CollateWarning
    from .loading.loader import make_dataloader

__all__ = [
    "BatchSampler",
    "CollateConfig",
    "CollateError",
    "CollateWarning",
    "Collator",
    "make_dataloader",
    "measure_lengths",
    "mix",
]

# Each is imported when first needed: torch takes seconds, and the command's help needs none.
_HOMES = {
    "BatchSampler": "batching.sampler",
    "CollateConfig": "config",
    "Collator": "collator",
    "make_dataloader": "loading.loader",
    "measure_lengths": "clips",
    "mix": "clips",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES.get(name, 'errors')}", __name__), name)
