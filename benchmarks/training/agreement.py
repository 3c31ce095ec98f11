"""python -m benchmarks.training.agreement CORPUS... [--seeds 3] [--steps 400]

Sets the curve of `try_lengths` beside that of a different, larger network on the same clips.
CORPUS is a path, or `knocks` or `machines` for a synthetic one.
"""

import argparse

import numpy as np
import polars as pl
import torch

from inspector import CollateConfig, try_lengths
from inspector.corpus import Corpus
from inspector.plan.trial.clips import choose_clips, is_for_training
from inspector.plan.trial.inputs import Inputs

from .classes import Cnn, Score, scale_items, train_and_score
from .corpora import opened

CONFIG = CollateConfig().updated({"length": {"too_long": "random_crop", "evaluation": "whole"}})
WIDTHS = [32, 64, 64, 96]


def larger_scores(corpus: Corpus, limits: list, seeds: int, steps: int) -> list[list[Score]]:
    """`[limit][seed]`, on the trial's own clips and features."""
    corpus = corpus.subset(is_for_training(corpus))
    inputs = Inputs(corpus, CONFIG)
    clips = choose_clips(corpus, inputs.sizes(corpus))
    training, held_out = (
        inputs.read(each, clips.classes, lambda: None) for each in (clips.training, clips.held_out)
    )
    scale_items(training, held_out)

    def score(limit: float | None, seed: int) -> Score:
        torch.manual_seed(seed)
        model = Cnn([training[0]["audio"].shape[1], *WIDTHS], len(clips.classes), batch_norm=True)
        loader = inputs.loader(training, limit, train=True, seed=seed)
        scored = inputs.loader(held_out, limit, train=False)
        return train_and_score(model, loader, scored, max(round(steps / len(loader)), 1))

    return [[score(limit, seed) for seed in range(seeds)] for limit in limits]


def print_agreement(name: str, corpus: Corpus, seeds: int, steps: int) -> None:
    trial = try_lengths(corpus, CONFIG)
    print(f"\n{name}: {trial.verdict}\n")
    if not trial.was_run:
        return
    scores = larger_scores(corpus, trial.table["max_seconds"].to_list(), seeds, steps)
    accuracies = np.array([[each.balanced for each in row] for row in scores])
    seconds = np.array([sum(each.seconds for each in row) for row in scores])
    print("| Maximum | Trial | Larger network | Time, foreseen | Time, larger network |")
    print("|---" * 5 + "|")
    for cells, row, time in zip(trial.cells()[1:], accuracies, seconds / seconds[-1], strict=True):
        larger = f"{row.mean():.1%} ± {100 * row.std(ddof=1):.1f}"
        print(f"| {cells[0]} | {cells[2]} | {larger} | {cells[3]} | {time:.2f}× |")
    both = trial.table.with_columns(larger=accuracies.mean(axis=1))
    print(f"\nCorrelation: {both.select(pl.corr('accuracy', 'larger')).item():.2f}.", flush=True)
    for marked in both.filter("marked")["larger"]:
        regret = 100 * (both["larger"].max() - marked)
        print(f"At the marked length, the larger network is {regret:.1f} points under its best.")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    for name, corpus in opened(options.corpora):
        print_agreement(name, corpus, options.seeds, options.steps)


if __name__ == "__main__":
    main()
