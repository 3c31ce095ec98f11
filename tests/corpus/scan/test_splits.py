"""Test data stays out of training."""

import pytest
from support.corpora import build, column, noted

from inspector.corpus import CorpusError, open_corpus
from inspector.corpus.splits import purpose, training_and_evaluation


def listing(*paths):
    return "path,text\n" + "".join(f"{path},x\n" for path in paths)


@pytest.mark.parametrize(
    "expected",
    [
        {"train.clean.100/a.wav": "train.clean.100", "test.other/a.wav": "test.other"},
        {"train_si284/a.wav": "train_si284", "test_eval92/a.wav": "test_eval92"},
        {"Training Audio/a.wav": "training audio", "Test Files/a.wav": "test files"},
        {"train_1.wav": "train", "x/test-2.wav": "test"},
        {"cat/a.wav": "train", "dog/a.wav": "train", "test/a.wav": "test"},
        {"ann/a.wav": None, "dev/a.wav": None},
    ],
)
def test_folders_and_names(tmp_path, expected):
    assert column(open_corpus(build(tmp_path, dict.fromkeys(expected, 0.1))), "split") == expected


PATHS = ("w/train/a.wav", "w/test/b.wav")
SOURCES = [{"type": "file", "channels": [0], "source": path} for path in PATHS]
MANIFESTS = {
    "wav.scp": "".join(f"u{n} {path}\n" for n, path in enumerate(PATHS)),
    "m.json": [{"audio_filepath": path, "duration": 1} for path in PATHS],
    "m.tsv": "/old\n" + "".join(f"{path}\t8000\n" for path in PATHS),
    "recordings.jsonl": [
        {"id": s["source"], "sources": [s], "sampling_rate": 8000, "duration": 1} for s in SOURCES
    ],
    "m.stm": "a 1 x 0 0.5 hi\nb 1 y 0 0.5 ho\n",
}


@pytest.mark.parametrize("name", MANIFESTS)
def test_the_audios_folders_in_every_layout(tmp_path, name):
    build(
        tmp_path,
        {f"m/{name}" if name == "wav.scp" else name: MANIFESTS[name]} | dict.fromkeys(PATHS, 1),
    )
    assert open_corpus(tmp_path).clips["split"].to_list() == ["train", "test"]


def test_paths_show_splits_without_the_audio_but_not_above_the_corpus(tmp_path):
    def splits(*paths):
        rows = [{"audio_filepath": path, "duration": 1} for path in paths]
        return open_corpus(build(tmp_path, {"m.json": rows})).splits

    assert splits("/x/train/a.wav", "/x/test/a.wav") == ("train", "test")
    assert splits("/test/x/a.wav", "/test/y/a.wav") == ()


def test_data_folders_below_their_splits(tmp_path):
    files = {
        "a.wav": 1,
        "b.wav": 1,
        "train/en/wav.scp": "u ../../a.wav",
        "test/en/wav.scp": "u ../../b.wav",
    }
    assert column(open_corpus(build(tmp_path, files)), "split") == {
        "a.wav": "train",
        "b.wav": "test",
    }


def test_a_column_of_splits_under_any_name(tmp_path):
    table = "path,Usage\na.wav,Train\nb.wav,Test\n"
    corpus = open_corpus(build(tmp_path, {"a.wav": 1, "b.wav": 1, "m.csv": table}))
    assert corpus.clips["split"].to_list() == ["train", "test"]


def test_a_training_list_of_test_files_is_named(tmp_path):
    files = {"train/a.wav": 1, "test/b.wav": 1, "train.csv": listing("train/a.wav", "test/b.wav")}
    assert noted(open_corpus(build(tmp_path, files)), "whose path says test, such as test/b.wav")


@pytest.mark.parametrize(
    ("manifest", "written", "namesake"),
    [
        ("train.csv", "train/1.wav", "test/1.wav"),
        ("train.csv", "1.wav", "audio/test/1.wav"),
        ("dev.csv", "1.wav", "train/1.wav"),
        ("m.csv", "/old/train/s/1.wav", "test/s/1.wav"),
        ("m.csv", "dev-clean/1.wav", "dev-other/1.wav"),
        ("test/m.csv", "../train/1.wav", "test/1.wav"),
    ],
)
def test_another_splits_namesake_is_never_taken(tmp_path, manifest, written, namesake):
    build(tmp_path, {manifest: listing(written), namesake: 1})
    with pytest.raises(CorpusError, match="1 missing"):
        open_corpus(tmp_path / manifest)
    assert not open_corpus(tmp_path).clips["text"].count()
    assert len(open_corpus(tmp_path / manifest, audio_root=(tmp_path / namesake).parent)) == 1


def test_a_validation_list_may_be_cut_from_the_training_folder(tmp_path):
    files = {
        "train/1.wav": 1,
        "train/2.wav": 2,
        "train.csv": listing("1.wav"),
        "val.csv": listing("2.wav", "1.wav"),
    }
    assert open_corpus(build(tmp_path, files)).clips["split", "seconds"].rows() == [
        ("train", 1),
        ("val", 2),
    ]
    assert open_corpus(tmp_path / "val.csv").seconds.tolist() == [2]


@pytest.mark.parametrize(
    ("expected", "names"),
    [
        ("train", "train TrainSet pretrain trainval train_nodev DigitsTrain cv-valid-train"),
        ("dev", "dev val valid validation devel devclean dev1 valUnseen devtest cv-valid-dev"),
        ("test", "testnoisy CleanTest eval92 test_unconstrained test_pretrained tedlium_test"),
        (None, "validated invalidated other devanagari valencia devices"),
    ],
)
def test_what_a_split_is_for(expected, names):
    assert {name: purpose(name) for name in names.split()} == dict.fromkeys(names.split(), expected)


def test_splits_are_listed_by_what_they_are_for(tmp_path):
    names = ["train", "pretrain", "valid", "test_unconstrained", "devanagari"]
    rows = [{"duration": 1, "split": name} for name in sorted(names)]
    splits = open_corpus(build(tmp_path, {"m.jsonl": rows})).splits
    assert list(splits) == names
    assert training_and_evaluation(splits) == (names[:2], names[2:4])


def test_a_side_table_may_hold_clips_of_the_training_folder_out(tmp_path):
    files = dict.fromkeys(("train/a.csv", "train/b.csv", "test/c.csv"), "1,2\n" * 20)
    table = "file,label,split\ntrain/a.csv,x,train\ntrain/b.csv,y,train_dev\ntest/c.csv,x,test\n"
    corpus = open_corpus(build(tmp_path, files | {"labels.csv": table}))
    assert column(corpus, "split")["train/b.csv"] == "train_dev"
