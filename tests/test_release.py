"""Programs written against the first release keep working, and keep their batches.

The expected values were taken from that release. Never regenerate them.
"""

import hashlib
import json

import numpy as np
import pytest
import typer
from support.making import class_folders, config, long_tailed, write_wav
from support.peers import require
from torch.utils.data import DataLoader

import inspector
from inspector import (
    BatchSampler,
    CollateConfig,
    CollateError,
    Collator,
    CorpusError,
    make_dataloader,
    make_tf_dataset,
    measure_lengths,
    open_corpus,
)
from inspector.cli import cli
from inspector.corpus import Corpus
from inspector.plan import plan_epoch, recommend, starting_config

NAMES = """BatchSampler CollateConfig CollateError Collator CorpusError make_dataloader
make_tf_dataset measure_lengths open_corpus"""
CORPUS_FLAGS = """--split --audio-root --layout --column --series-columns --series-rate --verify
--no-cache --ray"""
COMMANDS = {
    "app": "--port --no-browser --config --host --root",
    "scan": "--json --clips --problems --fail-on-problems",
    "plan": "--config --json --world-size --max-padding --max-lost",
    "compare": "--config --json --world-size",
    "recommend": "--out --batch-size --batch-seconds --config",
    "export": "--config --to --out --overwrite",
    "tfrecord": "--out --shards --config --encoding --gzip --overwrite",
    "report": "--out --config",
}
SECONDS = [1.5, 0.4, 3.2, 2.2, 0.9, 4.1, 1.1, 2.8, 0.6, 3.6, 1.9, 0.7]
ORDERS = {
    "random": [[3, 8, 6, 4], [11, 10], [2, 5], [9], [7, 0, 1]],
    "sorted": [[1, 8, 11, 4, 6, 0], [10, 3, 7], [2, 9], [5]],
    "buckets": [[8, 6, 4, 11, 1], [3, 10, 0], [2, 5], [7, 9]],
    "pools": [[8, 11, 6], [0, 3], [7, 5], [2, 9], [1, 4, 10]],
}
LARGE_ORDERS = {
    "random": "a4d50ea00fb7dd1d",
    "sorted": "b5b585d267e991e7",
    "buckets": "9a3f6b5b4d91dc42",
    "pools": "b592f54c39b16382",
}
CROP_STARTS = [
    {"a.wav": 1333, "b.wav": 495, "c.wav": 875},
    {"a.wav": 620, "b.wav": 28, "c.wav": 532},
]


def test_names_commands_and_flags():
    assert set(NAMES.split()) <= set(inspector.__all__)
    commands = typer.main.get_command(cli).commands
    for name, flags in COMMANDS.items():
        offered = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert set(f"{flags} {CORPUS_FLAGS}".split()) <= offered, name


