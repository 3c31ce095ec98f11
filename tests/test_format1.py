"""A config and a shard of format 1 keep their meaning. Never regenerate `fixtures/format1/`."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.peers import require

from inspector import (
    BatchSampler,
    CollateConfig,
    Collator,
    make_dataloader,
    make_tf_dataset,
    measure_lengths,
    open_corpus,
)

FOLDER = Path(__file__).parent / "fixtures" / "format1"
SHARD = FOLDER / "clips.tfrecord-00000-of-00001"
RATE = 8000
# Frames, label and text. The first is dropped and the last two are cropped.
CLIPS = {
    "0.wav": (200, "low", "a"),
    "1.wav": (500, "high", "ab"),
    "2.wav": (730, "low", "é b"),
    "3.wav": (910, "high", "baa"),
    "4.wav": (1300, "low", "a?é"),
    "5.wav": (1610, "high", "b ab"),
}


def signal(id_):
    """`[frames, 2]` of 16-bit values: a sawtooth, and noise that grows. All in whole numbers."""
    frames = CLIPS[id_][0]
    n = np.arange(frames, dtype=np.int64)
    saw = n * (frames + 900) % 16000 - 8000
    noise = ((n**3 * 7919 + n * frames) % 10007 - 5003) * (n + 100) // frames
    return (np.c_[saw, noise] / 32768).astype(np.float32)


@pytest.fixture(scope="module")
def config():
    return CollateConfig.load(FOLDER / "collate.json")


@pytest.fixture(scope="module")
def expected():
    return json.loads((FOLDER / "batches.json").read_text("utf-8"))


def assert_equal(batch, wanted):
    for key in ("lengths", "offsets", "mask", "labels", "label_lengths"):
        np.testing.assert_array_equal(batch[key], wanted[key], err_msg=key)
    inputs = np.asarray(batch["inputs"])
    np.testing.assert_allclose(inputs, np.float32(wanted["inputs"]), atol=2e-3, strict=True)


def assert_epoch(batches, expected):
    """The format fixes the tensors of given clips, and not the order of batches or rows."""
    wanted = {frozenset(batch["ids"]): batch for batch in expected}
    for batch in batches:
        ids = [id_ if isinstance(id_, str) else id_.decode() for id_ in batch["ids"]]
        ids = [id_.rpartition("#")[2] for id_ in ids]
        same = wanted.pop(frozenset(ids))
        rows = [ids.index(id_) for id_ in same["ids"]]
        assert_equal({key: np.asarray(values)[rows] for key, values in batch.items()}, same)
    assert not wanted


def test_every_value_of_the_config_is_kept(config):
    now, then = config.to_dict(), json.loads((FOLDER / "collate.json").read_text("utf-8"))
    assert (then.pop("version"), now["version"]) == (1, 2)
    for name, saved in then.items():
        kept = {key: now[name][key] for key in saved} if isinstance(saved, dict) else now[name]
        assert kept == saved


def test_the_config_gives_the_same_tensors(config, expected):
    dataset = [
        {"id": id_, "audio": signal(id_).T, "sample_rate": RATE, "text": text}
        for id_, (_, _, text) in CLIPS.items()
    ]
    collate = Collator(config)
    sampler = BatchSampler(measure_lengths(dataset, config), config)
    assert_epoch((collate([dataset[row] for row in rows]) for rows in sampler), expected)


def test_padwise_opens_the_shard(config, expected):
    corpus = open_corpus(SHARD, cache=False)
    assert corpus.problems.is_empty()
    found = corpus.clips.select("id", "seconds", "sample_rate", "channels", "label", "text").rows()
    assert sorted(found) == [
        (f"{SHARD.name}#{id_}", frames / RATE, RATE, 2, label, text)
        for id_, (frames, label, text) in CLIPS.items()
    ]
    assert_epoch(make_dataloader(corpus, config), expected)


def test_tensorflow_opens_the_shard(config, expected):
    tf = require("tensorflow")
    spec = {"audio": tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True)}
    spec |= {k: tf.io.FixedLenFeature([], tf.int64) for k in ("sample_rate", "length", "channels")}
    spec |= {k: tf.io.FixedLenFeature([], tf.string) for k in ("id", "label", "text")}
    found = {}
    for record in tf.data.TFRecordDataset(str(SHARD)):
        row = {k: value.numpy() for k, value in tf.io.parse_single_example(record, spec).items()}
        id_, label, text = (row[key].decode() for key in ("id", "label", "text"))
        np.testing.assert_array_equal(row["audio"].reshape(-1, row["channels"]), signal(id_))
        assert row["sample_rate"] == RATE
        found[id_] = (row["length"], label, text)
    assert found == CLIPS
    dataset = make_tf_dataset(open_corpus(SHARD, cache=False), config)
    assert_epoch(dataset.as_numpy_iterator(), expected)
