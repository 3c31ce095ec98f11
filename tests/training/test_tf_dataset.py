"""tf.data, against the real TensorFlow and Keras."""

import itertools
import runpy
import tracemalloc

import numpy as np
import pytest
from support.exported import ROOT, run
from support.making import class_folders, config, lengths_only, noise, write_wav
from support.peers import require

from inspector import CollateError, CorpusError, make_dataloader, make_tf_dataset, open_corpus
from inspector.export import export
from inspector.plan import label_changes, plan_epoch

CLASSES = {"kind": "class", "vocabulary": ["no", "stop", "yes"]}


@pytest.fixture(autouse=True)
def tf():
    return require("tensorflow")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return open_corpus(class_folders(tmp_path_factory.mktemp("clips")))


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    """Clips with transcripts, speakers and clean twins."""
    folder = tmp_path_factory.mktemp("spoken")
    lines = ["path,target,text,speaker"]
    for n in range(12):
        write_wav(folder / f"{n}.wav", noise(900 + 250 * n, seed=n))
        write_wav(folder / f"{n}-clean.wav", noise(900 + 250 * n, seed=100 + n))
        lines.append(f"{n}.wav,{n}-clean.wav,{'abé cab'[: 1 + n % 7]},{'ann' if n % 2 else ''}")
    (folder / "list.csv").write_text("\n".join(lines), encoding="utf-8")
    return open_corpus(folder / "list.csv")


def assert_same(dataset, loader):
    for theirs, ours in zip(dataset.as_numpy_iterator(), loader, strict=True):
        assert theirs.keys() == ours.keys()
        for key, values in ours.items():
            if isinstance(values, list):
                assert [text.decode() for text in theirs[key]] == [text or "" for text in values]
            else:
                assert theirs[key].dtype == values.numpy().dtype
                np.testing.assert_allclose(theirs[key], values, atol=1e-4)


def shapes(dataset):
    return {key: spec.shape.as_list() for key, spec in dataset.element_spec.items()}


@pytest.mark.parametrize(
    "sections",
    [
        {"labels": CLASSES, "length": {"max_seconds": 0.3, "too_long": "random_crop"}},
        {
            "audio": {"sample_rate": 16000},
            "features": {"kind": "log_mel"},
            "output": {"layout": "time_last", "channel_axis": "first"},
            "batching": {"strategy": "pools", "pool_size": 20, "batch_seconds": 2},
        },
    ],
)
@pytest.mark.parametrize("options", [{}, {"train": False}, {"rank": 1, "world_size": 2}])
def test_batches_equal_pytorchs_in_every_epoch(corpus, sections, options):
    settings = config(**sections)
    dataset = make_tf_dataset(corpus, settings, **options)
    loader = make_dataloader(corpus, settings, **options)
    for _ in range(3):
        iter(dataset)  # an iterator that is never used takes no epoch
        assert_same(dataset, loader)


def test_text_and_twins_equal_pytorchs_from_any_epoch(spoken):
    settings = config(items={"passthrough": ["speaker"]}, batching={"batch_size": 5})
    settings = settings.updated(label_changes(spoken, "characters"))
    loader = make_dataloader(spoken, settings)
    loader.batch_sampler.set_epoch(4)
    assert_same(make_tf_dataset(spoken, settings, epoch=4), loader)


def test_every_static_dimension_is_known(spoken):
    loose = config(features={"kind": "mfcc"}).updated(label_changes(spoken, "characters"))
    found = shapes(make_tf_dataset(spoken, loose))
    assert (found["inputs"], found["labels"]) == ([None, None, 13], [None, None])
    fixed = loose.updated(
        {
            "length.max_seconds": 0.4,
            "padding.to": "max_length",
            "output.channel_axis": "last",
            "labels.width": 8,
            "labels.one_hot": True,
            "batching": {"batch_size": 5, "drop_last": True},
        }
    )
    assert shapes(make_tf_dataset(spoken, fixed)) == {
        **{key: [5] for key in ("lengths", "offsets", "label_lengths", "ids", "text")},
        "inputs": [5, 21, 13, 1],
        "target": [5, 21, 13, 1],
        "mask": [5, 21],
        "labels": [5, 8, 7],
    }
    assert shapes(make_tf_dataset(spoken, fixed, train=False))["mask"] == [None, 21]


