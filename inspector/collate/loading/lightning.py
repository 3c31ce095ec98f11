"""Resuming under Lightning, which restores a loader's state by itself and keeps counts of its own.

It tells the loader nothing, and has no public hook there, so its loop is found among the callers.
"""

import inspect
from typing import Any

from ..batching.passes import Passes


def calling_fit_loop() -> Any:
    """Lightning's loop over epochs, if it is restoring its loaders."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_qualname == "_FitLoop._load_combined_loader_states":
            return frame.f_locals["self"]
        frame = frame.f_back
    return None


def align(loop: Any, sampler: Passes, has_length: bool) -> None:
    """Bring a sampler that has loaded its state, and the loop's restored counts, to one place."""
    epoch, consumed = sampler.upcoming()
    batches, epochs = loop.epoch_loop.batch_progress, loop.epoch_progress.current
    total = batches.total
    if epochs.processed == epochs.ready:
        # Saved between epochs. Under max_steps Lightning would still carry on the finished one.
        loop._restarting = loop.epoch_loop.restarting = False
        sampler.set_epoch(epochs.processed)
    elif batches.is_last_batch and total.completed < total.processed == total.ready:
        # Saved by an epoch's last step. Lightning adds that step and moves on, but clears its count
        # only if the next epoch is no longer, and would otherwise run no more than the excess.
        batches.current.completed = -1
    else:
        # A step that was interrupted is run again. Without a length, Lightning reads one ahead.
        unused = batches.current.ready - batches.current.processed
        unused += not (has_length or batches.is_last_batch)
        sampler.resume(epoch, max(consumed - unused, 0))
