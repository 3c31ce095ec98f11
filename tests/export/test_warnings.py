"""No setting is dropped silently."""

import re

import numpy as np
import pytest
from support.making import class_folders, config, lengths_only, noise, write_wav

from inspector import CollateConfig, CollateError, open_corpus
from inspector.export import TARGETS, ExportError, export
from inspector.export.keys import unsupported_keys
from inspector.export.tfrecord import write_shards

TOOLKITS = ["lhotse", "nemo", "speechbrain", "transformers"]
BASE = {
    "length.min_seconds": 0.1,
    "length.max_seconds": 0.5,
    "batching.strategy": "buckets",
    "batching.edges": [0.2, 0.4],
    "labels.kind": "class",
    "labels.vocabulary": ["no", "stop", "yes", "-"],
}
OTHER_VALUES = {
    "audio.sample_rate": [16000],
    "audio.channels": ["mono", "first", "keep"],
    "audio.normalize": ["peak", "standard"],
    "audio.trim_db": [30],
    "audio.trim_keep_seconds": [0],
    "augment.speeds": [[0.9, 1.1]],
    "length.min_seconds": [0.15],
    "length.max_seconds": [0.45],
    "length.too_short": ["pad"],
    "length.too_long": ["keep_center", "keep_end", "random_crop", "drop", "windows"],
    "length.overlap_seconds": [0.1],
    "length.evaluation": ["whole"],
    "features.kind": ["log_mel", "mfcc", "kaldi_fbank"],
    "features.margin": [100],
    "features.power": [1],
    "features.log_floor": [1e-5],
    "features.mean": [[2]],
    "features.std": [[3]],
    "features.n_mfcc": [20],
    "features.n_mels": [20],
    "features.n_fft": [512],
    "features.hop_length": [80],
    "features.win_length": [200],
    "features.window": ["hamming", "blackman", "boxcar"],
    "features.center": [False],
    "features.pad_mode": ["reflect"],
    "features.fmin": [20],
    "features.fmax": [3000],
    "features.mel_scale": ["htk"],
    "features.mel_norm": ["none"],
    "features.log": ["ln", "log10"],
    "features.top_db": [None],
    "padding.to": ["max_length", "bucket", "packed"],
    "padding.gap": [2],
    "padding.side": ["left", "both"],
    "padding.mode": ["silence", "repeat", "reflect", "edge"],
    "padding.value": [1],
    "padding.multiple_of": [320],
    "batching.strategy": ["sorted", "pools"],
    "batching.batch_size": [5],
    "batching.batch_seconds": [3],
    "batching.quadratic_seconds": [0.1],
    "batching.parts": [2],
    "batching.pool_size": [10],
    "batching.step_cost": [0.1],
    "batching.num_buckets": [3],
    "batching.edges": [[0.3]],
    "batching.drop_last": [True],
    "batching.seed": [7, 2**64 - 1],
    "sampling.balance": ["label"],
    "sampling.strength": [0.5],
    "sampling.weights": ["weight"],
    "labels.kind": ["words", "multi_hot"],
    "labels.per_frame": [True],
    "labels.frame_rate": [50],
    "labels.vocabulary": [["yes", "stop", "no", "-"]],
    "labels.unknown": ["no"],
    "labels.blank": ["-"],
    "labels.pad_value": [0],
    "labels.width": [9],
    "labels.one_hot": [True],
    "labels.num_classes": [3],
    "ctc.drop": [True],
    "ctc.subsampling": [2],
    "ctc.receptive_field": [3],
    "output.layout": ["time_last"],
    "output.channel_axis": ["last"],
    "output.waveform": [True],
    "items.ignore": [["x"]],
    "items.sample_rate": [8000],
    "items.axes": ["time_features"],
    "items.full_scale": [1],
    "items.signal": ["x"],
    "items.rate": ["r"],
    "items.label": ["y"],
    "items.id": ["i"],
    "items.aligned": [[]],
    "items.passthrough": [["split"]],
    "exclude": [["no/clip000.wav"]],
}

NEEDS = {
    "ctc.drop": {"labels.kind": "words"},
    "features.mean": {"features.mean": [0], "features.std": [1]},
    "features.std": {"features.mean": [0], "features.std": [1]},
    "labels.frame_rate": {"labels.per_frame": True},
    "output.waveform": {"features.kind": "log_mel"},
}
"""What else a key needs before it is valid."""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return open_corpus(class_folders(tmp_path_factory.mktemp("clips"))).with_columns(
        weight=np.arange(40) + 1
    )


def named(result):
    return {key for line in result.warnings for key in line.partition(":")[0].split(", ")}


def code(result):
    main = re.sub(rb"(?m)^ *#.*\n", b"", result.files[result.main]).strip()
    return result.files | {result.main: main}