def test_mapping_in_graph_mode(corpus, tf):
    def mean_of_real(batch):
        assert not tf.executing_eagerly()
        assert all(value.shape.rank is not None for value in batch.values())
        real = tf.cast(batch["mask"], tf.float32)[..., None]
        return tf.reduce_sum(batch["inputs"] * real, 1) / tf.reduce_sum(real, 1), batch["labels"]

    settings = config(features={"kind": "mfcc"}, labels=CLASSES)
    dataset = make_tf_dataset(corpus, settings).map(mean_of_real)
    assert dataset.element_spec == (
        tf.TensorSpec([None, 13], tf.float32),
        tf.TensorSpec([None], tf.int64),
    )

    @tf.function
    def count():
        return dataset.reduce(0, lambda total, pair: total + tf.shape(pair[0])[0])

    assert [int(count()), int(count())] == [40, 40]


def test_fit_sees_every_batch_though_epochs_differ_in_steps(corpus, tf):
    keras = require("keras")
    for seed in itertools.count():
        settings = config(labels=CLASSES, batching={"batch_seconds": 1.2, "seed": seed})
        epochs = [plan_epoch(corpus, settings, epoch=n).epoch for n in range(5)]
        if len(epochs[0]) < len(epochs[1]):  # Keras would cut the second to the first
            break
    seen = []

    class Watcher(keras.Sequential):
        def train_step(self, data):
            tf.numpy_function(lambda shape: seen.append(tuple(shape)), [tf.shape(data[0])], [])
            return super().train_step(data)

    layers = keras.layers
    model = Watcher(
        [keras.Input([None]), layers.Reshape((-1, 1)), layers.GlobalMaxPool1D(), layers.Dense(3)]
    )
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    dataset = make_tf_dataset(corpus, settings, y="labels")
    checking = make_tf_dataset(corpus, settings, y="labels", train=False)
    history = model.fit(dataset, epochs=4, validation_data=checking, shuffle=False, verbose=0)
    assert np.isfinite(history.history["val_loss"]).sum() == 4
    planned = [pair for epoch in epochs for pair in zip(epoch.sizes, epoch.padded, strict=True)]
    assert len(dataset) == len(epochs[0])
    assert seen == planned[: 4 * len(dataset)]


def test_the_cnn_example_learns_with_padded_labels_masked(spoken, tf):
    require("keras")
    example = runpy.run_path(str(ROOT / "examples" / "keras_cnn.py"))
    model, losses = example["main"]([str(spoken.path), "--epochs", "8"])
    assert losses[-1] < losses[0]

    settings = example["make_config"](spoken)
    [(x, y, weight)] = make_tf_dataset(spoken, settings, y="labels", train=False)
    assert (x.shape, y.shape) == ((12, 101, 13, 1), (12, 7, 5))
    assert weight.numpy().sum(1).tolist() == spoken.clips["text"].str.len_chars().to_list()
    by_hand = -np.log((model(x).numpy() * y.numpy()).sum(-1)[weight.numpy() > 0]).mean()
    scribbled = tf.where(weight[..., None] > 0, y, tf.one_hot(0, 5))
    assert model.evaluate(x, scribbled, sample_weight=weight, verbose=0)[0] == pytest.approx(
        by_hand, rel=1e-4
    )


def test_padded_ids_are_safe_for_a_sparse_loss(spoken):
    settings = config().updated(label_changes(spoken, "characters"))
    [(_, y, weight)] = make_tf_dataset(spoken, settings, y="labels").as_numpy_iterator()
    assert (weight == 0).any()
    np.testing.assert_array_equal(y > 0, weight == 1)
    assert y.min() == 0


@pytest.mark.parametrize(
    "output",
    [
        {},
        {"channel_axis": "first"},
        {"channel_axis": "last"},
        {"channel_axis": "last", "layout": "time_last"},
    ],
)
def test_weights_mask_a_padded_target(spoken, output):
    keras = require("keras")
    settings = config(features={"kind": "mfcc"}, padding={"value": 1e6, "side": "both"})
    [(x, y, weight)] = make_tf_dataset(spoken, settings.updated({"output": output}), y="target")
    assert not np.array_equal(x, y)
    loss = keras.losses.MeanAbsoluteError(reduction="mean_with_sample_weight")
    real = y.numpy()[y.numpy() != 1e6]
    assert float(loss(y, 0 * y, weight)) == pytest.approx(np.abs(real).mean(), rel=1e-4)


