"""Run the user's step, and tell whether it ran out of memory on any rank."""

import gc
from collections.abc import Callable
from typing import Any

from ...collate.batching.agreement import process_group

# Only CUDA's allocator has an exception of its own. The others raise a plain RuntimeError.
_OUT_OF_MEMORY = (
    "out of memory",  # CUDA's driver, HIP, XPU and Apple's MPS
    "Invalid buffer size",  # MPS, for one tensor larger than the device
    "_STATUS_ALLOC_FAILED",  # cuDNN and cuBLAS
    "CUDNN_STATUS_NOT_SUPPORTED",  # cuDNN, when no algorithm's workspace fits
    "DefaultCPUAllocator",
    "std::bad_alloc",
)


def fits(step: Callable[[Any], object], batch: Any) -> bool:
    """Whether every rank's step ran. All get one answer, so all go on to try the same batches."""
    return all(from_all_ranks(fits_here(step, batch)))


def from_all_ranks(value: Any) -> list[Any]:
    if (group := process_group()) is None:
        return [value]
    values = [value] * group.get_world_size()
    group.all_gather_object(values, value)
    return values


def fits_here(step: Callable[[Any], object], batch: Any) -> bool:
    """Whether the step ran. If it ran out of memory, what it held is freed."""
    import torch

    try:
        step(batch)
    except (torch.OutOfMemoryError, MemoryError):
        pass  # its traceback holds the step's tensors until this block ends
    except RuntimeError as error:
        if not any(words in str(error) for words in _OUT_OF_MEMORY):
            raise
    else:
        return True
    gc.collect(1)  # the step's own cycles are young, and a full collection is slow
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
    return False
