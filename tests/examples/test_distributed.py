"""The documented recipes, each in two real processes on loopback."""

import re
from pathlib import Path

import pytest
from support.making import class_folders, config
from support.peers import require
from support.ranks import run_two_ranks

from inspector import open_corpus
from inspector.plan import plan_epoch

RECIPES = Path(__file__).parents[2] / "examples" / "distributed"


@pytest.mark.parametrize(
    ("script", "peer"),
    [
        ("plain_torch.py", "torch"),
        ("with_lightning.py", "lightning"),
        ("with_accelerate.py", "accelerate"),
    ],
)
def test_two_ranks_take_the_planned_batches(tmp_path, script, peer):
    require(peer)
    class_folders(tmp_path / "data" / "train", count=41)
    corpus = open_corpus(tmp_path / "data")

    def epochs(seed):
        settings = config(
            batching={"strategy": "pools", "pool_size": 8, "batch_seconds": 1.5, "seed": seed}
        )
        return settings, [
            plan_epoch(corpus, settings, epoch=e, world_size=2).epoch for e in range(3)
        ]

    # A later epoch that is longer than the first shows a loop that remembers len().
    settings, planned = next(
        run for run in map(epochs, range(99)) if len(run[1][1]) > len(run[1][0])
    )
    settings.save(tmp_path / "c.json")
    outputs = run_two_ranks(RECIPES / script, "data", "c.json", cwd=tmp_path)
    for rank, output in enumerate(outputs):
        assert re.findall(r"rank \d, epoch.*", output) == [
            f"rank {rank}, epoch {number}: batches of {epoch.sizes[rank::2].tolist()}"
            for number, epoch in enumerate(planned)
        ]