def test_the_walk_covers_every_key():
    checks_on_reading = {"audio.allow_nan", "audio.channel_names"}
    assert {*OTHER_VALUES, *checks_on_reading, "version"} == set(CollateConfig().flat())


@pytest.mark.parametrize("target", TOOLKITS)
@pytest.mark.parametrize("strategy", ["random", "buckets", "pools"])
def test_every_key_changes_the_export_or_is_named(target, strategy, corpus):
    base = config(batching={"batch_size": 4}).updated(BASE | {"batching.strategy": strategy})
    for key, values in OTHER_VALUES.items():
        start = base.updated(NEEDS.get(key, {}))
        before = code(export(corpus, start, target))
        for value in values:
            result = export(corpus, start.updated({key: value}), target)
            if key.startswith("ctc.") and len(result.files) > 1:
                continue  # These drop no clip here. The manifests' tests have one that they do.
            assert key in named(result) or code(result) != before, (key, value)


def test_a_choice_that_is_not_listed_is_left_out():
    settings = config(padding={"to": "packed", "gap": 2}, audio={"normalize": "peak"})
    supported = ["padding.to", "padding.to=bucket", "audio.normalize=peak"]
    assert unsupported_keys(settings, supported) == ["padding.to", "padding.gap"]


def test_shards_name_exactly_the_settings_that_they_lack(corpus, tmp_path):
    """The reader's tests compare the tensors under the settings that are not named."""
    base, lacking = config(batching={"batch_size": 4}).updated(BASE), set()
    for key, values in OTHER_VALUES.items():
        start = base.updated(NEEDS.get(key, {}))
        for value in values:
            settings = start.updated({key: value})
            report = write_shards(corpus, tmp_path / "s", shards=1, config=settings, overwrite=True)
            if any(line.startswith(key) for line in report.warnings):
                lacking.add(f"{key}={value}" if isinstance(value, str) else key)
    assert lacking == {
        *("augment.speeds", "length.too_long=windows"),
        *("padding.to=packed", "padding.gap", "batching.parts"),
        *("batching.strategy=sorted", "batching.strategy=pools"),
        *("sampling.balance=label", "sampling.strength", "sampling.weights=weight"),
        *("labels.per_frame", "labels.frame_rate", "output.waveform", "items.passthrough"),
    }


@pytest.mark.parametrize("target", TARGETS)
def test_the_default_config_needs_no_warning(target, corpus):
    assert export(corpus, config(), target).warnings == ()


@pytest.mark.parametrize("target", TOOLKITS)
def test_warnings_travel_in_the_file(target, corpus):
    result = export(corpus, config(padding={"mode": "reflect"}), target)
    assert named(result) == {"padding.mode"}
    assert b"# - padding.mode: not carried over" in result.files[result.main]


def test_features_to_match_are_spelled_out(corpus):
    [line] = export(corpus, config(features={"kind": "log_mel"}), "nemo").warnings
    assert 'kind="log_mel", n_mels=40, n_fft=400, hop_length=160' in line


@pytest.mark.parametrize("target", TOOLKITS)
def test_defaults_that_a_toolkit_does_not_follow_are_named(target, tmp_path):
    write_wav(tmp_path / "stereo" / "a.wav", noise(800, 2))
    assert "audio.channels" in named(export(open_corpus(tmp_path / "stereo"), config(), target))
    unknown_rate = named(export(lengths_only(tmp_path / "list", [1, 2]), config(), target))
    assert ("audio.sample_rate" in unknown_rate) == (target != "lhotse")


@pytest.mark.parametrize("target", TOOLKITS)
def test_padding_is_predicted_without_what_is_not_carried_over(target, tmp_path):
    corpus = lengths_only(tmp_path, [1, 1, 2])
    settings = config(
        padding={"to": "bucket"}, batching={"edges": [10]}, exclude=[corpus.clips["id"][2]]
    )
    assert export(corpus, settings, target).padding == pytest.approx(1 / 3)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("strategy", ["random", "sorted", "buckets", "pools"])
@pytest.mark.parametrize("seconds", [[2.0], [1.0] * 50])
def test_one_clip_and_equal_lengths(target, strategy, seconds, tmp_path):
    settings = config(batching={"strategy": strategy, "batch_seconds": 4})
    result = export(lengths_only(tmp_path, np.array(seconds)), settings, target)
    assert result.padding == 0
    if result.main.endswith(".py"):
        compile(result.files[result.main], result.main, "exec")


@pytest.mark.parametrize("target", TARGETS)
def test_a_config_that_does_not_fit_is_refused(target, corpus):
    with pytest.raises(CollateError, match="Raise batch_seconds"):
        export(corpus, config(batching={"batch_seconds": 0.1}), target)


def test_an_unknown_target_lists_the_known(corpus):
    with pytest.raises(ExportError, match="torch, tensorflow, lhotse"):
        export(corpus, config(), "kaldi")
