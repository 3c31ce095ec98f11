"""An index out of range raises on a CPU, but leaves a GPU unusable until the process ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..collate import CollateError
from .tensors import Path, map_tensors, named_tensors

_LOOKUPS = ("embedding", "__getitem__", "index_select", "gather", "cross_entropy", "nll_loss")


class CheckedIndices(TorchFunctionMode):
    """Tries each look-up on the CPU first, in an empty table of the same shape."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in _LOOKUPS:
            tensors = [tensor for _, tensor in named_tensors((args, kwargs))]
            if not all(t.is_cpu for t in tensors) and not all(map(_is_table, tensors)):
                func(*map_tensors(args, _on_cpu), **map_tensors(kwargs, _on_cpu))
        return func(*args, **kwargs)


def _is_table(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _on_cpu(_: Path, tensor: Tensor) -> Tensor:
    return torch.empty(tensor.shape, device="cpu") if _is_table(tensor) else tensor.cpu()


@contextmanager
def explaining_device_asserts() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "device-side assert" not in str(error):
            raise
        raise CollateError(
            "The model stopped the GPU with a device-side assert, as a label or a position out of "
            "range does. Restart Python, and check the model on the CPU to find the cause."
        ) from error
