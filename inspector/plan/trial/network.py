"""The small network that stands in for the user's model, with its training and scoring."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...collate.arrays import Floats, Ints

Batches = Iterable[dict[str, Any]]

STEPS = 250
_WIDTH = 24
_LEARNING_RATE = 0.01
# The first stride leaves a median clip this long. At 24, the network missed brief events.
_POSITIONS = 64
_BATCHES_MEASURED = 8


class Network(nn.Module):
    """Three convolutions, then each clip's mean and maximum over time. Padding changes nothing.

    It takes its scaling and its first stride from `whole`, batches of uncropped clips, so that it
    is the same network at every maximum length.
    """

    def __init__(self, whole: list[Tensor], classes: int) -> None:
        super().__init__()
        values = torch.cat([clip[:: len(clip) // 256 + 1] for clip in whole])
        self.centre = values.median(dim=0).values
        scale = (values - self.centre).abs().mean(dim=0)
        self.scale = torch.where(scale > 0, scale, 1)
        median = float(np.median([len(clip) for clip in whole]))
        stride = max(round(median / _POSITIONS), 1 if median < _POSITIONS / 2 else 2)
        self.strides = stride, 2, 2
        self.layers = nn.ModuleList(
            [
                nn.Conv1d(values.shape[1], _WIDTH, 2 * stride + 1, stride, stride),
                nn.Conv1d(_WIDTH, _WIDTH, 5, 2, 2),
                nn.Conv1d(_WIDTH, _WIDTH, 5, 2, 2),
            ]
        )
        self.output = nn.Sequential(nn.LayerNorm(2 * _WIDTH), nn.Linear(2 * _WIDTH, classes))

    def forward(self, batch: dict[str, Any]) -> Tensor:
        values, mask = (batch["inputs"] - self.centre) / self.scale, batch["mask"][:, None]
        values = values.abs().log1p().copysign(values).mT * mask  # tames heavy tails
        for layer, stride in zip(self.layers, self.strides, strict=True):
            mask = mask[:, :, ::stride]
            values = layer(values).relu() * mask
        mean = values.sum(dim=2) / mask.sum(dim=2).clamp(min=1)
        return self.output(torch.cat([mean, values.amax(dim=2)], dim=1))


def first_clips(batches: Batches) -> list[Tensor]:
    """The real part of each row in the first few batches."""
    return [
        row[:length]
        for batch in islice(batches, _BATCHES_MEASURED)
        for row, length in zip(batch["inputs"], batch["lengths"], strict=True)
    ]


@contextmanager
def own_torch_state() -> Iterator[None]:
    """Train on one thread, as more only slow steps this small, and restore the caller's state."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


def train(network: nn.Module, loader: Batches, labels: Ints, on_step: Callable[[], None]) -> None:
    """Take `STEPS` steps, with a loss in which the classes of `labels` weigh the same."""
    weights = torch.tensor(1 / np.bincount(labels), dtype=torch.float32)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    for step, batch in enumerate(islice(chain.from_iterable(repeat(loader)), STEPS)):
        warm = min((step + 1) / 20, 1)
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * warm * (1 - step / STEPS)
        optimizer.zero_grad()
        functional.cross_entropy(network(batch), batch["labels"], weights).backward()
        optimizer.step()
        on_step()


def recalls(network: nn.Module, loader: Batches, labels: Ints) -> Floats:
    """For each class, the share of its clips that are right. Ids are the clips' numbers.

    A clip's windows vote by their length, and a clip that the loader drops is wrong.
    """
    votes = np.zeros((len(labels), labels.max() + 1))
    with torch.no_grad():
        for batch in loader:
            shares = network(batch).softmax(dim=1) * batch["lengths"][:, None]
            np.add.at(votes, [int(id_) for id_ in batch["ids"]], shares.numpy())
    is_right = (votes.argmax(axis=1) == labels) & (votes.max(axis=1) > 0)
    return np.bincount(labels, is_right) / np.bincount(labels)
