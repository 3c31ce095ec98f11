"""python -m benchmarks.training FOLDER [--seeds 6] [--epochs 8] [--models ...] [--noise]

FOLDER holds labelled recordings, such as the Free Spoken Digit Dataset. Single runs go to stderr.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import torch

from inspector import open_corpus

from .noise import print_noise
from .runs import Run, in_turns, train
from .tasks import METHODS, MODELS, Task, make_task, mfccs

Runs = dict[str, Run]


def measure(task: Task, seed: int, epochs: int) -> tuple[Runs, Runs]:
    """Every method for equal epochs, and then for the time that the recommended batches took."""
    assert task.configs and task.schedule and task.budget  # worked out once, before the runs fork
    by_epochs = in_turns({name: train(task, name, seed, epochs, None) for name in METHODS})
    ours = by_epochs["recommended"]
    others = [name for name in METHODS if name != "recommended"]
    by_time = in_turns({name: train(task, name, seed, epochs, ours.seconds) for name in others})
    return by_epochs, by_time | {"recommended": ours}


def against_random(seeds: list[Runs], method: str, figure: str) -> str:
    """The mean of the seeds' ratios, and their range."""
    ratios = [getattr(runs[method], figure) / getattr(runs["random"], figure) for runs in seeds]
    digits = 2 if figure == "seconds" else 3
    mean, low, high = (f"{f(ratios):.{digits}f}" for f in (np.mean, min, max))
    return mean if low == high else f"{mean} ({low}–{high})"


def print_table(name: str, results: list[tuple[Runs, Runs]], epochs: int) -> None:
    by_epochs, by_time = (list(each) for each in zip(*results, strict=True))
    losses = ", ".join(f"{runs['random'].loss:.4f}" for runs in by_epochs)
    seconds = np.mean([runs["random"].seconds for runs in by_epochs])
    print(f"\n{name}: random batches take {seconds:.1f} s, and end at losses of {losses}.\n")
    print("| Batches | Padding | Steps | Shapes | Time | Loss, equal epochs | Loss, equal time |")
    print("|---|---|---|---|---|---|---|")
    for method in METHODS:
        run = by_epochs[0][method]
        cells = [method, f"{run.padding:.0%}", f"{run.steps / epochs:.0f}", f"{run.shapes}"]
        cells += [against_random(by_epochs, method, figure) for figure in ("seconds", "loss")]
        print(f"| {' | '.join(cells)} | {against_random(by_time, method, 'loss')} |", flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--noise", action="store_true", help="measure the gradients' noise instead")
    options = parser.parse_args(arguments)
    if options.folder is None or not options.folder.exists():
        print(f"Skipped: it needs a folder of recordings, and got {options.folder or 'none'}.")
        return
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", module="lhotse")
    corpus = open_corpus(options.folder, split="all")
    names = [n for n in options.models if n == "denoiser" or not corpus.clips["label"].null_count()]
    if skipped := sorted(set(options.models) - set(names)):
        print(f"Skipped, since not every clip has a label: {', '.join(skipped)}.")
    features = mfccs(corpus)
    tasks = [make_task(name, corpus, features) for name in names]
    if options.noise:
        print_noise(tasks)
        return
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # its first use imports much of torch
    results = {task.name: [] for task in tasks}
    for seed in range(options.seeds):
        for task in tasks:
            results[task.name].append(measure(task, seed, options.epochs))
            print(repr((task.name, seed, *results[task.name][-1])), file=sys.stderr, flush=True)
    for name, found in results.items():
        print_table(name, found, options.epochs)


if __name__ == "__main__":
    main()
