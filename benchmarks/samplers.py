"""Epochs from padwise's and the peers' real samplers, and the one function that scores them all."""

import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from inspector import BatchSampler, CollateConfig

Batches = list[list[int]]


@dataclass(frozen=True)
class Score:
    padding: float
    steps: float
    peak: float
    repeat_rate: float


def score(seconds: np.ndarray, epochs: list[Batches]) -> Score:
    """Means over the epochs, the largest peak, and the repeat rate over every pair of epochs."""
    areas = [[len(batch) * seconds[batch].max() for batch in epoch] for epoch in epochs]
    real = sum(seconds[np.concatenate(epoch)].sum() for epoch in epochs)
    rates = [_repeat_rate(first, second) for first, second in combinations(epochs, 2)]
    return Score(
        padding=1 - real / sum(map(sum, areas)),
        steps=float(np.mean([len(epoch) for epoch in epochs])),
        peak=max(map(max, areas)),
        repeat_rate=float(np.mean(rates)) if rates else float("nan"),
    )


def _repeat_rate(first: Batches, second: Batches) -> float:
    later = {clip: number for number, batch in enumerate(second) for clip in batch}
    shares = sum(
        together * (together - 1) / (len(batch) - 1)
        for batch in first
        for together in Counter(map(later.get, batch)).values()
        if together > 1
    )
    return shares / sum(map(len, first))


def _draw_epochs(sampler: object, numbers: list[int]) -> list[list]:
    epochs = []
    for number in numbers:
        sampler.set_epoch(number)
        epochs.append(list(sampler))
    return epochs


def _epoch_numbers(epochs: int) -> list[int]:
    """Neighbouring epochs and distant ones."""
    return [0, 1, 37, 500][:epochs]


def padwise_epochs(seconds: np.ndarray, *, epochs: int, **batching: object) -> list[Batches]:
    config = CollateConfig.from_dict({"version": 1, "batching": batching})
    return _draw_epochs(BatchSampler(seconds, config), _epoch_numbers(epochs))


def lhotse_cuts(seconds: np.ndarray) -> object:
    from lhotse import CutSet, MonoCut

    return CutSet.from_cuts(MonoCut(str(i), 0, float(s), 0) for i, s in enumerate(seconds))


def lhotse_sampler(cuts: object, budget: float, buckets: int, seed: int) -> object:
    from lhotse.dataset import DynamicBucketingSampler

    return DynamicBucketingSampler(
        cuts, max_duration=budget, num_buckets=buckets, shuffle=True, seed=seed
    )


def lhotse_epochs(
    seconds: np.ndarray, budget: float, *, buckets: int, seed: int, epochs: int
) -> list[Batches]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sampler = lhotse_sampler(lhotse_cuts(seconds), budget, buckets, seed)
        passes = _draw_epochs(sampler, _epoch_numbers(epochs))
    return [[[int(cut.id) for cut in batch] for batch in epoch] for epoch in passes]


def speechbrain_epochs(
    seconds: np.ndarray, budget: float, *, seed: int, epochs: int
) -> list[Batches]:
    from tests.support.peers import import_peer

    samplers = import_peer("speechbrain.dataio.sampler")
    datasets = import_peer("speechbrain.dataio.dataset")
    dataset = datasets.DynamicItemDataset({str(i): {"duration": s} for i, s in enumerate(seconds)})
    sampler = samplers.DynamicBatchSampler(dataset, budget, num_buckets=30, shuffle=True, seed=seed)
    return _draw_epochs(sampler, _epoch_numbers(epochs))


def transformers_epochs(seconds: np.ndarray, rows: int, *, seed: int, epochs: int) -> list[Batches]:
    import torch
    from transformers.trainer_pt_utils import LengthGroupedSampler

    generator = torch.Generator().manual_seed(seed)
    lengths = np.rint(seconds * 16000).astype(int).tolist()
    sampler = LengthGroupedSampler(rows, lengths=lengths, generator=generator)
    orders = [list(sampler) for _ in range(epochs)]
    return [[order[i : i + rows] for i in range(0, len(order), rows)] for order in orders]