def test_series_with_a_stray_column_are_streamed(tmp_path):
    signals = [np.round(noise(400 + n, 4, seed=n), 3) for n in range(300)]
    for n, values in enumerate(signals):
        stray = np.c_[np.arange(len(values)), values] if n % 5 == 0 else values
        np.savetxt(tmp_path / f"{n:03}.txt", stray, fmt="%.3f")
    series = open_corpus(tmp_path, series_columns=4)
    dataset = make_tf_dataset(series, config(batching={"batch_size": 2}), threads=2)
    assert shapes(dataset)["inputs"] == [None, None, 4]

    waiting = set(range(300))
    tracemalloc.start()
    try:
        for batch in dataset.as_numpy_iterator():
            for id_, row, mask in zip(batch["ids"], batch["inputs"], batch["mask"], strict=True):
                np.testing.assert_allclose(row[mask], signals[int(id_[:3])], atol=1e-6)
                waiting.remove(int(id_[:3]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert not waiting
    assert peak < sum(values.nbytes for values in signals) / 2


def test_only_a_few_batches_are_read_ahead(corpus, monkeypatch):
    reader, reads = type(corpus.reader()), []
    read = reader.read
    monkeypatch.setattr(reader, "read", lambda *a, **k: reads.append(1) or read(*a, **k))
    dataset = make_tf_dataset(corpus, config(batching={"batch_size": 1}), threads=2)
    for step, _ in enumerate(dataset):
        assert len(reads) <= step + 8
    assert len(reads) == 41  # and one to learn the shapes


def test_mistakes_get_a_message(corpus, sample_data, tmp_path):
    with pytest.raises(CollateError, match=r"labels\.kind"):
        make_tf_dataset(corpus, config(), y="labels")
    with pytest.raises(CollateError, match=r"output\.channel_axis"):
        make_tf_dataset(corpus, config(), y="inputs")
    with pytest.raises(CorpusError, match="Choose one"):
        make_tf_dataset(open_corpus(sample_data / "speech"), config())
    with pytest.raises(CorpusError, match="audio_root"):
        make_tf_dataset(lengths_only(tmp_path, [1]), config())


def test_the_exported_example_runs_without_torch_and_exits_with_an_iterator_open(corpus, tmp_path):
    settings = config(features={"kind": "mfcc"}, batching={"batch_size": 2})
    export(corpus, settings, "tensorflow").write(tmp_path)
    program = (
        "import runpy, sys; names = runpy.run_path('example.py');"
        "assert 'torch' not in sys.modules; left_open = iter(names['dataset']); next(left_open)"
    )
    printed = run(tmp_path, "-c", program)
    assert "inputs: float32 (None, None, 13)" in printed
    assert "epoch 0: 20 steps, " in printed


def test_without_audio_the_example_says_what_is_missing(tmp_path):
    result = export(lengths_only(tmp_path / "list", [1, 3]), config(), "tensorflow")
    result.write(tmp_path / "out")
    assert result.padding == pytest.approx(1 / 3)
    assert "audio_root" in run(tmp_path / "out", "example.py")


@pytest.mark.parametrize(
    "sections",
    [
        {"audio": {"trim_db": 3}, "augment": {"speeds": [0.9, 1.1]}},
        {"length": {"max_seconds": 0.2, "too_long": "windows", "overlap_seconds": 0.05}},
        {"padding": {"to": "packed", "gap": 2}, "features": {"kind": "kaldi_fbank"}},
        {"batching": {"batch_size": 6, "parts": 3, "drop_last": True}},
        {"features": {"kind": "log_mel"}, "output": {"waveform": True}},
        {
            "padding": {"to": "bucket"},
            "batching": {
                "strategy": "buckets",
                "num_buckets": 2,
                "batch_seconds": 2,
                "drop_last": True,
            },
        },
    ],
    ids=lambda sections: " ".join(sections),
)
def test_planned_cuts_and_layouts_are_pytorchs_in_every_epoch(corpus, sections):
    settings = config(**{"batching": {"batch_size": 7}, "labels": CLASSES, **sections})
    dataset, loader = make_tf_dataset(corpus, settings), make_dataloader(corpus, settings)
    for _ in range(2):
        assert_same(dataset, loader)


def test_keras_is_not_given_what_it_would_misread(corpus):
    for sections in ({"batching": {"parts": 2}}, {"padding": {"to": "packed"}}):
        with pytest.raises(CollateError, match="loop of your own"):
            make_tf_dataset(corpus, config(labels=CLASSES, **sections), y="labels")


@pytest.mark.parametrize("batch_size", [2, 3, 5])
def test_multi_hot_rows_reach_keras_unchanged(corpus, batch_size):
    settings = config(labels=CLASSES | {"kind": "multi_hot"}, batching={"batch_size": batch_size})
    plain = make_tf_dataset(corpus, settings, train=False)
    for_keras = make_tf_dataset(corpus, settings, train=False, y="labels")
    for batch, (_, y, weight) in zip(plain, for_keras, strict=True):
        np.testing.assert_array_equal(y, batch["labels"])
        assert weight.numpy().tolist() == y.numpy().sum(axis=1).tolist() == [1] * len(y)
