"""The exported reader, run by TensorFlow, against the batches that padwise builds."""

import os
import runpy
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from support.exported import run
from support.peers import require
from support.signals import encoded, signals

from inspector.collate import CollateConfig
from inspector.collate.batch import BatchBuilder
from inspector.collate.batching.schedule import Schedule
from inspector.collate.loading.reading import CutReader
from inspector.corpus import open_corpus
from inspector.export.tfrecord import dealing, write_shards


@pytest.fixture(autouse=True)
def tf():
    return require("tensorflow")


def exported(corpus, folder, changes=None, **options):
    config = None if changes is None else CollateConfig().updated(changes)
    report = write_shards(corpus, folder / "out", config=config, **options)
    return runpy.run_path(str(report.reader))["load"], config, report


def ids(batch):
    return [value.decode() for value in batch["ids"]]


def assert_same_batches(corpus, config, dataset):
    """Each batch is what padwise builds from the same cuts, and together they hold every cut."""
    config = config.updated({"length.evaluation": "same"})  # These are shards of training.
    schedule = Schedule(corpus, config, train=False)
    waiting = {}
    for cut in schedule.cuts().to_list():
        start = cut.start if "start_seconds" in dataset.element_spec else 0
        waiting[corpus.clips["id"][cut.clip], start] = cut
    examples = CutReader(schedule.clips, config)
    for batch in dataset.as_numpy_iterator():
        starts = batch.get("start_seconds", 0 * batch["lengths"]) * schedule.ruler.rate
        cuts = [waiting.pop(key) for key in zip(ids(batch), np.rint(starts), strict=True)]
        expected = BatchBuilder(config, train=False)([examples[cut] for cut in cuts])
        assert ("labels" in batch) == ("labels" in expected)
        for key, value in expected.items():
            if isinstance(value, np.ndarray):
                assert (batch[key].dtype, batch[key].shape) == (value.dtype, value.shape), key
                assert dataset.element_spec[key].shape.rank == value.ndim, key
                np.testing.assert_allclose(batch[key], value, atol=1e-4, err_msg=key)
    assert not waiting


@pytest.mark.parametrize("gzip", ["", "GZIP"])
def test_tensorflow_reads_the_records(tf, corpus, clips, tmp_path, monkeypatch, gzip):
    monkeypatch.setattr(dealing, "PART_BYTES", 60_000)
    report = write_shards(corpus, tmp_path / "out", shards=2, gzip=bool(gzip))
    found = {}
    for record in tf.data.TFRecordDataset(list(map(str, report.paths)), gzip):
        feature = tf.train.Example.FromString(record.numpy()).features.feature
        numbers = [
            feature[key].int64_list.value[0] for key in ("sample_rate", "length", "channels")
        ]
        assert numbers[0] == 8000
        audio = np.array(feature["audio"].float_list.value, "f4").reshape(numbers[1:])
        found[feature["id"].bytes_list.value[0].decode()] = audio
    assert len(found) == len(clips)
    for id_, clip in zip(corpus.clips["id"], clips, strict=True):
        np.testing.assert_array_equal(found[id_], clip)


CHARACTERS = {"labels.kind": "characters", "labels.vocabulary": ["a", "b", "é"]}
CLASSES = {"labels.kind": "class", "labels.vocabulary": ["no", "yes"]}
CONFIGS = {
    "defaults": {},
    "resampled and cropped": {
        "audio.sample_rate": 11025, "length.max_seconds": 0.3, "length.too_long": "keep_end",
        "length.min_seconds": 0.1, "exclude": ["00.wav"], "padding.to": "max_length",
        "padding.value": -2, "audio.normalize": "peak", **CLASSES,
    },
    "buckets": {
        "batching.strategy": "buckets", "batching.edges": [0.2, 0.3], "padding.to": "bucket",
        "padding.multiple_of": 7, "padding.side": "left", "padding.mode": "repeat", **CHARACTERS,
    },
    "channels kept": {
        "audio.channels": "keep", "audio.normalize": "standard", "output.layout": "time_last",
        "padding.side": "both", "padding.mode": "reflect", "labels.one_hot": True, **CLASSES,
    },
    "mfcc for keras": {
        "features.kind": "mfcc", "padding.mode": "silence", "output.channel_axis": "last",
        "labels.one_hot": True, "labels.width": 9, **CHARACTERS, "ctc.drop": True,
        "ctc.subsampling": 4, "length.max_seconds": 0.4, "length.too_long": "random_crop",
    },
    "log-mel": {
        "features.kind": "log_mel", "features.pad_mode": "reflect", "features.log": "ln",
        "features.n_fft": 1024, "features.win_length": 300, "features.top_db": 20,
        "audio.channels": "keep", "padding.mode": "edge", "length.min_seconds": 0.45,
        "length.too_short": "pad", "output.channel_axis": "first",
    },
    "kaldi": {"features.kind": "kaldi_fbank", "features.n_mels": 23, "padding.mode": "silence"},
    "kaldi, edges snipped": {
        "features.kind": "kaldi_fbank", "features.center": False, "audio.sample_rate": 22050,
        "features.mean": [-3.0] * 40, "features.std": [2.0, 3.0] * 20, "padding.mode": "silence",
    },
    "vocoder mels": {
        "features.kind": "log_mel", "features.power": 1, "features.log_floor": 1e-5,
        "features.margin": 120, "features.pad_mode": "reflect", "features.top_db": 15,
        "features.window": "hamming", "features.mel_scale": "htk", "features.mel_norm": "none",
    },
    "multi-hot": {**CLASSES, "labels.kind": "multi_hot", "features.mean": [1], "features.std": [4]},
    "windows": {
        "length.max_seconds": 0.2, "length.too_long": "windows", "length.overlap_seconds": 0.05,
        "audio.sample_rate": 11025, "padding.to": "bucket", "batching.strategy": "buckets",
    },
    "uncentred": {"features.kind": "log_mel", "features.center": False, "features.n_fft": 999},
}  # fmt: skip


