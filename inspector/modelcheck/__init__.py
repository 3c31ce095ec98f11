"""Run the user's own model on their clips. The report that it gives is in `plan.model`."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

import torch
from torch import nn

from ..collate import CollateConfig, CollateError
from ..collate.clips import Source
from ..collate.loading.loader import validate_options
from ..plan.model import ModelReport
from .batches import Batches
from .indices import explaining_device_asserts
from .progress import Stages
from .questions import Questions
from .runner import Runner
from .state import Snapshot, own_generators


def check_model(
    model: nn.Module,
    source: Source,
    config: CollateConfig,
    *,
    forward: Callable[[Any], Any] | None = None,
    loss: Callable[..., Any] | None = None,
    processor: Any = None,
    transform: Callable[[dict[str, Any]], Any] | None = None,
    batch_transform: Callable[[Any], Any] | None = None,
) -> ModelReport:
    """Find whether and where padding changes a model's answers, and which batching suits it.

    The model is left as it was, and so are the random generators.

    >>> import numpy as np
    >>> clips = [np.random.default_rng(n).normal(size=n) for n in range(40, 200, 10)]
    >>> model = nn.Sequential(nn.Conv1d(1, 4, 3), nn.GroupNorm(2, 4), nn.Conv1d(4, 1, 1))
    >>> config = CollateConfig().updated({"output.channel_axis": "first"})
    >>> report = check_model(model, clips, config)
    >>> report.padding_matters, report.culprits
    (True, ['1'])

    Args:
        source: A corpus or a map-style Dataset. For lengths alone, the batches hold noise.
        forward: Takes a batch and returns the model's output. By default it is `model(**batch)`
            with a processor, and otherwise `model(batch["inputs"])`.
        loss: Takes the output and the batch, or either alone, and returns the loss.
        processor, transform, batch_transform: As they will be given to `make_dataloader`.

    Raises:
        CollateError: The model can't be run on a batch, or a loader would refuse.
    """
    _check_arguments(model, forward=forward, loss=loss)
    fitted, hooks = validate_options(config, transform, batch_transform, processor, "raise", {})

    def usual(batch: Any) -> Any:
        return model(batch["inputs"]) if processor is None else model(**batch)

    with ExitStack() as stack:
        stack.enter_context(explaining_device_asserts())
        stack.enter_context(own_generators(model))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stages = stack.enter_context(closing(Stages()))
        batches = Batches(source, fitted, hooks)
        stack.callback(Snapshot(model, weights=True).restore)
        runner = Runner(model, batches, forward or usual, loss, batch_transform)
        questions = Questions(runner, stages, can_pack=processor is None)
        with ExitStack() as eager:
            if "torch._dynamo" in sys.modules:  # importing it takes seconds
                eager.enter_context(torch.compiler.set_stance("force_eager"))
            runner.find_calling_form()
            questions.ask_about_padding()
            questions.ask_about_training()
        questions.ask_about_time()
        return questions.report(config)


def _check_arguments(model: Any, **functions: Any) -> None:
    if not isinstance(model, nn.Module):
        raise CollateError(
            f"The model is a {type(model).__name__}. Give a torch.nn.Module, and any function "
            "around it as forward=."
        )
    if any(map(nn.parameter.is_lazy, [*model.parameters(), *model.buffers()])):
        raise CollateError("The model has lazy layers with no weights yet. Run one batch first.")
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise CollateError(f"{name} is a {type(function).__name__}. Give a function.")