def test_a_program_that_uses_the_released_library(tmp_path):
    class_folders(tmp_path / "c" / "train", 30)
    class_folders(tmp_path / "c" / "test", 6)
    stages = []
    whole = open_corpus(
        tmp_path / "c",
        **dict.fromkeys(("split", "layout", "audio_root", "columns", "series_columns", "ray")),
        series_rate=None,
        verify=True,
        cache=False,
        confine=tmp_path,
        progress=lambda stage, done, total: stages.append(stage),
    )
    assert isinstance(whole, Corpus) and stages
    assert (len(whole), whole.layout, whole.splits) == (36, "folder", ("train", "test"))
    assert {"path", "kind", "message"} <= set(whole.problems.columns)
    assert all(isinstance(note, str) for note in whole.notes) and dict(whole.skipped) == {}
    with pytest.raises(CorpusError):
        make_dataloader(whole, config())

    corpus = whole.select("train").subset(range(24))
    samples = corpus.reader().read(0)
    assert samples.dtype == np.float32 and samples.shape == (round(corpus.seconds[0] * 8000), 1)
    assert corpus.clips["id"][0] == "train/no/clip000.wav"

    start = starting_config(corpus)
    assert start.labels.vocabulary == ("no", "stop", "yes")
    advice = recommend(corpus, start, batch_size=4, batch_seconds=None)
    assert advice.figures.padding < advice.baseline.padding and advice.reasons
    advice.config.save(tmp_path / "c.json")
    chosen = CollateConfig.load(tmp_path / "c.json")
    assert chosen == CollateConfig.from_json(chosen.to_json())
    assert chosen == CollateConfig.from_dict(chosen.to_dict())
    with pytest.raises(CollateError):
        chosen.updated({"length.max_seconds": -1})

    plan = plan_epoch(corpus, config=chosen, epoch=0, world_size=1)
    loader = make_dataloader(corpus, config=chosen, train=True, rank=0, world_size=1)
    assert len(loader) == plan.figures.steps
    batches = list(loader)
    keys = {"inputs", "lengths", "offsets", "mask", "labels", "label_lengths", "ids", "label_names"}
    assert batches[0].keys() == keys
    real = sum(int(batch["mask"].sum()) for batch in batches)
    padded = sum(batch["mask"].numel() for batch in batches)
    assert 1 - real / padded == pytest.approx(plan.figures.padding) == plan.padding
    loader.batch_sampler.resume(epoch=0, consumed=2)
    assert [batch["ids"] for batch in loader] == [batch["ids"] for batch in batches[2:]]
    loader.batch_sampler.set_epoch(0)
    assert list(corpus.clips["id"].gather(next(iter(loader.batch_sampler)))) == batches[0]["ids"]

    items = [(corpus.reader().read(row).T, 8000, "no") for row in range(len(corpus))]
    sampler = BatchSampler(measure_lengths(items, chosen), chosen)
    own = DataLoader(items, batch_sampler=sampler, collate_fn=Collator(chosen, train=True))
    for ours, theirs in zip(batches, own, strict=True):
        np.testing.assert_array_equal(ours["inputs"], theirs["inputs"])

    require("tensorflow")
    dataset = make_tf_dataset(corpus, chosen, epoch=0, y=None, equal_steps=False, threads=1)
    for ours, theirs in zip(batches, dataset.as_numpy_iterator(), strict=True):
        np.testing.assert_array_equal(ours["inputs"], theirs["inputs"])


def small_order(strategy):
    settings = {"batch_seconds": 9, "pool_size": 6, "num_buckets": 3, "seed": 7}
    return list(BatchSampler(SECONDS, config(batching={"strategy": strategy, **settings})))


def large_order(strategy):
    """A digest of two epochs on two ranks, under each kind of cap, with a tie at the maximum."""
    orders = []
    for caps in ({"batch_seconds": 60}, {"batch_size": 8}, {"batch_size": 8, "drop_last": True}):
        batching = {"strategy": strategy, "pool_size": 300, "seed": 3, **caps}
        settings = config(batching=batching, length={"min_seconds": 1.5, "max_seconds": 6})
        for rank, train in ((0, True), (1, True), (0, False)):
            options = {"rank": rank, "world_size": 2, "train": train, "sample_rate": 16000}
            sampler = BatchSampler(long_tailed(3000), settings, **options)
            orders += [list(sampler), list(sampler)]
    return hashlib.sha256(json.dumps(orders).encode()).hexdigest()[:16]


def crop_starts(folder):
    for name in "abc":
        write_wav(folder / f"{name}.wav", np.arange(8000) / 8192)
    length = {"max_seconds": 0.25, "too_long": "random_crop"}
    loader = make_dataloader(open_corpus(folder), config(length=length, batching={"seed": 5}))
    return [
        dict(sorted(zip(batch["ids"], (batch["inputs"][:, 0] * 8192).int().tolist(), strict=True)))
        for _ in range(2)
        for batch in loader
    ]


@pytest.mark.parametrize("strategy", ORDERS)
def test_seeded_batch_order(strategy):
    assert small_order(strategy) == ORDERS[strategy]
    assert large_order(strategy) == LARGE_ORDERS[strategy]


def test_seeded_random_crops(tmp_path):
    assert crop_starts(tmp_path) == CROP_STARTS