@pytest.mark.filterwarnings("ignore:.*have no label")
@pytest.mark.parametrize("name", CONFIGS)
def test_the_reader_builds_the_collators_batches(corpus, tmp_path, name):
    load, config, _ = exported(corpus, tmp_path, {"batching.batch_size": 5, **CONFIGS[name]})
    assert_same_batches(corpus, config, load(train=False))


@pytest.mark.parametrize("encoding", ["int16", "flac"])
def test_other_encodings(corpus, tmp_path, encoding):
    load, config, _ = exported(corpus, tmp_path, {"audio.channels": "keep"}, encoding=encoding)
    assert_same_batches(corpus, config, load())


def test_python_exits_while_flac_is_decoded_ahead(sample_data, tmp_path):
    config = CollateConfig().updated({"features.kind": "mfcc", "batching.batch_size": 40})
    corpus = open_corpus(sample_data / "speech", split="train")
    write_shards(corpus, tmp_path / "out", config=config, encoding="flac")
    program = "import out_reader; rest = iter(out_reader.load()); print(len(next(rest)['ids']))"
    assert run(tmp_path, "-c", program, padwise=False) == "40\n"


def test_series_with_no_config(sample_data, tmp_path):
    corpus = open_corpus(sample_data / "series", series_rate=12.5)
    load, _, report = exported(corpus, tmp_path, gzip=True)
    assert load().element_spec["inputs"].shape.as_list() == [None, None, 4]
    assert_same_batches(corpus, CollateConfig(), load())
    masks = [batch["mask"] for batch in load().as_numpy_iterator()]
    padding = 1 - sum(map(np.sum, masks)) / sum(map(np.size, masks))
    assert padding == pytest.approx(report.padding, abs=0.02)
    assert len(masks) <= 4  # 72 clips fill three buckets, not ten


