"""Manifests open again as the same clips, here and in Lhotse."""

import csv
import io
import json
import warnings

import numpy as np
import polars as pl
import pytest
import yaml
from support.corpora import build
from support.peers import require
from support.shards import write_shard
from support.signals import encoded, signals

from inspector import CollateConfig, CorpusError, open_corpus
from inspector.corpus import CorpusWarning
from inspector.export import export
from inspector.export.manifests import FORMATS
from inspector.export.tfrecord import write_shards
from inspector.present.csv_export import clip_rows

TEXTS = ['=SUM(A1), "she" said', "-ça va; \\n 你好\ta  b", "007", None, "# NA", "@x |"]
KEPT = ("path", "frames", "text", "label", "speaker", "split", "wer", "note")
every_format = pytest.mark.parametrize("form", FORMATS)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Whole files, segments at odd samples, and one side of a call."""
    folder = tmp_path_factory.mktemp("corpus")
    for name in ("a b/x.wav", "c/x.wav", "talk.wav", "y.wav"):
        (folder / name).parent.mkdir(exist_ok=True)
        [clip] = signals(1, 1 + (name == "talk.wav"), 30_000, 40_000, len(name))
        (folder / name).write_bytes(encoded(clip, rate=22050))
    rows = [("a b/x.wav", "", "", ""), ("c/x.wav", "", "", ""), ("y.wav", 0, 0.3337, "")]
    rows += [("y.wav", 0.7001, 0.2, ""), ("talk.wav", 0.1234, 0.5, 1), ("talk.wav", 0.9, 0.3, 0)]
    with open(folder / "m.csv", "w") as file:
        csv.writer(file).writerows([("path", "offset", "duration", "channel_selector"), *rows])
    return open_corpus(folder).with_columns(
        text=TEXTS,
        label=["yes", "no", "a dog", None, "1", "no"],
        speaker=["ann", "bob", None, "ann", "an", "bob"],
        split=["train", "test", "train", "train", "fold_1", "fold_1"],
        wer=[0.5, 1e-7, None, 2.0, 3.0, 4.0],
        note=["01", "b, c", "=d", None, "e", "f"],
    )


def write(corpus, folder, form, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        corpus.write(folder, form, **options)
    return " ".join(str(each.message) for each in caught)


def contents(corpus, columns=KEPT):
    rows = corpus.clips.select(columns).rows()
    return sorted(
        ((corpus.reader().read(n).tobytes(), *row) for n, row in enumerate(rows)), key=str
    )


@every_format
def test_they_open_again_as_the_same_clips(corpus, tmp_path, form):
    write(corpus, tmp_path, form, config=CollateConfig(exclude=("c/x.wav",)))
    again = open_corpus(tmp_path)
    assert contents(again) == contents(corpus.filter(pl.col("id") != "c/x.wav"))
    assert (again.problems.height, len(list(tmp_path.iterdir()))) == (0, 2)


@every_format
@pytest.mark.parametrize("name", ["speech", "messy"])
def test_so_do_the_samples(sample_data, tmp_path, form, name):
    corpus = open_corpus(sample_data / name)
    write(corpus, tmp_path, form)
    columns = ("path", "frames", "channels", "text", "label", "speaker", "split")
    again = open_corpus(tmp_path).clips.select(columns)
    assert again.sort(columns).equals(corpus.clips.select(columns).sort(columns))


def test_lhotse_reads_its_own(corpus, tmp_path):
    lhotse = require("lhotse")
    stereo = open_corpus(corpus.path / "talk.wav")
    for each, name in ((corpus.with_columns(split=None), "a"), (stereo, "b")):
        [path] = each.write(tmp_path / name, "lhotse")
        for n, cut in enumerate(lhotse.CutSet.from_file(path)):
            lhotse.validate(cut, read_data=True)
            np.testing.assert_array_equal(cut.load_audio().T, each.reader().read(n))
            said, clip = cut.supervisions[0], each[n]
            assert (cut.id, said.text, said.speaker) == (clip["id"], clip["text"], clip["speaker"])
        assert n == len(each) - 1


def test_lhotse_reads_the_kaldi_folder(corpus, tmp_path):
    kaldi, train = require("lhotse.kaldi"), corpus.select("train")
    for path in train.write(tmp_path, "kaldi"):
        assert (keys := [line.split()[0] for line in path.read_bytes().splitlines()]) == sorted(
            keys
        )
    recordings, segments, _ = kaldi.load_kaldi_data_dir(tmp_path / "train", 22050)
    found = {
        (s.text or None, recordings[s.recording_id].load_audio(0, s.start, s.duration).tobytes())
        for s in segments
    }
    assert found == {(text, audio) for audio, text in contents(train, ["text"])}


@pytest.mark.parametrize("form", ["nemo", "csv"])
def test_text_is_exact_and_no_column_gains_a_meaning(corpus, tmp_path, form):
    edited = corpus.with_columns(text=" =a\nb ", label=None, end=0.1, emotion="sad", split=None)
    said = write(edited, tmp_path, form)
    assert "end is written as extra_end" in said
    [text] = (path.read_text() for path in tmp_path.iterdir())
    rows = (
        csv.DictReader(io.StringIO(text)) if form == "csv" else map(json.loads, text.splitlines())
    )
    assert {row["text"] for row in rows} == {" =a\nb "}
    assert contents(open_corpus(tmp_path), ["label"]) == contents(edited, ["label"])


@every_format
def test_paired_targets_are_kept_or_named(tmp_path, form):
    paired = open_corpus(build(tmp_path / "c", {"noisy/a.wav": 0.2, "clean/a.wav": 0.2}))
    said = write(paired, tmp_path / "out", form)
    kept = open_corpus(tmp_path / "out").clips["target"].equals(paired.clips["target"])
    assert (kept, "targets" in said) == (form in ("nemo", "csv"), form not in ("nemo", "csv"))


def test_what_cannot_be_held_is_refused(corpus, sample_data, tmp_path):
    refused = {
        "line break in its text": (corpus.with_columns(text="a\nb"), "kaldi"),
        "holds series": (open_corpus(sample_data / "series"), "csv"),
        "inside shards": (open_corpus(write_shard(tmp_path / "a", "tar", signals(2))), "nemo"),
        "--audio-root": (open_corpus(build(tmp_path / "b", {"m.csv": "duration\n1\n"})), "csv"),
        "No clip is left": (corpus.subset([]), "csv"),
        "no format 'json'": (corpus, "json"),
    }
    for words, (each, form) in refused.items():
        with pytest.raises(CorpusError, match=words):
            each.write(tmp_path / "out", form)
    with pytest.raises(CorpusError, match="inside the corpus"):
        corpus.write(corpus.path / "out", "csv", overwrite=True)
    assert not (tmp_path / "out").exists()


def test_a_leaked_clip_stays_out_of_training(tmp_path):
    files = {
        "a.wav": 0.1,
        "b.wav": 0.1,
        "m.csv": "path,split\na.wav,train\na.wav,test\nb.wav,train",
    }
    with pytest.warns(CorpusWarning, match="leave out 1 training clip"):
        open_corpus(build(tmp_path / "c", files)).write(tmp_path / "out", "csv")
    assert "a.wav" not in (tmp_path / "out/train.csv").read_text()
    assert write_shards(open_corpus(tmp_path / "c", split="train"), tmp_path / "s").records == 1


@pytest.mark.parametrize("form", ["kaldi", "csv"])
def test_writing_again_leaves_nothing_stale_and_no_edit_lost(corpus, tmp_path, form):
    for split in corpus.splits:
        write(corpus.select(split), tmp_path, form)
    assert len(open_corpus(tmp_path)) == 6
    edited = corpus.with_columns(split=["train", "../x"] * 3, label=None)
    assert "also holds fold_1" in write(edited, tmp_path, form)
    train = open_corpus(tmp_path / {"kaldi": "train", "csv": "train.csv"}[form])
    assert contents(train, ["label"]) == contents(edited.select("train"), ["label"])
    mine = tmp_path / {"kaldi": "train/text", "csv": "train.csv"}[form]
    mine.write_text("corrected")
    with pytest.raises(CorpusError, match="overwrite"):
        write(corpus, tmp_path, form)
    assert mine.read_text() == "corrected"


@pytest.mark.parametrize("target", ["nemo", "lhotse"])
def test_the_exports_train_on_manifests_without_the_dropped_clips(corpus, tmp_path, target):
    splits = ["Train_A", "Train_A", "Train_A", "test", "Train_A", "test"]
    edited = corpus.with_columns(text=["a", "a", "a" * 99, "a" * 99, "a", "a"], split=splits)
    settings = CollateConfig(exclude=("c/x.wav",)).updated(
        {"labels.kind": "characters", "labels.vocabulary": ["a"], "batching.batch_size": 1}
        | {"ctc.drop": True, "ctc.subsampling": 320}
    )
    result = export(edited, settings, target)
    result.write(tmp_path)
    assert not [line for line in result.warnings if line.startswith(("exclude", "ctc"))]
    assert contents(open_corpus(tmp_path / "manifests")) == contents(edited.subset([0, 3, 4, 5]))
    main = result.files[result.main].decode()
    if target == "lhotse":
        assert 'from_file("manifests/cuts_Train_A.jsonl.gz")' in main
    else:
        block = yaml.safe_load(main)
        loading = block["model"]["train_ds"]
        rows = map(json.loads, (tmp_path / loading["manifest_filepath"]).read_text().splitlines())
        assert [row[loading["channel_selector"]] for row in rows] == [0, 1]
        assert block["trainer"]["limit_train_batches"] == 2


def test_the_list_of_clips_has_ranges_columns_and_exclusions(corpus):
    rows = clip_rows(corpus.with_columns(end="x"), np.arange(6) == 3)
    start, end, *rest = rows["start", "end", "excluded", "wer", "extra_end"].row(3)
    assert ((start, end), rest) == (pytest.approx((0.7001, 0.9001), abs=1e-4), [True, 2.0, "x"])
    assert rows["start", "end"].row(0) == pytest.approx((0, corpus.seconds[0]))


def test_channels_survive_a_spreadsheet(tmp_path):
    (tmp_path / "a.wav").write_bytes(encoded(signals(1, channels=3)[0]))
    (tmp_path / "m.csv").write_text("Path;Channel Selector\na.wav;0,2\na.wav;1\na.wav;\n")
    assert open_corpus(tmp_path).clips["channels"].to_list() == [2, 1, 3]
