"""python -m benchmarks.training.balance CORPUS... [--folds 5] [--epochs 15]

What `sampling.balance` does to the recall of the rare classes, and to that of the others.
CORPUS is a path, or `machines` for a synthetic one.
"""

import argparse

import numpy as np
import torch

from inspector import make_dataloader, recommend
from inspector.corpus import Corpus

from .accuracy import WIDTHS
from .classes import Cnn, Score, scale_items, train_and_score
from .corpora import opened

STRENGTHS = (0, 0.5, 1)
RARE = 1 / 4  # of the largest class's clips


def run_fold(corpus: Corpus, is_held_out: np.ndarray, seed: int, epochs: int) -> list[Score]:
    """Recommend's config at each strength, from the same first weights."""
    training, held_out = (list(corpus.subset(mask)) for mask in (~is_held_out, is_held_out))
    scale_items(training, held_out)
    usual, scores = recommend(corpus.subset(~is_held_out)).config, []
    for strength in STRENGTHS:
        sampling = {"balance": "label", "strength": strength} if strength else {}
        changes = {"sampling": sampling, "batching.seed": seed, "items.axes": "time_features"}
        config = usual.updated(changes)
        torch.manual_seed(seed)
        model = Cnn([training[0]["audio"].shape[1], *WIDTHS], len(config.labels.vocabulary), True)
        loaders = make_dataloader(training, config), make_dataloader(held_out, config, train=False)
        scores.append(train_and_score(model, *loaders, epochs))
    return scores


def print_rows(name: str, corpus: Corpus, folds: int, epochs: int) -> None:
    """Every clip is held out once, and a class's recall is over all of its clips."""
    fold_of = np.random.default_rng(0).permutation(len(corpus)) % folds
    runs = [run_fold(corpus, fold_of == fold, fold, epochs) for fold in range(folds)]
    for strength, scores in zip(STRENGTHS, zip(*runs, strict=True), strict=True):
        labels = np.concatenate([score.labels for score in scores])
        is_right = np.concatenate([score.is_right for score in scores])
        sizes = np.bincount(labels)
        recall, is_rare = np.bincount(labels, is_right) / sizes, sizes < RARE * sizes.max()
        about = (
            f"{name}: {is_rare.sum()} rare classes of {len(sizes)}, {sizes[is_rare].sum()} clips"
        )
        shares = (recall[is_rare].mean(), recall[~is_rare].mean(), is_right.mean())
        cells = ["" if strength else about, f"{strength:g}", *(f"{s:.0%}" for s in shares)]
        print(f"| {' | '.join(cells)} |", flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=15)
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    print("| Corpus | Strength | Recall, rare classes | Recall, the others | Accuracy |")
    print("|---" * 5 + "|")
    for name, corpus in opened(options.corpora):
        print_rows(name, corpus, options.folds, options.epochs)


if __name__ == "__main__":
    main()
