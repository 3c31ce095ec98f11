"""python -m benchmarks.training.accuracy CORPUS... [--folds 5] [--epochs 15] [--methods ...]

Time and accuracy under Recommend's config, on series whose length goes with their class.
CORPUS is a path, or `machines` or `knocks` for a synthetic one.
"""

import argparse

import numpy as np
import torch

from inspector import CollateConfig, make_dataloader, plan_epoch, recommend
from inspector.corpus import Corpus
from inspector.plan import starting_config, with_edges

from .classes import Cnn, Score, scale_items, train_and_score
from .corpora import opened

METHODS = ("random", "buckets", "recommended")
WIDTHS = [24, 32, 48]


def configs_for(training: Corpus) -> dict[str, CollateConfig]:
    plain = starting_config(training)
    buckets = {"batching.strategy": "buckets", "padding.to": "bucket"}
    grouped = with_edges(training, plain, 5).updated(buckets)
    return {"random": plain, "buckets": grouped, "recommended": recommend(training).config}


def run_fold(
    corpus: Corpus, is_held_out: np.ndarray, seed: int, epochs: int, methods: list[str]
) -> dict[tuple[str, bool], Score]:
    """Each method, with BatchNorm and without, from the same first weights."""
    training, held_out = (list(corpus.subset(mask)) for mask in (~is_held_out, is_held_out))
    scale_items(training, held_out)
    configs, scores = configs_for(corpus.subset(~is_held_out)), {}
    for batch_norm in (True, False):
        for method in methods:
            config = configs[method].updated({"batching.seed": seed, "items.axes": "time_features"})
            torch.manual_seed(seed)
            widths = [training[0]["audio"].shape[1], *WIDTHS]
            model = Cnn(widths, len(config.labels.vocabulary), batch_norm)
            loader = make_dataloader(training, config)
            scored = make_dataloader(held_out, config, train=False)
            scores[method, batch_norm] = train_and_score(model, loader, scored, epochs)
    return scores


def print_table(name: str, corpus: Corpus, folds: int, epochs: int, methods: list[str]) -> None:
    fold_of = np.random.default_rng(0).permutation(len(corpus)) % folds
    runs = [run_fold(corpus, fold_of == fold, fold, epochs, methods) for fold in range(folds)]

    def cells(method: str, batch_norm: bool) -> list[str]:
        ours, random = ([run[each, batch_norm] for run in runs] for each in (method, "random"))
        time = sum(each.seconds for each in ours) / sum(each.seconds for each in random)
        right, usual = (np.array([s.is_right.mean() for s in each]) for each in (ours, random))
        gains = 100 * (right - usual)
        change = f" ({gains.mean():+.1f} ± {gains.std(ddof=1) / folds**0.5:.1f})"
        return [f"{time:.2f}", f"{right.mean():.1%}" + change * (method != "random")]

    print(f"\n{name}: {recommend(corpus).headline}\n")
    print("| Batches | Class skew | BatchNorm: time | Accuracy | Without: time | Accuracy |")
    print("|---" * 6 + "|")
    configs = configs_for(corpus)
    for method in methods:
        skew = plan_epoch(corpus, configs[method]).figures.skew
        row = [method, f"{skew:.0%}", *cells(method, True), *cells(method, False)]
        print(f"| {' | '.join(row)} |", flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--methods", nargs="+", choices=METHODS[1:], default=METHODS[1:])
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # its first use imports much of torch
    for name, corpus in opened(options.corpora):
        print_table(name, corpus, options.folds, options.epochs, ["random", *options.methods])


if __name__ == "__main__":
    main()
