"""Networks that classify whole series, and their training."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .models import Batch

LEARNING_RATE = 8e-3


class Cnn(nn.Module):
    """Strided convolutions, each clip's mean over time, and a linear layer.

    As in most models that have BatchNorm, its statistics include the padding.
    """

    def __init__(self, widths: list[int], classes: int, batch_norm: bool) -> None:
        super().__init__()
        norm = nn.BatchNorm1d if batch_norm else nn.Identity
        self.layers = nn.Sequential(
            *(
                nn.Sequential(nn.Conv1d(a, b, 5, 2, 2), norm(b), nn.ReLU())
                for a, b in pairwise(widths)
            )
        )
        self.output = nn.Linear(widths[-1], classes)

    def forward(self, batch: Batch) -> Tensor:
        mask = batch["mask"][:, None, :: 2 ** len(self.layers)]
        return self.output((self.layers(batch["inputs"].mT) * mask).sum(2) / mask.sum(2))


@dataclass(frozen=True)
class Score:
    seconds: float
    """The thread's CPU time in the forward pass, the backward pass and the optimiser."""
    labels: np.ndarray
    is_right: np.ndarray

    @property
    def balanced(self) -> float:
        """The accuracy with classes counting equally."""
        return float(np.mean([self.is_right[self.labels == c].mean() for c in set(self.labels)]))


def scale_items(training: list[dict], held_out: list[dict]) -> None:
    """Centres each channel as in `training`, and tames heavy tails, such as PLAID's."""
    values = np.concatenate([item["audio"] for item in training])
    centre = np.median(values, axis=0)
    scale = np.median(np.abs(values - centre), axis=0) * 2
    for item in (*training, *held_out):
        item["audio"] = np.arcsinh((item["audio"] - centre) / scale)


def train_and_score(
    model: nn.Module, loader: Iterable[Batch], held_out: Iterable[Batch], epochs: int
) -> Score:
    """Adam, with a learning rate that falls to 0."""
    optimizer, busy = torch.optim.Adam(model.parameters(), fused=True), 0.0
    for epoch in range(epochs):
        batches = list(loader)
        began = time.thread_time()
        for step, batch in enumerate(batches):
            done = (epoch + step / len(batches)) / epochs
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - done)
            optimizer.zero_grad()
            functional.cross_entropy(model(batch), batch["labels"]).backward()
            optimizer.step()
        busy += time.thread_time() - began
    model.eval()
    with torch.no_grad():
        pairs = [(batch["labels"], model(batch).argmax(1)) for batch in held_out]
    labels, guesses = (torch.cat(each).numpy() for each in zip(*pairs, strict=True))
    return Score(busy, labels, labels == guesses)