def test_paired_signals_share_their_random_crop(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for number, clip in enumerate(signals(6, shortest=2000)):
        (folder / f"n{number}.wav").write_bytes(encoded(clip))
        (folder / f"c{number}.wav").write_bytes(encoded(-clip))
    rows = "".join(f"n{number}.wav,c{number}.wav\n" for number in range(6))
    (folder / "pairs.csv").write_text("noisy,clean\n" + rows)
    changes = {"length.max_seconds": 0.1, "length.too_long": "random_crop"}
    load, _, _ = exported(open_corpus(folder), tmp_path / "out", changes)
    dataset = load()
    (first,), (second,) = (list(dataset.as_numpy_iterator()) for _ in range(2))
    np.testing.assert_array_equal(first["inputs"], -first["target"])
    assert first["inputs"].shape == (6, 800)
    assert ids(first) != ids(second)
    assert not np.array_equal(*(b["inputs"][np.argsort(b["ids"])] for b in (first, second)))


@pytest.mark.parametrize("too_long", ["keep_end", "random_crop", "windows"])
def test_silence_is_trimmed_in_the_records(tmp_path, too_long):
    (folder := tmp_path / "in").mkdir()
    for number, clip in enumerate(signals(6, shortest=2000)):
        (folder / f"{number}.wav").write_bytes(encoded(np.pad(clip, [(4000, 6000), (0, 0)])))
    corpus = open_corpus(folder)
    changes = {"audio.trim_db": 30, "length.max_seconds": 0.7, "length.too_long": too_long}
    load, config, _ = exported(corpus, tmp_path / "out", changes)
    assert open_corpus(tmp_path / "out").seconds.sum() < corpus.seconds.sum() - 4
    assert_same_batches(corpus, config, load(train=False))


@pytest.mark.parametrize(
    "changes",
    [
        {"padding.to": "packed", "padding.gap": 9, "augment.speeds": [1.1]},
        {"batching.parts": 2, "items.passthrough": ["split"]},
    ],
)
def test_the_reader_does_without_what_it_names(corpus, tmp_path, changes):
    load, _, report = exported(corpus, tmp_path, changes)
    assert {line.partition(":")[0] for line in report.warnings} == set(changes)
    assert_same_batches(corpus, CollateConfig(), load())
    [batch] = load().as_numpy_iterator()
    assert report.padding == pytest.approx(1 - batch["mask"].mean())


def test_a_clip_on_an_edge_stays_in_the_lower_bucket(corpus, tmp_path):
    edge = float(np.sort(corpus.seconds)[9])
    load, _, _ = exported(
        corpus, tmp_path, {"batching.strategy": "buckets", "batching.edges": [edge]}
    )
    assert sorted(len(batch["ids"]) for batch in load()) == [10, 14]


@pytest.mark.parametrize(
    ("strategy", "said"), [("pools", "buckets instead"), ("random", "batch_seconds")]
)
def test_the_budget_holds_and_a_changed_strategy_is_named(corpus, tmp_path, strategy, said):
    changes = {"batching.strategy": strategy, "batching.batch_seconds": 1.1}
    load, _, report = exported(corpus, tmp_path, changes | {"padding.multiple_of": 300})
    assert max(np.size(batch["mask"]) for batch in load()) <= 8800
    assert any(said in warning for warning in report.warnings)


def test_mixed_splits_must_be_chosen(sample_data, tmp_path):
    corpus = open_corpus(sample_data / "messy")
    load, _, _ = exported(corpus, tmp_path)
    with pytest.raises(ValueError, match="Choose a split"):
        load()
    found = [id_ for batch in load(split="test").as_numpy_iterator() for id_ in ids(batch)]
    assert sorted(found) == sorted(corpus.select("test").clips["id"])


def test_the_reader_runs_after_a_move_without_padwise_and_text_stays_text(corpus, tmp_path):
    vocabulary = ["no", "yes", '"""\n\\', "\u2028'); raise SystemExit(1) #"]
    config = CollateConfig().updated({"labels.kind": "class", "labels.vocabulary": vocabulary})
    report = write_shards(corpus, tmp_path / "a/1st [set]'", config=config)
    moved = shutil.move(tmp_path / "a", tmp_path / "b") / report.reader.name
    blocked = "import sys, runpy; sys.modules['inspector'] = None; "
    command = [sys.executable, "-c", blocked + "runpy.run_path(sys.argv[1], run_name='__main__')"]
    result = subprocess.run(
        [*command, os.fspath(moved)], capture_output=True, text=True, cwd=tmp_path, timeout=240
    )
    assert "labels int64 [24]" in result.stdout, result.stderr


def test_nothing_false_reaches_the_model_without_a_config(tf, sample_data, tmp_path):
    messy = open_corpus(sample_data / "messy")
    load, _, report = exported(messy, tmp_path / "a")
    assert (report.records, "truncated" in report.warnings[0]) == (len(messy) - 1, True)
    with pytest.raises(ValueError, match="different sample rates"):
        load(split="train")
    train = messy.select("train").filter(pl.col("sample_rate") == 16000)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\.wav.*holds NaN"):
        list(exported(train, tmp_path / "b")[0]())
    batches = exported(train, tmp_path / "c", {"audio.allow_nan": True})[0]()
    assert any(np.isnan(batch["inputs"]).any() for batch in batches)


def test_scores_reach_the_reader(corpus, tmp_path):
    scored = corpus.with_columns(label=np.arange(24) / 7)
    load, config, report = exported(scored, tmp_path, {"labels.kind": "score"})
    assert_same_batches(scored, config, load(train=False))
    assert report.warnings == ()


def test_a_missing_score_in_evaluation_has_no_length(corpus, tmp_path):
    scored = corpus.with_columns(label=["N/A", *["2.5"] * 23], split=["test"] * 24)
    load, config, _ = exported(scored, tmp_path, {"labels.kind": "score"})
    assert_same_batches(scored, config, load(train=False))


def test_a_truncated_clip_with_a_placeholder_for_text_is_kept(sample_data, tmp_path):
    messy = open_corpus(sample_data / "messy").with_columns(text=pl.lit("_"))
    assert write_shards(messy, tmp_path / "out").records == len(messy)
