"""python -m benchmarks.training.long [LENGTHS.csv] [--model transformer] [--device cuda] ...

Epochs on utterances as long as LibriSpeech's, beside what `check_model` foresaw. LENGTHS.csv has a
header and then a length in seconds on each line. Without it, lengths like test-clean's are drawn.
"""

import argparse
import time
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from inspector import CollateConfig, check_model, fit_budget, make_dataloader, recommend
from inspector.plan.compare import describe

from .models import Batch

FEATURES, TOKENS, TURNS = 80, 32, 8
MODELS = ("transformer", "gru", "convolutions")


class Recogniser(nn.Module):
    """Stock layers that give each frame's scores, trained with CTC. Only a mask is added."""

    def __init__(self, kind: str, width: int, layers: int) -> None:
        super().__init__()
        self.kind, self.first, self.last = (
            kind,
            nn.Linear(FEATURES, width),
            nn.Linear(width, TOKENS),
        )
        if kind == "transformer":
            options = {"dropout": 0.0, "batch_first": True, "norm_first": True}
            layer = nn.TransformerEncoderLayer(width, max(width // 64, 1), 4 * width, **options)
            self.layers = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
        elif kind == "gru":
            self.layers = nn.GRU(width, width, layers, batch_first=True)
        else:
            self.layers = nn.ModuleList(
                nn.Conv1d(width, width, 9, padding=4) for _ in range(layers)
            )

    def forward(self, batch: Batch) -> Tensor:
        device = self.first.weight.device
        values, mask = batch["inputs"].to(device), batch["mask"].to(device)
        with torch.autocast("cuda", torch.bfloat16, enabled=device.type == "cuda"):
            values = self.first(values)
            if self.kind == "transformer":
                values = self.layers(values, src_key_padding_mask=~mask)
            elif self.kind == "gru":
                values = self.layers(values)[0]
            else:
                for layer in self.layers:
                    values = values + layer((values * mask[..., None]).mT).mT.relu()
            return self.last(values).float().log_softmax(2)


def summed_loss(scores: Tensor, batch: Batch) -> Tensor:
    labels = batch["labels"].clamp(min=0).to(scores.device)
    lengths = batch["lengths"], batch["label_lengths"]
    return functional.ctc_loss(scores.transpose(0, 1), labels, *lengths, reduction="sum")


def utterances(seconds: np.ndarray, rate: int) -> list[dict]:
    """Noise for features, since time doesn't depend on the values, and five tokens a second."""
    draws = np.random.default_rng(0)
    noise = draws.standard_normal((int(2 * rate * seconds.max()), FEATURES), np.float32)
    starts = draws.integers(len(noise) // 2, size=len(seconds))
    return [
        {"features": noise[at : at + int(rate * s)], "label": draws.integers(1, TOKENS, int(5 * s))}
        for at, s in zip(starts, seconds, strict=True)
    ]


def accumulate(model: nn.Module, parts: list[Batch]) -> None:
    model.zero_grad()
    clips = sum(len(part["lengths"]) for part in parts)
    for part in parts:
        (summed_loss(model(part), part) / clips).backward()


def steps(items: list[dict], config: CollateConfig) -> list[list[Batch]]:
    batches, parts = list(make_dataloader(items, config)), config.batching.parts
    return [batches[first : first + parts] for first in range(0, len(batches), parts)]


def training_seconds(
    model: nn.Module, optimizer: torch.optim.Optimizer, epoch: list[list[Batch]]
) -> float:
    """With the optimiser: CPU time, or on a GPU, the time until it has finished."""
    is_gpu = model.first.weight.is_cuda
    clock = time.perf_counter if is_gpu else time.thread_time
    began = clock()
    for parts in epoch:
        accumulate(model, parts)
        optimizer.step()
    if is_gpu:
        torch.cuda.synchronize()
    return clock() - began


def gradient_change(model: nn.Module, whole: list[Batch], parts: list[Batch]) -> float:
    gradients = []
    for step in (whole, parts):
        accumulate(model, step)
        gradients.append(torch.cat([weight.grad.flatten() for weight in model.parameters()]))
    return float((gradients[0] - gradients[1]).norm() / gradients[0].norm())


def print_times(model: nn.Module, items: list[dict], base: CollateConfig) -> None:
    began = time.perf_counter()
    report = check_model(model, items, base, forward=model, loss=summed_loss)
    print(f"{report}\n\nThe check took {time.perf_counter() - began:.0f} s.\n")
    whole = {"length": {}}  # so that every row trains on the same audio
    chosen = recommend(items, base, model=report).config.updated(whole)
    configs = {"random": base, "sorted": base.updated({"batching.strategy": "sorted"})}
    configs |= {f"{n} parts": base.updated({"batching.parts": n}) for n in (2, 4, 8)}
    configs["recommended"] = recommend(items, base).config.updated(whole)
    configs[f"with the report: {describe(chosen)}"] = chosen
    optimizer = torch.optim.Adam(model.parameters(), 1e-5, fused=model.first.weight.is_cuda)
    training_seconds(model, optimizer, steps(items, base.updated({"batching.seed": 1}))[:2])
    epochs, real = {name: steps(items, each) for name, each in configs.items()}, Counter()
    for turn, name in product(range(TURNS), configs):  # so that all meet the same machine
        real[name] += training_seconds(model, optimizer, epochs[name][turn::TURNS])
    foreseen = {name: report.epoch_seconds(items, each) for name, each in configs.items()}
    print(
        f"Random batches take {real['random']:.1f} s, and {foreseen['random']:.1f} were foreseen."
    )
    print("\n| Batches | Time | Foreseen | Error |\n|---|---|---|---|")
    for name in list(configs)[1:]:
        ratio, ours = (each[name] / each["random"] for each in (real, foreseen))
        print(f"| {name} | {ratio:.2f} | {ours:.2f} | {ours / ratio - 1:+.0%} |")
    parts = chosen if chosen.batching.parts > 1 else configs["4 parts"]
    change = gradient_change(model, steps(items, base)[0], steps(items, parts)[0])
    print(f"\nIn {parts.batching.parts} parts, the first step's gradient moves by {change:.1e}.")


def print_budget(model: nn.Module, items: list[dict], base: CollateConfig) -> None:
    """Fit a budget to the GPU, and train an epoch under it."""
    optimizer, began = torch.optim.Adam(model.parameters(), 1e-5), time.perf_counter()

    def step(batch: Batch) -> None:
        accumulate(model, [batch])
        optimizer.step()

    config = fit_budget(step, items, base.updated({"batching": {"strategy": "buckets"}}))
    print(f"\nfit_budget took {time.perf_counter() - began:.0f} s: {config.batching}")
    torch.cuda.reset_peak_memory_stats()
    for batch in (loader := make_dataloader(items, config)):
        step(batch)
    share = torch.cuda.max_memory_allocated() / torch.cuda.mem_get_info()[1]
    print(f"An epoch of {len(loader)} steps ran, with a peak of {share:.0%} of the memory.")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("lengths", type=Path, nargs="?")
    parser.add_argument("--model", choices=MODELS, default=MODELS[0])
    parser.add_argument("--device", default="cpu")
    for name, usual in {"clips": 512, "batch": 32, "rate": 25, "width": 128, "layers": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    parser.add_argument("--fit-budget", action="store_true", help="fit a budget to the GPU instead")
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    seconds = np.random.default_rng(0).lognormal(1.8, 0.65, options.clips).clip(1.3, 35)
    if options.lengths:
        seconds = np.loadtxt(options.lengths, skiprows=1)[: options.clips]
    items = {"sample_rate": options.rate, "axes": "time_features"}
    settings = {"items": items, "labels.per_frame": False, "batching.batch_size": options.batch}
    base = CollateConfig().updated(settings)
    model = Recogniser(options.model, options.width, options.layers).to(options.device)
    measure = print_budget if options.fit_budget else print_times
    measure(model, utterances(seconds, options.rate), base)


if __name__ == "__main__":
    main()
