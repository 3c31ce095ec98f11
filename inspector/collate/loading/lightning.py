"""Resuming under Lightning, which restores a loader's state by itself and keeps counts of its own.

It tells the loader nothing, and has no public hook there, so its loop is found among the callers.
"""

import inspect
import sys
from typing import Any

from ..batching.passes import Passes
from ..errors import CollateError

_TESTED = ("2.5.", "2.6.")


def calling_fit_loop(method: str, *, refuses: bool) -> Any:
    """Lightning's loop over epochs, if a tested version is calling from this method of it."""
    frame = inspect.currentframe()
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(("lightning.pytorch.loops.", "pytorch_lightning.loops.")):
            package = module.partition(".")[0]
            is_tested = (version := sys.modules[package].__version__).startswith(_TESTED)
            if is_tested and frame.f_code.co_qualname == f"_FitLoop.{method}":
                return frame.f_locals["self"]
            if refuses and not is_tested:
                raise CollateError(
                    f"padwise isn't tested with Lightning {version}, whose resume could lose "
                    f'batches. Run pip install "{package}=={_TESTED[-1]}*", or resume from a '
                    "checkpoint that was saved between epochs, without max_steps."
                )
        frame = frame.f_back
    return None


def reopen_stopped_epoch(sampler: Passes) -> None:
    """Lightning counts an epoch that max_steps or max_time cut short as done, and skips the rest.

    It then loads no state, so this is called when it asks for the loader's length.
    """
    loop = calling_fit_loop("setup_data", refuses=False)
    if loop is None or not loop._combined_loader_states_to_load:
        return
    batches, epochs = loop.epoch_loop.batch_progress, loop.epoch_progress
    is_closed = epochs.current.processed == epochs.current.ready
    if is_closed and batches.current.ready and not batches.is_last_batch:
        for counts in (epochs.current, epochs.total):
            counts.processed = counts.completed = counts.ready - 1
        loop.restarting = True
    if loop.restarting:
        sampler.set_epoch(epochs.current.processed)
    else:  # left in place, it would make every later epoch look like a resume
        loop._combined_loader_states_to_load = []


def align_with_loop(loop: Any, sampler: Passes, has_length: bool) -> None:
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
